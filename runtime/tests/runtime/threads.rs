//! How many threads a loop gets, and how they live with the program's own.

use crate::support::{Build, check_case, command, succeed};

/// One uses libomp, the other libgomp.
const OPENMP_DRIVERS: [&str; 2] = ["clang-22", "gcc"];

fn with_openmp(driver: &str) -> Build {
    Build::with(command(driver), "openmp.c").flags(&["-fopenmp"])
}

#[test]
fn the_team_grows_with_the_work() {
    let program = Build::new("probe.c").finish();
    let threads = |work, min_work| {
        let output = program.run(&[work], &[("OMP_NUM_THREADS", "5"), ("DOCC_MIN_WORK", min_work)]);
        output.stdout.split_whitespace().next().unwrap().replace("threads=", "")
    };
    let works = ["-1", "199999", "200000", "299999", "300000", "9000000000000000000"];
    assert_eq!(works.map(|work| threads(work, "")), ["1", "1", "2", "2", "3", "5"]);
    assert_eq!([threads("20", "10"), threads("1", "1"), threads("0", "0")], ["4", "2", "5"]);
}

#[test]
fn libomp_may_grant_fewer_threads() {
    let program = Build::new("probe.c").finish();
    let limited = program.profile(&[], &[("OMP_THREAD_LIMIT", "2")]);
    assert_eq!(limited, ["kernel: optimised, calls=1 threads=2"]);
    let capped = program.profile(&[], &[("KMP_DEVICE_THREAD_LIMIT", "2"), ("KMP_WARNINGS", "0")]);
    assert_eq!(capped, ["kernel: optimised, calls=1 threads=2"]);
    let inactive = program.profile(&[], &[("OMP_MAX_ACTIVE_LEVELS", "0")]);
    assert_eq!(inactive, ["kernel: optimised, calls=1 threads=1 (libomp granted one thread)"]);
}

#[test]
fn a_cpu_quota_limits_the_team_unless_a_size_is_chosen() {
    let (program, preload) =
        (Build::new("probe.c").finish(), Build::new("cgroup.c").flags(&["-shared"]).finish());
    let group = program.directory.path();
    let membership = group.join("membership");
    let write = |name: &str, text: &str| std::fs::write(group.join(name), text).unwrap();
    write("membership", &format!("0::/../../..{}\n", group.display()));
    write("cgroup.controllers", "cpu\n");
    let profile = |quota: &str, threads: &str| {
        write("cpu.max", quota);
        let cgroup =
            [("LD_PRELOAD", preload.path()), ("TEST_CGROUP", membership.to_str().unwrap())];
        let mut command = program.command();
        command.envs(cgroup).env("DOCC_PROFILE", "1");
        command.envs(Some(("OMP_NUM_THREADS", threads)).filter(|_| !threads.is_empty()));
        succeed(&mut command).profile().concat()
    };
    assert!(profile("150000 100000\n", "3").ends_with("threads=3"));
    if std::thread::available_parallelism().unwrap().get() > 1 {
        assert!(profile("150000 100000\n", "").ends_with("(the CPU quota is less than two CPUs)"));
        assert!(profile("200000 100000\n", "").ends_with("threads=2"));
        assert!(!profile("max 100000\n", "").contains("threads=1 "));
    }
}

#[test]
fn without_libomp_loops_run_on_the_calling_thread() {
    let program = Build::new("probe.c").finish();
    let directory = program.directory.path();
    let impostor = directory.join("libomp.so.5");
    succeed(command("clang-22").args(["-shared", "-xc", "/dev/null", "-o"]).arg(impostor));
    assert_eq!(
        program.profile(&[], &[("LD_LIBRARY_PATH", directory.to_str().unwrap())]),
        ["kernel: optimised, calls=1 threads=1 (libomp not found)"]
    );
}

#[test]
fn loops_inside_the_programs_own_region_stay_serial() {
    for driver in OPENMP_DRIVERS {
        assert_eq!(
            with_openmp(driver).finish().profile(&["inside"], &[]),
            [
                "inner: optimised, calls=4 threads=1 (inside a parallel region)",
                "kernel: optimised, calls=1 threads=3"
            ]
        );
    }
}

#[test]
fn an_openmp_library_that_is_loaded_later_is_noticed() {
    let host = Build::new("host.c").finish();
    for driver in OPENMP_DRIVERS {
        let library = with_openmp(driver).flags(&["-shared"]).finish();
        assert_eq!(host.run(&["loads_openmp_later", library.path()], &[]).stderr, "");
    }
}

#[test]
fn the_programs_openmp_settings_are_honoured_and_kept() {
    for driver in OPENMP_DRIVERS {
        assert_eq!(with_openmp(driver).finish().run(&["settings"], &[]).stderr, "");
    }
}

#[test]
fn a_bound_main_thread_stays_bound_and_does_not_confine_the_team() {
    for driver in OPENMP_DRIVERS {
        let program = with_openmp(driver).finish();
        let binding = [("OMP_PROC_BIND", "true"), ("OMP_PLACES", "threads")];
        assert_eq!(succeed(program.command().arg("bound").envs(binding)).stderr, "");
    }
}

#[test]
fn affinity_is_honoured_and_kept() {
    let program = Build::new("process.c").finish();
    assert_eq!(succeed(program.command().arg("affinity")).stderr, "");
}

#[test]
fn parent_and_child_have_threads_after_fork() {
    check_case("process.c", "forks");
    check_case("process.c", "fork_beside_a_busy_thread");
}

#[test]
fn several_threads_can_make_the_first_call_at_once() {
    check_case("process.c", "several_threads");
}

#[test]
fn the_first_call_fits_a_small_stack() {
    check_case("process.c", "small_stack");
}

#[test]
fn workers_do_not_take_the_programs_signals() {
    check_case("process.c", "signals");
}

#[test]
fn short_loops_rest_from_forks_that_do_not_pay() {
    check_case("process.c", "losing_forks");
}
