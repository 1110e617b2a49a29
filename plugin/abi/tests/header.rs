//! The structs and constants here are those of `plugin.h`, as a C compiler lays it out.

use docc_plugin_abi::*;
use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};

const HEADER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../include/docc/plugin.h");

/// C expressions, each with the value that it must have.
type Claims = Vec<(String, usize)>;

fn size_of_field<Struct, Field>(_: fn(&Struct) -> &Field) -> usize {
    size_of::<Field>()
}

/// The pattern makes sure that no field is left out.
macro_rules! layout {
    ($claims:ident, $rust:ty, $c:literal: $($field:ident)*) => {{
        type Struct = $rust;
        let _ = |Struct { $($field: _),* }: Struct| ();
        $claims.push((format!("sizeof({})", $c), size_of::<Struct>()));
        $claims.push((format!("_Alignof({})", $c), align_of::<Struct>()));
        $(
            let (field, size) = (stringify!($field), size_of_field(|all: &Struct| &all.$field));
            $claims.push((format!("offsetof({}, {field})", $c), offset_of!(Struct, $field)));
            $claims.push((format!("sizeof((({} *)0)->{field})", $c), size));
        )*
    }};
}

macro_rules! constants {
    ($claims:ident: $($name:ident)*) => {
        $($claims.push((format!("DOCC_{}", stringify!($name)), $name as usize));)*
    };
}

fn claims() -> Claims {
    let mut all = Claims::new();
    constants!(all: ABI_VERSION NODE_BLOCK NODE_FOR NODE_IF_ELSE NODE_WHILE NODE_SEQUENCE);
    constants!(all: OPTION_SWITCH OPTION_INTEGER OPTION_REAL OPTION_TEXT OPTION_CHOICE);
    all.push((format!("__builtin_strcmp(DOCC_ANY_TARGET, {ANY_TARGET:?})"), 0));
    all.push(("sizeof(docc_value)".into(), size_of::<Value>()));
    layout!(all, Callback<Nest>, "docc_nest_callback": function data);
    layout!(all, Plugin, "docc_plugin": abi_version llvm_major name version description
        register_plugin_callback sdfg_lookup reserved);
    layout!(all, Call, "docc_call": target fail option integer_option real_option reserved);
    layout!(all, Dispatcher, "docc_dispatcher": rewrite emit);
    layout!(all, Context, "docc_context": call add_library_node_serializer
        add_library_node_dispatcher add_map_dispatcher add_reduce_dispatcher add_node_dispatcher
        add_scheduler add_target add_tile_target add_option);
    layout!(all, Lookup, "docc_lookup": call name signature answer);
    layout!(all, Payload, "docc_payload": call sdfg payload set_payload);
    layout!(all, Rewrite, "docc_rewrite": call sdfg replace);
    layout!(all, Outlined, "docc_outlined": function context context_bytes);
    layout!(all, Emitter, "docc_emitter": call sdfg begin end workers worker read write input
        input_address set_output output_address string call_function lower iterate outline
        llvm_builder to_llvm from_llvm);
    layout!(all, Machine, "docc_machine": vector_bytes vector_registers l1_bytes l2_bytes);
    layout!(all, Extent, "docc_extent": begin end base is_read is_written is_conditional);
    layout!(all, Nest, "docc_nest": call sdfg root machine is_tuned replace improved decline
        extents);
    layout!(all, Product, "docc_product": lane_bytes accumulators row_bytes column_bytes);
    layout!(all, Blocking, "docc_blocking": lanes register_rows register_vectors block_rows
        block_depth tile_rows tile_columns);
    layout!(all, Tiling, "docc_tiling": call machine product blocking);
    all
}

/// Fails with the compiler's diagnostics.
fn compile(claims: &Claims) -> Result<(), String> {
    let mut compiler = Command::new("clang-22")
        .args(["-fsyntax-only", "-include", HEADER, "-x", "c", "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("clang-22 is installed");
    let assertion =
        |(expression, value): &_| format!("_Static_assert({expression} == {value}, \"\");\n");
    let source: String = claims.iter().map(assertion).collect();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = compiler.wait_with_output().unwrap();
    output.status.success().then_some(()).ok_or(String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn layouts_and_constants_match() {
    compile(&claims()).unwrap_or_else(|diagnostics| panic!("{diagnostics}"));
    let refusal = compile(&vec![("sizeof(docc_plugin)".into(), 120)]).unwrap_err();
    assert!(refusal.contains("static assertion failed"), "{refusal}");
}

#[test]
fn nothing_in_the_header_is_left_out() {
    let claimed: Vec<String> = claims().into_iter().map(|(expression, _)| expression).collect();
    let header = std::fs::read_to_string(HEADER).unwrap();
    let name_in = |line: &str| match line
        .split([' ', ','])
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()[..]
    {
        ["typedef", "struct", name, "{"] | ["struct", name, "{"] => Some(format!("sizeof({name})")),
        [name, ..] if name.starts_with("DOCC_") && !name.contains('(') => Some(name.into()),
        _ => None,
    };
    let declared: Vec<String> = header.lines().filter_map(name_in).collect();
    assert!(declared.len() >= 25, "{declared:?}");
    declared.iter().for_each(|name| assert!(claimed.contains(name), "{name} is not checked"));
}

#[test]
fn the_descriptor_never_changes_size() {
    assert_eq!((size_of::<Plugin>(), offset_of!(Plugin, abi_version)), (128, 0));
}
