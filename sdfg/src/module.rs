//! A module: functions that may call each other, and the data that they share.
//!
//! A function refers to a symbol by `Callee::Symbol` or `Storage::Global`. A symbol that its module
//! does not define means something outside, such as `sqrt` or a function of the user's program.

use crate::{Callee, Constant, Operation, OperationKind, Sdfg, Storage, Type};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Module {
    /// For messages.
    pub name: String,
    /// Each one's symbol is its name.
    pub functions: Vec<Sdfg>,
    pub globals: Vec<Global>,
    pub spec_constants: Vec<SpecConstant>,
    /// Symbols that mean something outside, whether or not a function refers to them.
    pub externals: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Global {
    pub symbol: String,
    pub ty: Type,
    pub kind: GlobalKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub enum GlobalKind {
    /// The module's own. Without an initial value it starts as zeros.
    Private { initial: Option<Constant>, is_constant: bool },
    /// Memory that is shared by everything that names this descriptor set and binding.
    Bound { set: u32, binding: u32 },
    /// A read-only value that the compiler supplies, by name.
    BuiltIn(String),
}

/// A read-only scalar whose value can be chosen when compiling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SpecConstant {
    pub symbol: String,
    pub id: u32,
    pub default: Constant,
}

impl Module {
    pub fn function(&self, name: &str) -> Option<&Sdfg> {
        self.functions.iter().find(|function| function.name == name)
    }

    /// The symbols of its functions, then of its globals, then of its specialisation constants.
    pub fn defined(&self) -> impl Iterator<Item = &String> {
        let functions = self.functions.iter().map(|function| &function.name);
        let globals = self.globals.iter().map(|global| &global.symbol);
        functions.chain(globals).chain(self.spec_constants.iter().map(|constant| &constant.symbol))
    }

    /// The symbols that it takes from outside.
    pub fn imports(&self) -> BTreeSet<String> {
        let defined: BTreeSet<&String> = self.defined().collect();
        let references = self.functions.iter().flat_map(Sdfg::references);
        references
            .filter(|symbol| !defined.contains(symbol))
            .chain(&self.externals)
            .cloned()
            .collect()
    }

    /// Adds a part of the same module, where a symbol means what it means here. A global or
    /// constant that both declare alike is kept once.
    pub fn absorb(&mut self, part: Module) {
        fn add_new<T: PartialEq>(all: &mut Vec<T>, more: Vec<T>) {
            for item in more {
                if !all.contains(&item) {
                    all.push(item);
                }
            }
        }
        self.functions.extend(part.functions);
        add_new(&mut self.globals, part.globals);
        add_new(&mut self.spec_constants, part.spec_constants);
        self.externals.extend(part.externals);
    }

    /// Renames, all at once, each definition and reference for which `new_name` has an answer.
    pub fn rename(&mut self, new_name: &impl Fn(&str) -> Option<String>) {
        let mut rename = |symbol: &mut String| {
            if let Some(new) = new_name(symbol) {
                *symbol = new;
            }
        };
        self.globals.iter_mut().for_each(|global| rename(&mut global.symbol));
        self.spec_constants.iter_mut().for_each(|constant| rename(&mut constant.symbol));
        for function in &mut self.functions {
            rename(&mut function.name);
            for_each_reference(function, &mut rename);
        }
    }
}

impl From<Sdfg> for Module {
    fn from(function: Sdfg) -> Module {
        Module { name: function.name.clone(), functions: vec![function], ..Module::default() }
    }
}

fn for_each_reference(function: &mut Sdfg, visit: &mut impl FnMut(&mut String)) {
    for container in function.containers.values_mut() {
        if let Storage::Global { symbol } = &mut container.storage {
            visit(symbol);
        }
    }
    function.for_each_operation_mut(&mut |operation| {
        if let OperationKind::Call(call) = &mut operation.kind
            && let Callee::Symbol(symbol) = &mut call.callee
        {
            visit(symbol);
        }
    });
}

impl Sdfg {
    /// The symbols that it calls or takes the address of.
    pub fn references(&self) -> impl Iterator<Item = &String> {
        let addressed = self.containers.values().filter_map(|container| match &container.storage {
            Storage::Global { symbol } => Some(symbol),
            _ => None,
        });
        addressed.chain(self.operations().into_iter().filter_map(Operation::callee))
    }
}
