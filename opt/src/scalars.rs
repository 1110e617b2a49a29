//! Dependences through variables. Each that a loop sets is private to an iteration, a reduction,
//! a last value, or a reason to keep the iterations in order.

use crate::refusal::describe;
use crate::{Refusal, Variables, liveness};
use docc_sdfg::{
    BinaryOp, CastOp, ContainerId, Expr, Flags, IntPredicate, Loop, MathFn, Node, Operand,
    Operation, Reducer, Reduction, Sdfg, Tasklet, Type, visit,
};
use std::collections::BTreeMap;

/// A variable that outlives an iteration.
pub struct Survivor {
    variable: ContainerId,
    /// The variables that its value passes through within an iteration, itself included.
    chain: Variables,
    /// `None` if it is only ever kept or replaced.
    reducer: Option<Reducer>,
}

impl Survivor {
    /// Whether its final value is the same in any order of iterations.
    pub fn is_order_free(&self) -> bool {
        self.reducer.is_some()
    }
}

/// The variables that one iteration passes to the next.
pub fn carried(counted: &Loop) -> Variables {
    &liveness::entering(counted) & &visit::assigned(&counted.body)
}

/// The variables of a loop that are not private, if each can be put together afterwards.
pub fn survivors(
    sdfg: &Sdfg,
    counted: &Loop,
    live_after: &Variables,
) -> Result<Vec<Survivor>, Refusal> {
    let carried = carried(counted);
    let outliving = &carried | &(&visit::assigned(&counted.body) & live_after);
    let magnitudes = magnitudes(&counted.body);
    let classify = |&variable: &ContainerId| {
        if !carried.contains(&variable) {
            return Ok(Survivor { variable, chain: [variable].into(), reducer: None });
        }
        let chain = derived(&[variable].into(), &counted.body);
        let is_contained = chain.intersection(&outliving).eq([&variable]);
        let reducer = Chain { sdfg, variable, members: &chain, magnitudes: &magnitudes }
            .reducer(&counted.body, is_contained)?;
        Ok(Survivor { variable, chain, reducer })
    };
    outliving.iter().map(classify).collect()
}

/// The variables that only ever hold an absolute value.
fn magnitudes(body: &[Node]) -> Variables {
    let operations = visit::operations(body).into_iter();
    let absolute = operations.filter(|one| one.as_tasklet() == Some(&Tasklet::Math(MathFn::FAbs)));
    &absolute.filter_map(Operation::assigned).collect::<Variables>() & &visit::assigned_once(body)
}

/// These variables, and those whose values may be computed from them.
pub(crate) fn derived(from: &Variables, body: &[Node]) -> Variables {
    let (mut chain, operations) = (from.clone(), visit::operations(body));
    loop {
        let known = chain.len();
        for operation in &operations {
            if operation.reads(&|id| chain.contains(&id)) {
                chain.extend(operation.assigned());
            }
        }
        if chain.len() == known {
            return chain;
        }
    }
}

struct Chain<'a> {
    sdfg: &'a Sdfg,
    variable: ContainerId,
    members: &'a Variables,
    magnitudes: &'a Variables,
}

/// What one operation does to the value that runs along a chain.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    Passes,
    Resizes,
    /// A `bool` is kept in a byte, widened to be computed with, and compared with zero again.
    ReadsBool,
    TestsNonZero,
    Replaces,
    Folds(Reducer),
    /// It would fold, if it were allowed to reassociate.
    FoldsInOrder,
    Breaks,
}

impl Chain<'_> {
    fn reducer(&self, body: &[Node], is_contained: bool) -> Result<Option<Reducer>, Refusal> {
        let is_member = |id| self.members.contains(&id);
        let touches =
            |op: &&Operation| op.reads(&is_member) || op.assigned().is_some_and(is_member);
        let mut links: Vec<Link> =
            visit::operations(body).into_iter().filter(touches).map(|op| self.link(op)).collect();
        visit::nodes(body, &mut |node| {
            if !matches!(node, Node::Block(_)) {
                node.for_each_own_read(&mut |id| {
                    links.extend(is_member(id).then_some(Link::Breaks))
                });
            }
        });
        links.retain(|&link| link != Link::Passes);
        let all_are =
            |allowed: &[Link]| is_contained && links.iter().all(|link| allowed.contains(link));
        let variable = describe(self.sdfg, self.variable, "a variable");
        match links.iter().find(|link| matches!(link, Link::Folds(_))) {
            _ if all_are(&[Link::Replaces]) => Ok(None),
            Some(&fold @ Link::Folds(reducer)) if all_are(&[fold, Link::Resizes]) => {
                Ok(Some(reducer))
            }
            Some(&fold @ Link::Folds(reducer @ (Reducer::And | Reducer::Or)))
                if links.contains(&Link::ReadsBool)
                    && all_are(&[fold, Link::Resizes, Link::ReadsBool, Link::TestsNonZero]) =>
            {
                Ok(Some(reducer))
            }
            _ if all_are(&[Link::FoldsInOrder]) => Err(Refusal::OrderedSum { variable }),
            _ => Err(Refusal::CarriedScalar { variable }),
        }
    }

    fn link(&self, operation: &Operation) -> Link {
        let is_member = |id| self.members.contains(&id);
        let Some(output) = operation.assigned() else { return Link::Breaks };
        if !operation.reads(&is_member) {
            return Link::Replaces;
        }
        let mut through: Vec<bool> = Vec::new();
        for input in &operation.inputs {
            let mut reads = false;
            input.for_each_read(&mut |id| reads |= is_member(id));
            if reads && input.as_scalar().is_none() {
                return Link::Breaks;
            }
            through.push(reads);
        }
        let (own, ty) = (self.sdfg.ty(self.variable), self.sdfg.ty(output));
        let reorders = operation.flags.contains(Flags::REASSOCIATE);
        let float = |reducer| if reorders { Link::Folds(reducer) } else { Link::FoldsInOrder };
        // The order in which `fmax` takes its values shows only in the sign of a zero.
        let mut values = operation.inputs.iter().filter_map(Operand::as_scalar);
        let is_unsigned = values.any(|id| self.magnitudes.contains(&id));
        let Some(tasklet) = operation.as_tasklet() else { return Link::Breaks };
        match (tasklet, through.as_slice()) {
            (Tasklet::Select, _) if matches!(ty, Type::Vector(..)) => Link::Breaks,
            (Tasklet::Copy, _) | (Tasklet::Select, [false, true, true]) => Link::Passes,
            (Tasklet::Select, [false, _, _]) => Link::Replaces,
            (Tasklet::Cast(CastOp::Trunc), _) if *ty == Type::BOOL && *own == Type::BYTE => {
                Link::ReadsBool
            }
            (Tasklet::Compare(IntPredicate::Ne), [true, false]) if matches!(&operation.inputs[1], Operand::Constant(zero) if zero.signed() == Some(0)) => {
                Link::TestsNonZero
            }
            _ if !matches!(own, Type::Int(_) | Type::Float(_)) => Link::Breaks,
            // The low bits of a sum, product or bitwise result depend only on low bits.
            (Tasklet::Cast(CastOp::Trunc | CastOp::SExt | CastOp::ZExt), _) if ty >= own => {
                Link::Resizes
            }
            (Tasklet::Binary(BinaryOp::Sub), [true, false]) => Link::Folds(Reducer::Add),
            (Tasklet::Binary(BinaryOp::FSub), [true, false]) => float(Reducer::FAdd),
            (Tasklet::Math(MathFn::FMulAdd | MathFn::Fma), [false, false, true]) => {
                float(Reducer::FAdd)
            }
            (Tasklet::Binary(op), [true, false] | [false, true]) => {
                match Reducer::from_name(&op.name()) {
                    Some(reducer) if op.is_float() => float(reducer),
                    Some(reducer) => Link::Folds(reducer),
                    None => Link::Breaks,
                }
            }
            (Tasklet::Math(function), [true, false] | [false, true]) if ty == own => match function
            {
                MathFn::MinNum if reorders || is_unsigned => Link::Folds(Reducer::FMin),
                MathFn::MaxNum if reorders || is_unsigned => Link::Folds(Reducer::FMax),
                other => Reducer::from_name(&other.name()).map_or(Link::Breaks, Link::Folds),
            },
            _ => Link::Breaks,
        }
    }
}

/// Makes the body fit to run in pieces, and returns how to put the pieces' results together.
pub fn into_reductions(
    sdfg: &mut Sdfg,
    counted: &mut Loop,
    survivors: &[Survivor],
) -> Vec<Reduction> {
    let prepare = |Survivor { variable, chain, reducer }: &Survivor| match *reducer {
        Some(reducer) => {
            drop_wrap_promises(&mut counted.body, chain);
            Reduction::Fold { variable: *variable, reducer }
        }
        None => {
            let stamps: BTreeMap<_, _> =
                chain.iter().map(|&id| (id, sdfg.add_variable("", Type::INDEX))).collect();
            add_stamps(counted, &stamps);
            Reduction::Latest { variable: *variable, stamp: stamps[variable] }
        }
    };
    survivors.iter().map(prepare).collect()
}

/// In another order, a partial sum may overflow where the original's did not.
pub fn allow_any_order(counted: &mut Loop, survivors: &[Survivor]) {
    survivors.iter().for_each(|survivor| drop_wrap_promises(&mut counted.body, &survivor.chain));
}

fn drop_wrap_promises(body: &mut [Node], chain: &Variables) {
    visit::operations_mut(body, &mut |operation| {
        if operation.assigned().is_some_and(|id| chain.contains(&id)) {
            operation.flags.remove(Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP);
        }
    });
}

/// Follows each value along the chain with the iteration in which it was made.
fn add_stamps(counted: &mut Loop, stamps: &BTreeMap<ContainerId, ContainerId>) {
    let now = Operand::index(Expr::symbol(counted.counter));
    let stamp_of = |input: &Operand| {
        input.as_scalar().and_then(|id| stamps.get(&id)).map_or(now.clone(), |&stamp| stamp.into())
    };
    visit::nodes_mut(&mut counted.body, &mut |node| {
        let Node::Block(operations) = node else { return };
        for operation in std::mem::take(operations) {
            if let Some(&stamp) = operation.assigned().and_then(|id| stamps.get(&id)) {
                operations.push(match (operation.as_tasklet(), operation.inputs.as_slice()) {
                    (Some(Tasklet::Copy), [input]) => Operation::copy(stamp, stamp_of(input)),
                    (Some(Tasklet::Select), [flag, a, b]) if stamp_of(a) != stamp_of(b) => {
                        Operation::tasklet(
                            stamp,
                            Tasklet::Select,
                            vec![flag.clone(), stamp_of(a), stamp_of(b)],
                        )
                    }
                    (Some(Tasklet::Select), [_, a, _]) => Operation::copy(stamp, stamp_of(a)),
                    _ => Operation::copy(stamp, now.clone()),
                });
            }
            operations.push(operation);
        }
    });
}
