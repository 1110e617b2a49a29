//! Writes SDFGs briefly, with operands as text.

use docc_sdfg::{
    BinaryOp, Builder, Call, Effects, LoopKind, Node, Operand, Operation, OperationKind, Schedule,
    Sdfg, Storage, Tasklet, Type, parse, printf,
};

/// `declarations` is like `n: i32, x: ptr; t: f64`: the arguments, then the variables.
pub fn function(
    name: &str,
    declarations: &str,
    results: &[&str],
    fill: impl FnOnce(&mut Builder),
) -> Sdfg {
    let results = results.iter().map(|ty| parse::ty(ty).unwrap()).collect();
    Builder::function(name, results, |builder| {
        for (group, storage) in declarations.split(';').zip([Storage::Argument, Storage::Variable])
        {
            for (name, ty) in group.split(',').filter_map(|one| one.split_once(':')) {
                builder.sdfg().add_container(name.trim(), parse::ty(ty).unwrap(), storage.clone());
            }
        }
        fill(builder);
    })
}

pub fn returning(name: &str, declarations: &str, value: i32) -> Sdfg {
    function(name, declarations, &["i32"], |body| body.give(&[&format!("{value}:i32")]))
}

pub fn map(schedule: &str) -> LoopKind {
    LoopKind::Map(Schedule::new(schedule))
}

pub trait Sketch {
    fn operands(&mut self, texts: &[&str]) -> Vec<Operand>;
    fn operation(&mut self, output: &str, kind: OperationKind, inputs: &[&str]);
    fn give(&mut self, values: &[&str]);
    fn global(&mut self, symbol: &str);
    fn each(&mut self, kind: LoopKind, counter: &str, end: &str, fill: impl FnOnce(&mut Builder));

    fn set(&mut self, output: &str, input: &str) {
        self.operation(output, OperationKind::Tasklet(Tasklet::Copy), &[input]);
    }

    fn binary(&mut self, output: &str, op: BinaryOp, inputs: [&str; 2]) {
        self.operation(output, OperationKind::Tasklet(Tasklet::Binary(op)), &inputs);
    }

    fn call(&mut self, output: &str, callee: &str, inputs: &[&str]) {
        self.operation(output, OperationKind::Call(Call::plain(callee, Effects::Unknown)), inputs);
    }

    fn print(&mut self, format: &str, inputs: &[&str]) {
        self.operation("", OperationKind::Library(printf::node(format)), inputs);
    }
}

impl Sketch for Builder<'_> {
    fn operands(&mut self, texts: &[&str]) -> Vec<Operand> {
        texts.iter().map(|text| parse::operand(self.sdfg(), text).unwrap()).collect()
    }

    fn operation(&mut self, output: &str, kind: OperationKind, inputs: &[&str]) {
        let output = (!output.is_empty()).then(|| parse::place(self.sdfg(), output).unwrap());
        let inputs = self.operands(inputs);
        self.push(Operation::new(kind, inputs, output));
    }

    fn give(&mut self, values: &[&str]) {
        let values = self.operands(values);
        self.push(Node::Return(values));
    }

    fn global(&mut self, symbol: &str) {
        self.sdfg().add_container(symbol, Type::Pointer, Storage::Global { symbol: symbol.into() });
    }

    fn each(&mut self, kind: LoopKind, counter: &str, end: &str, fill: impl FnOnce(&mut Builder)) {
        let end = parse::expr(self.sdfg(), end).unwrap();
        self.counted(kind, counter, 0.into()..end, |body, _| fill(body));
    }
}
