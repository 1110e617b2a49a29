//! Integer tables that threads fill through copies of their own.

use docc_integration::check_c;

/// Each is a name, the type of a bin, and the update of `h` by the word `x`.
const UPDATES: [[&str; 3]; 9] = [
    ["count", "int", "h[x & 255]++"],
    ["weights", "long", "h[x % 100] -= (int)x"],
    ["wrapping", "uint8_t", "h[x & 3] += x >> 8"],
    ["signed_index", "short", "(h + 128)[(int8_t)x]++"],
    ["channels", "unsigned", "h[x & 63]++, h[64 + (x >> 8 & 63)]++"],
    ["bits", "unsigned", "h[x & 127] |= 1u << (x >> 27)"],
    ["masks", "unsigned", "if (x & 256) h[x & 127] &= ~(1u << (x >> 27))"],
    ["greatest", "int", "int v = x, old = h[x & 255]; h[x & 255] = v > old ? v : old"],
    ["computed", "long", "h[(int)(x * 0x1p-24)]++"],
];

#[test]
fn each_operator() {
    let (mut kernels, mut calls) = (String::new(), String::new());
    for [name, ty, update] in UPDATES {
        kernels += &format!(
            "HELPER void {name}(const uint32_t *a, {ty} *h, int n) {{
               for (int i = 0; i < n; i++) {{ uint32_t x = a[i]; {update}; }} // {name}.
             }}\n"
        );
        calls += &format!("{name}(a, ({ty} *)memset(h, 3, 2048), n), report(\"{name}\", h, 2048);");
    }
    let source = format!(
        "#include \"check.h\"\n{kernels}
         int main(void) {{
           uint32_t *a = new_words(5000);
           void *h = malloc(2048);
           for (int n = opaque(2); n < 5000; n = 7 * n + 1) {{ {calls} }}
         }}"
    );
    let checked = check_c(&source, &["-O2"]);
    for [name, ..] in UPDATES {
        checked.optimised(&format!("// {name}."), "Histogram");
    }
}

#[test]
fn bins_that_are_missing_far_away_or_read() {
    let source = r#"
        #include "check.h"
        #include <sys/mman.h>
        HELPER void bytes(const uint8_t *p, int *h, int n) {
          for (int i = 0; i < n; i++) h[p[i]]++; // short table
        }
        HELPER void keys(const int *key, long *h, int n) {
          for (int i = 0; i < n; i++) h[key[i]] += i; // far away
        }
        HELPER void own(const uint8_t *p, int *h, int n) {
          for (int i = 0; i < n; i++) h[p[i]]++; // its own input
        }
        HELPER void rank(const uint8_t *p, int *restrict h, int *restrict out, int n) {
          for (int i = 0; i < n; i++) out[i] = h[p[i]]++; // read back
        }
        int main(void) {
          int n = opaque(3000), *key = (int *)new_words(n);
          char *pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(pages + 4096, 4096, PROT_NONE);
          int *last = (int *)(pages + 4096) - 10;
          uint8_t *p = (uint8_t *)new_words(n);
          for (int i = 0; i < n; i++) p[i] %= 10, key[i] = (unsigned)key[i] % 200;
          bytes(p, last, n);
          REPORT("last", last, 10);
          long *h = new_zeroed(500000, sizeof(long));
          key[17] = key[2500] = -3, key[1200] = key[1201] = 400000;
          keys(key, h + 3, n);
          REPORT("h", h, 500000);
          own(p, (int *)p, n);
          rank(p, (int *)h, key, n);
          REPORT("key", key, n);
        }"#;
    check_c(source, &["-O2"])
        .optimised("// short table", "Histogram")
        .optimised("// far away", "Histogram")
        .fell_back("// its own input", "overlap")
        .fell_back("// read back", "one index");
}
