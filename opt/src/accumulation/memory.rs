//! The memory that a loop writes, in areas that are known not to meet.

use docc_sdfg::{AliasClass, Memlet, Node, OperationKind, Sdfg, visit};
use std::collections::{BTreeMap, BTreeSet};

/// An area goes by one of its classes.
pub type Area = AliasClass;

pub struct Memory {
    areas: BTreeMap<AliasClass, Area>,
}

impl Memory {
    /// `None` if an access has no class.
    pub fn new(sdfg: &Sdfg, body: &[Node]) -> Option<Memory> {
        let (mut all, mut written) = (BTreeSet::new(), BTreeSet::new());
        for operation in visit::operations(body) {
            for memlet in operation.memlets().filter(|_| operation.kind != OperationKind::Fresh) {
                all.insert(memlet.class?);
            }
            written.extend(operation.written().and_then(|memlet| memlet.class));
        }
        let mut areas: BTreeMap<_, _> = written.iter().map(|&class| (class, class)).collect();
        for &write in &written {
            for &other in all.iter().filter(|&&one| !sdfg.disjoint_classes.contains(write, one)) {
                let (kept, gone) = (areas[&write], *areas.entry(other).or_insert(other));
                areas.values_mut().filter(|area| **area == gone).for_each(|area| *area = kept);
            }
        }
        Some(Memory { areas })
    }

    /// `None` if the loop leaves alone what it touches.
    pub fn area(&self, memlet: &Memlet) -> Option<Area> {
        self.areas.get(&memlet.class?).copied()
    }

    pub fn areas(&self) -> BTreeSet<Area> {
        self.areas.values().copied().collect()
    }

    pub fn touched_by(&self, body: &[Node]) -> BTreeSet<Area> {
        let memlets = visit::operations(body).into_iter().flat_map(|one| one.memlets());
        memlets.filter_map(|memlet| self.area(memlet)).collect()
    }
}
