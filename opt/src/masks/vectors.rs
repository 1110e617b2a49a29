//! Values and masks as vectors. A group has several of each, to hide latency.

use super::Group;
use super::divergence::Divergence;
use crate::Variables;
use crate::transform::Shape;
use docc_sdfg::{
    BinaryOp, Builder, Call, CastOp, Condition, Constant, ContainerId, Effects, Expr, FloatKind,
    IntPredicate, Label, Operand, Operation, OperationKind, Place, Tasklet, Type,
};
use std::collections::BTreeMap;

/// Of the lanes at which the estimate breaks even. Scalar code is often slower than that, as it waits for its results.
const BREAK_EVEN: f64 = 0.7;

/// One vector for each copy.
pub type Parts = Vec<ContainerId>;

#[derive(Clone)]
pub struct Mask {
    /// Integers with all bits set in the active lanes, or `None` if all lanes are active.
    pub parts: Option<Parts>,
    /// Some lane is sure to be active.
    pub is_occupied: bool,
}

pub fn has_lanes(ty: &Type) -> bool {
    use FloatKind::{Double, Single};
    matches!(ty, Type::Int(1 | 8 | 16 | 32 | 64) | Type::Float(Single | Double) | Type::Pointer)
}

pub fn intrinsic(builder: &mut Builder, name: &str, ty: Type, inputs: Vec<Operand>) -> ContainerId {
    let (call, result) = (Call::plain(name, Effects::None), builder.sdfg().add_variable("", ty));
    builder.push(Operation::new(OperationKind::Call(call), inputs, Some(Place::Scalar(result))));
    result
}

pub struct Widener<'a> {
    pub lane: ContainerId,
    pub shape: Shape,
    pub retreat: Label,
    /// So many lanes, or fewer, do better one by one.
    pub too_few: i128,
    pub varying: &'a Variables,
    /// Interleaved arrays, in which every lane has an element if one has.
    pub private: Variables,
    /// Masks are as wide as most values, which is how processors without mask registers want them.
    pub mask_bits: u32,
    pub variables: BTreeMap<ContainerId, Parts>,
    /// By label, the lanes that have got to its end, where some may have gone further.
    pub arrivals: BTreeMap<Label, Parts>,
    /// The lanes that took the square root of a negative number.
    pub domain_errors: ContainerId,
    /// A call that would have done so.
    pub square_root: Option<Operation>,
}

impl<'a> Widener<'a> {
    pub fn new(
        builder: &mut Builder,
        group: &Group,
        Divergence { varying, .. }: &'a Divergence,
        private: Variables,
    ) -> Widener<'a> {
        let Group { lane, shape, retreat, .. } = *group;
        let mask_bits = group.lane_bytes as u32 * 8;
        let mask = Type::Int(mask_bits).vector(shape.lanes);
        let zero = vec![Operand::Constant(Constant::Zero(mask.clone()))];
        let domain_errors = builder.compute(mask.clone(), Tasklet::Copy, zero);
        let (variables, arrivals, square_root) = Default::default();
        let mut widener = Widener {
            lane,
            shape,
            retreat,
            too_few: (BREAK_EVEN * shape.iterations() as f64 / group.gain) as i128,
            varying,
            private,
            mask_bits,
            variables,
            arrivals,
            domain_errors,
            square_root,
        };
        for &id in varying.iter().filter(|&&id| id != lane) {
            let own = builder.sdfg().ty(id).clone();
            let ty = if own == Type::BOOL { mask.clone() } else { own.vector(shape.lanes) };
            let parts = widener.copies().map(|_| builder.sdfg().add_variable("", ty.clone()));
            widener.variables.insert(id, parts.collect());
        }
        let numbers = widener.copies().map(|copy| widener.lane_numbers(builder, copy)).collect();
        widener.variables.insert(lane, numbers);
        widener
    }

    /// LLVM must not take them for constants, or it may round a product that clang fuses.
    fn lane_numbers(&self, builder: &mut Builder, copy: usize) -> ContainerId {
        let first = copy as i128 * i128::from(self.shape.lanes);
        let numbers = (first..).take(self.shape.lanes as usize);
        let numbers = numbers.map(|number| Constant::int(self.mask_bits, number)).collect();
        let numbers = vec![Operand::Constant(Constant::Aggregate(self.mask_type(), numbers))];
        let numbers = builder.compute(self.mask_type(), Tasklet::Copy, numbers);
        let numbers = self.opaque(builder, numbers);
        self.resized(builder, numbers, 64)
    }

    pub fn copies(&self) -> std::ops::Range<usize> {
        0..self.shape.copies as usize
    }

    pub fn varies(&self, id: ContainerId) -> bool {
        self.varying.contains(&id)
    }

    pub fn mask_type(&self) -> Type {
        Type::Int(self.mask_bits).vector(self.shape.lanes)
    }

    /// A tasklet whose result has the type of its last input.
    pub fn apply(&self, b: &mut Builder, tasklet: Tasklet, inputs: &[ContainerId]) -> ContainerId {
        let ty = b.sdfg().ty(inputs[inputs.len() - 1]).clone();
        b.compute(ty, tasklet, inputs.iter().map(|&id| id.into()).collect())
    }

    pub fn binary(&self, b: &mut Builder, op: BinaryOp, inputs: [ContainerId; 2]) -> ContainerId {
        self.apply(b, Tasklet::Binary(op), &inputs)
    }

    pub fn compare(&self, b: &mut Builder, test: Tasklet, inputs: [ContainerId; 2]) -> ContainerId {
        b.compute(Type::BOOL.vector(self.shape.lanes), test, inputs.map(Operand::from).into())
    }

    pub fn cast(&self, b: &mut Builder, op: CastOp, value: ContainerId, to: Type) -> ContainerId {
        b.compute(to.vector(self.shape.lanes), Tasklet::Cast(op), vec![value.into()])
    }

    pub fn broadcast(&self, builder: &mut Builder, value: Operand) -> ContainerId {
        let ty = builder.sdfg().operand_type(&value).vector(self.shape.lanes);
        builder.compute(ty, Tasklet::Broadcast, vec![value])
    }

    pub fn filled_mask(&self, builder: &mut Builder, is_set: bool) -> ContainerId {
        let bits = Constant::int(self.mask_bits, -i128::from(is_set));
        self.broadcast(builder, Operand::Constant(bits))
    }

    /// The same integers, behind a barrier that costs no instruction.
    fn opaque(&self, builder: &mut Builder, value: ContainerId) -> ContainerId {
        let kind = if self.mask_bits == 64 { FloatKind::Double } else { FloatKind::Single };
        let floats = self.cast(builder, CastOp::BitCast, value, Type::Float(kind));
        let name = format!("llvm.arithmetic.fence.v{}f{}", self.shape.lanes, self.mask_bits);
        let ty = builder.sdfg().ty(floats).clone();
        let fenced = intrinsic(builder, &name, ty, vec![floats.into()]);
        self.cast(builder, CastOp::BitCast, fenced, Type::Int(self.mask_bits))
    }

    pub fn to_wide(&self, builder: &mut Builder, flags: ContainerId) -> ContainerId {
        self.cast(builder, CastOp::SExt, flags, Type::Int(self.mask_bits))
    }

    pub fn to_flags(&self, builder: &mut Builder, wide: ContainerId) -> ContainerId {
        let zero = self.filled_mask(builder, false);
        self.compare(builder, Tasklet::Compare(IntPredicate::Slt), [wide, zero])
    }

    /// Flags as a mask. Those of inactive lanes may be undefined, so they are frozen. And LLVM would
    /// narrow masks to single bits, which it then packs and unpacks at each branch.
    pub fn to_mask(&self, builder: &mut Builder, flags: ContainerId) -> ContainerId {
        let wide = self.to_wide(builder, flags);
        let wide = self.opaque(builder, wide);
        self.apply(builder, Tasklet::Freeze, &[wide])
    }

    pub fn not(&self, builder: &mut Builder, wide: ContainerId) -> ContainerId {
        let ones = self.filled_mask(builder, true);
        self.binary(builder, BinaryOp::Xor, [wide, ones])
    }

    pub fn parts_of(&self, builder: &mut Builder, mask: &Mask) -> Parts {
        let all = || vec![self.filled_mask(builder, true); self.shape.copies as usize];
        mask.parts.clone().unwrap_or_else(all)
    }

    pub fn blend(&self, b: &mut Builder, mask: ContainerId, of: [ContainerId; 2]) -> ContainerId {
        let flags = self.to_flags(b, mask);
        self.apply(b, Tasklet::Select, &[flags, of[0], of[1]])
    }

    /// One bit for each lane, of all the parts folded into one.
    pub fn bits(&self, builder: &mut Builder, parts: &[ContainerId], op: BinaryOp) -> ContainerId {
        let folded = parts.iter().copied().reduce(|a, b| self.binary(builder, op, [a, b]));
        let flags = self.to_flags(builder, folded.expect("there is a copy"));
        let ty = Type::Int(self.shape.lanes);
        builder.compute(ty, Tasklet::Cast(CastOp::BitCast), vec![flags.into()])
    }

    pub fn any(&self, builder: &mut Builder, parts: &[ContainerId]) -> Condition {
        Condition::zero(self.bits(builder, parts, BinaryOp::Or).into()).negate()
    }

    pub fn all(&self, builder: &mut Builder, parts: &[ContainerId]) -> Condition {
        Condition::zero(Expr::symbol(self.bits(builder, parts, BinaryOp::And)) + 1)
    }

    pub fn variable(&self, builder: &mut Builder, id: ContainerId, copy: usize) -> ContainerId {
        match self.variables.get(&id) {
            Some(parts) if *builder.sdfg().ty(id) == Type::BOOL => {
                self.to_flags(builder, parts[copy])
            }
            Some(parts) => parts[copy],
            None => self.broadcast(builder, id.into()),
        }
    }

    pub fn resized(&self, builder: &mut Builder, value: ContainerId, bits: u32) -> ContainerId {
        match builder.sdfg().ty(value).lane().int_bits() {
            None => self.cast(builder, CastOp::PtrToInt, value, Type::Int(bits)),
            Some(own) if own < bits => self.cast(builder, CastOp::SExt, value, Type::Int(bits)),
            Some(own) if own > bits => self.cast(builder, CastOp::Trunc, value, Type::Int(bits)),
            Some(_) => value,
        }
    }
}
