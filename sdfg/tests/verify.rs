//! What the verifier refuses because code generation could not cope with it.

use docc_sdfg::*;
use expect_test::{Expect, expect};

fn ty(text: &str) -> Type {
    parse::ty(text).unwrap()
}

fn zero(text: &str) -> Operand {
    Operand::Constant(Constant::Zero(ty(text)))
}

/// Changes an SDFG whose only container is the pointer `x`.
type Change<'a> = &'a dyn Fn(&mut Sdfg);

fn changed(change: impl FnOnce(&mut Sdfg)) -> Sdfg {
    let mut sdfg = Sdfg::new("f");
    sdfg.add_container("x", Type::Pointer, Storage::Argument);
    change(&mut sdfg);
    sdfg
}

fn report<E: ToString>(verdicts: impl IntoIterator<Item = Result<(), E>>, expected: Expect) {
    let line = |verdict: Result<(), E>| verdict.map_or_else(|e| e.to_string(), |()| "ok".into());
    expected.assert_eq(&verdicts.into_iter().map(|one| line(one) + "\n").collect::<String>());
}

fn check(changes: &[Change], expected: Expect) {
    report(changes.iter().map(|change| verify(&changed(change))), expected);
}

/// Adds an operation. An empty `output` is none.
fn add(sdfg: &mut Sdfg, kind: OperationKind, inputs: Vec<Operand>, output: &str) {
    let output = (!output.is_empty()).then(|| Place::Scalar(sdfg.add_variable("", ty(output))));
    sdfg.body.push(Operation::new(kind, inputs, output).into());
}

fn consume(sdfg: &mut Sdfg, input: Operand) {
    add(sdfg, OperationKind::Library(LibraryNode::plain("use")), vec![input], "");
}

fn element(of: &str) -> Memlet {
    Memlet::plain(ContainerId::from_u32(0), 0.into(), ty(of))
}

#[test]
fn types_and_constants() {
    let of = |ty: Type| verify(&changed(|sdfg| _ = sdfg.add_variable("", ty)));
    let types = [
        Type::Int(0),
        Type::Int(u32::MAX),
        Type::BYTE.vector(0),
        ty("i8x2").vector(2),
        ty("{i8}").vector(2),
        Type::Array(Box::new(Type::Int(0)), 0),
        ty("[f64x64; 64]"),
        ty("i8x4294967295"),
        ty("[[{}; 18446744073709551615]; 2]"),
    ];
    report(
        types.map(of),
        expect![[r#"
        `i0` is no type: an integer has 1 to 128 bits
        `i4294967295` is no type: an integer has 1 to 128 bits
        `i8x0` is no type: a vector has one or more scalar lanes
        `i8x2x2` is no type: a vector has one or more scalar lanes
        `{i8}x2` is no type: a vector has one or more scalar lanes
        `i0` is no type: an integer has 1 to 128 bits
        ok
        a value of type i8x4294967295 exceeds the limit of 4096 scalars
        a value of type [[{}; 18446744073709551615]; 2] exceeds the limit of 4096 scalars
    "#]],
    );
    let constants = [
        Constant::Bits(Type::BOOL, 2),
        Constant::Bits(ty("f80"), 1 << 80),
        Constant::Bits(Type::Pointer, 0),
        Constant::Aggregate(ty("i8x2"), vec![Constant::int(8, 1)]),
        Constant::Aggregate(ty("{i8}"), vec![Constant::Bits(Type::BYTE, 256)]),
    ];
    let returning = |constant: Constant| {
        verify(&changed(|sdfg| {
            sdfg.results.push(constant.ty().clone());
            sdfg.body.push(Node::Return(vec![Operand::Constant(constant)]));
        }))
    };
    report(
        constants.map(returning),
        expect![[r#"
        a constant does not suit its type, i1
        a constant does not suit its type, f80
        a constant does not suit its type, ptr
        a constant does not suit its type, i8x2
        a constant does not suit its type, {i8}
    "#]],
    );
}

#[test]
fn storage() {
    let of = |storages: &[Storage]| {
        verify(&changed(|sdfg| {
            storages.iter().for_each(|one| _ = sdfg.add_container("a", Type::Pointer, one.clone()))
        }))
    };
    let stack = |bytes, align| Storage::Stack { bytes, align };
    let global = |symbol: &str| Storage::Global { symbol: symbol.into() };
    let verdicts = [
        of(&[stack(8, 0)]),
        of(&[stack(8, 1 << 31)]),
        of(&[stack(1 << 29, 8), stack(1 << 29, 8)]),
        of(&[stack(1 << 29, 8), stack(u64::MAX, 8)]),
        of(&[Storage::Heap { bytes: u64::MAX }]),
        of(&[global("")]),
        of(&[global("a\0b")]),
        of(&[global("llvm.used")]),
        of(&vec![Storage::Argument; 4096]),
    ];
    report(
        verdicts,
        expect![[r#"
            v1 must be aligned to a power of two (v1 is `a`)
            the alignment of `a` (v1) exceeds the limit of 1048576 bytes
            ok
            with `a` (v2), the stack exceeds the limit of 1073741824 bytes
            with `a` (v1), the heap exceeds the limit of 1099511627776 bytes
            "" cannot be a symbol: it is empty, has a NUL in it, or is reserved
            "a\0b" cannot be a symbol: it is empty, has a NUL in it, or is reserved
            "llvm.used" cannot be a symbol: it is empty, has a NUL in it, or is reserved
            the list of arguments exceeds the limit of 4096 scalars
        "#]],
    );
}

#[test]
fn tasklets() {
    use {CastOp::*, Tasklet::*};
    // Each with the types of its inputs and output: first some that it takes, then some not.
    let cases = [
        (Cast(ZExt), "i8x4 i32x4", "i8x4 i32x2, i8 i32x1, i8x1 i32, i32 i32"),
        (Cast(FpTrunc), "f128 f80", "f32 f64, f16 bf16, f64x2 f32"),
        (Cast(FpExt), "bf16 f32", "f64 f32, f64 f64"),
        (Cast(BitCast), "i1x8 i8", "i32 f64, ptr i64, i64 ptr, {i32} i32, {} {}, f80 i128"),
        (Math(MathFn::Sqrt), "f32x4 f32x4", "i32 i32, ptr ptr, {f32} {f32}"),
        (Math(MathFn::UMin), "i8 i8 i8", "f32 f32 f32, ptr ptr ptr, i8 i8"),
        (Compare(IntPredicate::Eq), "ptrx2 ptrx2 i1x2", "{i8} {i8} i1, i8x2 i8x2 i1, i8 i8 i1x2"),
        (CompareFloat(FloatPredicate::Olt), "f32 f32 i1", "f32x2 f32x2 i1x4, i8 i8 i1"),
        (Select, "i1 i8x2 i8x2 i8x2", "i1x4 i8x2 i8x2 i8x2, i1x1 i8 i8 i8"),
        (Broadcast, "i8 i8x2", "i8 i8, i8x2 i8x2"),
        (ExtractLane, "f32x2 i8 f32", "f32 i8 f32, f32x2 i8x2 f32"),
        (InsertLane, "f32x2 f32 i8 f32x2", "f32 f32 i8 f32, f32x2 f32 i8x2 f32x2"),
        (
            Shuffle(vec![Some(3), None]),
            "i8x2 i8x2 i8x2",
            "i8x1 i8x1 i8x2, i8 i8 i8x2, i8x2 i8x2 i8x3",
        ),
        (ExtractField(1), "[i8;2] i8", "[i8;1] i8, i8x2 i8"),
    ];
    for (tasklet, good, bad) in cases {
        let verdict = |types: &str| {
            let (inputs, output) = types.rsplit_once(' ').unwrap();
            let (kind, inputs) = (OperationKind::Tasklet(tasklet.clone()), inputs.split(' '));
            verify(&changed(|sdfg| add(sdfg, kind, inputs.map(zero).collect(), output)))
        };
        assert_eq!(verdict(good), Ok(()));
        for types in bad.split(", ") {
            assert!(
                matches!(verdict(types), Err(VerifyError::BadOperation(_))),
                "{tasklet} {types}"
            );
        }
    }
}

#[test]
fn only_what_a_correct_program_could_hold_is_past_a_limit() {
    let maximum = |of: &str| {
        let kind = OperationKind::Tasklet(Tasklet::Math(MathFn::Maximum));
        verify(&changed(|sdfg| add(sdfg, kind, vec![zero(of), zero(of)], of)))
    };
    let verdicts = ["f64x2", "f80", "f128x2", "f32x8192", "i32"].map(maximum);
    let limited = verdicts.each_ref().map(|one| one.as_ref().is_err_and(|e| e.is_past_a_limit()));
    assert_eq!(limited, [false, true, true, true, false]);
    report(
        verdicts,
        expect![[r#"
        ok
        the type of `v1 = maximum(zero, zero)` exceeds the limit of 64 bits
        the type of `v1 = maximum(zero, zero)` exceeds the limit of 64 bits
        a value of type f32x8192 exceeds the limit of 4096 scalars
        `v1 = maximum(0, 0)` has the wrong number or types of edges
    "#]],
    );
}

#[test]
fn edges() {
    let x = || Expr::symbol(ContainerId::from_u32(0));
    let sum = |count, scale: i128| {
        Expr::from_terms(
            (1..=count).flat_map(|k| (x().minimum(&k.into()) * scale).terms().to_vec()),
        )
    };
    let strided = |sdfg: &mut Sdfg, index: Expr| {
        let mut memlet = element("i8");
        memlet.subset.dimensions.push(Dimension { stride: index.clone(), index });
        consume(sdfg, Operand::Memory(memlet))
    };
    let class = Some(AliasClass::from_u32(0));
    check(
        &[
            &|f| consume(f, Operand::Symbolic(x(), 0)),
            &|f| consume(f, Operand::Memory(Memlet { align: 3, ..element("i8") })),
            &|f| consume(f, Operand::Memory(Memlet { class, ..element("i8") })),
            &|f| consume(f, Operand::index(x().minimum(&(1 << 63).into()))),
            &|f| consume(f, Operand::index(sum(1000, 1))),
            &|f| strided(f, sum(50, 1)),
            &|f| strided(f, sum(2, i64::MAX.into())),
            &|f| {
                consume(f, zero("i8"));
                f.for_each_operation_mut(&mut |one| one.flags = Flags::from_bits_retain(1 << 15));
            },
            &|f| {
                let operation = Operation::store(element("i8"), zero("i8"));
                f.assumptions.push(Assumption::Invariant { when: Condition::TRUE, operation });
            },
        ],
        expect![[r#"
            `i0` is no type: an integer has 1 to 128 bits
            `use(v0[0]:i8)` (v0 is "x": ptr) is malformed: an alignment must be a power of two
            class0 is not below `next_class`, or is said to be disjoint from itself
            a coefficient of `min(9223372036854775808, v0)` does not fit in 64 bits
            an expression exceeds the limit of 4096 terms and atoms
            a subset exceeds the limit of 4096 terms and atoms
            a coefficient of `(9223372036854775807*min(1, v0) + 9223372036854775807*min(2, v0))*(9223372036854775807*min(1, v0) + 9223372036854775807*min(2, v0))` does not fit in 64 bits
            `use(0)` is malformed: it has an unknown flag
            `v0[0]:i8 = 0` (v0 is "x": ptr) is malformed: an operation of the guard must set a variable
        "#]],
    );
}

#[test]
fn calls() {
    let plain = || Call::plain("g", Effects::Unknown);
    let with = |position, name: &str, value| Call {
        attributes: vec![Attribute { position, name: name.into(), value }],
        ..plain()
    };
    let [first, second, third] = [0, 1, 2].map(AttributePosition::Argument);
    let calls = [
        Call { fixed_arguments: Some(2), ..with(second, "byval", AttributeValue::Type(ty("{}"))) },
        Call { fixed_arguments: Some(3), ..plain() },
        Call { callee: Callee::Indirect, ..plain() },
        Call::plain("", Effects::None),
        Call { convention: 83, ..plain() },
        with(third, "noundef", AttributeValue::Number(0)),
        with(AttributePosition::Result, "noundef", AttributeValue::Number(0)),
        with(first, "byval", AttributeValue::Type(Type::BYTE)),
        with(second, "byval", AttributeValue::Number(0)),
        with(second, "byval", AttributeValue::Type(ty("[i64; 1000000000]"))),
        with(second, "align", AttributeValue::Type(Type::BYTE)),
        with(second, "align", AttributeValue::Number(0)),
        with(first, "range", AttributeValue::Number(0)),
    ];
    let inputs = || vec![zero("i8"), zero("ptr")];
    let verdict = |call| verify(&changed(|f| add(f, OperationKind::Call(call), inputs(), "")));
    report(
        calls.map(verdict),
        expect![[r#"
            ok
            `call "g"(0, zero)` is malformed: 3 of its arguments are fixed, but it has 2
            `call(0, zero)` is malformed: its first input must be a pointer
            "" cannot be a symbol: it is empty, has a NUL in it, or is reserved
            `call "g"(0, zero)` is malformed: no call can have the convention 83
            `call "g"(0, zero)` is malformed: its attribute `noundef` is on an argument or a result that it does not have
            `call "g"(0, zero)` is malformed: its attribute `noundef` is on an argument or a result that it does not have
            `call "g"(0, zero)` is malformed: its attribute `byval` cannot have that value there
            `call "g"(0, zero)` is malformed: its attribute `byval` cannot have that value there
            an object of type [i64; 1000000000] exceeds the limit of 1073741824 bytes
            `call "g"(0, zero)` is malformed: its attribute `align` cannot have that value there
            `call "g"(0, zero)` is malformed: its attribute `align` cannot have that value there
            `call "g"(0, zero)` is malformed: its attribute `range` cannot have that value there
        "#]],
    );
}

#[test]
fn atomics() {
    use Ordering::*;
    let at = |of: &str, ordering| Memlet { ordering: Some(ordering), ..element(of) };
    let update = |f: &mut Sdfg, name: &str, memlet: Memlet, by: &str| {
        let inputs = vec![Operand::Memory(memlet), zero(by)];
        add(f, OperationKind::Atomic(Atomic::Update(name.into())), inputs, by)
    };
    let exchange = |f: &mut Sdfg, of: &str, on_failure, output: &str| {
        let kind = OperationKind::Atomic(Atomic::CompareExchange { on_failure, weak: false });
        add(f, kind, vec![Operand::Memory(at(of, AcquireRelease)), zero(of), zero(of)], output)
    };
    let fence = |f: &mut Sdfg, ordering, output: &str| {
        add(f, OperationKind::Atomic(Atomic::Fence(ordering)), Vec::new(), output)
    };
    check(
        &[
            &|f| update(f, "xchg", at("ptr", Release), "ptr"),
            &|f| update(f, "add", at("f32", Relaxed), "f32"),
            &|f| update(f, "add", at("i32", Relaxed), "i8"),
            &|f| update(f, "add", at("i32", Unordered), "i32"),
            &|f| update(f, "add", at("i24", Relaxed), "i24"),
            &|f| exchange(f, "i8", Acquire, "{i8, i1}"),
            &|f| exchange(f, "i8", Release, "{i8, i1}"),
            &|f| exchange(f, "i8", Acquire, "i8"),
            &|f| exchange(f, "f32", Acquire, ""),
            &|f| fence(f, Relaxed, ""),
            &|f| fence(f, Acquire, "i8"),
            &|f| consume(f, Operand::Memory(at("i8", Release))),
            &|f| f.body.push(Operation::store(at("i8", Acquire), zero("i8")).into()),
        ],
        expect![[r#"
            ok
            `v1 = atomic add(relaxed v0[0]:f32, zero)` (v0 is "x": ptr) is malformed: its type has no such update
            `v1 = atomic add(relaxed v0[0]:i32, 0)` (v0 is "x": ptr) is malformed: an update takes one value and gives one, of its memlet's type
            `v1 = atomic add(unordered v0[0]:i32, 0)` (v0 is "x": ptr) is malformed: its first input must be a memlet that is relaxed or stronger
            `v1 = atomic add(relaxed v0[0]:i24, 0)` (v0 is "x": ptr) is malformed: an atomic access moves a scalar of 1, 2, 4, 8 or 16 bytes
            ok
            `v1 = atomic exchange(acquirerelease v0[0]:i8, 0, 0)` (v0 is "x": ptr) is malformed: on failure it can neither release nor be unordered
            `v1 = atomic exchange(acquirerelease v0[0]:i8, 0, 0)` (v0 is "x": ptr) is malformed: it gives the old value and a flag
            `atomic exchange(acquirerelease v0[0]:f32, zero, zero)` (v0 is "x": ptr) is malformed: it takes two integers or two pointers
            `fence relaxed` is malformed: a fence must acquire or release
            `v1 = fence acquire` is malformed: a fence has no edges
            `use(release v0[0]:i8)` (v0 is "x": ptr) is malformed: a load cannot release
            `acquire v0[0]:i8 = 0` (v0 is "x": ptr) is malformed: a store cannot acquire
        "#]],
    );
}

#[test]
fn reductions() {
    let [counter, sum, real, lanes] = [1, 2, 3, 4].map(ContainerId::from_u32);
    let fold = |variable, reducer| Reduction::Fold { variable, reducer };
    let lists = [
        vec![fold(real, Reducer::FMax), Reduction::Latest { variable: lanes, stamp: sum }],
        vec![fold(real, Reducer::Add)],
        vec![fold(sum, Reducer::FAdd)],
        vec![fold(lanes, Reducer::Mul)],
        vec![fold(counter, Reducer::Add)],
        vec![fold(sum, Reducer::Add), fold(sum, Reducer::Mul)],
        vec![Reduction::Latest { variable: sum, stamp: real }],
    ];
    let verdict = |reductions| {
        verify(&changed(|sdfg| {
            for (name, of) in [("i", "i64"), ("sum", "i64"), ("real", "f64"), ("lanes", "i8x4")] {
                sdfg.add_variable(name, ty(of));
            }
            let kind = LoopKind::Reduce(reductions, Schedule::sequential());
            sdfg.body.push(Loop { kind, ..Loop::new(counter, 0.into(), 9.into(), vec![]) }.into());
        }))
    };
    report(
        lists.map(verdict),
        expect![[r#"
            ok
            v3 must be an integer, for its reducer (v3 is `real`)
            v2 must be a floating-point number, for its reducer (v2 is `sum`)
            v4 must be an integer, for its reducer (v4 is `lanes`)
            v1 cannot be assigned here (v1 is `i`)
            v2 must be reduced only once by a loop (v2 is `sum`)
            v3 must be an index (v3 is `real`)
        "#]],
    );
}

#[test]
fn labels_classes_and_locations() {
    let (label, x) = (Label::from_u32(0), ContainerId::from_u32(0));
    let sequence = |body| Node::Sequence { label, body };
    let labelled = |f: &mut Sdfg, body| {
        f.add_label();
        f.body = body;
    };
    let edited = |from: &'static str, to: &'static str| {
        move |f: &mut Sdfg| {
            f.body.push(Node::when(Condition::Flag(x), Vec::new()));
            *f =
                serde_json::from_str(&serde_json::to_string(f).unwrap().replace(from, to)).unwrap();
        }
    };
    check(
        &[
            &|f| labelled(f, vec![sequence(vec![]), sequence(vec![])]),
            &|f| labelled(f, vec![sequence(vec![sequence(vec![])])]),
            &|f| f.body.push(sequence(vec![])),
            &edited(r#""next_label":0"#, r#""next_label":4294967295"#),
            &edited(r#""next_class":0"#, r#""next_class":4294967295"#),
            &edited(r#""Flag":0"#, r#""Flag":4294967295"#),
            &|f| {
                let class = f.add_class();
                f.disjoint_classes.insert(class, class);
            },
            &|f| f.distinct_objects.insert(x, x),
            &|f| {
                for _ in 0..MAX_DEPTH + 2 {
                    let function = SourceFunction { name: "g".into(), line: 1 };
                    let (directory, file, inlined_at) = (String::new(), String::new(), f.location);
                    let at = Location { directory, file, line: 1, column: 1, function, inlined_at };
                    f.location = Some(f.locations.push(at));
                }
            },
        ],
        expect![[r#"
            ok
            label0 is not below `next_label`, or is inside a node with the same label
            label0 is not below `next_label`, or is inside a node with the same label
            `next_label` exceeds the limit of 1073741824 labels
            `next_class` exceeds the limit of 1073741824 classes
            v4294967295 is not declared
            class0 is not below `next_class`, or is said to be disjoint from itself
            v0 is said to be distinct from itself (v0 is `x`)
            it is nested more than 200 levels deep
        "#]],
    );
    let views = [
        changed(|f| labelled(f, vec![Node::Continue(label)])),
        changed(|f| labelled(f, vec![sequence(vec![Node::Continue(label)])])),
        changed(|f| f.body.push(Node::Break(label))),
    ];
    report(
        views.iter().map(verify_view),
        expect![[r#"
        ok
        label0 cannot be jumped to from here
        label0 cannot be jumped to from here
    "#]],
    );
}

#[test]
fn modules() {
    let global = |of: &str, initial, is_constant| Module {
        globals: vec![Global {
            symbol: "g".into(),
            ty: ty(of),
            kind: GlobalKind::Private { initial, is_constant },
        }],
        ..Module::default()
    };
    let constant = |default| Module {
        spec_constants: vec![SpecConstant { symbol: "g".into(), id: 0, default }],
        ..Module::default()
    };
    let with = |mut module: Module, change: Change| {
        module.functions.push(changed(change));
        module
    };
    let calling = |module, call: Call, input: &str| {
        with(module, &|f| add(f, OperationKind::Call(call.clone()), vec![zero(input)], ""))
    };
    let store: Change = &|f| {
        let base = f.add_container("", Type::Pointer, Storage::Global { symbol: "g".into() });
        f.body.push(Operation::store(Memlet { base, ..element("i8") }, zero("i8")).into());
    };
    let own = || Call::plain("f", Effects::Unknown);
    let modules = [
        global("[i64; 134217728]", None, false),
        global("[{i8, i64}; 100000000]", None, false),
        global("i8", Some(Constant::int(16, 1)), false),
        global("i8", Some(Constant::Bits(Type::BYTE, 256)), false),
        constant(Constant::Zero(ty("f32x4"))),
        constant(Constant::Undefined(Type::BYTE)),
        constant(Constant::Bits(Type::BOOL, 2)),
        Sdfg::new("").into(),
        Sdfg::new("llvm.sqrt.f64").into(),
        Module { externals: ["f".into()].into(), ..Sdfg::new("f").into() },
        calling(Module::default(), own(), "ptr"),
        calling(Module::default(), own(), "i64"),
        calling(Module::default(), Call { fixed_arguments: Some(1), ..own() }, "ptr"),
        calling(Module::default(), Call { convention: 8, ..own() }, "ptr"),
        calling(global("i8", None, false), Call::plain("g", Effects::Unknown), "ptr"),
        with(global("i8", None, false), store),
        with(global("i8", None, true), store),
        with(constant(Constant::int(8, 1)), store),
    ];
    report(
        modules.iter().map(verify_module),
        expect![[r#"
        ok
        the declaration of `g` is invalid: an object of type [{i8, i64}; 100000000] exceeds the limit of 1073741824 bytes
        the value of `g` does not suit its type
        the value of `g` does not suit its type
        the specialisation constant `g` must be an integer or a floating-point number
        the specialisation constant `g` must be an integer or a floating-point number
        the value of `g` does not suit its type
        the declaration of `` is invalid: "" cannot be a symbol: it is empty, has a NUL in it, or is reserved
        the declaration of `llvm.sqrt.f64` is invalid: "llvm.sqrt.f64" cannot be a symbol: it is empty, has a NUL in it, or is reserved
        `f` is defined twice, or is both defined and external
        ok
        a call in `f` does not match `f`
        a call in `f` does not match `f`
        a call in `f` does not match `f`
        a call in `f` does not match `g`
        ok
        `f` writes to `g`, which is read-only
        `f` writes to `g`, which is read-only
    "#]],
    );
}

#[test]
fn an_inspection_only_looks() {
    let inspect = |sdfg: &mut Sdfg, fill: &dyn Fn(&mut Builder)| {
        let body = Builder::nodes(sdfg, fill);
        sdfg.assumptions.push(Assumption::Inspection { body });
    };
    let scratch = |sdfg: &mut Sdfg, bytes: Expr| {
        let storage = Storage::Scratch { bytes, is_shared: true };
        let array = sdfg.add_container("marks", Type::Pointer, storage);
        inspect(sdfg, &|b| b.store(Memlet::plain(array, 0.into(), Type::BYTE), zero("i8")));
    };
    check(
        &[
            &|f| {
                let found = f.add_variable("found", Type::BYTE);
                inspect(f, &|b| b.push(Operation::load(found, element("i8"))));
                f.assume(Reason::Independent, Condition::zero(found.into()));
                scratch(f, 1.into());
            },
            &|f| inspect(f, &|b| b.store(element("i8"), zero("i8"))),
            &|f| inspect(f, &|b| b.push(Node::Return(Vec::new()))),
            &|f| {
                let call = OperationKind::Call(Call::plain("puts", Effects::Unknown));
                inspect(f, &|b| b.push(Operation::new(call.clone(), Vec::new(), None)));
            },
            &|f| {
                let bytes = f.add_variable("later", Type::INDEX);
                scratch(f, bytes.into());
                let operation = Operation::load(bytes, element("i64"));
                f.assumptions.push(Assumption::Invariant { when: Condition::TRUE, operation });
            },
        ],
        expect![[r#"
            ok
            `v0[0]:i8 = 0` (v0 is "x": ptr) is malformed: an inspection must leave the program's memory as it is
            a return does not match the results, or is missing, or is inside a counted loop
            `call "puts"()` is malformed: an inspection must leave the program's memory as it is
            v1 is read before the body starts, but has no value by then (v1 is `later`)
        "#]],
    );
}
