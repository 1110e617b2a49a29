//! Host memory through which data passes on its way to and from a device.

use std::ops::Range;
use std::ptr;

use super::driver::Current;
use super::pool::Buffer;
use super::reason::{Reason, Result};

/// Below this, the driver's own pinned buffers do as well.
const WORTH_PINNING: usize = 256 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Mapped until [`Self::free`]. Dropping one leaks it, which suits one that a failed device may
/// still be using.
pub struct Staging {
    memory: *mut [u8],
    capacity: usize,
    is_pinned: bool,
}

// SAFETY: it owns its memory, and gives access only through raw pointers.
unsafe impl Send for Staging {}
// SAFETY: as above.
unsafe impl Sync for Staging {}

impl Buffer for Staging {
    fn capacity(&self) -> usize {
        self.capacity
    }
}

impl Staging {
    pub fn new(capacity: usize) -> Result<Self> {
        // Linux aligns a mapping to huge pages if its size is a multiple of them.
        let size =
            if capacity < HUGE_PAGE { capacity } else { capacity.next_multiple_of(HUGE_PAGE) };
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new. The advice affects only speed, and children do not use it.
        let start = unsafe {
            let start = libc::mmap(ptr::null_mut(), size, access, kind, -1, 0);
            if start == libc::MAP_FAILED {
                return Err(Reason::NO_HOST_MEMORY);
            }
            libc::madvise(start, size, libc::MADV_HUGEPAGE);
            libc::madvise(start, size, libc::MADV_DONTFORK);
            start
        };
        let memory = ptr::slice_from_raw_parts_mut(start.cast(), size);
        Ok(Self { memory, capacity, is_pinned: false })
    }

    pub fn at(&self, bytes: Range<usize>) -> *mut [u8] {
        assert!(bytes.start <= bytes.end && bytes.end <= self.capacity);
        ptr::slice_from_raw_parts_mut(
            self.memory.cast::<u8>().wrapping_add(bytes.start),
            bytes.len(),
        )
    }

    /// Lets the device copy at full speed. That repays its cost from the second use on.
    pub fn pin(&mut self, current: Current) {
        if !self.is_pinned && self.capacity >= WORTH_PINNING {
            // SAFETY: `free` unpins it first.
            self.is_pinned = unsafe { current.pin(self.memory) };
        }
    }

    pub fn free(self, current: Current) -> Result<()> {
        if self.is_pinned {
            current.unpin(self.memory)?;
        }
        // SAFETY: the mapping is this buffer's.
        unsafe { libc::munmap(self.memory.cast(), self.memory.len()) };
        Ok(())
    }
}

/// The bytes of memory that the machine has.
pub fn physical_memory() -> usize {
    // SAFETY: it has no preconditions.
    let (pages, size) =
        unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    pages.saturating_mul(size).try_into().unwrap_or(usize::MAX)
}
