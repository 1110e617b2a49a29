//! The ways in which a call or a kernel fails.

use std::ffi::CStr;
use std::fmt::Display;

/// An error code. CUDA and HIP agree on these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u32);

impl Status {
    pub const INVALID_VALUE: Self = Self(1);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const NOT_INITIALISED: Self = Self(3);
    pub const NO_DEVICE: Self = Self(100);
    pub const INVALID_DEVICE: Self = Self(101);
    pub const INVALID_IMAGE: Self = Self(200);
    pub const INVALID_CONTEXT: Self = Self(201);
    pub const NO_BINARY_FOR_GPU: Self = Self(209);
    pub const INVALID_PTX: Self = Self(218);
    pub const PTX_TOO_NEW: Self = Self(222);
    pub const INVALID_HANDLE: Self = Self(400);
    pub const NOT_FOUND: Self = Self(500);
    pub const ILLEGAL_ADDRESS: Self = Self(700);
    pub const ALREADY_PINNED: Self = Self(712);
    pub const NOT_PINNED: Self = Self(713);
    pub const MISALIGNED_ADDRESS: Self = Self(716);
    pub const LAUNCH_FAILED: Self = Self(719);

    /// Whether the device is of no more use afterwards.
    pub(crate) fn is_sticky(self) -> bool {
        matches!(self.0, 214 | 700 | 702 | 710 | 714..=719)
    }

    /// Says why on standard error, which a real driver would leave to guesswork.
    pub fn because(self, reason: impl Display) -> Self {
        eprintln!("stand-in: error {}: {reason}", self.0);
        self
    }

    /// This code's name and description in a vendor's table.
    pub fn look_up(
        self,
        table: &[(u32, &'static CStr, &'static CStr)],
    ) -> Option<(&'static CStr, &'static CStr)> {
        table.iter().find(|row| row.0 == self.0).map(|row| (row.1, row.2))
    }
}

/// What ends a kernel early.
#[derive(Debug)]
pub struct Fault {
    pub(crate) status: Status,
    pub(crate) message: String,
}

impl Fault {
    /// Boxed, so that each instruction's result fits in a register.
    #[cold]
    pub fn new(status: Status, message: String) -> Box<Self> {
        Box::new(Self { status, message })
    }
}

/// Ends the process, for what the stand-in cannot do. An error code would send the region to the
/// host, and the test would pass.
pub fn fatal(message: impl Display) -> ! {
    eprintln!("stand-in: fatal: {message:#}");
    std::process::abort()
}
