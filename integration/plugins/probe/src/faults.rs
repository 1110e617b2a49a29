//! `-docc-tune=probe`: a target that makes the mistake that `-docc-probe-fault` names.

use docc_plugin_api::sdfg::{
    Constant, Expr, Loop, LoopKind, Node, Operand, Operation, Place, Schedule, Sdfg, Type,
};
use docc_plugin_api::{
    Blocking, Call, Context, Dispatcher, Emitter, Flag, Lookup, Nest, Outcome, Rewrite, Target,
    Tiling,
};
use std::ffi::OsString;

const NAME: &str = "probe";
const FAULT: Flag<Option<OsString>> = Flag::text("probe-fault", "NAME", "the mistake to make");

pub fn register(context: &mut Context) {
    context.add_option(&FAULT);
    let schedulers = &["einsum", "parallelization", NAME];
    context.add_target(NAME, &Target { schedulers, tiles: NAME, is_parallel: true });
    context.add_scheduler(NAME, schedule);
    context.add_map_dispatcher(NAME, Dispatcher::rewriting_or_emitting(rewrite, emit));
    context.add_tile_target(NAME, blocking);
}

fn fault<Raw>(call: &Call<Raw>) -> String {
    call.option(&FAULT).unwrap_or_default().to_string_lossy().into()
}

pub fn look_up(lookup: &Lookup) -> Outcome {
    match fault(lookup).as_str() {
        "lookup-panics" => panic!("no such luck"),
        "lookup-overflows" => Err((Expr::constant(i128::MAX) * 2).to_string().into()),
        _ => Ok(()),
    }
}

fn schedule(nest: &mut Nest) -> Outcome {
    if !nest.root().is_map() {
        return Ok(());
    }
    let (mut view, mut position) = (nest.sdfg().clone(), nest.root_position());
    let mut root = Loop { kind: LoopKind::Map(Schedule::new(NAME)), ..nest.root().clone() };
    let mut gain = 2.0;
    match fault(nest).as_str() {
        "scheduler-panics" => panic!("no such luck"),
        "scheduler-fails" => return Err("no such luck".into()),
        "invalid-nest" => {
            root.body.push(Operation::copy(root.counter, Operand::index(0.into())).into())
        }
        "wrong-root" => position += 9,
        "no-gain" => gain = 0.5,
        _ => {}
    }
    view.workers();
    view.body[nest.root_position()] = root.into();
    nest.replace(&view, position);
    nest.mark_tuned();
    nest.improved("Probed", "it is probed", gain);
    Ok(())
}

fn rewrite(rewrite: &mut Rewrite) -> Outcome {
    match fault(rewrite).as_str() {
        "endless-rewrite" => rewrite.replace(rewrite.sdfg()),
        "dropped-declarations" => rewrite.replace(&Sdfg::new("empty")),
        _ => {}
    }
    Ok(())
}

/// Runs the map in one piece, and passes what it knows of the workers to the program's `announce`.
fn emit(emitter: &mut Emitter) -> Outcome {
    let Node::Loop(map) = emitter.node() else { return Err("a map is a loop".into()) };
    let (begin, end) = emitter.bounds()?;
    let fault = fault(emitter);
    match fault.as_str() {
        "wrong-type" => {
            let narrow = emitter.read(&Operand::Constant(Constant::int(32, 0)));
            emitter.iterate(narrow, end);
        }
        "wrong-place" => {
            let argument = emitter.sdfg().arguments().next().ok_or("it has no argument")?;
            emitter.write(&Place::Scalar(argument), begin);
        }
        "no-input" => _ = emitter.input(0),
        "no-llvm" => _ = emitter.llvm_builder(),
        "aggregate" => {
            let pair = Type::INDEX.vector(2);
            emitter.read(&Operand::Constant(Constant::Aggregate(pair, Vec::new())));
        }
        _ => {}
    }
    let outlined = emitter.outline(|inner| {
        match fault.as_str() {
            "outline-panics" => panic!("no such luck"),
            "outline-lowers" => inner.lower(),
            "not-captured" => _ = inner.index(&map.end),
            _ => {}
        }
        let (begin, end) = inner.bounds()?;
        inner.call_void("announce", &[inner.worker().ok_or("it has no worker")?, inner.workers()]);
        inner.iterate(begin, end);
        Ok(())
    });
    emitter.call_void("run_piece", &[outlined.function, outlined.context, begin, end]);
    Ok(())
}

fn blocking(tiling: &Tiling) -> Outcome<Blocking> {
    let fine = Blocking {
        lanes: tiling.machine().vector_bytes / tiling.product().lane_bytes,
        register_rows: 2,
        register_vectors: 1,
        block_rows: 16,
        block_depth: 16,
        tile_rows: 16,
        tile_columns: 16,
    };
    Ok(match fault(tiling).as_str() {
        "empty-blocking" => Blocking::default(),
        "ragged-blocking" => Blocking { tile_rows: 17, ..fine },
        _ => fine,
    })
}
