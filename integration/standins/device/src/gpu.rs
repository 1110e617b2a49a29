//! One device: its allocations, modules and queue of work.
//!
//! Queued work runs only when something waits for it, so a missing wait gives stale results. All
//! streams share the one queue.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::process;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::memory::{Memory, Reach, Space};
use crate::module::{self, Kernel};
use crate::report::{self, Counts};
use crate::{Arguments, Shape, Status, Toolchain, execute, fatal, settings};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    Now,
    /// On the stream with this handle.
    Queued(usize),
}

enum Work {
    Launch { kernel: usize, shape: Shape, arguments: Vec<Vec<u8>> },
    ToDevice { to: u64, from: usize, size: usize },
    ToHost { to: usize, from: u64, size: usize },
    Within { to: u64, from: u64, size: usize },
    Fill { to: u64, byte: u8, size: usize },
}

struct Loaded {
    kernels: Vec<usize>,
    variables: Vec<u64>,
}

pub struct Gpu {
    index: usize,
    memory: Memory,
    allocations: BTreeMap<u64, u64>,
    modules: BTreeMap<usize, Loaded>,
    kernels: BTreeMap<usize, Kernel>,
    recorded: BTreeSet<usize>,
    streams: BTreeSet<usize>,
    queue: VecDeque<Work>,
    pub(crate) pinned: Vec<Range<usize>>,
    pub(crate) poison: Option<Status>,
    pub(crate) counts: Counts,
}

/// No two objects get the same handle, and none gets one of the special streams'.
fn new_handle() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

impl Gpu {
    pub(crate) fn new(index: usize) -> Self {
        Self {
            index,
            memory: Memory::new(index),
            allocations: BTreeMap::new(),
            modules: BTreeMap::new(),
            kernels: BTreeMap::new(),
            recorded: BTreeSet::new(),
            streams: BTreeSet::new(),
            queue: VecDeque::new(),
            pinned: Vec::new(),
            poison: None,
            counts: Counts::default(),
        }
    }

    /// Destroys all that is on the device.
    pub fn reset(&mut self) {
        let variables = self.modules.values().flat_map(|module| &module.variables);
        self.allocations.keys().chain(variables).for_each(|&address| self.memory.free(address));
        self.allocations.clear();
        self.modules.clear();
        self.kernels.clear();
        self.streams.clear();
        self.queue.clear();
    }

    pub fn free_memory(&self) -> u64 {
        settings().memory - self.allocations.values().sum::<u64>()
    }

    pub fn allocate(&mut self, size: u64) -> Result<u64, Status> {
        let address =
            (size <= self.free_memory()).then(|| self.memory.allocate(Space::Global, size));
        let address = address.flatten().ok_or(Status::OUT_OF_MEMORY)?;
        self.allocations.insert(address, size);
        self.counts.add("allocations", 1);
        self.counts.add("allocated bytes", size);
        Ok(address)
    }

    pub fn free(&mut self, address: u64) -> Result<(), Status> {
        self.wait(0)?;
        let unknown = || Status::INVALID_VALUE.because(format!("{address:#x} is no allocation"));
        self.allocations.remove(&address).ok_or_else(unknown)?;
        self.memory.free(address);
        self.counts.add("frees", 1);
        Ok(())
    }

    pub fn create_stream(&mut self) -> usize {
        let stream = new_handle();
        self.streams.insert(stream);
        stream
    }

    pub fn destroy_stream(&mut self, stream: usize) -> Result<(), Status> {
        self.streams.remove(&stream).then_some(()).ok_or(Status::INVALID_HANDLE)
    }

    pub fn load(&mut self, ptx: &str, toolchain: Toolchain) -> Result<usize, Status> {
        let loaded = module::load(ptx, toolchain, &mut self.memory);
        let module = loaded.unwrap_or_else(|error| fatal(error));
        module.kernels.iter().try_for_each(|kernel| self.check_resources(kernel))?;
        let kernels: Vec<_> = module.kernels.iter().map(|_| new_handle()).collect();
        self.kernels.extend(kernels.iter().copied().zip(module.kernels));
        let handle = new_handle();
        self.modules.insert(handle, Loaded { kernels, variables: module.variables });
        Ok(handle)
    }

    fn check_resources(&mut self, kernel: &Kernel) -> Result<(), Status> {
        let program = &kernel.program;
        for (kind, variables, limit) in
            [("shared", &program.shared, 48 << 10), ("local", &program.local, 512 << 10)]
        {
            let size: usize = variables.iter().map(|&one| self.memory.contents(one).len()).sum();
            if size > limit {
                let reason = format!("`{}` needs {size} bytes of {kind} memory", kernel.name);
                return Err(Status::INVALID_PTX.because(reason));
            }
        }
        Ok(())
    }

    pub fn unload(&mut self, module: usize) -> Result<(), Status> {
        self.wait(0)?;
        let module = self.modules.remove(&module).ok_or(Status::INVALID_HANDLE)?;
        self.kernels.retain(|handle, _| !module.kernels.contains(handle));
        module.variables.iter().for_each(|&address| self.memory.free(address));
        Ok(())
    }

    pub fn kernel(&self, module: usize, name: &str) -> Result<usize, Status> {
        let mut kernels = self.modules.get(&module).ok_or(Status::INVALID_HANDLE)?.kernels.iter();
        kernels.find(|handle| self.kernels[handle].name == name).copied().ok_or(Status::NOT_FOUND)
    }

    /// The caller checks the vendor's limits on the grid.
    pub fn launch(
        &mut self,
        handle: usize,
        shape: Shape,
        stream: usize,
        arguments: &Arguments,
    ) -> Result<(), Status> {
        self.check_stream(stream)?;
        let kernel = self.kernels.get(&handle).ok_or(Status::INVALID_HANDLE)?;
        let threads = shape.threads();
        if shape.blocks() == 0
            || !(1..=kernel.most_threads.min(1024)).contains(&threads)
            || kernel.required_threads.is_some_and(|required| required != threads)
        {
            return Err(
                Status::INVALID_VALUE.because(format!("`{}` cannot have {shape:?}", kernel.name))
            );
        }
        let arguments = arguments.read(&kernel.parameters)?;
        if let Some(folder) = &settings().launches
            && self.recorded.insert(handle)
        {
            let stem = folder.join(format!("{}-{:08x}", process::id(), new_handle()));
            report::record_launch(&stem, kernel, shape, &arguments, &self.memory);
        }
        self.counts.add("launches", 1);
        self.counts.add(&format!("kernel {}", kernel.name), 1);
        self.counts.add(&format!("device {}", self.index), 1);
        self.queue.push_back(Work::Launch { kernel: handle, shape, arguments });
        Ok(())
    }

    /// # Safety
    /// `from` has `size` readable bytes. If they are pinned, they last until the copy is made.
    pub unsafe fn copy_to_device(
        &mut self,
        to: u64,
        from: *const u8,
        size: usize,
        timing: Timing,
    ) -> Result<(), Status> {
        self.device_bytes(to, size)?;
        let from = from.expose_provenance();
        self.submit_copy("to device", Work::ToDevice { to, from, size }, from, size, timing)
    }

    /// # Safety
    /// `to` has `size` writable bytes. If they are pinned, they last until the copy is made.
    pub unsafe fn copy_to_host(
        &mut self,
        to: *mut u8,
        from: u64,
        size: usize,
        timing: Timing,
    ) -> Result<(), Status> {
        self.device_bytes(from, size)?;
        let to = to.expose_provenance();
        self.submit_copy("to host", Work::ToHost { to, from, size }, to, size, timing)
    }

    pub fn copy_within(
        &mut self,
        to: u64,
        from: u64,
        size: usize,
        stream: usize,
    ) -> Result<(), Status> {
        self.check_stream(stream)?;
        self.device_bytes(to, size)?;
        self.device_bytes(from, size)?;
        self.count_copy("within device", size);
        self.queue.push_back(Work::Within { to, from, size });
        Ok(())
    }

    pub fn fill(&mut self, to: u64, byte: u8, size: usize, stream: usize) -> Result<(), Status> {
        self.check_stream(stream)?;
        self.device_bytes(to, size)?;
        self.queue.push_back(Work::Fill { to, byte, size });
        Ok(())
    }

    /// Does all the queued work. A kernel's fault poisons the device.
    pub fn wait(&mut self, stream: usize) -> Result<(), Status> {
        self.check_stream(stream)?;
        while self.poison.is_none()
            && let Some(work) = self.queue.pop_front()
        {
            self.poison = self.perform(work).err();
        }
        self.poison.map_or(Ok(()), Err)
    }

    /// A copy waits unless it is queued and the host's side is pinned.
    fn submit_copy(
        &mut self,
        direction: &str,
        work: Work,
        host: usize,
        size: usize,
        timing: Timing,
    ) -> Result<(), Status> {
        if let Timing::Queued(stream) = timing {
            self.check_stream(stream)?;
        }
        let pinned = self.pinned_around(&(host..host + size));
        if pinned.as_ref().is_some_and(|pinned| host < pinned.start || pinned.end < host + size) {
            return Err(Status::INVALID_VALUE.because("a copy is only partly of pinned memory"));
        }
        match (host, size) {
            (_, 0) => return Ok(()),
            (0, _) => return Err(Status::INVALID_VALUE),
            _ => self.queue.push_back(work),
        }
        if timing == Timing::Now || pinned.is_none() {
            self.wait(0)?;
        }
        self.count_copy(direction, size);
        Ok(())
    }

    /// A pinned range that overlaps `range`.
    pub(crate) fn pinned_around(&self, range: &Range<usize>) -> Option<Range<usize>> {
        self.pinned
            .iter()
            .find(|pinned| pinned.start < range.end && range.start < pinned.end)
            .cloned()
    }

    fn count_copy(&mut self, direction: &str, size: usize) {
        self.counts.add(&format!("copies {direction}"), 1);
        self.counts.add(&format!("bytes {direction}"), size as u64);
    }

    fn perform(&mut self, work: Work) -> Result<(), Status> {
        match work {
            Work::Launch { kernel, shape, arguments } => {
                let kernel = &self.kernels[&kernel];
                for (parameter, bytes) in kernel.parameters.iter().zip(arguments) {
                    self.memory.contents(parameter.symbol.address).copy_from_slice(&bytes);
                }
                execute::run(&kernel.program, &mut self.memory, shape).map_err(|fault| {
                    fault.status.because(format!("`{}`, {}", kernel.name, fault.message))
                })?;
            }
            Work::ToDevice { to, from, size } => {
                let to = self.device_bytes(to, size)?.as_mut_ptr();
                // SAFETY: the promise made to `copy_to_device`.
                unsafe { to.copy_from(std::ptr::with_exposed_provenance(from), size) };
            }
            Work::ToHost { to, from, size } => {
                let from = self.device_bytes(from, size)?.as_ptr();
                // SAFETY: the promise made to `copy_to_host`.
                unsafe { from.copy_to(std::ptr::with_exposed_provenance_mut(to), size) };
            }
            Work::Within { to, from, size } => {
                let bytes = self.device_bytes(from, size)?.to_vec();
                self.device_bytes(to, size)?.copy_from_slice(&bytes);
            }
            Work::Fill { to, byte, size } => self.device_bytes(to, size)?.fill(byte),
        }
        Ok(())
    }

    fn device_bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8], Status> {
        if size == 0 {
            return Ok(&mut []);
        }
        let reach = Reach::WRITABLE.within(Space::Global);
        self.memory.range(reach, address, size as u64, 0).ok_or_else(|| {
            Status::INVALID_VALUE
                .because(format!("{size} bytes at {address:#x} are not in one allocation"))
        })
    }

    /// 0, 1 and 2 are the default streams.
    fn check_stream(&self, stream: usize) -> Result<(), Status> {
        (stream <= 2 || self.streams.contains(&stream)).then_some(()).ok_or(Status::INVALID_HANDLE)
    }
}
