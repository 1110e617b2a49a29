//! The names of tasklets and atomics.

use crate::boundary::Done;
use docc_sdfg::{
    Atomic, BinaryOp, CastOp, FloatPredicate, IntPredicate, MathFn, Ordering, Tasklet,
};
use std::str::FromStr;

/// Those that take no numbers.
fn plain_tasklets() -> impl Iterator<Item = Tasklet> {
    use Tasklet::*;
    [Copy, FNeg, Select, Freeze, Broadcast, ExtractLane, InsertLane]
        .into_iter()
        .chain(BinaryOp::ALL.iter().copied().map(Binary))
        .chain(IntPredicate::ALL.iter().copied().map(Compare))
        .chain(FloatPredicate::ALL.iter().copied().map(CompareFloat))
        .chain(CastOp::ALL.iter().copied().map(Cast))
        .chain(MathFn::ALL.iter().copied().map(Math))
}

fn number<T: FromStr>(word: &str) -> Done<T> {
    word.parse().map_err(|_| format!("`{word}` is no number that the tasklet takes").into())
}

pub fn tasklet(text: &str) -> Done<Tasklet> {
    let lane = |word: &&str| (*word != "_").then(|| number(word)).transpose();
    Ok(match text.split_whitespace().collect::<Vec<_>>().as_slice() {
        ["offset", constant, scales @ ..] => Tasklet::Offset {
            scales: scales.iter().map(|scale| number(scale)).collect::<Done<_>>()?,
            constant: number(constant)?,
        },
        ["shuffle", lanes @ ..] => Tasklet::Shuffle(lanes.iter().map(lane).collect::<Done<_>>()?),
        ["extractfield", index] => Tasklet::ExtractField(number(index)?),
        ["insertfield", index] => Tasklet::InsertField(number(index)?),
        _ => plain_tasklets()
            .find(|tasklet| show_tasklet(tasklet) == text.trim())
            .ok_or_else(|| format!("`{text}` is no tasklet"))?,
    })
}

pub fn show_tasklet(tasklet: &Tasklet) -> String {
    match tasklet {
        // The cast has the name `trunc`.
        Tasklet::Math(MathFn::Trunc) => "ftrunc".into(),
        Tasklet::Offset { scales, constant } => {
            scales.iter().fold(format!("offset {constant}"), |all, scale| format!("{all} {scale}"))
        }
        Tasklet::Shuffle(lanes) => lanes.iter().fold("shuffle".into(), |all, lane| match lane {
            Some(lane) => format!("{all} {lane}"),
            None => all + " _",
        }),
        Tasklet::ExtractField(index) => format!("extractfield {index}"),
        Tasklet::InsertField(index) => format!("insertfield {index}"),
        other => other.to_string(),
    }
}

pub fn atomic(text: &str) -> Done<Atomic> {
    let ordering = |word| Ordering::from_name(word).ok_or(format!("`{word}` is no ordering"));
    Ok(match text.split_whitespace().collect::<Vec<_>>().as_slice() {
        ["fence", word] => Atomic::Fence(ordering(word)?),
        ["compare_exchange", word, rest @ ..] if matches!(rest, [] | ["weak"]) => {
            Atomic::CompareExchange { on_failure: ordering(word)?, weak: !rest.is_empty() }
        }
        ["fence" | "compare_exchange"] => return Err(format!("`{text}` needs an ordering").into()),
        [operator] => Atomic::Update((*operator).into()),
        _ => return Err(format!("`{text}` is no atomic operation").into()),
    })
}

pub fn show_atomic(atomic: &Atomic) -> String {
    match atomic {
        Atomic::Update(operator) => operator.clone(),
        Atomic::CompareExchange { on_failure, weak } => {
            format!("compare_exchange {}{}", on_failure.name(), if *weak { " weak" } else { "" })
        }
        Atomic::Fence(ordering) => format!("fence {}", ordering.name()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_plain_tasklet_has_a_name_of_its_own_in_both_headers() {
        let words = |header: &str| -> Vec<String> {
            header.split([' ', ',', '\n', '(', ')']).map(str::to_lowercase).collect()
        };
        let c = words(include_str!("../../include/docc/sdfg.h"));
        let cpp = words(include_str!("../../include/sdfg/data_flow/tasklet.h"));
        for one in plain_tasklets() {
            let name = show_tasklet(&one);
            assert_eq!(tasklet(&name).unwrap(), one);
            assert!(c.contains(&name) && cpp.contains(&name), "a header lacks `{name}`");
        }
    }

    #[test]
    fn numbers_and_orderings_are_shown_as_they_are_read() {
        for text in ["offset -16 8 4", "shuffle 3 _ 0", "extractfield 1", "insertfield 0"] {
            assert_eq!(show_tasklet(&tasklet(text).unwrap()), text);
        }
        for text in ["add", "fence acquire", "compare_exchange relaxed weak"] {
            assert_eq!(show_atomic(&atomic(text).unwrap()), text);
        }
        assert!(tasklet("extractfield -1").is_err() && atomic("fence").is_err());
    }
}
