//! A serial loop whose inner loops are scheduled where they stand, so that one inspection serves all
//! its iterations. As regions of their own, they would each repeat it.

use docc_opt::work;
use docc_plugin::{Nest, Outcome};
use docc_sdfg::{Condition, Node, visit};
use std::slice::from_ref;

/// `DOCC_DEFAULT_MIN_WORK` in `runtime/stub/stub.h`: a step with less does not repay its forks.
const MIN_STEP_WORK: i128 = 200_000;
const MAX_UNIMPROVED: f64 = 0.3;

pub fn schedule(nest: &mut Nest) -> Outcome {
    let (mut sdfg, mut improvements) = (nest.sdfg.clone(), Vec::new());
    let (mut body, mut unimproved) = (Vec::new(), 0.0);
    let mut schedule_all = |nodes: &[Node], at: &dyn Fn(usize) -> _| -> Outcome<Vec<Node>> {
        let mut scheduled = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let Some(child) = node.as_loop() else {
                unimproved += work::typical(from_ref(node));
                scheduled.push(node.clone());
                continue;
            };
            let mut inner = nest.part(&mut sdfg, at(index), child.clone());
            inner.run_schedulers()?;
            if inner.improvements.is_empty() {
                unimproved += work::typical(from_ref(node));
            }
            improvements.extend(inner.improvements.clone());
            scheduled.extend(inner.into_nodes());
        }
        Ok(scheduled)
    };
    body.extend(schedule_all(&nest.root.body, &|index| nest.site.child(&nest.root, index))?);
    let main = improvements.iter().max_by(|a, b| a.gain.total_cmp(&b.gain)).cloned();
    let Some(main) = main.filter(|_| unimproved <= work::typical(&nest.root.body) * MAX_UNIMPROVED)
    else {
        return Ok(());
    };
    *nest.sdfg = sdfg;
    nest.pays_when(Condition::non_negative(
        work::estimate(nest.sdfg, &nest.root.body) - MIN_STEP_WORK,
    ));
    nest.finish(nest.root.around(visit::join_blocks(body)), improvements);
    nest.improved("Inspected", "its inner loops share one look at their indices", main.gain);
    Ok(())
}
