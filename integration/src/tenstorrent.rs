//! Runs programs that were built for Tenstorrent: on the simulator, on a stand-in, or with no card.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::{Output, Run, layout, process, toolkits};

pub const TUNE: &str = "-docc-tune=tenstorrent";

/// It serves one program at a time.
pub struct Card {
    /// For the log and the kernels' binaries. Its path also marks the processes of a run.
    folder: TempDir,
    variables: Vec<(&'static str, OsString)>,
}

impl Card {
    pub fn none() -> Result<Self> {
        let folder = TempDir::with_prefix("docc-card-")?;
        let cache = folder.path().into();
        Ok(Self { folder, variables: vec![("XDG_CACHE_HOME", cache)] })
    }

    pub fn simulator() -> Result<Self> {
        let (root, mut card) = (toolkits::tenstorrent()?, Self::none()?);
        card.variables.extend([
            ("TT_METAL_HOME", root.join("metalium/libexec/tt-metalium").into()),
            ("TT_METAL_SIMULATOR", root.join("simulator").into()),
            ("TT_METAL_CACHE", card.folder.path().into()),
            // The driver names its socket after these two.
            ("USER", "docc".into()),
            ("NNG_SOCKET_NAME", card.folder.path().file_name().unwrap_or_default().into()),
            // So that the worker is built once.
            ("XDG_CACHE_HOME", root.join("cache").into()),
        ]);
        Ok(card)
    }

    /// The real worker, around `integration/standins/metalium`.
    pub fn stand_in() -> Result<Self> {
        let (headers, mut card) =
            (layout::integration_dir().join("standins/metalium"), Self::none()?);
        card.variables.push(("DOCC_TT_WORKER", stand_in_worker(&headers)?.into()));
        card.variables.push(("DOCC_STANDIN_HEADERS", headers.into()));
        Ok(card)
    }

    pub fn arrange(&self, run: Run) -> Run {
        let run = run.env("DOCC_TT_LOG", self.log_file());
        self.variables.iter().fold(run, |run, (name, value)| run.env(name, value))
    }

    /// It is an error if a program that ends by itself leaves a process behind.
    pub fn output(&self, run: Run) -> Result<Output> {
        let output = self.arrange(run).output()?;
        // One that ends abruptly cannot wait for its worker.
        let patience = if output.status.success() { 0 } else { 6000 };
        for _ in (0..patience).take_while(|_| !self.processes().is_empty()) {
            std::thread::sleep(Duration::from_millis(10));
        }
        let left = self.processes();
        ensure!(left.is_empty(), "{left:?} outlived the program");
        Ok(output)
    }

    /// The names of those that have its variables.
    pub fn processes(&self) -> Vec<String> {
        let mark = [b"DOCC_TT_LOG=", self.log_file().as_os_str().as_bytes()].concat();
        let name = |process: PathBuf| {
            let variables = fs::read(process.join("environ")).ok()?;
            variables.split(|&byte| byte == 0).find(|variable| *variable == mark)?;
            Some(fs::read_to_string(process.join("comm")).ok()?.trim_end().to_owned())
        };
        fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| name(entry.path()))
            .collect()
    }

    fn log_file(&self) -> PathBuf {
        self.folder.path().join("log")
    }

    /// What the worker, Metalium and the simulator have said.
    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.log_file())?).into_owned())
    }

    pub fn log_tail(&self) -> String {
        let log = self.log().unwrap_or_default();
        let lines: Vec<&str> = log.lines().filter(|line| !line.contains("[info]")).collect();
        lines[lines.len().saturating_sub(30)..].join("\n")
    }

    /// Of any launch.
    pub fn most_cores(&self) -> Result<u32> {
        let cores =
            |line: &str| line.split_once("docc: a launch on ")?.1.split(' ').next()?.parse().ok();
        self.log()?.lines().filter_map(cores).max().context("nothing was launched")
    }
}

/// Built once for each state of its sources.
fn stand_in_worker(headers: &Path) -> Result<PathBuf> {
    let (sources, mut hasher) = (layout::checkout().join("runtime/metalium"), DefaultHasher::new());
    for entry in fs::read_dir(&sources)?.chain(fs::read_dir(headers)?) {
        hasher.write(&fs::read(entry?.path()).unwrap_or_default());
    }
    let label = format!("metalium-stand-in-{:x}", hasher.finish());
    let folder = toolkits::made_once(&label, |folder, _| {
        fs::create_dir(folder)?;
        let mut compiler = Command::new("clang++-22");
        compiler
            .args(["-std=c++20", "-O1", "-Wall", "-Wextra", "-Werror", "-rdynamic", "-I"])
            .arg(headers);
        compiler
            .arg("-I")
            .arg(&sources)
            .arg(sources.join("worker.cpp"))
            .arg("-o")
            .arg(folder.join("worker"));
        process::capture(&mut compiler, Duration::from_secs(300))?.succeeded().map(drop)
    })?;
    Ok(folder.join("worker"))
}

pub fn write_script(path: &Path, command: &str) -> Result<()> {
    fs::write(path, format!("#!/bin/sh\n{command}\n"))?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}
