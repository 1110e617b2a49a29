//! What happens when the runtime is loaded, when the process forks, and when it ends.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::ambient::preserving;
use crate::{backoff, device, libraries, names, offload, profile, team, trace, worker};

unsafe extern "C" {
    pub fn __cxa_atexit(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        library: *mut c_void,
    ) -> c_int;
    /// Runs and removes the handlers of `library`.
    pub fn __cxa_finalize(library: *mut c_void);
    fn __register_atfork(before: Hook, parent: Hook, child: Hook, library: *const c_void) -> c_int;
    static __dso_handle: c_void;
}

type Hook = Option<extern "C" fn()>;

/// `pthread_atfork`, by a name that no program may take.
pub fn at_fork(before: Hook, parent: Hook, child: Hook) {
    // SAFETY: the handle has the hooks removed with this library.
    unsafe { __register_atfork(before, parent, child, &raw const __dso_handle) };
}

// The priorities matter when the runtime is linked in: first to start, last to finish.
#[used]
#[unsafe(link_section = ".init_array.00001")]
static CONSTRUCTOR: extern "C" fn() = start;
#[used]
#[unsafe(link_section = ".fini_array.00001")]
static DESTRUCTOR: extern "C" fn() = finish;

static RESIDENT: AtomicBool = AtomicBool::new(false);
static FINALISED: AtomicBool = AtomicBool::new(false);
static REPORT_PENDING: AtomicBool = AtomicBool::new(false);

/// Notes that this is the shared runtime, which is never unloaded. A linked-in copy goes when its
/// library does.
pub fn mark_resident() {
    RESIDENT.store(true, Ordering::Relaxed);
}

/// Whether destructors have run this far, in which case libomp's may have run too.
pub fn is_finalised() -> bool {
    FINALISED.load(Ordering::Relaxed)
}

/// Sees to it that a call made after this library's destructor is still reported.
pub fn report_late_calls() {
    if is_finalised() {
        report_last();
    }
}

extern "C" fn start() {
    preserving((), |_| {
        if names::basic_clash().is_some() {
            return;
        }
        at_fork(Some(libraries::block_visits), Some(libraries::allow_visits), Some(start_child));
        if !libraries::is_privileged() {
            offload::read_setting();
            profile::read_setting();
            trace::read_setting();
        }
    });
}

extern "C" fn start_child() {
    preserving((), |_| {
        libraries::allow_visits();
        team::forget_after_fork();
        worker::forget_after_fork();
        backoff::forget_after_fork();
        profile::forget_after_fork();
        trace::forget_after_fork();
        device::note_fork();
    });
}

extern "C" fn finish() {
    preserving((), |_| {
        FINALISED.store(true, Ordering::Relaxed);
        if names::basic_clash().is_some() {
            return;
        }
        if RESIDENT.load(Ordering::Relaxed) {
            report_last();
        } else {
            profile::report();
            device::unload();
        }
    });
}

/// Libraries' destructors run inside one exit handler, so a handler that is registered meanwhile
/// runs after all of them.
fn report_last() {
    extern "C" fn report(_: *mut c_void) {
        REPORT_PENDING.store(false, Ordering::Relaxed);
        preserving((), |_| profile::report());
    }
    if REPORT_PENDING.swap(true, Ordering::Relaxed) {
        return;
    }
    // `atexit` would tie the handler to this library, whose clean-up runs it at once.
    // SAFETY: the process is exiting, so this code stays mapped.
    if unsafe { __cxa_atexit(report, ptr::null_mut(), ptr::null_mut()) } != 0 {
        report(ptr::null_mut());
    }
}
