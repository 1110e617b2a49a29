//! Every spelling of a matrix product becomes a tiled kernel, with its terms in the same order.

use docc_integration::check_c;

/// Rows, columns and steps: less than a register tile, then past each cache tile's edge in turn.
const SIZES: &str = "{{19, 29, 17}, {311, 35, 18}, {21, 811, 19}, {23, 37, 419}}";

/// A name, an element type, and a nest over `c` (m by n), `a` (m by p) and `b` (p by n).
type Kernel<'a> = [&'a str; 3];

/// Runs each kernel at each size. Arrays have room for a batch of three.
fn program(kernels: &[Kernel]) -> String {
    let (mut functions, mut calls) = (String::new(), String::new());
    for [name, ty, nest] in kernels {
        let nest = nest.replace('\n', " ");
        functions += &format!(
            "HELPER void {name}({ty} *c, {ty} *a, {ty} *b, int m, int n, int p) {{
               {nest} // {name}.
             }}\n"
        );
        calls += &format!("RUN({name}, {ty});\n");
    }
    format!(
        r#"#include "check.h"
        #define FOR(i, n) for (int i = 0; i < n; i++)
        {functions}
        // Through `volatile`, to leave the kernels as the only regions.
        #define MAKE(T, x, count) T *x = new_zeroed(3 * count, sizeof(T)); \
          FOR(i, 3 * count) ((volatile T *)x)[i] = random_double() * 100
        #define RUN(kernel, T) {{ MAKE(T, c, m * n); MAKE(T, a, m * p); MAKE(T, b, p * n); \
          kernel(c, a, b, m, n, p); \
          uint64_t hash = 0; \
          FOR(i, 3 * m * n) hash = mix(hash, hash_bytes(c + i, sizeof(T) > 8 ? 10 : sizeof(T))); \
          REPORT(#kernel, &hash, 1); free(a); free(b); free(c); }}
        int main(void) {{
          int sizes[][3] = {SIZES};
          FOR(size, opaque(COUNT(sizes))) {{
            int m = sizes[size][0], n = sizes[size][1], p = sizes[size][2];
            {calls}
          }}
        }}"#
    )
}

#[track_caller]
fn assert_all_contract(kernels: &[Kernel], flags: &[&str]) {
    let checked = check_c(&program(kernels), flags);
    for [name, ..] in kernels {
        checked.optimised(&format!("// {name}."), "Contraction");
    }
}

const NATIVE: &[&str] = &["-O3", "-march=native"];
const PLAIN: &str = "FOR(i, m) FOR(j, n) FOR(k, p) c[i * n + j] += a[i * p + k] * b[k * n + j];";

#[test]
fn all_six_loop_orders() {
    let orders = ["ijk", "ikj", "jik", "jki", "kij", "kji"];
    let nests = orders.map(|order| {
        let loops = order.replace('i', "FOR(i, m) ").replace('j', "FOR(j, n) ");
        loops.replace('k', "FOR(k, p) ") + "c[i * n + j] += a[i * p + k] * b[k * n + j];"
    });
    let kernels = orders.iter().zip(&nests).map(|(order, nest)| [order, "double", nest.as_str()]);
    assert_all_contract(&kernels.collect::<Vec<_>>(), &["-O2"]);
}

#[test]
fn transpositions() {
    let turned_a = PLAIN.replace("i * p + k", "k * m + i");
    let turned_b = PLAIN.replace("k * n + j", "j * p + k");
    let turned_c = PLAIN.replace("i * n + j", "j * m + i");
    let kernels = [
        ["turned_a", "double", &turned_a],
        ["turned_b", "double", &turned_b],
        ["turned_c", "double", &turned_c],
    ];
    assert_all_contract(&kernels, NATIVE);
}

#[test]
fn element_types() {
    let kernels =
        [["floats", "float", PLAIN], ["ints", "int", PLAIN], ["extended", "long double", PLAIN]];
    assert_all_contract(&kernels, NATIVE);
}

#[test]
fn accumulators_and_epilogues() {
    let scalar = "FOR(i, m) FOR(j, n) {
        double sum = 0;
        FOR(k, p) sum += a[i * p + k] * b[k * n + j];
        c[i * n + j] = sum; }";
    let cleared = "FOR(i, m) FOR(j, n) {
        c[i * n + j] = 0;
        FOR(k, p) c[i * n + j] += a[i * p + k] * b[k * n + j]; }";
    let scaled = scalar.replace("= sum;", "= 1.7 * sum + 0.3 * c[i * n + j];");
    let clamped = scalar.replace("= sum;", "= sum > j ? sum : i;");
    let kernels = [
        ["scalar", "double", scalar],
        ["cleared", "double", cleared],
        ["scaled", "double", &scaled],
        ["clamped", "double", &clamped],
    ];
    assert_all_contract(&kernels, NATIVE);
}

#[test]
fn batches() {
    let nest = "FOR(t, 3) FOR(i, m) FOR(j, n) FOR(k, p)
        c[(t * m + i) * n + j] += a[(t * m + i) * p + k] * b[(t * p + k) * n + j];";
    assert_all_contract(&[["batched", "double", nest]], &["-O2"]);
}

#[test]
fn triangular_outputs() {
    let lower = PLAIN.replace("FOR(j, n)", "for (int j = 0; j <= i; j++)");
    let upper = PLAIN.replace("FOR(j, n)", "for (int j = i; j < n; j++)");
    let squares = program(&[["upper", "double", &upper], ["lower", "double", &lower]])
        .replace(SIZES, "{{19, 19, 17}, {419, 419, 18}, {23, 23, 419}}");
    check_c(&squares, &["-O2"])
        .optimised("// upper.", "Contraction")
        .optimised("// lower.", "Contraction");
}

#[test]
fn min_plus() {
    let nest = "FOR(i, m) FOR(j, n) FOR(k, p) {
        __auto_type through = a[i * p + k] + b[k * n + j];
        c[i * n + j] = through < c[i * n + j] ? through : c[i * n + j]; }";
    assert_all_contract(&[["hops", "int", nest], ["lengths", "float", nest]], &["-O2"]);
}

#[test]
fn without_memory_for_buffers_the_original_runs() {
    let failing = "\nvoid *aligned_alloc(size_t alignment, size_t size) { return NULL; }";
    check_c(&(program(&[["starved", "double", PLAIN]]) + failing), &["-O2"])
        .remark("// starved.", "Contraction")
        .fell_back("// starved.", "out of memory");
}
