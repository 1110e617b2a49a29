//! A thread's floating-point modes and sticky flags.
//!
//! `<fenv.h>` would bring in libm, hides the flush-to-zero modes in an opaque type, and rewrites
//! the whole x87 state on every call. The runtime itself does no floating-point arithmetic, so it
//! is indifferent to the modes it runs under.

#[cfg(not(target_arch = "x86_64"))]
compile_error!("the docc runtime knows the floating-point registers of x86-64 only");

use std::arch::asm;

/// The six exceptions, at the bottom of MXCSR and of the x87 control and status words.
const EXCEPTIONS: u16 = 0x3f;
/// Where MXCSR keeps the bits that mask them.
const MXCSR_MASKS: u32 = (EXCEPTIONS as u32) << 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Environment {
    mxcsr: u32,
    x87_control: u16,
    x87_flags: u16,
}

impl Environment {
    pub fn current() -> Self {
        let (mut mxcsr, mut x87_control) = (0_u32, 0_u16);
        let x87_status: u16;
        // SAFETY: these only store registers, into variables of their size.
        unsafe {
            asm!(
                "stmxcsr [{mxcsr}]",
                "fnstcw [{control}]",
                "fnstsw ax",
                mxcsr = in(reg) &raw mut mxcsr,
                control = in(reg) &raw mut x87_control,
                out("ax") x87_status,
                options(nostack, preserves_flags),
            );
        }
        Self { mxcsr, x87_control, x87_flags: x87_status & EXCEPTIONS }
    }

    /// Gives the calling thread exactly these modes and flags.
    pub fn install(self) {
        let current = Self::current();
        if current.mxcsr != self.mxcsr {
            // SAFETY: the value was read from MXCSR, so no reserved bit is set.
            unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const self.mxcsr, options(nostack)) };
        }
        if (current.x87_control, current.x87_flags) != (self.x87_control, self.x87_flags) {
            self.install_x87();
        }
    }

    /// The status word can only be written as part of the whole x87 environment.
    fn install_x87(self) {
        const CONTROL: usize = 0;
        const STATUS: usize = 2;
        let mut image = [0_u16; 14];
        // SAFETY: the environment takes 28 bytes.
        unsafe { asm!("fnstenv [{}]", in(reg) &raw mut image, options(nostack)) };
        image[CONTROL] = self.x87_control;
        image[STATUS] = image[STATUS] & !EXCEPTIONS | self.x87_flags;
        // SAFETY: it is the image just stored, with the register stack's state unchanged.
        unsafe { asm!("fldenv [{}]", in(reg) &raw const image, options(nostack)) };
    }

    /// Whether some exception raises a signal instead of setting a flag.
    pub fn traps(self) -> bool {
        self.mxcsr & MXCSR_MASKS != MXCSR_MASKS || self.x87_control & EXCEPTIONS != EXCEPTIONS
    }

    /// Whether the modes are those that a process starts with, which are also a GPU's.
    pub fn has_default_modes(self) -> bool {
        const X87_ROUNDING: u16 = 0xc00;
        self.mxcsr & !u32::from(EXCEPTIONS) == MXCSR_MASKS
            && self.x87_control & (X87_ROUNDING | EXCEPTIONS) == EXCEPTIONS
    }

    /// The sticky flags, as a set of bits that [`Self::with_flags`] understands.
    pub fn flags(self) -> u32 {
        self.mxcsr & u32::from(EXCEPTIONS) | u32::from(self.x87_flags) << 16
    }

    /// This environment with `flags` raised as well.
    pub fn with_flags(self, flags: u32) -> Self {
        Self {
            mxcsr: self.mxcsr | flags & u32::from(EXCEPTIONS),
            x87_flags: self.x87_flags | (flags >> 16) as u16 & EXCEPTIONS,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_of_both_units_can_be_raised_and_cleared() {
        let before = Environment::current();
        let raised = before.with_flags(0x0004_0008);
        raised.install();
        let seen = Environment::current();
        before.install();
        assert_eq!(seen.flags(), before.flags() | 0x0004_0008);
        assert_eq!(Environment::current(), before);
        assert!(!seen.traps());
    }
}
