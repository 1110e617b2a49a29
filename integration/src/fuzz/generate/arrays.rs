//! Arrays: their layouts, and a record of which elements each call may touch.

use std::array;

use super::index::{CALLS, Index, Span, Spans, include};
use super::kernel::{Kernel, Linkage, Passing};
use super::subscripts::Axis;
use super::types::Ty;
use crate::fuzz::dice::when;

/// Elements in one array, roughly at most.
const VOLUME_LIMIT: i64 = 400_000;

/// A struct of the prelude, with fields `x`, `y` and `z`.
#[derive(PartialEq, Eq)]
pub struct Record {
    pub name: &'static str,
    pub size: i64,
    pub fields: [Ty; 3],
}

pub const FIELDS: [&str; 3] = ["x", "y", "z"];

pub const RECORDS: [Record; 3] = [
    Record { name: "struct point", size: 12, fields: [Ty::F32; 3] },
    Record { name: "struct particle", size: 16, fields: [Ty::F64, Ty::I32, Ty::U8] },
    Record { name: "struct cell", size: 24, fields: [Ty::I16, Ty::U64, Ty::F32] },
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Number(Ty),
    Record(&'static Record),
    /// Always within `INDEX_MASK`, whatever is stored, so that it can be a bound or a subscript.
    Index(Ty),
    /// Starts within `TALLY_BITS` and has one writer, so that a signed sum cannot overflow.
    Tally(Ty),
}

impl Element {
    pub const INDEX_MASK: i64 = 31;
    pub const TALLY_BITS: u32 = 10;

    pub fn name(self) -> String {
        match self {
            Self::Number(ty) | Self::Index(ty) | Self::Tally(ty) => ty.to_string(),
            Self::Record(record) => record.name.into(),
        }
    }

    pub fn size(self) -> i64 {
        match self {
            Self::Number(ty) | Self::Index(ty) | Self::Tally(ty) => ty.size(),
            Self::Record(record) => record.size,
        }
    }
}

pub enum Layout {
    /// `a[i * pitch + j]`, with one pitch for each subscript after the first.
    Flat(Vec<Index>),
    /// `a[i][j]` through a table of pointers that are this far apart.
    Rows(Index),
    /// `a[i][j]` on a variably modified parameter.
    Vla,
    /// `a[i][j]` on an array at file scope.
    Global,
}

pub type ArrayId = usize;

pub struct Array {
    pub name: String,
    pub spelling: String,
    pub element: Element,
    pub layout: Layout,
    pub passing: Passing,
    /// Overlaps nothing that is written, nor anything at all if it is written itself.
    pub restrict: bool,
    /// Overlaps nothing, though the compiler is not told so.
    pub apart: bool,
    /// Whether other statements may pick it.
    pub shared: bool,
    /// Its usual subscripts. While all accesses in a nest use them, iterations stay independent.
    pub home: Vec<Axis>,
    /// The last nest that wrote it.
    pub written: Option<usize>,
    /// The last nest that read it away from home.
    pub strayed: Option<usize>,
    /// The array it swaps places with.
    pub twin: Option<ArrayId>,
    /// The values of each subscript.
    pub reach: Vec<Spans>,
    /// The offsets from the pointer, in elements, when there are pitches.
    pub offsets: Spans,
}

/// An lvalue.
#[derive(Clone)]
pub struct Place {
    pub text: String,
    pub ty: Ty,
}

impl Kernel<'_> {
    /// A new array that other statements may use, laid out to suit `home` as evaluated here.
    pub fn new_array(&mut self, element: Element, mut home: Vec<Axis>) -> ArrayId {
        let mut subscripts = self.subscripts(&home);
        let mut reach: Vec<_> = subscripts.iter().map(|subscript| subscript.spans).collect();
        while volume(&reach) > VOLUME_LIMIT {
            home.remove(0);
            subscripts.remove(0);
            reach.remove(0);
        }
        let rank = home.len();
        let small = rank >= 1 && fixed_volume(&reach) <= VOLUME_LIMIT / 4;
        let weights = [14, when(rank == 2, 1), when(rank >= 2, 5), when(small, 2)];
        let layout = match self.dice.arm(&weights) {
            0 => Layout::Flat((1..rank).map(|d| self.pitch(&home[d], &subscripts[d])).collect()),
            1 => Layout::Rows(Index::exactly("", Ty::I64, self.pitch_values(&subscripts[1]))),
            2 => Layout::Vla,
            _ => Layout::Global,
        };
        self.add_array(element, layout, home)
    }

    /// A new flat array for one statement's use through [`Self::address`].
    pub fn private_array(&mut self, element: Element) -> ArrayId {
        let id = self.add_array(element, Layout::Flat(Vec::new()), Vec::new());
        self.arrays[id].shared = false;
        self.arrays[id].written = Some(self.nest);
        id
    }

    /// A new array of values that serve as bounds or subscripts.
    pub fn index_array(&mut self, home: Vec<Axis>) -> ArrayId {
        // One type for most of a kernel's, so that they can overlap.
        let ty = if self.dice.percent(85) { self.index_ty } else { self.dice.pick(&Ty::INTEGERS) };
        self.add_array(Element::Index(ty), Layout::Flat(Vec::new()), home)
    }

    fn add_array(&mut self, element: Element, layout: Layout, home: Vec<Axis>) -> ArrayId {
        let name = self.fresh("a");
        let passing = match layout {
            Layout::Global => Passing::Global,
            Layout::Vla => Passing::Parameter,
            _ => self.next_passing(),
        };
        let plain_parameter = passing == Passing::Parameter && !matches!(layout, Layout::Rows(_));
        let chance = if self.linkage == Linkage::Inlined { 40 } else { 20 };
        let private = matches!(element, Element::Tally(_));
        self.arrays.push(Array {
            spelling: self.spelling(&name, passing),
            name,
            element,
            layout,
            passing,
            restrict: plain_parameter && self.dice.percent(chance),
            apart: private,
            shared: matches!(element, Element::Number(_) | Element::Record(_)),
            reach: vec![[None; CALLS]; home.len()],
            home,
            written: None,
            strayed: None,
            twin: None,
            offsets: [None; CALLS],
        });
        self.arrays.len() - 1
    }

    /// The size of the loop that runs along the row, as in `a[i * n + j]`, or a new input.
    fn pitch(&mut self, axis: &Axis, column: &Index) -> Index {
        match axis.level() {
            Some(level) if self.dice.percent(if axis.is_plain() { 55 } else { 10 }) => {
                self.loops[level].range.size.clone()
            }
            _ => self.symbol("ld", self.pitch_values(column)),
        }
    }

    /// Room for `column`, but in a hostile call sometimes less, so that rows run into each other.
    pub fn pitch_values(&self, column: &Index) -> [i64; CALLS] {
        let dice = self.dice;
        array::from_fn(|call| {
            let row = column.spans[call].map_or(1, |span| span.high.max(0) + 1);
            if self.hostile[call] && dice.percent(20) {
                dice.pick(&[row - 1, row - 1, row - 2, row / 2, 1, 0, -row])
            } else {
                row + dice.pick(&[0, 0, 1, 2, 2, 5])
            }
        })
    }

    /// Whether the array stays small enough if it is also accessed at `subscripts`.
    pub fn has_room(&self, id: ArrayId, subscripts: &[Index]) -> bool {
        let array = &self.arrays[id];
        let mut reach = array.reach.clone();
        for (reach, subscript) in reach.iter_mut().zip(subscripts) {
            include(reach, &subscript.spans);
        }
        let needed = match (&array.layout, array.offset(subscripts)) {
            (_, Some(offset)) => volume(&[offset.spans]),
            (Layout::Global, _) => fixed_volume(&reach),
            _ => volume(&reach),
        };
        needed <= 2 * VOLUME_LIMIT
    }

    /// The element at `subscripts`, or one of its fields. The driver will make sure that it exists.
    pub fn place(&mut self, id: ArrayId, subscripts: &[Index]) -> Place {
        let array = &mut self.arrays[id];
        let mut subscripts = subscripts.to_vec();
        let unsigned = match array.layout {
            Layout::Flat(_) => 0,
            Layout::Rows(_) => 1,
            Layout::Vla | Layout::Global => subscripts.len(),
        };
        for subscript in subscripts.iter_mut().take(unsigned) {
            *subscript = subscript.offset(-subscript.hull().low.min(0));
        }
        for (reach, subscript) in array.reach.iter_mut().zip(&subscripts) {
            include(reach, &subscript.spans);
        }
        let offset = array.offset(&subscripts);
        if let Some(offset) = &offset {
            include(&mut array.offsets, &offset.spans);
        }

        let mut text = array.spelling.clone();
        match (&array.layout, offset) {
            (Layout::Flat(_), Some(offset)) => text += &format!("[{offset}]"),
            _ => text.extend(subscripts.iter().map(|subscript| format!("[{subscript}]"))),
        }
        match array.element {
            Element::Number(ty) | Element::Index(ty) | Element::Tally(ty) => Place { text, ty },
            Element::Record(record) => {
                let field = self.dice.below(FIELDS.len());
                Place { text: format!("{text}.{}", FIELDS[field]), ty: record.fields[field] }
            }
        }
    }

    /// As [`Self::place`], for a store.
    pub fn written_place(&mut self, id: ArrayId, subscripts: &[Index]) -> Place {
        self.arrays[id].written = Some(self.nest);
        self.place(id, subscripts)
    }

    /// Reads an array made by [`Self::index_array`].
    pub fn load_index(&mut self, id: ArrayId, subscripts: &[Index]) -> Index {
        let place = self.place(id, subscripts);
        Index::within(place.text, place.ty, 0, Element::INDEX_MASK)
    }

    /// A pointer to the element at `offset` of a flat array.
    pub fn address(&mut self, id: ArrayId, offset: &Index) -> String {
        let array = &mut self.arrays[id];
        include(&mut array.offsets, &offset.spans);
        match offset.is(0) {
            true => array.spelling.clone(),
            false => format!("{} + {}", array.spelling, offset.operand()),
        }
    }
}

impl Array {
    /// The distance from the pointer, for the layouts that have pitches.
    fn offset(&self, subscripts: &[Index]) -> Option<Index> {
        let pitches = match &self.layout {
            Layout::Flat(pitches) => &pitches[..],
            Layout::Rows(pitch) => std::slice::from_ref(pitch),
            Layout::Vla | Layout::Global => return None,
        };
        let Some((first, rest)) = subscripts.split_first() else { return Some(Index::literal(0)) };
        let steps = pitches.iter().zip(rest);
        Some(steps.fold(first.clone(), |row, (pitch, column)| row.times(pitch).plus(column)))
    }
}

/// The most elements that one call needs for subscripts with these values.
fn volume(reach: &[Spans]) -> i64 {
    let count = |span: Option<Span>| span.map_or(1, |span| span.hull(Span::new(0, 0)).count());
    let in_call = |call| reach.iter().map(|spans: &Spans| count(spans[call])).product();
    (0..CALLS).map(in_call).fold(1, i64::max)
}

/// As [`volume`], for an array that keeps one shape through all calls.
fn fixed_volume(reach: &[Spans]) -> i64 {
    reach.iter().map(|spans| volume(&[*spans])).product()
}
