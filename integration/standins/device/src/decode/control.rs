//! Branches, barriers and calls.

use anyhow::{Context, Result, bail, ensure};

use super::opcode::Opcode;
use super::{Binding, Decoder};
use crate::execute::Action;
use crate::lanes::{Caller, External, Operation};
use crate::module::Symbol;
use crate::ptx::Operand::{self, List, Name, Number};
use crate::{Fault, Status};

impl Decoder<'_, '_> {
    pub(super) fn control(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result<()> {
        opcode.take("uni");
        let action = match (opcode.name, operands) {
            ("bra", [Name(label)]) => Action::Branch(self.label(label)?),
            ("brx", [index, Name(list)]) if opcode.take("idx") => {
                let Binding::Targets(labels) = self.find(list)? else {
                    bail!("no list of targets")
                };
                Action::Switch(self.source(index)?, labels)
            }
            ("ret", []) => Action::Branch(self.frames.last().context("outside a function")?.end),
            ("exit", []) => Action::Exit,
            ("trap", []) => Action::Compute(Box::new(|_, _| {
                Err(Fault::new(Status::LAUNCH_FAILED, "a thread trapped".into()))
            })),
            ("bar" | "barrier", [Number(0)]) if opcode.take("sync") => {
                opcode.take("aligned");
                Action::Barrier
            }
            // Every store is seen at once.
            ("membar" | "fence", []) => {
                opcode.one_of(&["sc", "acq_rel", "acquire", "release"]);
                opcode.one_of(&["cta", "gl", "gpu", "sys"]);
                return Ok(());
            }
            ("call", [List(results), Name(name), List(arguments)]) => {
                return self.call(name, results, arguments);
            }
            ("call", [Name(name), List(arguments)]) => return self.call(name, &[], arguments),
            _ => bail!("unknown form"),
        };
        self.emit(action);
        Ok(())
    }

    fn call(&mut self, name: &str, results: &[Operand], arguments: &[Operand]) -> Result<()> {
        let symbols = |operands: &[Operand]| {
            let symbols = operands.iter().map(|operand| self.symbol(operand));
            symbols.collect::<Option<Vec<_>>>().context("an argument is not a parameter variable")
        };
        let (results, arguments) = (symbols(results)?, symbols(arguments)?);
        if let Some(function) = self.linker.function(name) {
            ensure!(self.guard.is_none(), "a guarded call");
            ensure!(self.frames.iter().all(|frame| frame.name != name), "`{name}` is recursive");
            return self.inline(function, &[results, arguments].concat());
        }
        let external =
            self.linker.external(name).with_context(|| format!("`{name}` is undefined"))?;
        ensure!(results.iter().chain(&arguments).all(|one| one.size <= 8), "not all are scalars");
        self.emit(Action::Compute(call_external(external, results.first().copied(), arguments)));
        Ok(())
    }
}

fn call_external(external: External, result: Option<Symbol>, arguments: Vec<Symbol>) -> Operation {
    Box::new(move |lanes, mask| {
        let mut values = vec![0; arguments.len()];
        for lane in mask.lanes() {
            let mut caller = Caller { memory: lanes.memory, thread: lanes.first_thread + lane };
            for (value, argument) in values.iter_mut().zip(&arguments) {
                *value = caller.read(argument.address, argument.size)?;
            }
            let value = external(&mut caller, &values)?;
            if let Some(result) = result {
                caller.write(result.address, result.size, value)?;
            }
        }
        Ok(())
    })
}
