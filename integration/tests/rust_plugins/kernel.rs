//! A hand-scheduled kernel replaces a function that docc cannot speed up.

use crate::{KERNEL, load};
use docc_integration::check_c;
use docc_integration::profile::Route;

const EXAMPLE: &str = include_str!("../../plugins/kernel/example.c");

#[test]
fn without_the_plugin_the_loop_stays_serial() {
    check_c(EXAMPLE, &["-O3"]).remark("// each from the one before", "CarriedScalar");
}

#[test]
fn the_replacement_runs_on_threads_at_every_level() {
    for level in ["-O0", "-O3"] {
        let checked = check_c(EXAMPLE, &[level, &load(&[KERNEL])]);
        checked.remark("uint64_t fill_random", "Replaced").says("uint64_t fill_random", "`kernel`");

        let run = checked.executable.run().threads(2).profiled().output().unwrap();
        let profile = run.profile().unwrap();
        let routes = profile.iter().filter(|entry| entry.summary == "Replaced").map(|entry| {
            match &entry.route {
                Route::Optimised { threads, .. } => format!("{} on {threads} threads", entry.calls),
                Route::Original { refusal } => format!("{} {refusal}", entry.calls),
                route => panic!("{route:?}"),
            }
        });
        assert_eq!(routes.collect::<Vec<_>>(), ["1 on 2 threads", "6 too small"], "at {level}");
    }
}
