//! Builds and runs the test programs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Where cargo put the runtime that it built for this test.
pub fn runtime_dir() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().into()
}

/// A command that inherits none of the settings under test.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command
}

pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The lines of standard error, without the `docc: ` prefix, the part of the label that all
    /// test regions share, and the times.
    pub fn profile(&self) -> Vec<String> {
        let shorten = |line: &str| {
            let line = line.strip_prefix("docc: ").unwrap().replace(" at t.c:1:2: Map", "");
            line.split(' ')
                .filter(|word| !word.starts_with("seconds="))
                .collect::<Vec<_>>()
                .join(" ")
        };
        self.stderr.lines().map(shorten).collect()
    }
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    Output { stdout, stderr }
}

pub fn compile_stub(source: &str, directory: &Path) -> PathBuf {
    let object = directory.join(source).with_extension("o");
    succeed(
        command("clang-22")
            .args(["-c", "-O2", "-fPIC", "-ffreestanding", "-fno-stack-protector"])
            .args(["-fvisibility=hidden", "-Wall", "-Wextra", "-Werror", "-o"])
            .args([&object, &in_crate("stub").join(source)]),
    );
    object
}

/// How to build a program.
pub struct Build {
    driver: Command,
    directory: TempDir,
    runtime_dir: PathBuf,
}

impl Build {
    pub fn new(source: &str) -> Self {
        Self::with(command("clang-22"), source)
    }

    /// The stub is compiled by clang, whatever the driver.
    pub fn with(mut driver: Command, source: &str) -> Self {
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let stub = compile_stub("stub.c", directory.path());
        driver.args(["-O1", "-fPIC", "-Wall", "-Werror", "-I"]).arg(in_crate("stub"));
        driver.args([in_crate("tests/programs").join(source), stub]);
        Self { driver, directory, runtime_dir: runtime_dir() }
    }

    pub fn with_device_stub(mut self) -> Self {
        self.driver.arg(compile_stub("device.c", self.directory.path()));
        self
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.driver.args(flags);
        self
    }

    pub fn without_runtime_dir(self) -> Self {
        Self { runtime_dir: self.directory.path().join("nowhere"), ..self }
    }

    /// Also checks that the build printed nothing.
    #[track_caller]
    pub fn finish(mut self) -> Program {
        let path = self.directory.path().join("program");
        self.driver.arg(format!("-DRUNTIME_DIR={:?}", self.runtime_dir)).arg("-o").arg(&path);
        assert_eq!(succeed(&mut self.driver).stderr, "");
        Program { path, directory: self.directory }
    }
}

pub struct Program {
    pub path: PathBuf,
    pub directory: TempDir,
}

impl Program {
    /// Runs it with three threads, unless `variables` say otherwise.
    #[track_caller]
    pub fn run(&self, arguments: &[&str], variables: &[(&str, &str)]) -> Output {
        let mut command = self.command();
        succeed(command.env("OMP_NUM_THREADS", "3").args(arguments).envs(variables.iter().copied()))
    }

    /// Runs it with `DOCC_PROFILE=1`, and returns [`Output::profile`].
    #[track_caller]
    pub fn profile(&self, arguments: &[&str], variables: &[(&str, &str)]) -> Vec<String> {
        self.run(arguments, &[variables, &[("DOCC_PROFILE", "1")]].concat()).profile()
    }

    pub fn command(&self) -> Command {
        command(&self.path)
    }

    pub fn path(&self) -> &str {
        self.path.to_str().unwrap()
    }
}

/// Runs one case of a program that checks itself.
#[track_caller]
pub fn check_case(source: &str, case: &str) {
    assert_eq!(Build::new(source).flags(&["-lm"]).finish().run(&[case], &[]).stderr, "");
}
