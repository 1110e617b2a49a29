//! Decides where each array lies in one call: alone, on top of another, or partly so.

use super::arrays::{Array, ArrayId, Element, Layout};
use super::index::Span;
use super::kernel::Kernel;
use super::types::Ty;

/// One allocation, or one array at file scope.
pub struct Buffer {
    /// The widest member's, so that filling it suits them all.
    pub element: Element,
    /// The first and last byte, from where the first member points.
    pub bytes: Span,
    /// Each array that points into it, and at which byte.
    pub members: Vec<(ArrayId, i64)>,
}

impl Kernel<'_> {
    /// The buffers for one call. An array that is in none gets a null pointer.
    pub fn buffers(&self, call: usize) -> Vec<Buffer> {
        let overlap = if self.hostile[call] { self.dice.pick(&[0, 25, 60]) } else { 0 };
        let mut order: Vec<_> = (0..self.arrays.len()).collect();
        order.sort_by_key(|&id| !self.arrays[id].is_global());

        let mut buffers: Vec<Buffer> = Vec::new();
        for id in order {
            let array = &self.arrays[id];
            let Some(elements) = self.elements(id, call) else { continue };
            let size = array.element.size();
            let bytes = Span::new(elements.low * size, (elements.high + 1) * size - 1);
            // A bound or subscript that is overwritten is rare enough to deserve better odds.
            let eager = self.hostile[call] && matches!(array.element, Element::Index(_));
            let tries = !array.is_global() && self.dice.percent(if eager { 70 } else { overlap });
            let hosts = buffers.iter_mut().filter(|buffer| tries && self.admits(buffer, array));
            if !self.dice.any(hosts).is_some_and(|host| self.join(host, id, bytes)) {
                buffers.push(Buffer { element: array.element, bytes, members: vec![(id, 0)] });
            }
        }
        for buffer in &mut buffers {
            if !self.arrays[buffer.members[0].0].is_global() {
                self.pad(buffer);
            }
        }
        buffers
    }

    /// The offsets from an array's pointer that have to exist in a call, if any do.
    fn elements(&self, id: ArrayId, call: usize) -> Option<Span> {
        let array = &self.arrays[id];
        let origin = Span::new(0, 0);
        let needed = match &array.layout {
            Layout::Vla | Layout::Global => {
                Some(Span::new(0, array.dimensions(call).iter().product::<i64>() - 1))
            }
            Layout::Rows(_) => {
                let last_row = (array.dimensions(call)[0] - 1) * array.row_pitch(call);
                Some(array.offsets[call].unwrap_or(origin).hull(Span::new(last_row, last_row)))
            }
            Layout::Flat(_) => {
                let twin = array.twin.and_then(|twin| self.arrays[twin].offsets[call]);
                let spare = self.dice.percent(30).then_some(origin);
                [array.offsets[call], twin, spare].into_iter().flatten().reduce(Span::hull)
            }
        };
        needed.map(|span| span.hull(origin))
    }

    /// Whether C lets `array` overlap everything that is in `buffer`.
    fn admits(&self, buffer: &Buffer, array: &Array) -> bool {
        buffer.members.iter().all(|&(member, _)| {
            let member = &self.arrays[member];
            let read_only = array.written.is_none() && member.written.is_none();
            let exclusive = [array, member].iter().any(|a| a.apart || a.restrict && !read_only);
            // A pointer may not run from one row of a true array into the next.
            let has_rows = member.is_global() && member.reach.len() > 1;
            !exclusive && !has_rows && self.may_alias(array.element, member.element)
        })
    }

    /// Floating-point data is never seen as bytes, since a NaN's bits may differ.
    fn may_alias(&self, a: Element, b: Element) -> bool {
        match (a, b) {
            (Element::Number(a), Element::Number(b)) if !a.is_float() && !b.is_float() => {
                let allowed = a.size() == b.size() || a == Ty::U8 || b == Ty::U8;
                allowed || self.dialect.no_strict_aliasing
            }
            _ => a == b,
        }
    }

    /// Puts an array somewhere in `host`, unless that would mean growing an array at file scope.
    fn join(&self, host: &mut Buffer, id: ArrayId, bytes: Span) -> bool {
        let (dice, element) = (self.dice, self.arrays[id].element);
        let size = element.size();
        let beside = dice.pick(&host.members).1;
        let at = match dice.arm(&[6, 5, 3, 1, 1]) {
            0 => beside,
            1 => beside + size * dice.pick(&[-8, -2, -1, -1, 1, 1, 3, 16]),
            2 => dice.between(host.bytes.low - bytes.high, host.bytes.high - bytes.low),
            // Just touching, or sharing an element or two, at either end.
            3 => host.bytes.high + 1 - bytes.low - size * dice.between(0, 2),
            _ => host.bytes.low - 1 - bytes.high + size * dice.between(0, 2),
        };
        let at = at - at.rem_euclid(size);
        let grown = host.bytes.hull(Span::new(at + bytes.low, at + bytes.high));
        if self.arrays[host.members[0].0].is_global() {
            if grown != host.bytes || size > host.element.size() {
                return false;
            }
        } else if size > host.element.size() {
            host.element = element;
        }
        host.bytes = grown;
        host.members.push((id, at));
        true
    }

    /// Rounds to whole elements, and often adds a margin in which a stray store would show.
    fn pad(&self, buffer: &mut Buffer) {
        let (Span { low, high }, size) = (buffer.bytes, buffer.element.size());
        let margin = || self.dice.pick(&[0, 1, 3, 16]);
        let (first, last) = (low.div_euclid(size) - margin(), high.div_euclid(size) + margin());
        buffer.bytes = Span::new(first * size, (last + 1) * size - 1);
    }
}

impl Array {
    pub fn is_global(&self) -> bool {
        matches!(self.layout, Layout::Global)
    }

    /// The least dimensions that hold every subscript of a call, or of all calls at file scope.
    pub fn dimensions(&self, call: usize) -> Vec<i64> {
        let dimension = |spans: &[Option<Span>]| {
            let calls = if self.is_global() { spans } else { &spans[call..=call] };
            calls.iter().flatten().map(|span| span.high + 1).fold(1, i64::max)
        };
        self.reach.iter().map(|spans| dimension(spans)).collect()
    }

    /// The distance between rows that are reached through a table.
    pub fn row_pitch(&self, call: usize) -> i64 {
        match &self.layout {
            Layout::Rows(pitch) => pitch.spans[call].map_or(0, |pitch| pitch.low),
            _ => 0,
        }
    }
}
