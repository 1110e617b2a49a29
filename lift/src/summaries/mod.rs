//! What a function of this unit does to memory, for the calls that are not inlined.
//!
//! A callee is surveyed on a copy of its own, into which its small callees have been inlined.

mod constants;
mod lifting;
mod reach;
mod survey;

pub use lifting::UnboundedRead;

use crate::calls::library_outputs;
use crate::prepare::flatten;
use docc_llvm::{Function, Host, Value};
use docc_sdfg::Expr;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

/// In instructions, for one callee and for the whole unit.
const MAX_CALLEE: usize = 10_000;
const MAX_SURVEYED: usize = 100_000;
const MAX_DEPTH: usize = 8;

/// Why a call has no summary. It ends a sentence that names the callee.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Opaque {
    #[error("may have side effects; move the call out of the loop")]
    Effects,
    #[error(
        "is not defined here and so may have side effects; make its definition visible, or move the call out of the loop"
    )]
    Undefined,
    #[error("another definition may replace; make it `static` or hidden")]
    Interposable,
    #[error("in turn calls `{0}`, whose effects are not known; make that visible, or move it out")]
    Calls(String),
    #[error("has volatile or atomic accesses, or uses thread-local data or the stack in odd ways")]
    Irregular,
    #[error("keeps or returns a pointer; let it be inlined")]
    Captures,
    #[error("writes to places that its arguments do not bound; let it be inlined")]
    UnboundedWrite,
    #[error(
        "may read what the loop writes; declare the written pointers `restrict`, or let it be inlined"
    )]
    UnboundedRead,
    #[error("rounds differently once clang knows its constant arguments; let it be inlined")]
    Folds,
    #[error("is compiled for other processor features, and would round differently if inlined")]
    OtherFeatures,
    #[error("is past docc's limit for looking into calls; split it")]
    TooLarge,
    #[error(
        "manages memory that outlives an iteration or is resized; give the array its final size where it is declared"
    )]
    Allocates,
}

#[derive(Default)]
pub struct Summary {
    /// Those of the function that was surveyed.
    parameters: Vec<Value>,
    touches: Vec<Touch>,
    /// What the symbols of ranges stand for, by their number.
    terms: Vec<Value>,
    sets_errno: bool,
    /// In operations.
    cost: u64,
    is_uneven: bool,
    /// Sets of operands that, all being constants, would change an operation's bits.
    foldable: Vec<Vec<Value>>,
}

#[derive(Clone, PartialEq)]
struct Touch {
    /// A parameter or a global. `None` for whatever a loaded pointer may point to.
    object: Option<Value>,
    range: Option<Range>,
    writes: bool,
    /// A load or store with its type.
    example: Option<Value>,
}

/// From `begin` up to `end` bytes after a pointer. The caller can compute all three.
#[derive(Clone, PartialEq)]
struct Range {
    pointer: Value,
    begin: Expr,
    end: Expr,
}

type Found = Result<Rc<Summary>, Opaque>;

/// For one caller.
pub struct Summaries<'a> {
    pub host: &'a Host,
    pub original: Function,
    known: RefCell<HashMap<Function, Found>>,
    copies: RefCell<Vec<Function>>,
    /// Instructions so far, in the whole unit.
    surveyed: &'a Cell<usize>,
    depth: Cell<usize>,
}

impl<'a> Summaries<'a> {
    pub fn new(host: &'a Host, original: Function, surveyed: &'a Cell<usize>) -> Summaries<'a> {
        let (known, copies, depth) = Default::default();
        Summaries { host, original, known, copies, surveyed, depth }
    }

    /// Once nothing more is to be lifted.
    pub fn erase_copies(&self) {
        self.known.take();
        self.host.erase(&self.copies.take());
    }

    pub(crate) fn of(&self, call: Value) -> Found {
        let callee = call.called_function().filter(|it| it.signature() == call.call_signature());
        let callee = callee.filter(|_| !call.has_operand_bundles()).ok_or(Opaque::Effects)?;
        if callee.value().is_declaration() {
            return self.of_library(call, callee);
        } else if let Some(found) = self.known.borrow().get(&callee) {
            return found.clone();
        }
        // Functions that call each other meet this.
        self.known.borrow_mut().insert(callee, Err(Opaque::Effects));
        self.depth.update(|depth| depth + 1);
        let found = self.survey(callee);
        self.depth.update(|depth| depth - 1);
        self.known.borrow_mut().insert(callee, found.clone());
        found
    }

    /// Whether a call has a summary that takes no further survey.
    pub(crate) fn has_looked_into(&self, call: Value) -> bool {
        let is_known =
            |it: Function| it.value().is_declaration() || self.known.borrow().contains_key(&it);
        call.called_function().is_some_and(is_known) && self.of(call).is_ok()
    }

    fn survey(&self, callee: Function) -> Found {
        if !callee.is_the_one_that_runs() {
            return Err(Opaque::Interposable);
        } else if callee.signature().fixed_parameters().is_some()
            || callee.has_attribute("naked")
            || crate::check_function(self.host, callee).is_err()
        {
            return Err(Opaque::Effects);
        }
        let spend = |function: Function| {
            let size = function.instructions().count();
            let is_within = size <= MAX_CALLEE
                && self.surveyed.get() + size <= MAX_SURVEYED
                && self.depth.get() <= MAX_DEPTH;
            self.surveyed.update(|all| all + if is_within { size } else { 0 });
            is_within.then_some(()).ok_or(Opaque::TooLarge)
        };
        survey::glance(self.host, callee)?;
        spend(callee)?;
        let copy = callee.duplicate();
        self.copies.borrow_mut().push(copy);
        flatten(self.host, callee, copy);
        spend(copy)?;
        survey::survey(self, callee, copy).map(Rc::new)
    }

    fn of_library(&self, call: Value, callee: Function) -> Found {
        let Some(outputs) = library_outputs(self.host, call) else {
            let is_known = self.host.has_library_name(callee);
            return Err(if is_known { Opaque::Effects } else { Opaque::Undefined });
        };
        let parameters = callee.parameters();
        let pointers = parameters.iter().filter(|parameter| parameter.ty().is_pointer());
        let touch = |(&pointer, bytes): (&Value, u64)| Touch {
            object: Some(pointer),
            range: Some(Range { pointer, begin: 0.into(), end: i128::from(bytes).into() }),
            writes: true,
            example: None,
        };
        let touches = pointers.zip(outputs).map(touch).collect();
        let (cost, sets_errno) = (survey::MATHS_COST, true);
        Ok(Rc::new(Summary { parameters, touches, sets_errno, cost, ..Summary::default() }))
    }
}
