//! The syntax of PTX, as far as LLVM and libdevice write it.

mod lexer;
mod parser;

pub use parser::{header, parse};

use crate::memory::Space;

#[derive(Default)]
pub struct Unit<'a> {
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    pub most_threads: Option<u64>,
    pub required_threads: Option<u64>,
    pub body: Vec<Statement<'a>>,
}

pub struct Variable<'a> {
    pub name: &'a str,
    pub space: Space,
    /// Such as `u32`, or `ptr` for a parameter that says it is one.
    pub type_name: &'a str,
    pub alignment: u64,
    pub element_size: u64,
    pub size: u64,
    pub initial: Vec<Initial<'a>>,
}

/// An element of an initialiser: the bits under `mask` of `symbol + offset`.
pub struct Initial<'a> {
    pub symbol: Option<&'a str>,
    pub offset: u64,
    pub mask: u64,
}

pub enum Statement<'a> {
    /// Their type, and their names.
    Registers(&'a str, Vec<String>),
    Variable(Variable<'a>),
    Label(&'a str),
    BranchTargets(&'a str, Vec<&'a str>),
    Block(Vec<Statement<'a>>),
    Instruction(Instruction<'a>),
}

pub struct Instruction<'a> {
    pub line: u32,
    /// A predicate, and the value that it must have.
    pub guard: Option<(&'a str, bool)>,
    /// With its modifiers.
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Debug)]
pub enum Operand<'a> {
    Name(&'a str),
    Number(u64),
    /// `[base+offset]`
    Address(Box<Operand<'a>>, u64),
    /// In braces or parentheses.
    List(Vec<Operand<'a>>),
}

impl Operand<'_> {
    /// The members of a list, or else the operand alone.
    pub fn elements(&self) -> &[Self] {
        match self {
            Self::List(elements) => elements,
            _ => std::slice::from_ref(self),
        }
    }
}
