//! An opcode whose modifiers are taken as they are understood, and the types that they name.

use anyhow::{Context, Result, bail};
use rustc_apfloat::Round;

use crate::memory::Space;

#[derive(Clone)]
pub struct Opcode<'a> {
    pub name: &'a str,
    modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut parts = text.split('.');
        Self { name: parts.next().unwrap_or_default(), modifiers: parts.collect() }
    }

    pub fn take(&mut self, modifier: &str) -> bool {
        self.one_of(&[modifier]).is_some()
    }

    pub fn one_of(&mut self, choices: &[&str]) -> Option<&'a str> {
        self.take_first(|modifier| choices.contains(&modifier).then_some(modifier))
    }

    pub fn take_type(&mut self) -> Result<Type> {
        self.take_first(Type::named).context("unknown opcode or type")
    }

    pub fn take_space(&mut self) -> Option<Space> {
        self.take_first(Space::named)
    }

    /// `suffix` is `i` for rounding to an integer.
    pub fn take_rounding(&mut self, suffix: &str) -> Option<Round> {
        self.take_first(|modifier| match modifier.strip_suffix(suffix)? {
            "rn" => Some(Round::NearestTiesToEven),
            "rz" => Some(Round::TowardZero),
            "rm" => Some(Round::TowardNegative),
            "rp" => Some(Round::TowardPositive),
            _ => None,
        })
    }

    pub fn ends_in_float(&self) -> bool {
        matches!(self.modifiers.last(), Some(&("f16" | "f32" | "f64")))
    }

    pub fn finish(&self) -> Result<()> {
        match self.modifiers.first() {
            Some(modifier) => bail!("unknown modifier `.{modifier}`"),
            None => Ok(()),
        }
    }

    fn take_first<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let mut modifiers = self.modifiers.iter().enumerate();
        let (index, found) = modifiers.find_map(|(index, text)| Some((index, read(text)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }
}

#[derive(Clone, Copy)]
pub struct Type {
    pub bits: u32,
    pub is_float: bool,
    pub mask: u64,
    /// The top bit of a signed integer, and otherwise 0.
    pub sign: u64,
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        let (kind, bits) = match name.split_at_checked(1)? {
            ("p", "red") => ("b", 1),
            (kind @ ("b" | "u" | "s"), "8") => (kind, 8),
            (kind @ ("b" | "u" | "s" | "f"), bits @ ("16" | "32" | "64")) => {
                (kind, bits.parse().ok()?)
            }
            _ => return None,
        };
        let sign = u64::from(kind == "s") << (bits - 1);
        Some(Self { bits, is_float: kind == "f", mask: u64::MAX >> (64 - bits), sign })
    }

    pub fn is_signed(self) -> bool {
        self.sign != 0
    }

    pub fn size(self) -> u64 {
        u64::from(self.bits / 8)
    }

    /// Widens a register's value to 64 bits.
    #[inline(always)]
    pub fn extend(self, value: u64) -> u64 {
        self.rank(value).wrapping_sub(self.sign)
    }

    /// A number that is ordered as the values are.
    #[inline(always)]
    pub fn rank(self, value: u64) -> u64 {
        (value & self.mask) ^ self.sign
    }

    #[inline(always)]
    pub fn value(self, value: u64) -> i128 {
        i128::from(self.rank(value)) - i128::from(self.sign)
    }

    /// The nearest value that the type has.
    pub fn saturate(self, value: i128) -> u64 {
        value.clamp(-i128::from(self.sign), i128::from(self.mask - self.sign)) as u64
    }
}
