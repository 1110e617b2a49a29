//! The library nodes of an offloaded region. They call `runtime/stub/device.h`.

use docc_llvm::{IntPredicate, Linkage, Module, Ty, Value};
use docc_plugin::{
    ANY_TARGET, Context, Emitter, LibraryDispatcher, LibrarySerializer, Outcome, Registered,
};
use docc_sdfg::{LibraryNode, Operand, Operation, Place, Sdfg, Type};

/// `session = open(estimate..., range...)`, as the fields of those structs. A range's base is a memlet.
pub const OPEN: &str = "gpu.open";
/// `base on the device = copy_in(session, number of the range, the range)`.
pub const COPY_IN: &str = "gpu.copy_in";
/// `the range = copy_out(session, number of the range)`. It takes effect in the close.
pub const COPY_OUT: &str = "gpu.copy_out";
/// `memory on the device = scratch(session, bytes)`.
pub const SCRATCH: &str = "gpu.scratch";
/// `range of the host = fetch(session, memory on the device)`.
pub const FETCH: &str = "gpu.fetch";
/// `close(session, whether a maths function has failed)`.
pub const CLOSE: &str = "gpu.close";

const ESTIMATE_FIELDS: usize = 6;
const RANGE_FIELDS: usize = 7;
const ERRNO: &str = "a maths function would set errno";

type Emit = fn(&mut dyn Emitter, &Operation) -> Outcome;

/// Its code; what its inputs and output are, as in `kind`; and its dispatcher.
#[derive(Clone, Copy)]
pub struct Node(pub &'static str, pub &'static str, pub &'static str, pub Emit);

const NODES: [Node; 6] = [
    Node(OPEN, "", "p", open),
    Node(COPY_IN, "pnm", "p", copy_in),
    Node(COPY_OUT, "pn", "m", copy_out),
    Node(SCRATCH, "pn", "p", scratch),
    Node(FETCH, "pp", "m", fetch),
    Node(CLOSE, "pb", "", close),
];

pub fn register(context: &mut Context) -> Registered {
    NODES.into_iter().try_for_each(|node| node.register(context))
}

impl Node {
    pub fn register(self, context: &mut Context) -> Registered {
        context.library_serializers.add(self.0, Box::new(self))?;
        context.library_dispatchers.add((self.0.into(), ANY_TARGET.into()), Box::new(self))
    }
}

/// The unit's `struct docc_device_module`.
pub fn descriptor(module: Module) -> Value {
    module.declare_variable("docc.gpu.module", module.int(8))
}

/// Gives the descriptor its architectures and their code. `vendor` is as in `device.h`.
pub fn define_descriptor(vendor: i128, host: Module, codes: &[(String, Vec<u8>)]) {
    let (word, pointer) = (host.int(64), host.pointer());
    let entry = host.structure(&[pointer, pointer, word]);
    let describe = |(architecture, code): &(String, Vec<u8>)| {
        let bytes = host.add_bytes(code);
        // A driver reads an ELF header in place.
        bytes.set_alignment(8);
        entry.aggregate(&[host.add_string(architecture), bytes, word.int(code.len() as i128)])
    };
    let entries: Vec<Value> = codes.iter().map(describe).collect();
    let list = host
        .add_private_variable("docc.codes", entry.array(entries.len() as u64).aggregate(&entries));
    let fields = [word.int(vendor), word.int(codes.len() as i128), list, pointer.zero()];
    let whole = host.structure(&[word, word, pointer, pointer]).aggregate(&fields);
    descriptor(host).initialise(whole, Linkage::LLVMPrivateLinkage);
}

fn kind(ty: &Type) -> char {
    match *ty {
        Type::Pointer => 'p',
        Type::INDEX => 'n',
        Type::BOOL => 'b',
        _ => '?',
    }
}

impl LibrarySerializer for Node {
    fn read(&self, sdfg: &Sdfg, node: &Operation) -> Result<Option<serde_json::Value>, String> {
        let of_input = |input: &Operand| match input {
            Operand::Memory(_) => 'm',
            other => kind(&sdfg.operand_type(other)),
        };
        let of_output = |output: &Place| match output {
            Place::Memory(_) => 'm',
            Place::Scalar(id) => kind(sdfg.ty(*id)),
        };
        let ranges = node.inputs.len().saturating_sub(ESTIMATE_FIELDS) / RANGE_FIELDS;
        let of_open = "n".repeat(ESTIMATE_FIELDS) + &"mnnnnnn".repeat(ranges);
        let inputs = if self.0 == OPEN { &of_open } else { self.1 };
        let suits = node.inputs.iter().map(of_input).eq(inputs.chars())
            && node.output.iter().map(of_output).eq(self.2.chars());
        suits.then_some(None).ok_or("it has the wrong number or types of edges".into())
    }
}

impl LibraryDispatcher for Node {
    fn emit(&self, emitter: &mut dyn Emitter, _: &LibraryNode, edges: &Operation) -> Outcome {
        self.3(emitter, edges)
    }
}

/// With a memlet as its address.
pub fn values(emitter: &mut dyn Emitter, operands: &[Operand]) -> Vec<Value> {
    let value = |operand: &Operand| match operand {
        Operand::Memory(memlet) => emitter.address(memlet),
        other => emitter.read(other),
    };
    operands.iter().map(value).collect()
}

pub fn call(
    emitter: &dyn Emitter,
    name: &str,
    result: fn(Module) -> Ty,
    arguments: &[Value],
) -> Value {
    let builder = emitter.builder();
    builder.call_symbol(&format!("__docc_v1_device_{name}"), result(builder.module()), arguments)
}

pub fn yielding(emitter: &mut dyn Emitter, edges: &Operation, value: Value) -> Outcome {
    edges.output.iter().for_each(|place| emitter.write(place, value));
    Ok(())
}

fn open(emitter: &mut dyn Emitter, edges: &Operation) -> Outcome {
    let (fields, builder) = (values(emitter, &edges.inputs), emitter.builder());
    let module = builder.module();
    let in_memory = |fields: &[Value]| {
        let layout = module.structure(&fields.iter().map(|field| field.ty()).collect::<Vec<_>>());
        let slot = builder.stack_slot(layout);
        for (index, &field) in (0..).zip(fields) {
            builder.store(builder.field_address(layout, slot, index), field);
        }
        slot
    };
    let (estimate, ranges) = fields.split_at(ESTIMATE_FIELDS);
    let (count, slot) = (ranges.len() / RANGE_FIELDS, builder.stack_slot(module.pointer()));
    let (unit, count) = (descriptor(module), builder.index(count as i128));
    let arguments = [emitter.region(), unit, in_memory(ranges), count, in_memory(estimate), slot];
    emitter.refuse_for(call(emitter, "open", Module::pointer, &arguments))?;
    let session = emitter.builder().load(module.pointer(), slot);
    yielding(emitter, edges, session)
}

fn copy_in(emitter: &mut dyn Emitter, edges: &Operation) -> Outcome {
    let arguments = values(emitter, &edges.inputs[..2]);
    let address = call(emitter, "copy_in", Module::pointer, &arguments);
    yielding(emitter, edges, address)
}

fn copy_out(emitter: &mut dyn Emitter, edges: &Operation) -> Outcome {
    let arguments = values(emitter, &edges.inputs);
    call(emitter, "copy_out", Module::void, &arguments);
    Ok(())
}

fn scratch(emitter: &mut dyn Emitter, edges: &Operation) -> Outcome {
    let arguments = values(emitter, &edges.inputs);
    let address = call(emitter, "scratch", Module::pointer, &arguments);
    yielding(emitter, edges, address)
}

/// After a failure the values would be junk, on which the host must not act.
fn fetch(emitter: &mut dyn Emitter, edges: &Operation) -> Outcome {
    let (inputs, to) = (values(emitter, &edges.inputs), edges.written().expect("it was checked"));
    let arguments = [inputs[0], emitter.address(to), inputs[1], emitter.expr(&to.subset.bytes)];
    let (status, builder) =
        (call(emitter, "fetch", |module| module.int(32), &arguments), emitter.builder());
    let (failed, after) = (builder.add_block(), builder.add_block());
    builder.branch(
        builder.compare(IntPredicate::LLVMIntEQ, status, status.ty().zero()),
        failed,
        after,
    );
    builder.move_to(failed);
    let discard = builder.module().add_string("the device has failed");
    emitter.refuse_for(call(emitter, "close", Module::pointer, &[inputs[0], discard]))?;
    emitter.builder().unreachable();
    emitter.builder().move_to(after);
    Ok(())
}

fn close(emitter: &mut dyn Emitter, edges: &Operation) -> Outcome {
    let (inputs, builder) = (values(emitter, &edges.inputs), emitter.builder());
    let module = builder.module();
    let discard = builder.select(inputs[1], module.add_string(ERRNO), module.pointer().zero());
    emitter.refuse_for(call(emitter, "close", Module::pointer, &[inputs[0], discard]))
}
