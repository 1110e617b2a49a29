//! Memory that an iteration allocates for itself becomes a transient array.
//!
//! C and C++ let a compiler leave out a `malloc` or a `new` whose memory it provides otherwise. LLVM
//! does so too, and knows which calls allow it: `::operator new` called by name does not.

use crate::pointers::{derived, only_accesses, sources};
use crate::refusal::{Lifted, Unliftable};
use crate::summaries::Summaries;
use crate::values::Lifter;
use docc_llvm::{Block, ControlFlow, Host, IntPredicate, NaturalLoop, Opcode, Value};
use docc_sdfg::{Constant, Expr, LibraryNode, Operand, Operation, OperationKind, Storage, Type};

const ALLOCATORS: &[&str] = &["malloc", "calloc", "_Znwm", "_Znam"];
const RELEASERS: &[&str] = &["free", "_ZdlPv", "_ZdlPvm", "_ZdaPv", "_ZdaPvm"];
/// That of a transient array on the heap.
const MAX_ALIGNMENT: u32 = 64;
/// A smaller array of a fixed size goes on the stack.
const MAX_STACK_BYTES: u64 = 2 << 10;
const MAX_ALLOCATIONS: usize = 32;

fn calls_one_of(host: &Host, call: Value, names: &[&str]) -> bool {
    call.called_function().is_some_and(|callee| {
        callee.value().is_declaration()
            && names.contains(&callee.name().as_str())
            && host.calls_library(call)
    })
}

fn allocates(host: &Host, value: Value) -> bool {
    calls_one_of(host, value, ALLOCATORS)
        || value.is(Opcode::LLVMAlloca) && value.alignment() <= MAX_ALIGNMENT
}

fn is_intrinsic(call: Value, family: &str) -> bool {
    call.intrinsic_name().is_some_and(|name| name.starts_with(family))
}

pub fn allocates_or_frees(host: &Host, call: Value) -> bool {
    allocates(host, call) || calls_one_of(host, call, RELEASERS)
}

/// Whether it tests the result of an allocation that the function also frees.
pub fn may_fail(host: &Host, test: Value) -> bool {
    test.is(Opcode::LLVMICmp)
        && when_allocated(host, test).is_some()
        && test.operand(0).users().into_iter().any(|user| calls_one_of(host, user, RELEASERS))
}

/// A loop's allocations, if none outlives an iteration and it frees nothing else.
pub fn local_allocations(
    summaries: &Summaries,
    flow: &ControlFlow,
    root: &NaturalLoop,
    cold: &[Block],
) -> Option<Vec<Value>> {
    let host = summaries.host;
    let all = || root.blocks.iter().flat_map(|block| block.instructions());
    let made: Vec<Value> = all().filter(|&one| allocates(host, one)).collect();
    let is_local = |&allocation: &Value| {
        let is_carried = |pointer: Value| {
            let mut around = allocation.block().into_iter().flat_map(|at| flow.loops_around(at));
            pointer.is(Opcode::LLVMPHI) && around.any(|one| Some(one.header) == pointer.block())
        };
        let is_inside = |value: Value| value.block().is_some_and(|at| flow.contains(root, at));
        let is_harmless = |user: Value, pointer: Value| match is_inside(user) {
            true if user.is_call() && user.intrinsic_name().is_none() => {
                calls_one_of(host, user, RELEASERS) || summaries.of(user).is_ok()
            }
            true => only_accesses(user, pointer),
            false => user.block().is_some_and(|at| cold.contains(&at)),
        };
        derived(allocation).into_iter().filter(|&pointer| is_inside(pointer)).all(|pointer| {
            !is_carried(pointer) && pointer.users().into_iter().all(|one| is_harmless(one, pointer))
        })
    };
    let frees_its_own = |call: Value| sources(call.operand(0)).iter().all(|it| made.contains(it));
    let is_closed = (1..=MAX_ALLOCATIONS).contains(&made.len())
        && made.iter().all(is_local)
        && all().filter(|&one| calls_one_of(host, one, RELEASERS)).all(frees_its_own);
    is_closed.then_some(made)
}

/// The value of a test of whether allocations have failed, given that none has.
fn when_allocated(host: &Host, test: Value) -> Option<bool> {
    let operand = |index| {
        let value = test.operand(index);
        value.constant_bits().map(|bit| bit != 0).or_else(|| when_allocated(host, value))
    };
    match test.opcode()? {
        Opcode::LLVMICmp if test.operand(1).is_zero() && allocates(host, test.operand(0)) => {
            let predicate = test.int_predicate();
            matches!(predicate, IntPredicate::LLVMIntEQ | IntPredicate::LLVMIntNE)
                .then_some(predicate == IntPredicate::LLVMIntNE)
        }
        Opcode::LLVMSelect if test.ty().int_bits() == Some(1) => {
            operand(if operand(0)? { 1 } else { 2 })
        }
        _ => None,
    }
}

/// Whether a loop takes this exit only for lack of memory.
pub fn is_for_lack_of_memory(host: &Host, root: &NaturalLoop, exit: Block) -> bool {
    let is_avoided = |from: &Block| {
        let [then, otherwise] = from.successors()[..] else { return false };
        let branch = from.terminator().filter(|last| last.is(Opcode::LLVMBr));
        let taken = branch.and_then(|branch| when_allocated(host, branch.operand(0)));
        taken.is_some_and(|taken| exit != if taken { then } else { otherwise })
    };
    root.blocks.iter().filter(|from| from.successors().contains(&exit)).all(is_avoided)
}

impl Lifter<'_> {
    /// What stands for an instruction that has to do with the loop's own allocations.
    pub fn allocation(&mut self, instruction: Value) -> Lifted<Option<Vec<Operation>>> {
        let constant = if self.allocations.is_empty() {
            return Ok(None);
        } else if self.allocations.contains(&instruction) {
            return self.transient(instruction).map(Some);
        } else if calls_one_of(self.host, instruction, RELEASERS)
            || is_intrinsic(instruction, "stackrestore")
            || is_intrinsic(instruction, "lifetime.") && self.is_inside(instruction.operand(0))
        {
            return Ok(Some(Vec::new()));
        } else if is_intrinsic(instruction, "stacksave") {
            Constant::Zero(Type::Pointer)
        } else if let Some(value) = when_allocated(self.host, instruction) {
            Constant::int(1, value.into())
        } else {
            return Ok(None);
        };
        Ok(Some(vec![Operation::copy(self.variable(instruction)?, Operand::Constant(constant))]))
    }

    /// Where a branch goes that would leave the loop only for lack of memory.
    pub fn way_with_memory(&self, branch: Value, [then, otherwise]: [Block; 2]) -> Option<Block> {
        self.allocations.first()?;
        let is_taken = when_allocated(self.host, branch.operand(0))?;
        let (way, other) = if is_taken { (then, otherwise) } else { (otherwise, then) };
        (!self.flow.contains(self.root, other)).then_some(way)
    }

    /// The `Fresh` node has the size. A later stage bounds that, and gives it to the array.
    fn transient(&mut self, allocation: Value) -> Lifted<Vec<Operation>> {
        let is_zeroed = allocation.called_function().is_some_and(|it| it.name() == "calloc");
        let mut bytes = self.size(allocation.operand(0))?;
        if is_zeroed {
            let each = self.size(allocation.operand(1))?;
            // The guard sees only the product, which two impossible sizes would make look small.
            if bytes.as_constant().or(each.as_constant()).is_none() {
                return Err(Unliftable::unsupported(
                    "a `calloc` whose two sizes are both variables",
                ));
            }
            bytes = bytes * each;
        } else if allocation.is(Opcode::LLVMAlloca) {
            bytes = bytes * i128::from(allocation.allocated_bytes(self.host.module()));
        }
        let fixed = bytes.as_constant().and_then(|bytes| u64::try_from(bytes).ok());
        let storage = match fixed.filter(|bytes| (1..=MAX_STACK_BYTES).contains(bytes)) {
            Some(bytes) if self.take_stack(bytes) => Storage::Stack { bytes, align: MAX_ALIGNMENT },
            _ => Storage::Scratch { bytes: Expr::default(), is_shared: false },
        };
        let pointer = self.variable(allocation)?;
        let name = format!("{}{}", self.sdfg.containers[pointer].name, Storage::LOCAL);
        let array = self.sdfg.add_container(&name, Type::Pointer, storage);
        self.sdfg.containers[array].object.unescaped = true;

        let mut operations = Vec::new();
        let bytes = self.computed(&bytes, &mut operations);
        let fresh = Operation::fresh(array, bytes);
        let fill = Operation {
            kind: OperationKind::Library(LibraryNode::plain(LibraryNode::FILL)),
            inputs: vec![Operand::Constant(Constant::int(8, 0))],
            ..fresh.clone()
        };
        operations.extend([fresh, Operation::copy(pointer, array)]);
        operations.extend(is_zeroed.then_some(fill));
        Ok(operations)
    }

    /// `new T[n]` asks for an impossible size if its product overflows. The guard refuses both alike.
    fn size(&mut self, value: Value) -> Lifted<Expr> {
        let is_impossible = |arm: Value| arm.constant_bits() == Some(u64::MAX.into());
        let part_of_product = |part: Value, field: u32| {
            let is_it = part.is(Opcode::LLVMExtractValue) && part.field_path() == [field];
            is_it.then(|| part.operand(0)).filter(|&it| is_intrinsic(it, "umul.with.overflow"))
        };
        if value.is(Opcode::LLVMSelect)
            && is_impossible(value.operand(1))
            && let Some(product) = part_of_product(value.operand(2), 0)
            && part_of_product(value.operand(0), 1) == Some(product)
            && let Some(each) = product.operand(1).constant_bits().filter(|&each| each < 1 << 32)
        {
            return Ok(self.size(product.operand(0))? * each as i128);
        }
        Ok(match value.constant_bits().filter(|&bytes| bytes < 1 << 30) {
            Some(bytes) => Expr::constant(bytes as i128),
            None => self.container(value)?.into(),
        })
    }
}
