//! Writes programs of numerical idioms, which freely grown nests almost never are: factorisations,
//! stencils, dynamic programs and the like, each in a random spelling and often slightly wrong.
//!
//! Every kernel gets matrices `a`, `b` and `c` of `n` by `m`, and vectors `x` and `y` as long as the
//! longer side. It keeps its subscripts inside them, and each ends where memory does. A body names
//! elements as `A(i, j)`, which a macro turns into the kernel's layout.

mod dense;
mod registers;
mod stencils;
mod triangles;

use super::dice::{Dice, when};

const KERNELS: u64 = 3;
const CALLS: usize = 4;

/// Taken in turn, so that a short run has each.
const FAMILIES: [fn(&Writer) -> Idiom; 16] = [
    triangles::factorisation,
    stencils::time_loop,
    dense::scratch,
    stencils::recurrence,
    triangles::solve_or_product,
    stencils::rotating,
    dense::pivot,
    dense::small_products,
    stencils::line,
    dense::rows,
    registers::chain,
    registers::along_rows,
    registers::wider_products,
    stencils::taking_turns,
    dense::measured_rows,
    stencils::red_black,
];

/// The `number`th program. The seed makes all its other choices.
pub fn program(seed: u64, number: u64) -> String {
    let dice = Dice::new(seed);
    let ty = dice.weighted(&[(3, "double"), (1, "float"), (1, "unsigned")]);
    let mut text =
        format!("// flags:\n// seed: {seed}\ntypedef {ty} T;\n{}", include_str!("prelude.c"));
    let mut calls = String::new();
    for kernel in 0..KERNELS {
        let count = FAMILIES.len() as u64;
        let family = FAMILIES[((number % count * KERNELS + kernel) % count) as usize];
        let layout = dice.weighted(&[(3, Layout::Flat), (1, Layout::Array), (3, Layout::Rows)]);
        let writer = Writer { dice: &dice, layout, index: dice.pick(&["int", "int", "long"]) };
        let (name, idiom) = (format!("kernel{kernel}"), family(&writer));
        text += &writer.function(&name, &idiom);
        (0..CALLS).for_each(|call| calls += &writer.call(&name, call, &idiom));
    }
    text + &format!("\nPLAIN void run(void) {{\n{calls}}}\n\nint main(void) {{ run(); }}\n")
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Flat,
    Array,
    Rows,
}

struct Idiom {
    /// It may set `result`.
    body: String,
    shape: Shape,
    /// Its buffers change places, so it matters more if two are the same.
    swaps: bool,
}

impl Idiom {
    fn new(shape: Shape, body: String) -> Self {
        Self { body, shape, swaps: false }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Square,
    /// Square, and nothing of `a` above the diagonal is touched.
    Lower,
    Grid,
    /// Few rows, each long enough to be cut into strips.
    Wide,
    /// Each row is a plane of `p` by `p`.
    Cube,
    Line,
    /// Each row has room for a small matrix.
    Batch,
}

struct Writer<'a> {
    dice: &'a Dice,
    layout: Layout,
    index: &'static str,
}

impl Writer<'_> {
    /// The head of a loop from `start` up to, and not including, `end`.
    fn up(&self, counter: &str, start: &str, end: &str) -> String {
        let test = if self.dice.percent(20) { format!("<= {end} - 1") } else { format!("< {end}") };
        format!("for ({} {counter} = {start}; {counter} {test}; {counter}++)", self.index)
    }

    /// The same range, from its other end.
    fn down(&self, counter: &str, start: &str, end: &str) -> String {
        format!("for ({} {counter} = {end} - 1; {counter} >= {start}; {counter}--)", self.index)
    }

    fn mostly_up(&self, counter: &str, start: &str, end: &str) -> String {
        (if self.dice.percent(12) { Self::down } else { Self::up })(self, counter, start, end)
    }

    /// Usually the first, and otherwise one of the near misses.
    fn nearly<'b>(&self, usual: &'b str, misses: &[&'b str]) -> &'b str {
        if self.dice.percent(15) { self.dice.pick(misses) } else { usual }
    }

    /// Takes `term` from `target` in each pass of `head`, then stores `finish`, in which `$` is the
    /// difference. That is kept in memory or in a variable.
    fn subtract(&self, target: &str, head: &str, term: &str, finish: &str) -> String {
        match self.dice.below(3) {
            0 => format!(
                "{{\n{head} {target} -= {term};\n{target} = {};\n}}",
                finish.replace('$', target)
            ),
            1 => format!(
                "{{\nT s = {target};\n{head} s -= {term};\n{target} = {};\n}}",
                finish.replace('$', "s")
            ),
            _ => format!(
                "{{\nT s = 0;\n{head} s += {term};\n{target} = {};\n}}",
                finish.replace('$', &format!("({target} - s)"))
            ),
        }
    }

    fn function(&self, name: &str, idiom: &Idiom) -> String {
        let (element, declaration) = match self.layout {
            Layout::Flat => ("$[(i) * m + (j)]", "T *$"),
            Layout::Array => ("$[i][j]", "T (*$)[MAX(m, 1)]"),
            Layout::Rows => ("$[i][j]", "T **$"),
        };
        let mut text = String::from("\n");
        for (upper, lower) in [("A", "a"), ("B", "b"), ("C", "c")] {
            text +=
                &format!("#undef {upper}\n#define {upper}(i, j) {}\n", element.replace('$', lower));
        }
        let [a, b, c] = ["a", "b", "c"].map(|name| declaration.replace('$', name));
        let (index, body) = (self.index, &idiom.body);
        text + &format!(
            "NOINLINE T {name}({index} n, {index} m, {index} p, {index} steps, {a}, {b}, {c}, \
             T *x, T *y) {{\nT result = 0;\n{body}\nreturn result;\n}}\n"
        )
    }

    /// `n`, `m` and `p`. Large ones fill several blocks or strips, and the others lie around the
    /// edges of a band of 8 rows and a block of 48.
    fn sizes(&self, shape: Shape, is_large: bool) -> [i64; 3] {
        let side = |low, high| match is_large {
            true => self.dice.between(low, high),
            false => self.dice.pick(&[0, 1, 2, 3, 7, 8, 9, 10, 17, 33, 47, 48, 49, 50, 95, 96, 97]),
        };
        match shape {
            Shape::Square | Shape::Lower => [side(97, 160); 3],
            Shape::Grid => [side(90, 150), side(500, 700), 0],
            Shape::Wide => [side(17, 35), side(2500, 4000), 0],
            Shape::Cube => {
                let p = side(22, 28).min(28);
                [side(60, 100), p * p, p]
            }
            Shape::Line => [1, side(40_000, 60_000), 0],
            Shape::Batch => [side(100, 300), 64, 0],
        }
    }

    /// The first call is large and has nothing that a guard should refuse.
    fn call(&self, name: &str, call: usize, idiom: &Idiom) -> String {
        let (dice, has_rows) = (self.dice, self.layout == Layout::Rows);
        let [n, m, p] = self.sizes(idiom.shape, call == 0 || dice.percent(30));
        // A flat matrix is passed as its first row.
        let n = if has_rows { n } else { n.max(1) };
        let m = if has_rows { m } else { m.max(1) };
        let steps =
            if call == 0 { dice.between(5, 12) } else { dice.pick(&[0, 1, 2, 3, 4, 7, 19]) };
        let place = |is_first: bool| {
            dice.weighted(&[
                (6, "DENSE"),
                (when(has_rows, 2), "JAGGED"),
                (when(has_rows, 2), "REVERSED"),
                (when(has_rows, 3), "SHUFFLED"),
                (when(has_rows && is_first && idiom.shape == Shape::Lower, 8), "PACKED"),
                (when(has_rows && call > 0, 2), "TWICE"),
                (when(has_rows && call > 0, 2), "TOUCHING"),
                (when(has_rows && call > 0 && !is_first, 2), "BORROWED"),
                (when(call > 0 && !is_first, 1 + when(idiom.swaps, 1)), "SAME"),
            ])
        };
        let first = place(true);
        let other = if first == "PACKED" { "0" } else { "a" };
        let may_be_a_row = call > 0 && first != "PACKED" && (1..=m).contains(&n);
        let y = dice.weighted(&[
            (10, "vector(l)"),
            (when(call > 0, 1), "x"),
            (when(may_be_a_row, 1), "a[n / 2]"),
        ]);
        // A negative pivot, whose root sets `errno`.
        let spoil = if call > 0 && n.min(m) > 2 && dice.percent(15) { "a[2][2] = -1;" } else { "" };
        let matrices = if has_rows { "a, b, c" } else { "(void *)*a, (void *)*b, (void *)*c" };
        format!(
            "  {{\n    long n = {n}, m = {m}, l = MAX(n, m);\n    \
             T **a = matrix(n, m, {first}, 0), **b = matrix(n, m, {}, {other});\n    \
             T **c = matrix(n, m, {}, b), *x = vector(l), *y = {y};\n    \
             errno = EINTR; {spoil}\n    \
             finish(\"{name} call {call}\", {name}(n, m, {p}, {steps}, {matrices}, x, y));\n  }}\n",
            place(false),
            place(false),
        )
    }
}
