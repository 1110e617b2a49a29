//! Searches for the least or greatest value, and for whatever goes with it.
//!
//! A piece of the loop keeps only the key, and the operands of what the original does with a new best.
//! That is done once, for the winner, since a piece also takes candidates that the original would not.

use super::coalesce::coalesce;
use super::comparisons::{Rule, extremum, mirrored, negated, rule};
use super::is_storable;
use super::memory::Memory;
use super::update::Update;
use crate::rewrite::{renamed, twins};
use crate::scalars::derived;
use crate::{Variables, liveness, scalars};
use docc_sdfg::visit::{self, join_blocks, split_blocks};
use docc_sdfg::{
    BinaryOp, Condition, Constant, ContainerId, Flags, FloatPredicate, Loop, Node, Operand,
    Operation, Sdfg, Tasklet, Type,
};

pub struct Selection {
    pub key: ContainerId,
    /// Compares a candidate with the key.
    pub replaces: Tasklet,
    pub rule: Rule,
    /// The result of that in the body.
    pub(super) takes: ContainerId,
    /// Flags that the body sets when it takes a candidate, and when that is a NaN.
    pub has_taken: ContainerId,
    pub has_nan: ContainerId,
    /// What else it sets then.
    pub companions: Vec<ContainerId>,
    /// Runs after the loop, if any candidate was taken.
    pub finish: Vec<Node>,
}

/// The loop with each search reduced to that form.
pub fn find_selections(
    sdfg: &mut Sdfg,
    root: &Loop,
    live_after: &Variables,
) -> Option<(Loop, Vec<Selection>)> {
    let carried = scalars::carried(root);
    let is_compare = |one: &&Operation| {
        matches!(one.as_tasklet(), Some(Tasklet::Compare(_) | Tasklet::CompareFloat(_)))
    };
    visit::operations(&root.body).into_iter().find(is_compare)?;
    let (mut root, mut found) = (coalesce(root, &carried, live_after), Vec::new());
    let memory = Memory::new(sdfg, &root.body)?;
    for &key in &carried {
        let (mut body, running) = (root.body.clone(), derived(&carried, &root.body));
        let mut search = Search { sdfg, root: &root, key, running, found: None };
        search.rewrite(&mut body);
        let Some((selection, update)) = search.found else { continue };
        if update.can_wait(&root, &body, &memory, live_after)
            && !is_vectorised(sdfg, &root, &selection)
            && selection.companions.iter().all(|&id| is_storable(sdfg, id))
        {
            root.body = body;
            found.push(selection);
        }
    }
    (!found.is_empty()).then_some((root, found))
}

/// LLVM vectorises a search for the index of an integer, which is several times as fast as a piece's.
fn is_vectorised(sdfg: &Sdfg, root: &Loop, selection: &Selection) -> bool {
    let is_plain = |counted: &Loop| {
        matches!(counted.body.as_slice(), [Node::Block(all)] if all.iter().all(|one| one.as_tasklet().is_some()))
            && visit::operations(&counted.body).iter().any(|one| {
                one.assigned() == Some(selection.key)
                    && matches!(one.as_tasklet(), Some(Tasklet::Math(_)))
            })
    };
    matches!(sdfg.ty(selection.key), Type::Int(_))
        && selection.companions.len() <= 1
        && (is_plain(root) || visit::loops(&root.body).into_iter().any(is_plain))
}

struct Search<'a> {
    sdfg: &'a mut Sdfg,
    root: &'a Loop,
    key: ContainerId,
    /// All that depends on earlier iterations.
    running: Variables,
    found: Option<(Selection, Update)>,
}

impl Search<'_> {
    fn rewrite(&mut self, body: &mut Vec<Node>) {
        let mut nodes = split_blocks(body);
        for at in 0..nodes.len() {
            if self.found.is_some() {
                break;
            } else if let Some(rest) = self.rewrite_from(&nodes[at..]) {
                nodes.splice(at.., rest);
                break;
            }
            nodes[at].bodies_mut().for_each(|inner| self.rewrite(inner));
        }
        *body = join_blocks(nodes);
    }

    /// For nodes that begin with a comparison of the key.
    fn rewrite_from(&mut self, nodes: &[Node]) -> Option<Vec<Node>> {
        let (compare, key) = (only(&nodes[0])?, Operand::from(self.key));
        let (candidate, mut replaces) = match compare.inputs.as_slice() {
            [other, own] if *own == key => (other, compare.as_tasklet()?.clone()),
            [own, other] if *own == key => (other, mirrored(compare.as_tasklet()?)?),
            _ => return None,
        };
        mirrored(&replaces)?;
        // Where there are no NaNs, LLVM vectorises the original.
        (!compare.flags.contains(Flags::NO_NANS)).then_some(())?;
        let compared = compare.assigned()?;
        let joined = self.conjunction(nodes, compared);
        let flag = joined.map_or(Some(compared), |(_, both)| both.assigned())?;
        candidate.as_scalar().filter(|id| !self.running.contains(id))?;

        let (mut between, mut operations, mut way, mut end) = (Vec::new(), Vec::new(), None, 0);
        for (at, node) in nodes.iter().enumerate().skip(1) {
            match self.as_update(node, flag, candidate, &replaces) {
                _ if joined.is_some_and(|(own, _)| own == at) => {}
                Some((when, more)) if *way.get_or_insert(when) == when => {
                    operations.extend(more);
                    end = at;
                }
                None if only(node).is_some() => between.push((at, node.clone())),
                _ => break,
            }
        }
        joined.is_none_or(|(at, _)| at < end).then_some(())?;
        let mut between: Vec<Node> =
            between.into_iter().filter(|one| one.0 < end).map(|one| one.1).collect();
        let way = way.filter(|&way| way || joined.is_none())?;
        if !way {
            replaces = negated(&replaces)?;
        }
        let sets_key = Operation::copy(self.key, candidate.clone());
        let is_key = |one: &Operation| Operation { location: None, ..one.clone() } == sets_key;
        let integer_extremum = extremum(&replaces).filter(|_| joined.is_none()).map(Tasklet::Math);
        let is_extremum = |one: &Operation| {
            integer_extremum.as_ref().is_some_and(|own| one.as_tasklet() == Some(own))
                && one.assigned() == Some(self.key)
                && one.inputs.contains(&key)
                && one.inputs.contains(candidate)
        };
        let count = operations.len();
        operations.retain(|one| !is_key(one) && !is_extremum(one));
        (operations.len() + 1 == count).then_some(())?;

        // The updates move down to the last of them, so their operands must keep.
        let once = visit::assigned_once(&self.root.body);
        let code = [Node::Block(operations.clone())];
        let mut variant = visit::assigned(&self.root.body);
        variant.insert(self.root.counter);
        let operands = &liveness::exposed(&code) & &variant;
        let changed = &visit::assigned(&between) - &once;
        let is_steady = operands.is_disjoint(&changed)
            && operands.is_disjoint(&self.running)
            && !visit::assigned(&between).contains(&candidate.as_scalar()?);
        is_steady.then_some(())?;

        let (rule, kept) = (rule(&replaces, self.sdfg.ty(self.key))?, twins(self.sdfg, operands));
        let [takes, has_taken, has_nan, is_nan] =
            [(); 4].map(|()| self.sdfg.add_variable("", Type::BOOL));
        let mut taking: Vec<_> =
            kept.iter().map(|(&from, &to)| Operation::copy(to, from)).collect();
        taking.push(sets_key);
        let marks = Operation::copy(has_taken, Operand::Constant(Constant::int(1, 1)));
        match rule {
            Rule::Better => {}
            Rule::NoWorse => taking.push(marks),
            Rule::NoWorseOrNan(_) if joined.is_some() => return None,
            // The first candidate is always taken, and so is a NaN.
            Rule::NoWorseOrNan(_) => {
                let (unordered, or) =
                    (Tasklet::CompareFloat(FloatPredicate::Uno), Tasklet::Binary(BinaryOp::Or));
                between.push(Node::Block(vec![
                    marks,
                    Operation::tasklet(is_nan, unordered, vec![candidate.clone(); 2]),
                    Operation::tasklet(has_nan, or, vec![has_nan.into(), is_nan.into()]),
                ]));
            }
        }
        let test = Operation::tasklet(takes, replaces.clone(), vec![candidate.clone(), key]);
        let test = test.at(compare.location);
        let mut tests = vec![Node::from(test)];
        if let Some((_, both)) = joined {
            tests.extend(renamed(
                &[both.clone().into()],
                &[(compared, takes), (flag, takes)].into(),
            ));
        }
        let search = vec![Node::when(Condition::Flag(takes), vec![Node::Block(taking)])];
        let (key, companions) = (self.key, kept.values().copied().collect());
        let finish = join_blocks(renamed(&code, &kept));
        let selection =
            Selection { key, replaces, rule, takes, has_taken, has_nan, companions, finish };
        self.found = Some((selection, Update { key, flags: [compared, flag].into(), operations }));
        Some([between, tests, search, nodes[end + 1..].to_vec()].concat())
    }

    /// The operation, and its position, that lets a comparison count only for some candidates.
    fn conjunction<'n>(
        &self,
        nodes: &'n [Node],
        compared: ContainerId,
    ) -> Option<(usize, &'n Operation)> {
        let mut following = nodes.iter().map_while(only).enumerate();
        let (at, both) = following.find(|(_, one)| one.reads(&|id| id == compared))?;
        let is_false =
            |arm: &Operand| matches!(arm, Operand::Constant(no) if no.signed() == Some(0));
        let parts = match (both.as_tasklet()?, both.inputs.as_slice()) {
            (Tasklet::Binary(BinaryOp::And), [a, b]) => [a, b],
            (Tasklet::Select, [a, b, otherwise]) if is_false(otherwise) => [a, b],
            _ => return None,
        };
        let other = parts.iter().find(|part| part.as_scalar() != Some(compared))?.as_scalar()?;
        let is_steady = !self.running.contains(&other)
            && visit::assigned_once(&self.root.body).contains(&other)
            && *self.sdfg.ty(other) == Type::BOOL;
        is_steady.then_some((at, both))
    }

    /// What a node does only if the flag is set, or only if it is not.
    fn as_update(
        &self,
        node: &Node,
        flag: ContainerId,
        candidate: &Operand,
        compare: &Tasklet,
    ) -> Option<(bool, Vec<Operation>)> {
        if let Node::IfElse { condition, then, otherwise } = node {
            let is_plain = *condition == Condition::Flag(flag);
            (is_plain || *condition == Condition::Flag(flag).negate()).then_some(())?;
            return match (then.as_slice(), otherwise.as_slice()) {
                ([Node::Block(operations)], []) => Some((is_plain, operations.clone())),
                ([], [Node::Block(operations)]) => Some((!is_plain, operations.clone())),
                _ => None,
            };
        }
        let operation = only(node)?;
        let output = operation.assigned()?;
        let set = |value: &Operand| vec![Operation::copy(output, value.clone())];
        match (operation.as_tasklet()?, operation.inputs.as_slice()) {
            (Tasklet::Select, [on, a, b]) if on.as_scalar() == Some(flag) => {
                match [a, b].map(|arm| arm.as_scalar() == Some(output)) {
                    [false, true] => Some((true, set(a))),
                    [true, false] => Some((false, set(b))),
                    _ => None,
                }
            }
            (Tasklet::Math(function), inputs)
                if output == self.key && inputs.contains(candidate) =>
            {
                extremum(compare).map(|own| (own == *function, vec![operation.clone()]))
            }
            _ => None,
        }
    }
}

fn only(node: &Node) -> Option<&Operation> {
    match node {
        Node::Block(operations) => operations.first(),
        _ => None,
    }
}
