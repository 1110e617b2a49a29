//! `-docc-` flags: declared by the core and by plugins, then parsed.

use crate::{Registered, Registry};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;
use std::str::FromStr;

pub enum OptionKind {
    /// Present or absent.
    Switch,
    /// It fits in an `i64`.
    Integer,
    /// A finite `f64`.
    Real,
    /// Any text, shown in messages as this placeholder.
    Text(String),
    Choice(Vec<String>),
}

struct Flag {
    kind: OptionKind,
    help: String,
}

pub struct OptionRegistry {
    flags: Registry<String, Flag>,
    pub(crate) chosen: Rc<OnceCell<Chosen>>,
}

/// What the command line asks for, as plugins see it.
pub(crate) struct Chosen {
    pub target: String,
    pub options: Options,
}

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
#[derive(Clone, Debug, Default)]
pub struct Options(BTreeMap<String, Vec<OsString>>);

impl Default for OptionRegistry {
    fn default() -> Self {
        OptionRegistry { flags: Registry::new("option"), chosen: Rc::default() }
    }
}

impl OptionRegistry {
    /// Declares `-docc-{name}`.
    pub fn declare(&mut self, name: &str, kind: OptionKind, help: &str) -> Registered {
        self.flags.add(name, Box::new(Flag { kind, help: help.into() }))
    }

    /// Limits a declared flag to some values, which may be known only after other plugins have loaded.
    pub fn restrict(&mut self, name: &str, choices: Vec<String>) {
        self.flags.get_mut(name).expect("it was declared").kind = OptionKind::Choice(choices);
    }

    /// Each flag's usage and help.
    pub fn list(&self) -> impl Iterator<Item = (String, &str)> {
        self.flags.iter().map(|(name, flag)| (flag.kind.usage(name), flag.help.as_str()))
    }

    /// `flags` are without their `-docc-`.
    pub fn parse(&self, flags: &[Vec<u8>]) -> Result<Options, OptionError> {
        let mut options = Options::default();
        for flag in flags {
            let mut parts = flag.splitn(2, |&byte| byte == b'=');
            let name = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
            let value = parts.next().map(OsStr::from_bytes);
            let Some(Flag { kind, .. }) = self.flags.get(&name) else {
                let all: Vec<_> = self.list().map(|(usage, _)| usage).collect();
                return Err(OptionError::Unknown { name, valid: all.join(", ") });
            };
            let usage = kind.usage(&name);
            match (kind, value) {
                (OptionKind::Switch, None) => {}
                (_, Some(value)) if kind.takes(value) => {}
                (OptionKind::Text(_), _) | (_, None) => {
                    return Err(OptionError::MissingValue { name, usage });
                }
                (_, Some(value)) => {
                    let value = value.to_string_lossy().into();
                    return Err(OptionError::BadValue { name, value, usage });
                }
            }
            options.0.entry(name).or_default().extend(value.map(OsStr::to_owned));
        }
        Ok(options)
    }

    /// The flags that were given. Only after `publish`.
    pub fn given(&self) -> &Options {
        &self.chosen.get().expect("flags are parsed before any work").options
    }

    /// Tells plugins what was asked for. Only the first call counts.
    pub fn publish(&self, target: &str, options: &Options) {
        self.chosen.get_or_init(|| Chosen { target: target.into(), options: options.clone() });
    }
}

fn number<T: FromStr>(text: &OsStr) -> Option<T> {
    text.to_str()?.parse().ok()
}

impl OptionKind {
    fn takes(&self, value: &OsStr) -> bool {
        match self {
            OptionKind::Switch => false,
            OptionKind::Integer => number::<i64>(value).is_some(),
            OptionKind::Real => number(value).is_some_and(f64::is_finite),
            OptionKind::Text(_) => !value.is_empty(),
            OptionKind::Choice(choices) => choices.iter().any(|choice| **choice == *value),
        }
    }

    fn usage(&self, name: &str) -> String {
        match self {
            OptionKind::Switch => format!("-docc-{name}"),
            OptionKind::Integer => format!("-docc-{name}=INTEGER"),
            OptionKind::Real => format!("-docc-{name}=NUMBER"),
            OptionKind::Text(placeholder) => format!("-docc-{name}={placeholder}"),
            OptionKind::Choice(choices) => format!("-docc-{name}={}", choices.join("|")),
        }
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

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        number(self.value(name)?)
    }
}
