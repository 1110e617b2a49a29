//! Checks the invariants that every consumer of an SDFG relies on:
//!
//! - every container and location that is mentioned exists, and inline chains end;
//! - only variables are assigned, and never a running loop's counter or a value of the guard;
//! - the guard and the work estimate read only what is known by then;
//! - symbols are integers or pointers, flags are one bit, bases are pointers, counters are indices;
//! - a tasklet has the number and types of edges that it needs;
//! - a jump names an enclosing label, continues only a `While`, and leaves no counted loop;
//! - a `Return` matches the results, and a body with results ends in one;
//! - the tree is at most `MAX_DEPTH` deep.

use crate::{
    Assumption, Atom, CastOp, Condition, Constant, ContainerId, Expr, Label, LocationId, Loop,
    Memlet, Node, Operand, Operation, OperationKind, Place, Sdfg, Storage, Tasklet, Type,
};
use std::collections::BTreeSet;

pub const MAX_DEPTH: usize = 200;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum VerifyError {
    #[error("{0} is not declared")]
    UnknownContainer(ContainerId),
    #[error("{0} is not declared, or is inlined into a later location")]
    BadLocation(LocationId),
    #[error("{0} cannot be assigned here")]
    NotAssignable(ContainerId),
    #[error("{0} is read before the body starts, but has no value by then")]
    NotAParameter(ContainerId),
    #[error("{0} must be {1}")]
    WrongType(ContainerId, &'static str),
    #[error("`{0}` has the wrong number or types of edges")]
    BadOperation(String),
    #[error("a coefficient of `{0}` does not fit in 64 bits")]
    HugeCoefficient(String),
    #[error("{0} cannot be jumped to from here")]
    BadJump(Label),
    #[error("a return does not match the results, or is missing, or is inside a counted loop")]
    BadReturn,
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}

type Checked = Result<(), VerifyError>;

fn require(holds: bool, error: impl FnOnce() -> VerifyError) -> Checked {
    if holds { Ok(()) } else { Err(error()) }
}

enum Enclosing {
    Sequence(Label),
    While(Label),
    Counted,
    Branch,
    /// Whatever is around a view.
    Unseen,
}

struct Verifier<'a> {
    sdfg: &'a Sdfg,
    enclosing: Vec<Enclosing>,
    /// Values of the guard, and the counters of the enclosing loops.
    fixed: BTreeSet<ContainerId>,
}

pub fn verify(sdfg: &Sdfg) -> Checked {
    let mut verifier = Verifier { sdfg, enclosing: Vec::new(), fixed: BTreeSet::new() };
    verifier.declarations()?;
    verifier.guard()?;
    verifier.body(&sdfg.body)?;
    require(sdfg.results.is_empty() || !falls_through(&sdfg.body), || VerifyError::BadReturn)
}

/// Checks an SDFG whose body is part of another: jumps may leave it, and it need not return.
pub fn verify_view(view: &Sdfg) -> Checked {
    let mut verifier = Verifier { sdfg: view, enclosing: Vec::new(), fixed: BTreeSet::new() };
    verifier.enclosing.push(Enclosing::Unseen);
    verifier.declarations()?;
    verifier.guard()?;
    verifier.body(&view.body)
}

fn falls_through(body: &[Node]) -> bool {
    let is_left = |body: &[Node], label: Label| {
        crate::visit::any_node(body, &|node| *node == Node::Break(label))
    };
    body.iter().all(|node| match node {
        Node::IfElse { then, otherwise, .. } => falls_through(then) || falls_through(otherwise),
        Node::Sequence { label, body } => falls_through(body) || is_left(body, *label),
        Node::While { label, body, .. } => is_left(body, *label),
        other => !other.is_jump(),
    })
}

impl Verifier<'_> {
    fn declarations(&self) -> Checked {
        for (id, location) in &self.sdfg.locations {
            require(location.inlined_at.is_none_or(|at| at < id), || VerifyError::BadLocation(id))?;
        }
        self.location(self.sdfg.location)?;
        for (id, container) in &self.sdfg.containers {
            match container.storage {
                Storage::Argument | Storage::Variable => {}
                Storage::Workers => self.typed(id, "an index", |ty| *ty == Type::INDEX)?,
                _ => self.typed(id, "a pointer", |ty| *ty == Type::Pointer)?,
            }
        }
        self.sdfg.distinct_objects.iter().try_for_each(|(a, b)| {
            self.declared(a)?;
            self.declared(b)
        })
    }

    fn guard(&mut self) -> Checked {
        for assumption in &self.sdfg.assumptions {
            let mut reads = Vec::new();
            assumption.for_each_read(&mut |id| reads.push(id));
            reads.into_iter().try_for_each(|id| self.parameter(id))?;
            match assumption {
                Assumption::Holds { condition, .. } => self.condition(condition)?,
                Assumption::Invariant { when, operation } => {
                    self.condition(when)?;
                    self.operation(operation)?;
                }
                Assumption::Disjoint { first, second, .. } => {
                    for extent in [first, second] {
                        self.typed(extent.base, "a pointer", |ty| *ty == Type::Pointer)?;
                        self.expr(&extent.begin)?;
                        self.expr(&extent.end)?;
                    }
                }
                Assumption::Known { flag, .. } => {
                    self.condition(&Condition::Flag(*flag))?;
                    self.assignable(*flag)?;
                }
            }
            self.fixed.extend(assumption.assigned());
        }
        self.sdfg.work.iter().try_for_each(|expr| {
            self.expr(expr)?;
            expr.symbols().into_iter().try_for_each(|id| self.parameter(id))
        })
    }

    fn parameter(&self, id: ContainerId) -> Checked {
        self.declared(id)?;
        let given = matches!(self.sdfg.storage(id), Storage::Argument | Storage::Global { .. });
        require(given || self.fixed.contains(&id), || VerifyError::NotAParameter(id))
    }

    fn declared(&self, id: ContainerId) -> Checked {
        require(self.sdfg.containers.is_valid(id), || VerifyError::UnknownContainer(id))
    }

    fn typed(&self, id: ContainerId, what: &'static str, fits: impl Fn(&Type) -> bool) -> Checked {
        self.declared(id)?;
        require(fits(self.sdfg.ty(id)), || VerifyError::WrongType(id, what))
    }

    fn assignable(&self, id: ContainerId) -> Checked {
        self.declared(id)?;
        let free = *self.sdfg.storage(id) == Storage::Variable && !self.fixed.contains(&id);
        require(free, || VerifyError::NotAssignable(id))
    }

    fn location(&self, location: Option<LocationId>) -> Checked {
        location.map_or(Ok(()), |id| {
            require(self.sdfg.locations.is_valid(id), || VerifyError::BadLocation(id))
        })
    }

    fn expr(&self, expr: &Expr) -> Checked {
        for (monomial, coefficient) in expr.terms() {
            let fits = i64::try_from(*coefficient).is_ok();
            require(fits, || VerifyError::HugeCoefficient(expr.to_string()))?;
            for atom in monomial {
                match atom {
                    Atom::Symbol(id) => self.typed(*id, "a symbol", Type::is_symbolic)?,
                    Atom::Min(a, b) | Atom::Max(a, b) | Atom::FloorDiv(a, b) => {
                        self.expr(a)?;
                        self.expr(b)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn condition(&self, condition: &Condition) -> Checked {
        let mut leaves = Vec::new();
        condition.for_each_leaf(&mut |leaf| leaves.push(leaf));
        leaves.into_iter().try_for_each(|leaf| match leaf {
            Condition::Flag(id) => self.typed(*id, "one bit", |ty| *ty == Type::BOOL),
            Condition::NonNegative(expr) | Condition::Zero(expr) => self.expr(expr),
            _ => Ok(()),
        })
    }

    fn memlet(&self, memlet: &Memlet) -> Checked {
        self.typed(memlet.base, "a pointer", |ty| *ty == Type::Pointer)?;
        memlet.subset.exprs().try_for_each(|expr| self.expr(expr))
    }

    fn operand(&self, operand: &Operand) -> Result<Type, VerifyError> {
        match operand {
            Operand::Scalar(id) => self.declared(*id)?,
            Operand::Memory(memlet) => self.memlet(memlet)?,
            Operand::Symbolic(expr, _) => self.expr(expr)?,
            Operand::Constant(_) => {}
        }
        Ok(self.sdfg.operand_type(operand))
    }

    fn operation(&self, operation: &Operation) -> Checked {
        self.location(operation.location)?;
        let inputs: Vec<Type> =
            operation.inputs.iter().map(|input| self.operand(input)).collect::<Result<_, _>>()?;
        let output = match &operation.output {
            Some(Place::Scalar(id)) => Some(self.assignable(*id).map(|()| self.sdfg.ty(*id))?),
            Some(Place::Memory(memlet)) => Some(self.memlet(memlet).map(|()| &memlet.ty)?),
            None => None,
        };
        let fits = match &operation.kind {
            OperationKind::Tasklet(tasklet) => {
                inputs.len() == tasklet.arity()
                    && output.is_some_and(|output| tasklet_fits(tasklet, &inputs, output))
            }
            OperationKind::Fresh => operation.written().is_some_and(|memlet| {
                matches!(self.sdfg.storage(memlet.base), Storage::Stack { .. })
            }),
            OperationKind::Call(_) | OperationKind::Library(_) | OperationKind::Atomic(_) => true,
        };
        let well_formed = operation.memlets().all(|memlet| memlet.align.is_power_of_two())
            && operation.inputs.iter().all(|input| match input {
                Operand::Constant(constant) => constant_fits(constant),
                _ => true,
            });
        require(fits && well_formed, || VerifyError::BadOperation(operation.to_string()))
    }

    fn body(&mut self, body: &[Node]) -> Checked {
        require(self.enclosing.len() <= MAX_DEPTH, || VerifyError::TooDeep)?;
        body.iter().try_for_each(|node| self.node(node))
    }

    fn inside(&mut self, enclosing: Enclosing, body: &[Node]) -> Checked {
        self.enclosing.push(enclosing);
        self.body(body)?;
        self.enclosing.pop();
        Ok(())
    }

    fn counted(&mut self, counted: &Loop) -> Checked {
        self.location(counted.location)?;
        self.typed(counted.counter, "an index", |ty| *ty == Type::INDEX)?;
        self.assignable(counted.counter)?;
        self.expr(&counted.start)?;
        self.expr(&counted.end)?;
        let mut reduced = counted.reductions().iter().flat_map(|reduction| reduction.variables());
        reduced.try_for_each(|id| self.assignable(id))?;
        self.fixed.insert(counted.counter);
        self.inside(Enclosing::Counted, &counted.body)?;
        self.fixed.remove(&counted.counter);
        Ok(())
    }

    fn jump(&self, label: Label, accepts: impl Fn(&Enclosing) -> bool) -> Checked {
        let mut reachable =
            self.enclosing.iter().rev().take_while(|outer| !matches!(outer, Enclosing::Counted));
        let is_target = |outer| accepts(outer) || matches!(outer, &Enclosing::Unseen);
        require(reachable.any(is_target), || VerifyError::BadJump(label))
    }

    fn node(&mut self, node: &Node) -> Checked {
        match node {
            Node::Block(operations) => operations.iter().try_for_each(|op| self.operation(op)),
            Node::Sequence { label, body } => self.inside(Enclosing::Sequence(*label), body),
            Node::While { label, body, location } => {
                self.location(*location)?;
                self.inside(Enclosing::While(*label), body)
            }
            Node::Loop(counted) => self.counted(counted),
            Node::IfElse { condition, then, otherwise } => {
                self.condition(condition)?;
                self.inside(Enclosing::Branch, then)?;
                self.inside(Enclosing::Branch, otherwise)
            }
            Node::Break(to) => self.jump(*to, |outer| {
                matches!(outer, Enclosing::Sequence(label) | Enclosing::While(label) if label == to)
            }),
            Node::Continue(to) => {
                self.jump(*to, |outer| matches!(outer, Enclosing::While(label) if label == to))
            }
            Node::Return(values) => {
                let types: Vec<Type> =
                    values.iter().map(|value| self.operand(value)).collect::<Result<_, _>>()?;
                let free = !self.enclosing.iter().any(|outer| matches!(outer, Enclosing::Counted));
                require(free && types == self.sdfg.results, || VerifyError::BadReturn)
            }
        }
    }
}

fn constant_fits(constant: &Constant) -> bool {
    match constant {
        Constant::Bits(ty, _) => matches!(ty, Type::Int(1..=128) | Type::Float(_)),
        Constant::Zero(_) | Constant::Undefined(_) => true,
        Constant::Aggregate(ty, elements) => {
            let all_are = |wanted: &Type| elements.iter().all(|element| element.ty() == wanted);
            elements.iter().all(constant_fits)
                && match ty {
                    Type::Vector(lane, count) => elements.len() == *count as usize && all_are(lane),
                    Type::Array(item, count) => elements.len() as u64 == *count && all_are(item),
                    Type::Struct { fields, .. } => elements.iter().map(Constant::ty).eq(fields),
                    _ => false,
                }
        }
    }
}

fn tasklet_fits(tasklet: &Tasklet, inputs: &[Type], output: &Type) -> bool {
    let is_float = |ty: &Type| matches!(ty.lane(), Type::Float(_));
    let is_int = |ty: &Type| matches!(ty.lane(), Type::Int(_));
    let uniform = inputs.iter().all(|input| input == output);
    let field = |aggregate: &Type, index: u32| match aggregate {
        Type::Struct { fields, .. } => fields.get(index as usize).cloned(),
        Type::Array(item, count) => (u64::from(index) < *count).then(|| (**item).clone()),
        _ => None,
    };
    let first = &inputs[0];
    match tasklet {
        Tasklet::Copy | Tasklet::Freeze | Tasklet::Math(_) => uniform,
        Tasklet::FNeg => uniform && is_float(output),
        Tasklet::Binary(op) => {
            uniform && if op.is_float() { is_float(output) } else { is_int(output) }
        }
        Tasklet::Compare(_) => {
            *first == inputs[1] && !is_float(first) && *output.lane() == Type::BOOL
        }
        Tasklet::CompareFloat(_) => {
            *first == inputs[1] && is_float(first) && *output.lane() == Type::BOOL
        }
        Tasklet::Cast(cast) => match (cast, first.lane(), output.lane()) {
            (CastOp::Trunc, Type::Int(from), Type::Int(to)) => from > to,
            (CastOp::ZExt | CastOp::SExt, Type::Int(from), Type::Int(to)) => from < to,
            (CastOp::FpTrunc | CastOp::FpExt, Type::Float(_), Type::Float(_))
            | (CastOp::FpToSi | CastOp::FpToUi, Type::Float(_), Type::Int(_))
            | (CastOp::SiToFp | CastOp::UiToFp, Type::Int(_), Type::Float(_))
            | (CastOp::PtrToInt, Type::Pointer, Type::Int(_))
            | (CastOp::IntToPtr, Type::Int(_), Type::Pointer)
            | (CastOp::BitCast, ..) => true,
            _ => false,
        },
        Tasklet::Select => {
            let per_lane =
                matches!(output, Type::Vector(_, lanes) if *first == Type::BOOL.vector(*lanes));
            (*first == Type::BOOL || per_lane) && inputs[1..].iter().all(|ty| ty == output)
        }
        Tasklet::Offset { .. } => {
            *first == Type::Pointer
                && *output == Type::Pointer
                && inputs[1..].iter().all(|index| matches!(index, Type::Int(_)))
        }
        Tasklet::Broadcast => matches!(output, Type::Vector(lane, _) if **lane == *first),
        Tasklet::ExtractLane => first.lane() == output && is_int(&inputs[1]),
        Tasklet::InsertLane => first == output && *first.lane() == inputs[1] && is_int(&inputs[2]),
        Tasklet::Shuffle(lanes) => {
            *first == inputs[1] && *output == first.lane().vector(lanes.len() as u32)
        }
        Tasklet::ExtractField(index) => field(first, *index).as_ref() == Some(output),
        Tasklet::InsertField(index) => {
            first == output && field(first, *index).as_ref() == Some(&inputs[1])
        }
    }
}
