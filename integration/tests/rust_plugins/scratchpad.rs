//! An offload target built outside the core prints clang's output, from its own memory.

use crate::{PROBE, SCRATCHPAD, load, plugin_file};
use docc_integration::{Checked, Compiler, Language, Run, Taken, check_c};
use std::path::Path;
use std::sync::LazyLock;

const TUNE: &str = "-docc-tune=scratchpad";

static RUNTIME: LazyLock<String> = LazyLock::new(|| {
    let object = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scratchpad-runtime.o");
    let mut clang = Compiler::Clang.command(Language::C);
    clang.args(["-O2", "-Wall", "-Wextra", "-Werror", "-fPIC", "-c", "-o"]).arg(&object);
    assert!(clang.arg(plugin_file("scratchpad/runtime.c")).status().unwrap().success());
    object.display().to_string()
});

/// What the runtime counted.
#[derive(Debug, Default, PartialEq)]
struct Device {
    launches: u64,
    iterations: u64,
    bytes_in: u64,
    bytes_out: u64,
}

fn program(functions: &str, main: &str) -> String {
    format!("#include \"check.h\"\n{functions}\nint main(void) {{\n{main}\n}}")
}

fn check(source: &str, flags: &[&str]) -> Checked {
    check_c(source, &[&["-O2", &load(&[SCRATCHPAD]), TUNE, &RUNTIME], flags].concat())
}

fn run(checked: &Checked) -> Run {
    checked.executable.run().threads(1).any_size()
}

fn device(checked: &Checked) -> Device {
    let report = run(checked).env("SCRATCHPAD_REPORT", "1").output().unwrap().stderr;
    let counts = report.split_whitespace().filter_map(|word| word.split_once('=')?.1.parse().ok());
    let [launches, iterations, bytes_in, bytes_out, live] = counts.collect::<Vec<u64>>()[..] else {
        panic!("no report in: {report}")
    };
    assert_eq!(live, 0, "buffers were not released");
    Device { launches, iterations, bytes_in, bytes_out }
}

/// Also asserts that the kernels both read and wrote the device's copies.
#[track_caller]
fn offloaded(checked: &Checked) -> Device {
    for direction in ["in", "out"] {
        let faulty = run(checked).env("SCRATCHPAD_FAULT", direction).output().unwrap();
        let printed = faulty.succeeded().unwrap().stdout;
        assert_ne!(printed, checked.expected.stdout, "it needs no transfer {direction}");
    }
    device(checked)
}

#[test]
fn the_guides_example() {
    let checked = check(include_str!("../../plugins/scratchpad/example.c"), &[]);
    checked.optimised("// product", "Contraction").says("// product", "on the scratchpad device");
    assert_eq!(offloaded(&checked).launches, 3);
}

#[test]
fn a_map_copies_its_ranges_in_and_its_changes_out() {
    let source = program(
        "HELPER void flip(unsigned *to, const unsigned *from, int n) {
           for (int i = 3; i < n; i++) to[2 * i] ^= from[i] | 0x01010101; // map
         }",
        r#"unsigned *a = new_words(2000), *b = new_words(1000);
           flip(a, b, opaque(1000));
           REPORT("a", a, 2000);"#,
    );
    let checked = check(&source, &[]);
    checked.optimised("// map", "Offloaded");
    let (bytes_in, bytes_out) = (4 * (2 * 997 - 1) + 4 * 997, 4 * 997);
    assert_eq!(offloaded(&checked), Device { launches: 1, iterations: 997, bytes_in, bytes_out });
}

#[test]
fn a_stencil_is_launched_for_each_step_in_the_callers_rounding_mode() {
    let source = program(
        "#include <fenv.h>
         HELPER void smooth(int rows, int n, double (*to)[n], double (*from)[n]) {
           for (int i = 1; i < rows - 1; i++) // stencil
             for (int j = 1; j < n - 1; j++)
               to[i][j] = (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]) / 3;
         }",
        r#"int rows = opaque(37), n = opaque(53);
           void *a = new_doubles(rows * n), *b = new_doubles(rows * n);
           smooth(rows, n, b, a);
           fesetround(FE_UPWARD);
           smooth(rows, n, a, b);
           REPORT("a", (double *)a, rows * n);"#,
    );
    let checked = check(&source, &[]);
    checked.optimised("// stencil", "Offloaded");
    let Device { launches, iterations, .. } = offloaded(&checked);
    assert_eq!((launches, iterations), (2, 2 * 35));
}

#[test]
fn nothing_beyond_an_array_is_read_and_nothing_unchanged_is_written() {
    let source = program(
        "#include <sys/mman.h>
         HELPER void ends(char *to, const char *from, long n, long m) {
           for (long i = 0; i < n; i++) // ends
             for (long j = 0; j < m; j++) to[8192 * j + i] += from[i] + 1;
         }
         HELPER void mirror(int *to, const int *from, long n) {
           for (long i = 0; i < n; i++) to[i] = from[i < n - 1 - i ? i : n - 1 - i]; // mirror
         }",
        r#"char *pages = mmap(0, 7 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
           char *to = pages + 4096, *from = pages + 5 * 4096;
           memset(pages, 5, 7 * 4096);
           for (int page = 0; page < 7; page += 2)
             mprotect(pages + page * 4096, 4096, page == 2 ? PROT_READ : PROT_NONE);
           mprotect(from, 4096, PROT_READ);
           ends(to, from, opaque(4096), opaque(2));
           REPORT("to", to, 3 * 4096);
           int *twice = new_zeroed(2048, 4);
           mirror(twice, (int *)from, opaque(2048));
           REPORT("twice", twice, 2048);"#,
    );
    let checked = check(&source, &[]);
    checked.optimised("// ends", "Offloaded").says("// mirror", "may not reach the ends");
    assert_eq!(offloaded(&checked).bytes_out, 2 * 4096);
}

#[test]
fn integer_reductions_run_in_pieces() {
    let source = program(
        r#"HELPER void fold(const unsigned *a, int n) {
             unsigned long sum = 5;
             unsigned product = 3, parity = 1, all = -2, least = -9;
             int most = -7;
             for (int i = 0; i < n; i++) { // fold
               sum += a[i], product *= a[i] | 1, parity ^= a[i], all &= a[i] | 0xff00ff;
               least = a[i] < least ? a[i] : least;
               most = (int)a[i] > most ? (int)a[i] : most;
             }
             printf("%lu %u %u %u %u %d\n", sum, product, parity, all, least, most);
           }
           HELPER void tally(unsigned long *total, const unsigned *a, int n) {
             for (int i = 0; i < n; i++) *total += a[i] >> 3; // tally
           }"#,
        r#"unsigned *a = new_words(1001);
           unsigned long total = 11;
           fold(a, opaque(1001));
           fold(a, opaque(5));
           tally(&total, a, opaque(1001));
           printf("%lu\n", total);"#,
    );
    let checked = check(&source, &[]);
    checked.optimised("// fold", "Offloaded").optimised("// tally", "Offloaded");
    let Device { launches, iterations, .. } = offloaded(&checked);
    assert_eq!((launches, iterations), (3, 3 * 16));
}

#[test]
fn the_tile_target_cuts_up_a_ragged_product() {
    let source = program(
        "HELPER void multiply(int n, int m, int l, double *c, const double *a, const double *b) {
           for (int i = 0; i < n; i++) // product
             for (int j = 0; j < m; j++)
               for (int k = 0; k < l; k++) c[i * m + j] += a[i * l + k] * b[k * m + j];
         }",
        r#"double *a = new_doubles(101 * 67), *b = new_doubles(67 * 75), *c = new_doubles(101 * 75);
           multiply(opaque(101), opaque(75), opaque(67), c, a, b);
           REPORT("c", c, 101 * 75);"#,
    );
    for (flags, tiles) in [(&[][..], 2 * 2), (&["-docc-scratchpad-tile=16"], 7 * 5)] {
        let checked = check(&source, flags);
        checked.optimised("// product", "Contraction").says("// product", "4x8 register tiles");
        let Device { launches, iterations, .. } = offloaded(&checked);
        assert_eq!((launches, iterations), (1, tiles));
    }
    let flags = ["-O2", &load(&[SCRATCHPAD]), TUNE, "-docc-scratchpad-tile=12"];
    crate::probe::refused(&source, &flags, "scratchpad", "must be a multiple of 8 up to 512");
}

#[test]
fn data_stays_on_the_device_through_a_sequence_of_products() {
    let source = program(
        "HELPER void sum(int count, int n, float c[n][n], float a[n][n], float b[n][n]) {
           for (int t = 0; t < count; t++) // steps
             for (int i = 0; i < n; i++)
               for (int j = 0; j < n; j++)
                 for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
         }",
        r#"void *a = new_floats(900), *b = new_floats(900), *c = new_floats(900);
           sum(opaque(3), opaque(30), c, a, b);
           REPORT("c", (float *)c, 900);"#,
    );
    let checked = check(&source, &[]);
    checked.optimised("// steps", "Contraction");
    let Device { launches, bytes_in, .. } = offloaded(&checked);
    assert_eq!((launches, bytes_in), (3, 3 * 900 * 4));
}

#[test]
fn calls_whose_arrays_overlap_stay_on_the_host() {
    let source = program(
        "HELPER void both(unsigned *x, unsigned *y, int n) {
           for (int i = 0; i < n; i++) x[i] += i, y[i] ^= x[i] >> 3; // both
         }",
        r#"unsigned *a = new_words(1000);
           int n = opaque(500);
           both(a, a + 500, n);
           both(a, a, n);
           both(a + 1, a, n);
           both(a, a + 499, n);
           REPORT("a", a, 1000);"#,
    );
    let checked = check(&source, &[]);
    checked.remark("// both", "Offloaded").took("// both", Taken::Both);
    assert_eq!(offloaded(&checked).launches, 1);
}

#[test]
fn says_why_it_declines_a_loop() {
    let source = program(
        "#include <math.h>
         HELPER int all(double *restrict to, const double *from, const unsigned *at, int n) {
           int last = -1;
           for (int i = 0; i < n; i++) to[i] += from[at[i] % n]; // gather
           for (int i = 0; i < n; i++) if (at[i] & 1) to[i] += from[i]; // masked
           for (int i = 0; i < n; i++) to[i] += exp(from[i]); // errno
           for (int i = 0; i < n; i++) if (at[i] % 7 == 0) last = i; // last
           for (int i = 0; i < n; i++) to[i] *= from[i]; // plain
           return last;
         }",
        r#"double *a = new_doubles(500);
           printf("%d\n", all(a, new_doubles(500), new_words(500), opaque(500)));
           REPORT("a", a, 500);"#,
    );
    let checked = check(&source, &[]);
    for (marker, reason) in [
        ("// gather", "is not known before it starts"),
        ("// masked", "may not reach the ends of an array"),
        ("// errno", "cannot set `errno`"),
        ("// last", "integer reductions (says the plugin `scratchpad`)"),
    ] {
        checked.remark(marker, "Declined").says(marker, reason).took(marker, Taken::Neither);
    }
    checked.optimised("// plain", "Offloaded");
    assert_eq!(offloaded(&checked).launches, 1);
}

#[test]
fn a_replacements_map_runs_on_the_device() {
    let source = program(
        "HELPER void triple(unsigned *to, const unsigned *from, long n) {
           for (long i = n - 1; i >= 0; i--) to[i] = from[i] * 3;
         }",
        r#"unsigned *a = new_words(900), *b = new_words(900);
           triple(a, b, opaque(900));
           triple(a, a, opaque(400));
           REPORT("a", a, 900);"#,
    );
    for level in ["-O0", "-O2"] {
        let checked = check(&source, &[level, &load(&[PROBE])]);
        checked.remark("void triple", "Replaced").remark("void triple", "Offloaded");
        let Device { launches, iterations, .. } = offloaded(&checked);
        assert_eq!((launches, iterations), (1, 900));
    }
}

#[test]
fn transfers_are_lowered_by_target_and_checked_when_read() {
    let source = program(
        "HELPER void staged(unsigned *items, long n) { while (n--) items[n] *= 3; }",
        r#"unsigned *a = new_words(900);
           staged(a, opaque(900));
           REPORT("a", a, 900);"#,
    );
    let plugins = load(&[SCRATCHPAD, PROBE]);
    let Device { launches, bytes_in, .. } = offloaded(&check(&source, &[&plugins]));
    assert_eq!((launches, bytes_in), (1, 3600));

    let on_the_host = check(&source, &[&plugins, "-docc-tune=openmp"]);
    assert_eq!(device(on_the_host.remark("void staged", "Replaced")), Device::default());

    let source = source.replace("staged", "badly_staged");
    crate::probe::refused(&source, &[&plugins], "scratchpad", "must set `is_written`");
}
