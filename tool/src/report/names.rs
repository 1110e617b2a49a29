//! The source's names in place of the numbers by which an SDFG's text knows its containers.

use docc_sdfg::{Sdfg, visit};
use std::collections::HashMap;
use std::fmt::Display;

/// By the number's spelling, such as `v12`.
pub struct Names(HashMap<String, String>);

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

impl Names {
    /// Containers that share a name are told apart as `i`, `i.2` and so on.
    pub fn of(sdfg: &Sdfg) -> Names {
        let (mut names, mut uses) = (HashMap::new(), HashMap::<&str, usize>::new());
        let mut shown = visit::read(&sdfg.body);
        shown.extend(sdfg.parameters());
        for id in shown {
            let name = sdfg.containers[id].name.as_str();
            // A name such as `v1` could be taken for another container's number.
            let is_like_a_number =
                name.strip_prefix('v').is_some_and(|rest| rest.parse::<u32>().is_ok());
            if !name.is_empty() && name.chars().all(is_in_word) && !is_like_a_number {
                let count = *uses.entry(name).and_modify(|count| *count += 1).or_insert(1);
                let suffix = if count > 1 { format!(".{count}") } else { String::new() };
                names.insert(id.to_string(), format!("{name}{suffix}"));
            }
        }
        Names(names)
    }

    pub fn spell(&self, item: impl Display) -> String {
        let mut spelled = String::new();
        for piece in item.to_string().split_inclusive(|letter| !is_in_word(letter)) {
            let word = piece.trim_end_matches(|letter| !is_in_word(letter));
            spelled.extend([self.0.get(word).map_or(word, String::as_str), &piece[word.len()..]]);
        }
        spelled
    }
}
