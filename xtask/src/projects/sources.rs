//! Debian's source packages, fetched with lists of our own so that the system's apt is left alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::recipes::Project;
use super::{Log, script};
use crate::shell;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// The folder of its pristine source, which appears whole or not at all.
pub fn fetch(cache: &Path, project: &Project) -> Result<PathBuf> {
    let folder = cache.join("sources").join(project.name);
    if !folder.exists() {
        fs::create_dir_all(cache.join("sources"))?;
        let scratch = TempDir::with_prefix_in("partial-", cache)?;
        let log = Log::new(cache, project.name, "source")?;
        let mut apt = apt_get(cache, &log)?;
        log.run(apt.current_dir(scratch.path()).args(["source", "--only-source", project.source]))?;
        let mut entries = fs::read_dir(scratch.path())?.flatten().map(|entry| entry.path());
        let unpacked = entries.find(|path| path.is_dir()).context("apt-get unpacked nothing")?;
        log.run(&mut script(&unpacked, project.prepare))?;
        fs::rename(unpacked, &folder)?;
    }
    Ok(folder)
}

fn apt_get(cache: &Path, log: &Log) -> Result<Command> {
    let state = cache.join("apt");
    for folder in ["lists/partial", "parts"] {
        fs::create_dir_all(state.join(folder))?;
    }
    fs::write(state.join("sources.list"), source_line()?)?;
    let command = || {
        let mut command = Command::new("apt-get");
        let places = [
            ("Dir::Etc::SourceList", "sources.list"),
            ("Dir::Etc::SourceParts", "parts"),
            ("Dir::State::Lists", "lists"),
            ("Dir::Cache", ""),
        ];
        for (option, place) in places {
            command.arg("-o").arg(format!("{option}={}", state.join(place).display()));
        }
        command
    };
    log.run(command().arg("update"))?;
    Ok(command())
}

/// For the mirror and the release that the system's own packages come from.
fn source_line() -> Result<String> {
    let mut query = Command::new("apt-get");
    query.args(["indextargets", "--format", "$(REPO_URI) $(CODENAME)"]);
    let known = shell::read(query.args(["Label: Debian", "Component: main"])).unwrap_or_default();
    // Not its -updates or its -backports.
    let is_main = |line: &&str| line.rsplit(' ').next().is_some_and(|name| !name.contains('-'));
    let main = known
        .lines()
        .find(is_main)
        .context("apt knows no mirror of Debian; run `apt-get update`")?;
    Ok(format!("deb-src [signed-by={KEYRING}] {main} main\n"))
}
