//! Runs programs on the stand-ins for the GPU drivers, and reads what they counted.
//!
//! ```no_run
//! # use docc_integration::{Run, standins::{StandIn, Vendor}};
//! # fn example(run: Run) -> anyhow::Result<()> {
//! let (output, counts) = StandIn::new(Vendor::Cuda)?.fail("cuMemAlloc", 2, 2).output(run)?;
//! # Ok(()) }
//! ```

mod races;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::{NamedTempFile, TempDir};

use crate::{Output, Run, layout};
pub use races::{Allocation, Launch, Parameter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Cuda,
    Rocm,
}

impl Vendor {
    /// The name that programs load.
    pub fn library(self) -> &'static str {
        match self {
            Self::Cuda => "libcuda.so.1",
            Self::Rocm => "libamdhip64.so.6",
        }
    }

    fn stand_in(self) -> PathBuf {
        layout::release_dir().join(match self {
            Self::Cuda => "libdocc_standin_cuda.so",
            Self::Rocm => "libdocc_standin_hip.so",
        })
    }
}

/// A machine with one healthy device, until its methods say otherwise.
#[derive(Debug)]
pub struct StandIn {
    folder: TempDir,
    variables: BTreeMap<&'static str, String>,
}

impl StandIn {
    pub fn new(vendor: Vendor) -> Result<Self> {
        let built = vendor.stand_in();
        ensure!(built.exists(), "no {}: run `cargo build --release --workspace`", built.display());
        let folder = TempDir::with_prefix("docc-standin-")?;
        symlink(built, folder.path().join(vendor.library()))?;
        Ok(Self { folder, variables: BTreeMap::new() })
    }

    /// What to put on `LD_LIBRARY_PATH`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Makes the `nth` call of `function`, counting from 1, return `code`. The code of a kernel's
    /// fault, such as 700 or 719, also poisons the device.
    pub fn fail(self, function: &str, nth: u64, code: u32) -> Self {
        self.add_failure(&format!("{function}:{nth}:{code},"))
    }

    /// As [`StandIn::fail`], for that call and all after it.
    pub fn fail_from(self, function: &str, nth: u64, code: u32) -> Self {
        self.add_failure(&format!("{function}:{nth}+:{code},"))
    }

    pub fn devices(self, count: usize) -> Self {
        self.with("DOCC_STANDIN_DEVICES", count)
    }

    pub fn memory(self, bytes: u64) -> Self {
        self.with("DOCC_STANDIN_MEMORY", bytes)
    }

    /// What the driver reports. It changes nothing else.
    pub fn driver_version(self, version: i32) -> Self {
        self.with("DOCC_STANDIN_DRIVER_VERSION", version)
    }

    /// 78 for PTX 7.8. Anything newer gives error 222.
    pub fn newest_ptx(self, version: u32) -> Self {
        self.with("DOCC_STANDIN_NEWEST_PTX", version)
    }

    /// 90 for sm_90.
    pub fn capability(self, capability: u32) -> Self {
        self.with("DOCC_STANDIN_CAPABILITY", capability)
    }

    /// The AMD device's, such as `gfx942`.
    pub fn architecture(self, name: &str) -> Self {
        self.with("DOCC_STANDIN_ARCHITECTURE", name)
    }

    /// Points a run at this machine, which must outlive it.
    pub fn attach(&self, run: Run) -> Run {
        let run = run.env("LD_LIBRARY_PATH", self.folder());
        self.variables.iter().fold(run, |run, (name, value)| run.env(name, value))
    }

    /// Runs a program on this machine. One that does not reach `exit` has no counts.
    pub fn output(&self, run: Run) -> Result<(Output, Counts)> {
        let file = NamedTempFile::new_in(self.folder())?;
        let output = self.attach(run).env("DOCC_STANDIN_COUNTS", file.path()).output()?;
        Ok((output, Counts::parse(&fs::read_to_string(file.path())?)?))
    }

    /// Runs a program on this machine, and gives the first launch of each kernel, in order.
    pub fn launches(&self, run: Run) -> Result<(Output, Vec<Launch>)> {
        let folder = TempDir::new_in(self.folder())?;
        let output = self.attach(run).env("DOCC_STANDIN_LAUNCHES", folder.path()).output()?;
        Ok((output, races::read_launches(folder.path())?))
    }

    fn add_failure(mut self, failure: &str) -> Self {
        self.variables.entry("DOCC_STANDIN_FAIL").or_default().push_str(failure);
        self
    }

    fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.variables.insert(name, value.to_string());
        self
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub calls: u64,
    pub bytes: u64,
}

/// What a program asked of the driver. Only `calls` includes what the driver refused.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub to_device: Traffic,
    pub to_host: Traffic,
    pub within_device: Traffic,
    pub allocations: Traffic,
    pub frees: u64,
    pub launches: u64,
    pub injected_faults: u64,
    /// Launches by the kernel's name.
    pub kernels: BTreeMap<String, u64>,
    /// Launches by the device's number.
    pub devices: BTreeMap<usize, u64>,
    /// By the function's name, without any `_v2`.
    pub calls: BTreeMap<String, u64>,
}

impl Counts {
    /// Reads a file that `DOCC_STANDIN_COUNTS` named.
    pub fn parse(text: &str) -> Result<Self> {
        let mut counts = Self::default();
        for line in text.lines() {
            let unknown = || format!("`{line}` is no count");
            let (amount, name) = line.split_once(' ').with_context(unknown)?;
            *counts.named(name).with_context(unknown)? += amount.parse::<u64>()?;
        }
        Ok(counts)
    }

    fn named(&mut self, name: &str) -> Option<&mut u64> {
        Some(match name {
            "copies to device" => &mut self.to_device.calls,
            "bytes to device" => &mut self.to_device.bytes,
            "copies to host" => &mut self.to_host.calls,
            "bytes to host" => &mut self.to_host.bytes,
            "copies within device" => &mut self.within_device.calls,
            "bytes within device" => &mut self.within_device.bytes,
            "allocations" => &mut self.allocations.calls,
            "allocated bytes" => &mut self.allocations.bytes,
            "frees" => &mut self.frees,
            "launches" => &mut self.launches,
            "injected faults" => &mut self.injected_faults,
            _ => match name.split_once(' ')? {
                ("kernel", kernel) => self.kernels.entry(kernel.into()).or_default(),
                ("device", device) => self.devices.entry(device.parse().ok()?).or_default(),
                ("call", function) => self.calls.entry(function.into()).or_default(),
                _ => return None,
            },
        })
    }
}
