//! Unrolls a short search through a local array, such as `std::min({a, b, c})`. It selects values
//! where the loop selected addresses, so that the array can then live in variables.

use docc_llvm::{AtomicOrdering, Builder, ControlFlow, IntPredicate, NaturalLoop, Opcode, Value};
use std::collections::HashMap;

const MAX_ITERATIONS: usize = 8;
const MAX_INSTRUCTIONS: usize = 16;

#[derive(Clone)]
enum Known {
    Plain(Value),
    /// So many bytes into an alloca.
    Address(Value, i64),
    /// A flag, and the addresses between which it chooses.
    Choice(Value, Box<[Known; 2]>),
}

/// Returns whether the function may have changed.
pub fn unroll_searches(flow: &ControlFlow) -> bool {
    let searches: Vec<_> = flow.loops.iter().filter(|inner| is_search(inner)).collect();
    let Some(function) = searches.first().map(|first| first.header.function()) else {
        return false;
    };
    searches.into_iter().for_each(|search| _ = unroll(search));
    function.erase_unreachable_blocks();
    true
}

/// An inner loop that only reads and compares, with a pointer that starts in a local array.
fn is_search(inner: &NaturalLoop) -> bool {
    use Opcode::*;
    let all: Vec<Value> = inner.blocks.iter().flat_map(|block| block.instructions()).collect();
    let is_harmless = |value: &Value| match value.opcode() {
        Some(LLVMLoad) => is_plain_load(*value),
        Some(LLVMPHI | LLVMGetElementPtr | LLVMICmp | LLVMFCmp | LLVMSelect | LLVMBr) => {
            value.fast_math() == 0
        }
        _ => false,
    };
    let starts_in_an_array = |phi: Value| {
        phi.incoming().iter().any(|&(first, from)| {
            Some(from) == inner.preheader && matches!(known(first), Known::Address(..))
        })
    };
    inner.parent.is_some()
        && inner.blocks.len() == 2
        && inner.blocks[1].successors() == [inner.header]
        && all.len() <= MAX_INSTRUCTIONS
        && all.iter().all(is_harmless)
        && inner.header.phis().into_iter().any(starts_in_an_array)
}

fn is_plain_load(value: Value) -> bool {
    value.is(Opcode::LLVMLoad)
        && !value.is_volatile()
        && value.ordering() == AtomicOrdering::LLVMAtomicOrderingNotAtomic
}

/// For a value from outside the loop.
fn known(value: Value) -> Known {
    let moved = || moved(value, known(value.gep_offsets(value.block()?.function().module())?.base));
    match value.static_alloca_bytes() {
        Some(_) => Known::Address(value, 0),
        None => moved().unwrap_or(Known::Plain(value)),
    }
}

/// The result of an address computation, if it stays in the array or ends just past it.
fn moved(computation: Value, base: Known) -> Option<Known> {
    let offsets = computation.gep_offsets(computation.block()?.function().module())?;
    let Known::Address(array, offset) = base else { return None };
    let offset = offset.checked_add(offsets.constant).filter(|_| offsets.indices.is_empty())?;
    (u64::try_from(offset).ok()? <= array.static_alloca_bytes()?)
        .then_some(Known::Address(array, offset))
}

/// Where it gives up, it leaves only unused instructions.
fn unroll(search: &NaturalLoop) -> Option<()> {
    let (header, latch, preheader) = (search.header, search.blocks[1], search.preheader?);
    let (way_in, test) = (preheader.terminator()?, header.terminator()?);
    let &[if_set, if_clear] = header.successors().as_slice() else { return None };
    let exit = if if_set == latch { if_clear } else { if_set };
    if !latch.phis().is_empty() || exit.phis().iter().any(|phi| phi.incoming().len() != 1) {
        return None;
    }
    let mut run = Run { builder: Builder::before(way_in), values: HashMap::new() };
    let mut from = preheader;
    for _ in 0..=MAX_ITERATIONS {
        let arriving = |phi: Value| {
            let (value, _) = phi.incoming().into_iter().find(|incoming| incoming.1 == from)?;
            Some((phi, run.value(value)))
        };
        let phis: Vec<_> = header.phis().into_iter().map(arriving).collect::<Option<_>>()?;
        run.values.extend(phis);
        run.block(header.instructions())?;
        let is_set = run.plain(test.operand(0))?.constant_bits()? != 0;
        if is_set == (if_set == latch) {
            run.block(latch.instructions())?;
            from = latch;
            continue;
        }
        exit.phis().into_iter().for_each(|phi| run.replace(phi));
        way_in.erase();
        Builder::at_end(preheader).jump(exit);
        return Some(());
    }
    None
}

/// Runs the loop at compile time, and builds what depends on the elements.
struct Run {
    builder: Builder,
    values: HashMap<Value, Known>,
}

impl Run {
    fn value(&self, value: Value) -> Known {
        self.values.get(&value).cloned().unwrap_or_else(|| known(value))
    }

    fn plain(&self, value: Value) -> Option<Value> {
        match self.value(value) {
            Known::Plain(plain) => Some(plain),
            _ => None,
        }
    }

    fn block(&mut self, instructions: Vec<Value>) -> Option<()> {
        for instruction in instructions {
            if !instruction.is(Opcode::LLVMPHI) && !instruction.is(Opcode::LLVMBr) {
                self.values.insert(instruction, self.result(instruction)?);
            }
        }
        Some(())
    }

    fn result(&self, instruction: Value) -> Option<Known> {
        use IntPredicate::{LLVMIntEQ, LLVMIntNE};
        let builder = &self.builder;
        let value = |index| self.value(instruction.operand(index));
        let plain = |index| self.plain(instruction.operand(index));
        Some(Known::Plain(match instruction.opcode()? {
            Opcode::LLVMGetElementPtr => return moved(instruction, value(0)),
            Opcode::LLVMLoad => load(builder, instruction, &value(0))?,
            Opcode::LLVMSelect if instruction.ty().is_pointer() => {
                return Some(Known::Choice(plain(0)?, Box::new([value(1), value(2)])));
            }
            Opcode::LLVMSelect => builder.select(plain(0)?, plain(1)?, plain(2)?),
            Opcode::LLVMFCmp => {
                builder.compare_float(instruction.float_predicate(), plain(0)?, plain(1)?)
            }
            _ => match (instruction.int_predicate(), value(0), value(1)) {
                (
                    predicate @ (LLVMIntEQ | LLVMIntNE),
                    Known::Address(array, a),
                    Known::Address(other, b),
                ) if array == other => {
                    builder.compare(predicate, builder.index(a.into()), builder.index(b.into()))
                }
                (predicate, ..) => builder.compare(predicate, plain(0)?, plain(1)?),
            },
        }))
    }

    /// For a phi after the loop.
    fn replace(&self, phi: Value) {
        let last = self.value(phi.incoming()[0].0);
        for user in phi.users().into_iter().filter(|&user| is_plain_load(user)) {
            if let Some(element) = load(&Builder::before(user), user, &last) {
                user.replace_uses_with(element);
                user.erase();
            }
        }
        phi.replace_uses_with(built(&self.builder, &last));
        phi.erase();
    }
}

fn built(builder: &Builder, known: &Known) -> Value {
    match known {
        Known::Plain(value) => *value,
        Known::Address(array, offset) => {
            builder.offset_in_bounds(*array, builder.index((*offset).into()))
        }
        Known::Choice(flag, arms) => {
            builder.select(*flag, built(builder, &arms[0]), built(builder, &arms[1]))
        }
    }
}

/// What `model` would load from there. Every element that may be chosen is read.
fn load(builder: &Builder, model: Value, from: &Known) -> Option<Value> {
    match from {
        Known::Plain(_) => None,
        Known::Address(array, offset) => {
            let end = *offset as u64 + builder.module().store_bytes(model.ty());
            (end <= array.static_alloca_bytes()?).then(|| {
                let element = builder.load(model.ty(), built(builder, from));
                element.set_alignment(1);
                element
            })
        }
        Known::Choice(flag, arms) => {
            let (then, otherwise) =
                (load(builder, model, &arms[0])?, load(builder, model, &arms[1])?);
            Some(builder.select(*flag, then, otherwise))
        }
    }
}
