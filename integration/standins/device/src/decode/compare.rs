//! `setp`.

use anyhow::{Context, Result, bail};

use super::Decoder;
use super::float::{double, single};
use super::opcode::Opcode;
use super::soft;
use crate::ptx::Operand;

const LESS: u64 = 1;
const EQUAL: u64 = 2;
const GREATER: u64 = 4;
const UNORDERED: u64 = 8;

/// Each comparison, with the outcomes that satisfy it.
const COMPARISONS: [(&str, u64); 18] = [
    ("eq", EQUAL),
    ("ne", LESS | GREATER),
    ("lt", LESS),
    ("le", LESS | EQUAL),
    ("gt", GREATER),
    ("ge", GREATER | EQUAL),
    ("lo", LESS),
    ("ls", LESS | EQUAL),
    ("hi", GREATER),
    ("hs", GREATER | EQUAL),
    ("equ", UNORDERED | EQUAL),
    ("neu", UNORDERED | LESS | GREATER),
    ("ltu", UNORDERED | LESS),
    ("leu", UNORDERED | LESS | EQUAL),
    ("gtu", UNORDERED | GREATER),
    ("geu", UNORDERED | GREATER | EQUAL),
    ("num", LESS | EQUAL | GREATER),
    ("nan", UNORDERED),
];

impl Decoder<'_, '_> {
    pub(super) fn compare(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result<()> {
        let found = COMPARISONS.iter().find(|(name, _)| opcode.take(name));
        let wanted = found.context("unknown comparison")?.1;
        let ty = opcode.take_type()?;
        let all = &mut self.registers(operands)?;
        if opcode.take("ftz") {
            self.flush_sources(ty, all);
        }
        match (ty.is_float, ty.bits) {
            (false, _) => self.apply(all, move |[a, b]| holds(wanted, ty.rank(a), ty.rank(b))),
            (true, 16) => {
                self.apply(all, move |[a, b]| holds(wanted, soft::half(a), soft::half(b)))
            }
            (true, 32) => self.apply(all, move |[a, b]| holds(wanted, single(a), single(b))),
            (true, 64) => self.apply(all, move |[a, b]| holds(wanted, double(a), double(b))),
            _ => bail!("unknown type"),
        }
    }
}

#[inline(always)]
fn holds<T: PartialOrd>(wanted: u64, a: T, b: T) -> u64 {
    let outcome = u64::from(a < b) * LESS + u64::from(a == b) * EQUAL + u64::from(a > b) * GREATER;
    u64::from(wanted & if outcome == 0 { UNORDERED } else { outcome } != 0)
}
