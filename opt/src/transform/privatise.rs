//! Gives each iteration its own copy of a scratch array that it writes before it reads. The last
//! iteration keeps the original, and so leaves there what the loop would have.

use super::Site;
use crate::access::{Access, accesses};
use crate::bounds::{Range, Scope, hull};
use crate::rewrite::{memlets_mut, substituted};
use crate::{Variables, private_arrays};
use docc_sdfg::{
    Condition, ContainerId, Expr, Loop, Memlet, Node, Operation, Sdfg, Storage, Type, visit,
};

/// Ends the name of a private copy. None from a source has a dot.
const COPY: &str = ".private";

const MAX_ACCESSES: usize = 24;

pub struct Privatised {
    /// All but the last iteration.
    pub nest: Loop,
    pub last: Node,
    /// The strides that must not be negative.
    pub positive: Vec<Expr>,
}

pub fn privatise(sdfg: &mut Sdfg, site: &Site, nest: &Loop) -> Option<Privatised> {
    let (parameters, assigned) = (sdfg.parameters(), visit::assigned(&nest.body));
    if nest.bounds_mention(&|id| assigned.contains(&id)) {
        return None;
    }
    let all = accesses(&nest.body, &Scope::default());
    let mut certain = Vec::new();
    certainties(&nest.body, true, &mut certain);
    // A callee would go on using the original.
    let calls = visit::operations(&nest.body).into_iter().filter(|one| one.callee().is_some());
    let passed: Variables = calls.flat_map(Operation::memlets).map(|range| range.base).collect();
    let written: Variables =
        all.iter().filter(|access| access.writes).map(|access| access.memlet.base).collect();
    let (mut body, mut positive, mut is_changed) = (nest.body.clone(), Vec::new(), false);
    let mut variant = assigned.clone();
    variant.insert(nest.counter);
    for &base in (&(&written & &parameters) - &private_arrays(nest))
        .iter()
        .filter(|&&base| !crate::rows::is_rows(sdfg, base) && !passed.contains(&base))
        .collect::<Vec<_>>()
    {
        let (own, others): (Vec<&Access>, Vec<&Access>) =
            all.iter().partition(|access| access.memlet.base == base);
        let is_apart = |other: &&Access| {
            own.iter().all(|access| sdfg.classes_differ(&access.memlet, &other.memlet))
        };
        let mut strides = Vec::new();
        let ranges = own.iter().map(|Access { memlet, scope, .. }| {
            (scope.as_ref(), memlet.subset.start(), &memlet.subset.bytes)
        });
        let Some((begin, end)) = hull(ranges, &mut strides) else { continue };
        let is_closed = !strides
            .iter()
            .chain([&begin, &end])
            .any(|expr| expr.mentions(&|id| !parameters.contains(&id)));
        let with_certainty = all.iter().zip(certain.iter().copied());
        let with_certainty: Vec<_> = with_certainty.filter(|it| it.0.memlet.base == base).collect();
        if is_closed
            && own.len() <= MAX_ACCESSES
            && others.iter().all(is_apart)
            && is_scratch(site, nest, &with_certainty, &variant)
        {
            let fresh = redirect(sdfg, &mut body, base, &begin, (end - &begin).maximum(&0.into()));
            body.insert(0, fresh.into());
            positive.extend(strides);
            is_changed = true;
        }
    }
    let last = Node::when(
        Condition::less(&nest.start, &nest.end),
        substituted(&nest.body, nest.counter, &(&nest.end - 1)),
    );
    is_changed.then(|| Privatised {
        nest: Loop { end: &nest.end - 1, ..nest.around(visit::join_blocks(body)) },
        last,
        positive,
    })
}

/// For each access, whether it is made wherever its scope says. One after a jump, or inside a
/// `while`, may not be.
fn certainties(body: &[Node], mut is_certain: bool, found: &mut Vec<bool>) {
    for node in body {
        if let Node::Block(operations) = node {
            found.extend(operations.iter().flat_map(Operation::memlets).map(|_| is_certain));
        }
        let is_entered = is_certain && !matches!(node, Node::While { .. });
        node.bodies().for_each(|inner| certainties(inner, is_entered, found));
        is_certain &= !visit::escapes(std::slice::from_ref(node));
    }
}

/// Whether every iteration writes the same elements, and touches no others, nor any before it has
/// written it. Each access comes with whether it is certain.
fn is_scratch(site: &Site, nest: &Loop, own: &[(&Access, bool)], variant: &Variables) -> bool {
    let is_steady = |write: &Access| {
        let is_variant =
            |id| variant.contains(&id) && !write.scope.is_counter(id) || id == nest.counter;
        let moves =
            |range: &Range| range.start.mentions(&is_variant) || range.end.mentions(&is_variant);
        !write.memlet.subset.mentions(&is_variant)
            && !write.scope.conditions.iter().any(|condition| condition.mentions(&is_variant))
            && !write.scope.loops.iter().any(moves)
    };
    let (fills, others): (Vec<_>, Vec<_>) = own
        .iter()
        .enumerate()
        .partition(|(_, (access, is_certain))| access.writes && *is_certain && is_steady(access));
    // An operation's reads are listed before its write.
    others.into_iter().all(|(position, (access, _))| {
        let writes = fills.iter().map(|(at, (write, _))| (*write, *at < position));
        site.solver.is_written_first(access, writes, variant)
    })
}

/// Moves the accesses to a new array, and returns the start of its life.
fn redirect(
    sdfg: &mut Sdfg,
    body: &mut [Node],
    base: ContainerId,
    begin: &Expr,
    bytes: Expr,
) -> Operation {
    let name = format!("{}{COPY}", sdfg.containers[base].name);
    let copy = sdfg.add_container(
        &name,
        Type::Pointer,
        Storage::Scratch { bytes: bytes.clone(), is_shared: false },
    );
    memlets_mut(body, &mut |memlet: &mut Memlet| {
        if memlet.base == base {
            (memlet.base, memlet.subset.offset) = (copy, &memlet.subset.offset - begin);
            // An element is aligned only as well as it is placed from the first.
            let placed =
                memlet.subset.start().terms().iter().map(|term| term.1.trailing_zeros()).min();
            memlet.align = memlet.align.min(1 << placed.unwrap_or(6).min(6));
        }
    });
    Operation::fresh(copy, bytes)
}

pub fn has_private_scratch(sdfg: &Sdfg) -> bool {
    sdfg.containers.values().any(|one| one.storage.on_heap().is_some() && one.name.ends_with(COPY))
}
