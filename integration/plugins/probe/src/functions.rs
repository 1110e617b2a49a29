//! Hand-written functions, some of them for the scratchpad's plugin to lower.

use docc_plugin_api::sdfg::{
    BinaryOp, Builder, Constant, ContainerId, Effects, Expr, LibraryNode, LoopKind, Memlet, Node,
    Operand, Operation, OperationKind, Place, Schedule, Sdfg, Subset, Tasklet, Type,
};
use docc_plugin_api::serde_json::Value;
use docc_plugin_api::{Lookup, Outcome};

const INT: Type = Type::Int(32);

pub fn lookup(lookup: &mut Lookup) -> Outcome {
    crate::faults::look_up(lookup)?;
    let name = lookup.name();
    let sdfg = match name {
        "triple" => triple(name),
        "staged" => staged(name, Value::Null),
        "badly_staged" => staged(name, 7.into()),
        "shown" => shown(name),
        _ => return Ok(()),
    };
    if lookup.signature() == Some(sdfg.signature()) {
        lookup.answer_module(&sdfg.into());
    }
    Ok(())
}

fn library_node(code: &str, payload: Value, input: Operand, output: Option<Place>) -> Operation {
    let node = LibraryNode { code: code.into(), payload, effects: Effects::Unknown };
    Operation::new(OperationKind::Library(node), vec![input], output)
}

/// `to[i] = 3 * from[i]` for each `i`, as a map with this schedule.
fn add_map(builder: &mut Builder, schedule: &str, to: ContainerId, from: ContainerId, n: Expr) {
    builder.counted(LoopKind::Map(Schedule::new(schedule)), "i", 0.into()..n, |builder, i| {
        let [to, from] = [to, from].map(|array| Memlet::plain(array, &i * 4, INT));
        let inputs = vec![Operand::Memory(from), Operand::Constant(Constant::int(32, 3))];
        let product = builder.compute(INT, Tasklet::Binary(BinaryOp::Mul), inputs);
        builder.store(to, product);
    });
}

/// `void (unsigned *to, const unsigned *from, long n)`, for the target to schedule.
fn triple(name: &str) -> Sdfg {
    Builder::function(name, Vec::new(), |builder| {
        let [to, from] = ["to", "from"].map(|name| builder.argument(name, Type::Pointer));
        let n = builder.argument("n", Type::INDEX);
        add_map(builder, Schedule::SEQUENTIAL, to, from, n.into());
    })
}

/// `void (unsigned *items, long n)`, with its own transfers and launch.
fn staged(name: &str, payload: Value) -> Sdfg {
    Builder::function(name, Vec::new(), |builder| {
        let items = builder.argument("items", Type::Pointer);
        let n = Expr::from(builder.argument("n", Type::INDEX));
        let subset = Subset::flat(0.into(), &n * 4);
        let range = Memlet { subset, ..Memlet::plain(items, 0.into(), Type::BYTE) };
        let device = builder.sdfg().add_variable("device", Type::Pointer);
        let (from, to) = (Operand::Memory(range.clone()), Some(Place::Memory(range)));
        builder.push(library_node(
            "scratchpad.copy_in",
            payload,
            from,
            Some(Place::Scalar(device)),
        ));
        add_map(builder, "scratchpad", device, device, n);
        builder.push(library_node("scratchpad.copy_out", Value::Null, device.into(), to));
        builder.push(library_node("scratchpad.release", Value::Null, device.into(), None));
    })
}

/// `int (int *pair)`: a loop from 2 to 5 that sets `pair[0]` to its counter, then a `probe.show`.
fn shown(name: &str) -> Sdfg {
    Builder::function(name, vec![INT], |builder| {
        let pair = builder.argument("pair", Type::Pointer);
        builder.counted(LoopKind::For, "i", 2.into()..5.into(), |builder, i| {
            builder.store(Memlet::plain(pair, 0.into(), INT), Operand::Symbolic(i, 32));
        });
        let result = builder.sdfg().add_variable("result", INT);
        builder.push(library_node(
            crate::SHOW,
            "hello".into(),
            pair.into(),
            Some(Place::Scalar(result)),
        ));
        builder.push(Node::Return(vec![result.into()]));
    })
}
