//! The devices that this process has started, and what forking, exiting and unloading do to them.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::card;
use super::driver::Kind;
use super::reason::{Reason, Result, intern};
use super::started::Device;
use super::symbols::Vendor;
use crate::ambient::preserving;
use crate::lifecycle::{self, __cxa_atexit, __cxa_finalize};
use crate::{libraries, names, signals};

static DEVICES: [OnceLock<Result<Device>>; 3] = [const { OnceLock::new() }; 3];

fn slot(kind: Kind) -> &'static OnceLock<Result<Device>> {
    match kind {
        Kind::Gpu(Vendor::Cuda) => &DEVICES[0],
        Kind::Gpu(Vendor::Rocm) => &DEVICES[1],
        Kind::Tenstorrent => &DEVICES[2],
    }
}

/// Some thread has begun to start a driver.
static TOUCHED: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);
/// The driver's state is an ancestor's, whose threads and locks are of no use here.
static INHERITED: AtomicBool = AtomicBool::new(false);
/// The driver's own exit handlers may have run.
static EXITING: AtomicBool = AtomicBool::new(false);

/// The device, if it has been started. An error if it is known to be of no use.
pub fn started(kind: Kind) -> Result<Option<&'static Device>> {
    if EXITING.load(Ordering::Relaxed) || lifecycle::is_finalised() {
        return Err(Reason::EXITING);
    }
    if INHERITED.load(Ordering::Relaxed) {
        return Err(Reason::FORKED);
    }
    slot(kind).get().map(usable).transpose()
}

#[cold]
pub fn start(kind: Kind, prints: bool) -> Result<&'static Device> {
    TOUCHED.store(true, Ordering::SeqCst);
    usable(slot(kind).get_or_init(|| {
        if libraries::is_privileged() {
            return Err(Reason::PRIVILEGED);
        }
        if let Some(name) = names::device_clash() {
            let text = format!("the program defines `{name}`, which offloading calls");
            return Err(Reason::Fault(intern(&text)));
        }
        // The program itself may have started the driver before it forked.
        if let Kind::Gpu(vendor) = kind
            && FORKED.load(Ordering::Relaxed)
            && !libraries::loaded(&vendor.files()[..1]).is_empty()
        {
            return Err(Reason::FORKED);
        }
        let device = match kind {
            Kind::Gpu(_) => signals::blocked(|| Device::start(kind, prints)),
            // It starts no thread, and may take long enough for the user to interrupt it.
            Kind::Tenstorrent => Device::start(kind, prints),
        };
        libraries::clear_error();
        device.inspect(|_| watch_for_exit())
    }))
}

fn usable(device: &'static Result<Device>) -> Result<&'static Device> {
    let device = device.as_ref().map_err(|&reason| reason)?;
    device.driver().poison().map_or(Ok(device), Err)
}

pub fn note_fork() {
    card::forget_after_fork();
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
        if !INHERITED.load(Ordering::Relaxed) {
            let started = DEVICES.iter().filter_map(|device| device.get()?.as_ref().ok());
            preserving((), |_| started.for_each(Device::stop_worker));
        }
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
        DEVICES.iter().filter_map(|device| usable(device.get()?).ok()).for_each(Device::release);
    }
    // SAFETY: it runs only `note_exit`.
    unsafe { __cxa_finalize(handler_owner()) };
}
