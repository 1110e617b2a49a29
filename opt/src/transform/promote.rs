//! Keeps an element that a nest updates over and over in a variable instead.

use super::{Site, band};
use crate::private_arrays;
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Condition, Constant, ContainerId, Loop, Memlet, Node, Operand, Operation, Place, Sdfg, Type,
};

pub struct Promotion {
    pub before: Vec<Node>,
    pub nest: Loop,
    pub after: Vec<Node>,
    /// Unless this holds, the original would not have touched the elements at all.
    pub runs: Condition,
}

/// Promotes the elements that stay put throughout the nest. `None` if there are none.
pub fn promote(sdfg: &mut Sdfg, site: &Site, nest: &Loop) -> Option<Promotion> {
    let loops = band(nest);
    let mut variant = &visit::assigned(&nest.body) | &private_arrays(nest);
    variant.insert(nest.counter);
    let is_variant = |id| variant.contains(&id);
    if loops.iter().any(|counted| counted.bounds_mention(&is_variant)) {
        return None;
    }
    let scope = loops.iter().fold(site.scope.clone(), |scope, counted| scope.inside(counted));
    let dependences = site.dependences(sdfg, nest);
    let every = visit::operations(&nest.body);
    let blocks = loops[loops.len() - 1].body.iter().filter(|node| matches!(node, Node::Block(_)));
    let certain: Vec<&Operation> =
        blocks.flat_map(|block| visit::operations(std::slice::from_ref(block))).collect();
    let is_always_written = |element: &Memlet| {
        certain.iter().filter_map(|op| op.written()).any(|to| is_same_element(element, to))
    };
    let is_always_read = |element: &Memlet| {
        certain.iter().flat_map(|op| op.loaded()).any(|from| is_same_element(element, from))
    };
    let mut elements: Vec<&Memlet> = Vec::new();
    for (element, _) in every.iter().filter_map(|operation| operation.as_store()) {
        let only_moves_it = |op: &&Operation| {
            let mut here =
                op.memlets().filter(|m| m.base == element.base && m.subset == element.subset);
            here.all(|memlet| op.as_tasklet().is_some() && memlet.ty == element.ty)
        };
        if !is_variant(element.base)
            && !element.subset.mentions(&is_variant)
            && !elements.iter().any(|known| is_same_element(known, element))
            && (is_always_written(element) || is_always_read(element) || sdfg.is_readable(element))
            && every.iter().all(only_moves_it)
            && dependences
                .is_untouched(element, &scope, |other| !is_same_element(element, &other.memlet))
        {
            elements.push(element);
        }
    }

    let runs =
        Condition::all(loops.iter().map(|counted| Condition::less(&counted.start, &counted.end)));
    let (mut before, mut after, mut promoted) = (Vec::new(), Vec::new(), nest.clone());
    for element in elements {
        let name = sdfg.containers[element.base].name.clone();
        let variable = sdfg.add_variable(&name, element.ty.clone());
        // A store that the original never makes could race with another thread, or fault.
        // The flag is as wide as the element, so that both fill vectors alike.
        let bits = element.ty.bytes().unwrap_or(1).min(8) as u32 * 8;
        let was_written = (!is_always_written(element))
            .then(|| Flag(sdfg.add_variable("", Type::Int(bits)), bits));
        redirect(&mut promoted.body, element, variable, was_written);
        before.push(Operation::load(variable, element.clone()).at(nest.location));
        before.extend(was_written.map(|flag| set_flag(flag, false)));
        let store = Node::from(Operation::store(element.clone(), variable).at(nest.location));
        after.push(match was_written {
            Some(flag) => Node::when(Condition::less(&0.into(), &flag.0.into()), vec![store]),
            None => store,
        });
    }
    let (before, after) = (vec![Node::Block(before)], join_blocks(after));
    (!after.is_empty()).then_some(Promotion { before, nest: promoted, after, runs })
}

fn redirect(body: &mut [Node], element: &Memlet, variable: ContainerId, was_written: Option<Flag>) {
    visit::nodes_mut(body, &mut |node| {
        let Node::Block(operations) = node else { return };
        for mut operation in std::mem::take(operations) {
            for input in &mut operation.inputs {
                if matches!(input, Operand::Memory(memlet) if is_same_element(memlet, element)) {
                    *input = variable.into();
                }
            }
            if operation.written().is_some_and(|memlet| is_same_element(memlet, element)) {
                operation.output = Some(Place::Scalar(variable));
                operations.extend(was_written.map(|flag| set_flag(flag, true)));
            }
            operations.push(operation);
        }
    });
}

/// An integer variable, and its width.
#[derive(Clone, Copy)]
struct Flag(ContainerId, u32);

fn set_flag(Flag(flag, bits): Flag, value: bool) -> Operation {
    Operation::copy(flag, Operand::Constant(Constant::int(bits, value.into())))
}

fn is_same_element(a: &Memlet, b: &Memlet) -> bool {
    a.base == b.base && a.subset == b.subset && a.ty == b.ty
}
