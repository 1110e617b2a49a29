//! However a loop is spelt, it reaches the schedulers; and whatever it holds, it survives the trip.

use docc_integration::{Checked, Taken, check_c, check_cpp};

#[track_caller]
fn all_are(checked: &Checked, name: &str, markers: &[&str]) {
    for marker in markers {
        checked.optimised(&format!("// {marker}"), name);
    }
}

#[test]
fn counters_of_each_type_and_direction() {
    let source = r#"
        #include "check.h"
        HELPER void with_int(double *a, int n) {
          for (int i = 0; i < n; i++) a[i] += i; // int
        }
        HELPER void with_unsigned(double *a, unsigned n) {
          for (unsigned i = 0; i < n; i++) a[i] += i; // unsigned
        }
        HELPER void with_size(double *a, size_t n) {
          for (size_t i = 0; i != n; i++) a[i] += i; // size_t
        }
        HELPER void inclusive(double *a, int first, int last) {
          for (int i = first; i <= last; i++) a[i] += i; // inclusive
        }
        HELPER void down(double *a, int n) {
          for (int i = n - 1; i >= 0; i--) a[i] += i; // down
        }
        HELPER void to_zero(double *a, size_t n) {
          for (size_t i = n; i-- > 0;) a[i] += i; // to zero
        }
        HELPER void by_three(double *a, int n) {
          for (int i = 1; i < n; i += 3) a[i] += i; // by three
        }
        HELPER void back_by_two(double *a, int n) {
          for (int i = n - 1; i > 0; i -= 2) a[i] += i; // back by two
        }
        HELPER void by_step(double *a, int n, int step) {
          for (int i = 0; i < n; i += step) a[i] += i; // run-time step
        }
        HELPER void at_least_once(double *a, int n) {
          int i = 0;
          do { a[i] += i; } while (++i < n); // do-while
        }
        HELPER void despite_its_bound(double *a, int n) {
          int i = 0;
          do { a[i] += 7; } while (++i < n); // runs once
        }
        HELPER void bump(double *to, const double *from, int n) {
          while (n--) *to++ += *from++; // bumped
        }
        HELPER void to_end(double *p, double *end) {
          for (; p != end; p++) *p *= 3; // to end
        }
        int main(void) {
          int n = opaque(1001);
          double *a = new_doubles(n), *b = new_doubles(n);
          with_int(a, n);
          with_unsigned(a, n);
          with_size(a, n);
          inclusive(a, opaque(7), n - 9);
          down(a, n);
          to_zero(a, n);
          by_three(a, n);
          back_by_two(a, n);
          by_step(a, n, opaque(7));
          at_least_once(a, n);
          despite_its_bound(a, opaque(0));
          bump(a, b, n);
          to_end(a + 1, a + n);
          REPORT("a", a, n);
        }"#;
    let checked = check_c(source, &["-O2"]);
    all_are(&checked, "Parallel", &["int", "unsigned", "size_t", "inclusive", "down", "to zero"]);
    all_are(&checked, "Parallel", &["by three", "back by two", "run-time step", "do-while"]);
    all_are(&checked, "Parallel", &["bumped", "to end"]);
    checked.remark("// runs once", "Parallel");
}

#[test]
fn arrays_of_each_shape() {
    let source = r#"
        #include "check.h"
        double grid[90][70], other[90][70];
        struct particle { float x, v; int age; };
        struct image { int rows, columns; double *pixels; };
        int global_count;
        double *global_items;

        HELPER void flat(double *a, const double *b, int m, int n) {
          for (int i = 1; i < m; i++) // flat
            for (int j = 0; j < n; j++) a[i * n + j] += b[(i - 1) * n + j];
        }
        HELPER void vla(int m, int n, double a[m][n]) {
          for (int i = 0; i < m; i++) // VLA
            for (int j = 1; j < n; j++) a[i][j] += a[i][j - 1];
        }
        HELPER void globals(void) {
          for (int i = 0; i < 90; i++) // global arrays
            for (int j = 0; j < 70; j++) grid[i][j] = other[i][j] + i - j;
        }
        HELPER void fields(struct particle *p, int n) {
          for (int i = 0; i < n; i++) p[i].x += p[i].v, p[i].age++; // fields
        }
        HELPER void through_struct(struct image *image) {
          for (int i = 0; i < image->rows; i++) // through a struct
            for (int j = 0; j < image->columns; j++) image->pixels[i * image->columns + j] *= j;
        }
        HELPER void through_globals(void) {
          for (int i = 0; i < global_count; i++) global_items[i] += i; // through globals
        }
        int main(void) {
          int m = opaque(90), n = opaque(70);
          double *a = new_doubles(m * n), *b = new_doubles(m * n);
          memcpy(other, b, sizeof other);
          struct particle *p = (struct particle *)new_floats(3 * m);
          flat(a, b, m, n);
          vla(m, n, (void *)a);
          globals();
          fields(p, m);
          through_struct(&(struct image){m, n, a});
          global_count = m * n, global_items = a;
          through_globals();
          REPORT("a", a, m * n);
          REPORT("grid", grid, m);
          REPORT("p", p, m);
        }"#;
    let checked = check_c(source, &["-O2"]);
    all_are(&checked, "Parallel", &["flat", "VLA", "global arrays", "fields"]);
    all_are(&checked, "Parallel", &["through a struct", "through globals"]);
}

#[test]
fn library_abstractions_are_transparent() {
    let source = r#"
        #include <algorithm>
        #include <vector>
        #include "check.h"
        using Vector = std::vector<double>;
        class Matrix {
          size_t columns_;
          Vector items_;
        public:
          Matrix(size_t columns, const Vector &items) : columns_(columns), items_(items) {}
          size_t rows() const { return items_.size() / columns_; }
          size_t columns() const { return columns_; }
          double &operator()(size_t i, size_t j) { return items_[i * columns_ + j]; }
        };
        HELPER void indexed(Vector &a, const Vector &b) {
          for (size_t i = 0; i < a.size(); i++) a[i] += b[i]; // indexed
        }
        HELPER void ranged(Vector &a) {
          for (double &x : a) x *= 3; // range-for
        }
        HELPER void transformed(Vector &a, const Vector &b, double k) {
          std::transform(b.begin(), b.end(), a.begin(), [k](double x) { return x / k; });
        }
        HELPER void accessed(Matrix &m) {
          for (size_t i = 0; i < m.rows(); i++) // accessor
            for (size_t j = 0; j < m.columns(); j++) m(i, j) += i;
        }
        int main() {
          int n = opaque(1200);
          double *items = new_doubles(n);
          Vector a(items, items + n), b = a;
          indexed(a, b);
          ranged(a);
          transformed(b, a, opaque_double(7));
          Matrix m(opaque(30), b);
          accessed(m);
          REPORT("m", &m(0, 0), n);
        }"#;
    let checked = check_cpp(source, &["-O2"]);
    all_are(&checked, "Parallel", &["indexed", "range-for", "accessor"]);

    // Its loop is in a header, so it goes by its function.
    let transform = checked.profile.iter().filter(|entry| entry.function.contains("transform"));
    assert_eq!(Taken::of(transform), Taken::Optimised, "{:#?}", checked.profile);
}

#[test]
fn control_flow_inside_a_body() {
    let source = r#"
        #include "check.h"
        HELPER void choose(uint32_t *a, int n) {
          for (int i = 0; i < n; i++) // switch
            switch (a[i] % 7) {
            case 0: a[i] += 5;
            case 1: a[i] *= 3; break;
            case 2: continue;
            case 4: case 5: a[i] >>= 2; break;
            default: a[i] = i;
            }
        }
        HELPER void search(int *restrict found, const uint32_t *a, int n) {
          for (int i = 0; i < n; i++) { // labelled exit
            for (int j = 0; j < n; j++)
              for (int k = 0; k < j; k++)
                if ((a[i] ^ a[j] ^ a[k]) % 4001 == 0) {
                  found[i] = j * n + k;
                  goto next;
                }
            found[i] = -1;
          next:;
          }
        }
        HELPER void settle(uint32_t *a, int n) {
          for (int i = 0; i < n; i++) { // while
            uint32_t x = a[i] % 1000 + 1, steps = 0;
            while (x != 1) {
              x = x % 2 ? 3 * x + 1 : x / 2;
              if (++steps == 60) break;
            }
            a[i] = steps;
          }
        }
        int main(void) {
          int n = opaque(100);
          uint32_t *a = new_words(n);
          int *found = new_zeroed(n, sizeof *found);
          search(found, a, n);
          REPORT("found", found, n);
          choose(a, n);
          REPORT("chosen", a, n);
          settle(a, n);
          REPORT("settled", a, n);
        }"#;
    let markers = ["switch", "labelled exit", "while"];
    all_are(&check_c(source, &["-O2"]), "Parallel", &markers);
    all_are(&check_c(source, &["-O2", "-docc-roundtrip"]), "Roundtrip", &markers);
}

#[test]
fn atomics_and_calls_make_the_round_trip() {
    let source = r#"
        #include <stdarg.h>
        #include <stdatomic.h>
        #include "check.h"
        struct big { long items[5]; };
        HELPER double add_up(int count, ...) {
          va_list items;
          va_start(items, count);
          double total = va_arg(items, int);
          total += va_arg(items, double) * count;
          va_end(items);
          return total;
        }
        __attribute__((noinline)) struct big twist(struct big big, int i) {
          big.items[i % 5] += big.items[(i + 1) % 5];
          return big;
        }
        __attribute__((noinline)) long spoil(struct big big) {
          return *(volatile long *)big.items += 7;
        }
        atomic_int counter, latest;
        int main(void) {
          int n = opaque(20);
          for (int i = 0; i < n; i++) { // atomics
            int seen = atomic_fetch_add_explicit(&counter, i, memory_order_relaxed), even = i & ~1;
            atomic_compare_exchange_strong(&latest, &even, i + 2);
            atomic_thread_fence(memory_order_seq_cst);
            atomic_store(&counter, atomic_load(&counter) + (seen ^ even));
          }
          printf("%d %d\n", counter, latest);
          for (int i = 0; i < n; i++) printf("%d %a\n", i, add_up(2, i, i / 3.0)); // varargs
          struct big big = {{1, 2, 3, 4, 5}};
          long total = 0;
          for (int i = 0; i < n; i++) total += spoil(big), big = twist(big, i); // byval
          printf("%ld\n", total);
          REPORT("big", &big, 1);
        }"#;
    let checked = check_c(source, &["-O2", "-docc-roundtrip"]);
    all_are(&checked, "Roundtrip", &["atomics", "varargs", "byval"]);
}

#[test]
fn an_exception_passes_through_a_region() {
    let source = r#"
        #include "check.h"
        HELPER int checked(int i, int limit) {
          if (i == limit) throw i;
          return i * i;
        }
        HELPER void fill(int *a, int n, int limit) {
          for (int i = 0; i < n; i++) a[i] += checked(i, limit); // throws
        }
        int main() {
          int n = opaque(50), *a = (int *)new_words(n);
          fill(a, n, opaque(-1));
          try {
            fill(a, n, opaque(31));
          } catch (int at) {
            printf("caught %d\n", at);
          }
          REPORT("a", a, n);
        }"#;
    let checked = check_cpp(source, &["-O2", "-fwrapv", "-docc-roundtrip"]);
    checked.optimised("// throws", "Roundtrip");
    assert!(checked.expected.stdout_text().starts_with("caught 31\n"));
}
