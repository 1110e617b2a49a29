//! The stored form of an SDFG.

use crate::{Sdfg, VerifyError, verify};
use serde::{Deserialize, Serialize};

const FORMAT: &str = "docc-sdfg";
/// Raise it with any change that an older reader would misread, and migrate in `read`.
pub const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("not valid SDFG JSON: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("this is `{0}`, not `{FORMAT}`")]
    Foreign(String),
    #[error("SDFG format version {0} is unknown; this docc reads version {VERSION}")]
    UnknownVersion(u32),
    #[error(transparent)]
    Invalid(#[from] VerifyError),
}

#[derive(Serialize, Deserialize)]
struct Document<T> {
    format: String,
    version: u32,
    sdfg: T,
}

pub fn write(sdfg: &Sdfg) -> String {
    let document = Document { format: FORMAT.into(), version: VERSION, sdfg };
    serde_json::to_string(&document).expect("an SDFG has only string keys")
}

/// Reads and verifies an SDFG.
pub fn read(text: &str) -> Result<Sdfg, ReadError> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    check_nesting(text)?;
    let header: Document<serde::de::IgnoredAny> = parse(text)?;
    if header.format != FORMAT {
        return Err(ReadError::Foreign(header.format));
    }
    if header.version != VERSION {
        return Err(ReadError::UnknownVersion(header.version));
    }
    let Document::<Sdfg> { sdfg, .. } = parse(text)?;
    verify(&sdfg)?;
    Ok(sdfg)
}

/// serde_json's own limit of 128 levels is below what a tree of the permitted depth needs.
fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_str(text);
    reader.disable_recursion_limit();
    let value = T::deserialize(&mut reader)?;
    reader.end()?;
    Ok(value)
}

fn check_nesting(text: &str) -> Result<(), VerifyError> {
    const LEVELS: usize = 3 * crate::MAX_DEPTH + 128;
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    for byte in text.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > LEVELS {
            return Err(VerifyError::TooDeep);
        }
    }
    Ok(())
}
