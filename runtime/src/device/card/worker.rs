//! One worker process, and the requests of `metalium/protocol.h`, each with a time limit.

use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use super::super::driver::Address;
use super::super::reason::{Reason, Result, intern};
use super::super::selection;
use super::spawn::{Sockets, spawn};
use crate::message::say;

pub const GARBLED: Reason = Reason::Fault(c"Metalium: the worker's reply is garbled");

const PROTOCOL: u64 = 1;
const DONE: u64 = 1;
const FAILED: u64 = 2;
const NO_MEMORY: u64 = 3;

/// In seconds, for one request.
const DEFAULT_LIMIT: u32 = 300;
/// For closing the card, and again for dying.
const GRACE: Duration = Duration::from_secs(5);
/// Of a reply that is not a buffer's contents.
const MOST_TEXT: u64 = 1 << 28;

pub enum Request<'a> {
    Count { prints: bool },
    Open { card: u32 },
    Allocate { bytes: usize },
    Free { address: Address },
    Write { to: Address, bytes: &'a [u8] },
    Read { from: Address, bytes: usize },
    Compile { library_bytes: usize, source: &'a [u8] },
    Launch { program: u64, blocks: u64, arguments: &'a [u8] },
}

impl Request<'_> {
    /// `struct docc_message`, and its payload.
    fn message(&self) -> ([u64; 4], &[u8]) {
        let (kind, first, second, payload): (u64, u64, u64, &[u8]) = match *self {
            Self::Count { prints } => (1, PROTOCOL, prints.into(), &[]),
            Self::Open { card } => (2, card.into(), 0, &[]),
            Self::Allocate { bytes } => (3, bytes as u64, 0, &[]),
            Self::Free { address } => (4, address, 0, &[]),
            Self::Write { to, bytes } => (5, to, 0, bytes),
            Self::Read { from, bytes } => (6, from, bytes as u64, &[]),
            Self::Compile { library_bytes, source } => (7, library_bytes as u64, 0, source),
            Self::Launch { program, blocks, arguments } => (8, program, blocks, arguments),
        };
        ([kind, first, second, payload.len() as u64], payload)
    }
}

/// Dropping it ends the process, and waits for that.
pub struct Worker {
    sockets: Sockets,
    limit: Duration,
    /// It can still be asked to close the card.
    is_sound: bool,
    pub name: String,
    pub prints: bool,
}

fn fault(text: &str) -> Reason {
    Reason::Fault(intern(&format!("Metalium: {text}")))
}

fn time_limit() -> Duration {
    let given = std::env::var_os("DOCC_TT_TIMEOUT").filter(|value| !value.is_empty());
    let seconds = given.and_then(|value| {
        let seconds = value.to_str().and_then(|text| text.parse().ok()).filter(|&count| count > 0);
        if seconds.is_none() {
            say(&format!(
                "DOCC_TT_TIMEOUT must be a number of seconds, not {value:?}; using {DEFAULT_LIMIT}"
            ));
        }
        seconds
    });
    Duration::from_secs(seconds.unwrap_or(DEFAULT_LIMIT).into())
}

impl Worker {
    pub fn start(prints: bool) -> Result<Self> {
        let sockets =
            spawn().map_err(|error| fault(&format!("cannot start the worker: {error}")))?;
        let mut worker =
            Self { sockets, limit: time_limit(), is_sound: true, name: String::new(), prints };
        let (count, _) = worker.ask(Request::Count { prints })??;
        let count =
            u32::try_from(count).ok().filter(|&count| count > 0).ok_or_else(|| fault("no card"))?;
        let card = selection::ordinal(count)?;
        let (_, name) = worker.ask(Request::Open { card })??;
        worker.name = format!("tenstorrent {card}: {}", String::from_utf8_lossy(&name));
        Ok(worker)
    }

    /// Gives the result and the payload. After the outer error, the worker is of no more use.
    pub fn ask(&mut self, request: Request) -> Result<Result<(u64, Vec<u8>)>> {
        let answer = self.exchange(&request).map_err(|error| self.explain(&error));
        self.is_sound = answer.is_ok();
        let (kind, value, payload) = answer?;
        let cause = || fault(&String::from_utf8_lossy(&payload));
        Ok(match kind {
            DONE => Ok((value, payload)),
            NO_MEMORY => Err(Reason::NoMemory(cause().text())),
            _ => Err(cause()),
        })
    }

    fn exchange(&self, request: &Request) -> io::Result<(u64, u64, Vec<u8>)> {
        let mut socket = Timed::new(&self.sockets.requests, self.limit);
        let (head, payload) = request.message();
        socket.send(head.map(u64::to_ne_bytes).as_flattened())?;
        socket.send(payload)?;
        let mut reply = [[0; 8]; 4];
        socket.read_exact(reply.as_flattened_mut())?;
        let [kind, value, _, length] = reply.map(u64::from_ne_bytes);
        let most = if let Request::Read { bytes, .. } = *request { bytes as u64 } else { 0 };
        if ![DONE, FAILED, NO_MEMORY].contains(&kind) || length > most.max(MOST_TEXT) {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut payload = Vec::new();
        payload.try_reserve_exact(length as usize)?;
        payload.resize(length as usize, 0);
        socket.read_exact(&mut payload)?;
        Ok((kind, value, payload))
    }

    fn explain(&self, error: &io::Error) -> Reason {
        match error.kind() {
            ErrorKind::InvalidData => GARBLED,
            ErrorKind::OutOfMemory => Reason::NO_HOST_MEMORY,
            ErrorKind::TimedOut => fault(&format!(
                "the worker did not answer within {} s, which DOCC_TT_TIMEOUT sets",
                self.limit.as_secs()
            )),
            // The script says why before its end of the socket closes.
            _ => {
                let mut cause = Vec::new();
                let _ = Timed::new(&self.sockets.lifeline, Duration::from_millis(1))
                    .read_to_end(&mut cause);
                fault(String::from_utf8_lossy(&cause).lines().next().unwrap_or("the worker died"))
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let Sockets { requests, lifeline } = &self.sockets;
        // Each reaches its end when the last process that holds it has gone.
        for socket in self.is_sound.then_some(requests).into_iter().chain([lifeline, requests]) {
            let _ = socket.shutdown(Shutdown::Write);
            let _ = io::copy(&mut Timed::new(socket, GRACE), &mut io::sink());
        }
    }
}

/// A socket with a deadline, which the program's signals do not put off.
struct Timed<'a> {
    socket: &'a UnixStream,
    deadline: Instant,
}

impl<'a> Timed<'a> {
    fn new(socket: &'a UnixStream, limit: Duration) -> Self {
        Self { socket, deadline: Instant::now() + limit }
    }

    /// Repeats `step`, which gets the time that is left, until it neither waits in vain nor is interrupted.
    fn retry(&self, mut step: impl FnMut(Duration) -> io::Result<usize>) -> io::Result<usize> {
        loop {
            let left = self.deadline.saturating_duration_since(Instant::now());
            match step(left.max(Duration::from_micros(1))) {
                Err(error)
                    if [ErrorKind::Interrupted, ErrorKind::WouldBlock].contains(&error.kind()) => {}
                done => return done,
            }
            if left.is_zero() {
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }

    fn send(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let sent = self.retry(|left| {
                self.socket.set_write_timeout(Some(left))?;
                // SAFETY: it only reads the bytes. With this flag, a dead worker raises no SIGPIPE.
                let sent = unsafe {
                    libc::send(
                        self.socket.as_raw_fd(),
                        bytes.as_ptr().cast(),
                        bytes.len(),
                        libc::MSG_NOSIGNAL,
                    )
                };
                usize::try_from(sent).map_err(|_| io::Error::last_os_error())
            })?;
            bytes = &bytes[sent..];
        }
        Ok(())
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.retry(|left| {
            self.socket.set_read_timeout(Some(left))?;
            { self.socket }.read(bytes)
        })
    }
}
