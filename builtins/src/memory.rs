//! The library nodes that copy, fill and prefetch ranges of memory.

use docc_llvm::{Attribute, AttributeData, AttributeSlot};
use docc_plugin::{
    ANY_TARGET, Context, EmitError, Emitted, Emitter, LibraryDispatcher, LibrarySerializer, Plugin,
};
use docc_sdfg::{LibraryNode, Memlet, Operand, Operation};

pub const PLUGIN: Plugin =
    Plugin { name: "memory", description: "memcpy, memmove and memset", register };

/// Fetches its output memlet into the cache, ready to be written, and changes nothing.
pub const PREFETCH: &str = "memory.prefetch";

fn register(context: &mut Context) {
    context.library_serializers.add(PREFETCH, Box::new(Prefetch));
    context.library_dispatchers.add((PREFETCH.into(), ANY_TARGET.into()), Box::new(Prefetch));
    for code in [LibraryNode::COPY, LibraryNode::FILL] {
        context.library_serializers.add(code, Box::new(MemoryNode));
        context.library_dispatchers.add((code.into(), ANY_TARGET.into()), Box::new(MemoryNode));
    }
}

struct Prefetch;

fn prefetched(edges: &Operation) -> Result<&Memlet, String> {
    edges.written().ok_or("it needs an output memlet".into())
}

impl LibrarySerializer for Prefetch {
    fn check(&self, _: &LibraryNode, edges: &Operation) -> Result<(), String> {
        prefetched(edges).map(drop)
    }
}

impl LibraryDispatcher for Prefetch {
    fn emit(&self, emitter: &mut dyn Emitter, _: &LibraryNode, edges: &Operation) -> Emitted {
        let address = emitter.address(prefetched(edges).map_err(EmitError)?);
        let [for_writing, nearest_cache, data] =
            [1, 3, 1].map(|value| emitter.builder().module().int(32).int(value));
        emitter.builder().call_intrinsic("prefetch", &[address, for_writing, nearest_cache, data]);
        Ok(())
    }
}

struct MemoryNode;

fn ends<'a>(node: &LibraryNode, edges: &'a Operation) -> Result<(&'a Operand, &'a Memlet), String> {
    match (edges.inputs.as_slice(), edges.written(), node.code == LibraryNode::COPY) {
        ([from @ Operand::Memory(source)], Some(to), true)
            if source.subset.bytes == to.subset.bytes =>
        {
            Ok((from, to))
        }
        (_, _, true) => Err("it needs one input memlet and one output memlet, of one size".into()),
        ([byte @ (Operand::Scalar(_) | Operand::Constant(_))], Some(to), false) => Ok((byte, to)),
        (_, _, false) => Err("it needs one input byte and one output memlet".into()),
    }
}

impl LibrarySerializer for MemoryNode {
    fn check(&self, node: &LibraryNode, edges: &Operation) -> Result<(), String> {
        ends(node, edges).map(drop)
    }
}

impl LibraryDispatcher for MemoryNode {
    fn emit(&self, emitter: &mut dyn Emitter, node: &LibraryNode, edges: &Operation) -> Emitted {
        let (from, to) = ends(node, edges).map_err(EmitError)?;
        let (target, bytes) = (emitter.address(to), emitter.expr(&to.subset.bytes));
        let module = emitter.builder().module();
        let (source, intrinsic) = match from {
            Operand::Memory(memlet) => (
                emitter.address(memlet),
                module.intrinsic("memmove", &[target.ty(), target.ty(), bytes.ty()]),
            ),
            byte => (emitter.read(byte), module.intrinsic("memset", &[target.ty(), bytes.ty()])),
        };
        let is_volatile = module.int(1).zero();
        let call =
            emitter.builder().call_function(intrinsic, &[target, source, bytes, is_volatile]);
        for (position, memlet) in (0..).zip([to].into_iter().chain(edges.loaded())) {
            let align = Attribute {
                name: "align".into(),
                data: AttributeData::Number(memlet.align.into()),
            };
            call.add_call_attribute(AttributeSlot::Argument(position), &align);
        }
        Ok(())
    }
}
