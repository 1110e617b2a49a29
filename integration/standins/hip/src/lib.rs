//! A stand-in for `libamdhip64.so.6`. It is for tests, and is never installed.
//!
//! It does not run AMD machine code. It runs the LLVM IR that the code was made from, which a code
//! object must carry in a section.

mod code_object;
mod errors;
mod ockl;
mod ocml;
mod retarget;

use std::cell::Cell;
use std::ffi::{c_char, c_void};

use code_object::CodeObject;
use docc_standin_device::{
    Arguments, Driver, Gpu, Out, Shape, Status, Timing, Toolchain, export, fatal, initialise,
    settings, text, write_text,
};

const INVALID_CONFIGURATION: Status = Status(9);
const INVALID_DIRECTION: Status = Status(21);
const END_OF_EXTRA: usize = 3;

thread_local! {
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

export! {
    fn hipInit(flags: u32) = |driver| {
        if flags == 0 { initialise(driver) } else { Err(Status::INVALID_VALUE) }
    };
    fn hipDriverGetVersion(version: Out<i32>) = |_| {
        version.set(settings().driver_version.unwrap_or(60_443_484))
    };
    fn hipGetDeviceCount(count: Out<i32>) = |driver| {
        count.set(settings().devices as i32)?;
        initialise(driver)
    };
    fn hipSetDevice(device: i32) = |driver| {
        ready(driver)?.device(device).map(|device| CURRENT.set(device))
    };
    fn hipGetDevice(device: Out<i32>) = |driver| {
        ready(driver)?;
        device.set(CURRENT.get() as i32)
    };
    fn hipDeviceGet(device: Out<i32>, ordinal: i32) = |driver| {
        device.set(ready(driver)?.device(ordinal)? as i32)
    };
    fn hipDeviceGetName(name: *mut c_char, size: i32, device: i32) = |driver| {
        let text = format!("HIP stand-in {}", ready(driver)?.device(device)?);
        // SAFETY: the caller's promise.
        unsafe { write_text(&text, name, size) }
    };
    fn hipDeviceGetAttribute(value: Out<i32>, which: u32, device: i32) = |driver| {
        ready(driver)?.device(device)?;
        value.set(attribute(which)?)
    };
    fn hipDeviceSynchronize() = |driver| current_gpu(driver)?.wait(0);

    fn hipModuleLoadData(module: Out<usize>, image: *const u8) = |driver| {
        let gpu = current_gpu(driver)?;
        // SAFETY: the caller's promise.
        let object = unsafe { CodeObject::new(image) }?;
        let ptx = retarget::to_ptx(object.device_ir()?).unwrap_or_else(|error| fatal(error));
        let library = |name: &str| ocml::function(name).or_else(|| ockl::function(name));
        module.set(gpu.load(&ptx, Toolchain { library, has_ptxas: false })?)
    };
    fn hipModuleGetFunction(kernel: Out<usize>, module: usize, name: *const c_char) = |driver| {
        // SAFETY: the caller's promise.
        kernel.set(current_gpu(driver)?.kernel(module, unsafe { text(name) }?)?)
    };
    fn hipModuleUnload(module: usize) = |driver| current_gpu(driver)?.unload(module);
    fn hipModuleLaunchKernel(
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
        gpu.launch(kernel, shape, stream, &unsafe { Arguments::new(pointers, extra, END_OF_EXTRA) })
    };

    fn hipMalloc(address: Out<u64>, size: u64) = |driver| {
        let gpu = current_gpu(driver)?;
        address.set(if size == 0 { 0 } else { gpu.allocate(size)? })
    };
    fn hipFree(address: u64) = |driver| {
        let gpu = current_gpu(driver)?;
        if address == 0 { Ok(()) } else { gpu.free(address) }
    };
    fn hipMemGetInfo(free: Out<u64>, total: Out<u64>) = |driver| {
        free.set(current_gpu(driver)?.free_memory())?;
        total.set(settings().memory)
    };
    fn hipHostMalloc(start: Out<*mut c_void>, size: usize, _flags: u32) = |driver| {
        start.set(ready(driver)?.allocate_pinned(size)?)
    };
    fn hipHostFree(start: usize) = |driver| ready(driver)?.free_pinned(start);
    fn hipHostRegister(start: usize, size: usize, _flags: u32) = |driver| {
        ready(driver)?.pin(start, size)
    };
    fn hipHostUnregister(start: usize) = |driver| ready(driver)?.unpin(start);

    fn hipMemcpy(to: *mut u8, from: *const u8, size: usize, kind: u32) = |driver| {
        // SAFETY: the caller's promise.
        unsafe { copy(current_gpu(driver)?, to, from, size, kind, Timing::Now) }
    };
    fn hipMemcpyAsync(to: *mut u8, from: *const u8, size: usize, kind: u32, on: usize) = |driver| {
        // SAFETY: the caller's promise.
        unsafe { copy(current_gpu(driver)?, to, from, size, kind, Timing::Queued(on)) }
    };
    fn hipMemcpyHtoD(to: u64, from: *const u8, size: usize) = |driver| {
        // SAFETY: the caller's promise.
        unsafe { current_gpu(driver)?.copy_to_device(to, from, size, Timing::Now) }
    };
    fn hipMemcpyHtoDAsync(to: u64, from: *const u8, size: usize, stream: usize) = |driver| {
        // SAFETY: the caller's promise.
        unsafe { current_gpu(driver)?.copy_to_device(to, from, size, Timing::Queued(stream)) }
    };
    fn hipMemcpyDtoH(to: *mut u8, from: u64, size: usize) = |driver| {
        // SAFETY: the caller's promise.
        unsafe { current_gpu(driver)?.copy_to_host(to, from, size, Timing::Now) }
    };
    fn hipMemcpyDtoHAsync(to: *mut u8, from: u64, size: usize, stream: usize) = |driver| {
        // SAFETY: the caller's promise.
        unsafe { current_gpu(driver)?.copy_to_host(to, from, size, Timing::Queued(stream)) }
    };
    fn hipMemcpyDtoD(to: u64, from: u64, size: usize) = |driver| {
        current_gpu(driver)?.copy_within(to, from, size, 0)
    };
    fn hipMemcpyDtoDAsync(to: u64, from: u64, size: usize, stream: usize) = |driver| {
        current_gpu(driver)?.copy_within(to, from, size, stream)
    };
    fn hipMemsetD8(to: u64, byte: u8, size: usize) = |driver| {
        current_gpu(driver)?.fill(to, byte, size, 0)
    };
    fn hipMemsetD8Async(to: u64, byte: u8, size: usize, stream: usize) = |driver| {
        current_gpu(driver)?.fill(to, byte, size, stream)
    };

    fn hipStreamCreate(stream: Out<usize>) = |driver| {
        stream.set(current_gpu(driver)?.create_stream())
    };
    fn hipStreamCreateWithFlags(stream: Out<usize>, _flags: u32) = |driver| {
        stream.set(current_gpu(driver)?.create_stream())
    };
    fn hipStreamSynchronize(stream: usize) = |driver| current_gpu(driver)?.wait(stream);
    fn hipStreamDestroy(stream: usize) = |driver| current_gpu(driver)?.destroy_stream(stream);
}

/// HIP starts itself on first use.
fn ready(driver: &mut Driver) -> Result<&mut Driver, Status> {
    initialise(driver).map(|()| driver)
}

fn current_gpu(driver: &mut Driver) -> Result<&mut Gpu, Status> {
    ready(driver)?.gpu(CURRENT.get())
}

/// # Safety
/// As for the copy that `kind`, a `hipMemcpyKind`, names.
unsafe fn copy(
    gpu: &mut Gpu,
    to: *mut u8,
    from: *const u8,
    size: usize,
    kind: u32,
    timing: Timing,
) -> Result<(), Status> {
    match (kind, timing) {
        // SAFETY: the caller's promise.
        (1, _) => unsafe { gpu.copy_to_device(to as u64, from, size, timing) },
        // SAFETY: the caller's promise.
        (2, _) => unsafe { gpu.copy_to_host(to, from as u64, size, timing) },
        (3, Timing::Now) => gpu.copy_within(to as u64, from as u64, size, 0),
        (3, Timing::Queued(stream)) => gpu.copy_within(to as u64, from as u64, size, stream),
        _ => Err(INVALID_DIRECTION.because(format!("unknown direction {kind}"))),
    }
}

/// The value of a `hipDeviceAttribute_t`.
fn attribute(which: u32) -> Result<i32, Status> {
    Ok(match which {
        5 => 1_700_000,       // clock, in kHz
        6 | 16 | 18 => 0,     // default compute mode, not integrated, no time limit
        26..=28 | 56 => 1024, // threads per block
        29 => i32::MAX,       // blocks along x
        30 | 31 => 65536,     // blocks along y and z
        57 => 2048,           // threads per compute unit
        63 => 104,            // compute units
        74 => 64 << 10,       // shared memory per block
        87 => 64,             // wavefront size
        _ => return Err(Status::INVALID_VALUE.because(format!("unknown attribute {which}"))),
    })
}

/// The hardware counts each dimension's threads in 32 bits.
fn check_limits(shape: Shape) -> Result<(), Status> {
    if (0..3).all(|axis| shape.grid[axis].checked_mul(shape.block[axis]).is_some()) {
        return Ok(());
    }
    Err(INVALID_CONFIGURATION.because(format!("{shape:?} is too large")))
}
