//! One call of a plugin's callback, and the plugin's calls back into docc during it.

use super::library::Owner;
use crate::{Failure, Options, Outcome};
use docc_plugin_abi::{self as abi, Callback, Text};
use std::cell::{RefCell, UnsafeCell};
use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};

unsafe extern "C" {
    fn docc_try_entry(
        entry: Entry,
        result: *mut abi::Plugin,
        text: *mut c_char,
        size: usize,
    ) -> bool;
    fn docc_try_callback(
        function: *const c_void,
        data: *mut c_void,
        handle: *mut c_void,
        text: *mut c_char,
        size: usize,
    ) -> bool;
}

pub type Entry = unsafe extern "C" fn() -> abi::Plugin;

/// What every handle has in front of the part that the plugin sees.
pub struct Call<'a> {
    pub owner: &'a Owner,
    /// The first one. After it, the handle does nothing more.
    failure: RefCell<Option<Failure>>,
    strings: RefCell<Vec<CString>>,
}

#[repr(C)]
struct Handle<'a, Public, State> {
    call: Call<'a>,
    public: UnsafeCell<Public>,
    state: RefCell<State>,
}

/// Why docc could not do what a plugin asked.
pub enum Misuse {
    Described(String),
    Failed(Failure),
}

impl<T: Into<String>> From<T> for Misuse {
    fn from(cause: T) -> Misuse {
        Misuse::Described(cause.into())
    }
}

pub type Served<T = ()> = Result<T, Misuse>;

impl Call<'_> {
    /// A C string that lasts until the callback returns.
    pub fn lend(&self, text: impl AsRef<[u8]>) -> Text {
        let bytes = text.as_ref().iter().map(|&byte| if byte == 0 { b' ' } else { byte });
        let mut strings = self.strings.borrow_mut();
        strings.push(CString::new(bytes.collect::<Vec<u8>>()).unwrap_or_default());
        strings[strings.len() - 1].as_ptr()
    }

    fn fail(&self, misuse: Misuse) {
        self.failure.borrow_mut().get_or_insert(match misuse {
            Misuse::Described(cause) => self.owner.blame(cause),
            Misuse::Failed(failure) => failure,
        });
    }

    fn options(&self) -> Option<&Options> {
        self.owner.chosen.get().map(|chosen| &chosen.options)
    }
}

/// Runs `attempt`, which fills a buffer and returns false if the plugin threw.
fn catching(attempt: impl FnOnce(*mut c_char, usize) -> bool) -> Result<(), String> {
    let mut message = [0u8; 1024];
    if attempt(message.as_mut_ptr().cast(), message.len()) {
        return Ok(());
    }
    let what = CStr::from_bytes_until_nul(&message).unwrap_or_default().to_string_lossy();
    Err(format!("threw an exception: {what}"))
}

pub fn enter(entry: Entry) -> Result<abi::Plugin, String> {
    // SAFETY: zeros are a valid descriptor: numbers, null pointers and absent functions.
    let mut descriptor: abi::Plugin = unsafe { std::mem::zeroed() };
    // SAFETY: a descriptor has one size in every version, and the user vouches for the library.
    catching(|text, size| unsafe { docc_try_entry(entry, &mut descriptor, text, size) })?;
    Ok(descriptor)
}

/// Calls a callback with the handle that `public` makes, whose functions must `serve` this type of
/// state. Returns both as the plugin left them.
pub fn invoke<Public, State>(
    owner: &Owner,
    callback: Callback<Public>,
    state: State,
    public: impl FnOnce(abi::Call, &Call) -> Public,
) -> Outcome<(Public, State)> {
    const { assert!(std::mem::offset_of!(Handle<Public, State>, public) == size_of::<Call>()) };
    let function = callback.function.ok_or_else(|| owner.blame("a callback is missing"))?;
    let call = Call { owner, failure: None.into(), strings: Vec::new().into() };
    let target = call.lend(owner.chosen.get().map_or("", |chosen| &chosen.target));
    let start = abi::Call { target, fail, option, integer_option, real_option, reserved: [0; 7] };
    let mut handle = Handle { public: public(start, &call).into(), call, state: state.into() };
    let seen = (&raw mut handle).wrapping_byte_add(size_of::<Call>()).cast();
    // SAFETY: the callback was registered for this kind of handle, which outlives the call.
    let returned = catching(|text, size| unsafe {
        docc_try_callback(function as *const c_void, callback.data, seen, text, size)
    });
    if let Some(failure) = handle.call.failure.take() {
        return Err(failure);
    }
    returned.map_err(|cause| owner.blame(format!("a callback {cause}")))?;
    Ok((handle.public.into_inner(), handle.state.into_inner()))
}

/// Does what a plugin asked of a handle. If that fails, it notes why and returns the default.
///
/// # Safety
/// `public` is from a call of `invoke` that is still running, and had this type of state.
pub unsafe fn serve<Public, State, T: Default>(
    public: *mut Public,
    work: impl FnOnce(&mut State, &Call) -> Served<T>,
) -> T {
    // SAFETY: it points into a `Handle` of these types, by the caller's promise.
    let handle = unsafe { &*public.byte_sub(size_of::<Call>()).cast::<Handle<Public, State>>() };
    if handle.call.failure.borrow().is_some() {
        return T::default();
    }
    let served = match handle.state.try_borrow_mut() {
        Ok(mut state) => catch_unwind(AssertUnwindSafe(|| work(&mut state, &handle.call)))
            .unwrap_or_else(|_| Err("docc cannot carry out one of its requests".into())),
        Err(_) => Err("it used a handle inside a callback that has its own".into()),
    };
    served.map_err(|misuse| handle.call.fail(misuse)).unwrap_or_default()
}

/// Declares the functions of one kind of handle. A `text`, `list` or `required` pointer is read
/// through the helpers below.
macro_rules! handle_functions {
    ($public:ty, $state_type:ty; $(
        fn $name:ident($state:pat, $call:pat $(, $argument:ident: $ty:ty)* $(,)?)
            $(-> $result:ty)? $body:block
    )*) => {$(
        unsafe extern "C" fn $name(handle: *mut $public $(, $argument: $ty)*) $(-> $result)? {
            // SAFETY: these functions are put only in handles that have this state, and the ABI
            // has the plugin pass each its own handle, C strings, and lists of the stated length.
            unsafe { $crate::external::call::serve(handle, |$state: &mut $state_type, $call| $body) }
        }
    )*};
}
pub(super) use handle_functions;

/// # Safety
/// It is null or a C string that outlives the result.
pub unsafe fn text<'a>(pointer: Text) -> Served<&'a str> {
    if pointer.is_null() {
        return Err("it passed null for a string".into());
    }
    // SAFETY: by the caller's promise.
    unsafe { CStr::from_ptr(pointer) }
        .to_str()
        .map_err(|_| "it passed text that is not UTF-8".into())
}

/// # Safety
/// It is null, or points to `count` items that outlive the result.
pub unsafe fn list<'a, T>(first: *const T, count: usize) -> Served<&'a [T]> {
    match (count, first.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => Err("it passed null where there must be data".into()),
        // SAFETY: by the caller's promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}

/// # Safety
/// `start` begins a live handle, and `argument` is null or a C string.
unsafe fn with_text<T>(
    start: *mut abi::Call,
    argument: Text,
    work: impl FnOnce(&Call, &str) -> Option<T>,
) -> Option<T> {
    // SAFETY: by the caller's promise, and as every `Handle` has its `Call` just before that.
    let (call, argument) =
        unsafe { (&*start.byte_sub(size_of::<Call>()).cast::<Call>(), text(argument)) };
    work(call, argument.map_err(|misuse| call.fail(misuse)).ok()?)
}

unsafe extern "C" fn fail(start: *mut abi::Call, message: Text) {
    let note = |call: &Call, message: &str| {
        call.fail(message.into());
        Some(())
    };
    // SAFETY: the ABI asks the same of the plugin.
    unsafe { with_text(start, message, note) };
}

unsafe extern "C" fn option(start: *mut abi::Call, name: Text) -> Text {
    let find = |call: &Call, name: &str| {
        let options = call.options().filter(|options| options.is_set(name))?;
        Some(call.lend(options.value(name).unwrap_or_default().as_bytes()))
    };
    // SAFETY: the ABI asks the same of the plugin.
    unsafe { with_text(start, name, find) }.unwrap_or_default()
}

unsafe extern "C" fn integer_option(start: *mut abi::Call, name: Text, otherwise: i64) -> i64 {
    // SAFETY: the ABI asks the same of the plugin.
    unsafe { with_text(start, name, |call, name| call.options()?.number(name)) }
        .unwrap_or(otherwise)
}

unsafe extern "C" fn real_option(start: *mut abi::Call, name: Text, otherwise: f64) -> f64 {
    // SAFETY: the ABI asks the same of the plugin.
    unsafe { with_text(start, name, |call, name| call.options()?.number(name)) }
        .unwrap_or(otherwise)
}
