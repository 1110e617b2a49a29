//! Rewrites a loop's body for the iterations in which its boundary tests go the usual way.

use super::limits::Limits;
use super::sizes::Sizes;
use super::values::Integer;
use crate::Variables;
use crate::bounds::Range;
use crate::rewrite::{Renaming, substituted};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Condition, ContainerId, Expr, Label, Loop, Memlet, Node, Sdfg, Type};
use std::collections::BTreeMap;

/// What becomes of the branches that depend only on the loops around.
#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    /// A row in which one goes the other way has no interior.
    Decided,
    /// Nor has one whose index wraps round.
    Unwrapped,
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
    /// For some divisions, the prelude's variable with the result in every iteration.
    pub quotients: Renaming,
    /// The expressions whose signs the original looks at, without their constants.
    pub tests: Vec<Expr>,
    /// Some test of the counter has been decided.
    pub is_simpler: bool,
    /// Those about the row count too.
    pub decisions: usize,
    /// The tests that hold only if some inner loop is short, with its counter.
    pub(super) windows: Vec<(Expr, ContainerId)>,
}

pub(super) struct Walker<'a> {
    pub sdfg: &'a mut Sdfg,
    pub place: Place<'a>,
    pub found: Interior,
    /// All that the body sets.
    pub varying: Variables,
    /// A flag's value is 0, 1, or a flag that the prelude sets.
    pub known: BTreeMap<ContainerId, Integer>,
    /// The inner loops around this point.
    pub loops: Vec<Range>,
    /// The ranges of what has been loaded from tables.
    pub entries: Vec<Range>,
    /// The flags that branches depend on.
    pub steering: Variables,
    /// The original may not get here, if only because the interior is empty.
    pub is_conditional: bool,
}

impl Interior {
    pub fn find(sdfg: &mut Sdfg, place: Place) -> Interior {
        let counted = place.counted;
        let (body, prelude, quotients, tests, windows) = Default::default();
        let limits = Limits::new(counted.counter);
        let mut walker = Walker {
            steering: steering_flags(sdfg, &counted.body),
            sdfg,
            place,
            found: Interior {
                body,
                limits,
                prelude,
                quotients,
                tests,
                is_simpler: false,
                decisions: 0,
                windows,
            },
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
            nodes.extend(self.node(node));
            self.is_conditional |= visit::escapes(std::slice::from_ref(node));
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
        let known = self.known.clone();
        let rewritten = self.conditional(body);
        self.known = known;
        rewritten
    }

    fn conditional(&mut self, body: &[Node]) -> Vec<Node> {
        let was_conditional = std::mem::replace(&mut self.is_conditional, true);
        let rewritten = self.body(body);
        self.is_conditional = was_conditional;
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
                holds if holds == Condition::TRUE => return self.conditional(then),
                holds if holds == Condition::FALSE => return self.conditional(otherwise),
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
        let written = Range::of(inner);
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
        let body = match written == Range::of(&inner) {
            true => self.body(&inner.body),
            false => self.conditional(&inner.body),
        };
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
