//! What is checked of a document before it is parsed: its size, its encoding and its nesting.

use super::ReadError;
use crate::limits::{MAX_DEPTH, MAX_JSON_BYTES};
use std::fmt::{self, Display, Formatter};
use std::io::Read;

const BYTE_ORDER_MARK: &str = "\u{feff}";
/// No valid SDFG needs more. An expression takes five of JSON's levels for each of its own.
const MAX_LEVELS: usize = 5 * MAX_DEPTH + 32;

/// Both count from 1, and columns in bytes, as they do in a syntax error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    fn after(bytes: &[u8]) -> Position {
        let bytes = bytes.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(bytes);
        let column = bytes.iter().rev().take_while(|&&byte| byte != b'\n').count() + 1;
        Position { line: bytes.iter().filter(|&&byte| byte == b'\n').count() + 1, column }
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "line {} column {}", self.line, self.column)
    }
}

/// A document's text. It reads no further than the limit on size.
pub fn load(source: impl Read) -> Result<String, ReadError> {
    let mut bytes = Vec::new();
    source.take(MAX_JSON_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    check_bytes(&bytes)?;
    String::from_utf8(bytes).map_err(|error| {
        ReadError::NotUtf8(Position::after(&error.as_bytes()[..error.utf8_error().valid_up_to()]))
    })
}

/// The text to parse.
pub(super) fn checked(text: &str) -> Result<&str, ReadError> {
    check_bytes(text.as_bytes())?;
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    check_nesting(text.as_bytes()).map(|()| text)
}

fn check_bytes(bytes: &[u8]) -> Result<(), ReadError> {
    // Without a mark, a wide encoding shows in the zeros around the first characters.
    match bytes {
        _ if bytes.len() > MAX_JSON_BYTES => Err(ReadError::TooLarge),
        [0xff, 0xfe, 0, 0, ..]
        | [0, 0, 0xfe, 0xff, ..]
        | [1..=127, 0, 0, 0, 1..=127, 0, 0, 0, ..]
        | [0, 0, 0, 1..=127, 0, 0, 0, 1..=127, ..] => Err(ReadError::WideEncoding("UTF-32")),
        [0xff, 0xfe, ..]
        | [0xfe, 0xff, ..]
        | [1..=127, 0, 1..=127, 0, ..]
        | [0, 1..=127, 0, 1..=127, ..] => Err(ReadError::WideEncoding("UTF-16")),
        _ => Ok(()),
    }
}

fn check_nesting(bytes: &[u8]) -> Result<(), ReadError> {
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    for (offset, byte) in bytes.iter().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_LEVELS {
            return Err(ReadError::TooDeep(Position::after(&bytes[..offset])));
        }
    }
    Ok(())
}
