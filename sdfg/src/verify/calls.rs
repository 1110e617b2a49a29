//! Checks that a call can be made as it is described.

use crate::{Attribute, AttributePosition, AttributeValue, Call, Callee, Escaped, Type};

/// The attributes that hold a type. A back end trusts an attribute's name to say what it holds.
const HOLD_A_TYPE: &[&str] = &["byref", "byval", "elementtype", "inalloca", "preallocated", "sret"];
/// Those that hold ranges, which an `AttributeValue` cannot.
const HOLD_RANGES: &[&str] = &["initializes", "range"];
const HOLD_AN_ALIGNMENT: &[&str] = &["align", "alignstack"];

/// The conventions that C and C++ can ask for. The others are those of kernels, interrupt handlers
/// and other languages, and a back end may stop at a call that has one.
fn is_callable(convention: u32) -> bool {
    matches!(
        convention,
        0 | 8 | 9 | 14..=17 | 20 | 21 | 64..=68 | 70 | 75 | 77..=80 | 92 | 97 | 98 | 110 | 112..=123
    )
}

pub fn check(call: &Call, inputs: &[&Type], output: Option<&Type>) -> Result<(), String> {
    let arguments = match (&call.callee, inputs) {
        (Callee::Symbol(_), _) => inputs,
        (Callee::Indirect, [Type::Pointer, arguments @ ..]) => arguments,
        (Callee::Indirect, _) => return Err("its first input must be a pointer".into()),
    };
    let count = arguments.len() + call.keywords.len();
    if let Some(fixed) = call.fixed_arguments.filter(|&fixed| fixed as usize > count) {
        return Err(format!("{fixed} of its arguments are fixed, but it has {count}"));
    }
    if !is_callable(call.convention) {
        return Err(format!("no call can have the convention {}", call.convention));
    }
    for attribute in &call.attributes {
        let (exists, subject) = match attribute.position {
            AttributePosition::Function => (true, None),
            AttributePosition::Result => (output.is_some(), None),
            AttributePosition::Argument(at) => ((at as usize) < count, arguments.get(at as usize)),
        };
        let flaw = match exists {
            true if is_well_formed(attribute, subject == Some(&&Type::Pointer)) => continue,
            true => "cannot have that value there",
            false => "is on an argument or a result that it does not have",
        };
        return Err(format!("its attribute `{}` {flaw}", Escaped(&attribute.name)));
    }
    Ok(())
}

fn is_well_formed(attribute: &Attribute, is_on_a_pointer: bool) -> bool {
    let is_in = |names: &[&str]| names.contains(&attribute.name.as_str());
    !attribute.name.is_empty()
        && match attribute.value {
            AttributeValue::Text(_) => true,
            AttributeValue::Type(_) => is_in(HOLD_A_TYPE) && is_on_a_pointer,
            AttributeValue::Number(bytes) if is_in(HOLD_AN_ALIGNMENT) => {
                bytes.is_power_of_two() && bytes <= 1 << 32
            }
            AttributeValue::Number(_) => !is_in(HOLD_A_TYPE) && !is_in(HOLD_RANGES),
        }
}
