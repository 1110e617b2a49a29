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

/// In nanoseconds, if loops of unknown length are long.
pub fn typical_time(steps: &[Step]) -> f64 {
    let cost = Counter { data: None }.steps(steps);
    value(&cost.launches) * PER_LAUNCH
        + value(&cost.fetches) * PER_FETCH
        + value(&cost.work) * PER_OPERATION
        + value(&cost.chain) * PER_CHAINED_OPERATION
}

/// The share of the operations that one thread does alone.
pub fn serial_share(steps: &[Step]) -> f64 {
    let cost = Counter { data: None }.steps(steps);
    value(&cost.serial) / value(&cost.work).max(1.0)
}

/// `data` has the variables whose values are not known on entry, but for counters.
pub fn estimate(steps: &[Step], data: &Variables) -> Cost {
    Counter { data: Some(data) }.steps(steps)
}

struct Counter<'a> {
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

    fn count(&self, nodes: &[Node], weight: fn(&Operation) -> i128) -> Expr {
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
    fn thread(&self, nodes: &[Node]) -> Cost {
        let work = self.count(nodes, |operation| {
            let own = if matches!(operation.kind, OperationKind::Call(_)) { CALL } else { 1 };
            own + COALESCED * operation.memlets().count() as i128
        });
        let lines = self.count(nodes, |operation| (operation.effects() == Effects::Output).into());
        Cost { chain: work.clone(), work, lines, launches: 1.into(), ..Cost::default() }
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

    fn grid(&self, Grid { axes, body, reductions }: &Grid) -> Cost {
        let mut each = self.thread(body);
        if stride_cost(body, axes[0].counted.counter) > 0 {
            each.work = each.work * SCATTERED;
        }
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
        match step {
            Step::Host(nodes) => {
                let work = self.thread(nodes).work;
                Cost { serial: work.clone(), work, ..Cost::default() }
            }
            Step::Serial { nodes, results } => {
                let cost = self.thread(nodes);
                Cost {
                    serial: cost.work.clone(),
                    fetches: i128::from(!results.is_empty()).into(),
                    ..cost
                }
            }
            Step::Grid(grid) => self.grid(grid),
            Step::Product(product) => {
                let work =
                    self.over(&product.steps, (product.core.len() as i128 * PRODUCT_STEP).into());
                let each =
                    Cost { chain: work.clone(), work, launches: 1.into(), ..Cost::default() };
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
