//! Writes whole programs: `main` chooses some settings, and then calls stages that read them.
//!
//! The other generators hide their values from LLVM. These show them, so they test what LLVM and
//! docc carry from a store to a distant load, past regions.

use super::dice::Dice;
use super::spelling::spell;

/// Where the settings live. `S` names one, and `ALL` the struct that holds them.
struct Home {
    globals: &'static str,
    locals: &'static str,
    is_struct: bool,
    /// The stages take `set` as an argument.
    is_passed: bool,
}

const HOMES: [Home; 4] = [
    Home {
        globals: "«¦static »T dt«¦ = #», nu«¦ = #»;\n«¦static »int steps;\n#define S(name) name",
        locals: "",
        is_struct: false,
        is_passed: false,
    },
    Home {
        globals: "«¦static »struct settings ALL;\n#define S(name) ALL.name",
        locals: "",
        is_struct: true,
        is_passed: false,
    },
    Home {
        globals: "«¦static »struct settings *set;\n#define ALL (*set)\n#define S(name) set->name",
        locals: "set = calloc(1, sizeof *set);",
        is_struct: true,
        is_passed: false,
    },
    Home {
        globals: "#define ALL (*set)\n#define S(name) set->name",
        locals: "struct settings «own = {0}, *set = &own¦*set = calloc(1, sizeof *set)»;",
        is_struct: true,
        is_passed: true,
    },
];

/// The declarations of the arrays, and what `main` must do for them.
const ARRAYS: [(&str, &str); 2] = [
    ("«¦static »T a[MOST], b[MOST], c[MOST];", ""),
    (
        "«¦static »T *a, *b, *c;",
        "a = calloc(MOST, sizeof *a), b = malloc(MOST * sizeof *b), c = calloc(MOST, sizeof *c);",
    ),
];

/// `@` is a term that LLVM folds if it knows the settings, and `#` a literal. The last four
/// change a setting, so that an old value must not be used after them.
const STAGES: [&str; 13] = [
    "FOR(i, 0, n) c[i] += @;",
    "FOR(i, 0, n) «a¦c»[i] = @;",
    "FOR(i, 0, n) if («b[i] > 0¦i % 3») c[i] += @;",
    "FOR(i, 0, n) if (b[i] < 0) a[i] = @; else a[i] = @;",
    "FOR(i, 1, n - 1) a[i] = (c[i - 1] + c[i + 1]) / 4 + (@); FOR(i, 0, n) c[i] = a[i] / 2 + (@);",
    "FOR(row, 1, n / SIDE) FOR(k, 0, SIDE) { int i = row * SIDE + k; a[i] = a[i - SIDE] / 2 + (@); }",
    "FOR(i, 0, n) a[i] = F(«sin¦tanh»)(b[i] + c[i]);",
    "FOR(i, 0, n) { T sum = 0; FOR(k, 0, n / SIDE) sum += b[k] * (@); c[i] = sum / 50; }",
    "FOR(i, 0, n) c[i] = F(sin)(b[i]); { int i = n / 2; a[i] = @; }",
    "T most = 0; FOR(i, 0, n) if (b[i] * S(nu) > most) most = b[i] * S(nu); S(dt) = most;",
    "FOR(i, 0, n) a[i] = F(sin)(b[i]), S(«dt¦nu») = «a[i]¦b[i] / 2»;",
    "T *aim = opaque_pointer(&S(«dt¦nu»)); FOR(i, 0, n) a[i] = F(sin)(b[i]), *aim = a[i];",
    "T *to = opaque_pointer(&S(dt)); FOR(i, 0, opaque(1)) to[i] = F(sin)(b[i + n / 2]);",
];

const TERM: &str = "«S(dt) * # + b[i]¦S(dt) * S(nu) + b[i]¦b[i] - S(nu) * S(nu)¦\
    S(steps) * # + b[i]¦S(dt) * b[i] + S(nu)¦F(«cosh¦tanh¦exp¦sinh»)(S(«dt¦nu»)) * b[i]»";
const VALUE: &str = "«#¦#¦#¦opaque_real(#)»";
const SIZE: &str = "«n¦n¦n¦n - 9¦n / 400¦MOST»";

pub fn program(seed: u64) -> String {
    let dice = Dice::new(seed);
    let home = &HOMES[dice.below(HOMES.len())];
    let (arrays, allocations) = dice.pick(&ARRAYS);
    let (parameter, argument) =
        if home.is_passed { (", struct settings *set", ", set") } else { ("", "") };
    let stages = dice.between(2, 4) as usize;
    let definitions: String = (0..stages)
        .map(|stage| {
            let body = dice.pick(&STAGES).replace('@', TERM);
            format!(
                "«static¦static inline¦¦‼NOINLINE¦NOINLINE static» \
                 void stage{stage}(int n{parameter}) {{\n  {body}\n}}\n"
            )
        })
        .collect();
    let call = || format!("stage{}({SIZE}{argument});", dice.below(stages));
    let start = match home.is_struct && dice.percent(30) {
        true => "static const struct settings defaults = {#, #, 3}; ALL = defaults;".into(),
        false => format!("S(dt) = {VALUE}, S(nu) = {VALUE}, S(steps) = «3¦3¦opaque(3)»;"),
    };
    let statements: String = (0..dice.between(2, 5))
        .map(|_| match dice.arm(&[6, 2, 1, 2]) {
            0 => format!("  {}\n", call()),
            1 => format!("  FOR(step, 0, «S(steps)¦2¦opaque(2)») {{ {} {} }}\n", call(), call()),
            2 => format!("  if («!never¦never¦n > 9») {{ «¦S(dt) = #;» {} }}\n", call()),
            _ => format!("  S(«dt¦nu») «= {VALUE}¦*= #»; {}\n", call()),
        })
        .collect();
    let Home { globals, locals, .. } = home;
    let types =
        "«typedef double T;\n#define F(name) name¦typedef float T;\n#define F(name) name##f»";
    let rest = format!(
        "{globals}\n{arrays}\n\n{definitions}\nint main(void) {{\n  int n = opaque(MOST);\n  \
         {locals} {allocations}\n  FOR(i, 0, MOST) b[i] = (T)(48 - i % 97) / opaque(101);\n  \
         {start}\n{statements}  REPORT(a) REPORT(c)\n}}\n"
    );
    format!(
        "// flags:\n// seed: {seed}\n{}\n{}\n{}",
        spell(&dice, types),
        include_str!("prelude.c"),
        with_literals(&dice, &spell(&dice, &rest))
    )
}

/// Replaces each `#` that starts no directive.
fn with_literals(dice: &Dice, code: &str) -> String {
    let mut pieces = code.split('#');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.starts_with("define") {
            true => text.push('#'),
            false => text += &format!("(T)0.{}", dice.between(1001, 9999)),
        }
        text += piece;
    }
    text
}
