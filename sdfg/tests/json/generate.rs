//! Random valid SDFGs and modules, which between them use every part of the format.

use crate::random::Random;
use docc_sdfg::*;
use serde_json::{Value, json};

const DOUBLE: Type = Type::Float(FloatKind::Double);

fn text(random: &mut Random) -> String {
    let pieces = ["x", "é", "\"", "\\", "\n", "\u{1b}[2J", "[{", "💡", "\u{feff}", "\u{202e}", " "];
    format!("n{}", random.some(3, |random| random.pick(&pieces)).concat())
}

fn payload(random: &mut Random, depth: usize) -> Value {
    match random.below(if depth == 0 { 4 } else { 6 }) {
        0 => random.pick(&[Value::Null, json!(true), json!(u64::MAX), json!(i64::MIN)]),
        1 => text(random).into(),
        2 | 3 => f64::from_bits(random.bits()).into(),
        4 => random.some(3, |random| payload(random, depth - 1)).into(),
        _ => random.some(3, |r| (text(r), payload(r, depth - 1))).into_iter().collect(),
    }
}

fn number_type(random: &mut Random) -> Type {
    use FloatKind::*;
    match random.flip() {
        true => Type::Int(random.pick(&[1, 7, 8, 32, 64, 65, 128])),
        false => Type::Float(random.pick(&[Half, BFloat, Single, Double, Extended, Quad])),
    }
}

pub fn ty(random: &mut Random, depth: usize) -> Type {
    match random.below(if depth == 0 { 3 } else { 5 }) {
        0 => random.pick(&[Type::Pointer, Type::Pointer.vector(2)]),
        1 => number_type(random),
        2 => number_type(random).vector(random.pick(&[1, 3, 4])),
        3 => Type::Array(Box::new(ty(random, depth - 1)), random.below(3) as u64),
        _ => Type::Struct { fields: random.some(2, |r| ty(r, depth - 1)), packed: random.flip() },
    }
}

fn number(random: &mut Random, ty: &Type) -> Constant {
    let bits = match ty {
        Type::Float(kind) => kind.bits(),
        other => other.int_bits().expect("it is a number"),
    };
    let pattern = u128::from(random.bits()) << 64 | u128::from(random.bits());
    Constant::Bits(ty.clone(), pattern >> (128 - bits))
}

fn constant(random: &mut Random, ty: &Type) -> Constant {
    let parts = match (ty, random.below(5)) {
        (_, 0) => return Constant::Undefined(ty.clone()),
        (Type::Pointer, _) | (_, 1) => return Constant::Zero(ty.clone()),
        (Type::Int(_) | Type::Float(_), _) => return number(random, ty),
        (Type::Vector(lane, count), _) => vec![(**lane).clone(); *count as usize],
        (Type::Array(item, count), _) => vec![(**item).clone(); *count as usize],
        (Type::Struct { fields, .. }, _) => fields.clone(),
    };
    Constant::Aggregate(ty.clone(), parts.iter().map(|part| constant(random, part)).collect())
}

/// Every SDFG starts with the same arguments: two symbols, a flag and two pointers.
pub fn with_arguments(name: &str) -> Sdfg {
    let mut sdfg = Sdfg::new(name);
    for ty in [Type::INDEX, Type::Int(32), Type::BOOL, Type::Pointer, Type::Pointer] {
        sdfg.add_container("", ty, Storage::Argument);
    }
    sdfg
}

fn argument(random: &mut Random, among: &[u32]) -> ContainerId {
    ContainerId::from_u32(random.pick(among))
}

pub fn expr(random: &mut Random, depth: usize) -> Expr {
    if depth == 0 || random.below(4) == 0 {
        let constant = Expr::constant(random.below(19) as i128 - 9);
        return if random.flip() { constant } else { argument(random, &[0, 1, 3]).into() };
    }
    let (a, b) = (expr(random, depth - 1), expr(random, depth - 1));
    match random.below(6) {
        0 => a + b,
        1 => a - b,
        2 => a * b,
        3 => a.minimum(&b),
        4 => a.maximum(&b),
        _ => a.floor_div(&b),
    }
}

pub fn condition(random: &mut Random, depth: usize) -> Condition {
    match random.below(if depth == 0 { 3 } else { 6 }) {
        0 => Condition::Flag(argument(random, &[2])),
        1 => Condition::non_negative(expr(random, 2)),
        2 => Condition::zero(expr(random, 2)),
        3 => condition(random, depth - 1).negate(),
        4 => Condition::all(random.some(3, |random| condition(random, depth - 1))),
        _ => Condition::any(random.some(3, |random| condition(random, depth - 1))),
    }
}

fn memlet(random: &mut Random, ty: Type) -> Memlet {
    let dimensions = random.some(2, |r| Dimension { index: expr(r, 1), stride: expr(r, 1) });
    Memlet {
        base: argument(random, &[3, 4]),
        subset: Subset { dimensions, offset: expr(random, 2), bytes: expr(random, 0) },
        ty,
        align: 1 << random.below(7),
        in_bounds: random.flip(),
        class: random.flip().then(|| AliasClass::from_u32(random.below(2) as u32)),
        volatile: random.flip(),
        ordering: None,
    }
}

fn operand(random: &mut Random, ty: &Type) -> Operand {
    match (ty, random.below(3)) {
        (Type::Int(bits), 0) => Operand::Symbolic(expr(random, 2), *bits),
        (Type::Pointer, 0) => argument(random, &[3, 4]).into(),
        (_, 1) => Operand::Memory(memlet(random, ty.clone())),
        _ => Operand::Constant(constant(random, ty)),
    }
}

fn tasklet(random: &mut Random) -> (Tasklet, Vec<Type>, Type) {
    let (any, index, lanes) = (ty(random, 2), Type::INDEX, DOUBLE.vector(2));
    let pair = Type::Struct { fields: vec![any.clone(), DOUBLE], packed: false };
    let binary = random.pick(BinaryOp::ALL);
    let number = if binary.is_float() { DOUBLE } else { Type::INDEX };
    let offset = Tasklet::Offset { scales: vec![random.bits() as i64], constant: i64::MIN };
    let compare = Tasklet::Compare(random.pick(IntPredicate::ALL));
    let compare_float = Tasklet::CompareFloat(random.pick(FloatPredicate::ALL));
    random.pick(&[
        (Tasklet::Copy, vec![any.clone()], any.clone()),
        (Tasklet::Freeze, vec![any.clone()], any.clone()),
        (Tasklet::Select, vec![Type::BOOL, any.clone(), any.clone()], any.clone()),
        (Tasklet::Binary(binary), vec![number.clone(); 2], number),
        (Tasklet::FNeg, vec![DOUBLE], DOUBLE),
        (compare, vec![Type::Pointer; 2], Type::BOOL),
        (compare_float, vec![lanes.clone(); 2], Type::BOOL.vector(2)),
        (Tasklet::Cast(CastOp::BitCast), vec![lanes.clone()], Type::Int(128)),
        (Tasklet::Math(MathFn::Fma), vec![DOUBLE; 3], DOUBLE),
        (offset, vec![Type::Pointer, Type::BYTE], Type::Pointer),
        (Tasklet::Broadcast, vec![DOUBLE], lanes.clone()),
        (Tasklet::ExtractLane, vec![lanes.clone(), index.clone()], DOUBLE),
        (Tasklet::InsertLane, vec![lanes.clone(), DOUBLE, index], lanes.clone()),
        (Tasklet::Shuffle(vec![Some(3), None]), vec![lanes.clone(); 2], lanes),
        (Tasklet::ExtractField(0), vec![pair.clone()], any),
        (Tasklet::InsertField(1), vec![pair.clone(), DOUBLE], pair),
    ])
}

fn call(random: &mut Random) -> Call {
    let attribute = |position, name: &str, value| Attribute { position, name: name.into(), value };
    let attributes = [
        attribute(AttributePosition::Function, "cpu", AttributeValue::Text(text(random))),
        attribute(AttributePosition::Result, "noundef", AttributeValue::Number(0)),
        attribute(AttributePosition::Argument(0), "byval", AttributeValue::Type(ty(random, 2))),
    ];
    Call {
        callee: if random.flip() { Callee::Indirect } else { Callee::Symbol(text(random)) },
        fixed_arguments: random.flip().then_some(1),
        keywords: Vec::new(),
        convention: random.pick(&[0, 8, 14]),
        attributes: random.some(2, |random| random.pick(&attributes)),
        effects: random.pick(&[Effects::None, Effects::Errno, Effects::Unknown]),
    }
}

fn operation(random: &mut Random, sdfg: &mut Sdfg) -> Operation {
    let word = Type::Int(32);
    let (kind, inputs, output) = match random.below(8) {
        0 => (OperationKind::Call(call(random)), vec![Type::Pointer; 2], ty(random, 1)),
        1 => {
            let (code, payload) = (text(random), payload(random, 2));
            let node = LibraryNode { code, payload, effects: Effects::Output };
            (OperationKind::Library(node), random.some(2, |r| ty(r, 1)), ty(random, 1))
        }
        2 => (OperationKind::Atomic(Atomic::Update("nand".into())), vec![word.clone()], word),
        3 => {
            let exchange = Atomic::CompareExchange { on_failure: Ordering::Acquire, weak: true };
            let pair = Type::Struct { fields: vec![word.clone(), Type::BOOL], packed: false };
            (OperationKind::Atomic(exchange), vec![word; 2], pair)
        }
        _ => {
            let (tasklet, inputs, output) = tasklet(random);
            (OperationKind::Tasklet(tasklet), inputs, output)
        }
    };
    let mut inputs: Vec<Operand> = inputs.iter().map(|ty| operand(random, ty)).collect();
    if let OperationKind::Atomic(_) = kind {
        let ordering = Some(random.pick(&Ordering::ALL[1..]));
        inputs.insert(0, Operand::Memory(Memlet { ordering, ..memlet(random, Type::Int(32)) }));
    }
    let output = match random.flip() {
        true => Place::Memory(memlet(random, output)),
        false => Place::Scalar(sdfg.add_variable(&text(random), output)),
    };
    let flags = Flags::from_bits_truncate(random.bits() as u16);
    Operation { flags, ..Operation::new(kind, inputs, Some(output)) }.at(location(random))
}

fn location(random: &mut Random) -> Option<LocationId> {
    random.flip().then(|| LocationId::from_u32(random.below(2) as u32))
}

fn loop_kind(random: &mut Random, sdfg: &mut Sdfg) -> LoopKind {
    let settings = random.some(2, |r| (text(r), payload(r, 1))).into_iter().collect();
    let schedule = Schedule { kind: text(random), settings };
    let [sum, last, stamp] = [(); 3].map(|()| sdfg.add_variable("", Type::INDEX));
    let fold = Reduction::Fold { variable: sum, reducer: random.pick(&Reducer::ALL[..9]) };
    let reductions = vec![fold, Reduction::Latest { variable: last, stamp }];
    random.pick(&[
        LoopKind::For,
        LoopKind::Map(schedule.clone()),
        LoopKind::Reduce(reductions, schedule),
    ])
}

fn node(random: &mut Random, sdfg: &mut Sdfg, depth: usize) -> Node {
    let kind = random.below(if depth == 0 { 2 } else { 7 });
    let mut body = |random: &mut Random| random.some(2, |random| node(random, sdfg, depth - 1));
    match kind {
        0 | 1 => Node::Block(random.some(2, |random| operation(random, sdfg))),
        2 => {
            let (then, otherwise) = (body(random), body(random));
            Node::IfElse { condition: condition(random, 2), then, otherwise }
        }
        3 => {
            let (body, label) = (body(random), sdfg.add_label());
            Node::Sequence { label, body: [body, vec![Node::Break(label)]].concat() }
        }
        4 => {
            let (mut body, label) = (body(random), sdfg.add_label());
            body.push(Node::when(condition(random, 1), vec![Node::Continue(label)]));
            Node::While { label, body, location: location(random) }
        }
        5 => {
            let (body, counter) = (body(random), sdfg.add_variable("i", Type::INDEX));
            let plain = Loop::new(counter, expr(random, 1), expr(random, 2), body);
            Loop { kind: loop_kind(random, sdfg), location: location(random), ..plain }.into()
        }
        _ => {
            let array =
                sdfg.add_container("", Type::Pointer, Storage::Stack { bytes: 8, align: 8 });
            let whole = Place::Memory(Memlet::plain(array, 0.into(), DOUBLE));
            let fence = OperationKind::Atomic(Atomic::Fence(Ordering::Sequential));
            Node::Block(vec![
                Operation::new(OperationKind::Fresh, Vec::new(), Some(whole)),
                Operation::new(fence, Vec::new(), None),
            ])
        }
    }
}

fn assumption(random: &mut Random, sdfg: &mut Sdfg) -> Assumption {
    let extent =
        |r: &mut Random| Extent { base: argument(r, &[3, 4]), begin: expr(r, 1), end: expr(r, 1) };
    let variable = sdfg.add_variable("", Type::BOOL);
    match random.below(5) {
        4 => {
            let load = Operation::load(variable, memlet(random, Type::BOOL));
            Assumption::Inspection {
                body: vec![Node::when(condition(random, 1), vec![load.into()])],
            }
        }
        0 => Assumption::Holds { reason: Reason::NoWrap, condition: condition(random, 2) },
        1 => {
            let operation = Operation::load(variable, memlet(random, Type::BOOL));
            Assumption::Invariant { when: condition(random, 1), operation }
        }
        2 => {
            let (first, second) = (extent(random), extent(random));
            Assumption::Disjoint { first, second, or_same_base: random.flip() }
        }
        _ => Assumption::Known { flag: variable, values: random.some(2, |r| argument(r, &[0, 1])) },
    }
}

pub fn sdfg(random: &mut Random, name: &str) -> Sdfg {
    let mut sdfg = with_arguments(name);
    let storages = [Storage::Global { symbol: text(random) }, Storage::Heap { bytes: 1 << 33 }];
    let id = sdfg.add_container(&text(random), Type::Pointer, random.pick(&storages));
    sdfg.containers[id].object.readable_bytes = random.pick(&[0, u64::MAX]);
    sdfg.distinct_objects.insert(id, argument(random, &[3, 4]));
    sdfg.workers();
    let (first, second) = (sdfg.add_class(), sdfg.add_class());
    sdfg.disjoint_classes.insert(second, first);
    for _ in 0..2 {
        let (directory, file) = (text(random), text(random));
        let function = SourceFunction { name: text(random), line: 1 };
        let (line, inlined_at) = (random.bits() as u32, sdfg.location);
        let location = Location { directory, file, line, column: 0, function, inlined_at };
        sdfg.location = Some(sdfg.locations.push(location));
    }
    sdfg.assumptions = random.some(2, |random| assumption(random, &mut sdfg));
    sdfg.work = random.flip().then(|| expr(random, 2));
    sdfg.is_vouched_for = random.flip();
    sdfg.results = random.some(2, |random| ty(random, 1));
    sdfg.body = random.some(3, |random| node(random, &mut sdfg, 2));
    let values = sdfg.results.iter().map(|ty| operand(random, ty)).collect();
    sdfg.body.push(Node::Return(values));
    sdfg
}

pub fn module(random: &mut Random) -> Module {
    let mut module = Module { name: text(random), ..Module::default() };
    module.externals.extend(random.some(2, text));
    for index in 0..=random.below(2) {
        module.functions.push(sdfg(random, &format!("f{index}")));
        let own = ty(random, 2);
        let initial = random.flip().then(|| constant(random, &own));
        let kinds = [
            GlobalKind::Private { initial, is_constant: random.flip() },
            GlobalKind::Bound { set: random.bits() as u32, binding: u32::MAX },
            GlobalKind::BuiltIn(text(random)),
        ];
        let (symbol, kind) = (format!("g{index}{}", text(random)), random.pick(&kinds));
        module.globals.push(Global { symbol, ty: own, kind });
        let (symbol, own) = (format!("c{index}"), number_type(random));
        let (id, default) = (random.bits() as u32, number(random, &own));
        module.spec_constants.push(SpecConstant { symbol, id, default });
    }
    module
}
