//! The JSON Schema of scenario files, put together from the types that read them.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::file::add_keys;
use crate::programs;
use crate::scenario::ScenarioFile;
use crate::workload::Workload;

/// Gives the schemas of a workload's settings and of its top-level tables.
pub(crate) type OfWorkload = fn(&mut SchemaGenerator) -> [Schema; 2];

pub(crate) fn of_workload<W: Workload>(generator: &mut SchemaGenerator) -> [Schema; 2] {
    [
        W::Settings::json_schema(generator),
        W::Tables::json_schema(generator),
    ]
}

pub(crate) fn of_scenario(kinds: impl Iterator<Item = (&'static str, OfWorkload)>) -> Value {
    // Draft 7 is the newest that the common TOML editors understand.
    let mut generator = SchemaSettings::draft07().into_generator();
    let (mut workloads, mut tables) = (Vec::new(), Vec::new());
    for (kind, schemas) in kinds {
        let [settings, own_tables] = schemas(&mut generator);
        let mut workload = json!({
            "type": "object",
            "properties": { "kind": { "const": kind } },
            "required": ["kind"],
            "additionalProperties": false,
        });
        add_keys(&mut workload, settings.as_value());
        let required = settings
            .get("required")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        workload["required"] = [json!("kind")].iter().chain(required).cloned().collect();
        workloads.push(workload);
        tables.push(own_tables);
    }
    tables.push(programs::Tables::json_schema(&mut generator));
    let mut root = generator.into_root_schema_for::<ScenarioFile>().to_value();
    root["title"] = "simdrill scenario".into();
    root["anyOf"] = json!([{ "required": ["workload"] }, { "required": ["program"] }]);
    root["properties"]["workload"] = json!({ "oneOf": workloads });
    tables
        .iter()
        .for_each(|own_tables| add_keys(&mut root, own_tables.as_value()));
    root
}
