//! Generates the published JSON Schema from the types. `UPDATE_EXPECT=1` rewrites the stored one.

use super::{FORMAT, MODULE_FORMAT, VERSION};
use crate::{Flags, Module, Sdfg};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};
use std::borrow::Cow;

impl JsonSchema for Flags {
    fn schema_name() -> Cow<'static, str> {
        "Flags".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let names: Vec<&str> = Flags::all().iter_names().map(|(name, _)| name).collect();
        let description = format!("Any of these, with `|` between them: {}.", names.join(", "));
        json_schema!({ "type": "string", "description": description })
    }
}

fn document(format: &str, key: &str, contents: Schema) -> Value {
    json!({
        "type": "object",
        "properties": {
            "$schema": { "type": "string" },
            "format": { "const": format },
            "version": { "const": VERSION },
            key: contents,
        },
        "required": ["format", "version", key],
        "additionalProperties": false,
    })
}

#[test]
fn the_stored_schema_is_current() {
    let mut generator = SchemaSettings::draft2020_12().into_generator();
    let documents = [
        document(FORMAT, "sdfg", generator.subschema_for::<Sdfg>()),
        document(MODULE_FORMAT, "module", generator.subschema_for::<Module>()),
    ];
    let schema = json!({
        "$schema": generator.settings().meta_schema,
        "title": "docc SDFG",
        "description": "An SDFG, or a module of them. `docc-tool verify` checks what a schema cannot.",
        "oneOf": documents,
        "$defs": generator.take_definitions(true),
    });
    let stored = expect_test::expect_file!["../../schema/sdfg.v1.schema.json"];
    stored.assert_eq(&format!("{schema:#}\n"));
}
