//! `cvt`.

use anyhow::{Context, Result};
use rustc_apfloat::Round;
use rustc_apfloat::ieee::{Double, Half, Single};

use super::float::{narrow, single_bits, widen};
use super::opcode::{Opcode, Type};
use super::{Decoder, soft};
use crate::lanes::Register;
use crate::ptx::Operand;

impl Decoder<'_, '_> {
    pub(super) fn convert(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result<()> {
        let (to, from) = (opcode.take_type()?, opcode.take_type()?);
        let all = &mut self.registers(operands)?;
        let (flushes, saturates) = (opcode.take("ftz"), opcode.take("sat"));
        if flushes && from.is_float && from.bits == 32 {
            self.flush_sources(from, all);
        }
        match (to.is_float, from.is_float) {
            (false, false) if saturates => self.apply(all, move |[a]| to.saturate(from.value(a))),
            (false, false) => self.apply(all, move |[a]| to.extend(from.extend(a))),
            (false, true) => {
                let whole = to_whole(opcode.take_rounding("i").context("no rounding")?);
                self.apply(all, move |[a]| to_integer(to, from, whole(widen(from, a))))
            }
            (true, false) => {
                let round = opcode.take_rounding("").context("no rounding")?;
                self.integer_to_float(to, from, round, all)
            }
            (true, true) => self.float_to_float(opcode, to, from, all),
        }?;
        if flushes && to.is_float && to.bits == 32 {
            self.flush(to, all[0], all[0]);
        }
        if saturates && to.is_float {
            self.saturate(to, all[0]);
        }
        Ok(())
    }

    fn integer_to_float(
        &mut self,
        to: Type,
        from: Type,
        round: Round,
        all: &[Register],
    ) -> Result<()> {
        let nearest = round == Round::NearestTiesToEven;
        match to.bits {
            // Exact in a double, so it is rounded only once.
            _ if nearest && from.bits <= 32 => {
                self.apply(all, move |[a]| narrow(to, from.extend(a) as i64 as f64))
            }
            32 if nearest => self.apply(all, move |[a]| single_bits(from.value(a) as f32)),
            64 if nearest => self.apply(all, move |[a]| (from.value(a) as f64).to_bits()),
            16 => self.apply(all, move |[a]| soft::from_integer::<Half>(from.value(a), round)),
            32 => self.apply(all, move |[a]| soft::from_integer::<Single>(from.value(a), round)),
            _ => self.apply(all, move |[a]| soft::from_integer::<Double>(from.value(a), round)),
        }
    }

    fn float_to_float(
        &mut self,
        opcode: &mut Opcode,
        to: Type,
        from: Type,
        all: &[Register],
    ) -> Result<()> {
        if let Some(whole) = opcode.take_rounding("i").map(to_whole) {
            return self.apply(all, move |[a]| narrow(to, whole(widen(from, a))));
        }
        match (opcode.take_rounding(""), to.bits) {
            (None | Some(Round::NearestTiesToEven), _) | (_, 64) => {
                self.apply(all, move |[a]| narrow(to, widen(from, a)))
            }
            (Some(round), 32) => {
                self.apply(all, move |[a]| soft::narrow::<Single>(widen(from, a), round))
            }
            (Some(round), _) => {
                self.apply(all, move |[a]| soft::narrow::<Half>(widen(from, a), round))
            }
        }
    }
}

fn to_whole(round: Round) -> fn(f64) -> f64 {
    match round {
        Round::TowardZero => f64::trunc,
        Round::TowardNegative => f64::floor,
        Round::TowardPositive => f64::ceil,
        _ => f64::round_ties_even,
    }
}

/// Saturates. A NaN gives 0, or only the top bit if either type has 64 bits.
fn to_integer(to: Type, from: Type, whole: f64) -> u64 {
    match whole.is_nan() {
        true if from.bits == 64 || to.bits == 64 => to.extend(1 << (to.bits - 1)),
        true => 0,
        false if to.is_signed() => to.saturate((whole as i64).into()),
        false => to.saturate((whole as u64).into()),
    }
}
