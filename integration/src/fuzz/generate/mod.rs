//! Writes random C programs that have exactly one right output.
//!
//! A program is a few kernels, each with a driver that fills memory, calls it and prints one line a
//! call. [`kernel::Kernel`] holds the state, and each other module adds its part of the grammar.
//! Four rules keep a program defined:
//!
//! - `index` knows the range of every subscript in every call, and `placement` allocates it.
//! - `placement` overlaps arrays only where their types and `restrict` allow.
//! - `values` knows the magnitude of every integer, and keeps signed arithmetic from overflowing.
//! - Nothing depends on the bits of a NaN, nor on whether clang unrolls a loop (`expressions`).

mod arrays;
mod driver;
mod expressions;
mod index;
mod kernel;
mod loops;
mod memory;
mod placement;
mod products;
mod scalars;
mod statements;
mod subscripts;
mod types;
mod values;

use super::dice::Dice;
use kernel::{Dialect, Kernel};

const KERNELS: usize = 3;

pub fn program(seed: u64) -> String {
    let dice = Dice::new(seed);
    let dialect = Dialect { wrapv: dice.percent(15), no_strict_aliasing: dice.percent(15) };
    let flags =
        [(dialect.wrapv, " -fwrapv"), (dialect.no_strict_aliasing, " -fno-strict-aliasing")];
    let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();

    let mut text = format!("// flags:{flags}\n// seed: {seed}\n{}", include_str!("prelude.c"));
    let mut calls = String::new();
    for number in 0..KERNELS {
        let mut kernel = Kernel::new(&dice, dialect, format!("kernel{number}"));
        kernel.body();
        text += &format!("\n{}", kernel.into_text());
        calls += &format!("  run_kernel{number}();\n");
    }
    text + &format!("\nint main(void) {{\n  errno = EINTR;\n{calls}}}\n")
}
