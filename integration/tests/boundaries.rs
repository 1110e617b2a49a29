//! Boundary tests are split from a loop's interior, and loads under branches move into the guard.

use docc_integration::{Checked, Taken, check_c};

const SPLIT: &str = "boundary tests are split from its interior";
const REGISTERS: &str = "vector registers";
const LOOKS_AHEAD: &str = "looks ahead";

/// Runs `kernel` on images narrower and lower than any window here, and on wider ones, with each
/// value of `p` in `values`. The input starts or ends where memory does.
#[track_caller]
fn check(values: &str, kernel: &str) -> Checked {
    let source = format!(
        r#"#include "check.h"
        #include <math.h>
        #include <sys/mman.h>
        #define FOR(i, start, end) for (int i = start; i < (end); i++)
        #define KERNEL(name) HELPER void name(int h, int w, int p, float *in, float *k, float *out)
        static int clamp(int i, int low, int high) {{ return i < low ? low : i > high ? high : i; }}
        static int mirror(int i, int n) {{
          if (i < 0) i = -i - 1;
          if (i >= n) i = 2 * n - i - 1;
          return clamp(i, 0, n - 1);
        }}
        {kernel}
        __attribute__((optnone)) int main(void) {{
          int room = 1 << 16, values[] = {{{values}}};
          int sizes[][2] = {{{{300, 1}}, {{200, 2}}, {{90, 5}}, {{1, 331}}, {{2, 200}}, {{40, 11}}, {{17, 35}}, {{9, 64}}, {{13, 77}}}};
          char *start = mmap(0, 3 * room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(start + room, room, PROT_READ | PROT_WRITE);
          float *first = (float *)(start + room), *k = new_floats(4096);
          memcpy(first, new_floats(room / 4), room);
          FOR(s, 0, COUNT(sizes)) FOR(v, 0, COUNT(values)) FOR(at_end, 0, 2) {{
            int h = sizes[s][0], w = sizes[s][1];
            float *out = new_floats(16 * h * w);
            kernel(h, w, values[v], first + at_end * (room / 4 - h * w), k, out);
            REPORT("out", out, 16 * h * w);
          }}
        }}"#
    );
    check_c(&source, &["-O2"])
}

#[track_caller]
fn is_split(checked: &Checked) -> &Checked {
    let taken = Taken::of(checked.profile_at("// nest"));
    assert!(matches!(taken, Taken::Optimised | Taken::Both), "{:#?}", checked.profile);
    checked.says("// nest", SPLIT)
}

fn says(checked: &Checked, words: &str) -> bool {
    checked.remarks_at("// nest").iter().any(|remark| remark.sentence.contains(words))
}

#[test]
fn padded_windows_of_any_size_run_in_registers() {
    let by_test = "if (y + i >= 0 && y + i < h && x + j >= 0 && x + j < w)";
    let by_continue = "if (y + i < 0 || y + i >= h || (unsigned)(x + j) >= w) continue;";
    // The second reads what it writes, so no strip may be repeated.
    for (test, store) in [(by_test, "="), (by_continue, "+=")] {
        let kernel = format!(
            "KERNEL(kernel) {{
              FOR(y, 0, h) FOR(x, 0, w) {{ // nest
                float sum = 0;
                FOR(i, -p, p + 1) FOR(j, -p, p + 1) {{
                  {test}
                  sum += k[(i + p) * 20 + j + p] * in[(y + i) * w + x + j];
                }}
                out[y * w + x] {store} sum;
              }}
            }}"
        );
        is_split(&check("0, 1, 7", &kernel)).says("// nest", REGISTERS);
    }
}

#[test]
fn clamped_mirrored_and_wrapped_windows_are_split() {
    for index in ["clamp(i, 0, n - 1)", "mirror(i, n)", "(i + 2 * n) % n"] {
        let kernel = format!(
            "static int at(int i, int n) {{ return {index}; }}
            KERNEL(kernel) {{
              FOR(y, 0, h) FOR(x, 0, w) {{ // nest
                float sum = 0;
                FOR(i, -1, 2) FOR(j, -2, 3)
                  sum += k[i * 5 + j + 7] * in[at(y + i, h) * w + at(x + j, w)];
                out[y * w + x] = sum;
              }}
            }}"
        );
        is_split(&check("0", &kernel));
    }
}

#[test]
fn a_clipped_window_becomes_a_whole_one() {
    let kernel = "KERNEL(kernel) {
      FOR(y, 0, h) FOR(x, 0, w) { // nest
        float sum = 0;
        int from = x - p < 0 ? 0 : x - p, to = x + p >= w ? w - 1 : x + p;
        FOR(j, from, to + 1) sum += in[y * w + j] * k[j - x + p];
        out[y * w + x] = sum;
      }
    }";
    is_split(&check("0, 3, 40", kernel));
}

#[test]
fn a_frame_is_left_to_the_edges() {
    let kernel = "KERNEL(kernel) {
      FOR(y, 0, h) FOR(x, 0, w) { // nest
        int c = y * w + x;
        if (y == 0 || y == h - 1 || x == 0 || x == w - 1) out[c] = k[p];
        else out[c] = in[c - w] + in[c + w] + in[c - 1] + in[c + 1];
      }
    }";
    is_split(&check("0", kernel));
}

#[test]
fn repeated_edges_need_no_inspection() {
    let flat = "in[x == 0 ? c : c - 1] + in[x < w - 1 ? c + 1 : c] + in[y > 0 ? c - w : c]
        + in[y == h - 1 ? c : c + w]";
    let wrapped = "in[(y + 1) % h * w + (x + w - 1) % w]";
    let clamped = "in[clamp(y - 2, 0, h - 1) * w + clamp(x + 3, 0, w - 1)]";
    for value in [flat, wrapped, clamped] {
        let kernel = format!(
            "KERNEL(kernel) {{
              FOR(y, 0, h) FOR(x, 0, w) {{ // nest
                int c = y * w + x;
                out[c] = {value};
              }}
            }}"
        );
        assert!(!says(is_split(&check("0", &kernel)), LOOKS_AHEAD), "{value}");
    }
}

#[test]
fn a_clamp_whose_limits_cross_fails_the_guard() {
    let kernel = "KERNEL(kernel) {
      FOR(i, 0, h * w) out[i] = k[clamp(i - 3, 5, p)]; // nest
    }";
    check("4", kernel).fell_back("// nest", "leaves its row");
}

#[test]
fn strides_and_shifts_may_have_any_sign() {
    let kernel = "KERNEL(kernel) {
      FOR(c, 0, 9) FOR(y, 0, h) FOR(x, 0, w) { // nest
        int row = y + c / (p * p + 1) - 1, column = x * p + c % (p * p + 3) - 1;
        int is_outside = row < 0 || column < 0 || row >= h || column >= w;
        out[(c * h + y) * w + x] = is_outside ? 0 : k[row * w + column];
      }
    }";
    is_split(&check("1, 2, 0, -1", kernel));
}

#[test]
fn a_mask_wraps_only_at_a_power_of_two() {
    let kernel = "KERNEL(kernel) {
      FOR(y, 0, h) FOR(x, 0, w) // nest
        out[y * w + x] = in[y * w + ((x + 1) & (w - 1))] - in[y * w + ((x - 1) & (w - 1))];
    }";
    is_split(&check("0", kernel));
}

#[test]
fn offsets_come_from_tables() {
    let constant = "static const int offsets[] = {0, 1, -1, 2, -3};";
    let given = "int offsets[] = {0, p, -p, 1, opaque(-1)};";
    for table in [constant, given] {
        let kernel = format!(
            "KERNEL(kernel) {{
              {table}
              FOR(y, 0, h) FOR(x, 0, w) {{ // nest
                float sum = 0;
                FOR(q, 0, 5) sum += in[y * w + (x + offsets[q] + 3 * w) % w];
                out[y * w + x] = sum;
              }}
            }}"
        );
        is_split(&check("1, 3", &kernel));
    }
}

#[test]
fn a_centre_under_a_branch_is_loaded_with_its_neighbours() {
    let kernel = "KERNEL(kernel) {
      uint8_t *cells = (uint8_t *)in, *next = (uint8_t *)out;
      FOR(y, 0, h) FOR(x, 0, w) { // nest
        int alive = 0;
        FOR(i, -1, 2) FOR(j, -1, 2)
          if (i || j) alive += cells[(y + i + h) % h * w + (x + j + w) % w] & 1;
        next[y * w + x] = alive == 3 || (alive == 2 && cells[y * w + x] & 1);
      }
    }";
    is_split(&check("0", kernel));
}

#[test]
fn an_offset_is_not_loaded_or_divided_where_the_original_would_not() {
    let kernel = "KERNEL(kernel) {
      FOR(y, 0, h) FOR(x, 0, w) { // nest
        float value = 1;
        if (y > 0 && x > 0) {
          int to = x + (((int *)in)[y * w - 1] & 1) + ((int *)in)[y - 1] / (1 << 29) + 2 / y;
          value = in[y * w + clamp(to, 0, w - 1)] + in[y * w + x - 1];
        }
        out[y * w + x] = value;
      }
    }";
    is_split(&check("0", kernel));
}

#[test]
fn an_outermost_loop_is_split_in_each_piece() {
    let filter = "FOR(i, 0, h * w) { // nest
        float sum = 0;
        FOR(j, 0, p) if (i - j >= 0) sum += k[j] * in[i - j];
        out[i] = sum;
      }";
    let count = "size_t n = h * w; int rises = 0;
      for (size_t i = 0; i < n; i++) rises += in[i] < in[i + 1 == n ? 0 : i + 1]; // nest
      out[0] = rises;";
    for body in [filter, count] {
        is_split(&check("1, 70, 400", &format!("KERNEL(kernel) {{ {body}\n }}")));
    }
}

#[test]
fn a_test_that_chooses_a_factor_of_a_constant_product_stays() {
    let kernel = "KERNEL(kernel) {
      FOR(y, 0, h) FOR(x, 0, w) { // nest
        float weight = x == 0 ? k[y] : 0.3f;
        out[y * w + x] = weight * 0.7f + in[y * w + x];
      }
    }";
    assert!(!says(check("0", kernel).remark("// nest", "Parallel"), SPLIT));
}

/// Marks `mask` where `in` is bright, which it is from pixel `from` on.
#[track_caller]
fn check_marking(arrange: &str, from: i32, body: &str) -> Checked {
    let source = format!(
        r#"#include "check.h"
        typedef struct Image {{ int width, height; uint8_t *pixels; struct Image *next; }} Image;
        HELPER void kernel(const Image *in, Image *mask, uint8_t *other) {{
          for (int i = 0; i < in->width * in->height; i++) {{ {body} }} // nest
        }}
        __attribute__((optnone)) int main(void) {{
          int n = 300 * 200;
          uint8_t *all = new_zeroed(4, n), *other = all + 2 * n;
          Image in = {{300, 200, all}}, next = {{300, 200, all + 3 * n}};
          Image own = {{300, 200, all + n, &next}}, *mask = &own;
          for (int i = {from}; i < n; i++) all[i] = random_word() | (i == {from}) * 255;
          {arrange}
          kernel(&in, mask, other);
          if (mask) memset(mask, 0, sizeof own);
          REPORT("all", all, 4 * n);
        }}"#
    );
    check_c(&source, &["-O2"])
}

const MARK: &str = "if (in->pixels[i] > 99) mask->pixels[i] |= 4;";

#[test]
fn a_load_under_a_branch_is_made_once_the_original_is_seen_to_make_it() {
    let either = "if (in->pixels[i] > 99) mask->pixels[i] = 1; else if (i % 3) mask->pixels[i]++;";
    let chained = "if (in->pixels[i] > 99) mask->next->pixels[i] = 7;";
    for body in [MARK, either, chained] {
        check_marking("", 700, body).optimised("// nest", "Parallel");
    }
}

#[test]
fn a_load_that_the_original_never_makes_is_not_made() {
    check_marking("mask = 0;", 60000, MARK).took("// nest", Taken::Original);
}

#[test]
fn a_store_on_the_way_to_the_load_ends_the_look() {
    // The first store darkens the only bright pixel.
    let body = "if (in->pixels[i] > 99) mask->pixels[i] = 1; else if (i == 0) other[i] = 0;";
    let arrange = "memset(all + 6, 0, n - 6); mask = 0; other = all + 5;";
    check_marking(arrange, 5, body).took("// nest", Taken::Original);
}

#[test]
fn a_loaded_pointer_that_the_loop_overwrites_fails_the_guard() {
    let arrange = "mask = (Image *)(all + n + 800); *mask = own; memset(all + 790, 0, 100);
        all[800 + offsetof(Image, pixels)] = 255;";
    check_marking(arrange, 3, MARK).fell_back("// nest", "overlap");
}
