//! Random modules that draw on so few names and identities that they must conflict.

use crate::random::Random;
use docc_sdfg::*;

/// Some are what the combiner would rename others to.
const NAMES: &[&str] = &["a", "b", "c", "d", "e", "f", "g", "h", "i", "a.1", "a.2", "b.1", "a.1.1"];

fn word(random: &mut Random) -> Constant {
    Constant::int(64, (random.bits() | 1).into())
}

/// The symbols that a function may use.
#[derive(Default)]
struct Scope {
    callable: Vec<String>,
    readable: Vec<String>,
    writable: Vec<String>,
}

fn address(sdfg: &mut Sdfg, symbol: String) -> Memlet {
    let base = sdfg.add_container("", Type::Pointer, Storage::Global { symbol });
    Memlet::plain(base, 0.into(), Type::INDEX)
}

fn step(random: &mut Random, sdfg: &mut Sdfg, scope: &Scope, value: ContainerId) -> Operation {
    let next = sdfg.add_variable("", Type::INDEX);
    let binary =
        |op, other| Operation::tasklet(next, Tasklet::Binary(op), vec![value.into(), other]);
    match random.below(5) {
        0 if !scope.callable.is_empty() => {
            let call = Call::plain(&random.pick(&scope.callable), Effects::Unknown);
            Operation::new(OperationKind::Call(call), vec![value.into()], Some(Place::Scalar(next)))
        }
        1 | 2 if !scope.readable.is_empty() => {
            binary(BinaryOp::Sub, Operand::Memory(address(sdfg, random.pick(&scope.readable))))
        }
        3 if !scope.writable.is_empty() => {
            Operation::store(address(sdfg, random.pick(&scope.writable)), value)
        }
        _ => binary(BinaryOp::Mul, Operand::Constant(word(random))),
    }
}

fn function(random: &mut Random, name: &str, scope: &Scope) -> Sdfg {
    Builder::function(name, vec![Type::INDEX], |builder| {
        let mut value = builder.argument("x", Type::INDEX);
        for position in 0..6 {
            let operation = step(random, builder.sdfg(), scope, value);
            value = operation.assigned().unwrap_or(value);
            // References in the guard must follow too.
            if position == 0 && operation.assigned().is_some() {
                let when = Condition::TRUE;
                builder.sdfg().assumptions.push(Assumption::Invariant { when, operation });
            } else {
                builder.push(operation);
            }
        }
        builder.push(Node::Return(vec![value.into()]));
    })
}

fn module(random: &mut Random, name: String) -> Module {
    let (mut module, mut scope) = (Module { name, ..Module::default() }, Scope::default());
    let mut unused = NAMES.to_vec();
    let mut fresh = |random: &mut Random| unused.swap_remove(random.below(unused.len())).to_owned();
    module.externals.extend(random.some(1, &mut fresh));
    for import in random.some(2, &mut fresh) {
        if random.flip() { &mut scope.callable } else { &mut scope.readable }.push(import);
    }
    for symbol in random.some(4, &mut fresh) {
        let kinds = [
            GlobalKind::Private { initial: Some(word(random)), is_constant: false },
            GlobalKind::Bound { set: random.pick(&[0, 1]), binding: random.pick(&[0, 1]) },
            GlobalKind::BuiltIn(random.pick(&["l1_bytes", "l2_bytes"]).into()),
        ];
        let kind = random.pick(&kinds);
        scope.readable.push(symbol.clone());
        scope.writable.extend((kind != kinds[2]).then(|| symbol.clone()));
        module.globals.push(Global { symbol, ty: Type::INDEX, kind });
    }
    for symbol in random.some(2, &mut fresh) {
        scope.readable.push(symbol.clone());
        let (id, default) = (random.pick(&[0, 1, 2]), word(random));
        module.spec_constants.push(SpecConstant { symbol, id, default });
    }
    for name in random.some(4, &mut fresh) {
        module.functions.push(function(random, &name, &scope));
        scope.callable.push(name);
    }
    module
}

pub fn modules(random: &mut Random) -> Vec<Module> {
    (0..=random.below(4)).map(|position| module(random, format!("m{position}"))).collect()
}
