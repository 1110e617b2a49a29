//! Data transfers, as library nodes:
//!
//! ```text
//! device = scratchpad.copy_in(host[begin; bytes])    payload: {"is_written": true}
//! host[begin; bytes] = scratchpad.copy_out(device)
//! scratchpad.release(device)
//! ```

use crate::NAME;
use docc_plugin_api::sdfg::{
    Builder, ContainerId, Effects, Extent, LibraryNode, Memlet, Operand, Operation, OperationKind,
    Place, Subset, Type,
};
use docc_plugin_api::serde_json::{Value, json};
use docc_plugin_api::{ANY_TARGET, Context, Dispatcher, Emitter, Outcome, Payload, Rewrite};

const COPY_IN: &str = "scratchpad.copy_in";
const COPY_OUT: &str = "scratchpad.copy_out";
const RELEASE: &str = "scratchpad.release";
const IS_WRITTEN: &str = "is_written";

pub fn register(context: &mut Context) {
    context.add_library_node_serializer(COPY_IN, read_copy_in);
    context.add_library_node_serializer(COPY_OUT, read_copy_out);
    context.add_library_node_serializer(RELEASE, read_release);
    let nothing = Dispatcher::rewriting(remove);
    for (code, on_device, elsewhere) in [
        (COPY_IN, Dispatcher::emitting(emit_copy_in), Dispatcher::emitting(emit_host_address)),
        (COPY_OUT, Dispatcher::emitting(emit_copy_out), nothing),
        (RELEASE, Dispatcher::emitting(emit_release), nothing),
    ] {
        context.add_library_node_dispatcher(code, NAME, on_device);
        context.add_library_node_dispatcher(code, ANY_TARGET, elsewhere);
    }
}

/// The device's copy of a range of the host's memory.
pub struct Buffer {
    pub host: Extent,
    /// The address of the copy's first byte.
    pub device: ContainerId,
    is_written: bool,
}

impl Buffer {
    pub fn copy_in(builder: &mut Builder, host: Extent, is_written: bool) -> Buffer {
        let device = builder.sdfg().add_variable("device", Type::Pointer);
        let (payload, input) = (json!({ IS_WRITTEN: is_written }), Operand::Memory(range(&host)));
        builder.push(node(COPY_IN, payload, input, Some(Place::Scalar(device))));
        Buffer { host, device, is_written }
    }

    pub fn copy_out_and_release(self, builder: &mut Builder) {
        if self.is_written {
            let output = Place::Memory(range(&self.host));
            builder.push(node(COPY_OUT, Value::Null, self.device.into(), Some(output)));
        }
        builder.push(node(RELEASE, Value::Null, self.device.into(), None));
    }
}

fn range(Extent { base, begin, end }: &Extent) -> Memlet {
    let subset = Subset::flat(begin.clone(), end - begin);
    Memlet { subset, ..Memlet::plain(*base, 0.into(), Type::BYTE) }
}

/// No memlet shows what these do to the device's memory, so docc must not move or drop them.
fn node(code: &str, payload: Value, input: Operand, output: Option<Place>) -> Operation {
    let node = LibraryNode { code: code.into(), payload, effects: Effects::Unknown };
    Operation::new(OperationKind::Library(node), vec![input], output)
}

fn check(node: &Payload, has_its_edges: bool, edges: &str) -> Outcome {
    match (has_its_edges, node.operation().effects()) {
        (true, Effects::Unknown) => Ok(()),
        (true, _) => Err("its effects must be `Unknown`".into()),
        (false, _) => Err(format!("it needs {edges}").into()),
    }
}

fn takes_a_pointer(node: &Payload) -> bool {
    node.operation().inputs.iter().map(|input| node.sdfg().operand_type(input)).eq([Type::Pointer])
}

fn read_copy_in(node: &mut Payload) -> Outcome {
    let edges = node.operation();
    let sets_a_pointer = edges.assigned().is_some_and(|id| *node.sdfg().ty(id) == Type::Pointer);
    let fits = sets_a_pointer && matches!(edges.inputs[..], [Operand::Memory(_)]);
    check(node, fits, "one input memlet, and a pointer variable as its output")?;
    match node.get() {
        // The safe choice for an author who has not said.
        Value::Null => node.set(&json!({ IS_WRITTEN: true })),
        payload if payload[IS_WRITTEN].is_boolean() => {}
        _ => return Err(format!("its payload must set `{IS_WRITTEN}` to true or false").into()),
    }
    Ok(())
}

fn read_copy_out(node: &mut Payload) -> Outcome {
    let fits = takes_a_pointer(node) && node.operation().written().is_some();
    check(node, fits, "one input pointer and an output memlet")
}

fn read_release(node: &mut Payload) -> Outcome {
    let fits = takes_a_pointer(node) && node.operation().output.is_none();
    check(node, fits, "one input pointer and no output")
}

fn emit_copy_in(emitter: &mut Emitter) -> Outcome {
    let edges = emitter.operation()?;
    let range = edges.loaded().next().ok_or("it has no input memlet")?;
    let is_written = edges.as_library_node().is_some_and(|node| node.payload[IS_WRITTEN] == true);
    let (host, bytes) = (emitter.input_address(0), emitter.index(&range.subset.bytes));
    let is_written = emitter.index(i128::from(is_written));
    let device = emitter.call("scratchpad_copy_in", &Type::Pointer, &[host, bytes, is_written]);
    emitter.set_output(device);
    Ok(())
}

fn emit_copy_out(emitter: &mut Emitter) -> Outcome {
    let range = emitter.operation()?.written().ok_or("it has no output memlet")?;
    let arguments =
        [emitter.output_address(), emitter.input(0), emitter.index(&range.subset.bytes)];
    emitter.call_void("scratchpad_copy_out", &arguments);
    Ok(())
}

fn emit_release(emitter: &mut Emitter) -> Outcome {
    let device = emitter.input(0);
    emitter.call_void("scratchpad_release", &[device]);
    Ok(())
}

/// Under other targets kernels run on the host, so an array can stand for its own copy.
fn emit_host_address(emitter: &mut Emitter) -> Outcome {
    let host = emitter.input_address(0);
    emitter.set_output(host);
    Ok(())
}

fn remove(rewrite: &mut Rewrite) -> Outcome {
    rewrite.replace_with(|_| {});
    Ok(())
}
