//! Formats a kernel's `printf` with the C library's, one conversion at a time.

use std::ffi::{CString, c_char, c_int};

use crate::{Fault, Status};

/// Where the values of a call come from, in order.
pub trait Values {
    /// The bits of a value of 4 or 8 bytes.
    fn scalar(&mut self, size: u64) -> Result<u64, Box<Fault>>;
    fn string(&mut self) -> Result<Vec<u8>, Box<Fault>>;
}

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// Prints to the program's standard output.
pub fn print(format: &[u8], values: &mut impl Values) -> Result<(), Box<Fault>> {
    let mut text = Vec::new();
    let mut rest = format.iter().copied();
    while let Some(byte) = rest.next() {
        match byte {
            b'%' => text.extend(conversion(&mut rest, values)?),
            _ => text.push(byte),
        }
    }
    // SAFETY: `text` has that many bytes, and `stdout` is the C library's stream.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) };
    Ok(())
}

/// Starts after the `%`.
fn conversion(
    format: &mut impl Iterator<Item = u8>,
    values: &mut impl Values,
) -> Result<Vec<u8>, Box<Fault>> {
    let mut specification = vec![b'%'];
    let letter = loop {
        match format.next() {
            Some(b'*') => specification.extend((values.scalar(4)? as i32).to_string().bytes()),
            Some(byte) if b"#-+ .0123456789hl".contains(&byte) => specification.push(byte),
            other => break other.unwrap_or(b'?'),
        }
    };
    let is_long = specification.contains(&b'l');
    let value = match letter {
        b'%' => return Ok(vec![b'%']),
        b'c' | b'd' | b'i' | b'o' | b'u' | b'x' | b'X' if !is_long => {
            Value::Int(values.scalar(4)? as c_int)
        }
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'p' => Value::Long(values.scalar(8)?),
        b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
            Value::Double(f64::from_bits(values.scalar(8)?))
        }
        b's' if !is_long => Value::String(c_string(values.string()?)),
        _ => {
            let message = format!("a GPU's printf has no `{}`", letter.escape_ascii());
            return Err(Fault::new(Status::LAUNCH_FAILED, message));
        }
    };
    specification.push(letter);
    Ok(value.format(&c_string(specification)))
}

fn c_string(mut bytes: Vec<u8>) -> CString {
    bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
    CString::new(bytes).unwrap_or_default()
}

enum Value {
    Int(c_int),
    Long(u64),
    Double(f64),
    String(CString),
}

impl Value {
    fn format(&self, specification: &CString) -> Vec<u8> {
        let write = |buffer: &mut [u8]| {
            let (to, size, format) =
                (buffer.as_mut_ptr().cast::<c_char>(), buffer.len(), specification.as_ptr());
            // SAFETY: the buffer has `size` bytes, and the value has the one conversion's type.
            let length = unsafe {
                match self {
                    Self::Int(value) => libc::snprintf(to, size, format, *value),
                    Self::Long(value) => libc::snprintf(to, size, format, *value),
                    Self::Double(value) => libc::snprintf(to, size, format, *value),
                    Self::String(value) => libc::snprintf(to, size, format, value.as_ptr()),
                }
            };
            usize::try_from(length).unwrap_or(0)
        };
        let mut buffer = vec![0; write(&mut []) + 1];
        let length = write(&mut buffer);
        buffer.truncate(length);
        buffer
    }
}
