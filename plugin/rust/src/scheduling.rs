//! The handles of schedulers and tile targets.

use crate::call::{c_string, derefs_to_call, request};
use crate::{Call, Outcome};
use docc_plugin_abi::{self as abi, Blocking, Machine, Product};
use docc_sdfg::{ContainerId, Extent, Loop, Node, Sdfg, json, parse};

/// All that a nest touches through one pointer.
#[derive(Clone, Debug, PartialEq)]
pub struct Touched {
    /// Its bounds have their values before the nest, so the guard can read them.
    pub extent: Extent,
    pub is_read: bool,
    pub is_written: bool,
    /// Its ends may be untouched, and so may not exist.
    pub is_conditional: bool,
}

/// One outermost loop, on its way through a target's schedulers.
pub struct Nest<'a> {
    call: Call<'a, abi::Nest>,
    sdfg: &'a Sdfg,
    root: &'a Loop,
}
derefs_to_call!(Nest);

impl<'a> Nest<'a> {
    pub(crate) fn open(call: Call<abi::Nest>, work: impl FnOnce(&mut Nest) -> Outcome) -> Outcome {
        let sdfg = &call.view(|raw| raw.sdfg)?;
        let root = sdfg.body.get(call.field(|raw| raw.root)).and_then(Node::as_loop);
        work(&mut Nest { call: call.shortened(), sdfg, root: root.ok_or("docc gave it no loop")? })
    }

    /// A view of the loop, and of what earlier schedulers have put around it.
    pub fn sdfg(&self) -> &'a Sdfg {
        self.sdfg
    }

    pub fn root(&self) -> &'a Loop {
        self.root
    }

    /// Where the loop is in the view's body.
    pub fn root_position(&self) -> usize {
        self.field(|raw| raw.root)
    }

    pub fn machine(&self) -> Machine {
        self.field(|raw| raw.machine)
    }

    /// Whether its loops are in their final shape, so that only schedules may change.
    pub fn is_tuned(&self) -> bool {
        self.field(|raw| raw.is_tuned)
    }

    pub fn mark_tuned(&mut self) {
        self.call.set_field(|raw| &mut raw.is_tuned, true);
    }

    /// Takes the view, changed, and the loop's position in its body. It may also have more
    /// declarations and assumptions.
    pub fn replace(&mut self, view: &Sdfg, root_position: usize) {
        request!(self.call, replace, c_string(&json::write(view)).as_ptr(), root_position);
    }

    /// Reports a gain: a remark's name, a phrase such as "it runs on threads", and roughly how many
    /// times faster the nest gets. A region that gains nothing is dropped.
    pub fn improved(&mut self, name: &str, description: &str, gain: f64) {
        let (name, description) = (c_string(name), c_string(description));
        request!(self.call, improved, name.as_ptr(), description.as_ptr(), gain);
    }

    /// Says why the nest was left alone, should nothing improve it.
    pub fn decline(&mut self, reason: &str) {
        request!(self.call, decline, c_string(reason).as_ptr());
    }

    /// The program's memory that the nest touches. `None` if some of it is not known beforehand.
    pub fn extents(&mut self) -> Option<Vec<Touched>> {
        let (mut first, mut count) = (std::ptr::null(), 0);
        request!(self.call, extents, &mut first, &mut count).then_some(())?;
        // SAFETY: docc has lent this many.
        (0..count).map(|index| unsafe { self.touched(&*first.add(index)) }).collect()
    }

    /// # Safety
    /// docc has given it out through this handle.
    unsafe fn touched(&self, lent: &abi::Extent) -> Option<Touched> {
        let [begin, end] = [lent.begin, lent.end].map(|text| {
            // SAFETY: by the caller's promise.
            parse::expr(self.sdfg, unsafe { self.lent(text) }?.to_str().ok()?).ok()
        });
        let &abi::Extent { base, is_read, is_written, is_conditional, .. } = lent;
        let extent = Extent { base: ContainerId::from_u32(base), begin: begin?, end: end? };
        Some(Touched { extent, is_read, is_written, is_conditional })
    }
}

/// Asks how to cut up a contraction.
pub struct Tiling<'a> {
    call: Call<'a, abi::Tiling>,
}
derefs_to_call!(Tiling);

impl Tiling<'_> {
    pub(crate) fn open(
        call: Call<abi::Tiling>,
        work: impl FnOnce(&Tiling) -> Outcome<Blocking>,
    ) -> Outcome {
        let mut tiling = Tiling { call };
        work(&tiling).map(|blocking| tiling.call.set_field(|raw| &mut raw.blocking, blocking))
    }

    pub fn machine(&self) -> Machine {
        self.field(|raw| raw.machine)
    }

    pub fn product(&self) -> Product {
        self.field(|raw| raw.product)
    }
}
