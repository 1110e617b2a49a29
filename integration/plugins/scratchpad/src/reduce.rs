//! The reduce dispatcher, which rewrites: the device folds pieces of the loop into partial results
//! in a map, and the host folds those. The map and the transfers then meet their own dispatchers.

use crate::NAME;
use crate::transfers::Buffer;
use docc_plugin_api::sdfg::{
    BinaryOp, Builder, Constant, ContainerId, Expr, Extent, Loop, LoopKind, MathFn, Memlet,
    Operand, Operation, Reducer, Reduction, Schedule, Sdfg, Storage, Tasklet, Type,
};
use docc_plugin_api::{Outcome, Rewrite};

const PIECES: i128 = 16;
/// Room for the widest integer.
const SLOT_BYTES: i128 = 16;

/// One reduced variable.
pub struct Fold {
    variable: ContainerId,
    ty: Type,
    tasklet: Tasklet,
    /// Folding it into the result changes nothing.
    neutral: Operand,
}

/// The scheduler asks too, so that it takes only the reductions that can be lowered.
pub fn folds(sdfg: &Sdfg, counted: &Loop) -> Result<Vec<Fold>, &'static str> {
    let fold = |reduction: &Reduction| {
        let &Reduction::Fold { variable, reducer } = reduction else { return None };
        let bits = sdfg.ty(variable).int_bits()?;
        let number = |value| Operand::Constant(Constant::int(bits, value));
        let (tasklet, neutral) = match reducer {
            Reducer::Add => (Tasklet::Binary(BinaryOp::Add), number(0)),
            Reducer::Xor => (Tasklet::Binary(BinaryOp::Xor), number(0)),
            Reducer::Mul => (Tasklet::Binary(BinaryOp::Mul), number(1)),
            // For the rest, taking a value in twice is the same as once.
            Reducer::And => (Tasklet::Binary(BinaryOp::And), variable.into()),
            Reducer::Or => (Tasklet::Binary(BinaryOp::Or), variable.into()),
            _ => (Tasklet::Math(MathFn::from_name(&reducer.name())?), variable.into()),
        };
        Some(Fold { variable, ty: Type::Int(bits), tasklet, neutral })
    };
    let all: Option<Vec<Fold>> = counted.reductions().iter().map(fold).collect();
    all.ok_or("the only results that the device can combine are integer reductions")
}

pub fn into_map(rewrite: &mut Rewrite) -> Outcome {
    let counted = rewrite.node().as_loop().ok_or("a reduction is a loop")?;
    let folds = folds(rewrite.sdfg(), counted)?;
    let slots = |array: ContainerId, piece: Expr| {
        let first = piece * (folds.len() as i128 * SLOT_BYTES);
        let slot =
            move |index, ty: &Type| Memlet::plain(array, &first + index * SLOT_BYTES, ty.clone());
        folds.iter().zip(0..).map(move |(fold, index)| (fold, slot(index, &fold.ty)))
    };
    rewrite.replace_with(|builder| {
        let bytes = PIECES * folds.len() as i128 * SLOT_BYTES;
        let storage = Storage::Stack { bytes: bytes as u64, align: SLOT_BYTES as u32 };
        let partials = builder.sdfg().add_container("partials", Type::Pointer, storage);
        builder.repeat("piece", PIECES.into(), |builder, piece| {
            slots(partials, piece)
                .for_each(|(fold, slot)| builder.store(slot, fold.neutral.clone()));
        });
        // The map has its own use for the variables.
        let save = |fold: &Fold| {
            builder.compute(fold.ty.clone(), Tasklet::Copy, vec![fold.variable.into()])
        };
        let before: Vec<ContainerId> = folds.iter().map(save).collect();

        let extent = Extent { base: partials, begin: 0.into(), end: bytes.into() };
        let buffer = Buffer::copy_in(builder, extent, true);
        map_over_pieces(builder, counted, |builder, piece, part| {
            let own = || slots(buffer.device, piece.clone());
            builder.extend(own().map(|(fold, slot)| Operation::load(fold.variable, slot)));
            builder.push(part);
            builder.extend(own().map(|(fold, slot)| Operation::store(slot, fold.variable)));
        });
        buffer.copy_out_and_release(builder);

        builder.extend(
            folds.iter().zip(before).map(|(fold, was)| Operation::copy(fold.variable, was)),
        );
        builder.repeat("piece", PIECES.into(), |builder, piece| {
            for (Fold { variable, tasklet, .. }, slot) in slots(partials, piece) {
                let inputs = vec![(*variable).into(), Operand::Memory(slot)];
                builder.push(Operation::tasklet(*variable, tasklet.clone(), inputs));
            }
        });
    });
    Ok(())
}

/// `fill` gets a piece's number, and a `For` over its iterations.
fn map_over_pieces(
    builder: &mut Builder,
    whole: &Loop,
    fill: impl FnOnce(&mut Builder, Expr, Loop),
) {
    let size = builder.define("size", whole.extent().ceil_div(&PIECES.into()));
    let kind = LoopKind::Map(Schedule::new(NAME));
    builder.counted(kind, "piece", 0.into()..PIECES.into(), |builder, piece| {
        let start = &whole.start + &piece * &size;
        let end = whole.end.minimum(&(&start + size));
        fill(builder, piece, Loop { kind: LoopKind::For, start, end, ..whole.clone() });
    });
}
