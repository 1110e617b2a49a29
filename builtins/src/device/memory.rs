//! `memset` and `memcpy` as loops, so that they can be grids.

use docc_sdfg::{
    BinaryOp, Builder, CastOp, Constant, Expr, LibraryNode, Memlet, Operand, Operation, Sdfg,
    Subset, Tasklet, Type, visit,
};

/// LLVM does well with shorter ones, such as the copy of a struct.
const MIN_BYTES: i128 = 256;

pub fn expand_into_loops(sdfg: &mut Sdfg) {
    let mut body = std::mem::take(&mut sdfg.body);
    visit::replace_operations(sdfg, &mut body, &mut |builder, operation| {
        if as_loop(builder, &operation).is_none() {
            builder.push(operation);
        }
    });
    sdfg.body = body;
}

fn as_loop(builder: &mut Builder, operation: &Operation) -> Option<()> {
    let (code, to) = (operation.as_library_node()?.code.as_str(), operation.written()?);
    let is_suitable = match (code, &operation.inputs[0]) {
        (LibraryNode::COPY, Operand::Memory(from)) => builder.sdfg().classes_differ(from, to),
        (code, _) => code == LibraryNode::FILL,
    };
    if !is_suitable || to.subset.bytes.as_constant().is_some_and(|bytes| bytes < MIN_BYTES) {
        return None;
    }
    // The widest pieces that every memlet is made of.
    let sizes = to.subset.bytes.terms().iter().map(|term| term.1.trailing_zeros());
    let alignments = operation.memlets().map(|memlet| memlet.align.trailing_zeros());
    let size: u32 = 1 << sizes.chain(alignments).min()?.min(3);
    let (bytes, ty) = (Expr::constant(size.into()), Type::Int(8 * size));
    builder.repeat("piece", to.subset.bytes.floor_div(&bytes), |builder, index| {
        let piece = |whole: &Memlet| {
            let offset = &whole.subset.offset + &index * &bytes;
            let subset = Subset { offset, bytes: bytes.clone(), ..whole.subset.clone() };
            Memlet { subset, ty: ty.clone(), align: size, ..whole.clone() }
        };
        let value = match &operation.inputs[0] {
            Operand::Memory(from) => builder.load(piece(from)).into(),
            byte if size == 1 => byte.clone(),
            byte => {
                let wide =
                    builder.compute(ty.clone(), Tasklet::Cast(CastOp::ZExt), vec![byte.clone()]);
                let ones = Operand::Constant(Constant::int(8 * size, 0x0101_0101_0101_0101));
                builder
                    .compute(ty.clone(), Tasklet::Binary(BinaryOp::Mul), vec![wide.into(), ones])
                    .into()
            }
        };
        builder.store(piece(to), value);
    });
    Some(())
}
