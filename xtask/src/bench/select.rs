//! Turns the names on the command line into programs.

use anyhow::{Result, bail};
use docc_integration::programs::{Program, Suite};

/// The programs that `names` pick, one by one or by suite, in their original order.
pub fn by_names(mut programs: Vec<Program>, names: &[String]) -> Result<Vec<Program>> {
    let picks =
        |name: &str, program: &Program| name == program.name || name == program.suite.name();
    for name in names {
        if !programs.iter().any(|program| picks(name, program)) {
            bail!("no program or suite is called `{name}`. The names are:{}", listing(&programs));
        }
    }
    programs.retain(|program| names.iter().any(|name| picks(name, program)));
    Ok(programs)
}

fn listing(programs: &[Program]) -> String {
    let paragraph = |suite: Suite| {
        let members = programs.iter().filter(|program| program.suite == suite);
        let members: Vec<_> = members.map(|program| program.name.as_str()).collect();
        format!("\n\n{}: {}", suite.name(), members.join(", "))
    };
    Suite::ALL.map(paragraph).concat()
}

#[cfg(test)]
mod tests {
    use docc_integration::programs;

    use super::*;

    fn select(names: &[&str]) -> Result<Vec<Program>> {
        by_names(programs::all()?, &names.iter().map(|&name| name.into()).collect::<Vec<_>>())
    }

    #[test]
    fn suites_and_programs_combine_without_repeats() {
        let apps = select(&["apps"]).unwrap();
        assert!(apps.len() > 1 && apps.iter().all(|program| program.suite == Suite::Apps));
        assert_eq!(select(&["n-body", "apps", "heat-2d"]).unwrap().len(), apps.len() + 1);
    }

    #[test]
    fn an_unknown_name_lists_the_valid_ones() {
        let error = select(&["apps", "heat"]).unwrap_err().to_string();
        assert!(
            error.contains("`heat`") && error.contains("kernels: ") && error.contains("heat-2d")
        );
    }
}
