//! A loop around calls of `noinline` functions, such as a time loop, gets a twin in which they are
//! inlined. The twin is only there to be lifted: the program keeps its calls.
//!
//! clang seldom folds a constant into such a call, so none may reach the twin's copy of it, and no
//! result may depend on whether one does.

use crate::calls::is_understood;
use crate::prepare::{prepare, rounds_alike};
use crate::summaries::Summaries;
use docc_llvm::{
    Attribute, AttributeSlot, Block, Builder, ControlFlow, Function, Host, NaturalLoop, Opcode,
    Value,
};

/// In instructions.
const MAX_CALLEE: usize = 2_000;
const MAX_CALLS: usize = 12;
/// How many levels of such calls are inlined.
const MAX_ROUNDS: usize = 3;

/// Opaque to LLVM, which so forwards nothing through memory into the twin either.
const CHOICE: &str = "docc.twin";

pub struct Twin {
    function: Function,
    /// The call that chooses between the twin and the loop.
    choice: Value,
    pub flow: ControlFlow,
}

/// Runs `action` as if the callee had no `noinline`, if it has that and is otherwise fit to inline.
fn as_inlinable<T>(host: &Host, call: Value, action: impl FnOnce() -> T) -> Option<T> {
    let callee = call.called_function().filter(|callee| callee.has_attribute("noinline"))?;
    let caller = call.block()?.function();
    let is_fit = !callee.has_attribute("optnone")
        && caller != callee
        && rounds_alike(caller, callee)
        && call.users().is_empty()
        && callee.instructions().nth(MAX_CALLEE).is_none();
    callee.value().remove_attribute("noinline");
    let result = (is_fit && host.can_inline(call)).then(action);
    callee.add_attribute(AttributeSlot::Function, &Attribute::flag("noinline"));
    result
}

/// The calls to inline, unless some other call would keep the loop opaque.
fn calls_to_inline(host: &Host, around: &NaturalLoop) -> Option<Vec<Value>> {
    let all =
        around.blocks.iter().flat_map(|block| block.instructions()).filter(|one| one.is_call());
    let opaque: Vec<Value> =
        all.filter(|&call| !is_understood(host, call) && !host.can_inline(call)).collect();
    let is_inlinable = |&call: &Value| as_inlinable(host, call, || ()).is_some();
    (opaque.len() <= MAX_CALLS && opaque.iter().all(is_inlinable)).then_some(opaque)
}

pub fn deserves_twin(host: &Host, around: &NaturalLoop) -> bool {
    around.preheader.is_some()
        && calls_to_inline(host, around).is_some_and(|calls| !calls.is_empty())
}

impl Twin {
    /// For the loop at `position` in a prepared copy of `original`. After `None`, drop that copy.
    pub fn add(summaries: &Summaries, function: Function, position: usize) -> Option<Twin> {
        let host = summaries.host;
        let flow = ControlFlow::of(host, function);
        let around = &flow.loops[position];
        let (preheader, header) = (around.preheader?, around.duplicate());
        preheader.terminator()?.erase();
        let builder = Builder::at_end(preheader);
        builder.set_location(around.start);
        let choice = builder.call_symbol(CHOICE, builder.module().int(1), &[]);
        builder.branch(choice, header, around.header);

        let mut twin = Twin { function, choice, flow: ControlFlow::of(host, function) };
        for _ in 0..MAX_ROUNDS {
            let calls = calls_to_inline(host, twin.root()?)?;
            if calls.is_empty() {
                break;
            }
            for call in calls {
                twin.hide_constants(call);
                as_inlinable(host, call, || call.inline()).filter(|&is_inlined| is_inlined)?;
            }
            twin.flow = prepare(summaries, None, function, true);
        }
        (!twin.stores_a_constant()?).then_some(twin)
    }

    /// Where the choice leads: to the twin, and to the loop.
    fn ways(&self) -> Option<[Block; 2]> {
        let branch = self.choice.block()?.terminator()?;
        self.choice
            .block()?
            .successors()
            .try_into()
            .ok()
            .filter(|_| self.choice.users() == [branch])
    }

    pub fn root(&self) -> Option<&NaturalLoop> {
        let [first, _] = self.ways()?;
        self.flow.loops.iter().find(|one| one.header == first || one.preheader == Some(first))
    }

    fn hide_constants(&self, call: Value) {
        let builder = Builder::before(self.choice);
        for (position, argument) in (0..).zip(call.call_arguments()) {
            let is_known = match argument.ty().is_pointer() {
                true => argument.underlying_object().is_constant_variable(),
                false => true,
            };
            if is_known && argument.is_constant() {
                let slot = builder.stack_slot(argument.ty());
                let accesses = [builder.store(slot, argument), builder.load(argument.ty(), slot)];
                accesses.iter().for_each(|access| access.set_volatile());
                call.set_operand(position, accesses[1]);
            }
        }
    }

    /// Between its inner loops, from where LLVM may have forwarded it into what was another call.
    fn stores_a_constant(&self) -> Option<bool> {
        let root = self.root()?;
        let is_own = |block: &&Block| {
            self.flow.loops_around(**block).next().is_some_and(|one| one.header == root.header)
        };
        let mut instructions =
            root.blocks.iter().filter(is_own).flat_map(|block| block.instructions());
        Some(
            instructions
                .any(|one| one.is(Opcode::LLVMStore) && one.operand(0).constant_bits().is_some()),
        )
    }

    /// Once a region is spliced in front of the twin, has that fall back on the loop instead.
    /// `way_in` is the jump into the twin.
    pub fn remove(self, way_in: Value, to_loop: Block) {
        let block = way_in.block().expect("it is an instruction");
        // The twin's phis name that block, so it has to become unreachable with them.
        let _ = way_in.split_block();
        block.terminator().expect("splitting leaves a jump").erase();
        Builder::at_end(block).jump(to_loop);
        self.choice.replace_uses_with(self.choice.ty().int(1));
        self.choice.erase();
        self.function.erase_unreachable_blocks();
    }

    /// The loop's preheader, if it has no phis and so can be entered from elsewhere.
    pub fn way_to_loop(&self) -> Option<Block> {
        self.ways().map(|[_, second]| second).filter(|block| block.phis().is_empty())
    }
}
