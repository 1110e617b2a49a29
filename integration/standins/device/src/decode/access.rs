//! Loads, stores and atomic updates, each checked in every lane.

use anyhow::{Context, Result, bail, ensure};

use super::Decoder;
use super::opcode::{Opcode, Type};
use crate::execute::Action;
use crate::lanes::{Caller, Lanes, Mask, Operation, Register};
use crate::memory::{Reach, Space};
use crate::ptx::Operand;

#[derive(Clone, Copy)]
struct Access {
    reach: Reach,
    base: Register,
    offset: u64,
    element: Type,
}

impl Access {
    #[inline(always)]
    fn address(self, lanes: &Lanes, lane: usize) -> u64 {
        lanes.registers[self.base.0][lane].wrapping_add(self.offset)
    }
}

/// Calls `$make` with the element's size and the registers as constant parameters.
macro_rules! specialise {
    ($make:ident, $access:expr, $registers:expr) => {
        match $access.element.size() {
            1 => specialise!($make, $access, $registers, 1),
            2 => specialise!($make, $access, $registers, 2),
            4 => specialise!($make, $access, $registers, 4),
            8 => specialise!($make, $access, $registers, 8),
            _ => bail!("unknown type"),
        }
    };
    ($make:ident, $access:expr, $registers:expr, $size:literal) => {
        match $registers[..] {
            [a] => $make::<$size, 1>($access, [a]),
            [a, b] => $make::<$size, 2>($access, [a, b]),
            [a, b, c, d] => $make::<$size, 4>($access, [a, b, c, d]),
            _ => bail!("unknown vector length"),
        }
    };
}

impl Decoder<'_, '_> {
    pub(super) fn load(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result<()> {
        let [values, address] = operands else { bail!("expected 2 operands") };
        opcode.take("nc");
        let access = self.access(opcode, Reach::READABLE, address, values.elements().len())?;
        let results = values.elements().iter().map(|value| self.destination(value));
        let results = results.collect::<Result<Vec<_>>>()?;
        let mut operation = specialise!(load, access, results);
        if let Operand::Address(base, _) = address
            && self.symbol(base).is_some_and(|symbol| symbol.space != Space::Local)
        {
            operation = broadcast(operation, results);
        }
        self.emit(Action::Compute(operation));
        Ok(())
    }

    pub(super) fn store(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result<()> {
        let [address, values] = operands else { bail!("expected 2 operands") };
        let access = self.access(opcode, Reach::WRITABLE, address, values.elements().len())?;
        let sources = values.elements().iter().map(|value| self.source(value));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let is_converted = |Register(number): &Register| {
            self.floats.contains(number) && self.widths.get(number) > Some(&access.element.bits)
        };
        ensure!(
            !(self.linker.toolchain.has_ptxas && sources.iter().any(is_converted)),
            "NVIDIA's assembler would convert this float to an integer, not take its low bits"
        );
        self.emit(Action::Compute(specialise!(store, access, sources)));
        Ok(())
    }

    pub(super) fn atomic(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result<()> {
        let [result, address, first, rest @ ..] = operands else { bail!("expected 3 operands") };
        let access = self.access(opcode, Reach::WRITABLE, address, 1)?;
        let element = access.element;
        ensure!(!element.is_float, "unknown type");
        let names = ["add", "and", "or", "xor", "min", "max", "exch", "cas"];
        let update: fn(Type, u64, u64, u64) -> u64 =
            match opcode.one_of(&names).context("unknown update")? {
                "add" => |_, old, a, _| old.wrapping_add(a),
                "and" => |_, old, a, _| old & a,
                "or" => |_, old, a, _| old | a,
                "xor" => |_, old, a, _| old ^ a,
                "min" => |ty, old, a, _| ty.value(old).min(ty.value(a)) as u64,
                "max" => |ty, old, a, _| ty.value(old).max(ty.value(a)) as u64,
                "exch" => |_, _, a, _| a,
                _ => |ty, old, a, b| if old == a & ty.mask { b } else { old },
            };
        let result = self.destination(result)?;
        let sources = [self.source(first)?, self.source(rest.first().unwrap_or(first))?];
        self.emit(Action::Compute(Box::new(move |lanes, mask| {
            for lane in mask.lanes() {
                let address = access.address(lanes, lane);
                let [a, b] = sources.map(|source| lanes.registers[source.0][lane]);
                let mut caller = Caller { memory: lanes.memory, thread: lanes.first_thread + lane };
                let old = caller.read(address, element.size())?;
                caller.write(address, element.size(), update(element, old, a, b))?;
                lanes.registers[result.0][lane] = old;
            }
            Ok(())
        })));
        Ok(())
    }

    fn access(
        &mut self,
        opcode: &mut Opcode,
        reach: Reach,
        address: &Operand,
        count: usize,
    ) -> Result<Access> {
        let Operand::Address(base, offset) = address else { bail!("expected an address") };
        ensure!(count == 1 || opcode.take(&format!("v{count}")), "the wrong number of values");
        // Every store is seen at once, so orderings and scopes change nothing.
        opcode.one_of(&["volatile", "relaxed", "acquire", "release", "acq_rel"]);
        opcode.one_of(&["cta", "gpu", "sys"]);
        let reach = opcode.take_space().map_or(reach, |space| reach.within(space));
        Ok(Access {
            reach,
            base: self.source(base)?,
            offset: *offset,
            element: opcode.take_type()?,
        })
    }
}

fn load<const SIZE: usize, const COUNT: usize>(
    access: Access,
    results: [Register; COUNT],
) -> Operation {
    Box::new(move |lanes, mask| {
        let size = (SIZE * COUNT) as u64;
        for lane in mask.lanes() {
            let (address, thread) = (access.address(lanes, lane), lanes.first_thread + lane);
            let Some(bytes) = lanes.memory.aligned(access.reach, address, size, thread) else {
                return Err(lanes.memory.fault(address, size, thread));
            };
            for (result, element) in results.iter().zip(bytes.as_chunks::<SIZE>().0) {
                let mut value = [0; 8];
                value[..SIZE].copy_from_slice(element);
                lanes.registers[result.0][lane] = access.element.extend(u64::from_le_bytes(value));
            }
        }
        Ok(())
    })
}

fn store<const SIZE: usize, const COUNT: usize>(
    access: Access,
    sources: [Register; COUNT],
) -> Operation {
    Box::new(move |lanes, mask| {
        let size = (SIZE * COUNT) as u64;
        for lane in mask.lanes() {
            let (address, thread) = (access.address(lanes, lane), lanes.first_thread + lane);
            let Some(bytes) = lanes.memory.aligned(access.reach, address, size, thread) else {
                return Err(lanes.memory.fault(address, size, thread));
            };
            for (source, element) in sources.iter().zip(bytes.as_chunks_mut::<SIZE>().0) {
                element.copy_from_slice(&lanes.registers[source.0][lane].to_le_bytes()[..SIZE]);
            }
        }
        Ok(())
    })
}

/// Speeds up a load that gives every lane the same values, as that of a kernel's parameter does.
fn broadcast(load: Operation, results: Vec<Register>) -> Operation {
    Box::new(move |lanes, mask| {
        if mask != Mask::ALL {
            return load(lanes, mask);
        }
        load(lanes, Mask(1))?;
        for result in &results {
            let row = &mut lanes.registers[result.0];
            *row = [row[0]; _];
        }
        Ok(())
    })
}
