//! The end of a unit: its kernels move to a module of their own, whose code the object embeds.

use super::launch::{self, BLOCK, KERNEL, THREAD};
use super::nodes::{BARRIER, SHARED};
use super::vendor::Vendor;
use crate::device::session::define_descriptor;
use docc_llvm::{
    Attribute, AttributeSlot, Backend, Builder, DeviceModule, Function, Linkage, Module, Opcode,
    Ty, TypeKind, Value,
};
use docc_plugin::{Failure, Options, Outcome};

/// Both vendors number their address spaces alike.
pub const GLOBAL_SPACE: u32 = 1;
const SHARED_SPACE: u32 = 3;

/// Marks a function whose `fmuladd` the host would round once.
const FUSES: &str = "docc-fuses";

/// Those that both back ends lower exactly, by the first part of their names.
pub const INTRINSICS: &[&str] = &[
    "abs",
    "bitreverse",
    "bswap",
    "ceil",
    "copysign",
    "ctlz",
    "ctpop",
    "cttz",
    "expect",
    "fabs",
    "floor",
    "fma",
    "fmuladd",
    "fshl",
    "fshr",
    "is",
    "maximum",
    "maxnum",
    "memcpy",
    "memmove",
    "memset",
    "minimum",
    "minnum",
    "nearbyint",
    "rint",
    "round",
    "roundeven",
    "sadd",
    "scmp",
    "smax",
    "smin",
    "smul",
    "sqrt",
    "ssub",
    "trunc",
    "uadd",
    "ucmp",
    "umax",
    "umin",
    "umul",
    "usub",
];

/// Defines the unit's `struct docc_device_module`, with no code if that cannot be made.
pub fn embed(vendor: &dyn Vendor, options: &Options, host: Module) -> Outcome {
    define_descriptor(vendor.facts().id, host, &[]);
    let codes = compile(vendor, options, host).map_err(Failure::Internal)?;
    define_descriptor(vendor.facts().id, host, &codes);
    Ok(())
}

fn compile(
    vendor: &dyn Vendor,
    options: &Options,
    host: Module,
) -> Result<Vec<(String, Vec<u8>)>, String> {
    let architectures = vendor.architectures(options)?;
    let backend = vendor.backend(architectures.last().expect("there is a default"))?;
    let module = DeviceModule::with(host, &launch::device_functions(host), &backend);
    require_allowed(vendor, &module)?;
    for function in definitions(&module) {
        adapt(vendor, &module, function, crate::device::host_fuses(host, function));
    }
    for constant in module.variables().into_iter().filter(|one| one.is_constant_variable()) {
        module.move_variable(constant, GLOBAL_SPACE);
    }
    module.verify()?;
    // Until here `fmuladd` stays, so that LLVM folds constants into it as it does for the host.
    backend.run_passes(&module, "default<O3>");
    definitions(&module).into_iter().for_each(round_as_the_host);
    let uses_libraries =
        module.functions().iter().any(|function| is_library(vendor, &function.name()));
    let for_one = |architecture: String| {
        let code = vendor.compile(options, &architecture, module.duplicate(), uses_libraries)?;
        Ok((architecture, code))
    };
    architectures.into_iter().map(for_one).collect()
}

/// Inlines the libraries that have been linked in, and drops the rest of them.
pub fn absorb_libraries(module: &DeviceModule, backend: &Backend) {
    let is_kernel =
        |symbol: &Value| symbol.as_function().is_some_and(|one| one.has_attribute(KERNEL));
    for symbol in
        module.symbols().into_iter().filter(|one| !one.is_declaration() && !is_kernel(one))
    {
        if !symbol.name().starts_with("llvm.") {
            symbol.set_linkage(Linkage::LLVMInternalLinkage);
        }
    }
    backend.run_passes(module, "default<O2>");
}

fn definitions(module: &Module) -> Vec<Function> {
    module.functions().into_iter().filter(|function| !function.value().is_declaration()).collect()
}

fn is_library(vendor: &dyn Vendor, symbol: &str) -> bool {
    vendor.facts().library_prefixes.iter().any(|prefix| symbol.starts_with(prefix))
}

/// A back end ends the process on what it cannot lower. The scheduler has refused all that it knows
/// of, and this catches what a dispatcher or a pass has added since.
fn require_allowed(vendor: &dyn Vendor, module: &DeviceModule) -> Result<(), String> {
    fn is_allowed_type(ty: Ty) -> bool {
        use TypeKind::*;
        match ty.kind() {
            LLVMVoidTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind | LLVMPointerTypeKind => true,
            LLVMIntegerTypeKind => ty.int_bits() <= Some(64),
            LLVMVectorTypeKind | LLVMArrayTypeKind => is_allowed_type(ty.element()),
            LLVMStructTypeKind => ty.fields().into_iter().all(is_allowed_type),
            _ => false,
        }
    }
    let is_allowed_symbol = |name: &str| match name.strip_prefix("llvm.") {
        Some(intrinsic) => {
            intrinsic.split('.').next().is_some_and(|stem| INTRINSICS.contains(&stem))
        }
        None => {
            [BLOCK, THREAD, BARRIER, SHARED, "printf"].contains(&name) || is_library(vendor, name)
        }
    };
    let mut imports = module.symbols().into_iter().filter(|symbol| symbol.is_declaration());
    if let Some(import) = imports.find(|symbol| !is_allowed_symbol(&symbol.name())) {
        return Err(format!("a kernel refers to `{}`", import.name()));
    }
    for instruction in definitions(module).into_iter().flat_map(Function::instructions) {
        use Opcode::*;
        let opcode = instruction.opcode();
        if matches!(
            opcode,
            Some(LLVMFRem | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence | LLVMInvoke)
        ) || instruction.is_call() && instruction.called_function().is_none()
            || !is_allowed_type(instruction.ty())
        {
            return Err(format!("a kernel has {opcode:?} of type {}", instruction.ty()));
        }
    }
    Ok(())
}

/// Swaps the host's attributes and placeholders for the device's.
fn adapt(vendor: &dyn Vendor, module: &DeviceModule, function: Function, fuses: bool) {
    let threads = function.text_attribute(KERNEL);
    function.clear_attributes();
    let mut attributes = vec![Attribute::flag("convergent"), Attribute::flag("nounwind")];
    match threads {
        Some(threads) => {
            function.value().set_linkage(Linkage::LLVMExternalLinkage);
            function.set_calling_convention(vendor.facts().kernel_convention);
            attributes.extend([Attribute::text(KERNEL, &threads), vendor.block_size(&threads)]);
        }
        None => attributes.push(Attribute::flag("alwaysinline")),
    }
    attributes.extend(fuses.then(|| Attribute::text(FUSES, "")));
    attributes.iter().for_each(|one| function.add_attribute(AttributeSlot::Function, one));

    for instruction in function.instructions().collect::<Vec<_>>() {
        if instruction.is(Opcode::LLVMAlloca) {
            module.adopt_alloca(instruction);
        } else if let Some(callee) = instruction.called_function() {
            replace_placeholder(vendor, module, instruction, &callee.name());
        }
    }
}

fn replace_placeholder(vendor: &dyn Vendor, module: &DeviceModule, call: Value, callee: &str) {
    let (builder, arguments) = (Builder::before(call), call.call_arguments());
    let number = |intrinsic| {
        let number = builder.call_function(module.intrinsic(intrinsic, &[]), &[]);
        builder.cast(Opcode::LLVMZExt, number, call.ty())
    };
    match callee {
        BLOCK => call.replace_uses_with(number(vendor.facts().block)),
        THREAD => call.replace_uses_with(number(vendor.facts().thread)),
        SHARED => {
            let bytes = arguments[0].constant_bits().expect("its dispatcher gave a constant");
            call.replace_uses_with(module.add_buffer(bytes as u64, SHARED_SPACE));
        }
        BARRIER => vendor.barrier(&builder),
        "printf" => {
            let length = module.store_bytes(arguments[0].contents_type());
            vendor.printf(&builder, arguments[0], length, &arguments[1..]);
            // The scheduler has refused loops that use the count.
            call.replace_uses_with(call.ty().zero());
        }
        _ => return,
    }
    call.erase();
}

/// A device would always fuse `fmuladd`.
fn round_as_the_host(function: Function) {
    let is_fmuladd =
        |call: &Value| call.intrinsic_name().is_some_and(|name| name.starts_with("fmuladd."));
    for call in function.instructions().filter(is_fmuladd).collect::<Vec<_>>() {
        let (builder, inputs) = (Builder::before(call), call.call_arguments());
        call.replace_uses_with(match function.has_attribute(FUSES) {
            true => builder.call_intrinsic("fma", &inputs),
            false => {
                let product = builder.binary(Opcode::LLVMFMul, inputs[0], inputs[1]);
                builder.binary(Opcode::LLVMFAdd, product, inputs[2])
            }
        });
        call.erase();
    }
}
