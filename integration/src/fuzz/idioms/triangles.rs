//! Nests whose inner bounds follow an outer counter.

use super::{Idiom, Shape, Writer};

pub fn factorisation(w: &Writer) -> Idiom {
    let (below, up_to) = (w.nearly("k + 1", &["k", "k + 2"]), w.nearly("j", &["j + 1", "j - 1"]));
    let dot = |end| w.mostly_up("k", w.nearly("0", &["1"]), end);
    let (shape, body) = match w.dice.below(6) {
        // LU, right-looking.
        0 => {
            let (k, i, j) =
                (w.up("k", "0", "n"), w.mostly_up("i", "k + 1", "n"), w.mostly_up("j", below, "n"));
            let scale = "A(i, k) = OVER(A(i, k), A(k, k));";
            let update = "A(i, j) -= A(i, k) * A(k, j);";
            let step = match w.dice.below(4) {
                0 => format!("{i} {{\n{scale}\n{j} {update}\n}}"),
                1 => format!("{i} {scale}\n{i}\n{j} {update}"),
                2 => format!("{i} {scale}\n{j}\n{i} {update}"),
                _ => format!(
                    "{i} {{\nT f = OVER(A(i, k), A(k, k));\n{j} A(i, j) -= f * A(k, j);\n\
                     y[i] -= f * y[k];\n}}"
                ),
            };
            (Shape::Square, format!("{k} {{\n{step}\n}}"))
        }
        // LU, a row at a time.
        1 => {
            let term = "A(i, k) * A(k, j)";
            let body = format!(
                "{} {{\n{} {}\n{} {}\n}}",
                w.up("i", "0", "n"),
                w.up("j", "0", "i"),
                w.subtract("A(i, j)", &dot(up_to), term, "OVER($, A(j, j))"),
                w.mostly_up("j", w.nearly("i", &["i + 1"]), "n"),
                w.subtract("A(i, j)", &dot(w.nearly("i", &["i + 1"])), term, "$"),
            );
            (Shape::Square, body)
        }
        // LU, eliminating along each row.
        2 => {
            let body = format!(
                "{}\n{} {{\nA(i, k) = OVER(A(i, k), A(k, k));\n{} A(i, j) -= A(i, k) * A(k, j);\n}}",
                w.up("i", "0", "n"),
                w.up("k", "0", w.nearly("i", &["i + 1"])),
                w.mostly_up("j", below, "n"),
            );
            (Shape::Square, body)
        }
        // Cholesky, by rows.
        3 => {
            let body = format!(
                "{} {{\n{} {}\n{}\n}}",
                w.up("i", "0", "n"),
                w.up("j", "0", "i"),
                w.subtract("A(i, j)", &dot(up_to), "A(i, k) * A(j, k)", "OVER($, A(j, j))"),
                w.subtract("A(i, i)", &dot("i"), "A(i, k) * A(i, k)", "ROOT($)"),
            );
            (Shape::Lower, body)
        }
        // By columns.
        4 => {
            let body = format!(
                "{} {{\n{}\n{} {}\n}}",
                w.up("j", "0", "n"),
                w.subtract("A(j, j)", &dot("j"), "A(j, k) * A(j, k)", "ROOT($)"),
                w.mostly_up("i", w.nearly("j + 1", &["j"]), "n"),
                w.subtract("A(i, j)", &dot(up_to), "A(i, k) * A(j, k)", "OVER($, A(j, j))"),
            );
            (Shape::Lower, body)
        }
        // Right-looking.
        _ => {
            let (outer, inner) = match w.dice.percent(50) {
                true => (w.mostly_up("i", "k + 1", "n"), w.mostly_up("j", below, "i + 1")),
                false => (w.mostly_up("j", below, "n"), w.mostly_up("i", "j", "n")),
            };
            let body = format!(
                "{} {{\nA(k, k) = ROOT(A(k, k));\n{} A(i, k) = OVER(A(i, k), A(k, k));\n\
                 {outer}\n{inner} A(i, j) -= A(i, k) * A(j, k);\n}}",
                w.up("k", "0", "n"),
                w.up("i", "k + 1", "n"),
            );
            (Shape::Lower, body)
        }
    };
    Idiom::new(shape, body)
}

/// Row `i` of the result takes from the rows `k` on one side of it, of itself or of another matrix.
pub fn solve_or_product(w: &Writer) -> Idiom {
    let (is_lower, is_solve) = (w.dice.percent(60), w.dice.percent(60));
    let rows = if is_lower == is_solve { Writer::up } else { Writer::down };
    let i = (if w.dice.percent(15) { Writer::mostly_up } else { rows })(w, "i", "0", "n");
    let k = match is_lower {
        true => w.mostly_up("k", "0", w.nearly("i", &["i + 1", "i - 1", "MIN(i + 2, n)"])),
        false => w.mostly_up("k", w.nearly("i + 1", &["i", "i + 2", "MAX(i - 1, 0)"]), "n"),
    };
    let j = w.mostly_up("j", "0", w.nearly("n", &["i + 1", "n - 1"]));
    let from = if is_solve || w.dice.percent(40) { "B" } else { "C" };
    let factor = w.dice.pick(&["A(i, k)", "A(i, k)", "A(k, i)"]);
    let (target, term) = match w.dice.percent(70) {
        true => ("B(i, j)", format!("{factor} * {from}(k, j)")),
        false => ("B(j, i)", format!("{from}(j, k) * {factor}")),
    };
    let finish = if is_solve { "OVER($, A(i, i))" } else { "$" };
    let body = match w.dice.below(5) {
        0 => format!("{i}\n{j} {}", w.subtract(target, &k, &term, finish)),
        1 => format!("{}\n{i} {}", w.up("j", "0", "n"), w.subtract(target, &k, &term, finish)),
        2 => format!(
            "{i} {{\n{k}\n{j} {target} -= {term};\n{j} {target} = {};\n}}",
            finish.replace('$', target)
        ),
        3 => format!(
            "{} {{\n{} B(k, j) = OVER(B(k, j), A(k, k));\n{}\n{j} B(i, j) -= {factor} * B(k, j);\n}}",
            w.mostly_up("k", "0", "n"),
            w.up("j", "0", "n"),
            w.up("i", w.nearly("k + 1", &["k"]), "n"),
        ),
        _ => format!(
            "{i}\n{} {}",
            w.up("j", "0", w.nearly("i + 1", &["i"])),
            w.subtract("C(i, j)", &w.up("k", "0", "n"), "A(i, k) * A(j, k)", "$")
        ),
    };
    Idiom::new(Shape::Square, body)
}
