//! The compilers that are timed, and the flags that make each do its best.

use anyhow::Result;
use docc_integration::{Compiler, Executable, Source};

use super::FLAGS;

pub struct Contender {
    pub name: &'static str,
    compiler: Compiler,
    /// Beyond [`FLAGS`], separated by spaces.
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

    pub fn build(&self, source: &Source) -> Result<Executable> {
        let flags: Vec<_> = FLAGS.into_iter().chain(self.flags.split_whitespace()).collect();
        self.compiler.build(source, &flags)
    }
}
