//! The readable form, for tests and dumps. It leaves out locations and alignment; JSON has all.

use crate::{
    Assumption, Atom, Atomic, Callee, Condition, Constant, Expr, Extent, FloatKind, Global,
    GlobalKind, Loop, LoopKind, Memlet, Module, Node, Operand, Operation, OperationKind, Place,
    Reduction, Schedule, Sdfg, Signature, SpecConstant, Storage, Tasklet, Type,
};
use std::fmt::{Display, Formatter, Result, Write};

fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Text from outside, with whatever could move or restyle a terminal's output spelt out.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.0.chars().try_for_each(|character| match character {
            // Line and paragraph separators, and the marks that change the direction of text.
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                write!(f, "{}", character.escape_unicode())
            }
            _ if character.is_control() => write!(f, "{}", character.escape_debug()),
            _ => f.write_char(character),
        })
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::Float(FloatKind::BFloat) => write!(f, "bf16"),
            Type::Float(kind) => write!(f, "f{}", kind.bits()),
            Type::Pointer => write!(f, "ptr"),
            Type::Vector(lane, count) => write!(f, "{lane}x{count}"),
            Type::Array(item, count) => write!(f, "[{item}; {count}]"),
            Type::Struct { fields, packed } => {
                write!(f, "{}{{{}}}", if *packed { "packed " } else { "" }, joined(fields, ", "))
            }
        }
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "({}) -> ({})", joined(&self.arguments, ", "), joined(&self.results, ", "))
    }
}

impl Display for Constant {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match (self, self.signed()) {
            (Constant::Bits(Type::Int(1), bit), _) => write!(f, "{}", *bit != 0),
            (_, Some(value)) => write!(f, "{value}"),
            (Constant::Bits(Type::Float(FloatKind::Single), bits), _) => {
                write!(f, "{:?}", f32::from_bits(*bits as u32))
            }
            (Constant::Bits(Type::Float(FloatKind::Double), bits), _) => {
                write!(f, "{:?}", f64::from_bits(*bits as u64))
            }
            (Constant::Bits(_, bits), _) => write!(f, "{bits:#x}"),
            (Constant::Zero(_), _) => write!(f, "zero"),
            (Constant::Undefined(_), _) => write!(f, "undefined"),
            (Constant::Aggregate(_, elements), _) => write!(f, "<{}>", joined(elements, ", ")),
        }
    }
}

impl Display for Atom {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Atom::Symbol(id) => write!(f, "{id}"),
            Atom::Min(a, b) => write!(f, "min({a}, {b})"),
            Atom::Max(a, b) => write!(f, "max({a}, {b})"),
            Atom::FloorDiv(a, b) => write!(f, "div({a}, {b})"),
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if self.is_zero() {
            return write!(f, "0");
        }
        let (constant, symbolic): (Vec<_>, Vec<_>) =
            self.terms().iter().partition(|(monomial, _)| monomial.is_empty());
        for (position, (monomial, coefficient)) in symbolic.iter().chain(&constant).enumerate() {
            f.write_str(match (position, *coefficient < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            })?;
            match (coefficient.unsigned_abs(), joined(monomial, "*")) {
                (size, atoms) if atoms.is_empty() => write!(f, "{size}")?,
                (1, atoms) => write!(f, "{atoms}")?,
                (size, atoms) => write!(f, "{size}*{atoms}")?,
            }
        }
        Ok(())
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Condition::Flag(id) => write!(f, "{id}"),
            Condition::NonNegative(expr) => write!(f, "{expr} >= 0"),
            Condition::Zero(expr) => write!(f, "{expr} == 0"),
            Condition::Not(inner) => write!(f, "not {inner}"),
            Condition::All(parts) if parts.is_empty() => write!(f, "true"),
            Condition::Any(parts) if parts.is_empty() => write!(f, "false"),
            Condition::All(parts) => write!(f, "({})", joined(parts, " and ")),
            Condition::Any(parts) => write!(f, "({})", joined(parts, " or ")),
        }
    }
}

impl Display for Memlet {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if self.volatile {
            write!(f, "volatile ")?;
        }
        if let Some(ordering) = self.ordering {
            write!(f, "{} ", ordering.name())?;
        }
        write!(f, "{}", self.base)?;
        for dimension in &self.subset.dimensions {
            write!(f, "[{} by {}]", dimension.index, dimension.stride)?;
        }
        match self.subset.bytes.as_constant() {
            Some(bytes) if self.ty.bytes().map(i128::from) == Some(bytes) => {
                write!(f, "[{}]:{}", self.subset.offset, self.ty)
            }
            _ => write!(f, "[{}; {}]", self.subset.offset, self.subset.bytes),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Operand::Scalar(id) => write!(f, "{id}"),
            Operand::Memory(memlet) => write!(f, "{memlet}"),
            Operand::Constant(constant) => write!(f, "{constant}"),
            Operand::Symbolic(expr, bits) => write!(f, "i{bits}({expr})"),
        }
    }
}

impl Display for Tasklet {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Tasklet::Binary(op) => write!(f, "{}", op.name()),
            Tasklet::Compare(predicate) => write!(f, "{}", predicate.name()),
            Tasklet::CompareFloat(predicate) => write!(f, "f{}", predicate.name()),
            Tasklet::Cast(cast) => write!(f, "{}", cast.name()),
            Tasklet::Math(function) => write!(f, "{}", function.name()),
            Tasklet::Offset { scales, constant } => write!(f, "offset{scales:?}{constant:+}"),
            other => write!(f, "{}", format!("{other:?}").to_lowercase()),
        }
    }
}

impl Display for Operation {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match &self.output {
            Some(Place::Scalar(id)) => write!(f, "{id} = ")?,
            Some(Place::Memory(memlet)) => write!(f, "{memlet} = ")?,
            None => {}
        }
        let inputs = joined(&self.inputs, ", ");
        match &self.kind {
            OperationKind::Tasklet(Tasklet::Copy) => write!(f, "{inputs}")?,
            OperationKind::Tasklet(tasklet) => write!(f, "{tasklet}({inputs})")?,
            OperationKind::Call(call) => match &call.callee {
                Callee::Symbol(name) => write!(f, "call {name:?}({inputs})")?,
                Callee::Indirect => write!(f, "call({inputs})")?,
            },
            OperationKind::Library(node) => {
                write!(f, "{}({inputs})", Escaped(&node.code))?;
                if !node.payload.is_null() {
                    write!(f, " {}", Escaped(&node.payload.to_string()))?;
                }
            }
            OperationKind::Atomic(Atomic::Update(op)) => {
                write!(f, "atomic {}({inputs})", Escaped(op))?
            }
            OperationKind::Atomic(Atomic::CompareExchange { .. }) => {
                write!(f, "atomic exchange({inputs})")?;
            }
            OperationKind::Atomic(Atomic::Fence(ordering)) => {
                write!(f, "fence {}", ordering.name())?;
            }
            OperationKind::Fresh => write!(f, "fresh")?,
        }
        self.flags.iter_names().try_for_each(|(name, _)| write!(f, " {}", name.to_lowercase()))
    }
}

impl Display for Extent {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}[{} .. {}]", self.base, self.begin, self.end)
    }
}

impl Display for Assumption {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Assumption::Holds { reason, condition } => write!(f, "{reason:?}: {condition}"),
            Assumption::Invariant { when, operation } => {
                write!(f, "Invariant: {operation} when {when}")
            }
            Assumption::Disjoint { first, second, or_same_base } => {
                let alternative = if *or_same_base { ", or the same base" } else { "" };
                write!(f, "Disjoint: {first}, {second}{alternative}")
            }
            Assumption::Known { flag, values } => {
                write!(f, "Known: {flag} = {}", joined(values, ", "))
            }
            Assumption::Inspection { .. } => f.write_str("Inspection:"),
        }
    }
}

impl Display for Reduction {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Reduction::Fold { variable, reducer } => write!(f, "{} {variable}", reducer.name()),
            Reduction::Latest { variable, stamp } => write!(f, "latest {variable} by {stamp}"),
        }
    }
}

impl Display for Schedule {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}", Escaped(&self.kind))
    }
}

impl Loop {
    pub fn heading(&self) -> String {
        let range = format!("{} in {} .. {}", self.counter, self.start, self.end);
        match &self.kind {
            LoopKind::For => format!("for {range}"),
            LoopKind::Map(schedule) => format!("map {range} {schedule}"),
            LoopKind::Reduce(reductions, schedule) => {
                format!("reduce {range} {schedule} [{}]", joined(reductions, ", "))
            }
        }
    }
}

fn write_body(f: &mut Formatter, body: &[Node], depth: usize) -> Result {
    let indent = "  ".repeat(depth);
    let nested = |f: &mut Formatter, heading: String, body: &[Node]| {
        writeln!(f, "{indent}{heading}:")?;
        write_body(f, body, depth + 1)
    };
    for node in body {
        match node {
            Node::Block(operations) => {
                operations.iter().try_for_each(|operation| writeln!(f, "{indent}{operation}"))?;
            }
            Node::Sequence { label, body } => nested(f, format!("sequence {label}"), body)?,
            Node::While { label, body, .. } => nested(f, format!("while {label}"), body)?,
            Node::Loop(counted) => nested(f, counted.heading(), &counted.body)?,
            Node::IfElse { condition, then, otherwise } => {
                nested(f, format!("if {condition}"), then)?;
                if !otherwise.is_empty() {
                    nested(f, "else".into(), otherwise)?;
                }
            }
            Node::Break(label) => writeln!(f, "{indent}break {label}")?,
            Node::Continue(label) => writeln!(f, "{indent}continue {label}")?,
            Node::Return(values) => writeln!(f, "{indent}return({})", joined(values, ", "))?,
        }
    }
    Ok(())
}

impl Display for Sdfg {
    fn fmt(&self, f: &mut Formatter) -> Result {
        writeln!(f, "sdfg {:?} -> ({}):", self.name, joined(&self.results, ", "))?;
        for (id, container) in &self.containers {
            let storage = match &container.storage {
                Storage::Variable => continue,
                Storage::Argument => "argument".into(),
                Storage::Global { symbol } => format!("global {symbol:?}"),
                Storage::Stack { bytes, .. } => format!("stack({bytes})"),
                Storage::Heap { bytes } => format!("heap({bytes})"),
                Storage::Scratch { bytes, is_shared: true } => format!("shared scratch({bytes})"),
                Storage::Scratch { bytes, is_shared: false } => format!("scratch({bytes})"),
                Storage::Workers => "workers".into(),
            };
            writeln!(f, "  {id}: {} {storage} {:?}", container.ty, container.name)?;
        }
        if let Some(work) = &self.work {
            writeln!(f, "  work {work}")?;
        }
        for assumption in &self.assumptions {
            writeln!(f, "  assume {assumption}")?;
            write_body(f, assumption.inspection(), 2)?;
        }
        write_body(f, &self.body, 1)
    }
}

impl Display for Global {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{:?}: {} ", self.symbol, self.ty)?;
        match &self.kind {
            GlobalKind::Private { initial, is_constant } => {
                f.write_str(if *is_constant { "constant" } else { "private" })?;
                initial.iter().try_for_each(|initial| write!(f, " = {initial}"))
            }
            GlobalKind::Bound { set, binding } => write!(f, "set {set} binding {binding}"),
            GlobalKind::BuiltIn(name) => write!(f, "built-in {name:?}"),
        }
    }
}

impl Display for SpecConstant {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let SpecConstant { symbol, id, default } = self;
        write!(f, "{symbol:?}: {} specialisation {id} = {default}", default.ty())
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> Result {
        writeln!(f, "module {:?}:", self.name)?;
        self.externals.iter().try_for_each(|symbol| writeln!(f, "  {symbol:?}: external"))?;
        self.globals.iter().try_for_each(|global| writeln!(f, "  {global}"))?;
        self.spec_constants.iter().try_for_each(|constant| writeln!(f, "  {constant}"))?;
        self.functions.iter().try_for_each(|function| write!(f, "\n{function}"))
    }
}
