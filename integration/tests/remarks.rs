//! Each refusal has a stable name, and tells the user what is in the way.

use std::fs;
use std::sync::LazyLock;

use docc_integration::remarks::{Kind, Remark};
use docc_integration::{Compiler, Language, Source};

/// A source and its remarks. Nothing is linked, so callees need no definitions.
struct Remarked {
    text: String,
    remarks: Vec<Remark>,
}

impl Remarked {
    fn new(language: Language, text: &str, flags: &[&str]) -> Self {
        let source = Source::new(language, text).unwrap();
        let built = Compiler::Docc.build_with_remarks(&source, &[flags, &["-c"]].concat());
        Self { text: text.into(), remarks: built.unwrap().remarks().unwrap() }
    }

    /// Asserts that the loop marked `// name` is refused by that name, with those words.
    #[track_caller]
    fn refuses(&self, name: &str, words: &str) {
        let marker = format!("// {name}");
        let (line, _) = (1..).zip(self.text.lines()).find(|(_, l)| l.ends_with(&marker)).unwrap();
        let is_here = |remark: &&Remark| remark.location.as_ref().is_some_and(|at| at.line == line);
        let here: Vec<_> = self.remarks.iter().filter(is_here).collect();
        let is_it = |one: &&Remark| {
            one.kind == Kind::Missed && one.name == name && one.sentence.contains(words)
        };
        assert!(here.iter().any(is_it), "no {name} with \"{words}\" among {here:#?}");
    }
}

static LOOPS: LazyLock<Remarked> = LazyLock::new(|| {
    let source = r#"
        #include <setjmp.h>
        void log_value(double);
        void use(double *);
        jmp_buf place;
        struct node { struct node *next; double value; };
        #define FOR(i, n) for (int i = 0; i < n; i++)

        void calls(double *a, int n) { FOR(i, n) log_value(a[i]); } // OpaqueCall
        void device(volatile int *a, int n) { FOR(i, n) a[i] = i; } // VolatileOrAtomic
        void stops(double *a, int n) { FOR(i, n) { if (a[i] < 0) break; a[i]++; } } // EarlyExit
        void walks(struct node *p) { for (; p; p = p->next) p->value++; } // NotCounted
        void scan(double *sums, int n) { FOR(i, n) sums[i + 1] += sums[i]; } // CarriedDependence
        void scatter(double *bins, int *at, int n) { FOR(i, n) bins[at[i]] += bins[i]; } // UnknownSubscript
        void gather(double *to, double *from, int *at, int n) {
          FOR(i, n) at[i] /= 2, to[i] = from[at[i]]; // MayOverlap
        }
        void smooth(double *a, int n) {
          double level = 0;
          FOR(i, n) a[i] = level = level / 2 + a[i]; // CarriedScalar
        }
        double sum(double *a, int n) {
          double total = 0;
          FOR(i, n) total += a[i]; // OrderedSum
          return total;
        }
        void ramp(double *a) { FOR(i, 1000) a[i] += i * 0.1; } // FoldedConstants
        void tiny(double *a) { FOR(i, 4) a[i]++; } // TooSmall

        void grows(int n) { FOR(i, n) use(__builtin_alloca(8 * i + 8)); } // DynamicStack
        void jumps_in(double *a, int n) {
          FOR(i, n) { // Irreducible
            int j = 0;
            if (a[i] > 0) goto middle;
            while (j < n) { a[j] *= 3; middle: a[j++]++; }
          }
        }
        void twice(double *a, int n) { if (!setjmp(place)) FOR(i, n) a[i]++; } // ReturnsTwice
        void fenced(double *a, int n) { FOR(i, n) { a[i]++; __asm__("nop"); } } // InlineAssembly
        void computed(double *a, int n) {
          static void *const labels[] = {&&one, &&two};
          goto *labels[n & 1];
          one: FOR(i, n) a[i]++; // Unsupported
          two:;
        }
        void tuned(double *a, int n) {
          _Pragma("clang loop vectorize_width(4)") FOR(i, n) a[i]++; // UserTuned
        }
        __attribute__((optnone)) void plain(double *a, int n) { FOR(i, n) a[i]++; } // NotOptimised
        "#;
    Remarked::new(Language::C, source, &["-O2"])
});

#[test]
fn effects_and_control_flow() {
    LOOPS.refuses("OpaqueCall", "`log_value`");
    LOOPS.refuses("VolatileOrAtomic", "must stay in order");
    LOOPS.refuses("EarlyExit", "stop early");
    LOOPS.refuses("NotCounted", "not known on entry");
}

#[test]
fn dependences_name_the_users_variables() {
    LOOPS.refuses("CarriedDependence", "`sums`");
    LOOPS.refuses("UnknownSubscript", "`bins`");
    LOOPS.refuses("CarriedScalar", "`level`");
    LOOPS.refuses("OrderedSum", "`total`");
}

#[test]
fn a_remedy_is_offered() {
    LOOPS.refuses("MayOverlap", "`restrict`");
    LOOPS.refuses("OrderedSum", "-fassociative-math");
}

#[test]
fn short_loops() {
    LOOPS.refuses("FoldedConstants", "rounds differently");
    LOOPS.refuses("TooSmall", "too little work");
}

#[test]
fn what_cannot_be_lifted() {
    LOOPS.refuses("DynamicStack", "fixed size");
    LOOPS.refuses("Irreducible", "middle of a loop");
    LOOPS.refuses("ReturnsTwice", "`setjmp`");
    LOOPS.refuses("InlineAssembly", "inline assembly");
    LOOPS.refuses("Unsupported", "computed `goto`");
}

#[test]
fn the_users_own_choices() {
    LOOPS.refuses("UserTuned", "pragma");
    LOOPS.refuses("NotOptimised", "without optimisation");
}

#[test]
fn a_call_that_may_throw_into_a_destructor() {
    let source = "
        struct Lock { ~Lock(); };
        void risky(int);
        void f(int n) {
          Lock lock;
          for (int i = 0; i < n; i++) risky(i); // MayThrow
        }";
    Remarked::new(Language::Cpp, source, &["-O2"]).refuses("MayThrow", "`risky`");
    let indirect = source.replace("void risky(int);", "void (*risky)(int);");
    Remarked::new(Language::Cpp, &indirect, &["-O2"]).refuses("MayThrow", "a function pointer");
}

#[test]
fn nothing_to_gain_on_one_core() {
    let source = "void f(double *a, int n) { for (int i = 0; i < n; i++) a[i]++; } // NoGain";
    Remarked::new(Language::C, source, &["-O2", "-docc-tune=sequential"])
        .refuses("NoGain", "best order");
}

#[test]
fn budgets() {
    let each = |count, text: &str| -> String {
        (0..count).map(|k: usize| text.replace('#', &k.to_string())).collect()
    };
    let (arrays, updates) = (each(100, "double *a#, "), each(100, "a#[i]++; "));
    let branches = each(600, "if (a[i] == #) use(#); ");
    let source = format!(
        "void use(int);
         void wide({arrays}int n) {{ for (int i = 0; i < n; i++) {{ {updates} }} }} // TooComplex
         void tall(int *a, int n) {{ for (int i = 0; i < n; i++) {{ {branches} }} }} // TooLarge"
    );
    let remarked = Remarked::new(Language::C, &source, &["-O1", "-docc-tune=openmp"]);
    remarked.refuses("TooComplex", "budget");
    remarked.refuses("TooLarge", "basic blocks");
}

#[test]
fn remarks_reach_the_optimisation_record() {
    let text = "void f(double *a, int n) {
          for (int i = 0; i < n; i++) a[i]++;
          for (int i = 0; i < n; i++) a[i + 1] += a[i];
        }";
    let source = Source::new(Language::C, text).unwrap();
    let built =
        Compiler::Docc.build(&source, &["-O2", "-c", "-fsave-optimization-record"]).unwrap();
    let record = fs::read_to_string(built.path().with_extension("opt.yaml")).unwrap();
    let entries = record.split("--- ").map(|entry| entry.split_whitespace().collect::<Vec<_>>());
    let ours: Vec<_> = entries.map(|e| e.join(" ")).filter(|e| e.contains("Pass: docc")).collect();
    let [passed, missed] = &ours[..] else { panic!("{ours:#?}") };
    assert!(passed.starts_with("!Passed Pass: docc Name: Parallel"), "{passed}");
    assert!(passed.contains("Line: 2,") && passed.contains("Function: f "), "{passed}");
    assert!(missed.starts_with("!Missed Pass: docc Name: CarriedDependence"), "{missed}");
    assert!(missed.contains("Line: 3,") && missed.contains("`a`"), "{missed}");
}
