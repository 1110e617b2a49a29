//! Keeps an element that a nest updates over and over in a variable instead.

use super::{Site, band};
use crate::private_arrays;
use docc_sdfg::{Condition, Loop, Memlet, Node, Operand, Operation, Place, Sdfg, visit};

pub struct Promotion {
    pub loads: Vec<Operation>,
    pub nest: Loop,
    pub stores: Vec<Operation>,
    /// Unless this holds, the original would not have touched the elements at all.
    pub runs: Condition,
}

/// Promotes the elements that every iteration of the nest's band writes. `None` if there are none.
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
    let mut elements: Vec<Memlet> = Vec::new();
    for node in &loops.last()?.body {
        let Node::Block(operations) = node else { continue };
        for (memlet, _) in operations.iter().filter_map(Operation::as_store) {
            let only_moves_it = |op: &&Operation| {
                op.as_tasklet().is_some()
                    || !op.memlets().any(|other| is_same_element(memlet, other))
            };
            if !is_variant(memlet.base)
                && !memlet.subset.mentions(&is_variant)
                && !elements.iter().any(|known| is_same_element(known, memlet))
                && every.iter().all(only_moves_it)
                && every.iter().flat_map(|op| op.memlets()).all(|other| {
                    other.subset != memlet.subset
                        || other.base != memlet.base
                        || other.ty == memlet.ty
                })
                && dependences
                    .is_untouched(memlet, &scope, |other| !is_same_element(memlet, &other.memlet))
            {
                elements.push(memlet.clone());
            }
        }
    }

    let runs =
        Condition::all(loops.iter().map(|counted| Condition::less(&counted.start, &counted.end)));
    let mut promotion =
        Promotion { loads: Vec::new(), nest: nest.clone(), stores: Vec::new(), runs };
    for element in elements {
        let name = sdfg.containers[element.base].name.clone();
        let variable = sdfg.add_variable(&name, element.ty.clone());
        visit::operations_mut(&mut promotion.nest.body, &mut |operation| {
            for input in &mut operation.inputs {
                if matches!(input, Operand::Memory(memlet) if is_same_element(memlet, &element)) {
                    *input = variable.into();
                }
            }
            if operation.written().is_some_and(|memlet| is_same_element(memlet, &element)) {
                operation.output = Some(Place::Scalar(variable));
            }
        });
        promotion.loads.push(Operation::load(variable, element.clone()).at(nest.location));
        promotion.stores.push(Operation::store(element, variable).at(nest.location));
    }
    (!promotion.stores.is_empty()).then_some(promotion)
}

fn is_same_element(a: &Memlet, b: &Memlet) -> bool {
    a.base == b.base && a.subset == b.subset && a.ty == b.ty
}
