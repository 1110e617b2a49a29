//! Solves a loop's exit test for the first counter value that fails it.

use docc_sdfg::{Condition, ContainerId, Expr};

#[derive(Default)]
pub struct Solution {
    pub end: Expr,
    /// It is right only if none of these is negative.
    pub non_negative: Vec<Expr>,
    /// What the generated code computes on the way to `end`.
    pub intermediates: Vec<Expr>,
}

/// `stays` holds for as long as the loop goes on.
pub fn solve(stays: &Condition, counter: ContainerId, start: &Expr) -> Option<Solution> {
    let solution = match stays {
        Condition::NonNegative(margin) => {
            let (margin, fall) = falling(margin, counter, start)?;
            Solution {
                end: start + margin.floor_div(&fall) + 1,
                non_negative: vec![&fall - 1],
                intermediates: if fall.as_constant() == Some(1) {
                    vec![]
                } else {
                    vec![margin, fall]
                },
            }
        }
        Condition::Not(inner) => {
            let Condition::Zero(gap) = inner.as_ref() else { return None };
            let (gap, fall) =
                falling(gap, counter, start).or_else(|| falling(&-gap, counter, start))?;
            let count = gap.floor_div(&fall);
            // The counter must land on its bound, not pass it or start beyond it.
            let non_negative = vec![&fall - 1, count.clone(), &count * &fall - &gap];
            Solution { end: start + count, non_negative, intermediates: vec![gap, fall] }
        }
        Condition::All(parts) => {
            let mut solutions = parts.iter().map(|part| solve(part, counter, start));
            let first = solutions.next()??;
            solutions.try_fold(first, |mut all, next| {
                let next = next?;
                all.intermediates.extend([all.end.clone(), next.end.clone()]);
                all.intermediates.extend(next.intermediates);
                all.non_negative.extend(next.non_negative);
                all.end = all.end.minimum(&next.end);
                Some(all)
            })?
        }
        _ => return None,
    };
    solution.end.is_small().then_some(solution)
}

/// The expression's first value, and how much less each next one is.
fn falling(expr: &Expr, counter: ContainerId, start: &Expr) -> Option<(Expr, Expr)> {
    let fall = -expr.slope(counter)?;
    let first = expr.substitute(counter, start);
    (fall.leading_term()?.1 > 0 && first.is_small()).then_some((first, fall))
}
