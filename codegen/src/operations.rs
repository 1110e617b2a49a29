//! The nodes of a dataflow graph.

use crate::emitter::FunctionEmitter;
use docc_llvm::{AtomicOp, AtomicOrdering, AttributeData, AttributeSlot, Opcode, Ty, Value};
use docc_plugin::{Emitter, Failure, Outcome};
use docc_sdfg::{
    Atomic, AttributePosition, AttributeValue, BinaryOp, Call, Callee, CastOp, Flags,
    FloatPredicate, IntPredicate, Operand, Operation, OperationKind, Ordering, Tasklet,
};

impl FunctionEmitter<'_> {
    pub fn operation(&mut self, operation: &Operation) -> Outcome {
        self.locate(operation.location);
        if let Some(witness) = self.witness {
            witness.announce(self, operation);
        }
        let output = operation.output.as_ref();
        let ty = output.map_or(self.module().void(), |to| self.llvm_type(self.sdfg.place_type(to)));
        let result = match &operation.kind {
            OperationKind::Tasklet(tasklet) => {
                let inputs = self.read_all(&operation.inputs);
                self.tasklet(tasklet, &inputs, ty, operation.flags)
            }
            OperationKind::Call(call) => {
                let inputs = self.read_all(&operation.inputs);
                let made = self.call(call, inputs, ty);
                set_flags(made, operation.flags);
                made
            }
            OperationKind::Atomic(atomic) => self.atomic(atomic, &operation.inputs)?,
            OperationKind::Library(node) => {
                let dispatchers = &self.request.context.library_dispatchers;
                let dispatcher = dispatchers.for_target(node.code.clone(), self.request.target);
                let (code, target) = (&node.code, self.request.target);
                let missing = || {
                    Failure::Fatal(format!(
                        "no plugin lowers the library node `{code}` for the target `{target}`"
                    ))
                };
                return dispatcher.ok_or_else(missing)?.emit(self, node, operation);
            }
            OperationKind::Fresh => return Ok(()),
        };
        output.inspect(|place| self.write(place, result));
        Ok(())
    }

    fn read_all(&mut self, operands: &[Operand]) -> Vec<Value> {
        operands.iter().map(|operand| self.read(operand)).collect()
    }

    fn tasklet(&self, tasklet: &Tasklet, inputs: &[Value], ty: Ty, flags: Flags) -> Value {
        let (builder, first) = (self.builder, inputs[0]);
        let result = match tasklet {
            Tasklet::Copy => return first,
            Tasklet::Binary(op) => builder.binary(binary_opcode(*op), first, inputs[1]),
            Tasklet::FNeg => builder.negate_float(first),
            Tasklet::Compare(predicate) => {
                builder.compare(int_predicate(*predicate), first, inputs[1])
            }
            Tasklet::CompareFloat(predicate) => {
                builder.compare_float(float_predicate(*predicate), first, inputs[1])
            }
            Tasklet::Cast(cast) => builder.cast(cast_opcode(*cast), first, ty),
            Tasklet::Math(function) => builder.call_intrinsic(&function.name(), inputs),
            Tasklet::Select => builder.select(first, inputs[1], inputs[2]),
            Tasklet::Freeze => builder.freeze(first),
            Tasklet::Offset { scales, constant } => {
                let add_scaled = |sum, (&index, &scale): (&Value, &i64)| {
                    let index = builder.resize(index, self.module().int(64));
                    let bytes = builder.binary(Opcode::LLVMMul, index, builder.index(scale.into()));
                    builder.binary(Opcode::LLVMAdd, bytes, sum)
                };
                let bytes = inputs[1..]
                    .iter()
                    .zip(scales)
                    .fold(builder.index((*constant).into()), add_scaled);
                match flags.contains(Flags::IN_BOUNDS) {
                    true => builder.offset_in_bounds(first, bytes),
                    false => builder.offset(first, bytes),
                }
            }
            Tasklet::Broadcast => {
                let in_first_lane = builder.insert_lane(ty.poison(), first, builder.index(0));
                builder.shuffle(in_first_lane, ty.poison(), &vec![Some(0); ty.count() as usize])
            }
            Tasklet::ExtractLane => builder.extract_lane(first, inputs[1]),
            Tasklet::InsertLane => builder.insert_lane(first, inputs[1], inputs[2]),
            Tasklet::Shuffle(lanes) => builder.shuffle(first, inputs[1], lanes),
            Tasklet::ExtractField(index) => builder.extract_field(first, *index),
            Tasklet::InsertField(index) => builder.insert_field(first, inputs[1], *index),
        };
        // The builder may have folded the operation away, and an input is not ours to mark.
        if !inputs.contains(&result) {
            set_flags(result, flags);
        }
        result
    }

    fn call(&mut self, call: &Call, mut arguments: Vec<Value>, result: Ty) -> Value {
        let module = self.module();
        let indirect = (call.callee == Callee::Indirect).then(|| arguments.remove(0));
        arguments.extend(
            call.keywords.iter().map(|word| module.metadata_value(module.metadata_text(word))),
        );
        let types: Vec<Ty> = arguments.iter().map(|argument| argument.ty()).collect();
        let signature = match call.fixed_arguments {
            Some(fixed) => result.variadic_function(&types[..fixed as usize]),
            None => result.function(&types),
        };
        let callee = match &call.callee {
            Callee::Symbol(name) => module.declare_function(name, signature),
            Callee::Indirect => indirect.expect("it was taken above"),
        };
        let made = self.builder.call(signature, callee, &arguments);
        made.set_calling_convention(call.convention);
        for attribute in &call.attributes {
            let slot = match attribute.position {
                AttributePosition::Function => AttributeSlot::Function,
                AttributePosition::Result => AttributeSlot::Result,
                AttributePosition::Argument(position) => AttributeSlot::Argument(position),
            };
            let data = match &attribute.value {
                AttributeValue::Number(number) => AttributeData::Number(*number),
                AttributeValue::Type(ty) => AttributeData::Type(self.llvm_type(ty)),
                AttributeValue::Text(text) => AttributeData::Text(text.clone()),
            };
            made.add_call_attribute(
                slot,
                &docc_llvm::Attribute { name: attribute.name.clone(), data },
            );
        }
        made
    }

    fn atomic(&mut self, atomic: &Atomic, inputs: &[Operand]) -> Outcome<Value> {
        let malformed =
            || Failure::Internal(format!("the atomic operation {atomic:?} is malformed"));
        let (memlet, values) = match (atomic, inputs) {
            (Atomic::Fence(order), _) => return Ok(self.builder.fence(ordering(*order))),
            (_, [Operand::Memory(memlet), values @ ..]) => (memlet, self.read_all(values)),
            _ => return Err(malformed()),
        };
        let (at, order) = (self.address(memlet), ordering(memlet.ordering.ok_or_else(malformed)?));
        let made = match (atomic, values.as_slice()) {
            (Atomic::Update(name), &[by]) => {
                self.builder.atomic_update(atomic_op(name).ok_or_else(malformed)?, at, by, order)
            }
            (Atomic::CompareExchange { on_failure, weak }, &[expected, new]) => {
                let made = self.builder.compare_exchange(
                    at,
                    [expected, new],
                    [order, ordering(*on_failure)],
                );
                weak.then(|| made.set_weak());
                made
            }
            _ => return Err(malformed()),
        };
        self.describe_access(made, memlet);
        Ok(made)
    }
}

fn set_flags(instruction: Value, flags: Flags) {
    use Opcode::*;
    match instruction.opcode() {
        Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl) => {
            flags.contains(Flags::NO_SIGNED_WRAP).then(|| instruction.set_no_signed_wrap());
            flags.contains(Flags::NO_UNSIGNED_WRAP).then(|| instruction.set_no_unsigned_wrap());
        }
        Some(LLVMSDiv | LLVMUDiv | LLVMAShr | LLVMLShr) if flags.contains(Flags::EXACT) => {
            instruction.set_exact();
        }
        _ => instruction.set_fast_math((flags.bits() / Flags::REASSOCIATE.bits()).into()),
    }
}

macro_rules! conversion {
    ($visibility:vis $name:ident: $from:ident => $to:path { $($a:ident => $b:ident),* $(,)? }) => {
        $visibility fn $name(value: $from) -> $to {
            use $to as To;
            match value { $($from::$a => To::$b),* }
        }
    };
}

conversion!(pub ordering: Ordering => AtomicOrdering {
    Unordered => LLVMAtomicOrderingUnordered, Relaxed => LLVMAtomicOrderingMonotonic,
    Acquire => LLVMAtomicOrderingAcquire, Release => LLVMAtomicOrderingRelease,
    AcquireRelease => LLVMAtomicOrderingAcquireRelease,
    Sequential => LLVMAtomicOrderingSequentiallyConsistent,
});

conversion!(binary_opcode: BinaryOp => Opcode {
    Add => LLVMAdd, Sub => LLVMSub, Mul => LLVMMul, SDiv => LLVMSDiv, UDiv => LLVMUDiv,
    SRem => LLVMSRem, URem => LLVMURem, Shl => LLVMShl, LShr => LLVMLShr, AShr => LLVMAShr,
    And => LLVMAnd, Or => LLVMOr, Xor => LLVMXor, FAdd => LLVMFAdd, FSub => LLVMFSub,
    FMul => LLVMFMul, FDiv => LLVMFDiv, FRem => LLVMFRem,
});

conversion!(cast_opcode: CastOp => Opcode {
    Trunc => LLVMTrunc, ZExt => LLVMZExt, SExt => LLVMSExt, FpTrunc => LLVMFPTrunc,
    FpExt => LLVMFPExt, FpToUi => LLVMFPToUI, FpToSi => LLVMFPToSI, UiToFp => LLVMUIToFP,
    SiToFp => LLVMSIToFP, PtrToInt => LLVMPtrToInt, IntToPtr => LLVMIntToPtr, BitCast => LLVMBitCast,
});

conversion!(int_predicate: IntPredicate => docc_llvm::IntPredicate {
    Eq => LLVMIntEQ, Ne => LLVMIntNE, Slt => LLVMIntSLT, Sle => LLVMIntSLE, Sgt => LLVMIntSGT,
    Sge => LLVMIntSGE, Ult => LLVMIntULT, Ule => LLVMIntULE, Ugt => LLVMIntUGT, Uge => LLVMIntUGE,
});

conversion!(float_predicate: FloatPredicate => docc_llvm::FloatPredicate {
    False => LLVMRealPredicateFalse, Oeq => LLVMRealOEQ, Ogt => LLVMRealOGT, Oge => LLVMRealOGE,
    Olt => LLVMRealOLT, Ole => LLVMRealOLE, One => LLVMRealONE, Ord => LLVMRealORD,
    Ueq => LLVMRealUEQ, Ugt => LLVMRealUGT, Uge => LLVMRealUGE, Ult => LLVMRealULT,
    Ule => LLVMRealULE, Une => LLVMRealUNE, Uno => LLVMRealUNO, True => LLVMRealPredicateTrue,
});

fn atomic_op(name: &str) -> Option<AtomicOp> {
    use AtomicOp::*;
    let all = [
        LLVMAtomicRMWBinOpXchg,
        LLVMAtomicRMWBinOpAdd,
        LLVMAtomicRMWBinOpSub,
        LLVMAtomicRMWBinOpAnd,
        LLVMAtomicRMWBinOpNand,
        LLVMAtomicRMWBinOpOr,
        LLVMAtomicRMWBinOpXor,
        LLVMAtomicRMWBinOpMax,
        LLVMAtomicRMWBinOpMin,
        LLVMAtomicRMWBinOpUMax,
        LLVMAtomicRMWBinOpUMin,
        LLVMAtomicRMWBinOpFAdd,
        LLVMAtomicRMWBinOpFSub,
        LLVMAtomicRMWBinOpFMax,
        LLVMAtomicRMWBinOpFMin,
        LLVMAtomicRMWBinOpUIncWrap,
        LLVMAtomicRMWBinOpUDecWrap,
        LLVMAtomicRMWBinOpUSubCond,
        LLVMAtomicRMWBinOpUSubSat,
        LLVMAtomicRMWBinOpFMaximum,
        LLVMAtomicRMWBinOpFMinimum,
    ];
    all.into_iter().find(|op| {
        format!("{op:?}").trim_start_matches("LLVMAtomicRMWBinOp").eq_ignore_ascii_case(name)
    })
}
