//! For loads that steer their own inspection, as in a binary search. Each address is compared with
//! what the loop writes before it is read, and an iteration that finds it there goes no further.

use super::slice;
use crate::{Variables, scalars};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    BinaryOp, Builder, Condition, Constant, ContainerId, Effects, Expr, Extent, Label, Memlet,
    Node, Operand, Operation, Sdfg, Tasklet, Type,
};

const FLAG_BITS: u32 = 32;

/// Code that sets a variable to other than 0 if some load of the region reaches into one of the
/// extents that `avoids` gives for it; and that variable.
pub fn find_collision(
    sdfg: &mut Sdfg,
    avoids: &impl Fn(&Memlet) -> Vec<Extent>,
) -> Option<(Vec<Node>, ContainerId)> {
    let is_watched = |node: &Node| {
        let operations = visit::operations(std::slice::from_ref(node));
        operations.into_iter().flat_map(Operation::loaded).any(|load| !avoids(load).is_empty())
    };
    let position = sdfg.body.iter().position(is_watched)?;
    let root = sdfg.body[position]
        .as_loop()
        .filter(|_| !sdfg.body[position + 1..].iter().any(is_watched))?
        .clone();
    let mut code = sdfg.body[..position].to_vec();

    let [stopped, found] = [(); 2].map(|()| sdfg.add_variable("", Type::Int(FLAG_BITS)));
    let iteration = Watcher { avoids, stopped }.iteration(sdfg, &root.body);
    let fold = Operation::tasklet(
        found,
        Tasklet::Binary(BinaryOp::Or),
        vec![found.into(), stopped.into()],
    );
    let body = join_blocks([set(stopped, 0).into(), iteration, fold.into()]);
    code.extend([set(found, 0).into(), root.around(body).into()]);

    let wanted = Variables::from([found]);
    let code = slice(sdfg, &code, &wanted);
    // An iteration that stops would leave the next one wrong values.
    let stands_alone =
        code.iter().filter_map(Node::as_loop).all(|one| scalars::carried(one).is_subset(&wanted));
    let is_quiet = visit::operations(&code).iter().all(|one| one.effects() != Effects::FloatFlags);
    (stands_alone && is_quiet).then_some((code, found))
}

fn set(flag: ContainerId, value: i128) -> Operation {
    Operation::copy(flag, Operand::Constant(Constant::int(FLAG_BITS, value)))
}

struct Watcher<'a, F> {
    avoids: &'a F,
    stopped: ContainerId,
}

impl<F: Fn(&Memlet) -> Vec<Extent>> Watcher<'_, F> {
    /// No jump leaves a counted loop, so each has its own way to the end of an iteration.
    fn iteration(&self, sdfg: &mut Sdfg, body: &[Node]) -> Node {
        let label = sdfg.add_label();
        let body = [vec![self.leave_if_stopped(label)], self.body(sdfg, body, label)].concat();
        Node::Sequence { label, body }
    }

    fn leave_if_stopped(&self, label: Label) -> Node {
        Node::when(Condition::zero(self.stopped.into()).negate(), vec![Node::Break(label)])
    }

    fn body(&self, sdfg: &mut Sdfg, body: &[Node], label: Label) -> Vec<Node> {
        Builder::nodes(sdfg, |builder| {
            for mut node in body.iter().cloned() {
                match &node {
                    Node::Block(operations) => {
                        operations.iter().for_each(|one| self.operation(builder, one, label))
                    }
                    Node::Loop(inner) => {
                        let iteration = self.iteration(builder.sdfg(), &inner.body);
                        builder.extend([
                            inner.around(vec![iteration]).into(),
                            self.leave_if_stopped(label),
                        ]);
                    }
                    _ => {
                        node.bodies_mut()
                            .for_each(|inner| *inner = self.body(builder.sdfg(), inner, label));
                        builder.push(node);
                    }
                }
            }
        })
    }

    fn operation(&self, builder: &mut Builder, operation: &Operation, label: Label) {
        for load in operation.loaded() {
            let address = load.subset.start() + load.base;
            let meets = |Extent { base, begin, end }: Extent| {
                let [begin, end]: [Expr; 2] = [begin + base, end + base];
                Condition::all([
                    Condition::less(&address, &end),
                    Condition::less(&begin, &(&address + &load.subset.bytes)),
                ])
            };
            let collides = Condition::any((self.avoids)(load).into_iter().map(meets));
            if collides != Condition::FALSE {
                builder.push(Node::when(
                    collides,
                    vec![set(self.stopped, 1).into(), Node::Break(label)],
                ));
            }
        }
        builder.push(operation.clone());
    }
}
