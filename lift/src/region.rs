//! A loop as a region: an SDFG, and the places where a call of it joins the function.

use crate::allocations::{is_for_lack_of_memory, local_allocations};
use crate::cold::{self, cold_exits};
use crate::constants::{
    Onward, may_fold_equalities, may_fold_last_stores, may_fold_last_values, may_fold_repeats,
    may_fold_zeros,
};
use crate::pragmas::{may_share_locals, vouches_for};
use crate::refusal::{Lifted, Unliftable};
use crate::structure::structure;
use crate::summaries::Summaries;
use crate::tidy::tidy;
use crate::types::value_type;
use crate::values::Lifter;
use docc_llvm::{
    Block, Builder, ControlFlow, Function, Host, IntPredicate, Metadata, NaturalLoop, Value,
};
use docc_sdfg::{MAX_DEPTH, Node, Sdfg, Type, VerifyError};
use std::collections::BTreeSet;

const MAX_INSTRUCTIONS: usize = 20_000;
pub(crate) const MAX_BLOCKS: usize = 1_000;
/// The guard shifts the original loop, and a short loop that comes to straddle two fetch blocks
/// can lose a third of its speed.
const LOOP_ALIGNMENT: u32 = 32;

pub struct Region {
    /// What to pass for each of the SDFG's arguments.
    pub arguments: Vec<Value>,
    /// By alias class, the type tag of the original accesses. The guard's loads stand in the
    /// function beside those, and LLVM moves and folds them alike only if they have it too.
    pub type_tags: Vec<Metadata>,
    /// The type tags of all that it writes, if it all has one.
    pub written_types: Option<Vec<Metadata>>,
    /// The jump into the loop. It outlives the splicing of another region in front of this one.
    pub way_in: Value,
    exits: Vec<Block>,
    shared_allocas: Vec<Value>,
    /// The branches that close its innermost loops.
    back_edges: Vec<Value>,
}

#[derive(Clone, Copy)]
pub enum Form<'a> {
    /// It can be lowered as it is.
    Literal,
    /// It has marks for cold exits, summarised calls and allocations, which later stages must resolve.
    Marked(&'a Summaries<'a>),
}

/// Lifts one loop of a prepared function, which stays as it is.
pub fn lift(
    host: &Host,
    flow: &ControlFlow,
    root: &NaturalLoop,
    name: &str,
    form: Form,
) -> Lifted<(Sdfg, Region)> {
    check_loop(flow, root)?;
    let is_vouched_for = vouches_for(flow, root)?;
    let preheader = root.preheader.ok_or(Unliftable::Irreducible)?;
    let mut lifter = Lifter::new(host, flow, root, name);
    let mut exits = cold::exits(flow, root);
    if let Form::Marked(summaries) = form {
        let starved = exits.iter().filter(|&&exit| is_for_lack_of_memory(host, root, exit));
        lifter.cold = cold_exits(flow, root).into_iter().chain(starved.copied()).collect();
        lifter.allocations =
            local_allocations(summaries, flow, root, &lifter.cold).unwrap_or_default();
        lifter.summaries = Some(summaries);
    }
    exits.retain(|exit| !lifter.cold.contains(exit));
    lifter.sdfg.location = lifter.location(root.start);
    let body = structure(&mut lifter, preheader, &exits)?;
    lifter.opaque.take().map_or_else(|| lifter.check_unbounded_reads(), Err)?;
    lifter.record_alias_facts();
    let Lifter { mut sdfg, arguments, prologue, shared_allocas, class_examples, .. } = lifter;
    let type_tags = class_examples.iter().filter_map(|access| access.metadata("tbaa")).collect();
    sdfg.body = tidy([Node::Block(prologue)].into_iter().chain(body).collect());
    sdfg.is_vouched_for =
        is_vouched_for && shared_allocas.is_empty() && !may_share_locals(flow, root, &arguments);
    sdfg.original.is_nested = flow.loops_around(preheader).next().is_some();
    sdfg.results = vec![Type::Int(32)];
    for phi in exits.iter().flat_map(|exit| exit.phis()) {
        if !phi.incoming().iter().all(|&(_, from)| flow.contains(root, from)) {
            return Err(Unliftable::unsupported("an exit that other code shares"));
        }
        sdfg.results.push(value_type(phi.ty())?);
    }
    if docc_sdfg::verify(&sdfg) == Err(VerifyError::TooDeep) {
        return Err(Unliftable::TooLarge(format!("{MAX_DEPTH} levels of nested control flow")));
    }
    let way_in = preheader.terminator().expect("a preheader has a branch");
    let written_types = crate::alias::written_types(host, root);
    let back_edges = innermost_back_edges(flow, root);
    Ok((
        sdfg,
        Region { arguments, type_tags, written_types, way_in, exits, shared_allocas, back_edges },
    ))
}

fn innermost_back_edges(flow: &ControlFlow, root: &NaturalLoop) -> Vec<Value> {
    let closes_a_leaf = |block: &&Block| {
        flow.loops_around(**block).next().is_some_and(|around| {
            block.successors().contains(&around.header)
                && flow.children(Some(around.header)).next().is_none()
        })
    };
    root.blocks.iter().filter(closes_a_leaf).filter_map(|block| block.terminator()).collect()
}

fn check_loop(flow: &ControlFlow, root: &NaturalLoop) -> Lifted<()> {
    if root.blocks.len() > MAX_BLOCKS {
        Err(Unliftable::TooLarge(format!("{MAX_BLOCKS} basic blocks in a loop")))
    } else if root.blocks.iter().map(|b| b.instructions().len()).sum::<usize>() > MAX_INSTRUCTIONS {
        Err(Unliftable::TooLarge(format!("{MAX_INSTRUCTIONS} instructions in a loop")))
    } else if may_fold_zeros(flow, root) {
        Err(Unliftable::unsupported("arithmetic on an array that clang knows to hold only zeros"))
    } else if may_fold_equalities(flow, root) {
        Err(Unliftable::unsupported("arithmetic on a value that an `==` makes a constant to clang"))
    } else if may_fold_repeats(flow, root) {
        Err(Unliftable::unsupported(
            "arithmetic on a value that a repeated test makes a constant to clang",
        ))
    } else if may_fold_last_values(flow, root) {
        Err(Unliftable::unsupported("arithmetic on a constant that an earlier loop leaves behind"))
    } else if may_fold_last_stores(flow, root) {
        Err(Unliftable::unsupported("a loop that leaves a constant in memory for later arithmetic"))
    } else {
        Ok(())
    }
}

impl Region {
    /// The positions of the results whose being constant could change how later code rounds.
    pub fn foldable_results(&self, original: Function, has_fma: bool) -> BTreeSet<usize> {
        let onward = Onward { original, has_fma };
        let results = (1..).zip(self.exits.iter().flat_map(|exit| exit.phis()));
        results.filter(|&(_, phi)| onward.changes_rounding(phi)).map(|(at, _)| at).collect()
    }

    /// Puts another way to run the loop in front of it. `emit` branches to the block that it is
    /// given in order to run the original; where it leaves the builder, it has the SDFG's results.
    pub fn splice<E>(
        &self,
        emit: impl FnOnce(&Builder, Block) -> Result<Vec<Value>, E>,
    ) -> Result<(), E> {
        // The region uses these without marking them live.
        for user in self.shared_allocas.iter().flat_map(|alloca| alloca.users()) {
            if user.intrinsic_name().is_some_and(|name| name.starts_with("lifetime.")) {
                user.erase();
            }
        }
        self.back_edges.iter().for_each(|branch| branch.align_loop(LOOP_ALIGNMENT));
        let preheader = self.way_in.block().expect("it is an instruction");
        let original = self.way_in.split_block();
        preheader.terminator().expect("splitting leaves a jump").erase();
        let builder = Builder::at_end(preheader);
        let mut results = emit(&builder, original)?.into_iter();

        let taken = results.next().expect("the first result is the exit");
        for (index, &exit) in (0..).zip(&self.exits) {
            for (phi, value) in exit.phis().into_iter().zip(&mut results) {
                phi.add_incoming(value, builder.block());
            }
            if self.exits.last() == Some(&exit) {
                builder.jump(exit);
                return Ok(());
            }
            let goes_on = builder.compare(IntPredicate::LLVMIntNE, taken, taken.ty().int(index));
            builder.require(goes_on, exit);
        }
        builder.unreachable();
        Ok(())
    }
}
