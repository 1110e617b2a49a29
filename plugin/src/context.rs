//! The registries through which everything specific to a target or a domain reaches the core.

use crate::{
    LibraryDispatcher, LibrarySerializer, LoopDispatcher, NodeDispatcher, NodeKind, OptionRegistry,
    SchedulerRegistry, TileTarget,
};
use docc_sdfg::{OperationKind, Sdfg, visit};
use std::borrow::Borrow;
use std::collections::BTreeMap;

/// In place of a target's name: for every target that has no entry of its own.
pub const ANY_TARGET: &str = "*";

pub struct Plugin {
    pub name: &'static str,
    pub description: &'static str,
    /// Called once, before flags are parsed.
    pub register: fn(&mut Context),
}

/// Entries by key. A later entry replaces an earlier one, so a plugin can override a built-in.
pub struct Registry<K, T: ?Sized>(BTreeMap<K, Box<T>>);

impl<K, T: ?Sized> Default for Registry<K, T> {
    fn default() -> Self {
        Registry(BTreeMap::new())
    }
}

impl<K: Ord, T: ?Sized> Registry<K, T> {
    pub fn add(&mut self, key: impl Into<K>, entry: Box<T>) {
        self.0.insert(key.into(), entry);
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&T>
    where
        K: Borrow<Q>,
    {
        self.0.get(key).map(Box::as_ref)
    }
}

impl<K: Ord + Clone, T: ?Sized> Registry<(K, String), T> {
    pub fn for_target(&self, key: K, target: &str) -> Option<&T> {
        [target, ANY_TARGET].into_iter().find_map(|target| self.get(&(key.clone(), target.into())))
    }
}

#[derive(Default)]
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
        let mut context = Context::default();
        plugins.iter().for_each(|plugin| (plugin.register)(&mut context));
        context
    }

    /// Reads an SDFG, and lets each library node's serializer check it.
    pub fn read_sdfg(&self, json: &str) -> Result<Sdfg, String> {
        let sdfg = docc_sdfg::json::read(json).map_err(|error| error.to_string())?;
        for operation in visit::operations(&sdfg.body) {
            let OperationKind::Library(node) = &operation.kind else { continue };
            let serializer = self.library_serializers.get(&node.code);
            let checked = serializer
                .ok_or("no plugin defines it".into())
                .and_then(|s| s.check(node, operation));
            checked.map_err(|problem| format!("library node `{}`: {problem}", node.code))?;
        }
        Ok(sdfg)
    }
}
