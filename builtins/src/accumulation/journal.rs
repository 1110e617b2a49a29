//! A worker's records of events, which wait there for its turn. Each field has a column, so that
//! the loop that fills them can be vectorised.

use docc_opt::Variables;
use docc_opt::accumulation::{Event, in_strips, recorded};
use docc_opt::bounds::Scope;
use docc_opt::rewrite::class_apart_from;
use docc_sdfg::{
    AliasClass, Builder, Condition, ContainerId, Expr, Loop, Memlet, Node, Operand, Operation,
    Sdfg, Storage, Type, visit,
};
use std::slice::from_ref;

/// How much of it is meant to be used, so that it stays in the cache.
const USUAL_BYTES: i128 = 192 << 10;
/// For iterations that record more.
const MOST_BYTES: i128 = 2 << 20;
/// So many records may be made without asking whether there is room.
const UNCHECKED: i128 = 1024;
/// For a loop whose length is not known on entry.
const ASSUMED_ITERATIONS: i128 = 32;
const TAG: Type = Type::Int(16);

pub struct Journal<'a> {
    events: &'a [Event],
    array: ContainerId,
    class: AliasClass,
    /// The bytes of an entry in each column. The first is for telling events apart.
    widths: Vec<i128>,
    pub usual: i128,
    pub capacity: i128,
    /// How many records it holds.
    pub count: ContainerId,
}

impl<'a> Journal<'a> {
    pub fn new(sdfg: &mut Sdfg, events: &'a [Event], original: &Loop, producer: &[Node]) -> Self {
        let mut widths = vec![if events.len() > 1 { 2 } else { 0 }];
        for (column, &field) in events.iter().flat_map(|event| (1..).zip(&event.fields)) {
            widths.resize(widths.len().max(column + 1), 0);
            widths[column] =
                widths[column].max(sdfg.ty(field).bytes().expect("it is storable").into());
        }
        let bytes = widths.iter().sum::<i128>().max(8);
        let records = |room: i128| (room / bytes).max(UNCHECKED) / 512 * 512;
        let usual = records(USUAL_BYTES);
        let capacity = if most_records(producer).is_some() { usual } else { records(MOST_BYTES) };
        let storage = Storage::Scratch { bytes: (bytes * rows(capacity)).into(), is_shared: false };
        Journal {
            events,
            array: sdfg.add_container("journal", Type::Pointer, storage),
            class: class_apart_from(sdfg, &original.body),
            widths,
            usual,
            capacity,
            count: sdfg.add_variable("records", Type::INDEX),
        }
    }

    fn entry(&self, column: usize, row: &Expr, ty: Type) -> Memlet {
        let start = self.widths[..column].iter().sum::<i128>() * rows(self.capacity);
        let plain = Memlet::plain(self.array, row * self.widths[column] + start, ty);
        Memlet { class: Some(self.class), ..plain }
    }

    /// Has the producer write its records: at `row` if it makes just one, or else after the last.
    pub fn write(&self, sdfg: &mut Sdfg, producer: &mut Vec<Node>, row: Option<Expr>) {
        visit::replace_operations(sdfg, producer, &mut |builder, operation| {
            let Some(event) = recorded(&operation) else { return builder.push(operation) };
            let at = row.clone().unwrap_or(self.count.into());
            if self.events.len() > 1 {
                builder
                    .store(self.entry(0, &at, TAG), Operand::Symbolic((event as i128).into(), 16));
            }
            for (column, value) in (1..).zip(operation.inputs) {
                let ty = builder.sdfg().operand_type(&value);
                builder.store(self.entry(column, &at, ty), value);
            }
            if row.is_none() {
                builder.assign(self.count, at + 1);
            }
        });
    }

    /// Applies its records, and forgets them.
    pub fn apply(&self, builder: &mut Builder) {
        builder.repeat("record", self.count.into(), |builder, row| {
            let tag = match self.events.len() {
                1 => Expr::default(),
                _ => builder.load(self.entry(0, &row, TAG)).into(),
            };
            self.apply_from(builder, 0, &tag, &row);
        });
        builder.assign(self.count, 0.into());
    }

    fn apply_from(&self, builder: &mut Builder, first: usize, tag: &Expr, row: &Expr) {
        let is_last = first + 1 == self.events.len();
        let is_this = if is_last { Condition::TRUE } else { Condition::zero(tag - first as i128) };
        let this = |builder: &mut Builder| {
            for (column, &field) in (1..).zip(&self.events[first].fields) {
                let ty = builder.sdfg().ty(field).clone();
                builder.push(Operation::load(field, self.entry(column, row, ty)));
            }
            builder.extend(self.events[first].code.iter().cloned());
        };
        builder.if_else(is_this, this, |builder| self.apply_from(builder, first + 1, tag, row));
    }

    /// Adds the producer's nodes, with `empty` wherever it may be full. Returns how often that is.
    pub fn with_room(&self, builder: &mut Builder, body: &[Node], empty: &[Node]) -> usize {
        let is_full = Condition::less(&self.capacity.into(), &self.count.into());
        let check = Node::when(is_full, empty.to_vec());
        // What may have been recorded since the last check, on any way here.
        let (mut checks, mut unchecked) = (0, UNCHECKED);
        for node in body {
            if let Some(most) = most_records(from_ref(node)) {
                unchecked += most;
                if unchecked > UNCHECKED {
                    builder.push(check.clone());
                    (checks, unchecked) = (checks + 1, most);
                }
                builder.push(node.clone());
                continue;
            }
            unchecked = UNCHECKED;
            let each = node.as_loop().and_then(|inner| Some((inner, most_records(&inner.body)?)));
            if let Some((inner, each)) = each {
                in_strips(builder, inner, UNCHECKED / each, |builder, strip| {
                    builder.extend([check.clone(), strip.into()])
                });
                checks += 1;
                continue;
            }
            let mut node = node.clone();
            for inner in node.bodies_mut() {
                *inner = Builder::nodes(builder.sdfg(), |builder| {
                    checks += self.with_room(builder, inner, empty)
                });
            }

            builder.push(node);
        }
        checks
    }
}

/// The odd cache lines keep the columns from competing for the same sets.
fn rows(capacity: i128) -> i128 {
    capacity + UNCHECKED + 48
}

/// How many records the nodes make at most, if that is few.
pub fn most_records(body: &[Node]) -> Option<i128> {
    let of_node = |node: &Node| {
        let inner =
            node.bodies().try_fold(0, |most, inner| Some(most_records(inner)?.max(most)))?;
        match node {
            Node::Block(all) => Some(all.iter().filter_map(recorded).count() as i128),
            _ if inner == 0 => Some(0),
            Node::Loop(counted) => Some(inner * counted.extent().as_constant()?.max(0)),
            Node::While { .. } => None,
            _ => Some(inner),
        }
    };
    body.iter().map(of_node).sum::<Option<i128>>().filter(|&most| most <= UNCHECKED)
}

/// About how many they make in a long iteration, in terms of the parameters.
pub fn usual_records(body: &[Node], scope: &Scope, parameters: &Variables) -> Expr {
    let of_node = |node: &Node| {
        let scope_inside = node.as_loop().map_or(scope.clone(), |counted| scope.inside(counted));
        let inner = node.bodies().map(|inner| usual_records(inner, &scope_inside, parameters));
        let inner = inner.fold(Expr::default(), |sum, one| sum + one);
        let own = match node {
            Node::Block(all) => (all.iter().filter_map(recorded).count() as i128).into(),
            Node::Loop(counted) => {
                let longest = scope.upper_bound(&counted.extent(), &mut Vec::new());
                let longest = longest.filter(|one| one.symbols().is_subset(parameters));
                inner * longest.unwrap_or(ASSUMED_ITERATIONS.into())
            }
            Node::While { .. } => inner * ASSUMED_ITERATIONS,
            _ => inner,
        };
        if own.is_small() { own } else { MOST_BYTES.into() }
    };
    body.iter().map(of_node).fold(Expr::default(), |sum, one| sum + one)
}
