//! Rectangular nests: pivots, scratch arrays, small products and walks over rows.

use super::{Idiom, Shape, Writer};

pub fn pivot(w: &Writer) -> Idiom {
    let column = w.nearly("A(i, k)", &["A(k, i)", "A(i, n - 1 - k)", "B(i, k)"]);
    let row = w.nearly("A(k, j)", &["A(j, k)", "A(k / 2, j)", "(A(k, j) + A(0, j))"]);
    let update = match w.dice.below(4) {
        0 => format!("A(i, j) = MIN(A(i, j), {column} * SHRINK + {row} * SHRINK);"),
        1 => format!("if ({column} + {row} > A(i, j)) A(i, j) = SHRINK * ({column} - {row});"),
        2 => format!("if ({column} * {row} < A(i, j)) A(i, j) = {column} * {row}, C(i, j) = k;"),
        _ => format!("A(i, j) -= SHRINK * {column} * {row};"),
    };
    let mut heads =
        ["k", "i", "j"].map(|counter| w.mostly_up(counter, w.nearly("0", &["1", "n / 2"]), "n"));
    if w.dice.percent(20) {
        w.dice.shuffle(&mut heads);
    }
    let [k, i, j] = heads;
    Idiom::new(Shape::Square, format!("{k}\n{i}\n{j} {update}"))
}

/// Each row goes through one workspace, which may or may not carry something to the next.
pub fn scratch(w: &Writer) -> Idiom {
    let (declaration, work) =
        w.dice.pick(&[("", "y"), ("", "global_scratch"), ("T local[160] = {0};\n", "local")]);
    let j = |start, end| w.mostly_up("j", start, end);
    let all = j(w.nearly("0", &["1", "i % 2"]), w.nearly("m", &["m - 1", "i + 1", "m - i"]));
    let guard = w.nearly("", &["if (A(i, j) > x[j])", "if (i % 3 == 0)", "if (steps > 3)"]);
    let fill = match w.dice.below(4) {
        0 => format!("{all} {guard} W[j] = A(i, j) * x[j]{};", w.nearly("", &[" + W[j]"])),
        1 => format!(
            "{all} {{\n{guard} W[j] = 0;\n{} W[j] += A(i, k) * B(k, j);\n}}",
            w.up("k", "0", "n")
        ),
        2 => format!(
            "if (m > 0) {{\nW[0] = A(i, 0);\n{} W[j] = W[{}] * SHRINK + A(i, j);\n}}",
            w.up("j", w.nearly("1", &["2"]), "m"),
            w.nearly("j - 1", &["j", "m - j"]),
        ),
        _ => format!(
            "memset(W, 0, {} * sizeof(T));\n{all} {guard} W[j] += A(i, j);",
            w.nearly("m", &["m / 2"])
        ),
    };
    let read = w.dice.pick(&["W[j]", "W[m - 1 - j]", "W[j] + W[j / 2]", "W[j] - W[0]"]);
    let to = w.dice.pick(&["A", "C"]);
    let ending = w.dice.pick(&["", "if (m > 0) result = W[m / 2];"]);
    let body = format!(
        "{declaration}{} {{\n{fill}\n{} {to}(i, j) = {read};\n}}\n{ending}",
        w.mostly_up("i", "0", "n"),
        j("0", "m"),
    );
    Idiom::new(Shape::Square, body.replace('W', work))
}

/// Batches of small products, products with vectors, and transposes.
pub fn small_products(w: &Writer) -> Idiom {
    let (i, j) = (w.mostly_up("i", "0", "n"), w.mostly_up("j", w.nearly("0", &["1"]), "m"));
    let (shape, body) = match w.dice.below(6) {
        0 | 1 => {
            let [height, width, depth] = [(); 3].map(|()| w.dice.pick(&[2, 3, 4, 4, 5, 8]));
            let [r, q, k] = [("r", height), ("q", width), ("k", depth)]
                .map(|(counter, size)| w.mostly_up(counter, "0", &size.to_string()));
            let target = format!("C(i, r * {width} + q)");
            let left = w.nearly("A", &["C"]);
            let term = format!(
                "{left}(i, r * {depth} + k) * B({}, k * {width} + q)",
                w.dice.pick(&["i", "0"])
            );
            let product = match w.dice.percent(60) {
                true => format!("{q} {}", w.subtract(&target, &k, &term, "$")),
                false => format!("{k}\n{q} {target} += {term};"),
            };
            (Shape::Batch, format!("{i}\n{r}\n{product}"))
        }
        2 => {
            let term = w.nearly("A(i, j) * x[j]", &["A(i, j) * y[j]"]);
            (Shape::Grid, format!("{i}\n{}", w.subtract("y[i]", &j, term, "$")))
        }
        3 => (Shape::Grid, format!("{j}\n{}", w.subtract("y[j]", &i, "A(i, j) * x[i]", "$"))),
        4 => {
            let also = w.dice.pick(&["", "B(i, 0) += A(i, j) * x[j];"]);
            (Shape::Grid, format!("{i}\n{j} {{\ny[j] += A(i, j) * x[i];\n{also}\n}}"))
        }
        _ => {
            let cell = w.dice.pick(&[
                "B(j, i) = A(i, j);",
                "B(i, j) += A(j, i) * x[j];",
                "A(i, j) = A(j, i) + 1;",
                "if (j < i) { T old = A(i, j); A(i, j) = A(j, i); A(j, i) = old; }",
            ]);
            (Shape::Square, format!("{i}\n{j} {cell}"))
        }
    };
    Idiom::new(shape, body)
}

/// Loops that name rows which do not exist, but never get to them. A guard must not either.
pub fn rows(w: &Writer) -> Idiom {
    let (all, beyond, j) =
        (w.mostly_up("i", "0", "n"), w.up("i", "0", "n + 600"), w.mostly_up("j", "0", "m"));
    let cell = "B(i, j) = B(i, j) * SHRINK + A(i, j);";
    let body = match w.dice.below(8) {
        0 => format!("{beyond}\nif (i < n)\n{j} {cell}"),
        1 => format!("{beyond}\n{} {cell}", w.up("j", "0", "MIN(m, (n - i) * 100)")),
        2 => format!("{beyond}\n{} {cell}", w.up("j", "i", "MIN(n, m)")),
        3 => format!("{all}\n{j} B(i, j) += i + 1 < n ? A(i + 1, j) : A(0, j);"),
        4 => format!("{all}\n{j} {{\n{cell}\nif (steps < 0) B(i, j) += C(i + n, j);\n}}"),
        5 => format!(
            "{all}\n{j} {{\n{cell}\n{} B(i, j) += C(k + n, j);\n}}",
            w.up("k", "19", "steps")
        ),
        6 => format!(
            "{}\n{j} B(2 * i, j) += B(2 * i + 1, j) * A(n - 1 - i, j);",
            w.up("i", "0", "n / 2")
        ),
        _ => format!("{all}\n{j} B(i, j) = B(i, j) * SHRINK + A(i, m - 1 - j) + C(n / 2, j);"),
    };
    Idiom::new(Shape::Grid, body)
}

/// Rows that each know where they end, as vectors do. Sometimes one is shorter.
pub fn measured_rows(w: &Writer) -> Idiom {
    let short =
        w.dice.pick(&["steps == 3 && i == n / 2", "steps < 2 && i == 0", "steps == 4 && i"]);
    let table = format!(
        "static struct {{ T *begin, *end, *limit; }} table[160];\n\
         for (long i = 0; i < n && m > 0; i++)\n\
         table[i].begin = &B(i, 0), table[i].end = &B(i, 0) + m - ({short});\nif (m == 0) n = 0;"
    );
    let length = w.nearly("table[i].end - table[i].begin", &["table[0].end - table[0].begin - 1"]);
    let skip = w.nearly("", &["if (i % 5 == 0) continue;", "if (i > steps * 9) break;"]);
    let row = match w.dice.below(3) {
        0 => {
            "for (T *at = table[i].begin, *end = table[i].end; at != end; at++) *at += x[i];".into()
        }
        1 => format!("for (long j = 0; j < {length}; j++) table[i].begin[j] += A(i, j) * SHRINK;"),
        _ => format!(
            "long length = {length};\n{} C(i, j) += table[i].begin[j];",
            w.mostly_up("j", "0", "length")
        ),
    };
    Idiom::new(
        Shape::Grid,
        format!("{table}\n{} {{\n{skip}\n{row}\n}}", w.mostly_up("i", "0", "n")),
    )
}
