//! A guard lets through the calls that are safe, and says why it turned the others away.

use docc_integration::{Checked, Taken, check_c};

/// Copies one kernel for each `(name, arguments)`, so that the profile tells the calls apart. The
/// copy's marker is `name(`, and the arguments may use the arrays `a` and `b`.
fn check_calls(parameters: &str, body: &str, calls: &[(&str, &str)]) -> Checked {
    let (mut kernels, mut runs) = (String::new(), String::new());
    for (name, arguments) in calls {
        kernels += &format!("HELPER void {name}({parameters}) {{ {body} }}\n");
        // Through a pointer, so that clang sees no argument.
        runs += &format!("RUN({name}, {arguments});\n");
    }
    let source = format!(
        r#"#include "check.h"
        {kernels}
        #define RUN(kernel, ...) {{ __typeof__(kernel) *volatile hidden = kernel; \
          hidden(__VA_ARGS__); REPORT(#kernel, a, size); }}
        int main(void) {{
          int size = 1 << 16;
          double *a = new_doubles(size), *b = new_doubles(size);
          {runs}
        }}"#
    );
    check_c(&source, &["-O2"])
}

#[test]
fn arrays_must_be_apart_or_the_same() {
    let calls = [
        ("apart", "a, b, 500"),
        ("touching", "a + 500, a, 500"),
        ("in_place", "a, a, 500"),
        ("ahead", "a + 499, a, 500"),
        ("behind", "a, a + 1, 500"),
    ];
    let body = "for (int i = 0; i < n; i++) to[i] = from[i] * 3 + i;";
    check_calls("double *to, const double *from, int n", body, &calls)
        .optimised("apart(", "Parallel")
        .optimised("touching(", "Parallel")
        .optimised("in_place(", "Parallel")
        .fell_back("ahead(", "arrays overlap")
        .fell_back("behind(", "arrays overlap");
}

#[test]
fn an_in_place_call_falls_back_where_elements_differ() {
    let calls = [("apart", "a, b, 500"), ("in_place", "a, a, 500")];
    let body = "for (int i = 1; i < n; i++) to[i] = from[i - 1] / 3;";
    check_calls("double *to, const double *from, int n", body, &calls)
        .optimised("apart(", "Parallel")
        .fell_back("in_place(", "arrays overlap");
}

#[test]
fn a_short_pitch_falls_back() {
    let calls =
        [("padded", "a, 40, 50, 64"), ("exact", "a, 40, 50, 50"), ("tight", "a, 40, 50, 49")];
    let body = "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) \
        a[i * pitch + j] = a[i * pitch + j] / 3 + i;";
    check_calls("double *a, int m, int n, int pitch", body, &calls)
        .optimised("padded(", "Parallel")
        .optimised("exact(", "Parallel")
        .fell_back("tight(", "a subscript leaves its row");
}

#[test]
fn a_stride_must_be_positive() {
    let calls =
        [("forwards", "a, 500, 3"), ("backwards", "a + 1500, 500, -3"), ("still", "a, 500, 0")];
    let body = "for (int i = 0; i < n; i++) a[i * stride] = a[i * stride] / 3 + i;";
    check_calls("double *a, int n, int stride", body, &calls)
        .optimised("forwards(", "Parallel")
        .fell_back("backwards(", "a stride is not positive")
        .fell_back("still(", "a stride is not positive");
}

#[test]
fn wrap_around_falls_back() {
    let calls = [("fits", "a, size - 500, 500"), ("wraps", "a, size - 499, 500")];
    let body = "for (unsigned i = 0; i < n; i++) a[(unsigned short)(first + i)] += i;";
    check_calls("double *a, unsigned first, unsigned n", body, &calls)
        .optimised("fits(", "Parallel")
        .fell_back("wraps(", "may wrap around");
}

#[test]
fn a_dependence_may_hang_on_an_argument() {
    let calls =
        [("no_lag", "a, 500, 0"), ("long_lag", "a, 500, 500"), ("short_lag", "a, 500, 499")];
    let body = "for (int i = 0; i < n; i++) a[i + lag] = a[i] / 3 + i;";
    check_calls("double *a, int n, int lag", body, &calls)
        .optimised("no_lag(", "Parallel")
        .optimised("long_lag(", "Parallel")
        .says("short_lag(", "whose arguments keep the iterations independent")
        .fell_back("short_lag(", "iterations depend on each other");
}

#[test]
fn a_guard_loads_nothing_for_an_empty_loop() {
    let source = r#"
        #include "check.h"
        struct view { double *items; int columns; };
        HELPER void scale(const struct view *view, const double *factor, int n) {
          for (int i = 0; i < n; i++) view->items[i] *= *factor; // empty
        }
        HELPER void rows(const struct view *view, int m, int n) {
          for (int i = 0; i < m; i++) // inner loop empty
            for (int j = 0; j < n; j++) view->items[i * view->columns + j] += i;
        }
        int main(void) {
          int n = opaque(40), none = opaque(0);
          struct view view = {new_doubles(n * n), n}, *volatile no_view = NULL;
          double factor = opaque_double(3), *volatile no_factor = NULL;
          scale(no_view, no_factor, none);
          scale(no_view, no_factor, -n);
          scale(&view, &factor, n);
          rows(no_view, none, n);
          rows(no_view, n, none);
          rows(&view, n, n);
          REPORT("items", view.items, n * n);
        }"#;
    let checked = check_c(source, &["-O2"]);
    for marker in ["// empty", "// inner loop empty"] {
        let taken = Taken::of(checked.remark(marker, "Parallel").profile_at(marker));
        assert!(matches!(taken, Taken::Optimised | Taken::Both), "{marker}: {taken}");
    }
}
