//! A GPU of either vendor, behind calls that check their status.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::OnceLock;

use super::driver::{Address, Calls, Grid, Image, Kernel, Stream};
use super::reason::{Reason, Result, intern};
use super::selection;
use super::symbols::{self, Common, Cuda, Handle, Hip, Pinning, Status, Vendor};
use crate::abi::string;
use crate::libraries::{self, Library};

enum Specific {
    Cuda { functions: Cuda, context: Handle },
    Hip(Hip),
}

pub struct Driver {
    vendor: Vendor,
    common: Common,
    specific: Specific,
    pinning: Option<Pinning>,
    ordinal: c_int,
    device: c_int,
    most_blocks: [c_int; 3],
    pub poison: OnceLock<Reason>,
}

/// Calls a function of the driver's, which is unsafe, and checks its status.
macro_rules! call {
    ($driver:expr, $function:expr $(, $argument:expr)*) => {
        $driver.check($function.name, ($function.pointer)($($argument),*))
    };
}

impl Driver {
    pub fn start(vendor: Vendor) -> Result<Self> {
        let library = open(vendor)?;
        let mut driver = Self {
            vendor,
            common: Common::find(&library, vendor)?,
            specific: match vendor {
                Vendor::Cuda => {
                    Specific::Cuda { functions: Cuda::find(&library, vendor)?, context: 0 }
                }
                Vendor::Rocm => Specific::Hip(Hip::find(&library, vendor)?),
            },
            pinning: Pinning::find(&library, vendor).ok(),
            ordinal: 0,
            device: 0,
            most_blocks: [0; 3],
            poison: OnceLock::new(),
        };
        driver.ordinal = selection::ordinal(driver.count_devices()?)?.cast_signed();
        let mut device = 0;
        // SAFETY: it only writes `device`.
        unsafe { call!(driver, driver.common.device, &mut device, driver.ordinal) }?;
        driver.device = device;
        let [x, y, z] = vendor.grid_attributes().map(|attribute| driver.attribute(attribute));
        driver.most_blocks = [x?, y?, z?];
        if let Specific::Cuda { functions, context } = &mut driver.specific {
            let retain = functions.retain;
            // SAFETY: it only writes `context`.
            let status = unsafe { (retain.pointer)(context, device) };
            driver.check(retain.name, status)?;
        }
        Ok(driver)
    }

    fn count_devices(&self) -> Result<u32> {
        let mut count = 0;
        // SAFETY: they only write `count`.
        unsafe {
            call!(self, self.common.init, 0)?;
            call!(self, self.common.count, &mut count)?;
        }
        if count <= 0 {
            self.check(self.common.count.name, symbols::NO_DEVICE)?;
        }
        Ok(count.unsigned_abs())
    }

    fn attribute(&self, attribute: c_int) -> Result<c_int> {
        let mut value = 0;
        // SAFETY: it only writes `value`.
        unsafe { call!(self, self.common.attribute, &mut value, attribute, self.device) }?;
        Ok(value)
    }

    pub fn describe(&self) -> Result<String> {
        let mut name = [0_u8; 256];
        // SAFETY: it writes at most 255 bytes.
        unsafe { call!(self, self.common.name, name.as_mut_ptr().cast(), 255, self.device) }?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        Ok(format!("{} {}: {name}", self.vendor.name(), self.ordinal))
    }

    pub fn capability(&self) -> Result<Option<c_int>> {
        if self.vendor != Vendor::Cuda {
            return Ok(None);
        }
        let [major, minor] = symbols::CUDA_CAPABILITY.map(|attribute| self.attribute(attribute));
        Ok(Some(10 * major? + minor?))
    }

    /// Runs `work` with this device current on the calling thread, in place of the program's.
    pub fn with<T>(&self, work: impl FnOnce(Current) -> Result<T>) -> Result<T> {
        // SAFETY: the context is retained for good, and the calls write only these variables.
        unsafe {
            match &self.specific {
                Specific::Cuda { functions, context } => {
                    call!(self, functions.push, *context)?;
                    let result = work(Current(self));
                    let restored = call!(self, functions.pop, &mut 0);
                    result.and_then(|value| restored.map(|()| value))
                }
                Specific::Hip(functions) => {
                    let mut before = 0;
                    call!(self, functions.current, &mut before)?;
                    call!(self, functions.select, self.ordinal)?;
                    let result = work(Current(self));
                    let restored = call!(self, functions.select, before);
                    result.and_then(|value| restored.map(|()| value))
                }
            }
        }
    }

    fn check(&self, function: &CStr, status: Status) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.explain(function, status)) }
    }

    #[cold]
    fn explain(&self, function: &CStr, status: Status) -> Reason {
        let meaning = match status {
            symbols::OUT_OF_MEMORY => "out of memory, ",
            symbols::NO_DEVICE => "no device, ",
            symbols::NO_BINARY => "no code for this device, ",
            symbols::CUDA_STUB_LIBRARY => "the driver is a stub, ",
            symbols::HIP_INSUFFICIENT_DRIVER | symbols::CUDA_PTX_TOO_NEW => {
                "the driver is too old, "
            }
            _ => "",
        };
        let function = function.to_string_lossy();
        let name = self.take_error(status).unwrap_or_else(|| format!("error {status}"));
        let text = intern(&format!("{}: {meaning}{name}", function.trim_end_matches("_v2")));
        match status {
            symbols::OUT_OF_MEMORY => return Reason::NoMemory(text),
            symbols::NO_BINARY => return Reason::ForeignCode(text),
            symbols::DEINITIALISED | symbols::ILLEGAL_ADDRESS | symbols::LAUNCH_FAILED => {
                self.poison.get_or_init(|| Reason::Fault(text));
            }
            _ => {}
        }
        Reason::Fault(text)
    }

    /// Names an error, and keeps the program from taking it for its own.
    fn take_error(&self, status: Status) -> Option<String> {
        let mut name = ptr::null();
        // SAFETY: they take any status, and give null or a constant string.
        unsafe {
            match &self.specific {
                Specific::Cuda { functions, .. } => {
                    if (functions.error_name.pointer)(status, &mut name) != 0 {
                        return None;
                    }
                }
                Specific::Hip(functions) => {
                    (functions.take_error.pointer)();
                    name = (functions.error_name.pointer)(status);
                }
            }
            string(name).map(|name| name.to_string_lossy().into_owned())
        }
    }
}

/// The program's own copy of the library if it has one, and otherwise the newest.
fn open(vendor: Vendor) -> Result<Library> {
    let files = vendor.files();
    let library = libraries::loaded(&files[..1]).into_iter().next();
    library
        .or_else(|| files.iter().rev().find_map(|file| Library::load(file)))
        .ok_or_else(|| Reason::Fault(intern(&format!("dlopen: no driver, {} not found", files[0]))))
}

/// A driver whose device is current on this thread.
#[derive(Clone, Copy)]
pub struct Current<'a>(&'a Driver);

impl Calls for Current<'_> {
    fn poolable_memory(&self) -> Result<usize> {
        let mut total = 0;
        // SAFETY: it only writes the two sizes.
        unsafe { call!(self.0, self.0.common.memory, &mut 0, &mut total) }?;
        Ok(total)
    }

    unsafe fn load(&self, code: &[u8]) -> Result<Image> {
        let mut image = 0;
        // SAFETY: the caller's promise.
        unsafe { call!(self.0, self.0.common.load, &mut image, code.as_ptr().cast()) }?;
        Ok(Image(image))
    }

    fn unload(&self, image: Image) -> Result<()> {
        // SAFETY: the handle is the driver's.
        unsafe { call!(self.0, self.0.common.unload, image.0) }
    }

    fn kernel(&self, image: Image, name: &CStr) -> Result<Kernel> {
        let mut kernel = 0;
        // SAFETY: the handle is the driver's, and it only writes `kernel`.
        unsafe { call!(self.0, self.0.common.kernel, &mut kernel, image.0, name.as_ptr()) }?;
        Ok(Kernel(kernel))
    }

    fn allocate(&self, bytes: usize) -> Result<Address> {
        let mut address = 0;
        // SAFETY: it only writes `address`.
        unsafe { call!(self.0, self.0.common.allocate, &mut address, bytes) }?;
        Ok(address)
    }

    fn free(&self, address: Address) -> Result<()> {
        // SAFETY: it touches none of the host's memory.
        unsafe { call!(self.0, self.0.common.free, address) }
    }

    /// Runs on the default stream, which those of [`Self::create_stream`] keep in step with.
    fn zero(&self, address: Address, bytes: usize) -> Result<()> {
        // SAFETY: it touches none of the host's memory.
        unsafe { call!(self.0, self.0.common.fill, address, 0, bytes) }
    }

    unsafe fn pin(&self, memory: *mut [u8]) -> bool {
        self.0.pinning.as_ref().is_some_and(|pinning| {
            // SAFETY: the caller's promise.
            unsafe { call!(self.0, pinning.pin, memory.cast(), memory.len(), 0) }.is_ok()
        })
    }

    fn unpin(&self, memory: *mut [u8]) -> Result<()> {
        let Some(pinning) = &self.0.pinning else { return Ok(()) };
        // SAFETY: it only looks the address up.
        unsafe { call!(self.0, pinning.unpin, memory.cast()) }
    }

    fn create_stream(&self) -> Result<Stream> {
        let mut stream = 0;
        // SAFETY: they only write `stream`.
        unsafe {
            match &self.0.specific {
                Specific::Cuda { functions, .. } => {
                    call!(self.0, functions.create_stream, &mut stream, 0)
                }
                Specific::Hip(functions) => call!(self.0, functions.create_stream, &mut stream),
            }
        }?;
        Ok(Stream(stream))
    }

    fn destroy_stream(&self, stream: Stream) -> Result<()> {
        // SAFETY: the handle is the driver's.
        unsafe { call!(self.0, self.0.common.destroy_stream, stream.0) }
    }

    fn wait(&self, stream: Stream) -> Result<()> {
        // SAFETY: the handle is the driver's.
        unsafe { call!(self.0, self.0.common.wait, stream.0) }
    }

    unsafe fn upload(&self, to: Address, from: *const [u8], stream: Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.0, self.0.common.upload, to, from.cast(), from.len(), stream.0) }
    }

    unsafe fn download(&self, to: *mut [u8], from: Address, stream: Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.0, self.0.common.download, to.cast(), from, to.len(), stream.0) }
    }

    unsafe fn launch(
        &self,
        kernel: Kernel,
        grid: Grid,
        arguments: &[MaybeUninit<u8>],
        stream: Stream,
    ) -> Result<Vec<u8>> {
        let within = |value: i64, most: u32| {
            u32::try_from(value).ok().filter(|&value| value <= most).ok_or(Reason::GRID_TOO_LARGE)
        };
        // HIP may give an unsigned limit.
        let [x, y, z] = [0, 1, 2]
            .map(|axis| within(grid.blocks[axis], self.0.most_blocks[axis].cast_unsigned()));
        let (x, y, z) = (x?, y?, z?);
        // HIP counts the threads along an axis in 32 bits.
        let threads = within(grid.threads, u32::MAX / x.max(1))?;
        let mut size = arguments.len();
        let mut extra = [
            symbols::PARAMETER_BUFFER,
            arguments.as_ptr().expose_provenance(),
            symbols::PARAMETER_SIZE,
            (&raw mut size).expose_provenance(),
            self.0.vendor.parameters_end(),
        ];
        let extra = if arguments.is_empty() { ptr::null_mut() } else { extra.as_mut_ptr() };
        let (launch, unused) = (self.0.common.launch, ptr::null_mut());
        // SAFETY: the caller's promise. The driver copies the arguments before it returns.
        unsafe {
            call!(self.0, launch, kernel.0, x, y, z, threads, 1, 1, 0, stream.0, unused, extra)
        }?;
        Ok(Vec::new())
    }
}
