//! A quick run of the fuzzer, and checks that its programs are fit to judge a compiler by.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use docc_integration::{Compiler, Language, Output, Source, fuzz, layout};

#[test]
fn docc_agrees_with_clang_and_every_transformation_runs() -> Result<()> {
    let summary =
        fuzz::run(0, 120, fuzz::Target::Host, &layout::target_dir().join("fuzz"), &|| {})?;
    assert!(summary.failures.is_empty(), "{summary}");
    for name in ["Contraction", "Parallel", "Reduction", "Reordered", "Roundtrip"] {
        let ran = summary.regions.get(name).is_some_and(|paths| paths.optimised > 0);
        assert!(ran, "no {name} region took its optimised path\n{summary}");
    }
    for (name, programs) in summary.techniques() {
        assert!(programs > 0, "no program ran {name}\n{summary}");
    }
    let fell_back = summary.regions.values().any(|paths| paths.original > 0);
    assert!(fell_back, "no guard ever failed\n{summary}");
    assert!(summary.verified[0] > 5 * summary.verified[1], "{summary}");
    Ok(())
}

#[test]
fn docc_agrees_with_clang_on_csmiths_programs() -> Result<()> {
    let summary =
        fuzz::run(0, 10, fuzz::Target::Csmith, &layout::target_dir().join("fuzz-csmith"), &|| {})?;
    let has_run = summary.regions.get("Roundtrip").is_some_and(|paths| paths.optimised > 0);
    assert!(summary.failures.is_empty() && has_run, "{summary}");
    Ok(())
}

#[test]
fn docc_agrees_with_clang_on_whole_programs() -> Result<()> {
    let keep_dir = layout::target_dir().join("fuzz-simulations");
    let summary = fuzz::run(100, 40, fuzz::Target::Simulations, &keep_dir, &|| {})?;
    let ran = summary.regions.get("Parallel").is_some_and(|it| it.optimised > 0 && it.original > 0);
    assert!(summary.failures.is_empty() && summary.exempt.len() <= 2 && ran, "{summary}");
    Ok(())
}

#[test]
fn docc_agrees_with_clang_on_a_gpu() -> Result<()> {
    let summary =
        fuzz::run(0, 40, fuzz::Target::Gpu, &layout::target_dir().join("fuzz-gpu"), &|| {})?;
    assert!(summary.failures.is_empty(), "{summary}");
    assert!(
        summary.regions.get("Offloaded").is_some_and(|paths| paths.optimised >= 40),
        "{summary}"
    );
    Ok(())
}

#[test]
fn a_seed_fixes_its_program_and_no_two_agree() {
    let kernels = |seed| {
        let text = fuzz::program(seed);
        assert_eq!(text, fuzz::program(seed), "seed {seed}");
        text.replace(&format!("seed: {seed}"), "")
    };
    assert_eq!((0..500).map(kernels).collect::<BTreeSet<_>>().len(), 500);
}

/// Plain clang is the judge: no sanitizer objects, and optimising changes nothing.
#[test]
fn programs_are_defined() -> Result<()> {
    const SANITIZED: [&str; 3] = ["-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover"];
    let programs = (0..25).map(|seed| (seed, fuzz::program(seed)));
    for (seed, text) in programs.chain((0..8).map(|seed| (seed, fuzz::simulation(seed)))) {
        let source = Source::new(Language::C, &text)?;
        let run = |flags: &[&str]| -> Result<Output> {
            let flags = [flags, &["-ffp-contract=off", "-fno-builtin"]].concat();
            let executable = Compiler::Clang.build(&source, &flags)?;
            // The leak checker needs ptrace, which containers often forbid.
            executable.run().env("ASAN_OPTIONS", "detect_leaks=0").output()?.succeeded()
        };
        // The vectoriser has bugs of its own, which the fuzzer tells apart from docc's.
        let check = || run(&["-O2", "-fno-vectorize"])?.same_as(&run(&SANITIZED)?);
        check().with_context(|| format!("seed {seed}"))?;
    }
    Ok(())
}
