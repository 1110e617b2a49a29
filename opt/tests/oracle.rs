//! Bounds and dependences against running through every iteration.

use docc_opt::bounds::Scope;
use docc_opt::transform::{Site, band, reorder};
use docc_opt::{Solver, Variables};
use docc_sdfg::{Builder, Expr, Loop, LoopKind, Memlet, Sdfg, Type};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const SIDE: i128 = 5;

/// `a[write] = a[read]` in two loops. A subscript is its factors of `i` and `j`, and a constant.
#[derive(Debug)]
struct Case {
    write: [i128; 3],
    read: [i128; 3],
    is_triangular: bool,
}

fn any_case() -> impl Strategy<Value = Case> {
    let subscript = || [-6..7i128, -2..3i128, -4..5i128];
    (subscript(), subscript(), any::<bool>()).prop_map(|(write, read, is_triangular)| Case {
        write,
        read,
        is_triangular,
    })
}

fn at([x, y, constant]: [i128; 3], (i, j): (i128, i128)) -> i128 {
    x * i + y * j + constant
}

impl Case {
    fn build(&self) -> (Sdfg, Loop) {
        let sdfg = Builder::function("case", Vec::new(), |builder| {
            let a = builder.argument("a", Type::Pointer);
            builder.repeat("i", SIDE.into(), |builder, i| {
                let end = if self.is_triangular { &i + 1 } else { SIDE.into() };
                builder.counted(LoopKind::For, "j", 0.into()..end, |builder, j| {
                    let element = |[x, y, c]: [i128; 3]| {
                        Memlet::plain(a, (&i * x + &j * y + c) * 4, Type::Int(32))
                    };
                    let value = builder.load(element(self.read));
                    builder.store(element(self.write), value);
                });
            });
        });
        let nest = sdfg.body[0].as_loop().unwrap().clone();
        (sdfg, nest)
    }

    fn iterations(&self) -> Vec<(i128, i128)> {
        let square = (0..SIDE).flat_map(|i| (0..SIDE).map(move |j| (i, j)));
        square.filter(|(i, j)| !self.is_triangular || j <= i).collect()
    }

    fn has_conflict(&self, related: impl Fn((i128, i128), (i128, i128)) -> bool) -> bool {
        let meet =
            |p, q| [self.write, self.read].iter().any(|&other| at(self.write, p) == at(other, q));
        let all = self.iterations();
        all.iter().any(|&p| all.iter().any(|&q| related(p, q) && (meet(p, q) || meet(q, p))))
    }
}

fn site(solver: &Solver) -> Site<'_> {
    Site { solver, scope: Scope::default(), live_after: Variables::new() }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn independence_is_exact(case in any_case()) {
        let ((sdfg, nest), solver) = (case.build(), Solver::default());
        let is_independent = site(&solver).dependences(&sdfg, &nest).independent().is_ok();
        prop_assert_eq!(is_independent, !case.has_conflict(|p, q| p.0 != q.0));
    }

    #[test]
    fn interchange_is_allowed_exactly_when_no_conflict_turns_round(case in any_case()) {
        let ((sdfg, nest), solver) = (case.build(), Solver::default());
        let is_legal = !case.is_triangular && !case.has_conflict(|p, q| p.0 < q.0 && p.1 > q.1);
        prop_assert_eq!(reorder(&sdfg, &site(&solver), &nest, &[1, 0]).is_some(), is_legal);
    }

    #[test]
    fn bounds_are_tight_on_linear_expressions_and_safe_on_others(case in any_case(), divisor in 1..5i128) {
        let (_, nest) = case.build();
        let loops = band(&nest);
        let scope = Scope::default().inside(loops[0]).inside(loops[1]);
        let linear = |[x, y, c]: [i128; 3]| Expr::symbol(loops[0].counter) * x + Expr::symbol(loops[1].counter) * y + c;
        let upper = |expr: &Expr| scope.upper_bound(expr, &mut Vec::new()).unwrap().as_constant();
        let greatest = |of: &dyn Fn((i128, i128)) -> i128| case.iterations().into_iter().map(of).max();

        prop_assert_eq!(upper(&linear(case.write)), greatest(&|p| at(case.write, p)));
        let (a, b) = (linear(case.write), linear(case.read));
        let mixed = a.minimum(&b) - a.maximum(&0.into()) * 2 - b.floor_div(&divisor.into()) * 2;
        let value = |p| {
            let (a, b) = (at(case.write, p), at(case.read, p));
            a.min(b) - 2 * a.max(0) - 2 * b.div_euclid(divisor)
        };
        prop_assert!(upper(&mixed) >= greatest(&value));
    }
}
