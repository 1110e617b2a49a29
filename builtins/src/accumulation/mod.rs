//! Puts on threads the loops whose iterations meet only in what they accumulate.

mod histogram;
mod journal;
mod ordered;
mod pieces;
mod search;

use crate::{is_short, openmp};
use docc_opt::transform::{Site, privatise, promote};
use docc_opt::{Solver, liveness};
use docc_plugin::{Context, Nest, Outcome, Plugin, Registered, Scheduler};
use docc_sdfg::{Assumption, Condition, Expr, Loop, Node, Reason, Sdfg, visit};

pub const NAME: &str = "accumulation";
pub const PLUGIN: Plugin = Plugin { name: NAME, description: "ordered accumulation", register };

const MAX_OPERATIONS: usize = 1_500;
/// Less than a map's, so that a nest which splits into maps is split.
const NOMINAL_GAIN: f64 = 3.0;

fn register(context: &mut Context) -> Registered {
    context.schedulers.schedulers.add(NAME, Box::new(Accumulation))
}

/// A copy of the nest, for one technique to try.
#[derive(Clone)]
struct Draft<'a> {
    sdfg: Sdfg,
    site: Site<'a>,
    before: Vec<Node>,
    root: Loop,
    after: Vec<Node>,
}

/// The remark's name and phrase, if the technique has made the draft's root a loop for the workers.
type Done = Option<(&'static str, &'static str)>;
type Technique = fn(&mut Draft, &mut Nest) -> Outcome<Done>;

/// Those first that leave the least in order.
const TECHNIQUES: [Technique; 3] = [
    |draft, _| Ok(search::schedule(draft)),
    |draft, _| Ok(histogram::schedule(draft)),
    ordered::schedule,
];

struct Accumulation;

impl Scheduler for Accumulation {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        let is_left = nest.root.schedule().is_none() && nest.improvements.is_empty();
        let parameters = nest.sdfg.parameters();
        if !is_left
            || nest.is_tuned
            || nest.is_part
            || !openmp::can_share(nest)
            || is_short(&nest.root)
            || nest.root.bounds_mention(&|id| !parameters.contains(&id))
            || visit::operations(&nest.root.body).len() > MAX_OPERATIONS
        {
            return Ok(());
        }
        let solver = Solver::default();
        let mut plain = Draft {
            sdfg: nest.sdfg.clone(),
            site: Site { solver: &solver, ..nest.site.clone() },
            before: Vec::new(),
            root: nest.root.clone(),
            after: Vec::new(),
        };
        plain.privatise();
        plain.promote();
        for technique in TECHNIQUES {
            let mut draft = plain.clone();
            let Some((name, description)) = technique(&mut draft, nest)? else { continue };
            *nest.sdfg = draft.sdfg;
            nest.before.extend(draft.before);
            nest.after.splice(..0, draft.after);
            openmp::share(&mut draft.root);
            nest.finish(Loop { location: nest.root.location, ..draft.root }, Vec::new());
            nest.improved(name, description, NOMINAL_GAIN);
            break;
        }
        Ok(())
    }
}

impl Draft<'_> {
    fn privatise(&mut self) {
        let has_inner = visit::has_loop(&self.root.body);
        let privatised = has_inner.then(|| privatise(&mut self.sdfg, &self.site, &self.root));
        let Some(privatised) = privatised.flatten() else { return };
        let positive = privatised.positive.into_iter().map(Condition::non_negative);
        self.sdfg.assume(Reason::PositiveStride, Condition::all(positive));
        self.surround(Vec::new(), privatised.nest, vec![privatised.last]);
    }

    fn promote(&mut self) {
        let parameters = self.sdfg.parameters();
        let promotion = promote(&mut self.sdfg, &self.site, &self.root);
        if let Some(one) = promotion.filter(|p| !p.runs.mentions(&|id| !parameters.contains(&id))) {
            self.sdfg.assume(Reason::NotEmpty, one.runs);
            self.surround(one.before, one.nest, one.after);
        }
    }

    fn surround(&mut self, before: Vec<Node>, root: Loop, after: Vec<Node>) {
        self.site.live_after = liveness::before(&after, &self.site.live_after);
        self.before.extend(before);
        self.root = root;
        self.after.splice(..0, after);
    }

    /// For nodes that end in the new root.
    fn replace_root(&mut self, mut nodes: Vec<Node>, after: Vec<Node>) {
        let Some(Node::Loop(root)) = nodes.pop() else { unreachable!("the loop was added last") };
        self.surround(nodes, root, after);
    }

    fn pays_unless_negative(&mut self, margin: Expr) {
        self.sdfg.assume(Reason::Profitable, Condition::non_negative(margin));
    }

    fn needs_workers(&mut self, count: i128) {
        let workers = Expr::symbol(self.sdfg.workers());
        let condition = Condition::non_negative(workers - count);
        let all = &mut self.sdfg.assumptions;
        let cheap = all.iter().take_while(|one| one.inspection().is_empty()).count();
        all.insert(cheap, Assumption::Holds { reason: Reason::Repaid, condition });
    }
}
