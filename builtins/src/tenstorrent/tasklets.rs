//! Values and tasklets as C++, in the terms of `library/`.

use docc_sdfg::{
    Atom, BinaryOp, CastOp, Condition, Constant, ContainerId, Expr, FloatPredicate, IntPredicate,
    MathFn, Operation, Sdfg, Tasklet, Type,
};

fn bits(ty: &Type) -> u32 {
    match ty {
        Type::Int(bits) => *bits,
        Type::Float(kind) => kind.bits(),
        _ => 64,
    }
}

/// The type of a variable.
pub fn held(ty: &Type) -> &'static str {
    if bits(ty) > 32 { "u64" } else { "u32" }
}

/// The type in memory.
pub fn stored(ty: &Type) -> String {
    format!("u{}", bits(ty).max(8))
}

/// Any integer, wrapped to the type.
pub fn wrapped(ty: &Type, value: &str) -> String {
    match bits(ty) {
        1 => format!("(u32({value}) & 1)"),
        bits @ (8 | 16) => format!("u32(u{bits}({value}))"),
        bits => format!("u{bits}({value})"),
    }
}

pub fn signed(ty: &Type, value: &str) -> String {
    match bits(ty) {
        1 => format!("(-i32({value}))"),
        bits => format!("i{bits}({value})"),
    }
}

pub fn constant(constant: &Constant) -> String {
    let pattern = if let Constant::Bits(_, pattern) = constant { *pattern } else { 0 };
    format!("{}({pattern:#x})", held(constant.ty()))
}

/// An `i64`. It is worked out unsigned, so that it wraps as the host's does.
pub fn expr(sdfg: &Sdfg, whole: &Expr) -> String {
    let atom = |atom: &Atom| {
        let (function, a, b) = match atom {
            Atom::Symbol(id) => return format!("u64({})", signed(sdfg.ty(*id), &id.to_string())),
            Atom::Min(a, b) => ("least", a, b),
            Atom::Max(a, b) => ("greatest", a, b),
            Atom::FloorDiv(a, b) => ("quotient", a, b),
        };
        format!("u64({function}({}, {}))", expr(sdfg, a), expr(sdfg, b))
    };
    let term = |(atoms, coefficient): &(Vec<Atom>, i128)| {
        let factor = (*coefficient != 1 || atoms.is_empty())
            .then(|| format!("u64({:#x})", *coefficient as u64));
        factor.into_iter().chain(atoms.iter().map(atom)).collect::<Vec<_>>().join(" * ")
    };
    let terms: Vec<String> = whole.terms().iter().map(term).collect();
    format!("i64({})", if terms.is_empty() { "0".into() } else { terms.join(" + ") })
}

pub fn condition(sdfg: &Sdfg, whole: &Condition) -> String {
    let joined = |parts: &[Condition], operator, empty: &str| match parts {
        [] => empty.to_owned(),
        _ => {
            let parts: Vec<String> = parts.iter().map(|part| condition(sdfg, part)).collect();
            format!("({})", parts.join(operator))
        }
    };
    match whole {
        Condition::Flag(id) => id.to_string(),
        Condition::NonNegative(value) => format!("({} >= 0)", expr(sdfg, value)),
        Condition::Zero(value) => format!("({} == 0)", expr(sdfg, value)),
        Condition::Not(inner) => format!("!{}", condition(sdfg, inner)),
        Condition::All(parts) => joined(parts, " && ", "true"),
        Condition::Any(parts) => joined(parts, " || ", "false"),
    }
}

pub fn declaration(sdfg: &Sdfg, id: ContainerId, value: &str) -> String {
    format!("{} {id} = {};", held(sdfg.ty(id)), wrapped(sdfg.ty(id), value))
}

/// What a tasklet or an intrinsic yields for these inputs, if a card has it.
pub fn value(sdfg: &Sdfg, operation: &Operation, inputs: &[String]) -> Option<String> {
    let ty = sdfg.place_type(operation.output.as_ref()?);
    let types: Vec<Type> = operation.inputs.iter().map(|input| sdfg.operand_type(input)).collect();
    let signs: Vec<String> = types.iter().zip(inputs).map(|(ty, one)| signed(ty, one)).collect();
    let edges = Edges { ty, first: types.first()?, inputs, signs: &signs };
    let value = match operation.as_tasklet() {
        Some(tasklet) => edges.tasklet(tasklet),
        None => edges.intrinsic(operation.callee()?.strip_prefix("llvm.")?.rsplit_once('.')?.0),
    };
    Some(wrapped(ty, &value?))
}

struct Edges<'a> {
    /// Of the output, and of the first input.
    ty: &'a Type,
    first: &'a Type,
    inputs: &'a [String],
    /// The inputs, read as signed.
    signs: &'a [String],
}

fn call(function: &str, arguments: &[String]) -> String {
    format!("{function}({})", arguments.join(", "))
}

impl Edges<'_> {
    fn tasklet(&self, tasklet: &Tasklet) -> Option<String> {
        let Edges { inputs, signs, .. } = *self;
        Some(match tasklet {
            Tasklet::Copy | Tasklet::Freeze => inputs[0].clone(),
            Tasklet::Binary(op) => self.binary(*op)?,
            Tasklet::FNeg => call("fneg", inputs),
            Tasklet::Compare(predicate) => self.compare(*predicate),
            Tasklet::CompareFloat(predicate) => {
                format!("({} & {}) != 0", call("compare", inputs), outcomes(*predicate))
            }
            Tasklet::Cast(op) => self.cast(*op),
            Tasklet::Math(MathFn::SMin) => call("least", signs),
            Tasklet::Math(MathFn::SMax) => call("greatest", signs),
            Tasklet::Math(MathFn::UMin) => call("least", inputs),
            Tasklet::Math(MathFn::UMax) => call("greatest", inputs),
            Tasklet::Math(function) => call(&function.name(), inputs),
            Tasklet::Select => format!("{} ? {} : {}", inputs[0], inputs[1], inputs[2]),
            Tasklet::Offset { scales, constant } => {
                let start = format!("{} + u64({:#x})", inputs[0], constant.cast_unsigned());
                scales.iter().zip(&signs[1..]).fold(start, |sum, (scale, index)| {
                    format!("{sum} + u64({:#x}) * u64({index})", scale.cast_unsigned())
                })
            }
            _ => return None,
        })
    }

    fn binary(&self, op: BinaryOp) -> Option<String> {
        use BinaryOp::*;
        let operands = if matches!(op, SDiv | SRem | AShr) { self.signs } else { self.inputs };
        let operator = match op {
            Add => "+",
            Sub => "-",
            Mul => "*",
            SDiv | UDiv => "/",
            SRem | URem => "%",
            And => "&",
            Or => "|",
            Xor => "^",
            // The program may shift too far, and not use the result.
            Shl | LShr | AShr => {
                let (operator, most) = (if op == Shl { "<<" } else { ">>" }, bits(self.ty) - 1);
                return Some(format!("{} {operator} ({} & {most})", operands[0], self.inputs[1]));
            }
            FAdd | FSub | FMul | FDiv => return Some(call(&op.name(), operands)),
            FRem => return None,
        };
        Some(format!("{} {operator} {}", operands[0], operands[1]))
    }

    fn compare(&self, predicate: IntPredicate) -> String {
        use IntPredicate::*;
        let operands =
            if matches!(predicate, Slt | Sle | Sgt | Sge) { self.signs } else { self.inputs };
        let operator = match predicate {
            Eq => "==",
            Ne => "!=",
            Slt | Ult => "<",
            Sle | Ule => "<=",
            Sgt | Ugt => ">",
            Sge | Uge => ">=",
        };
        format!("{} {operator} {}", operands[0], operands[1])
    }

    fn cast(&self, op: CastOp) -> String {
        use CastOp::*;
        match op {
            Trunc | ZExt | PtrToInt | IntToPtr | BitCast => self.inputs[0].clone(),
            SExt => self.signs[0].clone(),
            FpTrunc | FpExt => call(&op.name(), self.inputs),
            FpToUi | FpToSi => call("to_integer", self.inputs),
            UiToFp => call(&format!("uitofp<{}>", held(self.ty)), self.inputs),
            SiToFp => call(&format!("sitofp<{}>", held(self.ty)), self.signs),
        }
    }

    /// By its name without the type.
    fn intrinsic(&self, name: &str) -> Option<String> {
        let (inputs, signs, bits) = (self.inputs, self.signs, bits(self.first));
        let with_width =
            |function, inputs: &[String]| call(function, &[inputs, &[bits.to_string()]].concat());
        Some(match name {
            "abs" => call("magnitude", &signs[..1]),
            "bswap" => format!("__builtin_bswap64({}) >> {}", inputs[0], 64 - bits),
            "ctlz" => with_width("leading_zeros", &inputs[..1]),
            "ctpop" => call("__builtin_popcountll", inputs),
            "cttz" => with_width("trailing_zeros", &inputs[..1]),
            "expect" => inputs[0].clone(),
            "fshl" => with_width("funnel_left", inputs),
            "fshr" => with_width("funnel_right", inputs),
            "nearbyint" | "rint" | "roundeven" => call("rint", inputs),
            "round" => call("round", inputs),
            _ => return None,
        })
    }
}

/// The results of `compare` for which it holds. They are numbered so as to add up to its place.
fn outcomes(predicate: FloatPredicate) -> usize {
    use FloatPredicate::*;
    [False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True]
        .iter()
        .position(|&one| one == predicate)
        .expect("those are all")
}
