//! What differs between makers of GPUs.

use docc_llvm::{Backend, Builder, DeviceModule, Value};
use docc_plugin::Options;
use std::path::PathBuf;

pub struct Facts {
    /// For `-docc-tune`.
    pub target: &'static str,
    /// For remarks.
    pub device: &'static str,
    /// As in `runtime/stub/device.h`.
    pub id: i128,
    pub kernel_convention: u32,
    /// The intrinsics that number a block in its grid, and a thread in its block.
    pub block: &'static str,
    pub thread: &'static str,
    /// How the symbols of its maths and printing libraries start.
    pub library_prefixes: &'static [&'static str],
}

/// What a kernel needs beyond the back end.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    Printing,
    Maths,
}

pub trait Vendor: Sync {
    fn facts(&self) -> &'static Facts;

    /// Those that the flags ask for, the most recent first.
    fn architectures(&self, options: &Options) -> Result<Vec<String>, String>;

    /// What to install, if something that a kernel takes is missing.
    fn check_installed(&self, options: &Options, needs: Needs) -> Result<(), String>;

    /// The library's symbol for a function of `<math.h>`, by its name for `double`.
    fn maths_symbol(&self, name: &str, bits: u32) -> String;

    fn backend(&self, architecture: &str) -> Result<Backend, String>;

    /// The attribute that tells the back end how many threads a kernel's blocks have.
    fn block_size(&self, threads: &str) -> docc_llvm::Attribute;

    fn barrier(&self, builder: &Builder);

    /// `arguments` are widened as for C's `printf`. `length` counts the format's NUL.
    fn printf(&self, builder: &Builder, format: Value, length: u64, arguments: &[Value]);

    /// What the driver loads, from an optimised module.
    fn compile(
        &self,
        options: &Options,
        architecture: &str,
        module: DeviceModule,
        uses_libraries: bool,
    ) -> Result<Vec<u8>, String>;
}

/// The names in a flag's lists, each one of `known`, in the reverse of that order.
pub fn chosen_architectures(
    options: &Options,
    flag: &str,
    known: &[&str],
    default: &[&str],
) -> Result<Vec<String>, String> {
    let lists: Vec<_> = options.values(flag).iter().map(|list| list.to_string_lossy()).collect();
    let asked: Vec<&str> = lists.iter().flat_map(|list| list.split(',')).collect();
    if let Some(unknown) = asked.iter().find(|name| !known.contains(name)) {
        let known = known.join(", ");
        return Err(format!(
            "`-docc-{flag}` does not take `{unknown}`; the architectures are {known}"
        ));
    }
    let wanted = if asked.is_empty() { default } else { &asked };
    Ok(known.iter().rev().filter(|name| wanted.contains(name)).map(|&name| name.into()).collect())
}

/// The path that a flag gives, or else the first of the usual ones that `is_it`.
pub fn locate(
    options: &Options,
    flag: &str,
    usual: &[&str],
    is_it: impl Fn(&PathBuf) -> bool,
) -> Option<PathBuf> {
    match options.value(flag) {
        Some(given) => Some(given.into()).filter(is_it),
        None => usual.iter().map(PathBuf::from).find(is_it),
    }
}

/// Links in a file of bitcode.
pub fn link_library(module: &DeviceModule, path: &std::path::Path) -> Result<(), String> {
    let failure = |problem: String| format!("cannot use {}: {problem}", path.display());
    let bitcode = std::fs::read(path).map_err(|error| failure(error.to_string()))?;
    module.link_needed(&bitcode).map_err(failure)
}

/// Whether a file starts as LLVM's bitcode does.
pub fn is_bitcode(path: &std::path::Path) -> bool {
    use std::io::Read;
    let mut magic = [0; 4];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"BC\xc0\xde"
}
