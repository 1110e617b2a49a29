//! Loops that read or write through indices run on threads, once the guard has looked at those.

use docc_integration::{Checked, Taken, check_c, check_cpp};

/// Calls a kernel on a sparse matrix, after `arrange`. `guarded` gives memory that ends at an
/// unreadable page, as every array of indices here does.
#[track_caller]
fn check(arrange: &str, body: &str) -> Checked {
    check_c(&source(arrange, body), &["-O2"])
}

fn source(arrange: &str, body: &str) -> String {
    format!(
        r#"#include "check.h"
        #include <errno.h>
        #include <math.h>
        #include <sys/mman.h>
        #define FOR(i, start, end) for (int i = start; i < (end); i++)
        typedef struct {{ int n, *start, *column, *order; double *value, **rows; }} Matrix;
        HELPER void kernel(int n, const Matrix *a, double *x, double *y, int *out, uint8_t *bytes) {{
          int *start = a->start, *column = a->column, *order = a->order;
          {body}
        }}
        __attribute__((optnone)) void *guarded(size_t bytes) {{
          size_t room = 1 << 20;
          char *at = mmap(0, 2 * room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(at + room, room, PROT_NONE);
          return at + room - bytes;
        }}
        __attribute__((optnone)) int main(void) {{
          int n = 3001, count = 0, *start = guarded(4 * (n + 1)), *order = guarded(4 * n);
          FOR(i, 0, n) start[i] = count, count += random_word() % 9, order[i] = i * 37 % n;
          start[n] = count;
          int *column = guarded(4 * count), *out = guarded(4 * n);
          FOR(e, 0, count) column[e] = random_word() % n;
          double *all = new_doubles(20 * n), *x = all, *y = all + 10 * n;
          uint8_t *bytes = (uint8_t *)new_words(n);
          Matrix a = {{n, start, column, order, new_doubles(count), guarded(8 * n)}};
          FOR(i, 0, n) a.rows[i] = a.value + start[i];
          {arrange}
          errno = 0;
          kernel(n, &a, x, y, out, bytes);
          printf("errno %d\n", errno);
          REPORT("all", all, 20 * n), REPORT("out", out, n), REPORT("bytes", bytes, 4 * n);
          REPORT("column", column, count), REPORT("value", a.value, count), REPORT("order", order, n);
        }}"#
    )
}

const LOOKS: &str = "looks ahead";
const PRODUCT: &str = "FOR(i, 0, a->n) { double sum = 0; // nest
    FOR(e, a->start[i], a->start[i + 1]) sum += a->value[e] * x[a->column[e]];
    y[i] = sum; }";

#[test]
fn a_sparse_product_runs_on_threads() {
    let touching = ["y = x + n; column[count - 1] = n - 1;", "x = y + n; column[0] = 0;"];
    let falling = "start[7] = start[2]; start[n] = 0;";
    for arrange in
        ["", touching[0], touching[1], falling, "FOR(i, 0, n + 1) start[i] = 0; a.column = 0;"]
    {
        check(arrange, PRODUCT).optimised("// nest", "Parallel").says("// nest", LOOKS);
    }
}

#[test]
fn one_index_into_the_result_fails_the_guard() {
    let in_a_row_that_follows_a_fall =
        "start[n - 1] = 0; start[n] = 9; column[count - 20] = 10 * n;";
    for flaw in [
        "y = x;",
        "column[count - 1] = 10 * n;",
        "x += 15 * n; column[0] = -4 * n - 1;",
        "y = a.value + count - n;",
        "FOR(i, 1, n + 1) start[i] = 1; y = a.value;",
        in_a_row_that_follows_a_fall,
    ] {
        check(flaw, PRODUCT).fell_back("// nest", "arrays overlap");
    }
}

#[test]
fn one_thread_does_not_pay_for_an_inspection() {
    let checked = check("FOR(again, 0, 400) kernel(n, &a, x, y, out, bytes);", PRODUCT);
    let alone = checked.executable.run().threads(1).profiled().output().unwrap();
    alone.same_as(&checked.expected).unwrap();
    assert!(format!("{:?}", alone.profile().unwrap()).contains("too few threads"));
}

#[test]
fn inspections_that_fail_become_rare() {
    let checked = check("y = x; FOR(again, 0, 12000) kernel(n, &a, x, y, out, bytes);", PRODUCT);
    let output = checked.executable.run().threads(2).profiled().output().unwrap();
    output.same_as(&checked.expected).unwrap();
    let calls = |words: &str| -> u64 {
        let profile = output.profile().unwrap();
        profile
            .iter()
            .filter(|one| format!("{:?}", one.route).contains(words))
            .map(|one| one.calls)
            .sum()
    };
    assert!(
        (1..80).contains(&calls("arrays overlap")) && calls("lately") > 0,
        "{:?}",
        output.profile()
    );
}

#[test]
fn indices_are_followed_only_once_they_are_known_to_be_unwritten() {
    const TWICE: &str =
        "FOR(i, 0, n) out[i] = column[order[i]] * 7 % 5 + order[column[order[i]]] / 3; // nest";
    check("", TWICE).optimised("// nest", "Parallel").says("// nest", LOOKS);
    // Each index but the first is wild until the iteration before has mended it.
    const CHASE: &str = "FOR(i, 0, n - 1) out[i] = order[column[order[i]]] * 7 % 5 / 3; // nest";
    check("FOR(i, 1, n) order[i] = 1 << 30; FOR(e, 0, 2) column[e] = 0; a.order = order; out = order + 1; n--;", CHASE)
        .fell_back("// nest", "arrays overlap");
}

#[test]
fn inspected_loads_keep_their_conditions() {
    const SOME: &str = "FOR(i, 0, n) y[i] = order[i] < 0 ? 1 : x[column[order[i]]] / x[i]; // nest";
    check("FOR(i, 0, n) if (i % 3) order[i] = -(1 << 30);", SOME).optimised("// nest", "Parallel");
    const DIVIDED: &str = "FOR(i, 0, n) y[i] = order[i] ? x[n / order[i]] / x[i] : 0; // nest";
    check("", DIVIDED).optimised("// nest", "Parallel");
    const UNTIL: &str = "FOR(i, 0, n) { double sum = 1; // nest
        for (int e = start[i]; ; e++) { if (column[e] < 0) break; sum /= 2 + x[column[e]]; }
        y[i] = sum; }";
    check("FOR(e, 0, count) if (e % 5 == 4) column[e] = -(1 << 30); column[count - 1] = -1; FOR(i, 0, n) start[i] %= count;", UNTIL)
        .optimised("// nest", "Parallel");
}

#[test]
fn indices_that_the_loop_writes_keep_it_serial() {
    let body = "FOR(i, 0, n) { order[i] = order[i] / 2; y[i] = x[order[i]]; } // nest";
    check("y = x;", body).remark("// nest", "MayOverlap").says("// nest", "restrict");
}

#[test]
fn ragged_rows_and_indices_in_a_local_array_are_inspected() {
    const RAGGED: &str = "FOR(i, 0, n) { double sum = 0, *row = a->rows[i]; // nest
        FOR(j, 0, start[i + 1] - start[i]) sum += row[j] / (j + 1);
        y[i] = sum; }";
    check("", RAGGED).optimised("// nest", "Parallel").says("// nest", LOOKS);
    check("start[n] += 5; a.rows[n - 1] = y + 8;", RAGGED).fell_back("// nest", "arrays overlap");
    const LOCAL: &str = "FOR(i, 0, n) { int near[4]; double sum = 0; // nest
        FOR(k, 0, 4) near[k] = column[i + k];
        FOR(k, 0, 4) sum += x[near[(k + i) % 4]] / (k + 3);
        y[i] = sum / y[i] / x[i]; }";
    check("", LOCAL).optimised("// nest", "Parallel");
    let gathered = "FOR(i, 0, n) { double near[9]; // nest
        FOR(k, 0, 9) near[k] = x[column[i + k]];
        FOR(k, 0, 8) y[8 * i + k] = near[k] / near[k + 1]; }";
    check("", gathered).optimised("// nest", "Parallel");
    check("column[n + 2] = 10 * n + 3;", LOCAL).fell_back("// nest", "arrays overlap");
}

#[test]
fn loads_that_steer_their_own_inspection_are_tested_one_by_one() {
    const SEARCH: &str = "FOR(i, 0, n) { int low = 0, high = a->n; // nest
        while (high - low > 1) { int middle = (low + high) / 2; *(x[middle] > i ? &high : &low) = middle; }
        y[i] = (x[low] - i) / (x[high] - x[low]); }";
    let sorted = "FOR(i, 0, n + 1) x[i] += 2 * i - 1000;";
    check(sorted, SEARCH).optimised("// nest", "Parallel").says("// nest", LOOKS);
    check(&format!("{sorted} y = x + 1500;"), SEARCH).fell_back("// nest", "arrays overlap");
    // Until it is written, the link that follows a written one leads nowhere.
    const CHAIN: &str = "FOR(i, 0, n) { int at = i; FOR(k, 0, 3) at = order[at]; out[i] = at * at % 7 / 3; } // nest";
    check("", CHAIN).optimised("// nest", "Parallel");
    let wild = "n = 100; FOR(i, 0, n) order[i] = 0, order[200 + i] = 1 << 30; order[50] = 200; out = order + 200;";
    check(wild, CHAIN).fell_back("// nest", "arrays overlap");
}

#[test]
fn a_computed_index_and_a_loaded_stride_are_inspected() {
    const TABLE: &str = "FOR(i, 0, n) y[i] = exp(a->value[(int)(40 * x[i] + 50)]) / x[i]; // nest";
    check("", TABLE).optimised("// nest", "Parallel").says("// nest", LOOKS);
    check("a.value = y - 88;", TABLE).fell_back("// nest", "arrays overlap");
    const STRIDED: &str =
        "FOR(i, 0, n) y[i] = i % 3 ? exp(x[(long)order[i] * (column[i] % 4)]) : 0; // nest";
    check("", STRIDED).optimised("// nest", "Parallel");
    check("order[7] = 5 * n, column[7] = 2;", STRIDED).fell_back("// nest", "arrays overlap");
}

#[test]
fn some_ranges_need_no_inspection() {
    for (index, reach) in
        [("bytes[i]", 255), ("order[i] & 63", 63), ("(unsigned)order[i] % 100", 99)]
    {
        let body = format!("FOR(i, 0, n) y[i] = 2 * x[{index}]; // nest");
        let checked = check(&format!("y = x + {reach} + 1;"), &body);
        assert!(
            !checked.optimised("// nest", "Parallel").remarks_at("// nest")[0]
                .sentence
                .contains(LOOKS)
        );
        check(&format!("y = x + {reach};"), &body).fell_back("// nest", "arrays overlap");
    }
}

#[test]
fn errno_is_that_of_the_serial_order() {
    const BODY: &str = "FOR(i, 0, n) { double sum = 0; // nest
        FOR(e, start[i], start[i + 1]) sum += log(x[column[e]] + 1.5) + exp(x[column[e]]);
        y[i] = sum; }";
    for flaw in [
        "",
        "x[column[3]] = 1000; x[column[count - 1]] = -2;",
        "x[column[3]] = -2; x[column[count - 1]] = 1000;",
    ] {
        check(flaw, BODY).optimised("// nest", "Parallel");
    }
}

#[test]
fn a_time_loop_inspects_once() {
    const STEPS: &str = "FOR(t, 0, 5) { // steps
        FOR(i, 0, n) { double sum = 0;
          FOR(e, start[i], start[i + 1]) sum += x[column[e]];
          y[i] = sum / 9; }
        FOR(i, 0, n) x[i] += y[i]; }";
    let checked = check("", STEPS);
    checked.optimised("// steps", "Inspected");
    assert_eq!(checked.profile_at("// steps")[0].calls, 1);
    check("y = x + n - 1;", STEPS).fell_back("// steps", "arrays overlap");
    let rewiring =
        STEPS.replace("x[i] += y[i];", "x[i] += y[i], column[i] += t == 2 && i == 9 ? 10 * n : 0;");
    let checked = check("", &rewiring.replace("double sum = 0;", "double sum = 0; // rows"));
    checked.took("// rows", Taken::Both);
}

#[test]
fn adjacency_lists_with_swapped_vectors_inspect_once() {
    let source = r#"#include "check.h"
        #include <vector>
        HELPER void spread(const std::vector<std::vector<int>> &links, std::vector<double> &now,
                           std::vector<double> &next, size_t n, int steps) {
          for (int t = 0; t < steps; t++) { // steps
            for (size_t i = 0; i < n; i++) {
              double sum = 0;
              for (int other : links[i]) sum += now[other];
              next[i] = 0.3 * sum + 0.1;
            }
            now.swap(next);
          }
        }
        int main() {
          int n = opaque(2000);
          std::vector<std::vector<int>> links(n);
          std::vector<double> now(n, 1), next(n);
          for (auto &own : links)
            while (random_word() % 5) own.push_back(random_word() % n);
          for (int steps : {1, 4, 7}) spread(links, now, next, n, opaque(steps));
          REPORT("now", now.data(), n), REPORT("next", next.data(), n);
        }"#;
    let checked = check_cpp(source, &["-O2"]);
    assert_eq!(checked.took("// steps", Taken::Optimised).profile_at("// steps").len(), 1);
}

const DISTINCT: &str = "checked to be distinct";

#[test]
fn writes_through_distinct_indices_run_on_threads() {
    for body in [
        "FOR(i, 0, n) { int at = order[i]; FOR(k, 0, 40) y[at] = y[at] / 3 + x[i + k]; } // nest",
        "FOR(i, 0, n) { int at = order[i]; FOR(k, 0, 3) y[3 * at + k] = y[3 * at + 2 - k] / 3 / x[i]; } // nest",
    ] {
        check("", body).optimised("// nest", "Parallel").says("// nest", DISTINCT);
        check("order[n - 1] = order[0];", body).fell_back("// nest", "one index");
        check("order[1000] = order[999];", body).fell_back("// nest", "one index");
    }
}

#[test]
fn slots_must_not_reach_into_each_other() {
    let body = "FOR(i, 0, n) { int at = order[i]; // nest
        FOR(k, 0, a->n) y[2 * at + k] = y[2 * at + k] / 3 / x[i] / x[k]; }";
    check("a.n = 2;", body).optimised("// nest", "Parallel");
    check("a.n = 3;", body).took("// nest", Taken::Original);
}

#[test]
fn segments_are_distinct_unless_their_starts_fall() {
    let body = "FOR(i, 0, n) { double sum = 1; // nest
        FOR(e, start[i], start[i + 1]) sum += y[e] * y[e];
        FOR(e, start[i], start[i + 1]) y[e] /= sum; }";
    check("", body).optimised("// nest", "Parallel").says("// nest", DISTINCT);
    check("start[2000] = 0;", body).fell_back("// nest", "one index");
}

const PRAGMA: &str = "_Pragma(\"clang loop vectorize(assume_safety)\")\n";

#[test]
fn the_pragma_is_taken_as_the_authors_word() {
    let body = "FOR(i, 0, n) y[order[i]] += x[column[i]]; // nest";
    let checked = check("", &format!("{PRAGMA}{body}"));
    let remarks = &checked.remarks;
    assert!(
        remarks
            .iter()
            .any(|one| one.sentence.contains("its author says") && !one.sentence.contains(LOOKS))
    );
    assert_eq!(
        Taken::of(checked.profile.iter().filter(|one| one.function == "kernel")),
        Taken::Optimised
    );
}

#[test]
fn the_pragma_does_not_share_a_local_array() {
    let body = "FOR(i, 0, n) { int length = start[i + 1] - start[i];
        if (length == 0) goto next;
        double own[9];
        FOR(k, 0, length) own[k] = x[i + k];
        FOR(k, 0, length) y[i] += own[length - 1 - k] / (k + 1);
        next:; }";
    let checked = check("", &format!("{PRAGMA}{body}"));
    assert!(!checked.remarks.iter().any(|one| one.sentence.contains("its author says")));
}

#[test]
fn other_pragmas_and_sums_are_left_to_clang() {
    let is_left = |checked: Checked| checked.remarks.iter().any(|one| one.name == "UserTuned");
    assert!(is_left(check(
        "",
        &format!("double s = 0; {PRAGMA} FOR(i, 0, n) s += x[order[i]]; *y = s;")
    )));
    let simd =
        "_Pragma(\"omp simd\")\nFOR(i, 0, n - 1) { y[order[i + 1]] = x[i]; x[i] = y[order[i]]; }";
    assert!(is_left(check_c(&source("", simd), &["-O2", "-fopenmp-simd"])));
}
