//! Typed `-docc-` flags.

use docc_plugin_abi as abi;
use std::ffi::{OsStr, OsString};
use std::str::FromStr;

/// The flag `-docc-NAME`. Declare it with [`Context::add_option`](crate::Context::add_option), and
/// read its `T` with [`Call::option`](crate::Call::option). docc refuses a value of another type.
pub struct Flag<T> {
    pub(crate) name: &'static str,
    pub(crate) kind: u32,
    pub(crate) detail: Detail,
    pub(crate) help: &'static str,
    pub(crate) read: fn(Option<&OsStr>) -> T,
}

pub(crate) enum Detail {
    None,
    Placeholder(&'static str),
    Choices(&'static [&'static str]),
}

fn parsed<T: FromStr>(given: Option<&OsStr>) -> Option<T> {
    given?.to_str()?.parse().ok()
}

impl Flag<bool> {
    pub const fn switch(name: &'static str, help: &'static str) -> Self {
        Flag {
            name,
            kind: abi::OPTION_SWITCH,
            detail: Detail::None,
            help,
            read: |given| given.is_some(),
        }
    }
}

impl Flag<Option<i64>> {
    pub const fn integer(name: &'static str, help: &'static str) -> Self {
        Flag { name, kind: abi::OPTION_INTEGER, detail: Detail::None, help, read: parsed }
    }
}

impl Flag<Option<f64>> {
    pub const fn real(name: &'static str, help: &'static str) -> Self {
        Flag { name, kind: abi::OPTION_REAL, detail: Detail::None, help, read: parsed }
    }
}

impl Flag<Option<OsString>> {
    /// The help shows its value as `placeholder`, such as `DIR`.
    pub const fn text(name: &'static str, placeholder: &'static str, help: &'static str) -> Self {
        let detail = Detail::Placeholder(placeholder);
        Flag {
            name,
            kind: abi::OPTION_TEXT,
            detail,
            help,
            read: |given| given.map(OsStr::to_owned),
        }
    }
}

impl Flag<Option<String>> {
    pub const fn choice(
        name: &'static str,
        choices: &'static [&'static str],
        help: &'static str,
    ) -> Self {
        Flag {
            name,
            kind: abi::OPTION_CHOICE,
            detail: Detail::Choices(choices),
            help,
            read: parsed,
        }
    }
}
