//! Checks expressions, conditions, edges and operations against the SDFG's declarations.

use super::error::{Checked, Named, VerifyError, at_most, brief, require};
use super::{Verifier, atomics, calls, tasklets, values};
use crate::limits::MAX_EXPR_SIZE;
use crate::{
    Atom, Atomic, AttributeValue, Call, Callee, Condition, Expr, Flags, MathFn, Memlet, Operand,
    Operation, OperationKind, Place, Storage, Subset, Tasklet, Type,
};
use std::borrow::Cow;
use std::collections::BTreeSet;

fn within_size(size: usize, what: &str) -> Checked {
    at_most(size as u64, MAX_EXPR_SIZE as u64, "terms and atoms", || what.into())
}

impl Verifier<'_> {
    pub(super) fn expr(&self, expr: &Expr) -> Checked {
        self.expr_at(expr, self.depth())
    }

    fn expr_at(&self, expr: &Expr, depth: usize) -> Checked {
        self.atoms(expr, depth)?;
        within_size(expr.size(), "an expression")?;
        require(expr.has_word_coefficients(), || VerifyError::HugeCoefficient(brief(expr)))
    }

    fn atoms(&self, expr: &Expr, depth: usize) -> Checked {
        values::shallow(depth)?;
        let mut atoms = expr.terms().iter().flat_map(|(monomial, _)| monomial);
        atoms.try_for_each(|atom| match atom {
            Atom::Symbol(id) => self.typed(*id, "a symbol", Type::is_symbolic),
            Atom::Min(a, b) | Atom::Max(a, b) | Atom::FloorDiv(a, b) => {
                self.atoms(a, depth + 1)?;
                self.atoms(b, depth + 1)
            }
        })
    }

    pub(super) fn condition(&self, condition: &Condition) -> Checked {
        self.condition_at(condition, self.depth())
    }

    fn condition_at(&self, condition: &Condition, depth: usize) -> Checked {
        values::shallow(depth)?;
        match condition {
            Condition::Flag(id) => self.typed(*id, "one bit", |ty| *ty == Type::BOOL),
            Condition::NonNegative(expr) | Condition::Zero(expr) => self.expr_at(expr, depth),
            Condition::Not(inner) => self.condition_at(inner, depth + 1),
            Condition::All(parts) | Condition::Any(parts) => {
                parts.iter().try_for_each(|part| self.condition_at(part, depth + 1))
            }
        }
    }

    fn memlet(&self, memlet: &Memlet) -> Checked {
        self.pointer(memlet.base)?;
        values::value_type(&memlet.ty, self.depth())?;
        memlet.class.iter().try_for_each(|&class| self.class(class))?;
        memlet.subset.exprs().try_for_each(|expr| self.expr(expr))?;
        start(&memlet.subset)
    }

    pub(super) fn operand<'a>(&'a self, operand: &'a Operand) -> Checked<Cow<'a, Type>> {
        Ok(Cow::Borrowed(match operand {
            Operand::Scalar(id) => self.declared(*id).map(|()| self.sdfg.ty(*id))?,
            Operand::Memory(memlet) => self.memlet(memlet).map(|()| &memlet.ty)?,
            Operand::Constant(constant) => {
                values::value_type(constant.ty(), self.depth())?;
                values::constant(constant).map(|()| constant.ty())?
            }
            Operand::Symbolic(expr, bits) => {
                values::value_type(&Type::Int(*bits), 0)?;
                return self.expr(expr).map(|()| Cow::Owned(Type::Int(*bits)));
            }
        }))
    }

    pub(super) fn operation(&self, operation: &Operation) -> Checked {
        self.location(operation.location)?;
        let inputs: Vec<Cow<Type>> =
            operation.inputs.iter().map(|input| self.operand(input)).collect::<Checked<_>>()?;
        let inputs: Vec<&Type> = inputs.iter().map(Cow::as_ref).collect();
        let output = match &operation.output {
            Some(Place::Scalar(id)) => Some(self.assignable(*id).map(|()| self.sdfg.ty(*id))?),
            Some(Place::Memory(memlet)) => Some(self.memlet(memlet).map(|()| &memlet.ty)?),
            None => None,
        };
        let malformed = |why: &str| VerifyError::Malformed(self.describe(operation), why.into());
        let bad_edges = || VerifyError::BadOperation(self.describe(operation));
        match &operation.kind {
            OperationKind::Tasklet(tasklet) => {
                let fits = output.is_some_and(|output| tasklets::fits(tasklet, &inputs, output));
                require(fits, bad_edges)?;
            }
            OperationKind::Fresh => {
                let array = operation.written().map(|memlet| self.sdfg.storage(memlet.base));
                require(array.is_some_and(Storage::is_transient) && inputs.is_empty(), bad_edges)?;
            }
            OperationKind::Call(call) => {
                self.call_declarations(call)?;
                values::value_types(inputs.iter().copied(), "a call's list of arguments")?;
                calls::check(call, &inputs, output).map_err(|why| malformed(&why))?;
            }
            OperationKind::Library(node) => values::payload(&node.payload, self.depth())?,
            OperationKind::Atomic(atomic) => {
                atomics::node(atomic, operation, &inputs, output).map_err(malformed)?;
            }
        }
        atomics::accesses(operation).map_err(malformed)?;
        // A back end has neither an instruction nor a library function for a wider one.
        if let Some(Type::Float(kind)) = inputs.first().map(|input| input.lane())
            && orders_zeros(&operation.kind)
        {
            let what = || format!("the type of {}", self.describe(operation));
            at_most(kind.bits().into(), 64, "bits", what)?;
        }
        let is_aligned = operation.memlets().all(|memlet| memlet.align.is_power_of_two());
        require(is_aligned, || malformed("an alignment must be a power of two"))?;
        require(Flags::all().contains(operation.flags), || malformed("it has an unknown flag"))
    }

    fn call_declarations(&self, call: &Call) -> Checked {
        if let Callee::Symbol(symbol) = &call.callee {
            values::symbol(symbol)?;
        }
        call.attributes.iter().try_for_each(|attribute| match &attribute.value {
            AttributeValue::Type(ty) => values::object_type(ty, self.depth()),
            AttributeValue::Number(_) | AttributeValue::Text(_) => Ok(()),
        })
    }

    /// The operation's text in quotes, then the name and type of each container in it that has a name.
    pub(super) fn describe(&self, operation: &Operation) -> String {
        let mut mentioned = BTreeSet::from_iter(operation.assigned());
        operation.for_each_read(&mut |id| mentioned.extend([id]));
        let names = mentioned.into_iter().map(|id| Named::of(self.sdfg, id));
        let legend: Vec<String> = names
            .filter(|named| !named.name.is_empty())
            .map(|Named { id, name }| format!("{id} is {name:?}: {}", self.sdfg.ty(id)))
            .collect();
        match legend.is_empty() {
            true => format!("`{}`", brief(operation)),
            false => format!("`{}` ({})", brief(operation), brief(legend.join(", "))),
        }
    }
}

/// Whether it is IEEE's `minimum` or `maximum`, for which -0.0 is less than 0.0.
fn orders_zeros(kind: &OperationKind) -> bool {
    match kind {
        OperationKind::Tasklet(Tasklet::Math(MathFn::Minimum | MathFn::Maximum)) => true,
        OperationKind::Atomic(Atomic::Update(name)) => name == "fminimum" || name == "fmaximum",
        _ => false,
    }
}

/// Checks that `Subset::start` can multiply the subset out.
fn start(subset: &Subset) -> Checked {
    if subset.dimensions.is_empty() {
        return Ok(());
    }
    let (mut size, mut magnitude) = (subset.offset.size(), subset.offset.magnitude());
    for dimension in &subset.dimensions {
        size += dimension.index.size_of_product(&dimension.stride);
        let own = dimension.index.magnitude().saturating_mul(dimension.stride.magnitude());
        magnitude = magnitude.saturating_add(own);
        require(magnitude < 1 << 126, || {
            VerifyError::HugeCoefficient(brief(format!(
                "({})*({})",
                dimension.index, dimension.stride
            )))
        })?;
    }
    within_size(size, "a subset")
}
