//! Control-flow nodes: branches, jumps and loops.

use crate::boundary::{Done, Given, Lent, exports};
use crate::graph::Graph;
use crate::tree::{Item, NodeId};
use docc_sdfg::{Condition, Label, Loop, LoopKind, Node, Reducer, Reduction, Schedule};

const LATEST: &str = "latest";

/// A `docc_loop`.
#[derive(Default)]
#[repr(C)]
struct Heading {
    counter: Lent,
    start: Lent,
    end: Lent,
    schedule: Lent,
    reduction_count: usize,
}

/// A `docc_reduction`.
#[derive(Default)]
#[repr(C)]
struct Reduced<Text> {
    reducer: Text,
    variable: Text,
    stamp: Text,
}

fn label_of(graph: &Graph, node: NodeId) -> Done<Label> {
    match graph.tree.item(node)? {
        Item::Control(Node::Sequence { label, .. } | Node::While { label, .. }) => Ok(*label),
        _ => Err("the target is neither a sequence nor a while".into()),
    }
}

fn condition_of(graph: &mut Graph, node: NodeId) -> Done<&mut Condition> {
    match graph.tree.item_mut(node)? {
        Item::Control(Node::IfElse { condition, .. }) => Ok(condition),
        _ => Err("the node is no if-else".into()),
    }
}

/// The loop without its body.
fn counted(graph: &mut Graph, node: NodeId) -> Done<&mut Loop> {
    match graph.tree.item_mut(node)? {
        Item::Control(Node::Loop(counted)) => Ok(counted),
        _ => Err("the node is no counted loop".into()),
    }
}

fn set_schedule(counted: &mut Loop, name: Option<&str>) {
    match (&mut counted.kind, name) {
        (kind, None) => *kind = LoopKind::For,
        (kind @ LoopKind::For, Some(name)) => *kind = LoopKind::Map(Schedule::new(name)),
        (LoopKind::Map(schedule) | LoopKind::Reduce(_, schedule), Some(name)) => {
            schedule.kind = name.into();
        }
    }
}

exports! {
    fn docc_sdfg_add_block(graph, parent: NodeId) -> NodeId {
        graph.append(parent, Node::Block(Vec::new()))
    }

    fn docc_sdfg_add_sequence(graph, parent: NodeId) -> NodeId {
        let label = graph.sdfg.add_label();
        graph.append(parent, Node::Sequence { label, body: Vec::new() })
    }

    fn docc_sdfg_add_while(graph, parent: NodeId) -> NodeId {
        let label = graph.sdfg.add_label();
        graph.append(parent, Node::While { label, body: Vec::new(), location: None })
    }

    fn docc_sdfg_add_break(graph, parent: NodeId, target: NodeId) -> NodeId {
        graph.append(parent, Node::Break(label_of(graph, target)?))
    }

    fn docc_sdfg_add_continue(graph, parent: NodeId, target: NodeId) -> NodeId {
        graph.append(parent, Node::Continue(label_of(graph, target)?))
    }

    fn docc_sdfg_target(graph, jump: NodeId) -> NodeId {
        let Item::Control(Node::Break(to) | Node::Continue(to)) = graph.tree.item(jump)? else {
            return Err("the node is neither a break nor a continue".into());
        };
        let is_target = |outer: &NodeId| label_of(graph, *outer).is_ok_and(|label| label == *to);
        Ok(graph.tree.lineage(jump).find(is_target).unwrap_or_default())
    }

    fn docc_sdfg_add_return(graph, parent: NodeId, operands: Given) -> NodeId {
        graph.append(parent, Node::Return(graph.operands(operands)?))
    }

    fn docc_sdfg_add_if_else(graph, parent: NodeId, condition: Given) -> NodeId {
        let branch = Node::when(graph.condition(condition)?, Vec::new());
        graph.check(vec![branch.clone()])?;
        graph.append(parent, branch)
    }

    fn docc_sdfg_condition(graph, node: NodeId) -> Lent {
        let text = condition_of(graph, node)?.to_string();
        Ok(graph.lend(text))
    }

    fn docc_sdfg_set_condition(graph, node: NodeId, condition: Given) {
        *condition_of(graph, node)? = graph.condition(condition)?;
        Ok(())
    }

    fn docc_sdfg_add_loop(
        graph, parent: NodeId, counter: Given, start: Given, end: Given, schedule: Given,
    ) -> NodeId {
        let counter = graph.container(counter.required()?)?;
        let mut counted = Loop::new(counter, graph.expr(start)?, graph.expr(end)?, Vec::new());
        set_schedule(&mut counted, schedule.optional()?);
        graph.check(vec![counted.clone().into()])?;
        graph.append(parent, counted.into())
    }

    fn docc_sdfg_loop(graph, node: NodeId) -> Heading {
        let counted = counted(graph, node)?.clone();
        Ok(Heading {
            counter: graph.lend(counted.counter),
            start: graph.lend(&counted.start),
            end: graph.lend(&counted.end),
            schedule: graph.lend(counted.schedule().map_or("", |schedule| &schedule.kind)),
            reduction_count: counted.reductions().len(),
        })
    }

    fn docc_sdfg_set_range(graph, node: NodeId, start: Given, end: Given) {
        let range = (graph.expr(start)?, graph.expr(end)?);
        let counted = counted(graph, node)?;
        (counted.start, counted.end) = range;
        Ok(())
    }

    fn docc_sdfg_set_schedule(graph, node: NodeId, schedule: Given) {
        set_schedule(counted(graph, node)?, schedule.optional()?);
        Ok(())
    }

    fn docc_sdfg_add_reduction(graph, node: NodeId, given: Reduced<Given>) {
        let variable = graph.container(given.variable.required()?)?;
        let reduction = match (given.reducer.name()?, given.stamp.optional()?) {
            (LATEST, Some(stamp)) => Reduction::Latest { variable, stamp: graph.container(stamp)? },
            (LATEST, None) | (_, Some(_)) => {
                return Err(format!("`{LATEST}` needs a stamp, and no other takes one").into());
            }
            (name, None) => {
                let reducer = Reducer::from_name(name).ok_or(format!("`{name}` is no reducer"))?;
                Reduction::Fold { variable, reducer }
            }
        };
        let counted = counted(graph, node)?;
        let schedule = counted.schedule().ok_or("a For cannot reduce; give it a schedule")?.clone();
        counted.kind = LoopKind::Reduce([counted.reductions(), &[reduction]].concat(), schedule);
        Ok(())
    }

    fn docc_sdfg_reduction(graph, node: NodeId, index: usize) -> Reduced<Lent> {
        let reduction = counted(graph, node)?.reductions().get(index).cloned();
        let missing = || format!("the loop has no reduction {index}");
        let (reducer, variable, stamp) = match reduction.ok_or_else(missing)? {
            Reduction::Fold { variable, reducer } => (reducer.name(), variable, Lent::default()),
            Reduction::Latest { variable, stamp } => (LATEST.into(), variable, graph.lend(stamp)),
        };
        Ok(Reduced { reducer: graph.lend(reducer), variable: graph.lend(variable), stamp })
    }
}
