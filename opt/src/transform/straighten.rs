//! Takes the branches out of an innermost loop, so that its body works lane by lane.
//!
//! Cheap arms both run, and a select picks. An arm that is taken only on a NaN, such as the repair
//! in a complex product, is left out, and a variable notes that it was wanted.

use crate::rewrite::{renamed, twins};
use crate::{Variables, liveness, without_dead_code};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Condition, Constant, ContainerId, FloatPredicate, Loop, Node, Operand, Operation, Place, Sdfg,
    Tasklet, Type,
};
use std::collections::BTreeMap;

const MAX_SPECULATED: usize = 8;

struct Straight {
    /// Its body is one block.
    leaf: Loop,
    /// An integer that it sets to 1 if its results are not to be used.
    was_diverted: Option<ContainerId>,
}

fn straighten(sdfg: &mut Sdfg, leaf: &Loop) -> Option<Straight> {
    let mut straightener = Straightener { sdfg, leaf, was_diverted: None };
    let operations = straightener.body(&leaf.body)?;
    Some(Straight {
        leaf: leaf.around(vec![Node::Block(operations)]),
        was_diverted: straightener.was_diverted,
    })
}

struct Straightener<'a> {
    sdfg: &'a mut Sdfg,
    leaf: &'a Loop,
    was_diverted: Option<ContainerId>,
}

fn is_cheap(arm: &[Node]) -> bool {
    let operations = visit::operations(arm);
    let cannot_trap = |operation: &&Operation| {
        operation.memlets().next().is_none()
            && operation.as_tasklet().is_some_and(
                |tasklet| !matches!(tasklet, Tasklet::Binary(op) if op.is_integer_division()),
            )
    };
    operations.len() <= MAX_SPECULATED && operations.iter().all(cannot_trap)
}

impl Straightener<'_> {
    fn body(&mut self, body: &[Node]) -> Option<Vec<Operation>> {
        let mut operations = Vec::new();
        for node in body {
            match node {
                Node::Block(own) => operations.extend(own.iter().cloned()),
                Node::IfElse { condition: Condition::Flag(flag), then, otherwise } => {
                    operations.extend(self.branch(
                        *flag,
                        then,
                        otherwise,
                        body == self.leaf.body,
                    )?);
                }
                Node::IfElse { condition: Condition::Not(inner), then, otherwise } => {
                    let Condition::Flag(flag) = **inner else { return None };
                    operations.extend(self.branch(
                        flag,
                        otherwise,
                        then,
                        body == self.leaf.body,
                    )?);
                }
                _ => return None,
            }
        }
        Some(operations)
    }

    fn branch(
        &mut self,
        flag: ContainerId,
        then: &[Node],
        otherwise: &[Node],
        is_outermost: bool,
    ) -> Option<Vec<Operation>> {
        let both = [then, otherwise].concat();
        if visit::assigned(&both).contains(&flag) || !is_cheap(otherwise) {
            return None;
        } else if !is_cheap(then) {
            return self.divert(flag, then, otherwise).filter(|_| is_outermost);
        }
        let (mut operations, mut results) = (Vec::new(), Vec::new());
        for arm in [then, otherwise] {
            // Each result gets a variable of its own, so that an arm sees what was there before it.
            let mut latest = BTreeMap::new();
            for mut operation in self.body(arm)? {
                let output = operation.assigned()?;
                operation.output = None;
                let mut operation =
                    visit::operations(&renamed(&[operation.into()], &latest))[0].clone();
                latest.extend(twins(self.sdfg, [output]));
                operation.output = Some(Place::Scalar(latest[&output]));
                operations.push(operation);
            }
            results.push(latest);
        }
        for variable in visit::assigned(&both) {
            let [a, b] = [0, 1]
                .map(|arm: usize| Operand::from(*results[arm].get(&variable).unwrap_or(&variable)));
            operations.push(Operation::tasklet(variable, Tasklet::Select, vec![flag.into(), a, b]));
        }
        Some(operations)
    }

    fn divert(
        &mut self,
        flag: ContainerId,
        then: &[Node],
        otherwise: &[Node],
    ) -> Option<Vec<Operation>> {
        let all = visit::operations(&self.leaf.body);
        let mut tests = all.iter().filter(|operation| operation.assigned() == Some(flag));
        let test = tests.next().filter(|test| {
            test.as_tasklet() == Some(&Tasklet::CompareFloat(FloatPredicate::Uno))
        })?;
        // What follows runs on wrong values then, so it must only compute.
        let is_harmless = all.iter().all(|operation| operation.is_pure())
            && !visit::has_loop(then)
            && !visit::escapes(then)
            && tests.next().is_none();
        let bits = self
            .sdfg
            .operand_type(&test.inputs[0])
            .bytes()
            .filter(|&bytes| bytes <= 8 && is_harmless)? as u32
            * 8;
        let noted =
            *self.was_diverted.get_or_insert_with(|| self.sdfg.add_variable("", Type::Int(bits)));
        let one = Operand::Constant(Constant::int(self.sdfg.ty(noted).int_bits()?, 1));
        let mut operations = self.body(otherwise)?;
        operations.push(Operation::tasklet(
            noted,
            Tasklet::Select,
            vec![flag.into(), one, noted.into()],
        ));
        Some(operations)
    }
}

/// The body of a loop with its one inner loop straightened. Where that was diverted, the inner loop
/// runs again as it was, with all that comes before it.
pub fn with_straight_leaf(
    sdfg: &mut Sdfg,
    body: &[Node],
    live_after: &Variables,
) -> Option<Vec<Node>> {
    let position = body.iter().position(|node| node.as_loop().is_some())?;
    let (before, leaf, after) =
        (&body[..position], body[position].as_loop()?, &body[position + 1..]);
    let Straight { leaf, was_diverted } = straighten(sdfg, leaf)?;
    let Some(noted) = was_diverted else {
        let body = [before, &[leaf.into()], after].concat();
        return Some(without_dead_code(body, live_after));
    };
    let again = &body[..=position];
    let can_repeat = visit::operations(before).iter().all(|operation| operation.is_pure())
        && liveness::exposed(again).is_disjoint(&visit::assigned(again));
    let zero = Operation::copy(noted, Operand::Constant(Constant::Zero(sdfg.ty(noted).clone())));
    let redo = Node::when(Condition::less(&0.into(), &noted.into()), again.to_vec());
    can_repeat.then(|| join_blocks([before, &[zero.into(), leaf.into(), redo], after].concat()))
}
