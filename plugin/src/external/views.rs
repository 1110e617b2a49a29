//! `docc_payload` and `docc_rewrite`: a plugin is shown a node, and may hand back others.

use super::call::{Served, handle_functions, invoke, text};
use super::registering::{External, Serializer};
use crate::{Context, LibrarySerializer, Outcome, Rewriter};
use docc_plugin_abi::{self as abi, Callback, Text};
use docc_sdfg::{Node, Operation, Sdfg, json};
use serde_json::Value;

pub fn view(sdfg: &Sdfg, nodes: Vec<Node>) -> String {
    json::write(&sdfg.around(nodes))
}

/// Reads a changed view of `sdfg`. The rest of `sdfg` must still mean what it did.
pub fn read_view(context: &Context, sdfg: &Sdfg, json: &str) -> Served<Sdfg> {
    let invalid = |cause: String| format!("the SDFG that it gave for `{}`: {cause}", sdfg.name);
    let mut view = json::read_view(json).map_err(|error| invalid(error.to_string()))?;
    let mut containers = view.containers.values();
    let keeps_declarations = sdfg.containers.values().all(|old| containers.next() == Some(old))
        && view.signature() == sdfg.signature()
        && view.locations.len() >= sdfg.locations.len();
    if !keeps_declarations {
        return Err(
            invalid("it must keep the view's declarations, and add no argument".into()).into()
        );
    }
    context.read_nodes(&mut view).map_err(invalid)?;
    view.name.clone_from(&sdfg.name);
    Ok(view)
}

handle_functions! {
    abi::Payload, Option<Value>;

    fn set_payload(payload, _, json: Text) {
        let parsed = serde_json::from_str(text(json)?);
        *payload = Some(parsed.map_err(|error| format!("it gave a payload that is no JSON: {error}"))?);
        Ok(())
    }
}

impl External<Serializer> {
    fn convert(
        &self,
        callback: Callback<abi::Payload>,
        sdfg: &Sdfg,
        node: &Operation,
    ) -> Result<Option<Value>, String> {
        let payload = node.as_library_node().map_or(&Value::Null, |node| &node.payload);
        let converted = invoke(&self.owner, callback, None, |call, own| abi::Payload {
            call,
            sdfg: own.lend(view(sdfg, vec![node.clone().into()])),
            payload: own.lend(payload.to_string()),
            set_payload,
        });
        converted.map(|(_, payload)| payload).map_err(|failure| failure.to_string())
    }
}

impl LibrarySerializer for External<Serializer> {
    fn read(&self, sdfg: &Sdfg, node: &Operation) -> Result<Option<Value>, String> {
        self.convert(self.callbacks.read, sdfg, node)
    }

    fn write(&self, sdfg: &Sdfg, node: &Operation) -> Result<Option<Value>, String> {
        let write = self.callbacks.write;
        write.function.map_or(Ok(None), |_| self.convert(write, sdfg, node))
    }
}

struct Rewriting<'a> {
    context: &'a Context,
    sdfg: &'a Sdfg,
    replacement: Option<Sdfg>,
}

handle_functions! {
    abi::Rewrite, Rewriting;

    fn replace(this, _, json: Text) {
        this.replacement = Some(read_view(this.context, this.sdfg, text(json)?)?);
        Ok(())
    }
}

impl Rewriter for External<abi::Dispatcher> {
    fn plugin(&self) -> &str {
        &self.owner.name
    }

    fn rewrite(
        &self,
        context: &Context,
        sdfg: &mut Sdfg,
        node: &Node,
    ) -> Outcome<Option<Vec<Node>>> {
        let rewriting = Rewriting { context, sdfg, replacement: None };
        let (_, rewriting) =
            invoke(&self.owner, self.callbacks.rewrite, rewriting, |call, own| abi::Rewrite {
                call,
                sdfg: own.lend(view(sdfg, vec![node.clone()])),
                replace,
            })?;
        Ok(rewriting.replacement.map(|replacement| {
            *sdfg = replacement;
            std::mem::take(&mut sdfg.body)
        }))
    }
}
