//! Which functions `sdfg_lookup` can replace, and what becomes of them.

use crate::sketch::{Sketch, function, returning};
use crate::support::{Plugin, assert_prints, assert_refused, build, c, cpp, printed};
use docc_integration::{Compiler, Language};
use docc_sdfg::{BinaryOp, Builder, Module, Reason, json, parse};

#[test]
fn every_kind_of_definition_is_replaced_before_inlining_at_every_level() {
    let source = cpp(r#"
        static int local() { return 0; }
        inline int linked() { return 0; }
        __attribute__((always_inline)) inline int forced() { return 0; }
        template <class T> int generic(T) { return 0; }
        struct Box { int get() const { return 0; } virtual int vary() { return 0; } };
        int (*volatile pointer)() = local;
        int main() {
          Box box, *volatile far = &box;
          printf("%d %d %d %d %d %d %d %d\n", local(), linked(), forced(), generic(1.0), generic(1),
                 box.get(), far->vary(), pointer());
        }"#);
    let replaced = [
        ("_ZL5localv", ""),
        ("_Z6linkedv", ""),
        ("_Z6forcedv", ""),
        ("_Z7genericIdEiT_", "x: f64"),
        ("_ZNK3Box3getEv", "this: ptr"),
        ("_ZN3Box4varyEv", "this: ptr"),
    ];
    let plugin = Plugin::serving(
        "all",
        replaced.iter().zip(1..).map(|((name, taken), n)| returning(name, taken, n)),
    );
    let levels: [&[&str]; 8] = [
        &["-O0"],
        &["-O0", "-g"],
        &["-O1"],
        &["-O2", "-g"],
        &["-O3"],
        &["-Os"],
        &["-Oz"],
        &["-O2", "-flto", "-fuse-ld=lld-22"],
    ];
    for level in levels {
        let built = build(&source, &[level, &[&plugin.flag()]].concat());
        assert_eq!(printed(&built), "1 2 3 4 0 5 6 1\n", "{level:?}");
        assert_eq!(
            built.diagnostics().matches("replaced by the plugin `all` [Replaced]").count(),
            6
        );
    }
    let skips = |flag| printed(&build(&source, &["-O2", &plugin.flag(), flag]));
    assert_eq!(skips("-docc-func-blacklist=Box|local"), "0 2 3 4 0 0 0 0\n");
    assert_eq!(skips("-docc-noop"), "0 0 0 0 0 0 0 0\n");
}

#[test]
fn the_first_plugin_with_an_answer_wins() {
    let source = c(r#"int f(void) { return 0; } int g(void) { return 0; }
        int main(void) { printf("%d %d\n", f(), g()); }"#);
    let first = Plugin::serving("first", [returning("f", "", 1)]);
    let second = Plugin::serving("second", [returning("f", "", 2), returning("g", "", 2)]);
    assert_prints(&source, &[&first.flag(), &second.flag()], "1 2\n");
    assert!(!second.asked().iter().any(|line| line.starts_with("f ")));
    assert_prints(&source, &[&second.flag(), &first.flag()], "2 2\n");
}

#[test]
fn linkage_visibility_and_section_stay() {
    let source = c(r#"static int f(void) { return 0; } int (*keep)(void) = f;
        __attribute__((weak)) int g(void) { return 0; }
        __attribute__((visibility("hidden"), section("own"))) int h(void) { return 0; }"#);
    let plugin = Plugin::serving("p", ["f", "g", "h"].map(|name| returning(name, "", 9)));
    let mut command = Compiler::Docc.command(Language::C);
    command.args([&plugin.flag(), "-O1", "-S", "-emit-llvm", "-o-"]).arg(source.path());
    let text = String::from_utf8(command.output().unwrap().stdout).unwrap();
    let heading =
        |name| text.lines().find(|line| line.starts_with("define") && line.contains(name)).unwrap();
    assert!(heading("@f(").contains("internal") && heading("@g(").contains("weak"));
    assert!(heading("@h(").contains("hidden") && heading("@h(").contains(r#"section "own""#));
    assert_eq!(text.matches("ret i32 9").count(), 3);
}

#[test]
fn structs_are_passed_as_the_abi_has_them() {
    let source = c(r#"
        struct pair { long a; double b; }; struct big { long v[4]; };
        struct pair swap(struct pair p) { return p; }
        struct big last(struct big b) { return b; }
        signed char narrow(_Bool flag, long double x) { return 0; }
        int main(void) {
          struct pair p = swap((struct pair){1, 2});
          printf("%ld %g %ld %d\n", p.a, p.b, last((struct big){{1, 2, 3, 4}}).v[0], narrow(1, 2));
        }"#);
    let plugin = Plugin::serving(
        "abi",
        [
            function("swap", "a: i64, b: f64", &["i64", "f64"], |body| {
                body.give(&["i64(a + 10)", "0.5:f64"])
            }),
            function("last", "result: ptr, b: ptr", &[], |body| {
                body.set("result[0]:i64", "b[24]:i64")
            }),
            function("narrow", "flag: i1, x: f80", &["i8"], |body| body.give(&["-3:i8"])),
        ],
    );
    assert_prints(&source, &[&plugin.flag()], "11 0.5 4 -3\n");
}

#[test]
fn claims_about_the_former_body_are_dropped() {
    let source = c(r#"int count;
        __attribute__((const, noinline)) int next(void) { return 0; }
        __attribute__((malloc, returns_nonnull, noinline)) void *fresh(int *p) { return &count; }
        int main(void) {
          next(); int a = next(), b = next();
          printf("%d %d %d %d\n", a, b, count, fresh(&a) == 0);
        }"#);
    let next = function("next", "; t: i32", &["i32"], |body| {
        body.global("count");
        body.binary("t", BinaryOp::Add, ["count[0]:i32", "1:i32"]);
        body.set("count[0]:i32", "t");
        body.give(&["t"]);
    });
    let fresh = function("fresh", "p: ptr", &["ptr"], |body| body.give(&["zero:ptr"]));
    assert_prints(&source, &[&Plugin::serving("p", [next, fresh]).flag()], "2 3 3 1\n");
}

#[test]
fn a_replacement_can_call_itself_and_the_program() {
    let source = c(r#"int weight(int n) { return n * 10; } int sum(int n) { return -1; }
        int main(void) { printf("%d\n", sum(4)); }"#);
    let sum = function("sum", "n: i32; rest: i32, own: i32", &["i32"], |body| {
        let is_done = parse::condition(body.sdfg(), "n == 0").unwrap();
        body.when(is_done, |then: &mut Builder| then.give(&["0:i32"]));
        body.call("rest", "sum", &["i32(n - 1)"]);
        body.call("own", "weight", &["n"]);
        body.give(&["i32(rest + own)"]);
    });
    assert_prints(&source, &[&Plugin::serving("p", [sum]).flag()], "100\n");
}

#[test]
fn the_original_runs_where_a_replacements_guard_fails() {
    let source = c(r#"int f(int n) { volatile int kept[4] = {n}; return -kept[0]; }
        int main(void) { printf("%d %d\n", f(3), f(30)); }"#);
    let mut guarded = returning("f", "n: i32", 1);
    guarded.assume(Reason::NoWrap, parse::condition(&guarded, "n < 10").unwrap());
    assert_prints(&source, &[&Plugin::serving("p", [guarded]).flag(), "-g"], "1 -30\n");
}

#[test]
fn a_byte_order_mark_and_crlf_read_the_same() {
    let plugin = Plugin::new("p", &[]);
    plugin.answer(
        "f",
        &format!("\u{feff}{}\r\n", json::write(&returning("f", "", 5)).replace(',', ",\r\n")),
    );
    assert_prints(
        &c(r#"int f(void) { return 0; } int main(void) { printf("%d", f()); }"#),
        &[&plugin.flag()],
        "5",
    );
}

#[test]
fn a_bad_answer_stops_the_compilation() {
    let plugin = Plugin::new("faulty", &[]);
    let refuses = |definition: &str, answer: &str, cause| {
        plugin.answer("f", answer);
        let source = c(&format!("int g(void) {{ return 0; }} {definition}"));
        assert_refused(&source, &[&plugin.flag()], &["plugin `faulty`", "`f`", cause]);
    };
    // An earlier, sound replacement must not get in the way of stopping.
    plugin.answer("g", &json::write(&returning("g", "", 1)));
    let (plain, sound) = ("int f(int n) { return n; }", json::write(&returning("f", "n: i32", 1)));
    let written = |fill: fn(&mut Builder)| json::write(&function("f", "n: i32", &["i32"], fill));

    refuses(plain, &sound[..sound.len() / 2], "line 1 column");
    refuses(plain, &"[".repeat(100_000), "nested");
    refuses(plain, &written(|_| {}), "return");
    refuses(plain, &json::write(&returning("other", "n: i32", 1)), "no SDFG in it has that name");
    refuses(
        "int f(long n) { return n; }",
        &sound,
        "signature is (i64) -> (i32), but the SDFG's is (i32) -> (i32)",
    );
    refuses("void f(int n) {}", &sound, "signature is (i32) -> ()");
    refuses("int f(int n, ...) { return n; }", &sound, "it is variadic");
    refuses("_Noreturn int f(int n) { for (;;); }", &sound, "it never returns");
    let plugin = Plugin::serving("p", [returning("f", "n: i32", 1)]);
    let bare = docc_integration::Source::new(docc_integration::Language::C, plain).unwrap();
    assert_refused(&bare, &[&plugin.flag(), "--target=x86_64-apple-darwin"], &["not Linux"]);
    let unknown_node = written(|body| {
        body.operation(
            "",
            docc_sdfg::OperationKind::Library(docc_sdfg::LibraryNode::plain("beep")),
            &[],
        );
        body.give(&["n"]);
    });
    refuses(plain, &unknown_node, "library node `beep`: no plugin defines it");
    let only_for_analysis = written(|body| {
        let table = docc_sdfg::LibraryNode::plain("memory.rows");
        body.each(crate::sketch::map("sequential"), "i", "n", |body| {
            body.operation("", docc_sdfg::OperationKind::Library(table), &[]);
        });
        body.give(&["n"]);
    });
    refuses(plain, &only_for_analysis, "no plugin lowers the library node `memory.rows`");
    let unknown_schedule = written(|body| {
        body.each(crate::sketch::map("abacus"), "i", "n", |_| {});
        body.give(&["n"]);
    });
    refuses(plain, &unknown_schedule, "no plugin lowers a map with the schedule `abacus`");

    let mut helper = returning("helper", "n: i32", 1);
    helper.work = Some(1.into());
    let module =
        Module { functions: vec![returning("f", "n: i32", 1), helper], ..Module::default() };
    refuses(plain, &json::write_module(&module), "no original to fall back on");
}
