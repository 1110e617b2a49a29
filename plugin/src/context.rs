//! The registries through which everything specific to a target or a domain reaches the core.

use crate::{
    LibraryDispatcher, LibrarySerializer, LoopDispatcher, NodeDispatcher, NodeKind, OptionRegistry,
    Scheduler, Target, TileTarget,
};
use std::borrow::Borrow;
use std::collections::BTreeMap;

pub use docc_plugin_abi::ANY_TARGET;

/// A built-in plugin.
pub struct Plugin {
    pub name: &'static str,
    pub description: &'static str,
    /// Called once, before flags are parsed.
    pub register: fn(&mut Context) -> Registered,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the {kind} {key} is registered twice")]
pub struct Duplicate {
    kind: &'static str,
    key: String,
}

pub type Registered = Result<(), Duplicate>;

pub trait Key: Ord {
    fn describe(&self) -> String;
}

impl Key for String {
    fn describe(&self) -> String {
        format!("`{self}`")
    }
}

impl Key for NodeKind {
    fn describe(&self) -> String {
        format!("`{self:?}`")
    }
}

impl<K: Key> Key for (K, String) {
    fn describe(&self) -> String {
        format!("{} for the target `{}`", self.0.describe(), self.1)
    }
}

/// Entries by key.
pub struct Registry<K, T: ?Sized> {
    /// What messages call an entry.
    kind: &'static str,
    entries: BTreeMap<K, Box<T>>,
}

impl<K: Key, T: ?Sized> Registry<K, T> {
    pub fn new(kind: &'static str) -> Self {
        Registry { kind, entries: BTreeMap::new() }
    }

    pub fn add(&mut self, key: impl Into<K>, entry: Box<T>) -> Registered {
        let key = key.into();
        if self.entries.contains_key(&key) {
            return Err(Duplicate { kind: self.kind, key: key.describe() });
        }
        self.entries.insert(key, entry);
        Ok(())
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&T>
    where
        K: Borrow<Q>,
    {
        self.entries.get(key).map(Box::as_ref)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut T>
    where
        K: Borrow<str>,
    {
        self.entries.get_mut(key).map(Box::as_mut)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &T)> {
        self.entries.iter().map(|(key, entry)| (key, entry.as_ref()))
    }
}

impl<K: Key + Clone, T: ?Sized> Registry<(K, String), T> {
    pub fn for_target(&self, key: K, target: &str) -> Option<&T> {
        [target, ANY_TARGET].into_iter().find_map(|target| self.get(&(key.clone(), target.into())))
    }
}

pub struct SchedulerRegistry {
    pub schedulers: Registry<String, dyn Scheduler>,
    pub targets: Registry<String, Target>,
    /// The target at `-O2` and `-O3` when none is asked for.
    pub default_target: Option<String>,
}

pub struct Context {
    /// By library node code.
    pub library_serializers: Registry<String, dyn LibrarySerializer>,
    /// By library node code and target.
    pub library_dispatchers: Registry<(String, String), dyn LibraryDispatcher>,
    /// By schedule kind.
    pub map_dispatchers: Registry<String, dyn LoopDispatcher>,
    /// By schedule kind.
    pub reduce_dispatchers: Registry<String, dyn LoopDispatcher>,
    /// By node kind and target. Without an entry, the core's own lowering applies.
    pub node_dispatchers: Registry<(NodeKind, String), dyn NodeDispatcher>,
    pub schedulers: SchedulerRegistry,
    /// By the name that a `Target` gives.
    pub tile_targets: Registry<String, dyn TileTarget>,
    pub options: OptionRegistry,
}

impl Context {
    pub fn with(plugins: &[Plugin]) -> Context {
        let mut context = Context {
            library_serializers: Registry::new("library node serializer"),
            library_dispatchers: Registry::new("library node dispatcher"),
            map_dispatchers: Registry::new("map dispatcher"),
            reduce_dispatchers: Registry::new("reduce dispatcher"),
            node_dispatchers: Registry::new("node dispatcher"),
            schedulers: SchedulerRegistry {
                schedulers: Registry::new("scheduler"),
                targets: Registry::new("target"),
                default_target: None,
            },
            tile_targets: Registry::new("tile target"),
            options: OptionRegistry::default(),
        };
        for plugin in plugins {
            (plugin.register)(&mut context).expect("built-in plugins have keys of their own");
        }
        context
    }
}
