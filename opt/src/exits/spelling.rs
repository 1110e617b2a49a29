//! Before raising, spells out each exit's test as subscripts, which raising then evaluates.
//!
//! A mark's inputs become its flag, whether it is a bounds check, and these pretended loads:
//! - its place: a value that raising moves to the guard, among the loads that it moves there;
//! - minus its flag, which is a parameter if the flag is invariant;
//! - for a comparison of integers, margins. The exit does not fire if none is negative.

use super::{has_exits, is_exit};
use docc_sdfg::{
    BinaryOp, Builder, CastOp, Constant, ContainerId, Expr, IntPredicate, Memlet, Operand,
    Operation, Sdfg, Storage, Tasklet, Type, visit,
};
use std::collections::BTreeMap;

/// How far `&&`, `||` and `!` are taken apart.
const MAX_DEPTH: usize = 6;
/// A larger limit, such as a container's `max_size()`, is checked as if it were this.
const MAX_LIMIT: i128 = 1 << 40;

/// A mark as this leaves it.
pub struct Spelt<'a> {
    pub flag: &'a Operand,
    pub is_bounds_check: bool,
    pub place: &'a Expr,
    pub unset: &'a Expr,
    pub margins: Vec<&'a Expr>,
}

impl<'a> Spelt<'a> {
    pub fn of(mark: &'a Operation) -> Option<Spelt<'a>> {
        let [flag, Operand::Constant(is_unsigned), ..] = mark.inputs.as_slice() else {
            return None;
        };
        let mut offsets = mark.loaded().map(|memlet| &memlet.subset.offset);
        Some(Spelt {
            flag,
            is_bounds_check: is_unsigned.signed() != Some(0),
            place: offsets.next().filter(|_| is_exit(mark))?,
            unset: offsets.next()?,
            margins: offsets.collect(),
        })
    }
}

type Definitions = BTreeMap<ContainerId, Operation>;

pub fn spell_out_tests(sdfg: &mut Sdfg) {
    if !has_exits(sdfg) {
        return;
    }
    let once = visit::assigned_once(&sdfg.body);
    let definitions: Definitions = visit::operations(&sdfg.body)
        .into_iter()
        .filter_map(|one| Some((one.assigned().filter(|id| once.contains(id))?, one.clone())))
        .collect();
    let nowhere = sdfg.add_container("", Type::Pointer, Storage::Stack { bytes: 1, align: 1 });
    let (mut body, mut count) = (std::mem::take(&mut sdfg.body), 0);
    visit::replace_operations(sdfg, &mut body, &mut |builder, mark| {
        let flag = mark.inputs.first().and_then(Operand::as_scalar).filter(|_| is_exit(&mark));
        let Some(flag) = flag else { return builder.push(mark) };
        for (flag, fires_if) in alternatives(&definitions, flag, true, MAX_DEPTH) {
            count += 1;
            let is_number = |input| matches!(builder.sdfg().operand_type(input), Type::Int(2..=64));
            let test = definitions.get(&flag).filter(|test| test.inputs.iter().all(is_number));
            let compared = test.and_then(|test| margins(test, fires_if));
            let (is_unsigned, margins) = compared.unwrap_or_default();
            let flag = match fires_if {
                true => flag,
                false => builder.compute(
                    Type::BOOL,
                    Tasklet::Binary(BinaryOp::Xor),
                    vec![flag.into(), Operand::Constant(Constant::int(1, 1))],
                ),
            };
            let number = Operand::Constant(Constant::int(64, count));
            let place = index(builder, Tasklet::Freeze, number);
            let unset = -index(builder, Tasklet::Cast(CastOp::ZExt), flag.into());
            let at = |offset| Operand::Memory(Memlet::plain(nowhere, offset, Type::BYTE));
            let kind = Operand::Constant(Constant::int(1, is_unsigned.into()));
            let spelt = [place, unset].into_iter().chain(margins).map(at);
            let inputs = [flag.into(), kind].into_iter().chain(spelt).collect();
            builder.push(Operation { inputs, ..mark.clone() });
        }
    });
    sdfg.body = body;
}

fn index(builder: &mut Builder, tasklet: Tasklet, input: Operand) -> Expr {
    builder.compute(Type::INDEX, tasklet, vec![input]).into()
}

/// Flags, each with a value. `flag` has the `wanted` value just if one of them has its own.
fn alternatives(
    definitions: &Definitions,
    flag: ContainerId,
    wanted: bool,
    depth: usize,
) -> Vec<(ContainerId, bool)> {
    use Operand::{Constant, Scalar};
    let whole = vec![(flag, wanted)];
    let Some(definition) = definitions.get(&flag).filter(|_| depth > 0) else { return whole };
    let part = |id: &ContainerId, wanted| alternatives(definitions, *id, wanted, depth - 1);
    let is = |bit: &docc_sdfg::Constant, value| bit.signed().is_some_and(|n| (n != 0) == value);
    let both = |a, b| [part(a, wanted), part(b, wanted)].concat();
    match (definition.as_tasklet(), definition.inputs.as_slice(), wanted) {
        (Some(Tasklet::Copy), [Constant(bit)], _) if is(bit, !wanted) => Vec::new(),
        (Some(Tasklet::Binary(BinaryOp::Xor)), [Scalar(a), Constant(bit)], _) if is(bit, true) => {
            part(a, !wanted)
        }
        (Some(Tasklet::Binary(BinaryOp::Or)), [Scalar(a), Scalar(b)], true)
        | (Some(Tasklet::Binary(BinaryOp::And)), [Scalar(a), Scalar(b)], false) => both(a, b),
        (Some(Tasklet::Select), [Scalar(a), Constant(bit), Scalar(b)], true)
        | (Some(Tasklet::Select), [Scalar(a), Scalar(b), Constant(bit)], false)
            if is(bit, wanted) =>
        {
            both(a, b)
        }
        _ => whole,
    }
}

/// Whether it compares without sign, and its margins.
fn margins(test: &Operation, fires_if: bool) -> Option<(bool, Vec<Expr>)> {
    use IntPredicate::*;
    let Tasklet::Compare(predicate) = test.as_tasklet()? else { return None };
    let number = |operand: &Operand| match operand {
        Operand::Scalar(id) => Some(Expr::symbol(*id)),
        Operand::Constant(value) => value.signed().map(Expr::constant),
        _ => None,
    };
    let (a, b) = (number(&test.inputs[0])?, number(&test.inputs[1])?);
    let (low, high, gap) = match (predicate, fires_if) {
        (Eq, false) | (Ne, true) => return Some((false, vec![&a - &b, b - a])),
        (Eq, true) | (Ne, false) => return None,
        (Slt | Ult, false) | (Sge | Uge, true) => (a, b, 1),
        (Sle | Ule, false) | (Sgt | Ugt, true) => (a, b, 0),
        (Sgt | Ugt, false) | (Sle | Ule, true) => (b, a, 1),
        (Sge | Uge, false) | (Slt | Ult, true) => (b, a, 0),
    };
    let high = high.as_constant().map_or(high, |limit| limit.min(MAX_LIMIT).into());
    let (margin, is_unsigned) = (high - &low - gap, matches!(predicate, Ult | Ule | Ugt | Uge));
    let margins: Vec<Expr> = [margin].into_iter().chain(is_unsigned.then_some(low)).collect();
    margins.iter().all(Expr::is_small).then_some((is_unsigned, margins))
}
