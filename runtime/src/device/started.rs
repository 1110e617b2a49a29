//! A started device, and what its sessions share: modules, streams and buffers.

use std::ffi::c_int;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::driver::{Address, Current, Driver, Kind, Stream};
use super::modules::{Code, Module, Modules};
use super::pool::{self, Buffer, Pool};
use super::reason::{Reason, Result};
use super::staging::{self, Staging};
use crate::lock::lock;
use crate::{libraries, signals};

/// Idle buffers hold at most one part in so many of the device's memory, and of the host's.
const IDLE_DEVICE_SHARE: usize = 4;
const IDLE_HOST_SHARE: usize = 8;
/// Likewise for one session's staging. Linux would rather kill the process than refuse memory.
const SESSION_HOST_SHARE: usize = 2;

pub struct Device {
    driver: Driver,
    name: String,
    capability: Option<c_int>,
    host_memory: usize,
    modules: Modules,
    streams: Mutex<Vec<Stream>>,
    allocations: Pool<Allocation>,
    stagings: Pool<Staging>,
}

struct Allocation {
    address: Address,
    capacity: usize,
}

impl Buffer for Allocation {
    fn capacity(&self) -> usize {
        self.capacity
    }
}

impl Device {
    pub fn start(kind: Kind, prints: bool) -> Result<Self> {
        let driver = Driver::start(kind, prints)?;
        let device_memory = driver.with(|current| current.poolable_memory())?;
        let host_memory = staging::physical_memory();
        Ok(Self {
            name: driver.describe()?,
            capability: driver.capability()?,
            driver,
            host_memory,
            modules: Modules::default(),
            streams: Mutex::default(),
            allocations: Pool::new(device_memory / IDLE_DEVICE_SHARE),
            stagings: Pool::new(host_memory / IDLE_HOST_SHARE),
        })
    }

    pub fn driver(&self) -> &Driver {
        &self.driver
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The module of the unit whose `state` this is.
    pub fn module<'a>(
        &self,
        state: &AtomicPtr<Result<Module>>,
        codes: impl Iterator<Item = Code<'a>>,
    ) -> Result<&'static Module> {
        // SAFETY: nothing is stored there but the static reference below.
        let outcome = match unsafe { state.load(Ordering::Acquire).as_ref() } {
            Some(outcome) => outcome,
            None => self.load(codes)?,
        };
        state.store(ptr::from_ref(outcome).cast_mut(), Ordering::Release);
        outcome.as_ref().map_err(|&reason| reason)
    }

    #[cold]
    fn load<'a>(&self, codes: impl Iterator<Item = Code<'a>>) -> Result<&'static Result<Module>> {
        // HIP has no stable way to name its device's architecture, but refuses the wrong code.
        let suits = |code: &Code| self.capability.is_none_or(|capability| code.suits(capability));
        let codes: Vec<_> = codes.filter(suits).collect();
        let outcome = self.driver.with(|current| {
            self.retrying(current, || signals::blocked(|| self.modules.load_first(current, &codes)))
        });
        libraries::clear_error();
        outcome
    }

    /// Runs `work`, and again without the idle buffers if memory ran out.
    pub fn retrying<T>(&self, current: Current, work: impl Fn() -> Result<T>) -> Result<T> {
        match work() {
            Err(Reason::NoMemory(_)) => {
                free(current, self.allocations.drain(), self.stagings.drain())?;
                work()
            }
            result => result,
        }
    }

    /// Gives everything back to the driver. The device must not be used afterwards.
    pub fn release(&self) {
        // There is nobody left to tell of a failure.
        let _ = self.driver.with(|current| {
            free(current, self.allocations.drain(), self.stagings.drain())?;
            lock(&self.streams).drain(..).try_for_each(|stream| current.destroy_stream(stream))?;
            self.modules.unload(current)
        });
        self.stop_worker();
    }

    pub fn stop_worker(&self) {
        if let Driver::Card(card) = &self.driver {
            card.stop();
        }
    }
}

fn free(current: Current, allocations: Vec<Allocation>, stagings: Vec<Staging>) -> Result<()> {
    let allocations = allocations.into_iter().map(|allocation| current.free(allocation.address));
    let stagings = stagings.into_iter().map(|staging| staging.free(current));
    // One failure does not keep the rest from being freed.
    allocations.chain(stagings).reduce(Result::and).unwrap_or(Ok(()))
}

/// Names one of a lease's staging buffers.
#[derive(Clone, Copy)]
pub struct StagingId(usize);

/// What one session has taken from a device. It goes back once the stream is idle.
pub struct Lease {
    device: &'static Device,
    stream: Stream,
    allocations: Vec<Allocation>,
    stagings: Vec<Staging>,
}

impl Lease {
    pub fn new(device: &'static Device, current: Current) -> Result<Self> {
        let idle = lock(&device.streams).pop();
        let create = || device.retrying(current, || signals::blocked(|| current.create_stream()));
        let stream = idle.map_or_else(create, Ok)?;
        Ok(Self { device, stream, allocations: Vec::new(), stagings: Vec::new() })
    }

    pub fn device(&self) -> &'static Device {
        self.device
    }

    pub fn stream(&self) -> Stream {
        self.stream
    }

    /// Device memory, aligned to 256 bytes.
    pub fn allocate(&mut self, current: Current, bytes: usize) -> Result<Address> {
        let allocation = match self.device.allocations.take(bytes) {
            Some(idle) => idle,
            None => {
                let capacity = pool::capacity_for(bytes);
                let address = self.device.retrying(current, || current.allocate(capacity))?;
                Allocation { address, capacity }
            }
        };
        let address = allocation.address;
        self.allocations.push(allocation);
        Ok(address)
    }

    pub fn stage(&mut self, current: Current, bytes: usize) -> Result<StagingId> {
        let held: usize = self.stagings.iter().map(Staging::capacity).sum();
        if held + bytes > self.device.host_memory / SESSION_HOST_SHARE {
            return Err(Reason::NO_HOST_MEMORY);
        }
        let staging = match self.device.stagings.take(bytes) {
            Some(mut idle) => {
                idle.pin(current);
                idle
            }
            None => self.device.retrying(current, || Staging::new(pool::capacity_for(bytes)))?,
        };
        self.stagings.push(staging);
        Ok(StagingId(self.stagings.len() - 1))
    }

    pub fn staging(&self, id: StagingId) -> &Staging {
        &self.stagings[id.0]
    }

    pub fn pin(&mut self, current: Current, id: StagingId) {
        self.stagings[id.0].pin(current);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let device = self.device;
        let returned = device.driver.with(|current| {
            current.wait(self.stream)?;
            lock(&device.streams).push(self.stream);
            let allocations = device.allocations.put(self.allocations.drain(..));
            free(current, allocations, device.stagings.put(self.stagings.drain(..)))
        });
        // A device that cannot even do this is of no further use.
        if let Err(reason) = returned {
            device.driver.set_poison(reason);
        }
    }
}
