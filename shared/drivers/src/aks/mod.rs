//! AKS clusters, through Azure Resource Manager's REST API.

mod http;
mod kubeconfig;
mod manager;

mod sign_in;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use async_trait::async_trait;
use serde_json::Value;
use trueup_contract::erased::{self, AnyDriver};
use trueup_contract::{Attempt, CloudError, Driver, Listed, Subject};
use trueup_kinds::aks::{
    Action, AksCluster, Credentials, Live, Memory, Observed, Progress, Receipt, Spec, Verb, is_cluster_id,
    secret_name,
};

use self::kubeconfig::Kubeconfigs;
use self::manager::{Manager, Session};
use crate::cloud::Lazy;
use crate::{AzureOperator, Cloud};

pub(crate) fn drivers(cloud: &Cloud) -> Vec<Box<dyn AnyDriver>> {
    vec![erased::driver(AksClusters::new(cloud))]
}

struct AksClusters {
    manager: Lazy<Result<Manager, CloudError>>,
    kubeconfigs: Kubeconfigs,
    operator: AzureOperator,
}

#[async_trait]
impl Driver<AksCluster> for AksClusters {
    async fn observe(
        &self,
        subject: Subject<'_>,
        spec: &Spec,
        memory: &Memory,
    ) -> Result<Observed, CloudError> {
        let mut observed = self.look(&subject, spec, memory).await?;
        let is_at_rest = |live: &Live| memory.is_ours(&subject, live) && live.activity().is_none();
        if let Some(secret) = observed.secret.as_mut().filter(|secret| !secret.is_deleted)
            && observed.cluster.as_ref().is_some_and(is_at_rest)
        {
            let (id, azure) = (memory.cluster_id(&subject, spec), self.azure(&spec.credentials)?);
            secret.contents = self.kubeconfigs.compare(&secret.arn, azure, &id).await?;
        }
        Ok(observed)
    }

    /// A create that failed for its credentials must not fail its rollback for them too.
    async fn observe_for_removal(
        &self,
        subject: Subject<'_>,
        spec: &Spec,
        memory: &Memory,
    ) -> Result<Observed, CloudError> {
        let has_made_nothing = memory.id.is_none() && subject.search_since.is_none();
        match self.look(&subject, spec, memory).await {
            Err(CloudError::Refused(_) | CloudError::Denied(_)) if has_made_nothing => {
                Ok(Observed::default())
            }
            other => other,
        }
    }

    async fn apply(
        &self,
        subject: Subject<'_>,
        spec: &Spec,
        action: Action,
        attempt: &Attempt,
    ) -> Result<Receipt, CloudError> {
        let azure = self.azure(&spec.credentials)?;
        match action {
            Action::Kubeconfig(action) => self.kubeconfigs.apply(subject, azure, action, attempt).await,
            Action::Amend(amendment) => azure.write(amendment.request()).await,
            Action::Azure(mut request) => {
                if let (None, Verb::Create(cluster)) = (&request.pool, &mut request.verb) {
                    let (key, value) = attempt.tag();
                    cluster["tags"][key] = value.into();
                }
                azure.write(request).await
            }
        }
    }

    async fn list(&self) -> Result<Vec<Listed>, CloudError> {
        let (credentials, scope) = (self.operator.credentials()?, self.operator.scope()?);
        let documents = self.azure(&credentials)?.list(&scope, "listing clusters").await?;
        let listed = |document| {
            let live = Live { document, pools: Vec::new() };
            let cloud_id = live.id()?;
            Some(Listed {
                cloud_id,
                name: live.name().to_owned(),
                state: live.state().to_owned(),
                tags: live.tags(),
            })
        };
        Ok(documents.into_iter().flatten().filter_map(listed).collect())
    }

    async fn import(&self, cloud_id: &str) -> Result<Option<Value>, CloudError> {
        if !is_cluster_id(cloud_id) {
            return Ok(None);
        }
        let credentials = self.operator.credentials()?;
        let live = self.azure(&credentials)?.cluster(cloud_id).await?;
        Ok(live.filter(|live| live.state() != "Deleting").and_then(|live| live.declaration(&credentials)))
    }
}

impl AksClusters {
    fn new(cloud: &Cloud) -> Self {
        let owned = cloud.clone();
        Self {
            manager: LazyLock::new(Box::new(move || Manager::new(&owned))),
            kubeconfigs: Kubeconfigs::new(cloud),
            operator: cloud.azure_operator.clone(),
        }
    }

    fn azure<'a>(&'a self, credentials: &'a Credentials) -> Result<Session<'a>, CloudError> {
        Ok(self.manager.as_ref().map_err(Clone::clone)?.session(credentials))
    }

    /// The operation is read before the cluster, so that the cluster shows all that it has done.
    async fn look(
        &self,
        subject: &Subject<'_>,
        spec: &Spec,
        memory: &Memory,
    ) -> Result<Observed, CloudError> {
        let (id, azure) = (memory.cluster_id(subject, spec), self.azure(&spec.credentials)?);
        let mut observed = Observed::default();
        if !is_cluster_id(&id) {
            return Ok(observed);
        }
        if let Some(operation) =
            memory.operation.as_ref().filter(|operation| operation.poll_at <= subject.now)
        {
            observed.progress = Some(match &operation.poll {
                Some(poll) => azure.progress(poll).await?,
                None => Progress::Untracked,
            });
        }
        observed.cluster = azure.cluster(&id).await?;
        let is_ours = observed.cluster.as_ref().is_some_and(|live| memory.is_ours(subject, live));
        if is_ours || memory.id.is_some() || memory.secret_arn.is_some() {
            observed.secret = self.kubeconfigs.describe(&secret_name(subject.identity, &id)).await?;
        }
        Ok(observed)
    }
}
