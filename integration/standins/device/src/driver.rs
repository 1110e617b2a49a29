//! The process's one driver, and what every call goes through: the lock, the counts and the
//! injected faults.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::memory::JUNK;
use crate::report::Counts;
use crate::{Gpu, Status, host, settings};

pub struct Driver {
    /// Empty until [`initialise`].
    gpus: Vec<Gpu>,
    last_used: usize,
    /// The pinned memory that is the driver's own.
    allocated: BTreeSet<usize>,
    counts: Counts,
}

/// The process that first called the driver, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

thread_local! {
static LAST_ERROR: Cell<u32> = const { Cell::new(0) };
}

fn lock() -> MutexGuard<'static, Driver> {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(|| {
        // SAFETY: the function takes nothing and cannot unwind.
        unsafe { libc::atexit(write_counts) };
        Mutex::new(Driver {
            gpus: Vec::new(),
            last_used: 0,
            allocated: BTreeSet::new(),
            counts: Counts::default(),
        })
    });
    DRIVER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_forked_child() -> bool {
    let this = process::id();
    OWNER
        .compare_exchange(0, this, Ordering::SeqCst, Ordering::SeqCst)
        .is_err_and(|owner| owner != this)
}

extern "C" fn write_counts() {
    if let (Some(path), false) = (&settings().counts, is_forked_child()) {
        let driver = lock();
        driver.counts.append_to(path);
        driver.gpus.iter().for_each(|gpu| gpu.counts.append_to(path));
    }
}

/// Carries out a call of the exported function `name`, and gives its error code.
pub fn call(name: &str, body: impl FnOnce(&mut Driver) -> Result<(), Status>) -> u32 {
    let result = host::isolated(|| admit(name.trim_end_matches("_v2"), body));
    result.err().map(|status| status.0).inspect(|&code| LAST_ERROR.set(code)).unwrap_or(0)
}

/// The code of this thread's last failed call, which is then forgotten.
pub fn take_last_error() -> u32 {
    LAST_ERROR.take()
}

fn admit(name: &str, body: impl FnOnce(&mut Driver) -> Result<(), Status>) -> Result<(), Status> {
    // Before the lock, which a thread that the child does not have may hold.
    if is_forked_child() {
        return Err(Status::NOT_INITIALISED.because(format!("{name} in a forked child")));
    }

    let driver = &mut *lock();
    let nth = driver.counts.add(&format!("call {name}"), 1);
    let Some(status) = settings().failure(name, nth) else {
        return body(driver);
    };
    driver.counts.add("injected faults", 1);
    if let (Some(gpu), true) = (driver.gpus.get_mut(driver.last_used), status.is_sticky()) {
        // What was queued before the fault has happened, printing included.
        gpu.poison = gpu.wait(0).err().or(Some(status));
    }
    Err(status)
}

pub fn initialise(driver: &mut Driver) -> Result<(), Status> {
    if driver.gpus.is_empty() {
        driver.gpus = (0..settings().devices).map(Gpu::new).collect();
    }
    if driver.gpus.is_empty() { Err(Status::NO_DEVICE) } else { Ok(()) }
}

impl Driver {
    pub fn device_count(&self) -> Result<usize, Status> {
        Some(self.gpus.len()).filter(|&count| count > 0).ok_or(Status::NOT_INITIALISED)
    }

    /// Checks a device's number.
    pub fn device(&self, ordinal: i32) -> Result<usize, Status> {
        let count = self.device_count()?;
        usize::try_from(ordinal).ok().filter(|&index| index < count).ok_or(Status::INVALID_DEVICE)
    }

    /// A device that no fault has poisoned.
    pub fn gpu(&mut self, device: usize) -> Result<&mut Gpu, Status> {
        self.last_used = device;
        let gpu = self.gpus.get_mut(device).ok_or(Status::NOT_INITIALISED)?;
        gpu.poison.map_or(Ok(gpu), Err)
    }

    /// Host memory that queued copies may use after their call has returned.
    pub fn allocate_pinned(&mut self, size: usize) -> Result<*mut c_void, Status> {
        let mut start = std::ptr::null_mut();
        // SAFETY: the alignment is valid, and only a successful allocation is filled.
        unsafe {
            if libc::posix_memalign(&mut start, 4096, size) != 0 {
                return Err(Status::OUT_OF_MEMORY);
            }
            libc::memset(start, JUNK.into(), size);
        }
        self.pin(start.addr(), size)?;
        self.allocated.insert(start.expose_provenance());
        Ok(start)
    }

    pub fn pin(&mut self, start: usize, size: usize) -> Result<(), Status> {
        let end = start.checked_add(size).filter(|_| start != 0 && size != 0);
        let range = start..end.ok_or(Status::INVALID_VALUE)?;
        if self.gpus.iter().any(|gpu| gpu.pinned_around(&range).is_some()) {
            return Err(Status::ALREADY_PINNED);
        }
        self.gpus.iter_mut().for_each(|gpu| gpu.pinned.push(range.clone()));
        Ok(())
    }

    pub fn unpin(&mut self, start: usize) -> Result<(), Status> {
        for gpu in &mut self.gpus {
            let index = gpu.pinned.iter().position(|range| range.start == start);
            gpu.pinned.remove(index.ok_or(Status::NOT_PINNED)?);
            // A fault stays with its device, for the next call there.
            let _ = gpu.wait(0);
        }
        Ok(())
    }

    pub fn free_pinned(&mut self, start: usize) -> Result<(), Status> {
        self.allocated.take(&start).ok_or(Status::INVALID_VALUE)?;
        self.unpin(start)?;
        // SAFETY: `allocate_pinned` allocated it, and no work that uses it will run.
        unsafe { libc::free(std::ptr::with_exposed_provenance_mut(start)) };
        Ok(())
    }
}

/// Exports C functions that return an error code. Each body is a closure for [`call`]. A panic
/// cannot leave such a function: it aborts.
#[macro_export]
macro_rules! export {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) = $body:expr;)*) => {$(
        /// # Safety
        /// The arguments are what the vendor's header requires.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            $crate::call(stringify!($name), $body)
        }
    )*};
}
