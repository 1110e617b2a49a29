//! Reads the program's memory, some of whose pages may be unreadable.

use std::ptr;

use super::reason::{Reason, Result};
use crate::{errno, signals};

const PAGE: usize = 4096;

/// Bytes that another thread is writing may come out as anything.
///
/// # Safety
/// Every page is readable.
pub unsafe fn read(from: usize, to: &mut [u8]) {
    // SAFETY: the caller's promise. A range that reaches into `to` means nothing there.
    unsafe { ptr::copy(ptr::with_exposed_provenance(from), to.as_mut_ptr(), to.len()) }
}

/// Gives zeroes for an unreadable page, where the original loop could only have crashed.
pub fn read_where_possible(mut from: usize, mut to: &mut [u8]) -> Result<()> {
    while !to.is_empty() {
        let mut done = read_through_kernel(from, to);
        if done == 0 {
            done = to.len().min(PAGE - from % PAGE);
            if is_readable(from) {
                // SAFETY: they lie within that page.
                unsafe { read(from, &mut to[..done]) };
            } else if [libc::SIGSEGV, libc::SIGBUS].into_iter().any(signals::has_handler) {
                return Err(Reason::HANDLED_PAGES);
            } else {
                to[..done].fill(0);
            }
        }
        (from, to) = (from.wrapping_add(done), &mut to[done..]);
    }
    Ok(())
}

/// Returns how many bytes it read. It cannot crash, even while another thread unmaps them. But a
/// sandbox may forbid it, and it fails on some readable pages, such as those of a driver.
fn read_through_kernel(from: usize, to: &mut [u8]) -> usize {
    let local = libc::iovec { iov_base: to.as_mut_ptr().cast(), iov_len: to.len() };
    let remote = libc::iovec { iov_base: ptr::with_exposed_provenance_mut(from), ..local };
    // SAFETY: it only writes `to`. The main thread, which the process's id names, may have ended.
    unsafe { libc::process_vm_readv(libc::gettid(), &local, 1, &remote, 1, 0) }
        .max(0)
        .unsigned_abs()
}

/// The kernel reads a signal set as the program would, before it finds the request invalid.
fn is_readable(address: usize) -> bool {
    const INVALID_REQUEST: libc::c_long = -1;
    const SET_BYTES: usize = 8;
    let set = address - address % SET_BYTES;
    // SAFETY: the request changes nothing.
    let status = unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, INVALID_REQUEST, set, 0_usize, SET_BYTES)
    };
    set != 0 && status != 0 && errno::get() != libc::EFAULT
}
