//! One call of a region on a device, and what it adds to the profile.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use super::choice::Estimate;
use super::driver::{Address, Current, Grid};
use super::modules::Module;
use super::plan::{MOST_BYTES, Plan, Range};
use super::reason::{Reason, Result};
use super::started::{Device, Lease};
use super::transfer::Transfers;
use crate::message::{flush_stdout, write_stdout};
use crate::profile::{Usage, now};
use crate::{signals, trace};

pub struct Session {
    lease: Lease,
    module: &'static Module,
    transfers: Transfers,
    /// Its kernels write to standard output themselves.
    prints: bool,
    /// What others leave to the host, which holds it until the commit.
    printed: Vec<u8>,
    /// Kernels and copies are then waited for in turn, so that each gets its own time.
    is_timed: bool,
    has_results: bool,
    usage: Usage,
}

impl Session {
    /// # Safety
    /// `ranges` are true of the program's memory for as long as the session.
    pub unsafe fn open(
        device: &'static Device,
        module: &'static Module,
        ranges: &[Range],
        estimate: &Estimate,
        is_timed: bool,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let plan = unsafe { Plan::new(ranges) }?;
        device.driver().with(|current| {
            let mut lease = Lease::new(device, current)?;
            // SAFETY: the caller's promise, and the two stay together.
            let transfers = unsafe { Transfers::new(plan, &mut lease, current) }?;
            let (prints, usage) =
                (estimate.prints() && device.driver().prints_itself(), Usage::default());
            Ok(Self {
                lease,
                module,
                transfers,
                prints,
                printed: Vec::new(),
                is_timed,
                has_results: false,
                usage,
            })
        })
    }

    pub fn device_name(&self) -> &'static str {
        self.lease.device().name()
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub fn may_have_printed(&self) -> bool {
        self.prints && self.usage.launches > 0
    }

    pub fn copy_in(&mut self, range: usize) -> Result<Address> {
        self.usage.bytes_in += self.transfer("to", |session, current| {
            session.transfers.copy_in(range, &session.lease, current)
        })?;
        Ok(self.transfers.base(range))
    }

    pub fn scratch(&mut self, bytes: i64) -> Result<Address> {
        let bytes = usize::try_from(bytes).ok().filter(|&bytes| bytes <= MOST_BYTES);
        let bytes = bytes.ok_or(Reason::TOO_LARGE)?.max(1);
        self.lease.device().driver().with(|current| {
            let address = self.lease.allocate(current, bytes)?;
            current.zero(address, bytes)?;
            Ok(address)
        })
    }

    /// # Safety
    /// `arguments` are the kernel's.
    pub unsafe fn launch(
        &mut self,
        name: &CStr,
        grid: Grid,
        arguments: &[MaybeUninit<u8>],
    ) -> Result<()> {
        if self.prints {
            flush_stdout();
        }
        let begun = now();
        let (device, module, stream) = (self.lease.device(), self.module, self.lease.stream());
        device.driver().with(|current| {
            let mut launch = |kernel| {
                let begun = now();
                // SAFETY: the caller's promise.
                self.printed.extend(unsafe { current.launch(kernel, grid, arguments, stream) }?);
                self.usage.launches += 1;
                self.usage.kernel_nanoseconds += now() - begun;
                Ok(())
            };
            match module.known_kernel(name) {
                Some(kernel) => launch(kernel),
                // A kernel's first launch may start a thread, such as the one that prints for it.
                None => {
                    let mut first =
                        || launch(device.retrying(current, || module.find_kernel(current, name))?);
                    if device.driver().starts_threads() { signals::blocked(first) } else { first() }
                }
            }
        })?;
        if self.prints {
            // The device's buffer for printing is small, and a wait empties it.
            self.wait()?;
            flush_stdout();
        } else if trace::is_on() {
            self.wait()?;
        }
        // A card's program has its text for a name.
        trace::note("kernel", begun, || name.to_string_lossy().lines().take(1).collect());
        Ok(())
    }

    /// Waits for the kernels.
    pub fn wait(&mut self) -> Result<()> {
        let begun = now();
        self.lease.device().driver().with(|current| current.wait(self.lease.stream()))?;
        self.usage.kernel_nanoseconds += now() - begun;
        Ok(())
    }

    /// # Safety
    /// `to` may be written.
    pub unsafe fn fetch(&mut self, to: *mut [u8], from: Address) -> Result<()> {
        self.usage.bytes_out += self.transfer("from", |session, current| {
            if !to.is_empty() {
                // SAFETY: the caller's promise, and the wait follows.
                unsafe { current.download(to, from, session.lease.stream()) }?;
            }
            current.wait(session.lease.stream())?;
            Ok(to.len())
        })?;
        Ok(())
    }

    pub fn copy_out(&mut self, range: usize) {
        self.transfers.want(range);
    }

    /// Waits for the kernels, and for their results to reach staging.
    pub fn bring_back(&mut self) -> Result<()> {
        self.usage.bytes_out += self.transfer("from", |session, current| {
            let bytes = session.transfers.bring_back(&session.lease, current)?;
            current.wait(session.lease.stream())?;
            Ok(bytes)
        })?;
        self.has_results = true;
        Ok(())
    }

    /// Directly follows [`Self::bring_back`].
    pub fn commit(&mut self) {
        assert!(self.has_results);
        let begun = now();
        // SAFETY: just checked.
        unsafe { self.transfers.commit(&self.lease) };
        write_stdout(&self.printed);
        self.usage.transfer_nanoseconds += now() - begun;
    }

    /// Runs `copy`, which returns how many bytes it moves.
    fn transfer(
        &mut self,
        direction: &str,
        copy: impl FnOnce(&mut Self, Current) -> Result<usize>,
    ) -> Result<u64> {
        if self.is_timed && self.usage.launches > 0 {
            self.wait()?;
        }
        let begun = now();
        let bytes = self.lease.device().driver().with(|current| {
            let bytes = copy(self, current)?;
            if self.is_timed {
                current.wait(self.lease.stream())?;
            }
            Ok(bytes)
        })?;
        self.usage.transfer_nanoseconds += now() - begun;
        if bytes > 0 {
            trace::note("transfer", begun, || format!("{bytes} bytes {direction} the device"));
        }
        Ok(bytes as u64)
    }
}
