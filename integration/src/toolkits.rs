//! The parts of the vendors' toolkits that tests need, each fetched on first use.
//!
//! They are kept in `DOCC_TEST_CACHE`, or else in `toolkits` under cargo's output folder.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::{layout, process};

/// For one download.
const PATIENCE: Duration = Duration::from_secs(600);

pub const MICROMAMBA_ADVICE: &str = "Packages from conda-forge take micromamba: follow \"Micromamba \
    Installation\" in Mamba's manual, and put that one program on PATH";
const TENSTORRENT: &str = "tenstorrent-0.59.0";

#[derive(Clone, Copy)]
enum Package {
    Pip { name: &'static str, version: &'static str },
    Conda { name: &'static str, version: &'static str },
    Debian { name: &'static str },
}

const CUDA_COMPILER: Package = Package::Pip { name: "nvidia-cuda-nvcc-cu12", version: "12.9.86" };
const CUDA_RUNTIME: Package = Package::Pip { name: "nvidia-cuda-runtime-cu12", version: "12.9.79" };
const CUDA_STUBS: Package = Package::Conda { name: "cuda-driver-dev_linux-64", version: "12.9.79" };
const SENTRYWARD: Package = Package::Pip { name: "sentryward", version: "0.1.1" };
const ROCM_DEVICE_LIBS: Package = Package::Conda { name: "rocm-device-libs", version: "6.4.3" };
const TTNN: Package = Package::Pip { name: "ttnn", version: "0.81.1" };
const HIP_HEADERS: Package = Package::Debian { name: "libamdhip64-dev" };

/// NVIDIA's maths library, `libdevice.10.bc`.
pub fn libdevice() -> Result<PathBuf> {
    CUDA_COMPILER.file("nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc")
}

/// NVIDIA's assembler.
pub fn ptxas() -> Result<PathBuf> {
    CUDA_COMPILER.file("nvidia/cuda_nvcc/bin/ptxas")
}

/// The folder that holds `cuda.h`.
pub fn cuda_include_dir() -> Result<PathBuf> {
    CUDA_RUNTIME.file("nvidia/cuda_runtime/include")
}

/// NVIDIA's stub of the driver, `libcuda.so`: it has every symbol, and its `cuInit` fails.
pub fn cuda_stub_driver() -> Result<PathBuf> {
    CUDA_STUBS.file("targets/x86_64-linux/lib/stubs/libcuda.so")
}

/// The race checker for PTX. A command, since Python must be told where it is.
pub fn sentryward() -> Result<Command> {
    let mut command = Command::new("python3");
    command.args(["-m", "sentryward"]).env("PYTHONPATH", SENTRYWARD.installed()?);
    Ok(command)
}

/// The folder of ROCm's device libraries, such as `ocml.bc`.
pub fn rocm_device_libs() -> Result<PathBuf> {
    ROCM_DEVICE_LIBS.file("lib/amdgcn/bitcode")
}

/// The folder that holds `hip/hip_runtime_api.h`.
pub fn hip_include_dir() -> Result<PathBuf> {
    HIP_HEADERS.file("usr/include")
}

/// The kernels' headers of a later Metalium than can run here.
pub fn current_metalium() -> Result<PathBuf> {
    TTNN.file("ttnn/tt_metal")
}

pub fn can_have_tenstorrent() -> bool {
    cache_dir().join(TENSTORRENT).join("activate").exists() || require_micromamba().is_ok()
}

/// What `integration/tenstorrent/setup` installs. It cannot be moved, so it is made in its place.
pub fn tenstorrent() -> Result<PathBuf> {
    let root = cache_dir().join(TENSTORRENT);
    fs::create_dir_all(cache_dir())?;
    let lock = File::create(cache_dir().join(format!("{TENSTORRENT}.lock")))?;
    lock.lock()?;
    // The script writes this file last.
    if !root.join("activate").exists() {
        require_micromamba()?;
        let _ = fs::remove_dir_all(&root);
        run(Command::new(layout::integration_dir().join("tenstorrent/setup")).arg(&root))?;
    }
    Ok(root)
}

fn cache_dir() -> PathBuf {
    let chosen = env::var_os("DOCC_TEST_CACHE").filter(|dir| !dir.is_empty());
    chosen.map_or_else(|| layout::target_dir().join("toolkits"), |dir| layout::checkout().join(dir))
}

/// A folder of the cache. `make` gets its path, and that of an empty one for scratch.
pub fn made_once(label: &str, make: impl FnOnce(&Path, &Path) -> Result<()>) -> Result<PathBuf> {
    let cache = cache_dir();
    let folder = cache.join(label);
    if folder.exists() {
        return Ok(folder);
    }
    fs::create_dir_all(&cache).with_context(|| format!("cannot make {}", cache.display()))?;
    // Other threads and processes wait here for the first one.
    let lock = File::create(cache.join(format!("{label}.lock")))?;
    lock.lock()?;
    if !folder.exists() {
        // The folder appears whole or not at all.
        let scratch = TempDir::with_prefix_in("partial-", &cache)?;
        let new = scratch.path().join("new");
        make(&new, scratch.path()).with_context(|| format!("cannot get {label}"))?;
        fs::rename(new, &folder)?;
    }
    Ok(folder)
}

fn require_micromamba() -> Result<()> {
    run(Command::new("micromamba").arg("--version")).context(MICROMAMBA_ADVICE)
}

impl Package {
    fn label(self) -> String {
        match self {
            Self::Pip { name, version } | Self::Conda { name, version } => {
                format!("{name}-{version}")
            }
            Self::Debian { name } => name.into(),
        }
    }

    fn file(self, relative: &str) -> Result<PathBuf> {
        let path = self.installed()?.join(relative);
        ensure!(path.exists(), "{} is missing; delete its package's folder", path.display());
        Ok(path)
    }

    fn installed(self) -> Result<PathBuf> {
        made_once(&self.label(), |folder, scratch| self.fetch(folder, scratch))
    }

    fn fetch(self, folder: &Path, scratch: &Path) -> Result<()> {
        match self {
            Self::Pip { name, version } => {
                let mut pip = Command::new("python3");
                pip.args(["-m", "pip", "install", "--only-binary=:all:", "--no-deps", "--target"]);
                // Only its headers are used, and it is built for just a few Pythons.
                let python = if name == "ttnn" { &["--python-version", "3.10"][..] } else { &[] };
                run(pip.arg(folder).args(python).arg(format!("{name}=={version}")))
            }
            Self::Conda { name, version } => {
                require_micromamba()?;
                let mut micromamba = Command::new("micromamba");
                micromamba.args(["create", "--yes", "--no-deps", "--always-copy"]);
                micromamba.args(["--override-channels", "--channel", "conda-forge", "--prefix"]);
                run(micromamba.arg(folder).arg(format!("{name}={version}")))
            }
            // Installing it would bring in all of ROCm, whose library tests must not find.
            Self::Debian { name } => {
                run(Command::new("apt-get").args(["download", name]).current_dir(scratch))
                    .context("apt's lists may be out of date: run `apt-get update`")?;
                let archive = fs::read_dir(scratch)?.next().context("apt-get left no file")??;
                run(Command::new("dpkg-deb").arg("--extract").arg(archive.path()).arg(folder))
            }
        }
    }
}

fn run(command: &mut Command) -> Result<()> {
    process::capture(command, PATIENCE)?.succeeded().map(drop)
}
