//! Mends what NVIDIA's assembler gets wrong in LLVM's PTX.
//!
//! A store that is narrower than its register should take the low bits. If a floating-point
//! instruction wrote that register, `ptxas` 12.9 and 13.0 convert the number to an integer instead.
//! That hits a `double` in a packed struct, say. An explicit `cvt` does take the low bits.

use std::borrow::Cow;

/// Makes every store's registers as narrow as PTX allows.
pub fn narrow_stored_registers(ptx: &str) -> String {
    ptx.split_inclusive('\n').map(|line| narrowed(line).map_or(line.into(), Cow::Owned)).collect()
}

fn narrowed(line: &str) -> Option<String> {
    let opcode = line.split_whitespace().find(|word| !word.starts_with('@'))?;
    let (_, ty) = opcode.starts_with("st.").then(|| opcode.rsplit_once('.'))??;
    // No register is narrower, and kernels have no floats of that size.
    let bits = ty.strip_prefix(['b', 'u', 's'])?.parse::<u32>().ok()?.max(16);
    let (store, values) = line.split_once("],")?;
    let mut conversions = Vec::new();
    let narrow = |piece: &str| {
        let register = piece.trim_matches([' ', ',', '{', '}', ';', '\n']);
        let Some(wide) = register_bits(register).filter(|&wide| wide > bits) else {
            return piece.to_owned();
        };
        let low = format!("%low{}", conversions.len());
        conversions.push(format!(".reg .b{bits} {low}; cvt.u{bits}.u{wide} {low}, {register};"));
        piece.replace(register, &low)
    };
    let values: String = values.split_inclusive(',').map(narrow).collect();
    (!conversions.is_empty())
        .then(|| format!("\t{{ {}{store}],{} }}\n", conversions.join(" "), values.trim_end()))
}

/// LLVM names a register by its size.
fn register_bits(operand: &str) -> Option<u32> {
    match operand.trim_end_matches(|digit: char| digit.is_ascii_digit()) {
        "%r" => Some(32),
        "%rd" => Some(64),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_stores_from_wider_registers_change() {
        let kept = "\tst.global.b8 \t[%rd1], %rs2;\n\tst.b32 \t[%rd1], %r2;\n\tst.b8 \t[%rd1], 7;\n\
                    \tld.b8 \t%rd2, [%rd1];\n\tst.v2.b64 \t[%rd1+8], {%rd2, %rd3};\n}";
        assert_eq!(narrow_stored_registers(kept), kept);
        assert_eq!(
            narrow_stored_registers("\tst.b8 \t[%rd1+-1], %r2;\n"),
            "\t{ .reg .b16 %low0; cvt.u16.u32 %low0, %r2;\tst.b8 \t[%rd1+-1], %low0; }\n"
        );
        assert_eq!(
            narrow_stored_registers("\t@%p1 st.v2.b32 [%rd1], {%rd1, %rd12};\n"),
            "\t{ .reg .b32 %low0; cvt.u32.u64 %low0, %rd1; .reg .b32 %low1; cvt.u32.u64 %low1, %rd12;\
             \t@%p1 st.v2.b32 [%rd1], {%low0, %low1}; }\n"
        );
    }
}
