//! Results and messages. Unlike `println!`, these do not panic when the reader has gone.

use docc_sdfg::Escaped;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

/// A failure that the user has been told of.
pub struct Reported;

pub type Outcome<T = ()> = Result<T, Reported>;

/// A reader that stops early, as `head` does, has all that it wants.
pub fn print(text: &str) -> Outcome {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(complain(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// One line on standard error. It may quote a file or a plugin, so it is escaped.
pub fn note(line: impl Display) {
    _ = writeln!(io::stderr(), "{}", Escaped(&line.to_string()));
}

pub fn complain(problem: impl Display) -> Reported {
    note(format!("docc-tool: {problem}"));
    Reported
}
