//! Heap buffers, and filling them with one side's values in the order that the kernel reads them.

use super::product::Side;
use docc_opt::Variables;
use docc_opt::access::stride_cost;
use docc_sdfg::{
    AliasClass, Builder, Condition, ContainerId, Expr, Memlet, Node, Operand, Operation, Sdfg,
    Storage, Type,
};
use std::collections::BTreeMap;

/// One array for each of some variables.
pub struct Buffers(BTreeMap<ContainerId, (ContainerId, Type, AliasClass)>);

impl Buffers {
    /// They are declared disjoint from all of `classes`, and then join them.
    pub fn new(
        sdfg: &mut Sdfg,
        variables: &Variables,
        elements: u64,
        classes: &mut Vec<AliasClass>,
    ) -> Buffers {
        let declare = |&variable: &ContainerId| {
            let ty = sdfg.ty(variable).clone();
            let bytes = elements * ty.bytes().expect("only scalars are buffered");
            let class = sdfg.add_class();
            classes.iter().for_each(|&other| sdfg.disjoint_classes.insert(class, other));
            classes.push(class);
            (
                variable,
                (sdfg.add_container("buffer", Type::Pointer, Storage::Heap { bytes }), ty, class),
            )
        };
        Buffers(variables.iter().map(declare).collect())
    }

    pub fn variables(&self) -> impl Iterator<Item = ContainerId> {
        self.0.keys().copied()
    }

    /// `lanes` elements of a variable's array, from `index`.
    pub fn at(&self, variable: ContainerId, index: &Expr, lanes: u64) -> Memlet {
        let (array, ty, class) = &self.0[&variable];
        let offset = index * i128::from(ty.bytes().unwrap_or_default());
        Memlet { class: Some(*class), ..Memlet::plain(*array, offset, widened(ty, lanes)) }
    }

    pub fn save(&self, builder: &mut Builder, index: &Expr) {
        self.variables().for_each(|variable| builder.store(self.at(variable, index, 1), variable));
    }
}

pub fn widened(ty: &Type, lanes: u64) -> Type {
    if lanes == 1 { ty.clone() } else { ty.vector(lanes as u32) }
}

/// Some consecutive values of a counter.
#[derive(Clone)]
pub struct Span {
    pub first: Expr,
    pub count: Expr,
}

/// One side, packed in panels of `width` neighbours. Within a panel, steps follow each other.
pub struct Panels<'a> {
    pub side: &'a Side,
    pub buffers: Buffers,
    pub width: i128,
}

impl Panels<'_> {
    pub fn index(&self, panel: &Expr, steps: &Span, step: &Expr) -> Expr {
        (panel * &steps.count + step) * self.width
    }

    pub fn pack(&self, builder: &mut Builder, own: &Span, step_counter: ContainerId, steps: &Span) {
        let fill = |builder: &mut Builder, panel: &Expr, step: &Expr, last: Option<&Expr>| {
            builder.push(Operation::copy(step_counter, Operand::index(&steps.first + step)));
            builder.repeat("lane", self.width.into(), |builder, lane| {
                let position = &own.first + panel * self.width + &lane;
                let position = last.map_or(position.clone(), |last| position.minimum(last));
                builder.push(Operation::copy(self.side.counter, Operand::index(position)));
                builder.extend(self.side.operations.iter().cloned());
                self.buffers.save(builder, &(self.index(panel, steps, step) + lane));
            });
        };
        let whole = builder.define("panels", own.count.floor_div(&self.width.into()));
        let loads = [Node::Block(self.side.operations.clone())];
        if stride_cost(&loads, self.side.counter) < stride_cost(&loads, step_counter) {
            builder.repeat("step", steps.count.clone(), |builder, step| {
                builder.repeat("panel", whole.clone(), |builder, panel| {
                    fill(builder, &panel, &step, None)
                });
            });
        } else {
            builder.repeat("panel", whole.clone(), |builder, panel| {
                builder.repeat("step", steps.count.clone(), |builder, step| {
                    fill(builder, &panel, &step, None)
                });
            });
        }
        // Spare lanes repeat the last one, so they read nothing new and meet no special value.
        let last = &own.first + &own.count - 1;
        builder.when(Condition::less(&(&whole * self.width), &own.count), |builder| {
            builder.repeat("step", steps.count.clone(), |builder, step| {
                fill(builder, &whole, &step, Some(&last))
            });
        });
    }
}
