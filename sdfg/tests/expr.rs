//! Expressions against plain integer arithmetic.

use docc_sdfg::{Condition, ContainerId, Expr};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const VALUES: [i128; 3] = [7, -4, 13];

fn value(expr: &Expr) -> i128 {
    let fixed = expr.substitute_with(&|id| Some(VALUES[id.as_u32() as usize].into()));
    fixed.as_constant().expect("every symbol was replaced")
}

/// An expression, and its value as computed alongside.
fn any_expr() -> impl Strategy<Value = (Expr, i128)> {
    let symbol = (0..3u32).prop_map(|i| (ContainerId::from_u32(i).into(), VALUES[i as usize]));
    let leaf = prop_oneof![symbol, (-9..9i128).prop_map(|n| (n.into(), n))];
    leaf.prop_recursive(3, 12, 2, |inner| {
        (0..6u8, inner.clone(), inner).prop_map(|(op, (a, x), (b, y)): (u8, (Expr, i128), _)| {
            match op {
                0 => (a + b, x + y),
                1 => (a - b, x - y),
                2 => (a * b, x * y),
                3 => (a.minimum(&b), x.min(y)),
                4 => (a.maximum(&b), x.max(y)),
                _ => (a.floor_div(&b), x.div_euclid(y.max(1))),
            }
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_canonical_form_keeps_the_value((expr, expected) in any_expr()) {
        prop_assert_eq!(value(&expr), expected);
    }

    #[test]
    fn division_loses_nothing((a, _) in any_expr(), (b, _) in any_expr()) {
        let (quotient, remainder) = a.divide(&b);
        prop_assert_eq!(quotient * b + remainder, a);
    }

    #[test]
    fn negation_flips_a_condition((a, x) in any_expr(), (b, y) in any_expr()) {
        let condition = Condition::any([Condition::less(&a, &b), Condition::zero(a.clone())]);
        let holds = |condition: Condition| condition.map_exprs(&|e| value(e).into()) == Condition::TRUE;
        prop_assert_eq!(holds(condition.clone()), x < y || x == 0);
        prop_assert_eq!(holds(condition.negate()), !(x < y || x == 0));
    }
}

#[test]
fn equal_polynomials_compare_equal() {
    let [i, n] = [0, 1].map(|index| Expr::symbol(ContainerId::from_u32(index)));
    assert_eq!((&i + 1) * (&n - 2), &n * &i + &n - &i * 2 - 2);
    assert_eq!(((&i + 1) * (&n + 2) + 1).divide(&(&n + 2)), (&i + 1, 1.into()));
}
