//! The compilers that are timed, and the flags that make each do its best.

use anyhow::Result;
use docc_integration::{Compiler, Executable, Source};

use super::build_cost::{self, Cost};

pub struct Contender {
    pub name: &'static str,
    compiler: Compiler,
    /// Beyond those that every compiler gets, separated by spaces.
    flags: String,
}

impl Contender {
    pub const CLANG: Self = Self { name: "clang", compiler: Compiler::Clang, flags: String::new() };
    pub const DOCC: Self = Self { name: "docc", compiler: Compiler::Docc, flags: String::new() };

    /// The other automatic loop optimisers that a Debian user has.
    pub fn peers(cores: usize) -> Vec<Self> {
        let polly = "-mllvm -polly";
        let threaded = format!("{polly} -mllvm -polly-parallel -lgomp");
        let graphite = format!("-floop-nest-optimize -ftree-parallelize-loops={cores}");
        vec![
            Self { name: "Polly", compiler: Compiler::Clang, flags: polly.into() },
            Self { name: "Polly threads", compiler: Compiler::Clang, flags: threaded },
            Self { name: "gcc", compiler: Compiler::Gcc, flags: graphite },
        ]
    }

    pub fn build(&self, source: &Source, common: &[&str]) -> Result<Executable> {
        self.compiler.build(source, &self.flags(common))
    }

    /// Builds `source` only to see what that takes.
    pub fn cost(&self, source: &Source, common: &[&str]) -> Result<Cost> {
        build_cost::measure(self.compiler, source, &self.flags(common))
    }

    fn flags<'a>(&'a self, common: &[&'a str]) -> Vec<&'a str> {
        common.iter().copied().chain(self.flags.split_whitespace()).collect()
    }
}
