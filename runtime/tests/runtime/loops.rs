//! One loop on a team: its pieces, `errno` and the floating-point environment.

use crate::support::{Build, check_case};

#[test]
fn even_loops_get_the_same_piece_per_worker_on_each_call() {
    check_case("loops.c", "even");
}

#[test]
fn uneven_loops_are_handed_out_on_demand() {
    check_case("loops.c", "uneven");
}

#[test]
fn empty_and_huge_ranges_are_covered() {
    check_case("loops.c", "extremes");
}

#[test]
fn errno_is_that_of_the_last_piece_that_set_it() {
    check_case("loops.c", "last_errno");
}

#[test]
fn workers_inherit_modes_and_hand_back_flags() {
    let program = Build::new("loops.c").flags(&["-lm", "-ffp-model=strict"]).finish();
    // libomp can copy the modes itself, and drops the flags when it does.
    for inherit in ["true", "false"] {
        for case in ["float_modes", "float_flags"] {
            assert_eq!(program.run(&[case], &[("KMP_INHERIT_FP_CONTROL", inherit)]).stderr, "");
        }
    }
}

#[test]
fn enabled_traps_keep_a_loop_on_the_calling_thread() {
    assert_eq!(
        Build::new("loops.c").flags(&["-lm"]).finish().profile(&["float_traps"], &[]),
        ["kernel: optimised, calls=1 threads=1 (floating-point traps are enabled)"]
    );
}

#[test]
fn a_loop_inside_a_loop_stays_serial() {
    assert_eq!(
        Build::new("loops.c").flags(&["-lm"]).finish().profile(&["nested"], &[]),
        [
            "inner: optimised, calls=3 threads=1 (inside a parallel region)",
            "kernel: optimised, calls=1 threads=3"
        ]
    );
}
