//! An install outside the checkout, and the commands that a user would run against it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use docc_integration::{Compiler, Language, Output, Run, layout, process};
use tempfile::TempDir;

use crate::cmake::cmake;
use crate::install::install;

pub const WARNINGS: [&str; 4] = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"];

pub fn capture(command: &mut Command) -> Output {
    // Either would lead to the checkout's build.
    command.env_remove("DOCC_LIB_DIR").env_remove("LD_LIBRARY_PATH");
    process::capture(command, Duration::from_secs(600)).unwrap()
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    match capture(command).succeeded() {
        Ok(output) => output,
        Err(error) => panic!("{command:?}: {error}"),
    }
}

/// What a program prints on two threads, with every optimised path taken at any size.
#[track_caller]
pub fn printed(program: &Path) -> String {
    Run::new(program).threads(2).any_size().output().unwrap().succeeded().unwrap().stdout_text()
}

pub fn example(path: &str) -> PathBuf {
    layout::integration_dir().join("plugins").join(path)
}

pub fn program(path: &str) -> PathBuf {
    layout::integration_dir().join("tests/plugin_apis/programs").join(path)
}

pub struct Prefix {
    scratch: TempDir,
    pub root: PathBuf,
}

impl Prefix {
    /// It has been moved since it was installed, to a path with a space, so every test shows that
    /// an install is relocatable.
    pub fn new() -> Prefix {
        let scratch = TempDir::with_prefix("docc-prefix-").unwrap();
        let (first, root) = (scratch.path().join("first"), scratch.path().join("moved here"));
        install(&layout::lib_dir(), &first).unwrap();
        fs::rename(first, &root).unwrap();
        Prefix { scratch, root }
    }

    /// A path beside the install.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Another compiler, about to build `source` against the builder library.
    pub fn against(&self, compiler: Compiler, source: &Path) -> Command {
        let language = Language::of(source).unwrap();
        let mut command = compiler.command(language);
        command.arg(if language == Language::C { "-std=c11" } else { "-std=c++20" });
        command.args(WARNINGS).arg("-I").arg(self.root.join("include")).arg(source);
        command.arg("-L").arg(self.root.join("lib")).arg("-ldocc_sdfg");
        // Relative, so that a plugin works beside any `Prefix`.
        command.arg("-Wl,-rpath,$ORIGIN/moved here/lib");
        command
    }

    pub fn plugin(&self, compiler: Compiler, source: &Path, flags: &[&str]) -> PathBuf {
        let (mut command, plugin) = (self.against(compiler, source), self.scratch("plugin.so"));
        command.args(["-shared", "-fPIC", "-fvisibility=hidden"]).args(flags);
        succeed(command.arg("-o").arg(&plugin));
        plugin
    }

    /// Builds a CMake project, and returns the folder of its results.
    pub fn cmake(&self, compiler: Compiler, project: &Path, flags: &str) -> PathBuf {
        let build = self.scratch("build");
        let mut configure = cmake();
        configure.env("CMAKE_PREFIX_PATH", &self.root);
        configure.env("CXX", compiler.command(Language::Cpp).get_program());
        configure.env("CXXFLAGS", format!("{} {flags}", WARNINGS.join(" ")));
        succeed(configure.arg("-S").arg(project).arg("-B").arg(&build));
        succeed(cmake().arg("--build").arg(&build));
        build
    }

    /// The installed wrapper.
    pub fn docc(&self, language: Language) -> Command {
        let name = if language == Language::C { "bin/docc-cc" } else { "bin/docc-cpp" };
        let mut command = Command::new(self.root.join(name));
        command.arg("-docc-strict");
        command
    }

    pub fn docc_with(&self, language: Language, plugin: &Path) -> Command {
        let mut command = self.docc(language);
        command.arg(format!("-docc-plugins={}", plugin.display()));
        command
    }

    /// What a program prints once it is compiled with a plugin.
    #[track_caller]
    pub fn output(&self, plugin: &Path, source: &Path, flags: &[&str]) -> String {
        let mut command = self.docc_with(Language::of(source).unwrap(), plugin);
        succeed(command.args(flags).arg(source).arg("-o").arg(self.scratch("program")));
        printed(&self.scratch("program"))
    }

    /// Asserts that a compilation stops with one error and no object, and returns that error.
    #[track_caller]
    pub fn error(&self, command: &mut Command) -> String {
        let object = self.scratch("refused.o");
        let output = capture(command.arg("-c").arg("-o").arg(&object));
        let errors: Vec<_> = output.stderr.lines().filter(|line| line.contains("error:")).collect();
        assert!(!output.status.success() && !object.exists(), "{}", output.stderr);
        assert_eq!(errors.len(), 1, "{}", output.stderr);
        errors[0].into()
    }
}

#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no \"{word}\" in: {text}");
    }
}
