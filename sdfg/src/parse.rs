//! Reads the text form of types, expressions, conditions and operands, in which plugins write them.
//!
//! A container is named by its number, as `v3`, or by its name if no other has that name.

use crate::limits::MAX_EXPR_SIZE;
use crate::{
    AliasClass, Condition, Constant, ContainerId, Dimension, Escaped, Expr, FloatKind, Memlet,
    Operand, Ordering, Place, Sdfg, Subset, Type,
};

const MAX_BYTES: usize = 1 << 16;
const MAX_NESTING: usize = 64;
/// A short text can ask for much arithmetic. A step makes one term or atom, or compares two tests.
const MAX_STEPS: usize = 1 << 18;
const TOO_COMPLEX: &str = "it is too complex";

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("cannot read `{}`: {}", Escaped(.text), Escaped(.problem))]
pub struct ParseError {
    text: String,
    problem: String,
}

/// Such as `i32`, `f64`, `ptr`, `f32x8`, `[i8; 16]` or `{f64, f64}`.
pub fn ty(text: &str) -> Result<Type, ParseError> {
    whole(&Sdfg::default(), text, Parser::ty)
}

/// Such as `min(n - 1, 2*div(m, 8))`.
pub fn expr(sdfg: &Sdfg, text: &str) -> Result<Expr, ParseError> {
    whole(sdfg, text, Parser::sum)
}

/// Such as `i < n and not (flag or j == 0)`.
pub fn condition(sdfg: &Sdfg, text: &str) -> Result<Condition, ParseError> {
    whole(sdfg, text, Parser::disjunction)
}

/// A container; a memlet, `x[8*i]:f64 @volatile`, `x[i by 8*n][8*j]:f64` or `x[offset; bytes]`; a
/// constant; or an expression at some width, `i32(n - 1)`.
pub fn operand(sdfg: &Sdfg, text: &str) -> Result<Operand, ParseError> {
    whole(sdfg, text, Parser::operand)
}

/// A container or a memlet.
pub fn place(sdfg: &Sdfg, text: &str) -> Result<Place, ParseError> {
    whole(sdfg, text, |parser| match parser.operand()? {
        Operand::Scalar(id) => Ok(Place::Scalar(id)),
        Operand::Memory(memlet) => Ok(Place::Memory(memlet)),
        _ => Err("only a variable or a memlet can be written".into()),
    })
}

/// Such as `0.5:f64`, `zero:ptr`, `<1, 2>:i32x2` or `true`. A table's may be of any length.
pub fn typed_constant(text: &str) -> Result<Constant, ParseError> {
    match (text.split_once(':'), text.trim()) {
        (Some((value, of)), _) => constant(&ty(of)?, value),
        (None, word @ ("true" | "false")) => constant(&Type::BOOL, word),
        _ => Err(error(text, "a constant needs a type, as in `1:i32`".into())),
    }
}

/// The items of a list, which is cut at the commas that no bracket encloses.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    let (mut depth, is_empty) = (0i64, list.trim().is_empty());
    let is_cut = move |character| {
        match character {
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0
    };
    list.split(is_cut).map(str::trim).filter(move |_| !is_empty)
}

/// It recurses no deeper than the type does.
fn aggregate(ty: &Type, list: &str) -> Result<Constant, ParseError> {
    let given = items(list).count();
    let types: Vec<&Type> = match ty {
        Type::Vector(lane, count) if *count as usize == given => vec![lane; given],
        Type::Array(item, count) if *count == given as u64 => vec![item; given],
        Type::Struct { fields, .. } if fields.len() == given => fields.iter().collect(),
        _ => {
            return Err(error(
                list,
                format!("a value of type {ty} does not have {given} elements"),
            ));
        }
    };
    let elements = types.into_iter().zip(items(list)).map(|(ty, item)| constant(ty, item));
    Ok(Constant::Aggregate(ty.clone(), elements.collect::<Result<_, _>>()?))
}

/// A number, `true`, `false`, `zero`, `undefined` or `<1, 2>`. `0x` before a floating-point number
/// gives its bits, which is the only way to write one that is neither `f32` nor `f64`.
pub fn constant(ty: &Type, text: &str) -> Result<Constant, ParseError> {
    let failed = || error(text, format!("it is no value of type {ty}"));
    let word = text.trim();
    if let Some(list) = word.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) {
        return aggregate(ty, list);
    }
    let hexadecimal = word.strip_prefix("0x").and_then(|bits| u128::from_str_radix(bits, 16).ok());
    let fits = |pattern: &u128, bits: u32| pattern.checked_shr(bits).unwrap_or(0) == 0;
    let is_meant = |is_infinite: bool| !is_infinite || word.to_lowercase().contains("inf");
    let pattern = match (ty, word) {
        (_, "zero") => return Ok(Constant::Zero(ty.clone())),
        (_, "undefined") => return Ok(Constant::Undefined(ty.clone())),
        (Type::Int(1), "true" | "false") => Some((word == "true").into()),
        (&Type::Int(bits @ 1..=128), _) => {
            let unsigned = hexadecimal.or_else(|| word.parse().ok()).filter(|p| fits(p, bits));
            let negative = word.parse::<i128>().ok().filter(|value| value >> (bits - 1) == -1);
            unsigned.or(negative.map(|value| value as u128 & (u128::MAX >> (128 - bits))))
        }
        (Type::Float(kind), _) if hexadecimal.is_some() => {
            hexadecimal.filter(|pattern| fits(pattern, kind.bits()))
        }
        (Type::Float(FloatKind::Single), _) => {
            let number = word.parse().ok().filter(|x: &f32| is_meant(x.is_infinite()));
            number.map(|x| x.to_bits().into())
        }
        (Type::Float(FloatKind::Double), _) => {
            let number = word.parse().ok().filter(|x: &f64| is_meant(x.is_infinite()));
            number.map(|x| x.to_bits().into())
        }
        _ => None,
    };
    pattern.map(|pattern| Constant::Bits(ty.clone(), pattern)).ok_or_else(failed)
}

fn error(text: &str, problem: String) -> ParseError {
    ParseError { text: text.chars().take(200).collect(), problem }
}

fn whole<'a, T>(
    sdfg: &'a Sdfg,
    text: &'a str,
    rule: impl FnOnce(&mut Parser<'a>) -> Parsed<T>,
) -> Result<T, ParseError> {
    if text.len() > MAX_BYTES {
        return Err(error(text, format!("it is longer than {MAX_BYTES} bytes")));
    }
    let mut parser = Parser { sdfg, rest: text, depth: 0, steps: 0 };
    let parsed = rule(&mut parser).and_then(|value| match parser.rest.trim() {
        "" => Ok(value),
        _ => Err(parser.expected("the end")),
    });
    parsed.map_err(|problem| error(text, problem))
}

type Parsed<T> = Result<T, String>;

struct Parser<'a> {
    sdfg: &'a Sdfg,
    rest: &'a str,
    depth: usize,
    steps: usize,
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '.'
}

fn scalar_type(word: &str) -> Option<Type> {
    Some(match word {
        "ptr" => Type::Pointer,
        "f16" => Type::Float(FloatKind::Half),
        "bf16" => Type::Float(FloatKind::BFloat),
        "f32" => Type::Float(FloatKind::Single),
        "f64" => Type::Float(FloatKind::Double),
        "f80" => Type::Float(FloatKind::Extended),
        "f128" => Type::Float(FloatKind::Quad),
        _ => Type::Int(word.strip_prefix('i')?.parse().ok().filter(|b| (1..=128).contains(b))?),
    })
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> String {
        match self.rest.trim_start().chars().take(12).collect::<String>().as_str() {
            "" => format!("expected {what} at the end"),
            next => format!("expected {what} at `{next}`"),
        }
    }

    fn accept(&mut self, token: &str) -> bool {
        let joins = |rest: &&str| token.ends_with(is_in_word) && rest.starts_with(is_in_word);
        let rest = self.rest.trim_start().strip_prefix(token).filter(|rest| !joins(rest));
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn word(&mut self, what: &str) -> Parsed<&'a str> {
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find(|c| !is_in_word(c)).unwrap_or(text.len()));
        if word.is_empty() {
            return Err(self.expected(what));
        }
        self.rest = rest;
        Ok(word)
    }

    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(format!("it is nested more than {MAX_NESTING} levels deep"));
        }
        self.depth += 1;
        let parsed = rule(self);
        self.depth -= 1;
        parsed
    }

    fn spend(&mut self, steps: usize) -> Parsed<()> {
        self.steps += steps;
        if self.steps <= MAX_STEPS { Ok(()) } else { Err(TOO_COMPLEX.into()) }
    }

    /// Passes what the verifier would, which also keeps later arithmetic from overflowing.
    fn bounded(&mut self, expr: Expr) -> Parsed<Expr> {
        self.spend(expr.size())?;
        match (expr.size() <= MAX_EXPR_SIZE, expr.has_word_coefficients()) {
            (true, true) => Ok(expr),
            (true, false) => Err("a number in it does not fit in 64 bits".into()),
            (false, _) => Err(TOO_COMPLEX.into()),
        }
    }

    fn ty(&mut self) -> Parsed<Type> {
        if self.accept("[") {
            let item = self.nested(Self::ty)?;
            self.expect(";")?;
            let count = self.word("a length")?.parse().map_err(|_| "a length must be a number")?;
            return self.expect("]").map(|()| Type::Array(Box::new(item), count));
        }
        let packed = self.accept("packed");
        if self.accept("{") {
            let mut fields = Vec::new();
            while !self.accept("}") {
                if !fields.is_empty() {
                    self.expect(",")?;
                }
                fields.push(self.nested(Self::ty)?);
            }
            return Ok(Type::Struct { fields, packed });
        }
        let word = self.word("a type")?;
        let vector = || {
            let (lane, lanes) = word.split_once('x')?;
            Some(scalar_type(lane)?.vector(lanes.parse().ok().filter(|&lanes| lanes > 0)?))
        };
        let found = scalar_type(word).or_else(vector).filter(|_| !packed);
        found.ok_or_else(|| format!("`{word}` is no type"))
    }

    fn container(&self, word: &str) -> Parsed<ContainerId> {
        let containers = &self.sdfg.containers;
        let number = word.strip_prefix('v').and_then(|digits| digits.parse::<usize>().ok());
        let mut named = containers.iter().filter(|(_, one)| one.name == word).map(|(id, _)| id);
        match (number, named.next(), named.next()) {
            (Some(number), ..) if number < containers.len() => {
                Ok(ContainerId::from_u32(number as u32))
            }
            (None, Some(id), None) => Ok(id),
            (None, Some(_), Some(_)) => Err(format!("several containers are named `{word}`")),
            _ => Err(format!("`{word}` is not declared")),
        }
    }

    fn sum(&mut self) -> Parsed<Expr> {
        let (mut terms, mut sign) = (Vec::new(), 1);
        loop {
            terms.extend_from_slice(self.product(sign)?.terms());
            sign = match () {
                () if self.accept("+") => 1,
                () if self.accept("-") => -1,
                () => return self.bounded(Expr::from_terms(terms)),
            }
        }
    }

    /// The sign goes in first, since the least integer has no positive twin.
    fn product(&mut self, sign: i128) -> Parsed<Expr> {
        let mut product = Expr::constant(sign);
        loop {
            let factor = self.nested(Self::factor)?;
            self.spend(product.size_of_product(&factor))?;
            if product.magnitude().saturating_mul(factor.magnitude()) >= 1 << 126 {
                return Err(TOO_COMPLEX.into());
            }
            product = self.bounded(product * factor)?;
            if !self.accept("*") {
                return Ok(product);
            }
        }
    }

    fn factor(&mut self) -> Parsed<Expr> {
        if self.accept("-") {
            return self.nested(Self::factor).map(|factor| -factor);
        }
        if self.accept("(") {
            let inner = self.sum()?;
            return self.expect(")").map(|()| inner);
        }
        let word = self.word("an expression")?;
        if word.starts_with(|first: char| first.is_ascii_digit()) {
            let number = word.parse::<u64>().map(|number| Expr::constant(number.into()));
            return number.map_err(|_| format!("`{word}` is no integer of 64 bits"));
        }
        if !self.accept("(") {
            return self.container(word).map(Expr::symbol);
        }
        let apply = match word {
            "min" => Expr::minimum,
            "max" => Expr::maximum,
            "div" => Expr::floor_div,
            _ => return Err(format!("`{word}` is not `min`, `max` or `div`")),
        };
        let first = self.sum()?;
        self.expect(",")?;
        let second = self.sum()?;
        self.expect(")")?;
        self.bounded(apply(&first, &second))
    }

    fn list(
        &mut self,
        joiner: &str,
        rule: fn(&mut Self) -> Parsed<Condition>,
        join: fn(Vec<Condition>) -> Condition,
    ) -> Parsed<Condition> {
        let mut parts = vec![rule(self)?];
        while self.accept(joiner) {
            parts.push(rule(self)?);
        }
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let mut tests = 0;
        parts.iter().for_each(|part| part.for_each_leaf(&mut |_| tests += 1));
        self.spend(tests * tests / 2).map(|()| join(parts))
    }

    fn disjunction(&mut self) -> Parsed<Condition> {
        let conjunction = |parser: &mut Self| parser.list("and", Self::test, Condition::all);
        self.list("or", conjunction, Condition::any)
    }

    fn test(&mut self) -> Parsed<Condition> {
        if self.accept("not") {
            return self.nested(Self::test).map(Condition::negate);
        }
        for (word, known) in [("true", Condition::TRUE), ("false", Condition::FALSE)] {
            if self.accept(word) {
                return Ok(known);
            }
        }
        // A parenthesis may open an expression or a condition.
        let start = self.rest;
        let left = match self.sum() {
            Ok(left) => left,
            Err(problem) => {
                self.rest = start;
                self.expect("(").map_err(|_| problem)?;
                let inner = self.nested(Self::disjunction)?;
                return self.expect(")").map(|()| inner);
            }
        };
        let operators = ["==", "!=", "<=", ">=", "<", ">"];
        let Some(operator) = operators.into_iter().find(|operator| self.accept(operator)) else {
            return left.as_symbol().map(Condition::Flag).ok_or(self.expected("a comparison"));
        };
        let difference = left - self.sum()?;
        Ok(match operator {
            "==" => Condition::zero(difference),
            "!=" => Condition::zero(difference).negate(),
            "<=" => Condition::non_negative(-difference),
            ">=" => Condition::non_negative(difference),
            "<" => Condition::non_negative(-difference - 1),
            _ => Condition::non_negative(difference - 1),
        })
    }

    fn operand(&mut self) -> Parsed<Operand> {
        let mut operand = self.unqualified()?;
        while self.accept("@") {
            let Operand::Memory(memlet) = &mut operand else {
                return Err("it is no memlet, so it takes no qualifier".into());
            };
            self.qualify(memlet)?;
        }
        Ok(operand)
    }

    fn qualify(&mut self, memlet: &mut Memlet) -> Parsed<()> {
        match self.word("a qualifier")? {
            "volatile" => memlet.volatile = true,
            "unbounded" => memlet.in_bounds = false,
            "type" => memlet.ty = self.ty()?,
            "align" => {
                let bytes = self.word("an alignment")?.parse::<u32>().ok();
                let bytes = bytes.filter(|bytes| bytes.is_power_of_two());
                memlet.align = bytes.ok_or("`@align` needs a power of two")?;
            }
            "class" => {
                let word = self.word("an alias class")?;
                let number = word.parse().ok().filter(|&number| number < self.sdfg.class_count());
                let missing = || format!("the alias class {word} is not declared");
                memlet.class = Some(AliasClass::from_u32(number.ok_or_else(missing)?));
            }
            other => {
                let unknown = || format!("`@{other}` is no qualifier of a memlet");
                memlet.ordering = Some(Ordering::from_name(other).ok_or_else(unknown)?);
            }
        }
        Ok(())
    }

    fn unqualified(&mut self) -> Parsed<Operand> {
        let literal = |ty: &Type, text| constant(ty, text).map_err(|error| error.problem);
        if let Some((value, rest)) = self.rest.split_once(':').filter(|cut| !cut.0.contains('[')) {
            self.rest = rest;
            return literal(&self.ty()?, value).map(Operand::Constant);
        }
        if self.accept("<") {
            return Err("an aggregate needs a type, as in `<1, 2>:i32x2`".into());
        }
        let word = self.word("an operand")?;
        if matches!(word, "true" | "false") {
            return literal(&Type::BOOL, word).map(Operand::Constant);
        }
        if let Some(Type::Int(bits)) = scalar_type(word)
            && self.accept("(")
        {
            let value = self.sum()?;
            return self.expect(")").map(|()| Operand::Symbolic(value, bits));
        }
        if word.starts_with(|first: char| first.is_ascii_digit()) {
            return Err("a number needs a type, as in `1:i32`".into());
        }
        let id = self.container(word)?;
        if self.accept("[") {
            self.memlet(id).map(Operand::Memory)
        } else {
            Ok(Operand::Scalar(id))
        }
    }

    fn memlet(&mut self, base: ContainerId) -> Parsed<Memlet> {
        let (mut dimensions, mut offset) = (Vec::new(), self.sum()?);
        while self.accept("by") {
            dimensions.push(Dimension { index: offset, stride: self.sum()? });
            self.expect("]")?;
            self.expect("[")?;
            offset = self.sum()?;
        }
        let range = self.accept(";").then(|| self.sum()).transpose()?;
        self.expect("]")?;
        let ty = match range {
            Some(_) => Type::BYTE,
            None => self.expect(":").and_then(|()| self.ty())?,
        };
        ty.bytes().ok_or("a memlet moves a scalar, a vector or a range of bytes")?;
        let plain = Memlet::plain(base, offset, ty);
        let bytes = range.unwrap_or(plain.subset.bytes);
        Ok(Memlet { subset: Subset { dimensions, offset: plain.subset.offset, bytes }, ..plain })
    }
}
