//! A value that a forked child abandons, locks and all, and makes anew.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

pub struct Slot<T>(AtomicPtr<T>);

impl<T: Default + Sync> Slot<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    pub fn existing(&self) -> Option<&'static T> {
        // SAFETY: it only ever holds null or a leaked value.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    pub fn get(&self) -> &'static T {
        loop {
            if let Some(value) = self.existing() {
                return value;
            }
            // The loser of a race leaks an empty one.
            let new = Box::into_raw(Box::default());
            let _ =
                self.0.compare_exchange(ptr::null_mut(), new, Ordering::Release, Ordering::Relaxed);
        }
    }

    pub fn abandon(&self) {
        self.0.store(ptr::null_mut(), Ordering::Release);
    }
}
