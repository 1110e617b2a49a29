//! Instructions as operations.

use crate::refusal::{Lifted, Unliftable};
use crate::types::value_type;
use crate::values::Lifter;
use docc_llvm::{AtomicOrdering, Opcode, Value};
use docc_sdfg::{
    Atomic, BinaryOp, CastOp, Expr, Flags, FloatPredicate, IntPredicate, Memlet, Operand,
    Operation, OperationKind, Ordering, Place, Subset, Tasklet,
};
use std::fmt::Debug;

/// The SDFG spells operators as LLVM's enumerations do, after their prefix and in lower case.
fn spelling(variant: impl Debug, prefix: &str) -> String {
    format!("{variant:?}").trim_start_matches(prefix).to_lowercase()
}

fn ordering(ordering: AtomicOrdering) -> Option<Ordering> {
    use AtomicOrdering::*;
    Some(match ordering {
        LLVMAtomicOrderingNotAtomic => return None,
        LLVMAtomicOrderingUnordered => Ordering::Unordered,
        LLVMAtomicOrderingMonotonic => Ordering::Relaxed,
        LLVMAtomicOrderingAcquire => Ordering::Acquire,
        LLVMAtomicOrderingRelease => Ordering::Release,
        LLVMAtomicOrderingAcquireRelease => Ordering::AcquireRelease,
        LLVMAtomicOrderingSequentiallyConsistent => Ordering::Sequential,
    })
}

pub fn flags(instruction: Value) -> Flags {
    use Opcode::*;
    let fast_math = instruction.fast_math() as u16 * Flags::REASSOCIATE.bits();
    let mut flags = Flags::from_bits_truncate(fast_math);
    match instruction.opcode() {
        Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl) => {
            flags.set(Flags::NO_SIGNED_WRAP, instruction.has_no_signed_wrap());
            flags.set(Flags::NO_UNSIGNED_WRAP, instruction.has_no_unsigned_wrap());
        }
        Some(LLVMSDiv | LLVMUDiv | LLVMAShr | LLVMLShr) => {
            flags.set(Flags::EXACT, instruction.is_exact());
        }
        _ => {}
    }
    flags
}

impl Lifter<'_> {
    /// What stands for an allocation or a summarised call, which may also be an `invoke`.
    pub fn marked(&mut self, instruction: Value) -> Lifted<Option<Vec<Operation>>> {
        let operations = match self.allocation(instruction)? {
            None => self.summarised_call(instruction)?,
            found => found,
        };
        Ok(operations.map(|operations| {
            let location = self.location(instruction.location());
            operations.into_iter().map(|operation| operation.at(location)).collect()
        }))
    }

    /// For any instruction but a phi or a terminator. `None` if it has no meaning in a region.
    pub fn instruction(&mut self, instruction: Value) -> Lifted<Option<Operation>> {
        let operation = match instruction.opcode().expect("it is an instruction") {
            Opcode::LLVMCall => self.call(instruction)?,
            Opcode::LLVMAlloca => return Err(Unliftable::DynamicStack),
            Opcode::LLVMLoad => {
                let from = self.memlet(instruction, instruction.operand(0), instruction)?;
                Some(Operation::load(self.variable(instruction)?, from))
            }
            Opcode::LLVMStore => {
                let value = instruction.operand(0);
                let to = self.memlet(instruction, instruction.operand(1), value)?;
                Some(Operation::store(to, self.operand(value)?))
            }
            Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg | Opcode::LLVMFence => {
                Some(self.atomic(instruction)?)
            }
            _ => Some(self.tasklet(instruction)?),
        };
        Ok(operation.map(|operation| operation.at(self.location(instruction.location()))))
    }

    fn memlet(&mut self, access: Value, pointer: Value, moved: Value) -> Lifted<Memlet> {
        let bytes = self.host.module().store_bytes(moved.ty());
        let is_plain = access.is(Opcode::LLVMLoad) || access.is(Opcode::LLVMStore);
        Ok(Memlet {
            base: self.container(pointer)?,
            subset: Subset::flat(Expr::default(), Expr::constant(bytes.into())),
            ty: value_type(moved.ty())?,
            align: access.alignment(),
            in_bounds: true,
            class: is_plain.then(|| self.alias_class(access)).flatten(),
            volatile: access.is_volatile(),
            ordering: ordering(access.ordering()),
        })
    }

    fn atomic(&mut self, instruction: Value) -> Lifted<Operation> {
        let strength = |given| ordering(given).unwrap_or(Ordering::Sequential);
        let kind = match instruction.opcode() {
            Some(Opcode::LLVMFence) => {
                let fence = Atomic::Fence(strength(instruction.ordering()));
                return Ok(Operation::new(OperationKind::Atomic(fence), Vec::new(), None));
            }
            Some(Opcode::LLVMAtomicRMW) => {
                Atomic::Update(spelling(instruction.atomic_op(), "LLVMAtomicRMWBinOp"))
            }
            _ => Atomic::CompareExchange {
                on_failure: strength(instruction.failure_ordering()),
                weak: instruction.is_weak(),
            },
        };
        let values = instruction.operands();
        let mut inputs = vec![Operand::Memory(self.memlet(instruction, values[0], values[1])?)];
        inputs.extend(self.operands(&values[1..])?);
        let output = Place::Scalar(self.variable(instruction)?);
        Ok(Operation::new(OperationKind::Atomic(kind), inputs, Some(output)))
    }

    /// For a pure instruction, or a constant address.
    pub fn tasklet(&mut self, value: Value) -> Lifted<Operation> {
        let (tasklet, inputs, flags) = match value.gep_offsets(self.host.module()) {
            Some(gep) => {
                let (indices, scales): (Vec<_>, Vec<_>) = gep.indices.into_iter().unzip();
                let flags = if gep.in_bounds { Flags::IN_BOUNDS } else { Flags::empty() };
                let inputs = [&[gep.base], indices.as_slice()].concat();
                (Tasklet::Offset { scales, constant: gep.constant }, inputs, flags)
            }
            None => (tasklet_of(value)?, needed_operands(value), flags(value)),
        };
        let inputs = self.operands(&inputs)?;
        Ok(Operation { flags, ..Operation::tasklet(self.variable(value)?, tasklet, inputs) })
    }
}

/// SROA builds a small struct by overwriting each lane of the previous iteration's vector, which
/// would look like a dependence.
fn needed_operands(instruction: Value) -> Vec<Value> {
    let is_insertion = |value: &Value| value.is(Opcode::LLVMInsertElement);
    let next = |&vector: &Value| match vector.users()[..] {
        [user] if is_insertion(&user) && user.block() == vector.block() => Some(user),
        _ => None,
    };
    let chain = std::iter::successors(Some(instruction).filter(is_insertion), next);
    let lanes: Vec<u128> =
        chain.filter_map(|insertion| insertion.operand(2).constant_bits()).collect();
    let mut operands = instruction.operands();
    if !lanes.is_empty() && (0..instruction.ty().count()).all(|lane| lanes.contains(&lane.into())) {
        operands[0] = instruction.ty().undefined();
    }
    operands
}

fn tasklet_of(instruction: Value) -> Lifted<Tasklet> {
    let opcode = instruction.opcode().expect("it is an instruction");
    let name = spelling(opcode, "LLVM");
    let field = || match instruction.field_path().as_slice() {
        [index] => Some(*index),
        _ => None,
    };
    let tasklet = match opcode {
        Opcode::LLVMFNeg => Some(Tasklet::FNeg),
        Opcode::LLVMSelect => Some(Tasklet::Select),
        Opcode::LLVMFreeze => Some(Tasklet::Freeze),
        Opcode::LLVMExtractElement => Some(Tasklet::ExtractLane),
        Opcode::LLVMInsertElement => Some(Tasklet::InsertLane),
        Opcode::LLVMShuffleVector => Some(Tasklet::Shuffle(instruction.shuffle_lanes())),
        Opcode::LLVMExtractValue => field().map(Tasklet::ExtractField),
        Opcode::LLVMInsertValue => field().map(Tasklet::InsertField),
        Opcode::LLVMICmp => {
            IntPredicate::from_name(&spelling(instruction.int_predicate(), "LLVMInt"))
                .map(Tasklet::Compare)
        }
        Opcode::LLVMFCmp => {
            let predicate = spelling(instruction.float_predicate(), "LLVMReal");
            FloatPredicate::from_name(predicate.trim_start_matches("predicate"))
                .map(Tasklet::CompareFloat)
        }
        _ => BinaryOp::from_name(&name)
            .map(Tasklet::Binary)
            .or_else(|| CastOp::from_name(&name).map(Tasklet::Cast)),
    };
    tasklet.ok_or_else(|| Unliftable::unsupported(format!("this form of `{name}`")))
}
