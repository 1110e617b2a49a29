//! One device's memory. Each allocation and each variable has a window of addresses to itself, so
//! an access that strays from one never lands in another, and none is a valid address on the host.

use crate::{Fault, Status};

const WINDOW_BITS: u32 = 34;
const WINDOWS_PER_DEVICE: u64 = 1 << 22;
const WINDOW: u64 = 1 << WINDOW_BITS;
/// As a float of either size, it is too large to vanish in a sum.
pub const JUNK: u8 = 0x6b;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global = 1,
    Shared = 2,
    Local = 4,
    Constant = 8,
    Parameter = 16,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "shared" => Self::Shared,
            "local" => Self::Local,
            "const" => Self::Constant,
            "param" => Self::Parameter,
            _ => return None,
        })
    }
}

/// The spaces that an access may reach.
#[derive(Clone, Copy)]
pub struct Reach(u8);

impl Reach {
    pub const READABLE: Self = Self(u8::MAX);
    pub const WRITABLE: Self = Self(Space::Global as u8 | Space::Shared as u8 | Space::Local as u8);

    pub fn within(self, space: Space) -> Self {
        // The parameters of a call live in local memory.
        let also = if space == Space::Parameter { Space::Local as u8 } else { 0 };
        Self(self.0 & (space as u8 | also))
    }
}

struct Region {
    bytes: Vec<u8>,
    /// 0 once freed.
    size: u64,
    /// From one thread's copy to the next, and 0 if they share one.
    stride: u64,
    space: Space,
}

pub struct Memory {
    first_window: u64,
    regions: Vec<Region>,
}

impl Memory {
    pub fn new(device: usize) -> Self {
        Self { first_window: (device as u64 + 1) * WINDOWS_PER_DEVICE, regions: Vec::new() }
    }

    /// Returns the address of `size` bytes of junk. Local memory also needs [`Memory::replicate`].
    pub fn allocate(&mut self, space: Space, size: u64) -> Option<u64> {
        let index = self.regions.len() as u64;
        if size >= WINDOW / 2 || index == WINDOWS_PER_DEVICE {
            return None;
        }
        let stride = if space == Space::Local { size } else { 0 };
        self.regions.push(Region { bytes: vec![JUNK; size as usize], size, stride, space });
        Some((self.first_window + index) << WINDOW_BITS)
    }

    pub fn free(&mut self, address: u64) {
        let region = self.region_mut(address);
        (region.bytes, region.size) = (Vec::new(), 0);
    }

    /// Gives each of `threads` its own copy of a local variable.
    pub fn replicate(&mut self, address: u64, threads: usize) {
        let region = self.region_mut(address);
        region.bytes.resize(region.size as usize * threads, JUNK);
    }

    /// All of the live region that starts at `address`.
    pub fn contents(&mut self, address: u64) -> &mut [u8] {
        &mut self.region_mut(address).bytes
    }

    /// The start and size of the live global region whose window is nearest to `address`.
    pub fn nearest_global(&self, address: u64) -> Option<(u64, u64)> {
        let start = address.wrapping_add(WINDOW / 2) & !(WINDOW - 1);
        let region = self.regions.get(self.index(start))?;
        (region.space == Space::Global && region.size > 0).then_some((start, region.size))
    }

    /// The bytes of an access by a thread of the block, if all are in bounds.
    #[inline(always)]
    pub fn range(
        &mut self,
        reach: Reach,
        address: u64,
        size: u64,
        thread: usize,
    ) -> Option<&mut [u8]> {
        let index = self.index(address);
        let region = self.regions.get_mut(index)?;
        let offset = address % WINDOW;
        if offset.checked_add(size)? > region.size || reach.0 & region.space as u8 == 0 {
            return None;
        }
        let start = (offset + region.stride * thread as u64) as usize;
        region.bytes.get_mut(start..start + size as usize)
    }

    /// As [`Memory::range`], for a size that is a power of two and must divide the address.
    #[inline(always)]
    pub fn aligned(
        &mut self,
        reach: Reach,
        address: u64,
        size: u64,
        thread: usize,
    ) -> Option<&mut [u8]> {
        if address & (size - 1) != 0 {
            return None;
        }
        self.range(reach, address, size, thread)
    }

    /// Why [`Memory::aligned`] refused.
    #[cold]
    pub fn fault(&self, address: u64, size: u64, thread: usize) -> Box<Fault> {
        let start = address.wrapping_add(WINDOW / 2) & !(WINDOW - 1);
        let place = match self.regions.get(self.index(start)) {
            None => "in no allocation".into(),
            Some(Region { size: 0, .. }) => "in freed memory".into(),
            Some(Region { size, space, .. }) => {
                format!(
                    "at offset {} of {size} bytes of {space:?} memory",
                    address.wrapping_sub(start) as i64
                )
            }
        };
        let (status, kind) = match address % size {
            0 => (Status::ILLEGAL_ADDRESS, "illegal"),
            _ => (Status::MISALIGNED_ADDRESS, "misaligned"),
        };
        Fault::new(
            status,
            format!("thread {thread}: {kind} access of {size} bytes at {address:#x}, {place}"),
        )
    }

    #[inline(always)]
    fn index(&self, address: u64) -> usize {
        (address >> WINDOW_BITS).wrapping_sub(self.first_window) as usize
    }

    fn region_mut(&mut self, address: u64) -> &mut Region {
        let index = self.index(address);
        &mut self.regions[index]
    }
}
