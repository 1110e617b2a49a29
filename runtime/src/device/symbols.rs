//! The functions and constants of CUDA's driver API and of HIP, as their headers declare them.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use super::reason::{Reason, Result, intern};
use crate::libraries::Library;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Cuda,
    Rocm,
}

pub type Status = c_int;
/// A context, module, kernel or stream.
pub type Handle = usize;
/// Of the device's memory.
pub type Address = u64;

/// The two vendors number these alike.
pub const OUT_OF_MEMORY: Status = 2;
pub const DEINITIALISED: Status = 4;
pub const NO_DEVICE: Status = 100;
pub const NO_BINARY: Status = 209;
pub const ILLEGAL_ADDRESS: Status = 700;
pub const LAUNCH_FAILED: Status = 719;
pub const PARAMETER_BUFFER: usize = 1;
pub const PARAMETER_SIZE: usize = 2;

pub const CUDA_STUB_LIBRARY: Status = 34;
pub const CUDA_PTX_TOO_NEW: Status = 222;
pub const CUDA_CAPABILITY: [c_int; 2] = [75, 76];
pub const HIP_INSUFFICIENT_DRIVER: Status = 35;

impl Vendor {
    pub fn name(self) -> &'static str {
        self.pick("cuda", "rocm")
    }

    /// The first also starts the name of each of the others.
    pub fn files(self) -> &'static [&'static str] {
        self.pick(
            &["libcuda.so.1"],
            &["libamdhip64.so", "libamdhip64.so.5", "libamdhip64.so.6", "libamdhip64.so.7"],
        )
    }

    /// The attributes that give the most blocks along x, y and z.
    pub fn grid_attributes(self) -> [c_int; 3] {
        self.pick([5, 6, 7], [29, 30, 31])
    }

    pub fn parameters_end(self) -> usize {
        self.pick(0, 3)
    }

    fn pick<T>(self, cuda: T, rocm: T) -> T {
        match self {
            Self::Cuda => cuda,
            Self::Rocm => rocm,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Function<F> {
    pub name: &'static CStr,
    pub pointer: F,
}

/// # Safety
/// `F` is a pointer to a function with the signature of `name`.
unsafe fn find<F: Copy>(library: &Library, name: &'static CStr) -> Result<Function<F>> {
    // SAFETY: the caller's promise.
    let pointer = unsafe { library.function(name) }.ok_or_else(|| {
        Reason::Fault(intern(&format!(
            "the driver is too old: it lacks {}",
            name.to_string_lossy()
        )))
    })?;
    Ok(Function { name, pointer })
}

/// Declares a table of functions. One with two names has CUDA's, then HIP's.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident {
        $($field:ident: $($name:literal)|+ ($($parameter:ty),*) -> $result:ty;)*
    }) => {
        $(#[$doc])*
        pub struct $table {
            $(pub $field: Function<unsafe extern "C" fn($($parameter),*) -> $result>,)*
        }

        impl $table {
            /// Each function's names, then its result and parameters.
            #[cfg(test)]
            pub const DECLARED: &[(&[&CStr], &[&str])] =
                &[$((&[$($name),+], &[stringify!($result) $(, stringify!($parameter))*])),*];

            pub fn find(library: &Library, vendor: Vendor) -> Result<Self> {
                // SAFETY: the signatures are those of the vendors' headers.
                Ok(unsafe { Self { $($field: find(library, name(&[$($name),+], vendor))?,)* } })
            }
        }
    };
}

pub fn name(names: &[&'static CStr], vendor: Vendor) -> &'static CStr {
    vendor.pick(names[0], names[names.len() - 1])
}

functions! {
    Common {
        init: c"cuInit" | c"hipInit" (c_uint) -> Status;
        count: c"cuDeviceGetCount" | c"hipGetDeviceCount" (*mut c_int) -> Status;
        device: c"cuDeviceGet" | c"hipDeviceGet" (*mut c_int, c_int) -> Status;
        name: c"cuDeviceGetName" | c"hipDeviceGetName" (*mut c_char, c_int, c_int) -> Status;
        attribute: c"cuDeviceGetAttribute" | c"hipDeviceGetAttribute"
            (*mut c_int, c_int, c_int) -> Status;
        memory: c"cuMemGetInfo_v2" | c"hipMemGetInfo" (*mut usize, *mut usize) -> Status;
        load: c"cuModuleLoadData" | c"hipModuleLoadData" (*mut Handle, *const c_void) -> Status;
        unload: c"cuModuleUnload" | c"hipModuleUnload" (Handle) -> Status;
        kernel: c"cuModuleGetFunction" | c"hipModuleGetFunction"
            (*mut Handle, Handle, *const c_char) -> Status;
        allocate: c"cuMemAlloc_v2" | c"hipMalloc" (*mut Address, usize) -> Status;
        free: c"cuMemFree_v2" | c"hipFree" (Address) -> Status;
        fill: c"cuMemsetD8_v2" | c"hipMemsetD8" (Address, u8, usize) -> Status;
        upload: c"cuMemcpyHtoDAsync_v2" | c"hipMemcpyHtoDAsync"
            (Address, *const c_void, usize, Handle) -> Status;
        download: c"cuMemcpyDtoHAsync_v2" | c"hipMemcpyDtoHAsync"
            (*mut c_void, Address, usize, Handle) -> Status;
        wait: c"cuStreamSynchronize" | c"hipStreamSynchronize" (Handle) -> Status;
        destroy_stream: c"cuStreamDestroy_v2" | c"hipStreamDestroy" (Handle) -> Status;
        launch: c"cuLaunchKernel" | c"hipModuleLaunchKernel" (
            Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
            *mut usize, *mut usize
        ) -> Status;
    }
}

functions! {
    /// These only make copies faster.
    Pinning {
        pin: c"cuMemHostRegister_v2" | c"hipHostRegister" (*mut c_void, usize, c_uint) -> Status;
        unpin: c"cuMemHostUnregister" | c"hipHostUnregister" (*mut c_void) -> Status;
    }
}

functions! {
    Cuda {
        retain: c"cuDevicePrimaryCtxRetain" (*mut Handle, c_int) -> Status;
        push: c"cuCtxPushCurrent_v2" (Handle) -> Status;
        pop: c"cuCtxPopCurrent_v2" (*mut Handle) -> Status;
        create_stream: c"cuStreamCreate" (*mut Handle, c_uint) -> Status;
        error_name: c"cuGetErrorName" (Status, *mut *const c_char) -> Status;
    }
}

functions! {
    Hip {
        current: c"hipGetDevice" (*mut c_int) -> Status;
        select: c"hipSetDevice" (c_int) -> Status;
        create_stream: c"hipStreamCreate" (*mut Handle) -> Status;
        error_name: c"hipGetErrorName" (Status) -> *const c_char;
        take_error: c"hipGetLastError" () -> Status;
    }
}
