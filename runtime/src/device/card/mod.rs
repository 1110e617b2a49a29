//! A Tenstorrent card, through a worker process that runs TT-Metalium.

mod printing;
mod spawn;
mod worker;

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::sync::{Mutex, OnceLock};

use super::driver::{Address, Calls, Grid, Image, Kernel, Stream};
use super::reason::{Reason, Result};
use crate::lock::lock;
pub use spawn::forget_after_fork;
use worker::{Request, Worker};

const BUSY: Reason = Reason::Refusal(c"the card is in use, and must be restarted to print");

pub struct Card {
    state: Mutex<State>,
    pub poison: OnceLock<Reason>,
}

struct State {
    /// `None` once it has been stopped.
    worker: Option<Worker>,
    allocations: usize,
    libraries: Vec<Vec<u8>>,
    programs: Vec<Program>,
}

struct Program {
    library: usize,
    text: Vec<u8>,
    /// What the present worker made of it.
    compiled: Option<Result<u64>>,
}

impl Card {
    pub fn start(prints: bool) -> Result<Self> {
        let (worker, (libraries, programs)) = (Some(Worker::start(prints)?), Default::default());
        let state = Mutex::new(State { worker, allocations: 0, libraries, programs });
        Ok(Self { state, poison: OnceLock::new() })
    }

    pub fn describe(&self) -> String {
        lock(&self.state).worker.as_ref().map(|worker| worker.name.clone()).unwrap_or_default()
    }

    /// Metalium sets its debug print up as it opens the card, and is slower with it.
    pub fn prepare_to_print(&self) -> Result<()> {
        let mut state = lock(&self.state);
        if state.worker.as_ref().is_none_or(|worker| worker.prints) {
            return Ok(());
        } else if state.allocations > 0 {
            return Err(BUSY);
        }
        state.worker = None;
        state.programs.iter_mut().for_each(|program| program.compiled = None);
        state.worker = Some(Worker::start(true).map_err(|reason| self.spoil(reason))?);
        Ok(())
    }

    /// Closes the card, and waits for the worker to end. If another thread is using it, the worker
    /// is killed as the program ends.
    pub fn stop(&self) {
        if let Ok(mut state) = self.state.try_lock() {
            state.worker = None;
        }
    }

    fn spoil(&self, reason: Reason) -> Reason {
        *self.poison.get_or_init(|| reason)
    }

    fn ask(&self, state: &mut State, request: Request) -> Result<(u64, Vec<u8>)> {
        let gone = || self.poison.get().copied().unwrap_or(Reason::EXITING);
        let outcome = state.worker.as_mut().ok_or_else(gone)?.ask(request);
        outcome.unwrap_or_else(|reason| {
            state.worker = None;
            Err(self.spoil(reason))
        })
    }

    fn compiled(&self, state: &mut State, number: usize) -> Result<u64> {
        let Program { library, text, compiled } = &state.programs[number];
        if let Some(known) = compiled {
            return *known;
        }
        let library = &state.libraries[*library];
        let (library_bytes, source) = (library.len(), [library.as_slice(), text].concat());
        let outcome = self.ask(state, Request::Compile { library_bytes, source: &source });
        *state.programs[number].compiled.insert(outcome.map(|reply| reply.0))
    }
}

impl Calls for Card {
    /// The worker would copy a buffer back before part of it was overwritten.
    fn poolable_memory(&self) -> Result<usize> {
        Ok(0)
    }

    unsafe fn load(&self, code: &[u8]) -> Result<Image> {
        let libraries = &mut lock(&self.state).libraries;
        libraries.push(code[..code.len() - 1].into());
        Ok(Image(libraries.len() - 1))
    }

    /// Its name is the program's whole text.
    fn kernel(&self, Image(library): Image, name: &CStr) -> Result<Kernel> {
        let programs = &mut lock(&self.state).programs;
        programs.push(Program { library, text: name.to_bytes().into(), compiled: None });
        Ok(Kernel(programs.len() - 1))
    }

    fn allocate(&self, bytes: usize) -> Result<Address> {
        let mut state = lock(&self.state);
        let (address, _) = self.ask(&mut state, Request::Allocate { bytes })?;
        state.allocations += 1;
        Ok(address)
    }

    fn free(&self, address: Address) -> Result<()> {
        let mut state = lock(&self.state);
        state.allocations -= 1;
        self.ask(&mut state, Request::Free { address }).map(drop)
    }

    /// The worker zeroes what it allocates.
    fn zero(&self, _: Address, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn upload(&self, to: Address, from: *const [u8], _: Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        let bytes = unsafe { &*from };
        self.ask(&mut lock(&self.state), Request::Write { to, bytes }).map(drop)
    }

    unsafe fn download(&self, to: *mut [u8], from: Address, _: Stream) -> Result<()> {
        let (_, read) =
            self.ask(&mut lock(&self.state), Request::Read { from, bytes: to.len() })?;
        if read.len() != to.len() {
            return Err(self.spoil(worker::GARBLED));
        }
        // SAFETY: the caller's promise, and the lengths are equal.
        unsafe { to.cast::<u8>().copy_from_nonoverlapping(read.as_ptr(), read.len()) };
        Ok(())
    }

    unsafe fn launch(
        &self,
        Kernel(number): Kernel,
        grid: Grid,
        arguments: &[MaybeUninit<u8>],
        _: Stream,
    ) -> Result<Vec<u8>> {
        // SAFETY: a program's arguments are whole words, with no padding.
        let arguments = unsafe { &*(std::ptr::from_ref(arguments) as *const [u8]) };
        let mut state = lock(&self.state);
        let (program, blocks) = (self.compiled(&mut state, number)?, grid.blocks[0].unsigned_abs());
        let (_, records) = self.ask(&mut state, Request::Launch { program, blocks, arguments })?;
        printing::format(&state.programs[number].text, &records).ok_or(worker::GARBLED)
    }
}
