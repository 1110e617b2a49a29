//! A replacement's loops are scheduled like lifted ones. Each original here computes the same as
//! its replacement, so clang stays the oracle.

use crate::sketch::{Sketch, function, map};
use crate::support::{Plugin, build, c};
use docc_integration::Compiler;
use docc_integration::profile::Route;
use docc_sdfg::{
    BinaryOp, Builder, LoopKind, MathFn, Module, OperationKind, Reducer, Reduction, Schedule, Sdfg,
    Storage, Tasklet, Type, parse,
};

/// Compares a run with clang's, and returns the summaries of the regions of `f` that used threads.
fn on_threads(text: &str, module: impl Into<Module>, flags: &[&str]) -> Vec<String> {
    let (source, plugin) =
        (c(&format!("#include \"check.h\"\n{text}")), Plugin::serving("p", [module]));
    let expected = Compiler::Clang.build(&source, &["-O2"]).unwrap().run().output().unwrap();
    let built = build(&source, &[flags, &[&plugin.flag(), "-fno-inline"]].concat());
    assert!(built.diagnostics().contains("[Replaced]"));
    let output = built.run().threads(3).any_size().profiled().output().unwrap();
    output.same_as(&expected.succeeded().unwrap()).unwrap();
    let entries = output.profile().unwrap().into_iter().filter(|entry| entry.function == "f");
    entries
        .filter(|entry| matches!(entry.route, Route::Optimised { threads: 3, .. }))
        .map(|entry| entry.summary)
        .collect()
}

const SCALE: &str = r#"
    void f(int n, double *x, double *y) { for (int i = 0; i < n; i++) y[i] = x[i] * 3; }
    int main(void) { int n = opaque(999); double *x = new_doubles(n), *y = new_doubles(n); f(n, x, y); REPORT("y", y, n); }"#;

fn scale(kind: LoopKind) -> Sdfg {
    function("f", "n: i32, x: ptr, y: ptr", &[], |body| {
        body.each(kind, "i", "n", |body| {
            body.binary("y[8*i]:f64", BinaryOp::FMul, ["x[8*i]:f64", "3:f64"])
        });
    })
}

#[test]
fn maps_and_plain_loops_run_on_the_targets_threads() {
    for kind in [LoopKind::For, map("sequential")] {
        assert_eq!(on_threads(SCALE, scale(kind.clone()), &["-O2"]), ["Parallel"]);
        assert_eq!(
            on_threads(SCALE, scale(kind.clone()), &["-O0", "-docc-tune=openmp"]),
            ["Parallel"]
        );
        assert!(on_threads(SCALE, scale(kind), &["-O2", "-docc-tune=none"]).is_empty());
    }
}

#[test]
fn an_authors_own_schedule_holds_at_any_level() {
    for level in ["-O0", "-O3"] {
        assert_eq!(on_threads(SCALE, scale(map("openmp")), &[level, "-g"]), ["Replaced"]);
    }
}

#[test]
fn a_product_becomes_a_contraction() {
    let text = r#"
        void f(int n, double *a, double *b, double *c) {
          for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)
            c[i * n + j] += a[i * n + k] * b[k * n + j];
        }
        int main(void) {
          int n = opaque(61); double *a = new_doubles(n * n), *b = new_doubles(n * n), *c = new_doubles(n * n);
          f(n, a, b, c); f(n, a, c, c); REPORT("c", c, n * n);
        }"#;
    let step = |body: &mut Builder| {
        let (sum, kind) =
            ("c[8*(i*n + j)]:f64", OperationKind::Tasklet(Tasklet::Math(MathFn::FMulAdd)));
        body.operation(sum, kind, &["a[8*(i*n + k)]:f64", "b[8*(k*n + j)]:f64", sum]);
    };
    let product = function("f", "n: i32, a: ptr, b: ptr, c: ptr", &[], |body| {
        body.each(LoopKind::For, "i", "n", |body| {
            body.each(LoopKind::For, "j", "n", |body| body.each(LoopKind::For, "k", "n", step));
        });
    });
    assert_eq!(on_threads(text, product, &["-O2"]), ["Contraction"]);
}

#[test]
fn a_map_that_cannot_be_proved_runs_on_its_authors_word() {
    let text = r#"
        void f(int n, int *to, double *y) { for (int i = 0; i < n; i++) y[to[i]] *= 2; }
        int main(void) {
          int n = opaque(1000), to[1000]; double *y = new_doubles(n);
          for (int i = 0; i < n; i++) to[i] = i * 7 % n;
          f(n, to, y); REPORT("y", y, n);
        }"#;
    let scatter = |kind: LoopKind| {
        let mut module =
            Module::from(function("f", "n: i32, to: ptr, y: ptr; at: i32", &[], |body| {
                body.each(kind, "i", "n", |body| {
                    body.set("at", "to[4*i]:i32");
                    body.call("y[8*at]:f64", "twice", &["y[8*at]:f64"]);
                });
            }));
        module.functions.push(function("twice", "x: f64; y: f64", &["f64"], |body| {
            body.binary("y", BinaryOp::FMul, ["x", "2:f64"]);
            body.give(&["y"]);
        }));
        module
    };
    assert_eq!(on_threads(text, scatter(map("sequential")), &["-O2"]), ["Parallel"]);
    assert!(on_threads(text, scatter(LoopKind::For), &["-O2"]).is_empty());
}

#[test]
fn values_and_arrays_pass_between_a_time_loop_and_the_nests_inside() {
    let text = r#"
        long f(int n, long *x) {
          long total = 5, kept[64];
          for (int t = 0; t < 3; t++) {
            for (int i = 0; i < n; i++) kept[i] = x[i] + total;
            for (int i = 0; i < n; i++) total += kept[i] * t;
            printf("%ld\n", total);
          }
          return total;
        }
        int main(void) { long x[64]; for (int i = 0; i < 64; i++) x[i] = i * i; printf("%ld\n", f(opaque(64), x)); }"#;
    let steps = function("f", "n: i32, x: ptr; total: i64, term: i64", &["i64"], |body| {
        body.sdfg().add_container("kept", Type::Pointer, Storage::Stack { bytes: 512, align: 8 });
        let variable = parse::expr(body.sdfg(), "total").unwrap().as_symbol().unwrap();
        let sum = LoopKind::Reduce(
            vec![Reduction::Fold { variable, reducer: Reducer::Add }],
            Schedule::sequential(),
        );
        body.set("total", "5:i64");
        body.each(LoopKind::For, "t", "3", |body| {
            body.each(map("sequential"), "i", "n", |body| {
                body.binary("kept[8*i]:i64", BinaryOp::Add, ["x[8*i]:i64", "total"]);
            });
            body.each(sum, "j", "n", |body| {
                body.binary("term", BinaryOp::Mul, ["kept[8*j]:i64", "t"]);
                body.binary("total", BinaryOp::Add, ["total", "term"]);
            });
            body.print("%ld\n", &["total"]);
        });
        body.give(&["total"]);
    });
    assert_eq!(on_threads(text, steps, &["-O2"]), ["Parallel", "Reduction"]);
}

#[test]
fn a_node_may_call_the_runtime_outside_any_region() {
    let report = function("f", "n: i64, counter: ptr", &[], |body| {
        let node = OperationKind::Library(docc_sdfg::LibraryNode::plain("tiles.report"));
        body.operation("counter[0]:i64", node, &["n"]);
    });
    let text = r#"void f(long n, long *counter) {} int main(void) { long c = 0; f(7, &c); printf("%ld", c); }"#;
    crate::support::assert_prints(&c(text), &[&Plugin::serving("p", [report]).flag()], "7");
}

#[test]
fn a_declared_map_keeps_its_own_array_though_another_nest_reuses_it() {
    let text = r#"
        void f(int n, int *to, long *y) { for (int i = 0; i < 2 * n; i++) y[to[i % n]] += 64 * (i % n); }
        int main(void) {
          static int to[200000]; static long y[200000]; int n = opaque(200000); long sum = 0;
          for (int i = 0; i < n; i++) to[i] = i * 7 % n;
          f(n, to, y);
          for (int i = 0; i < n; i++) sum += y[i] * (i % 13);
          printf("%ld\n", sum);
        }"#;
    let twice = function("f", "n: i32, to: ptr, y: ptr; at: i32", &[], |body| {
        let storage = Storage::Stack { bytes: 512, align: 8 };
        let array = body.sdfg().add_container("s", Type::Pointer, storage);
        for _ in 0..2 {
            body.each(map("sequential"), "", "n", |body| {
                let i = format!("v{}", body.sdfg().containers.len() - 1);
                body.push(docc_sdfg::Operation::fresh(array, 512.into()));
                body.set("at", &format!("to[4*{i}]:i32"));
                body.repeat("", 64.into(), |body, j| body.set(&format!("s[8*{j}]:i64"), &i));
                body.repeat("", 64.into(), |body, j| {
                    let item = format!("s[8*{j}]:i64");
                    body.binary("y[8*at]:i64", BinaryOp::Add, ["y[8*at]:i64", &item]);
                });
            });
        }
    });
    assert_eq!(on_threads(text, twice, &["-O2"]), ["Parallel"]);
}
