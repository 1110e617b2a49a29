//! `-docc-records` and `docc-tool report`.

use std::fs;

use crate::prefix::{Prefix, assert_says};
use crate::support::shell;

/// Its name and its text would both be markup.
const NAME: &str = "<img src=x>&.c";
const SOURCE: &str = r#"double a[400][400], b[9];
__attribute__((noinline)) void brief(int n) {
  for (int i = 0; i < n; i++) b[i] = b[i] / 3 + i;
}
__attribute__((noinline)) void lasting(int n, int rounds) {
  for (int i = 0; i < n; i++) // </pre><script>document.title = 'broken'</script>
    for (int j = 0; j < n; j++)
      for (int k = 0; k < rounds; k++) a[i][j] = a[i][j] / 3 + k;
}
__attribute__((noinline)) double total(int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a[0][i];
  return sum;
}
int main(int count, char **words) { lasting(400 * count, 300), brief(9 * count); return total(count) < 0; }
"#;

fn built() -> Prefix {
    let prefix = Prefix::new();
    fs::write(prefix.scratch(NAME), SOURCE).unwrap();
    let script = "docc-cc -O2 -Werror -docc-records=records ./*.c -o program; DOCC_MIN_WORK=0 DOCC_PROFILE=1 ./program 2> profile";
    assert_eq!(shell(&prefix, script).stderr, "");
    prefix
}

#[test]
fn loops_are_ranked_by_time_and_the_others_say_why() {
    let output = shell(&built(), "docc-tool report records --profile profile");
    let summary = output.stdout_text();
    let places = [
        "2 of 3 loops",
        ":6 in lasting",
        ":3 in brief",
        "Left as they are",
        ":12 in total",
        "-fassociative-math",
    ];
    let places = places.map(|words| summary.find(words));
    assert!(
        places[0].is_some() && places.is_sorted() && output.stderr.is_empty(),
        "{summary}{}",
        output.stderr
    );
}

#[test]
fn a_difference_comes_first_even_if_no_record_fits_it() {
    let prefix = built();
    let script =
        "DOCC_MIN_WORK=0 DOCC_VERIFY=1 ./program 2> same; docc-tool report records --profile same";
    let summary = shell(&prefix, script).stdout_text();
    assert!(summary.starts_with("2 of 3") && summary.contains("same=1 different=0"), "{summary}");

    let script = r#"sed '/brief/s/same=1 different=0/same=0 different=1/' same > different
        echo 'docc: gone at x.c:1:1: Parallel: DIFFERENCE in <a>: the original leaves 1' >> different
        docc-tool report records --profile different; cat docc-report.html"#;
    let printed = shell(&prefix, script).stdout_text();
    assert!(printed.starts_with("DIFFERENT RESULTS"), "{printed}");
    let expected = [
        "of 2 loops.\n    brief at ",
        "\n    gone at x.c:1:1: DIFFERENCE in <a>",
        "</h1><div class=differs",
        "<li>gone at x.c:1:1: DIFFERENCE in &lt;a&gt;",
        "<code>brief</code><td><b class=differs>",
    ];
    assert_says(&printed, &expected);
}

#[test]
fn a_browser_shows_the_source_as_text_and_draws_the_graphs() {
    let script = r#"docc-tool report records --profile profile -o page.html >&2
        [ "$(id -u)" = 0 ] && set -- --no-sandbox
        chromium "$@" --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
          --disable-component-update --disable-sync --user-data-dir="$PWD/browser" --dump-dom "file://$PWD/page.html""#;
    let page = shell(&built(), script).stdout_text();
    let expected = [
        "<title>docc report</title>",
        "<h2>&lt;img src=x&gt;&amp;.c</h2>",
        "&lt;script&gt;document.title",
        "<code>sum</code>",
        "<div class=\"scope map\"><header>map ",
        "<g class=\"memlet\"><title>a[",
    ];
    assert_says(&page, &expected);
    assert!(
        !["<script", "<img", "http://", "https://"].iter().any(|outside| page.contains(outside)),
        "{page}"
    );
}

#[test]
fn bad_inputs_are_named_and_the_rest_is_reported() {
    let script = r#"cp "$PROJECT/kernel.c" old.c; docc-cc -O2 -docc-records=records -c old.c; echo >> old.c
        good=$(ls records/*img*); head -c 300 "$good" > records/cut.docc.json; : > records/empty.docc.json
        echo '[1]' > records/foreign.docc.json; sed 's/"version":1/"version":9/' "$good" > records/later.docc.json
        printf '\377\376' > records/binary.docc.json
        head -c -5 profile > cut; sed 's/:6:3/:7:3/' profile > stale; echo hello > foreign
        docc-tool report records missing --profile cut --profile stale --profile foreign --profile absent"#;
    let output = shell(&built(), script);
    let expected = [
        "old.c has changed since",
        "cut.docc.json: it is truncated",
        "empty.docc.json: it is truncated",
        "foreign.docc.json: it is not a record",
        "later.docc.json: it has version 9",
        "binary.docc.json: ",
        "missing: ",
        "cut: it is truncated",
        "stale: it is stale",
        "foreign: it has no lines",
        "absent: No such file",
    ];
    assert_says(&output.stderr, &expected);
    assert_says(&output.stdout_text(), &["2 of 3 loops optimised. They ran for"]);
}

#[test]
fn parallel_builds_keep_each_others_records_and_the_code_is_the_same() {
    let script = r#"for n in 1 2 3; do mkdir $n; cp "$PROJECT/kernel.c" $n; done
        for n in 1 2 3; do for tune in openmp cuda; do
          (cd $n; docc-cc -O2 -docc-tune=$tune -docc-records=../records -c kernel.c -o $tune.o) &
        done; done; wait; ls records | wc -l
        cd 1; docc-cc -O2 -c kernel.c; for one in kernel.o openmp.o; do objcopy -O binary -j .text $one; done
        test -s kernel.o; cmp kernel.o openmp.o"#;
    assert_eq!(shell(&Prefix::new(), script).stdout_text(), "6\n");
}

#[test]
fn a_record_of_the_first_version_still_opens() {
    let script = r#"sed "s|@PROJECT@|$PROJECT|g" "$PROJECT/../kernel.v1.docc.json" > record; docc-tool report record
        grep -c 'scope map' docc-report.html"#;
    assert_says(
        &shell(&Prefix::new(), script).stdout_text(),
        &["1 of 1 loops optimised", "kernel.c:2 in total"],
    );
}

#[test]
fn files_of_one_name_keep_their_own_times() {
    let script = r#"for name in x y; do
          mkdir $name
          printf 'void %s(double *a, int n) {\n  for (int i = 0; i < n; i++) a[i] /= 3;\n}\n' $name > $name/util.c
          (cd $name; docc-cc -O2 -docc-records=../records -c util.c)
        done
        echo 'void x(double *, int), y(double *, int); double a[999]; int main(void) { x(a, 999), y(a, 999), y(a, 999); }' > main.c
        docc-cc main.c x/util.o y/util.o -o program; DOCC_MIN_WORK=0 DOCC_PROFILE=1 ./program 2> profile
        docc-tool report records --profile profile > summary
        grep -A2 x/util.c summary | grep calls=1; grep -A2 y/util.c summary | grep calls=2"#;
    assert_eq!(shell(&Prefix::new(), script).stderr, "");
}

#[test]
fn a_source_is_found_under_a_mapped_prefix_or_else_is_missed_aloud() {
    let script = r#"mkdir source build; cp "$PROJECT/kernel.c" source; top=$PWD; cd build
        for map in "$top=/elsewhere" "$top=."; do
          rm -rf records
          docc-cc -O2 -docc-records=records "-ffile-prefix-map=$map" -c "$top/source/kernel.c"
          docc-tool report records | grep source/kernel.c
        done
        (echo '#line 9 "gone.y"'; cat ../source/kernel.c) > made.c
        docc-cc -O2 -Werror -docc-records=records -c made.c"#;
    let expected = "made.c: warning: docc's record leaves out some loops: it cannot read gone.y\n";
    assert_eq!(shell(&Prefix::new(), script).stderr, expected);
}
