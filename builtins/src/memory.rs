//! The library nodes that copy, fill and prefetch ranges of memory.

use docc_llvm::{Attribute, AttributeData, AttributeSlot};
use docc_plugin::{
    ANY_TARGET, Context, Emitter, Failure, LibraryDispatcher, LibrarySerializer, Outcome, Plugin,
    Registered,
};
use docc_sdfg::{LibraryNode, Memlet, Operand, Operation, Sdfg, Type};
use serde_json::Value;

pub const PLUGIN: Plugin =
    Plugin { name: "memory", description: "memcpy, memmove and memset", register };

/// Fetches its output memlet into the cache, ready to be written, and changes nothing.
pub const PREFETCH: &str = "memory.prefetch";

fn register(context: &mut Context) -> Registered {
    context.library_serializers.add(PREFETCH, Box::new(Prefetch))?;
    context.library_dispatchers.add((PREFETCH.into(), ANY_TARGET.into()), Box::new(Prefetch))?;
    for code in [LibraryNode::COPY, LibraryNode::FILL] {
        context.library_serializers.add(code, Box::new(MemoryNode))?;
        context.library_dispatchers.add((code.into(), ANY_TARGET.into()), Box::new(MemoryNode))?;
    }
    Ok(())
}

struct Prefetch;

fn prefetched(edges: &Operation) -> Result<&Memlet, String> {
    edges.written().ok_or("it needs an output memlet".into())
}

impl LibrarySerializer for Prefetch {
    fn read(&self, _: &Sdfg, node: &Operation) -> Result<Option<Value>, String> {
        prefetched(node).map(|_| None)
    }
}

impl LibraryDispatcher for Prefetch {
    fn emit(&self, emitter: &mut dyn Emitter, _: &LibraryNode, edges: &Operation) -> Outcome {
        let address = emitter.address(prefetched(edges).map_err(Failure::Internal)?);
        let [for_writing, nearest_cache, data] =
            [1, 3, 1].map(|value| emitter.builder().module().int(32).int(value));
        emitter.builder().call_intrinsic("prefetch", &[address, for_writing, nearest_cache, data]);
        Ok(())
    }
}

struct MemoryNode;

fn ends<'a>(sdfg: &Sdfg, edges: &'a Operation) -> Result<(&'a Operand, &'a Memlet), String> {
    let is_copy = edges.as_library_node().is_some_and(|node| node.code == LibraryNode::COPY);
    match (edges.inputs.as_slice(), edges.written(), is_copy) {
        ([from @ Operand::Memory(source)], Some(to), true)
            if source.subset.bytes == to.subset.bytes =>
        {
            Ok((from, to))
        }
        (_, _, true) => Err("it needs one input memlet and one output memlet, of one size".into()),
        ([byte @ (Operand::Scalar(_) | Operand::Constant(_))], Some(to), false)
            if sdfg.operand_type(byte) == Type::BYTE =>
        {
            Ok((byte, to))
        }
        (_, _, false) => Err("it needs one input byte and one output memlet".into()),
    }
}

impl LibrarySerializer for MemoryNode {
    fn read(&self, sdfg: &Sdfg, node: &Operation) -> Result<Option<Value>, String> {
        ends(sdfg, node).map(|_| None)
    }
}

impl LibraryDispatcher for MemoryNode {
    fn emit(&self, emitter: &mut dyn Emitter, _: &LibraryNode, edges: &Operation) -> Outcome {
        let (from, to) = ends(emitter.sdfg(), edges).map_err(Failure::Internal)?;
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
