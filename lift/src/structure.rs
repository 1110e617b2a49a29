//! Turns a reducible control-flow graph into a tree, by walking its dominator tree.
//!
//! A block with one way in is written at its branch. Any other, and every exit of a loop, follows
//! a labelled sequence that holds all the branches to it.

use crate::names::callee_name;
use crate::refusal::{Lifted, Unliftable};
use crate::values::Lifter;
use docc_llvm::{Block, Opcode, Value};
use docc_sdfg::{
    BinaryOp, Call, Condition, Constant, ContainerId, Effects, IntPredicate, Label, Node, Operand,
    Operation, OperationKind, Tasklet, Type,
};
use std::collections::{HashMap, HashSet};
use std::iter::once;

pub struct Structurer<'a, 'b> {
    lifter: &'a mut Lifter<'b>,
    /// The blocks outside the region that it can reach.
    exits: &'a [Block],
    /// Breaking to a block's label goes on at that block.
    labels: HashMap<Block, Label>,
    loop_labels: HashMap<Block, Label>,
    /// By dominator, the blocks that follow its branches.
    merges: HashMap<Block, Vec<Block>>,
    /// By loop header, the blocks that follow the loop.
    followers: HashMap<Block, Vec<Block>>,
}

/// The region's body. It returns the index of the exit taken, then the phis of all exits.
pub fn structure(lifter: &mut Lifter, preheader: Block, exits: &[Block]) -> Lifted<Vec<Node>> {
    let header = lifter.root.header;
    let mut structurer = Structurer {
        lifter,
        exits,
        labels: HashMap::new(),
        loop_labels: HashMap::new(),
        merges: HashMap::new(),
        followers: HashMap::new(),
    };
    structurer.place_blocks()?;
    structurer.edge(preheader, header)
}

impl Structurer<'_, '_> {
    fn place_blocks(&mut self) -> Lifted<()> {
        let (flow, root) = (self.lifter.flow, self.lifter.root);
        let mut ways_in = HashMap::<Block, usize>::new();
        for &from in &root.blocks {
            for to in from.successors().into_iter().collect::<HashSet<_>>() {
                if flow.is_irreducible(from, to) {
                    return Err(Unliftable::Irreducible);
                } else if flow.position(to) > flow.position(from) {
                    *ways_in.entry(to).or_default() += 1;
                }
            }
        }
        let mut blocks: Vec<Block> = root.blocks[1..].iter().chain(self.exits).copied().collect();
        blocks.sort_by_key(|&block| flow.position(block));
        for block in blocks {
            let dominator = flow.immediate_dominator(block).ok_or(Unliftable::Irreducible)?;
            let left = flow.loops_around(dominator).take_while(|around| {
                flow.contains(root, around.header) && !flow.contains(around, block)
            });
            let list = match left.last() {
                Some(outermost) => self.followers.entry(outermost.header),
                None if ways_in[&block] > 1 => self.merges.entry(dominator),
                None => continue,
            };
            list.or_default().push(block);
            self.labels.insert(block, self.lifter.sdfg.add_label());
        }
        Ok(())
    }

    /// A block and all that it dominates.
    fn subtree(&mut self, block: Block) -> Lifted<Vec<Node>> {
        if self.exits.contains(&block) {
            return self.exit(block).map(|node| vec![node]);
        }
        let headed = self.lifter.flow.loops_around(block).find(|around| around.header == block);
        let Some(headed) = headed else { return self.contents(block) };
        let label = self.lifter.sdfg.add_label();
        self.loop_labels.insert(block, label);
        let location = self.lifter.location(headed.start);
        let repeated = Node::While { label, body: self.contents(block)?, location };
        let followers = self.followers.remove(&block).unwrap_or_default();
        self.followed_by(vec![repeated], followers)
    }

    fn contents(&mut self, block: Block) -> Lifted<Vec<Node>> {
        let mut instructions = block.instructions();
        let terminator = instructions.pop().expect("a block has a terminator");
        let mut operations = Vec::new();
        for instruction in instructions {
            match instruction.is(Opcode::LLVMPHI) {
                true => operations.extend(self.forwarded(instruction)?),
                false => match self.lifter.marked(instruction)? {
                    Some(marked) => operations.extend(marked),
                    None => operations.extend(self.lifter.instruction(instruction)?),
                },
            }
        }
        // Nothing further on could save the loop.
        self.lifter.opaque.clone().map_or(Ok(()), Err)?;
        let branches = self.terminator(block, terminator, &mut operations)?;
        let merges = self.merges.remove(&block).unwrap_or_default();
        Ok(once(Node::Block(operations)).chain(self.followed_by(branches, merges)?).collect())
    }

    fn followed_by(&mut self, mut nodes: Vec<Node>, blocks: Vec<Block>) -> Lifted<Vec<Node>> {
        for block in blocks {
            nodes = vec![Node::Sequence { label: self.labels[&block], body: nodes }];
            nodes.extend(self.subtree(block)?);
        }
        Ok(nodes)
    }

    /// A phi with one input is a copy in its own block, which keeps the edge to it a bare jump.
    fn forwarded(&mut self, phi: Value) -> Lifted<Option<Operation>> {
        let [(value, _)] = phi.incoming()[..] else { return Ok(None) };
        Ok(Some(Operation::copy(self.lifter.variable(phi)?, self.lifter.operand(value)?)))
    }

    fn exit(&mut self, taken: Block) -> Lifted<Node> {
        let index = self.exits.iter().take_while(|&&exit| exit != taken).count();
        let mut values = vec![Operand::Constant(Constant::int(32, index as i128))];
        for phi in self.exits.iter().flat_map(|exit| exit.phis()) {
            values.push(match phi.incoming()[..] {
                _ if phi.block() != Some(taken) => {
                    Operand::Constant(Constant::Undefined(crate::types::value_type(phi.ty())?))
                }
                [(value, _)] => self.lifter.operand(value)?,
                _ => self.lifter.variable(phi)?.into(),
            });
        }
        Ok(Node::Return(values))
    }

    fn edge(&mut self, from: Block, to: Block) -> Lifted<Vec<Node>> {
        let copies = Node::Block(self.phi_copies(from, to)?);
        let flow = self.lifter.flow;
        let next = match self.labels.get(&to) {
            _ if flow.position(to) <= flow.position(from) => {
                vec![Node::Continue(self.loop_labels[&to])]
            }
            Some(&label) => vec![Node::Break(label)],
            None => self.subtree(to)?,
        };
        Ok(once(copies).chain(next).collect())
    }

    /// Phis are set all at once, so one that feeds another is saved first.
    fn phi_copies(&mut self, from: Block, to: Block) -> Lifted<Vec<Operation>> {
        let phis = to.phis();
        let (mut saves, mut copies) = (Vec::new(), Vec::new());
        for &phi in phis.iter().filter(|phi| phi.incoming().len() > 1) {
            let incoming = phi.incoming().into_iter().find(|&(_, block)| block == from);
            let (value, _) = incoming.expect("a phi covers every edge");
            let mut source = self.lifter.operand(value)?;
            if phis.contains(&value) {
                let other = self.lifter.variable(value)?;
                let saved = self.lifter.sdfg.add_twin(other);
                saves.push(Operation::copy(saved, source));
                source = saved.into();
            }
            copies.push(Operation::copy(self.lifter.variable(phi)?, source));
        }
        Ok([saves, copies].concat())
    }

    /// Adds to `operations` what it needs in order to choose a way.
    fn terminator(
        &mut self,
        block: Block,
        terminator: Value,
        operations: &mut Vec<Operation>,
    ) -> Lifted<Vec<Node>> {
        let successors = block.successors();
        let (mut ways, mut default) = match (terminator.opcode(), successors.as_slice()) {
            (Some(Opcode::LLVMBr), &[only]) => (Vec::new(), only),
            (Some(Opcode::LLVMBr), &[then, otherwise]) if then == otherwise => (Vec::new(), then),
            (Some(Opcode::LLVMBr), &[then, otherwise]) => {
                match self.lifter.way_with_memory(terminator, [then, otherwise]) {
                    Some(only) => (Vec::new(), only),
                    None => {
                        (vec![(self.lifter.container(terminator.operand(0))?, then)], otherwise)
                    }
                }
            }
            (Some(Opcode::LLVMSwitch), &[default, ..]) => {
                (self.cases(terminator, &successors, operations)?, default)
            }
            (Some(Opcode::LLVMInvoke), &[next, handler]) => {
                let is_cold = self.lifter.cold.contains(&handler);
                let marked = if is_cold { self.lifter.marked(terminator)? } else { None };
                let callee = callee_name(terminator);
                let refusal = self.lifter.opaque.clone().unwrap_or(Unliftable::MayThrow { callee });
                operations.extend(marked.ok_or(refusal)?);
                (Vec::new(), next)
            }
            (Some(Opcode::LLVMCallBr), _) => return Err(Unliftable::InlineAssembly),
            _ => return Err(Unliftable::unsupported("this kind of jump")),
        };
        let location = self.lifter.location(terminator.location());
        let marks = self.mark_cold_ways(&mut ways, &mut default);
        operations.extend(marks.into_iter().map(|mark| mark.at(location)));
        let mut nodes = self.edge(block, default)?;
        for (flag, target) in ways.into_iter().rev() {
            let (condition, then) = (Condition::Flag(flag), self.edge(block, target)?);
            nodes = vec![Node::IfElse { condition, then, otherwise: nodes }];
        }
        Ok(nodes)
    }

    /// Leaves only the ways that are not cold, and returns the marks that stand for the others.
    fn mark_cold_ways(
        &mut self,
        ways: &mut Vec<(ContainerId, Block)>,
        default: &mut Block,
    ) -> Vec<Operation> {
        let Lifter { sdfg, cold, .. } = &mut *self.lifter;
        let mut fire: Vec<ContainerId> =
            ways.extract_if(.., |way| cold.contains(&way.1)).map(|way| way.0).collect();
        let mut operations = Vec::new();
        if cold.contains(default) {
            let mut combine = |op, a: ContainerId, b: Operand| {
                let flag = sdfg.add_variable("", Type::BOOL);
                operations.push(Operation::tasklet(flag, Tasklet::Binary(op), vec![a.into(), b]));
                flag
            };
            let (last, target) = ways.pop().expect("a block of a loop has a way to stay");
            let stays = ways.iter().fold(last, |any, way| combine(BinaryOp::Or, any, way.0.into()));
            fire.push(combine(BinaryOp::Xor, stays, Operand::Constant(Constant::int(1, 1))));
            *default = target;
        }
        let exit = OperationKind::Call(Call::plain(Call::EXIT, Effects::Unknown));
        let mark = |flag: ContainerId| Operation::new(exit.clone(), vec![flag.into()], None);
        operations.extend(fire.into_iter().map(mark));
        operations
    }

    /// One flag for each target of a `switch` other than its default.
    fn cases(
        &mut self,
        switch: Value,
        successors: &[Block],
        operations: &mut Vec<Operation>,
    ) -> Lifted<Vec<(ContainerId, Block)>> {
        let location = self.lifter.location(switch.location());
        let mut ways = Vec::<(ContainerId, Block)>::new();
        for (index, &target) in (0..).zip(successors).filter(|(_, to)| **to != successors[0]) {
            let inputs = self.lifter.operands(&[switch.operand(0), switch.case_value(index)])?;
            let mut test = |tasklet, inputs| {
                let flag = self.lifter.sdfg.add_variable("", Type::BOOL);
                operations.push(Operation::tasklet(flag, tasklet, inputs).at(location));
                flag
            };
            let equal = test(Tasklet::Compare(IntPredicate::Eq), inputs);
            match ways.iter_mut().find(|(_, earlier)| *earlier == target) {
                Some((flag, _)) => {
                    *flag = test(Tasklet::Binary(BinaryOp::Or), vec![(*flag).into(), equal.into()]);
                }
                None => ways.push((equal, target)),
            }
        }
        Ok(ways)
    }
}
