//! Secret stores and references, against moto's Secrets Manager and SSM.

mod leaks;
mod reference;
mod store;

use std::collections::BTreeMap;

use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::operation::describe_secret::DescribeSecretOutput;
use serde_json::{Value, json};

use crate::harness::{Cloud, custom_resource, template_of};

/// A template of one store, whose logical id is `Store`.
fn store_template(properties: Value) -> Value {
    template_of("Store", custom_resource("Custom::SecretStore", properties), &["Name"])
}

fn reference_template(properties: Value) -> Value {
    template_of("Reference", custom_resource("Custom::SecretRef", properties), &["Value", "Arn", "VersionId"])
}

/// Secrets Manager, as a person uses it beside trueup.
struct Vault(Client);

impl Vault {
    fn of(cloud: &Cloud) -> Self {
        Self(Client::new(&cloud.config))
    }

    /// Gives the version's id.
    async fn create(&self, name: &str, text: impl ToString) -> String {
        self.0
            .create_secret()
            .name(name)
            .secret_string(text.to_string())
            .send()
            .await
            .unwrap()
            .version_id
            .unwrap()
    }

    async fn create_binary(&self, name: &str, text: &str) {
        self.0
            .create_secret()
            .name(name)
            .secret_binary(text.as_bytes().to_vec().into())
            .send()
            .await
            .unwrap();
    }

    async fn put(&self, name: &str, value: Value) {
        self.0.put_secret_value().secret_id(name).secret_string(value.to_string()).send().await.unwrap();
    }

    async fn delete(&self, name: &str, is_forced: bool) {
        self.0.delete_secret().secret_id(name).force_delete_without_recovery(is_forced).send().await.unwrap();
    }

    async fn value(&self, name: &str) -> Value {
        let reply = self.0.get_secret_value().secret_id(name).send().await.unwrap();
        serde_json::from_str(reply.secret_string().unwrap()).unwrap()
    }

    async fn describe(&self, name: &str) -> Option<DescribeSecretOutput> {
        match self
            .0
            .describe_secret()
            .secret_id(name)
            .send()
            .await
            .map_err(|error| error.into_service_error())
        {
            Err(error) if error.is_resource_not_found_exception() => None,
            reply => Some(reply.unwrap()),
        }
    }

    async fn tags(&self, name: &str) -> BTreeMap<String, String> {
        let tags = self.describe(name).await.unwrap().tags.into_iter().flatten();
        tags.filter_map(|tag| tag.key.zip(tag.value)).collect()
    }

    async fn version_count(&self, name: &str) -> usize {
        let versions = self.0.list_secret_version_ids().secret_id(name).include_deprecated(true);
        versions.send().await.unwrap().versions().len()
    }
}

fn database(store: &str) -> Value {
    json!({"Name": store, "Secrets": {"db": {"host": "db.example.com", "password": {"Generate": {}}}}})
}
