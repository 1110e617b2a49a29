//! Containers: everything that holds or names data.

use crate::{Expr, Type};
use cranelift_entity::entity_impl;
use serde::{Deserialize, Serialize};

/// A container in one SDFG. Prints as `v3`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ContainerId(u32);
entity_impl!(ContainerId, "v");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Container {
    /// What the source calls it, for remarks. It may be empty, and need not be unique.
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
    /// For a pointer: what is known of the memory behind it.
    #[serde(default, skip_serializing_if = "ObjectFacts::is_unknown")]
    pub object: ObjectFacts,
}

/// Where a container's value comes from. Only a `Variable` can be assigned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub enum Storage {
    /// Passed in. Arguments are ordered by id.
    Argument,
    Variable,
    /// The address of a symbol of the program.
    Global {
        symbol: String,
    },
    /// The address of a transient array on the stack. It is private to an iteration of any loop
    /// that holds its `Fresh` node.
    Stack {
        bytes: u64,
        align: u32,
    },
    /// The address of a transient array on the heap, one for each worker, aligned to 64 bytes.
    /// It is allocated before the body starts; if that fails, so does the guard.
    Heap {
        bytes: u64,
    },
    /// The same, with a size that is known once the guard has passed. If it `is_shared`, there is
    /// one for all the workers.
    Scratch {
        bytes: Expr,
        is_shared: bool,
    },
    /// How many workers run the body's parallel loops; at least 1.
    Workers,
}

impl Storage {
    /// For an array on the heap: its size, and whether each worker has one.
    pub fn on_heap(&self) -> Option<(Expr, bool)> {
        match self {
            Storage::Heap { bytes } => Some((i128::from(*bytes).into(), true)),
            Storage::Scratch { bytes, is_shared } => Some((bytes.clone(), !is_shared)),
            _ => None,
        }
    }

    /// Whether it is an array that only this SDFG knows of.
    pub fn is_transient(&self) -> bool {
        matches!(self, Storage::Stack { .. } | Storage::Heap { .. } | Storage::Scratch { .. })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ObjectFacts {
    /// This many bytes can be read on entry, whether or not the body reads them.
    pub readable_bytes: u64,
    /// No pointer to the object is ever in memory, so a loaded pointer points elsewhere.
    pub unescaped: bool,
    /// Its contents never change, and the compiler knows them.
    pub constant: bool,
    /// It is a small table whose contents the compiler may come to know.
    pub may_fold: bool,
}

impl ObjectFacts {
    fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

impl Container {
    pub fn new(name: impl Into<String>, ty: Type, storage: Storage) -> Container {
        Container { name: name.into(), ty, storage, object: ObjectFacts::default() }
    }
}
