//! C text with choices in it, which may nest.
//!
//! `«a¦b¦c»` is any of the three. `«a‼b¦c»` is usually `a`, and otherwise one of the near misses.

use std::str::Chars;

use super::dice::Dice;

const MISS_PERCENT: i64 = 18;

pub fn spell(dice: &Dice, pattern: &str) -> String {
    choose(dice, MISS_PERCENT, &mut pattern.chars())
}

/// The same, with no near miss.
pub fn spell_usual(dice: &Dice, pattern: &str) -> String {
    choose(dice, 0, &mut pattern.chars())
}

/// Reads up to the end of the choice that `rest` is in.
fn choose(dice: &Dice, miss_percent: i64, rest: &mut Chars) -> String {
    let (mut options, mut option, mut usual) = (Vec::new(), String::new(), None);
    while let Some(next) = rest.next() {
        match next {
            '«' => option += &choose(dice, miss_percent, rest),
            '»' => break,
            '¦' | '‼' => {
                options.push(std::mem::take(&mut option));
                usual = usual.or((next == '‼').then_some(options.len()));
            }
            _ => option.push(next),
        }
    }
    options.push(option);
    let (usual, misses) = options.split_at(usual.unwrap_or(options.len()));
    dice.pick(if !misses.is_empty() && dice.percent(miss_percent) { misses } else { usual })
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

pub fn mentions(code: &str, name: &str) -> bool {
    code.split(|letter| !is_in_name(letter)).any(|word| word == name)
}

pub fn renamed(code: &str, old: &str, new: &str) -> String {
    let rename = |piece: &str| match piece.strip_prefix(old) {
        Some(rest) if !rest.starts_with(is_in_name) => format!("{new}{rest}"),
        _ => piece.into(),
    };
    code.split_inclusive(|letter| !is_in_name(letter)).map(rename).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn every_spelling_comes_up_and_near_misses_seldom() {
        let all: Vec<_> = (0..400).map(|seed| spell(&Dice::new(seed), "<«a«1¦»¦b‼c»>")).collect();
        let distinct: BTreeSet<_> = all.iter().map(String::as_str).collect();
        assert_eq!(distinct, ["<a1>", "<a>", "<b>", "<c>"].into());
        assert!(all.iter().filter(|one| *one == "<c>").count() < 100);
    }

    #[test]
    fn only_whole_names_count() {
        assert_eq!(renamed("x[next] + x2 * x", "x", "from"), "from[next] + x2 * from");
        assert!(mentions("a[n]", "n") && !mentions("next", "n"));
    }
}
