//! What sessions ask of a device, whoever made it.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use super::reason::{Reason, Result};
pub use super::symbols::Address;
use super::symbols::{Handle, Vendor};
use super::{card, gpu};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Gpu(Vendor),
    Tenstorrent,
}

#[derive(Clone, Copy)]
pub struct Stream(pub Handle);
#[derive(Clone, Copy)]
pub struct Image(pub Handle);
#[derive(Clone, Copy)]
pub struct Kernel(pub Handle);

#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: [i64; 3],
    pub threads: i64,
}

#[expect(clippy::large_enum_variant, reason = "a process has one of each at most")]
pub enum Driver {
    Gpu(gpu::Driver),
    Card(card::Card),
}

impl Driver {
    /// `prints` says whether the first call's kernels do.
    pub fn start(kind: Kind, prints: bool) -> Result<Self> {
        match kind {
            Kind::Gpu(vendor) => gpu::Driver::start(vendor).map(Self::Gpu),
            Kind::Tenstorrent => card::Card::start(prints).map(Self::Card),
        }
    }

    /// Runs `work` with this device current on the calling thread.
    pub fn with<T>(&self, work: impl FnOnce(Current) -> Result<T>) -> Result<T> {
        match self {
            Self::Gpu(driver) => driver.with(|current| work(&current)),
            Self::Card(card) => work(card),
        }
    }

    /// Such as `cuda 0: NVIDIA H100 PCIe`.
    pub fn describe(&self) -> Result<String> {
        match self {
            Self::Gpu(driver) => driver.describe(),
            Self::Card(card) => Ok(card.describe()),
        }
    }

    /// The number in the device's `sm_`, if it is NVIDIA's.
    pub fn capability(&self) -> Result<Option<std::ffi::c_int>> {
        match self {
            Self::Gpu(driver) => driver.capability(),
            Self::Card(_) => Ok(None),
        }
    }

    /// An error that every later call would repeat.
    pub fn poison(&self) -> Option<Reason> {
        self.poisoned().get().copied()
    }

    pub fn set_poison(&self, reason: Reason) {
        self.poisoned().get_or_init(|| reason);
    }

    fn poisoned(&self) -> &std::sync::OnceLock<Reason> {
        match self {
            Self::Gpu(driver) => &driver.poison,
            Self::Card(card) => &card.poison,
        }
    }

    /// In this process.
    pub fn starts_threads(&self) -> bool {
        matches!(self, Self::Gpu(_))
    }

    /// Otherwise a launch returns what it prints.
    pub fn prints_itself(&self) -> bool {
        matches!(self, Self::Gpu(_))
    }

    /// Comes before a session whose kernels print.
    pub fn prepare_to_print(&self) -> Result<()> {
        match self {
            Self::Gpu(_) => Ok(()),
            Self::Card(card) => card.prepare_to_print(),
        }
    }
}

/// A device that is current on this thread.
pub type Current<'a> = &'a dyn Calls;

/// A stream, image or address must not be used after it has been given back. The defaults suit a
/// device whose calls return when their work is done.
pub trait Calls {
    /// How many bytes its idle buffers may be a share of.
    fn poolable_memory(&self) -> Result<usize>;

    /// # Safety
    /// `code` is whole, ends in NUL, and stays where it is until the image is unloaded.
    unsafe fn load(&self, code: &[u8]) -> Result<Image>;

    fn unload(&self, _: Image) -> Result<()> {
        Ok(())
    }

    fn kernel(&self, image: Image, name: &CStr) -> Result<Kernel>;

    /// Aligned to 256 bytes.
    fn allocate(&self, bytes: usize) -> Result<Address>;

    fn free(&self, address: Address) -> Result<()>;

    /// Directly follows the allocation.
    fn zero(&self, address: Address, bytes: usize) -> Result<()>;

    /// Returns whether it worked.
    ///
    /// # Safety
    /// The memory stays mapped until it is unpinned.
    unsafe fn pin(&self, _: *mut [u8]) -> bool {
        false
    }

    fn unpin(&self, _: *mut [u8]) -> Result<()> {
        Ok(())
    }

    fn create_stream(&self) -> Result<Stream> {
        Ok(Stream(0))
    }

    fn destroy_stream(&self, _: Stream) -> Result<()> {
        Ok(())
    }

    fn wait(&self, _: Stream) -> Result<()> {
        Ok(())
    }

    /// # Safety
    /// `from` may be read until the stream has been waited for.
    unsafe fn upload(&self, to: Address, from: *const [u8], stream: Stream) -> Result<()>;

    /// # Safety
    /// `to` may be written until the stream has been waited for.
    unsafe fn download(&self, to: *mut [u8], from: Address, stream: Stream) -> Result<()>;

    /// Returns what the host is to print for it.
    ///
    /// # Safety
    /// `arguments` are the kernel's.
    unsafe fn launch(
        &self,
        kernel: Kernel,
        grid: Grid,
        arguments: &[MaybeUninit<u8>],
        stream: Stream,
    ) -> Result<Vec<u8>>;
}
