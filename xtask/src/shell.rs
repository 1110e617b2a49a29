//! Runs other tools in view of the user, showing each command so that it can be run again by hand.

use std::env;
use std::iter;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use docc_integration::layout;

/// The cargo that started us, in the root of the checkout.
pub fn cargo(args: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(layout::checkout()).args(args);
    command
}

/// Builds the plugin and the runtime, so that nothing is ever measured stale.
pub fn build_docc() -> Result<()> {
    run(&mut cargo(&["build", "--release"]))
}

/// Shows `command`, runs it on our terminal, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let shown = show(command);
    eprintln!("$ {shown}");
    let status = command.status().with_context(|| format!("cannot run `{shown}`"))?;
    ensure!(status.success(), "`{shown}` failed ({status})");
    Ok(())
}

/// What `command` prints, if it can be run and succeeds.
pub fn read(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn show(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = iter::once(program).chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
