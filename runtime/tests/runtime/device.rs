//! Regions on a GPU, run on the stand-ins for the drivers.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::LazyLock;

use docc_integration::standins::{Counts, StandIn, Vendor};
use docc_integration::{Output, Run, Status, toolkits};

use crate::names::taking;
use crate::support::{Build, Program, command, in_crate, runtime_dir, succeed};

const VENDORS: [Vendor; 2] = [Vendor::Cuda, Vendor::Rocm];
const MANDATORY: (&str, &str) = ("DOCC_OFFLOAD", "mandatory");
const REGION: &str = "docc: f at t.c:1:2: Offloaded";

type Variables<'a> = &'a [(&'a str, &'a str)];

fn pick<T>(vendor: Vendor, cuda: T, rocm: T) -> T {
    if vendor == Vendor::Cuda { cuda } else { rocm }
}

fn compile_kernels(vendor: Vendor, architecture: &str, folder: &Path) -> String {
    let code = folder.join(architecture);
    let compile = |flags: &[&str], output: &Path| {
        let mut clang = command("clang-22");
        clang.args(["-O2", "-ffreestanding"]).args(flags).arg(in_crate("tests/programs/kernels.c"));
        succeed(clang.arg("-o").arg(output));
    };
    if vendor == Vendor::Cuda {
        let march = format!("-march={architecture}");
        compile(&["--target=nvptx64", &march, "--cuda-feature=+ptx86", "-S"], &code);
    } else {
        let [ir, object] = ["ll", "o"].map(|extension| code.with_extension(extension));
        let target = ["--target=amdgcn-amd-amdhsa", "-nogpulib", &format!("-mcpu={architecture}")];
        compile(&[&target[..], &["-S", "-emit-llvm"]].concat(), &ir);
        compile(&[&target[..], &["-c", &format!("-DIR={ir:?}")]].concat(), &object);
        succeed(command("ld.lld-22").args(["-shared", "-o"]).args([&code, &object]));
    }
    format!("{code:?}")
}

/// Its first code is for a device that the stand-in is not.
fn build_with(vendor: Vendor, source: &str, change: impl FnOnce(Build) -> Build) -> Program {
    let folder = tempfile::tempdir().unwrap();
    let (foreign, own) = pick(vendor, ("sm_100", "sm_50"), ("gfx1100", "gfx90a"));
    let build = Build::new(source).with_device_stub().flags(&[
        "-Wno-c23-extensions",
        "-lm",
        pick(vendor, "-DVENDOR=DOCC_CUDA", "-DVENDOR=DOCC_ROCM"),
        &format!("-DARCHITECTURE={own:?}"),
        &format!("-DCODE={}", compile_kernels(vendor, own, folder.path())),
        &format!("-DFOREIGN_ARCHITECTURE={foreign:?}"),
        &format!("-DFOREIGN_CODE={}", compile_kernels(vendor, foreign, folder.path())),
    ]);
    change(build).finish()
}

/// A program and the machine that it runs on.
struct Setup {
    vendor: Vendor,
    program: Program,
}

impl Setup {
    fn new(vendor: Vendor, source: &str) -> Self {
        Self { vendor, program: build_with(vendor, source, |build| build) }
    }

    fn each(source: &str) -> impl Iterator<Item = Self> {
        VENDORS.into_iter().map(move |vendor| Self::new(vendor, source))
    }

    fn machine(&self) -> StandIn {
        StandIn::new(self.vendor).unwrap()
    }

    fn command(&self, case: &str, variables: Variables) -> Run {
        let run = Run::new(&self.program.path).args(&[case]).threads(2);
        variables.iter().fold(run, |run, (name, value)| run.env(name, value))
    }

    #[track_caller]
    fn run_on(&self, machine: &StandIn, case: &str, variables: Variables) -> (Output, Counts) {
        let (output, counts) = machine.output(self.command(case, variables)).unwrap();
        assert!(
            output.status.success(),
            "{:?} {case}: {}\n{}",
            self.vendor,
            output.status,
            output.stderr
        );
        (output, counts)
    }

    /// What it prints on a healthy machine.
    #[track_caller]
    fn run(&self, case: &str, variables: Variables) -> String {
        self.run_on(&self.machine(), case, variables).0.stdout_text()
    }

    /// Checks that the host runs the region, or that the program ends if it must not.
    #[track_caller]
    fn check_fault(&self, machine: &StandIn, case: &str, cause: &str) {
        let printed = self.run_on(machine, case, &[]).0.stdout_text();
        let reason = printed.lines().find(|line| line.starts_with(cause));
        let reason = reason.unwrap_or_else(|| panic!("no `{cause}` in: {printed}"));
        let (output, _) = machine.output(self.command(case, &[MANDATORY])).unwrap();
        let trouble = "DOCC_OFFLOAD is mandatory, but the device cannot be used";
        check_death(&output, &format!("{REGION}: {trouble}: {reason}\n"));
    }
}

#[track_caller]
fn check_death(output: &Output, message: &str) {
    assert!(output.stderr.contains(message), "{}", output.stderr);
    assert!(matches!(output.status, Status::Ended(status) if status.code() == Some(1)));
}

#[test]
fn only_what_the_loop_touches_is_read_and_written() {
    let cases = [
        "guard_pages",
        "sandboxed",
        "handled_pages",
        "gaps",
        "overlap",
        "nothing",
        "absurd",
        "discarded",
    ];
    for setup in Setup::each("transfers.c") {
        for case in cases {
            setup.run(case, &[MANDATORY]);
        }
        let (_, rows) = setup.run_on(&setup.machine(), "rows", &[MANDATORY]);
        assert_eq!((rows.to_device.calls, rows.to_host.calls), (1, 1));

        let (_, large) = setup.run_on(&setup.machine(), "large", &[MANDATORY]);
        assert_eq!((large.to_device.bytes, large.to_host.bytes), (2 * (92 << 20), 2 * (20 << 20)));
        assert_eq!(large.calls[pick(setup.vendor, "cuMemHostRegister", "hipHostRegister")], 3);

        let (_, crowded) =
            setup.run_on(&setup.machine().memory(1_000_000), "crowded", &[MANDATORY]);
        let attempts = crowded.calls[pick(setup.vendor, "cuMemAlloc", "hipMalloc")];
        assert_eq!((attempts, crowded.allocations.calls), (4, 3));
    }
}

#[test]
fn a_second_call_allocates_nothing_and_is_profiled_with_the_first() {
    for setup in Setup::each("sessions.c") {
        let (output, counts) = setup.run_on(&setup.machine(), "twice", &[("DOCC_PROFILE", "1")]);
        assert_eq!(output.stdout_text(), "device\ndevice\n");
        assert_eq!(
            (counts.allocations.calls, counts.to_device.bytes, counts.to_host.bytes),
            (3, 800, 1608)
        );
        let words =
            output.stderr.split(' ').map(|word| word.split_inclusive("seconds=").next().unwrap());
        let name = pick(setup.vendor, "cuda 0: CUDA", "rocm 0: HIP");
        assert_eq!(
            words.collect::<Vec<_>>().join(" "),
            format!(
                "{REGION}: device, calls=2 seconds= launches=6 kernel_seconds= transfer_seconds= \
                 bytes_in=800 bytes_out=1608 ({name} stand-in 0)\n"
            )
        );
        assert_eq!(output.profile().unwrap().len(), 1);
    }
}

/// Makes each call that a healthy run makes fail in turn. The program checks its own memory.
#[test]
fn any_call_may_fail() {
    const UNKNOWN_ERROR: u32 = 999;
    for setup in Setup::each("sessions.c") {
        let (_, healthy) = setup.run_on(&setup.machine(), "once", &[]);
        for (function, &calls) in &healthy.calls {
            let on_host = (1..=calls).filter(|&nth| {
                let machine = setup.machine().fail(function, nth, UNKNOWN_ERROR);
                let (output, counts) = setup.run_on(&machine, "twice", &[]);
                assert_eq!(counts.injected_faults, 1);
                output.stdout_text().starts_with(&format!("{function}: "))
            });
            let harmless = match function.as_str() {
                // The last calls only tidy up, when the results are already stored.
                "cuCtxPushCurrent" | "cuCtxPopCurrent" | "cuStreamSynchronize" => 1,
                "hipGetDevice" | "hipStreamSynchronize" => 1,
                "hipSetDevice" => 2,
                // That of the foreign code fails anyway.
                "hipModuleLoadData" => 1,
                _ => 0,
            };
            assert_eq!(on_host.count() as u64, calls - harmless, "{function}");
        }
    }
}

#[test]
fn a_fault_leaves_the_region_to_the_host_unless_that_is_forbidden() {
    for setup in Setup::each("sessions.c") {
        let name = |cuda, rocm| pick(setup.vendor, cuda, rocm);
        let (launch, download) = (
            name("cuLaunchKernel", "hipModuleLaunchKernel"),
            name("cuMemcpyDtoHAsync", "hipMemcpyDtoHAsync"),
        );
        let load = name("cuModuleLoadData", "hipModuleLoadData");
        let bad_image = name(
            "cuModuleLoadData: CUDA_ERROR_INVALID_IMAGE",
            "hipModuleLoadData: hipErrorInvalidImage",
        );
        let machine = || setup.machine();
        let faults = [
            (machine().devices(0), name("cuInit: no device", "hipInit: no device")),
            (machine().memory(500), name("cuMemAlloc: out of memory", "hipMalloc: out of memory")),
            (
                machine().capability(35).architecture("gfx906"),
                name("no code for this device", "hipModuleLoadData: no code for this device"),
            ),
            (machine().fail_from(load, pick(setup.vendor, 1, 2), 200), bad_image),
            (machine().fail(launch, 2, 719), launch),
            // The first array is back by then.
            (machine().fail(download, 3, 1), download),
        ];
        for (machine, cause) in faults {
            setup.check_fault(&machine, "once", cause);
        }
        for (case, cause) in [
            ("rounding", "the floating-point mode is not the default"),
            ("flushing", "the floating-point mode is not the default"),
            ("trapping", "floating-point traps are enabled"),
            ("forks", "a forked child cannot use its parent's driver"),
            ("huge_grid", "a launch exceeds the device's limits"),
            ("without_code", "no code for this device"),
        ] {
            setup.check_fault(&machine(), case, cause);
        }

        let no_driver = machine();
        let library = no_driver.folder().join(setup.vendor.library());
        std::fs::remove_file(&library).unwrap();
        if !has_real_driver(setup.vendor) {
            setup.check_fault(&no_driver, "once", "dlopen: no driver");
        }
        if setup.vendor == Vendor::Cuda {
            setup.check_fault(
                &machine().newest_ptx(30),
                "once",
                "cuModuleLoadData: the driver is too old",
            );
            symlink(toolkits::cuda_stub_driver().unwrap(), library).unwrap();
            setup.check_fault(&no_driver, "once", "cuInit: the driver is a stub");
        }
    }
}

fn has_real_driver(vendor: Vendor) -> bool {
    static LIBRARIES: LazyLock<String> =
        LazyLock::new(|| succeed(command("/sbin/ldconfig").arg("-p")).stdout);
    LIBRARIES.contains(pick(vendor, "libcuda.so", "libamdhip64.so"))
}

#[test]
fn a_lasting_fault_is_remembered_and_a_passing_one_is_not() {
    for setup in Setup::each("sessions.c") {
        let launch = pick(setup.vendor, "cuLaunchKernel", "hipModuleLaunchKernel");
        for machine in [setup.machine().devices(0), setup.machine().fail(launch, 1, 716)] {
            let [once, twice] = ["once", "twice"].map(|case| setup.run_on(&machine, case, &[]).1);
            assert_eq!(once.calls, twice.calls);
        }
        let (output, _) = setup.run_on(&setup.machine().fail(launch, 1, 1), "twice", &[]);
        assert!(output.stdout_text().starts_with(launch) && output.stdout.ends_with(b"\ndevice\n"));
    }
}

#[test]
fn what_the_device_has_printed_is_in_order_and_never_repeated() {
    let setup = Setup::new(Vendor::Cuda, "sessions.c");
    assert_eq!(setup.run("speaks", &[]), "before\ndevice\nafter\n");
    let failing = |nth| setup.machine().fail("cuLaunchKernel", nth, 1);
    let (output, _) = setup.run_on(&failing(1), "printing", &[]);
    assert_eq!(output.stdout_text(), "before\ncuLaunchKernel: CUDA_ERROR_INVALID_VALUE\n");
    let (output, _) = failing(2).output(setup.command("printing", &[])).unwrap();
    assert_eq!(output.stdout_text(), "before\n");
    check_death(
        &output,
        "the device may have printed, so the host cannot run the loop: cuLaunchKernel",
    );
}

#[test]
fn the_driver_is_loaded_only_once_that_pays() {
    let setup = Setup::new(Vendor::Cuda, "sessions.c");
    assert_eq!(setup.run("small", &[]), "the host is faster\nnot loaded\n");
    assert_eq!(setup.run("small", &[("DOCC_MIN_WORK", "0")]), "device\nloaded\n");
    assert_eq!(setup.run("small", &[MANDATORY]), "device\nloaded\n");
    assert_eq!(
        setup.run("repeated", &[("OMP_NUM_THREADS", "1")]),
        "too little work so far to start the device\nnot loaded\n".repeat(4)
            + "device\nloaded\ndevice\nloaded\nthe host is faster\nloaded\n"
    );
    let disabled = [("DOCC_OFFLOAD", "disabled"), ("DOCC_MIN_WORK", "0"), ("DOCC_PROFILE", "1")];
    let (output, _) = setup.run_on(&setup.machine(), "shows_loading", &disabled);
    assert_eq!(output.stdout_text(), "DOCC_OFFLOAD is disabled\nnot loaded\n");
    assert_eq!(output.stderr, format!("{REGION}: host (DOCC_OFFLOAD is disabled), calls=1\n"));
}

#[test]
fn the_device_is_chosen_by_number_or_by_rank() {
    for setup in Setup::each("sessions.c") {
        let used = |variables| {
            let (output, counts) = setup.run_on(&setup.machine().devices(3), "twice", variables);
            (counts.devices.into_keys().next(), output.stderr)
        };
        let quietly = |device| (Some(device), String::new());
        assert_eq!(used(&[("SLURM_LOCALID", "5")]), quietly(2));
        assert_eq!(used(&[("SLURM_LOCALID", "0"), ("MPI_LOCALRANKID", "1")]), quietly(1));
        assert_eq!(used(&[("DOCC_DEVICE", "2"), ("OMPI_COMM_WORLD_LOCAL_RANK", "1")]), quietly(2));
        assert_eq!(
            used(&[("DOCC_DEVICE", "-1")]),
            (
                Some(0),
                "docc: DOCC_DEVICE must be a device's number, not \"-1\"; using the default\n"
                    .into()
            )
        );
        assert_eq!(
            used(&[("DOCC_DEVICE", "3")]),
            (None, "docc: DOCC_DEVICE is 3, but the last device is 2; using the host\n".into())
        );
    }
}

#[test]
fn regions_run_on_any_thread_and_at_any_stage() {
    for setup in Setup::each("sessions.c") {
        assert_eq!(setup.run("threads", &[]), "");
        assert_eq!(setup.run("exits", &[MANDATORY]), "device\ndevice\nthe program is exiting\n");
        assert_eq!(
            setup.run("forks", &[]),
            "device\ndevice\na forked child cannot use its parent's driver\ndevice\n"
        );
        let (output, counts) = setup.run_on(&setup.machine().devices(2), "keeps_state", &[]);
        assert_eq!((output.stdout_text().as_str(), counts.devices[&0]), ("device\n", 3));
    }
}

#[test]
fn a_library_that_is_unloaded_leaks_nothing() {
    let setup = Setup::new(Vendor::Cuda, "sessions.c");
    let reload = |flags: &[&str]| {
        let library =
            build_with(Vendor::Cuda, "sessions.c", |build| build.flags(&["-shared"]).flags(flags));
        let run = setup.command("unloads", &[]).args(&[&library.path]);
        let (output, counts) = setup.machine().output(run).unwrap();
        assert_eq!(output.succeeded().unwrap().stdout_text(), "device\n".repeat(3));
        let calls = |name| counts.calls.get(name).copied().unwrap_or(0);
        [counts.allocations.calls, counts.frees, calls("cuModuleLoadData"), calls("cuModuleUnload")]
    };
    assert_eq!(reload(&[]), [3, 0, 1, 0]);

    let sealed = setup.program.directory.path().join("sealed.a");
    let archive = runtime_dir().join("libdocc_rt.a");
    succeed(command(in_crate("../wrappers/seal-runtime")).args([&archive, &sealed]));
    assert_eq!(reload(&[sealed.to_str().unwrap()]), [9, 9, 3, 3]);
}

#[test]
fn without_a_runtime_the_host_runs_the_region_unless_that_is_forbidden() {
    let program = build_with(Vendor::Cuda, "sessions.c", Build::without_runtime_dir);
    let setup = Setup { vendor: Vendor::Cuda, program };
    assert_eq!(setup.run("once", &[("DOCC_OFFLOAD", "mandatory?")]), "no runtime was found\n");
    let output = setup.command("printing", &[MANDATORY]).output().unwrap();
    check_death(&output, "docc: DOCC_OFFLOAD is mandatory, but no runtime was found");
    assert_eq!(output.stdout_text(), "before\n");
}

#[test]
fn a_program_with_its_own_send_stays_on_the_host() {
    let program = build_with(Vendor::Cuda, "sessions.c", |build| taking(build, &["send"]));
    let said = Setup { vendor: Vendor::Cuda, program }.run("once", &[]);
    assert_eq!(said, "the program defines `send`, which offloading calls\n");
}
