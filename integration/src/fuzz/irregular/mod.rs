//! Writes programs of irregular loops: a simple outer loop around a body that is not affine.
//!
//! A body takes a value through some sources and hands it to a sink. A family fixes one of those,
//! and the others are mostly plain, so that techniques are met both alone and together.

mod calls;
mod flow;
mod signature;
mod sinks;
mod sources;

use super::dice::Dice;
use super::spelling::{self, renamed, spell};
use signature::Passing;

const KERNELS: u64 = 4;

#[derive(Clone, Copy)]
enum Family {
    Source(&'static [&'static str]),
    /// A sink, and the sources that suit it.
    Sink(&'static [&'static str], &'static [&'static str]),
    Grown,
    Scratch,
    Calls,
    Exits,
    Steps,
    Grid,
}

/// Taken in turn, so that a short run has each.
const FAMILIES: [Family; 17] = [
    Family::Source(sources::INDIRECT),
    Family::Sink(sinks::ORDERED, sources::EXPENSIVE),
    Family::Source(sources::DIVERGENT),
    Family::Exits,
    Family::Sink(sinks::DISTINCT, sources::EXPENSIVE),
    Family::Grid,
    Family::Sink(sinks::SEARCH, &[""]),
    Family::Grown,
    Family::Scratch,
    Family::Source(sources::OPAQUE),
    Family::Calls,
    Family::Sink(sinks::HISTOGRAM, &[""]),
    Family::Grown,
    Family::Steps,
    Family::Source(sources::BOUNDED),
    Family::Source(sources::LIBRARY),
    Family::Grown,
];

const SOURCES: [&[&str]; 8] = [
    sources::PLAIN,
    sources::EXPENSIVE,
    sources::OPAQUE,
    sources::INDIRECT,
    sources::LIBRARY,
    sources::ERRNO,
    sources::DIVERGENT,
    sources::BOUNDED,
];
const SINKS: [&[&str]; 4] = [sinks::DISTINCT, sinks::ORDERED, sinks::HISTOGRAM, sinks::SEARCH];

/// Each opens a block in which `i` is an index below `n`.
const HEAD: &str = "«FOR(i, 0, n) {¦FOR(i, 0, n) {¦for (size_t u = 0; u < (size_t)n; u++) { J i = u;‼\
    DOWN(i, 0, n) {¦FOR(i, 1, n - 1) {¦for (J i = radius; i < n; i += «2¦3») {¦\
    FOR(i, 0, n) { if («x[i] < 0¦i % 3 == 0¦bytes[i] > 200») continue;¦FOR(i, 0, n) { if (x[i] > 5) break;»";
const CLAIMING_HEAD: &str = "FOR(i, 0, claimed) { if («i >= n¦mark[i] == NONE») die(i);";
const GRID_HEAD: &str = "«FOR(r, 0, height) FOR(c, 0, width) { J i = r * width + c;‼\
    FOR(c, 0, width) FOR(r, 0, height) { J i = r * width + c;¦\
    FOR(r, 0, height) DOWN(c, 0, width) { J i = r * width + c;¦\
    FOR(i, 0, n) { J r = i / width, c = i % width;»";

/// Each index may be wild until the iteration before has mended it.
const MENDING: &str = "FOR(i, 0, n) { T v = F(exp)(x[«late[i]¦near[late[i]]¦order[late[i]]»]);
    «¦y[i] = v;» out[i] = «CELL(v, n)¦key[i]»; }";

/// What follows the sweep in each step of a time loop.
const AFTER_SWEEP: &str = "«FOR(i, 0, n) x[i] = «y[i] / 4¦x[i] / 2 + y[i] / 9¦y[order[i]] / 4»;¦\
    T norm = 1; FOR(i, 0, n) norm += y[i] * y[i]; FOR(i, 0, n) x[i] = y[i] / norm;» \
    «‼FOR(i, 0, n) out[i] = key[n - 1 - i];¦if (n > 0) near[t % n] = order[0], order[t % n] = 0;¦\
    if (t == 1) FOR(i, 0, n) col[i] = key[i];¦if (n > 0 && y[0] > 1) break;»";

/// The `number`th program. The seed makes all its other choices.
pub fn program(seed: u64, number: u64) -> String {
    let dice = Dice::new(seed);
    let types = spell(
        &dice,
        "«typedef double T;\n#define F(name) name¦typedef float T;\n#define F(name) name##f»\n\
         typedef «int¦int¦int¦long¦unsigned¦short» I;\ntypedef «int¦int¦long» J;\n\
         typedef «int¦unsigned¦long¦short¦unsigned char» B;",
    );
    let mut text = format!("// flags:\n// seed: {seed}\n{types}\n{}", include_str!("prelude.c"));
    let mut all_calls = String::new();
    for kernel in 0..KERNELS {
        let count = FAMILIES.len() as u64;
        let family = FAMILIES[((number % count * KERNELS + kernel) % count) as usize];
        let name = format!("kernel{kernel}");
        let mut writer = Writer { dice: &dice, name: &name, helpers: Vec::new() };
        let (body, passing) = (writer.body(family), Passing::any(&dice));
        text += &(writer.helpers.concat() + &passing.kernel(&name, &body));
        all_calls += &calls::calls(&dice, &name, &body, passing != Passing::Restricted);
    }
    text + &format!("\nPLAIN void run(void) {{\n{all_calls}}}\n\nint main(void) {{ run(); }}\n")
}

/// Code for before a loop, inside it and after it.
struct Piece([String; 3]);

impl Piece {
    fn new(code: &str) -> Self {
        match code.split('§').collect::<Vec<_>>()[..] {
            [before, inside, after] => Self([before, inside, after].map(String::from)),
            _ => Self(["", code, ""].map(String::from)),
        }
    }
}

struct Writer<'a> {
    dice: &'a Dice,
    name: &'a str,
    helpers: Vec<String>,
}

impl Writer<'_> {
    fn spell(&self, pattern: &str) -> String {
        spell(self.dice, pattern)
    }

    fn one_of(&self, patterns: &[&str]) -> String {
        self.spell(self.dice.pick(patterns))
    }

    fn any_source(&self) -> String {
        self.one_of(self.dice.pick(&SOURCES))
    }

    fn mostly_plain_sink(&self) -> String {
        self.one_of(if self.dice.percent(25) { self.dice.pick(&SINKS) } else { sinks::PLAIN })
    }

    fn scratch(&self) -> String {
        let uses = self.dice.pick(sources::SCRATCH_USES);
        match self.dice.percent(50) {
            true => self.one_of(sources::LASTING_SCRATCH).replace('@', &self.spell(uses)),
            false => {
                let uses = spelling::spell_usual(self.dice, uses);
                self.one_of(sources::FRESH_SCRATCH).replace('@', &uses)
            }
        }
    }

    fn check(&self) -> String {
        self.one_of(sources::CHECKED).replace('@', &self.spell(sources::LEAVE))
    }

    /// A call of a new function that holds `code`, unless that needs the kernel's own variables.
    fn outlined(&mut self, code: String) -> String {
        if code.contains('§') || spelling::mentions(&code, "result") {
            return code;
        }
        let name = format!("{}_part{}", self.name, self.helpers.len());
        let (definition, call) = signature::helper(self.dice, &name, &code);
        self.helpers.push(definition);
        call
    }

    fn body(&mut self, family: Family) -> String {
        let dice = self.dice;
        let (mut head, mut sink) = (HEAD, self.mostly_plain_sink());
        let mut steps = match family {
            Family::Source(patterns) => vec![self.one_of(patterns)],
            Family::Sink(patterns, suited) => {
                sink = self.one_of(patterns);
                vec![self.one_of(suited)]
            }
            Family::Grown => vec![flow::grown(dice)],
            Family::Scratch => vec![self.scratch()],
            Family::Calls => {
                let source = match dice.arm(&[6, 1, 1, 1]) {
                    0 => self.any_source(),
                    1 => self.scratch(),
                    2 => self.one_of(sources::ERRNO),
                    _ => self.check(),
                };
                let mut call = self.outlined(source);
                if dice.percent(20) {
                    call = self.outlined(call);
                }
                if dice.percent(40) {
                    sink = self.outlined(sink);
                }
                vec![call]
            }
            Family::Exits => {
                head = if dice.percent(25) { CLAIMING_HEAD } else { HEAD };
                vec![self.check(), self.one_of(sources::EXPENSIVE)]
            }
            Family::Steps if dice.percent(15) => return self.spell(MENDING),
            Family::Steps => vec![self.one_of(sources::INDIRECT)],
            Family::Grid => {
                head = GRID_HEAD;
                vec![self.one_of(sources::BOUNDED_GRID)]
            }
        };
        if dice.percent(25) {
            let extra = if dice.percent(20) { self.check() } else { self.any_source() };
            steps.insert(dice.below(steps.len() + 1), extra);
        }
        steps.push(sink);
        if matches!(family, Family::Exits) && dice.percent(25) {
            steps.rotate_left(1);
        }
        self.around(head, &steps, matches!(family, Family::Steps) || dice.percent(6))
    }

    fn around(&self, head: &str, steps: &[String], repeats: bool) -> String {
        let pieces: Vec<Piece> = steps.iter().map(|code| Piece::new(code)).collect();
        let [before, after] =
            [0, 2].map(|part| pieces.iter().map(|piece| &*piece.0[part]).collect::<String>());
        let inside: String = pieces.iter().map(|piece| format!("{{ {} }}\n", piece.0[1])).collect();
        let sweep = format!("{before}\n{}\nT v = x[i];\n{inside}}}\n{after}", self.spell(head));
        if !repeats {
            sweep
        } else if self.dice.percent(35) {
            let sweep = renamed(&renamed(&sweep, "x", "from"), "y", "into");
            format!(
                "T *from = ping, *into = pong;\n\
                 FOR(t, 0, steps) {{\n{sweep}\nT *old = from; from = into, into = old;\n}}"
            )
        } else {
            format!("FOR(t, 0, steps) {{\n{sweep}\n{}\n}}", self.spell(AFTER_SWEEP))
        }
    }
}
