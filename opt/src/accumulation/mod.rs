//! Loops whose iterations meet only in what they accumulate.

mod coalesce;
mod comparisons;
mod cost;
mod events;
mod keys;
mod leading;
mod memory;
mod selection;
mod sides;
mod sieve;
mod tables;
mod update;

pub use comparisons::Rule;
pub use events::{Event, recorded};
pub use keys::carry_key;
pub use leading::Leading;
pub use selection::{Selection, find_selections};
pub use sieve::sieved;
pub use tables::{Table, Update, find_tables};

use crate::transform::Site;
use crate::{Variables, liveness, scalars};
use coalesce::coalesce;
use docc_sdfg::{Builder, ContainerId, Effects, Expr, Loop, Node, Sdfg, Type, visit};
use memory::Memory;
use sides::Sides;

/// Each event is a case in every copy of the code that applies them.
const MAX_EVENTS: usize = 12;
const MAX_ORDERED_OPERATIONS: usize = 200;

/// A loop's body in two parts: one that any iteration can run at any time, and the events that it
/// records, which are then applied in the original order.
pub struct Ordered {
    pub producer: Vec<Node>,
    pub events: Vec<Event>,
    /// The variables that pass from one event to another, or out of the loop.
    pub state: Variables,
    pub leading: Option<Leading>,
    /// With fewer, it does not pay.
    pub workers: i128,
}

/// `None` if that cannot be done, or would leave too little to share out.
pub fn split_ordered(sdfg: &mut Sdfg, site: &Site, root: &Loop) -> Option<Ordered> {
    let operations = visit::operations(&root.body);
    if !cost::may_pay(&root.body) || operations.iter().any(|one| !can_run_early(one.effects())) {
        return None;
    }
    let memory = Memory::new(sdfg, &root.body)?;
    let leading = Leading::find(sdfg, root, &memory);
    // Where a loop only repeats its body, the loops inside are the ones to share out.
    (leading.is_some() || visit::read(&root.body).contains(&root.counter)).then_some(())?;
    let mut seeds = &scalars::carried(root) | &(&visit::assigned(&root.body) & &site.live_after);
    seeds.retain(|id| leading.as_ref().is_none_or(|one| !one.variables.contains(id)));
    let root = coalesce(root, &seeds, &site.live_after);

    let sides = Sides::new(sdfg, site, &root, &memory, seeds.clone())?;
    let (producer, events) = events::split(sdfg, &root, &sides);
    let code: Vec<Node> = events.iter().flat_map(|event| event.code.clone()).collect();
    let applied = visit::operations(&code);
    let mut state: Variables = events.iter().flat_map(|one| liveness::exposed(&one.code)).collect();
    state = &(&state & &sides.variables) | &seeds;

    let led = leading.iter().flat_map(|one| &one.variables);
    let fields = events.iter().flat_map(|event| &event.fields);
    let is_sound = fields.chain(&state).chain(led.clone()).all(|&id| is_storable(sdfg, id))
        && led.into_iter().all(|id| !sides.variables.contains(id))
        && applied.iter().all(|operation| {
            operation.effects() == Effects::None
                && operation.memlets().all(|one| !sdfg.storage(one.base).is_transient())
        });
    let is_modest = events.len() <= MAX_EVENTS && applied.len() <= MAX_ORDERED_OPERATIONS;
    (is_sound && is_modest && !events.is_empty()).then_some(())?;
    let workers = cost::workers_needed(&root, &producer, &events, leading.as_ref())?;
    Some(Ordered { producer, events, state, leading, workers })
}

fn can_run_early(effects: Effects) -> bool {
    matches!(effects, Effects::None | Effects::Errno)
}

/// The room that any variable gets which passes between workers.
pub const CELL_BYTES: u64 = 16;

fn is_storable(sdfg: &Sdfg, variable: ContainerId) -> bool {
    sdfg.ty(variable).bytes().is_some_and(|bytes| bytes <= CELL_BYTES)
}

/// Adds a loop over strips of `whole`. `fill` gets the loop over one strip.
pub fn in_strips(
    builder: &mut Builder,
    whole: &Loop,
    length: i128,
    fill: impl FnOnce(&mut Builder, Loop),
) {
    let [start, end] = [&whole.start, &whole.end].map(|bound| {
        let kept = builder.sdfg().add_variable("bound", Type::INDEX);
        builder.assign(kept, bound.clone());
        Expr::symbol(kept)
    });
    builder.repeat("strip", (&end - &start).ceil_div(&length.into()), |builder, strip| {
        let first = builder.define("first", start + strip * length);
        fill(builder, Loop { end: end.minimum(&(&first + length)), start: first, ..whole.clone() });
    });
}
