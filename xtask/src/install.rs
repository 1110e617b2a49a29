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
/// Files and folders of the checkout, and where they go.
const DATA_FILES: &[(&str, &str)] = &[
    ("README.md", "share/doc/docc/README.md"),
    ("docs", "share/doc/docc/docs"),
    // Not under share/doc, which slim systems leave out.
    ("integration/examples/demo.c", "share/docc/examples/demo.c"),
    ("plugin/cmake/sdfglibConfig.cmake", "lib/cmake/sdfglib/sdfglibConfig.cmake"),
    ("plugin/include", "include"),
    ("sdfg/schema", "share/docc"),
    ("wrappers/cmake/doccConfig.cmake", "lib/cmake/docc/doccConfig.cmake"),
    ("wrappers/cmake/toolchain.cmake", "share/docc/toolchain.cmake"),
    ("wrappers/man", "share/man/man1"),
];
/// The same, for files that hold the version.
const TEMPLATES: &[(&str, &str)] = &[
    ("plugin/cmake/ConfigVersion.cmake.in", "lib/cmake/sdfglib/sdfglibConfigVersion.cmake"),
    ("plugin/cmake/ConfigVersion.cmake.in", "lib/cmake/docc/doccConfigVersion.cmake"),
    ("wrappers/docc.pc.in", "lib/pkgconfig/docc.pc"),
];
const LINKS: &[(&str, &str)] = &[
    ("bin/docc", "docc-cc"),
    ("bin/docc-llvm-ranlib", "docc-llvm-ar"),
    ("lib/libdocc_sdfg.so", "libdocc_sdfg.so.1"),
    ("share/man/man1/docc-cpp.1", "docc-cc.1"),
    ("share/man/man1/docc.1", "docc-cc.1"),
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
    for (place, target) in LINKS {
        put(&prefix.join(place), |new| Ok(symlink(target, new)?))?;
    }
    put(&prefix.join("lib/docc/libdocc_rt_sealed.a"), |new| {
        seal(&built.join(UNSEALED_RUNTIME), new)
    })?;
    for name in ["docc-cc", "docc-cpp", "docc-llvm-ar"] {
        copy(&checkout.join("wrappers").join(name), &prefix.join("bin").join(name), EXECUTABLE)?;
    }

    for (name, place) in TEMPLATES {
        fill_in(&checkout.join(name), &prefix.join(place))?;
    }
    DATA_FILES
        .iter()
        .try_for_each(|(name, place)| copy_data(&checkout.join(name), &prefix.join(place)))
}

fn seal(runtime: &Path, sealed: &Path) -> Result<()> {
    let script = layout::checkout().join("wrappers/seal-runtime");
    let output = Command::new(script).arg(runtime).arg(sealed).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
    set_mode(sealed, DATA)
}

fn fill_in(from: &Path, to: &Path) -> Result<()> {
    put(to, |new| {
        let template = fs::read_to_string(from)?;
        fs::write(new, template.replace("@VERSION@", env!("CARGO_PKG_VERSION")))?;
        set_mode(new, DATA)
    })
}

fn copy_data(from: &Path, to: &Path) -> Result<()> {
    if !from.is_dir() {
        return copy(from, to, DATA);
    }
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let entry = entry?;
        copy_data(&entry.path(), &to.join(entry.file_name()))?;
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
