//! `trueup schema`

use clap::Args;
use serde_json::{Value, json};
use trueup_contract::erased::AnyKind;
use trueup_contract::properties::{Field, Shape, object_schema, schema_definitions};

use super::arguments::{self, short_name};
use crate::{Exit, output};

#[derive(Args)]
#[command(after_help = "\
Examples:
  trueup schema > trueup.schema.json    For whole templates
  trueup schema EmrCluster              For one type's Properties")]
pub struct Arguments {
    /// Describe only this type's properties
    #[arg(value_name = "TYPE", value_parser = arguments::kind)]
    kind: Option<AnyKind>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let mut schema = arguments.kind.map_or_else(template, |kind| {
        let mut schema = properties(&kind);
        schema["definitions"] = schema_definitions();
        schema
    });
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    output::print_json(&schema)?;
    Ok(Exit::Fine)
}

fn properties(kind: &AnyKind) -> Value {
    let mut fields = (kind.fields)();
    fields.extend([
        Field::new("ServiceToken", Shape::text(1, 2048)).required().about("!ImportValue trueup-ServiceToken"),
        Field::new("ServiceTimeout", Shape::integer(1, 3600)).about("The seconds that CloudFormation waits."),
    ]);
    let mut schema = object_schema(&fields);
    schema["title"] = json!(kind.profile.type_name);
    schema
}

/// It says nothing about other resources, so that it can be used beside a schema for those.
fn template() -> Value {
    let kinds = trueup_kinds::all();
    let mut definitions = schema_definitions();
    let mut cases = Vec::new();
    for kind in &kinds {
        let name = short_name(kind.profile.type_name);
        definitions[name] = properties(kind);
        cases.push(json!({
            "if": {"properties": {"Type": {"const": kind.profile.type_name}}, "required": ["Type"]},
            "then": {
                "properties": {"Properties": {"$ref": format!("#/definitions/{name}")}},
                "required": ["Properties"],
            },
        }));
    }
    let names: Vec<_> = kinds.iter().map(|kind| kind.profile.type_name).collect();
    let resource = json!({"properties": {"Type": {"type": "string", "examples": names}}, "allOf": cases});
    json!({
        "title": "A CloudFormation template with trueup's resource types",
        "type": "object",
        "properties": {"Resources": {"type": "object", "additionalProperties": resource}},
        "definitions": definitions,
    })
}
