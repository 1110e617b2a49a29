//! Reads PTX into a [`Unit`].

use anyhow::{Context, Result, bail, ensure};

use super::lexer::{self, Token};
use super::{Function, Initial, Instruction, Operand, Statement, Unit, Variable};
use crate::memory::Space;

/// Ten times the version, and the number of the target.
pub fn header(source: &str) -> Option<(u32, u32)> {
    let words: Vec<_> = lexer::tokens(source).take(4).map(|token| token.text).collect();
    let [".version", version, ".target", target] = words[..] else { return None };
    let target = target.strip_prefix("sm_")?.trim_end_matches(char::is_alphabetic);
    Some((version.replace('.', "").parse().ok()?, target.parse().ok()?))
}

pub fn parse(source: &str) -> Result<Unit<'_>> {
    let mut parser = Parser { tokens: lexer::tokens(source).collect(), position: 0 };
    parser.unit().with_context(|| format!("cannot read line {} of the PTX", parser.line()))
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    position: usize,
}

impl<'a> Parser<'a> {
    fn unit(&mut self) -> Result<Unit<'a>> {
        let mut unit = Unit::default();
        while self.position < self.tokens.len() {
            match self.next()? {
                ".version" | ".target" => drop(self.separated(Self::next)?),
                ".address_size" => self.expect("64")?,
                ".visible" | ".weak" | ".common" => {}
                ".extern" => ensure!(self.peek() == ".func", "an external variable"),
                ".section" => while self.next()? != "}" {},
                kind @ (".entry" | ".func") => unit.functions.extend(self.function(kind)?),
                space => {
                    unit.variables.push(self.variable(space)?);
                    self.expect(";")?;
                }
            }
        }
        Ok(unit)
    }

    /// `None` for a declaration.
    fn function(&mut self, kind: &str) -> Result<Option<Function<'a>>> {
        let mut function = Function {
            is_kernel: kind == ".entry",
            results: self.parameters()?,
            name: self.name()?,
            parameters: self.parameters()?,
            most_threads: None,
            required_threads: None,
            body: Vec::new(),
        };
        loop {
            match self.next()? {
                ";" => return Ok(None),
                "{" => return Ok(Some(Function { body: self.block()?, ..function })),
                ".maxntid" => function.most_threads = Some(self.product()?),
                ".reqntid" => function.required_threads = Some(self.product()?),
                ".minnctapersm" | ".maxnreg" => drop(self.number()?),
                ".noreturn" => {}
                other => bail!("unknown directive `{other}`"),
            }
        }
    }

    fn parameters(&mut self) -> Result<Vec<Variable<'a>>> {
        if !self.eat("(") {
            return Ok(Vec::new());
        }
        self.list(")", |parser| parser.next().and_then(|space| parser.variable(space)))
    }

    fn variable(&mut self, space: &str) -> Result<Variable<'a>> {
        let known = space.strip_prefix('.').and_then(Space::named);
        let space = known.with_context(|| format!("unknown directive `{space}`"))?;
        let alignment = if self.eat(".align") { self.number()? } else { 1 };
        let mut type_name = self.next()?;
        let element_size = match type_name {
            ".b8" | ".u8" | ".s8" => 1,
            ".b16" | ".u16" | ".s16" | ".f16" => 2,
            ".b32" | ".u32" | ".s32" | ".f32" => 4,
            ".b64" | ".u64" | ".s64" | ".f64" => 8,
            other => bail!("unknown type `{other}`"),
        };
        // These describe what a pointer parameter points to.
        if self.eat(".ptr") {
            type_name = ".ptr";
            self.eat(".global");
            self.expect(".align")?;
            self.number()?;
        }
        let name = self.name()?;
        let count = if self.eat("[") { self.number_before("]")? } else { 1 };
        let initial = match self.eat("=") {
            false => Vec::new(),
            true if self.eat("{") => self.list("}", Self::initial)?,
            true => vec![self.initial()?],
        };
        let alignment = alignment.max(element_size);
        Ok(Variable {
            name,
            space,
            type_name: &type_name[1..],
            alignment,
            element_size,
            size: element_size * count,
            initial,
        })
    }

    fn initial(&mut self) -> Result<Initial<'a>> {
        let mut initial = match self.operand()? {
            Operand::Name("generic") if self.eat("(") => self.initial_in_parentheses()?,
            Operand::Number(mask) if self.eat("(") => {
                Initial { mask, ..self.initial_in_parentheses()? }
            }
            Operand::Name(name) => Initial { symbol: Some(name), offset: 0, mask: u64::MAX },
            Operand::Number(offset) => Initial { symbol: None, offset, mask: u64::MAX },
            other => bail!("unknown initialiser {other:?}"),
        };
        initial.offset = initial.offset.wrapping_add(self.offset()?);
        Ok(initial)
    }

    fn initial_in_parentheses(&mut self) -> Result<Initial<'a>> {
        let initial = self.initial()?;
        self.expect(")").map(|()| initial)
    }

    /// Starts after the opening brace.
    fn block(&mut self) -> Result<Vec<Statement<'a>>> {
        let mut statements = Vec::new();
        while !self.eat("}") {
            statements.extend(self.statement()?);
        }
        Ok(statements)
    }

    fn statement(&mut self) -> Result<Option<Statement<'a>>> {
        let statement = match self.next()? {
            "{" => return Ok(Some(Statement::Block(self.block()?))),
            ".pragma" => return self.next().and_then(|_| self.expect(";")).map(|()| None),
            ".reg" => {
                let ty = self.next()?;
                Statement::Registers(ty, self.separated(Self::registers)?.concat())
            }
            "@" => {
                let wanted = !self.eat("!");
                let (predicate, opcode) = (self.next()?, self.next()?);
                self.instruction(Some((predicate, wanted)), opcode)?
            }
            space if space.starts_with('.') => Statement::Variable(self.variable(space)?),
            label if self.eat(":") => match self.eat(".branchtargets") {
                true => Statement::BranchTargets(label, self.separated(Self::next)?),
                false => return Ok(Some(Statement::Label(label))),
            },
            opcode => self.instruction(None, opcode)?,
        };
        self.expect(";").map(|()| Some(statement))
    }

    fn registers(&mut self) -> Result<Vec<String>> {
        let name = self.next()?;
        if !self.eat("<") {
            return Ok(vec![name.into()]);
        }
        Ok((0..self.number_before(">")?).map(|index| format!("{name}{index}")).collect())
    }

    fn instruction(
        &mut self,
        guard: Option<(&'a str, bool)>,
        opcode: &'a str,
    ) -> Result<Statement<'a>> {
        let line = self.line();
        let operands = if self.peek() == ";" { Vec::new() } else { self.separated(Self::operand)? };
        Ok(Statement::Instruction(Instruction { line, guard, opcode, operands }))
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        Ok(match self.next()? {
            "{" => Operand::List(self.list("}", Self::operand)?),
            "(" => Operand::List(self.list(")", Self::operand)?),
            "[" => {
                let address = Operand::Address(Box::new(self.operand()?), self.offset()?);
                self.expect("]")?;
                address
            }
            "-" => Operand::Number(self.number()?.wrapping_neg()),
            word if word.starts_with(lexer::is_word) => {
                lexer::number(word).map_or(Operand::Name(word), Operand::Number)
            }
            other => bail!("unexpected `{other}`"),
        })
    }

    fn offset(&mut self) -> Result<u64> {
        match (self.eat("+"), self.eat("-")) {
            (_, true) => self.number().map(u64::wrapping_neg),
            (true, false) => self.number(),
            (false, false) => Ok(0),
        }
    }

    fn name(&mut self) -> Result<&'a str> {
        let name = self.next()?;
        ensure!(!name.contains('.'), "`{name}` is not a name that ptxas accepts");
        Ok(name)
    }

    fn product(&mut self) -> Result<u64> {
        Ok(self.separated(Self::number)?.iter().product())
    }

    fn number(&mut self) -> Result<u64> {
        let word = self.next()?;
        lexer::number(word).with_context(|| format!("`{word}` is not a number"))
    }

    fn number_before(&mut self, end: &str) -> Result<u64> {
        let number = self.number()?;
        self.expect(end).map(|()| number)
    }

    fn list<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let items = if self.peek() == end { Vec::new() } else { self.separated(item)? };
        self.expect(end).map(|()| items)
    }

    fn separated<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        ensure!(self.eat(text), "expected `{text}`, found `{}`", self.peek());
        Ok(())
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.position += usize::from(found);
        found
    }

    fn next(&mut self) -> Result<&'a str> {
        let token = self.tokens.get(self.position).context("the text ends early")?;
        self.position += 1;
        Ok(token.text)
    }

    fn peek(&self) -> &'a str {
        self.tokens.get(self.position).map_or("", |token| token.text)
    }

    /// Of the last token taken.
    fn line(&self) -> u32 {
        self.tokens.get(self.position.saturating_sub(1)).map_or(0, |token| token.line)
    }
}
