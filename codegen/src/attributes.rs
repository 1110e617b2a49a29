//! What generated functions take over from their parent, and what they declare of themselves.

use docc_llvm::{
    Access, Attribute, AttributeData, AttributeSlot, Function, Linkage, Metadata, Ty, Value,
};
use docc_opt::{Footprint, Use, Written};
use docc_sdfg::{ContainerId, Effects, Node, Sdfg, Type, visit};

/// Those that say how code is to be compiled, not what this function does.
const INHERITED: &[&str] = &[
    "fn_ret_thunk_extern",
    "mustprogress",
    "nocf_check",
    "noimplicitfloat",
    "noprofile",
    "noredzone",
    "nosanitize_bounds",
    "nosanitize_coverage",
    "null_pointer_is_valid",
    "optsize",
    "safestack",
    "sanitize_address",
    "sanitize_hwaddress",
    "sanitize_memory",
    "sanitize_memtag",
    "sanitize_thread",
    "shadowcallstack",
    "speculative_load_hardening",
    "ssp",
    "sspreq",
    "sspstrong",
    "strictfp",
    "uwtable",
    "vscale_range",
];

/// Prefixes of text attributes that are about the parent alone.
const NOT_INHERITED: &[&str] = &[
    "alloc-",
    "dontcall",
    "function-inline",
    "instrument-function",
    "patchable-",
    "no_caller_saved",
    "warn-stack-size",
];

/// A function of a region. It is never inlined, because its alias scopes hold only within one call.
pub fn add_generated_function(parent: Function, name: &str, signature: Ty) -> Function {
    let function = add_inheriting_function(parent, name, signature);
    function.add_attribute(AttributeSlot::Function, &Attribute::flag("noinline"));
    avoid_slow_gathers(function);
    function
}

/// For a function that is never inlined. LLVM then spends next to no time on it.
pub fn leave_unoptimised(function: Function) {
    function.value().remove_attribute("optsize");
    function.add_attribute(AttributeSlot::Function, &Attribute::flag("optnone"));
}

/// LLVM prices AVX-512's gathers and scatters as Intel's. On AMD's Zen they can take twice as long as
/// scalar accesses, in loops that it vectorises only because a region has made that possible.
fn avoid_slow_gathers(function: Function) {
    let tuned_for = function.text_attribute("tune-cpu").or(function.text_attribute("target-cpu"));
    if tuned_for.is_some_and(|name| name.starts_with("znver"))
        && let Some(features) = function.text_attribute("target-features")
    {
        let features = format!("{features},+prefer-no-gather,+prefer-no-scatter");
        function
            .add_attribute(AttributeSlot::Function, &Attribute::text("target-features", &features));
    }
}

/// A new internal function that is compiled as `parent` is.
pub fn add_inheriting_function(parent: Function, name: &str, signature: Ty) -> Function {
    let function = parent.module().add_function(name, signature);
    function.value().set_linkage(Linkage::LLVMInternalLinkage);
    let inherited =
        parent.attributes(AttributeSlot::Function).into_iter().filter(|attribute| match attribute
            .data
        {
            AttributeData::Text(_) => {
                !NOT_INHERITED.iter().any(|prefix| attribute.name.starts_with(prefix))
            }
            _ => INHERITED.contains(&attribute.name.as_str()),
        });
    for attribute in inherited {
        function.add_attribute(AttributeSlot::Function, &attribute);
    }
    function
}

/// Gives a region's entry the facts that hold for the original loop, which LLVM could not infer
/// through the runtime. Without them, the caller would lose its own.
pub fn declare_effects(entry: Function, sdfg: &Sdfg, passed: &[ContainerId]) {
    let footprint = Footprint::of(sdfg);
    if footprint.effects.is_opaque() {
        return;
    }
    let add = |slot, name| entry.add_attribute(slot, &Attribute::flag(name));
    add(AttributeSlot::Function, "nounwind");
    if footprint.effects != Effects::FloatFlags {
        let access =
            |of: &dyn Fn(Use) -> bool| Access { reads: of(Use::Read), writes: of(Use::Write) };
        let arguments = access(&|kind| footprint.of_arguments(kind));
        let other = access(&|kind| footprint.of_other_memory(kind));
        entry.set_memory_effects(arguments, other, footprint.effects == Effects::Errno);
        ["nofree", "nosync", "norecurse"]
            .into_iter()
            .for_each(|name| add(AttributeSlot::Function, name));
        if !visit::any_node(&sdfg.body, &|node| matches!(node, Node::While { .. })) {
            add(AttributeSlot::Function, "willreturn");
        }
    }
    for (position, &id) in (0..).zip(passed).filter(|(_, id)| *sdfg.ty(**id) == Type::Pointer) {
        if !footprint.through(id, Use::Capture) {
            // Its value is a set of ways to capture, and 0 is none.
            add(AttributeSlot::Argument(position), "captures");
            if !footprint.through(id, Use::Write) {
                add(AttributeSlot::Argument(position), "readonly");
            }
        }
    }
}

/// Tells `llvm/bridge/forwarding.cpp` what LLVM's attributes cannot say of a call of an entry.
pub fn describe_writes(call: Value, written: Written, types: Option<&[Metadata]>) {
    let reach = match written {
        Written::Named => "named",
        Written::PointedTo => "pointed-to",
        Written::Anything => "anything",
    };
    call.add_call_attribute(AttributeSlot::Function, &Attribute::text("docc-writes", reach));
    // On the entry, since LLVM drops a call's metadata when it removes an argument.
    if let Some((entry, types)) =
        call.called_function().zip(types).filter(|_| written != Written::Anything)
    {
        entry.set_metadata("docc.types", entry.module().metadata_node(types));
    }
}
