//! The register tile: the core's tasklets, widened to vectors and repeated for each row.

use super::packing::{Buffers, Panels, Span, widened};
use super::product::Product;
use docc_opt::liveness;
use docc_plugin::Blocking;
use docc_sdfg::{
    Builder, Constant, ContainerId, Expr, LibraryNode, Memlet, Node, Operand, Operation,
    OperationKind, Place, Tasklet,
};
use std::collections::BTreeMap;

pub struct Kernel<'a> {
    pub product: &'a Product,
    pub blocking: &'a Blocking,
    pub rows: Panels<'a>,
    pub columns: Panels<'a>,
    /// Row by row, `pitch` elements apart.
    pub kept: Buffers,
    pub pitch: ContainerId,
}

/// For each variable of the core, the vector that stands for it at one place in the tile.
type Vectors = BTreeMap<ContainerId, ContainerId>;

impl Kernel<'_> {
    /// Takes one tile of accumulators, from element `corner` of the buffers, through `steps`.
    pub fn emit(
        &self,
        builder: &mut Builder,
        corner: &Expr,
        [row_panel, column_panel]: [&Expr; 2],
        steps: &Span,
    ) {
        let Blocking { lanes, register_rows, register_vectors, .. } = *self.blocking;
        let used = liveness::exposed(&[Node::Block(self.product.core.clone())]);
        let place = |row: u64, vector: u64| {
            corner + Expr::symbol(self.pitch) * i128::from(row) + i128::from(vector * lanes)
        };
        let mut tile: BTreeMap<(u64, u64), Vectors> = BTreeMap::new();
        for (row, vector) in
            (0..register_rows).flat_map(|row| (0..register_vectors).map(move |v| (row, v)))
        {
            let load = |id| (id, builder.load(self.kept.at(id, &place(row, vector), lanes)));
            tile.insert(
                (row, vector),
                self.kept.variables().filter(|id| used.contains(id)).map(load).collect(),
            );
        }

        // The tile below is next, and a whole row of the buffer lies between any two of its lines.
        for (&(row, vector), id) in
            tile.keys().flat_map(|at| self.product.accumulators.iter().map(move |&id| (at, id)))
        {
            let next = Memlet {
                in_bounds: false,
                ..self.kept.at(id, &place(row + register_rows, vector), lanes)
            };
            let node = OperationKind::Library(LibraryNode::plain(crate::memory::PREFETCH));
            builder.push(Operation::new(node, Vec::new(), Some(Place::Memory(next))));
        }

        builder.repeat("step", steps.count.clone(), |builder, step| {
            let mut load_columns = |vector: u64| -> Vectors {
                let (buffers, index) =
                    (&self.columns.buffers, self.columns.index(column_panel, steps, &step));
                let load = |id| {
                    (
                        id,
                        builder.load(buffers.at(id, &(&index + i128::from(vector * lanes)), lanes)),
                    )
                };
                buffers.variables().map(load).collect()
            };
            let columns: Vec<Vectors> = (0..register_vectors).map(&mut load_columns).collect();
            for row in 0..register_rows {
                let index = self.rows.index(row_panel, steps, &step) + i128::from(row);
                let spread: Vectors = self
                    .rows
                    .buffers
                    .variables()
                    .map(|id| (id, self.broadcast(builder, id, &index)))
                    .collect();
                for (vector, column) in (0..).zip(&columns) {
                    let mut vectors = tile[&(row, vector)].clone();
                    vectors.extend(spread.iter().chain(column));
                    self.core(builder, vectors);
                }
            }
        });

        for (&(row, vector), vectors) in &tile {
            for &id in &self.product.accumulators {
                builder.store(self.kept.at(id, &place(row, vector), lanes), vectors[&id]);
            }
        }
    }

    fn broadcast(&self, builder: &mut Builder, id: ContainerId, index: &Expr) -> ContainerId {
        let memlet = self.rows.buffers.at(id, index, 1);
        match self.blocking.lanes {
            1 => builder.load(memlet),
            lanes => builder.compute(
                widened(&memlet.ty, lanes),
                Tasklet::Broadcast,
                vec![Operand::Memory(memlet)],
            ),
        }
    }

    fn core(&self, builder: &mut Builder, mut vectors: Vectors) {
        let lanes = self.blocking.lanes;
        for operation in &self.product.core {
            let widen = |input: &Operand| match input {
                Operand::Scalar(id) => Operand::Scalar(vectors[id]),
                Operand::Constant(constant) if lanes > 1 => Operand::Constant(Constant::Aggregate(
                    widened(constant.ty(), lanes),
                    vec![constant.clone(); lanes as usize],
                )),
                other => other.clone(),
            };
            let inputs = operation.inputs.iter().map(widen).collect();
            let scalar = operation.assigned().expect("the core is pure");
            let ty = widened(builder.sdfg().ty(scalar), lanes);
            let output =
                *vectors.entry(scalar).or_insert_with(|| builder.sdfg().add_variable("", ty));
            builder.push(Operation {
                inputs,
                output: Some(Place::Scalar(output)),
                ..operation.clone()
            });
        }
    }
}
