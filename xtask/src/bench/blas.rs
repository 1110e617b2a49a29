//! `cargo xtask bench --blas`: a plain triple loop under docc, against OpenBLAS's own product.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use docc_integration::{Executable, Output, layout, process};
use tempfile::TempDir;

use super::contender::Contender;
use super::{FLAGS, conclude, machine, yardstick};
use crate::shell;
use crate::table::Table;

/// Of the Python package `scipy-openblas32`.
const PINNED: &str = "0.3.34.481.6";
const SIDE: u32 = 2000;
/// In each process, of which the fastest counts.
const CALLS: u32 = 5;
const TIMEOUT: Duration = Duration::from_secs(300);

/// Each element type, with its machine epsilon.
const TYPES: [(&str, f64); 2] = [("double", f64::EPSILON), ("float", f32::EPSILON as f64)];

pub fn run(rounds: usize) -> Result<()> {
    let library = fetched()?;
    let threads = machine::threads()?;
    let source = yardstick("square-product.c")?;
    let scratch = TempDir::with_prefix("docc-blas-")?;
    let (our_file, their_file) = (scratch.path().join("docc"), scratch.path().join("openblas"));
    let folder = library.display();
    let (search, find) = (format!("-L{folder}"), format!("-Wl,-rpath,{folder}"));
    let link = ["-DOPENBLAS", &search, &find, "-Wl,--no-as-needed", "-lscipy_openblas"];

    let headings = ["docc (s)", "OpenBLAS (s)", "docc (GFLOP/s)", "OpenBLAS (GFLOP/s)"];
    let mut table = Table::new([&["type"], &headings[..], &["docc / OpenBLAS"]].concat());
    let mut version = String::new();
    for (real, epsilon) in TYPES {
        let define = format!("-DREAL={real}");
        let flags = [&FLAGS[..], &[&define]].concat();
        let clang = Contender::CLANG.build(&source, &flags)?;
        let docc = Contender::DOCC.build(&source, &flags)?;
        let openblas = Contender::CLANG.build(&source, &[&flags[..], &link].concat())?;

        let expected = multiply(&clang, 1, threads, None)?;
        let (mut ours, mut theirs) = (f64::INFINITY, f64::INFINITY);
        for round in 0..rounds {
            let output = multiply(&docc, CALLS, threads, (round == 0).then_some(&our_file))?;
            output
                .same_as(&expected)
                .with_context(|| format!("docc did not match clang on {real}"))?;
            ours = ours.min(output.seconds()?);
            let output = multiply(&openblas, CALLS, threads, (round == 0).then_some(&their_file))?;
            theirs = theirs.min(output.seconds()?);
            let line = output.stderr.lines().find_map(|line| line.strip_prefix("library "));
            version = line.context("OpenBLAS did not name itself")?.into();
        }
        // The entries are sums of SIDE terms below 1/4, whose rounding errors mostly cancel.
        let tolerance = f64::from(SIDE) * epsilon;
        ensure!(
            agree(&fs::read(&our_file)?, &fs::read(&their_file)?, tolerance),
            "docc's and OpenBLAS's {real} products differ by more than {tolerance:.1e}"
        );
        table.push(row(real, ours, theirs));
    }

    println!(
        "\n{}. Square products of side {SIDE}, the fastest of {CALLS} calls in each of {rounds} \
         interleaved runs.\n{version}.\n\n{table}\nOpenBLAS's products agreed within rounding.",
        machine::describe(&FLAGS)?
    );
    conclude(&[])
}

fn multiply(
    program: &Executable,
    calls: u32,
    threads: usize,
    keep: Option<&Path>,
) -> Result<Output> {
    let mut command = Command::new(program.path());
    command.args([SIDE, calls].map(|number| number.to_string())).args(keep);
    // Each side makes its own choices for this machine.
    let settings = ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "DOCC_MIN_WORK", "DOCC_OFFLOAD"];
    for variable in settings.into_iter().chain(["DOCC_PROFILE", "LD_LIBRARY_PATH"]) {
        command.env_remove(variable);
    }
    command
        .envs(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"].map(|name| (name, threads.to_string())));
    process::capture(&mut command, TIMEOUT)?.succeeded()
}

fn row(real: &str, ours: f64, theirs: f64) -> [String; 6] {
    let rate = |seconds: f64| format!("{:.1}", 2.0 * f64::from(SIDE).powi(3) / seconds / 1e9);
    let ratio = format!("{:.2}x", theirs / ours);
    [real.into(), format!("{ours:.4}"), format!("{theirs:.4}"), rate(ours), rate(theirs), ratio]
}

/// Compares two files of doubles. A NaN agrees with nothing.
fn agree(ours: &[u8], theirs: &[u8], tolerance: f64) -> bool {
    let mut pairs = ours.as_chunks().0.iter().zip(theirs.as_chunks().0);
    !ours.is_empty()
        && ours.len() == theirs.len()
        && pairs.all(|(&a, &b)| (f64::from_ne_bytes(a) - f64::from_ne_bytes(b)).abs() <= tolerance)
}

/// The folder of OpenBLAS's shared library.
fn fetched() -> Result<PathBuf> {
    let cache = layout::target_dir().join(format!("openblas-{PINNED}"));
    let library = cache.join("scipy_openblas32/lib");
    if !library.exists() {
        fs::create_dir_all(layout::target_dir())?;
        let scratch = TempDir::with_prefix_in("openblas-", layout::target_dir())?;
        let new = scratch.path().join("new");
        let mut pip = Command::new("python3");
        pip.args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--only-binary=:all:",
            "--no-deps",
            "--target",
        ]);
        shell::run(pip.arg(&new).arg(format!("scipy-openblas32=={PINNED}")))?;
        // The cache appears whole or not at all, and another process may have been first.
        let renamed = fs::rename(new, &cache);
        ensure!(library.exists(), "no {} after fetching it: {renamed:?}", library.display());
    }
    Ok(library)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_agree_only_entry_by_entry() {
        let bytes = |values: &[f64]| {
            values.iter().flat_map(|value| value.to_ne_bytes()).collect::<Vec<_>>()
        };
        let agrees = |values: &[f64]| agree(&bytes(&[1.0, 2.0]), &bytes(values), 0.1);
        assert!(agrees(&[1.05, 2.0]));
        assert!(!agrees(&[1.0, 2.2]) && !agrees(&[1.0, f64::NAN]) && !agrees(&[1.0]));
    }

    #[test]
    fn a_multiply_add_is_two_operations() {
        assert_eq!(row("float", 0.2, 0.1)[3..], ["80.0", "160.0", "0.50x"]);
    }
}
