//! Shows that tests which run ahead of the loop load what the original's would.

use super::is_exit;
use crate::access::{Access, accesses};
use crate::bounds::{Scope, hull, non_negative};
use crate::origins::Origins;
use crate::{Dependences, Refusal, Solver, delinearise, describe};
use docc_sdfg::{Assumption, ContainerId, Effects, Expr, Extent, Node, Reason, Sdfg, Type, visit};
use std::collections::BTreeSet;
use std::slice::from_ref;

const MAX_CHECKS: usize = 64;

/// Has the guard compare whatever is not known to be apart. That takes no look at data, since
/// nothing may yet assume that all iterations run.
pub fn require_unwritten(sdfg: &mut Sdfg, tests: &[Node]) -> Result<(), Refusal> {
    let has_exit = |node: &Node| visit::operations(from_ref(node)).into_iter().any(is_exit);
    let body = &sdfg.body[..=sdfg.body.iter().rposition(has_exit).unwrap_or(0)];
    let (all, own) = (accesses(body, &Scope::default()), accesses(tests, &Scope::default()));
    let in_guard = sdfg.assumptions.iter().filter_map(|assumption| match assumption {
        Assumption::Invariant { operation, .. } => Some(Node::from(operation.clone())),
        _ => None,
    });
    let in_guard = accesses(&in_guard.collect::<Vec<_>>(), &Scope::default());
    let unforeseen = |base| Refusal::UnforeseenExit {
        what: format!("what it may have written to {}", describe(sdfg, base, "an array")),
    };
    let sets_errno = visit::operations(body).iter().any(|one| one.effects() == Effects::Errno);
    let may_be_errno = |load: &&Access| {
        load.memlet.ty == Type::Int(32) && load.memlet.subset.start().as_constant().is_some()
    };
    if let Some(load) = own.iter().find(may_be_errno).filter(|_| sets_errno) {
        return Err(unforeseen(load.memlet.base));
    }

    let (origins, solver) = (Origins::new(sdfg, &sdfg.body), Solver::default());
    let (mut checks, mut positive) = (Vec::new(), Vec::new());
    for (loads, is_in_body) in [(&own, true), (&in_guard, false)] {
        let mut pairs = BTreeSet::<[ContainerId; 2]>::new();
        for load in loads.iter().filter(|one| !one.writes).map(|one| &one.memlet) {
            let stores = all.iter().filter(|one| one.writes).map(|one| &one.memlet);
            // What is read as another type was not written as this one.
            let near = stores.filter(|store| {
                !sdfg.classes_differ(load, store) && !origins.are_apart(load.base, store.base)
            });
            pairs.extend(near.map(|store| [load.base, store.base]));
        }
        for [read, written] in pairs {
            if read == written && is_in_body {
                // A slice has the stores to the transient arrays that it reads.
                if !sdfg.storage(read).is_transient() {
                    // Subscripts such as `i * n + j` can be compared only as rows.
                    let mut in_rows = sdfg.around(body.to_vec());
                    delinearise(&mut in_rows);
                    is_read_first(&in_rows, &solver, read)
                        .then_some(())
                        .ok_or_else(|| unforeseen(read))?;
                    checks.extend(in_rows.assumptions.split_off(sdfg.assumptions.len()));
                }
                continue;
            }
            let first = extent(sdfg, loads, (read, false), &mut positive);
            let second = extent(sdfg, &all, (written, true), &mut positive);
            let (first, second) = first.zip(second).ok_or_else(|| Refusal::MayOverlap {
                written: describe(sdfg, written, "an array that it writes"),
                other: describe(sdfg, read, "a value that it tests"),
            })?;
            checks.push(Assumption::Disjoint { first, second, or_same_base: false });
        }
    }
    if checks.len() > MAX_CHECKS {
        return Err(Refusal::TooComplex);
    }
    for stride in positive {
        sdfg.assume(Reason::PositiveStride, non_negative(sdfg, stride));
    }
    sdfg.assumptions.extend(checks);
    Ok(())
}

fn extent(
    sdfg: &Sdfg,
    all: &[Access],
    (base, writes): (ContainerId, bool),
    positive: &mut Vec<Expr>,
) -> Option<Extent> {
    let own = all.iter().filter(|one| one.memlet.base == base && one.writes == writes);
    let ranges =
        own.map(|one| (one.scope.as_ref(), one.memlet.subset.start(), &one.memlet.subset.bytes));
    let ((begin, end), parameters) = (hull(ranges, positive)?, sdfg.parameters());
    let is_closed = |expr: &Expr| expr.symbols().is_subset(&parameters);
    (parameters.contains(&base) && positive.iter().chain([&begin, &end]).all(is_closed))
        .then_some(Extent { base, begin, end })
}

/// Whether no load from an array gets what a store has put there, as in an update in place.
fn is_read_first(sdfg: &Sdfg, solver: &Solver, base: ContainerId) -> bool {
    let body = &sdfg.body;
    let mut own = accesses(body, &Scope::default());
    own.retain(|one| one.memlet.base == base);
    let mut nests = body.iter().filter_map(Node::as_loop);
    let (Some(nest), None) = (nests.next(), nests.next()) else { return false };
    let has_while = visit::any_node(body, &|node| matches!(node, Node::While { .. }));
    if has_while
        || !own.is_sorted_by_key(|one| one.writes)
        || own.iter().any(|one| one.scope.loops.is_empty())
    {
        return false;
    }
    let dependences = Dependences::new(sdfg, solver, &Scope::default(), nest);
    !(0..visit::depth(body)).any(|depth| {
        dependences.any_where(|store, load| {
            let is_flow =
                store.writes && !load.writes && [store.memlet.base, load.memlet.base] == [base; 2];
            let (loops, others) =
                (store.scope.loops.get(..=depth)?, load.scope.loops.get(..=depth)?);
            let counter = |at: usize| Expr::symbol(loops[at].counter);
            let equal = (0..depth)
                .flat_map(|at| [[counter(at), counter(at) + 1], [-counter(at), -counter(at) + 1]]);
            (is_flow && loops == others)
                .then(|| equal.chain([[counter(depth), counter(depth)]]).collect())
        })
    })
}
