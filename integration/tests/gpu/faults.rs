//! Faults as a compiled program meets them. The runtime's own tests fail every call in turn.

use std::os::unix::fs::symlink;

use anyhow::{Context, Result, ensure};
use docc_integration::profile::Route;
use docc_integration::standins::{StandIn, Vendor};
use docc_integration::{Language, Output, Source, gpu, toolkits};
use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::support::{LEVELS, VENDORS, build, expected, forced, trial};

/// It updates in place, so a step that ran twice would show. The host fetches a value at each step.
const PROGRAM: &str = r#"
    #include "check.h"
    __attribute__((noinline)) void evolve(int n, int steps, uint32_t *a, uint32_t *b) {
      for (int step = 0; step < steps; step++) {
        uint32_t total = 0;
        for (int i = 0; i < n; i++) total += a[i];
        for (int i = 0; i < n; i++) { a[i] = a[i] * 3 + total; b[i] += a[i]; }
      }
    }
    int main(void) {
      int n = opaque(5000);
      uint32_t *a = new_words(n), *b = new_words(n);
      evolve(n, opaque(3), a, b);
      REPORT("a", a, n);
      REPORT("b", b, n);
    }"#;

pub fn trials() -> Vec<Trial> {
    let each = VENDORS.map(|vendor| {
        trial(format!("the_host_takes_over::{vendor:?}"), move || takes_over(vendor))
    });
    let others = [
        trial("without_a_gpu", without_a_gpu),
        trial("printing_is_not_repeated", printing_is_not_repeated),
    ];
    each.into_iter().chain(others).collect()
}

/// Why the host ran the outermost loop, which is the first to be asked.
fn reason(output: &Output) -> Result<String> {
    let first = output.profile()?.into_iter().find_map(|entry| match entry.route {
        Route::Host { reason } => Some(reason),
        _ => None,
    });
    first.with_context(|| format!("the host did not take over:\n{}", output.stderr))
}

fn ends_naming(output: &Output, words: &str) -> Result<()> {
    ensure!(!output.status.success() && output.stdout.is_empty(), "it went on: {}", output.status);
    ensure!(output.stderr.contains(words), "`{words}` is not in: {}", output.stderr);
    Ok(())
}

fn takes_over(vendor: Vendor) -> Result<()> {
    let source = Source::new(Language::C, PROGRAM)?;
    let (built, wanted) = (build(vendor, &source, LEVELS[0])?, expected(&source, LEVELS[0], &[])?);
    let (healthy, counts) = StandIn::new(vendor)?.output(forced(&built))?;
    ensure!(
        healthy.profile()?.iter().any(docc_integration::profile::Entry::is_on_device),
        "{}",
        healthy.stderr
    );
    let called = |part: &str| {
        let (name, &calls) =
            counts.calls.iter().find(|(name, _)| name.contains(part)).context("never called")?;
        anyhow::Ok((name.clone(), calls))
    };
    let new = || StandIn::new(vendor);
    let ((launch, _), (download, downloads)) = (called("Launch")?, called("DtoH")?);
    let mut machines = vec![
        (new()?.devices(0), "Init".to_owned()),
        (
            new()?.memory(1000),
            if vendor == Vendor::Cuda { "cuMemAlloc" } else { "hipMalloc" }.into(),
        ),
        (new()?.fail(&launch, 1, 1), launch.clone()),
        (new()?.fail(&launch, 4, 719), launch),
        (new()?.fail(&download, 2, 1), download.clone()),
        (new()?.fail(&download, downloads, 1), download),
    ];
    machines.push(match vendor {
        Vendor::Cuda => (new()?.newest_ptx(10), "cuModuleLoad".into()),
        Vendor::Rocm => (new()?.architecture("gfx1030"), "hipModuleLoad".into()),
    });
    for (machine, call) in machines {
        let output = machine.output(forced(&built))?.0;
        output.same_as(&wanted).with_context(|| format!("after a fault in {call}"))?;
        ensure!(reason(&output)?.contains(&call), "{call} is not blamed: {}", output.stderr);
        ends_naming(
            &machine.attach(built.run().any_size().env("DOCC_OFFLOAD", "mandatory")).output()?,
            &call,
        )?;
    }
    Ok(())
}

/// With NVIDIA's stub in the driver's place, and with a library there that cannot be loaded.
fn without_a_gpu() -> Result<()> {
    let source = Source::new(Language::C, PROGRAM)?;
    let (built, wanted) =
        (build(Vendor::Cuda, &source, LEVELS[0])?, expected(&source, LEVELS[0], &[])?);
    for (library, words) in
        [(toolkits::cuda_stub_driver()?, "cuInit"), (source.path().into(), "libcuda")]
    {
        let folder = TempDir::new()?;
        symlink(library, folder.path().join("libcuda.so.1"))?;
        let run = || forced(&built).env("LD_LIBRARY_PATH", folder.path());
        let output = run().output()?;
        output.same_as(&wanted)?;
        ensure!(reason(&output)?.contains(words), "{}", output.stderr);
        ends_naming(&run().env("DOCC_OFFLOAD", "mandatory").output()?, words)?;
    }
    Ok(())
}

fn printing_is_not_repeated() -> Result<()> {
    let text = r#"
        #include "check.h"
        int main(void) {
          int n = opaque(100);
          uint32_t *a = new_words(n);
          for (int i = 0; i < n; i++) printf("%d\n", i + (a[i] &= 0));
          REPORT("a", a, n);
        }"#;
    let built = build(Vendor::Cuda, &Source::new(Language::C, text)?, &["-O2", gpu::FEATURE_FLAG])?;
    let (_, counts) = StandIn::new(Vendor::Cuda)?.output(forced(&built))?;
    let download =
        counts.calls.keys().find(|name| name.contains("DtoH")).context("nothing came back")?;
    let output =
        StandIn::new(Vendor::Cuda)?.fail(download, 1, 1).attach(forced(&built)).output()?;
    ensure!(
        !output.status.success() && output.stderr.contains(download.as_str()),
        "{}",
        output.stderr
    );
    ensure!(output.stdout_text().lines().count() <= 100, "{}", output.stdout_text());
    Ok(())
}
