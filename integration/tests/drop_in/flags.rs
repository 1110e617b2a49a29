//! The wrappers' own flags, and those that existing Makefiles pass.

use docc_integration::standins::{StandIn, Vendor};
use docc_integration::{Compiler, Language, Source, check_c};

use crate::prefix::{Prefix, assert_says};
use crate::support::{assert_optimised, shell};

#[test]
fn a_response_file_may_hold_flags_and_odd_names() {
    let prefix = Prefix::new();
    shell(
        &prefix,
        r#"cp "$PROJECT/kernel.c" "é's \$x.c"
        printf '%s\n' '-docc-tune=cuda "-docc-func-blacklist=a b"' > inner
        printf '%s\r\n' "-O2 @inner -c \"é's \$x.c\"" '-o -docc-object' > outer
        docc-cc -Werror @outer; docc-cpp "$PROJECT/main.cpp" ./-docc-object -o program"#,
    );
    assert_says(&assert_optimised(&prefix.scratch("program")), &["Offloaded"]);
}

#[test]
fn a_response_file_is_split_as_clang_splits_it() {
    let script = r#"printf '\357\273\277' > words
        cat >> words <<'END'
-DA="\"a  b\"" -DB='it\'s' -DC=x\ y "" -DD="$(id) `id` *" -DE=a"b"'c' -DF=\\ -DG="é
" -DLAST
END
        clang-22 @words -E -dM -x c /dev/null -w > expected; grep -q LAST expected
        echo -docc-strict >> words
        docc-cc @words -E -dM -x c /dev/null -w | cmp - expected
        docc-cc --docc-show @words | grep -q -- '-Xclang -docc-strict'"#;
    assert_eq!(shell(&Prefix::new(), script).stderr, "");
}

#[test]
fn a_response_file_may_be_a_pipe_or_lie_deep() {
    let script = r#"cp "$PROJECT/kernel.c" .
        compile() { rm -rf records; docc-cc -O2 -Werror -c kernel.c "$@"; ls records/*; }
        echo -docc-records=records | compile @/dev/stdin
        echo @/dev/stdin > outer; echo -docc-records=records | compile @outer
        for n in 1 2 3 4 5 6; do echo "@$((n + 1))" > $n; done; echo -docc-records=records > 7; compile @1
        printf -- '-Wl,-rpath,%0200000d' 0 | docc-cc -w -c kernel.c @/dev/stdin"#;
    assert_eq!(shell(&Prefix::new(), script).stderr, "");
}

#[test]
fn a_linker_that_minds_common_symbols_has_nothing_to_say() {
    let prefix = Prefix::new();
    let script = r#"docc-cpp -c "$PROJECT/main.cpp"
        for options in -fuse-ld=bfd -fuse-ld=gold -fuse-ld=lld '-fuse-ld=lld -flto=thin'; do
          docc-cc -O2 -fPIC -w $options -c "$PROJECT/kernel.c"
          docc-cc -O2 -fPIC -w $options -Dtotal=other -c "$PROJECT/kernel.c" -o other.o
          set -- $options kernel.o other.o -Wl,--warn-common,--fatal-warnings,--gc-sections
          docc-cc "$@" -shared -o library.so; clang-22 "$@" -shared -Wl,-z,defs -o library.so
          clang++-22 "$@" main.o -o plain; DOCC_PROFILE=1 ./plain 2>&1 | grep -q calls=1
          docc-cpp "$@" main.o -o program; grep -q libomp.so.5 program
        done"#;
    assert_eq!(shell(&prefix, script).stderr, "");
    assert_optimised(&prefix.scratch("plain"));
    assert_optimised(&prefix.scratch("program"));
}

#[test]
fn assembly_and_partial_links_take_the_flags_quietly() {
    let prefix = Prefix::new();
    let output = shell(
        &prefix,
        r#"flags='-O2 -Werror -docc-strict'
        docc-cc $flags -S "$PROJECT/kernel.c"; docc-cc -Werror -docc-strict -c kernel.s
        docc-cc $flags -r kernel.o -o partial.o; docc-cpp $flags "$PROJECT/main.cpp" partial.o -o program"#,
    );
    assert_eq!(output.stderr, "");
    assert_optimised(&prefix.scratch("program"));
}

#[test]
fn the_shown_command_makes_the_same_object() {
    let script = r#"cp "$PROJECT/kernel.c" "it's \$HOME.c"
        set -- -O2 -g -docc-strict -c "it's \$HOME.c" -o out.o
        docc --docc-show "$@" > shown; test ! -e out.o
        sh shown; mv out.o first.o; docc "$@"; cmp out.o first.o; nm out.o"#;
    assert_says(&shell(&Prefix::new(), script).stdout_text(), &["total.docc"]);
}

#[test]
fn temporary_files_are_saved_on_request() {
    let script = r#"docc-cc -O2 -docc-einsum -docc-save-temps -c "$PROJECT/kernel.c"
        ls docc-work; cat docc-work/*.ll"#;
    assert_says(&shell(&Prefix::new(), script).stdout_text(), &["0-lift.json", "@total.docc"]);
}

#[test]
fn functions_are_inlined_unless_that_is_forbidden() {
    let source = r#"#include "check.h"
        static double third(double x) { return x / 3; }
        int main(void) {
          int n = opaque(5000);
          double *a = new_doubles(n);
          for (int i = 0; i < n; i++) a[i] = third(a[i]); // nest
          REPORT("a", a, n);
        }"#;
    let is_called = |flags: &[&str]| {
        let checked = check_c(source, flags);
        checked.optimised("// nest", "Parallel").remarks_at("// nest")[0]
            .sentence
            .contains("`third`")
    };
    assert_eq!(
        [is_called(&["-O2"]), is_called(&["-O2", "-docc-no-inline-functions"])],
        [false, true]
    );
}

#[test]
fn transfers_and_waits_follow_their_flags() {
    let text = r#"#include "check.h"
        __attribute__((noinline)) void both(int n, const double *a, double *b, double *c) {
          for (int i = 0; i < n; i++) b[i] = a[i] / 3;
          for (int i = 0; i < n; i++) c[i] = b[n - 1 - i] / 7;
        }
        __attribute__((optnone)) int main(void) {
          double *c = new_doubles(1000);
          both(1000, new_doubles(1000), new_doubles(1000), c);
          REPORT("c", c, 1000);
        }"#;
    let source = Source::new(Language::C, text).unwrap();
    let expected = Compiler::Clang.build(&source, &["-O2"]).unwrap().run().output().unwrap();
    let flags = ["-O2", "-docc-no-offloading-transfer-opt", "-docc-offloading-force-synchronous"];
    let [usual, plain, waiting] = flags.map(|flag| {
        let built = Compiler::Docc.build(&source, &["-O2", "-docc-tune=cuda", flag]).unwrap();
        let (output, counts) =
            StandIn::new(Vendor::Cuda).unwrap().output(built.run().any_size()).unwrap();
        output.same_as(&expected).unwrap();
        assert_eq!(counts.launches, 2);
        (counts.to_device.bytes, counts.calls["cuStreamSynchronize"])
    });
    assert!(usual.0 <= 16_000 && plain.0 == 32_000, "{usual:?} {plain:?}");
    assert_eq!(waiting, (usual.0, usual.1 + 2));
}
