//! Stored modules, as written and as people's editors save them.

use crate::LIBRARY;
use docc_sdfg::json::{self, ReadError};
use docc_sdfg::limits::MAX_JSON_BYTES;
use docc_sdfg::*;
use expect_test::expect;
use std::io::{self, Read};

fn library() -> Module {
    let address = |builder: &mut Builder, symbol: &str| {
        let storage = Storage::Global { symbol: symbol.into() };
        let base = builder.sdfg().add_container(symbol, Type::Pointer, storage);
        Memlet::plain(base, 0.into(), Type::INDEX)
    };
    let scale = Builder::function("scale", vec![Type::INDEX], |builder| {
        let inputs = vec![
            builder.argument("x", Type::INDEX).into(),
            Operand::Memory(address(builder, "factor")),
        ];
        let product = builder.compute(Type::INDEX, Tasklet::Binary(BinaryOp::Mul), inputs);
        builder.push(Node::Return(vec![product.into()]));
    });
    let report = Builder::function("report", Vec::new(), |builder| {
        let (lanes, total) = (address(builder, "lanes"), address(builder, "total"));
        let call = OperationKind::Call(Call::plain("scale", Effects::Unknown));
        let output = Some(Place::Memory(total.clone()));
        builder.push(Operation::new(call, vec![Operand::Memory(lanes)], output));
        let print = OperationKind::Library(printf::node("total %ld\n"));
        builder.push(Operation::new(print, vec![Operand::Memory(total)], None));
    });
    let pair = Type::Array(Box::new(Type::BYTE), 2);
    let initial =
        Constant::Aggregate(pair.clone(), vec![Constant::int(8, 1), Constant::int(8, -1)]);
    let global = |symbol: &str, ty, kind| Global { symbol: symbol.into(), ty, kind };
    let default = Constant::int(64, 8);
    Module {
        name: "library".into(),
        functions: vec![scale, report],
        globals: vec![
            global(
                "signs",
                pair,
                GlobalKind::Private { initial: Some(initial), is_constant: true },
            ),
            global("total", Type::INDEX, GlobalKind::Bound { set: 0, binding: 1 }),
            global("lanes", Type::INDEX, GlobalKind::BuiltIn("vector_bytes".into())),
        ],
        spec_constants: vec![SpecConstant { symbol: "factor".into(), id: 3, default }],
        externals: ["main".to_owned()].into(),
    }
}

/// Every later release must open this file.
#[test]
fn a_version_1_module_still_opens() {
    assert_eq!(json::read_module(LIBRARY).unwrap(), library());
}

#[test]
fn the_text_form_shows_every_declaration() {
    expect![[r#"
        module "library":
          "main": external
          "signs": [i8; 2] constant = <1, -1>
          "total": i64 set 0 binding 1
          "lanes": i64 built-in "vector_bytes"
          "factor": i64 specialisation 3 = 8

        sdfg "scale" -> (i64):
          v0: i64 argument "x"
          v1: ptr global "factor" "factor"
          v2 = mul(v0, v1[0]:i64)
          return(v2)

        sdfg "report" -> ():
          v0: ptr global "lanes" "lanes"
          v1: ptr global "total" "total"
          v1[0]:i64 = call "scale"(v0[0]:i64)
          printf(v1[0]:i64) {"format":"total %ld\n"}
    "#]]
    .assert_eq(&library().to_string());
}

fn open(bytes: &[u8]) -> Result<Module, String> {
    json::load(bytes).and_then(|text| json::read_module(&text)).map_err(|error| error.to_string())
}

#[test]
fn a_mark_and_windows_line_ends_change_nothing() {
    for text in [LIBRARY.into(), LIBRARY.replace("\"binding\"", "binding"), "{\"format\"; 1".into()]
    {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(open(saved.as_bytes()), open(text.as_bytes()));
    }
}

#[test]
fn an_editor_may_point_to_the_schema() {
    let pointing = LIBRARY.replacen('{', r#"{"$schema": "sdfg.v1.schema.json","#, 1);
    assert_eq!(json::read_module(&pointing).unwrap(), library());
}

#[test]
fn a_pair_may_be_written_in_either_order() {
    let stored =
        crate::HALVE.replace(r#""distinct_objects": []"#, r#""distinct_objects": [[1, 0]]"#);
    let [a, b] = [0, 1].map(ContainerId::from_u32);
    assert!(json::read(&stored).unwrap().distinct_objects.contains(a, b));
}

#[test]
fn each_flaw_is_named_with_its_position() {
    let edited = |from: &str, to: &str| LIBRARY.replacen(from, to, 1).into_bytes();
    let wide = |unit: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(unit).collect();
    let documents: [Vec<u8>; _] = [
        Vec::new(),
        b"[1, 2]".into(),
        b"null".into(),
        LIBRARY[..200].into(),
        format!("{LIBRARY}{{}}").into(),
        edited("\"location\"", "\"locaton\""),
        edited("\"is_constant\"", "\"\\u001b[2J\""),
        edited("\"set\": 0", "\"set\": 0, \"set\": 1"),
        edited("\"id\": 3", "\"id\": 4294967296"),
        edited("docc-sdfg-module", "dace"),
        b"\xef\xbb\xbf{\n  \"caf\xe9\": 1}".into(),
        format!("{{\n\"x\":\n  {}", "[".repeat(5000)).into(),
        wide(u16::to_le_bytes, "\u{feff}{}"),
        wide(u16::to_be_bytes, "\u{feff}{}"),
        wide(u16::to_le_bytes, LIBRARY),
        b"\xff\xfe\0\0{\0\0\0".into(),
    ];
    let problems = documents.map(|bytes| open(&bytes).unwrap_err() + "\n");
    expect![[r#"
        not valid SDFG JSON: EOF while parsing a value at line 1 column 0
        not valid SDFG JSON: invalid type: integer `1`, expected a string at line 1 column 2
        not valid SDFG JSON: invalid type: null, expected an object with a `format` and a `version` at line 1 column 4
        not valid SDFG JSON: EOF while parsing an object at line 12 column 2
        not valid SDFG JSON: trailing characters at line 343 column 1
        not valid SDFG JSON: unknown field `locaton`, expected one of `kind`, `inputs`, `output`, `flags`, `location` at line 87 column 25
        not valid SDFG JSON: unknown field `\u{1b}[2J`, expected `initial` or `is_constant` at line 298 column 23
        not valid SDFG JSON: duplicate field `set` at line 309 column 27
        not valid SDFG JSON: invalid value: integer `4294967296`, expected u32 at line 327 column 24
        this is `dace`, not `docc-sdfg` or `docc-sdfg-module`
        it is not valid UTF-8 at line 2 column 7
        it is nested more than 200 levels deep at line 3 column 1034
        it is in UTF-16; save it as UTF-8
        it is in UTF-16; save it as UTF-8
        it is in UTF-16; save it as UTF-8
        it is in UTF-32; save it as UTF-8
    "#]].assert_eq(&problems.concat());
    expect!["this is a module, where one SDFG is needed"]
        .assert_eq(&json::read(LIBRARY).unwrap_err().to_string());
}

#[test]
fn the_limit_on_size_is_exact_and_stops_the_reading() {
    let padded = |length| LIBRARY.as_bytes().chain(io::repeat(b' ')).take(length);
    assert_eq!(json::load(padded(MAX_JSON_BYTES as u64)).unwrap().len(), MAX_JSON_BYTES);
    let mut endless = padded(u64::MAX);
    expect!["it is larger than the limit of 64 MiB"]
        .assert_eq(&json::load(&mut endless).unwrap_err().to_string());
    assert_eq!(u64::MAX - endless.limit(), MAX_JSON_BYTES as u64 + 1);
    assert!(matches!(json::read(&" ".repeat(MAX_JSON_BYTES + 1)), Err(ReadError::TooLarge)));
}

/// Each way of nesting, `depth` levels deep.
fn nested(depth: usize) -> [Sdfg; 5] {
    fn wrap<T>(depth: usize, core: T, around: impl Fn(T) -> T) -> T {
        (0..depth).fold(core, |inner, _| around(inner))
    }
    let (base, flag) = (ContainerId::from_u32(3), Condition::Flag(ContainerId::from_u32(2)));
    let around = |body: Node| crate::generate::with_arguments("deep").around(vec![body]);
    let library = |payload, input| {
        let node = OperationKind::Library(LibraryNode { payload, ..LibraryNode::plain("x") });
        around(Operation::new(node, vec![input], None).into())
    };
    let index = wrap(depth, base.into(), |inner: Expr| inner.floor_div(&base.into()));
    let mut memlet = Memlet::plain(base, 0.into(), Type::BYTE);
    memlet.subset.dimensions.push(Dimension { index, stride: 1.into() });
    let ty = wrap(depth, Type::BYTE, |inner| Type::Struct { fields: vec![inner], packed: false });
    let branch = |inner| Node::when(flag.clone(), vec![inner]);
    [
        around(wrap(depth, Node::Block(Vec::new()), branch)),
        around(Node::when(wrap(depth, flag.clone(), |c| Condition::Not(c.into())), Vec::new())),
        library(().into(), Operand::Memory(memlet)),
        library(().into(), Operand::Constant(Constant::Zero(ty))),
        library(wrap(depth, ().into(), |inner| serde_json::json!([inner])), base.into()),
    ]
}

/// A compiler has 8 MiB of stack, and must keep most of it for itself.
#[test]
fn whatever_verifies_can_be_stored_and_no_depth_overflows_the_stack() {
    let bytes = if cfg!(debug_assertions) { 4 << 20 } else { 1 << 20 };
    std::thread::Builder::new().stack_size(bytes).spawn(check_depths).unwrap().join().unwrap();
}

fn check_depths() {
    for sdfg in nested(MAX_DEPTH) {
        assert!(sdfg.to_string().starts_with("sdfg"));
        let module = Module::from(sdfg);
        assert_eq!(json::read_module(&json::write_module(&module)).unwrap(), module);
    }
    // Around where each way, at five, three or one of JSON's levels, meets the count of brackets.
    for depth in [MAX_DEPTH + 1, 204, 340, 343, 1020, 1030] {
        for sdfg in nested(depth) {
            assert_eq!(verify(&sdfg), Err(VerifyError::TooDeep));
            let problem = json::read(&json::write(&sdfg)).unwrap_err().to_string();
            assert!(problem.starts_with("it is nested more than 200 levels deep"), "{problem}");
        }
    }
}
