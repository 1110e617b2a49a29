//! What the compiler made of one source file's loops, for `docc-tool report`.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const FORMAT: &str = "docc-record";
const VERSION: u32 = 1;
pub const EXTENSION: &str = "docc.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    /// By absolute path, the [`checksum`] of each file that has a loop here.
    pub sources: BTreeMap<String, String>,
    pub remarks: Vec<Remark>,
    pub regions: Vec<Region>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// One of the sources.
    pub path: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Remark {
    pub at: Position,
    pub function: String,
    pub is_optimised: bool,
    pub name: String,
    pub sentence: String,
}

#[derive(Serialize, Deserialize)]
pub struct Region {
    pub at: Position,
    /// Its function, its place and its remark's name, as the profile spells them.
    pub function: String,
    pub location: String,
    pub summary: String,
    /// SDFG documents, before and after scheduling. Very large ones are left out.
    pub graphs: Option<[String; 2]>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: String,
    version: u32,
    record: T,
}

/// FNV-1a, which unlike Rust's own hash is the same in every release.
pub fn checksum(bytes: &[u8]) -> String {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", bytes.iter().fold(0xcbf2_9ce4_8422_2325, step))
}

impl Record {
    pub fn write(&self) -> String {
        let whole = Envelope { format: FORMAT.into(), version: VERSION, record: self };
        serde_json::to_string(&whole).expect("it has only text keys") + "\n"
    }

    pub fn read(text: &str) -> Result<Record, String> {
        let text = text.trim_start_matches('\u{feff}');
        let explain = |error: serde_json::Error| match error.is_eof() {
            true => "it is truncated".to_owned(),
            false => format!("it is not a record of docc's: {error}"),
        };
        let head: Envelope<serde::de::IgnoredAny> = serde_json::from_str(text).map_err(explain)?;
        if head.format != FORMAT {
            return Err("it is not a record of docc's".into());
        } else if head.version != VERSION {
            return Err(format!("it has version {}, and this docc reads {VERSION}", head.version));
        }
        let Envelope::<Record> { record, .. } = serde_json::from_str(text).map_err(explain)?;
        let mut places = record
            .remarks
            .iter()
            .map(|one| &one.at)
            .chain(record.regions.iter().map(|one| &one.at));
        match places.all(|at| record.sources.contains_key(&at.path)) {
            true => Ok(record),
            false => Err("it has a loop in a file that it does not list".into()),
        }
    }
}
