//! Stores results in the program's memory, without writing a byte that the loop did not.

use std::ptr;

/// Granules are compared in groups of this many bytes, which mostly all change or all do not.
const GROUP: usize = 256;

/// # Safety
/// The loop wrote all the bytes from `to` on.
pub unsafe fn store(to: usize, new: &[u8]) {
    // SAFETY: the caller's promise.
    unsafe {
        ptr::copy_nonoverlapping(new.as_ptr(), ptr::with_exposed_provenance_mut(to), new.len())
    }
}

/// Stores the granules in which `new` differs from `old`. Another thread may own the others.
///
/// # Safety
/// The loop wrote all of each such granule.
pub unsafe fn store_changes(to: usize, new: &[u8], old: &[u8], granule: usize) {
    // SAFETY: the caller's promise.
    let run = |offset, bytes: &[u8]| unsafe { store(to + offset, bytes) };
    match granule {
        8 => for_each_change::<8>(new, old, run),
        4 => for_each_change::<4>(new, old, run),
        2 => for_each_change::<2>(new, old, run),
        _ => for_each_change::<1>(new, old, run),
    }
}

/// Calls `run` with each stretch of changed granules and its offset. The last granule may be short.
fn for_each_change<const N: usize>(new: &[u8], old: &[u8], mut run: impl FnMut(usize, &[u8])) {
    // Everything from here to the group in hand has changed.
    let mut pending = 0;
    let whole = new.len() - new.len() % N;
    let groups = new[..whole].chunks(GROUP).zip(old[..whole].chunks(GROUP));
    for (start, (new_group, old_group)) in (0..).step_by(GROUP).zip(groups) {
        let pairs = new_group.as_chunks::<N>().0.iter().zip(old_group.as_chunks::<N>().0);
        let changed: u32 = pairs.clone().map(|(new, old)| u32::from(new != old)).sum();
        if changed as usize == pairs.len() {
            continue;
        }
        if pending < start {
            run(pending, &new[pending..start]);
        }
        pending = start + new_group.len();
        if changed > 0 {
            for (index, (new, _)) in pairs.enumerate().filter(|(_, (new, old))| new != old) {
                run(start + index * N, new);
            }
        }
    }
    let end = if new[whole..] == old[whole..] { whole } else { new.len() };
    if pending < end {
        run(pending, &new[pending..end]);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// Runs of up to 600 bytes, so that some groups change wholly and some not at all.
        #[test]
        fn exactly_the_changed_granules_are_stored(
            runs in vec((prop_oneof![1..4_usize, 1..600_usize], 0..2_u8), 0..12),
            shift in 0..4,
        ) {
            const FOREIGN: u8 = 9;
            let granule = 1_usize << shift;
            let new: Vec<u8> = runs.iter().flat_map(|&(length, byte)| vec![byte; length]).collect();
            let mut memory = vec![FOREIGN; new.len()];
            let to = memory.as_mut_ptr().expose_provenance();
            // SAFETY: all of `memory` may be written.
            unsafe { store_changes(to, &new, &vec![0; new.len()], granule) };
            for (stored, new) in memory.chunks(granule).zip(new.chunks(granule)) {
                let untouched = vec![FOREIGN; new.len()];
                prop_assert_eq!(stored, if new.contains(&1) { new } else { &untouched });
            }
        }
    }
}
