//! Finds the tables of row pointers that the guard can safely read.

use super::{ROW_STRIDE, TABLE, WORK_PER_ROW};
use crate::access::{Access, accesses};
use crate::bounds::{LARGE, Scope, greatest, non_negative, sample};
use crate::origins::Origins;
use crate::rounds::written_back;
use crate::{Solver, Variables, remove_dead_code};
use docc_sdfg::{
    Assumption, Condition, ContainerId, Dimension, Expr, LibraryNode, Memlet, Node, Operand,
    Operation, OperationKind, Place, Reason, Sdfg, Subset, Type, visit,
};
use num_integer::gcd;
use std::collections::BTreeMap;
use std::slice::from_ref;

const MAX_SITES: usize = 48;
/// Bounds that ignore empty inner loops are out by a row or two.
const MAX_SLACK: usize = 2;

/// An access through a pointer that was loaded from a table.
#[derive(PartialEq)]
struct Site {
    pointer: Memlet,
    scope: Scope,
    /// Every iteration of the loops around it gets there, if the scope's conditions hold.
    is_certain: bool,
}

/// For each pointer variable, where its present value was loaded from.
type Loaded = BTreeMap<ContainerId, Memlet>;

/// Returns whether it found any.
pub fn recognise_rows(sdfg: &mut Sdfg) -> bool {
    let (parameters, mut body) = (sdfg.parameters(), sdfg.body.clone());
    let in_guard = sdfg.assumptions.iter().filter_map(|assumption| match assumption {
        Assumption::Invariant { operation, .. } => loaded_pointer(operation),
        _ => None,
    });
    let in_guard: Loaded = in_guard.collect();
    let mut by_base = BTreeMap::<ContainerId, Vec<Site>>::new();
    Walker {
        parameters: &parameters,
        visit: &mut |_: &mut Memlet, site: Site| {
            let sites = by_base.entry(site.pointer.base).or_default();
            if sites.len() <= MAX_SITES && !sites.contains(&site) {
                sites.push(site);
            }
        },
    }
    .body(&mut body, &Scope::default(), in_guard.clone(), true);

    let (solver, mut tables) = (Solver::default(), BTreeMap::new());
    for (base, sites) in by_base.iter().filter(|(_, sites)| sites.len() <= MAX_SITES) {
        let terms = sites.iter().flat_map(|site| site.pointer.subset.offset.terms());
        let stride = terms.filter(|term| !term.0.is_empty()).fold(0, |all, term| gcd(all, term.1));
        let field = |site: &Site| site.pointer.subset.offset.constant_term().rem_euclid(stride);
        let mut by_field = BTreeMap::<i128, Vec<&Site>>::new();
        sites
            .iter()
            .filter(|_| stride >= 8)
            .for_each(|site| by_field.entry(field(site)).or_default().push(site));
        for (field, sites) in by_field {
            if let Some(rows) = declare_table(sdfg, &solver, &sites, stride, field) {
                tables.insert((*base, field), (rows, stride));
            }
        }
    }
    Walker {
        parameters: &parameters,
        visit: &mut |memlet: &mut Memlet, site: Site| {
            let offset = &site.pointer.subset.offset;
            let is_its_table = |&(&(base, field), &(_, stride)): &(&(_, i128), &(_, i128))| {
                base == site.pointer.base && offset.constant_term().rem_euclid(stride) == field
            };
            if let Some((&(_, field), &(rows, stride))) = tables.iter().find(is_its_table) {
                let index = (offset - field).floor_div(&stride.into());
                memlet.subset.dimensions.insert(0, Dimension { index, stride: ROW_STRIDE.into() });
                memlet.base = rows;
            }
        },
    }
    .body(&mut body, &Scope::default(), in_guard, true);
    sdfg.body = body;
    remove_dead_code(sdfg);
    !tables.is_empty()
}

fn loaded_pointer(operation: &Operation) -> Option<(ContainerId, Memlet)> {
    let (variable, from) = operation.as_load().filter(|(_, from)| from.ty == Type::Pointer)?;
    Some((variable, from.clone()))
}

struct Walker<'a, F> {
    parameters: &'a Variables,
    visit: &'a mut F,
}

impl<F: FnMut(&mut Memlet, Site)> Walker<'_, F> {
    fn body(&mut self, body: &mut [Node], scope: &Scope, mut loaded: Loaded, mut is_certain: bool) {
        for node in body {
            if let Node::Block(operations) = node {
                operations
                    .iter_mut()
                    .for_each(|op| self.operation(op, scope, &mut loaded, is_certain));
                continue;
            }
            let assigned = visit::assigned(from_ref(node));
            loaded.retain(|pointer, _| !assigned.contains(pointer));
            let may_leave = visit::escapes(from_ref(node));
            match node {
                Node::Loop(counted) => {
                    let inside = scope.inside(counted);
                    self.body(&mut counted.body, &inside, loaded.clone(), is_certain);
                }
                Node::IfElse { condition, then, otherwise } => {
                    let is_data = |id| !self.parameters.contains(&id) && !scope.is_counter(id);
                    let is_certain = is_certain && !condition.mentions(&is_data);
                    self.body(then, &scope.given(condition.clone()), loaded.clone(), is_certain);
                    self.body(
                        otherwise,
                        &scope.given(condition.clone().negate()),
                        loaded.clone(),
                        is_certain,
                    );
                }
                other => other
                    .bodies_mut()
                    .for_each(|inner| self.body(inner, scope, loaded.clone(), false)),
            }
            is_certain &= !may_leave;
        }
    }

    fn operation(
        &mut self,
        operation: &mut Operation,
        scope: &Scope,
        loaded: &mut Loaded,
        is_certain: bool,
    ) {
        let is_variant = |id| !self.parameters.contains(&id) && !scope.is_counter(id);
        let own = loaded_pointer(operation)
            .filter(|(_, from)| !is_variant(from.base) && !from.subset.mentions(&is_variant));
        for memlet in operation.memlets_mut().filter(|memlet| !memlet.subset.mentions(&is_variant))
        {
            if let Some(pointer) = loaded.get(&memlet.base).cloned() {
                (self.visit)(memlet, Site { pointer, scope: scope.clone(), is_certain });
            }
        }
        operation.assigned().inspect(|variable| _ = loaded.remove(variable));
        loaded.extend(own);
    }
}

/// Adds the base of the rows, if the guard can tell that the original reads both ends of the table.
fn declare_table(
    sdfg: &mut Sdfg,
    solver: &Solver,
    sites: &[&Site],
    stride: i128,
    field: i128,
) -> Option<ContainerId> {
    let (parameters, model) = (sdfg.parameters(), &sites[0].pointer);
    let is_variant = |id| !parameters.contains(&id);
    sites.iter().find(|site| site.pointer.subset.mentions(&is_variant))?;
    let mut stores = visit::operations(&sdfg.body).into_iter().filter_map(Operation::written);
    if stores.any(|store| store.base == model.base && !sdfg.classes_differ(store, model)) {
        return None;
    }
    let (mut positive, mut conditions) = (Vec::new(), Vec::new());
    let mut furthest = |direction: i128| {
        let row = |site: &Site| {
            (&site.pointer.subset.offset - field).floor_div(&stride.into()) * direction
        };
        let reaches = |site: &Site, at: &Expr| {
            solver.reached_when(&site.scope, &Condition::non_negative(row(site) - at), &parameters)
        };
        let bound = |site: &&Site| {
            let mut bound = site.scope.upper_bound(&row(site), &mut positive)?;
            for _ in 0..MAX_SLACK {
                bound = &bound - i128::from(reaches(site, &bound) == Some(Condition::FALSE));
            }
            Some(bound)
        };
        let bounds: Vec<Expr> = sites.iter().map(bound).collect::<Option<_>>()?;
        let bound = greatest(bounds)?;
        let witnesses = sites.iter().filter(|site| site.is_certain).filter_map(|site| {
            let conditions = site.scope.conditions.iter().cloned();
            let wanted =
                Condition::all(conditions.chain([Condition::non_negative(row(site) - &bound)]));
            solver.reached_when(&site.scope, &wanted, &parameters)
        });
        conditions
            .extend([Condition::any(witnesses), non_negative(sdfg, -&bound * stride + LARGE)]);
        Some(bound * direction)
    };
    let (first, last) = (furthest(-1)?, furthest(1)?);
    conditions.extend(positive.into_iter().map(|stride| non_negative(sdfg, stride)));
    let condition = Condition::all(conditions);
    let mut inputs = Variables::from([model.base]);
    condition.for_each_read(&mut |id| inputs.extend([id]));
    inputs.extend(first.symbols().into_iter().chain(last.symbols()));
    // With short rows, the guard would never find the check worth making.
    let is_address = |id| *sdfg.ty(id) == Type::Pointer;
    let spare = sdfg.work.as_ref().map(|work| work - (&last - &first) * WORK_PER_ROW);
    let never_pays =
        spare.is_some_and(|spare| !spare.mentions(&is_address) && sample(&spare, &|_| 1e4) < 0.0);
    if never_pays
        || condition == Condition::FALSE
        || !inputs.is_subset(&parameters)
        || may_be_overwritten(sdfg, inputs)
    {
        return None;
    }

    sdfg.assume(Reason::NotEmpty, condition);
    let subset = Subset::flat(&first * stride + field, (&last - &first) * stride + 8);
    let class = model.class.filter(|_| sites.iter().all(|site| site.pointer.class == model.class));
    let pointers = Operand::Memory(Memlet { subset, ty: Type::BYTE, class, ..model.clone() });
    let numbers = [first.clone(), last - first + 1, stride.into()].map(Operand::index);
    let rows = sdfg.add_twin(model.base);
    let node = OperationKind::Library(LibraryNode::plain(TABLE));
    let operation =
        Operation::new(node, [[pointers].as_slice(), &numbers].concat(), Some(Place::Scalar(rows)));
    sdfg.assumptions.push(Assumption::Invariant { when: Condition::TRUE, operation });
    Some(rows)
}

/// Whether the body may change what these were loaded from. The original might then never get to
/// the end of the table, and the guard would have read it before finding that out.
fn may_be_overwritten(sdfg: &Sdfg, mut parameters: Variables) -> bool {
    let origins = Origins::new(sdfg, &sdfg.body);
    // Ranges are compared before any table is read, and so are the cells with the guard's loads.
    let (closing, cells) = written_back(sdfg).unwrap_or_default();
    let all = accesses(&sdfg.body, &Scope::default());
    let is_cell = |one: &Access| one.item == closing && cells.contains(&&one.memlet);
    let stores: Vec<&Memlet> =
        all.iter().filter(|one| one.writes && !is_cell(one)).map(|one| &one.memlet).collect();
    sdfg.assumptions.iter().rev().any(|assumption| match assumption {
        Assumption::Invariant { operation, .. }
            if operation.assigned().is_some_and(|id| parameters.contains(&id)) =>
        {
            operation.for_each_read(&mut |id| parameters.extend([id]));
            operation.loaded().any(|load| {
                stores.iter().any(|store| {
                    !sdfg.classes_differ(load, store) && !origins.are_apart(load.base, store.base)
                })
            })
        }
        _ => false,
    })
}
