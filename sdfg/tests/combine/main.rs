//! The module combiner: its rules one by one, and over random modules.

mod generate;
mod interpreter;
#[path = "../random/mod.rs"]
mod random;

use docc_sdfg::*;
use expect_test::{Expect, expect};
use interpreter::Machine;
use random::Random;
use std::collections::{BTreeMap, BTreeSet};

/// Random inputs, and what came of them.
struct Case {
    seed: u64,
    inputs: Vec<Module>,
    combined: Module,
    heard: BTreeMap<(usize, String), String>,
}

impl Case {
    fn new_name<'a>(&'a self, input: usize, symbol: &'a String) -> &'a String {
        self.heard.get(&(input, symbol.clone())).unwrap_or(symbol)
    }

    fn imports(&self) -> BTreeSet<String> {
        self.inputs.iter().flat_map(Module::imports).collect()
    }
}

fn cases() -> impl Iterator<Item = Case> {
    (0..500).map(|seed| {
        let (inputs, mut heard) = (generate::modules(&mut Random(seed)), BTreeMap::new());
        let mut listener = |input: usize, old: &str, new: &str| {
            assert_eq!(heard.insert((input, old.to_owned()), new.to_owned()), None, "seed {seed}");
        };
        let combined = combine(&inputs, &mut listener).unwrap();
        Case { seed, inputs, combined, heard }
    })
}

#[test]
fn the_inputs_stay_and_no_reference_dangles_or_is_captured() {
    for case in cases() {
        assert_eq!(case.inputs, generate::modules(&mut Random(case.seed)));
        assert_eq!(verify_module(&case.combined), Ok(()), "seed {}", case.seed);
        assert_eq!(case.combined.imports(), case.imports(), "seed {}", case.seed);
    }
}

#[test]
fn each_function_computes_what_it_did() {
    for case in cases() {
        let (mut apart, mut together) = (Machine::default(), Machine::default());
        // The second round sees what the first one stored.
        for argument in [3, 1 << 40] {
            for (position, input) in case.inputs.iter().enumerate() {
                for Sdfg { name, .. } in &input.functions {
                    let got =
                        together.call(&case.combined, case.new_name(position, name), argument);
                    assert_eq!(got, apart.call(input, name, argument), "seed {}", case.seed);
                }
            }
        }
    }
}

#[test]
fn the_listener_hears_of_exactly_the_symbols_that_must_give_way() {
    for case in cases() {
        let inputs = || case.inputs.iter().enumerate();
        let mut losers = BTreeSet::new();
        for (position, input) in inputs() {
            for symbol in input.defined() {
                let rank = |at: usize, module: &Module| (module.function(symbol).is_none(), at);
                let mut rivals = inputs().filter(|(_, other)| other.defined().any(|s| s == symbol));
                if rivals.any(|(at, other)| rank(at, other) < rank(position, input))
                    || case.imports().contains(symbol)
                {
                    losers.insert((position, symbol.clone()));
                }
            }
        }
        assert!(case.heard.keys().eq(&losers), "seed {}", case.seed);
        let mut taken = case.imports();
        taken.extend(case.inputs.iter().flat_map(Module::defined).cloned());
        assert!(case.heard.values().all(|new| taken.insert(new.clone())), "seed {}", case.seed);
    }
}

#[test]
fn all_that_goes_is_a_later_declaration_of_something_shared() {
    for case in cases() {
        let (mut globals, mut constants) = (Vec::<Global>::new(), Vec::<SpecConstant>::new());
        for (position, input) in case.inputs.iter().enumerate() {
            for global in &input.globals {
                let is_private = matches!(global.kind, GlobalKind::Private { .. });
                if is_private || globals.iter().all(|earlier| earlier.kind != global.kind) {
                    let symbol = case.new_name(position, &global.symbol).clone();
                    globals.push(Global { symbol, ..global.clone() });
                }
            }
            for constant in &input.spec_constants {
                if constants.iter().all(|earlier| earlier.id != constant.id) {
                    let symbol = case.new_name(position, &constant.symbol).clone();
                    constants.push(SpecConstant { symbol, ..constant.clone() });
                }
            }
        }
        assert_eq!(case.combined.globals, globals, "seed {}", case.seed);
        assert_eq!(case.combined.spec_constants, constants, "seed {}", case.seed);
        let functions: usize = case.inputs.iter().map(|input| input.functions.len()).sum();
        assert_eq!(case.combined.functions.len(), functions);
    }
}

fn function(symbol: &str) -> Module {
    Module { functions: vec![Sdfg::new(symbol)], ..Module::default() }
}

fn global(symbol: &str, ty: Type, kind: GlobalKind) -> Module {
    Module { globals: vec![Global { symbol: symbol.into(), ty, kind }], ..Module::default() }
}

fn constant(symbol: &str, default: Constant) -> Module {
    let spec_constants = vec![SpecConstant { symbol: symbol.into(), id: 7, default }];
    Module { spec_constants, ..Module::default() }
}

const PRIVATE: GlobalKind = GlobalKind::Private { initial: None, is_constant: false };
const BOUND: GlobalKind = GlobalKind::Bound { set: 2, binding: 5 };

fn check(mut inputs: [Module; 2], expected: Expect) {
    (inputs[0].name, inputs[1].name) = ("left".into(), "right".into());
    let mut told = String::new();
    let combined = combine(&inputs, &mut |at, old, new| told += &format!("{at}: {old} -> {new}\n"));
    told += &combined.map_or_else(|error| error.to_string(), |module| module.to_string());
    expected.assert_eq(&told);
}

#[test]
fn a_function_keeps_its_name_before_anything_else() {
    check(
        [function("x"), function("x")],
        expect![[r#"
        1: x -> x.1
        module "left+right":

        sdfg "x" -> ():

        sdfg "x.1" -> ():
    "#]],
    );
    check(
        [global("x", Type::BYTE, PRIVATE), function("x")],
        expect![[r#"
        0: x -> x.1
        module "left+right":
          "x.1": i8 private

        sdfg "x" -> ():
    "#]],
    );
    check(
        [global("x", Type::BYTE, PRIVATE), constant("x", Constant::int(8, 1))],
        expect![[r#"
        1: x -> x.1
        module "left+right":
          "x": i8 private
          "x.1": i8 specialisation 7 = 1
    "#]],
    );
}

#[test]
fn of_two_specialisation_constants_the_first_default_stays() {
    check(
        [constant("x", Constant::int(8, 1)), constant("y", Constant::int(8, 2))],
        expect![[r#"
        module "left+right":
          "x": i8 specialisation 7 = 1
    "#]],
    );
}

#[test]
fn one_identity_with_two_types_is_an_error_and_nothing_is_renamed() {
    check(
        [global("x", Type::BYTE, BOUND), global("x", Type::INDEX, BOUND)],
        expect!["`x` in `left` is i8, but `x` in `right` is i64, and both are set 2, binding 5"],
    );
    let built_in = |ty| global("x", ty, GlobalKind::BuiltIn("l1_bytes".into()));
    check(
        [built_in(Type::INDEX), built_in(Type::BYTE)],
        expect![
            "`x` in `left` is i64, but `x` in `right` is i8, and both are the built-in `l1_bytes`"
        ],
    );
    check(
        [constant("x", Constant::int(8, 1)), constant("y", Constant::int(16, 1))],
        expect![
            "`x` in `left` is i8, but `y` in `right` is i16, and both are specialisation constant 7"
        ],
    );
}

#[test]
fn an_invalid_input_is_named() {
    check(
        [function("x"), global("x", Type::Int(0), PRIVATE)],
        expect![
            "in `right`: the declaration of `x` is invalid: `i0` is no type: an integer has 1 to 128 bits"
        ],
    );
}
