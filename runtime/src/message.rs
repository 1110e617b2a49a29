//! How the runtime speaks to the user.

use std::io::Write;

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
}

/// Prints one line on standard error, in one write so that processes do not interleave.
pub fn say(text: &str) {
    // A closed standard error is no reason to disturb the program.
    let _ = std::io::stderr().write_all(format!("docc: {text}\n").as_bytes());
}

/// Ends the program. Its exit handlers do not run: they might enter a region, or be running.
pub fn die(text: &str) -> ! {
    flush_stdout();
    say(text);
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(1) }
}

/// Flushes the C library's standard output. An error stays there for the program to find.
pub fn flush_stdout() {
    // SAFETY: glibc keeps the standard streams valid even once they are closed.
    unsafe { libc::fflush(stdout) };
}

/// Adds to the C library's standard output, as the program's own `printf` would.
pub fn write_stdout(bytes: &[u8]) {
    if !bytes.is_empty() {
        // SAFETY: as above, and it only reads the bytes.
        unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), stdout) };
    }
}
