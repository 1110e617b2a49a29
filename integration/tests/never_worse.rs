//! A region costs its surroundings nothing: not inlining, not inferred facts, not line numbers.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use docc_integration::profile::{Entry, Route};
use docc_integration::{Compiler, Language, Listing, Source, process};

/// Clang's listing and docc's.
fn listings(text: &str, flags: &[&str]) -> [Listing; 2] {
    let source = Source::new(Language::C, text).unwrap();
    [Compiler::Clang, Compiler::Docc].map(|one| Listing::new(one, &source, flags).unwrap())
}

#[test]
fn a_helper_called_with_three_is_clangs_own_code() {
    let text = "
        static inline void axpy(double *y, const double *x, double a, int n) {
          for (int i = 0; i < n; i++) y[i] += a * x[i];
        }
        static inline void product(double *c, const double *a, const double *b, int n) {
          for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
              for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
        }
        double small_axpy(double p, double q, double r) {
          double x[3] = {p, q, r}, y[3] = {r, p, q};
          axpy(y, x, p, 3);
          return y[0] / y[1] / y[2];
        }
        double small_product(double p, double q, double r) {
          double a[9] = {p, q, r, q, r, p, r, p, q}, c[9] = {0};
          product(c, a, a, 3);
          return c[0] / c[4] / c[8];
        }
        void large(double *c, double *a, double *b, int n) {
          axpy(c, a, *b, n);
          product(c, a, b, n);
        }";
    for level in ["-O2", "-O3"] {
        let [clang, docc] = listings(text, &[level]);
        assert!(docc.text.contains("axpy.docc") && docc.text.contains("product.docc"));
        for caller in ["small_axpy", "small_product"] {
            let [expected, found] = [&clang, &docc].map(|one| one.instructions(caller).unwrap());
            assert_eq!(found, expected, "{caller} at {level}");
        }
    }
}

/// A function's parameters in LLVM IR, and its own attributes.
fn signature<'a>(ir: &'a str, function: &str) -> (&'a str, &'a str) {
    let start = format!("@{function}(");
    let line = ir.lines().find(|line| line.starts_with("define") && line.contains(&start)).unwrap();
    let (parameters, rest) = line.split_once(&start).unwrap().1.rsplit_once(')').unwrap();
    let group = rest.split_whitespace().find(|word| word.starts_with('#')).unwrap();
    let prefix = format!("attributes {group} = ");
    (parameters, ir.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap())
}

fn memory_effects(attributes: &str) -> Option<&str> {
    Some(attributes.split_once("memory(")?.1.split_once(')')?.0)
}

#[test]
fn a_function_keeps_the_facts_that_clang_infers() {
    let text = "
        void scale(double *to, const double *from, int n) {
          for (int i = 0; i < n; i++) to[i] += from[i] * 3;
        }
        long sum(const int *a, int n) {
          long total = 0;
          for (int i = 0; i < n; i++) total += a[i];
          return total;
        }";
    let [clang, docc] = listings(text, &["-O2", "-emit-llvm"]);
    for function in ["scale", "sum"] {
        assert!(docc.text.contains(&format!("@{function}.docc")), "{function} has no region");
        let (expected, found) = (signature(&clang.text, function), signature(&docc.text, function));
        assert!(expected.0.contains("readonly captures(none)"), "{expected:?}");
        assert!(expected.1.contains("memory(argmem: "), "{expected:?}");
        assert_eq!(found.0, expected.0, "{function}");
        assert_eq!(memory_effects(found.1), memory_effects(expected.1), "{function}");
    }
}

#[test]
fn generated_code_names_the_users_lines() {
    let text = "
        static double third(double x) {
          return x / 3; // helper
        }
        void scale(double *a, int n) {
          for (int i = 0; i < n; i++) // loop
            a[i] = third(a[i]) + i; // body
        }";
    let source = Source::new(Language::C, text).unwrap();
    let object = Compiler::Docc.build(&source, &["-O2", "-g", "-c"]).unwrap();
    let run = |tool: &str, args: &[&str]| {
        let mut command = Command::new(tool);
        let output =
            process::capture(command.args(args).arg(object.path()), Duration::from_secs(60));
        output.unwrap().succeeded().unwrap().stdout_text()
    };
    run("llvm-dwarfdump-22", &["--verify"]);

    let disassembly = run("llvm-objdump-22", &["--disassemble", "--line-numbers"]);
    let generated = disassembly.split("\n\n").filter(|function| {
        let heading = function.lines().next().unwrap_or_default();
        heading.contains("<scale.docc") && !heading.contains(".reference")
    });
    let generated: Vec<_> = generated.flat_map(str::lines).collect();
    let lines: BTreeSet<u32> =
        generated.iter().filter_map(|line| line.split_once("main.c:")?.1.parse().ok()).collect();
    let [helper, head, body] =
        ["// helper", "// loop", "// body"].map(|marker| source.line_of(marker).unwrap());
    assert!(lines.is_superset(&[helper, head, body].into()), "{lines:?}");

    // A debugger that stops at the division shows the helper, called from the body.
    let division =
        generated.iter().find(|line| line.contains("\tdiv") && line.contains("xmm")).unwrap();
    let address = format!("0x{}", division.split_once(':').unwrap().0.trim());
    let frames = run("llvm-symbolizer-22", &["--pretty-print", "--basenames", &address, "--obj"]);
    assert!(frames.starts_with(&format!("third at main.c:{helper}:")), "{frames}");
    let caller = frames.lines().nth(1).unwrap_or_default();
    assert!(caller.contains("scale") && caller.contains(&format!("main.c:{body}:")), "{frames}");
}

#[test]
fn start_up_waits_until_the_work_so_far_dwarfs_it() {
    let source = r#"#include "check.h"
        __attribute__((noinline)) void halve(double *a, int n) { for (int i = 0; i < n; i++) a[i] = a[i] / 3 + 1; }
        int main(int count, char **words) {
          int n = count > 1 ? atoi(words[1]) : 1, calls = count > 1 ? atoi(words[2]) : 1;
          double *a = calloc(n, sizeof *a);
          for (int call = 0; call < calls; call++) halve(a, n);
          REPORT("a", a, 1);
        }"#;
    let checked = docc_integration::check_c(source, &["-O2"]);
    let routes = |arguments: [&str; 2]| {
        let output =
            checked.executable.run().args(&arguments).threads(2).profiled().output().unwrap();
        let describe = |entry: Entry| match entry.route {
            Route::Optimised { threads, why, .. } => why.unwrap_or(threads.to_string()),
            Route::Original { refusal } => refusal,
            route => panic!("{route:?}"),
        };
        output
            .profile()
            .unwrap()
            .into_iter()
            .filter(|entry| entry.function == "halve")
            .map(describe)
            .collect::<Vec<_>>()
    };
    assert_eq!(routes(["100000", "1"]), ["too small"]);
    assert_eq!(routes(["100000", "60"]), ["too little work so far to start threads", "too small"]);
    assert_eq!(routes(["100000", "1000"]), ["2", "too small"]);
    assert_eq!(routes(["10000000", "1"]), ["2"]);
}

#[test]
fn regions_do_not_scatter_where_that_is_slow() {
    let text = "void spread(long n, double *restrict out, const double *restrict in) {
          for (long i = 0; i < n; i++) out[9 * i] = in[9 * i] / 3 + in[9 * i + 1] / 7;
        }";
    let source = Source::new(Language::C, text).unwrap();
    let scatters = ["-march=skylake-avx512", "-march=znver4"].map(|processor| {
        let built = Compiler::Docc.build(&source, &["-O3", "-S", processor]).unwrap();
        let assembly = std::fs::read_to_string(built.path()).unwrap();
        assembly.split_once("\nspread.docc.1.loop:").unwrap().1.contains("vscatter")
    });
    assert_eq!(scatters, [true, false]);
}

/// Whether a loop of that function has it. The stub's loops have hints of their own.
fn has_loop_hint(ir: &str, function: &str, hint: &str) -> bool {
    let node = |id: &str| ir.lines().find_map(|line| line.strip_prefix(&format!("{id} = ")));
    let start = format!("@{function}(");
    let body = ir.lines().skip_while(|line| !(line.starts_with("define") && line.contains(&start)));
    let loops =
        body.take_while(|line| *line != "}").filter_map(|line| line.split_once("!llvm.loop "));
    let lists = loops.filter_map(|(_, rest)| node(rest.split(',').next()?));
    lists
        .flat_map(|list| list.split(['{', '}', ',', ' ']))
        .filter_map(node)
        .any(|one| one.contains(hint))
}

#[test]
fn wide_records_are_not_vectorised_across_iterations() {
    let text = "
        static const int shift[FIELDS] = {0, 1, -1, 2};
        void stream(int n, const double from[n][FIELDS], double to[restrict n][FIELDS]) {
          for (int x = 0; x < n; x++)
            for (int q = 0; q < FIELDS; q++) to[x][q] = from[(x - shift[q] + n) % n][q] / 3;
        }";
    for (fields, is_wide) in [("-DFIELDS=4", false), ("-DFIELDS=9", true)] {
        let [_, docc] = listings(text, &["-O2", "-emit-llvm", "-fno-unroll-loops", fields]);
        let is_hinted =
            has_loop_hint(&docc.text, "stream.docc.1.loop", "llvm.loop.vectorize.width");
        assert_eq!(is_hinted, is_wide, "{}", docc.text);
    }
}
