//! The pointer that docc passes to a callback, and what every kind of handle can do with it.

use crate::{Flag, Outcome};
use docc_plugin_abi::{self as abi, Text};
use docc_sdfg::{Sdfg, json};
use std::cell::Cell;
use std::ffi::{CStr, CString, OsStr};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;

/// Invariant, so that what belongs to one callback cannot pass for another's.
pub(crate) type Brand<'a> = PhantomData<Cell<&'a ()>>;

/// One call of a callback. Every handle dereferences to it.
pub struct Call<'a, Raw> {
    raw: *mut Raw,
    brand: Brand<'a>,
}

/// Calls one of a handle's functions.
macro_rules! request {
    ($call:expr, $function:ident $(, $argument:expr)* $(,)?) => {{
        let function = $call.field(|raw| raw.$function);
        // SAFETY: the function is this live handle's own, and callers pass pointers only to what
        // outlives the statement, with its true length.
        unsafe { function($call.raw() $(, $argument)*) }
    }};
}
pub(crate) use request;

/// Lets a handle be used as the [`Call`] in its field `call`.
macro_rules! derefs_to_call {
    ($handle:ident) => {
        impl<'a> std::ops::Deref for $handle<'a> {
            type Target = $crate::Call<'a, docc_plugin_abi::$handle>;

            fn deref(&self) -> &Self::Target {
                &self.call
            }
        }
    };
}
pub(crate) use derefs_to_call;

/// A null character would cut the text short, so it is spelt out. No key can then have it.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

impl<'a, Raw> Call<'a, Raw> {
    /// # Safety
    /// `raw` is a handle that docc has passed to a callback, which runs for all of `'a`.
    pub(crate) unsafe fn new(raw: *mut Raw) -> Self {
        Call { raw, brand: PhantomData }
    }

    /// The same, for as long as some local data lasts.
    pub(crate) fn shortened<'b>(self) -> Call<'b, Raw>
    where
        'a: 'b,
    {
        Call { raw: self.raw, brand: PhantomData }
    }

    pub(crate) fn raw(&self) -> *mut Raw {
        self.raw
    }

    pub(crate) fn field<T>(&self, pick: fn(&Raw) -> T) -> T {
        // SAFETY: the handle is live, and `pick` captures nothing with which to call docc.
        pick(unsafe { &*self.raw })
    }

    pub(crate) fn set_field<T>(&mut self, pick: fn(&mut Raw) -> &mut T, value: T) {
        // SAFETY: as for `field`, and no other reference to the handle exists.
        *pick(unsafe { &mut *self.raw }) = value;
    }

    /// # Safety
    /// `text` is null, or docc has given it out through this handle.
    pub(crate) unsafe fn lent(&self, text: Text) -> Option<&'a CStr> {
        // SAFETY: what a handle points to lasts as long as it does.
        (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
    }

    pub(crate) fn text(&self, pick: fn(&Raw) -> Text) -> &'a str {
        // SAFETY: it is a field of this handle.
        let text = unsafe { self.lent(self.field(pick)) };
        text.and_then(|text| text.to_str().ok()).unwrap_or_default()
    }

    pub(crate) fn view(&self, pick: fn(&Raw) -> Text) -> Outcome<Sdfg> {
        json::read_view(self.text(pick))
            .map_err(|error| format!("it cannot read the SDFG that docc gave it: {error}").into())
    }

    fn start(&self) -> Call<'a, abi::Call> {
        // SAFETY: every handle starts with one.
        unsafe { Call::new(self.raw.cast()) }
    }

    pub(crate) fn fail(&self, message: &str) {
        request!(self.start(), fail, c_string(message).as_ptr());
    }

    /// The target that `-docc-tune` selects. Empty until flags are parsed.
    pub fn target(&self) -> &'a str {
        self.start().text(|call| call.target)
    }

    /// The last value that the flag was given. None has one until flags are parsed.
    pub fn option<T>(&self, flag: &Flag<T>) -> T {
        let given = request!(self.start(), option, c_string(flag.name).as_ptr());
        // SAFETY: this handle has just given it out.
        (flag.read)(unsafe { self.lent(given) }.map(|text| OsStr::from_bytes(text.to_bytes())))
    }
}
