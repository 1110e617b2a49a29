//! The table of what docc must make of each program's hot loops, so that refusing everything
//! fails. The header of `verdicts.txt` gives the format.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::profile::Entry;
use crate::remarks::{Kind, Remark};
use crate::{Location, Taken, layout};

/// The loops that a row is about.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    Line(u32),
    Header { name: PathBuf, line: Option<u32> },
    AnyHeader,
}

impl Place {
    fn parse(text: &str) -> Option<Self> {
        Some(match text.split_once(':') {
            Some((name, "*")) => Self::Header { name: name.into(), line: None },
            Some((name, line)) => {
                Self::Header { name: name.into(), line: Some(line.parse().ok()?) }
            }
            None if text == "*" => Self::AnyHeader,
            None => Self::Line(text.parse().ok()?),
        })
    }

    fn of(location: &Location, source: &Path) -> Self {
        match location.file.file_name() {
            Some(name) if !location.is_in(source) => Self::Header { name: name.into(), line: None },
            _ => Self::Line(location.line),
        }
    }

    fn holds(&self, location: &Option<Location>, source: &Path) -> bool {
        location.as_ref().is_some_and(|location| match self {
            Self::Line(line) => location.is_at(source, *line),
            Self::Header { name, line: Some(line) } => location.is_at(name, *line),
            Self::Header { name, line: None } => location.is_in(name),
            Self::AnyHeader => !location.is_in(source),
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Line(line) => line.to_string(),
            Self::Header { name, line: Some(line) } => format!("{}:{line}", name.display()),
            Self::Header { name, line: None } => format!("{}:*", name.display()),
            Self::AnyHeader => "*".into(),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Row {
    program: String,
    place: Place,
    remark: String,
    taken: Taken,
}

impl Row {
    fn parse(text: &str) -> Result<Self> {
        let [program, line, remark, path] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("a row has four words: program, line, remark and path");
        };
        let place = Place::parse(line)
            .with_context(|| format!("`{line}` is not 12, header.h:12, header.h:* or *"))?;
        let taken = Taken::ALL.into_iter().find(|taken| taken.to_string() == path);
        let taken =
            taken.with_context(|| format!("`{path}` is not optimised, original, both or -"))?;
        Ok(Self { program: program.into(), place, remark: remark.into(), taken })
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:36} {:16} {:20} {}", self.program, self.place, self.remark, self.taken)
    }
}

/// What docc said about one program, when compiling it and under `DOCC_MIN_WORK=0`.
pub struct Evidence<'a> {
    pub program: &'a str,
    pub source: &'a Path,
    pub remarks: &'a [Remark],
    pub profile: &'a [Entry],
}

impl Evidence<'_> {
    fn taken(&self, place: &Place, remark: &str) -> Taken {
        let here = self.profile.iter().filter(|entry| place.holds(&entry.location, self.source));
        Taken::of(here.filter(|entry| entry.summary == remark))
    }

    fn supports(&self, row: &Row) -> bool {
        let kind = if row.taken == Taken::Neither { Kind::Missed } else { Kind::Passed };
        let remarked = self.remarks.iter().any(|remark| {
            remark.kind == kind
                && remark.name == row.remark
                && row.place.holds(&remark.location, self.source)
        });
        remarked && self.taken(&row.place, &row.remark) == row.taken
    }

    /// The remarks as rows of the table, each with its sentence as a comment.
    fn observed(&self) -> String {
        let rows = self.remarks.iter().filter_map(|remark| {
            let place = Place::of(remark.location.as_ref()?, self.source);
            let taken = self.taken(&place, &remark.name);
            let row =
                Row { program: self.program.into(), place, remark: remark.name.clone(), taken };
            Some(format!("\n{row}  # {}", remark.sentence))
        });
        rows.collect()
    }
}

#[derive(Debug)]
pub struct Table {
    rows: Vec<Row>,
}

impl Table {
    /// The checked-in table.
    pub fn load() -> Result<Self> {
        let path = layout::integration_dir().join("verdicts.txt");
        let context = || path.display().to_string();
        Self::parse(&fs::read_to_string(&path).with_context(context)?).with_context(context)
    }

    fn parse(text: &str) -> Result<Self> {
        let mut rows = Vec::new();
        for (number, line) in (1..).zip(text.lines()) {
            let row = line.split_once('#').map_or(line, |(row, _)| row);
            if !row.trim().is_empty() {
                rows.push(Row::parse(row).with_context(|| format!("line {number}"))?);
            }
        }
        Ok(Self { rows })
    }

    /// The program named by each row.
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().map(|row| row.program.as_str())
    }

    /// Fails unless the program has rows and the evidence bears out every one.
    pub fn check(&self, evidence: &Evidence) -> Result<()> {
        let rows: Vec<_> = self.rows.iter().filter(|row| row.program == evidence.program).collect();
        ensure!(!rows.is_empty(), "verdicts.txt has no row; observed:{}", evidence.observed());
        let unmet = rows.into_iter().filter(|row| !evidence.supports(row));
        let unmet: String = unmet.map(|row| format!("\n{row}")).collect();
        ensure!(unmet.is_empty(), "verdicts.txt expects:{unmet}\nobserved:{}", evidence.observed());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{profile, remarks};

    const REMARKS: &str = "\
        src/p.c:3:3: remark: threads [Parallel] [-Rpass=docc]\n\
        src/p.c:5:3: remark: tiles [Contraction] [-Rpass=docc]\n\
        src/p.c:7:3: remark: calls `f` [OpaqueCall] [-Rpass-missed=docc]\n\
        src/p.c:9:3: remark: never called [Parallel] [-Rpass=docc]\n\
        /usr/include/algo.h:40:7: remark: threads [Reduction] [-Rpass=docc]\n";
    const PROFILE: &str = "\
        docc: f at p.c:3:3: Parallel: optimised, calls=1 seconds=0.1 threads=2\n\
        docc: f at p.c:5:3: Contraction: optimised, calls=1 seconds=0.1 threads=2\n\
        docc: f at p.c:5:3: Contraction: original (overlap), calls=1\n\
        docc: g at /usr/include/algo.h:40:7: Reduction: original (overlap), calls=2\n";

    fn check(table: &str) -> Result<()> {
        Table::parse(table).unwrap().check(&Evidence {
            program: "p",
            source: Path::new("/checkout/src/p.c"),
            remarks: &remarks::parse(REMARKS).unwrap(),
            profile: &profile::parse(PROFILE).unwrap(),
        })
    }

    #[test]
    fn true_rows_pass() {
        let table = "# A comment.\n\n\
            p 3 Parallel optimised # Another.\n\
            p 5 Contraction both\n\
            p 7 OpaqueCall -\n\
            p algo.h:40 Reduction original\n\
            p algo.h:* Reduction original\n\
            p * Reduction original\n\
            other 1 Parallel both";
        check(table).unwrap();
    }

    #[test]
    fn one_false_row_fails() {
        for row in [
            "p 4 Parallel optimised",
            "p 3 Reduction optimised",
            "p 3 Parallel both",
            "p 5 Contraction optimised",
            "p 7 OpaqueCall original",
            "p 9 Parallel optimised",
            "p 9 Parallel -",
            "p 40 Reduction original",
            "p algo.h:41 Reduction original",
            "p other.h:* Reduction original",
            "p * Parallel optimised",
        ] {
            assert!(check(&format!("p 3 Parallel optimised\n{row}")).is_err(), "{row}");
        }
    }

    #[test]
    fn a_program_without_a_row_fails_and_shows_rows_to_copy() {
        let error = check("other 3 Parallel optimised").unwrap_err().to_string();
        let observed = error.lines().skip(1).filter(|row| !row.contains("never called"));
        let observed: Vec<_> = observed.collect();
        assert_eq!(observed.len(), 4);
        check(&observed.join("\n")).unwrap();
    }

    #[test]
    fn a_malformed_row_is_reported_by_line() {
        for row in ["p 3 Parallel", "p three Parallel -", "p a.h:x Parallel -", "p 3 Parallel yes"]
        {
            assert_eq!(Table::parse(&format!("\n{row}")).unwrap_err().to_string(), "line 2");
        }
    }
}
