//! Whether what a search does with a new best can be put off until the winner is known.

use super::memory::Memory;
use crate::Variables;
use docc_sdfg::{ContainerId, Effects, Loop, Node, Operation, visit};

/// What the original does with a new best, apart from setting the key.
pub struct Update {
    pub key: ContainerId,
    /// Those of the original's test.
    pub flags: Variables,
    pub operations: Vec<Operation>,
}

impl Update {
    /// Whether nothing in `body`, which is the loop's without it, can tell that it was put off.
    pub fn can_wait(
        &self,
        root: &Loop,
        body: &[Node],
        memory: &Memory,
        live_after: &Variables,
    ) -> bool {
        let code = [Node::Block(self.operations.clone())];
        let (mut own, mut variant) = (visit::assigned(&code), visit::assigned(&root.body));
        variant.insert(root.counter);
        own.extend(&self.flags);
        let mut uses_of_key = 0;
        visit::nodes(body, &mut |node| {
            node.for_each_own_read(&mut |id| uses_of_key += usize::from(id == self.key))
        });
        let is_last_word = |one: &Operation| {
            one.effects() == Effects::None
                && one.loaded().all(|from| memory.area(from).is_none())
                && one.written().is_none_or(|to| {
                    !variant.contains(&to.base) && !to.subset.mentions(&|id| variant.contains(&id))
                })
        };
        uses_of_key == 1
            && live_after.is_disjoint(&self.flags)
            && !own.contains(&self.key)
            && visit::assigned_once(body).contains(&self.key)
            && own.is_disjoint(&(&visit::read(body) | &visit::assigned(body)))
            && memory.touched_by(&code).is_disjoint(&memory.touched_by(body))
            && self.operations.iter().all(is_last_word)
    }
}
