//! Loops over the segments of a compressed array: `for i { for e in start[i] .. start[i + 1] }`.
//! If the starts never fall, the segments are distinct, and together they are one range.

use crate::rewrite::substituted;
use crate::{Variables, scalars};
use docc_sdfg::{
    BinaryOp, Builder, CastOp, Condition, Constant, ContainerId, Expr, IntPredicate, Loop, Memlet,
    Node, Operand, Operation, Sdfg, Tasklet, Type, visit,
};

/// Where a segment begins, in terms of the outer loop's counter.
#[derive(Clone, PartialEq)]
pub struct Starts(Memlet);

impl Starts {
    /// If `inner` goes through the segment of each iteration of `outer`, in whose body it stands.
    pub fn of(outer: &Loop, inner: &Loop) -> Option<Starts> {
        let (start, end) = (loaded(outer, &inner.start)?, loaded(outer, &inner.end)?);
        let variant = visit::assigned(&outer.body);
        let is_variant = |id| variant.contains(&id);
        let starts = Starts(start.clone());
        let next = starts.at(outer, &(Expr::symbol(outer.counter) + 1));
        let is_chained = (next.base, &next.subset, &next.ty) == (end.base, &end.subset, &end.ty);
        (is_chained && !is_variant(start.base) && !start.subset.mentions(&is_variant))
            .then_some(starts)
    }

    fn at(&self, outer: &Loop, iteration: &Expr) -> Memlet {
        let mut memlet = self.0.clone();
        memlet
            .subset
            .exprs_mut()
            .for_each(|expr| *expr = expr.substitute(outer.counter, iteration));
        memlet
    }

    /// Adds code that leaves in a new variable 1 if some segment ends before it begins, and else 0.
    pub fn find_fall(&self, builder: &mut Builder, outer: &Loop) -> ContainerId {
        let ty = self.0.ty.clone();
        let falls = builder.sdfg().add_variable("", ty.clone());
        builder.push(Operation::copy(falls, Operand::Constant(Constant::Zero(ty.clone()))));
        let body = Builder::nodes(builder.sdfg(), |builder| {
            let [start, end] = [0, 1]
                .map(|step| builder.load(self.at(outer, &(Expr::symbol(outer.counter) + step))));
            let here = builder.compute(
                Type::BOOL,
                Tasklet::Compare(IntPredicate::Slt),
                vec![end.into(), start.into()],
            );
            let here = builder.compute(ty, Tasklet::Cast(CastOp::ZExt), vec![here.into()]);
            builder.push(Operation::tasklet(
                falls,
                Tasklet::Binary(BinaryOp::Or),
                vec![falls.into(), here.into()],
            ));
        });
        builder.push(Loop::new(outer.counter, outer.start.clone(), outer.end.clone(), body));
        falls
    }
}

/// The load that every iteration begins with, and that is all there is to this bound.
fn loaded<'a>(outer: &'a Loop, bound: &Expr) -> Option<&'a Memlet> {
    let variable = bound.as_symbol().filter(|id| visit::assigned_once(&outer.body).contains(id))?;
    let blocks = outer.body.iter().take_while(|node| !visit::escapes(std::slice::from_ref(node)));
    let certain =
        blocks.filter_map(|node| if let Node::Block(all) = node { Some(all) } else { None });
    let (_, from) =
        certain.flatten().filter_map(Operation::as_load).find(|load| load.0 == variable)?;
    Some(from).filter(|from| from.ty.int_bits().is_some())
}

/// Makes one long loop of each such nest that only folds values into `extremes`, as short segments
/// leave vectors empty.
pub fn joined(sdfg: &mut Sdfg, body: Vec<Node>, extremes: &Variables) -> Vec<Node> {
    Builder::nodes(sdfg, |builder| {
        for mut node in body {
            match node.as_loop().and_then(|outer| Some((outer, only_segment(outer, extremes)?))) {
                Some((outer, (inner, starts))) => {
                    let falls = starts.find_fall(builder, outer);
                    let is_one = Condition::all([
                        Condition::zero(falls.into()),
                        Condition::less(&outer.start, &outer.end),
                    ]);
                    let whole = |builder: &mut Builder| {
                        let [start, end] = [&outer.start, &outer.end]
                            .map(|at| builder.load(starts.at(outer, at)).into());
                        let counter = builder.sdfg().add_twin(inner.counter);
                        let body = substituted(&inner.body, inner.counter, &counter.into());
                        builder.push(Loop::new(counter, start, end, body));
                    };
                    builder.if_else(is_one, whole, |builder| builder.push(outer.clone()));
                }
                None => {
                    if let Node::IfElse { then, .. } = &mut node {
                        *then = joined(builder.sdfg(), std::mem::take(then), extremes);
                    }
                    builder.push(node);
                }
            }
        }
    })
}

fn only_segment<'a>(outer: &'a Loop, extremes: &Variables) -> Option<(&'a Loop, Starts)> {
    let [bounds @ Node::Block(_), Node::Loop(inner)] = outer.body.as_slice() else { return None };
    let mut own = visit::assigned(std::slice::from_ref(bounds));
    own.insert(outer.counter);
    let is_alone = own.is_disjoint(&visit::read(&inner.body))
        && own.is_disjoint(extremes)
        && scalars::carried(outer).is_subset(extremes)
        && visit::operations(&outer.body).iter().all(|operation| operation.written().is_none());
    Some((inner, Starts::of(outer, inner).filter(|_| is_alone)?))
}
