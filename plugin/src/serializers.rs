//! Library nodes on their way from and to JSON.

use crate::Context;
use docc_sdfg::{Module, Operation, OperationKind, Sdfg, json};
use serde_json::Value;

/// A payload is JSON already, so a method returns one only to replace it.
pub trait LibrarySerializer {
    /// Checks a node from outside, and may bring its payload up to date. It must accept whatever
    /// either method gives.
    fn read(&self, sdfg: &Sdfg, node: &Operation) -> Result<Option<Value>, String>;

    fn write(&self, _: &Sdfg, _: &Operation) -> Result<Option<Value>, String> {
        Ok(None)
    }
}

type Direction = fn(&dyn LibrarySerializer, &Sdfg, &Operation) -> Result<Option<Value>, String>;

impl Context {
    pub fn read_sdfg(&self, json: &str) -> Result<Sdfg, String> {
        let mut sdfg = json::read(json).map_err(|error| error.to_string())?;
        self.read_nodes(&mut sdfg).map(|()| sdfg)
    }

    pub fn read_module(&self, json: &str) -> Result<Module, String> {
        let mut module = json::read_module(json).map_err(|error| error.to_string())?;
        module.functions.iter_mut().try_for_each(|function| self.read_nodes(function))?;
        Ok(module)
    }

    pub fn write_sdfg(&self, sdfg: &Sdfg) -> Result<String, String> {
        let mut sdfg = sdfg.clone();
        self.write_nodes(&mut sdfg).map(|()| json::write(&sdfg))
    }

    pub fn write_module(&self, module: &Module) -> Result<String, String> {
        let mut module = module.clone();
        module.functions.iter_mut().try_for_each(|function| self.write_nodes(function))?;
        Ok(json::write_module(&module))
    }

    pub(crate) fn read_nodes(&self, sdfg: &mut Sdfg) -> Result<(), String> {
        self.serialize(sdfg, |serializer, sdfg, node| serializer.read(sdfg, node))
    }

    fn write_nodes(&self, sdfg: &mut Sdfg) -> Result<(), String> {
        self.serialize(sdfg, |serializer, sdfg, node| serializer.write(sdfg, node))
    }

    fn serialize(&self, sdfg: &mut Sdfg, direction: Direction) -> Result<(), String> {
        let mut payloads = Vec::new();
        for operation in sdfg.operations() {
            let Some(node) = operation.as_library_node() else { continue };
            let serializer = self.library_serializers.get(&node.code);
            let payload = serializer
                .ok_or("no plugin defines it".into())
                .and_then(|serializer| direction(serializer, sdfg, operation));
            payloads
                .push(payload.map_err(|cause| format!("library node `{}`: {cause}", node.code))?);
        }
        let mut payloads = payloads.into_iter();
        sdfg.for_each_operation_mut(&mut |operation| {
            if let OperationKind::Library(node) = &mut operation.kind
                && let Some(Some(payload)) = payloads.next()
            {
                node.payload = payload;
            }
        });
        Ok(())
    }
}
