//! The names and descriptions of error codes. They need no driver, even in a forked child.

use std::ffi::{CStr, c_char};

use docc_standin_device::{Status, take_last_error};

const ERRORS: &[(u32, &CStr, &CStr)] = &[
    (0, c"hipSuccess", c"no error"),
    (1, c"hipErrorInvalidValue", c"invalid argument"),
    (2, c"hipErrorOutOfMemory", c"out of memory"),
    (3, c"hipErrorNotInitialized", c"initialization error"),
    (4, c"hipErrorDeinitialized", c"driver shutting down"),
    (9, c"hipErrorInvalidConfiguration", c"invalid configuration argument"),
    (21, c"hipErrorInvalidMemcpyDirection", c"invalid copy direction"),
    (35, c"hipErrorInsufficientDriver", c"the driver is too old"),
    (100, c"hipErrorNoDevice", c"no ROCm-capable device is detected"),
    (101, c"hipErrorInvalidDevice", c"invalid device ordinal"),
    (200, c"hipErrorInvalidImage", c"device kernel image is invalid"),
    (209, c"hipErrorNoBinaryForGpu", c"no kernel image is available for the device"),
    (214, c"hipErrorECCNotCorrectable", c"uncorrectable ECC error encountered"),
    (218, c"hipErrorInvalidKernelFile", c"invalid kernel file"),
    (400, c"hipErrorInvalidHandle", c"invalid resource handle"),
    (500, c"hipErrorNotFound", c"named symbol not found"),
    (700, c"hipErrorIllegalAddress", c"an illegal memory access was encountered"),
    (701, c"hipErrorLaunchOutOfResources", c"too many resources requested for launch"),
    (702, c"hipErrorLaunchTimeOut", c"the launch timed out and was terminated"),
    (712, c"hipErrorHostMemoryAlreadyRegistered", c"the memory is already mapped"),
    (713, c"hipErrorHostMemoryNotRegistered", c"the memory is not registered"),
    (719, c"hipErrorLaunchFailure", c"unspecified launch failure"),
];

#[unsafe(no_mangle)]
pub extern "C" fn hipGetErrorName(code: u32) -> *const c_char {
    Status(code).look_up(ERRORS).map_or(c"hipErrorUnknown", |(name, _)| name).as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetErrorString(code: u32) -> *const c_char {
    Status(code).look_up(ERRORS).map_or(c"unknown error", |(_, description)| description).as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetLastError() -> u32 {
    take_last_error()
}
