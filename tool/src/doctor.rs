//! `docc-tool doctor`: tries each target as a user would, by building and running a small program.

use crate::terminal::{Outcome, Reported, complain, print};
use docc_sdfg::Escaped;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Only the second loop needs a device's maths library. Only the product gains on one thread.
const PROGRAM: &str = "double exp(double);
int a[64];
double x[64];
volatile int size = 64;
#ifdef TARGET_sequential
double p[512][512], q[512][512];
void square(int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) p[i][j] += q[i][k] * q[k][j];
}
#endif
int main(void) {
  int n = size;
  for (int i = 0; i < n; i++) a[i] = i * i / 3;
  if (size < 0)
    for (int i = 0; i < n; i++) x[i] = exp(x[i]);
  return a[size - 1] != 1323;
}
";

/// Each with how to get it.
const TARGETS: [(&str, &str); 5] = [
    ("sequential", "It takes clang-22, which DOCC_CLANG must run with its arguments unchanged."),
    ("openmp", "Install libomp-22-dev, and allow the program two CPUs or more."),
    ("cuda", "It takes an NVIDIA GPU and its driver."),
    (
        "rocm",
        "It takes an AMD GPU, HIP's runtime (libamdhip64) and lld-22. Name the GPU with -docc-rocm-arch.",
    ),
    ("tenstorrent", "It takes a Wormhole card and TT-Metalium 0.59, or their simulator."),
];

/// It fails only if nothing can be optimised.
pub fn run() -> Outcome {
    let compiler = compiler()
        .ok_or_else(|| complain("docc-cc is not beside docc-tool; install docc again"))?;
    let folder =
        tempfile::tempdir().map_err(|error| complain(format!("no temporary folder: {error}")))?;
    fs::write(folder.path().join("probe.c"), PROGRAM)
        .map_err(|error| complain(format!("cannot write: {error}")))?;
    for (target, advice) in TARGETS {
        let outcome = probe(&compiler, folder.path(), target);
        let (state, details) = match &outcome {
            Ok(details) => ("works", details.clone()),
            Err(cause) => ("unavailable", vec![cause.clone(), advice.into()]),
        };
        let details: String =
            details.iter().map(|line| format!("    {}\n", Escaped(line))).collect();
        print(&format!("{target}: {state}\n{details}"))?;
        if target == TARGETS[0].0 && outcome.is_err() {
            return Err(Reported);
        }
    }
    Ok(())
}

/// In an installation, or in the checkout that this was built in.
fn compiler() -> Option<PathBuf> {
    let own = env::current_exe().ok()?;
    ["docc-cc", "../../wrappers/docc-cc"]
        .iter()
        .filter_map(|name| Some(own.parent()?.join(name)))
        .find(|path| path.is_file())
}

/// What there is to say of a target that works, or why it does not.
fn probe(compiler: &Path, folder: &Path, target: &str) -> Result<Vec<String>, String> {
    let mut build = Command::new(compiler);
    build.args([
        "-O2",
        "-docc-strict",
        "-Rpass=docc",
        "-Rpass-missed=docc",
        &format!("-docc-tune={target}"),
    ]);
    build.arg(format!("-DTARGET_{target}"));
    let remarks = messages(build.current_dir(folder).args(["probe.c", "-lm", "-o", "probe"]))?;
    let reasons = |mark: &'static str| {
        remarks.lines().filter_map(move |line| line.split_once(mark)?.1.split(" [").next())
    };
    let mut kept = reasons("loop kept on the host: ");
    if !remarks.contains("[-Rpass=docc]") {
        let reason = kept.next().or(reasons("loop left as it is: ").next());
        return Err(format!(
            "no loop was optimised: {}",
            reason.unwrap_or("docc's pass did not run")
        ));
    }

    let mut run = Command::new(folder.join("probe"));
    let profile = messages(run.envs([
        ("DOCC_MIN_WORK", "0"),
        ("DOCC_PROFILE", "1"),
        ("DOCC_OFFLOAD", "default"),
    ]))?;
    let after = |mark: &str| profile.lines().find_map(|line| Some(line.split_once(mark)?.1));
    let in_brackets = |text: &str| Some(text.split_once('(')?.1.rsplit_once(')')?.0.to_owned());
    let silence = || {
        let said = profile.lines().find_map(|line| line.strip_prefix("docc: "));
        said.unwrap_or("the program ran no optimised loop").to_owned()
    };
    match target {
        "sequential" => Ok(Vec::new()),
        "openmp" => {
            let threads = after("threads=").ok_or_else(silence)?;
            in_brackets(threads).map_or(Ok(vec![format!("{threads} threads")]), Err)
        }
        _ => match after("Offloaded: device").and_then(in_brackets) {
            Some(device) => {
                let maths = kept
                    .map(|reason| format!("A loop that calls `exp` stays on the host: {reason}"));
                Ok([device].into_iter().chain(maths).collect())
            }
            None => Err(after("Offloaded: host")
                .and_then(in_brackets)
                .or(kept.next().map(String::from))
                .unwrap_or_else(silence)),
        },
    }
}

/// Its standard error, or the first line of that if it fails.
fn messages(command: &mut Command) -> Result<String, String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| format!("cannot run {name}: {error}"))?;
    let text = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.success() {
        true => Ok(text),
        false => Err(text
            .lines()
            .find(|line| line.contains("error"))
            .map_or(format!("{name}: {}", output.status), String::from)),
    }
}
