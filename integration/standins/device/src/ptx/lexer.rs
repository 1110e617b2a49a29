//! Splits PTX into words, strings and single marks. An opcode and its modifiers are one word.

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
}

pub fn tokens(source: &str) -> impl Iterator<Item = Token<'_>> {
    // Debugging directives end with their line, not with a semicolon.
    let is_code = |text: &str| !matches!(text.split_whitespace().next(), Some(".loc" | ".file"));
    (1..).zip(source.lines()).filter(move |(_, text)| is_code(text)).flat_map(|(line, mut rest)| {
        std::iter::from_fn(move || {
            rest = rest.trim_start();
            let length = match rest.chars().next()? {
                '/' if rest.starts_with("//") => return None,
                '"' => rest[1..].find('"').map_or(rest.len(), |end| end + 2),
                first if is_word(first) => rest.find(|next| !is_word(next)).unwrap_or(rest.len()),
                mark => mark.len_utf8(),
            };
            let text;
            (text, rest) = rest.split_at(length);
            Some(Token { text, line })
        })
    })
}

pub fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$' | '%' | '.')
}

/// An integer, or the bits of a float.
pub fn number(word: &str) -> Option<u64> {
    let word = word.trim_end_matches('U');
    match word.get(..2) {
        Some("0x" | "0X" | "0f" | "0F" | "0d" | "0D") => u64::from_str_radix(&word[2..], 16).ok(),
        _ => word.parse().ok(),
    }
}
