//! Closures as C callbacks. An error or a panic leaves one only as a call of the handle's `fail`.

use crate::{Call, Outcome};
use docc_plugin_abi::Callback;
use docc_sdfg::CoefficientOverflow;
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
    static LAST_PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// A callback that docc may keep. It is `Fn`, since a request can lead to another call of it.
pub fn lasting<Raw, F: Fn(Call<Raw>) -> Outcome + 'static>(work: F) -> Callback<Raw> {
    borrowed(Box::leak(Box::new(work)))
}

/// A callback that must not be called once `work` has gone.
pub fn borrowed<Raw, F: Fn(Call<Raw>) -> Outcome>(work: &F) -> Callback<Raw> {
    Callback { function: Some(enter::<Raw, F>), data: std::ptr::from_ref(work).cast_mut().cast() }
}

unsafe extern "C" fn enter<Raw, F: Fn(Call<Raw>) -> Outcome>(data: *mut c_void, raw: *mut Raw) {
    // SAFETY: docc passes the data that came with this function, and a live handle. `work` takes
    // a call of any lifetime, so it cannot keep it.
    let (work, lent, own) = unsafe { (&*data.cast::<F>(), Call::new(raw), Call::new(raw)) };
    if let Err(message) = catch(|| work(lent)) {
        own.fail(&message);
    }
}

fn catch(work: impl FnOnce() -> Outcome) -> Result<(), String> {
    static QUIET: Once = Once::new();
    QUIET.call_once(keep_panics_quiet);
    let was_in_callback = IS_IN_CALLBACK.replace(true);
    let ended = panic::catch_unwind(AssertUnwindSafe(|| work().map_err(|error| error.to_string())));
    IS_IN_CALLBACK.set(was_in_callback);
    let noted = LAST_PANIC.take();
    ended.unwrap_or_else(|cause| {
        let overflow = cause.is::<CoefficientOverflow>().then(|| "a coefficient overflowed".into());
        // Dropping it could panic again.
        std::mem::forget(cause);
        Err(format!("a callback panicked: {}", overflow.or(noted).unwrap_or("no message".into())))
    })
}

/// The hook is this library's own, since it has its own copy of Rust's runtime.
fn keep_panics_quiet() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !IS_IN_CALLBACK.get() {
            return usual(panic);
        }
        let place = panic.location().map(|at| format!(" ({}:{})", at.file(), at.line()));
        let message = panic.payload_as_str().unwrap_or("no message");
        LAST_PANIC.set(Some(format!("{message}{}", place.unwrap_or_default())));
    }));
}
