//! Skewing: finds how far dependences reach along an inner loop from one outer iteration to the next.
//!
//! The outer loop is time, and each node of its body is a phase that sweeps over space. If no
//! dependence runs further back than `skew` places for each phase that it spans, then strips that
//! slide back by that much in each phase can each run through all of time, one after another.

use super::recompute::repeat_in_branches;
use super::{Site, is_reorderable, take_recomputable};
use crate::access::Access;
use crate::bounds::{Scope, greatest};
use crate::{Dependences, Variables, liveness, private_arrays, scalars};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Condition, Expr, Loop, Memlet, Node, Operation, Sdfg};

const SKEWS: [i128; 5] = [0, 1, 2, 3, 4];
/// How far forward a dependence may reach for each phase, if strips are to overlap in time.
const MAX_FORWARD: i128 = 4;
/// No strip may be narrower.
pub const MIN_STRIP: i128 = MAX_FORWARD + SKEWS[SKEWS.len() - 1];
const MAX_PHASES: usize = 24;
/// How many operations are searched for the end of a statement.
const MAX_STATEMENT: usize = 64;

pub struct Phase {
    /// It depends on time alone.
    pub when: Condition,
    pub nodes: Vec<Node>,
    /// Where it happens, if it is no sweep but a boundary condition, say. Otherwise it is one loop.
    pub pinned: Option<Expr>,
}

/// What a strip needs of the one before it, in order to start a phase.
#[derive(Clone, Copy, PartialEq)]
pub enum Lag {
    Nothing,
    EarlierPhases,
    SamePhase,
}

pub struct Sweeps {
    /// To be computed again for each strip, in each step.
    pub shared: Vec<Operation>,
    pub phases: Vec<Phase>,
    pub skew: i128,
    pub lag: Lag,
    /// All of space.
    pub first: Expr,
    pub end: Expr,
}

impl Phase {
    pub fn sweep(&self) -> Option<&Loop> {
        self.nodes.first()?.as_loop().filter(|_| self.pinned.is_none())
    }
}

pub fn find_sweeps(sdfg: &Sdfg, site: &Site, time: &Loop) -> Option<Sweeps> {
    let assigned = visit::assigned(&time.body);
    if !visit::has_loop(&time.body)
        || !is_reorderable(time)
        || time.bounds_mention(&|id| assigned.contains(&id))
        || !scalars::survivors(sdfg, time, &site.live_after).ok()?.is_empty()
    {
        return None;
    }
    let time = &repeat_in_branches(sdfg, site, time);
    let (shared, rest) = take_recomputable(sdfg, site, time);
    let mut phases = Vec::new();
    collect_phases(join_blocks(rest), &Condition::TRUE, &assigned, &mut phases);
    let private = private_arrays(time);
    let own: Variables = phases.iter().flat_map(|phase| visit::assigned(&phase.nodes)).collect();
    let stands_alone = |phase: &Phase| {
        let born_here = phase.nodes[0].as_loop().map(private_arrays).unwrap_or_default();
        liveness::exposed(&phase.nodes).is_disjoint(&(&own | &(&private - &born_here)))
    };
    if phases.len() > MAX_PHASES || !phases.iter().all(stands_alone) {
        return None;
    }
    pin_boundaries(&mut phases)?;
    let (first, end) = whole_space(time, &phases).filter(|(first, end)| {
        ![first, end]
            .iter()
            .any(|bound| bound.mentions(&|id| id == time.counter || assigned.contains(&id)))
    })?;

    let items = phases.iter().map(|phase| Node::when(phase.when.clone(), phase.nodes.clone()));
    let analysed = time.around(items.chain([Node::Block(shared.clone())]).collect());
    let reach = Reach { dependences: site.dependences(sdfg, &analysed), time, phases: &phases };
    let skew = SKEWS.into_iter().find(|&skew| !reach.exceeds(-1, skew))?;
    let lag = match reach.crosses_a_phase() {
        false if skew == 0 && !reach.exceeds(1, 0) => Lag::Nothing,
        false if !reach.exceeds(1, MAX_FORWARD) => Lag::EarlierPhases,
        _ => Lag::SamePhase,
    };
    Some(Sweeps { shared, phases, skew, lag, first, end })
}

fn collect_phases(
    nodes: Vec<Node>,
    when: &Condition,
    variant: &Variables,
    phases: &mut Vec<Phase>,
) {
    for node in nodes {
        match node {
            Node::IfElse { condition, then, otherwise }
                if !condition.mentions(&|id| variant.contains(&id)) =>
            {
                let given = |condition| Condition::all([when.clone(), condition]);
                collect_phases(then, &given(condition.clone()), variant, phases);
                collect_phases(otherwise, &given(condition.negate()), variant, phases);
            }
            node => phases.extend(statements(node).into_iter().map(|node| Phase {
                when: when.clone(),
                nodes: vec![node],
                pinned: None,
            })),
        }
    }
}

/// Cuts a block after each store that no variable outlives, since the next may be at the other end.
fn statements(node: Node) -> Vec<Node> {
    let Node::Block(mut rest) = node else { return vec![node] };
    let mut found = Vec::new();
    let is_a_cut = |operations: &[Operation], at: usize| {
        let [before, after] =
            [&operations[..at], &operations[at..]].map(|part| [Node::Block(part.to_vec())]);
        operations[at - 1].written().is_some()
            && visit::assigned(&before).is_disjoint(&liveness::exposed(&after))
    };
    while let Some(at) = (1..rest.len().min(MAX_STATEMENT)).find(|&at| is_a_cut(&rest, at)) {
        found.push(Node::Block(rest.drain(..at).collect()));
    }
    found.push(Node::Block(rest));
    found
}

fn subscripts(memlet: &Memlet) -> Vec<&Expr> {
    memlet
        .subset
        .dimensions
        .iter()
        .map(|dimension| &dimension.index)
        .chain([&memlet.subset.offset])
        .collect()
}

/// Places each phase that does not move along the deepest one's outer dimension. This is a guess,
/// which the dependences then judge.
fn pin_boundaries(phases: &mut [Phase]) -> Option<()> {
    let written =
        |nodes: &[Node]| visit::operations(nodes).into_iter().find_map(Operation::written).cloned();
    let deepest = phases
        .iter()
        .rev()
        .filter_map(Phase::sweep)
        .max_by_key(|sweep| visit::depth(&sweep.body))?
        .clone();
    let model = written(&deepest.body)?;
    let along = subscripts(&model).iter().position(|index| index.uses(deepest.counter))?;
    let scale = subscripts(&model)[along].slope(deepest.counter)?;
    for phase in phases {
        let (own, assigned) = (written(&phase.nodes), visit::assigned(&phase.nodes));
        let alike = own.filter(|own| subscripts(own).len() == subscripts(&model).len());
        let place = alike.map(|own| subscripts(&own)[along].floor_div(&scale));
        let place = place.filter(|place| !place.mentions(&|id| assigned.contains(&id)));
        phase.pinned = place.or(phase.sweep().is_none().then(|| deepest.start.clone()));
    }
    Some(())
}

fn whole_space(time: &Loop, phases: &[Phase]) -> Option<(Expr, Expr)> {
    let (scope, mut strides) = (Scope::default().inside(time), Vec::new());
    let ranges = phases.iter().map(|phase| match (&phase.pinned, phase.sweep()) {
        (Some(at), _) => Some([-at, at + 1]),
        (_, sweep) => sweep.map(|sweep| [-&sweep.start, sweep.end.clone()]),
    });
    let ranges: Vec<[Expr; 2]> = ranges.collect::<Option<_>>()?;
    let [before, end] = [0, 1].map(|side| {
        greatest(
            ranges
                .iter()
                .map(|range| scope.upper_bound(&range[side], &mut strides))
                .collect::<Option<_>>()?,
        )
    });
    strides.is_empty().then_some((-before?, end?))
}

struct Reach<'a> {
    dependences: Dependences<'a>,
    time: &'a Loop,
    phases: &'a [Phase],
}

impl Reach<'_> {
    /// How many phases have run before an access's, give or take a constant, and its place.
    fn coordinates(&self, access: &Access) -> Option<(Expr, Expr)> {
        let phase = self.phases.get(access.item)?;
        let place = phase.pinned.clone().or(phase.sweep().map(|sweep| sweep.counter.into()))?;
        Some((
            Expr::symbol(self.time.counter) * self.phases.len() as i128 + access.item as i128,
            place,
        ))
    }

    /// Whether a dependence may go further in a direction than `places` for each phase.
    fn exceeds(&self, direction: i128, places: i128) -> bool {
        self.dependences.any_where(|source, sink| {
            let ((then, from), (now, to)) = (self.coordinates(source)?, self.coordinates(sink)?);
            let slid = [from * direction - &then * places, to * direction - &now * places];
            Some(vec![[then, now], slid])
        })
    }

    /// Whether two places may conflict within one phase.
    fn crosses_a_phase(&self) -> bool {
        self.dependences.any_where(|source, sink| {
            let (now, place) = self.coordinates(source).filter(|_| source.item == sink.item)?;
            Some(vec![[now.clone(), &now + 1], [-&now, -now + 1], [place.clone(), place]])
        })
    }
}

/// For a loop whose body is one innermost loop: how far each row must trail the one before it.
pub fn row_skew(sdfg: &Sdfg, site: &Site, rows: &Loop) -> Option<i128> {
    let leaf = rows.only_child().filter(|leaf| !visit::has_loop(&leaf.body))?;
    let assigned = visit::assigned(&rows.body);
    let is_plain = is_reorderable(rows)
        && private_arrays(rows).is_empty()
        && !rows.bounds_mention(&|id| assigned.contains(&id))
        && liveness::exposed(&rows.body).is_disjoint(&assigned)
        && site.live_after.is_disjoint(&assigned);
    let phases = [Phase { when: Condition::TRUE, nodes: vec![leaf.clone().into()], pinned: None }];
    let reach = is_plain.then(|| Reach {
        dependences: site.dependences(sdfg, rows),
        time: rows,
        phases: &phases,
    })?;
    SKEWS.into_iter().find(|&skew| !reach.exceeds(-1, skew))
}
