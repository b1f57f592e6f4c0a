//! Deploying a user's stack.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::{Capability, Parameter, Tag};
use serde_json::{Map, Value, json};
use trueup_sandbox::StackView;

use super::Cloud;

/// A template, as YAML text or as JSON.
pub trait Template {
    fn text(&self) -> String;
}

impl Template for str {
    fn text(&self) -> String {
        self.to_owned()
    }
}

impl Template for String {
    fn text(&self) -> String {
        self.clone()
    }
}

impl Template for Value {
    fn text(&self) -> String {
        self.to_string()
    }
}

/// A template of one resource, whose outputs are `Ref` and the attributes, less any punctuation.
pub fn template_of(logical_id: &str, resource: Value, attributes: &[&str]) -> Value {
    let mut outputs = Map::from_iter([("Ref".to_owned(), json!({"Value": {"Ref": logical_id}}))]);
    for attribute in attributes {
        let name = attribute.chars().filter(char::is_ascii_alphanumeric).collect();
        outputs.insert(name, json!({"Value": {"Fn::GetAtt": [logical_id, attribute]}}));
    }
    json!({"Resources": {logical_id: resource}, "Outputs": outputs})
}

/// `create`, `update` and `delete` wait and require success. Their `try_` forms wait and give the
/// stack's status, and their `begin_` forms do not wait.
pub struct Stack<'a> {
    cloud: &'a Cloud,
    pub name: String,
    /// Sent with each create and update.
    pub parameters: BTreeMap<String, String>,
    /// Sent with each create and update.
    pub tags: BTreeMap<String, String>,
    /// Unlike its name, its id still finds a deleted stack.
    id: std::sync::Mutex<Option<String>>,
}

impl<'a> Stack<'a> {
    pub(super) fn new(cloud: &'a Cloud, name: &str) -> Self {
        Self {
            cloud,
            name: name.to_owned(),
            parameters: BTreeMap::new(),
            tags: BTreeMap::new(),
            id: None.into(),
        }
    }

    pub fn with_parameter(mut self, key: &str, value: &str) -> Self {
        self.parameters.insert(key.to_owned(), value.to_owned());
        self
    }

    pub fn with_tag(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.to_owned(), value.to_owned());
        self
    }

    /// The stack's id once this handle has created it, and its name until then.
    pub fn id(&self) -> String {
        self.id.lock().unwrap().clone().unwrap_or_else(|| self.name.clone())
    }

    pub async fn create(&self, template: &(impl Template + ?Sized)) {
        self.begin_create(template).await;
        self.settles_as("CREATE_COMPLETE").await;
    }

    pub async fn update(&self, template: &(impl Template + ?Sized)) {
        self.begin_update(template).await;
        self.settles_as("UPDATE_COMPLETE").await;
    }

    pub async fn delete(&self) {
        self.begin_delete().await;
        self.settles_as("DELETE_COMPLETE").await;
    }

    pub async fn try_create(&self, template: &(impl Template + ?Sized)) -> String {
        self.begin_create(template).await;
        self.settled().await
    }

    pub async fn try_update(&self, template: &(impl Template + ?Sized)) -> String {
        self.begin_update(template).await;
        self.settled().await
    }

    pub async fn try_delete(&self) -> String {
        self.begin_delete().await;
        self.settled().await
    }

    pub async fn begin_create(&self, template: &(impl Template + ?Sized)) {
        let create =
            self.cloud.cloudformation.create_stack().stack_name(&self.name).template_body(template.text());
        let create = create.set_parameters(self.parameter_list()).set_tags(self.tag_list());
        let created = create.capabilities(Capability::CapabilityNamedIam).send().await.unwrap();
        *self.id.lock().unwrap() = created.stack_id;
    }

    pub async fn begin_update(&self, template: &(impl Template + ?Sized)) {
        let update =
            self.cloud.cloudformation.update_stack().stack_name(&self.name).template_body(template.text());
        let update = update.set_parameters(self.parameter_list()).set_tags(self.tag_list());
        update.capabilities(Capability::CapabilityNamedIam).send().await.unwrap();
    }

    pub async fn begin_delete(&self) {
        let id = self.view().describe().await.unwrap().stack_id;
        self.cloud.cloudformation.delete_stack().stack_name(&self.name).send().await.unwrap();
        *self.id.lock().unwrap() = id;
    }

    pub async fn status(&self) -> String {
        self.view().status().await.unwrap()
    }

    /// Waits until no operation is in progress, and gives the status.
    pub async fn settled(&self) -> String {
        self.view().settled().await.unwrap()
    }

    pub async fn settles_as(&self, expected: &str) {
        self.view().settles_as(expected).await.unwrap();
    }

    pub async fn outputs(&self) -> BTreeMap<String, String> {
        self.view().outputs().await.unwrap()
    }

    pub async fn output(&self, key: &str) -> String {
        self.outputs().await.remove(key).unwrap_or_else(|| panic!("{} has no output {key}", self.name))
    }

    /// The reasons for all failures so far, a line each, oldest first.
    pub async fn failure_reasons(&self) -> String {
        self.view().failures().await.unwrap()
    }

    /// Requires each phrase to be in the failure reasons.
    pub async fn failed_saying(&self, phrases: &[&str]) {
        let reasons = self.failure_reasons().await;
        for phrase in phrases {
            assert!(reasons.contains(phrase), "expected {phrase:?} in: {reasons}");
        }
    }

    /// The statuses that one resource has been through, oldest first.
    pub async fn statuses_of(&self, logical_id: &str) -> Vec<String> {
        let events = self.view().events().await.unwrap().into_iter();
        let events = events.filter(|event| event.logical_resource_id() == Some(logical_id));
        events.filter_map(|event| Some(event.resource_status?.to_string())).collect()
    }

    fn view(&self) -> StackView {
        StackView { client: self.cloud.cloudformation.clone(), id: self.id() }
    }

    fn parameter_list(&self) -> Option<Vec<Parameter>> {
        let parameter = |(key, value)| Parameter::builder().parameter_key(key).parameter_value(value).build();
        (!self.parameters.is_empty()).then(|| self.parameters.iter().map(parameter).collect())
    }

    fn tag_list(&self) -> Option<Vec<Tag>> {
        let tag = |(key, value)| Tag::builder().key(key).value(value).build();
        (!self.tags.is_empty()).then(|| self.tags.iter().map(tag).collect())
    }
}
