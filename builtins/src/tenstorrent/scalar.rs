//! Nodes as C++ for a data-movement core.

use super::tasklets::{self, stored, wrapped};
use docc_opt::Variables;
use docc_sdfg::printf::{self, Conversion};
use docc_sdfg::{
    Expr, Label, LibraryNode, Memlet, Node, Operand, Operation, OperationKind, Place, Sdfg,
    Storage, Type,
};

/// The body of a function, whose variables are all declared at its start so that jumps can pass them.
pub struct Code<'a> {
    sdfg: &'a Sdfg,
    text: String,
    depth: usize,
    /// Each enclosing label, with a number of its own: copies of a node share their labels.
    labels: Vec<(Label, usize)>,
    label_count: usize,
    /// Those of its `printf`s, as `program.rs` describes them.
    pub formats: Vec<String>,
}

impl<'a> Code<'a> {
    pub fn new(sdfg: &'a Sdfg) -> Self {
        let (text, labels, formats) = Default::default();
        Code { sdfg, text, depth: 1, labels, label_count: 0, formats }
    }

    pub fn sdfg(&self) -> &'a Sdfg {
        self.sdfg
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text += &format!("{}{}\n", "  ".repeat(self.depth), line.as_ref());
    }

    pub fn block(&mut self, head: impl AsRef<str>, fill: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()).trim_start());
        self.depth += 1;
        fill(self);
        self.depth -= 1;
        self.line("}");
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn expr(&self, expr: &Expr) -> String {
        tasklets::expr(self.sdfg, expr)
    }

    pub fn declare(&mut self, variables: &Variables) {
        for &id in variables {
            self.line(match self.sdfg.storage(id) {
                Storage::Stack { bytes, .. } => format!("alignas(8) u8 {id}[{}];", bytes.max(&1)),
                _ => tasklets::declaration(self.sdfg, id, "0"),
            });
        }
    }

    pub fn nodes(&mut self, nodes: &[Node]) {
        nodes.iter().for_each(|node| self.node(node));
    }

    fn node(&mut self, node: &Node) {
        match node {
            Node::Block(operations) => operations.iter().for_each(|one| self.operation(one)),
            Node::Sequence { label, body } => self.labelled("", *label, body),
            Node::While { label, body, .. } => self.labelled("for (;;)", *label, body),
            Node::Loop(counted) => {
                let (id, [start, end]) =
                    (counted.counter, [&counted.start, &counted.end].map(|at| self.expr(at)));
                let head = format!(
                    "for (i64 {id}_at = {start}, {id}_end = {end}; {id}_at < {id}_end; {id}_at++)"
                );
                self.block(head, |code| {
                    code.line(format!("{id} = {id}_at;"));
                    code.nodes(&counted.body);
                });
            }
            Node::IfElse { condition, then, otherwise } => {
                let condition = tasklets::condition(self.sdfg, condition);
                self.block(format!("if ({condition})"), |code| code.nodes(then));
                if !otherwise.is_empty() {
                    self.block("else", |code| code.nodes(otherwise));
                }
            }
            Node::Break(label) => self.jump("after", *label),
            Node::Continue(label) => self.jump("again", *label),
            Node::Return(_) => unreachable!("no jump leaves a kernel"),
        }
    }

    fn labelled(&mut self, head: &str, label: Label, body: &[Node]) {
        self.label_count += 1;
        let number = self.label_count;
        self.labels.push((label, number));
        self.block(head, |code| {
            code.nodes(body);
            code.line(format!("again{number}:;"));
        });
        self.labels.pop();
        self.line(format!("after{number}:;"));
    }

    fn jump(&mut self, side: &str, to: Label) {
        let (_, number) = self.labels.iter().rfind(|one| one.0 == to).expect("it is enclosed");
        self.line(format!("goto {side}{number};"));
    }

    pub fn address(&self, memlet: &Memlet) -> String {
        format!("{} + {}", memlet.base, self.expr(&memlet.subset.start()))
    }

    fn access(&self, verb: &str, memlet: &Memlet) -> String {
        let suffix = if is_aligned(memlet) { "" } else { "_unaligned" };
        format!("{verb}{suffix}<{}>({}", stored(&memlet.ty), self.address(memlet))
    }

    fn operand(&self, operand: &Operand) -> String {
        match operand {
            Operand::Scalar(id) => id.to_string(),
            Operand::Memory(from) => wrapped(&from.ty, &format!("{})", self.access("load", from))),
            Operand::Constant(constant) => tasklets::constant(constant),
            Operand::Symbolic(expr, bits) => wrapped(&Type::Int(*bits), &self.expr(expr)),
        }
    }

    fn operation(&mut self, operation: &Operation) {
        match &operation.kind {
            OperationKind::Fresh => {}
            OperationKind::Library(node) if node.code == printf::CODE => self.print(operation),
            OperationKind::Library(node) => self.bytes(node, operation),
            _ => {
                let inputs: Vec<_> = operation.inputs.iter().map(|one| self.operand(one)).collect();
                let value = tasklets::value(self.sdfg, operation, &inputs).expect("it was checked");
                self.line(match operation.output.as_ref().expect("it has a value") {
                    Place::Scalar(id) => format!("{id} = {value};"),
                    Place::Memory(to) => format!("{}, {value});", self.access("store", to)),
                });
            }
        }
    }

    fn bytes(&mut self, node: &LibraryNode, operation: &Operation) {
        let to = operation.written().expect("a copy or a fill writes");
        let (function, source) = match (node.code.as_str(), &operation.inputs[0]) {
            (LibraryNode::COPY, Operand::Memory(from)) => ("move_bytes", self.address(from)),
            (_, byte) => ("fill_bytes", self.operand(byte)),
        };
        let (address, bytes) = (self.address(to), self.expr(&to.subset.bytes));
        self.line(format!("{function}({address}, {source}, {bytes});"));
    }

    /// The debug print has no `double` and none of C's formats, so it gets the bits.
    fn print(&mut self, operation: &Operation) {
        let (format, conversions) = printf::check(self.sdfg, operation).expect("it was checked");
        self.line(format!("docc_print_begin({});", self.formats.len()));
        for (input, conversion) in operation.inputs.iter().zip(&conversions) {
            let (ty, value) = (self.sdfg.operand_type(input), self.operand(input));
            let widened = match conversion {
                Conversion::Signed { .. } if ty != Type::BOOL => tasklets::signed(&ty, &value),
                Conversion::Double if ty == super::FLOAT => format!("fpext({value})"),
                _ => value,
            };
            self.line(format!("docc_print_value({widened});"));
        }
        self.line("docc_print_end();");
        self.formats.push(super::program::describe_format(format, &conversions));
    }
}

pub fn is_aligned(memlet: &Memlet) -> bool {
    memlet.ty.bytes().is_some_and(|bytes| u64::from(memlet.align) >= bytes)
}
