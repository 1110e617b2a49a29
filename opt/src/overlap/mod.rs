//! Settles which accesses can touch the same memory: by what is known of objects and types, or by
//! comparing address ranges in the guard. The answers are left as alias classes.

mod ahead;
mod groups;
mod pairs;

use crate::refusal::describe;
use crate::spans::{Spans, bounds_stay_put};
use crate::{Refusal, Variables, rows};
use ahead::separate_wholly;
use docc_sdfg::{
    AliasClass, Assumption, Condition, Constant, ContainerId, Operand, Operation, Pairs, Sdfg,
    Storage, Type, visit,
};
use groups::Groups;
use pairs::{InPlace, Separator, Standing};

pub fn separate_objects(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    Separation::begin(sdfg, InPlace::Allowed)?.finish(sdfg)
}

/// The same, with arrays of row pointers taken as two-dimensional where that works out.
pub fn separate_objects_and_rows(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    separate_with_rows(sdfg, InPlace::Allowed)
}

/// The same, with a guard that fails for a call such as `f(x, x)`.
pub fn separate_without_in_place(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    separate_with_rows(sdfg, InPlace::Refused)
}

fn separate_with_rows(sdfg: &mut Sdfg, in_place: InPlace) -> Result<(), Refusal> {
    let separate = |sdfg: &mut Sdfg| Separation::begin(sdfg, in_place)?.finish(sdfg);
    let separated = with_rows(sdfg).and_then(|mut rows| separate(&mut rows).ok().map(|()| rows));
    separated.map(|separated| *sdfg = separated).map_or_else(|| separate(sdfg), Ok)
}

/// The same, with inspections if those settle every pair.
pub fn separate_looking_ahead(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    let forms: Vec<Sdfg> = with_rows(sdfg).into_iter().chain([sdfg.clone()]).collect();
    // An inspection cannot read an array that may also be the result.
    for in_place in [InPlace::Allowed, InPlace::Refused] {
        if let Some(separated) =
            forms.iter().find_map(|form| separate_wholly(form.clone(), in_place))
        {
            *sdfg = separated;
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

struct Separation {
    groups: Groups,
    /// One for each group. The body's memlets have these already, and the groups' have the old ones.
    classes: Vec<AliasClass>,
    /// Those with a write, the later group first.
    pairs: Vec<([usize; 2], Standing)>,
    spans: Spans,
    null: ContainerId,
    in_place: InPlace,
}

impl Separation {
    /// Settles what it can without looking at data.
    fn begin(sdfg: &mut Sdfg, in_place: InPlace) -> Result<Separation, Refusal> {
        let (groups, parameters) = (Groups::new(sdfg)?, sdfg.parameters());
        let steering: Variables =
            groups.all.iter().flat_map(|one| one.steering(&parameters)).collect();
        let can_follow = !steering.is_empty() && bounds_stay_put(&sdfg.body);
        let spans = if can_follow { Spans::evident(sdfg, &steering) } else { Spans::default() };
        let null = sdfg.add_variable("", Type::Pointer);
        if groups.all.iter().any(|group| {
            *sdfg.storage(group.base()) == Storage::Variable && !parameters.contains(&group.base())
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
        let mut separation = Separation { groups, classes, pairs, spans, null, in_place };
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
            *standing = separator.separate(&groups[*a], &groups[*b], self.in_place);
        }
        separator.checks.add_to(sdfg)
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
