//! C's arithmetic types on an LP64 machine, with the conversions that decide what may overflow.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ty {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

use Ty::*;

impl Ty {
    pub const INTEGERS: [Self; 8] = [I8, U8, I16, U16, I32, U32, I64, U64];

    pub fn bits(self) -> u32 {
        match self {
            I8 | U8 => 8,
            I16 | U16 => 16,
            I32 | U32 | F32 => 32,
            I64 | U64 | F64 => 64,
        }
    }

    pub fn size(self) -> i64 {
        i64::from(self.bits() / 8)
    }

    pub fn is_float(self) -> bool {
        self >= F32
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, U8 | U16 | U32 | U64)
    }

    /// Whether every number from `low` to `high` is a value of this integer type.
    pub fn holds(self, low: i64, high: i64) -> bool {
        let count = 1i128 << self.bits();
        let least = if self.is_unsigned() { 0 } else { -count / 2 };
        least <= low.into() && i128::from(high) < least + count
    }

    pub fn promoted(self) -> Self {
        self.max(I32)
    }

    /// The usual arithmetic conversions, which the order of the variants encodes.
    pub fn common(self, other: Self) -> Self {
        self.max(other).promoted()
    }

    /// The signed type of an integer's promoted width.
    pub fn signed(self) -> Self {
        if self.bits() == 64 { I64 } else { I32 }
    }

    /// The unsigned type of an integer's promoted width.
    pub fn unsigned(self) -> Self {
        if self.bits() == 64 { U64 } else { U32 }
    }

    /// What ends a literal of this type, or the name of a function on it.
    pub fn suffix(self) -> &'static str {
        if self == F32 { "f" } else { "" }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            I8 => "signed char",
            U8 => "unsigned char",
            I16 => "short",
            U16 => "unsigned short",
            I32 => "int",
            U32 => "unsigned",
            I64 => "long",
            U64 => "size_t",
            F32 => "float",
            F64 => "double",
        })
    }
}
