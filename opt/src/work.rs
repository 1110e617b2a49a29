//! Estimates how long code takes as clang compiles it. The unit is one operation on one 8-byte
//! lane of a vectorised loop: about a twelfth of a nanosecond.

use crate::bounds::LARGE;
use crate::{Variables, scalars};
use docc_sdfg::{
    BinaryOp, ContainerId, Effects, Expr, Loop, MathFn, Memlet, Node, Operation, OperationKind,
    Sdfg, Tasklet, Type, visit,
};

/// How many times dearer an operation is outside a vectorised loop.
const SCALAR: i128 = 3;
/// How many times cheaper it is in a deep nest that goes over the same data again and again.
const CACHED: i128 = 3;
/// For loops whose length is not known on entry.
const ASSUMED_ITERATIONS: i128 = 16;

/// In terms of the region's parameters. It keeps only the leading terms, to be cheap to evaluate.
pub fn estimate(sdfg: &Sdfg, body: &[Node]) -> Expr {
    let mut known = sdfg.parameters();
    let total = Estimator { sdfg, known: &mut known, around: Vec::new() }.body(body);
    let is_outgrown = |(monomial, coefficient): &(Vec<_>, i128)| {
        total.terms().iter().any(|(larger, scale)| {
            larger.len() > monomial.len()
                && coefficient.abs() <= scale.abs().saturating_mul(32)
                && Expr::term(larger.clone(), 1)
                    .divide(&Expr::term(monomial.clone(), 1))
                    .1
                    .is_zero()
        })
    };
    Expr::from_terms(total.terms().iter().filter(|term| !is_outgrown(term)).cloned())
}

/// How many operations run if unknown loops are long, for comparing the pieces of one region.
pub fn typical(body: &[Node]) -> f64 {
    typical_by(body, &Variables::new(), &|_| 1.0)
}

/// The same, with memory counted by its bytes. That compares an inspection with the loop that it is for.
pub fn effort(body: &[Node]) -> f64 {
    /// An access at a computed place also wastes some of its cache line.
    const INDIRECT: f64 = 8.0;
    let computed: Variables =
        visit::operations(body).into_iter().filter_map(Operation::assigned).collect();
    let of_memlet = |memlet: &Memlet| {
        let is_indirect = memlet.subset.mentions(&|id| computed.contains(&id));
        memlet.ty.bytes().unwrap_or(8) as f64 + if is_indirect { INDIRECT } else { 0.0 }
    };
    typical_by(body, &computed, &|operation| match operation.as_tasklet() {
        Some(Tasklet::Copy | Tasklet::Freeze) => operation.memlets().map(of_memlet).sum(),
        _ => weight(operation) as f64,
    })
    .max(1.0)
}

/// A loop whose bounds are `computed` is a sparse row, and short.
fn typical_by(body: &[Node], computed: &Variables, cost: &impl Fn(&Operation) -> f64) -> f64 {
    let of_node = |node: &Node| {
        let once: f64 = node.bodies().map(|inner| typical_by(inner, computed, cost)).sum();
        match node {
            Node::Block(operations) => operations.iter().map(cost).sum(),
            Node::Loop(counted) if counted.bounds_mention(&|id| computed.contains(&id)) => {
                once * ASSUMED_ITERATIONS as f64
            }
            Node::Loop(counted) => {
                once * counted.extent().as_constant().unwrap_or(1000).max(1) as f64
            }
            Node::While { .. } => once * ASSUMED_ITERATIONS as f64,
            _ => once,
        }
    };
    body.iter().map(of_node).sum()
}

/// Whether some iterations may take much longer than others.
pub fn is_uneven(counted: &Loop) -> bool {
    let counters: Variables =
        visit::loops(&counted.body).iter().map(|inner| inner.counter).collect();
    let mut variant = &visit::assigned(&counted.body) - &counters;
    variant.insert(counted.counter);
    visit::any_node(&counted.body, &|node| match node {
        Node::Loop(inner) => inner.extent().mentions(&|id| variant.contains(&id)),
        Node::IfElse { then, otherwise, .. } => visit::has_loop(then) || visit::has_loop(otherwise),
        Node::While { .. } => true,
        _ => false,
    })
}

struct Estimator<'a> {
    sdfg: &'a Sdfg,
    /// The parameters, and the counters that will be replaced by their averages.
    known: &'a mut Variables,
    /// The counters of the loops around this point.
    around: Vec<ContainerId>,
}

impl Estimator<'_> {
    fn body(&mut self, body: &[Node]) -> Expr {
        let total = body.iter().fold(Expr::default(), |sum, node| sum + self.node(node));
        if total.is_small() { total } else { LARGE.into() }
    }

    fn node(&mut self, node: &Node) -> Expr {
        match node {
            Node::Block(operations) => {
                (operations.iter().map(weight).sum::<i128>() * SCALAR).into()
            }
            Node::Loop(counted) => self.counted(counted),
            Node::While { body, .. } => self.body(body) * ASSUMED_ITERATIONS,
            other => other.bodies().fold(Expr::default(), |sum, body| sum + self.body(body)),
        }
    }

    fn counted(&mut self, counted: &Loop) -> Expr {
        if counted.bounds_mention(&|id| !self.known.contains(&id)) {
            return self.body(&counted.body) * ASSUMED_ITERATIONS;
        }
        self.known.insert(counted.counter);
        let vectorised = self.vectorised(counted);
        self.around.push(counted.counter);
        let each = vectorised.map_or_else(|| self.body(&counted.body), Expr::constant);
        self.around.pop();
        self.known.remove(&counted.counter);
        let middle = (&counted.start + &counted.end).floor_div(&2.into());
        let each = if each.degree() <= 2 {
            each.substitute(counted.counter, &middle)
        } else {
            each.substitute(counted.counter, &counted.end)
        };
        if each.is_small() { each * counted.extent() } else { LARGE.into() }
    }

    /// The cost of an iteration of a loop that clang is likely to vectorise.
    fn vectorised(&self, counted: &Loop) -> Option<i128> {
        let [Node::Block(operations)] = counted.body.as_slice() else { return None };
        let is_float = |id: &_| matches!(self.sdfg.ty(*id), Type::Float(_));
        let memlets = || operations.iter().flat_map(Operation::memlets);
        if scalars::carried(counted).iter().any(is_float)
            || operations.iter().any(|operation| operation.effects() != Effects::None)
            || crate::access::stride_cost(&counted.body, counted.counter) > 0
        {
            return None;
        }
        let widest = memlets().filter_map(|memlet| memlet.ty.bytes()).max().unwrap_or(8).min(8);
        let uses = |memlet: &Memlet, counter| memlet.subset.mentions(&|id| id == counter);
        let is_cached = self.around.len() >= 2
            && memlets().all(|memlet| {
                self.around.iter().any(|&outer| !uses(memlet, outer))
                    || !uses(memlet, counted.counter)
            });
        let cost = operations.iter().map(weight).sum::<i128>() * i128::from(widest) / 8;
        Some((cost / if is_cached { CACHED } else { 1 }).max(1))
    }
}

fn weight(operation: &Operation) -> i128 {
    match &operation.kind {
        OperationKind::Tasklet(Tasklet::Copy) => operation.memlets().count() as i128,
        OperationKind::Tasklet(Tasklet::Binary(op)) if op.is_integer_division() => 4,
        OperationKind::Tasklet(Tasklet::Binary(BinaryOp::FDiv) | Tasklet::Math(MathFn::Sqrt)) => 4,
        OperationKind::Tasklet(_) => 1,
        OperationKind::Call(call) if call.effects == Effects::Errno => 15,
        OperationKind::Call(_) => 2,
        OperationKind::Library(_) => {
            let bytes = operation.written().and_then(|memlet| memlet.subset.bytes.as_constant());
            bytes.map_or(32, |bytes| (bytes / 16).clamp(1, 1 << 30))
        }
        OperationKind::Atomic(_) => 8,
        OperationKind::Fresh => 0,
    }
}
