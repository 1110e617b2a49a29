//! `docc-cc` and `docc-cpp`, with a stand-in for clang so that no plugin is needed.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::names::{no_runtime_for, taking};
use crate::profile::STAGES;
use crate::support::{Build, command, in_crate, runtime_dir, succeed};

const OPEN: &str = "--start-no-unused-arguments";
const CLOSE: &str = "--end-no-unused-arguments";

fn wrapper(name: &str) -> PathBuf {
    in_crate("../wrappers").join(name)
}

/// A directory with a source file, a `lib dir` that holds an empty plugin, and stand-ins for clang.
struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        let sandbox = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        for file in ["a.c", "a.h", "lib dir/libdocc.so"] {
            sandbox.write(file, "");
        }
        for name in ["clang-22", "clang++-22", "other-clang"] {
            sandbox.link(&in_crate("tests/programs/print-arguments"), &format!("mock/{name}"));
        }
        sandbox
    }

    /// With a static runtime that is already sealed, as in an installation.
    fn installed() -> Self {
        let sandbox = Self::new();
        sandbox.write("lib dir/libdocc_rt_sealed.a", "");
        sandbox
    }

    /// With the static runtime as cargo builds it.
    fn built() -> Self {
        let sandbox = Self::new();
        sandbox.link(&runtime_dir().join("libdocc_rt.a"), "lib dir/libdocc_rt.a");
        sandbox
    }

    /// Creates the parent directory.
    fn path(&self, name: &str) -> PathBuf {
        let path = self.0.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn link(&self, target: &Path, name: &str) -> PathBuf {
        symlink(target, self.path(name)).unwrap();
        self.path(name)
    }

    /// Runs `program` with a clang that prints its name and arguments.
    fn mocked(&self, program: &Path) -> Command {
        let mut command = command(program);
        let path = format!("{}:{}", self.path("mock").display(), std::env::var("PATH").unwrap());
        command.current_dir(self.0.path()).env("PATH", path).env("DOCC_LIB_DIR", "lib dir");
        command
    }

    /// `docc-cc` with the real clang, which is not given the plugin.
    fn real(&self) -> Command {
        let mut command = command(wrapper("docc-cc"));
        command.current_dir(self.0.path()).env("DOCC_LIB_DIR", self.path("lib dir"));
        command.env("DOCC_CLANG", in_crate("tests/programs/clang-without-plugin"));
        command
    }

    /// What clang gets after the plugin.
    fn arguments(&self, arguments: &[&str]) -> Vec<String> {
        let mut seen = printed(self.mocked(&wrapper("docc-cc")).args(arguments));
        let rest = seen.split_off(4);
        assert_eq!(seen, ["clang-22", OPEN, "-fpass-plugin=lib dir/libdocc.so", CLOSE]);
        rest
    }
}

fn printed(command: &mut Command) -> Vec<String> {
    succeed(command).stdout.split_terminator('\0').map(String::from).collect()
}

fn error(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn docc_flags_reach_only_the_compiler_proper() {
    let flag = "-docc-func-blacklist=a b|'c'*";
    assert_eq!(
        Sandbox::new().arguments(&["-c", flag, "a.c"]),
        ["-c", OPEN, "-Xclang", "-mllvm", "-Xclang", flag, CLOSE, "a.c"]
    );
}

#[test]
fn other_arguments_survive_unchanged() {
    let arguments = [
        &["", "-DA=\"b  c\"", "-DB='$x'\\", "*", "größe\n.c", "-c", "-n"][..],
        &["-mllvm", "-docc-noop", "-Xclang", "-docc-noop", "-o", "-docc-named.o"],
    ]
    .concat();
    let sandbox = Sandbox::installed();
    assert_eq!(sandbox.arguments(&arguments), arguments);
    assert_eq!(sandbox.arguments(&[&["-docc-strict"], &arguments[..]].concat())[6..], arguments);
}

#[test]
fn the_runtime_is_offered_to_ordinary_links_only() {
    let sandbox = Sandbox::installed();
    sandbox.write("link.rsp", "-o 'my program'\n\"a.c\"");
    sandbox.write("static.rsp", "@link.rsp -static");
    sandbox.write("endless.rsp", "a.c @endless.rsp");
    let added = |line: &str| {
        let arguments: Vec<_> = line.split_whitespace().collect();
        sandbox.arguments(&arguments).split_off(arguments.len()).join(" ")
    };
    let archive = "-Xlinker lib dir/libdocc_rt_sealed.a";
    for line in ["a.c", "-shared a.c", "-x c -", "-lmain", "a.c -Xlinker -S", "@link.rsp"] {
        assert_eq!(added(line), format!("{OPEN} {archive} {CLOSE}"), "{line}");
    }
    let no_link =
        ["", "-v", "-v -o a.c", "-v -I mock", "a.h", "-xc-header a.c", "-c a.c", "-E a.c"];
    let odd_link = ["-r a.c", "-nostdlib a.c", "-m32 a.c", "-- a.c", "a.c -o", "@static.rsp"];
    for line in no_link.into_iter().chain(odd_link).chain(["@endless.rsp"]) {
        assert_eq!(added(line), "", "{line}");
    }
}

#[test]
fn each_wrapper_picks_its_clang_through_symlinks() {
    let sandbox = Sandbox::new();
    let cc = sandbox.link(&wrapper("docc-cc"), "links/cc");
    let cpp = sandbox.link(&wrapper("docc-cpp"), "links/c++");
    assert_eq!(printed(&mut sandbox.mocked(&cc))[0], "clang-22");
    assert_eq!(printed(&mut sandbox.mocked(&cpp))[0], "clang++-22");
    let chosen = printed(sandbox.mocked(&cpp).env("DOCC_CLANG", "other-clang"));
    assert_eq!([&chosen[0], &chosen[4]], ["other-clang", "--driver-mode=g++"]);
}

#[test]
fn the_plugin_is_found_in_a_checkout_and_in_an_installation() {
    let sandbox = Sandbox::new();
    let script = sandbox.path("root/bin/docc-cc");
    // Another process copies it: a file that this one had open for writing might be busy.
    succeed(command("cp").arg(wrapper("docc-cc")).arg(&script));
    let mut command = sandbox.mocked(&script);
    command.env_remove("DOCC_LIB_DIR").env("CARGO_TARGET_DIR", sandbox.path("elsewhere"));
    assert!(error(&mut command).contains("run 'cargo build --release'"));
    for directory in ["root/target/release", "elsewhere/release", "root/lib/docc"] {
        let plugin = format!("{directory}/libdocc.so");
        sandbox.write(&plugin, "");
        let expected = format!("-fpass-plugin={}", sandbox.path(&plugin).display());
        assert_eq!(printed(&mut command)[2], expected);
    }
}

#[test]
fn a_missing_clang_or_plugin_is_explained() {
    let sandbox = Sandbox::new();
    let message = error(sandbox.mocked(&wrapper("docc-cpp")).env("DOCC_CLANG", "./absent"));
    assert!(message.starts_with("docc-cpp: error: ./absent not found; install clang 22"));
    let message = error(sandbox.mocked(&wrapper("docc-cc")).env("DOCC_LIB_DIR", "absent"));
    assert!(message.starts_with("docc-cc: error: no libdocc.so in DOCC_LIB_DIR (absent)"));
}

#[test]
fn probes_answer_as_clang_does() {
    let sandbox = Sandbox::built();
    sandbox.write("a.s", "");
    let probes = ["--version", "-v", "-E a.c", "-dumpmachine", "-Werror -c a.s -docc-noop", "a.h"];
    for probe in probes {
        let ours = succeed(sandbox.real().args(probe.split(' ')));
        let plain = probe.split(' ').filter(|argument| !argument.starts_with("-docc-"));
        let clangs = succeed(command("clang-22").current_dir(sandbox.0.path()).args(plain));
        assert_eq!([ours.stdout, ours.stderr], [clangs.stdout, clangs.stderr], "{probe}");
    }
}

#[test]
fn a_linked_program_has_threads_without_the_shared_runtime() {
    let sandbox = Sandbox::built();
    let build = |source| Build::with(sandbox.real(), source).without_runtime_dir();
    for flags in [
        &["-fuse-ld=bfd"][..],
        &["-fuse-ld=lld"],
        &["-fuse-ld=gold"],
        &["-Wl,--gc-sections", "-no-pie"],
    ] {
        assert_eq!(build("stages.c").flags(flags).finish().profile(&[], &[]), STAGES, "{flags:?}");
    }

    let library = build("library.c").flags(&["-shared"]).finish();
    let exported = succeed(command("nm").args(["-D", "--defined-only", "-j", library.path()]));
    assert_eq!(exported.stdout, "call\n");
    let each_load = [
        "in_library: optimised, calls=1 threads=3",
        "in_library_destructor: optimised, calls=1 threads=3",
    ];
    assert_eq!(
        build("host.c").finish().profile(&["unloads", library.path()], &[]),
        [&each_load[..], &each_load, &["in_host: optimised, calls=1 threads=3"]].concat()
    );
}

#[test]
fn a_linked_runtime_notices_names_that_the_loader_cannot_see() {
    let sandbox = Sandbox::built();
    for flag in ["-fvisibility=default", "-fvisibility=hidden"] {
        let build = Build::with(sandbox.real(), "one-loop.c").without_runtime_dir().flags(&[flag]);
        let program = taking(build, &["write", "getauxval", "pthread_atfork"]).finish();
        assert_eq!(program.profile(&[], &[]), no_runtime_for("write"), "{flag}");
    }
}

#[test]
fn a_program_without_a_region_is_the_one_clang_links() {
    let sandbox = Sandbox::built();
    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld"] {
        let link = |mut driver: Command| {
            driver.args([linker, "-o"]).arg(sandbox.path("program"));
            succeed(driver.arg(in_crate("tests/programs/no-region.c")));
            fs::read(sandbox.path("program")).unwrap()
        };
        assert!(link(sandbox.real()) == link(command("clang-22")), "{linker}");
    }
    assert!(sandbox.path("lib dir/libdocc_rt_sealed.a").exists());
}
