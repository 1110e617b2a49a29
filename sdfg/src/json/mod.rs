//! The stored form of an SDFG.

mod encoding;
#[cfg(test)]
mod schema;

pub use encoding::{Position, load};

use crate::limits::{MAX_DEPTH, MAX_JSON_BYTES};
use crate::{Escaped, Module, ModuleError, Sdfg, VerifyError, verify, verify_module, verify_view};
use cranelift_entity::{EntityRef, PrimaryMap};
use serde::{Deserialize, Deserializer, Serialize};

const FORMAT: &str = "docc-sdfg";
const MODULE_FORMAT: &str = "docc-sdfg-module";
/// Raise it with any change that an older reader would misread, and migrate in `read`.
pub const VERSION: u32 = 1;
/// The JSON Schema of both formats.
pub const SCHEMA: &str = include_str!("../../schema/sdfg.v1.schema.json");

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("not valid SDFG JSON: {}", Escaped(&.0.to_string()))]
    Malformed(#[from] serde_json::Error),
    #[error("this is `{}`, not `{FORMAT}` or `{MODULE_FORMAT}`", Escaped(.0))]
    Foreign(String),
    #[error("SDFG format version {0} is unknown; this docc reads version {VERSION}")]
    UnknownVersion(u32),
    #[error(transparent)]
    Invalid(#[from] VerifyError),
    #[error(transparent)]
    InvalidModule(#[from] ModuleError),
    #[error("this is a module, where one SDFG is needed")]
    NotOneSdfg,
    #[error("it is larger than the limit of {} MiB", MAX_JSON_BYTES >> 20)]
    TooLarge,
    #[error("it is nested more than {MAX_DEPTH} levels deep at {0}")]
    TooDeep(Position),
    #[error("it is not valid UTF-8 at {0}")]
    NotUtf8(Position),
    #[error("it is in {0}; save it as UTF-8")]
    WideEncoding(&'static str),
    #[error("cannot read it: {0}")]
    Io(#[from] std::io::Error),
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a `format` and a `version`")]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SdfgDocument<T> {
    /// Where an editor finds the schema. It is not kept.
    #[serde(rename = "$schema", skip_serializing)]
    _schema: Option<String>,
    format: String,
    version: u32,
    sdfg: T,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ModuleDocument<T> {
    #[serde(rename = "$schema", skip_serializing)]
    _schema: Option<String>,
    format: String,
    version: u32,
    module: T,
}

/// Entities, each numbered by its position in `elems`.
// This is how a `PrimaryMap` stores itself, but its own reader would pass over a misspelt field.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "{T}Table"))]
#[serde(deny_unknown_fields)]
pub(crate) struct Table<T> {
    elems: Vec<T>,
    #[serde(default, rename = "unused")]
    _unused: (),
}

impl<'a, T: Deserialize<'a>> Table<T> {
    pub(crate) fn read<K: EntityRef, D: Deserializer<'a>>(
        reader: D,
    ) -> Result<PrimaryMap<K, T>, D::Error> {
        Table::deserialize(reader).map(|table| table.elems.into_iter().collect())
    }
}

pub fn write(sdfg: &Sdfg) -> String {
    let document = SdfgDocument { _schema: None, format: FORMAT.into(), version: VERSION, sdfg };
    serde_json::to_string(&document).expect("an SDFG has only string keys")
}

pub fn write_module(module: &Module) -> String {
    let document =
        ModuleDocument { _schema: None, format: MODULE_FORMAT.into(), version: VERSION, module };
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
    let module = match open(text)? {
        (text, FORMAT) => parse::<SdfgDocument<Sdfg>>(text)?.sdfg.into(),
        (text, _) => parse::<ModuleDocument<Module>>(text)?.module,
    };
    verify_module(&module)?;
    Ok(module)
}

fn read_unverified(text: &str) -> Result<Sdfg, ReadError> {
    match open(text)? {
        (text, FORMAT) => Ok(parse::<SdfgDocument<Sdfg>>(text)?.sdfg),
        _ => Err(ReadError::NotOneSdfg),
    }
}

/// Checks all that comes before the contents. Returns the text to parse, and its format.
fn open(text: &str) -> Result<(&str, &'static str), ReadError> {
    let text = encoding::checked(text)?;
    let header: Header = parse(text)?;
    let Some(format) = [FORMAT, MODULE_FORMAT].into_iter().find(|format| *format == header.format)
    else {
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
