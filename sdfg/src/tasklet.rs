//! Tasklets: the pure computations of a dataflow graph.

use serde::{Deserialize, Serialize};

macro_rules! plain_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        pub enum $name { $($(#[$variant_doc])* $variant),* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];

            /// The variant's name in lower case.
            pub fn name(self) -> String {
                format!("{self:?}").to_lowercase()
            }

            pub fn from_name(name: &str) -> Option<$name> {
                Self::ALL.iter().copied().find(|variant| variant.name() == name)
            }
        }
    };
}
pub(crate) use plain_enum;

plain_enum!(BinaryOp {
    Add,
    Sub,
    Mul,
    SDiv,
    UDiv,
    SRem,
    URem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
});

plain_enum!(IntPredicate { Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge });

plain_enum!(
    /// Those starting with `O` are false on a NaN, and those starting with `U` true.
    FloatPredicate {
        False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Ueq, Ugt, Uge, Ult, Ule, Une, Uno, True,
    }
);

plain_enum!(CastOp {
    Trunc,
    ZExt,
    SExt,
    FpTrunc,
    FpExt,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    PtrToInt,
    IntToPtr,
    BitCast,
});

plain_enum!(
    /// Exactly specified functions that apply lane by lane, to operands of the result's type.
    MathFn {
        /// `a * b + c`, rounded once if the host has that instruction and twice if not.
        FMulAdd,
        Fma, Sqrt, FAbs, CopySign, Floor, Ceil, Trunc, MinNum, MaxNum, Minimum, Maximum,
        SMin, SMax, UMin, UMax,
    }
);

impl BinaryOp {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem)
    }

    pub fn is_integer_division(self) -> bool {
        matches!(self, Self::SDiv | Self::UDiv | Self::SRem | Self::URem)
    }
}

impl MathFn {
    pub fn arity(self) -> usize {
        match self {
            Self::FMulAdd | Self::Fma => 3,
            Self::Sqrt | Self::FAbs | Self::Floor | Self::Ceil | Self::Trunc => 1,
            _ => 2,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub enum Tasklet {
    /// Its input, unchanged. With a memlet at one end it is a load or a store.
    Copy,
    Binary(BinaryOp),
    FNeg,
    Compare(IntPredicate),
    CompareFloat(FloatPredicate),
    /// To the type of the output.
    Cast(CastOp),
    Math(MathFn),
    /// Inputs: a condition, the value if it is set, and the value if not.
    Select,
    /// Its input, with an undefined value pinned to an arbitrary one.
    Freeze,
    /// A pointer moved by `constant` bytes, and by each further input, signed, times its scale.
    Offset {
        scales: Vec<i64>,
        constant: i64,
    },
    /// A scalar in every lane.
    Broadcast,
    ExtractLane,
    InsertLane,
    /// Lanes of two vectors by position; `None` is an undefined lane.
    Shuffle(Vec<Option<u32>>),
    ExtractField(u32),
    InsertField(u32),
}

impl Tasklet {
    pub fn arity(&self) -> usize {
        match self {
            Self::Copy | Self::FNeg | Self::Cast(_) | Self::Freeze | Self::Broadcast => 1,
            Self::ExtractField(_) => 1,
            Self::Binary(_) | Self::Compare(_) | Self::CompareFloat(_) | Self::ExtractLane => 2,
            Self::Shuffle(_) | Self::InsertField(_) => 2,
            Self::Select | Self::InsertLane => 3,
            Self::Math(function) => function.arity(),
            Self::Offset { scales, .. } => 1 + scales.len(),
        }
    }
}

bitflags::bitflags! {
    /// What an operation may assume, or do. A broken wrap promise makes the result undefined.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Flags: u16 {
        const NO_SIGNED_WRAP = 1;
        const NO_UNSIGNED_WRAP = 1 << 1;
        const EXACT = 1 << 2;
        /// An offset stays inside its object.
        const IN_BOUNDS = 1 << 3;
        const REASSOCIATE = 1 << 4;
        const NO_NANS = 1 << 5;
        const NO_INFINITIES = 1 << 6;
        const NO_SIGNED_ZEROS = 1 << 7;
        const RECIPROCAL = 1 << 8;
        const CONTRACT = 1 << 9;
        const APPROXIMATE = 1 << 10;
    }
}
