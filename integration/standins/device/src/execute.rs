//! Runs a decoded kernel.
//!
//! Each warp runs alone until it ends or meets a barrier. Blocks run last to first, and the order
//! of their warps alternates, so code that counts on any order gives wrong results.

use std::collections::BTreeMap;

use crate::lanes::{Lanes, Mask, Operation, Register, Row, WARP};
use crate::memory::{JUNK, Memory};
use crate::{Fault, Shape, Status};

/// These take the first rows, three each: x, y and z.
pub const SPECIAL_REGISTERS: [&str; 4] = ["%tid", "%ctaid", "%ntid", "%nctaid"];

/// A kernel with all its calls inlined.
#[derive(Default)]
pub struct Program {
    pub steps: Vec<Step>,
    /// The step that each label stands before.
    pub labels: Vec<usize>,
    pub registers: usize,
    pub constants: BTreeMap<u64, Register>,
    /// The addresses of the variables that it uses.
    pub shared: Vec<u64>,
    pub local: Vec<u64>,
}

pub struct Step {
    pub line: u32,
    pub guard: Option<(Register, bool)>,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub struct Label(pub usize);

pub enum Action {
    Compute(Operation),
    Branch(Label),
    Switch(Register, Vec<Label>),
    Barrier,
    Exit,
}

pub fn run(program: &Program, memory: &mut Memory, shape: Shape) -> Result<(), Box<Fault>> {
    let threads = shape.threads() as usize;
    let count = threads.div_ceil(WARP);
    // Without barriers each warp ends before the next starts, and can leave it its registers.
    let has_barrier = program.steps.iter().any(|step| matches!(step.action, Action::Barrier));
    let mut files = vec![initial_registers(program, shape); if has_barrier { count } else { 1 }];
    let mut warps: Vec<_> = (0..count).map(|index| Warp::new(index, shape)).collect();
    program.local.iter().for_each(|&address| memory.replicate(address, threads));

    for block in (0..shape.blocks()).rev() {
        let position = coordinates(block, shape.grid);
        program.shared.iter().for_each(|&address| memory.contents(address).fill(JUNK));
        warps.iter_mut().for_each(|warp| warp.ready.push((0, warp.present)));
        warps.reverse();
        loop {
            for warp in &mut warps {
                let registers = &mut files[if has_barrier { warp.index } else { 0 }];
                registers[..3].copy_from_slice(&warp.thread_ids);
                registers[3..6].copy_from_slice(&position.map(|value| [value; WARP]));
                let mut lanes = Lanes { registers, memory, first_thread: warp.index * WARP };
                warp.run(program, &mut lanes).map_err(|fault| {
                    Fault::new(fault.status, format!("block {position:?}, {}", fault.message))
                })?;
            }
            if !pass_barrier(&mut warps)? {
                break;
            }
        }
    }
    Ok(())
}

fn initial_registers(program: &Program, shape: Shape) -> Vec<Row> {
    let mut registers = vec![[u64::from_le_bytes([JUNK; 8]); WARP]; program.registers];
    for (row, &size) in registers[6..].iter_mut().zip(shape.block.iter().chain(&shape.grid)) {
        row.fill(size.into());
    }
    for (&value, register) in &program.constants {
        registers[register.0].fill(value);
    }
    registers
}

fn coordinates(index: u64, sizes: [u32; 3]) -> [u64; 3] {
    let [x, y, _] = sizes.map(u64::from);
    [index % x, index / x % y, index / x / y]
}

/// Lets the waiting threads go on. Returns whether there were any.
fn pass_barrier(warps: &mut [Warp]) -> Result<bool, Box<Fault>> {
    let mut places = warps.iter().flat_map(|warp| &warp.waiting).map(|&(next, _)| next);
    let Some(next) = places.next() else { return Ok(false) };
    if places.any(|other| other != next) {
        let message = "the threads of a block wait at different barriers";
        return Err(Fault::new(Status::LAUNCH_FAILED, message.into()));
    }
    for warp in warps {
        while let Some((_, mask)) = warp.waiting.pop() {
            warp.schedule(next, mask);
        }
    }
    Ok(true)
}

struct Warp {
    index: usize,
    present: Mask,
    thread_ids: [Row; 3],
    /// Groups of lanes with their next step, the earliest last. That one runs, so that lanes which
    /// have parted meet again.
    ready: Vec<(usize, Mask)>,
    waiting: Vec<(usize, Mask)>,
}

impl Warp {
    fn new(index: usize, shape: Shape) -> Self {
        let first = (index * WARP) as u64;
        let absent = (first + WARP as u64).saturating_sub(shape.threads());
        let ids =
            |axis| std::array::from_fn(|lane| coordinates(first + lane as u64, shape.block)[axis]);
        Self {
            index,
            present: Mask(u32::MAX >> absent),
            thread_ids: std::array::from_fn(ids),
            ready: Vec::new(),
            waiting: Vec::new(),
        }
    }

    fn schedule(&mut self, next: usize, mask: Mask) {
        if mask == Mask::NONE {
            return;
        }
        match self.ready.binary_search_by(|(other, _)| next.cmp(other)) {
            Ok(index) => self.ready[index].1.0 |= mask.0,
            Err(index) => self.ready.insert(index, (next, mask)),
        }
    }

    fn run(&mut self, program: &Program, lanes: &mut Lanes) -> Result<(), Box<Fault>> {
        while let Some((next, mask)) = self.ready.pop() {
            self.run_group(program, lanes, next, mask)?;
        }
        Ok(())
    }

    /// Runs until the lanes part, stop or catch up with others.
    fn run_group(
        &mut self,
        program: &Program,
        lanes: &mut Lanes,
        mut next: usize,
        mask: Mask,
    ) -> Result<(), Box<Fault>> {
        let others = self.ready.last().map_or(usize::MAX, |&(next, _)| next);
        while next < others {
            let step = &program.steps[next];
            next += 1;
            let active = match step.guard {
                Some((predicate, wanted)) => mask.matching(&lanes.registers[predicate.0], wanted),
                None => mask,
            };
            let locate = |fault: Box<Fault>| {
                Fault::new(
                    fault.status,
                    format!("line {} of the PTX, {}", step.line, fault.message),
                )
            };
            match &step.action {
                _ if active == Mask::NONE => continue,
                Action::Compute(operation) => {
                    operation(lanes, active).map_err(locate)?;
                    continue;
                }
                Action::Branch(label) if active == mask => {
                    next = program.labels[label.0];
                    continue;
                }
                Action::Branch(label) => self.schedule(program.labels[label.0], active),
                Action::Switch(index, labels) => {
                    for lane in active.lanes() {
                        let index = lanes.registers[index.0][lane] as u32;
                        let label = labels.get(index as usize).ok_or_else(|| {
                            locate(Fault::new(Status::LAUNCH_FAILED, format!("no target {index}")))
                        })?;
                        self.schedule(program.labels[label.0], Mask(1 << lane));
                    }
                }
                Action::Barrier => self.waiting.push((next, active)),
                Action::Exit => {}
            }
            self.schedule(next, Mask(mask.0 & !active.0));
            return Ok(());
        }
        self.schedule(next, mask);
        Ok(())
    }
}
