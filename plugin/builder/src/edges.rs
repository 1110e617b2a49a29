//! The inputs of operations and returns, and the outputs of operations.
//!
//! A change is not verified by itself, since it may take several to get from one type to another.

use crate::boundary::{Done, Given, Lent, exports};
use crate::graph::Graph;
use crate::tree::{Item, NodeId};
use docc_sdfg::{Node, Operand, Operation, Place, parse, spell};

/// A `docc_operand`.
#[derive(Default)]
#[repr(C)]
struct Description {
    ty: Lent,
    base: Lent,
    start: Lent,
    bytes: Lent,
}

fn inputs(graph: &mut Graph, node: NodeId) -> Done<&mut Vec<Operand>> {
    match graph.tree.item_mut(node)? {
        Item::Operation(Operation { inputs, .. }) | Item::Control(Node::Return(inputs)) => {
            Ok(inputs)
        }
        _ => Err("only operations and returns have inputs".into()),
    }
}

fn no_input(index: usize) -> String {
    format!("the node has no input {index}")
}

exports! {
    fn docc_sdfg_input_count(graph, node: NodeId) -> usize {
        Ok(inputs(graph, node)?.len())
    }

    fn docc_sdfg_input(graph, node: NodeId, index: usize) -> Lent {
        let text = spell::operand(inputs(graph, node)?.get(index).ok_or_else(|| no_input(index))?);
        Ok(graph.lend(text))
    }

    fn docc_sdfg_set_input(graph, node: NodeId, index: usize, operand: Given) {
        let operand = operand.optional()?.map(|text| parse::operand(&graph.sdfg, text)).transpose()?;
        let inputs = inputs(graph, node)?;
        match operand {
            Some(operand) if index == inputs.len() => inputs.push(operand),
            _ if index >= inputs.len() => return Err(no_input(index).into()),
            Some(operand) => inputs[index] = operand,
            None => _ = inputs.remove(index),
        }
        Ok(())
    }

    fn docc_sdfg_output(graph, node: NodeId) -> Lent {
        Ok(match &graph.tree.operation(node)?.output {
            Some(Place::Scalar(id)) => graph.lend(id),
            Some(Place::Memory(memlet)) => graph.lend(spell::memlet(memlet)),
            None => Lent::default(),
        })
    }

    fn docc_sdfg_set_output(graph, node: NodeId, place: Given) {
        graph.tree.operation_mut(node)?.output = graph.place(place)?;
        Ok(())
    }

    fn docc_sdfg_operand(graph, text: Given) -> Description {
        let operand = parse::operand(&graph.sdfg, text.required()?)?;
        let ty = graph.lend(graph.sdfg.operand_type(&operand));
        Ok(match operand {
            Operand::Memory(memlet) => Description {
                ty,
                base: graph.lend(memlet.base),
                start: graph.lend(memlet.subset.start()),
                bytes: graph.lend(memlet.subset.bytes),
            },
            _ => Description { ty, ..Description::default() },
        })
    }
}
