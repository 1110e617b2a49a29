//! Finds the products of settings: numbers that the file stores in one place and loads in another.
//!
//! Whether LLVM carries one from the store to the load turns on all that lies between, and a region
//! changes that. The search is rough, since it only chooses what is worth a rehearsal.

use super::{calls_of, position};
use docc_llvm::{Function, Metadata, Module, Opcode, Ty, TypeKind, Value};
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

/// How many operations, calls and stores back a factor is followed.
const MAX_DEPTH: usize = 40;

/// The products that must keep their rounding: first those whose factors may become constants by
/// way of memory, and may be inexact, and then the others.
pub fn stored_and_other_products(
    module: Module,
    functions: &[Function],
) -> (Vec<Value>, Vec<Value>) {
    let stores = OnceCell::new();
    let mut tracer =
        Tracer { module, stores: &stores, values: HashMap::new(), slots: HashMap::new() };
    let (mut stored, mut others) = (Vec::new(), Vec::new());
    for &function in functions {
        for call in function.instructions().filter(|&one| must_keep_its_rounding(one)) {
            let factors = &call.call_arguments()[..2];
            let is_stored = !factors.iter().copied().any(is_power_of_two)
                && tracer.of_all(factors, function, 0) == Origin::Stored;
            if is_stored { stored.push(call) } else { others.push(call) }
        }
    }
    (stored, others)
}

/// Whether it is a scalar `llvm.fmuladd` without fast-math flags.
fn must_keep_its_rounding(call: Value) -> bool {
    fraction_bits(call.ty()).is_some()
        && call.intrinsic_name().is_some_and(|name| name.starts_with("fmuladd"))
        && call.fast_math() == 0
}

fn is_power_of_two(factor: Value) -> bool {
    let found = factor.constant_bits().zip(fraction_bits(factor.ty()));
    found.is_some_and(|(bits, fraction)| bits.trailing_zeros() >= fraction)
}

fn fraction_bits(ty: Ty) -> Option<u32> {
    match ty.kind() {
        TypeKind::LLVMFloatTypeKind => Some(23),
        TypeKind::LLVMDoubleTypeKind => Some(52),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Data,
    Literal,
    Stored,
}

/// What an address lies in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Variable(Value),
    /// Whatever a pointer leads to.
    Unknown,
    /// Any variable that a pointer could lead to.
    SomeVariable,
}

impl Owner {
    /// The owners under which a store to this one is filed.
    fn when_stored(self) -> Vec<Owner> {
        match self {
            Owner::Variable(it) if !it.is_only_named() => vec![self, Owner::SomeVariable],
            _ => vec![self],
        }
    }

    /// Those under which a load from this one looks.
    fn when_loaded(self) -> [Owner; 2] {
        [self, if self == Owner::Unknown { Owner::SomeVariable } else { Owner::Unknown }]
    }
}

/// A variable or a field. The offset is from the start of the holder, if type tags name one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Slot {
    owner: Owner,
    holder: Option<Metadata>,
    offset: i64,
    ty: Ty,
}

impl Slot {
    fn of(module: Module, access: Value, address: Value, ty: Ty) -> Option<Slot> {
        let (owner, in_owner) = place(module, address)?;
        let (holder, offset) = access.accessed_field().unzip();
        Some(Slot { owner, holder, offset: offset.unwrap_or(in_owner), ty })
    }
}

/// The owner and the offset, unless it is an element of an array.
fn place(module: Module, mut address: Value) -> Option<(Owner, i64)> {
    let mut offset = 0_i64;
    while let Some(step) = address.gep_offsets(module) {
        if !step.indices.is_empty() {
            return None;
        }
        (address, offset) = (step.base, offset.wrapping_add(step.constant));
    }
    // `operator[]` is not inlined yet.
    let is_subscript = address.called_function().is_some_and(|it| !it.value().is_declaration())
        && address.call_arguments().len() > 1;
    if is_subscript || address.is(Opcode::LLVMPHI) {
        return None;
    }
    let is_variable = address.is_global() || address.is(Opcode::LLVMAlloca);
    Some((if is_variable { Owner::Variable(address) } else { Owner::Unknown }, offset))
}

#[derive(Default)]
struct Stores {
    values: HashMap<Slot, Vec<(Value, Function)>>,
    /// What receives a copy of a constant, as in `now = defaults`.
    copied_to: HashSet<Owner>,
}

impl Stores {
    fn of(module: Module) -> Stores {
        let mut stores = Stores::default();
        for function in module.functions() {
            function.instructions().for_each(|one| _ = stores.add(module, function, one));
        }
        stores
    }

    fn add(&mut self, module: Module, function: Function, instruction: Value) -> Option<()> {
        if let Some(value) = instruction.stored_value() {
            // Sums start from zero, and every product of it is exact.
            if value.ty().is_pointer() || value.is_zero() {
                return None;
            }
            let slot = Slot::of(module, instruction, instruction.operand(1), value.ty())?;
            for owner in slot.owner.when_stored() {
                self.values.entry(Slot { owner, ..slot }).or_default().push((value, function));
            }
        } else if instruction.intrinsic_name()?.starts_with("memcpy")
            && instruction.operand(1).underlying_object().is_constant_variable()
        {
            self.copied_to.extend(place(module, instruction.operand(0))?.0.when_stored());
        }
        Some(())
    }
}

/// A value that depends on itself counts as data.
struct Tracer<'a> {
    module: Module,
    stores: &'a OnceCell<Stores>,
    values: HashMap<Value, Origin>,
    slots: HashMap<Slot, Origin>,
}

impl Tracer<'_> {
    /// For what is computed from all of them.
    fn of_all(&mut self, values: &[Value], within: Function, depth: usize) -> Origin {
        let mut all = Origin::Literal;
        for &value in values {
            match self.of(value, within, depth) {
                Origin::Data => return Origin::Data,
                one => all = all.max(one),
            }
        }
        all
    }

    /// For what is one of them in each place where it is inlined.
    fn of_any(&mut self, values: impl Iterator<Item = (Value, Function)>, depth: usize) -> Origin {
        values.map(|(value, within)| self.of(value, within, depth)).max().unwrap_or(Origin::Data)
    }

    fn of(&mut self, value: Value, within: Function, depth: usize) -> Origin {
        if value.is_constant() {
            return Origin::Literal;
        } else if let Some(&known) = self.values.get(&value) {
            return known;
        } else if depth > MAX_DEPTH {
            return Origin::Data;
        }
        self.values.insert(value, Origin::Data);
        let origin = self.by_definition(value, within, depth + 1).unwrap_or(Origin::Data);
        self.values.insert(value, origin);
        origin
    }

    fn by_definition(&mut self, value: Value, within: Function, depth: usize) -> Option<Origin> {
        Some(match value.opcode() {
            None => {
                let at = position(within, value)?;
                let passed =
                    |call: Value| Some((*call.call_arguments().get(at)?, call.block()?.function()));
                self.of_any(calls_of(within).into_iter().filter_map(passed), depth)
            }
            Some(Opcode::LLVMLoad) => {
                let slot = Slot::of(self.module, value, value.operand(0), value.ty())?;
                let slots = slot.owner.when_loaded().map(|owner| Slot { owner, ..slot });
                slots.into_iter().map(|slot| self.of_slot(slot, depth)).max()?
            }
            Some(Opcode::LLVMAlloca) => Origin::Data,
            Some(Opcode::LLVMSelect) => self.of_all(&value.operands()[1..], within, depth),
            Some(Opcode::LLVMCall | Opcode::LLVMInvoke) => {
                let callee = value.called_function()?;
                let ends = callee.blocks().into_iter().filter_map(|block| block.terminator());
                let returns = ends.filter(|end| end.is(Opcode::LLVMRet));
                if !callee.value().is_declaration() {
                    let results =
                        returns.filter_map(|end| Some((*end.operands().first()?, callee)));
                    self.of_any(results, depth)
                } else if value.ty().has_floats() && !value.call_arguments().is_empty() {
                    self.of_all(&value.call_arguments(), within, depth)
                } else {
                    Origin::Data
                }
            }
            Some(_) => self.of_all(&value.operands(), within, depth),
        })
    }

    fn of_slot(&mut self, slot: Slot, depth: usize) -> Origin {
        if let Some(&known) = self.slots.get(&slot) {
            return known;
        }
        self.slots.insert(slot, Origin::Data);
        let stores = self.stores.get_or_init(|| Stores::of(self.module));
        let values = stores.values.get(&slot).into_iter().flatten().copied();
        let is_set =
            stores.copied_to.contains(&slot.owner) || self.of_any(values, depth) > Origin::Data;
        let origin = if is_set { Origin::Stored } else { Origin::Data };
        self.slots.insert(slot, origin);
        origin
    }
}
