//! Moves a loop into a function that workers can call.

use crate::attributes::add_generated_function;
use crate::emitter::FunctionEmitter;
use crate::entry::heap_stride;
use docc_llvm::{Attribute, AttributeSlot, Builder, Opcode, Value};
use docc_opt::{liveness, private_arrays};
use docc_plugin::{Emitter, Outcome, Outlined, Piece};
use docc_sdfg::{ContainerId, Expr, Loop, Storage};

impl FunctionEmitter<'_> {
    pub fn outline_loop(
        &mut self,
        counted: &Loop,
        passed: &[Value],
        body: &mut dyn FnMut(&mut dyn Emitter, Piece) -> Outcome,
    ) -> Outcome<Outlined> {
        let (module, private) = (self.module(), private_arrays(counted));
        let is_captured = |id: &ContainerId| match self.sdfg.storage(*id) {
            Storage::Stack { .. } => !private.contains(id),
            storage => !matches!(storage, Storage::Global { .. }),
        };
        let captured: Vec<ContainerId> =
            liveness::entering(counted).into_iter().filter(is_captured).collect();
        let mut fields: Vec<Value> = captured.iter().map(|&id| self.value(id)).collect();
        let per_worker = |&id: &ContainerId| {
            self.sdfg.storage(id).on_heap().filter(|size| size.1).map(|size| (id, size.0))
        };
        let per_worker: Vec<(ContainerId, Expr)> = captured.iter().filter_map(per_worker).collect();
        fields.extend(per_worker.iter().map(|(_, bytes)| self.expr(&heap_stride(bytes))));
        fields.extend(passed);
        let layout = module.structure(&fields.iter().map(|field| field.ty()).collect::<Vec<_>>());
        let context = self.builder.stack_slot(layout);
        for (index, &field) in (0..).zip(&fields) {
            self.builder.store(self.builder.field_address(layout, context, index), field);
        }

        let index = module.int(64);
        let signature = module.void().function(&[module.pointer(), index, index, index]);
        let function = add_generated_function(
            self.request.parent,
            &format!("{}.loop", self.sdfg.name),
            signature,
        );
        function.add_attribute(AttributeSlot::Function, &Attribute::flag("nounwind"));
        let builder = Builder::at_end(function.add_block());
        let mut inner = FunctionEmitter::generating(self.request, &builder, self.region);
        inner.locate(counted.location);
        let [given, begin, end, worker] = function.parameters()[..] else {
            unreachable!("it has four")
        };
        let load = |(index, field): (u32, &Value)| {
            builder.load(field.ty(), builder.field_address(layout, given, index))
        };
        let mut loaded: Vec<Value> = (0..).zip(&fields).map(load).collect();
        let passed = loaded.split_off(captured.len() + per_worker.len());
        let strides = loaded.split_off(captured.len());
        captured.into_iter().zip(loaded).for_each(|(id, value)| inner.assign(id, value));
        for ((id, _), stride) in per_worker.into_iter().zip(strides) {
            let own = builder.binary(Opcode::LLVMMul, worker, stride);
            let own = builder.offset_in_bounds(inner.value(id), own);
            inner.assign(id, own);
        }
        body(&mut inner, Piece { begin, end, worker, passed })?;
        builder.return_void();
        Ok(Outlined { function, context, layout, context_bytes: module.store_bytes(layout) })
    }
}
