//! The state of a kernel under construction, which every production of the grammar extends.

use std::{array, mem};

use super::arrays::Array;
use super::index::{Index, PerCall};
use super::loops::Loop;
use super::types::Ty;
use super::values::Value;
use crate::fuzz::dice::{Dice, when};

/// The flags that a program's meaning depends on.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub wrapv: bool,
    pub no_strict_aliasing: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    Extern,
    Static,
    /// Static, small and called once with literal scalars, so that clang always inlines it.
    Inlined,
}

/// How an input reaches the kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Parameter,
    /// In a struct behind the parameter `in`.
    Field,
    Global,
}

/// A scalar input.
pub struct Argument {
    pub name: String,
    pub ty: Ty,
    pub passing: Passing,
    pub values: PerCall<String>,
}

/// Runs of loops whose tiles and vectors are exactly full, or just not.
const EDGES: [i64; 12] = [63, 64, 65, 96, 127, 128, 129, 192, 255, 256, 257, 288];

pub struct Kernel<'a> {
    pub dice: &'a Dice,
    pub dialect: Dialect,
    pub name: String,
    pub linkage: Linkage,
    /// The type of most elements.
    pub element_ty: Ty,
    /// The type of most sizes and counters.
    pub index_ty: Ty,
    /// Calls that may get odd pitches and overlapping buffers.
    pub hostile: PerCall<bool>,
    /// The chance in percent that a production which can add a dependence does.
    risk: i64,
    /// The chance in percent of an unusual loop or subscript. When zero, nests are textbook ones.
    oddity: i64,
    passing: Passing,
    size_values: [PerCall<i64>; 4],
    sizes: [Option<Index>; 4],
    pub arguments: Vec<Argument>,
    pub arrays: Vec<Array>,
    /// The enclosing loops, outermost first.
    pub loops: Vec<Loop>,
    /// How many enclosing loops merely repeat, so that new subscripts ignore their counters.
    pub repeats: usize,
    /// Numbers the nests, since a dependence between two of them constrains neither.
    pub nest: usize,
    /// The temporaries in scope.
    pub temporaries: Vec<Value>,
    /// The newest temporary has not been read yet.
    pub unread: bool,
    /// How many more statements may be compound, which bounds the time to compile.
    pub fuel: i64,
    pub lines: Vec<String>,
    names: usize,
}

impl<'a> Kernel<'a> {
    pub fn new(dice: &'a Dice, dialect: Dialect, name: String) -> Self {
        let linkage =
            dice.weighted(&[(5, Linkage::Extern), (3, Linkage::Static), (2, Linkage::Inlined)]);
        let inlined = linkage == Linkage::Inlined;
        let integer = dice.pick(&Ty::INTEGERS);
        let floats = if inlined { 6 } else { 2 };
        // The first call gives the optimised path its chance, unless it is the only call.
        let hostile = array::from_fn(|call| call > 0 || inlined && dice.percent(25));
        let by_call = hostile.map(|hostile| size_values(dice, hostile));
        Self {
            dice,
            dialect,
            name,
            linkage,
            element_ty: dice.weighted(&[(floats, Ty::F64), (floats, Ty::F32), (3, integer)]),
            index_ty: dice.weighted(&[(5, Ty::I32), (1, Ty::U32), (2, Ty::I64), (2, Ty::U64)]),
            hostile,
            risk: dice.weighted(&[(5, 0), (3, 15), (2, 35)]),
            oddity: dice.weighted(&[(3, 0), (4, 15), (3, 45)]),
            passing: dice.weighted(&[
                (8, Passing::Parameter),
                (when(!inlined, 2), Passing::Field),
                (when(!inlined, 1), Passing::Global),
            ]),
            size_values: array::from_fn(|size| by_call.map(|sizes| sizes[size])),
            sizes: Default::default(),
            arguments: Vec::new(),
            arrays: Vec::new(),
            loops: Vec::new(),
            repeats: 0,
            nest: 0,
            temporaries: Vec::new(),
            unread: false,
            fuel: if inlined { 1 } else { dice.between(1, 4) },
            lines: Vec::new(),
            names: 0,
        }
    }

    /// Whether to add something that may stand in the way of reordering.
    pub fn risky(&self) -> bool {
        self.dice.percent(self.risk)
    }

    /// Whether to spell something in an unusual way.
    pub fn odd(&self) -> bool {
        self.dice.percent(self.oddity)
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn line(&mut self, text: impl Into<String>) {
        self.lines.push(text.into());
    }

    /// The indented lines that `body` writes in a scope of its own.
    pub fn scope(&mut self, body: impl FnOnce(&mut Self)) -> Vec<String> {
        let (outer, temporaries) = (mem::take(&mut self.lines), self.temporaries.len());
        body(self);
        self.temporaries.truncate(temporaries);
        indent(mem::replace(&mut self.lines, outer))
    }

    pub fn block(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        let body = self.scope(body);
        self.line(format!("{head} {{").trim_start());
        self.lines.extend(body);
        self.line("}");
    }

    pub fn next_passing(&self) -> Passing {
        if self.dice.percent(80) { self.passing } else { Passing::Parameter }
    }

    /// How the kernel's body names an input.
    pub fn spelling(&self, name: &str, passing: Passing) -> String {
        match passing {
            Passing::Parameter => name.into(),
            Passing::Field => format!("in->{name}"),
            Passing::Global => format!("{}_{name}", self.name),
        }
    }

    /// Adds a scalar input, and returns its spelling.
    pub fn argument(&mut self, stem: &str, ty: Ty, values: PerCall<String>) -> String {
        let (name, passing) = (self.fresh(stem), self.next_passing());
        let spelling = self.spelling(&name, passing);
        self.arguments.push(Argument { name, ty, passing, values });
        spelling
    }

    /// Adds an input for use in bounds and subscripts.
    pub fn symbol(&mut self, stem: &str, values: PerCall<i64>) -> Index {
        let mut ty = self.index_ty;
        if self.odd() {
            ty = self.dice.pick(&[Ty::I32, Ty::U32, Ty::I64, Ty::U64]);
        }
        if values.iter().any(|&value| value < 0) {
            ty = ty.signed();
        }
        let text = self.argument(stem, ty, values.map(|value| value.to_string()));
        Index::exactly(text, ty, values)
    }

    /// Values from `tame`, of which a hostile call swaps some for one from `wild`.
    pub fn per_call(&self, tame: &[i64], wild: &[i64]) -> PerCall<i64> {
        let dice = self.dice;
        self.hostile.map(|hostile| dice.pick(if hostile && dice.percent(40) { wild } else { tame }))
    }

    /// An extent for a loop here that keeps the nest within `limit` iterations.
    pub fn size(&mut self, limit: i64) -> Index {
        let work = self.work();
        let fits = |size: &usize| {
            self.size_values[*size].iter().zip(work).all(|(size, work)| size * work <= limit)
        };
        // Sibling loops and later nests tend to cover the same range, as in real code.
        let usual = Some(self.depth() - self.repeats).filter(|_| self.dice.percent(80));
        let choice = usual.filter(|size| *size < self.sizes.len()).filter(fits);
        let Some(size) = choice.or_else(|| self.dice.any((0..self.sizes.len()).filter(fits)))
        else {
            return Index::literal(2);
        };
        if self.odd() && self.dice.percent(30) {
            return Index::literal(self.size_values[size][0]);
        }
        let known = self.sizes[size].take();
        let index = known.unwrap_or_else(|| self.symbol("n", self.size_values[size]));
        self.sizes[size].insert(index).clone()
    }

    pub fn depth(&self) -> usize {
        self.loops.len()
    }

    /// At most how often a statement here runs, in each call.
    pub fn work(&self) -> PerCall<i64> {
        self.trips_from(0)
    }

    /// At most how often a statement here runs in one run of the loop at `level`.
    pub fn trips_from(&self, level: usize) -> PerCall<i64> {
        array::from_fn(|call| self.loops[level..].iter().map(|each| each.trips(call)).product())
    }
}

pub fn indent(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("  {line}")).collect()
}

/// The extents for one call. The more of them are long, the shorter are the rest.
fn size_values(dice: &Dice, hostile: bool) -> [i64; 4] {
    let (long, short) = dice.weighted(&[(7, (0, 20)), (6, (0, 40)), (5, (1, 24)), (2, (2, 3))]);
    let mut sizes = array::from_fn(|position| match position < long {
        true if dice.percent(40) => dice.pick(&EDGES),
        true => dice.between(41, 300),
        false => dice.between(2, short),
    });
    dice.shuffle(&mut sizes[..3]);
    if hostile && dice.percent(25) {
        sizes[dice.below(3)] = dice.weighted(&[(5, 0), (5, 1), (1, -1), (1, -7)]);
    }
    sizes
}
