//! Settles which accesses can touch the same memory: by what is known of objects and types, or by
//! comparing address ranges in the guard. The answers are left as alias classes.
//!
//! Where a range depends on data, an inspection finds it. That may follow only indices and pointers
//! which the checks before it have shown to be unwritten, so ranges are found in rounds.

mod groups;
mod pairs;

use crate::inspection::{Look, find_extremes};
use crate::refusal::describe;
use crate::spans::{Spans, bounds_stay_put};
use crate::{Refusal, Variables, rows};
use docc_sdfg::{
    AliasClass, Assumption, Condition, Constant, ContainerId, Memlet, Operand, Operation, Pairs,
    Sdfg, Type, visit,
};
use groups::Groups;
use pairs::{Separator, Standing};

/// How many levels of indices into indices are followed.
const MAX_ROUNDS: usize = 4;
const MAX_INSPECTED: usize = 48;
/// In operations. Each inspected variable costs a walk over the body.
const MAX_INSPECTED_BODY: usize = 2_000;

pub fn separate_objects(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    Separation::begin(sdfg)?.finish(sdfg)
}

/// The same, with arrays of row pointers taken as two-dimensional where that works out.
pub fn separate_objects_and_rows(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    let separated =
        with_rows(sdfg).and_then(|mut rows| separate_objects(&mut rows).ok().map(|()| rows));
    separated.map(|separated| *sdfg = separated).map_or_else(|| separate_objects(sdfg), Ok)
}

/// The same, with inspections if those settle every pair.
pub fn separate_looking_ahead(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    for mut trial in with_rows(sdfg).into_iter().chain([sdfg.clone()]) {
        if separate_wholly(&mut trial).is_some() {
            *sdfg = trial;
            return Ok(());
        }
    }
    separate_objects_and_rows(sdfg)
}

fn with_rows(sdfg: &Sdfg) -> Option<Sdfg> {
    let loads_a_pointer =
        |op: &&Operation| op.as_load().is_some_and(|load| load.1.ty == Type::Pointer);
    let mut with_rows =
        visit::operations(&sdfg.body).iter().any(loads_a_pointer).then(|| sdfg.clone())?;
    rows::recognise_rows(&mut with_rows).then_some(with_rows)
}

fn separate_wholly(sdfg: &mut Sdfg) -> Option<()> {
    let mut separation = Separation::begin(sdfg).ok()?;
    for round in 0.. {
        if separation.with(Standing::Unknown).next().is_none() {
            break;
        }
        (round < MAX_ROUNDS && !sdfg.is_vouched_for).then_some(())?;
        separation.inspect(sdfg)?;
        separation.compare(sdfg).ok()?;
    }
    separation.finish(sdfg).ok()
}

struct Separation {
    groups: Groups,
    /// One for each group. The body's memlets have these already, and the groups' have the old ones.
    classes: Vec<AliasClass>,
    /// Those with a write, the later group first.
    pairs: Vec<([usize; 2], Standing)>,
    spans: Spans,
    null: ContainerId,
}

impl Separation {
    /// Settles what it can without looking at data.
    fn begin(sdfg: &mut Sdfg) -> Result<Separation, Refusal> {
        let (groups, parameters) = (Groups::new(sdfg)?, sdfg.parameters());
        let steering: Variables =
            groups.all.iter().flat_map(|one| one.steering(&parameters)).collect();
        let can_follow = !steering.is_empty() && bounds_stay_put(&sdfg.body);
        let spans = if can_follow { Spans::evident(sdfg, &steering) } else { Spans::default() };
        let null = sdfg.add_variable("", Type::Pointer);
        if groups.all.iter().any(|group| {
            *sdfg.storage(group.base()) == docc_sdfg::Storage::Variable
                && !parameters.contains(&group.base())
        }) {
            let operation = Operation::copy(null, Operand::Constant(Constant::Zero(Type::Pointer)));
            sdfg.assumptions.push(Assumption::Invariant { when: Condition::TRUE, operation });
        }

        let mut separator = Separator::new(sdfg, &groups.all, (&spans, null));
        let can_meet = |&[a, b]: &[usize; 2]| match Some(a) == groups.errno {
            true => separator.may_be_errno(&groups.all[b]),
            false => groups.all[a].writes || groups.all[b].writes,
        };
        let every = (0..groups.all.len()).flat_map(|a| (0..a).map(move |b| [a, b]));
        let pairs = every.filter(can_meet).map(|pair| (pair, Standing::Unknown)).collect();
        separator.separate_written_rows().ok_or(Refusal::TooComplex)?;
        let rows = separator.checks;

        // The guard's loads keep the classes that they were lifted with.
        let classes: Vec<AliasClass> = groups.all.iter().map(|_| sdfg.add_class()).collect();
        let mut separation = Separation { groups, classes, pairs, spans, null };
        separation.compare(sdfg)?;
        rows.add_to(sdfg)?;
        let mut classes =
            separation.groups.of_access.iter().map(|&group| separation.classes[group]);
        visit::operations_mut(&mut sdfg.body, &mut |operation| {
            operation.memlets_mut().for_each(|memlet| memlet.class = classes.next());
        });
        Ok(separation)
    }

    fn with(&self, wanted: Standing) -> impl Iterator<Item = [usize; 2]> {
        self.pairs.iter().filter(move |(_, standing)| *standing == wanted).map(|(pair, _)| *pair)
    }

    /// Tries the pairs that are still open.
    fn compare(&mut self, sdfg: &mut Sdfg) -> Result<(), Refusal> {
        let groups = &self.groups.all;
        let mut separator = Separator::new(sdfg, groups, (&self.spans, self.null));
        for ([a, b], standing) in self.pairs.iter_mut().filter(|pair| pair.1 == Standing::Unknown) {
            *standing = separator.separate(&groups[*a], &groups[*b]);
        }
        separator.checks.add_to(sdfg)
    }

    /// Has the guard find the ranges of some more variables, if any can be had.
    fn inspect(&mut self, sdfg: &mut Sdfg) -> Option<()> {
        let (groups, parameters) = (&self.groups.all, sdfg.parameters());
        let open: Vec<usize> = self.with(Standing::Unknown).flatten().collect();
        // The guard's own loads steer everything.
        let is_sound =
            open.iter().all(|&group| !groups[group].is_hidden || Some(group) == self.groups.errno);
        let mut wanted: Variables =
            open.iter().flat_map(|&group| groups[group].steering(&parameters)).collect();
        wanted.retain(|&id| !self.spans.has(id));
        let is_modest = wanted.len() <= MAX_INSPECTED
            && visit::operations(&sdfg.body).len() <= MAX_INSPECTED_BODY;
        let is_set_here = wanted.is_subset(&visit::assigned(&sdfg.body))
            && wanted.is_disjoint(&crate::liveness::exposed(&sdfg.body));
        (is_sound && is_modest && is_set_here && bounds_stay_put(&sdfg.body)).then_some(())?;

        let group_of =
            |load: &Memlet| self.classes.iter().position(|&class| Some(class) == load.class);
        let together: Vec<usize> = self.with(Standing::Together).flatten().collect();
        let (code, mut ready) = (sdfg.body.clone(), Vec::new());
        for variable in wanted {
            let look = Look::at(sdfg, &code, variable)?;
            // Whatever is still open ends up apart, or all of this is dropped.
            for load in visit::operations(&look.body).into_iter().flat_map(Operation::loaded) {
                let group = group_of(load).filter(|group| !together.contains(group))?;
                let is_its_own = sdfg.storage(load.base).is_transient();
                (!groups[group].writes || is_its_own).then_some(())?;
            }
            let is_open = |load: &Memlet| group_of(load).is_none_or(|group| open.contains(&group));
            if !look.steering_loads().into_iter().any(is_open) {
                ready.push(look);
            }
        }
        find_extremes(sdfg, &code, &ready, &mut self.spans);
        (!ready.is_empty()).then_some(())
    }

    fn finish(self, sdfg: &mut Sdfg) -> Result<(), Refusal> {
        let groups = &self.groups.all;
        let is_hidden = |pair: &[usize; 2]| pair.iter().any(|&group| groups[group].is_hidden);
        if let Some([a, b]) = self.with(Standing::Unknown).find(is_hidden) {
            let (written, other) = if groups[a].writes { (a, b) } else { (b, a) };
            let [written, other] =
                [(written, "an array that it writes"), (other, "a value that it reads")]
                    .map(|(group, anonymous)| describe(sdfg, groups[group].base(), anonymous));
            return Err(Refusal::MayOverlap { written, other });
        }
        sdfg.disjoint_classes = Pairs::default();
        for [a, b] in self.with(Standing::Apart).filter(|&[later, _]| !groups[later].is_hidden) {
            sdfg.disjoint_classes.insert(self.classes[a], self.classes[b]);
        }
        Ok(())
    }
}
