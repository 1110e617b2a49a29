//! `DOCC_VERIFY=1`.

use docc_integration::standins::{StandIn, Vendor};
use docc_integration::{Checked, Compiler, Language, Source, check_c};

/// What it says of the loop on the marked line. The program's output must stay clang's.
#[track_caller]
fn said(checked: &Checked, marker: &str) -> String {
    let output = checked.executable.run().threads(3).any_size().verified().output().unwrap();
    output.same_as(&checked.expected).unwrap();
    let place = format!("main.c:{}:", checked.source.line_of(marker).unwrap());
    let lines =
        output.stderr.lines().filter(|line| line.contains(&place) && line.contains("verified"));
    lines.map(|line| line.rsplit_once(": ").unwrap().1).collect()
}

#[test]
fn loops_that_read_what_they_write_run_once_as_far_as_the_program_can_tell() {
    let source = r#"#include "check.h"
        #include <errno.h>
        #include <math.h>
        __attribute__((noinline)) void update(int n, double *a) {
          for (int i = 0; i < n; i++) a[i] = a[i] / 3 + log(a[i] - 0.5); // in place
        }
        __attribute__((noinline)) long count(int n, const unsigned char *keys, int *restrict bins) {
          long total = 0;
          for (int i = 0; i < n; i++) total += keys[i] * keys[i] / 3; // sum
          for (int i = 0; i < n; i++) bins[keys[i]]++; // bins
          return total;
        }
        __attribute__((noinline)) void rows(int n, double *a) {
          for (int i = 0; i < n; i++) { // scratch
            double row[32];
            for (int j = 0; j < 32; j++) row[j] = a[i * 32 + j] / 3;
            for (int j = 0; j < 32; j++) a[i * 32 + j] += row[j * j % 32];
          }
        }
        int main(void) {
          int n = opaque(6400), bins[256] = {0};
          double *a = new_doubles(n);
          printf("%ld\n", count(n * 8, (unsigned char *)a, bins));
          rows(n / 32, a);
          REPORT("a", a, n);
          REPORT("bins", bins, 256);
          update(n, a), update(n, a);
          for (int i = 0; i < n; i++) if (isnan(a[i])) a[i] = 0;
          REPORT("a", a, n);
          printf("%d\n", errno);
        }"#;
    let checked = check_c(source, &["-O2"]);
    assert_eq!(said(&checked, "// in place"), "verified, same=2 different=0");
    for marker in ["// sum", "// bins", "// scratch"] {
        assert_eq!(said(&checked, marker), "verified, same=1 different=0", "{marker}");
    }
}

#[test]
fn a_region_that_cannot_be_undone_says_so() {
    let source = r#"#include "check.h"
        __attribute__((noinline)) void halve(double *x) { *x /= 2; }
        int main(void) {
          int n = opaque(5000);
          double *a = new_doubles(n);
          for (int i = 0; i < n; i++) halve(a + i); // calls
          REPORT("a", a, n);
        }"#;
    let checked = check_c(source, &["-O2"]);
    assert_eq!(
        said(&checked, "// calls"),
        "not verified (it calls a function that writes to memory)"
    );
}

/// The flags allow another order of terms, and the data makes the order count.
const REORDERED: &str = r#"#include "check.h"
    __attribute__((noinline)) double total(int n, const double *a) {
      double sum = 0;
      for (int i = 0; i < n; i++) sum += a[i];
      return sum;
    }
    __attribute__((noinline)) void totals(int m, int n, const double *a, double *restrict sums) {
      for (int i = 0; i < m; i++) {
        double sum = 0;
        for (int j = 0; j < n; j++) sum += a[i * n + j];
        sums[i] = sum;
      }
    }
    __attribute__((optnone)) int main(void) {
      double *a = calloc(9000, 8), sums[9];
      for (int i = 1; i < 1000; i++) a[2000 + i] = 1;
      a[2000] = 1e17;
      totals(9, 1000, a, sums), totals(9, 1000, a, sums);
      return total(9000, a) < 0;
    }"#;

#[test]
fn a_difference_is_reported_once_with_its_line() {
    let source = Source::new(Language::C, REORDERED).unwrap();
    let flags = ["-O2", "-fassociative-math", "-fno-signed-zeros"];
    let built = Compiler::Docc.build_with_remarks(&source, &flags).unwrap();
    let output =
        built.run().threads(2).any_size().verified().output().unwrap().succeeded().unwrap();
    let alarms: Vec<&str> =
        output.stderr.lines().filter(|line| line.contains("DIFFERENCE")).collect();
    let expected = [
        [
            "totals at ",
            "in `sums`, stored at ",
            "main.c:11, at byte 16: the original leaves 1e17, and docc 1.0",
        ],
        [
            "total at ",
            "main.c:4:7: Reduction",
            "in a variable that the loop sets: the original leaves 1e17",
        ],
    ];
    assert_eq!(alarms.len(), 2, "{}", output.stderr);
    for (alarm, words) in alarms.iter().zip(expected) {
        assert!(words.iter().all(|word| alarm.contains(word)), "{alarm}");
    }
    assert!(output.stderr.contains("verified, same=0 different=2"), "{}", output.stderr);
}

#[test]
fn a_call_that_a_device_gives_up_is_checked_on_the_host() {
    let text = r#"#include "check.h"
        __attribute__((noinline)) void third(int n, double *a) { for (int i = 0; i < n; i++) a[i] /= 3; }
        __attribute__((optnone)) int main(void) {
          double *a = new_doubles(1000);
          third(1000, a), third(1000, a);
          REPORT("a", a, 1000);
        }"#;
    let checked = check_c(text, &["-O2", "-docc-tune=cuda"]);
    let device = StandIn::new(Vendor::Cuda).unwrap().fail("cuLaunchKernel", 2, 2);
    let (output, _) = device.output(checked.executable.run().any_size().verified()).unwrap();
    output.same_as(&checked.expected).unwrap();
    for words in
        ["Offloaded: verified, same=1 different=0", "Parallel: verified, same=1 different=0"]
    {
        assert!(output.stderr.contains(words), "{}", output.stderr);
    }
}

#[test]
fn calls_that_llvm_rewrites_raise_no_alarm() {
    let source = r#"#include "check.h"
        #include <math.h>
        HELPER void powers(int n, const double *a, double (*restrict out)[4]) {
          for (int i = 0; i < n; i++) { // powers
            double x = a[i] * 977;
            out[i][0] = pow(x, 2), out[i][1] = pow(2, a[i]), out[i][2] = pow(x, -1), out[i][3] = pow(x, 0.5);
          }
        }
        int main(void) {
          int n = opaque(40000);
          void *out = calloc(n, 32);
          powers(n, new_doubles(n), out), report("powers", out, 32 * n);
        }"#;
    for flags in [&["-O2"][..], &["-O2", "-fno-math-errno"]] {
        assert!(said(&check_c(source, flags), "// powers").starts_with("verified"), "{flags:?}");
    }
}

#[test]
fn products_that_llvm_folds_raise_no_alarm() {
    let source = r#"#include "check.h"
        HELPER void direct(int n, const double *a, double *restrict out) {
          double c = 0.7;
          for (int i = 0; i < n; i++) out[i] = c * 0.4 + a[i] / 3; // direct
        }
        HELPER void chained(int n, const double *a, double *restrict out) {
          double c = 0.1;
          for (int i = 0; i < n; i++) out[i] = (c * c - 0.7) * 0.4 + a[i] / 3; // chained
        }
        int main(void) {
          int n = opaque(40000);
          double *a = new_doubles(n), *out = new_doubles(n);
          direct(n, a, out), REPORT("direct", out, n);
          chained(n, a, out), REPORT("chained", out, n);
        }"#;
    let checked = check_c(source, &["-O3", "-march=native"]);
    for marker in ["// direct", "// chained"] {
        assert!(said(&checked, marker).ends_with("different=0"), "{}", said(&checked, marker));
    }
}
