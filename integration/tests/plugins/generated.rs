//! Seeded replacements in a hand-written style, which the lifter never has: counters and arrays are
//! reused, variables are set many times, and loops are declared. Unscheduled, each is its own oracle.

use crate::sketch::{Sketch, function, map};
use crate::support::{Plugin, build, c, printed};
use docc_sdfg::{
    BinaryOp, Builder, ContainerId, Loop, LoopKind, Node, Operation, Reducer, Reduction, Schedule,
    Sdfg, Storage, Type, parse,
};
use fastrand::Rng;

const DECLARATIONS: &str = "n: i32, m: i64, x: ptr, y: ptr, z: ptr; \
    a: i64, b: i64, t: i64, u: i64, k: i64, p: ptr, i: i64, j: i64, l: i64, q: i64, w: i64, c: i8";
const COUNTERS: [&str; 3] = ["i", "j", "l"];

/// What the code at some point may touch.
#[derive(Clone, Default)]
struct Scope {
    counters: Vec<&'static str>,
    /// The counter of a declared loop, whose iterations each own a row of `y`.
    owner: Option<&'static str>,
    is_reducing: bool,
    has_fresh: bool,
    in_while: bool,
}

struct Author {
    dice: Rng,
    /// Whether the function is defined only for arrays that do not overlap.
    promises: bool,
    /// Perfect nests with plain subscripts, which are what contractions and tiles need.
    is_tidy: bool,
}

fn id(body: &mut Builder, name: &str) -> ContainerId {
    parse::expr(body.sdfg(), name).unwrap().as_symbol().unwrap()
}

impl Author {
    fn pick<'a>(&mut self, options: &[&'a str]) -> &'a str {
        options[self.dice.usize(..options.len())]
    }

    /// From -2 to 60.
    fn index(&mut self, scope: &Scope) -> String {
        let last = scope.counters.last().copied().unwrap_or("0");
        let any = self.dice.choice(scope.counters.iter().copied()).unwrap_or("1");
        match self.dice.u8(if self.is_tidy { 1..8 } else { 0..12 }) {
            0 => "k".into(),
            1 => format!("{any} + {}", self.dice.i32(-2..3)),
            2 => format!("{last} + {any}"),
            3 => self.pick(&["0", "m", "n"]).into(),
            4..=6 => any.into(),
            _ => last.into(),
        }
    }

    fn memlet(&mut self, scope: &Scope, is_written: bool) -> String {
        let (row, column) = (self.index(scope), self.index(scope));
        if scope.has_fresh && self.dice.u8(..3) == 0 {
            return format!("s[8*({column}) + 16]:i64");
        }
        if let Some(owner) = scope.owner.filter(|_| is_written || self.dice.u8(..4) == 0) {
            return format!("y[{owner} by 512][8*({column}) + 16]:i64");
        }
        let bases = if scope.owner.is_some() {
            &["x", "z", "g"][..]
        } else {
            &["x", "y", "y", "z", "g", "p"]
        };
        match (self.pick(bases), self.dice.u8(..4)) {
            ("g", _) => format!("g[8*({column}) + 16]:i64"),
            ("z", 2) => format!("z[8*({column})]:i64 @class 0"),
            ("y", 2) => format!("y[8*({column})]:i64 @class 1"),
            (base, 0) => format!("{base}[{row} by 512][8*({column}) + 16]:i64"),
            (base, 1) => format!("{base}[8*(({row})*n + {column})]:i64"),
            (base, _) => format!("{base}[8*({column})]:i64"),
        }
    }

    fn value(&mut self, scope: &Scope) -> String {
        match self.dice.u8(if self.is_tidy { 3..20 } else { 0..10 }) {
            2 if scope.owner.is_none() => "i64(3*c + 1)".into(),
            0 => format!("{}:i64", self.dice.i32(-3..9)),
            1 => format!("i64({} + {})", self.index(scope), self.index(scope)),
            2..=4 => {
                self.pick(&["t", "u", "k", "b", if scope.is_reducing { "t" } else { "a" }]).into()
            }
            _ => self.memlet(scope, false),
        }
    }

    fn assignment(&mut self, body: &mut Builder, scope: &Scope) {
        let (first, second) = (self.value(scope), self.value(scope));
        let op = [BinaryOp::Add, BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul, BinaryOp::Xor]
            [self.dice.usize(..5)];
        let variable =
            self.pick(if scope.owner.is_some() { &["t", "u"] } else { &["t", "u", "a", "b"] });
        let place = if self.dice.u8(..5) < 3 { self.memlet(scope, true) } else { variable.into() };
        match self.dice.u8(if self.is_tidy { 5..11 } else { 0..14 }) {
            0 => body.binary("k", BinaryOp::And, [&first, "7:i64"]),
            1 if scope.owner.is_none() => body.set("p", self.pick(&["x", "y", "z"])),
            2 => body.set("k", &format!("i64({})", scope.counters.last().unwrap_or(&"m"))),
            11 if scope.owner.is_none() => body.set("c", self.pick(&["i8(c + 50)", "i8(20*k)"])),
            3..=5 if scope.is_reducing => body.binary("a", BinaryOp::Add, ["a", &first]),
            3 | 6 => body.set(&place, &first),
            7 => body.set(variable, &format!("i64({variable} + {})", self.index(scope))),
            8..=10 => body.binary(&place, op, [&place, &second]),
            _ => body.binary(&place, op, [&first, &second]),
        }
    }

    fn condition(&mut self, body: &mut Builder, scope: &Scope) -> docc_sdfg::Condition {
        let operator = self.pick(&["<", ">=", "==", "!="]);
        let text =
            format!("{} {operator} {}", self.index(scope), self.pick(&["k", "m", "3", "n - 2"]));
        parse::condition(body.sdfg(), &text).unwrap()
    }

    fn counted(&mut self, body: &mut Builder, outer: &Scope, depth: usize) {
        let free = COUNTERS.into_iter().filter(|name| !outer.counters.contains(name));
        let Some(name) = self.dice.choice(free.collect::<Vec<_>>()) else { return };
        let last = outer.counters.last().copied().unwrap_or("n");
        let start = self.pick(&["0", "0", "0", "0", "0", "1", "k"]);
        let end = self.pick(&["n", "n", "n", "n - 1", "m", "k", "20", last]);
        let mut scope = outer.clone();
        scope.counters.push(name);
        let (counter, mut kind) = (id(body, name), LoopKind::For);
        let is_declared = outer.owner.is_none() && self.dice.u8(..4) == 0;
        if is_declared {
            (self.promises, scope.owner, scope.is_reducing) = (true, Some(name), self.dice.bool());
            scope.has_fresh = false;
            let schedule = self.pick(&["sequential", "sequential", "sequential", "openmp"]);
            let sum = Reduction::Fold { variable: id(body, "a"), reducer: Reducer::Add };
            kind = if scope.is_reducing {
                LoopKind::Reduce(vec![sum], Schedule::new(schedule))
            } else {
                map(schedule)
            };
        }
        let reset = |body: &mut Builder, to: &str| ["t", "u", "k"].map(|name| body.set(name, to));
        let is_born = !outer.has_fresh && self.dice.u8(..6) == 0;
        scope.has_fresh |= is_born;
        let inside = Builder::nodes(body.sdfg(), |body| {
            if is_declared {
                reset(body, name);
            }
            if is_born {
                let array = id(body, "s");
                body.push(Operation::fresh(array, 512.into()));
                fill(body, "s", name);
            }
            self.statements(body, &scope, depth + 1);
        });
        let [start, end] = [start, end].map(|text| parse::expr(body.sdfg(), text).unwrap());
        body.push(Loop { kind, ..Loop::new(counter, start, end, inside) });
        if is_declared {
            reset(body, "2:i64");
        }
    }

    fn statements(&mut self, body: &mut Builder, scope: &Scope, depth: usize) {
        for _ in 0..self.dice.usize(1..if self.is_tidy { 3 } else { 4 }) {
            let roll =
                if depth == 0 { self.dice.u8(..9) } else { self.dice.u8(..8 + 8 * depth as u8) };
            match roll {
                _ if depth > 3 => self.assignment(body, scope),
                0..=5 => self.counted(body, scope, depth),
                6 => {
                    let condition = self.condition(body, scope);
                    let [then, otherwise] = [true, self.dice.bool()].map(|is_used| {
                        Builder::nodes(body.sdfg(), |body| {
                            if is_used {
                                self.statements(body, scope, depth + 1);
                            }
                        })
                    });
                    body.push(Node::IfElse { condition, then, otherwise });
                }
                7 if !scope.in_while && self.dice.bool() => {
                    body.set("w", "0:i64");
                    body.forever(|body, label| {
                        let is_done = parse::condition(body.sdfg(), "w >= n").unwrap();
                        body.when(is_done, |body| body.push(Node::Break(label)));
                        let mut inner = Scope { in_while: true, ..scope.clone() };
                        inner.counters.push("w");
                        self.statements(body, &inner, depth + 1);
                        body.binary("w", BinaryOp::Add, ["w", "1:i64"]);
                        if self.dice.u8(..4) == 0 {
                            let jump = if self.dice.bool() { Node::Break } else { Node::Continue };
                            let condition = self.condition(body, &inner);
                            body.when(condition, |body| body.push(jump(label)));
                            self.assignment(body, &inner);
                        }
                    });
                }
                8 if scope.counters.is_empty() => {
                    let condition = self.condition(body, scope);
                    body.when(condition, |body| body.give(&["t"]));
                }
                // A counter is an ordinary variable while its loop does not run.
                9 if scope.owner.is_none() => {
                    let value = self.value(scope);
                    body.set("q", &value);
                }
                _ => self.assignment(body, scope),
            }
        }
    }
}

/// Sets the 64 items of an array. It counts with `q`, which is an ordinary variable elsewhere.
fn fill(body: &mut Builder, array: &str, offset: &str) {
    let inside = Builder::nodes(body.sdfg(), |body| {
        body.set(&format!("{array}[8*q]:i64"), &format!("i64(q*q + {offset})"));
    });
    let counter = id(body, "q");
    body.push(Loop::new(counter, 0.into(), 64.into(), inside));
    body.set("q", &format!("i64({offset})"));
}

/// The function, and whether its arrays may overlap.
fn generate(seed: u64) -> (Sdfg, bool) {
    let mut author = Author { dice: Rng::with_seed(seed), promises: false, is_tidy: seed % 2 == 1 };
    let sdfg = function(&format!("f{seed}"), DECLARATIONS, &["i64"], |body| {
        for name in ["g", "s"] {
            body.sdfg().add_container(name, Type::Pointer, Storage::Stack { bytes: 512, align: 8 });
        }
        for (name, value) in
            [("a", "m"), ("b", "3:i64"), ("t", "5:i64"), ("u", "m"), ("k", "m"), ("p", "z")]
        {
            body.set(name, value);
        }
        let classes = [(); 2].map(|()| body.sdfg().add_class());
        body.sdfg().disjoint_classes.insert(classes[0], classes[1]);
        body.set("c", "i8(m)");
        fill(body, "g", "m");
        author.statements(body, &Scope::default(), 0);
        for name in ["b", "t", "k", "i64(c)", "g[40]:i64", "p[0]:i64"] {
            if author.dice.bool() {
                body.binary("a", BinaryOp::Mul, ["a", "31:i64"]);
                body.binary("a", BinaryOp::Add, ["a", name]);
            }
        }
        if !author.promises {
            body.binary("a", BinaryOp::Add, ["a", "q"]);
        }
        body.give(&["a"]);
    });
    (sdfg, !author.promises)
}

const DRIVER: &str = r#"
    static long all[3][5000];
    static void try(const char *name, long (*f)(int, long, long *, long *, long *), int may_overlap) {
      for (int run = 0; run < (may_overlap ? 6 : 4); run++) {
        unsigned long hash = 0;
        for (int i = 0; i < 15000; i++) all[i % 3][i / 3] = i * 2654435761u % 1001;
        long *x = all[0] + 300, *y = run < 4 ? all[1] + 300 : x + run - 4;
        long result = f((int[]){0, 1, 9, 29, 17, 12}[run], (int[]){3, 0, 21, 6, 4, 17}[run], x, y, all[2] + 300);
        for (int i = 0; i < 15000; i++) hash = hash * 31 + all[i % 3][i / 3];
        printf("%s, run %d: %ld %lx\n", name, run, result, hash);
      }
    }"#;

/// `DOCC_SEEDS=100..900` tries others.
#[test]
fn scheduling_changes_no_result() {
    let range = std::env::var("DOCC_SEEDS").unwrap_or("0..40".into());
    let (first, end) = range.split_once("..").unwrap();
    let (functions, may_overlap): (Vec<_>, Vec<_>) =
        (first.parse().unwrap()..end.parse().unwrap()).map(generate).unzip();
    let (mut text, mut calls) = (DRIVER.to_owned(), String::new());
    for (Sdfg { name, .. }, may_overlap) in functions.iter().zip(may_overlap) {
        text += &format!(
            "\n__attribute__((noinline)) long {name}(int n, long m, long *x, long *y, long *z) {{ return 0; }}"
        );
        calls += &format!("try(\"{name}\", {name}, {});", u8::from(may_overlap));
    }
    let source = c(&format!("{text}\nint main(void) {{ {calls} }}"));
    let plugin = Plugin::serving("p", functions.clone());
    let plain = build(&source, &[&plugin.flag(), "-O0"]);
    let expected = plain.run().threads(1).output().unwrap().succeeded().unwrap().stdout_text();
    let scheduled = build(&source, &[&plugin.flag(), "-O2"]);
    assert!(scheduled.diagnostics().contains("[Parallel]"));
    let actual = printed(&scheduled);
    let differs = |sdfg: &&Sdfg| {
        let is_own = |line: &&str| line.starts_with(&format!("{},", sdfg.name));
        !expected.lines().filter(is_own).eq(actual.lines().filter(is_own))
    };
    let wrong: Vec<String> = functions.iter().filter(differs).map(Sdfg::to_string).collect();
    let shortest = wrong.iter().min_by_key(|text| text.len());
    assert!(shortest.is_none(), "{} differ, such as {}", wrong.len(), shortest.unwrap());
}
