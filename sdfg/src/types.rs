//! Value types, and constants of them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum FloatKind {
    Half,
    BFloat,
    Single,
    Double,
    /// The x87 80-bit format.
    Extended,
    Quad,
}

impl FloatKind {
    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Single => 32,
            Self::Double => 64,
            Self::Extended => 80,
            Self::Quad => 128,
        }
    }

    /// The bit pattern of 1.0.
    pub fn one(self) -> u128 {
        match self {
            Self::Half => 0x3c00,
            Self::BFloat => 0x3f80,
            Self::Single => 1f32.to_bits().into(),
            Self::Double => 1f64.to_bits().into(),
            Self::Extended => 0x3fff_8000 << 48,
            Self::Quad => 0x3fff << 112,
        }
    }

    /// The bit pattern of -0.0, which is also the sign bit.
    pub fn negative_zero(self) -> u128 {
        1 << (self.bits() - 1)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub enum Type {
    /// An integer of this many bits. Signedness belongs to operations.
    Int(u32),
    Float(FloatKind),
    /// A 64-bit address.
    Pointer,
    Vector(Box<Type>, u32),
    Array(Box<Type>, u64),
    Struct {
        fields: Vec<Type>,
        packed: bool,
    },
}

impl Type {
    pub const BOOL: Type = Type::Int(1);
    pub const BYTE: Type = Type::Int(8);
    /// The type of loop counters and of symbolic expressions.
    pub const INDEX: Type = Type::Int(64);

    pub fn vector(&self, lanes: u32) -> Type {
        Type::Vector(Box::new(self.clone()), lanes)
    }

    pub fn int_bits(&self) -> Option<u32> {
        match self {
            Type::Int(bits) => Some(*bits),
            _ => None,
        }
    }

    /// The type of one lane; a type that is no vector is its own.
    pub fn lane(&self) -> &Type {
        match self {
            Type::Vector(lane, _) => lane,
            other => other,
        }
    }

    /// Whether a container of this type can be a symbol in an expression.
    pub fn is_symbolic(&self) -> bool {
        matches!(self, Type::Int(2..=64) | Type::Pointer)
    }

    /// The bytes that one value takes in an array, for types that need no target layout.
    pub fn bytes(&self) -> Option<u64> {
        match self {
            Type::Int(bits) => Some(u64::from(bits.div_ceil(8)).next_power_of_two()),
            Type::Float(kind) => Some(u64::from(kind.bits() / 8).next_power_of_two()),
            Type::Pointer => Some(8),
            Type::Vector(lane, lanes) => {
                Some((lane.bytes()? * u64::from(*lanes)).next_power_of_two())
            }
            Type::Array(..) | Type::Struct { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Constant {
    /// An integer or floating-point number, by its bit pattern.
    Bits(Type, u128),
    /// All bits zero; for a pointer, null.
    Zero(Type),
    /// A value that the program never relies on.
    Undefined(Type),
    /// The elements of a vector, array or struct.
    Aggregate(Type, Vec<Constant>),
}

impl Constant {
    /// `value` wrapped to `bits` bits.
    pub fn int(bits: u32, value: i128) -> Constant {
        Constant::Bits(Type::Int(bits), value as u128 & (u128::MAX >> (128 - bits.min(128))))
    }

    pub fn ty(&self) -> &Type {
        match self {
            Self::Bits(ty, _) | Self::Zero(ty) | Self::Undefined(ty) | Self::Aggregate(ty, _) => ty,
        }
    }

    /// The value of an integer constant, read as signed.
    pub fn signed(&self) -> Option<i128> {
        match *self {
            Self::Bits(Type::Int(bits @ 1..=128), pattern) => {
                Some((pattern as i128) << (128 - bits) >> (128 - bits))
            }
            Self::Zero(Type::Int(_)) => Some(0),
            _ => None,
        }
    }
}
