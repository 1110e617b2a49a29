//! What a compiler makes of one function, for tests that compare docc's code with clang's.

use std::fs;

use anyhow::{Context, Result};

use crate::{Compiler, Source};

/// The assembly of a whole source, or its LLVM IR under `-emit-llvm`.
#[derive(Debug)]
pub struct Listing {
    pub text: String,
}

impl Listing {
    pub fn new(compiler: Compiler, source: &Source, flags: &[&str]) -> Result<Self> {
        // The harness always names libraries, which `-S` has no use for.
        let built = compiler.build(source, &[flags, &["-S", "-Qunused-arguments"]].concat())?;
        Ok(Self { text: fs::read_to_string(built.path())? })
    }

    /// A function's instructions and labels. Labels lose the function's number in the file.
    pub fn instructions(&self, function: &str) -> Result<Vec<String>> {
        let (_, rest) = self
            .text
            .split_once(&format!("\n{function}:"))
            .with_context(|| format!("the assembly has no `{function}`"))?;
        let (body, end) = rest.split_once(".Lfunc_end").context("the function has no end")?;
        let (number, _) = end.split_once(':').context("the function's end is no label")?;
        let body = body.replace(&format!(".LBB{number}_"), ".LBB_");
        let body = body.replace(&format!(".LCPI{number}_"), ".LCPI_");
        let code = body.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
        Ok(code.filter(|line| !line.is_empty()).map(String::from).collect())
    }
}
