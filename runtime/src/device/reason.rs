//! Why the host runs a region.

use std::ffi::{CStr, CString};
use std::sync::Mutex;

use crate::lock::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The call does not suit a device.
    Refusal(&'static CStr),
    /// The device should have run it.
    Fault(&'static CStr),
    /// A fault that freeing memory may mend.
    NoMemory(&'static CStr),
    /// A fault that says only that some code is for another device.
    ForeignCode(&'static CStr),
}

pub type Result<T> = std::result::Result<T, Reason>;

impl Reason {
    pub const DISABLED: Self = Self::Refusal(c"DOCC_OFFLOAD is disabled");
    pub const HOST_IS_FASTER: Self = Self::Refusal(c"the host is faster");
    pub const NOT_STARTED: Self = Self::Refusal(c"too little work so far to start the device");
    pub const EXITING: Self = Self::Refusal(c"the program is exiting");
    pub const TOO_LARGE: Self = Self::Refusal(c"an array's extent is too large");
    pub const TOO_MANY_LINES: Self = Self::Refusal(c"too many lines for a device to print");
    pub const ROWS_OVERLAP: Self = Self::Refusal(c"rows overlap an array that is written");
    pub const HANDLED_PAGES: Self =
        Self::Refusal(c"a signal handler may supply an array's unreadable pages");

    pub const FLOAT_TRAPS: Self = Self::Fault(c"floating-point traps are enabled");
    pub const FLOAT_MODE: Self = Self::Fault(c"the floating-point mode is not the default");
    pub const FORKED: Self = Self::Fault(c"a forked child cannot use its parent's driver");
    pub const PRIVILEGED: Self = Self::Fault(c"a set-uid program loads no driver");
    pub const NO_CODE: Self = Self::Fault(c"no code for this device");
    pub const GRID_TOO_LARGE: Self = Self::Fault(c"a launch exceeds the device's limits");
    pub const BUG: Self = Self::Fault(c"an internal error in docc's runtime");

    pub const NO_HOST_MEMORY: Self = Self::NoMemory(c"out of memory on the host");

    pub fn text(self) -> &'static CStr {
        let (Self::Refusal(text)
        | Self::Fault(text)
        | Self::NoMemory(text)
        | Self::ForeignCode(text)) = self;
        text
    }

    pub fn is_fault(self) -> bool {
        !matches!(self, Self::Refusal(_))
    }
}

/// Keeps one copy of each text for good, so a text must not hold a size or an address.
pub fn intern(text: &str) -> &'static CStr {
    static TEXTS: Mutex<Vec<&CStr>> = Mutex::new(Vec::new());
    let mut texts = lock(&TEXTS);
    texts.iter().copied().find(|known| known.to_bytes() == text.as_bytes()).unwrap_or_else(|| {
        let text = Box::leak(CString::new(text).unwrap_or_default().into_boxed_c_str());
        texts.push(text);
        text
    })
}
