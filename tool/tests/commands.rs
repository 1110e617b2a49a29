//! `docc-tool` as a user runs it.

use docc_sdfg::{Builder, LibraryNode, Operation, OperationKind, json};
use expect_test::{Expect, expect};
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use tempfile::TempDir;

const HALVE: &str = include_str!("../../sdfg/tests/halve.v1.json");
const LIBRARY: &str = include_str!("../../sdfg/tests/library.v1.json");

/// A working directory with `halve.json` and `library.json` in it.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("halve.json", HALVE);
        folder.write("library.json", LIBRARY);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn file_count(&self) -> usize {
        fs::read_dir(self.0.path()).unwrap().count()
    }

    fn tool(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_docc-tool"));
        command.current_dir(self.0.path()).args(arguments.split(' '));
        command
    }

    fn check(&self, arguments: &str, expected: Expect) {
        expected.assert_eq(&transcript(&mut self.tool(arguments)));
    }

    /// Builds `filters.so`, and stores its node with each of these payloads, as `0.json` and so on.
    fn with_plugin(payloads: &[&str]) -> Folder {
        let (folder, tool) = (Folder::new(), env!("CARGO_MANIFEST_DIR"));
        let mut cc = Command::new("cc");
        cc.current_dir(tool).args([
            "-shared",
            "-fPIC",
            "-I../plugin/include",
            "tests/blur.c",
            "-o",
        ]);
        assert!(cc.arg(folder.path("filters.so")).status().unwrap().success());
        for (number, payload) in payloads.iter().enumerate() {
            let node =
                LibraryNode { payload: payload.parse().unwrap(), ..LibraryNode::plain("blur") };
            let operation = Operation::new(OperationKind::Library(node), Vec::new(), None);
            let sdfg = Builder::function("soften", Vec::new(), |builder| builder.push(operation));
            folder.write(&format!("{number}.json"), json::write(&sdfg));
        }
        folder
    }
}

/// Standard output, then standard error with `!` before each line, then the status unless it is 0.
fn transcript(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let mut text = String::from_utf8(output.stdout).unwrap();
    text.extend(
        String::from_utf8(output.stderr).unwrap().lines().map(|line| format!("! {line}\n")),
    );
    if output.status.success() { text } else { format!("{text}{}\n", output.status) }
}

#[test]
fn show_prints_an_sdfg_or_a_module() {
    let (folder, halve) = (Folder::new(), json::read(HALVE).unwrap());
    assert_eq!(transcript(&mut folder.tool("show halve.json")), halve.to_string());
    let (library, piped) = (json::read_module(LIBRARY).unwrap(), folder.path("library.json"));
    assert_eq!(
        transcript(folder.tool("show halve.json -").stdin(File::open(piped).unwrap())),
        format!("# halve.json\n{halve}\n# <stdin>\n{library}\n")
    );
    folder.check(
        "show - -",
        expect![[r#"
        ! docc-tool: standard input can be read only once
        exit status: 1
    "#]],
    );
}

#[test]
fn verify_reports_every_file() {
    let folder = Folder::new();
    folder.write("cut.json", &HALVE[..300]);
    folder.write("counter.json", HALVE.replace("\"counter\": 2", "\"counter\": 0"));
    folder.write("format.json", LIBRARY.replace("%ld", "%f"));
    folder.write("latin.json", b"{\n\"caf\xe9\"");
    folder.write("wide.json", b"\xff\xfe{\0}\0");
    folder.write("windows.json", format!("\u{feff}{}", LIBRARY.replace('\n', "\r\n")));
    folder.write("\u{1b}[2J", LIBRARY.replace("\"printf\"", "\"\\u001b[2J\""));
    folder.check(
        "verify halve.json windows.json",
        expect![[r#"
        halve.json: valid
        windows.json: valid
    "#]],
    );
    folder.check(
        "verify cut.json counter.json format.json latin.json wide.json \u{1b}[2J none . halve.json",
        expect![[r#"
            halve.json: valid
            ! docc-tool: cut.json: not valid SDFG JSON: EOF while parsing an object at line 21 column 16
            ! docc-tool: counter.json: SDFG `halve` is invalid: v0 must be an index (v0 is `n`)
            ! docc-tool: format.json: library node `printf`: argument 1 is i64, which `%f` does not take
            ! docc-tool: latin.json: it is not valid UTF-8 at line 2 column 5
            ! docc-tool: wide.json: it is in UTF-16; save it as UTF-8
            ! docc-tool: \u{1b}[2J: library node `\u{1b}[2J`: no plugin defines it
            ! docc-tool: none: cannot read it: No such file or directory (os error 2)
            ! docc-tool: .: cannot read it: Is a directory (os error 21)
            exit status: 1
        "#]],
    );
}

#[test]
fn a_huge_file_or_an_endless_pipe_is_refused() {
    let folder = Folder::new();
    File::create(folder.path("huge.json")).unwrap().set_len(1 << 36).unwrap();
    let (reader, mut writer) = std::io::pipe().unwrap();
    let feeder = std::thread::spawn(move || while writer.write_all(&[b'['; 1 << 16]).is_ok() {});
    let told = transcript(folder.tool("verify huge.json -").stdin(reader));
    expect![[r#"
        ! docc-tool: huge.json: it is larger than the limit of 64 MiB
        ! docc-tool: <stdin>: it is larger than the limit of 64 MiB
        exit status: 1
    "#]]
    .assert_eq(&told);
    feeder.join().unwrap();
}

#[test]
fn combine_lists_each_rename() {
    let folder = Folder::new();
    folder.write("copy.json", LIBRARY);
    folder.check(
        "combine library.json halve.json copy.json -o all.json",
        expect![[r#"
        ! copy.json: `factor` is renamed to `factor.1`, then merged with an earlier one
        ! copy.json: `lanes` is renamed to `lanes.1`, then merged with an earlier one
        ! copy.json: `report` is renamed to `report.1`
        ! copy.json: `scale` is renamed to `scale.1`
        ! copy.json: `signs` is renamed to `signs.1`
        ! copy.json: `total` is renamed to `total.1`, then merged with an earlier one
    "#]],
    );
    let inputs = [LIBRARY, HALVE, LIBRARY].map(|text| json::read_module(text).unwrap());
    let combined = docc_sdfg::combine(&inputs, &mut |_, _, _| {}).unwrap();
    assert_eq!(json::read_module(&folder.read("all.json")).unwrap(), combined);
    let printed = folder.tool("combine library.json halve.json copy.json").output().unwrap();
    assert_eq!(printed.stdout, folder.read("all.json").as_bytes());
}

#[test]
fn a_failed_combination_leaves_the_output_as_it_was() {
    let folder = Folder::new();
    let mut other = json::read_module(LIBRARY).unwrap();
    (other.name, other.globals[1].ty) = ("other".into(), docc_sdfg::Type::BYTE);
    folder.write("other.json", json::write_module(&other));
    folder.write("out.json", "precious");
    folder.check("combine library.json other.json -o out.json", expect![[r#"
        ! docc-tool: `total` in `library` is i64, but `total` in `other` is i8, and both are set 0, binding 1
        exit status: 1
    "#]]);
    folder.check(
        "combine library.json none.json -o new.json",
        expect![[r#"
        ! docc-tool: none.json: cannot read it: No such file or directory (os error 2)
        exit status: 1
    "#]],
    );
    folder.check(
        "combine library.json -o none/out.json",
        expect![[r#"
        ! docc-tool: none/out.json: cannot write it: No such file or directory (os error 2)
        exit status: 1
    "#]],
    );
    // With no room for even one block, the write itself fails.
    let mut full = Command::new("sh");
    let script = r#"trap "" XFSZ; ulimit -f 0; exec "$0" combine library.json -o out.json"#;
    full.current_dir(folder.path(".")).args(["-c", script, env!("CARGO_BIN_EXE_docc-tool")]);
    expect![[r#"
        ! docc-tool: out.json: cannot write it: File too large (os error 27)
        exit status: 1
    "#]]
    .assert_eq(&transcript(&mut full));
    fs::set_permissions(folder.path("out.json"), Permissions::from_mode(0o444)).unwrap();
    folder.check(
        "combine library.json -o out.json",
        expect![[r#"
        ! docc-tool: out.json: cannot write it: it is read-only
        exit status: 1
    "#]],
    );
    assert_eq!((folder.read("out.json").as_str(), folder.file_count()), ("precious", 4));
}

#[test]
fn the_output_may_be_an_input_and_keeps_its_link_and_permissions() {
    let folder = Folder::new();
    symlink("library.json", folder.path("link.json")).unwrap();
    fs::set_permissions(folder.path("library.json"), Permissions::from_mode(0o600)).unwrap();
    assert_eq!(transcript(&mut folder.tool("combine link.json halve.json -o link.json")), "");
    assert!(json::read_module(&folder.read("library.json")).unwrap().function("halve").is_some());
    let mode = fs::metadata(folder.path("library.json")).unwrap().permissions().mode();
    assert_eq!((mode & 0o777, folder.file_count()), (0o600, 3));
}

#[test]
fn schema_prints_the_published_one() {
    assert_eq!(transcript(&mut Folder::new().tool("schema")), json::SCHEMA);
}

#[test]
fn a_closed_pipe_is_no_failure_but_a_full_disk_is() {
    let folder = Folder::new();
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    for arguments in ["schema", "show halve.json", "verify halve.json", "combine halve.json"] {
        assert_eq!(transcript(folder.tool(arguments).stdout(closed())), "");
    }
    assert_eq!(transcript(folder.tool("verify none").stderr(closed())), "exit status: 1\n");
    let full = File::options().write(true).open("/dev/full").unwrap();
    expect![[r#"
        ! docc-tool: cannot write to standard output: No space left on device (os error 28)
        exit status: 1
    "#]]
    .assert_eq(&transcript(folder.tool("show halve.json").stdout(full)));
}

#[test]
fn a_plugin_reads_and_writes_its_nodes() {
    let folder = Folder::with_plugin(&["3"]);
    folder.check(
        "show 0.json",
        expect![[r#"
        ! docc-tool: 0.json: library node `blur`: no plugin defines it
        exit status: 1
    "#]],
    );
    folder.check(
        "show 0.json --plugins filters.so",
        expect![[r#"
        sdfg "soften" -> ():
          blur() {"radius":3}
    "#]],
    );
    assert_eq!(transcript(&mut folder.tool("combine --plugins=filters.so 0.json -o out.json")), "");
    folder.check(
        "show --plugins filters.so,./filters.so out.json",
        expect![[r#"
        sdfg "soften" -> ():
          blur() {"radius":3,"written":true}
    "#]],
    );
}

#[test]
fn a_plugin_is_named_in_its_failures() {
    let folder = Folder::with_plugin(&["{}", "-1"]);
    folder.check(
        "verify --plugins filters.so 0.json 1.json",
        expect![[r#"
        1.json: valid
        ! docc-tool: 0.json: library node `blur`: plugin `filters`: it has no radius
        exit status: 1
    "#]],
    );
    folder.check(
        "combine --plugins filters.so 1.json -o out.json",
        expect![[r#"
        ! docc-tool: library node `blur`: plugin `filters`: a negative radius cannot be stored
        exit status: 1
    "#]],
    );
    assert!(!folder.path("out.json").exists());
    let told = transcript(&mut folder.tool("verify --plugins none.so halve.json"));
    assert!(told.starts_with("! docc-tool: plugin `none.so`: cannot load it"), "{told}");
}
