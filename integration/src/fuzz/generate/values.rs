//! Expressions on data, and the operators that combine them without undefined behaviour.
//!
//! An integer carries a bound on its magnitude. Signed arithmetic stays signed where that bound
//! shows that it cannot overflow, or under `-fwrapv`; otherwise it is done unsigned.

use std::fmt;

use super::arrays::Place;
use super::index::Index;
use super::kernel::Kernel;
use super::types::Ty;

#[derive(Clone)]
pub struct Value {
    text: String,
    compound: bool,
    pub ty: Ty,
    /// An integer's magnitude is at most two to this power.
    pub bits: u32,
}

impl Value {
    /// Any value of `ty`. `text` must need no parentheses as an operand.
    pub fn atom(text: impl Into<String>, ty: Ty) -> Self {
        let bits = ty.bits() - u32::from(!ty.is_unsigned());
        Self { text: text.into(), compound: false, ty, bits }
    }

    pub fn compound(text: String, ty: Ty) -> Self {
        Self { compound: true, ..Self::atom(text, ty) }
    }

    pub fn integer(value: i64) -> Self {
        Self::atom(value.to_string(), Ty::I32).within(bits_of(value))
    }

    pub fn within(self, bits: u32) -> Self {
        Self { bits: bits.min(self.bits), ..self }
    }

    pub fn operand(&self) -> String {
        if self.compound { format!("({})", self.text) } else { self.text.clone() }
    }

    /// The bound on the magnitude once converted to `ty`, where a negative number may turn huge.
    fn bits_as(&self, ty: Ty) -> u32 {
        if ty.is_unsigned() && !self.ty.is_unsigned() { ty.bits() } else { self.bits }
    }

    /// Not from floating point to an integer, which may be undefined.
    pub fn cast(&self, ty: Ty) -> Self {
        if ty == self.ty {
            return self.clone();
        }
        Self::atom(format!("({ty}){}", self.operand()), ty).within(self.bits_as(ty))
    }

    /// The operator as it is, on operands for which it is defined.
    pub fn infix(&self, op: &str, other: &Self) -> Self {
        let text = format!("{} {op} {}", self.operand(), other.operand());
        Self::compound(text, self.ty.common(other.ty))
    }

    /// An integer cut down to `bits`, which is less than 31.
    pub fn masked(&self, bits: u32) -> Self {
        self.infix("&", &Self::integer((1 << bits) - 1)).within(bits)
    }

    pub fn select(condition: &str, yes: &Self, no: &Self) -> Self {
        let ty = yes.ty.common(no.ty);
        let text = format!("{condition} ? {} : {}", yes.operand(), no.operand());
        Self::compound(text, ty).within(yes.bits_as(ty).max(no.bits_as(ty)))
    }

    /// `self` if it compares as `op` says with `other`, else `other`.
    pub fn extreme(&self, op: &str, other: &Self) -> Self {
        Self::select(&self.infix(op, other).text, self, other)
    }

    /// A value of the same kind as `ty`, integer or floating point.
    pub fn in_kind(&self, ty: Ty) -> Self {
        match (self.ty.is_float(), ty.is_float()) {
            (true, false) => Self::atom(format!("quantise({self})"), Ty::I32).within(26),
            // A huge term would absorb the others, and hide a change in their order.
            (false, true) if self.bits > 10 => self.masked(3).cast(ty),
            (false, true) => self.cast(ty),
            _ => self.clone(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl From<&Place> for Value {
    fn from(place: &Place) -> Self {
        Self::atom(&place.text, place.ty)
    }
}

impl From<&Index> for Value {
    fn from(index: &Index) -> Self {
        let span = index.hull();
        Self::atom(index.operand(), index.ty).within(bits_of(span.low).max(bits_of(span.high)))
    }
}

/// The least power of two above the magnitude of `value`.
pub fn bits_of(value: i64) -> u32 {
    i64::BITS - value.abs().leading_zeros()
}

impl Kernel<'_> {
    /// `a op b` for one of `+ - * & | ^`, on two integers or two floating-point values.
    pub fn arithmetic(&self, a: &Value, op: &str, b: &Value) -> Value {
        let ty = a.ty.common(b.ty);
        let bits = match op {
            "*" => a.bits + b.bits,
            _ => a.bits.max(b.bits) + 1,
        };
        if ty.is_float() || ty.is_unsigned() {
            a.infix(op, b)
        } else if bits < ty.bits() - 1 || self.dialect.wrapv || "&|^".contains(op) {
            a.infix(op, b).within(bits)
        } else {
            let unsigned = ty.unsigned();
            a.cast(unsigned).infix(op, &b.cast(unsigned))
        }
    }

    pub fn assign(&mut self, place: &Place, value: &Value) {
        self.line(format!("{} = {};", place.text, value.in_kind(place.ty)));
    }

    /// `place op= value`, spelt out where it has to go through unsigned arithmetic.
    pub fn update(&mut self, place: &Place, op: &str, value: &Value) {
        let (old, value) = (Value::from(place), value.in_kind(place.ty));
        let new = self.arithmetic(&old, op, &value);
        if new.ty == old.ty.common(value.ty) && self.dice.percent(75) {
            self.line(format!("{} {op}= {value};", place.text));
        } else {
            self.assign(place, &new);
        }
    }

    /// Adds to a signed sum that starts small, cutting the term so that `count` of them fit.
    pub fn tally(&mut self, place: &Place, term: &Value, count: i64) {
        let room = (place.ty.bits() - 3).saturating_sub(bits_of(count));
        let mut term = term.in_kind(place.ty);
        if term.bits > room {
            term = term.masked(room.min(30));
        }
        self.line(format!("{} += {term};", place.text));
    }
}
