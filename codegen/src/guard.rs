//! The code in front of the original loop. It holds only what must be there: the size test, and
//! the questions about constants that only the caller can answer. The entry checks the rest.

use crate::attributes::describe_writes;
use crate::emitter::FunctionEmitter;
use crate::entry::{Request, emit_entry};
use crate::stub;
use docc_llvm::{
    Attribute, AttributeSlot, Block, Builder, DebugLocation, IntPredicate, Metadata, Opcode, Value,
};
use docc_opt::{Variables, Written};
use docc_plugin::{Emitter, Outcome};
use docc_sdfg::{Assumption, ContainerId, Expr, Reason, Sdfg, Storage, visit};

/// A call whose work is known at compile time to be less than this leaves no trace of the region,
/// whatever `DOCC_MIN_WORK` says.
pub const MIN_CONSTANT_WORK: i128 = 2_000;
/// What LLVM's inliner charges for an instruction.
const INSTRUCTION_COST: usize = 5;

/// Has `llvm/bridge/late_constants.cpp` ask again whether an argument is a constant.
const ASKED: &str = "docc-asked";

/// With this convention the entry saves the registers that the original loop still needs, so the
/// caller does not, on every call, however small.
const PRESERVE_MOST: u32 = 14;

/// Where a region is called from.
pub struct Call<'a> {
    pub builder: &'a Builder,
    /// Runs the original loop.
    pub original: Block,
    pub arguments: &'a [Value],
    pub location: Option<DebugLocation>,
    /// By alias class, for the guard's loads.
    pub type_tags: &'a [Metadata],
    pub written: Written,
    /// The type tags of all that the original loop writes, if it all has one.
    pub written_types: Option<&'a [Metadata]>,
}

/// Emits the region and its call. The builder is left where the region has run, with these results.
pub fn emit_region(request: &Request, call: &Call) -> Outcome<Vec<Value>> {
    let (sdfg, builder) = (request.sdfg, call.builder);
    // Results stay constants only if the call is gone by the time that LLVM would fold them.
    let is_about_results = |one: &&Assumption| {
        matches!(one, Assumption::Holds { reason: Reason::ResultsNotFolded, .. })
    };
    let mut first: Variables = sdfg.work.iter().flat_map(Expr::symbols).collect();
    for assumption in sdfg.assumptions.iter().filter(is_about_results) {
        assumption.for_each_read(&mut |id| first.extend([id]));
    }
    let first = slice(sdfg, first);
    let flags =
        sdfg.assumptions.iter().filter(|assumption| matches!(assumption, Assumption::Known { .. }));
    let for_flags = slice(sdfg, flags.filter_map(Assumption::assigned).collect());
    let where_in = |wanted: &dyn Fn(ContainerId) -> bool| {
        sdfg.assumptions.iter().filter(|a| a.assigned().is_some_and(wanted)).collect::<Vec<_>>()
    };
    let is_here = |id| first.contains(&id) || for_flags.contains(&id);
    let in_entry: Vec<&Assumption> = sdfg
        .assumptions
        .iter()
        .filter(|a| !a.assigned().is_some_and(is_here) && !is_about_results(a))
        .collect();

    let mut needed = &visit::read(&sdfg.body) | &sdfg.sizes_read();
    in_entry.iter().for_each(|assumption| assumption.for_each_read(&mut |id| needed.extend([id])));
    needed.retain(|&id| match sdfg.storage(id) {
        Storage::Argument => true,
        Storage::Variable => is_here(id),
        _ => false,
    });
    let passed: Vec<ContainerId> = needed.into_iter().collect();
    let entry = emit_entry(request, &passed, &in_entry)?;

    builder.set_location(call.location);
    let size_before = guard_size(request);
    let mut emitter = FunctionEmitter::new(request, builder, builder.module().pointer().zero());
    sdfg.arguments().zip(call.arguments).for_each(|(id, &value)| emitter.assign(id, value));
    establish(&mut emitter, call, &where_in(&|id| first.contains(&id)))?;
    establish(
        &mut emitter,
        call,
        &Vec::from_iter(sdfg.assumptions.iter().filter(is_about_results)),
    )?;
    let work = sdfg.work.as_ref().map(|work| emitter.expr(work));
    work.inspect(|&work| require_large(call, work));
    establish(&mut emitter, call, &where_in(&|id| is_here(id) && !first.contains(&id)))?;

    let mut arguments: Vec<Value> = passed.iter().map(|&id| emitter.value(id)).collect();
    arguments.push(work.unwrap_or(builder.index(i64::MAX.into())));
    let outcome = builder.call_function(entry, &arguments);
    if request.parent.module().triple().starts_with("x86_64") {
        entry.set_calling_convention(PRESERVE_MOST);
        outcome.set_calling_convention(PRESERVE_MOST);
    }
    for (at, _) in (0..).zip(&passed).filter(|&(_, &id)| is_asked_about(sdfg, id)) {
        outcome.add_call_attribute(AttributeSlot::Argument(at), &Attribute::text(ASKED, ""));
    }
    // What a plugin emits may write anything.
    let written =
        if request.last_plugin.borrow().is_some() { Written::Anything } else { call.written };
    describe_writes(outcome, written, call.written_types);
    builder.require(builder.extract_field(outcome, 0), call.original);
    // Whether a function is inlined can change its bits and its speed, so the guard must not tip that.
    let refund = (guard_size(request) - size_before - 1) * INSTRUCTION_COST;
    outcome.add_call_attribute(
        AttributeSlot::Function,
        &Attribute::text("call-inline-cost", &format!("-{refund}")),
    );
    Ok((1..=sdfg.results.len() as u32).map(|index| builder.extract_field(outcome, index)).collect())
}

fn is_asked_about(sdfg: &Sdfg, id: ContainerId) -> bool {
    let asks =
        |one: &Assumption| matches!(one, Assumption::Known { values, .. } if values.contains(&id));
    sdfg.assumptions.iter().any(asks)
}

/// The parent's instructions, but for those that cost the inliner nothing.
fn guard_size(request: &Request) -> usize {
    use Opcode::*;
    let is_free = |value: &Value| {
        matches!(
            value.opcode(),
            Some(LLVMFreeze | LLVMPtrToInt | LLVMExtractValue | LLVMSelect | LLVMGetElementPtr)
        ) || value.intrinsic_name().is_some_and(|name| name.starts_with("is.constant"))
    };
    request.parent.instructions().filter(|value| !is_free(value)).count()
}

/// `wanted`, and all that the guard needs in order to compute them.
fn slice(sdfg: &Sdfg, mut wanted: Variables) -> Variables {
    for assumption in sdfg.assumptions.iter().rev() {
        if assumption.assigned().is_some_and(|id| wanted.contains(&id)) {
            assumption.for_each_read(&mut |id| wanted.extend([id]));
        }
    }
    wanted
}

fn establish(emitter: &mut FunctionEmitter, call: &Call, assumptions: &[&Assumption]) -> Outcome {
    let builder = call.builder;
    for assumption in assumptions {
        match assumption {
            Assumption::Invariant { when, operation } => {
                for part in when.clone().into_conjuncts() {
                    builder.require(emitter.checked_condition(&part), call.original);
                }
                emitter.operation(operation)?;
                if let Some((id, memlet)) = operation.as_load()
                    && let Some(&tag) =
                        memlet.class.and_then(|class| call.type_tags.get(class.as_u32() as usize))
                {
                    emitter.value(id).set_metadata("tbaa", tag);
                }
            }
            Assumption::Known { flag, values } => {
                let and_known = |all, &id: &ContainerId| {
                    builder.binary(
                        Opcode::LLVMAnd,
                        builder.call_intrinsic("is.constant", &[emitter.value(id)]),
                        all,
                    )
                };
                let known = values.iter().fold(builder.module().int(1).int(1), and_known);
                emitter.assign(*flag, known);
            }
            Assumption::Holds { condition, .. } => {
                builder.require(emitter.checked_condition(condition), call.original);
            }
            Assumption::Disjoint { .. } | Assumption::Inspection { .. } => {
                unreachable!("the entry checks them")
            }
        }
    }
    Ok(())
}

fn require_large(call: &Call, work: Value) {
    let (builder, module) = (call.builder, call.builder.module());
    let is_tiny = builder.compare(IntPredicate::LLVMIntSLT, work, builder.index(MIN_CONSTANT_WORK));
    let is_known = builder.call_intrinsic("is.constant", &[work]);
    let is_known_tiny = builder.select(is_known, is_tiny, module.int(1).int(0));

    // It is set before any other code runs. Called immutable, it does not count as the function
    // reading a global, and it can be hoisted out of any loop.
    let gate = builder.load(module.int(64), module.declare_variable(stub::GATE, module.int(64)));
    let number = |value| module.metadata_constant(builder.index(value));
    let root = module.metadata_node(&[module.metadata_text("docc")]);
    let ty = module.metadata_node(&[module.metadata_text("gate"), root, number(0)]);
    gate.set_metadata("tbaa", module.metadata_node(&[ty, ty, number(0), number(1)]));
    gate.set_metadata("invariant.load", module.metadata_node(&[]));
    // One branch for both, since LLVM drops those marks from a load that it moves above a branch.
    let is_over = builder.compare(IntPredicate::LLVMIntSGE, work, gate);
    let is_large = builder.freeze(builder.select(is_known_tiny, module.int(1).int(0), is_over));
    let branch = builder.require(is_large, call.original);
    // A large call can afford to save registers, and a small one cannot.
    let [rare, usual] =
        [1, 1000].map(|weight| module.metadata_constant(module.int(32).int(weight)));
    branch.set_metadata(
        "prof",
        module.metadata_node(&[module.metadata_text("branch_weights"), rare, usual]),
    );
}
