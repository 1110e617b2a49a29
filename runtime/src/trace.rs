//! `DOCC_TRACE=FILE`: regions, kernels and transfers, in Chrome's trace format.
//!
//! Several runtimes may write one file: those of two libraries, of forked children, or of MPI ranks.
//! The first to come empties it. Each then adds its events under a lock, and leaves whole JSON.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use once_cell::race::OnceBox;

use crate::lock::lock;
use crate::message::say;
use crate::{per_process, profile};

/// For each process.
const MOST_EVENTS: usize = 1_000_000;
const BUFFER_BYTES: usize = 1 << 20;
const END: &str = "\n]\n";

/// Set by the runtime's constructor alone, so nothing waits for it.
static PATH: OnceLock<PathBuf> = OnceLock::new();
/// Its shared lock tells later runtimes that the run has begun.
static HELD: OnceBox<File> = OnceBox::new();
static PENDING: per_process::Slot<Mutex<Pending>> = per_process::Slot::new();

#[derive(Default)]
struct Pending {
    text: String,
    events: usize,
}

pub fn is_on() -> bool {
    PATH.get().is_some()
}

pub fn read_setting() {
    let Some(path) = std::env::var_os("DOCC_TRACE").filter(|value| !value.is_empty()) else {
        return;
    };
    // The program may change its directory.
    match std::path::absolute(&path).and_then(|path| begin(&path).map(|()| path)) {
        Ok(path) => _ = PATH.set(path),
        Err(error) => say(&format!("cannot write DOCC_TRACE's file {path:?}: {error}")),
    }
}

fn begin(path: &std::path::Path) -> io::Result<()> {
    let file = exclusively(path)?;
    let head = format!(
        r#"[{{"name":"docc_trace","ph":"M","pid":{},"args":{{"version":1}}}}"#,
        std::process::id()
    );
    let (held, mut known) = (File::open(path)?, vec![0; head.len()]);
    // A library that has been unloaded has left this process's own beginning.
    let is_own = file.read_exact_at(&mut known, 0).is_ok() && known == head.as_bytes();
    if held.try_lock().is_ok() && !is_own {
        file.set_len(0)?;
        file.write_all_at((head + END).as_bytes(), 0)?;
    }
    held.lock_shared()?;
    _ = HELD.set(Box::new(held));
    Ok(())
}

/// With a lock of another kind than `HELD`'s, which lasts until the file is closed.
fn exclusively(path: &std::path::Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    let whole =
        libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: it only reads the structure.
    while unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLKW, &whole) } < 0 {
        if crate::errno::get() != libc::EINTR {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(file)
}

/// Something that has just ended on this thread. `begun` is from [`profile::now`].
pub fn note(category: &str, begun: u64, name: impl FnOnce() -> String) {
    if !is_on() {
        return;
    }
    let microseconds =
        |nanoseconds: u64| format!("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
    let [start, length] = [begun, profile::now().saturating_sub(begun)].map(microseconds);
    // SAFETY: it has no preconditions.
    let (process, thread) = (std::process::id(), unsafe { libc::gettid() });
    let mut pending = lock(PENDING.get());
    pending.events += 1;
    if pending.events <= MOST_EVENTS {
        let name = escaped(&name());
        pending.text += &format!(
            ",\n{{\"name\":\"{name}\",\"cat\":\"{category}\",\"ph\":\"X\",\"ts\":{start},\"dur\":{length},\
             \"pid\":{process},\"tid\":{thread}}}"
        );
    } else if pending.events == MOST_EVENTS + 1 {
        say(&format!("the trace keeps only the first {MOST_EVENTS} events"));
    }
    if pending.text.len() >= BUFFER_BYTES {
        write(&mut pending);
    }
}

fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' | ..' ' => format!("\\u{:04x}", u32::from(letter)),
        plain => plain.into(),
    };
    text.chars().map(escape).collect()
}

pub fn flush() {
    if is_on() {
        write(&mut lock(PENDING.get()));
    }
}

fn write(pending: &mut Pending) {
    let (Some(path), text) = (PATH.get(), std::mem::take(&mut pending.text)) else { return };
    let append = |file: File| {
        let end = file.metadata()?.len().saturating_sub(END.len() as u64);
        file.write_all_at((text + END).as_bytes(), end)
    };
    if let Err(error) = exclusively(path).and_then(append) {
        say(&format!("cannot write DOCC_TRACE's file {path:?}: {error}"));
        pending.events = usize::MAX / 2;
    }
}

pub fn forget_after_fork() {
    PENDING.abandon();
}
