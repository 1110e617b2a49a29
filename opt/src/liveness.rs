//! Which variables hold a value that something may still read.

use crate::Variables;
use docc_sdfg::{Label, Loop, Node, Operation};

/// What is live where each enclosing label's `Break` and `Continue` arrive.
#[derive(Default)]
pub(crate) struct Jumps(Vec<(Label, Variables, Variables)>);

impl Jumps {
    pub fn inside<T>(
        &mut self,
        label: Label,
        on_break: Variables,
        on_continue: Variables,
        run: impl FnOnce(&mut Jumps) -> T,
    ) -> T {
        self.0.push((label, on_break, on_continue));
        let result = run(self);
        self.0.pop();
        result
    }

    fn find(&self, label: Label) -> Option<&(Label, Variables, Variables)> {
        self.0.iter().rev().find(|(candidate, ..)| *candidate == label)
    }

    pub fn before(&mut self, body: &[Node], after: Variables) -> Variables {
        body.iter().rev().fold(after, |live, node| self.before_node(node, live))
    }

    pub fn before_node(&mut self, node: &Node, mut live: Variables) -> Variables {
        // Going round a loop again makes nothing live that its first iteration did not.
        let nothing = Variables::new;
        match node {
            Node::Block(operations) => {
                operations.iter().rev().for_each(|operation| step_back(operation, &mut live));
                return live;
            }
            Node::Sequence { label, body } => {
                live =
                    self.inside(*label, live.clone(), nothing(), |jumps| jumps.before(body, live));
            }
            Node::While { label, body, .. } => {
                live = self.inside(*label, live, nothing(), |jumps| jumps.before(body, nothing()));
            }
            Node::Loop(counted) => live.extend(entering(counted)),
            Node::IfElse { then, otherwise, .. } => {
                let taken = self.before(then, live.clone());
                live = self.before(otherwise, live);
                live.extend(taken);
            }
            Node::Break(label) => live = self.find(*label).map_or(live, |found| found.1.clone()),
            Node::Continue(label) => live = self.find(*label).map_or(live, |found| found.2.clone()),
            Node::Return(_) => live.clear(),
        }
        node.for_each_own_read(&mut |id| live.extend([id]));
        live
    }
}

pub(crate) fn step_back(operation: &Operation, live: &mut Variables) {
    if let Some(output) = operation.assigned() {
        live.remove(&output);
    }
    operation.for_each_read(&mut |id| live.extend([id]));
}

/// What is live before `body`, given what is live after it.
pub fn before(body: &[Node], after: &Variables) -> Variables {
    Jumps::default().before(body, after.clone())
}

/// The containers that `body` may read before it sets them.
pub fn exposed(body: &[Node]) -> Variables {
    before(body, &Variables::new())
}

/// What an iteration needs from before it, apart from the counter.
pub fn entering(counted: &Loop) -> Variables {
    let mut needed = exposed(&counted.body);
    needed.remove(&counted.counter);
    needed
}

/// What is live at the end of an iteration, given what is live after the loop.
pub fn after_iteration(counted: &Loop, after_loop: &Variables) -> Variables {
    let mut live = entering(counted);
    live.extend(after_loop);
    live.extend(counted.reductions().iter().flat_map(|reduction| reduction.variables()));
    live
}

/// What is live after the node at `index` of a loop's body.
pub fn after_child(counted: &Loop, index: usize, after_loop: &Variables) -> Variables {
    before(&counted.body[index + 1..], &after_iteration(counted, after_loop))
}
