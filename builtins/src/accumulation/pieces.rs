//! Cuts a loop into consecutive pieces, each with results of its own, and the cells for those.

use super::Draft;
use docc_opt::accumulation::CELL_BYTES;
use docc_opt::{Refusal, scalars, work};
use docc_sdfg::{
    Builder, ContainerId, Expr, Loop, LoopKind, Memlet, Operation, Reason, Schedule, Sdfg, Storage,
    Type,
};

/// How many pieces a worker gets, if iterations take unequal times.
pub const UNEVEN_PIECES: i128 = 16;
/// Each worker's partial results are kept on the caller's stack.
const MAX_REDUCED: usize = 8;

/// Has the guard make sure that the iterations of `rest` do not meet in memory.
pub fn require_independent(draft: &mut Draft, rest: &Loop) -> Result<(), Refusal> {
    let independent = draft.site.dependences(&draft.sdfg, rest).independent_when()?;
    draft.sdfg.assume(Reason::Independent, independent);
    Ok(())
}

/// Adds the loop over so many pieces. `fill` gets a piece's number and its iterations.
pub fn cut(
    builder: &mut Builder,
    whole: &Loop,
    count: &Expr,
    fill: impl FnOnce(&mut Builder, Expr, Loop),
) {
    let length = builder.define("length", whole.extent().maximum(&0.into()).ceil_div(count));
    builder.repeat("piece", count.clone(), |builder, piece| {
        let start = builder.define("first", &whole.start + &piece * &length);
        let end = builder.define("end", whole.end.minimum(&(&start + &length)));
        fill(builder, piece, Loop { start, end, ..whole.clone() });
    });
}

/// Makes the draft's root, a loop over pieces, a map or a reduction.
pub fn reduce_the_rest(draft: &mut Draft, whole: &Loop) -> Option<()> {
    let survivors = scalars::survivors(&draft.sdfg, &draft.root, &draft.site.live_after).ok()?;
    let reductions = scalars::into_reductions(&mut draft.sdfg, &mut draft.root, &survivors);
    let mut variables = reductions.iter().flat_map(|reduction| reduction.variables());
    let is_small = |id| draft.sdfg.ty(id).bytes().is_some_and(|bytes| bytes <= 8);
    (reductions.len() <= MAX_REDUCED && variables.all(is_small)).then_some(())?;
    let schedule = if work::is_uneven(whole) { Schedule::uneven() } else { Schedule::sequential() };
    draft.root.kind = match reductions.is_empty() {
        true => LoopKind::Map(schedule),
        false => LoopKind::Reduce(reductions, schedule),
    };
    Some(())
}

/// Rows of memory through which some variables pass between workers.
pub struct Cells {
    array: ContainerId,
    variables: Vec<ContainerId>,
}

impl Cells {
    pub fn new(
        sdfg: &mut Sdfg,
        variables: impl IntoIterator<Item = ContainerId>,
        rows: i128,
    ) -> Cells {
        let variables: Vec<_> = variables.into_iter().collect();
        let bytes = Expr::constant(variables.len() as i128 * i128::from(CELL_BYTES) * rows);
        let storage = Storage::Scratch { bytes, is_shared: true };
        Cells { array: sdfg.add_container("cells", Type::Pointer, storage), variables }
    }

    pub fn cell(&self, sdfg: &Sdfg, row: &Expr, variable: ContainerId) -> Memlet {
        let column = self.variables.iter().position(|&id| id == variable).expect("it has a cell");
        let index = row * self.variables.len() as i128 + column as i128;
        Memlet::plain(self.array, index * i128::from(CELL_BYTES), sdfg.ty(variable).clone())
    }

    pub fn save(&self, builder: &mut Builder, row: &Expr) {
        for &variable in &self.variables {
            let cell = self.cell(builder.sdfg(), row, variable);
            builder.store(cell, variable);
        }
    }

    pub fn restore(&self, builder: &mut Builder, row: &Expr) {
        for &variable in &self.variables {
            let cell = self.cell(builder.sdfg(), row, variable);
            builder.push(Operation::load(variable, cell));
        }
    }
}
