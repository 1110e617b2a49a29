//! Statements that reach memory other than through a shared array's subscripts.

use super::arrays::{Element, Layout, Place};
use super::index::{Index, Span};
use super::kernel::Kernel;
use super::loops::{Range, WORK_LIMIT};
use super::subscripts::Axis;
use super::types::Ty;
use super::values::Value;

impl Kernel<'_> {
    /// A pointer or an index that is bumped once an iteration, perhaps across several loops.
    pub fn cursor(&mut self) {
        let (dice, ty, level) = (self.dice, self.element_ty, self.lifetime(true));
        let step = dice.weighted(&[(6, 1), (1, 2), (1, -1)]);
        let mut moves = self.trips_from(level).map(|trips| trips * step);
        let (array, name) = (self.private_array(Element::Number(ty)), self.fresh("p"));

        // Each run of the loop starts where the one before could have ended, or at the same place.
        let mut start = Index::literal(0);
        if level == self.repeats + 1 && !self.risky() {
            let pitch = self.symbol("ld", moves);
            start = self.loops[level - 1].counter.times(&pitch);
        } else if level + 1 < self.depth() && step > 0 && dice.percent(40) {
            let gap = dice.between(1, 3);
            self.loops[level].tail.push(format!("{name} += {gap};"));
            moves = moves.map(|distance| distance * (1 + gap));
        }
        let travel = moves.map(|distance| Some(Span::new(distance.min(0), distance.max(0))));
        self.address(array, &start.plus(&Index::atom("travel", Ty::I64, travel)));

        let (declaration, text) = if dice.percent(70) {
            (format!("{ty} *{name} = {};", self.address(array, &start)), format!("*{name}"))
        } else {
            let element = format!("{}[{name}]", self.arrays[array].spelling);
            (format!("{} {name} = {start};", self.index_ty.signed()), element)
        };
        self.loops[level].before.push(declaration);

        let access = |this: &mut Self| {
            let here = Place { text, ty };
            if dice.percent(60) {
                let value = this.value(ty);
                this.assign(&here, &value);
            } else {
                let place = this.target(ty);
                this.update(&place, "+", &Value::from(&here));
            }
            this.line(if step == 1 { format!("{name}++;") } else { format!("{name} += {step};") });
        };
        if self.risky() {
            let head = format!("if ({})", self.condition());
            self.block(&head, access);
        } else {
            access(self);
        }
    }

    /// Writes an array of bounds or subscripts, which may be one that the nest is reading.
    pub fn store_index(&mut self) {
        let id = self.index_array(vec![Axis::plain(self.depth() - 1)]);
        let subscripts = self.at_home(id);
        let (place, value) = (self.written_place(id, &subscripts), self.leaf(self.index_ty));
        self.assign(&place, &value.infix("&", &Value::integer(Element::INDEX_MASK)));
    }

    /// A row of scratch space that one loop fills and the next reads.
    pub fn local_array(&mut self) {
        let (ty, name, size) = (self.element_ty, self.fresh("row"), self.size(WORK_LIMIT));
        let longest = size.hull().high.max(1);
        match self.dice.below(3) {
            0 => self.loops[0].before.push(format!("{ty} {name}[{longest}];")),
            // A jump may not enter the scope of a variable-length array, so it gets its own.
            1 => {
                return self.block("", |this| {
                    this.line(format!("{ty} {name}[{}];", size.max(&Index::literal(1))));
                    this.fill_and_read(&name, size);
                });
            }
            _ => self.line(format!("{ty} {name}[{longest}];")),
        }
        self.fill_and_read(&name, size);
    }

    fn fill_and_read(&mut self, name: &str, size: Index) {
        let (ty, level) = (self.element_ty, self.depth());
        self.repeat_exactly(Range::up_to(size.clone()), |this| {
            let text = format!("{name}[{}]", this.loops[level].counter);
            let value = this.value(ty);
            this.assign(&Place { text, ty }, &value);
        });
        self.repeat_exactly(Range::up_to(size.clone()), |this| {
            let counter = &this.loops[level].counter;
            let at = this.dice.pick(&[counter.clone(), size.offset(-1).minus(counter)]);
            let place = this.target(ty);
            this.update(&place, "+", &Value::atom(format!("{name}[{at}]"), ty));
        });
    }

    /// `memset`, `memcpy` or `memmove` on the row that the innermost counter picks.
    pub fn row_call(&mut self) {
        let ty = self.element_ty;
        let length = self.size(WORK_LIMIT);
        let length = if length.may_be_negative() { length.max(&Index::literal(0)) } else { length };
        let bytes = format!("{} * sizeof({ty})", length.operand());
        let to = self.row(&length);
        let line = match self.dice.below(3) {
            0 if ty.is_float() => format!("memset({to}, 0, {bytes});"),
            0 => format!("memset({to}, {}, {bytes});", self.leaf(ty).masked(8)),
            1 => format!("memmove({to}, {}, {bytes});", self.row(&length)),
            _ => {
                self.arrays.last_mut().expect("the row is in a new array").apart = true;
                format!("memcpy({to}, {}, {bytes});", self.row(&length))
            }
        };
        self.line(line);
    }

    fn row(&mut self, length: &Index) -> String {
        let pitch = match self.dice.percent(50) {
            true => length.clone(),
            false => self.symbol("ld", self.pitch_values(&length.offset(-1))),
        };
        let start = self.loops[self.depth() - 1].counter.times(&pitch);
        let array = self.private_array(Element::Number(self.element_ty));
        self.address(array, &start.plus(length));
        self.address(array, &start)
    }

    /// Exchanges two base pointers, as a double-buffered solver does after each step.
    pub fn swap_buffers(&mut self) {
        let movable = |id: &usize| {
            let array = &self.arrays[*id];
            array.shared
                && matches!(array.layout, Layout::Flat(_))
                && array.element == Element::Number(self.element_ty)
        };
        let mut ids: Vec<_> = (0..self.arrays.len()).filter(movable).collect();
        self.dice.shuffle(&mut ids);
        let [a, b, ..] = ids[..] else { return };
        for (one, other) in [(a, b), (b, a)] {
            let array = &mut self.arrays[one];
            (array.twin, array.restrict, array.written) = (Some(other), false, Some(self.nest));
        }
        let (ty, a, b) = (self.element_ty, &self.arrays[a].spelling, &self.arrays[b].spelling);
        self.line(format!("{ty} *spare = {a}; {a} = {b}; {b} = spare;"));
    }
}
