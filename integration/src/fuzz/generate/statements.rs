//! The shape of a kernel: its nests, and the statements and control flow inside them.

use super::index::Index;
use super::kernel::{Kernel, Linkage};
use super::loops::{Range, WORK_LIMIT};
use super::types::Ty;
use super::values::Value;
use crate::fuzz::dice::when;

impl Kernel<'_> {
    pub fn body(&mut self) {
        let dice = self.dice;
        if self.linkage == Linkage::Inlined {
            return if dice.percent(8) { self.product() } else { self.nest(1 + dice.arm(&[3, 2])) };
        }
        match dice.arm(&[11, 6, 2, 2, 1]) {
            0 => self.nest(1 + dice.arm(&[4, 8, 4, 1])),
            1 => self.product(),
            2 => self.sequence(),
            3 => self.time_steps(),
            _ => self.hand_tiled(),
        }
    }

    /// Two nests, of which the second is likely to use what the first wrote.
    fn sequence(&mut self) {
        let depth = 1 + self.dice.arm(&[2, 3]);
        for _ in 0..2 {
            self.nest += 1;
            self.nest(depth);
        }
    }

    /// A serial loop around nests that may each be parallel.
    fn time_steps(&mut self) {
        let steps = self.symbol("steps", self.per_call(&[2, 3, 4], &[0, 1]));
        self.repeat(Range::up_to(steps), |this| {
            this.repeats = 1;
            if this.dice.percent(60) {
                this.sequence();
            } else {
                this.nest(1 + this.dice.arm(&[2, 3]));
            }
            this.swap_buffers();
            this.repeats = 0;
        });
    }

    /// A loop over tiles around a loop within each, bounded by a minimum.
    fn hand_tiled(&mut self) {
        let step = match self.dice.percent(60) {
            true => Index::literal(self.dice.pick(&[4, 8, 16])),
            false => self.symbol("tile", self.per_call(&[3, 8, 32], &[1, 500])),
        };
        // The work is estimated as if each tile covered the whole range.
        let tiles = Range { step, ..Range::up_to(self.size(WORK_LIMIT.isqrt())) };
        self.repeat(tiles.clone(), |this| {
            let first = this.loops[0].counter.clone();
            let end = first.plus(&tiles.step).min(&tiles.end);
            this.repeats = 1;
            this.repeat(Range { first, end, ..Range::up_to(tiles.size) }, |this| {
                this.loop_body(this.dice.arm(&[2, 3, 1]));
            });
            this.repeats = 0;
        });
    }

    fn nest(&mut self, depth: usize) {
        let range = self.range();
        self.repeat(range, |this| this.loop_body(depth - 1));
    }

    /// The inside of a loop that has `below` more levels of loops in it.
    fn loop_body(&mut self, below: usize) {
        let dice = self.dice;
        if below == 0 {
            for _ in 0..dice.arm(&[5, 4, 1]) {
                self.statement();
            }
            return self.effect();
        }
        if self.spend(25) {
            self.statement();
        }
        if self.spend(6) {
            let head = format!("if ({})", self.condition());
            self.block(&head, |this| this.nest(below));
        } else {
            self.nest(below);
        }
        if self.spend(20) {
            self.nest(1 + dice.below(below));
        }
        if self.spend(15) {
            self.effect();
        }
    }

    /// Whether to grow the kernel, with this chance in percent while its fuel lasts.
    fn spend(&mut self, chance: i64) -> bool {
        let granted = self.fuel > 0 && self.dice.percent(chance);
        self.fuel -= i64::from(granted);
        granted
    }

    fn statement(&mut self) {
        match self.dice.arm(&[8, 6, 4, 2]) {
            0 => self.effect(),
            1 => self.temporary(),
            2 => self.jump(),
            _ => self.carried_scalar(),
        }
    }

    /// A statement whose result outlives the iteration.
    fn effect(&mut self) {
        if self.spend(25) {
            return match self.dice.arm(&[8, 2, 2, 3, 2]) {
                0 => self.branch(),
                1 => self.switch(),
                2 => self.inner_while(),
                3 => self.local_array(),
                _ => self.row_call(),
            };
        }
        let (risky, odd) = (self.risky(), self.odd());
        let moves_indices = self.loops.iter().any(|each| each.range.moving) || risky;
        let weights = [14, 7, 7, 3, 2, when(odd, 12), when(moves_indices, 8), when(risky, 2)];
        match self.dice.arm(&weights) {
            0 => {
                let place = self.target(self.element_ty);
                let value = self.value(place.ty);
                self.assign(&place, &value);
            }
            1 => {
                let place = self.target(self.element_ty);
                let value = self.value(place.ty);
                let ops = if place.ty.is_float() { 4 } else { 6 };
                let op = self.dice.pick(&["+", "+", "-", "*", "^", "|"][..ops]);
                self.update(&place, op, &value);
            }
            2 => self.scalar_reduction(),
            3 => self.memory_reduction(),
            4 => self.last_value(),
            5 => self.cursor(),
            6 => self.store_index(),
            _ => {
                let value = self.leaf(self.index_ty);
                self.line(format!("observe({value});"));
            }
        }
    }

    fn temporary(&mut self) {
        let ty = if self.dice.percent(85) { self.element_ty } else { self.any_type() };
        let (value, name) = (self.value(ty), self.fresh("t"));
        self.line(format!("{ty} {name} = {value};"));
        self.temporaries.push(Value::atom(name, ty));
        self.unread = true;
    }

    fn branch(&mut self) {
        let head = format!("if ({})", self.condition());
        self.block(&head, Self::effect);
        if self.dice.percent(50) {
            self.block("else", Self::effect);
        }
    }

    fn switch(&mut self) {
        let selector = match self.dice.percent(50) {
            true => self.leaf(self.index_ty).masked(2).to_string(),
            false => format!("{} % 4", self.any_counter()),
        };
        self.block(&format!("switch ({selector})"), |this| {
            for label in
                [["case 0:", "case 2:"], ["case 1: case 3:", "default:"]][this.dice.below(2)]
            {
                this.block(label, Self::effect);
                if this.dice.percent(75) {
                    this.line("break;");
                }
            }
        });
    }

    /// Skips the rest of an iteration, of a loop, or of several.
    fn jump(&mut self) {
        let innermost = self.depth() - 1;
        // Leaving the outer loop early makes its iterations depend on each other.
        let outermost = if self.risky() { 0 } else { self.repeats + 1 };
        let can_continue = self.loops[innermost].can_continue;
        let line = match self.dice.any(outermost..self.depth()) {
            Some(level) if !can_continue || self.dice.percent(60) => {
                let condition = self.rare_condition();
                if level == innermost && self.dice.percent(70) {
                    format!("if ({condition}) break;")
                } else {
                    let label = self.fresh("out");
                    let label = self.loops[level].exit.get_or_insert(label);
                    format!("if ({condition}) goto {label};")
                }
            }
            _ if can_continue => format!("if ({}) continue;", self.condition()),
            _ => return self.temporary(),
        };
        self.line(line);
    }

    /// A loop whose trip count depends on data.
    fn inner_while(&mut self) {
        let (start, rest, count) = (self.leaf(self.index_ty), self.fresh("w"), self.fresh("t"));
        self.line(format!("unsigned {rest} = {};", start.masked(10)));
        self.line(format!("int {count} = 0;"));
        let (test, step) = match self.dice.below(3) {
            0 => (rest.clone(), format!("{rest} &= {rest} - 1;")),
            1 => (format!("{rest} > 2"), format!("{rest} /= 3;")),
            _ => (
                format!("{rest} > 1 && {count} < 12"),
                format!("{rest} = {rest} & 1 ? 3 * {rest} + 1 : {rest} / 2;"),
            ),
        };
        self.block(&format!("while ({test})"), |this| {
            this.line(step);
            this.line(format!("{count}++;"));
        });
        let place = self.target(self.element_ty);
        self.update(&place, "+", &Value::atom(count, Ty::I32).within(4));
    }
}
