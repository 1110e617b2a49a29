//! Computes in parallel, and accumulates in order.
//!
//! Workers take chunks of iterations in order. Each records its chunk's events, waits until the chunk
//! before has been applied, and applies its own while they are in its cache. The others compute
//! meanwhile. A worker whose journal fills up takes its turn early, and keeps it.

use super::journal::{Journal, most_records, usual_records};
use super::pieces::Cells;
use super::{Done, Draft};
use crate::processor_target;
use crate::tiles::progress::{Claimed, Progress};
use docc_opt::accumulation::{Leading, Ordered, recorded, split_ordered};
use docc_opt::bounds::Scope;
use docc_opt::rewrite::twins;
use docc_opt::transform::{Site, is_reorderable};
use docc_opt::{Variables, private_arrays, work};
use docc_plugin::{Nest, Outcome};
use docc_sdfg::{
    Builder, Call, Condition, Constant, Container, ContainerId, Effects, Expr, Loop, LoopKind,
    Memlet, Node, Operand, Operation, OperationKind, Place, Schedule, Sdfg, Storage, Type, visit,
};

/// The work in a chunk: many times that of passing the turn to another core.
const CHUNK_WORK: i128 = 600_000;
/// The last chunks do not overlap, so they should be a small part.
const CHUNKS_PER_WORKER: i128 = 8;
/// Each is a copy of the code that applies the events.
const MAX_CHECKS: usize = 6;
/// The phase of a chunk after which the next can start its leading recurrences.
const LED: i128 = 1;

pub fn schedule(draft: &mut Draft, nest: &mut Nest) -> Outcome<Done> {
    let root = draft.root.clone();
    let Some(split) = split_ordered(&mut draft.sdfg, &draft.site, &root) else { return Ok(None) };
    let journal = Journal::new(&mut draft.sdfg, &split.events, &root, &split.producer);
    let records = match most_records(&split.producer) {
        Some(most) => most.into(),
        None => usual_records(
            &split.producer,
            &Scope::default().inside(&root),
            &draft.sdfg.parameters(),
        ),
    };
    if records.as_constant().is_some_and(|records| records > journal.capacity) {
        return Ok(None);
    }
    draft.pays_unless_negative(-&records + journal.capacity);
    draft.pays_unless_negative(root.extent() - 2 * split.workers);
    draft.needs_workers(split.workers);

    let sdfg = &mut draft.sdfg;
    let bounds = ["first", "end"].map(|name| sdfg.add_variable(name, Type::INDEX));
    let chunk = Loop { start: bounds[0].into(), end: bounds[1].into(), ..root.clone() };
    let errno = (!is_reorderable(&root)).then(|| sdfg.add_variable("errno", Type::Int(32)));
    let led = split.leading.iter().flat_map(|leading| leading.variables.iter().copied());
    let relay = Relay {
        state: Cells::new(sdfg, split.state.iter().copied().chain(errno), 1),
        led: Cells::new(sdfg, led, 1),
        errno,
        split: &split,
        journal: &journal,
    };
    let straight = relay.straight_producer(draft, nest, &chunk)?;

    let (workers, mut checks) = (Expr::symbol(draft.sdfg.workers()), 0);
    let nodes = Builder::nodes(&mut draft.sdfg, |builder| {
        let extent = builder.define("extent", root.extent().maximum(&0.into()));
        let all = work::estimate(builder.sdfg(), &[root.clone().into()]);
        let chunks = builder.define("chunks", all.floor_div(&CHUNK_WORK.into()));
        let chunks = chunks.maximum(&(&workers * CHUNKS_PER_WORKER));
        let fitting = Expr::constant(journal.usual).floor_div(&records);
        let length = extent.ceil_div(&chunks).minimum(&fitting).maximum(&1.into());
        let length = builder.define("length", length);
        relay.begin(builder);
        let progress = Progress::new(builder, &workers, LED.into());
        let map = LoopKind::Map(Schedule::sequential());
        builder.counted(map, "worker", 0.into()..workers.clone(), |builder, _| {
            builder.forever(|builder, done| {
                let own = progress.claim(builder);
                builder.assign(bounds[0], &root.start + &own.index * &length);
                builder.when(Condition::non_negative(&chunk.start - &root.end), |builder| {
                    builder.push(Node::Break(done))
                });
                builder.assign(bounds[1], root.end.minimum(&(&chunk.start + &length)));
                checks = relay.run_chunk(builder, &own, &chunk, straight);
            });
        });
    });
    let after = Builder::nodes(&mut draft.sdfg, |builder| relay.end(builder));
    draft.replace_root(nodes, after);
    let phrase = "it computes on threads, and accumulates in the original order";
    Ok((checks <= MAX_CHECKS).then_some(("Accumulation", phrase)))
}

/// What passes from one chunk to the next.
struct Relay<'a> {
    split: &'a Ordered,
    journal: &'a Journal<'a>,
    state: Cells,
    led: Cells,
    /// The runtime orders `errno` by workers, not by chunks. So it is part of the state.
    errno: Option<ContainerId>,
}

impl Relay<'_> {
    fn begin(&self, builder: &mut Builder) {
        if let Some(variable) = self.errno {
            let errno = errno(builder);
            builder.push(Operation::load(variable, errno));
        }
        self.state.save(builder, &0.into());
        self.led.save(builder, &0.into());
    }

    fn end(&self, builder: &mut Builder) {
        self.state.restore(builder, &0.into());
        self.led.restore(builder, &0.into());
        if let Some(variable) = self.errno {
            let errno = errno(builder);
            builder.store(errno, variable);
        }
    }

    /// If each iteration makes one record, the chunk is a plain map, which other schedulers can take.
    fn straight_producer(
        &self,
        draft: &mut Draft,
        nest: &Nest,
        chunk: &Loop,
    ) -> Outcome<Option<Vec<Node>>> {
        let Ordered { producer, events, leading, .. } = self.split;
        let records = |node: &Node| matches!(node, Node::Block(all) if all.iter().any(|one| recorded(one).is_some()));
        if events.len() > 1 || leading.is_some() || !producer.iter().any(records) {
            return Ok(None);
        }
        let mut body = producer.clone();
        self.journal.write(&mut draft.sdfg, &mut body, Some(-&chunk.start + chunk.counter));
        let (target, site) = (processor_target(), draft.site.clone());
        let site = Site { live_after: Variables::new(), ..site };
        let (mut sdfg, plain) = (draft.sdfg.clone(), chunk.around(body));
        let mut part = nest.part(&mut sdfg, site, plain.clone());
        part.target = &target;
        part.run_schedulers()?;
        let scheduled = chunk.around(part.into_nodes());
        // Its schedulers took it to have the machine to itself.
        let private = private_arrays(&scheduled);
        let is_shared = |(id, container): (ContainerId, &Container)| match container.storage {
            Storage::Stack { .. } => !private.contains(&id),
            Storage::Scratch { is_shared, .. } => is_shared,
            _ => false,
        };
        if sdfg.containers.iter().skip(draft.sdfg.containers.len()).any(is_shared) {
            return Ok(Some(vec![plain.into()]));
        }
        draft.sdfg = sdfg;
        Ok(Some(scheduled.body))
    }

    /// Returns in how many places it checks that the journal has room.
    fn run_chunk(
        &self,
        builder: &mut Builder,
        own: &Claimed,
        chunk: &Loop,
        straight: Option<Vec<Node>>,
    ) -> usize {
        if let Some(leading) = &self.split.leading {
            self.lead(builder, own, chunk, leading);
        }
        if self.errno.is_some() {
            let errno = errno(builder);
            builder.store(errno, Operand::Constant(Constant::int(32, 0)));
        }
        let mut checks = 0;
        match straight {
            Some(nodes) => {
                builder.extend(nodes);
                builder.assign(self.journal.count, chunk.extent());
            }
            None => {
                let body = self.producer(builder.sdfg(), own, &mut checks);
                builder.assign(self.journal.count, 0.into());
                builder.push(chunk.around(body));
            }
        }
        self.take_turn(builder, own);
        own.finish(builder);
        checks
    }

    fn producer(&self, sdfg: &mut Sdfg, own: &Claimed, checks: &mut usize) -> Vec<Node> {
        let mut body = self.split.producer.clone();
        if most_records(&body).is_none() {
            let empty = Builder::nodes(sdfg, |builder| self.take_turn(builder, own));
            body = Builder::nodes(sdfg, |builder| {
                *checks = self.journal.with_room(builder, &body, &empty)
            });
        }
        self.journal.write(sdfg, &mut body, None);
        visit::join_blocks(body)
    }

    fn lead(&self, builder: &mut Builder, own: &Claimed, chunk: &Loop, leading: &Leading) {
        let starts = twins(builder.sdfg(), leading.variables.iter().copied());
        own.wait(builder, &LED.into());
        self.led.restore(builder, &0.into());
        builder.extend(starts.iter().map(|(&variable, &start)| Operation::copy(start, variable)));
        builder.push(chunk.around(leading.step.clone()));
        self.led.save(builder, &0.into());
        own.report(builder, &LED.into());
        builder.extend(starts.iter().map(|(&variable, &start)| Operation::copy(variable, start)));
    }

    fn take_turn(&self, builder: &mut Builder, own: &Claimed) {
        own.wait_for_all(builder);
        self.state.restore(builder, &0.into());
        self.journal.apply(builder);
        if let Some(variable) = self.errno {
            let errno = errno(builder);
            let latest = builder.load(errno);
            builder.when(Condition::zero(latest.into()).negate(), |builder| {
                builder.push(Operation::copy(variable, latest))
            });
        }
        self.state.save(builder, &0.into());
    }
}

/// That of the thread which gets here.
fn errno(builder: &mut Builder) -> Memlet {
    let address = builder.sdfg().add_variable("errno", Type::Pointer);
    let call = OperationKind::Call(Call::plain("__errno_location", Effects::None));
    builder.push(Operation::new(call, Vec::new(), Some(Place::Scalar(address))));
    Memlet::plain(address, Expr::default(), Type::Int(32))
}
