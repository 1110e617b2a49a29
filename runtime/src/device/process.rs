//! The devices that this process has started, and what forking, exiting and unloading do to them.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::gpu::Gpu;
use super::reason::{Reason, Result};
use super::symbols::Vendor;
use crate::lifecycle::{self, __cxa_atexit, __cxa_finalize};
use crate::{libraries, signals};

/// By vendor.
static GPUS: [OnceLock<Result<Gpu>>; 2] = [const { OnceLock::new() }; 2];

/// Some thread has begun to start a driver.
static TOUCHED: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);
/// The driver's state is an ancestor's, whose threads and locks are of no use here.
static INHERITED: AtomicBool = AtomicBool::new(false);
/// The driver's own exit handlers may have run.
static EXITING: AtomicBool = AtomicBool::new(false);

/// The device, if it has been started. An error if it is known to be of no use.
pub fn started(vendor: Vendor) -> Result<Option<&'static Gpu>> {
    if EXITING.load(Ordering::Relaxed) || lifecycle::is_finalised() {
        return Err(Reason::EXITING);
    }
    if INHERITED.load(Ordering::Relaxed) {
        return Err(Reason::FORKED);
    }
    GPUS[vendor as usize].get().map(usable).transpose()
}

#[cold]
pub fn start(vendor: Vendor) -> Result<&'static Gpu> {
    TOUCHED.store(true, Ordering::SeqCst);
    usable(GPUS[vendor as usize].get_or_init(|| {
        if libraries::is_privileged() {
            return Err(Reason::PRIVILEGED);
        }
        // The program itself may have started the driver before it forked.
        if FORKED.load(Ordering::Relaxed) && !libraries::loaded(&vendor.files()[..1]).is_empty() {
            return Err(Reason::FORKED);
        }
        let gpu = signals::blocked(|| Gpu::start(vendor));
        libraries::clear_error();
        gpu.inspect(|_| watch_for_exit())
    }))
}

fn usable(gpu: &'static Result<Gpu>) -> Result<&'static Gpu> {
    let gpu = gpu.as_ref().map_err(|&reason| reason)?;
    gpu.driver().poison().map_or(Ok(gpu), Err)
}

pub fn note_fork() {
    FORKED.store(true, Ordering::Relaxed);
    INHERITED.store(TOUCHED.load(Ordering::SeqCst), Ordering::Relaxed);
}

/// Stands for a library of its own, so that `exit` runs the handler and `dlclose` does not.
fn handler_owner() -> *mut c_void {
    EXITING.as_ptr().cast()
}

/// Registered after the driver's exit handlers, this one runs before them.
fn watch_for_exit() {
    extern "C" fn note_exit(_: *mut c_void) {
        EXITING.store(true, Ordering::Relaxed);
    }
    // SAFETY: `unload` removes the handler before its code goes.
    unsafe { __cxa_atexit(note_exit, ptr::null_mut(), handler_owner()) };
}

/// Gives back what a runtime that is linked into a library holds, as that library goes.
pub fn unload() {
    if !TOUCHED.load(Ordering::SeqCst) {
        return;
    }
    if !EXITING.load(Ordering::Relaxed) && !INHERITED.load(Ordering::Relaxed) {
        GPUS.iter().filter_map(|gpu| usable(gpu.get()?).ok()).for_each(Gpu::release);
    }
    // SAFETY: it runs only `note_exit`.
    unsafe { __cxa_finalize(handler_owner()) };
}
