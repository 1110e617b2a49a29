//! Runs a map in groups of lanes under masks, where that is estimated to pay.

use crate::is_short;
use docc_opt::masks::{Group, Registers};
use docc_plugin::Machine;
use docc_sdfg::{Builder, Condition, Effects, Expr, Loop, LoopKind, Node, Sdfg, visit};

pub const DESCRIPTION: &str = "neighbouring iterations run in vector lanes under masks";
/// The estimate knows nothing of how evenly the lanes will be busy.
const MIN_GAIN: f64 = 1.45;

pub struct Masked {
    /// With the group's declarations.
    sdfg: Sdfg,
    pub group: Group,
}

pub fn sets_errno(body: &[Node]) -> bool {
    visit::operations(body).iter().any(|operation| operation.effects() == Effects::Errno)
}

impl Masked {
    pub fn plan(sdfg: &Sdfg, map: &Loop, machine: Machine) -> Option<Masked> {
        // LLVM vectorises the others itself, once it has unrolled their short loops.
        let stays_a_loop = |node: &Node| match node {
            Node::Loop(inner) => !is_short(inner),
            other => matches!(other, Node::While { .. }),
        };
        if map.schedule().is_none()
            || !visit::any_node(&map.body, &stays_a_loop) && !sets_errno(&map.body)
        {
            return None;
        }
        let registers = Registers { bytes: machine.vector_bytes, count: machine.vector_registers };
        let mut sdfg = sdfg.clone();
        let group = Group::new(&mut sdfg, map, registers)?;
        let is_filled = !crate::is_shorter_than(map, 2 * group.shape.iterations());
        (group.gain >= MIN_GAIN && is_filled).then_some(Masked { sdfg, group })
    }

    /// A map over groups of `map`, and what must be computed before it.
    pub fn apply(self, sdfg: &mut Sdfg, map: &Loop, workers: &Expr) -> (Vec<Node>, Loop) {
        let Masked { sdfg: declared, group } = self;
        *sdfg = declared;
        let whole = Expr::constant(group.shape.iterations());
        let mut nodes = Builder::nodes(sdfg, |builder| {
            let extent = builder.define("extent", map.extent().maximum(&0.into()));
            // Iterations that fill no group still share the workers.
            let is_filled = extent.floor_div(&whole).minimum(&1.into());
            let width = match workers.as_constant() {
                Some(_) => whole.clone(),
                None => builder.define("width", is_filled * (&whole - 1) + 1),
            };
            let groups = 0.into()..extent.ceil_div(&width);
            builder.counted(map.kind.clone(), "group", groups, |builder, number| {
                builder.assign(group.first, &map.start + number * &width);
                let start = Expr::symbol(group.first);
                let end = builder.define("end", map.end.minimum(&(&start + &width)));
                let is_whole = Condition::zero(&end - &start - &whole);
                let one_by_one = Loop { kind: LoopKind::For, start, end, ..map.clone() };
                group.emit(builder, is_whole, one_by_one);
            });
        });
        let Some(Node::Loop(groups)) = nodes.pop() else { unreachable!("the loop was added last") };
        (nodes, Loop { location: map.location, ..groups })
    }
}
