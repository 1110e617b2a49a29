//! Values that live across iterations: reductions, recurrences and last values.

use super::arrays::{Element, Place};
use super::kernel::Kernel;
use super::types::Ty;
use super::values::Value;
use crate::fuzz::dice::when;

impl Kernel<'_> {
    /// The loop that a new scalar lives across. Unless `outer`, an inner one if there is any.
    pub fn lifetime(&self, outer: bool) -> usize {
        let outermost = self.repeats.min(self.depth() - 1) + usize::from(!outer);
        self.dice.any(outermost..self.depth()).unwrap_or(self.depth() - 1)
    }

    /// Declares a scalar before the loop at `level`, and has it used afterwards.
    fn live_across(&mut self, level: usize, ty: Ty, start: &str) -> Place {
        let name = self.fresh("s");
        self.loops[level].before.push(format!("{ty} {name} = {start};"));
        self.loops[level].results.push(Value::atom(&name, ty));
        Place { text: name, ty }
    }

    /// Makes a scalar show in the output, once the loop that computed it has ended.
    pub fn consume(&mut self, value: Value) {
        if self.depth() > self.repeats || self.dice.percent(20) {
            let home = self.output_home(0);
            let place = self.new_target(Element::Number(value.ty), home);
            self.assign(&place, &value);
        } else if value.ty.is_float() {
            self.line(format!("result = result * 31 + bits({value});"));
        } else {
            self.line(format!("result = result * 31 + {value};"));
        }
    }

    fn reduction_ty(&self) -> Ty {
        if self.dice.percent(55) { self.element_ty } else { self.dice.pick(&Ty::INTEGERS) }
    }

    pub fn scalar_reduction(&mut self) {
        let ty = self.reduction_ty();
        let level = self.lifetime(!ty.is_float() || self.risky());
        let start = match self.dice.percent(60) {
            true => self.dice.pick(&["0", "1", "77"]).into(),
            false => self.scalar(ty).to_string(),
        };
        let place = self.live_across(level, ty, &start);
        if matches!(ty, Ty::I32 | Ty::I64) && self.dice.percent(50) {
            let term = self.value(ty);
            return self.tally(&place, &term, self.most_trips_from(level));
        }
        self.reduce(&place);
        if self.risky() {
            // A second operator, or a use of the running value, spoils the reduction.
            match self.dice.percent(50) {
                true => self.reduce(&place),
                false => self.expose(&place),
            }
        }
    }

    /// Into one element, one for each outer iteration, or the bins of a histogram.
    pub fn memory_reduction(&mut self) {
        let ty = self.reduction_ty();
        let home = match self.dice.arm(&[5, when(!ty.is_float() || self.risky(), 3), 1]) {
            0 => self.output_home(70),
            1 => Vec::new(),
            _ => self.bin_home(),
        };
        if matches!(ty, Ty::I32 | Ty::I64) && self.dice.percent(50) {
            let (place, term) = (self.new_target(Element::Tally(ty), home), self.value(ty));
            self.tally(&place, &term, self.most_trips_from(0));
        } else {
            let place = self.new_target(Element::Number(ty), home);
            // Any other access to the running value would spoil the reduction.
            let shared = self.risky();
            self.arrays.last_mut().expect("the target is new").shared = shared;
            self.reduce(&place);
        }
    }

    fn reduce(&mut self, place: &Place) {
        let (dice, old) = (self.dice, Value::from(place));
        let term = self.value(place.ty);
        let whole = !place.ty.is_float();
        match dice.arm(&[8, when(whole, 2), when(whole, 2), 3, 2, 1]) {
            0 => self.update(place, dice.pick(&["+", "+", "+", "-"]), &term),
            // Odd factors keep the product from reaching zero, and sparse bits from filling a mask.
            1 => self.update(place, "*", &term.infix("|", &Value::integer(1))),
            2 => {
                let bit = Value::compound(format!("1ul << {}", term.masked(6).operand()), Ty::U64);
                match dice.below(3) {
                    0 => self.update(place, "^", &term),
                    1 => self.update(place, "|", &bit),
                    _ => self.update(place, "&", &Value::atom(format!("~({bit})"), Ty::U64)),
                }
            }
            3 => {
                // Without the cast, comparing in a wider type makes the order matter.
                let term = if self.risky() { term } else { term.cast(place.ty) };
                let (name, op) = (self.fresh("t"), dice.pick(&["<", ">", "<=", ">="]));
                self.line(format!("{} {name} = {term};", term.ty));
                let term = Value::atom(name, term.ty);
                match dice.below(3) {
                    0 => self.assign(place, &term.extreme(op, &old)),
                    1 => self.assign(place, &old.extreme(op, &term)),
                    _ => self.line(format!("if ({term} {op} {old}) {old} = {term};")),
                }
            }
            4 => {
                let head = format!("if ({})", self.condition());
                self.block(&head, |this| this.update(place, "+", &term));
            }
            // With `-` this only looks like a reduction.
            _ => {
                let op = if self.risky() { "-" } else { "+" };
                self.assign(place, &self.arithmetic(&term, op, &old));
            }
        }
    }

    /// Stores the current value of a scalar, so that every intermediate one shows.
    fn expose(&mut self, scalar: &Place) {
        let place = self.target(scalar.ty);
        let (value, loaded) = (Value::from(scalar).in_kind(place.ty), self.leaf(place.ty));
        self.assign(&place, &self.arithmetic(&value, "+", &loaded));
    }

    /// A scalar that each iteration takes from the one before.
    pub fn carried_scalar(&mut self) {
        let risky = self.risky();
        if self.depth() <= self.repeats + 1 && !risky {
            return self.last_value();
        }
        let ty = self.element_ty;
        let start = if ty.is_float() { self.scalar(ty).to_string() } else { "1".into() };
        let place = self.live_across(self.lifetime(risky), ty, &start);
        let (old, value) = (Value::from(&place), self.value(ty));
        match self.dice.below(3) {
            0 => {
                self.expose(&place);
                self.assign(&place, &value);
            }
            1 => {
                let head = format!("if ({})", self.condition());
                self.block(&head, |this| this.assign(&place, &value));
                self.expose(&place);
            }
            _ => {
                let factor = if ty.is_float() { self.scalar(ty) } else { Value::integer(33) };
                let scaled = self.arithmetic(&old, "*", &factor);
                self.assign(&place, &self.arithmetic(&scaled, "+", &value));
                self.expose(&place);
            }
        }
    }

    /// A scalar that iterations overwrite, and whose last value is used after the loop.
    pub fn last_value(&mut self) {
        let (ty, level) = (self.element_ty, self.lifetime(true));
        let (place, value) = (self.live_across(level, ty, "3"), self.value(ty));
        match self.dice.arm(&[3, 2, 1]) {
            0 => {
                self.assign(&place, &value);
                self.expose(&place);
            }
            1 => {
                let condition =
                    if self.dice.percent(50) { self.rare_condition() } else { self.condition() };
                self.block(&format!("if ({condition})"), |this| this.assign(&place, &value));
            }
            _ => {
                let (at, counter) = (self.live_across(level, Ty::I64, "-1"), self.any_counter());
                let head = format!("if ({} <= {})", value.operand(), place.text);
                self.block(&head, |this| {
                    this.assign(&place, &value);
                    this.line(format!("{} = {counter};", at.text));
                });
            }
        }
    }

    pub fn most_trips_from(&self, level: usize) -> i64 {
        self.trips_from(level).into_iter().fold(1, i64::max)
    }
}
