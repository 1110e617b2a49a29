//! The stored form of an SDFG.

use crate::{Module, ModuleError, Sdfg, VerifyError, verify, verify_module, verify_view};
use serde::{Deserialize, Serialize};

const FORMAT: &str = "docc-sdfg";
const MODULE_FORMAT: &str = "docc-sdfg-module";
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
    #[error(transparent)]
    InvalidModule(#[from] ModuleError),
}

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct SdfgDocument<T> {
    format: String,
    version: u32,
    sdfg: T,
}

#[derive(Serialize, Deserialize)]
struct ModuleDocument<T> {
    format: String,
    version: u32,
    module: T,
}

pub fn write(sdfg: &Sdfg) -> String {
    let document = SdfgDocument { format: FORMAT.into(), version: VERSION, sdfg };
    serde_json::to_string(&document).expect("an SDFG has only string keys")
}

pub fn write_module(module: &Module) -> String {
    let document = ModuleDocument { format: MODULE_FORMAT.into(), version: VERSION, module };
    serde_json::to_string(&document).expect("a module has only string keys")
}

/// Reads and verifies an SDFG.
pub fn read(text: &str) -> Result<Sdfg, ReadError> {
    let sdfg = read_unverified(text)?;
    verify(&sdfg)?;
    Ok(sdfg)
}

/// Reads an SDFG whose body is part of another's.
pub fn read_view(text: &str) -> Result<Sdfg, ReadError> {
    let view = read_unverified(text)?;
    verify_view(&view)?;
    Ok(view)
}

/// Reads and verifies a module, or an SDFG as a module of one function.
pub fn read_module(text: &str) -> Result<Module, ReadError> {
    let module = match open(text, &[FORMAT, MODULE_FORMAT])? {
        (text, FORMAT) => parse::<SdfgDocument<Sdfg>>(text)?.sdfg.into(),
        (text, _) => parse::<ModuleDocument<Module>>(text)?.module,
    };
    verify_module(&module)?;
    Ok(module)
}

fn read_unverified(text: &str) -> Result<Sdfg, ReadError> {
    Ok(parse::<SdfgDocument<Sdfg>>(open(text, &[FORMAT])?.0)?.sdfg)
}

/// Checks all that comes before the contents. Returns the text to parse, and its format.
fn open<'a>(text: &'a str, formats: &[&'static str]) -> Result<(&'a str, &'static str), ReadError> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    check_nesting(text)?;
    let header: Header = parse(text)?;
    let Some(format) = formats.iter().find(|format| **format == header.format) else {
        return Err(ReadError::Foreign(header.format));
    };
    if header.version != VERSION {
        return Err(ReadError::UnknownVersion(header.version));
    }
    Ok((text, format))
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
