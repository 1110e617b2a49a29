//! `cargo xtask test`: every check that CI makes, the quickest first.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use docc_integration::layout;

use crate::shell::{self, cargo};
use crate::{projects, setup};

#[derive(clap::Args)]
pub struct Options {
    /// Run every benchmark and hazard in every configuration, not in a covering selection
    #[arg(long)]
    full: bool,
}

pub fn run(options: &Options) -> Result<()> {
    setup::require_component("fmt", "rustfmt")?;
    setup::require_component("clippy", "clippy")?;

    shell::run(&mut cargo(&["fmt", "--all", "--check"]))?;
    shellcheck()?;
    shell::run(&mut cargo(&["clippy", "--workspace", "--all-targets", "--", "-D", "warnings"]))?;
    // `cargo test` alone would not build the shared libraries that the end-to-end tests load.
    // Without `--all-targets`, the tests' dependencies would then have everything built again.
    shell::run(&mut cargo(&["build", "--release", "--workspace", "--all-targets"]))?;
    let mut tests = cargo(&["test", "--release", "--workspace", "--no-fail-fast"]);
    if options.full {
        tests.env("DOCC_TEST_FULL", "1");
    }
    shell::run(&mut tests)?;
    projects::run(&projects::Options::only(projects::QUICK), false)
}

fn shellcheck() -> Result<()> {
    let root = layout::checkout();
    let scripts = shell_scripts(root)?;
    let relative = scripts.iter().map(|script| script.strip_prefix(root).unwrap_or(script));
    let follow_sources = ["--external-sources", "--source-path=SCRIPTDIR"];
    shell::run(Command::new("shellcheck").current_dir(root).args(follow_sources).args(relative))
}

/// Found by searching, so that a new script cannot escape the check.
fn shell_scripts(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut scripts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_dir() && !is_generated(&path) {
            scripts.extend(shell_scripts(&path)?);
        } else if kind.is_file() && is_shell_script(&path)? {
            scripts.push(path);
        }
    }
    scripts.sort();
    Ok(scripts)
}

fn is_generated(folder: &Path) -> bool {
    folder.ends_with(".git") || folder.ends_with("target") || folder == layout::target_dir()
}

fn is_shell_script(path: &Path) -> io::Result<bool> {
    let mut first = Vec::new();
    BufReader::new(File::open(path)?.take(100)).read_until(b'\n', &mut first)?;
    let first = String::from_utf8_lossy(&first);
    let names_shell = first.trim_end().split([' ', '/']).any(|word| matches!(word, "sh" | "bash"));
    Ok(first.starts_with("#!") && names_shell || path.extension().is_some_and(|end| end == "sh"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_scripts_without_an_extension_and_in_hidden_folders() {
        let root = layout::checkout();
        let scripts = shell_scripts(root).unwrap();
        let wrappers =
            ["docc-cc", "docc-cpp", "seal-runtime"].map(|name| root.join("wrappers").join(name));
        let others = [
            ".ci/run",
            "runtime/tests/programs/print-arguments",
            "runtime/tests/programs/clang-without-plugin",
        ];
        for script in wrappers.into_iter().chain(others.map(|name| root.join(name))) {
            assert!(scripts.contains(&script), "{} is not checked", script.display());
        }
        assert!(!scripts.contains(&root.join("Cargo.toml")));
        assert!(!scripts.iter().any(|script| script.starts_with(root.join(".git"))));
    }
}
