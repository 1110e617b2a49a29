//! What crosses between C and Rust: handles, strings and errors, but no panic.

use crate::graph::Graph;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Why a request failed.
#[derive(Debug)]
pub struct Problem(String);

impl<T: Display> From<T> for Problem {
    fn from(cause: T) -> Problem {
        Problem(cause.to_string())
    }
}

pub type Done<T = ()> = Result<T, Problem>;

/// A `const char *` that the caller passed. Only C can make one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Given<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Given<'a> {
    pub fn required(self) -> Done<&'a str> {
        if self.0.is_null() {
            return Err("a string that it needs is null".into());
        }
        // SAFETY: the header asks for a C string, and `'a` ends before the call does.
        unsafe { CStr::from_ptr(self.0) }.to_str().map_err(|_| "a string is not UTF-8".into())
    }

    pub fn or_empty(self) -> Done<&'a str> {
        if self.0.is_null() { Ok("") } else { self.required() }
    }

    pub fn optional(self) -> Done<Option<&'a str>> {
        Ok(Some(self.or_empty()?).filter(|text| !text.is_empty()))
    }

    pub fn name(self) -> Done<&'a str> {
        self.optional()?.ok_or("a name that it needs is missing".into())
    }
}

/// A `const char *` that the caller gets.
#[repr(transparent)]
pub struct Lent(*const c_char);

impl Default for Lent {
    fn default() -> Lent {
        Lent(c"".as_ptr())
    }
}

impl From<&CStr> for Lent {
    fn from(text: &CStr) -> Lent {
        Lent(text.as_ptr())
    }
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// A `docc_sdfg *`. It is a number that is never used again, so a stale one is recognised.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(usize);

struct Entry {
    graph: Graph,
    error: Option<CString>,
}

static ENTRIES: Mutex<BTreeMap<Handle, Arc<Mutex<Entry>>>> = Mutex::new(BTreeMap::new());

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Handle {
    /// A new handle, whose graph `fill` sets up.
    pub fn open(function: &str, fill: impl FnOnce(&mut Graph) -> Done) -> Handle {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        let handle = Handle(NEXT.fetch_add(1, Ordering::Relaxed));
        let entry = Entry { graph: Graph::new(handle.0 as u32), error: None };
        locked(&ENTRIES).insert(handle, Arc::new(entry.into()));
        handle.serve(function, fill);
        handle
    }

    pub fn close(self) {
        locked(&ENTRIES).remove(&self);
    }

    fn entry(self) -> Option<Arc<Mutex<Entry>>> {
        locked(&ENTRIES).get(&self).cloned()
    }

    pub fn error(self) -> *const c_char {
        match self.entry() {
            Some(entry) => locked(&entry).error.as_deref().map_or(std::ptr::null(), CStr::as_ptr),
            None => c"the SDFG handle is null, or has been freed".as_ptr(),
        }
    }

    /// Does what `function` was asked to. If that fails, it notes why and returns the default.
    pub fn serve<T: Default>(self, function: &str, work: impl FnOnce(&mut Graph) -> Done<T>) -> T {
        let Some(entry) = self.entry() else { return T::default() };
        let Entry { graph, error } = &mut *locked(&entry);
        if error.is_some() {
            return T::default();
        }
        let done = catch_unwind(AssertUnwindSafe(|| work(graph)))
            .unwrap_or_else(|_| Err("the library cannot carry out this request".into()));
        done.unwrap_or_else(|Problem(cause)| {
            *error = Some(c_string(&format!("{function}: {cause}")));
            T::default()
        })
    }
}

/// Exports functions whose first argument is a handle. Each body gets its graph, and may fail.
macro_rules! exports {
    ($(
        fn $name:ident($graph:ident $(, $argument:ident: $ty:ty)* $(,)?)
            $(-> $result:ty)? $body:block
    )*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(handle: $crate::boundary::Handle $(, $argument: $ty)*) $(-> $result)? {
            handle.serve(stringify!($name), |$graph| $body)
        }
    )*};
}
pub(crate) use exports;

/// The item of a C enumeration that counts from 0.
pub fn numbered<T: Copy>(all: &[T], number: u32, what: &str) -> Done<T> {
    all.get(number as usize).copied().ok_or_else(|| format!("{number} names no {what}").into())
}
