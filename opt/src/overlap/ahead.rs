//! Where a range depends on data, an inspection finds it. That may follow only indices and pointers
//! which the checks before it have shown to be unwritten, so ranges are found in rounds.

use super::Separation;
use super::pairs::{InPlace, Standing};
use crate::bounds::{LARGE, non_negative};
use crate::inspection::{self, Look, find_collision, find_extremes};
use crate::spans::bounds_stay_put;
use crate::{Variables, liveness, rows};
use docc_sdfg::{
    Atom, Condition, Expr, Extent, Memlet, Node, Operand, Operation, Reason, Sdfg, Type, visit,
};

/// How many levels of indices into indices are followed.
const MAX_ROUNDS: usize = 4;
const MAX_INSPECTED: usize = 48;
/// In operations. Each inspected variable costs a walk over the body.
const MAX_INSPECTED_BODY: usize = 2_000;
/// Each is a test in front of a load.
const MAX_WATCHED_PAIRS: usize = 16;

/// The region with every pair settled, if that can be done.
pub(super) fn separate_wholly(mut sdfg: Sdfg, in_place: InPlace) -> Option<Sdfg> {
    name_products(&mut sdfg);
    let mut separation = Separation::begin(&mut sdfg, in_place).ok()?;
    for round in 0.. {
        if separation.open().is_empty() {
            break;
        }
        (round < MAX_ROUNDS && separation.can_look(&sdfg)).then_some(())?;
        if separation.find_ranges(&mut sdfg)? {
            separation.compare(&mut sdfg).ok()?;
        } else {
            separation.watch(&mut sdfg)?;
        }
    }
    separation.finish(&mut sdfg).ok().map(|()| sdfg)
}

/// A product of two things that vary has no range by their ranges, so it is inspected as a whole.
fn name_products(sdfg: &mut Sdfg) {
    let mut body = std::mem::take(&mut sdfg.body);
    let varying = visit::assigned(&body);
    let operations = visit::operations(&body);
    let computed: Variables = operations.iter().filter_map(|one| one.assigned()).collect();
    let written: Variables =
        operations.iter().filter_map(|one| Some(one.written()?.base)).collect();
    let is_product = |atoms: &[Atom]| {
        let count = |of: &Variables| {
            atoms.iter().filter(|atom| atom.mentions(&|id| of.contains(&id))).count()
        };
        count(&varying) > 1 && count(&computed) > 0
    };
    visit::nodes_mut(&mut body, &mut |node| {
        let Node::Block(operations) = node else { return };
        for mut operation in std::mem::take(operations) {
            for Memlet { subset, .. } in
                operation.memlets_mut().filter(|one| !written.contains(&one.base))
            {
                let products = subset.offset.terms().iter().filter(|(atoms, _)| is_product(atoms));
                let products = Expr::from_terms(products.cloned());
                if !products.is_zero() {
                    let part = sdfg.add_variable("", Type::INDEX);
                    subset.offset = &subset.offset - &products + part;
                    operations.push(Operation::copy(part, Operand::index(products)));
                }
            }
            operations.push(operation);
        }
    });
    sdfg.body = body;
}

impl Separation {
    /// The groups of the pairs that are not settled.
    fn open(&self) -> Vec<usize> {
        self.with(Standing::Unknown).flatten().collect()
    }

    fn group_of(&self, load: &Memlet) -> Option<usize> {
        self.classes.iter().position(|&class| Some(class) == load.class)
    }

    fn can_look(&self, sdfg: &Sdfg) -> bool {
        // The guard's own loads steer everything.
        let is_guards =
            |&group: &usize| self.groups.all[group].is_hidden && Some(group) != self.groups.errno;
        !sdfg.is_vouched_for
            && !self.open().iter().any(is_guards)
            && visit::operations(&sdfg.body).len() <= MAX_INSPECTED_BODY
            && bounds_stay_put(&sdfg.body)
    }

    /// Whether the region leaves alone all that `code` loads, should the open pairs turn out apart.
    fn leaves_alone(&self, sdfg: &Sdfg, code: &[Node]) -> bool {
        let groups = &self.groups.all;
        // A slice has its own copy of a transient array, with all the stores that name it.
        let is_own = |group: usize| sdfg.storage(groups[group].base()).is_transient();
        let is_shared = |&[a, b]: &[usize; 2]| groups[a].base() != groups[b].base() || !is_own(a);
        let together: Vec<usize> =
            self.with(Standing::Together).filter(is_shared).flatten().collect();
        let is_safe =
            |group: usize| !together.contains(&group) && (!groups[group].writes || is_own(group));
        let mut loads = visit::operations(code).into_iter().flat_map(Operation::loaded);
        loads.all(|load| self.group_of(load).is_some_and(is_safe))
    }

    /// Has the guard find the ranges of more variables, and says whether any could be had yet.
    fn find_ranges(&mut self, sdfg: &mut Sdfg) -> Option<bool> {
        let (open, parameters, code) = (self.open(), sdfg.parameters(), sdfg.body.clone());
        let steering = open.iter().flat_map(|&group| self.groups.all[group].steering(&parameters));
        let wanted: Variables = steering.filter(|&id| !self.spans.has(id)).collect();
        let is_set_here = wanted.is_subset(&(&visit::assigned(&code) - &liveness::exposed(&code)));
        (is_set_here && wanted.len() <= MAX_INSPECTED).then_some(())?;

        let mut ready = Vec::new();
        for variable in wanted {
            let look = Look::at(sdfg, &code, variable)
                .filter(|look| self.leaves_alone(sdfg, &look.body))?;
            let is_open =
                |load: &Memlet| self.group_of(load).is_none_or(|group| open.contains(&group));
            if !look.steering_loads().into_iter().any(is_open) {
                ready.push(look);
            }
        }
        find_extremes(sdfg, &code, &ready, &mut self.spans);
        Some(!ready.is_empty())
    }

    /// Settles all open pairs by testing each load, if the ranges of the writes are known.
    fn watch(&mut self, sdfg: &mut Sdfg) -> Option<()> {
        let (groups, parameters, mut positive) = (&self.groups.all, sdfg.parameters(), Vec::new());
        let mut avoided: Vec<(usize, Extent)> = Vec::new();
        for [a, b] in self.with(Standing::Unknown) {
            let (written, read) = if groups[a].writes { (a, b) } else { (b, a) };
            let is_plain = [a, b].iter().all(|&group| !rows::is_rows(sdfg, groups[group].base()));
            (is_plain && !groups[read].writes && avoided.len() < MAX_WATCHED_PAIRS).then_some(())?;
            avoided.push((
                read,
                groups[written].extent(&parameters, (&self.spans, self.null), &mut positive)?,
            ));
        }
        let avoids = |load: &Memlet| {
            let own = avoided.iter().filter(|(group, _)| Some(*group) == self.group_of(load));
            own.map(|(_, extent)| extent.clone()).collect()
        };
        let (code, found) =
            find_collision(sdfg, &avoids).filter(|found| self.leaves_alone(sdfg, &found.0))?;

        let strides = positive.into_iter().map(|stride| non_negative(sdfg, stride));
        sdfg.assume(Reason::PositiveStride, Condition::all(strides));
        for (_, Extent { base, begin, end }) in &avoided {
            // The inspection compares addresses with no care for overflow.
            let ends = [begin + *base, end + *base].into_iter();
            let sides = ends.flat_map(|at| [&at + LARGE, -at + LARGE]);
            sdfg.assume(Reason::NoWrap, Condition::all(sides.map(Condition::non_negative)));
        }
        let found = inspection::add(sdfg, code, &[found].into())[&found];
        sdfg.assume(Reason::ReadsApart, Condition::zero(found.into()));
        for (_, standing) in self.pairs.iter_mut().filter(|pair| pair.1 == Standing::Unknown) {
            *standing = Standing::Apart;
        }
        Some(())
    }
}
