//! Integer arithmetic.

use anyhow::{Result, bail, ensure};

use super::Decoder;
use super::opcode::{Opcode, Type};
use crate::lanes::Register;
use crate::ptx::Operand;

impl Decoder<'_, '_> {
    pub(super) fn integer(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result<()> {
        let all = &self.registers(operands)?;
        let Some(half) =
            opcode.one_of(&["s16x2", "u16x2"]).and_then(|pair| Type::named(&pair[..3]))
        else {
            let ty = opcode.take_type()?;
            return self.scalar(opcode, ty, all);
        };
        let uppers: Vec<_> =
            all.iter().map(|&whole| self.derive([whole], |[whole]| whole >> 16)).collect();
        self.scalar(&mut opcode.clone(), half, &uppers)?;
        self.scalar(opcode, half, all)?;
        self.assign(all[0], [all[0], uppers[0]], |[lower, upper]| upper << 16 | lower & 0xffff);
        Ok(())
    }

    fn scalar(&mut self, opcode: &mut Opcode, ty: Type, all: &[Register]) -> Result<()> {
        let sets_carry = opcode.take("cc");
        if sets_carry || matches!(opcode.name, "addc" | "subc" | "madc") {
            return self.carry_chain(opcode, ty, all, sets_carry);
        }
        let wide = move |a, b| ty.extend(a).wrapping_mul(ty.extend(b));
        match (opcode.name, opcode.one_of(&["lo", "hi", "wide"])) {
            ("add", None) => self.apply(all, |[a, b]| a.wrapping_add(b)),
            ("sub", None) => self.apply(all, |[a, b]| a.wrapping_sub(b)),
            ("neg", None) => self.apply(all, |[a]| a.wrapping_neg()),
            ("abs", None) => self.apply(all, move |[a]| (ty.extend(a) as i64).unsigned_abs()),
            ("min", None) => {
                self.apply(all, move |[a, b]| if ty.rank(a) < ty.rank(b) { a } else { b })
            }
            ("max", None) => {
                self.apply(all, move |[a, b]| if ty.rank(a) > ty.rank(b) { a } else { b })
            }
            ("mul", Some("lo" | "wide")) => self.apply(all, move |[a, b]| wide(a, b)),
            ("mul", Some("hi")) => self.apply(all, move |[a, b]| high_product(ty, a, b)),
            ("mad", Some("lo" | "wide")) => {
                self.apply(all, move |[a, b, c]| wide(a, b).wrapping_add(c))
            }
            ("mad", Some("hi")) => {
                self.apply(all, move |[a, b, c]| high_product(ty, a, b).wrapping_add(c))
            }
            ("div", None) => self.apply(all, move |[a, b]| divide(ty, a, b).0),
            ("rem", None) => self.apply(all, move |[a, b]| divide(ty, a, b).1),
            ("sad", None) => {
                self.apply(all, move |[a, b, c]| ty.rank(a).abs_diff(ty.rank(b)).wrapping_add(c))
            }
            _ => bail!("unknown opcode"),
        }?;
        if opcode.take("relu") {
            self.assign(all[0], [all[0]], move |[a]| if a & ty.sign == 0 { a } else { 0 });
        }
        Ok(())
    }

    fn carry_chain(
        &mut self,
        opcode: &mut Opcode,
        ty: Type,
        all: &[Register],
        sets_carry: bool,
    ) -> Result<()> {
        let carry = if opcode.name.ends_with('c') { self.carry } else { self.constant(0) };
        let sources = match (opcode.name, all) {
            ("add" | "addc" | "sub" | "subc", &[_, a, b]) => [a, b, carry],
            ("mad" | "madc", &[_, a, b, c]) if opcode.take("hi") => {
                [self.derive([a, b], move |[a, b]| high_product(ty, a, b)), c, carry]
            }
            ("mad" | "madc", &[_, a, b, c]) => {
                ensure!(opcode.take("lo"), "unknown form");
                [self.derive([a, b], |[a, b]| a.wrapping_mul(b)), c, carry]
            }
            _ => bail!("unknown opcode"),
        };
        let direction = if opcode.name.starts_with("sub") { -1 } else { 1 };
        let exact = move |[a, b, carry]: [u64; 3]| {
            i128::from(a & ty.mask) + direction * (i128::from(b & ty.mask) + i128::from(carry & 1))
        };
        // The result may be one of the sources, which the carry still needs.
        let result = self.derive(sources, move |values| exact(values) as u64);
        if sets_carry {
            self.assign(self.carry, sources, move |values| (exact(values) >> ty.bits) as u64);
        }
        self.assign(all[0], [result], |[result]| result);
        Ok(())
    }
}

fn high_product(ty: Type, a: u64, b: u64) -> u64 {
    (ty.value(a).wrapping_mul(ty.value(b)) >> ty.bits) as u64
}

/// The quotient and the remainder. A GPU does not trap on a zero divisor.
fn divide(ty: Type, a: u64, b: u64) -> (u64, u64) {
    match (ty.extend(a), ty.extend(b)) {
        (_, 0) => (u64::MAX, u64::MAX),
        (a, b) if ty.is_signed() => {
            let (a, b) = (a as i64, b as i64);
            (a.wrapping_div(b) as u64, a.wrapping_rem(b) as u64)
        }
        (a, b) => (a / b, a % b),
    }
}
