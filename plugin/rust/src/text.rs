//! The text in which types and operands cross the ABI. Their `Display` is for people, and leaves
//! out a constant's type, a NaN's bits and a struct's packing.

use docc_sdfg::{Constant, Memlet, Operand, Sdfg, Signature, Subset, Type, parse};

pub fn ty(of: &Type) -> String {
    match of {
        Type::Array(item, count) => format!("[{}; {count}]", ty(item)),
        Type::Struct { fields, packed } => {
            let fields: Vec<String> = fields.iter().map(ty).collect();
            format!("{}{{{}}}", if *packed { "packed " } else { "" }, fields.join(", "))
        }
        other => other.to_string(),
    }
}

/// Text that docc reads as this operand, or as one that only promises less.
pub fn operand(sdfg: &Sdfg, operand: &Operand) -> Result<String, String> {
    let text = match operand {
        Operand::Constant(Constant::Bits(of, bits)) => format!("{bits:#x}:{}", ty(of)),
        Operand::Constant(Constant::Zero(of)) => format!("zero:{}", ty(of)),
        Operand::Constant(Constant::Undefined(of)) => format!("undefined:{}", ty(of)),
        Operand::Constant(aggregate) => {
            return Err(format!("it cannot emit the aggregate {aggregate}"));
        }
        Operand::Memory(memlet) => {
            format!("{}[{}]:{}", memlet.base, memlet.subset.start(), ty(&memlet.ty))
        }
        Operand::Scalar(_) | Operand::Symbolic(..) => operand.to_string(),
    };
    match (operand, parse::operand(sdfg, &text).map_err(|error| error.to_string())?) {
        (Operand::Memory(wanted), Operand::Memory(plain)) if !is_plain(wanted, &plain) => Err(
            format!("it cannot emit `{wanted}`: it is not one ordinary, aligned value in bounds"),
        ),
        _ => Ok(text),
    }
}

fn is_plain(wanted: &Memlet, plain: &Memlet) -> bool {
    let size = |subset: &Subset| subset.bytes.as_constant().unwrap_or(i128::MAX);
    let is_one_value = size(&wanted.subset) <= size(&plain.subset);
    wanted.is_ordinary() && wanted.in_bounds && wanted.align >= plain.align && is_one_value
}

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
    use docc_sdfg::{ContainerId, Dimension, Expr, FloatKind, Ordering, Storage};

    const DOUBLE: Type = Type::Float(FloatKind::Double);

    /// Its names are those of each other's numbers.
    fn declarations() -> (Sdfg, ContainerId, Expr) {
        let mut sdfg = Sdfg::new("f");
        let array = sdfg.add_container("v1", Type::Pointer, Storage::Argument);
        let index = sdfg.add_variable("v0", Type::INDEX);
        (sdfg, array, index.into())
    }

    fn crossed(sdfg: &Sdfg, sent: &Operand) -> Operand {
        parse::operand(sdfg, &operand(sdfg, sent).unwrap()).unwrap()
    }

    #[test]
    fn operands_arrive_unchanged() {
        let (sdfg, array, i) = declarations();
        let packed = Type::Struct { fields: vec![Type::BYTE, DOUBLE], packed: true };
        let constants = [
            Constant::int(1, 1),
            Constant::int(32, -7),
            Constant::int(128, i128::MIN),
            Constant::Bits(DOUBLE, (-0f64).to_bits().into()),
            Constant::Bits(DOUBLE, 0x7ff0_0000_0000_0123),
            Constant::Bits(Type::Float(FloatKind::Extended), FloatKind::Extended.one()),
            Constant::Zero(Type::Pointer),
            Constant::Undefined(Type::Array(Box::new(packed), 3)),
        ];
        let others = [
            array.into(),
            Operand::Symbolic(-(&i * &i).floor_div(&3.into()).minimum(&i) - 1, 32),
            Operand::Memory(Memlet::plain(array, &i * 8 - 16, DOUBLE.vector(4))),
        ];
        for sent in constants.map(Operand::Constant).into_iter().chain(others) {
            assert_eq!(crossed(&sdfg, &sent), sent);
        }
    }

    #[test]
    fn a_memlet_may_lose_promises_but_gains_none() {
        let (mut sdfg, array, i) = declarations();
        let plain = Memlet::plain(array, &i * 80, DOUBLE);
        let dimensions = vec![Dimension { index: i.clone(), stride: 80.into() }];
        let subset = Subset { dimensions, offset: 0.into(), bytes: 8.into() };
        let rich = Memlet { subset, align: 16, class: Some(sdfg.add_class()), ..plain.clone() };
        assert_eq!(crossed(&sdfg, &Operand::Memory(rich)), Operand::Memory(plain.clone()));
        for special in [
            Memlet { align: 1, ..plain.clone() },
            Memlet { volatile: true, ..plain.clone() },
            Memlet { in_bounds: false, ..plain.clone() },
            Memlet { ordering: Some(Ordering::Acquire), ..plain.clone() },
            Memlet { subset: Subset::flat(0.into(), i), ..plain.clone() },
        ] {
            let refusal = operand(&sdfg, &Operand::Memory(special)).unwrap_err();
            assert!(refusal.starts_with("it cannot emit"), "{refusal}");
        }
    }

    #[test]
    fn reads_signatures() {
        for text in ["() -> ()", "(i32, ptr) -> (f64)", "(f32x2, [i64; 2]) -> ({f64, f64})"] {
            assert_eq!(signature(text).unwrap().to_string(), text);
        }
        assert_eq!(signature(""), None);
    }
}
