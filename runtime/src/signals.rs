//! Keeps the process's signals away from threads that the program does not know of.

use std::ffi::c_int;
use std::{mem, ptr};

/// Faults belong to the thread that caused them, and profilers sample every thread.
const KEPT: [c_int; 7] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGPROF,
];

/// Blocks them on the calling thread, and returns the mask that it had.
pub fn block() -> libc::sigset_t {
    // SAFETY: all zeroes is a set, and the calls touch only these two.
    unsafe {
        let [mut signals, mut before] = mem::zeroed();
        libc::sigfillset(&mut signals);
        for signal in KEPT {
            libc::sigdelset(&mut signals, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, &mut before);
        before
    }
}

/// Runs `work` with them blocked, which any thread that it starts inherits.
pub fn blocked<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(libc::sigset_t);
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: it only reads the set.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
        }
    }
    let _restore = Restore(block());
    work()
}

pub fn has_handler(signal: c_int) -> bool {
    // SAFETY: all zeroes is an action, and the call only writes it.
    let action = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action
    };
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_blocked(signal: c_int) -> bool {
        // SAFETY: all zeroes is a set, and the calls touch only that.
        unsafe {
            let mut mask = mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
            libc::sigismember(&mask, signal) == 1
        }
    }

    #[test]
    fn only_a_thread_that_was_started_meanwhile_stays_deaf() {
        let thread =
            blocked(|| std::thread::spawn(|| [libc::SIGTERM, libc::SIGSEGV].map(is_blocked)));
        assert_eq!(thread.join().unwrap(), [true, false]);
        assert!(!is_blocked(libc::SIGTERM));
    }
}
