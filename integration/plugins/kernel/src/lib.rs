//! Replaces a slow function with a hand-scheduled one. In `fill_random` (see `example.c`), each
//! number is made from the one before, so no analysis can share its loop out. But a linear
//! congruential generator can skip ahead in logarithmic time, so blocks of it are independent.

#![forbid(unsafe_code)]

use docc_plugin_api::sdfg::{
    BinaryOp, Builder, Call, Condition, Constant, ContainerId, Effects, Expr, LoopKind, Memlet,
    Node, Operand, Operation, OperationKind, Place, Schedule, Sdfg, Tasklet, Type,
};
use docc_plugin_api::{Lookup, Outcome, Plugin, export_plugin};

export_plugin!(Plugin {
    lookup,
    ..Plugin::new("kernel", env!("CARGO_PKG_VERSION"), "fill_random on threads")
});

const FUNCTION: &str = "fill_random";
/// docc keeps a helper's name apart from the program's.
const HELPER: &str = "skip";

const WORD: Type = Type::Int(64);
const MULTIPLIER: i128 = 6364136223846793005;
const INCREMENT: i128 = 1442695040888963407;
/// Long enough for a skip to cost next to nothing.
const BLOCK: i128 = 4096;
/// Roughly the operations that one number takes.
const WORK_PER_NUMBER: i128 = 4;

fn lookup(lookup: &mut Lookup) -> Outcome {
    if lookup.name() == FUNCTION {
        lookup.answer(&fill_random());
        lookup.answer(&skip());
    }
    Ok(())
}

/// `uint64_t fill_random(uint64_t *out, int64_t count, uint64_t state)`
fn fill_random() -> Sdfg {
    Builder::function(FUNCTION, vec![WORD], |builder| {
        let out = builder.argument("out", Type::Pointer);
        let count = Expr::from(builder.argument("count", WORD));
        let seed = builder.argument("state", WORD);
        // With an estimate, small calls run the function's own body instead.
        builder.sdfg().work = Some(&count * WORK_PER_NUMBER);
        // Declaring the workers is what asks the runtime for threads.
        builder.sdfg().workers();

        let blocks = 0.into()..count.ceil_div(&BLOCK.into());
        builder.counted(
            LoopKind::Map(Schedule::new("openmp")),
            "block",
            blocks,
            |builder, block| {
                let first = block * BLOCK;
                let state = skipped(builder, seed, first.clone());
                let numbers = first.clone()..count.minimum(&(first + BLOCK));
                builder.counted(LoopKind::For, "i", numbers, |builder, i| {
                    multiply_add(builder, state, word(MULTIPLIER), word(INCREMENT));
                    builder.store(Memlet::plain(out, i * 8, WORD), state);
                });
            },
        );
        let last = skipped(builder, seed, count);
        builder.push(Node::Return(vec![last.into()]));
    })
}

/// `uint64_t skip(uint64_t state, int64_t steps)`. Two steps of `a*x + c` are one step of
/// `a*a*x + (a*c + c)`, so this takes one step for each bit of `steps` that is set.
fn skip() -> Sdfg {
    Builder::function(HELPER, vec![WORD], |builder| {
        let given = ["state", "steps"].map(|name| builder.argument(name, WORD).into());
        let [state, steps] = given.map(|value| builder.compute(WORD, Tasklet::Copy, vec![value]));
        let [a, c] = [MULTIPLIER, INCREMENT]
            .map(|value| builder.compute(WORD, Tasklet::Copy, vec![word(value)]));
        builder.forever(|builder, label| {
            let is_done = Condition::less(&steps.into(), &1.into());
            builder.when(is_done, |builder| builder.push(Node::Break(label)));
            let half = Expr::from(steps).floor_div(&2.into());
            let is_odd = Condition::less(&(&half * 2), &steps.into());
            builder.when(is_odd, |builder| multiply_add(builder, state, a.into(), c.into()));
            multiply_add(builder, c, a.into(), c.into());
            multiply_add(builder, a, a.into(), word(0));
            builder.push(Operation::copy(steps, Operand::index(half)));
        });
        builder.push(Node::Return(vec![state.into()]));
    })
}

/// A new variable, set by a call of the helper.
fn skipped(builder: &mut Builder, seed: ContainerId, steps: Expr) -> ContainerId {
    let state = builder.sdfg().add_variable("skipped", WORD);
    let call = OperationKind::Call(Call::plain(HELPER, Effects::None));
    let inputs = vec![seed.into(), Operand::index(steps)];
    builder.push(Operation::new(call, inputs, Some(Place::Scalar(state))));
    state
}

/// `x = x * factor + addend`, wrapping around.
fn multiply_add(builder: &mut Builder, x: ContainerId, factor: Operand, addend: Operand) {
    let product = builder.compute(WORD, Tasklet::Binary(BinaryOp::Mul), vec![x.into(), factor]);
    builder.push(Operation::tasklet(
        x,
        Tasklet::Binary(BinaryOp::Add),
        vec![product.into(), addend],
    ));
}

fn word(value: i128) -> Operand {
    Operand::Constant(Constant::int(64, value))
}
