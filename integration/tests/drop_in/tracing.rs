//! `DOCC_TRACE`.

use std::fs;
use std::path::Path;

use docc_integration::Run;
use docc_integration::standins::{StandIn, Vendor};
use serde_json::Value;

use crate::prefix::{Prefix, assert_says};
use crate::support::shell;

fn spans(trace: &Path) -> Vec<Value> {
    let events: Vec<Value> = serde_json::from_str(&fs::read_to_string(trace).unwrap()).unwrap();
    events.into_iter().filter(|event| event["ph"] == "X").collect()
}

#[test]
fn kernels_and_transfers_lie_inside_their_region() {
    let prefix = Prefix::new();
    shell(
        &prefix,
        r#"cp "$PROJECT/kernel.c" 'a"b\c.c'; docc-cc -O2 -g -docc-tune=cuda -c 'a"b\c.c' -o kernel.o
        docc-cpp "$PROJECT/main.cpp" kernel.o -o program; echo stale > trace.json"#,
    );
    let trace = prefix.scratch("trace.json");
    let run = Run::new(&prefix.scratch("program")).any_size().env("DOCC_TRACE", &trace);
    let (output, _) = StandIn::new(Vendor::Cuda).unwrap().output(run).unwrap();
    assert_eq!(output.succeeded().unwrap().stderr, "");

    let spans = spans(&trace);
    let kinds: Vec<&str> = spans.iter().map(|span| span["cat"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["transfer", "kernel", "transfer", "region"]);
    assert_says(spans[3]["name"].as_str().unwrap(), &["total at ", "a\"b\\c.c:2"]);
    let time = |span: &Value, field: &str| span[field].as_f64().unwrap();
    for span in &spans[..3] {
        let offset = time(span, "ts") - time(&spans[3], "ts");
        assert!(offset >= 0.0 && offset <= time(&spans[3], "dur"), "{spans:?}");
    }
}

#[test]
fn two_libraries_and_a_forked_child_share_one_file() {
    let prefix = Prefix::new();
    let host = r#"#include <dlfcn.h>
        #include <sys/wait.h>
        #include <unistd.h>
        double a[5000];
        void *call(const char *path) {
          void *library = dlopen(path, RTLD_NOW);
          ((double (*)(int, double *))dlsym(library, "total"))(5000, a);
          return library;
        }
        int main(void) {
          dlclose(call("./one.so"));
          call("./one.so"), call("./two.so");
          if (fork() == 0) call("./two.so"); else wait(0);
        }"#;
    fs::write(prefix.scratch("host.c"), host).unwrap();
    shell(
        &prefix,
        r#"docc-cc -O2 -shared -fPIC "$PROJECT/kernel.c" -o one.so; cp one.so two.so; gcc host.c -o host
        export DOCC_MIN_WORK=0 DOCC_TRACE=trace.json; ./host; ./host"#,
    );
    let spans = spans(&prefix.scratch("trace.json"));
    let of_first = spans.iter().filter(|span| span["pid"] == spans[0]["pid"]).count();
    assert_eq!([spans.len(), of_first], [4, 3], "{spans:?}");
}

#[test]
fn a_file_that_cannot_be_written_is_named_and_the_program_runs() {
    let script = r#"docc-cc -O2 -c "$PROJECT/kernel.c"; docc-cpp "$PROJECT/main.cpp" kernel.o -o program
        DOCC_MIN_WORK=0 DOCC_TRACE=missing/trace.json ./program"#;
    let output = shell(&Prefix::new(), script);
    assert!(
        output.stdout.starts_with(b"0x1.3875") && output.stderr.lines().count() == 1,
        "{output:?}"
    );
    assert_says(&output.stderr, &["missing/trace.json", "No such file"]);
}
