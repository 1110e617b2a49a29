//! Control-flow nodes, by their dispatchers or by default.

use crate::emitter::FunctionEmitter;
use docc_llvm::{Block, IntPredicate, Opcode, Value};
use docc_plugin::{Emitter, Failure, NodeKind, Outcome};
use docc_sdfg::{Label, Loop, Node, Schedule};

impl FunctionEmitter<'_> {
    /// Emits the SDFG's body, and goes on where it has returned these results.
    pub fn whole_body(&mut self) -> Outcome<Vec<Value>> {
        let FunctionEmitter { sdfg, builder, .. } = *self;
        let (start, exit) = (builder.block(), builder.add_block());
        builder.move_to(exit);
        let phis: Vec<Value> =
            sdfg.results.iter().map(|ty| builder.phi(self.llvm_type(ty))).collect();
        builder.move_to(start);
        self.exit = Some((exit, phis.clone()));
        self.nodes(&sdfg.body)?;
        // Only a body without results can get here.
        phis.iter().for_each(|phi| phi.add_incoming(phi.ty().poison(), builder.block()));
        builder.jump(exit);
        builder.move_to(exit);
        Ok(phis)
    }

    pub fn node(&mut self, node: &Node) -> Outcome {
        if self.witness.is_some() {
            return self.plain_node(node);
        }
        let dispatchers = &self.request.context.node_dispatchers;
        match NodeKind::of(node).and_then(|kind| dispatchers.for_target(kind, self.request.target))
        {
            Some(dispatcher) => dispatcher.emit(self, node),
            None => match node {
                Node::Loop(counted) => self.scheduled_loop(counted),
                _ => self.plain_node(node),
            },
        }
    }

    pub fn plain_node(&mut self, node: &Node) -> Outcome {
        let builder = self.builder;
        match node {
            Node::Block(operations) => operations.iter().try_for_each(|op| self.operation(op))?,
            Node::Sequence { label, body } => self.labelled(*label, body, None)?,
            Node::While { label, body, location } => {
                self.locate(*location);
                let head = builder.add_block();
                builder.jump(head);
                builder.move_to(head);
                self.labelled(*label, body, Some(head))?;
            }
            Node::Loop(counted) => self.plain_loop(counted)?,
            Node::IfElse { condition, then, otherwise } => {
                let [taken, not_taken, after] = [(); 3].map(|()| builder.add_block());
                builder.branch(self.condition(condition, &mut None), taken, not_taken);
                for (block, body) in [(taken, then), (not_taken, otherwise)] {
                    builder.move_to(block);
                    self.nodes(body)?;
                    builder.jump(after);
                }
                builder.move_to(after);
            }
            Node::Break(label) => self.leave_for(self.targets(*label).0),
            Node::Continue(label) => {
                self.leave_for(self.targets(*label).1.expect("it was verified"))
            }
            Node::Return(values) => {
                let (exit, phis) = self.exit.clone().expect("no counted loop holds a return");
                for (phi, value) in phis.into_iter().zip(values) {
                    phi.add_incoming(self.read(value), builder.block());
                }
                self.leave_for(exit);
            }
        }
        Ok(())
    }

    /// A sequence, or with a `head` to go back to, a loop.
    fn labelled(&mut self, label: Label, body: &[Node], head: Option<Block>) -> Outcome {
        let after = self.builder.add_block();
        self.jumps.push((label, after, head));
        self.nodes(body)?;
        self.jumps.pop();
        self.builder.jump(head.unwrap_or(after));
        self.builder.move_to(after);
        Ok(())
    }

    fn targets(&self, label: Label) -> (Block, Option<Block>) {
        let found = self.jumps.iter().rev().find(|(candidate, ..)| *candidate == label);
        found.map(|&(_, after, head)| (after, head)).expect("it was verified")
    }

    /// Jumps, and goes on in a block that nothing reaches.
    fn leave_for(&self, target: Block) {
        self.builder.jump(target);
        self.builder.move_to(self.builder.add_block());
    }

    fn scheduled_loop(&mut self, counted: &Loop) -> Outcome {
        self.locate(counted.location);
        match (self.request.context.loop_dispatcher(counted), counted.schedule()) {
            (Some(dispatcher), _) => dispatcher.emit(self, counted),
            (None, Some(schedule)) if !schedule.is_sequential() => {
                let kind = if counted.is_map() { "map" } else { "reduction" };
                let name = &schedule.kind;
                Err(Failure::Fatal(format!("no plugin lowers a {kind} with the schedule `{name}`")))
            }
            _ => self.plain_loop(counted),
        }
    }

    fn plain_loop(&mut self, counted: &Loop) -> Outcome {
        let (begin, end) = (self.expr(&counted.start), self.expr(&counted.end));
        let back_edge = self.counted_loop(begin, end, &mut |emitter, index| {
            emitter.assign(counted.counter, index);
            emitter.nodes(&counted.body)
        })?;
        if counted.schedule().is_some_and(Schedule::is_by_records) {
            back_edge.keep_iterations_apart();
        }
        Ok(())
    }

    /// Returns its back edge.
    pub fn counted_loop(
        &mut self,
        begin: Value,
        end: Value,
        body: &mut dyn FnMut(&mut dyn Emitter, Value) -> Outcome,
    ) -> Outcome<Value> {
        let builder = self.builder;
        let (before, head, after) = (builder.block(), builder.add_block(), builder.add_block());
        builder.branch(builder.compare(IntPredicate::LLVMIntSLT, begin, end), head, after);
        builder.move_to(head);
        let index = builder.phi(begin.ty());
        index.add_incoming(begin, before);
        body(self, index)?;
        let next = builder.binary(Opcode::LLVMAdd, index, builder.index(1));
        next.set_no_signed_wrap();
        index.add_incoming(next, builder.block());
        builder.branch(builder.compare(IntPredicate::LLVMIntSLT, next, end), head, after);
        let back_edge = builder.block().terminator().expect("it has just branched");
        builder.move_to(after);
        Ok(back_edge)
    }
}
