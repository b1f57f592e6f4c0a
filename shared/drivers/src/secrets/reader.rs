//! Reads secrets on a user's behalf.

use aws_sdk_secretsmanager::Client;
use trueup_contract::{Bounds, CloudError};
use trueup_kinds::secrets::{Content, Hidden, SecretSource, SecretText, secret_name};

use crate::Cloud;
use crate::cloud::Lazy;
use crate::sdk::Called;

/// Reads only what the installation's bounds allow. No error quotes a secret's content.
pub struct Reader {
    client: Lazy<Client>,
    bounds: Bounds,
}

impl Reader {
    pub fn new(cloud: &Cloud) -> Self {
        Self { client: cloud.client(Client::new), bounds: cloud.bounds.clone() }
    }

    /// The text that a password property stands for.
    pub async fn resolve(&self, text: &SecretText) -> Result<String, CloudError> {
        match text {
            SecretText::Literal(literal) => Ok(literal.clone()),
            SecretText::From { from } => self.read(from).await,
        }
    }

    pub async fn read(&self, source: &SecretSource) -> Result<String, CloudError> {
        source.select(&self.content(&source.secret_id).await?).map_err(CloudError::Refused)
    }

    /// One key of the secret `store/path`, or its whole JSON object.
    pub async fn get(&self, store: &str, path: &str, key: Option<&str>) -> Result<String, CloudError> {
        let name = secret_name(store, path);
        self.content(&name).await?.select(&name, key).map_err(CloudError::Refused)
    }

    async fn content(&self, id: &str) -> Result<Content, CloudError> {
        self.bounds.allow_secret(id).map_err(CloudError::Refused)?;
        let reply = self.client.get_secret_value().secret_id(id).send().await.called("GetSecretValue");
        let reply = reply.map_err(|failure| {
            failure.error.map_message(|cause| format!("cannot read secret {id}: {cause}"))
        })?;
        Ok(reply.secret_string.map_or(Content::Binary, |text| Content::Text(Hidden(text))))
    }
}
