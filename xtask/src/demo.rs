//! `cargo xtask demo`: docc's three promises, shown on one small program.

use anyhow::{Context, Result};
use docc_integration::{Compiler, Output, Source, layout};

use crate::bench::FLAGS;
use crate::shell;
use crate::table::Table;

const EXAMPLE: &str = "integration/examples/demo.c";

pub fn run() -> Result<()> {
    shell::build_docc()?;
    let source = Source::file(layout::checkout().join(EXAMPLE))?;

    println!("\nBuilding {EXAMPLE} with clang-22 and with docc-cc, at {}.", FLAGS.join(" "));
    let clang = Compiler::Clang.build(&source, &FLAGS)?;
    let docc = Compiler::Docc.build_with_remarks(&source, &FLAGS)?;
    println!("docc's remarks (-Rpass=docc -Rpass-missed=docc):\n");
    let mut remarks = docc.remarks()?;
    remarks.sort_by_key(|remark| remark.location.as_ref().map(|location| location.line));
    for mut remark in remarks {
        if let Some(location) = &mut remark.location {
            location.file = location.file.file_name().unwrap_or_default().into();
        }
        println!("  {remark}");
    }

    println!("\nRunning both.\n");
    let expected = clang.run().output()?.succeeded().context("clang's build failed")?;
    let found = docc.run().output()?;
    found.same_as(&expected).context("docc's build does not print what clang's does")?;

    let mut table = Table::new(["", "clang", "docc", "speed-up"]);
    for ((step, before), (_, after)) in step_times(&expected).zip(step_times(&found)) {
        let speed_up = format!("{:.1}x", before / after);
        table.push([step.into(), format!("{before:.3} s"), format!("{after:.3} s"), speed_up]);
    }
    println!(
        "{table}\nThe outputs match. Both print these hashes of every bit of their results:\n"
    );
    found.stdout_text().lines().for_each(|line| println!("  {line}"));
    Ok(())
}

/// The example's lines `<step> took <seconds> s`.
fn step_times(output: &Output) -> impl Iterator<Item = (&str, f64)> {
    output.stderr.lines().filter_map(|line| {
        let (step, seconds) = line.strip_suffix(" s")?.split_once(" took ")?;
        Some((step, seconds.parse().ok()?))
    })
}
