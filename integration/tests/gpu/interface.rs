//! Flags, remarks, and what is moved.

use anyhow::{Result, ensure};
use docc_integration::profile::Route;
use docc_integration::standins::{StandIn, Vendor};
use docc_integration::{Compiler, Language, Source, check_c, gpu};
use libtest_mimic::Trial;

use crate::support::{LEVELS, VENDORS, build, expected, forced, run_on, trial};

const WAVE: &str = r#"
    #include "check.h"
    #include <math.h>
    int main(void) {
      int n = opaque(3000);
      double *x = new_doubles(n), *y = new_doubles(n);
      for (int i = 0; i < n; i++) y[i] = sin(x[i]); // sine
      REPORT("y", y, n);
      for (int i = 0; i < n; i++) y[i] = sqrt(x[i] + 1); // root
      REPORT("y", y, n);
    }"#;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("a_missing_library_keeps_just_its_loop_on_the_host", missing_library),
        trial("strict_floating_point_stays_on_the_host", strict_floating_point),
        trial("an_unknown_architecture_is_an_error", unknown_architecture),
        trial("the_newest_code_that_suits_the_device_runs", several_architectures),
        trial("only_what_is_needed_is_moved", only_what_is_needed),
        trial("a_small_call_loads_no_driver", small_call),
    ]
}

fn missing_library() -> Result<()> {
    let cuda = ["-O2", "-docc-tune=cuda", "-docc-cuda-libdevice=missing.bc"];
    let rocm = ["-O2", "-docc-tune=rocm", "-docc-rocm-device-libs=missing"];
    for (flags, advice) in [(cuda, "install the CUDA toolkit"), (rocm, "install rocm-device-libs")]
    {
        check_c(WAVE, &flags)
            .says("// sine", advice)
            .optimised("// sine", "Parallel")
            .remark("// root", "Offloaded");
    }
    Ok(())
}

fn strict_floating_point() -> Result<()> {
    check_c(WAVE, &["-O2", "-docc-tune=cuda", "-ffp-model=strict"])
        .says("// root", "floating-point flags");
    Ok(())
}

fn unknown_architecture() -> Result<()> {
    let source = Source::new(Language::C, WAVE)?;
    for (flag, valid) in
        [("-docc-cuda-arch=sm_90,sm_9", "sm_50"), ("-docc-rocm-arch=sm_9", "gfx90a")]
    {
        let error =
            Compiler::Docc.build(&source, &["-O2", flag]).err().map(|error| format!("{error:#}"));
        let is_clear =
            |text: &String| text.contains("does not take `sm_9`") && text.contains(valid);
        ensure!(error.as_ref().is_some_and(is_clear), "{error:?}");
    }
    Ok(())
}

fn several_architectures() -> Result<()> {
    let flags = ["-O2", gpu::EXACT_FLAG, "-docc-cuda-arch=sm_70,sm_90"];
    let built = build(Vendor::Cuda, &Source::new(Language::C, WAVE)?, &flags)?;
    for (capability, wanted) in [(100, Some("sm_90")), (86, Some("sm_70")), (61, None)] {
        let (output, launches) =
            StandIn::new(Vendor::Cuda)?.capability(capability).launches(forced(&built))?;
        let target =
            launches.first().and_then(|launch| launch.ptx.split(".target ").nth(1)?.lines().next());
        ensure!(output.status.success() && target == wanted, "{target:?} ran on {capability}");
    }
    Ok(())
}

fn only_what_is_needed() -> Result<()> {
    let text = r#"
        #include "check.h"
        __attribute__((noinline)) void chain(int n, const double *x, double *middle, double *y) {
          for (int i = 0; i < n; i++) middle[i] = x[i] / 3;
          for (int i = 0; i < n; i++) y[i] = middle[n - 1 - i] + x[i];
        }
        int main(void) {
          int n = opaque(4096);
          double *middle = new_doubles(n), *y = new_doubles(n);
          chain(n, new_doubles(n), middle, y);
          REPORT("middle", middle, n);
          REPORT("y", y, n);
        }"#;
    let source = Source::new(Language::C, text)?;
    for vendor in VENDORS {
        let (output, counts) = run_on(vendor, forced(&build(vendor, &source, LEVELS[0])?))?;
        output.same_as(&expected(&source, LEVELS[0], &[])?)?;
        let moved = [counts.to_device.bytes, counts.to_host.bytes];
        ensure!(counts.launches == 2 && moved == [8 * 4096, 2 * 8 * 4096], "{counts:?}");
        let shown = output.profile()?.into_iter().find_map(|entry| match entry.route {
            Route::Device(device) => Some([device.bytes_in, device.bytes_out]),
            _ => None,
        });
        ensure!(shown == Some(moved), "{}", output.stderr);
    }
    Ok(())
}

fn small_call() -> Result<()> {
    let built = build(Vendor::Cuda, &Source::new(Language::C, WAVE)?, LEVELS[0])?;
    let (output, counts) = run_on(Vendor::Cuda, built.run().profiled())?;
    ensure!(
        counts.calls.is_empty()
            && !output.profile()?.iter().any(docc_integration::profile::Entry::is_on_device),
        "{counts:?}"
    );
    let (output, counts) = run_on(Vendor::Cuda, built.run().env("DOCC_OFFLOAD", "mandatory"))?;
    ensure!(output.status.success() && counts.launches == 2, "{counts:?}");
    Ok(())
}
