//! Interleaves the rows of a recurrence in two dimensions, each trailing the one before, so that
//! the processor has several chains of operations to work on.

use crate::is_shorter_than;
use docc_opt::rewrite::substituted;
use docc_opt::transform::{Site, row_skew, split_at_pivot};
use docc_plugin::{Nest, Outcome, Scheduler};
use docc_sdfg::{Builder, Condition, Expr, Loop, LoopKind, Node, Operation, Sdfg, Type, visit};

pub const NAME: &str = "tiles.diagonals";

/// Floating-point chains are long. Integer ones are short, and compete with addresses for registers.
const FLOAT_ROWS: i128 = 8;
const INTEGER_ROWS: i128 = 4;
/// A longer body has enough to overlap already.
const MAX_OPERATIONS: usize = 48;
const NOMINAL_GAIN: f64 = 3.0;

pub struct Diagonals;

impl Scheduler for Diagonals {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        // Lanes across a map do as well, with no skew.
        if nest.is_tuned || nest.root.schedule().is_some() {
            return Ok(());
        }
        if interleave_within(nest.sdfg, &nest.site, &mut nest.root) {
            nest.is_finished = true;
            nest.improved(
                "Wavefront",
                "neighbouring rows are skewed and interleaved",
                NOMINAL_GAIN,
            );
        }
        Ok(())
    }
}

fn interleave_within(sdfg: &mut Sdfg, site: &Site, outer: &mut Loop) -> bool {
    if let Some(interleaved) = interleave(sdfg, site, outer) {
        *outer = interleaved;
        return true;
    }
    // An imperfect nest, or one with a pivot, does better to let its inner loops be regions.
    let site = outer.only_child().map(|_| site.child(outer, 0));
    match (site, outer.body.first_mut()) {
        (Some(site), Some(Node::Loop(inner))) => {
            split_at_pivot(sdfg, &site, inner).is_none() && interleave_within(sdfg, &site, inner)
        }
        _ => false,
    }
}

fn interleave(sdfg: &mut Sdfg, site: &Site, rows: &Loop) -> Option<Loop> {
    let leaf = rows.only_child()?;
    let operations = visit::operations(&leaf.body);
    let is_float = |op: &&Operation| op.written().is_some_and(|to| matches!(to.ty, Type::Float(_)));
    let height = if operations.iter().any(is_float) { FLOAT_ROWS } else { INTEGER_ROWS };
    if operations.len() > MAX_OPERATIONS
        || is_shorter_than(rows, height)
        || is_shorter_than(leaf, 4 * height)
    {
        return None;
    }
    // One more than is needed, so that no row waits for another within a step.
    let trail = row_skew(sdfg, site, rows)? + 1;
    site.child(rows, 0).dependences(sdfg, leaf).independent().err()?;

    let nodes = Builder::nodes(sdfg, |builder| {
        builder.repeat("band", rows.extent().ceil_div(&height.into()), |builder, band| {
            let top = builder.define("top", &rows.start + band * height);
            let skewed = |bound: &Expr, row: i128| {
                bound.substitute(rows.counter, &(&top + row)) + row * trail
            };
            // All the rows are under way from `first` up to `end`, in skewed places.
            let mut extreme = |bound: &Expr, pick: fn(&Expr, &Expr) -> Expr| {
                (1..height).fold(skewed(bound, 0), |so_far, row| {
                    builder.define("place", pick(&so_far, &skewed(bound, row)))
                })
            };
            let (first, end) =
                (extreme(&leaf.start, Expr::maximum), extreme(&leaf.end, Expr::minimum));
            let is_whole = Condition::all([
                Condition::non_negative(&rows.end - &top - height),
                Condition::less(&first, &end),
            ]);
            let [lead_in, lead_out] =
                ["first", "end"].map(|name| builder.sdfg().add_variable(name, Type::INDEX));
            let set = |builder: &mut Builder, values: [Expr; 2]| {
                [lead_in, lead_out]
                    .into_iter()
                    .zip(values)
                    .for_each(|(to, value)| builder.assign(to, value));
            };
            // Otherwise the lead-in is empty, and the lead-out has each row whole.
            let before_all = (1..height).fold(skewed(&leaf.start, 0), |so_far, row| {
                builder.define("place", so_far.minimum(&skewed(&leaf.start, row)))
            });
            builder.if_else(
                is_whole,
                |builder| set(builder, [first, end]),
                |builder| set(builder, [before_all.clone(), before_all.clone()]),
            );

            let behind = (Expr::symbol(rows.counter) - &top) * trail;
            let each_row = |start: Expr, end: Expr| {
                let part = Loop { kind: LoopKind::For, start, end, ..leaf.clone() };
                Loop {
                    kind: LoopKind::For,
                    start: top.clone(),
                    end: rows.end.minimum(&(&top + height)),
                    ..rows.around(vec![part.into()])
                }
            };
            builder.push(each_row(leaf.start.clone(), Expr::symbol(lead_in) - &behind));
            builder.counted(
                LoopKind::For,
                "place",
                lead_in.into()..lead_out.into(),
                |builder, place| {
                    for row in 0..height {
                        let body = substituted(&leaf.body, leaf.counter, &(&place - row * trail));
                        builder.extend(substituted(&body, rows.counter, &(&top + row)));
                    }
                },
            );
            builder.push(each_row(
                leaf.start.maximum(&(Expr::symbol(lead_out) - &behind)),
                leaf.end.clone(),
            ));
        });
    });
    Some(Loop { location: rows.location, ..nodes.first()?.as_loop()?.clone() })
}
