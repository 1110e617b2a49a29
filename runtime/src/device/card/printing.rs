//! Turns the records of a launch's `printf`s into text, with the program's own C library and locale.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

/// `program` has the formats, as the compiler describes them. A record is a line of numbers: its
/// format, and the low and high word of each value. `None` if either is malformed.
pub fn format(program: &[u8], records: &[u8]) -> Option<Vec<u8>> {
    let records: Vec<Vec<u32>> = (str::from_utf8(records).ok()?.lines())
        .map(|line| line.split_whitespace().map(|word| word.parse().ok()).collect())
        .collect::<Option<_>>()?;
    if records.is_empty() {
        return Some(Vec::new());
    }
    let formats: Vec<&str> = str::from_utf8(program)
        .ok()?
        .lines()
        .filter_map(|line| line.strip_prefix("// format "))
        .collect();
    let mut text = Vec::new();
    for record in records {
        let [format, words @ ..] = record.as_slice() else { return None };
        let mut values =
            words.as_chunks().0.iter().map(|&[low, high]| u64::from(high) << 32 | u64::from(low));
        for piece in formats.get(*format as usize)?.split(' ') {
            let (letter, hex) = piece.split_at_checked(1)?;
            let value = if letter == "t" { 0 } else { values.next()? };
            text.extend(convert(&decode(hex)?, letter, value)?);
        }
    }
    Some(text)
}

fn decode(hex: &str) -> Option<CString> {
    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    CString::new((0..hex.len()).step_by(2).map(byte).collect::<Option<Vec<_>>>()?).ok()
}

fn convert(piece: &CString, letter: &str, value: u64) -> Option<Vec<u8>> {
    // SAFETY: the compiler has checked that the piece takes what its letter says, and at most `room`
    // bytes are written.
    let print = |to: *mut c_char, room: usize| unsafe {
        match letter {
            "d" => libc::snprintf(to, room, piece.as_ptr(), f64::from_bits(value)),
            "l" => libc::snprintf(to, room, piece.as_ptr(), value),
            _ => libc::snprintf(to, room, piece.as_ptr(), value as c_int),
        }
    };
    let length = usize::try_from(print(ptr::null_mut(), 0)).ok()?;
    let mut text = vec![0_u8; length + 1];
    print(text.as_mut_ptr().cast(), text.len());
    text.truncate(length);
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `%d`, ` %.1f` and `%%\n`.
    const PROGRAM: &[u8] = b"// docc program 1 scalar\n// format i2564 d20252e3166 t25250a\n";

    #[test]
    fn values_are_formatted_as_their_letters_say() {
        let records = b" 0 7 0 0 0\n 0 4294967295 4294967295 0 1073741824\n";
        assert_eq!(format(PROGRAM, records).unwrap(), b"7 0.0%\n-1 2.0%\n");
    }

    #[test]
    fn a_damaged_record_is_refused() {
        for record in ["0 7 0 0\n", "1 7 0 0 0\n", "\n", "0 x 0 0 0\n"] {
            assert_eq!(format(PROGRAM, record.as_bytes()), None, "{record}");
        }
    }
}
