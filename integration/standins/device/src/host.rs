//! The program's side of a call: its pointers, and the thread's state that a call must not disturb.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::slice;

use crate::Status;
use crate::module::Parameter;

/// A C pointer to where a result goes. It may be null.
#[repr(transparent)]
pub struct Out<'a, T>(Option<&'a mut std::mem::MaybeUninit<T>>);

impl<T> Out<'_, T> {
    pub fn set(self, value: T) -> Result<(), Status> {
        self.0.ok_or(Status::INVALID_VALUE)?.write(value);
        Ok(())
    }
}

/// # Safety
/// `pointer` is null, or a C string that outlives the result.
pub unsafe fn text<'a>(pointer: *const c_char) -> Result<&'a str, Status> {
    if pointer.is_null() {
        return Err(Status::INVALID_VALUE);
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_str().map_err(|_| Status::INVALID_VALUE)
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

impl Shape {
    pub(crate) fn blocks(self) -> u64 {
        self.grid.iter().fold(1, |product, &size| product.saturating_mul(size.into()))
    }

    pub(crate) fn threads(self) -> u64 {
        self.block.iter().fold(1, |product, &size| product.saturating_mul(size.into()))
    }
}

/// A launch's arguments, in either of the forms that both vendors take.
pub struct Arguments {
    pointers: *const *const u8,
    extra: *const usize,
    end_marker: usize,
}

impl Arguments {
    /// # Safety
    /// `pointers` and `extra` are what the vendor requires of a launch, and outlive the result.
    pub unsafe fn new(
        pointers: *mut *mut c_void,
        extra: *mut *mut c_void,
        end_marker: usize,
    ) -> Self {
        Self { pointers: pointers.cast(), extra: extra.cast(), end_marker }
    }

    /// Each parameter's bytes.
    pub(crate) fn read(&self, parameters: &[Parameter]) -> Result<Vec<Vec<u8>>, Status> {
        let sizes = parameters.iter().map(|parameter| parameter.symbol.size as usize);
        match (self.pointers.is_null(), self.extra.is_null()) {
            (true, true) if parameters.is_empty() => Ok(Vec::new()),
            (true, false) => split(self.buffer()?, parameters),
            (false, true) => {
                // SAFETY: there is a pointer to a value for each parameter.
                let read = |(index, size)| unsafe {
                    slice::from_raw_parts(*self.pointers.add(index), size)
                };
                Ok(sizes.enumerate().map(read).map(<[u8]>::to_vec).collect())
            }
            _ => {
                Err(Status::INVALID_VALUE.because("a launch needs its arguments in just one form"))
            }
        }
    }

    fn buffer(&self) -> Result<&[u8], Status> {
        const POINTER: usize = 1;
        const SIZE: usize = 2;
        let (mut start, mut size) = (None, None);
        // SAFETY: `extra` holds pairs of a key and a valid pointer, up to the end marker.
        unsafe {
            for pair in (0..).map(|index| self.extra.add(2 * index)) {
                match *pair {
                    POINTER => start = Some(*pair.add(1).cast::<*const u8>()),
                    SIZE => size = Some(**pair.add(1).cast::<*const usize>()),
                    key if key == self.end_marker => break,
                    key => return Err(Status::INVALID_VALUE.because(format!("{key} in `extra`"))),
                }
            }
            match (start, size) {
                (_, Some(0)) => Ok(&[]),
                (Some(start), Some(size)) if !start.is_null() => {
                    Ok(slice::from_raw_parts(start, size))
                }
                _ => Err(Status::INVALID_VALUE.because("`extra` lacks the buffer or its size")),
            }
        }
    }
}

fn split(buffer: &[u8], parameters: &[Parameter]) -> Result<Vec<Vec<u8>>, Status> {
    let (mut ranges, mut end) = (Vec::new(), 0_usize);
    for parameter in parameters {
        let start = end.next_multiple_of(parameter.alignment as usize);
        end = start + parameter.symbol.size as usize;
        ranges.push(start..end);
    }
    // A struct of the parameters may end in padding.
    let alignment = parameters.iter().map(|parameter| parameter.alignment).max().unwrap_or(1);
    if !(end..=end.next_multiple_of(alignment as usize)).contains(&buffer.len()) {
        let reason = format!("the kernel takes {end} bytes of arguments, not {}", buffer.len());
        return Err(Status::INVALID_VALUE.because(reason));
    }
    Ok(ranges.into_iter().map(|range| buffer[range].to_vec()).collect())
}

/// Room for a `fenv_t`.
type FloatEnvironment = [u64; 8];

#[link(name = "m")]
unsafe extern "C" {
    fn fegetenv(environment: *mut FloatEnvironment) -> c_int;
    fn fesetenv(environment: *const FloatEnvironment) -> c_int;
}

/// Runs `body` apart from the thread's floating-point mode and flags, and its `errno`.
pub(crate) fn isolated<T>(body: impl FnOnce() -> T) -> T {
    const FE_DFL_ENV: *const FloatEnvironment = std::ptr::without_provenance(usize::MAX);
    let mut saved = FloatEnvironment::default();
    // SAFETY: `saved` is large enough, and `errno` is the thread's own.
    let errno = unsafe {
        fegetenv(&mut saved);
        fesetenv(FE_DFL_ENV);
        *libc::__errno_location()
    };
    let result = body();
    // SAFETY: these are the values read above.
    unsafe {
        fesetenv(&saved);
        *libc::__errno_location() = errno;
    }
    result
}

/// Writes as much of `text` as fits, and a NUL.
///
/// # Safety
/// `buffer` is null or has `size` writable bytes.
pub unsafe fn write_text(text: &str, buffer: *mut c_char, size: c_int) -> Result<(), Status> {
    if buffer.is_null() || size <= 0 {
        return Err(Status::INVALID_VALUE);
    }
    let length = text.len().min(size as usize - 1);
    // SAFETY: the caller's promise.
    unsafe {
        buffer.copy_from(text.as_ptr().cast(), length);
        buffer.add(length).write(0);
    }
    Ok(())
}
