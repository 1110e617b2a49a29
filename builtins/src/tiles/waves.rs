//! Time tiling and wavefronts: skewed strips of space, each of which runs through all of time.
//!
//! A strip is narrow enough to stay in the cache from one step to the next. Workers take the strips
//! in order, and each follows the strip before its own at a distance, so there is one fork in all.

use super::progress::Progress;
use crate::{is_shorter_than, processor_target};
use docc_opt::access::Stride;
use docc_opt::transform::{Lag, MIN_STRIP, Phase, Site, Sweeps, find_sweeps};
use docc_opt::{Solver, Variables, work};
use docc_plugin::{Improvement, Nest, Outcome, Scheduler};
use docc_sdfg::{
    Builder, Condition, Expr, Loop, LoopKind, Node, Reason, Schedule, Sdfg, Type, visit,
};
use std::collections::BTreeMap;

pub const NAME: &str = "tiles.waves";

/// A lone innermost loop runs so many steps between reports, which is room to interleave them.
const STEPS_TOGETHER: i128 = 8;
/// The work between two reports that makes up for passing a cache line between cores.
const MIN_WORK: i128 = 40_000;
/// Skewed strips wax and wane, so it takes several to keep a worker busy.
const STRIPS_PER_WORKER: i128 = 4;
/// With this many steps or places at most, no count of phases or strips overflows.
const MAX_EXTENT: i128 = 1 << 26;
/// Where neighbouring places are neighbours in memory, a strip spans several cache lines.
const MIN_COLUMNS: i128 = 64;
const NOMINAL_GAIN: f64 = 5.0;

pub struct Waves;

impl Scheduler for Waves {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        if nest.is_tuned || nest.is_part || nest.root.schedule().is_some() {
            return Ok(());
        }
        let solver = Solver::default();
        let site = Site { solver: &solver, ..nest.site.clone() };
        let Some(sweeps) = find_sweeps(nest.sdfg, &site, &nest.root) else { return Ok(()) };
        let (time, space) = (nest.root.clone(), &sweeps.end - &sweeps.first);
        let parameters = nest.sdfg.parameters();
        let is_variant = |id| !parameters.contains(&id);
        let mut all = sweeps.phases.iter().filter_map(Phase::sweep);
        if space.mentions(&is_variant)
            || time.bounds_mention(&is_variant)
            || all.all(|sweep| is_shorter_than(sweep, 4 * MIN_STRIP))
        {
            return Ok(());
        }
        let is_lone_leaf =
            matches!(sweeps.phases.as_slice(), [only] if visit::depth(&only.nodes) == 1);
        let together =
            if is_lone_leaf && sweeps.lag == Lag::SamePhase { STEPS_TOGETHER } else { 1 };
        let mut tiler =
            Tiler { nest, site, time: &time, sweeps: &sweeps, together, improvements: Vec::new() };
        let (sdfg, mut nodes) = tiler.tile()?;
        let improvements = tiler.improvements;
        // A product has its own tiles, which narrow strips would spoil.
        if improvements.iter().any(|one| ["Contraction", "Blocked"].contains(&one.name.as_str())) {
            return Ok(());
        }
        *nest.sdfg = sdfg;
        let fits = [time.extent(), space.clone()]
            .map(|count| Condition::non_negative(-count + MAX_EXTENT));
        nest.sdfg.assume(Reason::NoWrap, Condition::all(fits));
        nest.pays_when(Condition::non_negative(space - MIN_STRIP));
        let Some(Node::Loop(root)) = nodes.pop() else { unreachable!("the map was added last") };
        nest.before.extend(nodes);
        nest.finish(Loop { location: time.location, ..root }, improvements);
        // The target has yet to give the workers' map its schedule.
        nest.is_finished = false;
        nest.improved("Wavefront", "it runs in skewed strips that stay in the cache", NOMINAL_GAIN);
        Ok(())
    }
}

struct Tiler<'a, 'b> {
    nest: &'a mut Nest<'b>,
    site: Site<'a>,
    time: &'a Loop,
    sweeps: &'a Sweeps,
    together: i128,
    improvements: Vec<Improvement>,
}

/// Variables that place one strip at one time.
struct Strip {
    /// Where it begins in the first phase of all, and its width.
    origin: Expr,
    width: Expr,
    /// Which `together` steps these are.
    group: Expr,
}

impl Tiler<'_, '_> {
    fn tile(&mut self) -> Outcome<(Sdfg, Vec<Node>)> {
        let (Sweeps { skew, lag, first, end, .. }, time) = (self.sweeps, self.time);
        let phases = self.sweeps.phases.len() as i128;
        let mut sdfg = self.nest.sdfg.clone();
        let workers: Expr =
            if self.nest.target.is_parallel { sdfg.workers().into() } else { 1.into() };
        let [origin, width, group] =
            ["origin", "width", "group"].map(|name| sdfg.add_variable(name, Type::INDEX));
        let strip = Strip { origin: origin.into(), width: width.into(), group: group.into() };
        let bodies: Vec<Vec<Node>> = (0..)
            .zip(&self.sweeps.phases)
            .map(|(index, phase)| self.phase(&mut sdfg, &strip, index, phase))
            .collect::<Outcome<_>>()?;

        let nodes = Builder::nodes(&mut sdfg, |builder| {
            let space = builder.define("space", (end - first).maximum(&0.into()));
            let groups = builder
                .define("groups", time.extent().maximum(&0.into()).ceil_div(&self.together.into()));
            let slide = skew * phases * self.together;
            let slanted = &space + &groups * slide;
            let chosen = self.width(builder, &space, &slanted, &workers);
            builder.assign(width, chosen);
            let strips = builder.define("strips", slanted.ceil_div(&strip.width));
            let progress = Progress::new(builder, &workers, &groups * phases);
            builder.counted(
                LoopKind::Map(Schedule::sequential()),
                "worker",
                0.into()..workers.clone(),
                |builder, _| {
                    builder.forever(|builder, done| {
                        let own = progress.claim(builder);
                        builder.when(Condition::non_negative(&own.index - &strips), |builder| {
                            builder.push(Node::Break(done))
                        });
                        let offset = builder.define("offset", &own.index * &strip.width);
                        builder.assign(origin, first + &offset);
                        let (start, end) = match slide {
                            0 => (0.into(), groups.clone()),
                            _ => (
                                (&offset - &space).floor_div(&slide.into()).maximum(&0.into()),
                                (&offset + &strip.width).ceil_div(&slide.into()).minimum(&groups),
                            ),
                        };
                        let body = Builder::nodes(builder.sdfg(), |builder| {
                            for (index, body) in (0..).zip(bodies) {
                                let earlier = &strip.group * phases + index;
                                match lag {
                                    Lag::Nothing => {}
                                    Lag::EarlierPhases => own.wait(builder, &earlier),
                                    Lag::SamePhase => own.wait(builder, &(&earlier + 1)),
                                }
                                builder.extend(body);
                                if *lag != Lag::Nothing {
                                    own.report(builder, &(earlier + 1));
                                }
                            }
                        });
                        builder.push(Loop::new(group, start, end, body));
                        if *lag != Lag::Nothing {
                            own.finish(builder);
                        }
                    });
                },
            );
        });
        Ok((sdfg, nodes))
    }

    /// One strip's share of a phase, in one group of steps.
    fn phase(
        &mut self,
        sdfg: &mut Sdfg,
        strip: &Strip,
        index: i128,
        phase: &Phase,
    ) -> Outcome<Vec<Node>> {
        let (Sweeps { shared, phases, skew, .. }, time) = (self.sweeps, self.time);
        let elapsed = (Expr::symbol(time.counter) - &time.start) * phases.len() as i128 + index;
        let begin = &strip.origin - elapsed * *skew;
        let end = &begin + &strip.width;
        let (mut when, mut nodes) = (vec![phase.when.clone()], phase.nodes.clone());
        match (&phase.pinned, nodes.first_mut()) {
            (None, Some(Node::Loop(sweep))) => {
                (sweep.start, sweep.end) = (sweep.start.maximum(&begin), sweep.end.minimum(&end))
            }
            (at, _) => {
                when.extend(at.iter().flat_map(|at| {
                    [Condition::non_negative(at - &begin), Condition::less(at, &end)]
                }))
            }
        }
        let start = &time.start + &strip.group * self.together;
        let mut steps = Loop {
            kind: LoopKind::For,
            end: time.end.minimum(&(&start + self.together)),
            start,
            ..time.around(Vec::new())
        };
        let (when, outside) = (Condition::all(when), self.site.clone());
        if let (1, [Node::Loop(sweep)]) = (self.together, nodes.as_slice()) {
            let inside = Site { scope: outside.scope.inside(&steps), ..outside.clone() };
            nodes = self.schedule(sdfg, inside, sweep.clone())?;
        }
        steps.body = Builder::nodes(sdfg, |builder| {
            builder.extend(shared.iter().cloned());
            builder.when(when, |builder| builder.extend(nodes));
        });
        steps.body = docc_opt::without_dead_code(steps.body, &Variables::new());
        if self.together == 1 {
            Ok(vec![steps.into()])
        } else {
            self.schedule(sdfg, outside, steps)
        }
    }

    fn schedule(&mut self, sdfg: &mut Sdfg, site: Site, root: Loop) -> Outcome<Vec<Node>> {
        let (target, solver) = (processor_target(), Solver::default());
        let mut part = self.nest.part(sdfg, Site { solver: &solver, ..site }, root);
        part.target = &target;
        part.run_schedulers()?;
        self.improvements.append(&mut part.improvements);
        Ok(part.into_nodes())
    }

    /// As wide as the cache allows and as gives every worker some. If the work is too fine for
    /// that, one strip covers everything.
    fn width(&self, builder: &mut Builder, space: &Expr, slanted: &Expr, workers: &Expr) -> Expr {
        let Sweeps { phases, skew, .. } = self.sweeps;
        let sweeps = || phases.iter().filter_map(Phase::sweep);
        let parameters = builder.sdfg().parameters();
        let sum = |parts: Vec<Expr>| {
            parts
                .into_iter()
                .filter(Expr::is_small)
                .fold(Expr::default(), |sum, part| sum + part)
                .maximum(&1.into())
        };
        let mut touched = BTreeMap::new();
        sweeps().for_each(|sweep| bytes_touched(&sweep.body, &1.into(), &parameters, &mut touched));
        let bytes = builder.define("bytes", sum(touched.into_values().collect()));
        let work = sum(sweeps().map(|sweep| work::estimate(builder.sdfg(), &sweep.body)).collect());
        let work = builder.define("work", work * self.together);

        let cached = Expr::constant((self.nest.machine.l2_bytes / 2).into()).floor_div(&bytes);
        let pieces = workers * if *skew == 0 { 1 } else { STRIPS_PER_WORKER };
        let is_alone = (-workers + 2).maximum(&0.into());
        let shared = builder.define("shared", space.ceil_div(&pieces) + &is_alone * slanted);
        let is_across_rows = |sweep: &Loop| {
            let mut memlets =
                visit::operations(&sweep.body).into_iter().flat_map(|op| op.memlets());
            visit::has_loop(&sweep.body)
                && memlets.any(|memlet| {
                    Stride::of(memlet, sweep.counter) == Stride::Unit
                        && memlet.subset.start().degree() > 1
                })
        };
        let narrowest = if sweeps().any(is_across_rows) { MIN_COLUMNS } else { MIN_STRIP };
        let least = Expr::constant(MIN_WORK * phases.len() as i128)
            .floor_div(&work)
            .maximum(&narrowest.into());
        let least = builder.define("least", least);
        let width = builder.define("width", cached.minimum(&shared).maximum(&least));
        let is_whole = (&width - space + 1).maximum(&0.into()).minimum(&1.into());
        (width + is_whole * slanted).ceil_div(&MIN_STRIP.into()) * MIN_STRIP
    }
}

/// For each array, roughly how much of it some nodes touch, if they run `repeats` times.
fn bytes_touched(
    body: &[Node],
    repeats: &Expr,
    parameters: &Variables,
    found: &mut BTreeMap<docc_sdfg::ContainerId, Expr>,
) {
    for node in body {
        let extent = node
            .as_loop()
            .map(Loop::extent)
            .filter(|extent| !extent.mentions(&|id| !parameters.contains(&id)));
        let inner =
            extent.map(|extent| extent * repeats).filter(Expr::is_small).unwrap_or(repeats.clone());
        node.bodies().for_each(|body| bytes_touched(body, &inner, parameters, found));
        let Node::Block(operations) = node else { continue };
        for memlet in operations.iter().flat_map(|operation| operation.memlets()) {
            let bytes = repeats * memlet.subset.bytes.as_constant().unwrap_or(8);
            let known = found.entry(memlet.base).or_default();
            if bytes.degree() >= known.degree() {
                *known = bytes;
            }
        }
    }
}
