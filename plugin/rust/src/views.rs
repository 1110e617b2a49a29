//! The handles that show one node in a view: an SDFG with all the declarations of the one being
//! compiled, and only that node as its body.

use crate::call::{c_string, derefs_to_call, request};
use crate::{Call, Outcome};
use docc_plugin_abi as abi;
use docc_sdfg::{Builder, Node, Operation, Sdfg, json};

pub(crate) fn only_node(view: &Sdfg) -> Outcome<&Node> {
    view.body.first().ok_or("docc gave it an empty view".into())
}

/// The operation of a block that holds one library node.
pub(crate) fn library_node(node: &Node) -> Outcome<&Operation> {
    match node {
        Node::Block(all) if all.len() == 1 && all[0].as_library_node().is_some() => Ok(&all[0]),
        _ => Err("the node is no library node".into()),
    }
}

/// One library node, being read or written.
pub struct Payload<'a> {
    call: Call<'a, abi::Payload>,
    sdfg: &'a Sdfg,
    operation: &'a Operation,
    value: &'a serde_json::Value,
}
derefs_to_call!(Payload);

impl<'a> Payload<'a> {
    pub(crate) fn open(
        call: Call<abi::Payload>,
        work: impl FnOnce(&mut Payload) -> Outcome,
    ) -> Outcome {
        let sdfg = &call.view(|raw| raw.sdfg)?;
        let value = &serde_json::from_str(call.text(|raw| raw.payload))?;
        work(&mut Payload {
            call: call.shortened(),
            sdfg,
            operation: library_node(only_node(sdfg)?)?,
            value,
        })
    }

    pub fn sdfg(&self) -> &'a Sdfg {
        self.sdfg
    }

    /// The node with its edges.
    pub fn operation(&self) -> &'a Operation {
        self.operation
    }

    /// The payload as it came.
    pub fn get(&self) -> &'a serde_json::Value {
        self.value
    }

    pub fn set(&mut self, payload: &serde_json::Value) {
        request!(self.call, set_payload, c_string(&payload.to_string()).as_ptr());
    }
}

/// Lowers a node to other nodes. A library node, map or reduction is dispatched until no rewrite
/// replaces it, so its replacement must have another code or schedule.
pub struct Rewrite<'a> {
    call: Call<'a, abi::Rewrite>,
    sdfg: &'a Sdfg,
    node: &'a Node,
}
derefs_to_call!(Rewrite);

impl<'a> Rewrite<'a> {
    pub(crate) fn open(
        call: Call<abi::Rewrite>,
        work: impl FnOnce(&mut Rewrite) -> Outcome,
    ) -> Outcome {
        let sdfg = &call.view(|raw| raw.sdfg)?;
        work(&mut Rewrite { call: call.shortened(), sdfg, node: only_node(sdfg)? })
    }

    pub fn sdfg(&self) -> &'a Sdfg {
        self.sdfg
    }

    pub fn node(&self) -> &'a Node {
        self.node
    }

    /// The node with its edges, if it is a library node.
    pub fn operation(&self) -> Outcome<&'a Operation> {
        library_node(self.node)
    }

    /// Takes the view with another body, and any declarations added.
    pub fn replace(&mut self, view: &Sdfg) {
        request!(self.call, replace, c_string(&json::write(view)).as_ptr());
    }

    /// Puts what `fill` adds in the node's place.
    pub fn replace_with(&mut self, fill: impl FnOnce(&mut Builder)) {
        let mut view = self.sdfg.around(Vec::new());
        view.body = Builder::nodes(&mut view, fill);
        self.replace(&view);
    }
}
