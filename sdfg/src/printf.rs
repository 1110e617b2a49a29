//! The `printf` library node: a constant format, and scalar numbers for it to convert. It says
//! nothing of how a target prints. Its optional output is what C's `printf` returns.

use crate::{Effects, FloatKind, LibraryNode, Operation, OperationKind, Place, Sdfg, Type};

pub const CODE: &str = "printf";

/// What a format takes one argument as. A narrower argument is widened to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conversion {
    Signed { bits: u32 },
    Unsigned { bits: u32 },
    Double,
    LongDouble,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PrintfError {
    #[error(r#"its payload must be {{"format": TEXT}}, with no NUL in the text"#)]
    BadPayload,
    #[error("`{0}` is no conversion of an integer or a floating-point number")]
    BadConversion(String),
    #[error("its format takes {wanted} arguments, but it has {given}")]
    WrongCount { wanted: usize, given: usize },
    #[error("argument {position} is {ty}, which `{specifier}` does not take")]
    WrongType { position: usize, ty: Type, specifier: String },
    #[error("its effects must be `Output`")]
    WrongEffects,
    #[error("its output must be a variable of type i32")]
    WrongOutput,
}

pub fn node(format: &str) -> LibraryNode {
    let payload = serde_json::json!({ "format": format });
    LibraryNode { code: CODE.into(), payload, effects: Effects::Output }
}

/// Checks a node against its format. Returns that, and how it takes each input.
pub fn check<'a>(
    sdfg: &Sdfg,
    operation: &'a Operation,
) -> Result<(&'a str, Vec<Conversion>), PrintfError> {
    let OperationKind::Library(node) = &operation.kind else { return Err(PrintfError::BadPayload) };
    let fields = node.payload.as_object().filter(|fields| fields.len() == 1);
    let format = fields.and_then(|fields| fields.get("format")?.as_str());
    let format = format.filter(|text| !text.contains('\0')).ok_or(PrintfError::BadPayload)?;
    if node.effects != Effects::Output {
        return Err(PrintfError::WrongEffects);
    }
    match &operation.output {
        Some(Place::Scalar(id)) if *sdfg.ty(*id) == Type::Int(32) => {}
        Some(_) => return Err(PrintfError::WrongOutput),
        None => {}
    }
    let wanted = conversions(format)?;
    if wanted.len() != operation.inputs.len() {
        return Err(PrintfError::WrongCount {
            wanted: wanted.len(),
            given: operation.inputs.len(),
        });
    }
    for (position, (input, &(specifier, conversion))) in
        (1..).zip(operation.inputs.iter().zip(&wanted))
    {
        let ty = sdfg.operand_type(input);
        if !conversion.takes(&ty) {
            return Err(PrintfError::WrongType { position, ty, specifier: specifier.into() });
        }
    }
    Ok((format, wanted.into_iter().map(|(_, conversion)| conversion).collect()))
}

impl Conversion {
    fn takes(self, ty: &Type) -> bool {
        match (self, ty) {
            (Self::Signed { bits } | Self::Unsigned { bits }, Type::Int(own)) => {
                *own == bits || bits == 32 && *own < bits
            }
            (Self::Double, Type::Float(kind)) => kind.bits() <= FloatKind::Double.bits(),
            (Self::LongDouble, Type::Float(kind)) => kind.bits() > FloatKind::Double.bits(),
            _ => false,
        }
    }
}

/// Those of a valid format, such as `%5d`.
pub fn specifiers(format: &str) -> Vec<&str> {
    conversions(format).unwrap_or_default().into_iter().map(|(specifier, _)| specifier).collect()
}

/// One entry for each argument, with the specifier that takes it.
fn conversions(format: &str) -> Result<Vec<(&str, Conversion)>, PrintfError> {
    let (mut found, mut rest) = (Vec::new(), format);
    while let Some(start) = rest.find('%') {
        let whole = &rest[start..];
        if let Some(after) = whole.strip_prefix("%%") {
            rest = after;
            continue;
        }
        rest = skip_number(whole[1..].trim_start_matches(['-', '+', ' ', '#', '0']));
        rest = rest.strip_prefix('.').map_or(rest, skip_number);
        let after_length = rest.trim_start_matches(['h', 'l', 'j', 'z', 't', 'L']);
        let length = &rest[..rest.len() - after_length.len()];
        let mut characters = after_length.chars();
        let letter = characters.next();
        rest = characters.as_str();
        let specifier = &whole[..whole.len() - rest.len()];
        let conversion = letter.and_then(|letter| conversion(length, letter));
        let conversion = conversion.ok_or_else(|| PrintfError::BadConversion(specifier.into()))?;
        let stars = specifier.matches('*').count();
        found.extend(vec![(specifier, Conversion::Signed { bits: 32 }); stars]);
        found.push((specifier, conversion));
    }
    Ok(found)
}

/// Skips a width or a precision.
fn skip_number(text: &str) -> &str {
    text.strip_prefix('*').unwrap_or(text.trim_start_matches(|digit: char| digit.is_ascii_digit()))
}

fn conversion(length: &str, letter: char) -> Option<Conversion> {
    let bits = match length {
        "" | "h" | "hh" => Some(32),
        "l" | "ll" | "j" | "z" | "t" => Some(64),
        _ => None,
    };
    match (letter.to_ascii_lowercase(), length) {
        ('d' | 'i', _) if letter.is_lowercase() => Some(Conversion::Signed { bits: bits? }),
        ('o' | 'u', _) | ('c', "") if letter.is_uppercase() => None,
        ('o' | 'u' | 'x', _) | ('c', "") => Some(Conversion::Unsigned { bits: bits? }),
        ('a' | 'e' | 'f' | 'g', "" | "l") => Some(Conversion::Double),
        ('a' | 'e' | 'f' | 'g', "L") => Some(Conversion::LongDouble),
        _ => None,
    }
}
