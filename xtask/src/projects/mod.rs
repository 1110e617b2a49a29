//! `cargo xtask projects`: builds real code bases with docc, and runs their own tests.

mod recipes;
mod sources;

use std::fs::{self, File};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use docc_integration::layout;

use crate::table::Table;
use crate::usage::{self, Cost};
use crate::{install, setup, shell};
pub use recipes::QUICK;
use recipes::{PROJECTS, Project};

/// For one build, or one run of a project's tests.
const PATIENCE: &str = "2h";

#[derive(clap::Args)]
pub struct Options {
    /// The projects to try; by default, all
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Where sources, builds and logs go; by default, docc-projects in the user's cache
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Compare the build times, and run no tests
    #[arg(long)]
    build_only: bool,
}

impl Options {
    pub fn only(name: &str) -> Options {
        Options { names: vec![name.into()], cache: None, build_only: false }
    }

    fn projects(&self) -> Result<Vec<&'static Project>> {
        let known: Vec<&str> = PROJECTS.iter().map(|project| project.name).collect();
        if let Some(unknown) = self.names.iter().find(|name| !known.contains(&name.as_str())) {
            bail!("there is no project `{unknown}`; choose from {}", known.join(", "));
        }
        let is_wanted = |name| self.names.is_empty() || self.names.iter().any(|one| one == name);
        Ok(PROJECTS.iter().filter(|project| is_wanted(project.name)).collect())
    }

    fn cache(&self) -> Result<PathBuf> {
        let own = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let own = own.or(env::home_dir().map(|home| home.join(".cache")));
        let chosen = self.cache.clone().or(own.map(|folder| folder.join("docc-projects")));
        Ok(std::path::absolute(chosen.context("there is no home folder; pass --cache")?)?)
    }
}

/// docc must have been built.
pub fn run(options: &Options, may_install: bool) -> Result<()> {
    let (projects, cache) = (options.projects()?, options.cache()?);
    if may_install {
        let needs = projects.iter().flat_map(|one| one.needs.iter().map(|&need| (need, one.name)));
        setup::install_missing(&needs.collect::<Vec<_>>())?;
    }
    fs::create_dir_all(&cache).with_context(|| format!("cannot make {}", cache.display()))?;
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;
    install::install(&layout::release_dir(), &cache.join("prefix"))?;

    let headings =
        ["Project", "clang (s)", "docc / clang", "Regions", "Tests", "Any size", "Round trip"];
    let (mut table, mut has_failed) = (Table::new(headings), false);
    for project in projects {
        eprintln!("Trying {}", project.name);
        let mut row = vec![project.name.to_owned()];
        if let Err(error) = try_project(&cache, project, options.build_only, &mut row) {
            eprintln!("error: {}: {error:#}", project.name);
            row.push("FAILED".into());
            has_failed = true;
        }
        eprintln!("  {}", row[1..].join(", "));
        table.push(row);
    }
    println!("{table}");
    ensure!(!has_failed, "some projects failed; their builds and logs are in {}", cache.display());
    Ok(())
}

fn try_project(
    cache: &Path,
    project: &Project,
    build_only: bool,
    row: &mut Vec<String>,
) -> Result<()> {
    let source = sources::fetch(cache, project)?;
    let copy = |label, flags| Build::copy(cache, project, &source, label, flags);
    let (clang, docc) = (copy("clang", None)?, copy("docc", Some("-docc-strict"))?);
    // At once and on one CPU, so that both meet the same noise. Two CPUs can differ by a fifth.
    let cpu = first_cpu()?;
    let (before, after) = thread::scope(|scope| {
        let before = scope.spawn(|| clang.build(Some(cpu)));
        let after = docc.build(Some(cpu));
        (before.join().expect("building does not panic"), after)
    });
    let (before, after) = (before.context("with clang")?.cpu_seconds, after?.cpu_seconds);
    row.extend([
        format!("{before:.1}"),
        format!("{:.2}x", after / before),
        docc.regions()?.to_string(),
    ]);
    if build_only {
        return Ok(());
    }

    let mut test = |build: &Build, min_work| match build.test(min_work) {
        Ok(()) => {
            row.push("passed".into());
            Ok(())
        }
        Err(error) if clang.test("").is_err() => Err(error.context("they fail with clang too")),
        Err(error) => Err(error),
    };
    test(&docc, "")?;
    test(&docc, "0")?;
    let lifted = copy("roundtrip", Some("-docc-strict -docc-roundtrip"))?;
    lifted.build(None)?;
    ensure!(lifted.regions()? > 0, "no loop made the round trip, so the flags were not used");
    test(&lifted, "")
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Of those that this process may use.
fn first_cpu() -> Result<u32> {
    let status = fs::read_to_string("/proc/self/status")?;
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    let first = list.and_then(|list| list.trim().split(['-', ',']).next()?.parse().ok());
    first.context("/proc/self/status does not list the CPUs")
}

struct Build<'a> {
    project: &'a Project,
    folder: PathBuf,
    compilers: [PathBuf; 2],
    flags: String,
    log: Log,
}

impl<'a> Build<'a> {
    /// Without `own_flags`, it is for clang.
    fn copy(
        cache: &Path,
        project: &'a Project,
        source: &Path,
        label: &str,
        own_flags: Option<&str>,
    ) -> Result<Self> {
        let (folder, log) =
            (cache.join(label).join(project.name), Log::new(cache, project.name, label)?);
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(cache.join(label))?;
        // With their times, or make would generate the configure script again.
        log.run(Command::new("cp").arg("-a").arg(source).arg(&folder))?;
        let compilers = match own_flags {
            Some(_) => ["docc-cc", "docc-cpp"].map(|name| cache.join("prefix/bin").join(name)),
            None => ["clang-22", "clang++-22"].map(PathBuf::from),
        };
        let flags = format!("-O2 {}", own_flags.unwrap_or_default());
        Ok(Build { project, folder, compilers, flags, log })
    }

    fn command(&self, text: &str, jobs: usize) -> Command {
        let mut command = script(&self.folder, text);
        command.envs(["CC", "CXX"].into_iter().zip(&self.compilers));
        command.envs([
            ("CFLAGS", &self.flags),
            ("CXXFLAGS", &self.flags),
            ("JOBS", &jobs.to_string()),
        ]);
        for variable in ["DOCC_LIB_DIR", "LD_LIBRARY_PATH", "MAKEFLAGS"] {
            command.env_remove(variable);
        }
        command
    }

    /// On one CPU, or else on all.
    fn build(&self, cpu: Option<u32>) -> Result<Cost> {
        let pin = cpu.map_or(String::new(), |cpu| format!("taskset -pc {cpu} $$; "));
        let jobs = if cpu.is_some() { 1 } else { cores() };
        self.log.run(&mut self.command(&(pin + self.project.build), jobs))
    }

    fn test(&self, min_work: &str) -> Result<()> {
        self.log
            .run(self.command(self.project.test, cores()).env("DOCC_MIN_WORK", min_work))
            .map(drop)
    }

    /// Counted by their entries' names in the objects, such as `step.docc.2`.
    fn regions(&self) -> Result<usize> {
        let pipeline = r"find . -name '*.o' -exec nm {} + | sed -n 's/.* t \(.*\.docc\.[0-9]*\)$/\1/p' | sort -u";
        let names =
            shell::read(&mut script(&self.folder, pipeline)).context("cannot list the symbols")?;
        Ok(names.lines().count())
    }
}

fn script(folder: &Path, text: &str) -> Command {
    let mut command = Command::new("timeout");
    command.current_dir(folder).args(["--foreground", PATIENCE, "sh", "-ec", text]);
    command
}

struct Log {
    path: PathBuf,
    file: File,
}

impl Log {
    fn new(cache: &Path, project: &str, label: &str) -> Result<Log> {
        fs::create_dir_all(cache.join("logs"))?;
        let path = cache.join("logs").join(format!("{project}.{label}.log"));
        Ok(Log { file: File::create(&path)?, path })
    }

    fn run(&self, command: &mut Command) -> Result<Cost> {
        command.stdin(Stdio::null()).stdout(self.file.try_clone()?).stderr(self.file.try_clone()?);
        usage::measure(command).with_context(|| {
            let text =
                String::from_utf8_lossy(&fs::read(&self.path).unwrap_or_default()).into_owned();
            let lines: Vec<&str> = text.lines().collect();
            format!(
                "{} ends:\n{}\n",
                self.path.display(),
                lines[lines.len().saturating_sub(15)..].join("\n")
            )
        })
    }
}
