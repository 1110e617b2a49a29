//! How the runtime speaks to the user.

use std::io::Write;

/// Prints one line on standard error, in one write so that processes do not interleave.
pub fn say(text: &str) {
    // A closed standard error is no reason to disturb the program.
    let _ = std::io::stderr().write_all(format!("docc: {text}\n").as_bytes());
}
