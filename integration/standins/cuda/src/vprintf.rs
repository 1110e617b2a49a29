//! `vprintf`, the one function that the driver gives to kernels.

use docc_standin_device::printf::{self, Values};
use docc_standin_device::{Caller, External, Fault, Status};

/// CUDA prints nonsense for any after these.
const MOST_VALUES: u64 = 32;

pub fn library(name: &str) -> Option<External> {
    (name == "vprintf").then(|| Box::new(vprintf) as External)
}

/// Returns the number of values, not of characters.
fn vprintf(caller: &mut Caller, arguments: &[u64]) -> Result<u64, Box<Fault>> {
    let format = caller.string(arguments[0])?;
    let mut buffer = Buffer { caller, next: arguments[1], taken: 0 };
    printf::print(&format, &mut buffer)?;
    Ok(buffer.taken)
}

/// Values at their natural alignment.
struct Buffer<'a, 'b> {
    caller: &'a mut Caller<'b>,
    next: u64,
    taken: u64,
}

impl Values for Buffer<'_, '_> {
    fn scalar(&mut self, size: u64) -> Result<u64, Box<Fault>> {
        if self.taken == MOST_VALUES {
            return Err(Fault::new(Status::LAUNCH_FAILED, "printf has too many values".into()));
        }
        let address = self.next.next_multiple_of(size);
        (self.next, self.taken) = (address + size, self.taken + 1);
        self.caller.read(address, size)
    }

    fn string(&mut self) -> Result<Vec<u8>, Box<Fault>> {
        let address = self.scalar(8)?;
        self.caller.string(address)
    }
}
