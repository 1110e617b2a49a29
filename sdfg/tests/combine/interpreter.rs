//! Runs straight-line functions on 64-bit words, to tell whether a symbol has changed its meaning.

use docc_sdfg::*;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// A word of memory, by what makes it that word and no other.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cell {
    Private { module: String, symbol: String },
    Shared(Identity),
    Outside(String),
}

/// The memory of a program, which may be made of several modules.
#[derive(Default)]
pub struct Machine(BTreeMap<Cell, u64>);

/// What the world outside supplies.
fn arbitrary(cause: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(cause)
}

/// The cell, and what it holds before any store.
fn locate(module: &Module, sdfg: &Sdfg, memlet: &Memlet) -> (Cell, u64) {
    let Storage::Global { symbol } = sdfg.storage(memlet.base) else { panic!("{memlet}") };
    assert!(module.function(symbol).is_none(), "the function `{symbol}` is taken for data");
    let global = module.globals.iter().find(|global| global.symbol == *symbol);
    let constant = module.spec_constants.iter().find(|constant| constant.symbol == *symbol);
    let cell = match (global.map(|global| &global.kind), constant) {
        (Some(GlobalKind::Private { initial, .. }), _) => {
            let cell = Cell::Private { module: module.name.clone(), symbol: symbol.clone() };
            return (cell, initial.as_ref().and_then(Constant::signed).unwrap_or(0) as u64);
        }
        (Some(&GlobalKind::Bound { set, binding }), _) => {
            Cell::Shared(Identity::Binding { set, binding })
        }
        (Some(GlobalKind::BuiltIn(name)), _) => Cell::Shared(Identity::BuiltIn(name.clone())),
        (None, Some(constant)) => Cell::Shared(Identity::SpecConstant(constant.id)),
        (None, None) => Cell::Outside(symbol.clone()),
    };
    let initial = arbitrary(format!("{cell:?}"));
    (cell, initial)
}

impl Machine {
    pub fn call(&mut self, module: &Module, name: &str, argument: u64) -> u64 {
        let Some(sdfg) = module.function(name) else {
            assert!(module.defined().all(|symbol| symbol != name), "the data `{name}` is called");
            return arbitrary((name, argument));
        };
        let mut values: BTreeMap<_, _> = sdfg.arguments().map(|id| (id, argument)).collect();
        for operation in sdfg.operations() {
            let read = |input: &Operand| match input {
                Operand::Scalar(id) => values[id],
                Operand::Constant(constant) => constant.signed().unwrap() as u64,
                Operand::Memory(memlet) => {
                    let (cell, initial) = locate(module, sdfg, memlet);
                    self.0.get(&cell).copied().unwrap_or(initial)
                }
                Operand::Symbolic(..) => panic!("{input}"),
            };
            let inputs: Vec<u64> = operation.inputs.iter().map(read).collect();
            let result = match (operation.callee(), operation.as_tasklet()) {
                (Some(callee), _) => self.call(module, callee, inputs[0]),
                (_, Some(Tasklet::Copy)) => inputs[0],
                (_, Some(Tasklet::Binary(BinaryOp::Sub))) => inputs[0].wrapping_sub(inputs[1]),
                (_, Some(Tasklet::Binary(BinaryOp::Mul))) => inputs[0].wrapping_mul(inputs[1]),
                _ => panic!("{operation}"),
            };
            match operation.output.as_ref().unwrap() {
                Place::Scalar(id) => values.insert(*id, result),
                Place::Memory(memlet) => self.0.insert(locate(module, sdfg, memlet).0, result),
            };
        }
        let Some(Node::Return(results)) = sdfg.body.last() else { panic!("{sdfg}") };
        values[&results[0].as_scalar().unwrap()]
    }
}
