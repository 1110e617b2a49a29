//! The tree of control flow.

use crate::tasklet::plain_enum;
use crate::{Condition, ContainerId, Expr, LocationId, Operand, Operation};
use cranelift_entity::entity_impl;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Names an enclosing `Sequence` or `While`. Prints as `label3`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Label(u32);
entity_impl!(Label, "label");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub enum Node {
    Block(Vec<Operation>),
    /// Runs its body once; a `Break` leaves it early.
    Sequence {
        label: Label,
        body: Vec<Node>,
    },
    /// A `For`, `Map` or `Reduce`. No jump leaves one.
    Loop(Loop),
    /// Repeats its body until a jump leaves it.
    While {
        label: Label,
        body: Vec<Node>,
        location: Option<LocationId>,
    },
    IfElse {
        condition: Condition,
        then: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Break(Label),
    Continue(Label),
    Return(Vec<Operand>),
}

/// Runs its body for each `counter` from `start` up to, and not including, `end`. The bounds are
/// evaluated once, and the counter has no value afterwards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Loop {
    pub kind: LoopKind,
    pub counter: ContainerId,
    pub start: Expr,
    pub end: Expr,
    pub body: Vec<Node>,
    pub location: Option<LocationId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum LoopKind {
    /// Iterations run in order.
    For,
    /// Iterations are independent. Each variable that the body sets is private to an iteration.
    Map(Schedule),
    /// A map, except for the variables that it reduces.
    Reduce(Vec<Reduction>, Schedule),
}

/// How a map's iterations are to run. Its kind selects a dispatcher, which reads the settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub kind: String,
    pub settings: BTreeMap<String, serde_json::Value>,
}

impl Schedule {
    /// In order, on the thread that reaches the loop.
    pub const SEQUENTIAL: &str = "sequential";
    const UNEVEN: &str = "uneven";
    const BY_RECORDS: &str = "by_records";

    pub fn new(kind: &str) -> Schedule {
        Schedule { kind: kind.into(), settings: BTreeMap::new() }
    }

    pub fn sequential() -> Schedule {
        Schedule::new(Schedule::SEQUENTIAL)
    }

    /// Sequential so far, and some iterations take much longer than others.
    pub fn uneven() -> Schedule {
        Schedule {
            settings: [(Schedule::UNEVEN.into(), true.into())].into(),
            ..Schedule::sequential()
        }
    }

    /// Sequential, and vectors are better filled from within one iteration than from several.
    pub fn by_records() -> Schedule {
        Schedule {
            settings: [(Schedule::BY_RECORDS.into(), true.into())].into(),
            ..Schedule::sequential()
        }
    }

    pub fn is_by_records(&self) -> bool {
        self.settings.contains_key(Schedule::BY_RECORDS)
    }

    pub fn is_uneven(&self) -> bool {
        self.settings.contains_key(Schedule::UNEVEN)
    }

    pub fn is_sequential(&self) -> bool {
        self.kind == Schedule::SEQUENTIAL
    }
}

plain_enum!(Reducer { Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax, FAdd, FMul, FMin, FMax });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub enum Reduction {
    /// The body folds values into `variable`, in any order.
    Fold { variable: ContainerId, reducer: Reducer },
    /// The last iteration to set `variable` wins. Whenever it does, the body sets `stamp` to the
    /// counter. The stamp means nothing outside the loop.
    Latest { variable: ContainerId, stamp: ContainerId },
}

impl Reduction {
    pub fn variables(&self) -> Vec<ContainerId> {
        match *self {
            Reduction::Fold { variable, .. } => vec![variable],
            Reduction::Latest { variable, stamp } => vec![variable, stamp],
        }
    }
}

impl Loop {
    pub fn new(counter: ContainerId, start: Expr, end: Expr, body: Vec<Node>) -> Loop {
        Loop { kind: LoopKind::For, counter, start, end, body, location: None }
    }

    /// The same loop around another body.
    pub fn around(&self, body: Vec<Node>) -> Loop {
        Loop {
            kind: self.kind.clone(),
            counter: self.counter,
            start: self.start.clone(),
            end: self.end.clone(),
            body,
            location: self.location,
        }
    }

    /// The number of iterations, where that is positive.
    pub fn extent(&self) -> Expr {
        &self.end - &self.start
    }

    pub fn bounds_mention(&self, wanted: &impl Fn(ContainerId) -> bool) -> bool {
        self.start.mentions(wanted) || self.end.mentions(wanted)
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        match &self.kind {
            LoopKind::For => None,
            LoopKind::Map(schedule) | LoopKind::Reduce(_, schedule) => Some(schedule),
        }
    }

    pub fn reductions(&self) -> &[Reduction] {
        match &self.kind {
            LoopKind::Reduce(reductions, _) => reductions,
            _ => &[],
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.kind, LoopKind::Map(_))
    }

    /// The loop that is this one's whole body.
    pub fn only_child(&self) -> Option<&Loop> {
        match self.body.as_slice() {
            [Node::Loop(inner)] => Some(inner),
            _ => None,
        }
    }
}

impl Node {
    pub fn when(condition: Condition, then: Vec<Node>) -> Node {
        Node::IfElse { condition, then, otherwise: Vec::new() }
    }

    pub fn as_loop(&self) -> Option<&Loop> {
        match self {
            Node::Loop(counted) => Some(counted),
            _ => None,
        }
    }

    pub fn is_jump(&self) -> bool {
        matches!(self, Node::Break(_) | Node::Continue(_) | Node::Return(_))
    }

    pub fn bodies(&self) -> impl Iterator<Item = &Vec<Node>> {
        let (first, second) = match self {
            Node::Sequence { body, .. } | Node::While { body, .. } => (Some(body), None),
            Node::Loop(counted) => (Some(&counted.body), None),
            Node::IfElse { then, otherwise, .. } => (Some(then), Some(otherwise)),
            Node::Block(_) | Node::Break(_) | Node::Continue(_) | Node::Return(_) => (None, None),
        };
        first.into_iter().chain(second)
    }

    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Vec<Node>> {
        let (first, second) = match self {
            Node::Sequence { body, .. } | Node::While { body, .. } => (Some(body), None),
            Node::Loop(counted) => (Some(&mut counted.body), None),
            Node::IfElse { then, otherwise, .. } => (Some(then), Some(otherwise)),
            Node::Block(_) | Node::Break(_) | Node::Continue(_) | Node::Return(_) => (None, None),
        };
        first.into_iter().chain(second)
    }

    /// Visits the containers that the node reads, leaving out its children.
    pub fn for_each_own_read(&self, visit: &mut impl FnMut(ContainerId)) {
        match self {
            Node::Block(operations) => operations.iter().for_each(|op| op.for_each_read(visit)),
            Node::Loop(counted) => {
                counted.start.for_each_symbol(visit);
                counted.end.for_each_symbol(visit);
            }
            Node::IfElse { condition, .. } => condition.for_each_read(visit),
            Node::Return(values) => values.iter().for_each(|value| value.for_each_read(visit)),
            Node::Sequence { .. } | Node::While { .. } | Node::Break(_) | Node::Continue(_) => {}
        }
    }
}

impl From<Loop> for Node {
    fn from(counted: Loop) -> Node {
        Node::Loop(counted)
    }
}

impl From<Operation> for Node {
    fn from(operation: Operation) -> Node {
        Node::Block(vec![operation])
    }
}
