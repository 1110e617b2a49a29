//! A snapshot of LLVM's dominator and loop analyses of one function.

use crate::{Block, DebugLocation, Function, Host, Metadata, Opcode, Value, bridge};
use std::collections::{HashMap, HashSet};

pub struct NaturalLoop {
    pub header: Block,
    pub preheader: Option<Block>,
    /// The enclosing loop's header.
    pub parent: Option<Block>,
    /// Those of inner loops too, in reverse post-order.
    pub blocks: Vec<Block>,
    pub start: Option<DebugLocation>,
    /// The names of its `llvm.loop` properties.
    pub hints: Vec<String>,
    /// It stands for several loops in a row, and for the blocks between them.
    is_run: bool,
}

impl NaturalLoop {
    /// Adds a twin that leaves by the same exits, and returns its header. The preheader must be made
    /// to branch there too.
    pub fn duplicate(&self) -> Block {
        let blocks: Vec<_> = self.blocks.iter().map(|block| block.0).collect();
        Block(ffi!(bridge::docc_clone_loop(blocks.as_ptr(), blocks.len())))
    }
}

pub struct ControlFlow {
    /// The reachable blocks, in reverse post-order.
    pub order: Vec<Block>,
    /// Outer loops come before the loops inside them.
    pub loops: Vec<NaturalLoop>,
    positions: HashMap<Block, usize>,
    dominators: HashMap<Block, Block>,
    innermost: HashMap<Block, usize>,
}

impl ControlFlow {
    pub fn of(host: &Host, function: Function) -> ControlFlow {
        host.forget(function);
        let order = reverse_post_order(function.entry());
        let mut flow = ControlFlow {
            positions: order.iter().copied().zip(0..).collect(),
            order: order.clone(),
            loops: Vec::new(),
            dominators: HashMap::new(),
            innermost: HashMap::new(),
        };
        for block in order {
            let dominator = Block::new(ffi!(bridge::docc_dominator(host.analyses, block.0)));
            flow.dominators.extend(dominator.map(|dominator| (block, dominator)));
            let facts = ffi!(bridge::docc_loop_around(host.analyses, block.0));
            let Some(header) = Block::new(facts.header) else { continue };
            if header == block {
                flow.innermost.insert(block, flow.loops.len());
                flow.loops.push(NaturalLoop {
                    header,
                    preheader: Block::new(facts.preheader),
                    parent: Block::new(facts.parent_header),
                    blocks: Vec::new(),
                    start: DebugLocation::new(facts.start),
                    hints: Metadata::new(facts.hints)
                        .map_or(Vec::new(), |hints| host.module().property_names(hints)),
                    is_run: false,
                });
            }
            flow.innermost.insert(block, flow.innermost[&header]);
            let mut enclosing = Some(header);
            while let Some(header) = enclosing {
                let around = &mut flow.loops[flow.innermost[&header]];
                around.blocks.push(block);
                enclosing = around.parent;
            }
        }
        flow
    }

    /// The block's place in `order`, if it is reachable.
    pub fn position(&self, block: Block) -> Option<usize> {
        self.positions.get(&block).copied()
    }

    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        self.dominators.get(&block).copied()
    }

    /// The loops that contain a block, innermost first.
    pub fn loops_around(&self, block: Block) -> impl Iterator<Item = &NaturalLoop> {
        let innermost = |block: Block| self.innermost.get(&block).map(|&index| &self.loops[index]);
        std::iter::successors(innermost(block), move |inner| inner.parent.and_then(innermost))
    }

    pub fn contains(&self, outer: &NaturalLoop, block: Block) -> bool {
        match outer.is_run {
            true => outer.blocks.contains(&block),
            false => self.loops_around(block).any(|around| around.header == outer.header),
        }
    }

    fn only_exit(&self, from: &NaturalLoop) -> Option<Block> {
        let successors = from.blocks.iter().flat_map(|block| block.successors());
        let mut exits = successors.filter(|&next| !self.contains(from, next));
        exits.next().filter(|&first| exits.all(|other| other == first))
    }

    /// Loops as one, if each leads straight to the next, and what they compute is used afterwards
    /// only through the last one's exit.
    pub fn run_of(&self, loops: &[&NaturalLoop]) -> Option<NaturalLoop> {
        let mut blocks = loops.first()?.blocks.clone();
        for pair in loops.windows(2) {
            let mut between = self.only_exit(pair[0])?;
            while between != pair[1].header {
                let [next] = between.successors()[..] else { return None };
                if self.immediate_dominator(next) != Some(between)
                    || self.loops_around(between).next().map(|around| around.header)
                        != pair[0].parent
                {
                    return None;
                }
                blocks.push(std::mem::replace(&mut between, next));
            }
            blocks.extend(&pair[1].blocks);
        }
        let (exit, first) = (self.only_exit(loops.last()?)?, loops[0]);
        let inside: HashSet<Block> = blocks.iter().copied().collect();
        let is_inside = |user: Value| {
            user.block()
                .is_some_and(|at| inside.contains(&at) || at == exit && user.is(Opcode::LLVMPHI))
        };
        let is_closed = blocks
            .iter()
            .flat_map(|block| block.instructions())
            .flat_map(Value::users)
            .all(is_inside);
        is_closed.then(|| NaturalLoop {
            blocks: blocks.clone(),
            hints: Vec::new(),
            is_run: true,
            ..*first
        })
    }

    /// Whether an edge closes a cycle that can be entered in more than one place.
    pub fn is_irreducible(&self, from: Block, to: Block) -> bool {
        self.position(to) <= self.position(from)
            && !self.loops_around(from).any(|around| around.header == to)
    }

    /// The loops directly inside the one with this header; for `None`, the outermost loops.
    pub fn children(&self, header: Option<Block>) -> impl Iterator<Item = &NaturalLoop> {
        self.loops.iter().filter(move |inner| inner.parent == header)
    }
}

impl Function {
    /// Whether it has a cycle of any kind. This needs none of LLVM's analyses.
    pub fn has_loop(self) -> bool {
        let mut seen = HashSet::new();
        !self.value().is_declaration()
            && reverse_post_order(self.entry()).into_iter().any(|block| {
                seen.insert(block);
                block.successors().iter().any(|next| seen.contains(next))
            })
    }
}

fn reverse_post_order(entry: Block) -> Vec<Block> {
    let mut seen = HashSet::from([entry]);
    let mut stack = vec![(entry, entry.successors())];
    let mut order = Vec::new();
    // Taking the last successor first leaves the result in the order of the source.
    while let Some((block, successors)) = stack.last_mut() {
        match successors.pop() {
            Some(next) if seen.insert(next) => stack.push((next, next.successors())),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
