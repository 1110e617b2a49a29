//! What `DOCC_PROFILE=1` prints.

use crate::support::Build;

/// The profile of `stages.c`.
pub const STAGES: [&str; 7] = [
    "constructor: optimised, calls=1 threads=3",
    "mixed: optimised, calls=4 threads=3",
    "mixed: original (arrays overlap), calls=3",
    "mixed: original (too little work), calls=1",
    "small: optimised, calls=1 threads=1",
    "first_handler: optimised, calls=1 threads=3",
    "destructor: optimised, calls=1 threads=3",
];

#[test]
fn a_line_has_the_documented_form() {
    let line = Build::new("probe.c").finish().run(&[], &[("DOCC_PROFILE", "1")]).stderr;
    let seconds = line
        .strip_prefix("docc: kernel at t.c:1:2: Map: optimised, calls=1 seconds=")
        .and_then(|rest| rest.strip_suffix(" threads=3\n"))
        .unwrap_or_else(|| panic!("{line}"));
    assert_eq!(format!("{:.6}", seconds.parse::<f64>().unwrap()), seconds);
}

#[test]
fn every_stage_of_a_program_and_every_path_is_counted() {
    let program = Build::new("stages.c").finish();
    assert_eq!(program.profile(&[], &[]), STAGES);
    assert_eq!(program.run(&[], &[]).stderr, "");
}

#[test]
fn a_child_reports_only_its_own_calls() {
    let calls = [1, 1, 1, 3].map(|calls| format!("kernel: optimised, calls={calls} threads=3"));
    assert_eq!(Build::new("process.c").finish().profile(&["forks"], &[]), calls);
}

#[test]
fn counts_outlive_a_library_and_cover_its_destructor() {
    let host = Build::new("host.c").finish();
    let library = Build::new("library.c").flags(&["-shared"]).finish();
    assert_eq!(
        host.profile(&["unloads", library.path()], &[]),
        [
            "in_host: optimised, calls=1 threads=3",
            "in_library: optimised, calls=2 threads=3",
            "in_library_destructor: optimised, calls=2 threads=3",
        ]
    );
    assert_eq!(
        host.profile(&["outlives_the_runtime", library.path()], &[]),
        [
            "in_host: optimised, calls=1 threads=3",
            "in_library: optimised, calls=1 threads=3",
            "in_library_destructor: optimised, calls=1 threads=1 (the program is exiting)",
        ]
    );
}
