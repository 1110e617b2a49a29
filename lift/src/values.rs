//! The lifter's state: which container holds each LLVM value, and how values enter the region.

use crate::names::source_name;
use crate::refusal::{Lifted, Unliftable};
use crate::summaries::{Summaries, UnboundedRead};
use crate::types::{constant, value_type};
use docc_llvm::{Block, ControlFlow, DebugLocation, Host, NaturalLoop, Opcode, Value, ValueKind};
use docc_sdfg::{
    Atom, BinaryOp, CastOp, Constant, ContainerId, Expr, Location, LocationId, MathFn, ObjectFacts,
    Operand, Operation, Sdfg, SourceFunction, Storage, Tasklet, Type,
};
use std::collections::HashMap;

/// How far index arithmetic before the loop is followed back.
const MAX_PROLOGUE_DEPTH: usize = 8;
/// Each worker gets its own copy, on a stack that may be small.
const MAX_PRIVATE_BYTES: u64 = 32 << 10;

/// clang forwards the constants in a local or `static` array up to about this size.
const MAX_TABLE_BYTES: u64 = 2 << 10;

pub struct Lifter<'a> {
    pub host: &'a Host,
    pub flow: &'a ControlFlow,
    pub root: &'a NaturalLoop,
    pub sdfg: Sdfg,
    /// What to pass for each argument container.
    pub arguments: Vec<Value>,
    /// Repeats arithmetic from before the loop, so that analysis sees `plane = nx * ny`.
    pub prologue: Vec<Operation>,
    /// The pointers that come from outside.
    pub objects: Vec<(ContainerId, Value)>,
    /// One load or store for each alias class.
    pub class_examples: Vec<Value>,
    /// Allocas that stay the caller's, although the loop has markers of their lifetime.
    pub shared_allocas: Vec<Value>,
    /// The exits that are only marked.
    pub cold: Vec<Block>,
    /// Only for the marked form, as are the next four.
    pub summaries: Option<&'a Summaries<'a>>,
    pub allocations: Vec<Value>,
    pub unbounded_reads: Vec<UnboundedRead>,
    /// A pointer, if it is known, with a store of the type.
    pub written_by_calls: Vec<(Option<Value>, Option<Value>)>,
    /// About the first call that has no summary.
    pub opaque: Option<Unliftable>,
    pub containers: HashMap<Value, ContainerId>,
    locations: HashMap<DebugLocation, LocationId>,
    prologue_depth: usize,
    private_bytes: u64,
}

impl<'a> Lifter<'a> {
    pub fn new(host: &'a Host, flow: &'a ControlFlow, root: &'a NaturalLoop, name: &str) -> Self {
        Lifter {
            host,
            flow,
            root,
            sdfg: Sdfg::new(name),
            arguments: Vec::new(),
            prologue: Vec::new(),
            objects: Vec::new(),
            class_examples: Vec::new(),
            shared_allocas: Vec::new(),
            cold: Vec::new(),
            summaries: None,
            allocations: Vec::new(),
            unbounded_reads: Vec::new(),
            written_by_calls: Vec::new(),
            opaque: None,
            containers: HashMap::new(),
            locations: HashMap::new(),
            prologue_depth: 0,
            private_bytes: 0,
        }
    }

    pub fn is_inside(&self, value: Value) -> bool {
        value.block().is_some_and(|block| self.flow.contains(self.root, block))
    }

    /// The variable for a value that the region computes.
    pub fn variable(&mut self, value: Value) -> Lifted<ContainerId> {
        match self.containers.get(&value) {
            Some(&id) => Ok(id),
            None => self.declare(value, Storage::Variable),
        }
    }

    fn declare(&mut self, value: Value, storage: Storage) -> Lifted<ContainerId> {
        let id = self.sdfg.add_container(&source_name(value), value_type(value.ty())?, storage);
        self.containers.insert(value, id);
        Ok(id)
    }

    pub fn operand(&mut self, value: Value) -> Lifted<Operand> {
        match constant(value) {
            Some(constant) => Ok(Operand::Constant(constant)),
            None => self.container(value).map(Operand::Scalar),
        }
    }

    pub fn operands(&mut self, values: &[Value]) -> Lifted<Vec<Operand>> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    /// A container that holds the value, wherever that is defined.
    pub fn container(&mut self, value: Value) -> Lifted<ContainerId> {
        if self.containers.contains_key(&value) || self.is_inside(value) {
            return self.variable(value);
        }
        if let Some(constant) = constant(value) {
            let id = self.variable(value)?;
            self.prologue.push(Operation::copy(id, Operand::Constant(constant)));
            return Ok(id);
        }
        if self.prologue_depth < MAX_PROLOGUE_DEPTH && self.is_index_arithmetic(value) {
            self.prologue_depth += 1;
            let operation = self.tasklet(value)?.at(None);
            self.prologue_depth -= 1;
            self.prologue.push(operation);
            return self.variable(value);
        }
        let storage = self.outside_storage(value);
        if storage == Storage::Argument {
            self.arguments.push(value);
        }
        let id = self.declare(value, storage)?;
        if value.ty().is_pointer() {
            self.describe_object(id, value);
        }
        Ok(id)
    }

    fn is_index_arithmetic(&self, value: Value) -> bool {
        use Opcode::*;
        let is_narrow = value.ty().int_bits().is_some_and(|bits| bits <= 64);
        match value.opcode() {
            Some(LLVMAdd | LLVMSub | LLVMMul | LLVMSExt | LLVMZExt) => is_narrow,
            _ => value.gep_offsets(self.host.module()).is_some(),
        }
    }

    fn outside_storage(&mut self, value: Value) -> Storage {
        if value.is_global() && self.host.module().symbol(&value.name()) == Some(value) {
            return Storage::Global { symbol: value.name() };
        }
        match value.static_alloca_bytes() {
            Some(bytes) if self.lives_inside(value) && self.take_stack(bytes) => {
                Storage::Stack { bytes, align: value.alignment() }
            }
            _ => Storage::Argument,
        }
    }

    /// Makes room for a private array, if there is any left.
    pub fn take_stack(&mut self, bytes: u64) -> bool {
        let fits = self.private_bytes + bytes <= MAX_PRIVATE_BYTES;
        self.private_bytes += if fits { bytes } else { 0 };
        fits
    }

    /// An equal expression of the kind that raising can see through: a constant, or a variable that
    /// the added operations set.
    pub fn computed(&mut self, expr: &Expr, operations: &mut Vec<Operation>) -> Expr {
        match self.spelt_out(expr, operations) {
            Operand::Scalar(id) => id.into(),
            _ => expr.clone(),
        }
    }

    fn spelt_out(&mut self, expr: &Expr, operations: &mut Vec<Operation>) -> Operand {
        let number = |value| Operand::Constant(Constant::int(64, value));
        let mut sum = number(expr.constant_term());
        for (monomial, coefficient) in expr.terms().iter().filter(|term| !term.0.is_empty()) {
            let mut product = number(*coefficient);
            for atom in monomial {
                let (tasklet, inputs) = match atom {
                    Atom::Symbol(id) if *self.sdfg.ty(*id) == Type::INDEX => {
                        (Tasklet::Copy, vec![(*id).into()])
                    }
                    Atom::Symbol(id) => (Tasklet::Cast(CastOp::SExt), vec![(*id).into()]),
                    Atom::Min(a, b) | Atom::Max(a, b) => {
                        let pick =
                            if matches!(atom, Atom::Min(..)) { MathFn::SMin } else { MathFn::SMax };
                        (
                            Tasklet::Math(pick),
                            [a, b].map(|it| self.spelt_out(it, operations)).into(),
                        )
                    }
                    Atom::FloorDiv(..) => {
                        (Tasklet::Copy, vec![Operand::index(Expr::atom(atom.clone()))])
                    }
                };
                let factor = self.index(tasklet, inputs, operations);
                product =
                    self.index(Tasklet::Binary(BinaryOp::Mul), vec![product, factor], operations);
            }
            sum = self.index(Tasklet::Binary(BinaryOp::Add), vec![sum, product], operations);
        }
        sum
    }

    fn index(
        &mut self,
        tasklet: Tasklet,
        inputs: Vec<Operand>,
        to: &mut Vec<Operation>,
    ) -> Operand {
        let result = self.sdfg.add_variable("", Type::INDEX);
        to.push(Operation::tasklet(result, tasklet, inputs));
        result.into()
    }

    /// Whether an alloca is born and dies within the loop's body, is dead when it exits, and is
    /// reached only through pointers that can be traced to it.
    fn lives_inside(&self, alloca: Value) -> bool {
        let users = alloca.users();
        let is_marker = |user: Value, name: &str| {
            user.intrinsic_name().is_some_and(|intrinsic| intrinsic.starts_with(name))
        };
        let exits = |block: &&Block| {
            let leaves = |next| !self.flow.contains(self.root, next) && !self.cold.contains(&next);
            block.successors().into_iter().any(leaves)
        };
        let in_body = |user: Value| self.is_inside(user) && user.block() != Some(self.root.header);
        let is_dying = |user: Value| !self.cold.is_empty() && is_marker(user, "lifetime.end");
        alloca.is_unescaped()
            && users.iter().all(|&user| in_body(user) || is_dying(user))
            && users.iter().any(|&user| is_marker(user, "lifetime.start"))
            && users.iter().any(|&user| is_marker(user, "lifetime.end"))
            && self.root.blocks.iter().filter(exits).all(|&block| block == self.root.header)
    }

    fn describe_object(&mut self, id: ContainerId, pointer: Value) {
        let container = &mut self.sdfg.containers[id];
        if container.name.is_empty() && pointer.kind() == ValueKind::LLVMArgumentValueKind {
            let parameters = self.root.header.function().parameters();
            let position = parameters.iter().take_while(|&&other| other != pointer).count();
            container.name = format!("argument {}", position + 1);
        }
        let object = pointer.underlying_object();
        container.object = ObjectFacts {
            // An alloca can be outside its lifetime.
            readable_bytes: match pointer.opcode() {
                Some(Opcode::LLVMAlloca) => 0,
                _ => pointer.readable_bytes(self.host.module()),
            },
            unescaped: object.is_unescaped() || object.is_only_named(),
            constant: object.is_constant_variable() && !object.is_declaration(),
            may_fold: (object.is(Opcode::LLVMAlloca) || object.is_initialised_static())
                && (1..=MAX_TABLE_BYTES).contains(&object.readable_bytes(self.host.module())),
        };
        self.objects.push((id, pointer));
    }

    pub fn location(&mut self, location: Option<DebugLocation>) -> Option<LocationId> {
        let location = location?;
        if let Some(&id) = self.locations.get(&location) {
            return Some(id);
        }
        let position = location.position();
        let inlined_at = self.location(position.inlined_at);
        let id = self.sdfg.locations.push(Location {
            directory: position.directory,
            file: position.file,
            line: position.line,
            column: position.column,
            function: SourceFunction { name: position.function, line: position.function_line },
            inlined_at,
        });
        self.locations.insert(location, id);
        Some(id)
    }
}
