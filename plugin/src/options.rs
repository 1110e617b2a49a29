//! `-docc-` flags: declared by the core and by plugins, then parsed.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

pub enum OptionKind {
    /// Present or absent.
    Switch,
    /// Any text, shown in messages as this placeholder.
    Text(&'static str),
    Choice(Vec<String>),
}

#[derive(Default)]
pub struct OptionRegistry(BTreeMap<String, OptionKind>);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum OptionError {
    #[error("unknown flag `-docc-{name}`; the flags are {valid}")]
    Unknown { name: String, valid: String },
    #[error("`-docc-{name}` does not take `{value}`; write {usage}")]
    BadValue { name: String, value: String, usage: String },
    #[error("`-docc-{name}` needs a value; write {usage}")]
    MissingValue { name: String, usage: String },
}

/// The flags that were given, with each value that they were given.
#[derive(Debug, Default)]
pub struct Options(BTreeMap<String, Vec<OsString>>);

impl OptionRegistry {
    /// Declares `-docc-{name}`.
    pub fn declare(&mut self, name: &str, kind: OptionKind) {
        self.0.insert(name.into(), kind);
    }

    /// `flags` are without their `-docc-`.
    pub fn parse(&self, flags: &[Vec<u8>]) -> Result<Options, OptionError> {
        let mut options = Options::default();
        for flag in flags {
            let mut parts = flag.splitn(2, |&byte| byte == b'=');
            let name = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
            let value = parts.next().map(OsStr::from_bytes);
            let Some(kind) = self.0.get(&name) else {
                let all: Vec<_> = self.0.iter().map(|(name, kind)| usage(name, kind)).collect();
                return Err(OptionError::Unknown { name, valid: all.join(", ") });
            };
            let usage = usage(&name, kind);
            match (kind, value) {
                (OptionKind::Switch, None) => {}
                (OptionKind::Text(_), Some(text)) if !text.is_empty() => {}
                (OptionKind::Choice(choices), Some(text))
                    if choices.iter().any(|c| **c == *text) => {}
                (OptionKind::Switch | OptionKind::Choice(_), Some(value)) => {
                    return Err(OptionError::BadValue {
                        name,
                        value: value.to_string_lossy().into(),
                        usage,
                    });
                }
                _ => return Err(OptionError::MissingValue { name, usage }),
            }
            options.0.entry(name).or_default().extend(value.map(OsStr::to_owned));
        }
        Ok(options)
    }
}

fn usage(name: &str, kind: &OptionKind) -> String {
    match kind {
        OptionKind::Switch => format!("-docc-{name}"),
        OptionKind::Text(placeholder) => format!("-docc-{name}={placeholder}"),
        OptionKind::Choice(choices) => format!("-docc-{name}={}", choices.join("|")),
    }
}

impl Options {
    pub fn is_set(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn values(&self, name: &str) -> &[OsString] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// The last one given, as with clang's own flags.
    pub fn value(&self, name: &str) -> Option<&OsStr> {
        self.values(name).last().map(OsString::as_os_str)
    }
}
