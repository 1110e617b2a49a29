//! An SDFG as nested boxes, with each block's dataflow graph in SVG.

use super::names::Names;
use super::page::escape;
use docc_sdfg::{ContainerId, Node, Operand, Operation, OperationKind, Place, Sdfg, Tasklet};
use std::collections::BTreeMap;
use std::fmt::Display;

/// A larger block is listed, since its edges would be a tangle.
const MAX_OPERATIONS: usize = 24;
const MAX_LABEL: usize = 44;
/// In pixels.
const LETTER: usize = 7;
const BOX: usize = 22;
const ROW: usize = 46;
const GAP: usize = 12;

pub fn draw(sdfg: &Sdfg) -> String {
    let names = Names::of(sdfg);
    let guard = (!sdfg.assumptions.is_empty())
        .then(|| scope("guard", "guard", &listing(&names, &sdfg.assumptions)));
    guard.unwrap_or_default() + &nodes(&names, &sdfg.body)
}

fn scope(class: &str, heading: &str, inside: &str) -> String {
    format!("<div class=\"scope {class}\"><header>{}</header>{inside}</div>", escape(heading))
}

fn listing(names: &Names, items: &[impl Display]) -> String {
    let lines = items.iter().map(|one| format!("<span>{}</span>", escape(&names.spell(one))));
    format!("<pre>{}</pre>", lines.collect::<String>())
}

fn nodes(names: &Names, body: &[Node]) -> String {
    let draw = |node: &Node| match node {
        Node::Block(operations) if operations.len() > MAX_OPERATIONS => listing(names, operations),
        Node::Block(operations) => Graph::of(names, operations).svg(),
        Node::Loop(counted) => {
            let class = if counted.schedule().is_some() { "map" } else { "loop" };
            scope(class, &names.spell(counted.heading()), &nodes(names, &counted.body))
        }
        Node::While { label, body, .. } => {
            scope("loop", &format!("while {label}"), &nodes(names, body))
        }
        Node::Sequence { label, body } => {
            scope("branch", &format!("sequence {label}"), &nodes(names, body))
        }
        Node::IfElse { condition, then, otherwise } => {
            let other =
                (!otherwise.is_empty()).then(|| scope("branch", "else", &nodes(names, otherwise)));
            scope("branch", &format!("if {}", names.spell(condition)), &nodes(names, then))
                + &other.unwrap_or_default()
        }
        Node::Break(label) => format!("<pre>break {label}</pre>"),
        Node::Continue(label) => format!("<pre>continue {label}</pre>"),
        Node::Return(_) => "<pre>return</pre>".into(),
    };
    body.iter().map(draw).collect()
}

struct Vertex {
    label: String,
    /// `memlet`, `value` or `tasklet`.
    class: &'static str,
    sources: Vec<usize>,
}

/// In a topological order.
#[derive(Default)]
struct Graph(Vec<Vertex>);

impl Graph {
    fn of(names: &Names, operations: &[Operation]) -> Graph {
        let (mut graph, mut latest) = (Graph::default(), BTreeMap::<ContainerId, usize>::new());
        for operation in operations {
            let mut source = |input: &Operand| match input {
                Operand::Scalar(id) => *latest
                    .entry(*id)
                    .or_insert_with(|| graph.add(names.spell(id), "value", vec![])),
                Operand::Memory(memlet) => graph.add(names.spell(memlet), "memlet", vec![]),
                other => graph.add(names.spell(other), "value", vec![]),
            };
            let mut sources: Vec<usize> = operation.inputs.iter().map(&mut source).collect();
            if operation.as_tasklet() != Some(&Tasklet::Copy) {
                sources = vec![graph.add(verb(operation), "tasklet", sources)];
            }
            match &operation.output {
                Some(Place::Scalar(id)) => {
                    _ = latest.insert(*id, graph.add(names.spell(id), "value", sources))
                }
                Some(Place::Memory(memlet)) => {
                    _ = graph.add(names.spell(memlet), "memlet", sources)
                }
                None => {}
            }
        }
        graph
    }

    fn add(&mut self, label: String, class: &'static str, sources: Vec<usize>) -> usize {
        self.0.push(Vertex { label, class, sources });
        self.0.len() - 1
    }

    /// Each vertex goes below its sources, and then as far down as its users allow.
    fn rows(&self) -> Vec<usize> {
        let mut rows = Vec::new();
        for vertex in &self.0 {
            rows.push(vertex.sources.iter().map(|&source| rows[source] + 1).max().unwrap_or(0));
        }
        for index in (0..self.0.len()).rev() {
            let users = (index..self.0.len()).filter(|&user| self.0[user].sources.contains(&index));
            rows[index] = users.map(|user| rows[user] - 1).min().unwrap_or(rows[index]);
        }
        rows
    }

    fn svg(&self) -> String {
        let (rows, mut widths) = (self.rows(), BTreeMap::<usize, usize>::new());
        let width =
            |vertex: &Vertex| vertex.label.chars().count().min(MAX_LABEL + 1) * LETTER + 2 * GAP;
        // Each stands under its sources, if there is room.
        let mut centres: Vec<usize> = Vec::new();
        for (vertex, row) in self.0.iter().zip(&rows) {
            let above = vertex.sources.iter().map(|&source| centres[source]).sum::<usize>()
                / vertex.sources.len().max(1);
            let used = widths.entry(*row).or_insert(1);
            centres.push(above.max(*used + width(vertex) / 2));
            *used = centres[centres.len() - 1] + width(vertex) / 2 + GAP;
        }
        let (mut edges, mut boxes) = (String::new(), String::new());
        for ((vertex, &x), y) in
            self.0.iter().zip(&centres).zip(rows.iter().map(|row| row * ROW + 1))
        {
            for &source in &vertex.sources {
                let (from, top) = (centres[source], rows[source] * ROW + BOX + 1);
                let middle = (top + y) / 2;
                edges += &format!(
                    "<path d=\"M{from} {top}C{from} {middle} {x} {middle} {x} {y}m-3 -5l3 5 3 -5\"/>"
                );
            }
            let mut shown: String = vertex.label.chars().take(MAX_LABEL).collect();
            shown.extend((shown != vertex.label).then_some('…'));
            boxes += &format!(
                "<g class={}><title>{}</title><rect x={} y={y} width={} height={BOX} /><text x={x} y={}>{}</text></g>",
                vertex.class,
                escape(&vertex.label),
                x - width(vertex) / 2,
                width(vertex),
                y + BOX - 7,
                escape(&shown)
            );
        }
        let height = rows.iter().max().map_or(0, |last| last * ROW + BOX + 2);
        format!(
            "<svg width={} height={height}>{edges}{boxes}</svg>",
            widths.values().max().unwrap_or(&0)
        )
    }
}

fn verb(operation: &Operation) -> String {
    match &operation.kind {
        OperationKind::Tasklet(tasklet) => tasklet.to_string(),
        OperationKind::Call(_) => operation.callee().map_or("call".into(), Clone::clone),
        OperationKind::Library(node) => node.code.clone(),
        OperationKind::Atomic(_) => "atomic".into(),
        OperationKind::Fresh => "fresh".into(),
    }
}
