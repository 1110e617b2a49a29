//! Each device's primary context, and each thread's stack of current ones.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, PoisonError};

use docc_standin_device::{Driver, Gpu, Status};

/// The handle of device 0's context. The others follow it.
const FIRST_HANDLE: usize = 0x100;

/// How many times each live context is retained, by handle.
fn retained() -> MutexGuard<'static, BTreeMap<usize, usize>> {
    static RETAINED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
    RETAINED.lock().unwrap_or_else(PoisonError::into_inner)
}

thread_local! {
    /// Never dropped, since a program's exit handlers still call the driver.
    static STACK: ManuallyDrop<RefCell<Vec<usize>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

pub fn retain(device: usize) -> usize {
    *retained().entry(FIRST_HANDLE + device).or_default() += 1;
    FIRST_HANDLE + device
}

pub fn release(driver: &mut Driver, device: i32) -> Result<(), Status> {
    let device = driver.device(device)?;
    let mut retained = retained();
    match retained.remove(&(FIRST_HANDLE + device)).ok_or(Status::INVALID_CONTEXT)? {
        1 => driver.gpu(device).map_or((), Gpu::reset),
        count => drop(retained.insert(FIRST_HANDLE + device, count - 1)),
    }
    Ok(())
}

pub fn push(driver: &Driver, handle: usize) -> Result<(), Status> {
    device_of(driver, Some(handle))?;
    STACK.with(|stack| stack.borrow_mut().push(handle));
    Ok(())
}

pub fn pop() -> Option<usize> {
    STACK.with(|stack| stack.borrow_mut().pop())
}

/// A null handle only pops.
pub fn replace(driver: &Driver, handle: usize) -> Result<(), Status> {
    driver.device_count()?;
    pop();
    if handle == 0 { Ok(()) } else { push(driver, handle) }
}

pub fn current() -> Option<usize> {
    STACK.with(|stack| stack.borrow().last().copied())
}

pub fn current_gpu(driver: &mut Driver) -> Result<&mut Gpu, Status> {
    driver.gpu(device_of(driver, current())?)
}

fn device_of(driver: &Driver, handle: Option<usize>) -> Result<usize, Status> {
    driver.device_count()?;
    let live = handle.filter(|handle| retained().contains_key(handle));
    live.map(|handle| handle - FIRST_HANDLE).ok_or(Status::INVALID_CONTEXT)
}
