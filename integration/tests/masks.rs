//! Iterations that go different ways run in vector lanes, and an inactive lane does nothing.

use docc_integration::{Checked, Taken, check_c, check_cpp};

const MASKS: &str = "under masks";
/// Fixed, since whether lanes pay depends on their width.
const AVX2: &[&str] = &["-O3", "-march=x86-64-v3"];
const BOTH: [&[&str]; 2] = [AVX2, &["-O2"]];

/// `x` and `p` hold at least `n` items, and `y` and `w` twice that. `x` lies between pages that cannot be touched, and the
/// second half of `out` cannot be written.
#[track_caller]
fn check(flags: &[&str], body: &str) -> Checked {
    let source = format!(
        r#"#include "check.h"
        #include <errno.h>
        #include <math.h>
        #include <sys/mman.h>
        #define FOR(i, start, end) for (int i = start; i < (end); i++)
        #define ESCAPE(c) float re = 0, im = 0; int k = 0; while (k < cap && re * re + im * im < 4) {{ \
          float t = re * re - im * im + c; im = 2 * re * im + .6f; re = t; k++; }}
        typedef struct {{ float x, y, vx, vy; }} Body;
        HELPER void kernel(int n, float *restrict x, float *restrict y, int *restrict w,
                           float *restrict out, Body *restrict p) {{
          int cap = 60 + (n < 0); // No literal, or clang might unroll and fold.
          {body}
        }}
        __attribute__((optnone)) int main(void) {{
          int page = 4096, all = PROT_READ | PROT_WRITE;
          char *start = mmap(0, 4 * page, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          float *x = (float *)(start + page);
          memcpy(x, new_floats(1024), page);
          float *out = mmap(0, 2 * page, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(start, page, PROT_NONE), mprotect(start + 2 * page, page, PROT_NONE);
          mprotect(out + 1024, page, PROT_READ);
          Body *p = (Body *)new_floats(4 * 1024);
          int sizes[] = {{1024, 203, 9}};
          FOR(run, 0, 3) {{
            float *y = new_floats(2048);
            int *w = (int *)new_words(2048);
            errno = 0;
            kernel(sizes[run], x, y, w, out, p);
            int error = errno;
            FOR(i, 0, 1024) if (isnan(out[i])) out[i] = 7;
            printf("errno %d\n", error);
            REPORT("out", out, 1024), REPORT("p", p, 1024), REPORT("w", w, 2048);
          }}
        }}"#
    );
    check_c(&source, flags)
}

#[track_caller]
fn in_lanes(flags: &[&str], body: &str) -> Checked {
    let checked = check(flags, &format!("{} // nest", body.replace('\n', " ")));
    checked.says("// nest", MASKS).took("// nest", Taken::Optimised);
    checked
}

#[test]
fn lanes_leave_a_loop_one_by_one() {
    for flags in BOTH {
        in_lanes(flags, "FOR(i, 0, n) { ESCAPE(x[i]) out[i] = k + re; }");
    }
}

#[test]
fn jumps_may_cross_several_loops() {
    in_lanes(
        AVX2,
        "FOR(i, 0, n) { float v = x[i], s = y[i] * y[i]; int a = 0, b = 0;
           for (; a < 20; a++) { b = 0;
             do { v = v * v * .9f - .8f + s * .01f; if (v > .3f) continue; s += v * v;
                  if (s > 9) goto done; if (v < -.75f) goto next; } while (++b < 7);
             s += .25f; next:; }
           s = -s; done: out[i] = s + a * 100 + b; }",
    );
}

#[test]
fn pairs_skip_the_diagonal() {
    let pull = "float dx = p[j].x - p[i].x, dy = p[j].y - p[i].y, r = sqrtf(dx * dx + dy * dy);";
    for flags in BOTH {
        let all = format!("FOR(j, 0, n) {{ if (j == i) continue; {pull} s += dx / r; }}");
        in_lanes(flags, &format!("FOR(i, 0, n) {{ float s = 0; {all} out[i] = s; }}"));
    }
    let below = format!("FOR(j, 0, i) {{ {pull} s += dx / r; }}");
    let above = format!("FOR(j, i + 1, n) {{ {pull} s -= dy / r; }}");
    in_lanes(AVX2, &format!("FOR(i, 0, n) {{ float s = 0; {below} {above} out[i] = s; }}"));
}

#[test]
fn sums_in_memory_are_kept_in_registers() {
    in_lanes(
        AVX2,
        "FOR(i, 0, n) FOR(j, 0, n) if (i != j) { float dx = p[j].x - p[i].x, r = sqrtf(dx * dx + 1);
           p[i].vx += dx / r; if (r < 1.001f) p[i].vy -= dx / (r * r); }",
    );
}

#[test]
fn inactive_lanes_do_not_load() {
    in_lanes(
        AVX2,
        "FOR(i, 0, n) { ESCAPE(y[i]) float *far = x + (w[i] & 1023), s = k;
           if (i > 2) s += x[i - 3]; if (i < n - 5) s += x[i + 5];
           if (k & 1) far = 0; if (far) s += *far;
           if ((unsigned)w[i] < 1 << 30) s += x[w[i] >> 20];
           if (k > 60) s += x[n + 5];
           FOR(j, 0, n) if (y[j] > y[i] && 3 * i < n) s = s * .5f + x[3 * i] / (y[j] + 2);
           out[i] = s; }",
    );
}

#[test]
fn inactive_lanes_do_not_store() {
    in_lanes(AVX2, "FOR(i, 0, 2 * n) { ESCAPE(y[i]) if (i < n - 3 && k != 4) out[i + 3] = re; }");
}

#[test]
fn inactive_lanes_do_not_divide() {
    in_lanes(
        AVX2,
        "FOR(i, 0, n) { ESCAPE(y[i]) int a = w[i], b = k - 3; unsigned u = w[i];
           while (b) { int t = a % b; u += u / (unsigned)b + a / b; a = b; b = t; }
           if (k != 4) u += (long)w[i] * 77777 / (k - 4);
           if (k > 60) u += 5 / (n - 203);
           w[i] = u + a; }",
    );
}

#[test]
fn only_active_lanes_set_errno() {
    let errors = |condition: &str| {
        let root = format!("if ({condition}) s += sqrtf(x[i] - x[j]);");
        let body = format!("FOR(i, 0, n) {{ float s = 0; FOR(j, 0, n) {root} out[i] = s; }}");
        String::from_utf8_lossy(in_lanes(AVX2, &body).expected.stdout.as_ref())
            .matches("errno 33")
            .count()
    };
    assert_eq!(errors("x[i] > x[j]"), 0);
    assert_eq!(errors("x[i] > x[j] || i + j == 1000"), 1);
}

#[test]
fn calls_keep_their_order_in_errno() {
    let argument = "i == n - 20 ? 0 : i == n - 21 ? -1 : k";
    in_lanes(AVX2, &format!("FOR(i, 0, n) {{ ESCAPE(x[i]) out[i] = logf({argument}); }}"));
    let two = "out[i] = logf(i == 33 ? 0 : k); out[i] += acosf(i == 32 ? 2 : 0);";
    let checked = check(AVX2, &format!("FOR(i, 0, n) {{ ESCAPE(x[i]) {two} }} // nest"));
    assert!(!checked.remarks_at("// nest").iter().any(|one| one.sentence.contains(MASKS)));
}

#[test]
fn bounds_may_differ_by_lane() {
    in_lanes(
        AVX2,
        "FOR(i, 0, n) { float s = x[i]; int from = w[i] & 7, to = w[i] >> 8 & 31;
           FOR(j, from, to) s = s / (s * s + 2) + j; out[i] = s; }",
    );
}

#[test]
fn each_lane_has_its_own_array() {
    in_lanes(
        AVX2,
        "FOR(i, 0, n) { float seen[8]; FOR(j, 0, 8) seen[j] = x[i] * j; ESCAPE(x[i])
           FOR(j, 0, n) if (y[j] > x[i]) seen[j & 7] = seen[j & 7] / (y[j] + 3) + 1;
           seen[k & 7] += 1; out[i] = seen[w[i] & 7]; }",
    );
}

#[test]
fn reductions_fold_their_lanes() {
    in_lanes(
        AVX2,
        "int sum = 5, most = 3; FOR(i, 0, n) { ESCAPE(x[i]) if (k < 60) sum += k;
           int v = re * 100; most = v > most ? v : most; } w[0] = sum, w[1] = most;",
    );
}

#[test]
fn gathers_and_calls_stay_scalar() {
    for term in ["y[j] * x[w[j] & 1023]", "expf(x[i] * y[j])"] {
        let row = format!("FOR(j, w[i] & 511, w[i] >> 9 & 1023) s += {term};");
        let body = format!("FOR(i, 0, n) {{ float s = 0; {row} out[i] = s; }} // nest");
        let checked = check(AVX2, &body);
        checked.remark("// nest", "Parallel");
        assert!(!checked.remarks_at("// nest").iter().any(|one| one.sentence.contains(MASKS)));
    }
}

#[test]
fn rows_are_staged_unless_they_are_ragged_or_long() {
    let source = r#"#include "check.h"
        #include <vector>
        using Rows = std::vector<std::vector<float>>;
        HELPER void nearest(const Rows &points, const Rows &centres, int *labels) {
          for (size_t p = 0; p < points.size(); p++) { // nest
            float least = 1e30f;
            int at = -1;
            for (size_t c = 0; c < centres.size(); c++) {
              float sum = 0;
              for (size_t d = 0; d < points[p].size(); d++)
                sum += (points[p][d] - centres[c][d]) * (points[p][d] - centres[c][d]);
              if (sum < least) least = sum, at = c;
            }
            labels[p] = at;
          }
        }
        __attribute__((optnone)) int main() {
          for (int length : {0, 13, 1024, 1025})
            for (int count : {0, 7}) {
              Rows points(150), centres(count);
              for (auto *rows : {&points, &centres})
                for (auto &row : *rows)
                  for (int d = 0; d < length; d++) row.push_back(random_double());
              points[40].resize(length / 2), points[100] = {};
              int labels[150];
              nearest(points, centres, labels);
              REPORT("labels", labels, 150);
            }
        }"#;
    for flags in BOTH {
        check_cpp(source, flags).optimised("// nest", "Parallel").says("// nest", MASKS);
    }
}

#[test]
fn lanes_hold_pointers_and_small_classes() {
    let source = r#"#include "check.h"
        #include <cmath>
        struct Vec {
          float x, y, z;
          Vec operator-(Vec o) const { return {x - o.x, y - o.y, z - o.z}; }
          float length() const { return std::sqrt(x * x + y * y + z * z); }
        };
        HELPER void offsets(int n, const Vec *from, const Vec *to, Vec *__restrict out) {
          for (int i = 0; i < n; i++) { // nest
            const Vec *closest = nullptr;
            float least = .2f;
            for (const Vec *other = to; other != to + n; other++) {
              float distance = (*other - from[i]).length();
              if (distance < least) least = distance, closest = other;
            }
            out[i] = closest ? *closest - from[i] : Vec{1, 2, 3};
          }
        }
        int main() {
          int n = opaque(301);
          Vec *out = (Vec *)new_floats(3 * n);
          offsets(n, (Vec *)new_floats(3 * n), (Vec *)new_floats(3 * n), out);
          REPORT("out", out, n);
        }"#;
    check_cpp(source, AVX2).optimised("// nest", "Parallel").says("// nest", MASKS);
}

#[test]
fn the_last_lanes_finish_alone() {
    in_lanes(
        AVX2,
        "FOR(i, 0, n) { int v = 100000 + i, d = 2, prime = 1; float s = x[i];
           for (; d * d <= v; d++) { s = s * .5f + y[d]; if (v % d == 0) { prime = 0; break; } }
           out[i] = s + prime, w[i] = d; }",
    );
}

#[test]
fn loops_over_coordinates_are_unrolled() {
    in_lanes(
        AVX2,
        "FOR(i, 0, n / 3) { float d[3], f[3] = {0, 0, 0};
           FOR(j, 0, n / 3) if (i != j) { float r = 0;
             FOR(k, 0, 3) d[k] = x[3 * i + k] - x[3 * j + k], r += d[k] * d[k];
             r = sqrtf(r); FOR(k, 0, 3) f[k] += d[k] / r; }
           FOR(k, 0, 3) out[3 * i + k] = f[k]; }",
    );
}
