//! The `printf` node.

use crate::sketch::{Sketch, function, map};
use crate::support::{Plugin, assert_prints, assert_refused, c};
use docc_integration::standins::{StandIn, Vendor};
use docc_integration::{Compiler, check_c, gpu};
use docc_sdfg::{Module, json, visit};

#[test]
fn the_lifter_makes_it_from_calls_with_a_constant_format_and_scalars() {
    let source = r#"
        #include "check.h"
        void show(int n, const char *format, long double big) {
          for (int i = 0; i < n; i++) { // show
            int width = printf("%d %5.*f %lu %c %La 100%% \"é\"\n", i, i, i / 3.0f, -1ul * i, 'a' + i, big);
            printf("%hhx\n", width);
            printf("%s\n", format);
            printf(format, i);
            printf("\xff%d\n", i);
          }
        }
        int main(void) { show(opaque(3), "<%d>", 1.5L); }"#;
    let folder = tempfile::tempdir().unwrap();
    let work_dir = format!("-docc-work-dir={}", folder.path().display());
    check_c(source, &["-O2", "-docc-roundtrip", "-docc-dump-sdfg", &work_dir])
        .optimised("// show", "Roundtrip");
    let mut files = std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path());
    let is_wanted = |name: &str| name.contains(".show.") && name.ends_with("0-lift.json");
    let lifted = files.find(|path| is_wanted(path.to_str().unwrap())).unwrap();
    let lifted = json::read(&std::fs::read_to_string(lifted).unwrap()).unwrap();
    let operations = visit::operations(&lifted.body);
    assert_eq!(
        operations.iter().filter(|operation| operation.as_library_node().is_some()).count(),
        2
    );
    assert_eq!(operations.iter().filter(|operation| operation.callee().is_some()).count(), 3);
}

#[test]
fn narrow_arguments_are_widened_as_their_conversions_read_them() {
    let show = function("f", "", &[], |body| {
        body.print(
            "%d %u %d %x %.1f %.1f\n",
            &["-1:i8", "-1:i8", "true", "-2:i16", "0.5:f32", "0x3e00:f16"],
        );
    });
    let source = c("void f(void) {} int main(void) { f(); }");
    assert_prints(&source, &[&Plugin::serving("p", [show]).flag()], "-1 255 1 fffe 0.5 1.5\n");
}

#[test]
fn a_map_prints_in_order_whatever_its_schedule() {
    let source = c("void f(int n) {} void g(int n) {} int main(void) { f(20000); g(20000); }");
    let expected: String = (0..20_000).map(|i| format!("{i} ")).collect();
    for schedule in ["sequential", "openmp"] {
        let direct = function("f", "n: i32", &[], |body| {
            body.each(map(schedule), "i", "n", |body| body.print("%ld ", &["i"]));
        });
        let mut indirect = Module::from(function("g", "n: i32", &[], |body| {
            body.each(map(schedule), "i", "n", |body| body.call("", "show", &["i"]));
        }));
        indirect.functions.push(function("show", "i: i64", &[], |body| body.print("%ld ", &["i"])));
        let plugin = Plugin::serving("p", [direct.into(), indirect]);
        assert_prints(&source, &[&plugin.flag()], &expected.repeat(2));
    }
}

#[test]
fn a_declared_map_prints_on_a_device() {
    let source = c("void f(int n) {} int main(void) { f(700); puts(\"end\"); }");
    let show = function("f", "n: i32", &[], |body| {
        body.each(map("sequential"), "i", "n", |body| {
            body.print("%03ld %.1f\n", &["i", "0.5:f32"])
        });
    });
    let plugin = Plugin::serving("p", [show]);
    for vendor in [Vendor::Cuda, Vendor::Rocm] {
        let flags = [gpu::flags(vendor).unwrap(), vec!["-O2".into(), plugin.flag()]].concat();
        let built = Compiler::Docc.build(&source, &flags).unwrap();
        let (output, counts) =
            StandIn::new(vendor).unwrap().output(built.run().any_size()).unwrap();
        let mut lines: Vec<String> = output.stdout_text().lines().map(String::from).collect();
        assert_eq!((counts.launches, lines.pop()), (1, Some("end".into())));
        lines.sort();
        assert_eq!(lines, (0..700).map(|i| format!("{i:03} 0.5")).collect::<Vec<_>>());
    }
}

#[test]
fn it_is_verified_against_its_format() {
    let refuses = |format: &str, inputs: &[&str], cause| {
        let plugin =
            Plugin::serving("p", [function("f", "", &[], |body| body.print(format, inputs))]);
        assert_refused(
            &c("void f(void) {}"),
            &[&plugin.flag()],
            &["`p`", "library node `printf`", cause],
        );
    };
    refuses("%d %d", &["1:i32"], "takes 2 arguments, but it has 1");
    refuses("%d", &["1.5:f64"], "argument 1 is f64, which `%d` does not take");
    refuses("%n", &["zero:ptr"], "`%n` is no conversion");
}
