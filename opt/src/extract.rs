//! Turns the loops of a hand-written SDFG into regions like those that the lifter makes.

use crate::rewrite::substituted;
use crate::{Variables, liveness, private_arrays};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Builder, Call, Condition, ContainerId, Effects, Loop, Node, Operand, Operation, OperationKind,
    Place, Sdfg, Storage, Tasklet, Type,
};
use std::slice::from_ref;

/// Offers each outermost loop to `adopt` as a region, and where that returns no name, the loops
/// inside it. Otherwise the loop gets calls in front of it, of those functions, until one runs. Each
/// takes the region's arguments and returns whether it ran, then the region's results.
///
/// A loop stays where it is if its author has scheduled any of it, or given its workers arrays.
pub fn extract_regions<E>(
    function: &mut Sdfg,
    adopt: &mut impl FnMut(Sdfg) -> Result<Vec<String>, E>,
) -> Result<(), E> {
    let mut whole = std::mem::take(&mut function.body);
    separate_counters(function, &mut whole);
    function.body = Extractor { function, whole: &whole, adopt }.body(&whole, &Variables::new())?;
    Ok(())
}

/// Gives each loop a counter of its own, as analyses expect. An author may use one variable for
/// several loops, and for other values in between.
fn separate_counters(function: &mut Sdfg, body: &mut [Node]) {
    let mut taken: Variables =
        visit::operations(body).into_iter().filter_map(Operation::assigned).collect();
    visit::nodes_mut(body, &mut |node| {
        if let Node::Loop(counted) = node
            && !taken.insert(counted.counter)
        {
            let own = function.add_twin(counted.counter);
            counted.body = substituted(&counted.body, counted.counter, &own.into());
            counted.counter = own;
        }
    });
}

struct Extractor<'a, F> {
    function: &'a mut Sdfg,
    whole: &'a [Node],
    adopt: &'a mut F,
}

/// A region, with what its function passes to it and gets back.
struct Extracted {
    region: Sdfg,
    passed: Vec<ContainerId>,
    results: Vec<ContainerId>,
}

/// Whether it has a schedule that a target must carry out.
pub fn is_scheduled(counted: &Loop) -> bool {
    counted.schedule().is_some_and(|schedule| !schedule.is_sequential())
}

impl<E, F: FnMut(Sdfg) -> Result<Vec<String>, E>> Extractor<'_, F> {
    fn body(&mut self, body: &[Node], live_after: &Variables) -> Result<Vec<Node>, E> {
        let mut rewritten = Vec::new();
        for (index, node) in body.iter().enumerate() {
            if !visit::has_loop(from_ref(node)) || node.as_loop().is_some_and(is_scheduled) {
                rewritten.push(node.clone());
                continue;
            }
            // A jump may skip what follows, and a loop may come round again.
            let live = live_after | &liveness::exposed(&body[index + 1..]);
            if let Some(extracted) = self.extract(node, &live) {
                let Extracted { region, passed, results } = extracted;
                let names = (self.adopt)(region)?;
                if !names.is_empty() {
                    let in_front =
                        |rest, name: &String| self.attempt(name, &passed, &results, rest);
                    rewritten.extend(names.iter().rev().fold(vec![node.clone()], in_front));
                    continue;
                }
            }
            let mut node = node.clone();
            for inner in node.bodies_mut() {
                *inner = self.body(inner, &(&live | &liveness::exposed(inner)))?;
            }
            rewritten.push(node);
        }
        Ok(join_blocks(rewritten))
    }

    fn extract(&self, node: &Node, live_after: &Variables) -> Option<Extracted> {
        let (function, nodes) = (&*self.function, from_ref(node));
        let is_heap = |&id: &ContainerId| function.storage(id).on_heap().is_some();
        if !matches!(node, Node::Loop(_) | Node::While { .. })
            || visit::escapes(nodes)
            || visit::loops(nodes).into_iter().any(is_scheduled)
            || visit::read(nodes).iter().any(is_heap)
        {
            return None;
        }
        let counters: Variables = visit::loops(nodes).iter().map(|inner| inner.counter).collect();
        let assigned = visit::assigned(nodes);
        let results: Vec<ContainerId> =
            (&(&assigned & live_after) - &counters).into_iter().collect();
        let mut region = function.around(Vec::new());
        (region.assumptions, region.work) = (Vec::new(), None);
        region.results = results.iter().map(|&id| function.ty(id).clone()).collect();
        let mut body =
            vec![node.clone(), Node::Return(results.iter().map(|&id| id.into()).collect())];

        let private = node.as_loop().map(private_arrays).unwrap_or_default();
        // A map's workers must not share an array just because another nest uses it too.
        let is_declared = node.as_loop().and_then(Loop::schedule).is_some();
        let stays = |id: ContainerId| match function.storage(id) {
            Storage::Global { .. } => true,
            _ => private.contains(&id) && (is_declared || uses(self.whole, id) == uses(nodes, id)),
        };
        let entering = liveness::exposed(&body).into_iter().filter(|&id| !stays(id));
        // Arguments go by id, and those that are added here come last.
        let (copied, direct): (Vec<_>, Vec<_>) = entering.partition(|id| assigned.contains(id));
        for (id, container) in &mut region.containers {
            container.object.readable_bytes = 0;
            if !stays(id) {
                container.storage =
                    if direct.contains(&id) { Storage::Argument } else { Storage::Variable };
            }
        }
        let pass_in = |&id: &ContainerId| {
            let (name, ty) = (&function.containers[id].name, function.ty(id).clone());
            Operation::copy(id, region.add_container(name, ty, Storage::Argument))
        };
        body.insert(0, Node::Block(copied.iter().map(pass_in).collect()));
        // An array that outlives the region is the function's, and is not born again.
        visit::nodes_mut(&mut body, &mut |node| {
            if let Node::Block(operations) = node {
                let is_own = |op: &Operation| op.written().is_some_and(|array| stays(array.base));
                operations.retain(|op| op.kind != OperationKind::Fresh || is_own(op));
                *operations =
                    operations.drain(..).flat_map(|op| isolate_memlets(&mut region, op)).collect();
            }
        });
        region.body = join_blocks(body);
        Some(Extracted { region, passed: [direct, copied].concat(), results })
    }

    fn attempt(
        &mut self,
        name: &str,
        passed: &[ContainerId],
        results: &[ContainerId],
        otherwise: Vec<Node>,
    ) -> Vec<Node> {
        Builder::nodes(self.function, |builder| {
            let types = results.iter().map(|&id| builder.sdfg().ty(id).clone());
            let fields = [Type::BOOL].into_iter().chain(types).collect();
            let ty = if results.is_empty() {
                Type::BOOL
            } else {
                Type::Struct { fields, packed: false }
            };
            let outcome = builder.sdfg().add_variable("", ty);
            let call = OperationKind::Call(Call::plain(name, Effects::Unknown));
            let inputs = passed.iter().map(|&id| id.into()).collect();
            builder.push(Operation::new(call, inputs, Some(Place::Scalar(outcome))));
            let field = |to, index| {
                Operation::tasklet(to, Tasklet::ExtractField(index), vec![outcome.into()])
            };
            let ran = match results.is_empty() {
                true => outcome,
                false => {
                    builder.compute(Type::BOOL, Tasklet::ExtractField(0), vec![outcome.into()])
                }
            };
            builder.if_else(
                Condition::Flag(ran),
                |builder| {
                    builder.extend(results.iter().zip(1..).map(|(&id, index)| field(id, index)))
                },
                |builder| builder.extend(otherwise),
            );
        })
    }
}

fn uses(body: &[Node], wanted: ContainerId) -> usize {
    let mut count = 0;
    visit::nodes(body, &mut |node| {
        node.for_each_own_read(&mut |id| count += usize::from(id == wanted))
    });
    count
}

/// The same, with each memlet of a tasklet or call in a load or store of its own.
fn isolate_memlets(sdfg: &mut Sdfg, mut operation: Operation) -> Vec<Operation> {
    let computes = matches!(operation.kind, OperationKind::Tasklet(_) | OperationKind::Call(_));
    if !computes || operation.as_load().is_some() || operation.as_store().is_some() {
        return vec![operation];
    }
    let (mut operations, location) = (Vec::new(), operation.location);
    for input in &mut operation.inputs {
        if let Operand::Memory(from) = input {
            let loaded = sdfg.add_variable("", from.ty.clone());
            operations.push(Operation::load(loaded, from.clone()).at(location));
            *input = loaded.into();
        }
    }
    let store = operation.written().cloned().map(|to| {
        let value = sdfg.add_variable("", to.ty.clone());
        operation.output = Some(Place::Scalar(value));
        Operation::store(to, value).at(location)
    });
    operations.into_iter().chain([operation]).chain(store).collect()
}
