//! Installs what docc needs beyond Rust, so that one command works on a fresh Debian 12.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell;

/// Each Debian package, and what it is for. Polly is inside libLLVM, and Graphite inside gcc.
const PACKAGES: &[(&str, &str)] = &[
    ("clang-22", "the compiler that docc plugs into"),
    ("llvm-22-dev", "LLVM's headers and tools"),
    ("libisl-dev", "dependence analysis"),
    ("libgmp-dev", "isl's arithmetic"),
    ("libomp-22-dev", "threads"),
    ("gcc", "tests and benchmarks against another compiler"),
    ("g++", "the same, and the bridge to LLVM"),
    ("lld-22", "tests of link-time optimisation"),
    ("libclang-rt-22-dev", "tests with sanitizers"),
    ("gdb", "tests of debug information"),
    ("make", "tests of the CMake package"),
    ("python3-pip", "fetches a CMake for them, as Debian 12's is too old"),
    ("python3-venv", "holds the simulator of Tenstorrent's cards"),
    ("dpkg-dev", "finds the Debian package's dependencies"),
    ("automake", "tests under autoconf"),
    ("libtool", "the same"),
    ("meson", "tests under Meson and Ninja"),
    ("ccache", "tests under a compiler cache"),
    ("mpich", "tests with two MPI ranks"),
    ("libmpich-dev", "the same"),
    ("csmith", "random programs"),
    ("libcsmith-dev", "their headers"),
    ("pkg-config", "tests of its file"),
    ("chromium", "tests of the report's page"),
    ("shellcheck", "checks of the shell scripts"),
];

pub fn install_missing_packages() -> Result<()> {
    install_missing(PACKAGES)
}

pub fn install_missing(packages: &[(&str, &str)]) -> Result<()> {
    let missing: Vec<_> = packages.iter().filter(|(name, _)| !is_installed(name)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let listing: String = missing.iter().map(|(name, why)| format!("\n  {name:20}{why}")).collect();
    ensure!(
        is_debian(&fs::read_to_string("/etc/os-release").unwrap_or_default()),
        "packages can be installed for you only on Debian. Install your system's versions of \
         these, then pass --no-setup:{listing}"
    );

    eprintln!("Installing missing packages with apt-get:{listing}");
    // One unreachable repository fails the update, and need not be one that we install from.
    if let Err(error) = shell::run(apt_get().arg("update")) {
        eprintln!("warning: {error:#}");
    }
    // `--no-remove`: whether to give up a conflicting package is the user's decision.
    let install = ["install", "--yes", "--no-install-recommends", "--no-remove"];
    shell::run(apt_get().args(install).args(missing.iter().map(|(name, _)| name))).context(
        "cannot install the packages, which takes root or sudo and, for LLVM 22 on Debian 12, \
         the bookworm-security repository",
    )
}

/// Fails unless `cargo <subcommand>` works, naming the rustup component that provides it.
pub fn require_component(subcommand: &str, component: &str) -> Result<()> {
    ensure!(
        shell::read(&mut shell::cargo(&[subcommand, "--version"])).is_some(),
        "{component} is not installed; run `rustup component add {component}`"
    );
    Ok(())
}

fn is_installed(package: &str) -> bool {
    let query = ["--show", "--showformat=${db:Status-Status}\n", package];
    // One line for each architecture.
    let statuses = shell::read(Command::new("dpkg-query").args(query)).unwrap_or_default();
    statuses.lines().any(|status| status == "installed")
}

fn is_debian(os_release: &str) -> bool {
    let mut ids = os_release.lines().filter_map(|line| line.strip_prefix("ID="));
    ids.any(|id| id.trim_matches('"') == "debian")
}

fn apt_get() -> Command {
    let is_root = shell::read(Command::new("id").arg("-u")).is_some_and(|id| id == "0");
    // Both take variables before the command; sudo would drop one set in its environment.
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]);
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_derivative_is_not_debian() {
        assert!(is_debian("VERSION_ID=\"12\"\nID=debian\n"));
        assert!(!is_debian("ID=ubuntu\nID_LIKE=debian\n"));
        assert!(!is_debian(""));
    }
}
