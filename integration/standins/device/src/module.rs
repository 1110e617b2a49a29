//! Loads PTX: lays out its variables and decodes every kernel.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::execute::Program;
use crate::memory::{Memory, Space};
use crate::ptx::{self, Function, Unit, Variable};
use crate::{External, decode};

/// What differs between the vendors in loading a module.
#[derive(Clone, Copy)]
pub struct Toolchain {
    /// Finds the functions that a module calls but does not define.
    pub library: fn(&str) -> Option<External>,
    /// Whether the real driver would give the PTX to NVIDIA's assembler, faults and all.
    pub has_ptxas: bool,
}

/// What the header of some PTX asks of the driver and the device.
pub struct Requirements {
    /// Ten times the version.
    pub version: u32,
    pub capability: u32,
}

impl Requirements {
    /// `None` if the text is not PTX.
    pub fn of(text: &str) -> Option<Self> {
        ptx::header(text).map(|(version, capability)| Self { version, capability })
    }
}

pub struct Module {
    pub kernels: Vec<Kernel>,
    /// The addresses of all its variables.
    pub variables: Vec<u64>,
}

pub struct Kernel {
    pub name: String,
    pub ptx: Arc<str>,
    pub parameters: Vec<Parameter>,
    pub most_threads: u64,
    pub required_threads: Option<u64>,
    pub program: Program,
}

pub struct Parameter {
    pub type_name: String,
    pub symbol: Symbol,
    pub alignment: u64,
}

/// A variable's place in memory.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub address: u64,
    pub size: u64,
    pub space: Space,
}

pub fn load(text: &str, toolchain: Toolchain, memory: &mut Memory) -> Result<Module> {
    let (unit, ptx) = (ptx::parse(text)?, Arc::from(text));
    let mut linker =
        Linker { unit: &unit, toolchain, memory, names: HashMap::new(), variables: Vec::new() };
    for variable in &unit.variables {
        let symbol = linker.allocate(variable.space, variable.size)?;
        linker.names.insert(variable.name, symbol);
    }
    unit.variables.iter().try_for_each(|variable| linker.initialise(variable))?;
    let kernels = unit.functions.iter().filter(|function| function.is_kernel);
    let kernels = kernels.map(|function| linker.kernel(function, &ptx)).collect::<Result<_>>()?;
    Ok(Module { kernels, variables: linker.variables })
}

pub struct Linker<'a> {
    unit: &'a Unit<'a>,
    pub toolchain: Toolchain,
    memory: &'a mut Memory,
    names: HashMap<&'a str, Symbol>,
    variables: Vec<u64>,
}

impl<'a> Linker<'a> {
    pub fn allocate(&mut self, space: Space, size: u64) -> Result<Symbol> {
        let address = self.memory.allocate(space, size).context("a variable is too large")?;
        self.variables.push(address);
        Ok(Symbol { address, size, space })
    }

    pub fn variable(&self, name: &str) -> Option<Symbol> {
        self.names.get(name).copied()
    }

    pub fn function(&self, name: &str) -> Option<&'a Function<'a>> {
        self.unit.functions.iter().find(|function| function.name == name)
    }

    pub fn external(&self, name: &str) -> Option<External> {
        (self.toolchain.library)(name)
    }

    fn initialise(&mut self, variable: &Variable) -> Result<()> {
        let mut bytes = Vec::new();
        for initial in &variable.initial {
            let base = match initial.symbol {
                Some(name) => {
                    self.variable(name).with_context(|| format!("unknown name `{name}`"))?.address
                }
                None => 0,
            };
            let value =
                (base.wrapping_add(initial.offset) & initial.mask) >> initial.mask.trailing_zeros();
            bytes.extend(&value.to_le_bytes()[..variable.element_size as usize]);
        }
        bytes.resize(variable.size as usize, 0);
        self.memory.contents(self.names[variable.name].address).copy_from_slice(&bytes);
        Ok(())
    }

    fn kernel(&mut self, function: &'a Function<'a>, ptx: &Arc<str>) -> Result<Kernel> {
        let mut parameters = Vec::new();
        for &Variable { type_name, size, alignment, .. } in &function.parameters {
            let symbol = self.allocate(Space::Parameter, size)?;
            parameters.push(Parameter { type_name: type_name.into(), symbol, alignment });
        }
        let symbols: Vec<_> = parameters.iter().map(|parameter| parameter.symbol).collect();
        Ok(Kernel {
            name: function.name.into(),
            ptx: ptx.clone(),
            parameters,
            most_threads: function.most_threads.unwrap_or(1024),
            required_threads: function.required_threads,
            program: decode::kernel(self, function, &symbols)?,
        })
    }
}
