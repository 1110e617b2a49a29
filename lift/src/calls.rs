//! Calls: as tasklets, library nodes, or call nodes with a summary of their effects.

use crate::instructions::flags;
use crate::refusal::{Lifted, Unliftable};
use crate::types::layout_type;
use crate::values::Lifter;
use docc_llvm::{AttributeData, AttributeSlot, Function, Host, Value, ValueKind};
use docc_sdfg::{
    Attribute, AttributePosition, AttributeValue, Call, Callee, Effects, Expr, Flags, FloatKind,
    LibraryNode, MathFn, Memlet, Operand, Operation, OperationKind, Place, Storage, Subset,
    Tasklet, Type, printf,
};

/// The functions of `<math.h>` whose only effect is on `errno`. Each has `f` and `l` forms.
const LIBM: &[&str] = &[
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp10",
    "exp2",
    "expm1",
    "fdim",
    "fma",
    "fmod",
    "hypot",
    "ilogb",
    "ldexp",
    "llrint",
    "llround",
    "log",
    "log10",
    "log1p",
    "log2",
    "logb",
    "lrint",
    "lround",
    "nextafter",
    "pow",
    "remainder",
    "scalbln",
    "scalbn",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "tgamma",
];

/// The compiler's own helpers for complex arithmetic, which return their result in registers.
const COMPLEX_HELPERS: &[&str] = &["__mulsc3", "__muldc3", "__divsc3", "__divdc3"];

/// Hints to the optimiser, which a region does without.
pub const HINTS: &[&str] = &["assume", "experimental.noalias.scope.decl", "donothing", "fake.use"];

/// These mean something else in another function.
const TIED_TO_THE_FUNCTION: &[&str] = &[
    "addressofreturnaddress",
    "coro",
    "eh",
    "frameaddress",
    "is.constant",
    "localescape",
    "objectsize",
    "read_register",
    "returnaddress",
    "sponentry",
    "stackaddress",
    "thread.pointer",
    "threadlocal.address",
    "va_start",
    "write_register",
];

/// Whether `name` is `family`, or that followed by a suffix of types.
pub fn is_in(name: &str, family: &str) -> bool {
    name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether an intrinsic only informs the optimiser, of a variable's lifetime or anything else.
pub fn does_nothing(intrinsic: &str) -> bool {
    HINTS.iter().chain(&["lifetime"]).any(|name| is_in(intrinsic, name))
}

pub fn is_tied_to_its_function(intrinsic: &str) -> bool {
    TIED_TO_THE_FUNCTION.iter().any(|family| is_in(intrinsic, family))
}

/// The kind of a plain `memcpy`, `memmove` or `memset`.
pub fn memory_node(call: Value, intrinsic: &str) -> Option<&'static str> {
    let code = match intrinsic {
        "memcpy.p0.p0.i64" | "memmove.p0.p0.i64" => LibraryNode::COPY,
        "memset.p0.i64" => LibraryNode::FILL,
        _ => return None,
    };
    let is_volatile = !call.operand(3).is_zero();
    (!is_volatile).then_some(code)
}

/// A function that merely claims to touch no memory may still depend on its thread, as
/// `pthread_self` does, so only known ones count.
pub fn effects(host: &Host, call: Value) -> Effects {
    let Some(callee) = call.called_function() else { return Effects::Unknown };
    let name = callee.name();
    let is_libm = |name: &str| LIBM.contains(&name);
    if name.starts_with("llvm.experimental.constrained.") {
        Effects::FloatFlags
    } else if name.starts_with("llvm.") && call.is_pure_call() {
        Effects::None
    } else if !callee.value().is_declaration() || call.may_throw() {
        Effects::Unknown
    } else if COMPLEX_HELPERS.contains(&name.as_str()) {
        let is_strict =
            call.block().is_some_and(|block| block.function().has_attribute("strictfp"));
        if is_strict { Effects::FloatFlags } else { Effects::None }
    } else if (is_libm(&name) || name.strip_suffix(['f', 'l']).is_some_and(is_libm))
        && is_the_librarys(host, call, callee)
    {
        if call.is_pure_call() { Effects::None } else { Effects::Errno }
    } else {
        Effects::Unknown
    }
}

/// A program may have a `logf` of its own, with another signature, or be built without builtins.
/// LLVM tells, for the functions that it knows.
fn is_the_librarys(host: &Host, call: Value, callee: Function) -> bool {
    let is_float = |value: &Value| matches!(layout_type(value.ty()), Ok(Type::Float(_)));
    let caller = call.block().expect("a call is in a block").function();
    host.calls_library(call)
        || !host.has_library_name(callee)
            && !caller.has_attribute("no-builtins")
            && !call.call_attributes(AttributeSlot::Function).iter().any(|a| a.name == "nobuiltin")
            && !call.ty().is_void()
            && call.call_arguments().iter().all(is_float)
}

/// For a function of `<math.h>` that returns results through pointers: the size of each.
pub fn library_outputs(host: &Host, call: Value) -> Option<Vec<u64>> {
    let (callee, arguments) = (call.called_function()?, call.call_arguments());
    let first =
        arguments.first().filter(|it| matches!(layout_type(it.ty()), Ok(Type::Float(_))))?;
    let (float, name) = (host.module().store_bytes(first.ty()), callee.name());
    let (floats, outputs) = match name.as_str() {
        "sincos" | "sincosf" | "sincosl" => (1, vec![float; 2]),
        "modf" | "modff" | "modfl" => (1, vec![float]),
        "frexp" | "frexpf" | "frexpl" | "lgamma_r" | "lgammaf_r" | "lgammal_r" => (1, vec![4]),
        "remquo" | "remquof" | "remquol" => (2, vec![4]),
        _ => return None,
    };
    let (inputs, pointers) = arguments.split_at_checked(floats)?;
    let fits = inputs.iter().all(|input| input.ty() == first.ty())
        && pointers.len() == outputs.len()
        && pointers.iter().all(|pointer| pointer.ty().is_pointer());
    let is_builtin = !call.block()?.function().has_attribute("no-builtins")
        && !call.call_attributes(AttributeSlot::Function).iter().any(|it| it.name == "nobuiltin");
    (fits && is_builtin && callee.value().is_declaration() && !call.may_throw()).then_some(outputs)
}

/// Whether a call can stay in a loop that is to be optimised.
pub fn is_understood(host: &Host, call: Value) -> bool {
    call.intrinsic_name().is_some() || effects(host, call) != Effects::Unknown
}

impl Lifter<'_> {
    pub fn call(&mut self, call: Value) -> Lifted<Option<Operation>> {
        let intrinsic = call.intrinsic_name().unwrap_or_default();
        let is_one_of = |families: &[&str]| families.iter().any(|name| is_in(&intrinsic, name));
        let stem = intrinsic.split('.').next().unwrap_or_default();
        if is_one_of(HINTS) {
            Ok(None)
        } else if stem == "lifetime" {
            self.lifetime_marker(call, &intrinsic)
        } else if is_one_of(&["stacksave", "stackrestore"]) {
            Err(Unliftable::DynamicStack)
        } else if is_tied_to_its_function(&intrinsic) {
            Err(Unliftable::unsupported(format!("the builtin `{stem}`")))
        } else if call.callee().kind() == ValueKind::LLVMInlineAsmValueKind {
            Err(Unliftable::InlineAssembly)
        } else if call.has_operand_bundles() {
            Err(Unliftable::unsupported("calls with operand bundles"))
        } else if self.host.has_vector_variant(call) && !flags(call).contains(Flags::APPROXIMATE) {
            // Its bits depend on which iterations end up in the vector loop.
            Err(Unliftable::unsupported("maths calls under -fveclib without -fapprox-func"))
        } else if let Some(code) = memory_node(call, &intrinsic) {
            self.memory_call(call, code).map(Some)
        } else if let Some(function) = MathFn::from_name(stem) {
            let inputs = self.operands(&call.call_arguments())?;
            let operation =
                Operation::tasklet(self.variable(call)?, Tasklet::Math(function), inputs);
            Ok(Some(Operation { flags: flags(call), ..operation }))
        } else if let Some(operation) = self.printf_node(call)? {
            Ok(Some(operation))
        } else {
            self.call_node(call).map(Some)
        }
    }

    /// A call of the C library's `printf`, with a constant format that suits its scalar arguments.
    fn printf_node(&mut self, call: Value) -> Lifted<Option<Operation>> {
        let is_printf =
            |callee: Function| callee.name() == "printf" && callee.value().is_declaration();
        if !call.called_function().is_some_and(is_printf) || !self.host.calls_library(call) {
            return Ok(None);
        }
        let arguments = call.call_arguments();
        let Some(format) = arguments[0].constant_string() else { return Ok(None) };
        let (inputs, output) = (self.operands(&arguments[1..])?, self.variable(call)?);
        let node = OperationKind::Library(printf::node(&format));
        let operation = Operation::new(node, inputs, Some(Place::Scalar(output)));
        // With `-mlong-double-128`, the type is not the one that the node is lowered with.
        let is_quad = |input| self.sdfg.operand_type(input) == Type::Float(FloatKind::Quad);
        let suits =
            printf::check(&self.sdfg, &operation).is_ok() && !operation.inputs.iter().any(is_quad);
        Ok(suits.then_some(operation))
    }

    fn lifetime_marker(&mut self, call: Value, intrinsic: &str) -> Lifted<Option<Operation>> {
        let alloca = call.operand(0);
        if alloca.is_constant() {
            return Ok(None);
        }
        let array = self.container(alloca)?;
        let Storage::Stack { bytes, .. } = *self.sdfg.storage(array) else {
            if !self.shared_allocas.contains(&alloca) {
                self.shared_allocas.push(alloca);
            }
            return Ok(None);
        };
        let subset = Subset::flat(Expr::default(), Expr::constant(bytes.into()));
        let whole = Place::Memory(Memlet { subset, ..Memlet::plain(array, 0.into(), Type::BYTE) });
        let fresh = Operation::new(OperationKind::Fresh, Vec::new(), Some(whole));
        Ok(is_in(intrinsic, "lifetime.start").then_some(fresh))
    }

    fn memory_call(&mut self, call: Value, code: &str) -> Lifted<Operation> {
        let bytes = match call.operand(2).constant_bits() {
            Some(bits) => Expr::constant((bits as i64).into()),
            None => Expr::symbol(self.container(call.operand(2))?),
        };
        let range = |lifter: &mut Self, position: u32| {
            let attributes = call.call_attributes(AttributeSlot::Argument(position));
            let align = attributes.iter().find_map(|attribute| match attribute.data {
                AttributeData::Number(bytes) if attribute.name == "align" => Some(bytes as u32),
                _ => None,
            });
            let base = lifter.container(call.operand(position))?;
            Ok(Memlet {
                subset: Subset::flat(Expr::default(), bytes.clone()),
                align: align.unwrap_or(1),
                ..Memlet::plain(base, Expr::default(), Type::BYTE)
            })
        };
        let input = match code {
            LibraryNode::COPY => Operand::Memory(range(self, 1)?),
            _ => self.operand(call.operand(1))?,
        };
        let output = Place::Memory(range(self, 0)?);
        Ok(Operation::new(
            OperationKind::Library(LibraryNode::plain(code)),
            vec![input],
            Some(output),
        ))
    }

    pub fn call_node(&mut self, call: Value) -> Lifted<Operation> {
        let mut arguments = call.call_arguments();
        let attributes = call_attributes(call, arguments.len() as u32)?;
        let is_keyword = |value: &Value| value.kind() == ValueKind::LLVMMetadataAsValueValueKind;
        let keywords = arguments.split_off(arguments.iter().take_while(|a| !is_keyword(a)).count());
        let keywords = keywords.into_iter().map(Value::keyword).collect::<Option<_>>();

        let name = call.callee().name();
        let is_named = self.host.module().symbol(&name) == Some(call.callee());
        if !is_named {
            arguments.insert(0, call.callee());
        }
        let node = Call {
            callee: if is_named { Callee::Symbol(name) } else { Callee::Indirect },
            fixed_arguments: call.call_signature().fixed_parameters(),
            keywords: keywords.ok_or_else(|| Unliftable::unsupported("metadata arguments"))?,
            convention: call.calling_convention(),
            attributes,
            effects: effects(self.host, call),
        };
        let inputs = self.operands(&arguments)?;
        let output = (!call.ty().is_void()).then(|| self.variable(call)).transpose()?;
        let operation =
            Operation::new(OperationKind::Call(node), inputs, output.map(Place::Scalar));
        Ok(Operation { flags: flags(call), ..operation })
    }
}

fn call_attributes(call: Value, arguments: u32) -> Lifted<Vec<Attribute>> {
    let whole = [
        (AttributeSlot::Function, AttributePosition::Function),
        (AttributeSlot::Result, AttributePosition::Result),
    ];
    let each = (0..arguments).map(|i| (AttributeSlot::Argument(i), AttributePosition::Argument(i)));
    let mut attributes = Vec::new();
    for (slot, position) in whole.into_iter().chain(each) {
        let mut found = call.call_attributes(slot);
        // Whether the region can unwind depends on it, and it may be on the callee alone.
        if slot == AttributeSlot::Function && !call.may_throw() {
            found.retain(|attribute| attribute.name != "nounwind");
            found.push(docc_llvm::Attribute::flag("nounwind"));
        }
        for attribute in found {
            let value = match attribute.data {
                AttributeData::Number(number) => AttributeValue::Number(number),
                AttributeData::Type(ty) => AttributeValue::Type(layout_type(ty)?),
                AttributeData::Text(text) => AttributeValue::Text(text),
            };
            attributes.push(Attribute { position, name: attribute.name, value });
        }
    }
    Ok(attributes)
}
