//! Reductions: each worker folds its pieces into a partial result, and the caller folds those.

use super::{fork, is_uneven, prints};
use crate::MAX_WORKERS;
use docc_llvm::{Builder, IntPredicate, Opcode, Ty, Value};
use docc_plugin::{Emitter, LoopDispatcher, Outcome};
use docc_sdfg::{ContainerId, Loop, Reducer, Reduction, Type};

pub struct Partials;

/// The reduced variables of one loop. A state has one value for each.
struct State<'a> {
    reductions: &'a [Reduction],
    variables: Vec<ContainerId>,
    layout: Ty,
}

impl LoopDispatcher for Partials {
    fn emit(&self, emitter: &mut dyn Emitter, counted: &Loop) -> Outcome {
        if prints(counted) {
            return emitter.lower_plainly(&counted.clone().into());
        }
        let reductions = counted.reductions();
        let variables: Vec<_> = reductions.iter().flat_map(Reduction::variables).collect();
        let types: Vec<Ty> =
            variables.iter().map(|&id| emitter.llvm_type(emitter.sdfg().ty(id))).collect();
        let state =
            State { reductions, variables, layout: emitter.builder().module().structure(&types) };
        let (first, workers) = (emitter.builder().index(0), emitter.workers());

        let partials = emitter.builder().stack_slot(state.layout.array(MAX_WORKERS));
        let neutral = state.neutral(emitter);
        emitter.count(first, workers, &mut |emitter, worker| {
            state.store(emitter.builder(), partials, worker, &neutral);
            Ok(())
        })?;

        // Fixed pieces give a floating-point sum the same bits on every run.
        let is_float = |&id: &ContainerId| matches!(emitter.sdfg().ty(id), Type::Float(_));
        let is_dynamic = is_uneven(counted) && !state.variables.iter().any(is_float);
        fork(
            emitter,
            counted,
            is_dynamic,
            &[&[partials], neutral.as_slice()].concat(),
            &mut |inner, piece| {
                let (partials, neutral) = (piece.passed[0], &piece.passed[1..]);
                state.assign(inner, neutral);
                inner.iterations(counted, piece.begin, piece.end)?;
                let own = state.read(inner);
                let builder = inner.builder();
                let earlier = state.load(builder, partials, piece.worker);
                state.store(
                    builder,
                    partials,
                    piece.worker,
                    &state.combine(builder, &earlier, &own),
                );
                Ok(())
            },
        )?;

        for reduction in reductions {
            if let Reduction::Latest { stamp, .. } = reduction {
                emitter.assign(*stamp, never(emitter.builder()));
            }
        }
        emitter.count(first, workers, &mut |emitter, worker| {
            let so_far = state.read(emitter);
            let builder = emitter.builder();
            let combined = state.combine(builder, &so_far, &state.load(builder, partials, worker));
            state.assign(emitter, &combined);
            Ok(())
        })
    }
}

/// The stamp of a variable that no iteration has set.
fn never(builder: &Builder) -> Value {
    builder.index(i64::MIN.into())
}

impl State<'_> {
    fn read(&self, emitter: &mut dyn Emitter) -> Vec<Value> {
        self.variables.iter().map(|&id| emitter.read(&id.into())).collect()
    }

    fn assign(&self, emitter: &mut dyn Emitter, values: &[Value]) {
        self.variables.iter().zip(values).for_each(|(&id, &value)| emitter.assign(id, value));
    }

    fn fields(&self, builder: &Builder, partials: Value, worker: Value) -> Vec<Value> {
        let size = builder.index(builder.module().store_bytes(self.layout).into());
        let own = builder.offset_in_bounds(partials, builder.binary(Opcode::LLVMMul, worker, size));
        (0..self.variables.len() as u32)
            .map(|index| builder.field_address(self.layout, own, index))
            .collect()
    }

    fn load(&self, builder: &Builder, partials: Value, worker: Value) -> Vec<Value> {
        let fields = self.fields(builder, partials, worker).into_iter();
        fields.zip(self.layout.fields()).map(|(field, ty)| builder.load(ty, field)).collect()
    }

    fn store(&self, builder: &Builder, partials: Value, worker: Value, values: &[Value]) {
        for (field, &value) in self.fields(builder, partials, worker).into_iter().zip(values) {
            builder.store(field, value);
        }
    }

    /// A state that changes nothing when it is combined with the one before the loop.
    fn neutral(&self, emitter: &mut dyn Emitter) -> Vec<Value> {
        let of_reduction = |reduction: &Reduction| match *reduction {
            Reduction::Latest { variable, .. } => {
                vec![
                    emitter.llvm_type(emitter.sdfg().ty(variable)).zero(),
                    never(emitter.builder()),
                ]
            }
            Reduction::Fold { variable, reducer } => {
                let before = emitter.read(&variable.into());
                vec![match (reducer, emitter.sdfg().ty(variable)) {
                    (Reducer::Add | Reducer::Xor, _) => before.ty().zero(),
                    (Reducer::Mul, _) => before.ty().int(1),
                    (Reducer::FAdd, Type::Float(kind)) => {
                        before.ty().bit_pattern(kind.negative_zero())
                    }
                    (Reducer::FMul, Type::Float(kind)) => before.ty().bit_pattern(kind.one()),
                    // For the rest, taking a value in twice is the same as once.
                    _ => before,
                }]
            }
        };
        self.reductions.iter().flat_map(of_reduction).collect()
    }

    fn combine(&self, builder: &Builder, a: &[Value], b: &[Value]) -> Vec<Value> {
        let mut combined = Vec::new();
        for reduction in self.reductions {
            let (a, b) = (&a[combined.len()..], &b[combined.len()..]);
            match reduction {
                Reduction::Fold { reducer, .. } => {
                    combined.push(fold(builder, *reducer, a[0], b[0]))
                }
                Reduction::Latest { .. } => {
                    let is_later = builder.compare(IntPredicate::LLVMIntSGT, b[1], a[1]);
                    combined.extend([0, 1].map(|at| builder.select(is_later, b[at], a[at])));
                }
            }
        }
        combined
    }
}

fn fold(builder: &Builder, reducer: Reducer, a: Value, b: Value) -> Value {
    let binary = |opcode| builder.binary(opcode, a, b);
    match reducer {
        Reducer::Add => binary(Opcode::LLVMAdd),
        Reducer::Mul => binary(Opcode::LLVMMul),
        Reducer::And => binary(Opcode::LLVMAnd),
        Reducer::Or => binary(Opcode::LLVMOr),
        Reducer::Xor => binary(Opcode::LLVMXor),
        Reducer::FAdd => binary(Opcode::LLVMFAdd),
        Reducer::FMul => binary(Opcode::LLVMFMul),
        Reducer::FMin => builder.call_intrinsic("minnum", &[a, b]),
        Reducer::FMax => builder.call_intrinsic("maxnum", &[a, b]),
        Reducer::SMin | Reducer::SMax | Reducer::UMin | Reducer::UMax => {
            builder.call_intrinsic(&reducer.name(), &[a, b])
        }
    }
}
