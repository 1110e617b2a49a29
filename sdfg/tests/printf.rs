//! The `printf` node against its format.

use docc_sdfg::printf::{self, PrintfError};
use docc_sdfg::{
    Constant, Effects, LibraryNode, Operand, Operation, OperationKind, Place, Sdfg, Type, parse,
};
use expect_test::{Expect, expect};
use serde_json::json;

/// Each case is a format, and the types of its arguments.
fn check(cases: &[(&str, &str)], expected: Expect) {
    let line = |&(format, types): &(&str, &str)| {
        let zero = |ty| Operand::Constant(Constant::Zero(parse::ty(ty).unwrap()));
        let inputs = types.split_whitespace().map(zero).collect();
        let node = Operation::new(OperationKind::Library(printf::node(format)), inputs, None);
        match printf::check(&Sdfg::default(), &node) {
            Ok((format, conversions)) => format!("{format}: {conversions:?}\n"),
            Err(error) => format!("{format}: {error}\n"),
        }
    };
    expected.assert_eq(&cases.iter().map(line).collect::<String>());
}

#[test]
fn each_conversion_takes_its_arguments() {
    check(
        &[
            ("100%% é%%d", ""),
            ("%d %hhi %c", "i1 i8 i32"),
            ("%-+ #012.3lld %zu", "i64 i64"),
            ("%o%X", "i16 i32"),
            ("%*.*f", "i32 i8 f32"),
            ("%.G %la %Le", "f16 f64 f80"),
        ],
        expect![[r#"
            100%% é%%d: []
            %d %hhi %c: [Signed { bits: 32 }, Signed { bits: 32 }, Unsigned { bits: 32 }]
            %-+ #012.3lld %zu: [Signed { bits: 64 }, Unsigned { bits: 64 }]
            %o%X: [Unsigned { bits: 32 }, Unsigned { bits: 32 }]
            %*.*f: [Signed { bits: 32 }, Signed { bits: 32 }, Double]
            %.G %la %Le: [Double, Double, LongDouble]
        "#]],
    );
}

#[test]
fn arguments_must_suit_the_format() {
    check(
        &[
            ("%d %d", "i32"),
            ("none", "i32"),
            ("%*d", "i32"),
            ("%d", "i64"),
            ("%d %ld", "i32 i32"),
            ("%f", "i32"),
            ("%f", "f80"),
            ("%Lf", "f64"),
            ("%*d", "i64 i32"),
            ("%lx", "ptr"),
            ("%f", "f64x2"),
        ],
        expect![[r#"
            %d %d: its format takes 2 arguments, but it has 1
            none: its format takes 0 arguments, but it has 1
            %*d: its format takes 2 arguments, but it has 1
            %d: argument 1 is i64, which `%d` does not take
            %d %ld: argument 2 is i32, which `%ld` does not take
            %f: argument 1 is i32, which `%f` does not take
            %f: argument 1 is f80, which `%f` does not take
            %Lf: argument 1 is f64, which `%Lf` does not take
            %*d: argument 1 is i64, which `%*d` does not take
            %lx: argument 1 is ptr, which `%lx` does not take
            %f: argument 1 is f64x2, which `%f` does not take
        "#]],
    );
}

fn problem(sdfg: &Sdfg, node: LibraryNode, output: Option<Place>) -> Option<PrintfError> {
    printf::check(sdfg, &Operation::new(OperationKind::Library(node), Vec::new(), output)).err()
}

#[test]
fn only_numbers_are_converted() {
    for bad in "%s %n %p %m %lc %C %D %U %Ld %hf %llf %hhhd %1$ %' %5% %é % %l %*5 %..".split(' ')
    {
        let found = problem(&Sdfg::default(), printf::node(&format!("a {bad}")), None);
        assert_eq!(found, Some(PrintfError::BadConversion(bad.into())));
    }
}

#[test]
fn the_node_has_one_shape() {
    let (mut sdfg, good) = (Sdfg::default(), printf::node("hello"));
    for payload in [
        json!("hello"),
        json!({"format": 1}),
        json!({"format": "a\0b"}),
        json!({"format": "", "to": 2}),
    ] {
        let node = LibraryNode { payload, ..good.clone() };
        assert_eq!(problem(&sdfg, node, None), Some(PrintfError::BadPayload));
    }
    let pure = LibraryNode { effects: Effects::None, ..good.clone() };
    assert_eq!(problem(&sdfg, pure, None), Some(PrintfError::WrongEffects));
    let [int, long] = [32, 64].map(|bits| Place::Scalar(sdfg.add_variable("", Type::Int(bits))));
    assert_eq!(problem(&sdfg, good.clone(), Some(int)), None);
    assert_eq!(problem(&sdfg, good, Some(long)), Some(PrintfError::WrongOutput));
}
