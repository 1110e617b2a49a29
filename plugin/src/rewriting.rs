//! The dispatchers that lower a node to other nodes. They all run before any code is emitted.

use crate::{Context, Failure, NodeKind, Outcome};
use docc_sdfg::visit::{join_blocks, split_blocks};
use docc_sdfg::{Node, Sdfg};
use std::slice::from_ref;

/// How many times what one node became may be rewritten in its turn.
const MAX_GENERATIONS: usize = 16;
const MAX_REWRITES: usize = 20_000;

/// The half of a dispatcher that works on the SDFG.
pub trait Rewriter {
    /// Whom to blame.
    fn plugin(&self) -> &str;

    /// What takes the node's place, if anything. It may add declarations to `sdfg`, whose body is
    /// empty. A library node comes in a block of its own.
    fn rewrite(
        &self,
        context: &Context,
        sdfg: &mut Sdfg,
        node: &Node,
    ) -> Outcome<Option<Vec<Node>>>;
}

/// Rewrites library nodes alone, so that schedulers see the loops that they stand for.
pub fn expand_library_nodes(context: &Context, target: &str, sdfg: &mut Sdfg) -> Outcome {
    Rewriting::run(context, target, sdfg, |rewriting, body| {
        rewriting.lower(body, Kinds::Library, 0)
    })
}

/// Leaves only nodes that are to be emitted.
pub fn rewrite_for_target(context: &Context, target: &str, sdfg: &mut Sdfg) -> Outcome {
    Rewriting::run(context, target, sdfg, |rewriting, body| {
        let body = rewriting.lower(body, Kinds::LibraryAndLoops, 0)?;
        let before = rewriting.rewrites;
        let body = rewriting.dispatch_nodes(body)?;
        let is_unchanged = rewriting.rewrites == before;
        if is_unchanged { Ok(body) } else { rewriting.lower(body, Kinds::LibraryAndLoops, 0) }
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Kinds {
    Library,
    LibraryAndLoops,
}

struct Rewriting<'a> {
    context: &'a Context,
    target: &'a str,
    sdfg: &'a mut Sdfg,
    rewrites: usize,
    last_plugin: Option<&'a str>,
}

impl<'a> Rewriting<'a> {
    fn run(
        context: &'a Context,
        target: &'a str,
        sdfg: &'a mut Sdfg,
        work: impl FnOnce(&mut Self, Vec<Node>) -> Outcome<Vec<Node>>,
    ) -> Outcome {
        let body = std::mem::take(&mut sdfg.body);
        let mut rewriting = Rewriting { context, target, sdfg, rewrites: 0, last_plugin: None };
        rewriting.sdfg.body = work(&mut rewriting, body)?;
        let Some(plugin) = rewriting.last_plugin else { return Ok(()) };
        docc_sdfg::verify(rewriting.sdfg).map_err(|problem| {
            Failure::of_plugin(plugin, format!("rewriting left an invalid SDFG: {problem}"))
        })
    }

    fn apply(
        &mut self,
        rewriter: Option<&'a dyn Rewriter>,
        node: &Node,
    ) -> Outcome<Option<Vec<Node>>> {
        let Some(rewriter) = rewriter else { return Ok(None) };
        let replacement = rewriter.rewrite(self.context, self.sdfg, node)?;
        if replacement.is_some() {
            (self.rewrites, self.last_plugin) = (self.rewrites + 1, Some(rewriter.plugin()));
        }
        Ok(replacement)
    }

    fn rewriter_of(&self, node: &Node, kinds: Kinds) -> Option<&'a dyn Rewriter> {
        match node {
            Node::Block(operations) => {
                let code = operations.first()?.as_library_node()?.code.clone();
                self.context.library_dispatchers.for_target(code, self.target)?.rewriter()
            }
            Node::Loop(counted) if kinds == Kinds::LibraryAndLoops => {
                self.context.loop_dispatcher(counted)?.rewriter()
            }
            _ => None,
        }
    }

    /// Rewrites parents first, and again in what they become.
    fn lower(&mut self, body: Vec<Node>, kinds: Kinds, generation: usize) -> Outcome<Vec<Node>> {
        let is_mixed = |node: &Node| matches!(node, Node::Block(all) if all.iter().any(|op| op.as_library_node().is_some()));
        let pieces =
            |node| if is_mixed(&node) { split_blocks(from_ref(&node)) } else { vec![node] };
        let mut lowered = Vec::new();
        for mut node in body.into_iter().flat_map(pieces) {
            let Some(replacement) = self.apply(self.rewriter_of(&node, kinds), &node)? else {
                for inner in node.bodies_mut() {
                    *inner = self.lower(std::mem::take(inner), kinds, generation)?;
                }
                lowered.push(node);
                continue;
            };
            if generation == MAX_GENERATIONS || self.rewrites > MAX_REWRITES {
                let cause = "its rewrites never end; a replacement needs another code or schedule";
                return Err(Failure::of_plugin(self.last_plugin.unwrap_or_default(), cause));
            }
            lowered.extend(self.lower(replacement, kinds, generation + 1)?);
        }
        Ok(join_blocks(lowered))
    }

    /// Rewrites children first, and each node once.
    fn dispatch_nodes(&mut self, body: Vec<Node>) -> Outcome<Vec<Node>> {
        let mut dispatched = Vec::new();
        for mut node in body {
            for inner in node.bodies_mut() {
                *inner = self.dispatch_nodes(std::mem::take(inner))?;
            }
            let dispatchers = &self.context.node_dispatchers;
            let own =
                NodeKind::of(&node).and_then(|kind| dispatchers.for_target(kind, self.target));
            let replacement =
                self.apply(own.and_then(|dispatcher| dispatcher.rewriter()), &node)?;
            dispatched.extend(replacement.unwrap_or_else(|| vec![node]));
        }
        Ok(dispatched)
    }
}
