//! A region's entry: the function that finishes the guard and runs the body.
//!
//! It returns a struct of whether it ran, then the SDFG's results. If it did not, it has changed
//! nothing, and the caller runs the original.

use crate::attributes::{add_generated_function, declare_effects, leave_unoptimised};
use crate::emitter::FunctionEmitter;
use crate::stub;
use crate::types::llvm_type;
use crate::verification::Check;
use docc_llvm::{Block, Builder, Function, IntPredicate, Opcode, Ty, Value};
use docc_opt::{depends_on_folding, is_scheduled};
use docc_plugin::{Context, Emitter, Outcome};
use docc_sdfg::{
    Assumption, Condition, ContainerId, Effects, Expr, Extent, Node, Reason, Sdfg, Storage, visit,
};
use std::cell::RefCell;

/// What `DOCC_PROFILE` shows of a region.
pub struct Description {
    pub function: String,
    pub location: String,
    pub summary: String,
}

pub struct Request<'a> {
    pub context: &'a Context,
    pub target: &'a str,
    pub sdfg: &'a Sdfg,
    /// If a device runs it: the region before that was arranged, which shows its effects on the host.
    pub offloaded: Option<&'a Sdfg>,
    /// What `DOCC_VERIFY` compares it with, or why there is nothing.
    pub reference: Result<&'a Sdfg, &'static str>,
    /// The function that holds the original loop.
    pub parent: Function,
    pub description: &'a Description,
    pub runtime_dir: &'a str,
    /// The last external plugin to have emitted code.
    pub last_plugin: &'a RefCell<Option<String>>,
}

/// `MIN_FORCED_WORK` in `runtime/stub/stub.c`.
const HANDFUL: i128 = 16;
/// No heap array is larger, so that their sum over all workers cannot overflow.
const MAX_HEAP_ARRAY: i128 = 1 << 40;

/// The distance between two workers' copies of a heap array.
pub fn heap_stride(bytes: &Expr) -> Expr {
    bytes.ceil_div(&64.into()) * 64
}

/// Whether it counts its workers, or has a loop that they may share.
pub fn has_workers(sdfg: &Sdfg) -> bool {
    sdfg.containers.values().any(|container| container.storage == Storage::Workers)
        || visit::loops(&sdfg.body).into_iter().any(is_scheduled)
}

fn needs_workers(sdfg: &Sdfg, assumption: &Assumption) -> bool {
    let mut needs = !assumption.inspection().is_empty();
    assumption.for_each_read(&mut |id| needs |= *sdfg.storage(id) == Storage::Workers);
    needs
}

/// Emits the entry. Its parameters are `passed`, then the work; it checks `assumptions`.
pub fn emit_entry(
    request: &Request,
    passed: &[ContainerId],
    assumptions: &[&Assumption],
) -> Outcome<Function> {
    let (sdfg, module) = (request.sdfg, request.parent.module());
    let results: Vec<Ty> = sdfg.results.iter().map(|ty| llvm_type(module, ty)).collect();
    let returned = module.structure(&[&[module.int(1)], results.as_slice()].concat());
    let mut parameters: Vec<Ty> = passed.iter().map(|&id| llvm_type(module, sdfg.ty(id))).collect();
    parameters.push(module.int(64));
    let function =
        add_generated_function(request.parent, &sdfg.name, returned.function(&parameters));

    let builder = Builder::at_end(function.add_block());
    let mut emitter = FunctionEmitter::generating(request, &builder, descriptor(request));
    let mut given = function.parameters();
    let work = given.pop().expect("the work comes last");
    for (&id, value) in passed.iter().zip(given) {
        emitter.assign(id, value);
        emitter.freeze_if_integer(id);
    }
    let begun = builder.call_symbol(stub::BEGIN, module.int(64), &[emitter.region]);
    let mut entry = Entry { emitter, begun, work, returned, refusals: Vec::new() };
    if sdfg.work.is_some() {
        let admits = if request.offloaded.is_some() { stub::DEVICE_ADMITS } else { stub::ADMITS };
        let admitted = builder.call_symbol(admits, module.int(32), &[builder.freeze(work)]);
        entry.require(
            builder.compare(IntPredicate::LLVMIntNE, admitted, admitted.ty().zero()),
            "too small",
        );
    } else if depends_on_folding(sdfg) {
        // It never declines here. But if LLVM saw that, it would delete the original loop, which a
        // late constant may still call for.
        let never = builder.call_intrinsic("is.constant", &[begun]);
        let always = builder.compare(IntPredicate::LLVMIntEQ, never, never.ty().zero());
        entry.require(always, "too small");
    }
    // Asking for workers may start libomp, so the cheap checks come first.
    let cheap = assumptions.iter().take_while(|one| !needs_workers(sdfg, one)).count();
    assumptions[..cheap].iter().try_for_each(|assumption| entry.check(assumption))?;
    if request.offloaded.is_none() && has_workers(sdfg) {
        entry.count_workers();
    }
    entry.check_with_inspections(&assumptions[cheap..])?;
    let heap = entry.allocate(&sdfg.body);
    let check = Check::begin(&mut entry.emitter)?;
    if request.offloaded.is_some() {
        entry.allow_refusal(&check);
    }
    entry.run_body(heap, &check)?;
    // What a plugin emits may call anything, and the SDFG does not show that.
    if request.last_plugin.borrow().is_none() {
        declare_effects(function, request.offloaded.unwrap_or(sdfg), passed);
        if only_dispatches(function) {
            leave_unoptimised(function);
        }
    }
    Ok(function)
}

/// Whether an entry runs straight through, and has no floating-point arithmetic whose bits could
/// depend on how it is compiled. Its own time is then nothing beside the least work of a call.
fn only_dispatches(entry: Function) -> bool {
    let is_move = |one: Value| {
        use Opcode::*;
        matches!(one.opcode(), Some(LLVMLoad | LLVMPHI | LLVMFreeze | LLVMExtractValue))
    };
    !entry.has_loop() && entry.instructions().all(|one| !one.ty().has_floats() || is_move(one))
}

/// A `struct docc_region`.
fn descriptor(request: &Request) -> Value {
    let (module, Description { function, location, summary }) =
        (request.parent.module(), request.description);
    let mut fields: Vec<Value> = [function, location, summary, request.runtime_dir]
        .map(|text| module.add_string(text))
        .into();
    fields.push(module.pointer().zero());
    module.add_private_variable(
        "docc.region",
        module.structure(&[module.pointer(); 5]).aggregate(&fields),
    )
}

impl FunctionEmitter<'_> {
    /// The guard and the body must agree on a value that the original would never have used.
    fn freeze_if_integer(&mut self, id: ContainerId) {
        if self.sdfg.ty(id).int_bits().is_some() {
            let frozen = self.builder.freeze(self.value(id));
            self.assign(id, frozen);
        }
    }
}

struct Entry<'a> {
    emitter: FunctionEmitter<'a>,
    begun: Value,
    work: Value,
    returned: Ty,
    /// For each reason, the block that gives up.
    refusals: Vec<(&'static str, Block)>,
}

impl Entry<'_> {
    fn count_workers(&mut self) {
        let FunctionEmitter { sdfg, builder, region, .. } = self.emitter;
        let work = self.work;
        let speed_up = builder.index(sdfg.speed_up.map_or(1, |times| times.get().into()));
        // The runtime takes a handful for no work at all, which scaling must not bring about.
        let scaled = builder.binary(Opcode::LLVMSDiv, work, speed_up);
        let handful = builder.call_intrinsic("smin", &[work, builder.index(HANDFUL)]);
        let work = builder.call_intrinsic("smax", &[scaled, handful]);
        self.emitter.workers = builder.call_symbol(stub::WORKERS, work.ty(), &[region, work]);
    }

    fn min_work(&self) -> Value {
        let (builder, index) = (self.emitter.builder, self.emitter.module().int(64));
        builder.load(index, builder.module().declare_variable(stub::MIN_WORK, index))
    }

    /// `DOCC_MIN_WORK=0` overrides every test of whether the region pays.
    fn unless_forced(&self, pays: Value) -> Value {
        let builder = self.emitter.builder;
        let is_forced = builder.compare(IntPredicate::LLVMIntEQ, self.min_work(), builder.index(0));
        builder.binary(Opcode::LLVMOr, is_forced, builder.freeze(pays))
    }

    fn finish(&self, refusal: Value) {
        let FunctionEmitter { builder, region, workers, .. } = self.emitter;
        builder.call_symbol(
            stub::END,
            builder.module().void(),
            &[region, self.begun, workers, refusal],
        );
    }

    /// Lets the body give up, for a reason that it learns at run time. It has no heap arrays.
    fn allow_refusal(&mut self, check: &Check) {
        let builder = self.emitter.builder;
        let (here, refused) = (builder.block(), builder.add_block());
        builder.move_to(refused);
        let reason = builder.phi(builder.module().pointer());
        check.end(&self.emitter, None);
        self.finish(reason);
        builder.return_value(self.returned.zero());
        builder.move_to(here);
        self.emitter.refusal = Some((refused, reason));
    }

    fn require(&mut self, holds: Value, otherwise: &'static str) {
        let builder = self.emitter.builder;
        let known =
            self.refusals.iter().find(|(reason, _)| *reason == otherwise).map(|found| found.1);
        let failed = known.unwrap_or_else(|| {
            let (here, failed) = (builder.block(), builder.add_block());
            builder.move_to(failed);
            self.finish(builder.module().add_string(otherwise));
            builder.return_value(self.returned.zero());
            builder.move_to(here);
            self.refusals.push((otherwise, failed));
            failed
        });
        builder.require(holds, failed);
    }

    /// An inspection that fails is wasted, so after one the next calls go straight to the original.
    fn check_with_inspections(&mut self, assumptions: &[&Assumption]) -> Outcome {
        let first = assumptions.iter().take_while(|one| one.inspection().is_empty()).count();
        assumptions[..first].iter().try_for_each(|assumption| self.check(assumption))?;
        if first == assumptions.len() {
            return Ok(());
        }
        let (builder, module) = (self.emitter.builder, self.emitter.module());
        let record = module.add_private_variable("docc.record", module.int(64).array(2).zero());
        let is_due = builder.call_symbol(stub::MAY_INSPECT, module.int(32), &[record]);
        let is_due = builder.compare(IntPredicate::LLVMIntNE, is_due, is_due.ty().zero());
        self.require(is_due, "its data did not suit it lately");
        assumptions[first..].iter().try_for_each(|assumption| self.check(assumption))?;
        builder.call_symbol(stub::INSPECTED, module.void(), &[record]);
        Ok(())
    }

    fn check(&mut self, assumption: &Assumption) -> Outcome {
        match assumption {
            Assumption::Holds { reason, condition } => {
                let holds = self.emitter.checked_condition(condition);
                let is_advice = matches!(reason, Reason::Profitable | Reason::Repaid);
                let holds = if is_advice { self.unless_forced(holds) } else { holds };
                self.require(holds, reason.failure());
            }
            Assumption::Invariant { when, operation } => {
                for part in when.clone().into_conjuncts() {
                    let holds = self.emitter.checked_condition(&part);
                    self.require(holds, Reason::NotEmpty.failure());
                }
                self.emitter.operation(operation)?;
                operation.assigned().inspect(|&id| self.emitter.freeze_if_integer(id));
            }
            Assumption::Disjoint { first, second, or_same_base } => {
                let holds = self.disjoint(first, second, *or_same_base);
                self.require(holds, "arrays overlap");
            }
            Assumption::Inspection { body } => {
                let heap = self.allocate(body);
                self.keeping_errno(body)?;
                self.release(heap);
            }
            Assumption::Known { .. } => unreachable!("only the caller can tell"),
        }
        Ok(())
    }

    /// The original may yet run, and read `errno` before it sets it.
    fn keeping_errno(&mut self, body: &[Node]) -> Outcome {
        if visit::operations(body).iter().all(|operation| operation.effects() != Effects::Errno) {
            return self.emitter.nodes(body);
        }
        let (builder, module) = (self.emitter.builder, self.emitter.module());
        let errno = builder.call_symbol("__errno_location", module.pointer(), &[]);
        let before = builder.load(module.int(32), errno);
        self.emitter.nodes(body)?;
        builder.store(errno, before);
        Ok(())
    }

    fn disjoint(&mut self, first: &Extent, second: &Extent, or_same_base: bool) -> Value {
        let builder = self.emitter.builder;
        let mut overflows = Some(Vec::new());
        let [[a_begin, a_end], [b_begin, b_end]] = [first, second].map(|extent| {
            [&extent.begin, &extent.end]
                .map(|at| self.emitter.evaluate(&(at + extent.base), &mut overflows))
        });
        let mut ways = vec![(a_end, b_begin), (b_end, a_begin), (a_end, a_begin), (b_end, b_begin)]
            .into_iter()
            .map(|(end, begin)| builder.compare(IntPredicate::LLVMIntSLE, end, begin))
            .collect::<Vec<_>>();
        if or_same_base {
            let [a, b] = [first.base, second.base].map(|base| self.emitter.value(base));
            ways.push(builder.compare(IntPredicate::LLVMIntEQ, a, b));
        }
        let any = ways.into_iter().reduce(|a, b| builder.binary(Opcode::LLVMOr, a, b));
        self.emitter.without_overflow(any.expect("there are four"), overflows)
    }

    /// Makes room for every worker's heap arrays in some code, in one block.
    fn allocate(&mut self, code: &[Node]) -> Option<Value> {
        let (used, work) = (visit::read(code), self.work);
        let FunctionEmitter { sdfg, builder, workers, .. } = self.emitter;
        let (mut total, mut starts) = (builder.index(0), Vec::new());
        for (id, container) in sdfg.containers.iter().filter(|(id, _)| used.contains(id)) {
            let Some((bytes, is_per_worker)) = container.storage.on_heap() else { continue };
            let sides = [bytes.clone(), -&bytes + MAX_HEAP_ARRAY].map(Condition::non_negative);
            if Condition::all(sides.clone()) != Condition::TRUE {
                let fits = self.emitter.checked_condition(&Condition::all(sides));
                self.require(fits, "out of memory");
            }
            starts.push((id, total));
            let copies = if is_per_worker { workers } else { builder.index(1) };
            let all =
                builder.binary(Opcode::LLVMMul, copies, self.emitter.expr(&heap_stride(&bytes)));
            total = builder.binary(Opcode::LLVMAdd, total, all);
        }
        starts.first()?;
        let block = builder.call_symbol(stub::ALLOCATE, builder.module().pointer(), &[total, work]);
        self.require(
            builder.compare(IntPredicate::LLVMIntNE, block, block.ty().zero()),
            "out of memory",
        );
        for (id, start) in starts {
            self.emitter.assign(id, builder.offset_in_bounds(block, start));
        }
        Some(block)
    }

    fn release(&self, heap: Option<Value>) {
        let builder = self.emitter.builder;
        heap.inspect(|&block| {
            _ = builder.call_symbol(stub::RELEASE, builder.module().void(), &[block])
        });
    }

    fn run_body(&mut self, heap: Option<Value>, check: &Check) -> Outcome {
        let (builder, module) = (self.emitter.builder, self.emitter.module());
        let results = self.emitter.whole_body()?;
        check.end(&self.emitter, Some(&results));
        self.release(heap);
        self.finish(module.pointer().zero());
        let fields = [vec![module.int(1).int(1)], results].concat();
        builder.return_value(builder.structure(self.returned, &fields));
        Ok(())
    }
}
