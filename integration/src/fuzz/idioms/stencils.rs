//! Time loops around sweeps, and recurrences in two dimensions.

use super::{Idiom, Layout, Shape, Writer};

/// The inside of a grid, cube or line, and how far a stencil reaches from a point there.
struct Space<'a> {
    w: &'a Writer<'a>,
    shape: Shape,
    radius: i64,
}

impl<'a> Space<'a> {
    fn new(w: &'a Writer<'a>, shape: Shape) -> Self {
        // Strips slide by at most 4 places in a phase.
        Self { w, shape, radius: w.dice.weighted(&[(10, 1), (3, 2), (1, 4), (1, 5)]) }
    }

    fn axes(&self) -> &'static [(&'static str, &'static str)] {
        match self.shape {
            Shape::Line => &[("j", "m")],
            Shape::Cube => &[("i", "n"), ("j", "p"), ("k", "p")],
            _ => &[("i", "n"), ("j", "m")],
        }
    }

    fn loops(&self) -> String {
        let head = |(counter, size): &(&str, &str)| {
            let start = self.radius + i64::from(self.w.dice.percent(8));
            self.w.mostly_up(counter, &start.to_string(), &format!("{size} - {}", self.radius))
        };
        self.axes().iter().map(head).collect::<Vec<_>>().join("\n")
    }

    fn element(&self, array: &str, at: &[String]) -> String {
        match at {
            [j] => format!("{array}(0, {j})"),
            [i, j, k] => format!("{array}({i}, ({j}) * p + {k})"),
            _ => format!("{array}({})", at.join(", ")),
        }
    }

    fn centre(&self, array: &str) -> String {
        self.element(array, &self.axes().iter().map(|axis| axis.0.into()).collect::<Vec<_>>())
    }

    fn neighbour(&self, array: &str) -> String {
        let dice = self.w.dice;
        let subscript = |(counter, size): &(&str, &str)| match dice.arm(&[120, 1, 1]) {
            0 => format!("{counter} + {}", dice.between(-self.radius, self.radius)),
            1 => format!("({counter} + {}) % {size}", self.radius + 1),
            _ => format!("{size} - 1 - {counter}"),
        };
        self.element(array, &self.axes().iter().map(subscript).collect::<Vec<_>>())
    }

    fn sweep(&self, to: &str, from: &str) -> String {
        let terms: Vec<_> = (0..self.w.dice.between(2, 5)).map(|_| self.neighbour(from)).collect();
        let own = self.centre(to);
        let rest =
            self.w.dice.pick(&["", "", " + $", " - $ * SHRINK", " + (T)t"]).replace('$', &own);
        let (count, sum) = (terms.len(), terms.join(" + "));
        let point = match self.w.dice.arm(&[8, 1, 1]) {
            0 => format!("{own} = SHRINK * ({sum}){rest};"),
            1 => format!("{own} = SHRINK * ROOT({sum} + SHRINK){rest};"),
            _ => format!(
                "{{\nT near[] = {{{}}};\n{own} = SHRINK * near[(j + 8) % {count}]{rest};\n}}",
                terms.join(", ")
            ),
        };
        format!("{} {point}\n", self.loops())
    }

    /// Sometimes, a condition at one end of the outermost axis. The far source makes it periodic.
    fn boundary(&self, array: &str) -> String {
        let (dice, size) = (self.w.dice, self.axes()[0].1);
        if dice.percent(65) {
            return String::new();
        }
        let [last, inner] = [1, 2].map(|back| format!("{size} - {back}"));
        let (to, from) =
            dice.pick(&[("0", "1"), ("0", "1"), (&last, &inner), (&last, &inner), ("0", &inner)]);
        let copy = match (self.shape, dice.percent(75)) {
            (Shape::Line, true) => format!("{array}(0, {to}) = {array}(0, {from});"),
            (Shape::Line, false) => format!("{array}(0, m / 2) += (T)t;"),
            (_, true) => {
                format!("{} {array}({to}, j) = {array}({from}, j);", self.w.up("j", "0", "m"))
            }
            (_, false) => format!("{} {array}(i, 0) = {array}(i, 1);", self.w.up("i", "0", "n")),
        };
        format!("if ({size} > 2 && m > 2) {copy}\n")
    }

    fn step(&self) -> String {
        let second = match self.w.dice.below(5) {
            0 => return self.sweep("A", "A") + &self.boundary("A"),
            1 => format!("{} {} = {};\n", self.loops(), self.centre("A"), self.centre("B")),
            2 => self.sweep("C", "A") + &self.sweep("A", self.w.dice.pick(&["B", "C"])),
            3 => format!("if (t % 2 == {}) {}", self.w.dice.below(2), self.sweep("A", "B")),
            _ => self.sweep("A", "B"),
        };
        self.sweep("B", "A") + &self.boundary("B") + &second + &self.boundary("A")
    }
}

fn over_time(w: &Writer, shape: Shape) -> Idiom {
    let (time, step) =
        (w.mostly_up("t", w.nearly("0", &["1", "-2"]), "steps"), Space::new(w, shape).step());
    Idiom::new(shape, format!("{time} {{\n{step}}}"))
}

pub fn time_loop(w: &Writer) -> Idiom {
    over_time(w, w.dice.pick(&[Shape::Grid, Shape::Grid, Shape::Cube]))
}

pub fn line(w: &Writer) -> Idiom {
    over_time(w, Shape::Line)
}

pub fn rotating(w: &Writer) -> Idiom {
    let shape = w.dice.pick(&[Shape::Grid, Shape::Grid, Shape::Cube, Shape::Line]);
    let space = Space::new(w, shape);
    let swap = w.dice.weighted(&[
        (6, "{ void *old = a; a = b; b = old; }\n"),
        (3, "{ void *old = c; c = a; a = b; b = old; }\n"),
        (1, "if (t % 3) { void *old = a; a = b; b = old; }\n"),
        (1, "a = b; b = c;\n"),
    ]);
    let work = space.sweep("B", "A") + &space.boundary("B");
    let step = match w.dice.arm(&[6, 2, 1]) {
        0 => work + swap,
        1 => swap.to_owned() + &work,
        _ => work + swap + &space.sweep("B", "A"),
    };
    // Shows which buffer has which name in the end.
    let ending = "if (n > 0 && m > 0) result = A(n / 2, m / 2) + 3 * B(0, 0);";
    let time = w.mostly_up("t", w.nearly("0", &["1", "-3"]), "steps");
    let idiom = Idiom::new(shape, format!("{time} {{\n{step}}}\n{ending}"));
    Idiom { swaps: true, ..idiom }
}

/// Buffers that are chosen by the step, or kept in memory. Each step calls them `a` and `b`.
pub fn taking_turns(w: &Writer) -> Idiom {
    let shape = w.dice.pick(&[Shape::Grid, Shape::Grid, Shape::Cube, Shape::Line]);
    let space = Space::new(w, shape);
    let (now, next, flip) = w.dice.pick(&[
        ("t & 1", "(t + 1) & 1", ""),
        ("(t + 4) % 2", "(t + 5) % 2", ""),
        ("t % 2 != 0", "t % 2 == 0", ""),
        ("turn", "1 - turn", "turn = 1 - turn;"),
        ("turn", "turn ^ 1", "turn ^= 1;"),
        ("turn", "!turn", "turn = !turn;"),
    ]);
    let (next, flip) =
        (w.nearly(next, &[now, "1"]), w.nearly(flip, &["turn = 1;", "turn = t & 1;"]));
    let half = if w.layout == Layout::Flat { "n * m" } else { "n" };
    let (before, from, to, after) = match w.dice.below(5) {
        0 => ("void *u[] = {a, b};", format!("u[{now}]"), format!("u[{next}]"), flip),
        1 => ("", format!("{now} ? q : o"), format!("{next} ? q : o"), flip),
        2 if shape != Shape::Line => {
            ("n /= 2;", format!("o + ({now}) * {half}"), format!("o + ({next}) * {half}"), flip)
        }
        _ => (
            "held[0] = a, held[1] = b, held[2] = c;",
            w.nearly("held[0]", &["held[t & 1]", "held[steps & 2]"]).into(),
            "held[1]".into(),
            w.dice.weighted(&[
                (4, "void *old = held[0]; held[0] = held[1]; held[1] = old;"),
                (2, "void *old = held[2]; held[2] = held[0]; held[0] = held[1]; held[1] = old;"),
                (1, "void *old = held[0]; held[0] = held[1]; held[1 + (steps & 1)] = old;"),
                (1, "if (t != 2) { void *old = held[0]; held[0] = held[1]; held[1] = old; }"),
            ]),
        ),
    };
    let time = if w.dice.percent(10) { Writer::down } else { Writer::up };
    let body = format!(
        "static void *held[3];\n__typeof__(a) o = a, q = b;\nint turn = {};\n{before}\n\
         {} {{\n__typeof__(o) a = {from}, b = {to};\n{}{}{after}\n}}\n\
         result = turn + 2 * (held[0] == a) + 4 * (held[1] == a) + 8 * (held[2] == b);",
        w.dice.pick(&["0", "0", "1", "steps & 1"]),
        time(w, "t", w.nearly("0", &["1", "-3", "steps / 3"]), "steps"),
        space.sweep("B", "A"),
        space.boundary("B"),
    );
    Idiom { swaps: true, ..Idiom::new(shape, body) }
}

/// Each sweep updates every other point in place, which mostly reads the others.
pub fn red_black(w: &Writer) -> Idiom {
    let first = w.nearly("(i + t) % 2", &["t % 2", "(i + t) % 3", "(i - t) % 2 + 1", "i & 1"]);
    let above = w.nearly("A(i - 1, j)", &["A(i - 1, j - 1)", "A(i + 1, j + 1)"]);
    let body = format!(
        "{}\n{}\nfor ({} j = 1 + {first}; j < m - 1; j += 2)\n\
         A(i, j) = SHRINK * ({above} + A(i + 1, j) + A(i, j - 1) + A(i, j + 1)) + B(i, j);",
        w.up("t", "0", "steps"),
        w.mostly_up("i", "1", "n - 1"),
        w.index,
    );
    Idiom::new(Shape::Grid, body)
}

/// Each cell follows from some before it, as in an alignment or a sweep in place.
pub fn recurrence(w: &Writer) -> Idiom {
    let reach = w.dice.weighted(&[(5, 0), (4, 1), (2, 2), (1, 4), (1, 5)]);
    let (above, left) = (format!("A(i - 1, j + {reach})"), w.nearly("A(i, j - 1)", &["B(i, j)"]));
    let corner =
        w.nearly("A(i - 1, j - 1)", &["A(i + 1, j - 1)", "A(i + 1, j + 1)", "A(i - 1, 0)"]);
    let cell = match w.dice.below(5) {
        0 => format!("A(i, j) = SHRINK * ({above} + {left} + {corner}) + A(i, j);"),
        1 => format!("A(i, j) = B(i, j) + MIN(MIN({above}, {left}), {corner});"),
        2 => {
            format!("if (x[i] > y[j]) A(i, j) = {corner} + 1; else A(i, j) = MAX({above}, {left});")
        }
        3 => format!(
            "{{\nif (x[j] > y[i]) continue;\nif (B(i, j) > x[j]) {{\n\
             if ({left} > y[j]) continue;\nC(i, j) = {corner};\n}}\nA(i, j) += SHRINK * {above};\n}}"
        ),
        _ => format!("{{\nT v = SHRINK * ({above} - {left});\nA(i, j) = v;\nC(i, j) += v;\n}}"),
    };
    let (start, end) = (w.nearly("1", &["i", "n - i"]), format!("m - {}", reach.max(1)));
    let end = if w.dice.percent(10) { format!("MIN(i + 900, {end})") } else { end };
    let (i, j) = (w.mostly_up("i", "1", "n - 1"), w.mostly_up("j", start, &end));
    // Rows are not worth comparing unless they are long.
    let is_square = w.layout != Layout::Rows && w.dice.percent(20);
    Idiom::new(if is_square { Shape::Square } else { Shape::Wide }, format!("{i}\n{j} {cell}"))
}
