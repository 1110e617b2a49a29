//! Rewrites a loop's body for the iterations in which its boundary tests go the usual way.

use super::limits::Limits;
use super::sizes::Sizes;
use super::values::Integer;
use crate::Variables;
use crate::bounds::{Range, Scope};
use crate::rewrite::substituted;
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Atom, Condition, ContainerId, Expr, Label, Loop, Memlet, Node, Sdfg, Type};
use std::collections::BTreeMap;

const MAX_TESTS: usize = 48;

/// What becomes of the branches that depend only on the loops around.
#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    /// A row in which one goes the other way has no interior.
    Decided,
    Tested,
}

pub struct Place<'a> {
    pub counted: &'a Loop,
    pub stores: Option<&'a [Memlet]>,
    pub sizes: &'a Sizes,
    pub rows: Rows,
}

#[derive(Clone)]
pub struct Interior {
    pub body: Vec<Node>,
    pub limits: Limits,
    /// Computes what the body and the limits read besides.
    pub prelude: Vec<Node>,
    /// The expressions whose signs the original looks at, without their constants.
    pub tests: Vec<Expr>,
    /// Some test of the counter has been decided.
    pub is_simpler: bool,
    /// The tests that hold only if some inner loop is short, with its counter.
    windows: Vec<(Expr, ContainerId)>,
}

pub(super) struct Walker<'a> {
    pub sdfg: &'a mut Sdfg,
    pub place: Place<'a>,
    pub found: Interior,
    /// All that the body sets.
    pub varying: Variables,
    /// A flag's value is 0 or 1.
    pub known: BTreeMap<ContainerId, Integer>,
    /// The inner loops around this point.
    pub loops: Vec<Range>,
    /// The ranges of what has been loaded from tables.
    pub entries: Vec<Range>,
    /// The flags that branches depend on.
    pub steering: Variables,
    /// Some iterations may not get here.
    pub is_conditional: bool,
}

impl Interior {
    pub fn find(sdfg: &mut Sdfg, place: Place) -> Interior {
        let counted = place.counted;
        let (body, prelude, tests, windows) = Default::default();
        let limits = Limits::new(counted.counter);
        let mut walker = Walker {
            steering: steering_flags(sdfg, &counted.body),
            sdfg,
            place,
            found: Interior { body, limits, prelude, tests, is_simpler: false, windows },
            varying: visit::assigned(&counted.body),
            known: BTreeMap::new(),
            loops: Vec::new(),
            entries: Vec::new(),
            is_conditional: false,
        };
        let body = walker.body(&counted.body);
        Interior { body, ..walker.found }
    }

    /// Whether each inner loop that was taken to be short moves a window over some array. In
    /// `if (j < i)` it more likely goes through a triangle.
    pub fn slides_its_windows(&self, counter: ContainerId) -> bool {
        let operations = visit::operations(&self.body);
        self.windows.iter().all(|(test, inner)| {
            let slopes = |expr: &Expr| expr.slope(counter).zip(expr.slope(*inner));
            operations.iter().flat_map(|operation| operation.memlets()).any(|memlet| {
                let both = slopes(test).zip(slopes(&memlet.subset.start()));
                both.is_some_and(|((a, b), (c, d))| !c.is_zero() && a * d == b * c)
            })
        })
    }
}

fn steering_flags(sdfg: &Sdfg, body: &[Node]) -> Variables {
    let mut flags = Variables::new();
    visit::nodes(body, &mut |node| {
        if let Node::IfElse { condition, .. } = node {
            condition.for_each_read(&mut |id| flags.extend([id]));
        }
    });
    for operation in visit::operations(body).into_iter().rev() {
        if operation.assigned().is_some_and(|id| flags.contains(&id) && *sdfg.ty(id) == Type::BOOL)
        {
            operation.for_each_read(&mut |id| flags.extend([id]));
        }
    }
    flags
}

impl Walker<'_> {
    pub fn counter(&self) -> ContainerId {
        self.place.counted.counter
    }

    /// Whether it is the same throughout the loop.
    pub fn is_fixed(&self, expr: &Expr) -> bool {
        !expr.mentions(&|id| id == self.counter() || self.varying.contains(&id))
    }

    fn body(&mut self, body: &[Node]) -> Vec<Node> {
        let (was_conditional, mut nodes) = (self.is_conditional, Vec::new());
        for node in body {
            let rewritten = self.node(node);
            self.is_conditional |= visit::escapes(&rewritten);
            nodes.extend(rewritten);
            if nodes.last().is_some_and(Node::is_jump) {
                break;
            }
        }
        self.is_conditional = was_conditional;
        join_blocks(nodes)
    }

    fn forget(&mut self, body: &[Node]) {
        let assigned = visit::assigned(body);
        self.known.retain(|id, _| !assigned.contains(id));
    }

    /// Rewrites code that may not run, and keeps nothing that it learns there.
    fn aside(&mut self, body: &[Node]) -> Vec<Node> {
        let saved = (self.known.clone(), std::mem::replace(&mut self.is_conditional, true));
        let rewritten = self.body(body);
        (self.known, self.is_conditional) = saved;
        rewritten
    }

    fn node(&mut self, node: &Node) -> Vec<Node> {
        vec![match node {
            Node::Block(all) => Node::Block(all.iter().flat_map(|op| self.operation(op)).collect()),
            Node::Sequence { label, body } => {
                let mut body = self.body(body);
                if body.last() == Some(&Node::Break(*label)) {
                    body.pop();
                }
                if !visit::jumps_to(&body, *label) {
                    return body;
                }
                self.forget(&body);
                return as_branches(*label, body);
            }
            Node::While { label, body, location } => {
                self.forget(body);
                Node::While { label: *label, body: self.aside(body), location: *location }
            }
            Node::Loop(inner) => self.inner_loop(inner).into(),
            Node::IfElse { condition, then, otherwise } => match self.condition(condition) {
                holds if holds == Condition::TRUE => return self.body(then),
                holds if holds == Condition::FALSE => return self.body(otherwise),
                condition => {
                    let (then, otherwise) = (self.aside(then), self.aside(otherwise));
                    self.forget(&then);
                    self.forget(&otherwise);
                    Node::IfElse { condition, then, otherwise }
                }
            },
            Node::Break(_) | Node::Continue(_) | Node::Return(_) => node.clone(),
        }]
    }

    fn inner_loop(&mut self, inner: &Loop) -> Loop {
        let (start, end) = (self.settle(&inner.start), self.settle(&inner.end));
        let mut inner = Loop { start, end, ..inner.clone() };
        // A window that moves with the counter becomes one of offsets from it.
        let slope = inner.start.slope(self.counter()).filter(|slope| !slope.is_zero());
        if let Some(slope) =
            slope.filter(|slope| inner.end.slope(self.counter()).as_ref() == Some(slope))
            && self.is_fixed(&slope)
            && inner.reductions().is_empty()
        {
            let shift = slope * self.counter();
            inner.body = substituted(&inner.body, inner.counter, &(&shift + inner.counter));
            (inner.start, inner.end) = (&inner.start - &shift, &inner.end - &shift);
        }
        self.forget(&inner.body);
        self.loops.push(Range::of(&inner));
        let body = self.body(&inner.body);
        self.loops.pop();
        self.forget(&inner.body);
        inner.around(body)
    }

    /// What remains to be tested.
    fn condition(&mut self, condition: &Condition) -> Condition {
        let known = |holds| if holds { Condition::TRUE } else { Condition::FALSE };
        match condition {
            Condition::Flag(id) => self.flag(&(*id).into()).map_or(condition.clone(), known),
            Condition::NonNegative(expr) => {
                let expr = self.settle(expr);
                self.sign(&expr, &[], true).map_or(Condition::non_negative(expr), known)
            }
            Condition::Zero(expr) => {
                let expr = self.settle(expr);
                self.is_zero(&expr, &[], true).map_or(Condition::zero(expr), known)
            }
            Condition::Not(inner) => self.condition(inner).negate(),
            Condition::All(parts) => {
                Condition::all(parts.iter().map(|part| self.condition(part)).collect::<Vec<_>>())
            }
            Condition::Any(parts) => {
                Condition::any(parts.iter().map(|part| self.condition(part)).collect::<Vec<_>>())
            }
        }
    }

    /// The expression with what is known of its variables, and without extrema of the counter.
    pub fn settle(&mut self, expr: &Expr) -> Expr {
        let mut terms = Expr::default();
        for (monomial, coefficient) in expr.terms() {
            let mut product = Expr::constant(*coefficient);
            for atom in monomial {
                product = product * self.settle_atom(atom);
                if !product.is_small() {
                    return expr.clone();
                }
            }
            terms = terms + product;
        }
        if terms.is_small() { terms } else { expr.clone() }
    }

    fn settle_atom(&mut self, atom: &Atom) -> Expr {
        match atom {
            Atom::Symbol(id) => {
                let value = self
                    .signed(&(*id).into())
                    .filter(|value| value.expr.uses(self.counter()) || value.needs.is_empty());
                let value = value.filter(|value| self.require(&value.needs).is_some());
                value.map_or((*id).into(), |value| value.expr)
            }
            Atom::FloorDiv(a, b) => self.settle(a).floor_div(&self.settle(b)),
            Atom::Min(a, b) | Atom::Max(a, b) => {
                let (a, b, is_max) =
                    (self.settle(a), self.settle(b), matches!(atom, Atom::Max(..)));
                match self.is_greater(&a, &b, &[]) {
                    Some(is_greater) if is_greater == is_max => a,
                    Some(_) => b,
                    None if is_max => a.maximum(&b),
                    None => a.minimum(&b),
                }
            }
        }
    }

    /// Where they are equal, either answer will do.
    pub fn is_greater(&mut self, a: &Expr, b: &Expr, needs: &[Expr]) -> Option<bool> {
        let gap = a - b;
        self.choose(&gap, [gap.clone(), -&gap], needs, false)
    }

    /// Whether it is at least zero in the interior, which is made to fit the answer.
    pub fn sign(&mut self, expr: &Expr, needs: &[Expr], is_branch: bool) -> Option<bool> {
        self.choose(expr, [expr.clone(), -expr - 1], needs, is_branch)
    }

    pub fn is_zero(&mut self, expr: &Expr, needs: &[Expr], is_branch: bool) -> Option<bool> {
        self.choose(expr, [expr - 1, -expr - 1], needs, is_branch).map(|_| false)
    }

    /// Requires the likelier of two limits, and says whether that is the first.
    fn choose(
        &mut self,
        test: &Expr,
        sides: [Expr; 2],
        needs: &[Expr],
        is_branch: bool,
    ) -> Option<bool> {
        let is_own = test.uses(self.counter());
        let is_of_row = is_branch
            && self.place.rows == Rows::Decided
            && test.mentions(&|id| self.place.sizes.is_outer_counter(id));
        (is_own && self.place.sizes.may_be_boundary(test) || !is_own && is_of_row).then_some(())?;
        let shape = test - test.constant_term();
        if !self.found.tests.contains(&shape) && self.found.tests.len() < MAX_TESTS {
            self.found.tests.push(shape);
        }
        let holds = self.place.sizes.typical(test) >= 0.0;
        self.require(&[needs, &[sides[usize::from(!holds)].clone()]].concat())?;
        self.note_decision(test);
        Some(holds)
    }

    pub fn note_decision(&mut self, test: &Expr) {
        if test.uses(self.counter()) {
            self.found.is_simpler = true;
            let is_open = |range: &&Range| {
                test.uses(range.counter) && (&range.end - &range.start).as_constant().is_none()
            };
            let open = self.loops.iter().filter(is_open);
            self.found.windows.extend(open.map(|range| (test.clone(), range.counter)));
        }
    }

    /// Narrows the interior to where none of these is ever negative, if that leaves most of the loop.
    pub fn require(&mut self, all: &[Expr]) -> Option<()> {
        if all.is_empty() {
            return Some(());
        }
        let loops = [self.entries.clone(), self.loops.clone()].concat();
        let scope = Scope { loops, conditions: Vec::new() };
        let mut limits = Vec::new();
        for expr in all {
            let least = scope.lower_bound(expr, &mut limits)?;
            limits.push(least);
        }
        let is_usable = |limit: &Expr| {
            !limit.mentions(&|id| self.varying.contains(&id))
                && self.place.sizes.is_mostly_non_negative(limit)
        };
        let is_closed =
            |expr: &Expr| !expr.mentions(&|id| self.varying.contains(&id) && !scope.is_counter(id));
        (all.iter().all(is_closed) && limits.iter().all(is_usable)).then_some(())?;
        self.found.limits.add(self.sdfg, limits)
    }
}

/// `if (c) { a; break } b` as `if (c) a else b`, where that leaves no jump to the label.
fn as_branches(label: Label, body: Vec<Node>) -> Vec<Node> {
    fn rewrite(label: Label, body: &[Node]) -> Option<Vec<Node>> {
        let jumps = |node: &Node| visit::jumps_to(std::slice::from_ref(node), label);
        let Some(index) = body.iter().position(jumps) else { return Some(body.to_vec()) };
        let (before, after) = (&body[..index], &body[index + 1..]);
        let Node::IfElse { condition, then, otherwise } = &body[index] else {
            return (body[index] == Node::Break(label)).then(|| before.to_vec());
        };
        let leaves = |arm: &[Node]| arm.last() == Some(&Node::Break(label));
        (after.is_empty() || leaves(then) || leaves(otherwise)).then_some(())?;
        let arm = |arm: &[Node]| rewrite(label, &join_blocks([arm, after].concat()));
        let (condition, then, otherwise) = (condition.clone(), arm(then)?, arm(otherwise)?);
        Some([before, &[Node::IfElse { condition, then, otherwise }]].concat())
    }
    rewrite(label, &body).unwrap_or_else(|| vec![Node::Sequence { label, body }])
}
