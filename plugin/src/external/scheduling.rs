//! `docc_nest` and `docc_tiling`: a plugin's schedulers and tile targets.

use super::call::{Call, handle_functions, invoke, text};
use super::registering::External;
use super::views::{read_view, view};
use crate::{Blocking, Context, Machine, Nest, Outcome, ProductShape, Scheduler, TileTarget};
use docc_opt::{Refusal, Touched, is_scheduled, touched};
use docc_plugin_abi::{self as abi, Callback, Text};
use docc_sdfg::{Condition, Node, Reason};

/// They bound the size of a kernel's code, and of its buffers.
const MAX_LANES: u64 = 256;
const MAX_REGISTERS: u64 = 256;
const MAX_BLOCK: u64 = 1 << 14;

struct Scheduling<'a, 'b> {
    nest: &'a mut Nest<'b>,
    extents: Vec<Vec<abi::Extent>>,
    /// What those rest on. The view that comes back does not have it yet.
    conditions: Vec<(Reason, Condition)>,
    is_replaced: bool,
}

fn lend(extent: &Touched, call: &Call) -> abi::Extent {
    abi::Extent {
        begin: call.lend(extent.extent.begin.to_string()),
        end: call.lend(extent.extent.end.to_string()),
        base: extent.extent.base.as_u32(),
        is_read: extent.is_read,
        is_written: extent.is_written,
        is_conditional: extent.is_conditional,
    }
}

/// Here the scheduler can still be blamed. What is inside a scheduled loop is its dispatcher's affair.
fn require_dispatchers(context: &Context, nodes: &[Node]) -> Result<(), String> {
    nodes.iter().try_for_each(|node| match node.as_loop().filter(|one| is_scheduled(one)) {
        Some(counted) if context.loop_dispatcher(counted).is_none() => {
            let kind = if counted.is_map() { "map" } else { "reduction" };
            let name = counted.schedule().map_or("", |schedule| &schedule.kind);
            Err(format!("no plugin lowers a {kind} with the schedule `{name}`, which it chose"))
        }
        Some(_) => Ok(()),
        None => node.bodies().try_for_each(|inner| require_dispatchers(context, inner)),
    })
}

handle_functions! {
    abi::Nest, Scheduling;

    fn replace(Scheduling { nest, is_replaced, .. }, _, json: Text, root: usize) {
        let mut changed = read_view(nest.context, nest.sdfg, text(json)?)?;
        let mut nodes = std::mem::replace(&mut changed.body, nest.sdfg.body.clone());
        let Some(counted) = nodes.get(root).and_then(Node::as_loop).cloned() else {
            return Err(format!("node {root} of the nest that it gave is no counted loop").into());
        };
        if docc_sdfg::visit::escapes(&nodes) {
            return Err("a jump leaves the nest that it gave".into());
        }
        require_dispatchers(nest.context, &nodes)?;
        nest.after = nodes.split_off(root + 1);
        nodes.pop();
        (nest.before, nest.root, *nest.sdfg) = (nodes, counted, changed);
        *is_replaced = true;
        Ok(())
    }

    fn improved(this, _, name: Text, description: Text, gain: f64) {
        let name = text(name)?;
        if name.is_empty() || !name.chars().all(|character| character.is_ascii_alphanumeric()) {
            return Err(format!("the remark's name `{name}` must be letters and digits").into());
        }
        if !(gain > 1.0 && gain.is_finite()) {
            return Err(format!("a gain must be more than 1, not {gain}").into());
        }
        this.nest.improved(name, text(description)?, gain);
        Ok(())
    }

    fn decline(this, call, reason: Text) {
        let (plugin, reason) = (call.owner.name.clone(), text(reason)?.into());
        this.nest.obstacle.get_or_insert(Refusal::Declined { plugin, reason });
        Ok(())
    }

    fn extents(this, call, first: *mut *const abi::Extent, count: *mut usize) -> bool {
        let results = first.as_mut().zip(count.as_mut());
        let (first, count) = results.ok_or("it passed null for a result")?;
        let Some((all, conditions)) = touched(this.nest.sdfg, &this.nest.original) else {
            return Ok(false);
        };
        let lent: Vec<abi::Extent> = all.iter().map(|extent| lend(extent, call)).collect();
        (*first, *count) = (lent.as_ptr(), lent.len());
        this.extents.push(lent);
        this.conditions.extend(conditions);
        Ok(true)
    }
}

impl Scheduler for External<Callback<abi::Nest>> {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        let nodes = [nest.before.clone(), vec![nest.root.clone().into()], nest.after.clone()];
        let (shown, root) = (view(nest.sdfg, nodes.concat()), nest.before.len());
        let (machine, is_tuned) = (nest.machine, nest.is_tuned);
        let scheduling =
            Scheduling { nest, extents: Vec::new(), conditions: Vec::new(), is_replaced: false };
        let (public, Scheduling { nest, conditions, is_replaced, .. }) =
            invoke(&self.owner, self.callbacks, scheduling, |call, own| {
                let sdfg = own.lend(shown);
                abi::Nest {
                    call,
                    sdfg,
                    root,
                    machine,
                    is_tuned,
                    replace,
                    improved,
                    decline,
                    extents,
                }
            })?;
        nest.is_tuned = public.is_tuned;
        // A nest that was only looked at rests on nothing new.
        for (reason, condition) in conditions.into_iter().filter(|_| is_replaced) {
            nest.sdfg.assume(reason, condition);
        }
        Ok(())
    }
}

impl TileTarget for External<Callback<abi::Tiling>> {
    fn blocking(&self, machine: &Machine, shape: &ProductShape) -> Outcome<Blocking> {
        let ProductShape { lane_bytes, accumulators, row_bytes, column_bytes } = *shape;
        let lane_bytes = lane_bytes.unwrap_or(0);
        let product = abi::Product { lane_bytes, accumulators, row_bytes, column_bytes };
        let (abi::Tiling { blocking, .. }, ()) =
            invoke(&self.owner, self.callbacks, (), |call, _| abi::Tiling {
                call,
                machine: *machine,
                product,
                blocking: Blocking::default(),
            })?;
        match flaw(&blocking, shape) {
            Some(flaw) => {
                Err(self.owner.blame(format!("its tile target gave {blocking:?}, but {flaw}")))
            }
            None => Ok(blocking),
        }
    }
}

fn flaw(blocking: &Blocking, shape: &ProductShape) -> Option<String> {
    let &Blocking {
        lanes,
        register_rows,
        register_vectors,
        block_rows,
        block_depth,
        tile_rows,
        tile_columns,
    } = blocking;
    let sizes =
        [lanes, register_rows, register_vectors, block_rows, block_depth, tile_rows, tile_columns];
    Some(if !sizes.iter().all(|size| (1..=MAX_BLOCK).contains(size)) {
        format!("each size must be from 1 to {MAX_BLOCK}")
    } else if !lanes.is_power_of_two() || lanes > MAX_LANES {
        format!("the lanes must be a power of two up to {MAX_LANES}")
    } else if lanes > 1 && shape.lane_bytes.is_none() {
        "this product's types have no vector form".into()
    } else if register_rows * register_vectors > MAX_REGISTERS {
        format!("a register tile holds at most {MAX_REGISTERS} vectors")
    } else if block_rows % register_rows
        + tile_rows % block_rows
        + tile_columns % (lanes * register_vectors)
        > 0
    {
        "each size must be a multiple of the one before it along its dimension".into()
    } else {
        return None;
    })
}
