//! Spells out how clang rounds the products of a file's settings, before regions can change that.
//!
//! LLVM rounds a product of two constants before adding to it, and fuses any other. Regions make it
//! learn more of what is in memory in some places, and less in others.

use docc_llvm::{Attribute, AttributeSlot, Builder, Function, Host, Opcode, Rounding, Value};

/// On a call whose product is rounded first. See `llvm/bridge/rounded_products.cpp`.
const ROUNDS_TWICE: &str = "docc-rounds-twice";

/// The calls that were changed, each with the operands that it had.
pub struct Settled(Vec<(Value, Vec<Value>)>);

/// Settles each such product that rounds alike wherever clang inlines it. `may_gain` says whether
/// the file may get a region.
pub fn settle(host: &Host, functions: &[Function], may_gain: impl FnOnce() -> bool) -> Settled {
    let module = host.module();
    let mut fusing = functions.to_vec();
    fusing.retain(|&function| docc_builtins::host_fuses(module, function));
    let (stored, others) = docc_lift::stored_and_other_products(module, &fusing);
    let found =
        if !stored.is_empty() && may_gain() { host.rehearse(&stored, &others) } else { None };
    let mut changed = Vec::new();
    for (call, found) in found.unwrap_or_default() {
        let operands = call.operands();
        match found {
            Rounding::Once => {
                call.set_operand(3, module.intrinsic("fma", &[call.ty()]).value());
            }
            Rounding::Twice => round_product(call),
            Rounding::Unsettled => continue,
        }
        changed.push((call, operands));
    }
    Settled(changed)
}

/// Makes it `(a * b) * 1 + c`. The call stays, so that this can be undone.
fn round_product(call: Value) {
    let builder = Builder::before(call);
    builder.set_location(call.location());
    call.set_operand(0, builder.binary(Opcode::LLVMFMul, call.operand(0), call.operand(1)));
    let one = builder.cast(Opcode::LLVMSIToFP, builder.index(1), call.ty());
    call.set_operand(1, one);
    call.add_call_attribute(AttributeSlot::Function, &Attribute::text(ROUNDS_TWICE, ""));
}

impl Settled {
    /// For a file that has gained no region, and so must be as clang left it.
    pub fn undo(self) {
        for (call, operands) in self.0 {
            call.remove_attribute(ROUNDS_TWICE);
            let first = call.operand(0);
            (0..).zip(&operands).for_each(|(at, &operand)| call.set_operand(at, operand));
            if first != operands[0] && !first.is_constant() {
                first.erase();
            }
        }
    }
}
