//! Starts `metalium/start.sh`, out of the program's sight.

use std::ffi::{CString, c_char};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{io, mem, ptr};

/// The worker's files, by their names under `metalium/`.
macro_rules! files {
    ($($name:literal),*) => { [$($name, include_str!(concat!("../../../metalium/", $name))),*] };
}

const SCRIPT: &str = include_str!("../../../metalium/start.sh");
const FILES: [&str; 10] = files![
    "worker.cpp",
    "versions.h",
    "program.h",
    "protocol.h",
    "missing/tt-metalium/mesh_trace_id.hpp"
];

/// The descriptors of the present [`Sockets`], or -1.
static OPEN: [AtomicI32; 2] = [const { AtomicI32::new(-1) }; 2];

unsafe extern "C" {
    static mut environ: *const *mut c_char;
}

/// The program's ends. When the lifeline closes, all that the script has started is killed.
pub struct Sockets {
    pub requests: UnixStream,
    pub lifeline: UnixStream,
}

impl Drop for Sockets {
    fn drop(&mut self) {
        OPEN.iter().for_each(|slot| slot.store(-1, Ordering::SeqCst));
    }
}

/// A child that kept the lifeline would keep its parent's worker alive.
pub fn forget_after_fork() {
    for descriptor in
        OPEN.iter().map(|slot| slot.swap(-1, Ordering::SeqCst)).filter(|&one| one >= 0)
    {
        // SAFETY: a forked child never uses or drops its parent's device.
        unsafe { libc::close(descriptor) };
    }
}

pub fn spawn() -> io::Result<Sockets> {
    let ([requests, served], [lifeline, watched]) = (pair()?, pair()?);
    let sockets = Sockets { requests, lifeline };
    for (slot, socket) in OPEN.iter().zip([&sockets.requests, &sockets.lifeline]) {
        slot.store(socket.as_raw_fd(), Ordering::SeqCst);
    }
    let words = ["sh", "-c", SCRIPT, "docc-tenstorrent"].into_iter().chain(FILES);
    let words: Vec<CString> = words.map(CString::new).collect::<Result<_, _>>()?;
    run_shell(&words, [&watched, &served])?;
    Ok(sockets)
}

/// Clear of the standard descriptors, which the program may have closed and may yet write to.
fn pair() -> io::Result<[UnixStream; 2]> {
    let (a, b) = UnixStream::pair()?;
    Ok([a.try_clone()?, b.try_clone()?])
}

/// With these as its standard input and output, and none of the program's files, signal settings or
/// terminal. Unlike `fork`, this runs none of the program's handlers.
fn run_shell(words: &[CString], standard: [&UnixStream; 2]) -> io::Result<()> {
    let arguments: Vec<*mut c_char> =
        words.iter().map(|word| word.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect();
    let flags = libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK;
    let mut shell = 0;
    // SAFETY: each structure is initialised before its use and destroyed after it, and the arguments
    // end in null.
    let status = unsafe {
        let (mut actions, mut attributes, mut signals) = mem::zeroed();
        libc::posix_spawn_file_actions_init(&mut actions);
        for (descriptor, socket) in (0..).zip(standard) {
            libc::posix_spawn_file_actions_adddup2(&mut actions, socket.as_raw_fd(), descriptor);
        }
        libc::posix_spawn_file_actions_addclosefrom_np(&mut actions, 2);
        libc::posix_spawnattr_init(&mut attributes);
        libc::posix_spawnattr_setflags(&mut attributes, flags as i16 | libc::POSIX_SPAWN_SETSID);
        libc::sigemptyset(&mut signals);
        libc::posix_spawnattr_setsigmask(&mut attributes, &signals);
        libc::sigfillset(&mut signals);
        libc::posix_spawnattr_setsigdefault(&mut attributes, &signals);
        let path = c"/bin/sh".as_ptr();
        let status =
            libc::posix_spawn(&mut shell, path, &actions, &attributes, arguments.as_ptr(), environ);
        libc::posix_spawnattr_destroy(&mut attributes);
        libc::posix_spawn_file_actions_destroy(&mut actions);
        status
    };
    if status != 0 {
        return Err(io::Error::from_raw_os_error(status));
    }
    // SAFETY: it writes nothing. The shell ends at once, and the program may have reaped it already.
    while unsafe { libc::waitpid(shell, ptr::null_mut(), 0) } < 0
        && crate::errno::get() == libc::EINTR
    {}
    Ok(())
}
