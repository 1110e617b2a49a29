//! Cheap recurrences that feed the rest of a body, such as a random generator's or `x += h`. A
//! worker runs them alone over its iterations first, so that the next worker can start.

use super::cost;
use super::memory::Memory;
use crate::inspection::slice;
use crate::scalars::derived;
use crate::{Variables, scalars};
use docc_sdfg::{Effects, Loop, Node, Sdfg, visit};

/// Each costs a slice of the body.
const MAX_CARRIED: usize = 16;

pub struct Leading {
    pub variables: Variables,
    /// Takes them through one iteration.
    pub step: Vec<Node>,
}

impl Leading {
    pub(super) fn find(sdfg: &mut Sdfg, root: &Loop, memory: &Memory) -> Option<Leading> {
        let carried = Some(scalars::carried(root)).filter(|all| all.len() <= MAX_CARRIED)?;
        let mut wanted = Variables::new();
        for variable in carried {
            let fed = derived(&[variable].into(), &root.body);
            if cost::is_mostly(&fed, &root.body) {
                wanted.extend(Leading::of(sdfg, root, memory, [variable].into())?.variables);
            }
        }
        wanted.first()?;
        Leading::of(sdfg, root, memory, wanted)
    }

    fn of(sdfg: &mut Sdfg, root: &Loop, memory: &Memory, wanted: Variables) -> Option<Leading> {
        let Ok([Node::Loop(alone)]) =
            <[Node; 1]>::try_from(slice(sdfg, &[root.clone().into()], &wanted))
        else {
            return None;
        };
        let is_repeatable =
            visit::operations(&alone.body).iter().all(|one| one.effects() == Effects::None);
        (is_repeatable && memory.touched_by(&alone.body).is_empty())
            .then(|| Leading { variables: &wanted | &scalars::carried(&alone), step: alone.body })
    }
}
