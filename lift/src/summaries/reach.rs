//! The range of an access in a callee, in terms of what its caller can compute beforehand.

use super::Range;
use docc_llvm::{Block, ControlFlow, Host, IntPredicate, NaturalLoop, Opcode, Value};
use docc_sdfg::{ContainerId, Expr};
use std::collections::HashMap;

/// For one access.
const MAX_STEPS: usize = 200;

/// The least and the greatest value.
type Interval = (Expr, Expr);

pub struct Reach<'a> {
    host: &'a Host,
    flow: &'a ControlFlow,
    /// What each symbol stands for.
    pub terms: Vec<Value>,
    /// The parameters that are no pointers of the caller's.
    pub own: Vec<Value>,
    given: HashMap<Value, bool>,
    steps: usize,
}

impl<'a> Reach<'a> {
    pub fn new(host: &'a Host, flow: &'a ControlFlow) -> Reach<'a> {
        Reach { host, flow, terms: Vec::new(), own: Vec::new(), given: HashMap::new(), steps: 0 }
    }

    /// Of so many bytes at a pointer, for an instruction.
    pub fn range(&mut self, mut pointer: Value, bytes: Value, user: Value) -> Option<Range> {
        let at = user.block()?;
        self.steps = 0;
        let (mut begin, mut end) = (Expr::default(), self.interval(bytes, at, false)?.1);
        while let Some(moved) = pointer.gep_offsets(self.host.module()) {
            for (index, scale) in moved.indices {
                let index = self.interval(index, at, index.ty().int_bits() == Some(64))?;
                let (low, high) = scaled(index, scale.into())?;
                (begin, end) = (begin + low, end + high);
            }
            let constant = i128::from(moved.constant);
            (begin, end, pointer) = (begin + constant, end + constant, moved.base);
        }
        let is_small = begin.is_small() && end.is_small();
        (is_small && self.is_given(pointer)).then_some(Range { pointer, begin, end })
    }

    /// About how many iterations a loop has, if its caller can tell.
    pub fn length(&mut self, around: &NaturalLoop) -> Option<Expr> {
        self.steps = 0;
        let mut counters = around.header.phis().into_iter();
        let (first, last) = counters.find_map(|phi| self.counter(phi, around))?;
        Some(last - first + 1)
    }

    /// Whether the caller can compute it, safely and with the same result.
    fn is_given(&mut self, value: Value) -> bool {
        use Opcode::*;
        if let Some(&known) = self.given.get(&value) {
            return known;
        }
        let is_repeatable = match value.opcode() {
            None => return !self.own.contains(&value) && !value.is_undefined(),
            Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMSExt | LLVMZExt | LLVMTrunc) => true,
            Some(LLVMPtrToInt) => true,
            Some(LLVMGetElementPtr) => value.gep_offsets(self.host.module()).is_some(),
            Some(LLVMSDiv) => {
                value.operand(1).constant_bits().is_some_and(|by| (1..128).contains(&by))
            }
            Some(LLVMLoad) => self.can_load(value),
            _ => false,
        };
        self.steps += 1;
        let is_given = is_repeatable
            && self.steps < MAX_STEPS
            && value.operands().into_iter().all(|operand| self.is_given(operand));
        self.given.insert(value, is_given);
        is_given
    }

    /// Whether a load cannot fault at the callee's start, and gets there what it gets in its place.
    fn can_load(&self, load: Value) -> bool {
        let (module, pointer) = (self.host.module(), load.operand(0));
        let moved = pointer.gep_offsets(module).filter(|moved| moved.indices.is_empty());
        let (base, offset) = moved.map_or((pointer, 0), |moved| (moved.base, moved.constant));
        let end = u64::try_from(offset).map(|offset| offset + module.store_bytes(load.ty()));
        let start = std::iter::successors(self.flow.order.first().copied(), |block| {
            <[Block; 1]>::try_from(block.successors()).ok().map(|[only]| only)
        });
        let is_safe = end.is_ok_and(|end| end <= base.readable_bytes(module))
            || start.take(MAX_STEPS).any(|block| Some(block) == load.block());
        let may_overwrite = |one: Value| match one.opcode() {
            Some(Opcode::LLVMStore) => {
                !one.operand(1).underlying_object().is(Opcode::LLVMAlloca)
                    && self.host.types_may_alias(load, one)
            }
            Some(Opcode::LLVMCall | Opcode::LLVMInvoke) => match one.intrinsic_name() {
                Some(name) => name.starts_with("mem"),
                None => !crate::calls::is_understood(self.host, one),
            },
            _ => false,
        };
        is_safe && !self.flow.order.iter().flat_map(|block| block.instructions()).any(may_overwrite)
    }

    /// Of an integer, read as signed. If it `may_wrap`, they hold modulo 2^64, as addresses do.
    fn interval(&mut self, value: Value, at: Block, may_wrap: bool) -> Option<Interval> {
        use Opcode::*;
        self.steps = Some(self.steps + 1).filter(|&steps| steps < MAX_STEPS)?;
        let bits = value.ty().int_bits().filter(|bits| (2..=64).contains(bits))?;
        if let Some(constant) = signed(value, bits) {
            return Some((constant.into(), constant.into())).filter(|_| constant.abs() < 1 << 40);
        } else if self.is_given(value) {
            let number = self.terms.iter().take_while(|&&term| term != value).count();
            self.terms.extend((number == self.terms.len()).then_some(value));
            let symbol = Expr::symbol(ContainerId::from_u32(number as u32));
            return Some((symbol.clone(), symbol));
        }
        let found = match value.opcode()? {
            LLVMSExt => self.interval(value.operand(0), at, false)?,
            LLVMZExt => {
                self.interval(value.operand(0), at, false).filter(|it| is_natural(&it.0))?
            }
            opcode @ (LLVMAdd | LLVMSub | LLVMMul) if may_wrap || value.has_no_signed_wrap() => {
                let a = self.interval(value.operand(0), at, may_wrap)?;
                let b = self.interval(value.operand(1), at, may_wrap)?;
                match opcode {
                    LLVMAdd => (a.0 + b.0, a.1 + b.1),
                    LLVMSub => (a.0 - b.1, a.1 - b.0),
                    _ => product(&a, &b).or_else(|| product(&b, &a))?,
                }
            }
            LLVMAnd => {
                let mask =
                    signed(value.operand(1), bits).filter(|mask| (0..1 << 40).contains(mask));
                (0.into(), mask?.into())
            }
            LLVMPHI => {
                let header = value.block().filter(|&header| header != at)?;
                let flow = self.flow;
                self.counter(value, flow.loops_around(at).find(|one| one.header == header)?)?
            }
            _ => return None,
        };
        (found.0.is_small() && found.1.is_small()).then_some(found)
    }

    /// Of a phi that counts up to its loop's bound, wherever the test in the header has passed.
    fn counter(&mut self, phi: Value, around: &NaturalLoop) -> Option<Interval> {
        let (flow, header) = (self.flow, around.header);
        let [stay, leave] = header.successors()[..] else { return None };
        let branch = header.terminator().filter(|last| last.is(Opcode::LLVMBr))?;
        let test = Some(branch.operand(0)).filter(|test| test.is(Opcode::LLVMICmp))?;
        let tested = test.operand(0);
        let is_tested = tested == phi || tested.is(Opcode::LLVMSExt) && tested.operand(0) == phi;
        let (first, next) = match phi.incoming()[..] {
            [a, b] if Some(a.1) == around.preheader => (a.0, b.0),
            [a, b] if Some(b.1) == around.preheader => (b.0, a.0),
            _ => return None,
        };
        let is_stepped = next.is(Opcode::LLVMAdd) && next.operand(0) == phi;
        (is_tested && is_stepped && flow.contains(around, stay) && !flow.contains(around, leave))
            .then_some(())?;
        let step = signed(next.operand(1), phi.ty().int_bits()?).filter(|&step| step > 0)?;
        let (first, _) = self.interval(first, header, false)?;
        let (_, bound) = self.interval(test.operand(1), header, false)?;
        let stays_inside =
            |block: &Block| block.successors().iter().all(|&it| flow.contains(around, it));
        let cannot_wrap = next.has_no_signed_wrap() || step == 1 && tested == phi;
        let last = match test.int_predicate() {
            IntPredicate::LLVMIntSLT if cannot_wrap => bound - 1,
            IntPredicate::LLVMIntSLE if next.has_no_signed_wrap() => bound,
            // With no other way out, a bound that looks negative would never be reached.
            IntPredicate::LLVMIntULT
                if cannot_wrap
                    && is_natural(&first)
                    && tested.ty().int_bits() == Some(64)
                    && around.blocks[1..].iter().all(stays_inside) =>
            {
                bound - 1
            }
            _ => return None,
        };
        Some((first, last))
    }
}

fn signed(value: Value, bits: u32) -> Option<i128> {
    value.constant_bits().map(|all| (all as i128) << (128 - bits) >> (128 - bits))
}

fn is_natural(expr: &Expr) -> bool {
    expr.as_constant().is_some_and(|value| value >= 0)
}

fn scaled((low, high): Interval, factor: i128) -> Option<Interval> {
    let (low, high) = if factor < 0 { (high, low) } else { (low, high) };
    let is_modest = |expr: &Expr| expr.terms().iter().all(|term| term.1.abs() < 1 << 40);
    (is_modest(&low) && is_modest(&high)).then(|| (low * factor, high * factor))
}

/// If the factor is one value.
fn product(interval: &Interval, (factor, same): &Interval) -> Option<Interval> {
    (factor == same).then_some(())?;
    if let Some(constant) = factor.as_constant() {
        return scaled(interval.clone(), constant);
    }
    let (low, high) = scaled(interval.clone(), 1)?;
    let (a, b) = (low * factor.clone(), high * factor.clone());
    (a.is_small() && b.is_small()).then(|| (a.minimum(&b), a.maximum(&b)))
}
