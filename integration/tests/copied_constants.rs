//! Copies of a loop's body can make its counter a constant. clang's copies and docc's are not the
//! same, and a product of constants is rounded before it is added.

use docc_integration::{Checked, Taken, check_c};

const NATIVE: &[&str] = &["-O3", "-march=native", "-mfma"];

/// Each nest has a function of its own, which is given 203 as `n` and 3 as `m`.
#[track_caller]
fn check(nests: &[&str], flags: &[&str]) -> Checked {
    let (mut kernels, mut calls) = (String::new(), String::new());
    for (index, nest) in nests.iter().enumerate() {
        kernels += &format!(
            "__attribute__((noinline)) void kernel{index}(int n, int m) {{ {nest} }} // nest {index}.\n"
        );
        calls += &format!(
            "fill(); kernel{index}(opaque(203), opaque(3)); REPORT(\"a\", a, 6400); REPORT(\"c\", c[0], 8120);\n"
        );
    }
    let source = format!(
        r#"#include "check.h"
        #include <math.h>
        #define FOR(i, n) for (int i = 0; i < (n); i++)
        #define ROW(start) {{ float s = start; FOR(j, m) s -= c[i][j] * b[j]; a[i] = s; }}
        float a[6400], b[12800], c[203][40];
        static const float table[5] = {{1.1f, 2.3f, .7f, .9f, 1.3f}};
        static inline void line(int n, float step) {{ FOR(i, n) a[i] = i * step + b[i]; }} // line
        static inline int count(int n) {{ int i = 0; for (; i < n; i++) a[i] = sinf(b[i]); return i; }} // count
        static inline void tell(int n, int *to) {{ int i = 0; for (; i < n; i++) a[i] = sinf(b[i]); *to = i; }} // tell
        static inline void scale(int k) {{ c[0][0] = k * .1f + b[5003]; }}
        HELPER void fill(void) {{
          FOR(i, 12800) b[i] = (.5f - i) / opaque(10);
          FOR(i, 203) FOR(j, 40) c[i][j] = (i / 99.f - j) / opaque(10);
        }}
        {kernels}
        int main(void) {{ {calls} }}"#
    );
    check_c(&source, flags)
}

fn markers(nests: &[&str]) -> impl Iterator<Item = String> {
    (0..nests.len()).map(|index| format!("// nest {index}."))
}

#[track_caller]
fn are_left_to_clang(nests: &[&str], flags: &[&str]) {
    let checked = check(nests, flags);
    for marker in markers(nests) {
        checked.remark(&marker, "FoldedConstants");
    }
}

#[test]
fn a_schedule_folds_nothing_that_clang_does_not() {
    let nests = [
        "FOR(i, 39) FOR(j, n) c[j][i] = i * .1f + c[j][i];",
        "FOR(i, 39) FOR(j, n) c[j][i] += i * .1f + .7f;",
        "FOR(i, 39) FOR(j, n) c[j][i] += table[i % 5] * .3f;",
        "FOR(i, 39) FOR(j, n) c[j][i] += tanhf(i / 17.f);",
        "FOR(i, 39) FOR(j, n) c[j][i] = powf(fabsf(c[j][i]), i - 1);",
        "FOR(i, 39) FOR(j, n) c[j][i] += powf(i / 7.f, 2);",
        "FOR(i, 203) ROW(i * .1f + b[i])",
        "FOR(i, 203) ROW((i < 200 ? a[i] : 1.1f) * .3f + b[i])",
    ];
    for flags in [NATIVE, &["-O2"], &[NATIVE, &["-fno-math-errno"]].concat()] {
        let checked = check(&nests, flags);
        markers(&nests).for_each(|marker| _ = checked.took(&marker, Taken::Optimised));
        checked.says("// nest 0.", "interchanged");
    }
}

#[test]
fn a_factor_that_an_outer_counter_chooses_is_left_to_clang() {
    let nests = [
        "FOR(i, n) ROW((i % 2 ? a[i] : 1.1f) * .3f + b[i])",
        "FOR(i, n) ROW(table[i % 4] * .3f + b[i])",
        "FOR(i, n) ROW((i > -5 ? 1.1f : a[i]) * .3f + b[i])",
    ];
    are_left_to_clang(&nests, NATIVE);
}

#[test]
fn so_is_a_counter_in_the_iterations_that_vectorising_leaves_over() {
    let nests = [
        "FOR(i, 3007) a[i] = i * .1f + b[i];",
        "FOR(i, 3007) a[i] = i * .1f + .7f;",
        "FOR(i, 6400) a[i] = i * .1f + b[2 * i];",
        "FOR(i, 3200) a[i] = i == 0 ? 0 : i * .1f + b[i];",
        "for (int i = n; i < n + 3007; i++) a[i - n] = (i - n) * .1f + b[i - n];",
        "float last; FOR(i, 3200) last = i * .1f + b[i], a[i] = sinf(b[i]); a[0] = last;",
    ];
    are_left_to_clang(&nests, NATIVE);
    are_left_to_clang(&nests[1..2], &["-O2"]);
    check(&["line(3007, .1f);"], NATIVE).took("// line", Taken::Original);
}

#[test]
fn but_not_if_their_number_is_unknown_or_the_loop_stays_scalar() {
    let nests =
        ["FOR(i, 15 * n) a[i] = i * .1f + b[i];", "FOR(i, 3007) a[i] = sinf(i * .1f + b[i]);"];
    let checked = check(&nests, NATIVE);
    markers(&nests).for_each(|marker| _ = checked.took(&marker, Taken::Optimised));
    check(&["line(15 * n, .1f);"], NATIVE).took("// line", Taken::Optimised);
}

#[test]
fn a_window_of_constant_width_is_unrolled_wherever_it_starts() {
    let nests = [
        "FOR(i, n) { float s = 0; for (int j = i - 4; j <= i + 4; j++) s += (.1f * (j - i) + 1e-8f) * b[j + 4]; a[i] = s; }",
        "FOR(i, n) { float s = 0; for (int j = i; j < i + 7; j++) s += tanhf((j - i) / 17.f) * b[j]; a[i] = s; }",
        "FOR(i, n) for (int j = 8 * i, k = 0; j < 8 * i + 8; j++, k++) a[j] = k * .1f + b[k];",
        "FOR(i, n) for (int j = 0; j < 20 && j <= i; j++) c[i][j] += j * .1f;",
        "FOR(i, n) for (int j = i; j < i + 16; j += 2) c[i][j - i] = tanhf((j - i) / 17.f);",
        "FOR(i, n) for (float *p = c[i]; p < c[i] + 8; p++) *p += .1f * (p - c[i]);",
        "FOR(i, n) { float s = 0; int l = i / 2; for (int j = l - 3; j <= l + 3; j++) s += tanhf((j - l) / 17.f) * b[j + 3]; a[i] = s; }",
        "FOR(i, n) a[i] = ((2 * i + 1) % 2 + 6) * .1f + b[7];",
    ];
    are_left_to_clang(&nests, NATIVE);
}

#[test]
fn even_if_it_starts_from_data_or_is_measured_in_floats() {
    let windows = [
        "for (int j = l; j < l + 6; j++) s += ((j - l) * .1f + b[3]) * b[j];",
        "for (int j = l; j < l + 6; j++) s += ((2 * j - 2 * l + 1) * .1f + b[3]) * b[j];",
        "for (int j = l + 6; j > l; j--) s += ((-l + j) * .1f + b[3]) * b[j];",
        "for (int j = l, k = 0; j < l + 6; j++, k++) s += (k * .1f + b[3]) * b[j];",
        "for (int j = l; j < l + 6; j++) s += (((float)j - l) * .1f + b[3]) * b[j];",
        "for (int j = i; j < i + 8; j++) s += (((double)j - (double)i) * .1 + b[3]) * b[j];",
    ];
    let nest =
        |window| format!("FOR(i, n) {{ float s = 0; int l = fabsf(b[i]); {window} a[i] = s; }}");
    are_left_to_clang(&windows.map(nest).each_ref().map(String::as_str), NATIVE);

    let of_data = nest("for (int j = l; j < l + 6; j++) s += ((j - b[i]) * .1f + b[3]) * b[j];");
    check(&[&of_data], NATIVE).took("// nest 0.", Taken::Optimised);
}

#[test]
fn a_loop_is_left_to_clang_if_later_code_folds_what_it_leaves_behind() {
    let nests = [
        "int i; for (i = 0; i < 5003; i++) a[i] = sinf(b[i]); c[0][0] = i * .1f + b[5003];",
        "int i; for (i = 0; i < 5003; i++) a[i] = sinf(b[i]); scale(i);",
        "int i; for (i = 0; i < 5003; i++) a[i] = sinf(b[i]); c[0][0] = powf(-b[9], i - 5001);",
        "int i; for (i = 0; i < 5003; i++) a[i] = sinf(b[i]); c[0][0] = table[i % 5] * .3f + b[3];",
        "int k = 0; FOR(i, 203) FOR(j, 39) c[i][j] = sinf(b[j]), k++; a[0] = k * .1f + b[7917];",
        "int k = 0; FOR(i, 103) FOR(j, i) a[j] = sinf(b[j]), k++; c[0][0] = k * .1f + b[5253];",
        "float x = b[0]; FOR(i, 5003) a[i] = sinf(b[i]), x = .3f; c[0][0] = x * .7f + b[3];",
        "float x; FOR(i, 5003) x = i * .1f, a[i] = b[i] / x; c[0][0] = x * .7f + b[3502];",
        "float *p = a; FOR(i, 5003) *p++ = sinf(b[i]); c[0][0] = (p - a) * .1f + b[5003];",
    ];
    are_left_to_clang(&nests, NATIVE);
    are_left_to_clang(&nests[..1], &[NATIVE, &["-docc-roundtrip"]].concat());
}

#[test]
fn so_is_a_later_loop_that_would_learn_of_it_too_late() {
    let nest = "float x; FOR(i, 5003) x = i * .1f, a[i] = b[i] / x; FOR(i, n) FOR(j, 39) c[i][j] += x * .7f;";
    check(&[nest], NATIVE).says("// nest 0.", "an earlier loop leaves behind");
}

#[test]
fn and_so_is_a_call_that_makes_the_result_a_constant() {
    for (marker, call) in
        [("// count", "scale(count(#));"), ("// tell", "int k; tell(#, &k); scale(k);")]
    {
        check(&[&call.replace('#', "5003")], NATIVE).took(marker, Taken::Neither);
        check(&[&call.replace('#', "25 * n")], NATIVE).took(marker, Taken::Optimised);
    }
}

#[test]
fn a_result_that_depends_on_data_or_is_not_folded_stops_nothing() {
    let nests = [
        "int i; for (i = 0; i < 25 * n; i++) a[i] = sinf(b[i]); scale(i);",
        "int k = 0; FOR(i, 5003) a[i] = sinf(b[i]), k += a[i] > 0; scale(k);",
        "int i; for (i = 0; i < 5003; i++) a[i] = sinf(b[i]); c[0][0] = b[1] / i + sqrtf(i);",
        "int i; for (i = 0; i < 5003; i++) a[i] = sinf(b[i]); c[0][0] = i * a[m] + b[3];",
    ];
    let checked = check(&nests, NATIVE);
    markers(&nests).for_each(|marker| _ = checked.took(&marker, Taken::Optimised));
}

#[test]
fn a_users_own_fma_keeps_its_order() {
    let nest = "float s = 0; FOR(i, 25 * n) s = __builtin_fmaf(sinf(b[i]), b[i + 1], s); a[0] = s;";
    check(&[nest], NATIVE).took("// nest 0.", Taken::Optimised);
}

#[test]
fn steps_that_only_llvm_can_count_are_folded_in_the_region_too() {
    let nest = "FOR(i, n) { float s = 0; for (int k = 1; k < 100; k *= 3) s += (k * .1f + b[k + i % 3]) / 3; a[i] = s; }";
    check(&[nest], NATIVE).took("// nest 0.", Taken::Optimised);
}
