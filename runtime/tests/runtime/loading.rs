//! The stub: its settings, where it links, and when it loads the runtime.

use std::os::unix::fs::symlink;

use crate::support::{Build, check_case, command, in_crate, runtime_dir, succeed};

const THREADED: &str = "threads=3 runtime libomp\n";
const ALONE: &str = "threads=1\n";

#[test]
fn settings_are_read_before_the_earliest_constructor() {
    let program = Build::new("settings.c").finish();
    let settings = |variables| program.run(&[], variables).stdout;
    assert_eq!(settings(&[]), "200000 200000\n");
    assert_eq!(settings(&[("DOCC_MIN_WORK", ""), ("DOCC_PROFILE", "0")]), "200000 200000\n");
    assert_eq!(settings(&[("DOCC_MIN_WORK", "77")]), "77 77\n");
    assert_eq!(
        settings(&[("DOCC_MIN_WORK", "9223372036854775807")]),
        format!("{0} {0}\n", i64::MAX)
    );
    assert_eq!(settings(&[("DOCC_MIN_WORK", "0")]), format!("0 {}\n", i64::MIN));
    assert_eq!(settings(&[("DOCC_PROFILE", "1")]), format!("200000 {}\n", i64::MIN));
}

#[test]
fn a_malformed_setting_gets_one_message_and_the_default() {
    let program = Build::new("settings.c").finish();
    for value in ["-1", "1e6", "12 ", "many", "9223372036854775808"] {
        let output = program.run(&[], &[("DOCC_MIN_WORK", value)]);
        assert_eq!(output.stdout, "200000 200000\n");
        assert_eq!(
            output.stderr,
            "docc: DOCC_MIN_WORK must be a whole number from 0 to 2^63-1; using the default, 200000\n"
        );
    }
    let output = program.run(&[], &[("DOCC_PROFILE", "yes")]);
    assert_eq!(output.stderr, "docc: DOCC_PROFILE must be 0 or 1; not profiling\n");
}

#[test]
fn the_offload_policy_is_checked() {
    let program = Build::new("probe.c").finish();
    let message = |policy| program.run(&[], &[("DOCC_OFFLOAD", policy)]).stderr;
    assert_eq!(["default", "mandatory", "disabled"].map(message), ["", "", ""]);
    assert_eq!(
        message("gpu"),
        "docc: DOCC_OFFLOAD must be one of default, mandatory, disabled, not \"gpu\"; using default\n"
    );
}

#[test]
fn nothing_is_loaded_before_it_is_needed() {
    let program = Build::new("probe.c").finish();
    assert_eq!(program.run(&["199999"], &[]).stdout, ALONE);
    assert_eq!(program.run(&["199999"], &[("DOCC_PROFILE", "1")]).stdout, "threads=1 runtime\n");
    assert_eq!(program.run(&[], &[("OMP_NUM_THREADS", "1")]).stdout, "threads=1 runtime\n");
    assert_eq!(program.run(&[], &[]).stdout, THREADED);
}

#[test]
fn without_a_runtime_loops_run_on_the_calling_thread() {
    let program = Build::new("probe.c").without_runtime_dir().finish();
    let quiet = program.run(&[], &[]);
    assert_eq!([quiet.stdout, quiet.stderr], [ALONE, ""]);
    assert_eq!(
        program.profile(&[], &[]),
        [
            "no runtime was found (libdocc_rt.so.1), so regions run on one thread and are not counted"
        ]
    );
}

#[test]
fn the_runtime_is_found_by_its_soname() {
    let program = Build::new("probe.c").without_runtime_dir().finish();
    let directory = program.directory.path();
    symlink(runtime_dir().join("libdocc_rt.so"), directory.join("libdocc_rt.so.1")).unwrap();
    let output = program.run(&[], &[("LD_LIBRARY_PATH", directory.to_str().unwrap())]);
    assert_eq!(output.stdout, THREADED);
}

#[test]
fn the_shared_runtime_is_versioned_resident_and_free_of_openmp() {
    let dynamic = succeed(command("readelf").arg("-d").arg(runtime_dir().join("libdocc_rt.so")));
    assert!(dynamic.stdout.contains("[libdocc_rt.so.1]") && dynamic.stdout.contains("NODELETE"));
    assert!(!dynamic.stdout.contains("omp.so"));
}

#[test]
fn any_driver_and_linker_will_do() {
    for (driver, flag) in [
        ("gcc", "-pie"),
        ("gcc", "-no-pie"),
        ("clang-22", "-fuse-ld=lld"),
        ("clang-22", "-fuse-ld=gold"),
    ] {
        let program = Build::with(command(driver), "probe.c").flags(&[flag]).finish();
        assert_eq!(program.run(&[], &[]).stdout, THREADED, "{driver} {flag}");
    }
}

#[test]
fn static_and_set_uid_programs_load_nothing() {
    for flags in [&["-static"][..], &["-static-pie"], &["-static", "-fuse-ld=lld"], &["-DSET_UID"]]
    {
        let program = Build::new("probe.c").flags(flags).finish();
        assert_eq!(program.run(&[], &[]).stdout, ALONE, "{flags:?}");
    }
}

#[test]
fn the_stub_needs_no_libc() {
    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld"] {
        let program = Build::new("freestanding.c").flags(&["-nostdlib", linker]).finish();
        assert_eq!(program.run(&[], &[]).stderr, "");
    }
}

#[test]
fn the_stub_compiles_to_the_same_signatures_on_other_targets() {
    let signatures = |target: &str| {
        let ir = succeed(
            command("clang-22")
                .args(["-O2", "-fPIC", "-ffreestanding", "-emit-llvm", "-S", "-o-", "-target"])
                .arg(target)
                .arg(in_crate("stub/stub.c")),
        );
        let definitions = ir.stdout.lines().filter(|line| line.starts_with("define"));
        definitions.map(|line| line.split(" #").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let native = signatures("x86_64-linux-gnu");
    assert!(native.iter().all(|line| line.contains(" @__docc_v1_")), "{native:#?}");
    assert_eq!(native, signatures("aarch64-linux-gnu"));
}

#[test]
fn buffers_are_aligned_and_failure_keeps_errno() {
    check_case("loops.c", "memory");
}
