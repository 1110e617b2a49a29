//! Moves, logic, shifts and bit fields.

use anyhow::{Context, Result, bail};

use super::Decoder;
use super::opcode::{Opcode, Type};
use crate::lanes::Register;
use crate::ptx::Operand::{self, List};

impl Decoder<'_, '_> {
    pub(super) fn bits(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result<()> {
        let ty = opcode.take_type()?;
        match (opcode.name, operands) {
            ("mov", [List(parts), whole]) => return self.unpack(ty, parts, whole),
            ("mov", [whole, List(parts)]) => return self.pack(ty, whole, parts),
            _ => {}
        }
        let all = &self.registers(operands)?;
        let unused = 64 - ty.bits;
        match opcode.name {
            "mov" => self.apply(all, |[a]| a),
            // Addresses are the same in every space that has them.
            "cvta" if ty.bits == 64 => {
                opcode.take("to");
                opcode.take_space().context("unknown space")?;
                self.apply(all, |[a]| a)
            }
            "selp" => self.apply(all, |[a, b, predicate]| if predicate & 1 == 1 { a } else { b }),
            "and" => self.apply(all, |[a, b]| a & b),
            "or" => self.apply(all, |[a, b]| a | b),
            "xor" => self.apply(all, |[a, b]| a ^ b),
            "not" => self.apply(all, |[a]| !a),
            "shl" => self.apply(all, |[a, b]| a.unbounded_shl(b as u32)),
            "shr" => self.apply(all, move |[a, b]| shift_right(ty, a, b as u32)),
            "shf" => self.funnel_shift(opcode, all),
            "popc" => self.apply(all, move |[a]| (a & ty.mask).count_ones().into()),
            "clz" => self.apply(all, move |[a]| ((a & ty.mask).leading_zeros() - unused).into()),
            "brev" => self.apply(all, move |[a]| a.reverse_bits() >> unused),
            "bfind" => {
                let as_shift = opcode.take("shiftamt");
                self.apply(all, move |[a]| find_top_bit(ty, a, as_shift))
            }
            "bfe" => self.apply(all, move |[a, start, length]| {
                extend_field(ty, shift_right(ty, a, start as u32 & 0xff), length as u32 & 0xff)
            }),
            "bfi" => self.apply(all, |[field, into, start, length]| {
                let start = start as u32 & 0xff;
                let mask = low_bits(length as u32 & 0xff).unbounded_shl(start);
                into & !mask | field.unbounded_shl(start) & mask
            }),
            "szext" => {
                let amount = take_amount(opcode)?;
                self.apply(all, move |[a, length]| extend_field(ty, a, amount(length)))
            }
            "bmsk" => {
                let amount = take_amount(opcode)?;
                self.apply(all, move |[start, length]| low_bits(amount(length)) << amount(start))
            }
            "prmt" => self.apply(all, permute),
            _ => bail!("unknown form"),
        }
    }

    fn funnel_shift(&mut self, opcode: &mut Opcode, all: &[Register]) -> Result<()> {
        let left = opcode.one_of(&["l", "r"]).context("no direction")? == "l";
        let amount = take_amount(opcode)?;
        self.apply(all, move |[low, high, by]| {
            join(low, high) >> if left { 32 - amount(by) } else { amount(by) }
        })
    }

    fn unpack(&mut self, ty: Type, parts: &[Operand], whole: &Operand) -> Result<()> {
        let (whole, width) = (self.source(whole)?, ty.bits / parts.len() as u32);
        for (index, part) in (0..).zip(parts) {
            let part = self.destination(part)?;
            self.assign(part, [whole], move |[whole]| whole >> (index * width));
        }
        Ok(())
    }

    fn pack(&mut self, ty: Type, whole: &Operand, parts: &[Operand]) -> Result<()> {
        let (whole, width) = (self.destination(whole)?, ty.bits / parts.len() as u32);
        for part in parts.iter().rev() {
            let part = self.source(part)?;
            self.assign(whole, [whole, part], move |[upper, part]| {
                upper.unbounded_shl(width) | part & low_bits(width)
            });
        }
        Ok(())
    }
}

/// How `.wrap` or `.clamp` reads a number of bits.
fn take_amount(opcode: &mut Opcode) -> Result<impl Fn(u64) -> u32 + use<>> {
    let wraps = opcode.one_of(&["wrap", "clamp"]).context("no mode")? == "wrap";
    Ok(move |amount| if wraps { amount as u32 % 32 } else { (amount as u32).min(32) })
}

fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

fn join(low: u64, high: u64) -> u64 {
    high << 32 | low & low_bits(32)
}

fn shift_right(ty: Type, value: u64, amount: u32) -> u64 {
    match ty.is_signed() {
        true => (ty.extend(value) as i64).unbounded_shr(amount) as u64,
        false => ty.extend(value).unbounded_shr(amount),
    }
}

fn extend_field(ty: Type, value: u64, length: u32) -> u64 {
    let negative = ty.is_signed() && length > 0 && value >> (length.min(64) - 1) & 1 == 1;
    if negative { value | !low_bits(length) } else { value & low_bits(length) }
}

fn find_top_bit(ty: Type, value: u64, as_shift: bool) -> u64 {
    let magnitude = if value & ty.sign == 0 { value } else { !value } & ty.mask;
    let bit = magnitude.checked_ilog2().map(|bit| if as_shift { ty.bits - 1 - bit } else { bit });
    bit.unwrap_or(u32::MAX).into()
}

fn permute([low, high, selectors]: [u64; 3]) -> u64 {
    let bytes = join(low, high).to_le_bytes();
    let pick = |index: u64| {
        let selector = selectors >> (4 * index);
        let byte = bytes[selector as usize & 7];
        if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    };
    u32::from_le_bytes([0, 1, 2, 3].map(pick)).into()
}
