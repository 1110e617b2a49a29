//! A stand-in for `libcuda.so.1` that runs PTX on the CPU. It is for tests, and is never installed.

mod context;
mod errors;
mod vprintf;

use std::ffi::{c_char, c_void};

use context::current_gpu;
use docc_standin_device::{
    Arguments, Out, Requirements, Shape, Status, Timing, Toolchain, export, initialise, settings,
    text, write_text,
};

const MOST_BLOCKS: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const MOST_THREADS: [u32; 3] = [1024, 1024, 64];

export! {
    fn cuInit(flags: u32) = |driver| {
        if flags == 0 { initialise(driver) } else { Err(Status::INVALID_VALUE) }
    };
    fn cuDriverGetVersion(version: Out<i32>) = |_| {
        version.set(settings().driver_version.unwrap_or(12090))
    };
    fn cuDeviceGetCount(count: Out<i32>) = |driver| count.set(driver.device_count()? as i32);
    fn cuDeviceGet(device: Out<i32>, ordinal: i32) = |driver| {
        device.set(driver.device(ordinal)? as i32)
    };
    fn cuDeviceGetName(name: *mut c_char, size: i32, device: i32) = |driver| {
        let text = format!("CUDA stand-in {}", driver.device(device)?);
        // SAFETY: the caller's promise.
        unsafe { write_text(&text, name, size) }
    };
    fn cuDeviceGetAttribute(value: Out<u32>, which: u32, device: i32) = |driver| {
        driver.device(device)?;
        value.set(attribute(which)?)
    };
    fn cuDeviceTotalMem_v2(size: Out<u64>, device: i32) = |driver| {
        driver.device(device)?;
        size.set(settings().memory)
    };

    fn cuDevicePrimaryCtxRetain(handle: Out<usize>, device: i32) = |driver| {
        handle.set(context::retain(driver.device(device)?))
    };
    fn cuDevicePrimaryCtxRelease_v2(device: i32) = |driver| context::release(driver, device);
    fn cuCtxPushCurrent_v2(handle: usize) = |driver| context::push(driver, handle);
    fn cuCtxPopCurrent_v2(handle: Out<usize>) = |driver| {
        driver.device_count()?;
        let popped = context::pop().ok_or(Status::INVALID_CONTEXT)?;
        handle.set(popped).or(Ok(()))
    };
    fn cuCtxSetCurrent(handle: usize) = |driver| context::replace(driver, handle);
    fn cuCtxGetCurrent(handle: Out<usize>) = |driver| {
        driver.device_count()?;
        handle.set(context::current().unwrap_or(0))
    };
    fn cuCtxSynchronize() = |driver| current_gpu(driver)?.wait(0);

    fn cuModuleLoadData(module: Out<usize>, image: *const c_char) = |driver| {
        let gpu = current_gpu(driver)?;
        // SAFETY: the caller's promise.
        let ptx = unsafe { text(image) }?;
        check_requirements(ptx)?;
        module.set(gpu.load(ptx, Toolchain { library: vprintf::library, has_ptxas: true })?)
    };
    fn cuModuleGetFunction(kernel: Out<usize>, module: usize, name: *const c_char) = |driver| {
        // SAFETY: the caller's promise.
        kernel.set(current_gpu(driver)?.kernel(module, unsafe { text(name) }?)?)
    };
    fn cuModuleUnload(module: usize) = |driver| current_gpu(driver)?.unload(module);
    fn cuLaunchKernel(
        kernel: usize,
        grid_x: u32, grid_y: u32, grid_z: u32,
        block_x: u32, block_y: u32, block_z: u32,
        _dynamic_shared: u32,
        stream: usize,
        pointers: *mut *mut c_void,
        extra: *mut *mut c_void,
    ) = |driver| {
        let gpu = current_gpu(driver)?;
        let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z] };
        check_limits(shape)?;
        // SAFETY: the caller's promise.
        gpu.launch(kernel, shape, stream, &unsafe { Arguments::new(pointers, extra, 0) })
    };

    fn cuMemAlloc_v2(address: Out<u64>, size: u64) = |driver| {
        let gpu = current_gpu(driver)?;
        if size == 0 { Err(Status::INVALID_VALUE) } else { address.set(gpu.allocate(size)?) }
    };
    fn cuMemFree_v2(address: u64) = |driver| current_gpu(driver)?.free(address);
    fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) = |driver| {
        free.set(current_gpu(driver)?.free_memory())?;
        total.set(settings().memory)
    };
    fn cuMemHostAlloc(start: Out<*mut c_void>, size: usize, _flags: u32) = |driver| {
        current_gpu(driver)?;
        start.set(driver.allocate_pinned(size)?)
    };
    fn cuMemHostRegister_v2(start: usize, size: usize, _flags: u32) = |driver| {
        current_gpu(driver)?;
        driver.pin(start, size)
    };
    fn cuMemHostUnregister(start: usize) = |driver| {
        current_gpu(driver)?;
        driver.unpin(start)
    };
    fn cuMemFreeHost(start: usize) = |driver| {
        current_gpu(driver)?;
        driver.free_pinned(start)
    };

    fn cuMemcpyHtoD_v2(to: u64, from: *const u8, size: usize) = |driver| {
        // SAFETY: the caller's promise.
        unsafe { current_gpu(driver)?.copy_to_device(to, from, size, Timing::Now) }
    };
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, size: usize, stream: usize) = |driver| {
        // SAFETY: the caller's promise.
        unsafe { current_gpu(driver)?.copy_to_device(to, from, size, Timing::Queued(stream)) }
    };
    fn cuMemcpyDtoH_v2(to: *mut u8, from: u64, size: usize) = |driver| {
        // SAFETY: the caller's promise.
        unsafe { current_gpu(driver)?.copy_to_host(to, from, size, Timing::Now) }
    };
    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, size: usize, stream: usize) = |driver| {
        // SAFETY: the caller's promise.
        unsafe { current_gpu(driver)?.copy_to_host(to, from, size, Timing::Queued(stream)) }
    };
    fn cuMemcpyDtoD_v2(to: u64, from: u64, size: usize) = |driver| {
        current_gpu(driver)?.copy_within(to, from, size, 0)
    };
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: usize, stream: usize) = |driver| {
        current_gpu(driver)?.copy_within(to, from, size, stream)
    };
    fn cuMemsetD8_v2(to: u64, byte: u8, size: usize) = |driver| {
        current_gpu(driver)?.fill(to, byte, size, 0)
    };
    fn cuMemsetD8Async(to: u64, byte: u8, size: usize, stream: usize) = |driver| {
        current_gpu(driver)?.fill(to, byte, size, stream)
    };

    fn cuStreamCreate(stream: Out<usize>, _flags: u32) = |driver| {
        stream.set(current_gpu(driver)?.create_stream())
    };
    fn cuStreamSynchronize(stream: usize) = |driver| current_gpu(driver)?.wait(stream);
    fn cuStreamDestroy_v2(stream: usize) = |driver| current_gpu(driver)?.destroy_stream(stream);
}

/// The value of a `CUdevice_attribute`. The sizes are an H100's.
fn attribute(which: u32) -> Result<u32, Status> {
    Ok(match which {
        1 => MOST_THREADS[0],
        2..=4 => MOST_THREADS[which as usize - 2],
        5..=7 => MOST_BLOCKS[which as usize - 5],
        8 => 48 << 10,     // shared memory per block
        10 => 32,          // warp size
        13 => 1_980_000,   // clock, in kHz
        16 => 132,         // multiprocessors
        17 | 18 | 20 => 0, // no time limit, not integrated, default compute mode
        36 => 2_619_000,   // memory clock, in kHz
        37 => 5120,        // memory bus width
        39 => 2048,        // threads per multiprocessor
        75 => settings().capability / 10,
        76 => settings().capability % 10,
        87 => 2, // single over double precision speed
        _ => return Err(Status::INVALID_VALUE.because(format!("unknown attribute {which}"))),
    })
}

fn check_requirements(ptx: &str) -> Result<(), Status> {
    let needs = Requirements::of(ptx).ok_or(Status::INVALID_IMAGE)?;
    if needs.version > settings().newest_ptx {
        Err(Status::PTX_TOO_NEW)
    } else if needs.capability > settings().capability {
        Err(Status::INVALID_PTX)
    } else {
        Ok(())
    }
}

fn check_limits(shape: Shape) -> Result<(), Status> {
    let fits = |axis: usize| {
        shape.grid[axis] <= MOST_BLOCKS[axis] && shape.block[axis] <= MOST_THREADS[axis]
    };
    (0..3)
        .all(fits)
        .then_some(())
        .ok_or_else(|| Status::INVALID_VALUE.because(format!("{shape:?} is too large")))
}
