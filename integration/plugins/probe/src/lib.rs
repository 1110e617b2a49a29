//! For tests only: uses what the examples leave out of the Rust API, and misuses it on request.

#![forbid(unsafe_code)]

mod faults;
mod functions;

use docc_plugin_api::sdfg::{Constant, FloatKind, Memlet, Operand, Place, Type};
use docc_plugin_api::serde_json::json;
use docc_plugin_api::{
    ANY_TARGET, Context, Dispatcher, Emitter, Flag, NodeKind, Outcome, Payload, Plugin,
    export_plugin,
};
use std::ffi::OsString;

export_plugin!(Plugin {
    register,
    lookup: functions::lookup,
    ..Plugin::new("probe", "1", "exercises the Rust API")
});

const SWITCH: Flag<bool> = Flag::switch("probe-switch", "a switch");
const INTEGER: Flag<Option<i64>> = Flag::integer("probe-integer", "an integer");
const REAL: Flag<Option<f64>> = Flag::real("probe-real", "a number");
const TEXT: Flag<Option<OsString>> = Flag::text("probe-text", "WORDS", "some text");
const CHOICE: Flag<Option<String>> = Flag::choice("probe-choice", &["left", "right"], "a side");

/// Passes its payload and the flags to the program's `show`, and yields what that returns.
const SHOW: &str = "probe.show";

fn register(context: &mut Context) -> Outcome {
    context.add_option(&SWITCH);
    context.add_option(&INTEGER);
    context.add_option(&REAL);
    context.add_option(&TEXT);
    context.add_option(&CHOICE);
    context.add_converting_serializer(SHOW, read_show, |node| {
        node.set(&node.get()["label"]);
        Ok(())
    });
    context.add_library_node_dispatcher(SHOW, ANY_TARGET, Dispatcher::emitting(emit_show));
    context.add_node_dispatcher(NodeKind::For, "probe", Dispatcher::emitting(announce_loop));
    faults::register(context);
    Ok(())
}

/// The stored form is a bare string.
fn read_show(node: &mut Payload) -> Outcome {
    if let Some(label) = node.get().as_str() {
        node.set(&json!({ "label": label }));
    }
    Ok(())
}

fn emit_show(emitter: &mut Emitter) -> Outcome {
    let edges = emitter.operation()?;
    let label = &edges.as_library_node().ok_or("no library node")?.payload["label"];
    let (switch, integer) = (emitter.option(&SWITCH), emitter.option(&INTEGER));
    let (text, choice) = (emitter.option(&TEXT), emitter.option(&CHOICE));
    let words = emitter.string(&format!("{label} {switch} {integer:?} {text:?} {choice:?}"));
    let real = emitter.option(&REAL).unwrap_or(-0.0).to_bits().into();
    let real =
        emitter.read(&Operand::Constant(Constant::Bits(Type::Float(FloatKind::Double), real)));
    let result = emitter.call("show", &Type::Int(32), &[words, real]);
    emitter.set_output(result);
    let array = edges.inputs[0].as_scalar().ok_or("its input is no container")?;
    emitter.write(&Place::Memory(Memlet::plain(array, 4.into(), Type::Int(32))), result);
    Ok(())
}

fn announce_loop(emitter: &mut Emitter) -> Outcome {
    let (begin, end) = emitter.bounds()?;
    emitter.call_void("announce", &[begin, end]);
    emitter.lower();
    Ok(())
}
