//! The builder, the verifier, the text form and JSON.

use docc_sdfg::{
    BinaryOp, Builder, Condition, Constant, ContainerId, Expr, FloatKind, Label, LoopKind,
    MAX_DEPTH, Memlet, Node, Operand, Operation, Reason, Schedule, Sdfg, Tasklet, Type, json,
    verify,
};
use expect_test::{Expect, expect};

const DOUBLE: Type = Type::Float(FloatKind::Double);

fn halve() -> Sdfg {
    Builder::function("halve", vec![Type::BOOL], |builder| {
        let (n, x) = (builder.argument("n", Type::Int(32)), builder.argument("x", Type::Pointer));
        builder.sdfg().assume(Reason::NotEmpty, Condition::less(&0.into(), &n.into()));
        builder.counted(
            LoopKind::Map(Schedule::sequential()),
            "i",
            0.into()..n.into(),
            |builder, i| {
                let element = Memlet::plain(x, i * 8, DOUBLE);
                let half = Operand::Constant(Constant::Bits(DOUBLE, 0.5f64.to_bits().into()));
                let inputs = vec![Operand::Memory(element.clone()), half];
                let product = builder.compute(DOUBLE, Tasklet::Binary(BinaryOp::FMul), inputs);
                builder.store(element, product);
            },
        );
        builder.push(Node::Return(vec![Operand::Constant(Constant::int(1, 1))]));
    })
}

#[test]
fn the_text_form_reads_like_the_source() {
    expect![[r#"
        sdfg "halve" -> (i1):
          v0: i32 argument "n"
          v1: ptr argument "x"
          assume NotEmpty: v0 - 1 >= 0
          map v2 in 0 .. v0 sequential:
            v3 = fmul(v1[8*v2]:f64, 0.5)
            v1[8*v2]:f64 = v3
          return(true)
    "#]]
    .assert_eq(&halve().to_string());
}

fn check_rejected(fill: impl FnOnce(&mut Builder), expected: Expect) {
    let error = verify(&Builder::function("bad", Vec::new(), fill)).unwrap_err();
    expected.assert_eq(&error.to_string());
}

#[test]
fn the_verifier_names_what_is_wrong() {
    let zero = || Operand::index(Expr::default());
    check_rejected(
        |b| b.push(Operation::copy(ContainerId::from_u32(9), zero())),
        expect!["v9 is not declared"],
    );
    check_rejected(
        |b| b.repeat("i", 4.into(), |b, i| b.push(Operation::copy(i.as_symbol().unwrap(), zero()))),
        expect!["v0 cannot be assigned here (v0 is `i`)"],
    );
    check_rejected(
        |b| _ = b.compute(DOUBLE, Tasklet::Binary(BinaryOp::FAdd), vec![zero(), zero()]),
        expect!["`v0 = fadd(i64(0), i64(0))` has the wrong number or types of edges"],
    );
    check_rejected(
        |b| b.forever(|b, label| b.repeat("i", 4.into(), |b, _| b.push(Node::Break(label)))),
        expect!["label0 cannot be jumped to from here"],
    );
    check_rejected(
        |b| b.push(Node::Continue(Label::from_u32(3))),
        expect!["label3 cannot be jumped to from here"],
    );
    check_rejected(
        |b| {
            let late = b.sdfg().add_variable("late", Type::INDEX);
            b.sdfg().assume(Reason::NoWrap, Condition::non_negative(late.into()));
        },
        expect!["v0 is read before the body starts, but has no value by then (v0 is `late`)"],
    );
    check_rejected(
        |b| b.sdfg().results.push(Type::BOOL),
        expect!["a return does not match the results, or is missing, or is inside a counted loop"],
    );
}

#[test]
fn json_keeps_everything() {
    assert_eq!(json::read(&json::write(&halve())).unwrap(), halve());
}

/// Every later release must open this file.
#[test]
fn version_1_still_opens() {
    let stored = include_str!("halve.v1.json");
    assert_eq!(json::read(stored).unwrap(), halve());
    let as_windows_saves_it = format!("\u{feff}{}", stored.replace('\n', "\r\n"));
    assert_eq!(json::read(&as_windows_saves_it).unwrap(), halve());
}

#[test]
fn bad_json_gets_a_reason() {
    let (good, problem) =
        (json::write(&halve()), |text: &str| json::read(text).unwrap_err().to_string());
    expect!["SDFG format version 99 is unknown; this docc reads version 1"]
        .assert_eq(&problem(&good.replace("\"version\":1", "\"version\":99")));
    expect!["this is `other`, not `docc-sdfg` or `docc-sdfg-module`"]
        .assert_eq(&problem(&good.replace("docc-sdfg", "other")));
    expect!["v7 is not declared"]
        .assert_eq(&problem(&good.replace("\"counter\":2", "\"counter\":7")));
    expect!["it is nested more than 200 levels deep at line 1 column 1033"]
        .assert_eq(&problem(&"[".repeat(1_000_000)));
    for length in 0..good.len() {
        assert!(problem(&good[..length]).starts_with("not valid SDFG JSON"));
    }
}

#[test]
fn the_deepest_permitted_tree_can_be_stored() {
    let nested = |depth| {
        let mut sdfg = Sdfg::new("deep");
        for _ in 0..depth {
            let (label, body) = (sdfg.add_label(), std::mem::take(&mut sdfg.body));
            sdfg.body = vec![Node::Sequence { label, body }];
        }
        sdfg
    };
    assert_eq!(json::read(&json::write(&nested(MAX_DEPTH))).unwrap(), nested(MAX_DEPTH));
    assert!(verify(&nested(MAX_DEPTH + 1)).is_err());
}
