//! Values that the body computes or loads, but that can be known before the loop: offsets from small
//! tables, of which the least and greatest matter, and whatever is the same in every iteration.

use super::interior::Walker;
use super::values::Integer;
use crate::bounds::{Range, Scope};
use crate::rewrite::Renaming;
use docc_sdfg::{
    BinaryOp, Builder, Condition, Constant, ContainerId, Effects, Expr, IntPredicate, Loop, Memlet,
    Node, Operand, Operation, Tasklet, Type, visit,
};

/// All that some nodes write, if that is known.
pub fn stores(body: &[Node]) -> Option<Vec<Memlet>> {
    let operations = visit::operations(body);
    let is_known = |op: &&Operation| matches!(op.effects(), Effects::None | Effects::FloatFlags);
    let written = operations.iter().filter_map(|operation| operation.written().cloned());
    operations.iter().all(is_known).then(|| written.collect())
}

pub fn is_division(operation: &Operation) -> bool {
    matches!(operation.as_tasklet(), Some(Tasklet::Binary(op)) if op.is_integer_division())
}

/// Adds the prelude of a loop from `start` to `end`. If that is empty, it loads nothing and divides
/// by 1. A branch around a division would keep LLVM from taking it out of the loops around.
pub fn emit_prelude(builder: &mut Builder, prelude: Vec<Node>, start: &Expr, end: &Expr) {
    for node in prelude {
        let Node::Block(operations) = node else {
            builder.when(Condition::less(start, end), |builder| builder.push(node));
            continue;
        };
        for mut operation in operations {
            if is_division(&operation) {
                let bounds = [start, end].map(|bound| Operand::index(bound.clone())).into();
                let runs = builder.compute(Type::BOOL, Tasklet::Compare(IntPredicate::Slt), bounds);
                let ty = builder.sdfg().operand_type(&operation.inputs[1]);
                let one = Operand::Constant(Constant::Bits(ty.clone(), 1));
                let inputs = vec![runs.into(), operation.inputs[1].clone(), one];
                operation.inputs[1] = builder.compute(ty, Tasklet::Select, inputs).into();
            }
            builder.push(operation);
        }
    }
}

/// The original body, with the prelude's results in the place of its own divisions.
pub fn without_divisions(body: &[Node], quotients: &Renaming) -> Vec<Node> {
    let (once, mut body) = (visit::assigned_once(body), body.to_vec());
    visit::operations_mut(&mut body, &mut |operation| {
        let output = operation.assigned().filter(|id| once.contains(id));
        if let Some((&output, &known)) = output.and_then(|id| quotients.get_key_value(&id)) {
            *operation = Operation::copy(output, known).at(operation.location);
        }
    });
    body
}

impl Walker<'_> {
    /// Repeats before the loop an operation on values that never change.
    pub(super) fn hoist(&mut self, operation: &Operation, ty: &Type) -> Option<Integer> {
        let tasklet = operation.as_tasklet()?.clone();
        let is_never_empty = |it: &Range| (&it.end - &it.start).as_constant() > Some(0);
        let is_certain = !self.is_conditional
            && self.found.decisions == 0
            && self.loops.iter().all(is_never_empty);
        let is_safe = match (&tasklet, operation.inputs.as_slice()) {
            (Tasklet::Binary(op), [_, divisor]) if op.is_integer_division() => {
                is_certain
                    || matches!(divisor, Operand::Constant(value) if value.signed() > Some(0))
            }
            (other, _) => {
                matches!(other, Tasklet::Binary(_) | Tasklet::Math(_) | Tasklet::Compare(_))
            }
        };
        let fixed = |input: &Operand| {
            let value = self.integer(input).filter(|value| value.needs.is_empty())?;
            let bits = self.sdfg.operand_type(input).int_bits()?;
            self.is_fixed(&value.expr).then_some(Operand::Symbolic(value.expr, bits))
        };
        let inputs = operation.inputs.iter().map(fixed).collect::<Option<_>>()?;
        let copy = is_safe.then(|| self.sdfg.add_variable("", ty.clone()))?;
        if is_certain && is_division(operation) {
            self.found.quotients.insert(operation.assigned()?, copy);
        }
        self.found.prelude.push(Operation::tasklet(copy, tasklet, inputs).into());
        Some(Integer::exactly(copy.into()))
    }

    /// A choice that stays put, between indices a fixed distance apart, is an offset.
    pub(super) fn fixed_choice(&mut self, operation: &Operation) -> Option<Integer> {
        let (Tasklet::Select, [flag, a, b]) = (operation.as_tasklet()?, &operation.inputs[..])
        else {
            return None;
        };
        let flag = self.known.get(&flag.as_scalar()?)?.expr.as_symbol()?;
        let (a, b) = (self.integer(a)?, self.integer(b)?);
        let gap = Some(&a.expr - &b.expr).filter(|gap| self.is_fixed(gap))?;
        let offset = self.sdfg.add_variable("", Type::INDEX);
        let inputs = vec![flag.into(), Operand::index(gap), Operand::index(0.into())];
        self.found.prelude.push(Operation::tasklet(offset, Tasklet::Select, inputs).into());
        Some(a.combine(&b, &b.expr + offset))
    }

    /// For a size that is already required to be positive.
    pub(super) fn require_power_of_two(&mut self, size: &Expr) -> Option<()> {
        let shared = self.sdfg.add_variable("", Type::INDEX);
        let inputs = vec![Operand::index(size.clone()), Operand::index(size - 1)];
        let and = Operation::tasklet(shared, Tasklet::Binary(BinaryOp::And), inputs);
        self.found.prelude.push(and.into());
        self.found.limits.add(self.sdfg, vec![-Expr::symbol(shared)])
    }

    /// A variable for what a load yields, if all that it can yield may be looked at before the loop.
    pub(super) fn table_entry(
        &mut self,
        operation: &Operation,
        is_as_written: bool,
    ) -> Option<ContainerId> {
        let (loaded, from) = operation.as_load()?;
        let scope = Scope { loops: self.loops.clone(), conditions: Vec::new() };
        let varies =
            |id| id == self.counter() || self.varying.contains(&id) && !scope.is_counter(id);
        let is_unwritten = self.sdfg.containers[from.base].object.constant
            || self.place.stores?.iter().all(|store| self.sdfg.classes_differ(from, store));
        if operation.reads(&varies)
            || self.loops.iter().any(|it| it.start.mentions(&varies) || it.end.mentions(&varies))
            || !from.is_ordinary()
            || !is_unwritten
            || (self.is_conditional || !is_as_written) && !self.is_constant_throughout(from, &scope)
        {
            return None;
        }
        let entry = self.sdfg.add_twin(loaded);
        let [least, greatest] =
            ["least", "greatest"].map(|it| self.sdfg.add_variable(it, Type::INDEX));
        let set = |id, value: Expr| Operation::copy(id, Operand::index(value));
        let look = vec![
            Operation::load(entry, from.clone()),
            set(least, Expr::symbol(least).minimum(&entry.into())),
            set(greatest, Expr::symbol(greatest).maximum(&entry.into())),
        ];
        let around =
            |body, Range { counter, start, end }| Loop::new(counter, start, end, vec![body]).into();
        let scan = self.loops.iter().cloned().rev().fold(Node::Block(look), around);
        // A bare block would run even if the loop is empty.
        let scan = Node::Sequence { label: self.sdfg.add_label(), body: vec![scan] };
        // Offsets lie on both sides of zero, or near enough.
        self.found
            .prelude
            .extend([Node::Block(vec![set(least, 0.into()), set(greatest, 0.into())]), scan]);
        self.entries.push(Range {
            counter: entry,
            start: least.into(),
            end: Expr::symbol(greatest) + 1,
        });
        self.varying.insert(entry);
        Some(entry)
    }

    /// Whether the load stays inside a constant table, whether or not the original gets to it.
    fn is_constant_throughout(&self, from: &Memlet, scope: &Scope) -> bool {
        let (start, object) = (from.subset.start(), self.sdfg.containers[from.base].object);
        let mut positive = Vec::new();
        let first = scope.lower_bound(&start, &mut positive).and_then(|it| it.as_constant());
        let end = scope.upper_bound(&(start + &from.subset.bytes), &mut positive);
        let end = end.and_then(|it| it.as_constant());
        object.constant
            && positive.is_empty()
            && first
                .zip(end)
                .is_some_and(|(first, end)| first >= 0 && end <= object.readable_bytes.into())
    }
}
