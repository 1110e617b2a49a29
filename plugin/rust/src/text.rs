//! The text in which a signature crosses the ABI.

use docc_sdfg::{Signature, Type, parse};

pub fn signature(text: &str) -> Option<Signature> {
    let list = |text: &str| {
        let inside = text.strip_prefix('(')?.strip_suffix(')')?;
        match parse::ty(&format!("{{{inside}}}")).ok()? {
            Type::Struct { fields, .. } => Some(fields),
            _ => None,
        }
    };
    let (arguments, results) = text.split_once(" -> ")?;
    Some(Signature { arguments: list(arguments)?, results: list(results)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_signatures() {
        for text in ["() -> ()", "(i32, ptr) -> (f64)", "(f32x2, [i64; 2]) -> ({f64, f64})"] {
            assert_eq!(signature(text).unwrap().to_string(), text);
        }
        assert_eq!(signature(""), None);
    }
}
