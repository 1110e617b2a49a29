//! The least and greatest values of the variables in subscripts, which give an indirect access a
//! range. Some follow from how the variable is computed, and an inspection finds the others.

use crate::Variables;
use crate::access::Access;
use crate::bounds::{Range, Scope, greatest};
use crate::liveness;
use docc_sdfg::{
    BinaryOp, CastOp, Constant, ContainerId, Expr, MathFn, Node, Operand, Operation, Sdfg, Tasklet,
    Type, visit,
};
use std::collections::BTreeMap;

/// A wider type's range would mostly take in the array's neighbours.
const MAX_NARROW_BITS: u32 = 8;
const MAX_STEPS: usize = 400;

#[derive(Clone)]
pub struct Span {
    /// In terms of the parameters. A pointer's are addresses.
    pub least: Expr,
    pub greatest: Expr,
    /// It holds if none of these is negative.
    pub provided: Vec<Expr>,
}

#[derive(Default)]
pub struct Spans(BTreeMap<ContainerId, Span>);

/// The variables, other than counters, that say where an access goes.
pub fn steering(access: &Access, parameters: &Variables) -> Variables {
    let mut found = Variables::new();
    access.memlet.for_each_read(&mut |id| found.extend([id]));
    with_bounds(found, &access.scope, parameters)
}

/// The symbols with each counter replaced by those of its loop's bounds, less the parameters.
fn with_bounds(mut symbols: Variables, scope: &Scope, parameters: &Variables) -> Variables {
    for range in scope.loops.iter().rev() {
        if symbols.remove(&range.counter) {
            symbols.extend(&range.start.symbols() | &range.end.symbols());
        }
    }
    &symbols - parameters
}

impl Spans {
    /// Those of `wanted` that need no inspection.
    pub fn evident(sdfg: &Sdfg, wanted: &Variables) -> Spans {
        let mut finder = Finder {
            sdfg,
            parameters: sdfg.parameters(),
            definitions: BTreeMap::new(),
            unfinished: liveness::exposed(&sdfg.body),
            provided: Vec::new(),
            steps: 0,
            narrow_bits: 0,
        };
        finder.collect(&sdfg.body, &Scope::default());
        let loops = visit::loops(&sdfg.body);
        let span = |&variable: &ContainerId| {
            (finder.steps, finder.provided) = (0, Vec::new());
            // A row's length says little by its type, and costs little to inspect.
            let is_bound = loops.iter().any(|counted| counted.bounds_mention(&|id| id == variable));
            finder.narrow_bits = if is_bound { 0 } else { MAX_NARROW_BITS };
            let (least, greatest) = finder.both(variable)?;
            Some((variable, Span { least, greatest, provided: finder.provided.clone() }))
        };
        Spans(wanted.iter().filter_map(span).collect())
    }

    pub fn has(&self, variable: ContainerId) -> bool {
        self.0.contains_key(&variable)
    }

    pub fn limits(&self, variable: ContainerId) -> Option<(Expr, Expr)> {
        self.0.get(&variable).map(|span| (span.least.clone(), span.greatest.clone()))
    }

    pub fn insert(&mut self, variable: ContainerId, least: Expr, greatest: Expr) {
        self.0.insert(variable, Span { least, greatest, provided: Vec::new() });
    }

    /// The access's scope, inside a loop for each variable that steers it.
    pub fn around(
        &self,
        access: &Access,
        parameters: &Variables,
        positive: &mut Vec<Expr>,
    ) -> Option<Scope> {
        let mut loops = Vec::new();
        for variable in steering(access, parameters) {
            let span = self.0.get(&variable)?;
            loops.push(as_loop(variable, &span.least, &span.greatest));
            positive.extend(span.provided.iter().cloned());
        }
        Some(inside(loops, &access.scope))
    }
}

fn as_loop(counter: ContainerId, least: &Expr, greatest: &Expr) -> Range {
    Range { counter, start: least.clone(), end: greatest + 1 }
}

fn inside(outer: Vec<Range>, scope: &Scope) -> Scope {
    Scope { loops: [outer, scope.loops.clone()].concat(), conditions: scope.conditions.clone() }
}

/// Whether each loop's bounds mean the same throughout it, as comparing them with subscripts needs.
pub fn bounds_stay_put(body: &[Node]) -> bool {
    visit::loops(body).into_iter().all(|counted| {
        let assigned = visit::assigned(&counted.body);
        !counted.bounds_mention(&|id| assigned.contains(&id))
    })
}

/// Whether it sets its variable to something that no defined program goes on to use as an address.
pub fn is_placeholder(operand: &Operand) -> bool {
    matches!(operand, Operand::Constant(Constant::Undefined(_) | Constant::Zero(Type::Pointer)))
}

struct Finder<'a> {
    sdfg: &'a Sdfg,
    parameters: Variables,
    definitions: BTreeMap<ContainerId, Vec<(&'a Operation, Scope)>>,
    /// Those whose limits are being worked out, or that are set elsewhere.
    unfinished: Variables,
    provided: Vec<Expr>,
    steps: usize,
    /// A type of up to this width stands for its values.
    narrow_bits: u32,
}

impl<'a> Finder<'a> {
    fn collect(&mut self, body: &'a [Node], scope: &Scope) {
        for node in body {
            match node {
                Node::Block(operations) => {
                    for (id, one) in
                        operations.iter().filter_map(|one| Some((one.assigned()?, one)))
                    {
                        self.definitions.entry(id).or_default().push((one, scope.clone()));
                    }
                }
                Node::Loop(counted) => self.collect(&counted.body, &scope.inside(counted)),
                other => other.bodies().for_each(|inner| self.collect(inner, scope)),
            }
        }
    }

    fn both(&mut self, variable: ContainerId) -> Option<(Expr, Expr)> {
        Some((-self.of_variable(variable, -1)?, self.of_variable(variable, 1)?))
    }

    /// The most that `sign` times the variable can be.
    fn of_variable(&mut self, variable: ContainerId, sign: i128) -> Option<Expr> {
        let bits = self.sdfg.ty(variable).int_bits().unwrap_or(64);
        let by_type =
            (bits <= self.narrow_bits).then(|| ((1 << (bits - 1)) - i128::from(sign > 0)).into());
        self.steps += 1;
        if self.steps > MAX_STEPS || !self.unfinished.insert(variable) {
            return by_type;
        }
        let mut limits = Vec::new();
        let found = self.gather(variable, sign, &mut Variables::new(), &mut limits);
        self.unfinished.remove(&variable);
        found.and_then(|()| greatest(limits)).or(by_type)
    }

    /// Follows copies and choices, which may go round in a circle, to where values are made.
    fn gather(
        &mut self,
        variable: ContainerId,
        sign: i128,
        seen: &mut Variables,
        limits: &mut Vec<Expr>,
    ) -> Option<()> {
        if !seen.insert(variable) {
            return Some(());
        } else if seen.len() > 1 && self.unfinished.contains(&variable) {
            return None;
        }
        for (operation, scope) in self.definitions.get(&variable)?.clone() {
            let passed = match operation.as_tasklet()? {
                Tasklet::Copy | Tasklet::Cast(CastOp::SExt) => &operation.inputs[..],
                Tasklet::Select => &operation.inputs[1..],
                _ => {
                    limits.push(self.of_operation(operation, &scope, sign)?);
                    continue;
                }
            };
            for operand in passed.iter().filter(|operand| !is_placeholder(operand)) {
                let is_set_here =
                    |id: &ContainerId| self.definitions.contains_key(id) && self.is_wide(*id);
                match operand.as_scalar().filter(is_set_here) {
                    Some(source) => self.gather(source, sign, seen, limits)?,
                    None => limits.push(self.of_operand(operand, &scope, sign)?),
                }
            }
        }
        Some(())
    }

    fn is_wide(&self, variable: ContainerId) -> bool {
        self.sdfg.ty(variable).int_bits().is_none_or(|bits| bits > self.narrow_bits)
    }

    fn of_operation(&mut self, operation: &Operation, scope: &Scope, sign: i128) -> Option<Expr> {
        let inputs = operation.inputs.as_slice();
        let up_to = |last: i128| (last >= 0).then(|| Expr::constant(last * i128::from(sign > 0)));
        let constant = || match inputs.last()? {
            Operand::Constant(value) => value.signed(),
            _ => None,
        };
        match operation.as_tasklet()? {
            Tasklet::Cast(CastOp::ZExt) => {
                let bits = self.sdfg.operand_type(&inputs[0]).int_bits()?;
                let least =
                    self.of_operand(&inputs[0], scope, -1).and_then(|most| most.as_constant());
                match least {
                    Some(..=0) => self.of_operand(&inputs[0], scope, sign),
                    _ => up_to((1 << Some(bits).filter(|&bits| bits <= self.narrow_bits)?) - 1),
                }
            }
            Tasklet::Binary(BinaryOp::And) => up_to(constant()?),
            Tasklet::Binary(BinaryOp::URem) => up_to(constant()? - 1),
            Tasklet::Math(function @ (MathFn::SMin | MathFn::SMax)) => {
                let [a, b] = [0, 1].map(|side| self.of_operand(&inputs[side], scope, sign));
                match (*function == MathFn::SMin) == (sign > 0) {
                    true => [a, b].into_iter().flatten().reduce(|a, b| a.minimum(&b)),
                    false => Some(a?.maximum(&b?)),
                }
            }
            Tasklet::Offset { scales, constant } => {
                let mut address = as_expr(&inputs[0])? + i128::from(*constant);
                for (index, &scale) in inputs[1..].iter().zip(scales) {
                    address = address + as_expr(index)? * i128::from(scale);
                }
                self.of_expr(&address, 64, scope, sign)
            }
            _ => None,
        }
    }

    fn of_operand(&mut self, operand: &Operand, scope: &Scope, sign: i128) -> Option<Expr> {
        match operand {
            Operand::Scalar(id) if !self.sdfg.ty(*id).is_symbolic() => None,
            Operand::Scalar(id) if self.definitions.contains_key(id) => self.of_variable(*id, sign),
            Operand::Symbolic(expr, bits) => self.of_expr(expr, *bits, scope, sign),
            other => self.upper(&(as_expr(other)? * sign), scope),
        }
    }

    /// For an expression that is wrapped to so many bits.
    fn of_expr(&mut self, expr: &Expr, bits: u32, scope: &Scope, sign: i128) -> Option<Expr> {
        let [wanted, opposite] = [sign, -sign].map(|sign| self.upper(&(expr * sign), scope));
        let room = Expr::constant((1 << (bits.min(62) - 1)) - 1);
        self.provided.extend([&room - wanted.as_ref()?, &room - opposite?]);
        wanted
    }

    fn upper(&mut self, expr: &Expr, scope: &Scope) -> Option<Expr> {
        let mut loops = Vec::new();
        for variable in with_bounds(expr.symbols(), scope, &self.parameters) {
            let (least, greatest) = self.both(variable)?;
            loops.push(as_loop(variable, &least, &greatest));
        }
        inside(loops, scope).upper_bound(expr, &mut self.provided)
    }
}

fn as_expr(operand: &Operand) -> Option<Expr> {
    match operand {
        Operand::Scalar(id) => Some((*id).into()),
        Operand::Constant(value) => Some(Expr::constant(value.signed()?)).filter(Expr::is_small),
        Operand::Symbolic(expr, 64) => Some(expr.clone()),
        Operand::Symbolic(..) | Operand::Memory(_) => None,
    }
}
