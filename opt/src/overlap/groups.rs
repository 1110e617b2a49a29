//! The sets of accesses that are compared as wholes.

use crate::access::{Access, accesses};
use crate::bounds::{Scope, hull};
use crate::rounds::written_back;
use crate::spans::{Spans, steering};
use crate::{Refusal, Variables};
use docc_sdfg::{
    AliasClass, Assumption, Call, Condition, ContainerId, Effects, Expr, Extent, Memlet, Operation,
    OperationKind, Place, Sdfg, Type, visit,
};

const MAX_GROUPS: usize = 96;

/// Accesses with one base and one class.
pub struct Group {
    pub members: Vec<Access>,
    pub writes: bool,
    /// Where its accesses go depends on data.
    pub is_indirect: bool,
    /// It is no memlet of the body, so dependence analysis would not notice a conflict with it.
    pub is_hidden: bool,
}

impl Group {
    pub fn base(&self) -> ContainerId {
        self.members[0].memlet.base
    }

    fn class(&self) -> Option<AliasClass> {
        self.members[0].memlet.class
    }

    fn hidden(memlet: Memlet, writes: bool) -> Group {
        let access = Access { memlet, writes, scope: Default::default(), item: 0 };
        Group { members: vec![access], writes, is_indirect: false, is_hidden: true }
    }

    /// The variables whose values say where its accesses go.
    pub fn steering(&self, parameters: &Variables) -> Variables {
        self.members.iter().flat_map(|access| steering(access, parameters)).collect()
    }

    /// All the bytes that it may touch, if what is added to `positive` is. Where its base varies,
    /// they are counted from `null`.
    pub fn extent(
        &self,
        parameters: &Variables,
        (spans, null): (&Spans, ContainerId),
        positive: &mut Vec<Expr>,
    ) -> Option<Extent> {
        let is_fixed = parameters.contains(&self.base());
        let (base, from) =
            if is_fixed { (self.base(), Expr::default()) } else { (null, self.base().into()) };
        let scopes = self.members.iter().map(|access| spans.around(access, parameters, positive));
        let scopes: Vec<Scope> = scopes.collect::<Option<_>>()?;
        let ranges = self.members.iter().zip(&scopes).map(|(Access { memlet, .. }, scope)| {
            (scope, memlet.subset.start() + &from, &memlet.subset.bytes)
        });
        let (begin, end) = hull(ranges, positive)?;
        let is_closed = |expr: &Expr| !expr.mentions(&|id| !parameters.contains(&id));
        let is_checkable = positive.iter().chain([&begin, &end]).all(is_closed);
        is_checkable.then_some(Extent { base, begin, end })
    }
}

pub struct Groups {
    /// The body's, then those of the guard's loads, then `errno` if the body may set it.
    pub all: Vec<Group>,
    /// In the order of `accesses`.
    pub of_access: Vec<usize>,
    pub errno: Option<usize>,
}

impl Groups {
    pub fn new(sdfg: &mut Sdfg) -> Result<Groups, Refusal> {
        let errno = errno_group(sdfg);
        let (mut all, mut of_access) = (Vec::<Group>::new(), Vec::new());
        let (closing, cells) = written_back(sdfg).unwrap_or_default();
        let (every, parameters) = (accesses(&sdfg.body, &Scope::default()), sdfg.parameters());
        let written: Variables =
            every.iter().filter(|one| one.writes).map(|one| one.memlet.base).collect();
        for access in every {
            let mut steering = steering(&access, &parameters);
            steering.retain(|&id| !sdfg.storage(id).is_transient());
            let is_indirect = !steering.is_empty();
            // It stands for accesses all through the original loop, which nothing else may meet.
            let is_hidden =
                access.writes && access.item == closing && cells.contains(&&access.memlet);
            let key = (access.memlet.base, access.memlet.class);
            // In `next[next[i]]`, the inner read must be cleared before the outer can be looked at.
            let is_mixed =
                |group: &Group| group.is_indirect != is_indirect && !written.contains(&key.0);
            let is_other = |group: &&Group| {
                is_hidden
                    || group.is_hidden
                    || (group.base(), group.class()) != key
                    || is_mixed(group)
            };
            let index = all.iter().take_while(is_other).count();
            if index == MAX_GROUPS {
                return Err(Refusal::TooComplex);
            } else if index == all.len() {
                all.push(Group { members: Vec::new(), writes: false, is_indirect, is_hidden });
            }
            all[index].writes |= access.writes;
            all[index].is_indirect |= is_indirect;
            all[index].members.push(access);
            of_access.push(index);
        }
        for assumption in &sdfg.assumptions {
            if let Assumption::Invariant { operation, .. } = assumption {
                let loads = operation.loaded().filter(|memlet| !cells.contains(memlet));
                all.extend(loads.map(|memlet| Group::hidden(memlet.clone(), false)));
            }
        }
        let position = errno.as_ref().map(|_| all.len());
        all.extend(errno);
        Ok(Groups { all, of_access, errno: position })
    }
}

/// Each worker has its own `errno`, so the body must not reach the caller's through a pointer.
fn errno_group(sdfg: &mut Sdfg) -> Option<Group> {
    visit::operations(&sdfg.body).iter().find(|op| op.effects() == Effects::Errno)?;
    let address = sdfg.add_variable("errno", Type::Pointer);
    let call = OperationKind::Call(Call::plain("__errno_location", Effects::None));
    let operation = Operation::new(call, Vec::new(), Some(Place::Scalar(address)));
    sdfg.assumptions.push(Assumption::Invariant { when: Condition::TRUE, operation });
    Some(Group::hidden(Memlet::plain(address, Expr::default(), Type::Int(32)), true))
}
