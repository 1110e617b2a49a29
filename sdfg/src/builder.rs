//! Builds an SDFG from the top down, in the order in which it runs.

use crate::visit::join_blocks;
use crate::{
    Condition, ContainerId, Expr, Label, Loop, LoopKind, Memlet, Node, Operand, Operation, Sdfg,
    Storage, Tasklet, Type,
};

/// Collects a list of nodes, declaring what they need in an SDFG.
pub struct Builder<'a> {
    sdfg: &'a mut Sdfg,
    nodes: Vec<Node>,
}

impl<'a> Builder<'a> {
    /// The nodes that `fill` adds. They can be put anywhere in `sdfg`.
    pub fn nodes(sdfg: &'a mut Sdfg, fill: impl FnOnce(&mut Builder)) -> Vec<Node> {
        let mut builder = Builder { sdfg, nodes: Vec::new() };
        fill(&mut builder);
        join_blocks(builder.nodes)
    }

    /// A new SDFG whose body `fill` adds.
    pub fn function(name: &str, results: Vec<Type>, fill: impl FnOnce(&mut Builder)) -> Sdfg {
        let mut sdfg = Sdfg::new(name);
        sdfg.results = results;
        sdfg.body = Builder::nodes(&mut sdfg, fill);
        sdfg
    }

    pub fn sdfg(&mut self) -> &mut Sdfg {
        self.sdfg
    }

    pub fn argument(&mut self, name: &str, ty: Type) -> ContainerId {
        self.sdfg.add_container(name, ty, Storage::Argument)
    }

    pub fn push(&mut self, node: impl Into<Node>) {
        self.nodes.push(node.into());
    }

    pub fn extend<T: Into<Node>>(&mut self, nodes: impl IntoIterator<Item = T>) {
        self.nodes.extend(nodes.into_iter().map(Into::into));
    }

    /// Runs a tasklet into a new variable.
    pub fn compute(&mut self, ty: Type, tasklet: Tasklet, inputs: Vec<Operand>) -> ContainerId {
        let output = self.sdfg.add_variable("", ty);
        self.push(Operation::tasklet(output, tasklet, inputs));
        output
    }

    pub fn load(&mut self, from: Memlet) -> ContainerId {
        self.compute(from.ty.clone(), Tasklet::Copy, vec![Operand::Memory(from)])
    }

    pub fn store(&mut self, to: Memlet, value: impl Into<Operand>) {
        self.push(Operation::store(to, value));
    }

    /// Evaluates an expression here, and returns a symbol for its value.
    pub fn define(&mut self, name: &str, value: Expr) -> Expr {
        if value.as_constant().is_some() || value.as_symbol().is_some() {
            return value;
        }
        let symbol = self.sdfg.add_variable(name, Type::INDEX);
        self.assign(symbol, value);
        Expr::symbol(symbol)
    }

    pub fn assign(&mut self, variable: ContainerId, value: Expr) {
        self.push(Operation::copy(variable, Operand::index(value)));
    }

    /// A new array on the stack, whose life starts here.
    pub fn fresh_array(&mut self, name: &str, bytes: u64, align: u32) -> ContainerId {
        let array = self.sdfg.add_container(name, Type::Pointer, Storage::Stack { bytes, align });
        self.push(Operation::fresh(array, i128::from(bytes).into()));
        array
    }

    /// Adds a counted loop. `fill` gets its counter.
    pub fn counted(
        &mut self,
        kind: LoopKind,
        name: &str,
        range: std::ops::Range<Expr>,
        fill: impl FnOnce(&mut Builder, Expr),
    ) {
        let counter = self.sdfg.add_variable(name, Type::INDEX);
        let body = Builder::nodes(self.sdfg, |inner| fill(inner, Expr::symbol(counter)));
        self.push(Loop { kind, ..Loop::new(counter, range.start, range.end, body) });
    }

    /// Adds a `For` from 0 up to `count`.
    pub fn repeat(&mut self, name: &str, count: Expr, fill: impl FnOnce(&mut Builder, Expr)) {
        self.counted(LoopKind::For, name, Expr::default()..count, fill);
    }

    /// Adds a `While`. `fill` gets the label that leaves it.
    pub fn forever(&mut self, fill: impl FnOnce(&mut Builder, Label)) {
        let label = self.sdfg.add_label();
        let body = Builder::nodes(self.sdfg, |inner| fill(inner, label));
        self.push(Node::While { label, body, location: None });
    }

    pub fn if_else(
        &mut self,
        condition: Condition,
        then: impl FnOnce(&mut Builder),
        otherwise: impl FnOnce(&mut Builder),
    ) {
        if condition == Condition::TRUE {
            return then(self);
        }
        let then = Builder::nodes(self.sdfg, then);
        let otherwise = Builder::nodes(self.sdfg, otherwise);
        self.push(Node::IfElse { condition, then, otherwise });
    }

    pub fn when(&mut self, condition: Condition, then: impl FnOnce(&mut Builder)) {
        self.if_else(condition, then, |_| {});
    }
}
