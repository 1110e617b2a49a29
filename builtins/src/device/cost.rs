//! What steps cost on a device: roughly, to choose between plans, and in terms of the parameters,
//! for the runtime's choice between device and host.

use super::step::{Grid, Step};
use docc_opt::Variables;
use docc_opt::access::stride_cost;
use docc_opt::bounds::{Range, sample};
use docc_sdfg::{Effects, Expr, Node, Operation, OperationKind};

const UNKNOWN_ITERATIONS: i128 = 16;
const TYPICAL_ITERATIONS: i128 = 1000;
const CALL: i128 = 30;
/// What an access costs, in operations, when a warp's threads share cache lines and when not.
const COALESCED: i128 = 8;
const SCATTERED: i128 = 4;
/// A step of a tiled product takes about this share of an operation.
const PRODUCT_STEP: i128 = 2;

/// In nanoseconds, on a large GPU.
const PER_LAUNCH: f64 = 4e3;
const PER_FETCH: f64 = 12e3;
const PER_OPERATION: f64 = 3e-4;
const PER_CHAINED_OPERATION: f64 = 3.0;

/// What one step takes on a device, in the unit of that device's rates in the runtime.
pub struct Prices<'a> {
    /// Of a product, only the core's are counted.
    pub operation: Box<dyn Fn(&Operation) -> i128 + 'a>,
    /// For each iteration of a grid, or each element of a product, beyond its operations.
    pub point: i128,
    /// How many times slower it is with the whole device busy.
    pub contention: i128,
    pub launches: i128,
}

impl Prices<'static> {
    pub fn of_gpu(step: &Step) -> Self {
        let operation: fn(&Operation) -> i128 = match step {
            Step::Product(_) => |_| PRODUCT_STEP,
            _ => |operation| {
                let own = if matches!(operation.kind, OperationKind::Call(_)) { CALL } else { 1 };
                own + COALESCED * operation.memlets().count() as i128
            },
        };
        let scatters = matches!(step, Step::Grid(Grid { axes, body, .. })
            if stride_cost(body, axes[0].counted.counter) > 0);
        let contention = if scatters { SCATTERED } else { 1 };
        Prices { operation: Box::new(operation), point: 0, contention, launches: 1 }
    }
}

#[derive(Clone, Default)]
pub struct Cost {
    /// Operations, over all threads.
    pub work: Expr,
    /// Those of them that one thread does alone.
    pub serial: Expr,
    /// Operations of one thread of each launch.
    pub chain: Expr,
    pub launches: Expr,
    pub fetches: Expr,
    pub lines: Expr,
}

impl Cost {
    fn fields(self) -> [Expr; 6] {
        [self.work, self.serial, self.chain, self.launches, self.fetches, self.lines]
    }

    fn map(self, change: impl Fn(Expr) -> Expr) -> Cost {
        let [work, serial, chain, launches, fetches, lines] = self.fields().map(change);
        Cost { work, serial, chain, launches, fetches, lines }
    }

    fn plus(self, other: Cost) -> Cost {
        let mut others = other.fields().into_iter();
        let [work, serial, chain, launches, fetches, lines] =
            self.fields().map(|own| limited(own + others.next().expect("there are as many")));
        Cost { work, serial, chain, launches, fetches, lines }
    }
}

fn limited(expr: Expr) -> Expr {
    if expr.is_small() { expr } else { (1 << 40).into() }
}

fn value(expr: &Expr) -> f64 {
    sample(expr, &|_| TYPICAL_ITERATIONS as f64)
}

/// If loops of unknown length are long.
fn typical<'a>(steps: &[Step], prices: Pricing<'a>) -> Cost {
    Counter { data: None, prices }.steps(steps)
}

/// Over all threads.
pub fn typical_work<'a>(steps: &[Step], prices: Pricing<'a>) -> f64 {
    value(&typical(steps, prices).work)
}

/// In nanoseconds. A GPU's rates rank the plans for any device.
pub fn typical_time(steps: &[Step]) -> f64 {
    let cost = typical(steps, &|step| Prices::of_gpu(step));
    value(&cost.launches) * PER_LAUNCH
        + value(&cost.fetches) * PER_FETCH
        + value(&cost.work) * PER_OPERATION
        + value(&cost.chain) * PER_CHAINED_OPERATION
}

/// The share of the operations that one thread does alone.
pub fn serial_share(steps: &[Step]) -> f64 {
    let cost = typical(steps, &|step| Prices::of_gpu(step));
    value(&cost.serial) / value(&cost.work).max(1.0)
}

/// `data` has the variables whose values are not known on entry, but for counters.
pub fn estimate<'a>(steps: &[Step], data: &'a Variables, prices: Pricing<'a>) -> Cost {
    Counter { data: Some(data), prices }.steps(steps)
}

type Pricing<'a> = &'a dyn Fn(&Step) -> Prices<'a>;

struct Counter<'a> {
    prices: Pricing<'a>,
    /// `None` to take typical lengths.
    data: Option<&'a Variables>,
}

impl Counter<'_> {
    /// The sum over a loop of what one iteration costs.
    fn over(&self, range: &Range, each: Expr) -> Expr {
        let length = &range.end - &range.start;
        let Some(data) = self.data else {
            return limited(
                each * length.as_constant().unwrap_or(TYPICAL_ITERATIONS).clamp(1, 1 << 30),
            );
        };
        match [&range.start, &range.end]
            .iter()
            .any(|bound| bound.mentions(&|id| data.contains(&id)))
        {
            true => limited(
                each.substitute(range.counter, &UNKNOWN_ITERATIONS.into()) * UNKNOWN_ITERATIONS,
            ),
            false => limited(self.amid(range, each) * length),
        }
    }

    /// What an iteration in the middle costs.
    fn amid(&self, range: &Range, each: Expr) -> Expr {
        let middle = (&range.start + &range.end).floor_div(&2.into());
        let is_known = self.data.is_some_and(|data| !middle.mentions(&|id| data.contains(&id)));
        let at = if is_known && each.degree() <= 3 { middle } else { UNKNOWN_ITERATIONS.into() };
        limited(each.substitute(range.counter, &at))
    }

    fn count(&self, nodes: &[Node], weight: &dyn Fn(&Operation) -> i128) -> Expr {
        let of_node = |node: &Node| {
            let inside =
                node.bodies().fold(Expr::default(), |sum, body| sum + self.count(body, weight));
            match node {
                Node::Block(operations) => operations.iter().map(weight).sum::<i128>().into(),
                Node::Loop(counted) => self.over(&Range::of(counted), inside),
                Node::While { .. } => inside * UNKNOWN_ITERATIONS,
                _ => inside,
            }
        };
        nodes.iter().fold(Expr::default(), |sum, node| limited(sum + of_node(node)))
    }

    /// Of one thread that runs the nodes.
    fn thread(&self, nodes: &[Node], prices: &Prices) -> Cost {
        let work = self.count(nodes, &prices.operation) + prices.point;
        let lines = self.count(nodes, &|operation| (operation.effects() == Effects::Output).into());
        Cost {
            chain: work.clone(),
            work,
            lines,
            launches: prices.launches.into(),
            ..Cost::default()
        }
    }

    /// Of threads for all the iterations of the loops, innermost first.
    fn threads<'a>(&self, loops: impl Iterator<Item = &'a Range>, each: Cost) -> Cost {
        loops.fold(each, |cost, range| Cost {
            work: self.over(range, cost.work),
            lines: self.over(range, cost.lines),
            chain: self.amid(range, cost.chain),
            ..cost
        })
    }

    fn grid(&self, Grid { axes, body, reductions }: &Grid, prices: &Prices) -> Cost {
        let mut each = self.thread(body, prices);
        each.work = each.work * prices.contention;
        each.fetches = i128::from(!reductions.is_empty()).into();
        let mut loops: Vec<Range> = axes.iter().map(|axis| Range::of(&axis.counted)).collect();
        let mut inside_out = Vec::new();
        while let Some(inner) = loops.iter().position(|inner| {
            !loops
                .iter()
                .any(|other| other.start.uses(inner.counter) || other.end.uses(inner.counter))
        }) {
            inside_out.push(loops.remove(inner));
        }
        self.threads(inside_out.iter(), each)
    }

    fn step(&self, step: &Step) -> Cost {
        let prices = (self.prices)(step);
        match step {
            Step::Host(nodes) => {
                let work = self.thread(nodes, &prices).work;
                Cost { serial: work.clone(), work, ..Cost::default() }
            }
            Step::Serial { nodes, results } => {
                let cost = self.thread(nodes, &prices);
                Cost {
                    serial: cost.work.clone(),
                    fetches: i128::from(!results.is_empty()).into(),
                    ..cost
                }
            }
            Step::Grid(grid) => self.grid(grid, &prices),
            Step::Product(product) => {
                let term: i128 = product.core.iter().map(&prices.operation).sum();
                let work = self.over(&product.steps, term.into()) + prices.point;
                let each = Cost {
                    chain: work.clone(),
                    work,
                    launches: prices.launches.into(),
                    ..Cost::default()
                };
                let batches: Vec<Range> = product.batches.iter().rev().map(Range::of).collect();
                self.threads([&product.columns, &product.rows].into_iter().chain(&batches), each)
            }
            Step::Repeat(counted, body) => {
                self.steps(body).map(|each| self.over(&Range::of(counted), each))
            }
            Step::Branch(_, [then, otherwise]) => self.steps(then).plus(self.steps(otherwise)),
        }
    }

    fn steps(&self, steps: &[Step]) -> Cost {
        steps.iter().fold(Cost::default(), |sum, step| sum.plus(self.step(step)))
    }
}
