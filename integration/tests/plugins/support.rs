//! Builds plugins that serve stored SDFGs, and programs that use them.

use docc_integration::{Compiler, Executable, Language, Source, layout, process};
use docc_sdfg::{Module, json};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;

const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Plugin(TempDir);

impl Plugin {
    /// `serving.c`, with more arguments for the compiler.
    pub fn new(name: &str, arguments: &[&str]) -> Plugin {
        let plugin = Plugin(TempDir::with_prefix("docc-plugin-").unwrap());
        let mut command = Command::new("clang++-22");
        command.args(["-shared", "-fPIC", "-x", "c"]).args(arguments);
        command.arg(layout::integration_dir().join("tests/plugins/serving.c"));
        command.arg("-I").arg(layout::checkout().join("plugin/include"));
        command.args([format!("-DNAME={name:?}"), format!("-DFOLDER={:?}", plugin.folder())]);
        process::capture(command.arg("-o").arg(plugin.path()), TIMEOUT)
            .unwrap()
            .succeeded()
            .unwrap();
        plugin
    }

    /// Each module answers for its first function.
    pub fn serving(name: &str, modules: impl IntoIterator<Item = impl Into<Module>>) -> Plugin {
        let plugin = Plugin::new(name, &[]);
        for module in modules.into_iter().map(Into::into) {
            plugin.answer(&module.functions[0].name, &json::write_module(&module));
        }
        plugin
    }

    pub fn answer(&self, function: &str, text: &str) {
        std::fs::write(self.folder().join(format!("{function}.json")), text).unwrap();
    }

    pub fn asked(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.folder().join("asked")).unwrap();
        log.lines().map(String::from).collect()
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self) -> PathBuf {
        self.folder().join("libserving.so")
    }

    pub fn flag(&self) -> String {
        format!("-docc-plugins={}", self.path().display())
    }
}

pub fn c(text: &str) -> Source {
    Source::new(Language::C, &format!("#include <stdio.h>\n{text}")).unwrap()
}

pub fn cpp(text: &str) -> Source {
    Source::new(Language::Cpp, &format!("#include <stdio.h>\n{text}")).unwrap()
}

pub fn build(source: &Source, flags: &[&str]) -> Executable {
    Compiler::Docc.build_with_remarks(source, flags).unwrap()
}

pub fn printed(program: &Executable) -> String {
    program.run().threads(3).any_size().output().unwrap().succeeded().unwrap().stdout_text()
}

/// Asserts what the program prints, at `-O0` and at `-O3`.
#[track_caller]
pub fn assert_prints(source: &Source, flags: &[&str], expected: &str) {
    for level in ["-O0", "-O3"] {
        assert_eq!(printed(&build(source, &[flags, &[level]].concat())), expected, "at {level}");
    }
}

/// Asserts that compiling stops with one error that has all these words, and leaves no object.
/// `-docc-strict` is not given, since a user would not give it.
#[track_caller]
pub fn assert_refused(source: &Source, flags: &[&str], words: &[&str]) {
    let object = source.path().with_extension("o");
    let mut command = Command::new(layout::wrapper(source.language()));
    command.env("DOCC_LIB_DIR", layout::lib_dir()).args(["-O2", "-c"]).args(flags);
    let output =
        process::capture(command.arg(source.path()).arg("-o").arg(&object), TIMEOUT).unwrap();
    let errors: Vec<&str> = output.stderr.lines().filter(|line| line.contains("error:")).collect();
    assert_eq!(output.status.to_string(), "exit status: 1", "{}", output.stderr);
    assert!(
        errors.len() == 1 && words.iter().all(|word| errors[0].contains(word)),
        "{}",
        output.stderr
    );
    assert!(!object.exists());
}
