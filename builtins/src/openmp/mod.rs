//! Maps and reductions on libomp's threads, through docc's runtime.

mod reduce;

use crate::{is_short, processor_target};
use docc_llvm::Value;
use docc_opt::Refusal;
use docc_plugin::{
    Context, Emitter, Improvement, LoopDispatcher, Nest, Outcome, Piece, Plugin, Registered,
    Scheduler, Target,
};
use docc_sdfg::{Effects, Loop, LoopKind, Node, Reduction, Schedule, printf, visit};

const NAME: &str = "openmp";
pub const PLUGIN: Plugin = Plugin { name: NAME, description: "threads", register };

/// From `runtime/stub/stub.h`.
const PARALLEL_FOR: &str = "__docc_v1_parallel_for";
const DOCC_UNEVEN: i128 = 1;

const NOMINAL_THREADS: f64 = 4.0;

/// All the cores of the processor that clang compiles for.
pub fn target() -> Target {
    let mut target = Target { is_parallel: true, ..processor_target() };
    target.schedulers.push(NAME.into());
    target
}

fn register(context: &mut Context) -> Registered {
    context.schedulers.targets.add(NAME, Box::new(target()))?;
    context.schedulers.default_target = Some(NAME.into());
    context.schedulers.schedulers.add(NAME, Box::new(Threads))?;
    context.map_dispatchers.add(NAME, Box::new(Threads))?;
    context.reduce_dispatchers.add(NAME, Box::new(reduce::Partials))
}

struct Threads;

impl Scheduler for Threads {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        if prints(&nest.root) {
            nest.obstacle.get_or_insert(Refusal::OpaqueCall { callee: printf::CODE.into() });
            return Ok(());
        }
        // A tuned nest has made sure that each of its maps is worth a fork.
        let shared = match nest.is_tuned {
            true => outermost_map(&mut nest.root),
            false => Some(&mut nest.root)
                .filter(|root| !is_short(root) || root.is_map() && !nest.improvements.is_empty()),
        };
        let Some(shared) = shared else {
            nest.obstacle.get_or_insert(Refusal::TooSmall);
            return Ok(());
        };
        let folds = shared.reductions().iter().any(|one| matches!(one, Reduction::Fold { .. }));
        if shared.schedule().is_none() {
            return Ok(());
        }
        share(shared);
        nest.sdfg.workers();
        match folds {
            true => {
                nest.improved("Reduction", "it runs on threads as a reduction", NOMINAL_THREADS)
            }
            false => nest.improved(Improvement::PARALLEL, "it runs on threads", NOMINAL_THREADS),
        }
        Ok(())
    }
}

/// Whether the target has these threads, and the nest could run on them.
pub fn can_share(nest: &Nest) -> bool {
    nest.target.is_parallel
        && nest.target.schedulers.iter().any(|name| name == NAME)
        && !prints(&nest.root)
}

/// Puts a map or a reduction on threads.
pub fn share(counted: &mut Loop) {
    if let LoopKind::Map(schedule) | LoopKind::Reduce(_, schedule) = &mut counted.kind {
        schedule.kind = NAME.into();
    }
}

fn outermost_map(outer: &mut Loop) -> Option<&mut Loop> {
    if outer.schedule().is_some() {
        return Some(outer);
    }
    outer.body.iter_mut().find_map(|node| match node {
        Node::Loop(inner) => outermost_map(inner),
        _ => None,
    })
}

impl LoopDispatcher for Threads {
    fn emit(&self, emitter: &mut dyn Emitter, map: &Loop) -> Outcome {
        if prints(map) {
            return emitter.lower_plainly(&map.clone().into());
        }
        fork(emitter, map, is_uneven(map), &[], &mut |inner, piece| {
            inner.iterations(map, piece.begin, piece.end)
        })
    }
}

/// Then it stays on one thread, since output keeps its order.
fn prints(counted: &Loop) -> bool {
    visit::operations(&counted.body).iter().any(|operation| operation.effects() == Effects::Output)
}

fn is_uneven(counted: &Loop) -> bool {
    counted.schedule().is_some_and(Schedule::is_uneven)
}

/// Has the workers run `body` on pieces of the loop, and waits for them.
fn fork(
    emitter: &mut dyn Emitter,
    counted: &Loop,
    is_uneven: bool,
    passed: &[Value],
    body: &mut dyn FnMut(&mut dyn Emitter, Piece) -> Outcome,
) -> Outcome {
    let outlined = emitter.outline(counted, passed, body)?;
    let (begin, end) = (emitter.expr(&counted.start), emitter.expr(&counted.end));
    let module = emitter.builder().module();
    let flags = module.int(32).int(if is_uneven { DOCC_UNEVEN } else { 0 });
    let (function, context) = (outlined.function.value(), outlined.context);
    let arguments = [emitter.region(), function, context, begin, end, emitter.workers(), flags];
    emitter.builder().call_symbol(PARALLEL_FOR, module.void(), &arguments);
    Ok(())
}
