//! The library nodes with which a guard compares the rows behind tables of pointers.

use docc_llvm::{IntPredicate, Value};
use docc_opt::rows::{APART, SAME_LENGTH, TABLE};
use docc_plugin::{ANY_TARGET, Context, Emitter, LibraryDispatcher, Outcome, Plugin, Registered};
use docc_sdfg::{LibraryNode, Operand, Operation, Sdfg, Type};

pub const PLUGIN: Plugin = Plugin { name: "rows", description: "arrays of row pointers", register };

/// A memlet and six numbers, as `struct rows` in `runtime/stub/rows.h` has them.
const FIELDS: usize = 7;

fn register(context: &mut Context) -> Registered {
    // A table is only for analysis, so it can be stored but never lowered.
    context.library_serializers.add(TABLE, Box::new(crate::Edges(|_, _| true)))?;
    context.library_serializers.add(APART, Box::new(crate::Edges(suits_a_check)))?;
    context.library_serializers.add(SAME_LENGTH, Box::new(crate::Edges(suits_lengths)))?;
    context.library_dispatchers.add((SAME_LENGTH.into(), ANY_TARGET.into()), Box::new(Lengths))?;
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

fn suits_lengths(sdfg: &Sdfg, node: &Operation) -> bool {
    let [Operand::Memory(_), Operand::Memory(_), numbers @ ..] = node.inputs.as_slice() else {
        return false;
    };
    numbers.len() == 3
        && numbers.iter().all(|number| sdfg.operand_type(number) == Type::INDEX)
        && node.assigned().is_some_and(|id| *sdfg.ty(id) == Type::BOOL)
}

fn values(emitter: &mut dyn Emitter, inputs: &[Operand]) -> Vec<Value> {
    let value = |input: &Operand| match input {
        Operand::Memory(start) => emitter.address(start),
        number => emitter.read(number),
    };
    inputs.iter().map(value).collect()
}

/// Gives the node the answer of a function of the runtime.
fn ask(
    emitter: &mut dyn Emitter,
    function: &str,
    arguments: &[Value],
    edges: &Operation,
) -> Outcome {
    let builder = emitter.builder();
    let answer = builder.call_symbol(function, builder.module().int(32), arguments);
    let holds = builder.compare(IntPredicate::LLVMIntNE, answer, answer.ty().zero());
    edges.output.iter().for_each(|place| emitter.write(place, holds));
    Ok(())
}

struct Lengths;

impl LibraryDispatcher for Lengths {
    fn emit(&self, emitter: &mut dyn Emitter, _: &LibraryNode, edges: &Operation) -> Outcome {
        let arguments = values(emitter, &edges.inputs);
        ask(emitter, "__docc_v1_rows_same_length", &arguments, edges)
    }
}

struct Apart;

impl LibraryDispatcher for Apart {
    fn emit(&self, emitter: &mut dyn Emitter, _: &LibraryNode, edges: &Operation) -> Outcome {
        let mut sets = Vec::new();
        for fields in edges.inputs.chunks(FIELDS) {
            let (values, builder) = (values(emitter, fields), emitter.builder());
            let layout =
                builder.module().structure(&values.iter().map(|one| one.ty()).collect::<Vec<_>>());
            sets.push(builder.stack_slot(layout));
            builder.store(sets[sets.len() - 1], builder.structure(layout, &values));
        }
        let name = if sets.len() == 1 { "__docc_v1_rows_distinct" } else { "__docc_v1_rows_apart" };
        ask(emitter, name, &sets, edges)
    }
}
