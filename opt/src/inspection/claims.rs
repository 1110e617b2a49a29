//! Inspections that show the iterations of a loop to index an array with different keys, as in
//! `out[order[i]] = f(i)`. Each iteration first claims its keys, and then looks whether they are still its own.

use super::extremes::{Look, find_extremes};
use super::segments::Starts;
use super::{add, reads_nothing_written, slice, without_repeats};
use crate::access::{Access, accesses};
use crate::bounds::{Scope, hull, non_negative};
use crate::spans::{Spans, steering};
use crate::{Variables, liveness};
use docc_sdfg::{
    BinaryOp, Builder, CastOp, Condition, Constant, ContainerId, Effects, Expr, IntPredicate, Loop,
    LoopKind, Memlet, Node, Operand, Operation, Ordering, Reason, Sdfg, Storage, Tasklet, Type,
    visit,
};
use std::collections::BTreeSet;

/// With keys spread more thinly, the table of claims would cost more than the loop.
const MAX_KEYS_PER_ITERATION: i128 = 16;
const OWNER: Type = Type::Int(32);

/// Has the guard check that no two iterations of `nest` touch one element of `array`. The nest must
/// be one that the region always runs.
pub fn keep_apart(sdfg: &mut Sdfg, nest: &Loop, array: ContainerId) -> Option<()> {
    let all = accesses(&nest.body, &Scope::default().inside(nest));
    let own: Vec<&Access> = all.iter().filter(|access| access.memlet.base == array).collect();
    let parameters = sdfg.parameters();
    let keys: Vec<ContainerId> =
        own.iter().map(|access| key(access, &parameters)).collect::<Option<_>>()?;
    parameters.contains(&array).then_some(())?;
    keep_in_slots(sdfg, &own, &keys)?;
    let inner: Vec<&Loop> = nest.body.iter().filter_map(Node::as_loop).collect();
    let segment =
        |key: &ContainerId| Starts::of(nest, inner.iter().find(|one| one.counter == *key)?);
    let clashes = match keys.iter().map(segment).collect::<Option<Vec<Starts>>>() {
        Some(all) if all.iter().all(|starts| *starts == all[0]) => find_fall(sdfg, nest, &all[0])?,
        _ => find_clash(sdfg, nest, &own, &keys)?,
    };
    sdfg.assume(Reason::DistinctIndices, Condition::zero(clashes.into()));
    Some(())
}

/// The one variable, or counter with bounds from memory, that the access's place depends on.
fn key(access: &Access, parameters: &Variables) -> Option<ContainerId> {
    let is_key = |&id: &ContainerId| {
        let subset = docc_sdfg::Subset::flat(id.into(), 0.into());
        let alone = Access { memlet: Memlet { subset, ..access.memlet.clone() }, ..access.clone() };
        !steering(&alone, parameters).is_empty()
    };
    let keys: Vec<ContainerId> =
        access.memlet.subset.start().symbols().into_iter().filter(is_key).collect();
    keys.first().copied().filter(|_| keys.len() == 1)
}

/// Has the guard check that each key has a slot of its own, which its accesses stay within.
fn keep_in_slots(sdfg: &mut Sdfg, own: &[&Access], keys: &[ContainerId]) -> Option<()> {
    let slopes = own.iter().zip(keys).map(|(access, &key)| access.memlet.subset.start().slope(key));
    let slopes: BTreeSet<Expr> = slopes.collect::<Option<_>>()?;
    let slot = slopes.first().filter(|_| slopes.len() == 1)?;
    let within = own.iter().zip(keys).map(|(Access { memlet, scope, .. }, &key)| {
        (scope.as_ref(), memlet.subset.start().substitute(key, &0.into()), &memlet.subset.bytes)
    });
    let mut positive = Vec::new();
    let (begin, end) = hull(within, &mut positive)?;
    // Nor may different slots meet by wrapping.
    positive.extend([slot - (end - begin), -slot + (1 << 30)]);
    let condition = Condition::all(positive.into_iter().map(|expr| non_negative(sdfg, expr)));
    let parameters = sdfg.parameters();
    (condition != Condition::FALSE && !condition.mentions(&|id| !parameters.contains(&id)))
        .then(|| sdfg.assume(Reason::InsideDimension, condition))
}

/// Whether it can run in the guard, and will see there what the nest would.
fn can_run_ahead(sdfg: &Sdfg, inspection: &[Node]) -> bool {
    let mut needed = &liveness::exposed(inspection) - &sdfg.parameters();
    needed.retain(|&id| !sdfg.storage(id).is_transient());
    let is_quiet =
        |one: &&Operation| one.effects() == Effects::None || one.effects() == Effects::Errno;
    needed.is_empty()
        && visit::operations(inspection).iter().all(is_quiet)
        && reads_nothing_written(sdfg, inspection)
}

fn find_fall(sdfg: &mut Sdfg, nest: &Loop, starts: &Starts) -> Option<ContainerId> {
    let mut falls = None;
    let body = Builder::nodes(sdfg, |builder| falls = Some(starts.find_fall(builder, nest)));
    let falls = falls.filter(|_| can_run_ahead(sdfg, &body))?;
    Some(add(sdfg, body, &[falls].into())[&falls])
}

fn find_clash(
    sdfg: &mut Sdfg,
    nest: &Loop,
    own: &[&Access],
    keys: &[ContainerId],
) -> Option<ContainerId> {
    let used = sdfg.add_variable("", Type::INDEX);
    let marked = with_keys_in(sdfg, nest, own[0].memlet.base, keys, used);
    let look = Look::at(sdfg, &marked, used).filter(|look| can_run_ahead(sdfg, &look.body))?;
    // Updates with several keys an iteration are an assembly, whose keys are meant to repeat.
    let is_single = visit::depth(&look.body) == 1 && keys.iter().all(|key| *key == keys[0]);
    (is_single || own.iter().all(|access| access.writes)).then_some(())?;
    let mut spans = Spans::default();
    find_extremes(sdfg, &marked, &[look], &mut spans);
    let (least, greatest) = spans.limits(used)?;
    let count = (&greatest - &least + 1).maximum(&0.into());
    let limit = Expr::constant(i32::MAX.into());
    let fits = [&limit - nest.extent(), &limit - &greatest, &least + &limit];
    sdfg.assume(Reason::NoWrap, Condition::all(fits.map(Condition::non_negative)));
    if is_single {
        sdfg.assume(
            Reason::Profitable,
            Condition::non_negative(nest.extent() * MAX_KEYS_PER_ITERATION - &count),
        );
    }

    let storage = Storage::Scratch { bytes: count * 4, is_shared: true };
    let owners = sdfg.add_container("owners", Type::Pointer, storage);
    let owner = Memlet::plain(owners, (Expr::symbol(used) - least) * 4, OWNER);
    let this = Operand::Symbolic(nest.counter.into(), 32);
    let clashes = sdfg.add_variable("", OWNER);
    let mut pass = |wanted: ContainerId, act: &dyn Fn(&mut Builder)| {
        let mut body = marked.clone();
        visit::replace_operations(sdfg, &mut body, &mut |builder, operation| {
            let is_key = operation.assigned() == Some(used);
            builder.push(operation);
            is_key.then(|| act(builder));
        });
        let wanted = Variables::from([wanted]);
        without_repeats(slice(sdfg, &body, &wanted), &wanted)
    };
    let mut claims = pass(owners, &|builder| builder.store(owner.clone(), this.clone()));
    let checks = pass(clashes, &|builder| {
        let found = builder.load(owner.clone());
        let differs = builder.compute(
            Type::BOOL,
            Tasklet::Compare(IntPredicate::Ne),
            vec![found.into(), this.clone()],
        );
        let differs = builder.compute(OWNER, Tasklet::Cast(CastOp::ZExt), vec![differs.into()]);
        builder.push(Operation::tasklet(
            clashes,
            Tasklet::Binary(BinaryOp::Or),
            vec![clashes.into(), differs.into()],
        ));
    });
    share_claims(sdfg, &mut claims, owners);
    let start = Operation::copy(clashes, Operand::Constant(Constant::Zero(OWNER)));
    Some(add(sdfg, [claims, vec![start.into()], checks].concat(), &[clashes].into())[&clashes])
}

/// The nest, setting `used` to the key before each access to the array.
fn with_keys_in(
    sdfg: &mut Sdfg,
    nest: &Loop,
    array: ContainerId,
    keys: &[ContainerId],
    used: ContainerId,
) -> Vec<Node> {
    let (mut body, mut keys) = (vec![Node::Loop(nest.clone())], keys.iter());
    visit::replace_operations(sdfg, &mut body, &mut |builder, operation| {
        for (_, &key) in operation.memlets().filter(|memlet| memlet.base == array).zip(&mut keys) {
            builder.assign(used, key.into());
        }
        builder.push(operation);
    });
    body
}

/// Of rival claims to a key, any one may win.
fn share_claims(sdfg: &Sdfg, claims: &mut [Node], owners: ContainerId) {
    let [Node::Loop(each)] = claims else { return };
    let stores = visit::operations(&each.body).into_iter().filter_map(Operation::written);
    let private = crate::private_arrays(each);
    if stores.into_iter().all(|to| to.base == owners || private.contains(&to.base))
        && crate::scalars::survivors(sdfg, each, &Variables::new())
            .is_ok_and(|found| found.is_empty())
    {
        each.kind = LoopKind::Map(docc_sdfg::Schedule::sequential());
        crate::rewrite::memlets_mut(&mut each.body, &mut |memlet| {
            memlet.ordering = (memlet.base == owners).then_some(Ordering::Unordered);
        });
    }
}
