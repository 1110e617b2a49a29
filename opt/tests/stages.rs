//! What the analysis stages make of small literal loops.

use docc_opt::{delinearise, raise, separate_objects};
use docc_sdfg::{
    BinaryOp, Builder, CastOp, Condition, Constant, ContainerId, Flags, IntPredicate, Memlet, Node,
    Operand, Operation, Sdfg, Tasklet, Type,
};
use expect_test::{Expect, expect};

const INT: Type = Type::Int(32);

fn check(fill: impl FnOnce(&mut Builder), expected: Expect) {
    let mut sdfg: Sdfg = Builder::function("f", Vec::new(), fill);
    raise(&mut sdfg).unwrap();
    separate_objects(&mut sdfg).unwrap();
    delinearise(&mut sdfg);
    docc_sdfg::verify(&sdfg).unwrap();
    expected.assert_eq(&sdfg.to_string());
}

fn int(value: i128) -> Operand {
    Operand::Constant(Constant::int(32, value))
}

fn arithmetic(
    builder: &mut Builder,
    op: BinaryOp,
    flags: Flags,
    inputs: [Operand; 2],
) -> ContainerId {
    let output = builder.sdfg().add_variable("", INT);
    builder.push(Operation {
        flags,
        ..Operation::tasklet(output, Tasklet::Binary(op), inputs.into())
    });
    output
}

/// `for (int i = 0; i < bound; i++) body`, as the lifter writes it.
fn count_up(
    builder: &mut Builder,
    bound: impl FnOnce(&mut Builder) -> ContainerId,
    body: impl FnOnce(&mut Builder, ContainerId),
) {
    let i = builder.sdfg().add_variable("i", INT);
    builder.push(Operation::copy(i, int(0)));
    builder.forever(|builder, label| {
        let inputs = vec![i.into(), bound(builder).into()];
        let stays = builder.compute(Type::BOOL, Tasklet::Compare(IntPredicate::Slt), inputs);
        builder.when(Condition::Flag(stays).negate(), |builder| builder.push(Node::Break(label)));
        body(builder, i);
        let next = arithmetic(builder, BinaryOp::Add, Flags::NO_SIGNED_WRAP, [i.into(), int(1)]);
        builder.push(Operation::copy(i, next));
    });
}

fn clear(builder: &mut Builder, array: ContainerId, index: ContainerId, extension: CastOp) {
    let wide = builder.compute(Type::INDEX, Tasklet::Cast(extension), vec![index.into()]);
    let offset = Tasklet::Offset { scales: vec![4], constant: 0 };
    let address = builder.compute(Type::Pointer, offset, vec![array.into(), wide.into()]);
    builder.store(Memlet::plain(address, 0.into(), INT), int(0));
}

#[test]
fn a_flat_subscript_gets_dimensions_and_a_check_of_its_row() {
    check(
        |builder| {
            let [n, pitch] = ["n", "pitch"].map(|name| builder.argument(name, INT));
            let a = builder.argument("a", Type::Pointer);
            count_up(
                builder,
                |_| n,
                |builder, i| {
                    count_up(
                        builder,
                        |_| n,
                        |builder, j| {
                            let row = arithmetic(
                                builder,
                                BinaryOp::Mul,
                                Flags::NO_SIGNED_WRAP,
                                [i.into(), pitch.into()],
                            );
                            let index = arithmetic(
                                builder,
                                BinaryOp::Add,
                                Flags::NO_SIGNED_WRAP,
                                [row.into(), j.into()],
                            );
                            clear(builder, a, index, CastOp::SExt);
                        },
                    );
                },
            );
        },
        expect![[r#"
            sdfg "f" -> ():
              v0: i32 argument "n"
              v1: i32 argument "pitch"
              v2: ptr argument "a"
              assume PositiveStride: v1 >= 0
              assume NoWrap: -v0 - v0*v1 + v1 + 576460752303423488 >= 0
              assume PositiveStride: v1 - 1 >= 0
              assume InsideDimension: -v0 + v1 >= 0
              for v18 in 0 .. v0:
                for v19 in 0 .. v0:
                  v2[v18 by 4*v1][4*v19]:i32 = 0
        "#]],
    );
}

#[test]
fn a_subscript_that_may_wrap_is_checked() {
    check(
        |builder| {
            let [n, shift] = ["n", "shift"].map(|name| builder.argument(name, INT));
            let a = builder.argument("a", Type::Pointer);
            count_up(
                builder,
                |_| n,
                |builder, i| {
                    let index = arithmetic(
                        builder,
                        BinaryOp::Add,
                        Flags::empty(),
                        [i.into(), shift.into()],
                    );
                    clear(builder, a, index, CastOp::ZExt);
                },
            );
        },
        expect![[r#"
            sdfg "f" -> ():
              v0: i32 argument "n"
              v1: i32 argument "shift"
              v2: ptr argument "a"
              assume NoWrap: v1 >= 0
              for v11 in 0 .. v0:
                v2[4*v1 + 4*v11]:i32 = 0
        "#]],
    );
}

#[test]
fn a_bound_in_memory_is_loaded_only_if_the_original_would_and_must_not_be_overwritten() {
    check(
        |builder| {
            let n = builder.argument("n", INT);
            let [bound, a] = ["bound", "a"].map(|name| builder.argument(name, Type::Pointer));
            count_up(
                builder,
                |_| n,
                |builder, _| {
                    let load =
                        |builder: &mut Builder| builder.load(Memlet::plain(bound, 0.into(), INT));
                    count_up(builder, load, |builder, j| clear(builder, a, j, CastOp::SExt));
                },
            );
        },
        expect![[r#"
            sdfg "f" -> ():
              v0: i32 argument "n"
              v1: ptr argument "bound"
              v2: ptr argument "a"
              assume Invariant: v16 = v1[0]:i32 when v0 - 1 >= 0
              assume Disjoint: v1[0 .. 4], v2[0 .. 4*v16]
              for v18 in 0 .. v0:
                for v19 in 0 .. v16:
                  v2[4*v19]:i32 = 0
        "#]],
    );
}
