//! Loops with cold exits run on threads while none fires, and leave the serial state when one does.

use docc_integration::{Checked, Taken, check_c, check_cpp};

const PRELUDE: &str = r#"#include "check.h"
    #include <assert.h>
    #include <math.h>
    #include <setjmp.h>
    #include <signal.h>
    #include <sys/mman.h>
    #include <unistd.h>
    #define FOR(i, start, end) for (int i = start; i < (end); i++)
    #define PLAIN __attribute__((optnone))
    enum { N = 4096 };
    #define HEAVY(x) (exp(x) / (2 + sin(x)))
    // Memory ends after the copy.
    PLAIN static void *at_the_end(const void *from, size_t bytes) {
      size_t room = 1 << 20;
      char *start = (char *)mmap(0, 2 * room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      mprotect(start + room, room, PROT_NONE);
      return memcpy(start + room - bytes, from, bytes);
    }"#;

/// Runs `body` after `arrange`. Leaving by `abort`, `assert` or `die` goes on to report the arrays.
#[track_caller]
fn check(arrange: &str, body: &str) -> Checked {
    let source = format!(
        r#"{PRELUDE}
        typedef struct {{ double scale; int length; }} Settings;
        static sigjmp_buf back;
        static void on_abort(int number) {{ siglongjmp(back, 1); }}
        #define __assert_fail(...) abort()
        HELPER void die(const char *why, int i) {{ printf("%s %d\n", why, i); abort(); }}
        double table[N];
        __attribute__((noinline)) void kernel(int n, int m, double *x, double *y, int *at, Settings *s) {{
          {body}
        }}
        PLAIN int main(void) {{
          static int n = N, m = N, *at;
          static double *x, *y;
          static Settings given = {{1.5, N}}, *s = &given;
          x = new_doubles(N), y = new_doubles(N), at = (int *)new_words(N);
          FOR(i, 0, N) at[i] &= N - 1, table[i] = x[i];
          {arrange}
          signal(SIGABRT, on_abort);
          if (sigsetjmp(back, 1)) puts("left"); else kernel(n, m, x, y, at, s);
          REPORT("y", y, N);
        }}"#
    );
    check_c(&source, &["-O2"])
}

const LEAVES: &str = "an iteration leaves the loop";

#[test]
fn tests_on_counters_become_conditions() {
    let body = "FOR(i, 0, n) { assert(i >= 0 && i < m); y[i] += 2 * x[i]; } // nest";
    let checked = check("", body);
    checked.optimised("// nest", "Parallel").says("// nest", "no iteration will exit");
    assert!(!checked.remarks_at("// nest")[0].sentence.contains("looks ahead"));
    check("m = N - 1;", body).fell_back("// nest", LEAVES);
}

#[test]
fn tests_on_data_are_made_ahead() {
    for test in [
        "assert(x[i] < 2);",
        r#"if (x[i] >= 2) die("large", i);"#,
        r#"if (x[i] * x[i] > 3) { printf("%d\n", i); abort(); }"#,
        "switch ((int)x[i]) { case 0: break; case -1: y[i] = 0; break; default: abort(); }",
    ] {
        let body = format!("FOR(i, 0, n) {{ {test} y[i] += HEAVY(x[i]); }} // nest");
        check("", &body).optimised("// nest", "Parallel");
        check("x[3000] = 2;", &body).fell_back("// nest", LEAVES);
    }
}

#[test]
fn a_whole_variable_is_tested_in_any_order() {
    let body = "FOR(i, 0, n) { y[i] = HEAVY(table[i]); assert(table[i] < 2); } // nest";
    check("", body).optimised("// nest", "Parallel");
    check("table[N - 1] = 2;", body).fell_back("// nest", LEAVES);
    check("table[N - 1] = 2, n = 1 << 30;", body).took("// nest", Taken::Original);
}

#[test]
fn an_update_in_place_is_tested_first() {
    let body = "FOR(i, 0, n) { assert(y[i] < 2); y[i] = s->scale * HEAVY(y[i]); } // nest";
    check("", body).optimised("// nest", "Parallel");
    check("y[77] = 2;", body).fell_back("// nest", LEAVES);
    let rows = "FOR(i, 0, 64) // nest
        FOR(j, 0, n / 64) { assert(y[i * m + j] < 2); y[i * m + j] += 3 + HEAVY(y[i * m + j]); }";
    check("m = 64;", rows).optimised("// nest", "Parallel");
    check("m = 63;", rows).fell_back("// nest", "leaves its row");
}

#[test]
fn nothing_is_read_past_the_exit() {
    let body = "FOR(i, 0, n) { assert(at[i] >= 0); y[i] = HEAVY(x[at[i]]); } // nest";
    check("", body).optimised("// nest", "Parallel");
    check("at[N - 1] = -1, at = at_the_end(at, 4 * N), n = 1 << 30;", body)
        .fell_back("// nest", LEAVES);
}

#[test]
fn the_guard_loads_nothing_that_an_exit_protects() {
    for (test, arrange) in [
        ("assert(s);", "s = 0;"),
        ("assert(i < m);", "s = 0, m = 0;"),
        ("assert(x[i] < 2);", "s = 0, x[0] = 2;"),
    ] {
        let body = format!("FOR(i, 0, n) {{ {test} y[i] = s->scale * HEAVY(x[i]); }} // nest");
        check("", &body).optimised("// nest", "Parallel");
        check(arrange, &body).took("// nest", Taken::Original);
    }
    let divides = "FOR(i, 0, n) { assert(m != 0); y[i] = x[i] * (n / m); } // nest";
    check("m = 0;", divides).took("// nest", Taken::Original);
}

#[test]
fn a_test_of_what_the_loop_writes_is_not_made_ahead() {
    let body = "FOR(i, 0, n - 1) { assert(x[i] < 2); y[i + 1] = 2 + HEAVY(table[i]); } // nest";
    check("x = y;", body).fell_back("// nest", "arrays overlap");
    let carried = "FOR(i, 0, n - 1) { assert(y[i] < 9); y[i + 1] = i + HEAVY(x[i]); } // nest";
    check("", carried).remark("// nest", "EarlyExit").says("// nest", "may have written to `y`");
}

#[test]
fn a_search_stays_as_it_is() {
    let body = "FOR(i, 0, n) { if (x[i] > 0.999) return; y[i] = HEAVY(x[i]); } // nest";
    check("", body).remark("// nest", "EarlyExit");
}

#[track_caller]
fn check_vectors(arrange: &str, body: &str) -> Checked {
    let source = format!(
        r#"{PRELUDE}
        #include <stdexcept>
        #include <vector>
        struct Noisy {{ ~Noisy() {{ puts("destroyed"); }} }};
        using Vector = std::vector<double>;
        __attribute__((noinline)) void kernel(size_t n, const Vector &x, Vector &y, const std::vector<int> &at) {{
          Noisy noisy;
          {body}
        }}
        PLAIN int main() {{
          Vector x(N), y(N);
          std::vector<int> at(N);
          FOR(i, 0, N) x[i] = random_double(), at[i] = random_word() % N;
          size_t n = N;
          {arrange}
          try {{ kernel(n, x, y, at); }} catch (std::exception &error) {{ puts(error.what()); }}
          REPORT("y", y.data(), y.size());
        }}"#
    );
    check_cpp(&source, &["-O2"])
}

#[test]
fn checked_subscripts_throw_where_they_did() {
    let body = "for (size_t i = 0; i < n / 64; i++) // nest
                  for (size_t j = 0; j < 64; j++) y.at(i * 64 + j) += x.at(j) * x.at(i);";
    check_vectors("", body).optimised("// nest", "Parallel");
    check_vectors("y.pop_back();", body).took("// nest", Taken::Original);
}

#[test]
fn exceptions_on_data_unwind_as_they_did() {
    let body = r#"for (size_t i = 0; i < n; i++) { // nest
          if (at[i] < 0) throw std::runtime_error("negative");
          double v = x.at(at[i]);
          y.at(i) = HEAVY(v);
        }"#;
    check_vectors("", body).optimised("// nest", "Parallel");
    check_vectors("at[2000] = N, at[3000] = -1;", body).fell_back("// nest", LEAVES);
}
