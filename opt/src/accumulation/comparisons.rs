//! The inequalities by which a search takes a candidate.

use docc_sdfg::{FloatPredicate, IntPredicate, MathFn, Tasklet, Type};

/// When a candidate replaces the best so far.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Better,
    NoWorse,
    /// Also if either is a NaN, after which nothing earlier matters. It holds the worst key's bits.
    NoWorseOrNan(u128),
}

/// The same comparison with its operands exchanged.
pub fn mirrored(compare: &Tasklet) -> Option<Tasklet> {
    respelled(compare, |[sign, side, edge]| [sign, other(side, ['l', 'g']), edge])
}

pub fn negated(compare: &Tasklet) -> Option<Tasklet> {
    let is_float = matches!(compare, Tasklet::CompareFloat(_));
    respelled(compare, |[sign, side, edge]| {
        let sign = if is_float { other(sign, ['o', 'u']) } else { sign };
        [sign, other(side, ['l', 'g']), other(edge, ['t', 'e'])]
    })
}

fn other(letter: char, [a, b]: [char; 2]) -> char {
    if letter == a { b } else { a }
}

/// The letters of an inequality's name, such as `olt` or `sge`.
fn letters(compare: &Tasklet) -> Option<[char; 3]> {
    let name = match compare {
        Tasklet::Compare(predicate) => predicate.name(),
        Tasklet::CompareFloat(predicate) => predicate.name(),
        _ => return None,
    };
    let letters: [char; 3] = name.chars().collect::<Vec<_>>().try_into().ok()?;
    ['l', 'g'].contains(&letters[1]).then_some(letters)
}

fn respelled(compare: &Tasklet, change: impl Fn([char; 3]) -> [char; 3]) -> Option<Tasklet> {
    let name: String = change(letters(compare)?).iter().collect();
    match compare {
        Tasklet::Compare(_) => IntPredicate::from_name(&name).map(Tasklet::Compare),
        _ => FloatPredicate::from_name(&name).map(Tasklet::CompareFloat),
    }
}

pub fn extremum(compare: &Tasklet) -> Option<MathFn> {
    let [sign, side, _] = letters(compare).filter(|_| matches!(compare, Tasklet::Compare(_)))?;
    MathFn::from_name(&format!("{sign}{}", if side == 'l' { "min" } else { "max" }))
}

pub fn rule(replaces: &Tasklet, key: &Type) -> Option<Rule> {
    match (letters(replaces)?, key) {
        (['u', side, 'e'], Type::Float(kind)) => {
            let infinity: u128 = match kind.bits() {
                32 => f32::INFINITY.to_bits().into(),
                64 => f64::INFINITY.to_bits().into(),
                _ => return None,
            };
            let sign = if side == 'g' { kind.negative_zero() } else { 0 };
            Some(Rule::NoWorseOrNan(sign | infinity))
        }
        (['u', ..], Type::Float(_)) => None,
        ([.., 't'], Type::Int(_) | Type::Float(_)) => Some(Rule::Better),
        (_, Type::Int(_) | Type::Float(_)) => Some(Rule::NoWorse),
        _ => None,
    }
}
