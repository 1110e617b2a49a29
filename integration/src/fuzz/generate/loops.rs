//! Loops: the ranges they cover, and the many ways C has to spell one range.

use super::arrays::{Element, Place};
use super::index::{Index, Span, Spans, include, pairwise};
use super::kernel::{Kernel, indent};
use super::subscripts::Axis;
use super::types::Ty;
use super::values::Value;
use crate::fuzz::dice::when;

/// Iterations of one nest in one call, roughly at most.
pub const WORK_LIMIT: i64 = 300_000;

/// From `first` up to but not including `end`, in positive steps.
#[derive(Clone)]
pub struct Range {
    pub first: Index,
    pub end: Index,
    pub step: Index,
    /// The extent of the dimension that the range lies in. It never changes during a call.
    pub size: Index,
    /// The body may change a bound, so only an ordered comparison is sure to stop.
    pub moving: bool,
}

impl Range {
    pub fn up_to(size: Index) -> Self {
        let (first, step) = (Index::literal(0), Index::literal(1));
        Self { first, end: size.clone(), step, size, moving: false }
    }

    fn spans(&self) -> Spans {
        pairwise(&self.first.spans, &self.end.spans, |first, end| {
            (first.low < end.high).then(|| Span::new(first.low, end.high - 1))
        })
    }
}

/// An enclosing loop, which statements inside it may add to.
pub struct Loop {
    pub counter: Index,
    pub range: Range,
    /// The element under the pointer, when a pointer does the counting.
    pub pointee: Option<Place>,
    /// False where `continue` would skip the increment.
    pub can_continue: bool,
    /// Declarations to go just before the loop.
    pub before: Vec<String>,
    /// Statements to end its body.
    pub tail: Vec<String>,
    /// A label to go just after it.
    pub exit: Option<String>,
    /// Scalars to be used after it.
    pub results: Vec<Value>,
}

impl Loop {
    /// Never less than the true number of trips, nor than one.
    pub fn trips(&self, call: usize) -> i64 {
        self.counter.spans[call].map_or(1, Span::count)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Below,
    AtMost,
    Unequal,
    While,
    DoWhile,
    Down,
    PostDecrement,
    /// An unsigned counter that stops by wrapping past zero.
    DownPastZero,
    Pointer,
}

/// The text around a loop's body.
struct Spelling {
    counter: Index,
    head: String,
    foot: String,
}

impl Kernel<'_> {
    /// A range for a loop here, which may depend on the enclosing counters and on memory.
    pub fn range(&mut self) -> Range {
        let dice = self.dice;
        let mut range = Range::up_to(self.size(WORK_LIMIT));
        let outer = self.loops[self.repeats..].last().map(|each| each.counter.clone());
        let outer = outer.filter(|outer| self.affords(outer.hull().count()));
        if let Some(outer) = outer.filter(|_| dice.percent(12) || self.odd() && dice.percent(30)) {
            let width = dice.between(1, 9);
            match dice.below(6) {
                0 | 1 => range.end = outer.offset(dice.between(0, 1)),
                2 | 3 => range.first = outer.offset(dice.between(0, 1)),
                4 => range.end = outer.offset(width).min(&range.end),
                _ => {
                    range.first = outer.offset(-width).max(&range.first);
                    range.end = outer.offset(width).min(&range.end);
                }
            }
        } else if dice.percent(20) {
            range.first = Index::literal(1);
            range.end = range.end.offset(-dice.between(0, 1));
        }
        if self.odd() {
            self.vary(&mut range);
        }
        range
    }

    /// Changes the step or a bound to something less usual.
    pub fn vary(&mut self, range: &mut Range) {
        let loadable = self.affords(Element::INDEX_MASK);
        match self.dice.below(8) {
            0 | 1 => range.step = Index::literal(self.dice.pick(&[2, 2, 3, 4, 7])),
            2 | 3 => range.step = self.symbol("step", self.per_call(&[1, 2, 3], &[1, 5, 50])),
            4 => range.first = self.symbol("from", self.per_call(&[0, 1, 3], &[-3, -1, 0, 45])),
            5 => range.end = range.end.min(&self.size(WORK_LIMIT)),
            6 if loadable && self.depth() > 0 => {
                // The rows of a sparse matrix.
                let row = self.loops[self.depth() - 1].counter.clone();
                let starts = self.index_array(vec![Axis::plain(self.depth() - 1)]);
                range.first = self.load_index(starts, std::slice::from_ref(&row));
                range.end = self.load_index(starts, &[row.offset(1)]);
                range.moving = true;
            }
            _ if loadable => {
                let bound = self.index_array(Vec::new());
                range.end = self.load_index(bound, &[]);
                range.moving = true;
            }
            _ => {}
        }
    }

    /// Whether there is work to spare for a loop of `trips` here.
    pub fn affords(&self, trips: i64) -> bool {
        self.work().iter().all(|work| work * trips <= WORK_LIMIT)
    }

    /// Writes a loop over `range`, in either direction, around what `body` writes.
    pub fn repeat(&mut self, range: Range, body: impl FnOnce(&mut Self)) {
        let form = self.form(&range);
        self.write_loop(form, range, body);
    }

    /// As [`Self::repeat`], but never a `do` loop, which may run once over an empty range.
    pub fn repeat_exactly(&mut self, range: Range, body: impl FnOnce(&mut Self)) {
        let form = match self.form(&range) {
            Form::DoWhile => Form::While,
            form => form,
        };
        self.write_loop(form, range, body);
    }

    fn write_loop(&mut self, form: Form, range: Range, body: impl FnOnce(&mut Self)) {
        let (spelling, pointee) = match form {
            Form::Pointer => self.spell_pointer(&range),
            _ => (self.spell(form, &range), None),
        };
        let name = self.counter_name();
        let tail = Vec::from_iter((form == Form::While).then(|| advance(&name, "+", &range.step)));
        self.loops.push(Loop {
            counter: spelling.counter,
            range,
            pointee,
            can_continue: form != Form::While,
            before: Vec::new(),
            tail,
            exit: None,
            results: Vec::new(),
        });
        let body = self.scope(body);
        let done = self.loops.pop().expect("the loop was pushed above");

        self.lines.extend(done.before);
        self.line(spelling.head);
        self.lines.extend(body);
        self.lines.extend(indent(done.tail));
        self.line(spelling.foot);
        self.lines.extend(done.exit.map(|label| format!("{label}:;")));
        for result in done.results {
            self.consume(result);
        }
    }

    fn counter_name(&self) -> String {
        const NAMES: [&str; 6] = ["i", "j", "k", "l", "m", "o"];
        NAMES[self.depth()].into()
    }

    fn form(&self, range: &Range) -> Form {
        if !self.odd() {
            return self.dice.weighted(&[(18, Form::Below), (1, Form::AtMost), (1, Form::Down)]);
        }
        let unit = range.step.is(1);
        let exact = unit && !range.moving && range.first.never_exceeds(&range.end);
        let from_zero = range.first.is(0) && !range.moving && !range.end.may_be_negative();
        self.dice.weighted(&[
            (2, Form::Below),
            (2, Form::AtMost),
            (when(exact, 3), Form::Unequal),
            (2, Form::While),
            (2, Form::DoWhile),
            (2, Form::Down),
            (when(unit, 2), Form::PostDecrement),
            (when(from_zero, 1), Form::DownPastZero),
            (when(exact, 3), Form::Pointer),
        ])
    }

    /// A type for a counter that takes every value in `span`.
    fn counter_ty(&self, span: Span) -> Ty {
        let mut ty = self.index_ty;
        if self.odd() {
            ty = self.dice.pick(&[Ty::I32, Ty::U32, Ty::I64, Ty::U64, Ty::I16, Ty::U8]);
        }
        if ty.holds(span.low, span.high) { ty } else { ty.signed() }
    }

    fn spell(&self, form: Form, range: &Range) -> Spelling {
        let Range { first, end, step, .. } = range;
        let (name, last) = (self.counter_name(), end.offset(-1));
        let (stride, limits) = (step.hull().high, first.hull().hull(end.hull()));

        // What the counter can hold outside the body too: at the start, and once it has overshot.
        let held = match form {
            Form::Down => Span::new(limits.low - stride, limits.high),
            Form::PostDecrement | Form::DownPastZero => limits,
            _ => Span::new(limits.low, limits.high + stride),
        };
        let ty = match (form, self.counter_ty(held)) {
            (Form::DownPastZero, ty) => ty.unsigned(),
            (_, ty) => ty,
        };
        let test = |op: &str, bound: &Index| {
            let counter = Index::within(&name, ty, held.low, held.high);
            let (counter, bound) = counter.comparable(bound);
            format!("{counter} {op} {bound}")
        };

        let (up, down) = (advance(&name, "+", step), advance(&name, "-", step));
        let (up, down) = (up.trim_end_matches(';'), down.trim_end_matches(';'));
        let from = |start: &Index| format!("{ty} {name} = {start};");
        let mut spans = range.spans();
        let mut foot = "}".to_string();
        let head = match form {
            Form::AtMost => format!("for ({} {}; {up}) {{", from(first), test("<=", &last)),
            Form::Unequal => format!("for ({} {}; {up}) {{", from(first), test("!=", end)),
            Form::Down => format!("for ({} {}; {down}) {{", from(&last), test(">=", first)),
            Form::DownPastZero => format!("for ({} {}; {down}) {{", from(&last), test("<", end)),
            Form::PostDecrement => {
                let test = test(">", first).replacen(" >", "-- >", 1);
                format!("for ({} {test};) {{", from(end))
            }
            Form::While => {
                foot = "}}".into();
                format!("{{ {} while ({}) {{", from(first), test("<", end))
            }
            Form::DoWhile => {
                foot = format!("}} while ({up}, {}); }}", test("<", end));
                if self.dice.percent(50) {
                    format!("{{ {} if ({}) do {{", from(first), test("<", end))
                } else {
                    include(&mut spans, &first.spans);
                    format!("{{ {} do {{", from(first))
                }
            }
            Form::Below | Form::Pointer => {
                format!("for ({} {}; {up}) {{", from(first), test("<", end))
            }
        };
        Spelling { counter: Index::atom(name, ty, spans), head, foot }
    }

    /// A pointer that walks a new array, and whose distance from the start is the counter.
    fn spell_pointer(&mut self, range: &Range) -> (Spelling, Option<Place>) {
        let (ty, name) = (self.element_ty, self.counter_name());
        let array = self.private_array(Element::Number(ty));
        let (first, end) = (self.address(array, &range.first), self.address(array, &range.end));
        let test = self.dice.pick(&["!=", "<"]);
        let head = format!(
            "for ({ty} *p{name} = {first}, *e{name} = {end}; p{name} {test} e{name}; p{name}++) {{"
        );
        let distance = format!("(p{name} - {})", self.arrays[array].spelling);
        let counter = Index::atom(distance, Ty::I64, range.spans());
        let pointee = Place { text: format!("*p{name}"), ty };
        (Spelling { counter, head, foot: "}".into() }, Some(pointee))
    }
}

fn advance(name: &str, op: &str, step: &Index) -> String {
    if step.is(1) { format!("{name}{op}{op};") } else { format!("{name} {op}= {step};") }
}
