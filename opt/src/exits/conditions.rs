//! After raising, turns the exits that depend only on counters and parameters into conditions.

use super::order::order_guard;
use super::spelling::Spelt;
use super::{has_exits, is_exit};
use crate::bounds::{Scope, non_negative};
use crate::{Refusal, Variables, remove_dead_code};
use docc_sdfg::{Condition, ContainerId, Expr, Node, Operation, Sdfg, visit};
use std::slice::from_ref;

/// Each costs every later load of the guard a test.
const MAX_EXITS: usize = 200;

pub struct Exit {
    /// The parameter that stands where raising first met it. Copies of an exit share one.
    pub place: ContainerId,
    pub scope: Scope,
    /// If this holds, it never fires. Without one, it takes an inspection.
    pub condition: Option<Condition>,
}

/// What leads to a point, other than its scope.
#[derive(Clone, Copy, Default)]
struct Way {
    /// A branch on counters that the scope does not show, and that may be there to keep a test true.
    is_hidden: bool,
    /// A branch on data whose arm does nothing but test: the first half of an `a && b`.
    is_half_a_test: bool,
}

pub fn settle_by_conditions(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    if !has_exits(sdfg) {
        return Ok(());
    }
    let mut finder =
        Finder { sdfg, parameters: sdfg.parameters(), data: data(&sdfg.body), exits: Vec::new() };
    let found = finder.body(&sdfg.body, &Scope::default(), Way::default());
    let exits = finder.exits;
    if found.is_none() || exits.len() > MAX_EXITS {
        return Err(Refusal::TooComplex);
    }
    order_guard(sdfg, &exits)?;
    let mut exits = exits.iter();
    visit::nodes_mut(&mut sdfg.body, &mut |node| {
        let Node::Block(operations) = node else { return };
        operations
            .retain(|one| !is_exit(one) || exits.next().is_some_and(|e| e.condition.is_none()));
        operations.iter_mut().filter(|one| is_exit(one)).for_each(|mark| mark.inputs.truncate(1));
    });
    remove_dead_code(sdfg);
    Ok(())
}

/// The variables that depend on memory.
fn data(body: &[Node]) -> Variables {
    let (operations, mut data) = (visit::operations(body), Variables::new());
    loop {
        let known = data.len();
        for operation in &operations {
            if operation.loaded().next().is_some() || operation.reads(&|id| data.contains(&id)) {
                data.extend(operation.assigned());
            }
        }
        if data.len() == known {
            return data;
        }
    }
}

struct Finder<'a> {
    sdfg: &'a Sdfg,
    parameters: Variables,
    data: Variables,
    /// In the order of the text.
    exits: Vec<Exit>,
}

impl Finder<'_> {
    fn body(&mut self, body: &[Node], scope: &Scope, mut way: Way) -> Option<()> {
        for node in body {
            match node {
                Node::Block(operations) => {
                    for mark in operations.iter().filter_map(Spelt::of) {
                        let place =
                            mark.place.as_symbol().filter(|id| self.parameters.contains(id))?;
                        let condition = self.condition(&mark, scope, way);
                        self.exits.push(Exit { place, scope: scope.clone(), condition });
                    }
                }
                Node::Loop(counted) => self.body(&counted.body, &scope.inside(counted), way)?,
                Node::IfElse { condition, then, otherwise } => {
                    let is_data = condition.mentions(&|id| self.data.contains(&id));
                    let is_hidden = !is_data
                        && condition.mentions(&|id| {
                            !self.parameters.contains(&id) && !scope.is_counter(id)
                        });
                    for (arm, holds) in
                        [(then, condition.clone()), (otherwise, condition.clone().negate())]
                    {
                        let only_tests =
                            |one: &&Operation| is_exit(one) || one.memlets().next().is_none();
                        let is_half = is_data && visit::operations(arm).iter().all(only_tests);
                        let inner = Way {
                            is_hidden: way.is_hidden || is_hidden,
                            is_half_a_test: way.is_half_a_test || is_half,
                        };
                        self.body(arm, &scope.given(holds), inner)?;
                    }
                    way.is_hidden |= !is_data && visit::escapes(from_ref(node));
                }
                other => other.bodies().try_for_each(|inner| self.body(inner, scope, way))?,
            }
        }
        Some(())
    }

    fn condition(&self, mark: &Spelt, scope: &Scope, way: Way) -> Option<Condition> {
        let is_closed = |one: &Condition| !one.mentions(&|id| !self.parameters.contains(&id));
        let is_invariant = mark.unset.symbols().is_subset(&self.parameters);
        let holds = match mark.margins.as_slice() {
            _ if way.is_half_a_test && !mark.is_bounds_check => return None,
            _ if is_invariant => Condition::non_negative(mark.unset.clone()),
            [] => return None,
            _ if way.is_hidden => return None,
            margins => {
                let mut positive: Vec<Expr> = Vec::new();
                let least = margins.iter().map(|margin| scope.lower_bound(margin, &mut positive));
                let least: Vec<Expr> = least.collect::<Option<_>>()?;
                Condition::all(
                    least.into_iter().chain(positive).map(|at| non_negative(self.sdfg, at)),
                )
            }
        };
        let skipped = scope.conditions.iter().filter(|one| is_closed(one)).cloned();
        (holds != Condition::FALSE && is_closed(&holds))
            .then(|| Condition::any(skipped.map(Condition::negate).chain([holds])))
    }
}
