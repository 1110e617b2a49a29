//! Turns a kernel's statements into steps, so that nothing is looked up while it runs.
//!
//! Every modifier of every instruction must be understood by one of the submodules.

mod access;
mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod opcode;
mod soft;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail};

use crate::execute::{Action, Label, Program, SPECIAL_REGISTERS, Step};
use crate::lanes::{Register, lanewise};
use crate::memory::Space;
use crate::module::{Linker, Symbol};
use crate::ptx::{Function, Instruction, Operand, Statement, Variable};
use opcode::{Opcode, Type};

pub fn kernel<'a>(
    linker: &mut Linker<'a>,
    function: &'a Function<'a>,
    parameters: &[Symbol],
) -> Result<Program> {
    let mut decoder = Decoder {
        linker,
        program: Program::default(),
        scopes: vec![HashMap::new()],
        frames: Vec::new(),
        widths: HashMap::new(),
        floats: HashSet::new(),
        carry: Register(0),
        line: 0,
        guard: None,
    };
    for name in SPECIAL_REGISTERS {
        for axis in ["x", "y", "z"] {
            let register = decoder.temporary();
            decoder.bind(&format!("{name}.{axis}"), Binding::Register(register));
        }
    }
    decoder.carry = decoder.temporary();
    decoder.inline(function, parameters)?;
    decoder.emit(Action::Exit);
    Ok(decoder.program)
}

#[derive(Clone)]
enum Binding {
    Register(Register),
    Symbol(Symbol),
    Label(Label),
    Targets(Vec<Label>),
}

/// A function that is being inlined.
struct Frame<'a> {
    name: &'a str,
    end: Label,
}

struct Decoder<'a, 'b> {
    linker: &'b mut Linker<'a>,
    program: Program,
    scopes: Vec<HashMap<String, Binding>>,
    frames: Vec<Frame<'a>>,
    /// By number, the bits of each declared register.
    widths: HashMap<usize, u32>,
    /// The numbers of those that a floating-point instruction has written.
    floats: HashSet<usize>,
    carry: Register,
    /// These two are of the instruction at hand, and go with each of its steps.
    line: u32,
    guard: Option<(Register, bool)>,
}

impl<'a> Decoder<'a, '_> {
    /// `arguments` are the variables that hold the results and then the parameters.
    fn inline(&mut self, function: &'a Function<'a>, arguments: &[Symbol]) -> Result<()> {
        let end = self.new_label();
        self.frames.push(Frame { name: function.name, end });
        let callers = self.scopes.split_off(1);
        self.scopes.push(HashMap::new());
        for (variable, &argument) in
            function.results.iter().chain(&function.parameters).zip(arguments)
        {
            self.bind(variable.name, Binding::Symbol(argument));
        }
        self.block(&function.body)?;
        self.scopes.pop();
        self.scopes.extend(callers);
        self.frames.pop();
        self.place(end);
        self.guard = None;
        Ok(())
    }

    fn block(&mut self, statements: &'a [Statement<'a>]) -> Result<()> {
        self.scopes.push(HashMap::new());
        for statement in statements {
            if let Statement::Label(name) = statement {
                let label = self.new_label();
                self.bind(name, Binding::Label(label));
            }
        }
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        self.scopes.pop();
        Ok(())
    }

    fn statement(&mut self, statement: &'a Statement<'a>) -> Result<()> {
        match statement {
            Statement::Registers(ty, names) => {
                let bits = Type::named(ty.trim_start_matches('.')).map(|ty| ty.bits);
                for name in names {
                    let register = self.temporary();
                    self.widths.extend(bits.map(|bits| (register.0, bits)));
                    self.bind(name, Binding::Register(register));
                }
            }
            Statement::Variable(variable) => self.declare(variable)?,
            Statement::Label(name) => self.place(self.label(name)?),
            Statement::BranchTargets(name, targets) => {
                let labels = targets.iter().map(|name| self.label(name)).collect::<Result<_>>()?;
                self.bind(name, Binding::Targets(labels));
            }
            Statement::Block(statements) => self.block(statements)?,
            Statement::Instruction(instruction) => {
                self.instruction(instruction).with_context(|| {
                    format!(
                        "cannot run `{}` on line {} of the PTX",
                        instruction.opcode, instruction.line
                    )
                })?
            }
        }
        Ok(())
    }

    fn declare(&mut self, variable: &Variable) -> Result<()> {
        let space = if variable.space == Space::Parameter { Space::Local } else { variable.space };
        let symbol = self.linker.allocate(space, variable.size)?;
        if space == Space::Local {
            self.program.local.push(symbol.address);
        }
        self.bind(variable.name, Binding::Symbol(symbol));
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<()> {
        self.line = instruction.line;
        self.guard = match instruction.guard {
            Some((name, wanted)) => Some((self.source(&Operand::Name(name))?, wanted)),
            None => None,
        };
        let operands = &instruction.operands[..];
        let opcode = &mut Opcode::new(instruction.opcode);
        let mut types = instruction.opcode.split('.').skip(1).filter_map(Type::named);
        if let (Some(Type { is_float: true, .. }), [result @ Operand::Name(_), ..]) =
            (types.next(), operands)
        {
            let result = self.destination(result)?;
            self.floats.insert(result.0);
        }
        match opcode.name {
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "bar" | "barrier" | "membar"
            | "fence" => self.control(opcode, operands),
            "ld" | "ldu" => self.load(opcode, operands),
            "st" => self.store(opcode, operands),
            "atom" => self.atomic(opcode, operands),
            "cvt" => self.convert(opcode, operands),
            "setp" => self.compare(opcode, operands),
            "mov" | "cvta" | "selp" | "and" | "or" | "xor" | "not" | "shl" | "shr" | "shf"
            | "bfe" | "bfi" | "bfind" | "prmt" | "popc" | "clz" | "brev" | "szext" | "bmsk" => {
                self.bits(opcode, operands)
            }
            _ if opcode.ends_in_float() => self.float(opcode, operands),
            _ => self.integer(opcode, operands),
        }?;
        opcode.finish()
    }

    fn emit(&mut self, action: Action) {
        self.program.steps.push(Step { line: self.line, guard: self.guard, action });
    }

    fn assign<const N: usize>(
        &mut self,
        result: Register,
        sources: [Register; N],
        function: impl Fn([u64; N]) -> u64 + Send + 'static,
    ) {
        self.emit(Action::Compute(lanewise(result, sources, function)));
    }

    /// As [`Decoder::assign`], into a new register.
    fn derive<const N: usize>(
        &mut self,
        sources: [Register; N],
        function: impl Fn([u64; N]) -> u64 + Send + 'static,
    ) -> Register {
        let result = self.temporary();
        self.assign(result, sources, function);
        result
    }

    /// As [`Decoder::assign`], given the result and then the sources.
    fn apply<const N: usize>(
        &mut self,
        registers: &[Register],
        function: impl Fn([u64; N]) -> u64 + Send + 'static,
    ) -> Result<()> {
        let sources = registers.get(1..).and_then(|sources| sources.try_into().ok());
        let sources = sources.with_context(|| format!("expected {} operands", N + 1))?;
        self.assign(registers[0], sources, function);
        Ok(())
    }

    /// The result and then the sources.
    fn registers(&mut self, operands: &[Operand]) -> Result<Vec<Register>> {
        let (result, sources) = operands.split_first().context("unknown opcode")?;
        let result = self.destination(result);
        std::iter::once(result).chain(sources.iter().map(|source| self.source(source))).collect()
    }

    fn destination(&mut self, operand: &Operand) -> Result<Register> {
        match operand {
            Operand::Name("_") => Ok(self.temporary()),
            Operand::Name(name) if let Binding::Register(register) = self.find(name)? => {
                Ok(register)
            }
            _ => bail!("{operand:?} is not a register"),
        }
    }

    fn source(&mut self, operand: &Operand) -> Result<Register> {
        if let Operand::Number(value) = operand {
            return Ok(self.constant(*value));
        }
        let Some(symbol) = self.symbol(operand) else { return self.destination(operand) };
        if symbol.space == Space::Shared && !self.program.shared.contains(&symbol.address) {
            self.program.shared.push(symbol.address);
        }
        Ok(self.constant(symbol.address))
    }

    fn symbol(&self, operand: &Operand) -> Option<Symbol> {
        match operand {
            Operand::Name(name) if let Ok(Binding::Symbol(symbol)) = self.find(name) => {
                Some(symbol)
            }
            _ => None,
        }
    }

    fn label(&self, name: &str) -> Result<Label> {
        let Binding::Label(label) = self.find(name)? else { bail!("`{name}` is not a label") };
        Ok(label)
    }

    fn find(&self, name: &str) -> Result<Binding> {
        let inner = self.scopes.iter().rev().find_map(|scope| scope.get(name)).cloned();
        (inner.or_else(|| self.linker.variable(name).map(Binding::Symbol)))
            .with_context(|| format!("unknown name `{name}`"))
    }

    fn bind(&mut self, name: &str, binding: Binding) {
        self.scopes.last_mut().expect("the outermost scope stays").insert(name.into(), binding);
    }

    fn constant(&mut self, value: u64) -> Register {
        let known = self.program.constants.get(&value).copied();
        let register = known.unwrap_or_else(|| self.temporary());
        self.program.constants.insert(value, register);
        register
    }

    fn temporary(&mut self) -> Register {
        self.program.registers += 1;
        Register(self.program.registers - 1)
    }

    fn new_label(&mut self) -> Label {
        self.program.labels.push(usize::MAX);
        Label(self.program.labels.len() - 1)
    }

    fn place(&mut self, label: Label) {
        self.program.labels[label.0] = self.program.steps.len();
    }
}
