//! `for (e = start[i]; e < start[i + 1]; e++)` loads its bound anew in each iteration. Loaded once,
//! before the loop, that makes a counted loop.

use crate::origins::Origins;
use crate::raise::single_valued;
use crate::{Refusal, Variables, hopes};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Memlet, Node, Operation, Sdfg};

/// Raises the region, with inner loops' bounds loaded in front of them if that counts more loops.
pub fn raise_hopefully(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    let literal = sdfg.clone();
    hopes::raise_hopefully(sdfg)?;
    if uncounted(sdfg) == 0 || visit::loops(&sdfg.body).is_empty() {
        return Ok(());
    }
    let hoister = Hoister {
        sdfg: &literal,
        origins: Origins::new(&literal, &literal.body),
        single_valued: single_valued(&literal.body),
    };
    let mut hoisted = literal.around(hoister.body(literal.body.clone(), false));
    if hoisted.body != literal.body
        && hopes::raise_hopefully(&mut hoisted).is_ok()
        && uncounted(&hoisted) < uncounted(sdfg)
    {
        *sdfg = hoisted;
    }
    Ok(())
}

fn uncounted(sdfg: &Sdfg) -> usize {
    let mut count = 0;
    visit::nodes(&sdfg.body, &mut |node| count += usize::from(matches!(node, Node::While { .. })));
    count
}

struct Hoister<'a> {
    sdfg: &'a Sdfg,
    origins: Origins<'a>,
    single_valued: Variables,
}

impl Hoister<'_> {
    fn body(&self, body: Vec<Node>, is_inner: bool) -> Vec<Node> {
        let mut rewritten = Vec::new();
        for mut node in body {
            let is_inside = is_inner || matches!(node, Node::While { .. } | Node::Loop(_));
            node.bodies_mut()
                .for_each(|inner| *inner = self.body(std::mem::take(inner), is_inside));
            if let (Node::While { body, .. }, true) = (&mut node, is_inner) {
                rewritten.push(Node::Block(self.take_steady(body)));
            }
            rewritten.push(node);
        }
        join_blocks(rewritten)
    }

    /// Takes from a loop's first block, which is sure to run, what is the same in every iteration.
    fn take_steady(&self, body: &mut [Node]) -> Vec<Operation> {
        let operations = visit::operations(body);
        if operations.iter().any(|operation| operation.effects().is_opaque()) {
            return Vec::new();
        }
        let stores: Vec<Memlet> =
            operations.iter().filter_map(|one| one.written().cloned()).collect();
        let is_unwritten = |load: &Memlet| {
            stores.iter().all(|store| {
                self.sdfg.classes_differ(load, store)
                    || self.origins.are_apart(load.base, store.base)
            })
        };
        let mut varying = visit::assigned(body);
        let Some(Node::Block(head)) = body.first_mut() else { return Vec::new() };
        let is_steady = |operation: &mut Operation| {
            let output = operation.assigned().filter(|id| self.single_valued.contains(id));
            operation.as_tasklet().is_some()
                && !operation.reads(&|id| varying.contains(&id))
                && operation.loaded().all(is_unwritten)
                && output.is_some_and(|id| varying.remove(&id))
        };
        head.extract_if(.., is_steady).collect()
    }
}
