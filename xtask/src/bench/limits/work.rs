//! What each kernel must do at its full size, counted from its source.
//!
//! The counts suppose a compiler that may reorder anything within one call of a `noinline`
//! function, but must keep clang's bits. So every operation is done, fused only where clang fuses
//! it (`a * b + c` in one expression), and every call passes over its arrays at least once. A time
//! loop inside a call can be tiled, and costs one pass. Every kernel has independent work for all
//! lanes and threads, if only along a wavefront, so none is bound by scalar issue. Terms of lower
//! order are left out.

#[derive(Clone, Copy, Default)]
pub enum Element {
    #[default]
    Double,
    Float,
    Int,
}

/// Operations are counted by the element, not by the vector.
#[derive(Default)]
pub struct Work {
    pub element: Element,
    /// Multiply-adds and multiplications.
    pub products: f64,
    /// Additions, subtractions, comparisons and minima.
    pub sums: f64,
    pub divisions: f64,
    /// The longest run of multiply-adds that wait for each other, where that is long.
    pub chain: f64,
    /// How many passes, over how many bytes. A byte counts once whether read, written or both.
    pub passes: Vec<(f64, f64)>,
}

impl Work {
    fn new(element: Element, products: f64, sums: f64) -> Self {
        Self { element, products, sums, ..Self::default() }
    }

    fn passes(mut self, count: f64, elements: f64) -> Self {
        let size = if matches!(self.element, Element::Double) { 8.0 } else { 4.0 };
        self.passes.push((count, elements * size));
        self
    }
}

/// The work of the kernel called `name`, at the sizes that its `source` gives.
pub fn of(name: &str, source: &str) -> Option<Work> {
    use Element::{Double, Float, Int};
    let triangle = |n: f64| n * (n + 1.0) / 2.0;
    // A multiply-add for each term of each sum, in one call.
    let contraction = |terms, elements| Work::new(Double, terms, 0.0).passes(1.0, elements);
    Some(match (name, &full_sizes(source)?[..]) {
        // Two calls a step, each with 6^3 terms and three blocks of 6^2 for each matrix.
        ("batched-small-products", &[count, steps]) => {
            Work::new(Float, 2.0 * steps * count * 216.0, 0.0).passes(2.0 * steps, count * 108.0)
        }
        // k < col <= row, over the lower halves of two matrices.
        ("cholesky-factor", &[n]) => {
            Work { divisions: triangle(n), ..contraction(n.powi(3) / 6.0, n * n) }
        }
        // The mean, its removal and the products each need a pass of their own.
        ("covariance-matrix", &[count, features]) => {
            Work::new(Double, count * triangle(features), 2.0 * count * features)
                .passes(3.0, count * features)
        }
        // A comparison, two minima and two additions, as min(a + 1, b + 1) = min(a, b) + 1. Each
        // call writes the whole table.
        ("edit-distance", &[n, m, count]) => {
            Work::new(Int, 0.0, 5.0 * n * m * count).passes(count, n * m)
        }
        // k < i for each right-hand side, over half of L, and B and X.
        ("forward-substitution", &[n, sides]) => Work {
            divisions: n * sides,
            ..contraction(triangle(n - 1.0) * sides, triangle(n) + 2.0 * n * sides)
        },
        // Three additions, a multiply-add and the multiplication by 0.25.
        ("gauss-seidel-2d", &[n, sweeps]) => {
            let points = (n - 2.0).powi(2) * sweeps;
            Work::new(Double, 2.0 * points, 3.0 * points).passes(1.0, 2.0 * n * n)
        }
        // Three additions and two multiply-adds.
        ("heat-2d", &[side, steps]) => {
            let points = (side - 2.0).powi(2) * steps;
            Work::new(Double, 2.0 * points, 3.0 * points).passes(1.0, 2.0 * side * side)
        }
        // In each direction: three multiply-adds and two divisions forward, one multiply-add back.
        ("line-implicit", &[ny, nx, steps]) => {
            let points = (ny * (nx - 2.0) + nx * (ny - 2.0)) * steps;
            Work { divisions: 2.0 * points, ..Work::new(Double, 4.0 * points, 0.0) }
                .passes(2.0 * steps, 2.0 * ny * nx)
        }
        // A square that shrinks with each pivot.
        ("lu-factor", &[n]) => {
            Work { divisions: triangle(n - 1.0), ..contraction(n.powi(3) / 3.0, n * n) }
        }
        // Three calls, each of n rows.
        ("matrix-chain", &[n]) => {
            let shapes = [(n + 14.0, n - 6.0), (n - 6.0, n + 20.0), (n + 20.0, n + 6.0)];
            let terms = shapes.iter().map(|(inner, cols)| n * inner * cols).sum();
            shapes.iter().fold(Work::new(Double, terms, 0.0), |work, (inner, cols)| {
                work.passes(1.0, n * inner + inner * cols + n * cols)
            })
        }
        ("matrix-product", &[rows, inner, cols]) => {
            contraction(rows * inner * cols, rows * inner + inner * cols + rows * cols)
        }
        ("matrix-product-scaled", &[n]) => {
            Work::new(Float, n.powi(3), 0.0).passes(1.0, 3.0 * n * n)
        }
        // Magnetic: two differences and two multiply-adds on three fields. Electric: three
        // differences and one multiply-add on four.
        ("maxwell-2d", &[nx, ny, steps]) => {
            Work::new(Double, 3.0 * nx * ny * steps, 5.0 * nx * ny * steps)
                .passes(steps, 3.0 * nx * ny)
                .passes(steps, 4.0 * nx * ny)
        }
        // Two terms for each entry. A row's sum is all that its part of the transposed product
        // needs, so one pass serves both.
        ("normal-equations" | "two-sided-matvec", &[rows, cols, steps]) => {
            Work::new(Double, 2.0 * rows * cols * steps, 0.0).passes(steps, rows * cols)
        }
        // A dot product and an update for each pair of columns. A column waits for two ordered
        // sums: the length of the one before, and then their overlap.
        ("qr-gram-schmidt", &[rows, cols]) => Work {
            divisions: rows * cols,
            chain: 2.0 * rows * cols,
            ..contraction(rows * cols * cols, rows * cols + triangle(cols))
        },
        ("rank-k-update", &[n, rank]) => contraction(triangle(n) * rank, triangle(n) + n * rank),
        // Four sweeps, each with a multiplication and a multiply-add. The rows can share a pass
        // with the sweep down the columns; the sweep back up needs another.
        ("recursive-filter", &[width, height, calls]) => {
            Work::new(Float, 8.0 * width * height * calls, 0.0).passes(2.0 * calls, width * height)
        }
        // An addition and a minimum.
        ("shortest-paths", &[n]) => Work::new(Int, 0.0, 2.0 * n.powi(3)).passes(1.0, n * n),
        // The two ranges of k make up a whole row.
        ("symmetric-product", &[n, m]) => contraction(n * n * m, triangle(n) + 2.0 * n * m),
        ("tensor-contraction", &[n, modes]) => contraction(n.powi(3) * modes, n * n * (n + modes)),
        // Two calls a round, each over both matrices.
        ("transpose-add", &[n, rounds]) => {
            Work::new(Float, 2.0 * rounds * n * n, 0.0).passes(2.0 * rounds, 2.0 * n * n)
        }
        ("triangular-product", &[n, m]) => contraction(triangle(n) * m, triangle(n) + n * m),
        // Five additions and three multiply-adds, on four arrays.
        ("wave-3d", &[nx, ny, nz, steps]) => {
            let points = (nx - 2.0) * (ny - 2.0) * (nz - 2.0) * steps;
            Work::new(Float, 3.0 * points, 5.0 * points).passes(1.0, 4.0 * nx * ny * nz)
        }
        _ => return None,
    })
}

/// The `full` argument of each call of `bench_size`, which is a number or a macro for one.
fn full_sizes(source: &str) -> Option<Vec<f64>> {
    let size = |call: &str| {
        let (full, _) = call.split_once(',')?;
        let definition = source.split_once(&format!("#define {full} "));
        definition.map_or(Some(full), |(_, rest)| rest.lines().next())?.parse().ok()
    };
    source.split("bench_size(argc, argv, ").skip(1).map(size).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use docc_integration::programs::{self, Suite};

    use super::*;

    #[test]
    fn sizes_are_read_from_the_source() {
        let source = "#define N 12\nbench_size(argc, argv, N, 3); bench_size(argc, argv, 70, 5);";
        assert_eq!(full_sizes(source).unwrap(), [12.0, 70.0]);
        assert_eq!(full_sizes("bench_size(argc, argv, 2 * N, 3)"), None);
    }

    #[test]
    fn every_kernel_and_nothing_else_is_counted() {
        for program in programs::all().unwrap() {
            let work = of(&program.name, &fs::read_to_string(program.source.path()).unwrap());
            assert_eq!(work.is_some(), program.suite == Suite::Kernels, "{}", program.name);
        }
    }
}
