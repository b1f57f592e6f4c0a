//! Secret references, which only read.

use std::convert::Infallible;

use async_trait::async_trait;
use trueup_contract::{Attempt, Attributes, CloudError, Driver, Subject};
use trueup_kinds::secrets::reference::{Found, Memory, SecretRef, Spec, VALUE};

use super::reader::{Reader, refusal_as_finding};

pub struct References(pub Reader);

#[async_trait]
impl Driver<SecretRef> for References {
    async fn observe(
        &self,
        _: Subject<'_>,
        spec: &Spec,
        _: &Memory,
    ) -> Result<Result<Found, String>, CloudError> {
        refusal_as_finding(self.0.find(&spec.secret_name(), spec.version_id.as_deref()).await)
    }

    async fn apply(
        &self,
        _: Subject<'_>,
        _: &Spec,
        action: Infallible,
        _: &Attempt,
    ) -> Result<Infallible, CloudError> {
        match action {}
    }

    async fn secret_attributes(&self, spec: &Spec, memory: &Memory) -> Result<Attributes, CloudError> {
        let version_id = spec.version_id.as_deref().or(memory.version_id.as_deref());
        let value = self.0.select(&spec.secret_name(), version_id, spec.key.as_deref()).await?;
        Ok(Attributes::from([(VALUE.to_owned(), value)]))
    }
}
