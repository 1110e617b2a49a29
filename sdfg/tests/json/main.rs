//! The stored form and the text form, over random and damaged documents.

mod generate;
#[path = "../random/mod.rs"]
mod random;
mod schema;
mod stored;

use docc_sdfg::{Module, json, parse, verify_module, visit};
use random::Random;

const HALVE: &str = include_str!("../halve.v1.json");
const LIBRARY: &str = include_str!("../library.v1.json");

#[test]
fn json_keeps_every_sdfg_and_module() {
    for seed in 0..500 {
        let module = generate::module(&mut Random(seed));
        let read = json::read_module(&json::write_module(&module));
        assert_eq!(read.map_err(|error| error.to_string()).as_ref(), Ok(&module), "seed {seed}");
        let sdfg = &module.functions[0];
        assert_eq!(&json::read(&json::write(sdfg)).unwrap(), sdfg, "seed {seed}");
        assert_eq!(json::read_module(&json::write(sdfg)).unwrap(), sdfg.clone().into());
    }
}

#[test]
fn names_and_payloads_stay_text() {
    for seed in 0..200 {
        let text = generate::module(&mut Random(seed)).to_string();
        assert!(!text.contains(['\u{1b}', '\u{202e}']), "seed {seed}");
        let starts = ["module ", "sdfg ", "  "];
        let is_ours = |line: &str| line.is_empty() || starts.iter().any(|s| line.starts_with(s));
        assert!(text.lines().all(is_ours), "seed {seed}");
    }
}

#[test]
fn the_text_of_a_type_expression_or_condition_reads_back() {
    let sdfg = generate::with_arguments("f");
    for seed in 0..3000 {
        let random = &mut Random(seed);
        let (ty, expr) = (generate::ty(random, 3), generate::expr(random, 4));
        assert_eq!(parse::ty(&ty.to_string()), Ok(ty));
        assert_eq!(parse::expr(&sdfg, &expr.to_string()), Ok(expr));
        let condition = generate::condition(random, 3);
        assert_eq!(parse::condition(&sdfg, &condition.to_string()), Ok(condition));
    }
}

fn damage(random: &mut Random, bytes: &mut Vec<u8>) {
    const NUMBERS: &[&str] = &[
        "0",
        "1",
        "2",
        "5",
        "129",
        "-1",
        "1e9",
        "4294967295",
        "-9223372036854775808",
        "18446744073709551615",
        "340282366920938463463374607431768211455",
    ];
    let at = random.below(bytes.len());
    let piece = at..bytes.len().min(at + random.below(40));
    match random.below(8) {
        0 => bytes[at] = random.bits() as u8,
        1 => drop(bytes.drain(piece)),
        2 => drop(bytes.splice(at..at, bytes[piece].to_vec())),
        // Another number usually leaves good JSON, and so reaches the verifier.
        _ => {
            let start = at + bytes[at..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
            let digits = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            bytes.splice(start..start + digits, random.pick(NUMBERS).bytes());
        }
    }
}

/// Does what a compiler would with a module that it was told is valid.
fn exercise(module: &Module) {
    assert_eq!(verify_module(module), Ok(()));
    assert_eq!(&json::read_module(&json::write_module(module)).unwrap(), module);
    assert!(module.to_string().starts_with("module"));
    for mut sdfg in module.functions.iter().cloned() {
        let (label, class) = (sdfg.add_label(), sdfg.add_class());
        assert!(!visit::jumps_to(&sdfg.body, label));
        for memlet in sdfg.operations().into_iter().flat_map(|operation| operation.memlets()) {
            assert_ne!(memlet.class, Some(class));
            assert!(memlet.subset.start().symbols().iter().all(|&id| sdfg.ty(id).is_symbolic()));
        }
    }
}

#[test]
fn a_damaged_document_is_refused_or_valid() {
    let (mut accepted, mut malformed, mut invalid) = (0, 0, 0);
    for seed in 0..150 {
        let random = &mut Random(seed);
        let good = json::write_module(&generate::module(random));
        for _ in 0..20 {
            let mut bytes = good.clone().into_bytes();
            (0..=random.below(2)).for_each(|_| damage(random, &mut bytes));
            match json::load(bytes.as_slice()).and_then(|text| json::read_module(&text)) {
                Ok(module) => {
                    exercise(&module);
                    accepted += 1;
                }
                Err(problem @ (json::ReadError::Malformed(_) | json::ReadError::NotUtf8(_))) => {
                    assert!(problem.to_string().contains(" column "), "seed {seed}: {problem}");
                    malformed += 1;
                }
                Err(problem) => {
                    assert!(!problem.to_string().contains(char::is_control), "seed {seed}");
                    invalid += 1;
                }
            }
        }
    }
    assert!(accepted > 100 && malformed > 100 && invalid > 100, "{accepted} {malformed} {invalid}");
}

#[test]
fn a_truncated_document_is_refused_where_it_ends() {
    for seed in 0..300 {
        let random = &mut Random(seed);
        let good = json::write_module(&generate::module(random));
        let length = good.floor_char_boundary(random.below(good.len()));
        let problem = json::read_module(&good[..length]).unwrap_err().to_string();
        assert!(problem.ends_with(&format!("line 1 column {length}")), "seed {seed}: {problem}");
    }
}
