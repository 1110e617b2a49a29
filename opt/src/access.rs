//! Memory accesses, each with the loops and branches around it.

use crate::bounds::Scope;
use docc_sdfg::{ContainerId, Memlet, Node};
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone)]
pub struct Access {
    pub memlet: Memlet,
    pub writes: bool,
    pub scope: Rc<Scope>,
    /// Which of the walked nodes it is in.
    pub item: usize,
}

/// In the order of `visit::operations` and `Operation::memlets`.
pub fn accesses(body: &[Node], scope: &Scope) -> Vec<Access> {
    fn walk(node: &Node, scope: &Rc<Scope>, item: usize, found: &mut Vec<Access>) {
        let mut enter = |body: &[Node], scope: Rc<Scope>| {
            body.iter().for_each(|inner| walk(inner, &scope, item, found));
        };
        match node {
            Node::Loop(counted) => enter(&counted.body, scope.inside(counted).into()),
            Node::IfElse { condition, then, otherwise } => {
                enter(then, scope.given(condition.clone()).into());
                enter(otherwise, scope.given(condition.clone().negate()).into());
            }
            Node::Block(operations) => {
                for operation in operations {
                    let reads = operation.loaded().map(|memlet| (memlet, false));
                    for (memlet, writes) in reads.chain(operation.written().map(|m| (m, true))) {
                        found.push(Access {
                            memlet: memlet.clone(),
                            writes,
                            scope: scope.clone(),
                            item,
                        });
                    }
                }
            }
            other => other.bodies().for_each(|body| enter(body, scope.clone())),
        }
    }
    let (scope, mut found) = (Rc::new(scope.clone()), Vec::new());
    body.iter().enumerate().for_each(|(item, node)| walk(node, &scope, item, &mut found));
    found
}

/// How an access moves through memory as one counter advances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stride {
    Still,
    /// To the next element, or the one before.
    Unit,
    /// By less than a cache line.
    Short,
    /// To another cache line, or by an unknown amount.
    Long,
}

impl Stride {
    pub fn of(memlet: &Memlet, counter: ContainerId) -> Stride {
        const CACHE_LINE: i128 = 64;
        let slope = memlet.subset.start().slope(counter).and_then(|slope| slope.as_constant());
        match slope.map(i128::abs) {
            Some(0) => Stride::Still,
            bytes @ Some(_) if bytes == memlet.subset.bytes.as_constant() => Stride::Unit,
            Some(..CACHE_LINE) => Stride::Short,
            _ => Stride::Long,
        }
    }
}

/// How badly the accesses of `body` would use the caches with `counter` innermost.
pub fn stride_cost(body: &[Node], counter: ContainerId) -> u32 {
    let cost = |memlet: &Memlet| match Stride::of(memlet, counter) {
        Stride::Still | Stride::Unit => 0,
        Stride::Short => 1,
        Stride::Long => 8,
    };
    // A store finds the line that a load of the same element fetched.
    let memlets = docc_sdfg::visit::operations(body).into_iter().flat_map(|op| op.memlets());
    let distinct: BTreeMap<_, _> =
        memlets.map(|memlet| ((memlet.base, &memlet.subset), memlet)).collect();
    distinct.into_values().map(cost).sum()
}
