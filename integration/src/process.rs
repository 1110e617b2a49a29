//! Runs a child under a deadline, because a miscompiled program may never end.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use wait_timeout::ChildExt;

use crate::profile;

/// How a child ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ended(ExitStatus),
    TimedOut,
}

impl Status {
    pub fn success(self) -> bool {
        matches!(self, Self::Ended(status) if status.success())
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ended(status) => status.fmt(f),
            Self::TimedOut => f.write_str("timed out"),
        }
    }
}

/// Everything a child did.
#[derive(Clone, Debug)]
pub struct Output {
    pub status: Status,
    /// Bytes, so that no difference is lost in decoding.
    pub stdout: Vec<u8>,
    pub stderr: String,
    /// Wall-clock time of the whole process.
    pub elapsed: Duration,
}

impl Output {
    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// Fails, quoting standard error, unless the child exited with 0.
    pub fn succeeded(self) -> Result<Self> {
        ensure!(self.status.success(), "{}\n{}", self.status, self.stderr.trim_end());
        Ok(self)
    }

    /// Fails, showing the first difference, unless status and standard output are as `expected`.
    /// Two timeouts do not agree.
    pub fn same_as(&self, expected: &Output) -> Result<()> {
        ensure!(expected.status != Status::TimedOut, "the reference run timed out");
        ensure!(
            self.status == expected.status,
            "expected {}, found {}\n{}",
            expected.status,
            self.status,
            self.stderr.trim_end()
        );
        let (mut wanted, mut found) = (lines(&expected.stdout), lines(&self.stdout));
        for number in 1.. {
            match (wanted.next(), found.next()) {
                (None, None) => break,
                (wanted, found) if wanted == found => {}
                (wanted, found) => bail!(
                    "line {number} of the output differs\n  expected: {}\n  found:    {}",
                    quote(wanted),
                    quote(found)
                ),
            }
        }
        Ok(())
    }

    /// The time that a benchmark reports for its own kernel, on its `seconds` line.
    pub fn seconds(&self) -> Result<f64> {
        let text = self.stderr.lines().find_map(|line| line.strip_prefix("seconds "));
        let text = text.context("the program printed no `seconds` line")?;
        text.parse().with_context(|| format!("`{text}` is not a number of seconds"))
    }

    /// What a run under `DOCC_PROFILE=1` reported.
    pub fn profile(&self) -> Result<Vec<profile::Entry>> {
        profile::parse(&self.stderr)
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

fn quote(line: Option<&[u8]>) -> String {
    line.map_or("the end of the output".into(), |line| format!("\"{}\"", line.escape_ascii()))
}

/// Runs `command`, killing it after `timeout`. Only a failure to run it at all is an error.
pub fn capture(command: &mut Command, timeout: Duration) -> Result<Output> {
    // Files rather than pipes: they never fill, and a forked grandchild cannot keep us waiting.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let start = Instant::now();
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start `{}`", command.get_program().display()))?;
    let status = match child.wait_timeout(timeout)? {
        Some(status) => Status::Ended(status),
        None => {
            child.kill()?;
            child.wait()?;
            Status::TimedOut
        }
    };
    let elapsed = start.elapsed();
    let stderr = String::from_utf8_lossy(&contents(stderr)?).into_owned();
    Ok(Output { status, stdout: contents(stdout)?, stderr, elapsed })
}

fn contents(mut file: File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Output {
        capture(Command::new("sh").args(["-c", script]), Duration::from_secs(60)).unwrap()
    }

    fn difference(expected: &str, found: &str) -> String {
        shell(found).same_as(&shell(expected)).unwrap_err().to_string()
    }

    #[test]
    fn standard_error_may_differ() {
        let output = shell("echo a; echo seconds 1.5 >&2; exit 3");
        output.same_as(&shell("echo a; exit 3")).unwrap();
        assert_eq!(output.seconds().unwrap(), 1.5);
    }

    #[test]
    fn every_difference_in_output_or_status_counts() {
        assert!(difference("echo a; echo b", "echo a; echo c").starts_with("line 2"));
        assert!(difference("echo a; echo b", "echo a").contains("the end of the output"));
        assert!(difference("echo a", "printf a").starts_with("line 1"));
        assert!(difference(r"printf '\376'", r"printf '\377'").starts_with("line 1"));
        assert!(difference("exit 0", "exit 1").contains("exit status: 1"));
    }

    #[test]
    fn a_child_that_never_ends_is_killed_and_agrees_with_nothing() {
        let output = capture(Command::new("sleep").arg("1d"), Duration::from_millis(1)).unwrap();
        assert_eq!(output.status, Status::TimedOut);
        assert!(output.same_as(&output).is_err());
    }
}
