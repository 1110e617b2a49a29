//! The per-thread state that a program can observe and that the runtime must therefore not
//! disturb. libomp's start-up alone changes both `errno` and the floating-point flags.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{errno, float};

/// What the calling thread gets back when an entry point returns.
#[derive(Clone)]
pub struct Ambient {
    pub errno: c_int,
    pub float: float::Environment,
}

/// Runs an entry point's `work`, which may amend what the caller gets back. A panic yields
/// `on_panic`.
pub fn preserving<T>(on_panic: T, work: impl FnOnce(&mut Ambient) -> T) -> T {
    let mut caller = Ambient { errno: errno::get(), float: float::Environment::current() };
    let result = catch_unwind(AssertUnwindSafe(|| work(&mut caller))).unwrap_or(on_panic);
    caller.float.install();
    errno::set(caller.errno);
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_yields_the_fallback_and_keeps_errno() {
        errno::set(libc::EINTR);
        let result = preserving(7, |_| {
            errno::set(libc::ENOENT);
            panic!("on purpose")
        });
        assert_eq!((result, errno::get()), (7, libc::EINTR));
    }
}
