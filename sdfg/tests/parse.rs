//! The text in which plugins write types, expressions, conditions and operands.

use docc_sdfg::parse::{self, ParseError};
use docc_sdfg::{Constant, ContainerId, Expr, FloatKind, Place, Sdfg, Type};
use expect_test::{Expect, expect};
use std::fmt::Display;

fn sdfg() -> Sdfg {
    let mut sdfg = Sdfg::new("f");
    for name in ["n", "m", "notes", "twin", "twin", "v0"] {
        sdfg.add_variable(name, Type::INDEX);
    }
    sdfg.add_variable("flag", Type::BOOL);
    sdfg.add_variable("x", Type::Pointer);
    sdfg
}

/// Reads each of the texts, which have `|` between them.
fn check<T: Display>(
    read: impl Fn(&Sdfg, &str) -> Result<T, ParseError>,
    texts: &str,
    expected: Expect,
) {
    let line = |text: &str| match read(&sdfg(), text.trim()) {
        Ok(value) => format!("{} => {value}\n", text.trim()),
        Err(error) => format!("{error}\n"),
    };
    expected.assert_eq(&texts.split('|').map(line).collect::<String>());
}

#[test]
fn types() {
    check(
        |_, text| parse::ty(text),
        "bf16x8 | ptrx2 | [ {i1,f80} ;3 ] | packed{} | | i0 | i129 | f32x0 | f32x2x2 | packed i8
        | [i8; -1] | {i8,} | i8 i8",
        expect![[r#"
            bf16x8 => bf16x8
            ptrx2 => ptrx2
            [ {i1,f80} ;3 ] => [{i1, f80}; 3]
            packed{} => packed {}
            cannot read ``: expected a type at the end
            cannot read `i0`: `i0` is no type
            cannot read `i129`: `i129` is no type
            cannot read `f32x0`: `f32x0` is no type
            cannot read `f32x2x2`: `f32x2x2` is no type
            cannot read `packed i8`: `i8` is no type
            cannot read `[i8; -1]`: expected a length at `-1]`
            cannot read `{i8,}`: expected a type at `}`
            cannot read `i8 i8`: expected the end at `i8`
        "#]],
    );
}

#[test]
fn expressions() {
    check(
        parse::expr,
        "n - m - 1 | (n + 1)*(n - 1) | 2*-n - -m | div(8*n + m, 4) | min(n, n + 1) | v0 | notes
        | v8 | twin | q | n + | n m | n / 2 | mod(n, 2) | min(n) | 1.5 | 9223372036854775808
        | 4294967296*4294967296 | n\u{1b}[2J",
        expect![[r#"
            n - m - 1 => v0 - v1 - 1
            (n + 1)*(n - 1) => v0*v0 - 1
            2*-n - -m => -2*v0 + v1
            div(8*n + m, 4) => 2*v0 + div(v1, 4)
            min(n, n + 1) => v0
            v0 => v0
            notes => v2
            cannot read `v8`: `v8` is not declared
            cannot read `twin`: several containers are named `twin`
            cannot read `q`: `q` is not declared
            cannot read `n +`: expected an expression at the end
            cannot read `n m`: expected the end at `m`
            cannot read `n / 2`: expected the end at `/ 2`
            cannot read `mod(n, 2)`: `mod` is not `min`, `max` or `div`
            cannot read `min(n)`: expected `,` at `)`
            cannot read `1.5`: `1.5` is no integer of 64 bits
            cannot read `9223372036854775808`: a number in it does not fit in 64 bits
            cannot read `4294967296*4294967296`: a number in it does not fit in 64 bits
            cannot read `n\u{1b}[2J`: expected the end at `\u{1b}[2J`
        "#]],
    );
}

#[test]
fn conditions() {
    check(
        parse::condition,
        "n < m | n <= m | n > m | n >= m | n == m | n != m | (n + 1)*2 < m | ((n) < 1) | notes > 0
        | flag or n == 0 and m == 0 | not (flag or n == 0) | not n < 0 | 1 < 2 | false or (flag)
        | n + 1 | n = m | 0 < n < m | (flag and",
        expect![[r#"
            n < m => -v0 + v1 - 1 >= 0
            n <= m => -v0 + v1 >= 0
            n > m => v0 - v1 - 1 >= 0
            n >= m => v0 - v1 >= 0
            n == m => v0 - v1 == 0
            n != m => not v0 - v1 == 0
            (n + 1)*2 < m => -2*v0 + v1 - 3 >= 0
            ((n) < 1) => -v0 >= 0
            notes > 0 => v2 - 1 >= 0
            flag or n == 0 and m == 0 => (v6 or (v0 == 0 and v1 == 0))
            not (flag or n == 0) => (not v6 and not v0 == 0)
            not n < 0 => v0 >= 0
            1 < 2 => true
            false or (flag) => v6
            cannot read `n + 1`: expected a comparison at the end
            cannot read `n = m`: expected the end at `= m`
            cannot read `0 < n < m`: expected the end at `< m`
            cannot read `(flag and`: expected an expression at the end
        "#]],
    );
}

#[test]
fn operands() {
    check(
        parse::operand,
        "n | true | -0.5:f32 | 255:i8 | zero:[i8; 2] | i32(n - 1) | x[8*n]:f64
        | x[n by 8*m][8*m + 16]:f32x4 | x[n; 2*m] | 1 | 256:i8 | n + 1 | x[0] | x[0]:{i8} | x[n by m]:i8",
        expect![[r#"
            n => v0
            true => true
            -0.5:f32 => -0.5
            255:i8 => -1
            zero:[i8; 2] => zero
            i32(n - 1) => i32(v0 - 1)
            x[8*n]:f64 => v7[8*v0]:f64
            x[n by 8*m][8*m + 16]:f32x4 => v7[v0 by 8*v1][8*v1 + 16]:f32x4
            x[n; 2*m] => v7[v0; 2*v1]
            cannot read `1`: a number needs a type, as in `1:i32`
            cannot read `256:i8`: it is no value of type i8
            cannot read `n + 1`: expected the end at `+ 1`
            cannot read `x[0]`: expected `:` at the end
            cannot read `x[0]:{i8}`: a memlet moves a scalar, a vector or a range of bytes
            cannot read `x[n by m]:i8`: expected `[` at `:i8`
        "#]],
    );
    assert_eq!(parse::place(&sdfg(), "m"), Ok(Place::Scalar(ContainerId::from_u32(1))));
    assert!(matches!(parse::place(&sdfg(), "x[0]:f32x4"), Ok(Place::Memory(to)) if to.align == 4));
    expect!["cannot read `1:i8`: only a variable or a memlet can be written"]
        .assert_eq(&parse::place(&sdfg(), "1:i8").unwrap_err().to_string());
}

#[test]
fn constants_are_exact_or_refused() {
    let [half, single] = [FloatKind::Half, FloatKind::Single].map(Type::Float);
    let (byte, wide) = (Type::BYTE, Type::Int(128));
    for (ty, text, bits) in [
        (&byte, "-128", Some(0x80)),
        (&byte, "-129", None),
        (&byte, " 0xff ", Some(0xff)),
        (&byte, "0x100", None),
        (&byte, "1.0", None),
        (&byte, "true", None),
        (&wide, "-1", Some(u128::MAX)),
        (&wide, "340282366920938463463374607431768211455", Some(u128::MAX)),
        (&single, "0.1", Some(0x3dcc_cccd)),
        (&single, "-0", Some(0x8000_0000)),
        (&single, "inf", Some(0x7f80_0000)),
        (&single, "1e39", None),
        (&single, "0,5", None),
        (&half, "0x3c00", Some(0x3c00)),
        (&half, "0x13c00", None),
        (&half, "1", None),
        (&Type::Pointer, "0", None),
    ] {
        let expected = bits.map(|bits| Constant::Bits(ty.clone(), bits));
        assert_eq!(parse::constant(ty, text).ok(), expected, "{text}");
    }
}

#[test]
fn the_largest_coefficients_and_long_sums_read_back() {
    let [n, m] = [0, 1].map(|id| Expr::symbol(ContainerId::from_u32(id)));
    let (least, most) = (i128::from(i64::MIN), i128::from(i64::MAX));
    let long = (0..100).fold(Expr::default(), |sum, k| sum + n.minimum(&(&m + k)));
    for expr in [least.into(), &n * least + &m * least + least, &n * most + most, long] {
        assert_eq!(parse::expr(&sdfg(), &expr.to_string()), Ok(expr));
    }
}

fn problem<T>(parsed: Result<T, ParseError>) -> String {
    let message = parsed.err().expect("it is refused").to_string();
    assert!(message.len() < 300);
    message.rsplit("`: ").next().unwrap().into()
}

/// Were a parenthesis read twice at each level, none of these would ever finish.
#[test]
fn nesting_is_cheap_and_limited() {
    let wrapped = |depth, core: &str| format!("{}{core}{}", "(".repeat(depth), ")".repeat(depth));
    let sdfg = sdfg();
    assert_eq!(parse::condition(&sdfg, &wrapped(63, "n < m")), parse::condition(&sdfg, "n < m"));
    assert_eq!(parse::expr(&sdfg, &wrapped(63, "n")), parse::expr(&sdfg, "n"));
    assert_eq!(
        problem(parse::condition(&sdfg, &wrapped(63, "n <"))),
        "expected an expression at `))))))))))))`"
    );
    for refused in [
        problem(parse::condition(&sdfg, &wrapped(30_000, "flag"))),
        problem(parse::condition(&sdfg, &"not ".repeat(10_000))),
        problem(parse::expr(&sdfg, &"-".repeat(60_000))),
        problem(parse::expr(&sdfg, &"min(".repeat(10_000))),
        problem(parse::ty(&"{[".repeat(30_000))),
    ] {
        assert_eq!(refused, "it is nested more than 64 levels deep");
    }
}

#[test]
fn a_text_cannot_ask_for_endless_work() {
    let sdfg = sdfg();
    let tests: Vec<String> = (0..4000).map(|bound| format!("n > {bound}")).collect();
    let huge = "(9223372036854775807*n + 9223372036854775807*m + 9223372036854775807)";
    for refused in [
        problem(parse::expr(&sdfg, &["(n + m + notes + x + 1)"; 2000].join("*"))),
        problem(parse::expr(&sdfg, &["n"; 30_000].join("*"))),
        problem(parse::expr(&sdfg, &format!("{huge}*{huge}"))),
        problem(parse::condition(&sdfg, &tests.join(" and "))),
    ] {
        assert_eq!(refused, "it is too complex");
    }
    assert_eq!(problem(parse::expr(&sdfg, &" ".repeat(65_537))), "it is longer than 65536 bytes");
}
