//! Operands as text that loses nothing. The SDFG's own text is for people, and leaves out
//! a constant's type and a memlet's qualifiers, which must survive being read and given back.

use crate::boundary::Done;
use crate::graph::Graph;
use docc_sdfg::{Constant, Memlet, Operand, Ordering, Type, parse};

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

pub fn operand(graph: &Graph, text: &str) -> Done<Operand> {
    let mut parts = text.split('@').map(str::trim);
    let first = parts.next().unwrap_or_default();
    let mut operand = match first.starts_with('<') {
        true => Operand::Constant(constant(first)?),
        false => parse::operand(&graph.sdfg, first)?,
    };
    for qualifier in parts {
        let Operand::Memory(memlet) = &mut operand else {
            return Err(format!("`{first}` is no memlet, so it takes no `@{qualifier}`").into());
        };
        qualify(graph, memlet, qualifier)?;
    }
    Ok(operand)
}

fn qualify(graph: &Graph, memlet: &mut Memlet, qualifier: &str) -> Done {
    let unknown = || format!("`@{qualifier}` is no qualifier of a memlet");
    let number = |text: &str| text.trim().parse::<u32>().map_err(|_| unknown());
    match qualifier.split_once(' ').unwrap_or((qualifier, "")) {
        ("volatile", "") => memlet.volatile = true,
        ("unbounded", "") => memlet.in_bounds = false,
        ("align", bytes) if number(bytes)?.is_power_of_two() => memlet.align = number(bytes)?,
        ("align", _) => return Err(format!("`@{qualifier}` needs a power of two").into()),
        ("class", class) => memlet.class = Some(graph.class(number(class)?)?),
        ("type", ty) => memlet.ty = parse::ty(ty)?,
        _ => memlet.ordering = Some(Ordering::from_name(qualifier).ok_or_else(unknown)?),
    }
    Ok(())
}

pub fn constant(text: &str) -> Done<Constant> {
    match (text.split_once(':'), text.trim()) {
        (Some((value, ty)), _) => value_of(&parse::ty(ty)?, value.trim()),
        (None, word @ ("true" | "false")) => value_of(&Type::BOOL, word),
        _ => Err(format!("the constant `{text}` needs a type, as in `1:i32`").into()),
    }
}

/// It recurses no deeper than the type does, which the parser has bounded.
fn value_of(ty: &Type, text: &str) -> Done<Constant> {
    let Some(list) = text.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) else {
        return Ok(parse::constant(ty, text)?);
    };
    let given = items(list).count();
    let types: Vec<&Type> = match ty {
        Type::Vector(lane, count) if *count as usize == given => vec![lane; given],
        Type::Array(item, count) if *count == given as u64 => vec![item; given],
        Type::Struct { fields, .. } if fields.len() == given => fields.iter().collect(),
        _ => return Err(format!("a value of type {ty} does not have {given} elements").into()),
    };
    let elements = types.into_iter().zip(items(list)).map(|(ty, item)| value_of(ty, item));
    Ok(Constant::Aggregate(ty.clone(), elements.collect::<Done<_>>()?))
}

pub fn show_operand(operand: &Operand) -> String {
    match operand {
        Operand::Memory(memlet) => show_memlet(memlet),
        Operand::Constant(value) => format!("{}:{}", show_value(value), value.ty()),
        other => other.to_string(),
    }
}

fn show_value(value: &Constant) -> String {
    match value {
        Constant::Zero(_) => "zero".into(),
        Constant::Aggregate(_, elements) => {
            format!("<{}>", elements.iter().map(show_value).collect::<Vec<_>>().join(", "))
        }
        // Only its bits tell one NaN from another.
        Constant::Bits(_, bits) if value.to_string() == "NaN" => format!("{bits:#x}"),
        other => other.to_string(),
    }
}

pub fn show_memlet(memlet: &Memlet) -> String {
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

    fn graph() -> Graph {
        let mut graph = Graph::new(1);
        graph.sdfg.add_variable("x", Type::Pointer);
        graph.sdfg.add_variable("i", Type::INDEX);
        graph.add_class();
        graph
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
            assert_eq!(show_operand(&operand(&graph(), text).unwrap()), text);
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
            let problem = format!("{:?}", operand(&graph(), text).unwrap_err());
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
