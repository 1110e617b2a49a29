//! Lays a region's ranges out on the device, and says what is copied each way.
//!
//! Ranges that overlap share a block. Their ends cut it into parts, so that the same ranges cover
//! all of a part, and no byte is copied twice.

use std::ops;

use super::reading;
use super::reason::{Reason, Result};

pub const READ: u64 = 1;
pub const WRITTEN: u64 = 2;
pub const WHOLLY: u64 = 4;
pub const MAPPED: u64 = 8;

/// More than any device holds, and little enough that sums of sizes do not overflow.
pub const MOST_BYTES: usize = 1 << 42;
const BLOCK_ALIGNMENT: usize = 256;
const ROW_ALIGNMENT: usize = 16;
/// Larger granules are compared in pieces of this size.
const WIDEST_GRANULE: usize = 8;

/// `struct docc_range`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Range {
    pub base: usize,
    pub offset: isize,
    pub bytes: i64,
    pub flags: u64,
    pub granule: usize,
    pub rows: i64,
    pub row_stride: isize,
}

impl Range {
    pub fn is_read(&self) -> bool {
        self.flags & READ != 0
    }

    pub fn is_written(&self) -> bool {
        self.flags & WRITTEN != 0
    }

    pub fn is_wholly_written(&self) -> bool {
        self.is_written() && self.flags & WHOLLY != 0
    }

    fn is_mapped(&self) -> bool {
        self.flags & MAPPED != 0
    }

    fn is_table(&self) -> bool {
        self.row_stride != 0
    }

    pub fn row_count(&self) -> u64 {
        if self.is_table() { self.rows.max(0).unsigned_abs() } else { 1 }
    }

    fn is_empty(&self) -> bool {
        self.bytes <= 0 || self.row_count() == 0
    }

    /// The addresses behind `pointer`, unless they are absurd.
    fn behind(&self, pointer: usize) -> Option<ops::Range<usize>> {
        let bytes = usize::try_from(self.bytes).ok().filter(|&bytes| bytes <= MOST_BYTES)?;
        let start = pointer.checked_add_signed(self.offset)?;
        Some(start..start.checked_add(bytes)?)
    }
}

/// What goes back to the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    Nothing,
    Everything,
    /// The pieces of this size, a power of two, that differ from what was copied in.
    Changes {
        granule: usize,
    },
}

/// Bytes that are all treated alike: rows of the host's memory, packed `pitch` apart.
#[derive(Debug)]
pub struct Part {
    /// From the start of its block.
    pub offset: usize,
    rows: Vec<usize>,
    row_bytes: usize,
    pitch: usize,
    pub is_copied_in: bool,
    pub is_mapped: bool,
    pub store: Store,
    /// The written ranges that cover it.
    pub writers: Vec<usize>,
}

impl Part {
    /// When packed.
    pub fn size(&self) -> usize {
        (self.rows.len() - 1) * self.pitch + self.row_bytes
    }

    /// The stretches of rows within `packed`: each one's address, and its place when packed.
    pub fn pieces(
        &self,
        packed: ops::Range<usize>,
    ) -> impl Iterator<Item = (usize, ops::Range<usize>)> {
        (packed.start / self.pitch..packed.end.div_ceil(self.pitch)).filter_map(move |row| {
            let first = row * self.pitch;
            let piece = packed.start.max(first)..packed.end.min(first + self.row_bytes);
            (!piece.is_empty()).then(|| (self.rows[row] + (piece.start - first), piece))
        })
    }

    /// A row at `start`, and the ranges that cover it, with their numbers and their starts.
    fn new(offset: usize, span: ops::Range<usize>, covering: &[(usize, &Range, usize)]) -> Self {
        let any = |test: fn(&Range) -> bool| covering.iter().any(|(_, range, _)| test(range));
        let writers = || covering.iter().filter(|(_, range, _)| range.is_written());
        let store = if any(Range::is_wholly_written) {
            Store::Everything
        } else if any(Range::is_written) {
            // The largest piece that straddles no writer's granules.
            let sizes =
                writers().map(|(_, range, start)| range.granule.max(1) | (span.start - start));
            let sizes = sizes.fold(WIDEST_GRANULE, |all, size| all | size);
            Store::Changes { granule: 1 << sizes.trailing_zeros() }
        } else {
            Store::Nothing
        };
        Self {
            offset,
            rows: vec![span.start],
            row_bytes: span.len(),
            pitch: span.len(),
            is_copied_in: any(Range::is_read) || store != Store::Everything,
            is_mapped: any(Range::is_mapped),
            store,
            writers: writers().map(|&(index, ..)| index).collect(),
        }
    }
}

/// One allocation on the device.
#[derive(Debug)]
pub struct Block {
    pub size: usize,
    pub parts: Vec<Part>,
}

/// What stands for a range's base on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// The range is empty, so its own base will do.
    Unused(usize),
    /// The offset wraps around: a base may lie before its range.
    Within { block: usize, offset: usize },
}

#[derive(Debug)]
pub struct Plan {
    pub blocks: Vec<Block>,
    /// By range.
    pub bases: Vec<Base>,
}

impl Plan {
    /// # Safety
    /// The table of each range with [`MAPPED`] is readable.
    pub unsafe fn new(ranges: &[Range]) -> Result<Self> {
        let bases = ranges.iter().map(|range| Base::Unused(range.base)).collect();
        let mut plan = Self { blocks: Vec::new(), bases };
        let used = || ranges.iter().enumerate().filter(|(_, range)| !range.is_empty());

        let flat = used().filter(|(_, range)| !range.is_table());
        let spans = flat.map(|(index, range)| Some((index, range.behind(range.base)?)));
        let mut spans: Vec<_> = spans.collect::<Option<_>>().ok_or(Reason::TOO_LARGE)?;
        spans.sort_unstable_by_key(|(_, span)| span.start);
        let mut rest = &spans[..];
        while let [(_, first), ..] = rest {
            let mut end = first.end;
            let joined = rest.iter().take_while(|(_, span)| {
                let overlaps = span.start < end;
                end = end.max(span.end);
                overlaps
            });
            let (group, later) = rest.split_at(joined.count());
            plan.add_group(ranges, group);
            rest = later;
        }

        spans.retain(|&(index, _)| ranges[index].is_written());
        for (index, range) in used().filter(|(_, range)| range.is_table()) {
            // SAFETY: the caller's promise.
            let rows = unsafe { row_starts(range) }?;
            // The row and the range would be two copies on the device.
            let overlaps = |span: &ops::Range<usize>| {
                rows.iter().any(|&row| row < span.end && span.start < row + range.bytes as usize)
            };
            if spans.iter().any(|(_, span)| overlaps(span)) {
                return Err(Reason::ROWS_OVERLAP);
            }
            plan.add_table(index, range, rows);
        }
        Ok(plan)
    }

    /// `group` is sorted, and leaves no gap.
    fn add_group(&mut self, ranges: &[Range], group: &[(usize, ops::Range<usize>)]) {
        let mut cuts: Vec<_> = group.iter().flat_map(|(_, span)| [span.start, span.end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let origin = cuts[0] - cuts[0] % BLOCK_ALIGNMENT;
        let parts = cuts.array_windows().map(|&[start, end]| {
            let covering = group.iter().filter(|(_, span)| span.contains(&start));
            let covering = covering.map(|(index, span)| (*index, &ranges[*index], span.start));
            Part::new(start - origin, start..end, &covering.collect::<Vec<_>>())
        });
        for &(index, _) in group {
            let offset = ranges[index].base.wrapping_sub(origin);
            self.bases[index] = Base::Within { block: self.blocks.len(), offset };
        }
        self.blocks.push(Block { size: cuts[cuts.len() - 1] - origin, parts: parts.collect() });
    }

    fn add_table(&mut self, index: usize, range: &Range, rows: Vec<usize>) {
        let (offset, bytes) = (range.offset.cast_unsigned() % ROW_ALIGNMENT, range.bytes as usize);
        let pitch = bytes.next_multiple_of(ROW_ALIGNMENT);
        let part = Part { rows, pitch, ..Part::new(offset, 0..bytes, &[(index, range, 0)]) };
        let base = offset.wrapping_sub_signed(range.offset);
        self.bases[index] = Base::Within { block: self.blocks.len(), offset: base };
        self.blocks.push(Block { size: offset + part.size(), parts: vec![part] });
    }
}

/// Where the range starts behind each pointer of its table.
///
/// # Safety
/// As [`Plan::new`].
unsafe fn row_starts(range: &Range) -> Result<Vec<usize>> {
    let count = range.row_count() as usize;
    let widest = (range.bytes as usize).max(ROW_ALIGNMENT).max(range.row_stride.unsigned_abs());
    widest.checked_mul(count).filter(|&all| all <= MOST_BYTES).ok_or(Reason::TOO_LARGE)?;
    let mut starts = Vec::new();
    starts.try_reserve_exact(count).map_err(|_| Reason::NO_HOST_MEMORY)?;
    for row in 0..count {
        let slot = range.base.checked_add_signed(row.cast_signed() * range.row_stride);
        let slot = slot.ok_or(Reason::TOO_LARGE)?;
        let mut pointer = [0; size_of::<usize>()];
        if range.is_mapped() {
            // SAFETY: the caller's promise.
            unsafe { reading::read(slot, &mut pointer) };
        } else {
            reading::read_where_possible(slot, &mut pointer)?;
        }
        // A row that the region does not touch may have any pointer. Nothing is readable at 0.
        starts.push(range.behind(usize::from_ne_bytes(pointer)).map_or(0, |span| span.start));
    }
    Ok(starts)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn any_range() -> impl Strategy<Value = Range> {
        (1000..1400_usize, -50..50_isize, -2..120_i64, 0..16_u64, 1..25_usize).prop_map(
            |(base, offset, bytes, flags, granule)| Range {
                base,
                offset,
                bytes,
                flags,
                granule,
                ..Range::default()
            },
        )
    }

    proptest! {
        #[test]
        fn each_byte_has_one_place_and_the_treatment_of_its_ranges(ranges in vec(any_range(), 0..6)) {
            // SAFETY: there are no tables.
            let plan = unsafe { Plan::new(&ranges) }.unwrap();
            let mut places = BTreeMap::new();
            for (block, Block { size, parts }) in plan.blocks.iter().enumerate() {
                for part in parts {
                    prop_assert!(part.offset + part.size() <= *size);
                    for at in 0..part.size() {
                        let (address, _) = part.pieces(at..at + 1).next().unwrap();
                        prop_assert!(places.insert(address, (block, part, at)).is_none());
                    }
                }
            }
            let span = |range: &Range| range.behind(range.base).unwrap_or(0..0);
            for address in 900..1600 {
                let covering = || ranges.iter().zip(&plan.bases).filter(|(range, _)| span(range).contains(&address));
                let any = |test: fn(&Range) -> bool| covering().any(|(range, _)| test(range));
                prop_assert_eq!(places.contains_key(&address), any(|_| true));
                let Some(&(block, part, at)) = places.get(&address) else { continue };
                prop_assert_eq!((part.offset + at) % 256, address % 256);
                prop_assert_eq!(part.is_copied_in, any(Range::is_read) || !any(Range::is_wholly_written));
                prop_assert_eq!(part.is_mapped, any(Range::is_mapped));
                prop_assert_eq!(part.store == Store::Everything, any(Range::is_wholly_written));
                prop_assert_eq!(part.store != Store::Nothing, any(Range::is_written));
                for (range, &base) in covering() {
                    let offset = (part.offset + at).wrapping_add(range.base).wrapping_sub(address);
                    prop_assert_eq!(base, Base::Within { block, offset });
                    let starts_a_store = (address - span(range).start) % range.granule == 0;
                    if let Store::Changes { granule } = part.store && range.is_written() && starts_a_store {
                        prop_assert_eq!(at % granule, 0);
                    }
                }
            }
        }
    }

    #[test]
    fn pieces_skip_the_padding_between_rows() {
        let table = [5000_usize, 3000, 4000];
        let base = table.as_ptr().expose_provenance();
        let range =
            Range { base, offset: 4, bytes: 20, rows: 3, row_stride: 8, ..Range::default() };
        // SAFETY: the table is not claimed to be mapped.
        let plan = unsafe { Plan::new(&[range]) }.unwrap();
        let pieces: Vec<_> = plan.blocks[0].parts[0].pieces(8..70).collect();
        assert_eq!(pieces, [(5012, 8..20), (3004, 32..52), (4004, 64..70)]);
    }
}
