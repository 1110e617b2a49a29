//! The JSON of a library node or a schedule, reached by JSON pointers so that C needs no parser.

use crate::boundary::{Done, Given, Lent, exports};
use crate::graph::Graph;
use crate::tree::{Item, NodeId};
use docc_sdfg::{Loop, LoopKind, Node, Operation, OperationKind};
use serde_json::{Map, Value};
use std::mem::take;

/// With serde_json's own limit on each value, this bounds how deep a payload can grow.
const MAX_STEPS: usize = 64;

pub fn read(json: Given) -> Done<Option<Value>> {
    let value = json.optional()?.map(serde_json::from_str).transpose();
    value.map_err(|error| format!("the payload is no JSON: {error}").into())
}

fn with_payload<T>(
    graph: &mut Graph,
    node: NodeId,
    work: impl FnOnce(&mut Value) -> Done<T>,
) -> Done<T> {
    match graph.tree.item_mut(node)? {
        Item::Operation(Operation { kind: OperationKind::Library(node), .. }) => {
            work(&mut node.payload)
        }
        Item::Control(Node::Loop(Loop {
            kind: LoopKind::Map(schedule) | LoopKind::Reduce(_, schedule),
            ..
        })) => {
            let mut settings = Value::Object(take(&mut schedule.settings).into_iter().collect());
            let done = work(&mut settings)?;
            match settings {
                Value::Object(fields) => schedule.settings = fields.into_iter().collect(),
                Value::Null => {}
                _ => return Err("a schedule's settings must be a JSON object".into()),
            }
            Ok(done)
        }
        _ => Err("only library nodes, maps and reductions have payloads".into()),
    }
}

fn pointer(given: Given<'_>) -> Done<&str> {
    let text = given.or_empty()?;
    if !text.is_empty() && !text.starts_with('/') {
        return Err(format!("the JSON pointer `{text}` must start with `/`").into());
    }
    if text.matches('/').count() > MAX_STEPS {
        return Err(format!("a JSON pointer has at most {MAX_STEPS} steps").into());
    }
    Ok(text)
}

/// What is at a pointer, if anything. It must be `wanted`, which `convert` takes.
fn find<T>(
    graph: &mut Graph,
    node: NodeId,
    at: Given,
    wanted: &str,
    convert: impl FnOnce(&Value) -> Option<T>,
) -> Done<Option<T>> {
    let at = pointer(at)?;
    with_payload(graph, node, |payload| {
        let wrong = || format!("`{at}` in the payload is not {wanted}").into();
        payload.pointer(at).map(|value| convert(value).ok_or_else(wrong)).transpose()
    })
}

fn set(payload: &mut Value, at: &str, new: Option<Value>) -> Done {
    let Some((outer, step)) = at.rsplit_once('/') else {
        *payload = new.unwrap_or_default();
        return Ok(());
    };
    let nowhere = || format!("the payload has no place `{at}`");
    let outer = payload.pointer_mut(outer).ok_or_else(nowhere)?;
    if outer.is_null() {
        *outer = Map::new().into();
    }
    let key = step.replace("~1", "/").replace("~0", "~");
    match (outer, new) {
        (Value::Object(fields), Some(new)) => _ = fields.insert(key, new),
        (Value::Object(fields), None) => _ = fields.remove(&key),
        (Value::Array(items), Some(new)) if key == "-" => items.push(new),
        (Value::Array(items), new) => {
            let index = key.parse().ok().filter(|&index| index < items.len());
            let index: usize = index.ok_or_else(nowhere)?;
            items.splice(index..=index, new);
        }
        _ => return Err(nowhere().into()),
    }
    Ok(())
}

exports! {
    fn docc_sdfg_payload(graph, node: NodeId, at: Given) -> Lent {
        let json = find(graph, node, at, "JSON", |value| Some(value.to_string()))?;
        Ok(graph.lend(json.unwrap_or_default()))
    }

    fn docc_sdfg_payload_text(graph, node: NodeId, at: Given, otherwise: Given) -> Lent {
        let text = find(graph, node, at, "text", |value| value.as_str().map(String::from))?;
        Ok(graph.lend(text.as_deref().unwrap_or(otherwise.or_empty()?)))
    }

    fn docc_sdfg_payload_integer(graph, node: NodeId, at: Given, otherwise: i64) -> i64 {
        Ok(find(graph, node, at, "an integer", Value::as_i64)?.unwrap_or(otherwise))
    }

    fn docc_sdfg_payload_real(graph, node: NodeId, at: Given, otherwise: f64) -> f64 {
        Ok(find(graph, node, at, "a number", Value::as_f64)?.unwrap_or(otherwise))
    }

    fn docc_sdfg_payload_length(graph, node: NodeId, at: Given) -> usize {
        Ok(find(graph, node, at, "an array", |value| value.as_array().map(Vec::len))?.unwrap_or(0))
    }

    fn docc_sdfg_set_payload(graph, node: NodeId, at: Given, json: Given) {
        let (at, new) = (pointer(at)?, read(json)?);
        with_payload(graph, node, |payload| set(payload, at, new))
    }
}
