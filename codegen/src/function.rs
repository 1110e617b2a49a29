//! An SDFG as the whole body of a function, not as a region beside one of its loops.

use crate::attributes::add_inheriting_function;
use crate::emitter::FunctionEmitter;
use crate::entry::{Request, has_workers};
use crate::guard::{Call, emit_region};
use crate::types::llvm_type;
use docc_llvm::{Builder, Function, Ty, Value};
use docc_plugin::{Emitter, Outcome};
use docc_sdfg::{Sdfg, Signature};

/// Attributes that tell of what a body does, not of how the function is called or compiled.
const OF_THE_BODY: &[&str] = &[
    "alloc-family",
    "allockind",
    "allocsize",
    "captures",
    "initializes",
    "memory",
    "mustprogress",
    "nocallback",
    "nofree",
    "norecurse",
    "nosync",
    "nounwind",
    "readnone",
    "readonly",
    "returned",
    "speculatable",
    "willreturn",
    "writeonly",
];

/// Those that tell of the body when they are on the result, and of the caller on an argument.
const OF_THE_RESULT: &[&str] =
    &["align", "dereferenceable", "dereferenceable_or_null", "noalias", "nonnull", "noundef"];

/// An internal function that is compiled as `model` is, and has no body yet.
pub fn declare_function(model: Function, name: &str, signature: &Signature) -> Function {
    let module = model.module();
    let parameters: Vec<Ty> = signature.arguments.iter().map(|ty| llvm_type(module, ty)).collect();
    let returned = signature.returned().map_or(module.void(), |ty| llvm_type(module, &ty));
    let function = add_inheriting_function(model, name, returned.function(&parameters));
    function.value().remove_attribute("mustprogress");
    function
}

/// Whether there are calls that the SDFG leaves to an original.
pub fn can_refuse(sdfg: &Sdfg) -> bool {
    let allocates = sdfg.containers.values().any(|one| one.storage.on_heap().is_some());
    allocates || sdfg.work.is_some() || !sdfg.assumptions.is_empty()
}

/// Makes the SDFG the body of the request's parent. A body that it has already stays only if the
/// SDFG can refuse, and it must have one then.
pub fn emit_function(request: &Request) -> Outcome {
    let function = request.parent;
    let original = function.blocks().first().copied().filter(|_| can_refuse(request.sdfg));
    let builder = Builder::at_end(function.prepend_entry());
    builder.set_location(function.location());
    original.inspect(|block| block.hoist_allocas());
    let results = match can_refuse(request.sdfg) || has_workers(request.sdfg) {
        true => {
            let original = original.unwrap_or_else(|| {
                let never = function.add_block();
                Builder::at_end(never).unreachable();
                never
            });
            let (arguments, location) = (&function.parameters(), function.location());
            emit_region(
                request,
                &Call {
                    builder: &builder,
                    original,
                    arguments,
                    location,
                    type_tags: &[],
                    written: docc_opt::Written::Anything,
                    written_types: None,
                },
            )?
        }
        false => {
            let mut emitter =
                FunctionEmitter::new(request, &builder, function.module().pointer().zero());
            let given = request.sdfg.arguments().zip(function.parameters());
            given.for_each(|(id, value)| emitter.assign(id, value));
            emitter.whole_body()?
        }
    };
    finish(&builder, &results);
    function.erase_unreachable_blocks();
    Ok(())
}

/// Makes the parent, which has no body, try a region. It returns whether that ran, then its results.
pub fn emit_attempt(request: &Request) -> Outcome {
    let function = request.parent;
    let (builder, original) = (Builder::at_end(function.add_block()), function.add_block());
    Builder::at_end(original).return_value(function.signature().returned().zero());
    let arguments = &function.parameters();
    let call = Call {
        builder: &builder,
        original,
        arguments,
        location: None,
        type_tags: &[],
        written: docc_opt::Written::Anything,
        written_types: None,
    };
    let results = emit_region(request, &call)?;
    finish(&builder, &[vec![function.module().int(1).int(1)], results].concat());
    Ok(())
}

fn finish(builder: &Builder, results: &[Value]) {
    let returned = builder.block().function().signature().returned();
    match results {
        _ if returned.is_void() => builder.return_void(),
        [only] if only.ty() == returned => builder.return_value(*only),
        fields => builder.return_value(builder.structure(returned, fields)),
    }
}

/// Takes from a function, and from the calls of it, all that was claimed of its former body.
pub fn forget_body(function: Function) {
    let calls = function.value().users().into_iter();
    for value in
        calls.filter(|user| user.called_function() == Some(function)).chain([function.value()])
    {
        OF_THE_BODY.iter().for_each(|name| value.remove_attribute(name));
        OF_THE_RESULT.iter().for_each(|name| value.remove_result_attribute(name));
    }
}
