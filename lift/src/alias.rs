//! Records what LLVM's alias analyses know, as data.
//!
//! They answer for one iteration, so they are asked only what holds across all: whether two
//! pointers from outside the loop name different objects, and what the types of accesses allow.
//! `noalias` scopes are not read at all.

use crate::calls::{does_nothing, effects};
use crate::values::Lifter;
use docc_llvm::{Host, Metadata, NaturalLoop, Opcode, Value};
use docc_sdfg::{AliasClass, Effects};

/// Later ones go without facts, as the questions grow with the square.
const MAX_OBJECTS: usize = 64;
const MAX_CLASSES: usize = 48;

impl Lifter<'_> {
    pub fn alias_class(&mut self, access: Value) -> Option<AliasClass> {
        let tag = access.metadata("tbaa")?;
        let examples = &mut self.class_examples;
        let known = examples.iter().position(|example| example.metadata("tbaa") == Some(tag));
        if known.is_none() && examples.len() < MAX_CLASSES {
            examples.push(access);
            return Some(self.sdfg.add_class());
        }
        known.map(|index| AliasClass::from_u32(index as u32))
    }

    pub fn record_alias_facts(&mut self) {
        let function = self.root.header.function();
        let objects = &self.objects[..self.objects.len().min(MAX_OBJECTS)];
        // LLVM finds these only later, and not at all once a guard has compared their addresses.
        let named = |&(_, pointer): &(_, Value)| {
            Some(pointer.underlying_object()).filter(|object| object.is_only_named())
        };
        let names: Vec<Option<Value>> = objects.iter().map(named).collect();
        for (index, &(a, first)) in objects.iter().enumerate() {
            for (&(b, second), name) in objects[..index].iter().zip(&names) {
                if *name != names[index] || !self.host.objects_may_alias(function, first, second) {
                    self.sdfg.distinct_objects.insert(a, b);
                }
            }
        }
        let classes = || self.class_examples.iter().copied().zip((0..).map(AliasClass::from_u32));
        for (first, a) in classes() {
            for (second, b) in classes().take_while(|&(_, b)| b < a) {
                if !self.host.types_may_alias(first, second) {
                    self.sdfg.disjoint_classes.insert(a, b);
                }
            }
        }
    }
}

/// The type tags of all that a loop writes, if it all has one. `errno` is not counted.
pub fn written_types(host: &Host, root: &NaturalLoop) -> Option<Vec<Metadata>> {
    use Opcode::*;
    let mut tags = Vec::new();
    for one in root.blocks.iter().flat_map(|block| block.instructions()) {
        match one.opcode()? {
            LLVMStore => {
                let tag = one.metadata("tbaa")?;
                tags.extend((!tags.contains(&tag)).then_some(tag));
            }
            LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMVAArg | LLVMFence => return None,
            _ if one.is_call() => {
                let is_hint = one.intrinsic_name().is_some_and(|name| does_nothing(&name));
                if !is_hint && effects(host, one) > Effects::Errno {
                    return None;
                }
            }
            _ => {}
        }
    }
    Some(tags)
}
