//! Operands as text that `parse` reads back unchanged. Their `Display` is for people, and leaves
//! out a constant's type and a memlet's qualifiers.

use crate::{Constant, Memlet, Operand, Type};

pub fn operand(operand: &Operand) -> String {
    match operand {
        Operand::Memory(edge) => memlet(edge),
        Operand::Constant(constant) => format!("{}:{}", value(constant), constant.ty()),
        other => other.to_string(),
    }
}

fn value(constant: &Constant) -> String {
    match constant {
        Constant::Zero(_) => "zero".into(),
        Constant::Aggregate(_, elements) => {
            format!("<{}>", elements.iter().map(value).collect::<Vec<_>>().join(", "))
        }
        // Only its bits tell one NaN from another.
        Constant::Bits(_, bits) if constant.to_string() == "NaN" => format!("{bits:#x}"),
        other => other.to_string(),
    }
}

pub fn memlet(memlet: &Memlet) -> String {
    let Memlet { base, subset, ty, .. } = memlet;
    let mut text = base.to_string();
    text.extend(subset.dimensions.iter().map(|row| format!("[{} by {}]", row.index, row.stride)));
    let is_whole = ty.bytes().is_some_and(|size| subset.bytes.as_constant() == Some(size.into()));
    text += &match (is_whole, ty) {
        (true, _) => format!("[{}]:{ty}", subset.offset),
        (false, &Type::BYTE) => format!("[{}; {}]", subset.offset, subset.bytes),
        (false, _) => format!("[{}; {}] @type {ty}", subset.offset, subset.bytes),
    };
    let implied = if is_whole { ty.lane().bytes() } else { Some(1) };
    text.extend(
        (implied != Some(memlet.align.into())).then(|| format!(" @align {}", memlet.align)),
    );
    text.extend(memlet.volatile.then_some(" @volatile"));
    text.extend(memlet.ordering.map(|ordering| format!(" @{}", ordering.name())));
    text.extend(memlet.class.map(|class| format!(" @class {}", class.as_u32())));
    text.extend((!memlet.in_bounds).then_some(" @unbounded"));
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Sdfg;
    use crate::parse::{self, items};

    fn declarations() -> Sdfg {
        let mut sdfg = Sdfg::new("f");
        sdfg.add_variable("x", Type::Pointer);
        sdfg.add_variable("i", Type::INDEX);
        sdfg.add_class();
        sdfg
    }

    #[test]
    fn an_operand_is_shown_as_it_is_read() {
        for text in [
            "v1",
            "i32(min(v1, 2*v1) - 1)",
            "-1:i32",
            "true:i1",
            "zero:i64",
            "undefined:ptr",
            "-0.0:f64",
            "-inf:f32",
            "0x7fc00001:f32",
            "0x3c00:f16",
            "<<1, 2>, <0.5, zero>>:packed {i8x2, [f64; 2]}",
            "v0[v1 by 64][8*v1]:f64",
            "v0[0; 8*v1] @align 8",
            "v0[0]:f32x4 @align 16 @volatile @acquirerelease @class 0 @unbounded",
            "v0[0; 16] @type {f64, f64} @align 8",
        ] {
            assert_eq!(operand(&parse::operand(&declarations(), text).unwrap()), text);
        }
    }

    #[test]
    fn a_bad_operand_is_explained() {
        for (text, words) in [
            ("<1, 2>:i32x4", "does not have 2 elements"),
            ("<1, 2>", "needs a type"),
            ("i @volatile", "is no memlet"),
            ("x[0]:i8 @loud", "is no qualifier"),
            ("x[0]:i8 @align 3", "power of two"),
            ("x[0]:i8 @class 1", "is not declared"),
        ] {
            let problem = format!("{:?}", parse::operand(&declarations(), text).unwrap_err());
            assert!(problem.contains(words), "{text}: {problem}");
        }
    }

    #[test]
    fn a_list_is_cut_outside_brackets() {
        let list = "x[min(i, 2)]:i8, <1, 2>:{i8, i8} , i";
        assert_eq!(items(list).collect::<Vec<_>>(), ["x[min(i, 2)]:i8", "<1, 2>:{i8, i8}", "i"]);
        assert_eq!(items(" ").count(), 0);
    }
}
