//! Turns a panic into a message, so that a bug in docc costs one function's speed and no more.

use docc_plugin::{Failure, Outcome};
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

pub fn catch<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    // The hook is this library's own, since it has its own copy of Rust's runtime.
    static QUIET: std::sync::Once = std::sync::Once::new();
    QUIET.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(|at| format!(" ({}:{})", at.file(), at.line()));
            let message = panic.payload_as_str().unwrap_or("panic");
            LAST_PANIC.set(format!("{message}{}", place.unwrap_or_default()));
        }));
    });
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Failure::Internal(LAST_PANIC.take())))
}
