//! Builds a kernel of this folder for a GPU and for the host, without docc.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use docc_integration::standins::{StandIn, Vendor};
use docc_integration::{Run, layout, process, toolkits};
use tempfile::TempDir;

pub struct Built {
    folder: TempDir,
}

impl Built {
    /// `NAME.c`, run by `compare.c`.
    pub fn new(vendor: Vendor, name: &str, flags: &[&str]) -> Result<Self> {
        Self::with_host(vendor, "compare", name, flags)
    }

    /// `flags` are for the device's side.
    pub fn with_host(vendor: Vendor, host: &str, name: &str, flags: &[&str]) -> Result<Self> {
        let built = Self { folder: TempDir::new()? };
        let mut device = clang();
        device.arg(source(name)).args(["-O3", "-S"]).args(flags);
        match vendor {
            Vendor::Cuda => built.ptx(device)?,
            Vendor::Rocm => built.code_object(device)?,
        }

        let mut command = clang();
        match vendor {
            Vendor::Cuda => command.arg("-I").arg(toolkits::cuda_include_dir()?),
            Vendor::Rocm => {
                command.args(["-D__HIP_PLATFORM_AMD__", "-I"]).arg(toolkits::hip_include_dir()?)
            }
        };
        let stand_in = StandIn::new(vendor)?;
        command.args([source(host), source(name)]).arg("-L").arg(stand_in.folder());
        command.arg(format!("-l:{}", vendor.library())).args(["-lm", "-pthread", "-o"]);
        run(command.arg(built.file("program")))?;
        Ok(built)
    }

    pub fn image(&self) -> PathBuf {
        self.file("image")
    }

    /// Wants the host's bits, on device 0.
    pub fn run(&self) -> Run {
        self.run_with(0, 0)
    }

    pub fn run_with(&self, device: usize, tolerance: u32) -> Run {
        let numbers = [device.to_string(), tolerance.to_string()];
        Run::new(&self.file("program")).args(&[self.image()]).args(&numbers)
    }

    fn ptx(&self, mut clang: Command) -> Result<()> {
        clang.args(["--target=nvptx64-nvidia-cuda", "--cuda-feature=+ptx80"]);
        clang.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]).arg(toolkits::libdevice()?);
        run(clang.arg("-o").arg(self.image()))
    }

    /// Only the symbols of the machine code matter here, so no library is linked.
    fn code_object(&self, mut compile: Command) -> Result<()> {
        const TARGET: [&str; 3] = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib"];
        let (ir, shell, object) = (self.file("ir.ll"), self.file("shell.c"), self.file("shell.o"));
        run(compile.args(TARGET).args(["-emit-llvm", "-o"]).arg(&ir))?;
        let embed = format!(r#"asm(".section .docc.ir\n.incbin \"{}\"");"#, ir.display());
        fs::write(
            &shell,
            embed + r#"__attribute__((amdgpu_kernel, visibility("protected"))) void kernel() {}"#,
        )?;
        run(clang().args(TARGET).arg("-c").arg(shell).arg("-o").arg(&object))?;
        run(Command::new("ld.lld-22").arg("-shared").arg(object).arg("-o").arg(self.image()))
    }

    fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }
}

fn clang() -> Command {
    let mut command = Command::new("clang-22");
    command.args(["-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fwrapv"]);
    command
}

fn source(name: &str) -> PathBuf {
    layout::integration_dir().join(format!("tests/standins/{name}.c"))
}

fn run(command: &mut Command) -> Result<()> {
    process::capture(command, Duration::from_secs(300))?.succeeded().map(drop)
}
