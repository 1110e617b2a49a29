//! A region as steps that the host takes, before any is lowered.

use crate::einsum::Product;
use docc_opt::Variables;
use docc_sdfg::{Condition, Expr, Loop, Node, Reduction, visit};

pub enum Step {
    /// Code that touches no array, for the host.
    Host(Vec<Node>),
    /// Code for one thread of the device. The host then fetches the variables that it needs.
    Serial {
        nodes: Vec<Node>,
        results: Variables,
    },
    Grid(Grid),
    Product(Box<Product>),
    /// A loop of the host's, with an empty body, around steps.
    Repeat(Loop, Vec<Step>),
    Branch(Condition, [Vec<Step>; 2]),
}

/// Independent iterations, one for each thread.
#[derive(Clone)]
pub struct Grid {
    /// Neighbouring threads differ in the first.
    pub axes: Vec<Axis>,
    pub body: Vec<Node>,
    pub reductions: Vec<Reduction>,
}

/// One loop of a grid. Its bounds may depend on other axes, so threads cover a box around them all.
#[derive(Clone)]
pub struct Axis {
    /// With an empty body.
    pub counted: Loop,
    pub first: Expr,
    pub end: Expr,
}

impl Axis {
    /// For a loop whose bounds depend on no other axis.
    pub fn of(counted: Loop) -> Axis {
        Axis { first: counted.start.clone(), end: counted.end.clone(), counted }
    }

    /// Whether the counter, which is inside the box, is inside the loop's own bounds too.
    pub fn is_iteration(&self) -> Condition {
        let (Loop { start, end, .. }, counter) =
            (&self.counted, Expr::symbol(self.counted.counter));
        let after_start = (self.first != *start).then(|| Condition::non_negative(&counter - start));
        let before_end = (self.end != *end).then(|| Condition::less(&counter, end));
        Condition::all(after_start.into_iter().chain(before_end))
    }

    pub fn length(&self) -> Expr {
        (&self.end - &self.first).maximum(&0.into())
    }
}

/// Every step, parents first.
pub fn all(steps: &[Step]) -> Vec<&Step> {
    fn with_children(step: &Step) -> Vec<&Step> {
        let children = match step {
            Step::Repeat(_, body) => all(body),
            Step::Branch(_, ways) => ways.iter().flat_map(|way| all(way)).collect(),
            _ => Vec::new(),
        };
        [vec![step], children].concat()
    }
    steps.iter().flat_map(with_children).collect()
}

pub fn has_product(steps: &[Step]) -> bool {
    all(steps).into_iter().any(|step| matches!(step, Step::Product(_)))
}

/// For the remark. `tiles` says where a product goes.
pub fn describe(steps: &[Step], tiles: &str) -> String {
    let product = format!(", with a matrix product {tiles}");
    let every = all(steps);
    let any = |wanted: fn(&Step) -> bool| every.iter().any(|step| wanted(step));
    let is_kernel =
        |step: &&&Step| matches!(step, Step::Serial { .. } | Step::Grid(_) | Step::Product(_));
    let kernels = match every.iter().filter(is_kernel).count() {
        1 => "one kernel".to_owned(),
        count => format!("{count} kernels"),
    };
    let traits = [
        (has_product(steps), product.as_str()),
        (
            any(|step| matches!(step, Step::Grid(grid) if !grid.reductions.is_empty())),
            ", with a reduction",
        ),
        (
            any(|step| matches!(step, Step::Repeat(..))),
            ", launched from a loop between whose steps the arrays stay there",
        ),
    ];
    traits.into_iter().filter(|one| one.0).fold(kernels, |phrase, one| phrase + one.1)
}

/// The counters of all their loops.
pub fn counters(steps: &[Step]) -> Variables {
    let inside =
        |nodes: &[Node]| visit::loops(nodes).iter().map(|inner| inner.counter).collect::<Vec<_>>();
    let of_step = |step: &Step| match step {
        Step::Host(nodes) | Step::Serial { nodes, .. } => inside(nodes),
        Step::Grid(grid) => {
            grid.axes.iter().map(|axis| axis.counted.counter).chain(inside(&grid.body)).collect()
        }
        Step::Product(product) => {
            let own = [&product.rows, &product.columns, &product.steps].map(|range| range.counter);
            product.batches.iter().map(|batch| batch.counter).chain(own).collect()
        }
        Step::Repeat(counted, _) => vec![counted.counter],
        Step::Branch(..) => Vec::new(),
    };
    all(steps).into_iter().flat_map(of_step).collect()
}
