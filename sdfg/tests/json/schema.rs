//! The published schema against real documents. The validator knows only the keywords that the
//! schema uses, and panics at any other; a general one would take longer to build than this crate.

use crate::random::Random;
use crate::{HALVE, LIBRARY, generate};
use docc_sdfg::json;
use serde_json::Value;

fn has_type(value: &Value, name: &Value) -> bool {
    match name.as_str().expect("a type has a name") {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        other => panic!("unknown type {other}"),
    }
}

fn conforms(root: &Value, schema: &Value, value: &Value) -> bool {
    let Value::Object(keywords) = schema else { return *schema == true };
    let items = value.as_array().map_or(&[][..], Vec::as_slice);
    let fields = || value.as_object().into_iter().flatten();
    keywords.iter().all(|(keyword, rule)| {
        let rules = || rule.as_array().expect("it takes a list").iter();
        let count = || rule.as_u64().expect("it takes a count") as usize;
        match keyword.as_str() {
            "$schema" | "$defs" | "title" | "description" | "default" | "format" => true,
            "$ref" => conforms(root, root.pointer(&rule.as_str().unwrap()[1..]).unwrap(), value),
            "type" if rule.is_array() => rules().any(|name| has_type(value, name)),
            "type" => has_type(value, rule),
            "const" => value == rule,
            "enum" => rules().any(|choice| choice == value),
            "minimum" => !value.is_number() || value.as_f64() >= rule.as_f64(),
            "anyOf" => rules().any(|one| conforms(root, one, value)),
            "oneOf" => rules().filter(|one| conforms(root, one, value)).count() == 1,
            "items" => items.iter().all(|item| conforms(root, rule, item)),
            "prefixItems" => rules().zip(items).all(|(one, item)| conforms(root, one, item)),
            "minItems" => !value.is_array() || items.len() >= count(),
            "maxItems" => items.len() <= count(),
            "uniqueItems" => (0..items.len()).all(|at| !items[..at].contains(&items[at])),
            "required" => {
                !value.is_object() || rules().all(|name| fields().any(|field| name == field.0))
            }
            "properties" => fields()
                .all(|(name, field)| rule.get(name).is_none_or(|one| conforms(root, one, field))),
            "additionalProperties" => fields().all(|(name, field)| {
                schema["properties"].get(name).is_some() || conforms(root, rule, field)
            }),
            other => panic!("unknown keyword {other}"),
        }
    })
}

fn validator() -> impl Fn(&str) -> bool {
    let schema: Value = serde_json::from_str(json::SCHEMA).unwrap();
    move |document| conforms(&schema, &schema, &serde_json::from_str(document).unwrap())
}

#[test]
fn real_documents_conform() {
    let is_valid = validator();
    assert!(is_valid(HALVE) && is_valid(LIBRARY));
    for seed in 0..60 {
        assert!(is_valid(&json::write_module(&generate::module(&mut Random(seed)))), "seed {seed}");
    }
}

#[test]
fn the_schema_and_the_reader_both_refuse_broken_documents() {
    let (is_valid, good) = (validator(), json::write_module(&json::read_module(LIBRARY).unwrap()));
    for (from, to) in [
        (r#""docc-sdfg-module""#, r#""docc-sdfg""#),
        (r#""version":1"#, r#""version":2"#),
        (r#""name":"library","#, ""),
        (r#""binding":1"#, r#""binding":-1"#),
        (r#""binding":1"#, r#""binding":"1""#),
        (r#""binding":1"#, r#""binding":1,"slot":2"#),
        (r#""unused":null"#, r#""unused":null,"more":[]"#),
        (r#""Pointer""#, r#""Reference""#),
        (r#"{"Int":64},8]"#, r#"{"Int":64}]"#),
    ] {
        let broken = good.replacen(from, to, 1);
        assert!(!is_valid(&broken), "{to}");
        assert!(json::read_module(&broken).is_err(), "{to}");
    }
}
