//! Moves one session's data: from the host through staging to the device, and back.

use std::sync::OnceLock;

use super::driver::{Address, Current};
use super::plan::{Base, Part, Plan, Store};
use super::reason::Result;
use super::spread::spread;
use super::staging::Staging;
use super::started::{Lease, StagingId};
use super::{commit, reading};

/// The device takes one chunk while the host gathers the next.
const CHUNK: usize = 16 << 20;
/// What needs no snapshot passes through a ring of at most this size.
const RING: usize = 4 * CHUNK;

/// A part of the plan, and where it is kept.
struct Placed {
    part: Part,
    block: usize,
    address: Address,
    /// What was copied in, if only changes are to be stored.
    snapshot: Option<StagingId>,
    result: Option<StagingId>,
    /// Whether the result is to be stored.
    is_wanted: bool,
}

struct Ring {
    staging: StagingId,
    size: usize,
    used: usize,
}

pub struct Transfers {
    bases: Vec<Base>,
    /// By block: its address, and whether it has been copied in.
    blocks: Vec<(Address, bool)>,
    parts: Vec<Placed>,
    ring: Ring,
}

impl Transfers {
    /// Takes all the memory now, so that a lack of it shows before any kernel has run.
    ///
    /// # Safety
    /// What the plan says of the program's memory is true, and later calls get the same lease.
    pub unsafe fn new(plan: Plan, lease: &mut Lease, current: Current) -> Result<Self> {
        let addresses =
            plan.blocks.iter().map(|block| Ok((lease.allocate(current, block.size)?, false)));
        let blocks: Vec<_> = addresses.collect::<Result<_>>()?;
        let mut parts = Vec::new();
        for (block, planned) in plan.blocks.into_iter().enumerate() {
            for part in planned.parts {
                let mut stage = |is_needed: bool| {
                    is_needed.then(|| lease.stage(current, part.size())).transpose()
                };
                let snapshot = stage(matches!(part.store, Store::Changes { .. }))?;
                let result = stage(part.store != Store::Nothing)?;
                let address = blocks[block].0 + part.offset as Address;
                parts.push(Placed { part, block, address, snapshot, result, is_wanted: false });
            }
        }
        let passing =
            parts.iter().filter(|placed| placed.part.is_copied_in && placed.snapshot.is_none());
        let passing: usize = passing.map(|placed| placed.part.size()).sum();
        let size = passing.min(RING);
        let ring = Ring { staging: lease.stage(current, size)?, size, used: 0 };
        if passing > 2 * RING {
            lease.pin(current, ring.staging);
        }
        Ok(Self { bases: plan.bases, blocks, parts, ring })
    }

    /// What stands for a range's base on the device.
    pub fn base(&self, range: usize) -> Address {
        match self.bases[range] {
            Base::Unused(base) => base as Address,
            Base::Within { block, offset } => self.blocks[block].0.wrapping_add(offset as Address),
        }
    }

    /// Starts to copy in a range's whole block, unless that has been done: a later copy would undo
    /// what kernels have written through another range. Returns the number of bytes.
    pub fn copy_in(&mut self, range: usize, lease: &Lease, current: Current) -> Result<usize> {
        let Base::Within { block, .. } = self.bases[range] else { return Ok(0) };
        if std::mem::replace(&mut self.blocks[block].1, true) {
            return Ok(0);
        }
        let mut bytes = 0;
        for placed in
            self.parts.iter().filter(|placed| placed.block == block && placed.part.is_copied_in)
        {
            let size = placed.part.size();
            for start in (0..size).step_by(CHUNK) {
                let length = CHUNK.min(size - start);
                let (staging, at) = match placed.snapshot {
                    Some(snapshot) => (snapshot, start),
                    None => (self.ring.staging, self.ring.reserve(length, lease, current)?),
                };
                let staging = lease.staging(staging);
                // SAFETY: the plan is true, and the device is not using this stretch. The lease
                // keeps it until the stream is idle.
                unsafe {
                    gather(&placed.part, start, length, staging, at)?;
                    let to = placed.address + start as Address;
                    current.upload(to, staging.at(at..at + length), lease.stream())?;
                }
            }
            bytes += size;
        }
        Ok(bytes)
    }

    /// Marks a range to be brought back. That waits for the close, since a later kernel may write
    /// the same bytes through another range.
    pub fn want(&mut self, range: usize) {
        for placed in self.parts.iter_mut().filter(|placed| placed.part.writers.contains(&range)) {
            placed.is_wanted = self.blocks[placed.block].1;
        }
    }

    fn wanted(&self) -> impl Iterator<Item = (&Placed, StagingId)> {
        let wanted = self.parts.iter().filter(|placed| placed.is_wanted);
        wanted.filter_map(|placed| Some((placed, placed.result?)))
    }

    /// Starts to copy the results into staging. Returns the number of bytes.
    pub fn bring_back(&self, lease: &Lease, current: Current) -> Result<usize> {
        self.wanted().try_fold(0, |bytes, (placed, result)| {
            let to = lease.staging(result).at(0..placed.part.size());
            // SAFETY: the lease keeps it until the stream is idle.
            unsafe { current.download(to, placed.address, lease.stream()) }?;
            Ok(bytes + to.len())
        })
    }

    /// # Safety
    /// The results have been brought back, and the stream is idle.
    pub unsafe fn commit(&self, lease: &Lease) {
        for (Placed { part, snapshot, .. }, result) in self.wanted() {
            let result = lease.staging(result);
            let snapshot = snapshot.map(|snapshot| lease.staging(snapshot));
            spread(part.size(), |packed| {
                for (address, piece) in part.pieces(packed) {
                    // SAFETY: nothing writes the staging now, and the plan is true.
                    unsafe {
                        let new = &*result.at(piece.clone());
                        match (part.store, snapshot) {
                            (Store::Changes { granule }, Some(old)) => {
                                commit::store_changes(address, new, &*old.at(piece), granule);
                            }
                            _ => commit::store(address, new),
                        }
                    }
                }
            });
        }
    }
}

impl Ring {
    /// The offset of `bytes` that the device is not reading.
    fn reserve(&mut self, bytes: usize, lease: &Lease, current: Current) -> Result<usize> {
        if self.used + bytes > self.size {
            current.wait(lease.stream())?;
            self.used = 0;
        }
        self.used += bytes;
        Ok(self.used - bytes)
    }
}

/// Packs `length` bytes of a part, from `start` on, into `staging` from `at` on.
///
/// # Safety
/// The part's flags are true, and nothing else uses that stretch of staging.
unsafe fn gather(
    part: &Part,
    start: usize,
    length: usize,
    staging: &Staging,
    at: usize,
) -> Result<()> {
    let failure = OnceLock::new();
    spread(length, |share| {
        for (address, piece) in part.pieces(start + share.start..start + share.end) {
            // SAFETY: the caller's promise, and no two pieces overlap.
            let to = unsafe { &mut *staging.at(piece.start - start + at..piece.end - start + at) };
            if part.is_mapped {
                // SAFETY: the caller's promise.
                unsafe { reading::read(address, to) };
            } else if let Err(reason) = reading::read_where_possible(address, to) {
                failure.get_or_init(|| reason);
                return;
            }
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}
