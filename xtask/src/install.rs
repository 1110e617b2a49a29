//! `cargo xtask install`: lays a build out under a prefix, which can then be moved anywhere.
//!
//! It builds nothing and only reads the build, so the tests of plugins include this file and
//! install beside other tests. For that, it uses nothing else of this crate.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use docc_integration::layout;
use tempfile::TempDir;

const EXECUTABLE: u32 = 0o755;
const DATA: u32 = 0o644;

/// What cargo calls each file, and where it goes. Shared libraries go by their sonames.
const BUILT: &[(&str, &str)] = &[
    ("docc-tool", "bin/docc-tool"),
    ("libdocc.so", "lib/docc/libdocc.so"),
    ("libdocc_rt.so", "lib/docc/libdocc_rt.so.1"),
    ("libdocc_sdfg_c.so", "lib/libdocc_sdfg.so.1"),
];
const UNSEALED_RUNTIME: &str = "libdocc_rt.a";

/// Installs the files that cargo left in `built`, and those of the checkout that go with them.
pub fn install(built: &Path, prefix: &Path) -> Result<()> {
    // Better to stop now than to leave half of one version and half of another.
    for name in BUILT.iter().map(|(name, _)| name).chain([&UNSEALED_RUNTIME]) {
        let path = built.join(name);
        ensure!(path.is_file(), "{} is missing; run `cargo build --release`", path.display());
    }

    let checkout = layout::checkout();
    for (name, place) in BUILT {
        copy(&built.join(name), &prefix.join(place), EXECUTABLE)?;
    }
    put(&prefix.join("lib/libdocc_sdfg.so"), |new| Ok(symlink("libdocc_sdfg.so.1", new)?))?;
    put(&prefix.join("lib/docc/libdocc_rt_sealed.a"), |new| {
        seal(&built.join(UNSEALED_RUNTIME), new)
    })?;
    for name in ["docc-cc", "docc-cpp"] {
        copy(&checkout.join("wrappers").join(name), &prefix.join("bin").join(name), EXECUTABLE)?;
    }

    copy_folder(&checkout.join("plugin/include"), &prefix.join("include"))?;
    copy_folder(&checkout.join("sdfg/schema"), &prefix.join("share/docc"))?;
    cmake_package(&checkout.join("plugin/cmake"), &prefix.join("lib/cmake/sdfglib"))
}

fn seal(runtime: &Path, sealed: &Path) -> Result<()> {
    let script = layout::checkout().join("wrappers/seal-runtime");
    let output = Command::new(script).arg(runtime).arg(sealed).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
    set_mode(sealed, DATA)
}

fn cmake_package(from: &Path, to: &Path) -> Result<()> {
    copy(&from.join("sdfglibConfig.cmake"), &to.join("sdfglibConfig.cmake"), DATA)?;
    put(&to.join("sdfglibConfigVersion.cmake"), |new| {
        let template = fs::read_to_string(from.join("sdfglibConfigVersion.cmake.in"))?;
        fs::write(new, template.replace("@VERSION@", env!("CARGO_PKG_VERSION")))?;
        set_mode(new, DATA)
    })
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_folder(&from, &to)? } else { copy(&from, &to, DATA)? }
    }
    Ok(())
}

fn copy(from: &Path, to: &Path, mode: u32) -> Result<()> {
    put(to, |new| {
        fs::copy(from, new)?;
        set_mode(new, mode)
    })
}

fn set_mode(file: &Path, mode: u32) -> Result<()> {
    Ok(fs::set_permissions(file, Permissions::from_mode(mode))?)
}

/// Has `make` write a file beside its place, then renames it there. A running compiler keeps the
/// old file, where writing over it would crash that compiler.
fn put(place: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let attempt = || -> Result<()> {
        let folder = place.parent().context("it is in no folder")?;
        fs::create_dir_all(folder)?;
        let scratch = TempDir::with_prefix_in(".docc-install-", folder)?;
        let new = scratch.path().join("new");
        make(&new)?;
        Ok(fs::rename(new, place)?)
    };
    attempt().with_context(|| format!("cannot install {}", place.display()))
}
