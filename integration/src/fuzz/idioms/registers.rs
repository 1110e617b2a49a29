//! Nests for fusion, for register tiles, and for the less usual contractions.

use super::{Idiom, Shape, Writer};

/// Loops in a row, each of which uses what the one before has made.
pub fn chain(w: &Writer) -> Idiom {
    let is_flat = w.dice.percent(50);
    let stage = |(to, from): (&str, &str)| {
        let (i, j) =
            (w.up("i", "0", w.nearly("n", &["n - 1"])), w.up("j", "1", w.nearly("m", &["m - 1"])));
        let between = w.nearly("", &["if (m > 0) result += x[m / 2];", "if (m > 0) y[0] = 2;"]);
        match is_flat {
            true => format!(
                "{j} {to}[j] += {from}[{}] * SHRINK;\n{between}",
                w.nearly("j", &["j - 1", "m - j"])
            ),
            false => format!(
                "{i}\n{j} {to}(i, j) -= {from}({}, j - 1);\n{between}",
                w.nearly("i", &["i / 2", "n - 1 - i"])
            ),
        }
    };
    let stages = if is_flat {
        [("y", "x"), ("x", "y"), ("y", "x")]
    } else {
        [("B", "A"), ("C", "B"), ("A", "C")]
    };
    let body: String = stages.into_iter().take(w.dice.pick(&[2, 3])).map(stage).collect();
    Idiom::new(if is_flat { Shape::Line } else { Shape::Grid }, body)
}

/// Independent rows, each with recurrences along it.
pub fn along_rows(w: &Writer) -> Idiom {
    let pass = || {
        let earlier =
            w.dice.pick(&["A(i, j - 1)", "A(i, j + 1)", "(A(i, j - 2) - A(i, j + 1))", "s"]);
        let earlier = w.nearly(earlier, &["A(i, m - 1 - j)", "A(i, j / 2)", "A(i, 0)"]);
        let other = w.dice.pick(&["B(i, j)", "x[j]", "(T)j", "B(i, j + 1) * y[i]", "C(i, j - 1)"]);
        let also =
            w.dice.pick(&["", "s = A(i, j);", "C(i, j) = A(i, j) - s;", "A(i, j - 1) += 1;"]);
        let head = if w.dice.percent(40) { Writer::down } else { Writer::up };
        format!(
            "{} {{\nA(i, j) = {earlier} * SHRINK + {other};\n{also}\n}}\n",
            head(w, "j", "2", "m - 1")
        )
    };
    let passes: String = (0..w.dice.pick(&[1, 2])).map(|_| pass()).collect();
    let ending = w.dice.pick(&["", "y[i] = s;"]);
    Idiom::new(
        Shape::Square,
        format!("{} {{\nT s = 1;\n{passes}{ending}\n}}", w.mostly_up("i", "0", "n")),
    )
}

/// Products with a branch, two sums, or two statements.
pub fn wider_products(w: &Writer) -> Idiom {
    let [i, j, k] = ["i", "j", "k"].map(|counter| w.mostly_up(counter, "0", "n"));
    let left = w.nearly("A", &["C"]);
    let mut heads = vec![i, j, k];
    let statement = match w.dice.below(4) {
        0 => format!("if ({left}(i, k) + B(k, j) < C(i, j)) C(i, j) = {left}(i, k) + B(k, j);"),
        1 => format!(
            "{{ T t = {left}(i, k) * B(k, j); if (t > x[k]) C(i, j) += t; else C(i, j) -= 1; }}"
        ),
        2 => {
            heads[2] = w.up("k", "0", "n / 4");
            heads.push(w.mostly_up("l", w.nearly("0", &["1", "k % 2"]), "MIN(4, steps)"));
            format!("C(i, j) += {left}(i, 4 * k + l) * B(l * (n / 4) + k, j);")
        }
        _ => {
            let (other, k) = (w.nearly("B", &["C"]), w.up("k", "0", w.nearly("i", &["i + 1"])));
            let sums = format!(
                "T s = 0;\n{k} {{ C(k, j) += B(i, j) * A(i, k); s += {other}(k, j) * A(i, k); }}"
            );
            return Idiom::new(
                Shape::Square,
                format!("{}\n{} {{\n{sums}\nC(i, j) += s;\n}}", heads[0], heads[1]),
            );
        }
    };
    if heads.len() == 3 {
        w.dice.shuffle(&mut heads);
    }
    Idiom::new(Shape::Square, format!("{}\n{} {statement}", heads[0], heads[1..].join("\n")))
}
