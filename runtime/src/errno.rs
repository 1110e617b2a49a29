//! The calling thread's `errno`, which std can read but not write.

use std::ffi::c_int;

pub fn get() -> c_int {
    // SAFETY: the location is valid for as long as the thread.
    unsafe { *libc::__errno_location() }
}

pub fn set(value: c_int) {
    // SAFETY: the location is valid for as long as the thread.
    unsafe { *libc::__errno_location() = value }
}
