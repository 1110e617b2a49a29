//! The library node that runs a program on the card.

use super::program::{self, Program};
use crate::device::nodes::node;
use crate::device::session::{call, define_descriptor, descriptor, values};
use docc_llvm::{Module, Opcode, Value};
use docc_plugin::{
    ANY_TARGET, Context, Emitter, LibraryDispatcher, LibrarySerializer, Outcome, Registered,
};
use docc_sdfg::{
    Builder, ContainerId, Expr, LibraryNode, Operand, Operation, OperationKind, Sdfg, Type,
};

/// `launch(session, blocks, argument...)`, with the program's text as its payload.
const LAUNCH: &str = "tenstorrent.launch";
/// `DOCC_TENSTORRENT` in `runtime/stub/device.h`.
const VENDOR: i128 = 3;
/// It divides evenly among the 56 or the 64 cores of a Wormhole.
const MAX_BLOCKS: i128 = 448;
const _: () = assert!(MAX_BLOCKS <= crate::device::reduce::MAX_BLOCKS);

/// The first arguments of every program, as `library/pages.h` has them.
pub struct Pages {
    pub points: Expr,
    pub width: Expr,
    pub length: Expr,
}

pub const FIRST_OWN_ARGUMENT: usize = 3;

/// Adds a launch, and returns how many blocks it has.
pub fn add(
    builder: &mut Builder,
    session: ContainerId,
    program: &Program,
    Pages { points, width, length }: Pages,
    own: impl IntoIterator<Item = Operand>,
) -> Expr {
    let blocks = builder.define("blocks", points.ceil_div(&length).minimum(&MAX_BLOCKS.into()));
    let counts = [blocks.clone(), points, width, length].map(Operand::index);
    let mut launch =
        node(LAUNCH, [session.into()].into_iter().chain(counts).chain(own).collect(), None);
    if let OperationKind::Library(node) = &mut launch.kind {
        node.payload = program.text().into();
    }
    builder.push(launch);
    blocks
}

pub fn register(context: &mut Context) -> Registered {
    context.library_serializers.add(LAUNCH, Box::new(Launch))?;
    context.library_dispatchers.add((LAUNCH.into(), ANY_TARGET.into()), Box::new(Launch))
}

struct Launch;

impl LibrarySerializer for Launch {
    fn read(&self, sdfg: &Sdfg, node: &Operation) -> Result<Option<serde_json::Value>, String> {
        let types: Vec<Type> = node.inputs.iter().map(|input| sdfg.operand_type(input)).collect();
        let is_word = |ty: &Type| ty.lane() == ty && ty.bytes().is_some_and(|bytes| bytes <= 8);
        let text = node.as_library_node().and_then(|node| node.payload.as_str());
        let suits = types.starts_with(&[Type::Pointer, Type::INDEX])
            && types.iter().all(is_word)
            && node.output.is_none()
            && text.is_some_and(|text| !text.contains('\0'));
        suits.then_some(None).ok_or("it takes a program's text, a session and numbers".into())
    }
}

impl LibraryDispatcher for Launch {
    fn emit(&self, emitter: &mut dyn Emitter, node: &LibraryNode, edges: &Operation) -> Outcome {
        let (inputs, builder) = (values(emitter, &edges.inputs), emitter.builder());
        let module = builder.module();
        if descriptor(module).is_declaration() {
            define_descriptor(VENDOR, module, &[("wormhole".into(), program::library().into())]);
        }
        let words: Vec<Value> = inputs[2..].iter().map(|&value| word(builder, value)).collect();
        let arguments = builder.stack_slot(module.int(64).array(words.len() as u64));
        for (position, &word) in (0..).zip(&words) {
            builder.store(builder.offset_in_bounds(arguments, builder.index(8 * position)), word);
        }
        let fuses = u8::from(crate::device::host_fuses(module, builder.block().function()));
        let text = node.payload.as_str().expect("it was checked");
        let text = module.add_string(&format!("{text}// define DOCC_HOST_FUSES {fuses}\n"));
        let [one, bytes] = [1, 8 * words.len() as i128].map(|number| builder.index(number));
        let all = [inputs[0], text, inputs[1], one, one, one, arguments, bytes];
        call(emitter, "launch", Module::void, &all);
        Ok(())
    }
}

/// Its bits, zero-extended. A kernel may be passed a variable that was never set.
fn word(builder: &docc_llvm::Builder, value: Value) -> Value {
    let (module, ty, value) = (builder.module(), value.ty(), builder.freeze(value));
    let bits = match ty.int_bits() {
        Some(_) => value,
        None if ty.is_pointer() => builder.cast(Opcode::LLVMPtrToInt, value, module.int(64)),
        None => {
            builder.cast(Opcode::LLVMBitCast, value, module.int(8 * module.store_bytes(ty) as u32))
        }
    };
    builder.cast(Opcode::LLVMZExt, bits, module.int(64))
}
