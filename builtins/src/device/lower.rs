//! Turns a plan into the region's body: open, copy in, the steps, copy out, close.

use super::arrays::Arrays;
use super::cost::{self, Cost};
use super::nodes::{SLOT, node, range, slot};
use super::plan::Plan;
use super::session::{CLOSE, FETCH, OPEN};
use super::step::{self, Grid, Step};
use super::{Device, maths};
use docc_opt::ranges::ArrayUse;
use docc_opt::{Variables, private_arrays};
use docc_plugin::Outcome;
use docc_sdfg::{
    Builder, Constant, ContainerId, Effects, Expr, IntPredicate, Loop, Memlet, Node, Operand,
    Operation, Place, Sdfg, Storage, Tasklet, Type, visit,
};

/// How many times faster than clang one thread of the host is, with a product and without.
const HOST_GAIN_ON_PRODUCTS: i128 = 6;
const HOST_GAIN: i128 = 2;

/// The SDFG's body holds what comes after the plan.
pub fn lower(
    sdfg: &mut Sdfg,
    plan: Plan,
    uses: &[ArrayUse],
    device: &dyn Device,
    is_synchronous: bool,
) -> Outcome {
    plan.assumptions.into_iter().for_each(|(reason, condition)| sdfg.assume(reason, condition));
    let estimate = estimate(sdfg, &plan.steps, device);
    let mut outcome = Ok(());
    let body = Builder::nodes(sdfg, |builder| {
        let (mut arrays, ranges) = Arrays::new(builder, uses);
        let (session, failed) =
            (arrays.session, builder.sdfg().add_variable("failed", Type::Pointer));
        let mut lowering = Lowering {
            arrays: &mut arrays,
            is_synchronous,
            device,
            failed,
            may_fail: false,
            outcome: Ok(()),
        };
        let steps = Builder::nodes(builder.sdfg(), |builder| lowering.steps(builder, plan.steps));
        let may_fail = lowering.may_fail;
        outcome = lowering.outcome;
        let flag = may_fail.then(|| arrays.scratch(builder.sdfg(), 4.into()));

        builder.push(node(OPEN, [estimate, ranges].concat(), Some(Place::Scalar(session))));
        builder.extend(arrays.set_up());
        builder.extend(flag.map(|flag| Operation::copy(failed, flag)));
        builder.extend(steps);
        let has_failed = match flag {
            Some(flag) => {
                let fetched = fetch(builder, session, flag, 4);
                let word = builder.load(Memlet::plain(fetched, 0.into(), Type::Int(32)));
                let inputs = vec![word.into(), Operand::Constant(Constant::int(32, 0))];
                builder.compute(Type::BOOL, Tasklet::Compare(IntPredicate::Ne), inputs).into()
            }
            None => Operand::Constant(Constant::int(1, 0)),
        };
        arrays.copy_out(builder);
        builder.push(node(CLOSE, vec![session.into(), has_failed], None));
    });
    sdfg.body.splice(..0, body);
    outcome
}

/// The fields of `struct docc_estimate`.
fn estimate(sdfg: &Sdfg, steps: &[Step], device: &dyn Device) -> Vec<Operand> {
    let parameters = sdfg.parameters();
    let counters: Variables = step::counters(steps);
    let data =
        sdfg.containers.keys().filter(|id| !parameters.contains(id) && !counters.contains(id));
    let Cost { work, chain, launches, fetches, lines, .. } =
        cost::estimate(steps, &data.collect(), &|step| device.prices(sdfg, step));
    let gain = if step::has_product(steps) { HOST_GAIN_ON_PRODUCTS } else { HOST_GAIN };
    let host = sdfg.work.clone().unwrap_or_default().floor_div(&gain.into());
    let closed =
        |expr: Expr| expr.substitute_with(&|id| (!parameters.contains(&id)).then(|| 1.into()));
    let lines = if lines.is_zero() { lines } else { lines.maximum(&1.into()) };
    [host, work, chain, launches, fetches, lines]
        .map(|count| Operand::index(closed(count).maximum(&0.into())))
        .into()
}

fn fetch(
    builder: &mut Builder,
    session: ContainerId,
    from: ContainerId,
    bytes: i128,
) -> ContainerId {
    let fetched = builder.fresh_array("fetched", bytes.max(1) as u64, SLOT as u32);
    let whole = Place::Memory(range(fetched, 0.into(), bytes.into()));
    builder.push(node(FETCH, vec![session.into(), from.into()], Some(whole)));
    fetched
}

pub struct Lowering<'a, 'b> {
    pub arrays: &'a mut Arrays<'b>,
    device: &'a dyn Device,
    is_synchronous: bool,
    /// Where a kernel notes that a maths function has failed, and whether any can.
    failed: ContainerId,
    may_fail: bool,
    outcome: Outcome,
}

impl Lowering<'_, '_> {
    fn steps(&mut self, builder: &mut Builder, steps: Vec<Step>) {
        for step in steps {
            let launches = matches!(step, Step::Serial { .. } | Step::Grid(_) | Step::Product(_));
            self.step(builder, step);
            if launches && self.is_synchronous {
                // A fetch waits, even for nothing.
                fetch(builder, self.arrays.session, self.arrays.session, 0);
            }
        }
    }

    fn step(&mut self, builder: &mut Builder, step: Step) {
        match step {
            Step::Host(nodes) => builder.extend(nodes),
            Step::Serial { nodes, results } => self.serial(builder, nodes, &results),
            Step::Grid(grid) => self.grid(builder, grid),
            Step::Product(whole) => {
                if let Err(failure) = self.device.product(self, builder, &whole) {
                    self.outcome = Err(failure);
                }
            }
            Step::Repeat(header, steps) => {
                let body = Builder::nodes(builder.sdfg(), |builder| self.steps(builder, steps));
                builder.push(Loop { body, ..header });
            }
            Step::Branch(condition, ways) => {
                let [then, otherwise] =
                    ways.map(|way| Builder::nodes(builder.sdfg(), |inner| self.steps(inner, way)));
                builder.push(Node::IfElse { condition, then, otherwise });
            }
        }
    }

    fn serial(&mut self, builder: &mut Builder, nodes: Vec<Node>, results: &Variables) {
        let (session, bytes) = (self.arrays.session, SLOT * results.len() as i128);
        let slots = (bytes > 0).then(|| self.arrays.scratch(builder.sdfg(), bytes.into()));
        let whole = Builder::nodes(builder.sdfg(), |builder| {
            builder.extend(nodes);
            for (slots, (index, &result)) in slots.into_iter().cycle().zip((0..).zip(results)) {
                let to = slot(builder, slots, index.into(), result);
                builder.store(to, result);
            }
        });
        self.device.alone(self, builder, whole);
        let Some(fetched) = slots.map(|slots| fetch(builder, session, slots, bytes)) else {
            return;
        };
        for (index, &result) in (0..).zip(results) {
            let from = slot(builder, fetched, index.into(), result);
            builder.push(Operation::load(result, from));
        }
    }

    pub fn grid(&mut self, builder: &mut Builder, mut grid: Grid) {
        let sdfg = builder.sdfg();
        let mut own = private_arrays(&grid.axes[0].counted.around(grid.body.clone()));
        own.retain(|&id| matches!(sdfg.storage(id), Storage::Stack { .. }));
        if grid.reductions.is_empty() {
            let number = sdfg.add_variable("number", Type::INDEX);
            // Only a grid of one axis, whose length is known on entry, has private heap arrays.
            self.arrays.privatise(sdfg, &mut grid.body, &grid.axes[0].length(), &number.into());
            self.device.map(self, builder, grid, &own, number);
        } else {
            self.device.reduce(self, builder, grid, &own);
        }
    }

    /// Has a kernel's code use the device's maths functions and memory.
    pub fn fit(&mut self, sdfg: &mut Sdfg, code: &mut Vec<Node>, own: &Variables) {
        self.may_fail |= visit::operations(code).iter().any(|one| one.effects() == Effects::Errno);
        maths::lower(sdfg, code, self.device, self.failed);
        self.arrays.relocate(sdfg, code, own);
    }
}
