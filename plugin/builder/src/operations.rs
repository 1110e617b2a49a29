//! The computing nodes of a block.

use crate::boundary::{Done, Given, Lent, exports, numbered};
use crate::graph::Graph;
use crate::operators::{self, show_atomic, show_tasklet};
use crate::payloads;
use crate::tree::NodeId;
use docc_sdfg::{
    Attribute, AttributePosition, AttributeValue, Call, Callee, Effects, Flags, LibraryNode,
    Operation, OperationKind, Place, Storage, parse, printf,
};

/// In the order of `DOCC_EFFECTS_*`.
const EFFECTS: &[Effects] =
    &[Effects::None, Effects::FloatFlags, Effects::Errno, Effects::Output, Effects::Unknown];
const ON_FUNCTION: i32 = -2;
const ON_RESULT: i32 = -1;

fn add(
    graph: &mut Graph,
    parent: NodeId,
    kind: OperationKind,
    output: Given,
    inputs: Given,
) -> Done<NodeId> {
    let operation = Operation::new(kind, graph.operands(inputs)?, graph.place(output)?);
    graph.append_operation(parent, operation)
}

fn callee(symbol: Given) -> Done<Callee> {
    Ok(symbol.optional()?.map_or(Callee::Indirect, |symbol| Callee::Symbol(symbol.into())))
}

fn call(graph: &mut Graph, node: NodeId) -> Done<&mut Call> {
    match &mut graph.tree.operation_mut(node)?.kind {
        OperationKind::Call(call) => Ok(call),
        _ => Err("the node is no call".into()),
    }
}

fn attribute_value(text: &str) -> Done<AttributeValue> {
    let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    Ok(match (quoted, text.parse()) {
        (Some(inside), _) => AttributeValue::Text(inside.into()),
        (None, Ok(number)) => AttributeValue::Number(number),
        (None, Err(_)) => AttributeValue::Type(parse::ty(text)?),
    })
}

exports! {
    fn docc_sdfg_add_tasklet(
        graph, parent: NodeId, tasklet: Given, output: Given, inputs: Given,
    ) -> NodeId {
        let kind = OperationKind::Tasklet(operators::tasklet(tasklet.required()?)?);
        add(graph, parent, kind, output, inputs)
    }

    fn docc_sdfg_add_call(
        graph, parent: NodeId, symbol: Given, effects: u32, output: Given, inputs: Given,
    ) -> NodeId {
        let effects = numbered(EFFECTS, effects, "effects")?;
        let call = Call { callee: callee(symbol)?, ..Call::plain("", effects) };
        add(graph, parent, OperationKind::Call(call), output, inputs)
    }

    fn docc_sdfg_add_library_node(
        graph, parent: NodeId, code: Given, payload: Given, effects: u32, output: Given,
        inputs: Given,
    ) -> NodeId {
        let node = LibraryNode {
            code: code.name()?.into(),
            payload: payloads::read(payload)?.unwrap_or_default(),
            effects: numbered(EFFECTS, effects, "effects")?,
        };
        add(graph, parent, OperationKind::Library(node), output, inputs)
    }

    fn docc_sdfg_add_printf(
        graph, parent: NodeId, format: Given, output: Given, inputs: Given,
    ) -> NodeId {
        let kind = OperationKind::Library(printf::node(format.required()?));
        let node = add(graph, parent, kind, output, inputs)?;
        printf::check(&graph.sdfg, graph.tree.operation(node)?)?;
        Ok(node)
    }

    fn docc_sdfg_add_atomic(
        graph, parent: NodeId, atomic: Given, output: Given, inputs: Given,
    ) -> NodeId {
        let kind = OperationKind::Atomic(operators::atomic(atomic.required()?)?);
        add(graph, parent, kind, output, inputs)
    }

    fn docc_sdfg_add_fresh(graph, parent: NodeId, array: Given) -> NodeId {
        let id = graph.container(array.required()?)?;
        let Storage::Stack { bytes, .. } = graph.sdfg.storage(id) else {
            return Err(format!("{id} is no stack array").into());
        };
        let whole = Place::Memory(graph.memlet(&format!("{id}[0; {bytes}]"))?);
        graph.append_operation(parent, Operation::new(OperationKind::Fresh, vec![], Some(whole)))
    }

    fn docc_sdfg_operator(graph, node: NodeId) -> Lent {
        let operation = graph.tree.operation(node)?;
        Ok(graph.lend(match &operation.kind {
            OperationKind::Tasklet(tasklet) => show_tasklet(tasklet),
            OperationKind::Library(node) => node.code.clone(),
            OperationKind::Atomic(atomic) => show_atomic(atomic),
            _ => operation.callee().cloned().unwrap_or_default(),
        }))
    }

    fn docc_sdfg_set_operator(graph, node: NodeId, name: Given) {
        match &mut graph.tree.operation_mut(node)?.kind {
            OperationKind::Tasklet(tasklet) => *tasklet = operators::tasklet(name.required()?)?,
            OperationKind::Call(call) => call.callee = callee(name)?,
            OperationKind::Library(node) => node.code = name.name()?.into(),
            OperationKind::Atomic(atomic) => *atomic = operators::atomic(name.required()?)?,
            OperationKind::Fresh => return Err("a fresh node has no operator".into()),
        }
        Ok(())
    }

    fn docc_sdfg_effects(graph, node: NodeId) -> u32 {
        let effects = graph.tree.operation(node)?.effects();
        Ok(EFFECTS.iter().take_while(|&&known| known != effects).count() as u32)
    }

    fn docc_sdfg_flags(graph, node: NodeId) -> u32 {
        Ok(graph.tree.operation(node)?.flags.bits().into())
    }

    fn docc_sdfg_set_flags(graph, node: NodeId, flags: u32) {
        let known = u16::try_from(flags).ok().and_then(Flags::from_bits);
        let known = known.ok_or(format!("{flags:#x} has bits that are no flags"))?;
        graph.tree.operation_mut(node)?.flags = known;
        Ok(())
    }

    fn docc_sdfg_set_variadic(graph, node: NodeId, fixed_arguments: u32) {
        call(graph, node)?.fixed_arguments = Some(fixed_arguments);
        Ok(())
    }

    fn docc_sdfg_set_convention(graph, node: NodeId, convention: u32) {
        call(graph, node)?.convention = convention;
        Ok(())
    }

    fn docc_sdfg_add_keyword(graph, node: NodeId, keyword: Given) {
        call(graph, node)?.keywords.push(keyword.name()?.into());
        Ok(())
    }

    fn docc_sdfg_add_attribute(graph, node: NodeId, position: i32, name: Given, value: Given) {
        let position = match position {
            ON_FUNCTION => AttributePosition::Function,
            ON_RESULT => AttributePosition::Result,
            0.. => AttributePosition::Argument(position as u32),
            _ => return Err(format!("{position} is no position of an attribute").into()),
        };
        let value = attribute_value(value.optional()?.unwrap_or("0"))?;
        let attribute = Attribute { position, name: name.name()?.into(), value };
        call(graph, node)?.attributes.push(attribute);
        Ok(())
    }
}
