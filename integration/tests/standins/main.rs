//! The stand-ins for the GPU drivers give the host's results, and catch what they promise to.

mod built;

use std::fs;

use anyhow::Result;
use built::Built;
use docc_integration::Run;
use docc_integration::standins::{Counts, StandIn, Traffic, Vendor};

const VENDORS: [Vendor; 2] = [Vendor::Cuda, Vendor::Rocm];

#[track_caller]
fn passes(machine: StandIn, run: Run) -> Counts {
    let (output, counts) = machine.output(run).unwrap();
    assert!(
        output.status.success(),
        "{}\n{}{}",
        output.status,
        output.stdout_text(),
        output.stderr
    );
    counts
}

/// Each of `expected` must be among what the run printed.
#[track_caller]
fn fails(machine: StandIn, run: Run, expected: &[&str]) {
    let (output, _) = machine.output(run).unwrap();
    let text = output.stdout_text() + &output.stderr;
    assert!(!output.status.success(), "{text}");
    expected.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

#[test]
fn operations_give_the_hosts_bits() -> Result<()> {
    let targets =
        [(Vendor::Cuda, "-march=sm_50"), (Vendor::Cuda, "-march=sm_90"), (Vendor::Rocm, "-g")];
    for (vendor, flag) in targets {
        passes(StandIn::new(vendor)?, Built::new(vendor, "operations", &[flag])?.run());
    }
    Ok(())
}

#[test]
fn rounding_and_saturation_are_exact() -> Result<()> {
    passes(StandIn::new(Vendor::Cuda)?, Built::new(Vendor::Cuda, "rounding", &["-g"])?.run());
    Ok(())
}

#[test]
fn maths_functions_are_near_the_hosts() -> Result<()> {
    for (vendor, tolerance) in [(Vendor::Cuda, 6), (Vendor::Rocm, 0)] {
        passes(StandIn::new(vendor)?, Built::new(vendor, "maths", &[])?.run_with(0, tolerance));
    }
    Ok(())
}

#[test]
fn a_kernel_prints_what_the_host_does() -> Result<()> {
    for vendor in VENDORS {
        let (output, _) = StandIn::new(vendor)?.output(Built::new(vendor, "print", &[])?.run())?;
        let line = "text|   -3|0xffffffffffffffff|1.500   |  c|100%\n";
        assert_eq!(output.succeeded()?.stdout_text(), line.repeat(2));
    }
    Ok(())
}

#[test]
fn a_missing_barrier_gives_wrong_results() -> Result<()> {
    for vendor in VENDORS {
        passes(StandIn::new(vendor)?, Built::new(vendor, "reverse", &[])?.run());
        fails(
            StandIn::new(vendor)?,
            Built::new(vendor, "reverse", &["-DRACE"])?.run(),
            &["expected"],
        );
    }
    Ok(())
}

#[test]
fn the_race_checker_finds_a_missing_barrier() -> Result<()> {
    let launch = |flags| -> Result<_> {
        let built = Built::new(Vendor::Cuda, "reverse", flags)?;
        Ok(StandIn::new(Vendor::Cuda)?.launches(built.run())?.1.remove(0))
    };
    let sound = launch(&[])?;
    assert_eq!((sound.grid, sound.block), ([32, 1, 1], [128, 1, 1]));
    assert_eq!(sound.parameters[0].allocation.map(|allocation| allocation.size), Some(8 * 4096));
    sound.race_free()?;
    let verdict = launch(&["-DRACE"])?.race_free().unwrap_err().to_string();
    assert!(verdict.starts_with("potential_race"), "{verdict}");
    Ok(())
}

#[test]
fn a_stray_access_is_a_fault() -> Result<()> {
    for (vendor, mistake, code, message) in [
        (Vendor::Cuda, "*out = in[ITEMS]", 700, "offset 32768 of 32768 bytes of Global"),
        (Vendor::Cuda, "out[-1] = 1", 700, "offset -8 of"),
        (Vendor::Cuda, "*(u64 *)0x7ffff000 = 1", 700, "in no allocation"),
        (Vendor::Cuda, "*(u64 *)((char *)out - small) = 1", 716, "misaligned"),
        (Vendor::Cuda, "shared[THREAD + 1] = 1", 700, "offset 1024 of 1024 bytes of Shared"),
        (Vendor::Cuda, "local[small] = 1", 700, "offset -24 of 32 bytes of Local"),
        (Vendor::Cuda, "__builtin_trap()", 719, "trapped"),
        (Vendor::Rocm, "*out = in[ITEMS]", 700, "offset 32768 of 32768 bytes of Global"),
        (Vendor::Rocm, "shared[THREAD + 1] = 1", 700, "offset 1024 of 1024 bytes of Shared"),
        (Vendor::Rocm, "local[small] = 1", 700, "offset -24 of 32 bytes of Local"),
    ] {
        let built = Built::new(vendor, "mistakes", &[&format!("-DMISTAKE={mistake}")])?;
        fails(StandIn::new(vendor)?, built.run(), &[&format!("Synchronize gave {code}"), message]);
    }
    Ok(())
}

#[test]
fn what_is_not_understood_is_fatal() -> Result<()> {
    let built = Built::new(Vendor::Cuda, "reverse", &[])?;
    let ptx = fs::read_to_string(built.image())?;
    for (old, new, message) in [
        ("add.s64", "frob.s64", "unknown opcode"),
        ("add.s64", "add.sat.s64", "unknown modifier `.sat`"),
        ("ret;", "{ .reg .b64 %x; neg.f64 %x, %x; st.b8 [%x], %x; } ret;", "convert this float"),
        ("%tid.x", "%clock", "unknown name `%clock`"),
    ] {
        fs::write(built.image(), ptx.replace(old, new))?;
        fails(StandIn::new(Vendor::Cuda)?, built.run(), &["stand-in: fatal", message]);
    }
    Ok(())
}

#[test]
fn misuse_of_the_driver_is_refused() -> Result<()> {
    for vendor in VENDORS {
        let built = Built::with_host(vendor, "protocol", "reverse", &[])?;
        assert_eq!(passes(StandIn::new(vendor)?, built.run()).launches, 401);
    }
    Ok(())
}

#[test]
fn work_is_counted() -> Result<()> {
    for vendor in VENDORS {
        let built = Built::new(vendor, "reverse", &[])?;
        let counts = passes(StandIn::new(vendor)?.devices(3), built.run_with(2, 0));
        assert_eq!(counts.to_device, Traffic { calls: 1, bytes: 8 << 12 });
        assert_eq!(counts.to_host, Traffic { calls: 1, bytes: 8 << 20 });
        assert_eq!((counts.allocations.calls, counts.frees, counts.launches), (2, 1, 1));
        assert_eq!(counts.devices, [(2, 1)].into());
        assert_eq!(counts.kernels, [("kernel".into(), 1)].into());
    }
    Ok(())
}

#[test]
fn faults_are_injected() -> Result<()> {
    let (built, machine) =
        (Built::new(Vendor::Cuda, "reverse", &[])?, || StandIn::new(Vendor::Cuda));
    fails(machine()?.devices(0), built.run(), &["cuInit gave 100"]);
    fails(machine()?.memory(1 << 20), built.run(), &["cuMemAlloc gave 2"]);
    fails(machine()?.newest_ptx(77), built.run(), &["cuModuleLoadData gave 222"]);
    fails(machine()?.capability(20), built.run(), &["cuModuleLoadData gave 218"]);
    fails(machine()?.fail_from("cuMemcpyDtoH", 1, 719), built.run(), &["cuMemcpyDtoH gave 719"]);
    passes(machine()?.fail("cuMemAlloc", 3, 2), built.run());
    let (_, counts) = machine()?.fail("cuMemAlloc", 2, 2).output(built.run())?;
    assert_eq!(
        (counts.calls["cuMemAlloc"], counts.allocations.calls, counts.injected_faults),
        (2, 1, 1)
    );

    let (built, machine) =
        (Built::new(Vendor::Rocm, "reverse", &[])?, || StandIn::new(Vendor::Rocm));
    fails(machine()?.architecture("gfx942"), built.run(), &["LoadData gave 209"]);
    fails(machine()?.fail("hipModuleLaunchKernel", 1, 701), built.run(), &["launch gave 701"]);
    Ok(())
}
