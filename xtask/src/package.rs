//! `cargo xtask package`: a relocatable tarball and a Debian package, each of one install.
//!
//! Like `install.rs`, it only reads the build, and tests include it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use docc_integration::process;
use tempfile::TempDir;

use crate::install::install;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// What is run or opened by name, and so cannot be read off the binaries. Debian has LLVM 22's libomp
/// only in its development package.
const USED: &str = "clang-22, libomp-22-dev, llvm-22";
const BINARIES: [&str; 4] =
    ["bin/docc-tool", "lib/docc/libdocc.so", "lib/docc/libdocc_rt.so.1", "lib/libdocc_sdfg.so.1"];

/// Returns the tarball and the package, which it puts in `out`.
pub fn package(built: &Path, out: &Path) -> Result<[PathBuf; 2]> {
    fs::create_dir_all(out).with_context(|| format!("cannot make {}", out.display()))?;
    let scratch = TempDir::with_prefix_in(".docc-package-", out)?;
    let (root, name) = (scratch.path().join("root"), format!("docc-{VERSION}"));
    install(built, &scratch.path().join(&name))?;
    read(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(scratch.path().join(&name)))?;

    let tarball = format!("{name}-{}-linux.tar.gz", std::env::consts::ARCH);
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner"]);
    read(tar.current_dir(scratch.path()).args(["--file", &tarball, &name]))?;

    fs::create_dir_all(root.join("DEBIAN"))?;
    fs::rename(scratch.path().join(&name), root.join("usr"))?;
    let architecture = read(Command::new("dpkg").arg("--print-architecture"))?;
    fs::write(root.join("DEBIAN/control"), control(scratch.path(), &architecture)?)?;
    fs::write(root.join("DEBIAN/triggers"), "activate-noawait ldconfig\n")?;
    read(Command::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(&root))?;
    let debian = format!("docc_{VERSION}_{architecture}.deb");
    let mut dpkg = Command::new("dpkg-deb");
    read(dpkg.current_dir(scratch.path()).args([
        "--build",
        "--root-owner-group",
        "-Zgzip",
        "root",
        &debian,
    ]))?;

    for file in [&tarball, &debian] {
        fs::rename(scratch.path().join(file), out.join(file))?;
    }
    Ok([tarball, debian].map(|file| out.join(file)))
}

fn control(scratch: &Path, architecture: &str) -> Result<String> {
    // The tool takes itself to be in a source package.
    fs::create_dir(scratch.join("debian"))?;
    fs::write(scratch.join("debian/control"), "")?;
    let mut shlibdeps = Command::new("dpkg-shlibdeps");
    shlibdeps.current_dir(scratch).arg("-O").args(BINARIES.map(|file| format!("root/usr/{file}")));
    let linked = read(&mut shlibdeps)?;
    let linked = linked.strip_prefix("shlibs:Depends=").context("dpkg-shlibdeps found nothing")?;
    let size = read(Command::new("du").current_dir(scratch).args(["-sk", "root/usr"]))?;
    let size = size.split_whitespace().next().unwrap_or_default();
    Ok(format!(
        "Package: docc\nVersion: {VERSION}\nArchitecture: {architecture}\nMaintainer: The docc project\n\
         Installed-Size: {size}\nDepends: {USED}, {linked}\nSuggests: lld-22\nSection: devel\n\
         Priority: optional\nDescription: optimising C and C++ compiler\n \
         A pass plugin for clang that runs plain loops on every core, in the vector\n \
         units and on accelerators, with the same bits as before.\n"
    ))
}

fn read(command: &mut Command) -> Result<String> {
    let output = process::capture(command, Duration::from_secs(600))?.succeeded()?;
    Ok(output.stdout_text().trim().into())
}
