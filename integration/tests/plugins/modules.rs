//! Plugins' modules join a translation unit through the combiner.

use crate::sketch::{Sketch, function, returning};
use crate::support::{Plugin, assert_prints, assert_refused, build, c, printed};
use docc_integration::Source;
use docc_sdfg::{BinaryOp, Constant, Global, GlobalKind, Module, SpecConstant, parse};

fn global(symbol: &str, ty: &str, kind: GlobalKind) -> Global {
    Global { symbol: symbol.into(), ty: parse::ty(ty).unwrap(), kind }
}

/// A module whose function returns the address of its global.
fn exposing(name: &str, global: Global) -> Module {
    let address = function(name, "", &["ptr"], |body| {
        body.global(&global.symbol);
        body.give(&[&global.symbol]);
    });
    Module { globals: vec![global], ..address.into() }
}

fn with_addresses(rest: &str) -> Source {
    c(&format!(
        "long *f(void) {{ return 0; }} long *g(void) {{ return 0; }} long *h(void) {{ return 0; }} {rest}"
    ))
}

#[test]
fn helpers_capture_nothing() {
    let source = c(
        r#"int helper(void) { return 100; } int f(void) { return 0; } int g(void) { return 0; }
        int h(void) { return 0; }
        int main(void) { int a = f(), b = g(), c = h(); fprintf(stdout, "%d %d %d %d\n", a, b, c, helper()); }"#,
    );
    let calling = |name, helper: Option<i32>| {
        let mut module = Module::from(function(name, "; t: i32", &["i32"], |body| {
            body.print("<%d>", &["7:i32"]);
            body.call("t", "helper", &[]);
            body.give(&["t"]);
        }));
        module.functions.extend(helper.map(|value| returning("helper", "", value)));
        // The program has no symbol of this name until the node is lowered.
        module.functions.push(returning("printf", "", 0));
        module
    };
    let first = Plugin::serving("first", [calling("f", Some(1)), calling("h", None)]);
    let second = Plugin::serving("second", [calling("g", Some(2))]);
    assert_prints(&source, &[&first.flag(), &second.flag()], "<7><7><7>1 2 100 100\n");
}

#[test]
fn private_globals_stay_apart() {
    let private = |value| {
        let initial = Some(Constant::int(64, value));
        global("state", "i64", GlobalKind::Private { initial, is_constant: false })
    };
    let plugin = Plugin::serving("p", [exposing("f", private(1)), exposing("g", private(2))]);
    let source = with_addresses(
        r#"long state = 3; int main(void) { *f() += 10; printf("%ld %ld %ld\n", *f(), *g(), state); }"#,
    );
    assert_prints(&source, &[&plugin.flag()], "11 2 3\n");
}

#[test]
fn globals_with_one_binding_are_one_and_the_program_can_share_it() {
    let bound = |symbol, binding| global(symbol, "[i64; 2]", GlobalKind::Bound { set: 1, binding });
    let first = Plugin::serving(
        "first",
        [exposing("f", bound("input", 2)), exposing("h", bound("output", 3))],
    );
    let second = Plugin::serving("second", [exposing("g", bound("output", 2))]);
    let flags = [&first.flag() as &str, &second.flag()];
    let main = |last: &str| {
        format!(
            r#"int main(void) {{ f()[1] += 5; printf("%ld %ld %ld\n", g()[1], h()[1], {last}); }}"#
        )
    };
    assert_prints(&with_addresses(&main("0L")), &flags, "5 0 0\n");
    for (declaration, expected) in [
        ("extern long docc_binding_1_2[]", "5 0 5\n"),
        ("long docc_binding_1_2[] = {1, 2}", "7 0 7\n"),
    ] {
        assert_prints(
            &with_addresses(&format!("{declaration}; {}", main("docc_binding_1_2[1]"))),
            &flags,
            expected,
        );
    }
    assert_refused(
        &with_addresses("long docc_binding_1_2 = 1;"),
        &flags,
        &["`first`", "too small for [i64; 2]"],
    );
}

#[test]
fn globals_of_one_binding_and_different_types_are_refused() {
    let plugin = |name, function, ty| {
        Plugin::serving(
            name,
            [exposing(function, global("data", ty, GlobalKind::Bound { set: 0, binding: 4 }))],
        )
    };
    let (first, second) = (plugin("first", "f", "i64"), plugin("second", "g", "f64"));
    let words = ["`first` is i64", "`second` is f64", "set 0, binding 4"];
    assert_refused(&with_addresses(""), &[&first.flag(), &second.flag()], &words);
}

#[test]
fn globals_of_one_built_in_are_one() {
    let built_in = |symbol, name: &str| global(symbol, "i64", GlobalKind::BuiltIn(name.into()));
    let plugin = Plugin::serving(
        "p",
        [
            exposing("f", built_in("width", "vector_bytes")),
            exposing("g", built_in("bytes", "vector_bytes")),
            exposing("h", built_in("width", "vector_registers")),
        ],
    );
    let source = with_addresses(
        r#"int main(void) { printf("%d %d %ld %ld\n", f() == g(), f() == h(), *g(), *h()); }"#,
    );
    assert_prints(&source, &[&plugin.flag()], "1 0 16 16\n");
    assert_prints(&source, &[&plugin.flag(), "-mavx"], "1 0 32 16\n");
    let unknown = Plugin::serving("p", [exposing("f", built_in("x", "colour"))]);
    assert_refused(&source, &[&unknown.flag()], &["`p`", "no built-in `colour`", "vector_bytes"]);
}

#[test]
fn specialisation_constants_with_one_id_are_one_and_a_flag_sets_them() {
    let adding = |name, symbol: &str, id, default| {
        let sum = function(name, "n: i32; t: i32", &["i32"], |body| {
            body.global(symbol);
            body.binary("t", BinaryOp::Add, ["n", &format!("{symbol}[0]:i32")]);
            body.give(&["t"]);
        });
        let constant =
            SpecConstant { symbol: symbol.into(), id, default: Constant::int(32, default) };
        Module { spec_constants: vec![constant], ..sum.into() }
    };
    let plugin = Plugin::serving(
        "p",
        [adding("f", "a", 7, 10), adding("g", "b", 7, 20), adding("h", "a", 8, 30)],
    );
    let source =
        c(r#"int f(int n) { return 0; } int g(int n) { return 0; } int h(int n) { return 0; }
        int main(void) { printf("%d %d %d\n", f(1), g(2), h(3)); }"#);
    assert_prints(&source, &[&plugin.flag()], "11 12 33\n");
    assert_eq!(
        printed(&build(&source, &[&plugin.flag(), "-docc-spec-constant=7=-5"])),
        "-4 -3 33\n"
    );
    assert_refused(
        &source,
        &[&plugin.flag(), "-docc-spec-constant=7=0.5"],
        &["0.5", "no value of type i32"],
    );
    assert_refused(&source, &[&plugin.flag(), "-docc-spec-constant=7"], &["ID=VALUE"]);
}
