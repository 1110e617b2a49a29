//! `if (a[i] < a[best]) best = i` loads its key again in each iteration. This keeps it in a variable.

use super::coalesce::coalesce;
use super::memory::Memory;
use crate::bounds::Scope;
use crate::{Variables, scalars};
use docc_sdfg::{
    Condition, ContainerId, Expr, Loop, Memlet, Node, Operand, Operation, Place, Reason, Sdfg,
    Tasklet, visit,
};

/// The load of the first key, and the loop that follows it. The guard sees that this is not empty.
pub fn carry_key(
    sdfg: &mut Sdfg,
    root: &Loop,
    live_after: &Variables,
) -> Option<(Operation, Loop)> {
    let [Node::Block(_)] = root.body.as_slice() else { return None };
    let (carried, memory) = (scalars::carried(root), Memory::new(sdfg, &root.body)?);
    let root = coalesce(root, &carried, live_after);
    let (operations, once) = (visit::operations(&root.body), visit::assigned_once(&root.body));
    let definition = |id: ContainerId| {
        let at = operations.iter().position(|one| one.assigned() == Some(id))?;
        (once.contains(&id) && !carried.contains(&id)).then_some(at)
    };
    let variant = &visit::assigned(&root.body) | &[root.counter].into();

    let (update, best, flag, chosen) = operations.iter().enumerate().find_map(|(at, one)| {
        let best = one.assigned().filter(|id| carried.contains(id) && once.contains(id))?;
        let (Tasklet::Select, [flag, a, b]) = (one.as_tasklet()?, one.inputs.as_slice()) else {
            return None;
        };
        let chosen = [a, b].iter().position(|arm| arm.as_scalar() != Some(best))?;
        ([b, a][chosen].as_scalar() == Some(best)).then_some((at, best, flag, 1 + chosen))
    })?;
    let compare = operations[definition(flag.as_scalar()?)?];
    let loads = compare.inputs.iter().map(|input| definition(input.as_scalar()?));
    let mut loads = <[usize; 2]>::try_from(loads.collect::<Option<Vec<_>>>()?).ok()?;
    loads.sort_by_key(|&at| operations[at].reads(&|id| id == best));
    let ((candidate, from), (old, again)) =
        (operations[loads[0]].as_load()?, operations[loads[1]].as_load()?);

    let place = operations[definition(operations[update].inputs[chosen].as_scalar()?)?];
    let (place, bits) = value(place)?;
    let whole = |id| value(operations[definition(id)?]).filter(|one| one.1 == 64).map(|one| one.0);
    let place = place.substitute_with(&whole);
    let address = |memlet: &Memlet| memlet.subset.start() + memlet.base;
    let is_same = address(again).substitute(best, &place) == address(from)
        && again.ty == from.ty
        && !address(again).mentions(&|id| id != best && variant.contains(&id))
        && !place.mentions(&|id| id != root.counter && variant.contains(&id))
        && [from, again].iter().all(|memlet| memory.area(memlet).is_none());
    is_same.then_some(())?;
    let (scope, mut provided) = (Scope::default().inside(&root), Vec::new());
    for sign in [-1, 1].into_iter().filter(|_| bits < 64) {
        let furthest = scope.upper_bound(&(&place * sign), &mut provided)?;
        provided.push(-furthest + ((1 << (bits - 1)) - 1));
    }
    sdfg.assume(Reason::NoWrap, Condition::all(provided.into_iter().map(Condition::non_negative)));
    sdfg.assume(Reason::NotEmpty, Condition::less(&root.start, &root.end));

    let key = sdfg.add_twin(old);
    let mut body: Vec<Operation> = operations.iter().copied().cloned().collect();
    let mut inputs = vec![flag.clone(), key.into(), key.into()];
    inputs[chosen] = candidate.into();
    body[loads[1]] = Operation::copy(old, key);
    body.insert(update, Operation::tasklet(key, Tasklet::Select, inputs));
    let first = Operation { output: Some(Place::Scalar(key)), ..operations[loads[1]].clone() };
    Some((first, root.around(vec![Node::Block(body)])))
}

/// The index or address that an operation yields, and the bits to which that is wrapped.
fn value(operation: &Operation) -> Option<(Expr, u32)> {
    let whole = |operand: &Operand| match operand {
        Operand::Scalar(id) => Some(Expr::symbol(*id)),
        Operand::Symbolic(expr, 64) => Some(expr.clone()),
        _ => None,
    };
    match (operation.as_tasklet()?, operation.inputs.as_slice()) {
        (Tasklet::Copy, [Operand::Symbolic(expr, bits @ 2..=64)]) => Some((expr.clone(), *bits)),
        (Tasklet::Offset { scales, constant }, [base, indices @ ..]) => {
            let mut address = whole(base)? + i128::from(*constant);
            for (index, &scale) in indices.iter().zip(scales) {
                address = address + whole(index)? * i128::from(scale);
            }
            Some((address, 64))
        }
        _ => None,
    }
}
