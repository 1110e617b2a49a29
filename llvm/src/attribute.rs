//! Attributes of functions and of calls.

use crate::{Function, Module, Ty, Value, borrowed_text, bridge};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMAttributeRef;

#[derive(Clone, Copy, PartialEq)]
pub enum AttributeSlot {
    Function,
    Result,
    Argument(u32),
}

impl AttributeSlot {
    fn index(self) -> u32 {
        match self {
            AttributeSlot::Function => llvm_sys::LLVMAttributeFunctionIndex,
            AttributeSlot::Result => llvm_sys::LLVMAttributeReturnIndex,
            AttributeSlot::Argument(position) => position + 1,
        }
    }
}

#[derive(Clone)]
pub enum AttributeData {
    Number(u64),
    Type(Ty),
    Text(String),
}

#[derive(Clone)]
pub struct Attribute {
    pub name: String,
    pub data: AttributeData,
}

impl Attribute {
    pub fn flag(name: &str) -> Attribute {
        Attribute { name: name.into(), data: AttributeData::Number(0) }
    }

    pub fn text(name: &str, text: &str) -> Attribute {
        Attribute { name: name.into(), data: AttributeData::Text(text.into()) }
    }

    /// `None` for hints that hold a range of values, which can be dropped.
    fn read(raw: LLVMAttributeRef) -> Option<Attribute> {
        if ffi!(LLVMIsStringAttribute(raw)) != 0 {
            let (mut name_size, mut text_size) = (0, 0);
            let name = ffi!(LLVMGetStringAttributeKind(raw, &mut name_size));
            let text = ffi!(LLVMGetStringAttributeValue(raw, &mut text_size));
            let text = borrowed_text(text, text_size as usize);
            return Some(Attribute::text(&borrowed_text(name, name_size as usize), &text));
        }
        let name = Some(ffi!(bridge::docc_attribute_name(raw)).copy()).filter(|n| !n.is_empty())?;
        let data = match ffi!(LLVMIsTypeAttribute(raw)) {
            0 => AttributeData::Number(ffi!(LLVMGetEnumAttributeValue(raw))),
            _ => AttributeData::Type(Ty(ffi!(LLVMGetTypeAttributeValue(raw)))),
        };
        Some(Attribute { name, data })
    }

    fn create(&self, module: Module) -> LLVMAttributeRef {
        let (context, name, size) = (module.context(), self.name.as_ptr().cast(), self.name.len());
        let kind = || match ffi!(LLVMGetEnumAttributeKindForName(name, size)) {
            0 => panic!("LLVM has no attribute `{}`", self.name),
            kind => kind,
        };
        match &self.data {
            AttributeData::Number(value) => {
                let kind = kind();
                ffi!(LLVMCreateEnumAttribute(context, kind, *value))
            }
            AttributeData::Type(ty) => {
                let kind = kind();
                ffi!(LLVMCreateTypeAttribute(context, kind, ty.0))
            }
            AttributeData::Text(text) => {
                let (data, length) = (text.as_ptr().cast(), text.len() as u32);
                ffi!(LLVMCreateStringAttribute(context, name, size as u32, data, length))
            }
        }
    }
}

fn read_all(count: u32, fill: impl FnOnce(*mut LLVMAttributeRef)) -> Vec<Attribute> {
    let mut raw = vec![std::ptr::null_mut(); count as usize];
    fill(raw.as_mut_ptr());
    raw.into_iter().filter_map(Attribute::read).collect()
}

impl Function {
    pub fn attributes(self, slot: AttributeSlot) -> Vec<Attribute> {
        let count = ffi!(LLVMGetAttributeCountAtIndex(self.raw(), slot.index()));
        read_all(count, |raw| ffi!(LLVMGetAttributesAtIndex(self.raw(), slot.index(), raw)))
    }

    pub fn has_attribute(self, name: &str) -> bool {
        self.attributes(AttributeSlot::Function).iter().any(|attribute| attribute.name == name)
    }

    pub fn text_attribute(self, name: &str) -> Option<String> {
        match self
            .attributes(AttributeSlot::Function)
            .into_iter()
            .find(|one| one.name == name)?
            .data
        {
            AttributeData::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn add_attribute(self, slot: AttributeSlot, attribute: &Attribute) {
        let raw = attribute.create(self.module());
        ffi!(LLVMAddAttributeAtIndex(self.raw(), slot.index(), raw));
    }
}

impl Value {
    pub fn call_attributes(self, slot: AttributeSlot) -> Vec<Attribute> {
        let count = ffi!(LLVMGetCallSiteAttributeCount(self.0, slot.index()));
        read_all(count, |raw| ffi!(LLVMGetCallSiteAttributes(self.0, slot.index(), raw)))
    }

    /// Of a function or a call: from itself, its result and each argument.
    pub fn remove_attribute(self, name: &str) {
        ffi!(bridge::docc_remove_attribute(self.0, crate::c_string(name).as_ptr(), false));
    }

    /// Of a function or a call.
    pub fn remove_result_attribute(self, name: &str) {
        ffi!(bridge::docc_remove_attribute(self.0, crate::c_string(name).as_ptr(), true));
    }

    pub fn add_call_attribute(self, slot: AttributeSlot, attribute: &Attribute) {
        let module = self.block().expect("a call is in a block").function().module();
        let raw = attribute.create(module);
        ffi!(LLVMAddCallSiteAttribute(self.0, slot.index(), raw));
    }
}
