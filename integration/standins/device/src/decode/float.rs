//! Floating-point arithmetic. Nothing is fused unless it says so, and the approximate forms are as
//! accurate as the host's functions.

use anyhow::{Result, bail, ensure};
use rustc_apfloat::Round;
use rustc_apfloat::ieee::{Double, Half, Single};

use super::opcode::{Opcode, Type};
use super::{Decoder, soft};
use crate::lanes::Register;
use crate::ptx::Operand;

#[inline(always)]
pub fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

#[inline(always)]
pub fn double(bits: u64) -> f64 {
    f64::from_bits(bits)
}

/// In single precision, a GPU's arithmetic gives one NaN, whatever went in.
#[inline(always)]
pub fn single_bits(value: f32) -> u64 {
    if value.is_nan() { 0x7fff_ffff } else { value.to_bits().into() }
}

/// The value of a float of any size.
#[inline(always)]
pub fn widen(ty: Type, bits: u64) -> f64 {
    match ty.bits {
        16 => soft::half(bits),
        32 => single(bits).into(),
        _ => double(bits),
    }
}

/// Rounds to the nearest float of a size.
#[inline(always)]
pub fn narrow(ty: Type, value: f64) -> u64 {
    match ty.bits {
        16 => soft::narrow::<Half>(value, Round::NearestTiesToEven),
        32 => single_bits(value as f32),
        _ => value.to_bits(),
    }
}

/// Applies one expression in single or double precision.
macro_rules! natively {
    ($decoder:ident, $ty:ident, $all:ident, |$($name:ident),+| $value:expr) => {
        if $ty.bits == 32 {
            $decoder.apply($all, |[$($name),+]| {
                $(let $name = single($name);)+
                single_bits($value)
            })
        } else {
            $decoder.apply($all, |[$($name),+]| {
                $(let $name = double($name);)+
                f64::to_bits($value)
            })
        }
    };
}

impl Decoder<'_, '_> {
    pub(super) fn float(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result<()> {
        let ty = opcode.take_type()?;
        let all = &mut self.registers(operands)?;
        let flushes = opcode.take("ftz");
        if flushes {
            self.flush_sources(ty, all);
        }
        let sign = 1 << (ty.bits - 1);
        match opcode.name {
            "neg" => self.apply(all, move |[a]| a ^ sign),
            "abs" => self.apply(all, move |[a]| a & !sign),
            "copysign" => self.apply(all, move |[a, b]| a & sign | b & !sign),
            "min" | "max" => self.extremum(opcode, ty, all),
            "add" | "sub" | "mul" | "div" | "fma" | "mad" | "rcp" | "sqrt" => {
                self.rounded(opcode, ty, all)
            }
            _ => {
                ensure!(opcode.take("approx"), "unknown opcode");
                let function: fn(f64) -> f64 = match opcode.name {
                    "rsqrt" => |a| a.sqrt().recip(),
                    "ex2" => f64::exp2,
                    "lg2" => f64::log2,
                    "sin" => f64::sin,
                    "cos" => f64::cos,
                    "tanh" => f64::tanh,
                    _ => bail!("unknown opcode"),
                };
                self.apply(all, move |[a]| narrow(ty, function(widen(ty, a))))
            }
        }?;
        if flushes {
            self.flush(ty, all[0], all[0]);
        }
        if opcode.take("sat") {
            self.saturate(ty, all[0]);
        }
        Ok(())
    }

    fn rounded(&mut self, opcode: &mut Opcode, ty: Type, all: &[Register]) -> Result<()> {
        if matches!(opcode.name, "div" | "rcp" | "sqrt") {
            opcode.one_of(&["approx", "full"]);
        }
        let round = opcode.take_rounding("").unwrap_or(Round::NearestTiesToEven);
        let name = if opcode.name == "mad" { "fma" } else { opcode.name };
        match (ty.bits, round) {
            (16, _) => self.in_software::<Half>(name, round, all),
            (_, Round::NearestTiesToEven) => match name {
                "add" => natively!(self, ty, all, |a, b| a + b),
                "sub" => natively!(self, ty, all, |a, b| a - b),
                "mul" => natively!(self, ty, all, |a, b| a * b),
                "div" => natively!(self, ty, all, |a, b| a / b),
                "fma" => natively!(self, ty, all, |a, b, c| a.mul_add(b, c)),
                "rcp" => natively!(self, ty, all, |a| a.recip()),
                _ => natively!(self, ty, all, |a| a.sqrt()),
            },
            (32, _) => self.in_software::<Single>(name, round, all),
            _ => self.in_software::<Double>(name, round, all),
        }
    }

    /// A NaN loses unless `.NaN` is given, and -0 is less than +0.
    fn extremum(&mut self, opcode: &mut Opcode, ty: Type, all: &[Register]) -> Result<()> {
        let (least, nan_wins) = (opcode.name == "min", opcode.take("NaN"));
        self.apply(all, move |[a, b]| {
            let (a, b) = (widen(ty, a), widen(ty, b));
            let takes_first = match (a.is_nan(), b.is_nan()) {
                (false, false) => a.total_cmp(&b).is_lt() == least,
                (first_is_nan, _) => first_is_nan == nan_wins,
            };
            narrow(ty, if takes_first { a } else { b })
        })
    }

    /// Replaces all but the first register with copies whose subnormal values are zero.
    pub(super) fn flush_sources(&mut self, ty: Type, all: &mut [Register]) {
        for source in &mut all[1..] {
            let flushed = self.temporary();
            self.flush(ty, flushed, *source);
            *source = flushed;
        }
    }

    pub(super) fn flush(&mut self, ty: Type, result: Register, source: Register) {
        let (exponent, sign) = (narrow(ty, f64::INFINITY), narrow(ty, -0.0));
        self.assign(result, [source], move |[a]| if a & exponent == 0 { a & sign } else { a });
    }

    /// Clamps to [0, 1]. A NaN becomes 0.
    pub(super) fn saturate(&mut self, ty: Type, register: Register) {
        self.assign(register, [register], move |[a]| {
            let value = widen(ty, a);
            narrow(ty, if value > 0.0 { value.min(1.0) } else { 0.0 })
        });
    }
}
