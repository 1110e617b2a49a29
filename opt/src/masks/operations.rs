//! Operations under masks.

use super::errno::is_square_root;
use super::staging::is_agreement;
use super::vectors::{Mask, Parts, Widener, has_lanes, intrinsic};
use docc_sdfg::{
    BinaryOp, Builder, CastOp, Constant, ContainerId, FloatKind, FloatPredicate, IntPredicate,
    MathFn, Node, Operand, Operation, OperationKind, Place, Sdfg, Tasklet, Type,
};

/// Exactly specified intrinsics that LLVM also has for vectors.
const BY_LANE: &[&str] =
    &["abs", "bswap", "ctpop", "fshl", "fshr", "nearbyint", "rint", "round", "roundeven"];

/// How an operation runs when its inputs differ by lane.
#[derive(PartialEq)]
pub enum Form {
    Vector,
    /// As it is, in each active lane in turn.
    EachLane,
}

fn intrinsic_by_lane(operation: &Operation) -> Option<(&str, &str)> {
    let name = operation.callee()?.strip_prefix("llvm.")?;
    name.split_once('.').filter(|(stem, _)| BY_LANE.contains(stem))
}

pub fn form(sdfg: &Sdfg, operation: &Operation) -> Form {
    let output = operation.output.iter().map(|place| sdfg.place_type(place).clone());
    let mut types = operation.inputs.iter().map(|input| sdfg.operand_type(input)).chain(output);
    let has_a_vector_form = match operation.as_tasklet() {
        Some(tasklet) => *tasklet != Tasklet::Binary(BinaryOp::FRem),
        None => is_square_root(operation) || intrinsic_by_lane(operation).is_some(),
    };
    let fits = types.all(|ty| has_lanes(&ty)) && operation.memlets().all(|m| m.ty != Type::BOOL);
    if has_a_vector_form && fits { Form::Vector } else { Form::EachLane }
}

/// Whether it is an integer division by something that may be 0 or -1.
pub fn may_divide_badly(operation: &Operation) -> bool {
    matches!(operation.as_tasklet(), Some(Tasklet::Binary(op)) if op.is_integer_division())
        && !matches!(&operation.inputs[1], Operand::Constant(by) if by.signed() > Some(0))
}

/// Whether it does no harm with any inputs.
pub fn cannot_trap(operation: &Operation) -> bool {
    (operation.as_tasklet().is_some() || intrinsic_by_lane(operation).is_some())
        && operation.memlets().next().is_none()
        && !may_divide_badly(operation)
}

impl Widener<'_> {
    pub fn operation(&mut self, b: &mut Builder, operation: &Operation, spares: bool, mask: &Mask) {
        let results = if is_agreement(operation) {
            return self.agree(b, operation, mask);
        } else if !operation.reads(&|id| self.varies(id)) {
            let Some(id) = operation.assigned().filter(|&id| self.varies(id)) else {
                return b.push(operation.clone());
            };
            let shared = b.sdfg().add_twin(id);
            b.push(Operation { output: Some(Place::Scalar(shared)), ..operation.clone() });
            vec![self.broadcast(b, shared.into()); self.copies().len()]
        } else if form(b.sdfg(), operation) == Form::EachLane {
            self.each_lane(b, operation, mask)
        } else {
            let inputs: Vec<Parts> =
                operation.inputs.iter().map(|input| self.operand(b, input, mask)).collect();
            let mut results = Vec::new();
            for (copy, active) in self.parts_of(b, mask).into_iter().enumerate() {
                let own = inputs.iter().map(|parts| parts[copy]).collect();
                results.push(self.widened(b, operation, own, active));
            }
            if let Some(to) = operation.written() {
                return self.store(b, to, &results, mask);
            }
            results
        };
        let Some(id) = operation.assigned() else { return };
        for (copy, value) in results.into_iter().enumerate() {
            let only = mask.parts.as_ref().filter(|_| spares).map(|parts| parts[copy]);
            self.assign(b, id, copy, value, only);
        }
    }

    pub fn assign(
        &self,
        builder: &mut Builder,
        id: ContainerId,
        copy: usize,
        mut value: ContainerId,
        only: Option<ContainerId>,
    ) {
        let variable = self.variables[&id][copy];
        if *builder.sdfg().ty(id) == Type::BOOL {
            value = self.to_wide(builder, value);
        }
        if let Some(mask) = only {
            value = self.blend(builder, mask, [value, variable]);
        }
        builder.push(Operation::copy(variable, value));
    }

    fn operand(&self, builder: &mut Builder, input: &Operand, mask: &Mask) -> Parts {
        let mut varies = false;
        input.for_each_read(&mut |id| varies |= self.varies(id));
        match input {
            Operand::Memory(from) if varies => self.load(builder, from, mask),
            Operand::Scalar(id) if varies => {
                self.copies().map(|copy| self.variable(builder, *id, copy)).collect()
            }
            Operand::Symbolic(expr, bits) if varies => {
                self.copies().map(|copy| self.expr(builder, expr, *bits, copy)).collect()
            }
            same => vec![self.broadcast(builder, same.clone()); self.copies().len()],
        }
    }

    fn widened(
        &mut self,
        builder: &mut Builder,
        operation: &Operation,
        mut inputs: Vec<ContainerId>,
        active: ContainerId,
    ) -> ContainerId {
        let place = operation.output.as_ref().expect("it has a vector form");
        let scalar = builder.sdfg().place_type(place).clone();
        let ty = scalar.vector(self.shape.lanes);
        let mut kind = operation.kind.clone();
        if let Some((stem, suffix)) = intrinsic_by_lane(operation) {
            let mut arguments: Vec<Operand> = inputs.into_iter().map(Operand::from).collect();
            if stem == "abs" {
                arguments[1] = operation.inputs[1].clone();
            }
            let name = format!("llvm.{stem}.v{}{suffix}", self.shape.lanes);
            return intrinsic(builder, &name, ty, arguments);
        } else if let Some(Tasklet::Offset { scales, constant }) = operation.as_tasklet() {
            return self.offset(builder, &inputs, scales, *constant);
        } else if is_square_root(operation) {
            self.note_domain_errors(builder, operation, inputs[0], active);
            kind = OperationKind::Tasklet(Tasklet::Math(MathFn::Sqrt));
        } else if may_divide_badly(operation) {
            let one = Constant::Bits(scalar, 1);
            let one = self.broadcast(builder, Operand::Constant(one));
            inputs[1] = self.blend(builder, active, [inputs[1], one]);
            if let Some(&Tasklet::Binary(op)) =
                operation.as_tasklet().filter(|_| ty.lane().bytes() < Some(8))
            {
                return self.divide(builder, op, [inputs[0], inputs[1]]);
            }
        }
        let result = builder.sdfg().add_variable("", ty);
        let inputs = inputs.into_iter().map(Operand::from).collect();
        builder.push(Operation { kind, inputs, output: Some(Place::Scalar(result)), ..*operation });
        result
    }

    /// Processors divide no vectors of integers. But a quotient of 32-bit numbers is never so near
    /// an integer that rounding it to a `double` gets there.
    fn divide(&self, builder: &mut Builder, op: BinaryOp, [a, b]: [ContainerId; 2]) -> ContainerId {
        let (there, back) = match op {
            BinaryOp::SDiv | BinaryOp::SRem => (CastOp::SiToFp, CastOp::FpToSi),
            _ => (CastOp::UiToFp, CastOp::FpToUi),
        };
        let ty = builder.sdfg().ty(a).lane().clone();
        let doubles = [a, b].map(|x| self.cast(builder, there, x, Type::Float(FloatKind::Double)));
        let quotient = self.binary(builder, BinaryOp::FDiv, doubles);
        let quotient = self.cast(builder, back, quotient, ty);
        if matches!(op, BinaryOp::SDiv | BinaryOp::UDiv) {
            return quotient;
        }
        let multiple = self.binary(builder, BinaryOp::Mul, [quotient, b]);
        self.binary(builder, BinaryOp::Sub, [a, multiple])
    }

    fn offset(
        &self,
        builder: &mut Builder,
        inputs: &[ContainerId],
        scales: &[i64],
        constant: i64,
    ) -> ContainerId {
        let number = |value: i64| Operand::index(i128::from(value).into());
        let mut sum = self.broadcast(builder, number(constant));
        for (&input, &scale) in inputs.iter().zip([1].iter().chain(scales)) {
            let factors =
                [self.resized(builder, input, 64), self.broadcast(builder, number(scale))];
            let bytes = self.binary(builder, BinaryOp::Mul, factors);
            sum = self.binary(builder, BinaryOp::Add, [sum, bytes]);
        }
        self.cast(builder, CastOp::IntToPtr, sum, Type::Pointer)
    }

    fn note_domain_errors(
        &mut self,
        builder: &mut Builder,
        call: &Operation,
        radicand: ContainerId,
        active: ContainerId,
    ) {
        if call.is_pure() {
            return;
        }
        let ty = builder.sdfg().operand_type(&call.inputs[0]);
        let zero = self.broadcast(builder, Operand::Constant(Constant::Zero(ty)));
        let less = Tasklet::CompareFloat(FloatPredicate::Olt);
        let is_negative = self.compare(builder, less, [radicand, zero]);
        let is_negative = self.to_mask(builder, is_negative);
        let wrong = self.binary(builder, BinaryOp::And, [is_negative, active]);
        let all = self.binary(builder, BinaryOp::Or, [self.domain_errors, wrong]);
        builder.push(Operation::copy(self.domain_errors, all));
        self.square_root = Some(call.clone());
    }

    /// One call at the end of the group sets `errno` for all. A call in a loop would cost it its registers.
    pub fn report_domain_errors(&self, builder: &mut Builder) {
        let Some(call) = &self.square_root else { return };
        let ty = builder.sdfg().operand_type(&call.inputs[0]);
        let kind = if ty.bytes() == Some(8) { FloatKind::Double } else { FloatKind::Single };
        let minus_one = Constant::Bits(ty.clone(), kind.one() | kind.negative_zero());
        let unused = Place::Scalar(builder.sdfg().add_variable("", ty));
        let failing =
            Operation::new(call.kind.clone(), vec![Operand::Constant(minus_one)], Some(unused));
        let any = self.any(builder, &[self.domain_errors]);
        builder.push(Node::when(any, vec![failing.at(call.location).into()]));
    }

    fn agree(&self, builder: &mut Builder, operation: &Operation, mask: &Mask) {
        let values = self.operand(builder, &operation.inputs[0], mask);
        let active = self.parts_of(builder, mask);
        let sample = self.of_an_active_lane(builder, &values, &active);
        let expected = self.broadcast(builder, sample.into());
        let dissent = |(value, active)| {
            let differs =
                self.compare(builder, Tasklet::Compare(IntPredicate::Ne), [value, expected]);
            let differs = self.to_mask(builder, differs);
            self.binary(builder, BinaryOp::And, [differs, active])
        };
        let dissenting: Parts = values.into_iter().zip(active).map(dissent).collect();
        let any = self.any(builder, &dissenting);
        builder.push(Node::when(any, vec![Node::Break(self.retreat)]));
        builder.extend(operation.assigned().map(|id| Operation::copy(id, sample)));
    }
}
