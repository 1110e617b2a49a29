//! A serial loop whose inner loops are scheduled where they stand, so that one inspection serves all
//! its iterations. As regions of their own, they would each repeat it.

use docc_opt::bounds::Scope;
use docc_opt::transform::Site;
use docc_opt::{Variables, liveness, work};
use docc_plugin::{Improvement, Nest, Outcome};
use docc_sdfg::{Condition, Node, Sdfg, visit};
use std::slice::from_ref;

/// `DOCC_DEFAULT_MIN_WORK` in `runtime/stub/stub.h`: a step with less does not repay its forks.
const MIN_STEP_WORK: i128 = 200_000;
const MAX_UNIMPROVED: f64 = 0.3;

pub fn schedule(nest: &mut Nest) -> Outcome {
    let mut steps =
        Steps { nest, sdfg: nest.sdfg.clone(), improvements: Vec::new(), unimproved: 0.0 };
    let at_end = liveness::after_iteration(&nest.root, &nest.site.live_after);
    let body = steps.body(&nest.root.body, &nest.site.scope.inside(&nest.root), &at_end)?;
    let Steps { sdfg, improvements, unimproved, .. } = steps;
    let gain = improvements.iter().map(|one| one.gain).fold(1.0, f64::max);
    if gain == 1.0 || unimproved > work::typical(&nest.root.body) * MAX_UNIMPROVED {
        return Ok(());
    }
    *nest.sdfg = sdfg;
    let spare = work::estimate(nest.sdfg, &nest.root.body) - MIN_STEP_WORK;
    nest.pays_when(Condition::non_negative(spare));
    nest.finish(nest.root.around(body), improvements);
    nest.improved("Inspected", "its steps share one look at their indices", gain);
    Ok(())
}

struct Steps<'a, 'b> {
    nest: &'a Nest<'b>,
    sdfg: Sdfg,
    improvements: Vec<Improvement>,
    unimproved: f64,
}

impl Steps<'_, '_> {
    fn body(&mut self, body: &[Node], scope: &Scope, at_end: &Variables) -> Outcome<Vec<Node>> {
        let mut scheduled = Vec::new();
        for (index, node) in body.iter().enumerate() {
            let live_after = liveness::before(&body[index + 1..], at_end);
            match node {
                Node::Loop(child) => {
                    let site =
                        Site { solver: self.nest.site.solver, scope: scope.clone(), live_after };
                    let mut inner = self.nest.part(&mut self.sdfg, site, child.clone());
                    inner.run_schedulers()?;
                    if inner.improvements.is_empty() {
                        self.unimproved += work::typical(from_ref(node));
                    }
                    self.improvements.extend(inner.improvements.clone());
                    scheduled.extend(inner.into_nodes());
                }
                // Each step of a round is in a branch.
                Node::IfElse { condition, then, otherwise } if !visit::escapes(from_ref(node)) => {
                    let then = self.body(then, scope, &live_after)?;
                    let otherwise = self.body(otherwise, scope, &live_after)?;
                    scheduled.push(Node::IfElse { condition: condition.clone(), then, otherwise });
                }
                other => {
                    self.unimproved += work::typical(from_ref(other));
                    scheduled.push(other.clone());
                }
            }
        }
        Ok(visit::join_blocks(scheduled))
    }
}
