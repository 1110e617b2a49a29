//! Assumptions, and the estimate of work.

use crate::boundary::{Done, Given, Lent, exports, numbered};
use crate::graph::Graph;
use crate::tree::NodeId;
use docc_sdfg::{Assumption, Extent, Reason, parse};

/// In the order of `DOCC_REASON_*`.
const REASONS: &[Reason] = &[
    Reason::NoWrap,
    Reason::InsideDimension,
    Reason::PositiveStride,
    Reason::Independent,
    Reason::NotEmpty,
    Reason::NotFolded,
    Reason::Profitable,
];

fn assume(graph: &mut Graph, assumption: Assumption) -> Done {
    graph.sdfg.assumptions.push(assumption);
    graph.check(Vec::new())
}

fn extent(graph: &Graph, text: Given) -> Done<Extent> {
    let memlet = graph.memlet(text.required()?)?;
    let begin = memlet.subset.start();
    Ok(Extent { base: memlet.base, end: &begin + memlet.subset.bytes, begin })
}

exports! {
    fn docc_sdfg_assume(graph, reason: u32, condition: Given) {
        let condition = graph.condition(condition)?;
        graph.sdfg.assume(numbered(REASONS, reason, "reason")?, condition);
        graph.check(Vec::new())
    }

    fn docc_sdfg_assume_disjoint(graph, first: Given, second: Given, or_same_base: bool) {
        let (first, second) = (extent(graph, first)?, extent(graph, second)?);
        assume(graph, Assumption::Disjoint { first, second, or_same_base })
    }

    fn docc_sdfg_assume_invariant(graph, node: NodeId, when: Given) {
        let (operation, when) = (graph.tree.operation(node)?.clone(), graph.condition(when)?);
        graph.tree.remove(node)?;
        assume(graph, Assumption::Invariant { when, operation })
    }

    fn docc_sdfg_assume_known(graph, flag: Given, containers: Given) {
        let flag = graph.container(flag.required()?)?;
        let values = parse::items(containers.or_empty()?).map(|item| graph.container(item));
        let values = values.collect::<Done<_>>()?;
        assume(graph, Assumption::Known { flag, values })
    }

    fn docc_sdfg_set_work(graph, work: Given) {
        graph.sdfg.work = work.optional()?.map(|_| graph.expr(work)).transpose()?;
        graph.check(Vec::new())
    }

    fn docc_sdfg_work(graph) -> Lent {
        Ok(graph.sdfg.work.as_ref().map(|work| graph.lend(work)).unwrap_or_default())
    }
}
