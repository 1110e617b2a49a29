//! A whole SDFG.

use crate::json::Table;
use crate::{
    AliasClass, Assumption, Condition, Container, ContainerId, Expr, Label, Location, LocationId,
    Memlet, Node, Operand, Operation, Place, Reason, Storage, Type, visit,
};
use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::num::NonZeroU16;

/// A symmetric relation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "{T}Pairs"))]
#[serde(from = "Vec<(T, T)>", bound(deserialize = "T: Copy + Deserialize<'de>"))]
pub struct Pairs<T: Ord>(BTreeSet<(T, T)>);

impl<T: Ord + Copy> From<Vec<(T, T)>> for Pairs<T> {
    fn from(pairs: Vec<(T, T)>) -> Self {
        Pairs(pairs.into_iter().map(|(a, b)| (a.min(b), a.max(b))).collect())
    }
}

impl<T: Ord> Default for Pairs<T> {
    fn default() -> Self {
        Pairs(BTreeSet::new())
    }
}

impl<T: Ord + Copy> Pairs<T> {
    pub fn insert(&mut self, a: T, b: T) {
        self.0.insert((a.min(b), a.max(b)));
    }

    pub fn contains(&self, a: T, b: T) -> bool {
        self.0.contains(&(a.min(b), a.max(b)))
    }

    pub fn iter(&self) -> impl Iterator<Item = (T, T)> {
        self.0.iter().copied()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Sdfg {
    pub name: String,
    #[serde(deserialize_with = "Table::read")]
    #[cfg_attr(test, schemars(with = "Table<Container>"))]
    pub containers: PrimaryMap<ContainerId, Container>,
    pub results: Vec<Type>,
    /// Pointers into different objects.
    pub distinct_objects: Pairs<ContainerId>,
    pub disjoint_classes: Pairs<AliasClass>,
    pub assumptions: Vec<Assumption>,
    /// An estimate of the body's cost. With one, small calls run the original code instead.
    pub work: Option<Expr>,
    /// How many times less than that one worker now takes, which says how many are worth having.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speed_up: Option<NonZeroU16>,
    /// The program's author says that the iterations of the outermost loop are independent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_vouched_for: bool,
    #[serde(skip)]
    pub original: Original,
    pub body: Vec<Node>,
    #[serde(deserialize_with = "Table::read")]
    #[cfg_attr(test, schemars(with = "Table<Location>"))]
    pub locations: PrimaryMap<LocationId, Location>,
    /// Where the code as a whole starts.
    pub location: Option<LocationId>,
    /// Every label is below this.
    next_label: u32,
    /// Every alias class is below this.
    next_class: u32,
}

/// What bears on clang's constant folding in the original code. It lasts from lifting until the guard's
/// questions about constants are settled, and is not stored: the default is safe for a whole function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Original {
    /// The processor rounds a product before adding to it.
    pub lacks_fma: bool,
    /// The counters of loops whose first iteration gets no copy, short of peeling or full unrolling.
    pub plain_loops: BTreeSet<ContainerId>,
    /// The positions of the results that the code after the region may fold into its own arithmetic.
    pub foldable_results: BTreeSet<usize>,
    /// The region is inside another loop of its function.
    pub is_nested: bool,
}

/// What a function takes and returns. Prints as `(i32, ptr) -> (f64)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub arguments: Vec<Type>,
    pub results: Vec<Type>,
}

impl Signature {
    /// What a call yields: nothing, the one result, or a struct of them all.
    pub fn returned(&self) -> Option<Type> {
        match self.results.as_slice() {
            [] => None,
            [only] => Some(only.clone()),
            several => Some(Type::Struct { fields: several.to_vec(), packed: false }),
        }
    }
}

impl Sdfg {
    pub fn new(name: impl Into<String>) -> Sdfg {
        Sdfg { name: name.into(), ..Sdfg::default() }
    }

    pub fn add_container(&mut self, name: &str, ty: Type, storage: Storage) -> ContainerId {
        self.containers.push(Container::new(name, ty, storage))
    }

    pub fn add_variable(&mut self, name: &str, ty: Type) -> ContainerId {
        self.add_container(name, ty, Storage::Variable)
    }

    /// Another variable with the name and type of `original`.
    pub fn add_twin(&mut self, original: ContainerId) -> ContainerId {
        let Container { name, ty, .. } = self.containers[original].clone();
        self.add_variable(&name, ty)
    }

    pub fn add_label(&mut self) -> Label {
        self.next_label += 1;
        Label::from_u32(self.next_label - 1)
    }

    pub fn add_class(&mut self) -> AliasClass {
        self.next_class += 1;
        AliasClass::from_u32(self.next_class - 1)
    }

    /// Every label that has been added is below this.
    pub fn label_count(&self) -> u32 {
        self.next_label
    }

    /// Every class that has been added is below this.
    pub fn class_count(&self) -> u32 {
        self.next_class
    }

    /// The container that holds the number of workers, made on first use.
    pub fn workers(&mut self) -> ContainerId {
        let existing = self.containers.iter().find(|(_, c)| c.storage == Storage::Workers);
        match existing {
            Some((id, _)) => id,
            None => self.add_container("workers", Type::INDEX, Storage::Workers),
        }
    }

    pub fn arguments(&self) -> impl Iterator<Item = ContainerId> {
        self.containers.iter().filter(|(_, c)| c.storage == Storage::Argument).map(|(id, _)| id)
    }

    pub fn signature(&self) -> Signature {
        let arguments = self.arguments().map(|id| self.ty(id).clone()).collect();
        Signature { arguments, results: self.results.clone() }
    }

    /// The operations of the guard, then those of the body.
    pub fn operations(&self) -> Vec<&Operation> {
        let of_guard = self.assumptions.iter().flat_map(|assumption| match assumption {
            Assumption::Invariant { operation, .. } => vec![operation],
            other => visit::operations(other.inspection()),
        });
        of_guard.chain(visit::operations(&self.body)).collect()
    }

    pub fn for_each_operation_mut(&mut self, visit: &mut impl FnMut(&mut Operation)) {
        for assumption in &mut self.assumptions {
            match assumption {
                Assumption::Invariant { operation, .. } => visit(operation),
                Assumption::Inspection { body } => visit::operations_mut(body, visit),
                _ => {}
            }
        }
        visit::operations_mut(&mut self.body, visit);
    }

    /// The same declarations and guard around another body.
    pub fn around(&self, body: Vec<Node>) -> Sdfg {
        Sdfg {
            name: self.name.clone(),
            containers: self.containers.clone(),
            results: self.results.clone(),
            distinct_objects: self.distinct_objects.clone(),
            disjoint_classes: self.disjoint_classes.clone(),
            assumptions: self.assumptions.clone(),
            work: self.work.clone(),
            body,
            locations: self.locations.clone(),
            original: self.original.clone(),
            ..*self
        }
    }

    pub fn ty(&self, id: ContainerId) -> &Type {
        &self.containers[id].ty
    }

    pub fn storage(&self, id: ContainerId) -> &Storage {
        &self.containers[id].storage
    }

    pub fn operand_type(&self, operand: &Operand) -> Type {
        match operand {
            Operand::Scalar(id) => self.ty(*id).clone(),
            Operand::Memory(memlet) => memlet.ty.clone(),
            Operand::Constant(constant) => constant.ty().clone(),
            Operand::Symbolic(_, bits) => Type::Int(*bits),
        }
    }

    pub fn place_type<'a>(&'a self, place: &'a Place) -> &'a Type {
        match place {
            Place::Scalar(id) => self.ty(*id),
            Place::Memory(memlet) => &memlet.ty,
        }
    }

    /// Whether their alias classes keep two memlets apart.
    pub fn classes_differ(&self, a: &Memlet, b: &Memlet) -> bool {
        a.class.zip(b.class).is_some_and(|(a, b)| self.disjoint_classes.contains(a, b))
    }

    /// Whether a memlet can be read on entry, whether or not the body gets to it.
    pub fn is_readable(&self, memlet: &Memlet) -> bool {
        let readable = i128::from(self.containers[memlet.base].object.readable_bytes);
        let (start, bytes) =
            (memlet.subset.start().as_constant(), memlet.subset.bytes.as_constant());
        start.zip(bytes).is_some_and(|(start, bytes)| start >= 0 && start + bytes <= readable)
    }

    /// The containers that the guard can read: fixed before the body starts, on any thread.
    pub fn parameters(&self) -> BTreeSet<ContainerId> {
        let given = self.containers.iter().filter(|(_, container)| {
            matches!(container.storage, Storage::Argument | Storage::Global { .. })
        });
        let computed = self.assumptions.iter().filter_map(Assumption::assigned);
        given.map(|(id, _)| id).chain(computed).collect()
    }

    /// The containers that the sizes of its heap arrays depend on.
    pub fn sizes_read(&self) -> BTreeSet<ContainerId> {
        let sizes = self.containers.values().filter_map(|container| container.storage.on_heap());
        sizes.flat_map(|(bytes, _)| bytes.symbols()).collect()
    }

    /// Adds a condition to the guard, leaving out the parts that it already has.
    pub fn assume(&mut self, reason: Reason, condition: Condition) {
        for condition in condition.into_conjuncts() {
            let assumption = Assumption::Holds { reason, condition };
            if !self.assumptions.contains(&assumption) {
                self.assumptions.push(assumption);
            }
        }
    }
}
