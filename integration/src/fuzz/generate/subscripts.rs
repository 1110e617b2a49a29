//! Which array a statement reads or writes, and at which subscripts.
//!
//! This decides the dependences. A written array is accessed only at its home, which differs in
//! each trip of the outer loop, until a risky choice moves an access or picks a home that repeats.

use super::arrays::{Array, ArrayId, Element, Place, RECORDS};
use super::index::Index;
use super::kernel::Kernel;
use super::types::Ty;
use crate::fuzz::dice::when;

/// Beyond this many arrays, a kernel reuses one where it can.
const MANY_ARRAYS: usize = 7;

/// The recipe for one subscript, in terms of whichever loops enclose the access.
#[derive(Clone)]
pub struct Axis {
    /// The innermost loop it depends on.
    level: Option<usize>,
    shape: Shape,
    offset: i64,
}

/// What is done to the counter. Any other level named here is further out.
#[derive(Clone)]
enum Shape {
    Plain,
    Reversed,
    Scaled(Index),
    Shifted(Index),
    /// Shifted by an `unsigned` that stands for a negative number.
    Wrapping(Index),
    Sum(usize),
    Difference(usize),
    Halved,
    Modulo(Index),
    Product(usize),
    Gathered(ArrayId),
    /// Shifted, then cut to a byte.
    Truncated(i64),
}

impl Axis {
    pub fn plain(level: usize) -> Self {
        Self { level: Some(level), shape: Shape::Plain, offset: 0 }
    }

    /// The sum of two counters.
    pub fn sum(a: usize, b: usize) -> Self {
        Self { level: Some(a.max(b)), shape: Shape::Sum(a.min(b)), offset: 0 }
    }

    pub fn level(&self) -> Option<usize> {
        self.level
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.shape, Shape::Plain)
    }
}

impl Kernel<'_> {
    pub fn subscripts(&mut self, axes: &[Axis]) -> Vec<Index> {
        axes.iter().map(|axis| self.subscript(axis)).collect()
    }

    fn subscript(&mut self, axis: &Axis) -> Index {
        let Some(level) = axis.level else { return Index::literal(axis.offset) };
        let counter = self.loops[level].counter.clone();
        let shaped = match &axis.shape {
            Shape::Plain => counter,
            Shape::Reversed => self.loops[level].range.size.offset(-1).minus(&counter),
            Shape::Scaled(stride) => counter.times(stride),
            Shape::Shifted(shift) => counter.plus(shift),
            Shape::Wrapping(shift) => counter.cast(Ty::U32).plus(shift),
            Shape::Sum(outer) => self.loops[*outer].counter.plus(&counter),
            Shape::Difference(outer) => self.loops[*outer].counter.minus(&counter),
            Shape::Halved => counter.over(2),
            Shape::Modulo(divisor) => counter.offset(1).modulo(divisor),
            Shape::Product(outer) => self.loops[*outer].counter.times(&counter),
            Shape::Gathered(indices) => self.load_index(*indices, &[counter]),
            Shape::Truncated(shift) => {
                let text = format!("(unsigned char){}", counter.offset(*shift).operand());
                Index::within(text, Ty::U8, 0, 255)
            }
        };
        shaped.offset(axis.offset)
    }

    /// An axis on which trips of the loop at `level` differ, unless a hostile stride is zero.
    fn distinct_axis(&mut self, level: usize) -> Axis {
        let mut axis = Axis::plain(level);
        if self.odd() {
            axis.shape = match self.dice.arm(&[4, 2, 2, 3, 1]) {
                0 => Shape::Reversed,
                1 => Shape::Scaled(Index::literal(self.dice.between(2, 3))),
                2 => Shape::Scaled(self.symbol("inc", self.per_call(&[1, 2], &[0, -1, -2]))),
                3 => Shape::Shifted(self.symbol("off", self.per_call(&[0, 1, 4], &[-2, -1, 33]))),
                _ => Shape::Wrapping(self.wrapping_shift()),
            };
        }
        axis
    }

    fn wrapping_shift(&mut self) -> Index {
        let values = self.per_call(&[0, 1], &[-1]);
        let text = self.argument("wrap", Ty::U32, values.map(|value| value.to_string()));
        Index::exactly(text, Ty::U32, values)
    }

    /// An axis on which different iterations may meet.
    fn repeating_axis(&mut self, level: usize) -> Axis {
        let outer = self.dice.below(level.max(1));
        let pairs = when(level > 0, 1);
        let shape = match self.dice.arm(&[3 * pairs, pairs, pairs, 1, 2, 1, 4, 1]) {
            0 => Shape::Sum(outer),
            1 => Shape::Difference(outer),
            2 => Shape::Product(outer),
            3 => Shape::Halved,
            4 => Shape::Modulo(Index::literal(self.dice.pick(&[2, 3, 8, 17]))),
            5 => Shape::Modulo(self.symbol("mod", self.per_call(&[7, 41, 301], &[1, 2]))),
            6 => Shape::Gathered(self.index_array(vec![Axis::plain(level)])),
            _ => Shape::Truncated(self.dice.pick(&[0, 240])),
        };
        Axis { level: Some(level), shape, offset: 0 }
    }

    /// The enclosing loops that subscripts follow, usually in row-major order.
    fn levels(&self) -> Vec<usize> {
        let mut levels: Vec<_> = (self.repeats..self.depth()).collect();
        if self.dice.percent(30) {
            self.dice.shuffle(&mut levels);
        }
        levels
    }

    fn input_home(&mut self) -> Vec<Axis> {
        let mut levels = self.levels();
        while levels.len() > 3 || levels.len() > 1 && self.dice.percent(30) {
            levels.remove(self.dice.below(levels.len()));
        }
        if self.dice.percent(4) {
            levels.clear();
        }
        let axis = |level| match self.odd() && self.dice.percent(50) {
            true => self.repeating_axis(level),
            false => self.distinct_axis(level),
        };
        levels.into_iter().map(axis).collect()
    }

    /// A home for a written array. Leaving out an inner loop makes that one accumulate.
    pub fn output_home(&mut self, leave_out: i64) -> Vec<Axis> {
        let mut levels = self.levels();
        levels.retain(|&level| match level == self.repeats {
            true => !self.risky(),
            false => !self.dice.percent(leave_out),
        });
        let axis = |level| match self.risky() && self.dice.percent(60) {
            true => self.repeating_axis(level),
            false => self.distinct_axis(level),
        };
        levels.into_iter().map(axis).collect()
    }

    /// Near `home`: a stencil's neighbour, or now and then a transposed or fixed element.
    fn stray(&mut self, home: &[Axis]) -> Vec<Axis> {
        let mut axes = home.to_vec();
        let Some(chosen) = self.dice.any(0..axes.len()) else { return axes };
        match self.dice.arm(&[14, when(axes.len() > 1, 2), 1, 2]) {
            0 => {
                for axis in &mut axes {
                    axis.offset += self.dice.weighted(&[(2, -1), (5, 0), (2, 1)]);
                }
                axes[chosen].offset = home[chosen].offset + self.dice.pick(&[-1, -1, 1, 1, 2, -8]);
            }
            1 => axes.swap(chosen, (chosen + 1) % home.len()),
            2 => axes[chosen] = Axis { level: None, shape: Shape::Plain, offset: 1 },
            _ => {
                let shift = self.symbol("off", self.per_call(&[0, 301], &[-1, 1, 3]));
                axes[chosen].shape = self.dice.pick(&[Shape::Reversed, Shape::Shifted(shift)]);
            }
        }
        axes
    }

    fn element_for(&self, ty: Ty) -> Element {
        match self.dice.any(RECORDS.iter().filter(|record| record.fields.contains(&ty))) {
            Some(record) if self.dice.percent(8) => Element::Record(record),
            _ if self.dice.percent(10) => Element::Number(self.any_type()),
            _ => Element::Number(ty),
        }
    }

    pub fn any_type(&self) -> Ty {
        let integer = self.dice.pick(&Ty::INTEGERS);
        self.dice.weighted(&[(1, Ty::F32), (1, Ty::F64), (1, Ty::U8), (3, integer)])
    }

    /// Often, a shared array that `suits` and whose home has a meaning here.
    fn reusable(&self, chance: i64, suits: impl Fn(&Array) -> bool) -> Option<ArrayId> {
        let in_scope = |axis: &Axis| axis.level.is_none_or(|level| level < self.depth());
        let usable = |id: &ArrayId| {
            let array = &self.arrays[*id];
            array.shared && array.home.iter().all(in_scope) && suits(array)
        };
        let wanted = self.arrays.len() >= MANY_ARRAYS || self.dice.percent(chance);
        self.dice.any((0..self.arrays.len()).filter(usable)).filter(|_| wanted)
    }

    fn pointee(&self) -> Option<Place> {
        self.loops.last()?.pointee.clone().filter(|_| self.dice.percent(50))
    }

    /// Something to read, usually of type `ty`.
    pub fn source(&mut self, ty: Ty) -> Place {
        if let Some(pointee) = self.pointee() {
            return pointee;
        }
        let (nest, risky) = (Some(self.nest), self.risky());
        let conflicting = if risky { self.reusable(100, |a| a.written == nest) } else { None };
        if let Some(id) = conflicting.or_else(|| self.reusable(45, |_| true)) {
            let mut axes = self.arrays[id].home.clone();
            if risky || self.arrays[id].written != nest && self.dice.percent(60) {
                axes = self.stray(&axes);
                self.arrays[id].strayed = nest;
            }
            let subscripts = self.subscripts(&axes);
            if self.has_room(id, &subscripts) {
                return self.place(id, &subscripts);
            }
        }
        let home = self.input_home();
        let id = self.new_array(self.element_for(ty), home);
        let subscripts = self.at_home(id);
        self.place(id, &subscripts)
    }

    /// Something to write, usually of type `ty`.
    pub fn target(&mut self, ty: Ty) -> Place {
        if let Some(pointee) = self.pointee() {
            return pointee;
        }
        let (nest, risky) = (Some(self.nest), self.risky());
        let follows = |array: &Array, level| {
            array.home.iter().any(|axis| axis.level == Some(level) && axis.is_plain())
        };
        let harmless = |array: &Array| {
            array.strayed != nest && (self.repeats..self.depth()).all(|at| follows(array, at))
        };
        if let Some(id) = self.reusable(35, |array| risky || harmless(array)) {
            let mut axes = self.arrays[id].home.clone();
            if risky && self.dice.percent(50) {
                axes = self.stray(&axes);
            }
            let subscripts = self.subscripts(&axes);
            if self.has_room(id, &subscripts) {
                return self.written_place(id, &subscripts);
            }
        }
        let home = self.output_home(8);
        self.new_target(self.element_for(ty), home)
    }

    pub fn new_target(&mut self, element: Element, home: Vec<Axis>) -> Place {
        let id = self.new_array(element, home);
        let subscripts = self.at_home(id);
        self.written_place(id, &subscripts)
    }

    pub fn at_home(&mut self, id: ArrayId) -> Vec<Index> {
        self.subscripts(&self.arrays[id].home.clone())
    }

    /// A bin chosen by data or by a subscript that repeats.
    pub fn bin_home(&mut self) -> Vec<Axis> {
        vec![self.repeating_axis(self.depth() - 1)]
    }
}
