//! trueup's own stack: what it may do, what it refuses, what it shows, and how it comes and goes.

mod guards;
mod leaving;
mod monitoring;
mod permissions;
mod template;

use aws_sdk_cloudformation::types::{Capability, Parameter};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::{Cloud, Stack, Tools, project_path, run, tool};

/// The template after SAM's transform, as `Translated`, and its `Resources` with every value resolved.
async fn translate(stack_name: &str, parameters: Value) -> Value {
    let mut python = Command::new(tool(Tools::MINISTACK, "python").await);
    python.env_clear().env("AWS_EC2_METADATA_DISABLED", "true").arg("-B");
    python.arg(project_path("tests/e2e/installation/translate.py")).arg(project_path("template.yaml"));
    run(python.args([stack_name, &parameters.to_string()])).await.succeeded().json()
}

/// The properties of each resource of one type, by logical id.
fn of_type<'a>(translation: &'a Value, type_name: &str) -> Vec<(&'a str, &'a Value)> {
    let resources = translation["Resources"].as_object().unwrap().iter();
    let chosen = resources.filter(|(_, resource)| resource["Type"] == type_name);
    chosen.map(|(name, resource)| (name.as_str(), &resource["Properties"])).collect()
}

/// Where the sandbox has put the template and the code.
fn template_url(cloud: &Cloud) -> String {
    format!("{}/trueup-sandbox/template.yaml", cloud.endpoint())
}

fn parameter(key: &str, value: &str) -> Parameter {
    Parameter::builder().parameter_key(key).parameter_value(value).build()
}

/// Installs trueup once more, and waits for the stack to settle either way.
async fn install<'a>(cloud: &'a Cloud, name: &str, existing_table: &str) -> Stack<'a> {
    let create = cloud.cloudformation.create_stack().stack_name(name).template_url(template_url(cloud));
    let create =
        create.capabilities(Capability::CapabilityIam).capabilities(Capability::CapabilityAutoExpand);
    create.parameters(parameter("ExistingTable", existing_table)).send().await.unwrap();
    let stack = cloud.stack(name);
    stack.settled().await;
    stack
}

/// A small cluster with the default roles, whose `workers` may scale.
fn cluster(name: &str) -> Value {
    let group = |count: u32| json!({"InstanceType": "m5.xlarge", "InstanceCount": count});
    json!({
        "Name": name,
        "ReleaseLabel": "emr-7.9.0",
        "ServiceRole": "EMR_DefaultRole_V2",
        "JobFlowRole": "EMR_EC2_DefaultRole",
        "Instances": {
            "MasterInstanceGroup": group(1),
            "CoreInstanceGroup": group(2),
            "TaskInstanceGroups": [{"Name": "workers", "InstanceType": "m5.xlarge", "InstanceCount": 2}],
        },
        "Scaling": [{"Target": "workers", "Min": 0, "Max": 20}],
    })
}
