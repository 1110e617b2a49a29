//! Calls that carry a summary of their callee's effects.

use docc_opt::{Refusal, Variables, describe};
use docc_sdfg::visit;
use docc_sdfg::{
    Call, Effects, Expr, Loop, LoopKind, Memlet, Node, Operand, Operation, OperationKind, Schedule,
    Sdfg, Storage,
};

/// An estimate counts a call as about so many operations.
const CALL_WEIGHT: u64 = 2;

struct Summary {
    arguments: usize,
    cost: u64,
    is_uneven: bool,
}

fn summary(operation: &Operation) -> Option<Summary> {
    match &operation.kind {
        OperationKind::Call(call) => call.summary().map(|(arguments, cost, is_uneven)| Summary {
            arguments,
            cost,
            is_uneven,
        }),
        _ => None,
    }
}

pub fn is_mark(operation: &Operation) -> bool {
    operation.callee().is_some_and(|name| name == Call::WRITTEN)
}

/// A time loop's calls write the same ranges again and again. Dependence analysis would find its
/// iterations independent where those are empty.
pub fn refuse_repeated_writes(sdfg: &Sdfg) -> Result<(), Refusal> {
    for root in sdfg.body.iter().filter_map(Node::as_loop) {
        let operations = visit::operations(&root.body);
        let mut moving: Variables = operations.iter().filter_map(|one| one.assigned()).collect();
        moving.insert(root.counter);
        let mut marks = operations.into_iter().filter(|one| is_mark(one));
        let is_repeated = |mark: &&Operation| {
            !mark.reads(&|id| moving.contains(&id) || sdfg.storage(id).is_transient())
        };
        if let Some(range) = marks.find(is_repeated).and_then(Operation::written) {
            return Err(Refusal::CarriedDependence {
                array: describe(sdfg, range.base, "an array"),
            });
        }
    }
    Ok(())
}

/// A copy in which the work of each callee shows, as a loop.
pub fn with_callees_work(sdfg: &Sdfg) -> Sdfg {
    let (mut copy, mut body) = (sdfg.around(Vec::new()), sdfg.body.clone());
    let step = OperationKind::Call(Call::plain(Call::WRITTEN, Effects::FloatFlags));
    let step = Operation::new(step, Vec::new(), None);
    visit::replace_operations(&mut copy, &mut body, &mut |builder, operation| {
        if let Some(Summary { cost, .. }) = summary(&operation) {
            let lengths = operation.loaded().map(|range| &range.subset.bytes);
            let lengths = lengths.filter(|bytes| bytes.as_constant().is_none());
            let elements = lengths.map(|bytes| bytes.floor_div(&8.into()));
            for count in elements.chain([Expr::constant((cost / CALL_WEIGHT).into())]) {
                builder.repeat("", count, |inner, _| inner.push(step.clone()));
            }
        }
        builder.push(operation);
    });
    copy.body = body;
    copy
}

/// Makes them ordinary calls, once scheduling is done. Returns the first callee.
pub fn lower(sdfg: &mut Sdfg) -> Result<Option<String>, Refusal> {
    let first = sdfg.operations().into_iter().find(|one| summary(one).is_some());
    let Some(callee) = first.and_then(Operation::callee).cloned() else { return Ok(None) };
    let is_inspected = sdfg.assumptions.iter().any(|assumption| {
        visit::operations(assumption.inspection()).into_iter().any(|one| summary(one).is_some())
    });
    let is_torn = |node: &Node| matches!(node, Node::Block(all) if !are_intact(sdfg, all));
    if is_inspected || visit::any_node(&sdfg.body, &is_torn) {
        return Err(Refusal::OpaqueCall { callee });
    }
    visit::nodes_mut(&mut sdfg.body, &mut |node| match node {
        Node::Loop(Loop {
            kind: LoopKind::Map(schedule) | LoopKind::Reduce(_, schedule),
            body,
            ..
        }) if visit::operations(body).into_iter().filter_map(summary).any(|it| it.is_uneven) => {
            schedule.settings.extend(Schedule::uneven().settings);
        }
        Node::Block(operations) => {
            operations.retain(|one| !is_mark(one));
            for operation in operations {
                if let OperationKind::Call(call) = &mut operation.kind
                    && let Some((arguments, ..)) = call.take_summary()
                {
                    operation.inputs.truncate(arguments);
                    call.effects = Effects::Unknown;
                }
            }
        }
        _ => {}
    });
    Ok(Some(callee))
}

/// Whether each call still has its marks behind it, and its ranges where its arguments point.
fn are_intact(sdfg: &Sdfg, operations: &[Operation]) -> bool {
    let is_unmoved = |range: &Memlet| {
        let array = &sdfg.containers[range.base];
        array.storage.on_heap().is_none() || array.name.ends_with(Storage::LOCAL)
    };
    let mut latest = None;
    // Each access to a row has been given its own load of the row's pointer, and so its own base.
    operations.iter().filter(|one| one.as_load().is_none()).all(|operation| {
        if is_mark(operation) {
            let mut ranges = latest.into_iter().flat_map(Operation::loaded);
            let written = operation.written().map(|to| (to.class, &to.subset));
            return ranges.any(|range| Some((range.class, &range.subset)) == written);
        }
        latest = summary(operation).map(|_| operation);
        summary(operation).is_none_or(|Summary { arguments, .. }| {
            let is_range = |input: &Operand| matches!(input, Operand::Memory(it) if is_unmoved(it));
            operation.inputs[arguments..].iter().all(is_range)
        })
    })
}
