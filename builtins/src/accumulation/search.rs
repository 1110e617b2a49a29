//! Minima and maxima with their companions: each piece finds its own, and those meet in order.

use super::pieces::{Cells, UNEVEN_PIECES, cut, reduce_the_rest, require_independent};
use super::{Done, Draft};
use crate::MAX_WORKERS;
use docc_opt::accumulation::{Rule, Selection, carry_key, find_selections, sieved};
use docc_opt::work;
use docc_sdfg::{Builder, Condition, Constant, ContainerId, Expr, Operand, Operation, Type};

pub fn schedule(draft: &mut Draft) -> Done {
    if let Some((first, root)) = carry_key(&mut draft.sdfg, &draft.root, &draft.site.live_after) {
        draft.surround(vec![first.into()], root, Vec::new());
    }
    let (whole, selections) =
        find_selections(&mut draft.sdfg, &draft.root, &draft.site.live_after)?;
    require_independent(draft, &whole).ok()?;
    let each = if work::is_uneven(&whole) { UNEVEN_PIECES } else { 1 };
    let count = Expr::symbol(draft.sdfg.workers()) * each;
    let results = selections.iter().flat_map(|one| {
        [one.key, one.has_taken, one.has_nan].into_iter().chain(one.companions.iter().copied())
    });
    let cells = Cells::new(&mut draft.sdfg, results, i128::from(MAX_WORKERS) * each);
    let starts: Vec<ContainerId> =
        selections.iter().map(|one| draft.sdfg.add_twin(one.key)).collect();

    let nodes = Builder::nodes(&mut draft.sdfg, |builder| {
        builder
            .extend(selections.iter().zip(&starts).map(|(one, &to)| Operation::copy(to, one.key)));
        cut(builder, &whole, &count, |builder, piece, iterations| {
            for (selection, &start) in selections.iter().zip(&starts) {
                let first = match selection.rule {
                    // After a NaN, even a candidate that is worse than the start is taken.
                    Rule::NoWorseOrNan(worst) => {
                        Operand::Constant(Constant::Bits(builder.sdfg().ty(start).clone(), worst))
                    }
                    _ => start.into(),
                };
                begin(builder, selection, first);
            }
            let search = sieved(builder.sdfg(), &iterations, &selections);
            builder.extend(search);
            cells.save(builder, &piece);
        });
    });
    let after = Builder::nodes(&mut draft.sdfg, |builder| {
        for (selection, &start) in selections.iter().zip(&starts) {
            begin(builder, selection, start.into());
            builder.repeat("piece", count.clone(), |builder, piece| {
                combine(builder, selection, &cells, &piece)
            });
            builder.when(Condition::Flag(selection.has_taken), |builder| {
                builder.extend(selection.finish.iter().cloned())
            });
        }
    });
    draft.replace_root(nodes, after);
    reduce_the_rest(draft, &whole)?;
    draft.needs_workers(2);
    Some(("Search", "threads each search a piece, and their best are compared in order"))
}

fn begin(builder: &mut Builder, selection: &Selection, key: Operand) {
    builder.push(Operation::copy(selection.key, key));
    for &id in [selection.has_taken, selection.has_nan].iter().chain(&selection.companions) {
        let zero = Constant::Zero(builder.sdfg().ty(id).clone());
        builder.push(Operation::copy(id, Operand::Constant(zero)));
    }
}

fn combine(builder: &mut Builder, selection: &Selection, cells: &Cells, piece: &Expr) {
    let of_piece = |builder: &mut Builder, variable| {
        let cell = cells.cell(builder.sdfg(), piece, variable);
        builder.load(cell)
    };
    let [key, has_taken, has_nan] =
        [selection.key, selection.has_taken, selection.has_nan].map(|id| of_piece(builder, id));
    let compared = vec![key.into(), selection.key.into()];
    let replaces =
        Condition::Flag(builder.compute(Type::BOOL, selection.replaces.clone(), compared));
    let wins = match selection.rule {
        // A piece that took nothing still has the start, which is better than nothing since.
        Rule::Better => replaces,
        _ => Condition::all([
            Condition::Flag(has_taken),
            Condition::any([replaces, Condition::Flag(has_nan)]),
        ]),
    };
    builder.when(wins, |builder| {
        for &variable in [selection.key].iter().chain(&selection.companions) {
            let value = of_piece(builder, variable);
            builder.push(Operation::copy(variable, value));
        }
        builder.push(Operation::copy(selection.has_taken, Operand::Constant(Constant::int(1, 1))));
    });
}
