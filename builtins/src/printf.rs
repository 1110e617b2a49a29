//! The `printf` library node, lowered to the C library's function.

use docc_llvm::{Module, Opcode, Ty, TypeKind};
use docc_plugin::{
    ANY_TARGET, Context, Emitter, Failure, LibraryDispatcher, LibrarySerializer, Outcome, Plugin,
    Registered,
};
use docc_sdfg::printf::{self, CODE, Conversion};
use docc_sdfg::{LibraryNode, Operation, Sdfg};

pub const PLUGIN: Plugin = Plugin { name: CODE, description: "formatted output", register };

fn register(context: &mut Context) -> Registered {
    context.library_serializers.add(CODE, Box::new(Printf))?;
    context.library_dispatchers.add((CODE.into(), ANY_TARGET.into()), Box::new(Printf))
}

struct Printf;

impl LibrarySerializer for Printf {
    fn read(&self, sdfg: &Sdfg, node: &Operation) -> Result<Option<serde_json::Value>, String> {
        printf::check(sdfg, node).map(|_| None).map_err(|error| error.to_string())
    }
}

impl LibraryDispatcher for Printf {
    fn emit(&self, emitter: &mut dyn Emitter, _: &LibraryNode, edges: &Operation) -> Outcome {
        let (format, conversions) = printf::check(emitter.sdfg(), edges)
            .map_err(|error| Failure::Internal(error.to_string()))?;
        let module = emitter.builder().module();
        let mut arguments = vec![module.add_string(format)];
        for (input, conversion) in edges.inputs.iter().zip(conversions) {
            let value = emitter.read(input);
            let is_bit = value.ty().int_bits() == Some(1);
            let (widening, wide) = match conversion {
                Conversion::Signed { bits } if !is_bit => (Opcode::LLVMSExt, module.int(bits)),
                Conversion::Signed { bits } | Conversion::Unsigned { bits } => {
                    (Opcode::LLVMZExt, module.int(bits))
                }
                Conversion::Double => {
                    (Opcode::LLVMFPExt, module.float(TypeKind::LLVMDoubleTypeKind))
                }
                Conversion::LongDouble if value.ty() == long_double(module) => {
                    (Opcode::LLVMFPExt, value.ty())
                }
                Conversion::LongDouble => {
                    let (given, wanted) = (value.ty(), long_double(module));
                    return Err(Failure::Fatal(format!(
                        "`printf` needs {wanted} for `%L` here, not {given}"
                    )));
                }
            };
            let is_wide = value.ty() == wide;
            arguments.push(if is_wide {
                value
            } else {
                emitter.builder().cast(widening, value, wide)
            });
        }
        let signature = module.int(32).variadic_function(&[module.pointer()]);
        let callee = module.declare_function("printf", signature);
        let printed = emitter.builder().call(signature, callee, &arguments);
        edges.output.iter().for_each(|place| emitter.write(place, printed));
        Ok(())
    }
}

fn long_double(module: Module) -> Ty {
    let is_x86 = module.triple().starts_with("x86_64");
    module.float(if is_x86 { TypeKind::LLVMX86_FP80TypeKind } else { TypeKind::LLVMFP128TypeKind })
}
