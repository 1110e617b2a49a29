//! What a region has for `DOCC_VERIFY`: a function that runs its reference and undoes that, and the
//! calls around its body. `runtime/stub/stub.h` has the protocol.

use crate::attributes::{add_generated_function, leave_unoptimised};
use crate::emitter::FunctionEmitter;
use crate::entry::Request;
use crate::stub;
use docc_llvm::{Attribute, AttributeSlot, Block, Builder, Function, IntPredicate, Value};
use docc_plugin::{Emitter, NO_TARGET, Outcome};
use docc_sdfg::{
    Constant, ContainerId, Effects, Memlet, Node, Operand, Operation, OperationKind, Sdfg, Storage,
    Type, visit,
};

/// A region's results are compared as stores, each to a slot of this size. Larger ones are not.
const SLOT: u64 = 16;

/// In a region's entry, while the body runs.
pub struct Check {
    handle: Value,
    results: Option<Value>,
}

/// In a reference.
#[derive(Clone, Copy)]
pub struct Witness {
    check: Value,
    /// Where it goes when it is done, or may store no more.
    undo: Block,
    results: ContainerId,
}

fn is_compared(ty: &Type) -> bool {
    ty.bytes().is_some_and(|bytes| bytes <= SLOT)
}

impl Check {
    /// Runs the reference, if the user asks for that.
    pub fn begin(entry: &mut FunctionEmitter) -> Outcome<Check> {
        let (builder, module) = (entry.builder, entry.module());
        let reference = entry.request.reference.and_then(|sdfg| Ok((sdfg, inputs(entry, sdfg)?)));
        let obstacle = reference.as_ref().err();
        let obstacle = obstacle.map_or(module.pointer().zero(), |text| module.add_string(text));
        let sets_errno = reference.as_ref().is_ok_and(|(sdfg, _)| {
            visit::operations(&sdfg.body).iter().any(|one| one.effects() == Effects::Errno)
        });
        let arguments = [entry.region, obstacle, module.int(32).int(sets_errno.into())];
        let handle = builder.call_symbol(stub::VERIFY, module.pointer(), &arguments);
        let Ok((sdfg, inputs)) = reference else { return Ok(Check { handle, results: None }) };

        let results = builder.stack_slot(module.int(8).array(SLOT * sdfg.results.len() as u64));
        results.set_alignment(SLOT as u32);
        let after = builder.add_block();
        builder
            .require(builder.compare(IntPredicate::LLVMIntNE, handle, handle.ty().zero()), after);
        let mut arguments: Vec<Value> = inputs.iter().map(|id| entry.fixed[id]).collect();
        arguments.extend([results, handle]);
        builder.call_function(emit_reference(entry, sdfg, &inputs, &arguments)?, &arguments);
        builder.jump(after);
        builder.move_to(after);
        Ok(Check { handle, results: Some(results) })
    }

    /// Without `results`, the body has given up, and there is nothing to compare.
    pub fn end(&self, entry: &FunctionEmitter, results: Option<&[Value]>) {
        let (builder, module) = (entry.builder, entry.module());
        if let Some((slots, results)) = self.results.zip(results) {
            let all = (0..).zip(results).zip(&entry.sdfg.results);
            for ((index, &value), _) in all.filter(|(_, ty)| is_compared(ty)) {
                builder.store(builder.offset(slots, builder.index(index * SLOT as i128)), value);
            }
        }
        let has_run = module.int(32).int(results.is_some().into());
        builder.call_symbol(stub::VERIFIED, module.void(), &[self.handle, has_run]);
    }
}

/// What the reference takes from the entry. Scheduling has kept the containers' numbers.
fn inputs(entry: &FunctionEmitter, reference: &Sdfg) -> Result<Vec<ContainerId>, &'static str> {
    let (parameters, mut needed) = (reference.parameters(), visit::read(&reference.body));
    needed.extend(reference.sizes_read());
    needed.retain(|id| match reference.storage(*id) {
        Storage::Global { .. } => false,
        storage => parameters.contains(id) || storage.on_heap().is_some(),
    });
    let is_there = |id: &ContainerId| {
        let storages = || [entry.sdfg, reference].map(|sdfg| sdfg.storage(*id));
        entry.fixed.contains_key(id) && storages()[0] == storages()[1]
    };
    match needed.iter().all(is_there) {
        true => Ok(needed.into_iter().collect()),
        false => Err("the original needs a value that the optimised loop does not have"),
    }
}

/// A copy that takes one more argument, and stores its results there.
fn storing_results(reference: &Sdfg) -> (Sdfg, ContainerId) {
    let mut sdfg = reference.clone();
    sdfg.results.clear();
    let slots = sdfg.add_container("", Type::Pointer, Storage::Argument);
    let store = |(index, value): (i128, Operand)| {
        let ty = reference.operand_type(&value);
        let is_wanted =
            is_compared(&ty) && !matches!(value, Operand::Constant(Constant::Undefined(_)));
        is_wanted.then(|| {
            Operation::store(Memlet::plain(slots, (index * SLOT as i128).into(), ty), value)
        })
    };
    visit::nodes_mut(&mut sdfg.body, &mut |node| {
        if let Node::Return(values) = node
            && !values.is_empty()
        {
            let stores = (0..).zip(std::mem::take(values)).filter_map(store).collect();
            let then = vec![Node::Block(stores), Node::Return(Vec::new())];
            *node =
                Node::IfElse { condition: docc_sdfg::Condition::TRUE, then, otherwise: Vec::new() };
        }
    });
    (sdfg, slots)
}

/// LLVM mostly leaves it as it is, which keeps it literal and costs little compile time.
fn emit_reference(
    entry: &FunctionEmitter,
    reference: &Sdfg,
    inputs: &[ContainerId],
    arguments: &[Value],
) -> Outcome<Function> {
    let (module, (sdfg, results)) = (entry.module(), storing_results(reference));
    let signature =
        module.void().function(&arguments.iter().map(|one| one.ty()).collect::<Vec<_>>());
    let name = format!("{}.reference", entry.sdfg.name);
    let function = add_generated_function(entry.request.parent, &name, signature);
    function.add_attribute(AttributeSlot::Function, &Attribute::flag("cold"));

    let request = Request { sdfg: &sdfg, target: NO_TARGET, ..*entry.request };
    let builder = Builder::at_end(function.add_block());
    let mut emitter = FunctionEmitter::new(&request, &builder, entry.region);
    let mut given = function.parameters();
    let (check, undo) = (given.pop().expect("it comes last"), builder.add_block());
    inputs.iter().chain([&results]).zip(given).for_each(|(&id, value)| emitter.assign(id, value));
    emitter.witness = Some(Witness { check, undo, results });
    for id in visit::read(&sdfg.body) {
        let bytes = match sdfg.storage(id) {
            Storage::Stack { bytes, .. } => Some(i128::from(*bytes).into()),
            other => other.on_heap().map(|(bytes, _)| bytes),
        };
        if let Some(bytes) = bytes {
            let (at, bytes, none) =
                (emitter.value(id), emitter.expr(&bytes), module.pointer().zero());
            builder.call_symbol(
                stub::VERIFY_STORE,
                module.int(32),
                &[check, none, at, bytes, none],
            );
        }
    }
    emitter.whole_body()?;
    builder.jump(undo);
    builder.move_to(undo);
    builder.call_symbol(stub::VERIFY_UNDO, module.void(), &[check]);
    builder.return_void();
    // A product of literals is rounded before it is added only if LLVM folds it.
    if !docc_opt::leaves_literals_to_fold(&sdfg) && !function.instructions().any(may_be_rewritten) {
        leave_unoptimised(function);
    }
    Ok(function)
}

/// LLVM turns `pow(x, 2)` into `x * x` and so on, which rounds differently. It does so in the
/// original, so it must in the reference.
fn may_be_rewritten(instruction: Value) -> bool {
    let is_exact = |name: String| {
        ["fmuladd.", "fma.", "fabs.", "sqrt."].iter().any(|one| name.starts_with(one))
    };
    instruction.is_call()
        && instruction.ty().has_floats()
        && !instruction.intrinsic_name().is_some_and(is_exact)
}

impl Witness {
    /// Announces the operation's store, if it has one that outlasts the region.
    pub fn announce(self, emitter: &mut FunctionEmitter, operation: &Operation) {
        let FunctionEmitter { sdfg, builder, .. } = *emitter;
        let Some(to) = operation.written().filter(|to| !sdfg.storage(to.base).is_transient())
        else {
            return;
        };
        let (module, is_result) = (builder.module(), to.base == self.results);
        let what = match is_result {
            true => "a variable that the loop sets".into(),
            false => docc_opt::describe(sdfg, to.base, "an array"),
        };
        let place = operation.location.map(|id| &sdfg.locations[id]).filter(|at| at.line > 0);
        let place =
            place.map_or(String::new(), |at| format!(", stored at {}:{}", at.file, at.line));
        let (lane, is_float) = match to.ty.lane() {
            _ if !matches!(operation.kind, OperationKind::Tasklet(_)) => (1, false),
            Type::Float(kind) => (u64::from(kind.bits() / 8), true),
            other => (other.bytes().unwrap_or(1), false),
        };
        let [lane, is_float] =
            [lane.into(), is_float.into()].map(|value| module.int(32).int(value));
        let fields = [module.add_string(&(what + &place)), lane, is_float];
        let site = module.structure(&fields.map(|field| field.ty())).aggregate(&fields);
        let site = module.add_private_variable("docc.store", site);

        let is_one_array = !is_result && sdfg.parameters().contains(&to.base);
        let object = if is_one_array { emitter.value(to.base) } else { module.pointer().zero() };
        let bytes = match operation.kind {
            // Not the padding of a `long double`.
            OperationKind::Tasklet(_) => {
                builder.index(module.store_bytes(emitter.llvm_type(&to.ty)).into())
            }
            _ => emitter.expr(&to.subset.bytes),
        };
        let arguments = [self.check, site, emitter.address(to), bytes, object];
        let may = builder.call_symbol(stub::VERIFY_STORE, module.int(32), &arguments);
        builder.require(builder.compare(IntPredicate::LLVMIntNE, may, may.ty().zero()), self.undo);
    }
}
