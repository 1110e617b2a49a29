//! An AMD code object. Its length is not given, so it is read in place.

use std::slice;

use docc_standin_device::{Status, fatal, settings};
use libc::{Elf64_Ehdr, Elf64_Shdr};

use crate::retarget;

const EM_AMDGPU: u16 = 224;

/// The low byte of the header's flags for each architecture.
const ARCHITECTURES: [(&str, u8); 12] = [
    ("gfx900", 0x2c),
    ("gfx906", 0x2f),
    ("gfx908", 0x30),
    ("gfx90a", 0x3f),
    ("gfx942", 0x4c),
    ("gfx950", 0x4f),
    ("gfx1030", 0x36),
    ("gfx1100", 0x41),
    ("gfx1101", 0x46),
    ("gfx1102", 0x47),
    ("gfx1200", 0x48),
    ("gfx1201", 0x4e),
];

pub struct CodeObject {
    start: *const u8,
    header: Elf64_Ehdr,
}

impl CodeObject {
    /// Fails unless it is a linked object for this device.
    ///
    /// # Safety
    /// `start` is null, or a whole ELF file that outlives the result, or else is not ELF within
    /// its first four bytes.
    pub unsafe fn new(start: *const u8) -> Result<Self, Status> {
        // SAFETY: the caller's promise.
        let header: Elf64_Ehdr = unsafe {
            if start.is_null() || (0..4).any(|index| *start.add(index) != b"\x7fELF"[index]) {
                return Err(Status::INVALID_IMAGE);
            }
            start.cast::<Elf64_Ehdr>().read_unaligned()
        };
        if header.e_machine != EM_AMDGPU || header.e_type != libc::ET_DYN {
            return Err(Status::INVALID_IMAGE.because("not a linked AMD code object"));
        }
        if !ARCHITECTURES.contains(&(&settings().amd_architecture, header.e_flags as u8)) {
            return Err(Status::NO_BINARY_FOR_GPU);
        }
        Ok(Self { start, header })
    }

    /// Fails unless the machine code exports every kernel of the IR.
    pub fn device_ir(&self) -> Result<&str, Status> {
        let Some(ir) = self.section(".docc.ir").and_then(|bytes| str::from_utf8(bytes).ok()) else {
            fatal("the code object has no IR as text: compile with -docc-rocm-embed-ir");
        };
        let exported = String::from_utf8_lossy(self.section(".dynstr").unwrap_or_default());
        match retarget::kernels(ir).iter().find(|name| !exported.contains(&format!("{name}.kd\0")))
        {
            Some(name) => Err(Status::INVALID_IMAGE.because(format!("`{name}` is not exported"))),
            None => Ok(ir.trim_end_matches('\0')),
        }
    }

    fn section(&self, name: &str) -> Option<&[u8]> {
        let names = self.contents(self.section_header(self.header.e_shstrndx));
        let name = format!("{name}\0");
        let mut headers = (0..self.header.e_shnum).map(|index| self.section_header(index));
        let is_named =
            |header: &Elf64_Shdr| names[header.sh_name as usize..].starts_with(name.as_bytes());
        headers.find(is_named).map(|header| self.contents(header))
    }

    fn section_header(&self, index: u16) -> Elf64_Shdr {
        // SAFETY: the file is whole, and the index comes from its header.
        unsafe {
            let table = self.start.add(self.header.e_shoff as usize).cast::<Elf64_Shdr>();
            table.add(index.into()).read_unaligned()
        }
    }

    fn contents(&self, header: Elf64_Shdr) -> &[u8] {
        // SAFETY: the file is whole, and the section is one of its own.
        unsafe {
            slice::from_raw_parts(
                self.start.add(header.sh_offset as usize),
                header.sh_size as usize,
            )
        }
    }
}
