//! How workers take strips in order, and follow each other through them.
//!
//! A strip waits only for the one before it, which some worker has taken already. So however few
//! threads really run, none waits for ever. Strips also end in order, so a ring of counters, one
//! longer than there are workers, is enough.

use crate::Edges;
use docc_plugin::{ANY_TARGET, Context, Emitter, LibraryDispatcher, Outcome, Registered};
use docc_sdfg::{
    Builder, ContainerId, Expr, LibraryNode, Memlet, Operand, Operation, OperationKind, Place,
    Sdfg, Storage, Type,
};

/// Each has a counter as its output, and is the function of `runtime/stub/stub.h` with that name.
/// This one's input is a memlet that gets the counter's value, which then goes up by one.
const CLAIM: &str = "claim";
/// Returns once the counter has reached the input.
const WAIT: &str = "wait";
/// Sets the counter to the input.
const REPORT: &str = "report";

/// Keeps counters out of each other's cache lines.
const SPACING: i128 = 128;

fn code(name: &str) -> String {
    format!("tiles.{name}")
}

pub fn register(context: &mut Context) -> Registered {
    context.library_serializers.add(
        code(CLAIM),
        Box::new(Edges(|sdfg, node| suits(sdfg, node) && node.loaded().count() == 1)),
    )?;
    context.library_serializers.add(code(WAIT), Box::new(Edges(suits)))?;
    context.library_serializers.add(code(REPORT), Box::new(Edges(suits)))?;
    for name in [CLAIM, WAIT, REPORT] {
        context
            .library_dispatchers
            .add((code(name), ANY_TARGET.into()), Box::new(Counter(name)))?;
    }
    Ok(())
}

fn suits(sdfg: &Sdfg, node: &Operation) -> bool {
    let is_index = |input| sdfg.operand_type(input) == Type::INDEX;
    node.written().is_some() && node.inputs.len() == 1 && node.inputs.iter().all(is_index)
}

struct Counter(&'static str);

impl LibraryDispatcher for Counter {
    fn emit(&self, emitter: &mut dyn Emitter, _: &LibraryNode, edges: &Operation) -> Outcome {
        let counter = emitter.address(edges.written().expect("its serializer says so"));
        let argument = match &edges.inputs[0] {
            Operand::Memory(result) if self.0 == CLAIM => emitter.address(result),
            value => emitter.read(value),
        };
        let builder = emitter.builder();
        builder.call_symbol(
            &format!("__docc_v1_{}", self.0),
            builder.module().void(),
            &[counter, argument],
        );
        Ok(())
    }
}

pub struct Progress {
    counters: ContainerId,
    ring: Expr,
    /// More than a strip has phases. A counter is so much for each earlier strip, plus those done.
    span: Expr,
}

/// A strip that this worker has taken.
pub struct Claimed {
    pub index: Expr,
    own: Memlet,
    previous: Memlet,
    span: Expr,
}

fn push(builder: &mut Builder, name: &str, counter: &Memlet, input: Operand) {
    let node = OperationKind::Library(LibraryNode::plain(&code(name)));
    builder.push(Operation::new(node, vec![input], Some(Place::Memory(counter.clone()))));
}

impl Progress {
    pub fn new(builder: &mut Builder, workers: &Expr, phases: Expr) -> Progress {
        let bytes = Expr::constant((crate::MAX_WORKERS as i128 + 2) * SPACING);
        let counters = builder.sdfg().add_container(
            "progress",
            Type::Pointer,
            Storage::Scratch { bytes, is_shared: true },
        );
        let progress = Progress {
            counters,
            ring: builder.define("ring", workers + 1),
            span: builder.define("span", phases + 2),
        };
        builder.repeat("slot", &progress.ring + 1, |builder, slot| {
            builder.store(progress.counter(&slot), Operand::index(0.into()))
        });
        progress
    }

    fn counter(&self, slot: &Expr) -> Memlet {
        Memlet::plain(self.counters, slot * SPACING, Type::INDEX)
    }

    pub fn claim(&self, builder: &mut Builder) -> Claimed {
        let taken = builder.fresh_array("taken", 8, 8);
        let taken = Memlet::plain(taken, 0.into(), Type::INDEX);
        push(builder, CLAIM, &self.counter(&self.ring), Operand::Memory(taken.clone()));
        let index = Expr::symbol(builder.load(taken));
        self.of(builder, index)
    }

    /// The strip that this worker took at another place in the code.
    pub fn of(&self, builder: &mut Builder, index: Expr) -> Claimed {
        let [own, previous] = [index.clone(), &index - 1].map(|strip| {
            self.counter(&builder.define("slot", &strip - strip.floor_div(&self.ring) * &self.ring))
        });
        Claimed { index, own, previous, span: self.span.clone() }
    }
}

impl Claimed {
    /// Until the strip before has done so many phases.
    pub fn wait(&self, builder: &mut Builder, phases: &Expr) {
        push(
            builder,
            WAIT,
            &self.previous,
            Operand::index((&self.index - 1) * &self.span + phases),
        );
    }

    pub fn report(&self, builder: &mut Builder, phases: &Expr) {
        push(builder, REPORT, &self.own, Operand::index(&self.index * &self.span + phases));
    }

    /// Until all earlier strips have finished.
    pub fn wait_for_all(&self, builder: &mut Builder) {
        self.wait(builder, &(&self.span - 1));
    }

    pub fn finish(&self, builder: &mut Builder) {
        self.wait_for_all(builder);
        self.report(builder, &(&self.span - 1));
    }
}
