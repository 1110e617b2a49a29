//! Checks what needs no SDFG around it: types, constants, payloads and symbols. Each `depth` is
//! the number of levels around the thing that is checked.

use super::error::{Checked, VerifyError, at_most, brief, require};
use crate::limits::{MAX_DEPTH, MAX_OBJECT_BYTES, MAX_SCALARS};
use crate::{Constant, Type};
use serde_json::Value;

/// The back end's own operations can be called, but neither defined nor pointed to.
const INTRINSIC_PREFIX: &str = "llvm.";

pub fn shallow(depth: usize) -> Checked {
    require(depth <= MAX_DEPTH, || VerifyError::TooDeep)
}

/// A type's measures, with every scalar and vector aligned to its size. They saturate.
struct Layout {
    /// An empty aggregate counts as one, since a back end still steps through each.
    scalars: u64,
    bytes: u64,
    align: u64,
}

fn layout(ty: &Type, depth: usize) -> Checked<Layout> {
    shallow(depth)?;
    let bad = |why| VerifyError::BadType(brief(ty), why);
    let pad = |bytes: u64, align| bytes.checked_next_multiple_of(align).unwrap_or(u64::MAX);
    let scalars = match ty {
        Type::Int(1..=128) | Type::Float(_) | Type::Pointer => 1,
        Type::Int(_) => return Err(bad("an integer has 1 to 128 bits")),
        Type::Vector(lane, lanes) => {
            layout(lane, depth + 1)?;
            let is_scalar = matches!(**lane, Type::Int(_) | Type::Float(_) | Type::Pointer);
            require(is_scalar && *lanes > 0, || bad("a vector has one or more scalar lanes"))?;
            u64::from(*lanes)
        }
        Type::Array(item, count) => {
            let item = layout(item, depth + 1)?;
            let scalars = item.scalars.saturating_mul(*count).max(1);
            return Ok(Layout { scalars, bytes: item.bytes.saturating_mul(*count), ..item });
        }
        Type::Struct { fields, packed } => {
            let (mut scalars, mut bytes, mut align) = (0u64, 0, 1);
            for field in fields {
                let field = layout(field, depth + 1)?;
                let own = if *packed { 1 } else { field.align };
                scalars = scalars.saturating_add(field.scalars);
                (bytes, align) = (pad(bytes, own).saturating_add(field.bytes), align.max(own));
            }
            return Ok(Layout { scalars: scalars.max(1), bytes: pad(bytes, align), align });
        }
    };
    let bytes = ty.bytes().expect("it is a scalar or a vector");
    Ok(Layout { scalars, bytes, align: bytes })
}

/// The type of something that is held in registers.
pub fn value_type(ty: &Type, depth: usize) -> Checked {
    let what = || format!("a value of type {}", brief(ty));
    at_most(layout(ty, depth)?.scalars, MAX_SCALARS, "scalars", what)
}

/// The types of values that are passed or returned together.
pub fn value_types<'a>(types: impl IntoIterator<Item = &'a Type>, what: &str) -> Checked {
    let add = |sum: u64, ty| Ok(sum.saturating_add(layout(ty, 0)?.scalars));
    at_most(types.into_iter().try_fold(0, add)?, MAX_SCALARS, "scalars", || what.into())
}

/// The type of something that stays in memory.
pub fn object_type(ty: &Type, depth: usize) -> Checked {
    let Layout { scalars, bytes, .. } = layout(ty, depth)?;
    let what = || format!("an object of type {}", brief(ty));
    at_most(bytes.max(scalars), MAX_OBJECT_BYTES, "bytes", what)
}

/// The constant's own type must have been checked, which bounds the depth.
pub fn constant(constant: &Constant) -> Checked {
    require(fits(constant), || VerifyError::BadConstant(brief(constant.ty())))
}

fn fits(constant: &Constant) -> bool {
    let has_at_most = |pattern: &u128, bits| pattern.checked_shr(bits).unwrap_or(0) == 0;
    match constant {
        Constant::Bits(Type::Int(bits), pattern) => has_at_most(pattern, *bits),
        Constant::Bits(Type::Float(kind), pattern) => has_at_most(pattern, kind.bits()),
        Constant::Bits(..) => false,
        Constant::Zero(_) | Constant::Undefined(_) => true,
        Constant::Aggregate(ty, elements) => {
            let all_are = |wanted: &Type| elements.iter().all(|element| element.ty() == wanted);
            let has_its_shape = match ty {
                Type::Vector(lane, count) => elements.len() == *count as usize && all_are(lane),
                Type::Array(item, count) => elements.len() as u64 == *count && all_are(item),
                Type::Struct { fields, .. } => elements.iter().map(Constant::ty).eq(fields),
                _ => false,
            };
            has_its_shape && elements.iter().all(fits)
        }
    }
}

pub fn payload(value: &Value, depth: usize) -> Checked {
    shallow(depth)?;
    match value {
        Value::Array(items) => items.iter().try_for_each(|item| payload(item, depth + 1)),
        Value::Object(fields) => fields.values().try_for_each(|field| payload(field, depth + 1)),
        _ => Ok(()),
    }
}

pub fn symbol(symbol: &str) -> Checked {
    require(!symbol.is_empty() && !symbol.contains('\0'), || VerifyError::BadSymbol(brief(symbol)))
}

/// A symbol that has an address.
pub fn ordinary_symbol(name: &str) -> Checked {
    symbol(name)?;
    require(!name.starts_with(INTRINSIC_PREFIX), || VerifyError::BadSymbol(brief(name)))
}
