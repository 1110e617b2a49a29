//! The library nodes with which a guard compares the rows behind tables of pointers.

use docc_llvm::IntPredicate;
use docc_opt::rows::{APART, TABLE};
use docc_plugin::{ANY_TARGET, Context, Emitter, LibraryDispatcher, Outcome, Plugin, Registered};
use docc_sdfg::{LibraryNode, Operand, Operation, Sdfg, Type};

pub const PLUGIN: Plugin = Plugin { name: "rows", description: "arrays of row pointers", register };

/// A memlet and six numbers, as `struct rows` in `runtime/stub/rows.h` has them.
const FIELDS: usize = 7;

fn register(context: &mut Context) -> Registered {
    // A table is only for analysis, so it can be stored but never lowered.
    context.library_serializers.add(TABLE, Box::new(crate::Edges(|_, _| true)))?;
    context.library_serializers.add(APART, Box::new(crate::Edges(suits_a_check)))?;
    context.library_dispatchers.add((APART.into(), ANY_TARGET.into()), Box::new(Apart))
}

fn suits_a_check(sdfg: &Sdfg, node: &Operation) -> bool {
    let is_set = |fields: &[Operand]| {
        matches!(fields[0], Operand::Memory(_))
            && fields[1..].iter().all(|field| sdfg.operand_type(field) == Type::INDEX)
    };
    [FIELDS, 2 * FIELDS].contains(&node.inputs.len())
        && node.inputs.chunks(FIELDS).all(is_set)
        && node.assigned().is_some_and(|id| *sdfg.ty(id) == Type::BOOL)
}

struct Apart;

impl LibraryDispatcher for Apart {
    fn emit(&self, emitter: &mut dyn Emitter, _: &LibraryNode, edges: &Operation) -> Outcome {
        let mut sets = Vec::new();
        for fields in edges.inputs.chunks(FIELDS) {
            let value = |field: &Operand| match field {
                Operand::Memory(start) => emitter.address(start),
                number => emitter.read(number),
            };
            let (values, builder) =
                (fields.iter().map(value).collect::<Vec<_>>(), emitter.builder());
            let layout =
                builder.module().structure(&values.iter().map(|one| one.ty()).collect::<Vec<_>>());
            sets.push(builder.stack_slot(layout));
            builder.store(sets[sets.len() - 1], builder.structure(layout, &values));
        }
        let builder = emitter.builder();
        let name = if sets.len() == 1 { "__docc_v1_rows_distinct" } else { "__docc_v1_rows_apart" };
        let answer = builder.call_symbol(name, builder.module().int(32), &sets);
        let holds = builder.compare(IntPredicate::LLVMIntNE, answer, answer.ty().zero());
        edges.output.iter().for_each(|place| emitter.write(place, holds));
        Ok(())
    }
}
