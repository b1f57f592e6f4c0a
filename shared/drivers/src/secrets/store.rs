//! Secret stores.

use std::collections::BTreeMap;

use async_trait::async_trait;
use futures::future::try_join_all;
use futures::try_join;
use serde_json::Value;
use trueup_contract::{Attempt, Bounds, CloudError, Driver, Listed, Subject};
use trueup_kinds::secrets::store::{
    Action, Live, Memory, NewVersion, Observed, Receipt, SecretStore, Spec, declaration_of,
};
use trueup_kinds::secrets::{Content, Entries, Version, secret_name};

use super::marker::Markers;
use super::reader::{Reader, refusal_as_finding};
use super::vault::{Described, Vault, is_gone};
use crate::{Cloud, Entropy};

pub struct Stores {
    vault: Vault,
    markers: Markers,
    sources: Reader,
    bounds: Bounds,
    entropy: Entropy,
}

#[async_trait]
impl Driver<SecretStore> for Stores {
    async fn observe(
        &self,
        subject: Subject<'_>,
        spec: &Spec,
        memory: &Memory,
    ) -> Result<Observed, CloudError> {
        let secrets = memory.paths(spec).into_iter().map(|path| self.secret(subject, spec, memory, path));
        let sources = spec.source_ids().into_iter().map(|id| self.source(id));
        let (secrets, sources) = (try_join_all(secrets), try_join_all(sources));
        let (marker, secrets, sources) =
            try_join!(self.markers.tags(memory.store_name(&subject, spec)), secrets, sources)?;
        Ok(Observed {
            marker,
            secrets: secrets.into_iter().flatten().collect(),
            sources: sources.into_iter().collect(),
        })
    }

    /// Names are unique, so nothing here can have a twin and no attempt needs a tag.
    async fn apply(
        &self,
        _: Subject<'_>,
        spec: &Spec,
        action: Action,
        _: &Attempt,
    ) -> Result<Receipt, CloudError> {
        let other = |()| Receipt::Other;
        match action {
            Action::CreateMarker { store, tags } => {
                self.markers.create(&store, tags).await.map(|()| Receipt::MarkerCreated)
            }
            Action::TagMarker { store, edit } => self.markers.tag(&store, edit).await.map(other),
            Action::DeleteMarker { store } => self.markers.delete(&store).await.map(other),
            Action::Create { name, tags, version } => {
                let entries = self.complete(&version)?;
                self.vault.create(&name, spec.kms_key_id.clone(), tags, &version.id, &entries).await?;
                Ok(Receipt::Written { path: version.path, version_id: version.id })
            }
            Action::Put { arn, version } => {
                self.vault.put(&arn, &version.id, &self.complete(&version)?).await?;
                Ok(Receipt::Written { path: version.path, version_id: version.id })
            }
            Action::SetKmsKey { arn, key_id } => self.vault.set_kms_key(&arn, &key_id).await.map(other),
            Action::Tag { arn, edit } => self.vault.tag(&arn, edit).await.map(other),
            Action::Restore { arn } => self.vault.restore(&arn).await.map(other),
            Action::Delete { arn } => self.vault.delete(&arn, spec.recovery_window_in_days).await.map(other),
        }
    }

    async fn list(&self) -> Result<Vec<Listed>, CloudError> {
        let mut listed = Vec::new();
        for store in self.markers.stores().await? {
            if let Some(tags) = self.markers.tags(&store).await? {
                listed.push(Listed { cloud_id: store.clone(), name: store, state: "AVAILABLE".into(), tags });
            }
        }
        Ok(listed)
    }

    async fn import(&self, store: &str) -> Result<Option<Value>, CloudError> {
        let prefix = secret_name(store, "");
        let mut secrets = BTreeMap::new();
        for name in self.vault.names(&prefix).await? {
            if let Some(path) = name.strip_prefix(&prefix)
                && let Some(described) = self.vault.describe(&name).await?
            {
                self.bounds.allow_secret(&name).map_err(CloudError::Refused)?;
                let current = Ok(self.current(&described).await?);
                secrets.insert(path.to_owned(), Live { current, ..described.live });
            }
        }
        let observed = Observed { marker: self.markers.tags(store).await?, secrets, ..Observed::default() };
        Ok(declaration_of(store, &observed))
    }
}

impl Stores {
    pub fn new(cloud: &Cloud) -> Self {
        Self {
            vault: Vault::new(cloud),
            markers: Markers::new(cloud),
            sources: Reader::new(cloud),
            bounds: cloud.bounds.clone(),
            entropy: cloud.entropy.clone(),
        }
    }

    /// A value is read only if the secret is ours, or is being adopted within the bounds.
    async fn secret(
        &self,
        subject: Subject<'_>,
        spec: &Spec,
        memory: &Memory,
        path: String,
    ) -> Result<Option<(String, Live)>, CloudError> {
        let name = secret_name(memory.store_name(&subject, spec), &path);
        let Some(described) = self.vault.describe(&name).await? else { return Ok(None) };
        let is_ours = memory.holds(&subject, &path, &described.live);
        if described.live.deleted_date.is_some() || !(is_ours || subject.adopting) {
            return Ok(Some((path, described.live)));
        }
        let current = match self.bounds.allow_secret(&name) {
            Err(why) if !is_ours => Err(why),
            _ => refusal_as_finding(self.current(&described).await)?,
        };
        let mut live = Live { current, ..described.live };
        if live.current.is_ok() {
            for id in memory.versions_to_search(spec, &path, &live, subject.now) {
                let read = self.vault.value(&live.arn, Some(&id)).await.map_err(CloudError::from);
                let entries =
                    refusal_as_finding(read)?.and_then(|found| found.version.content.entries(&name));
                live.earlier.extend(entries.map(|entries| (id, entries)));
            }
        }
        Ok(Some((path, live)))
    }

    async fn current(&self, described: &Described) -> Result<Option<Version>, CloudError> {
        if !described.has_value {
            return Ok(None);
        }
        match self.vault.value(&described.live.arn, None).await {
            // The two reads disagree, so one of them is behind.
            Err(failure) if is_gone(&failure) => Err(CloudError::not_yet(failure.error.to_string())),
            other => Ok(Some(other?.version)),
        }
    }

    async fn source(&self, id: &str) -> Result<(String, Result<Content, String>), CloudError> {
        let found = refusal_as_finding(self.sources.find(id, None).await)?;
        Ok((id.to_owned(), found.map(|found| found.version.content)))
    }

    fn complete(&self, version: &NewVersion) -> Result<Entries, CloudError> {
        let entries = version.draft.clone().complete(&*self.entropy);
        entries.map_err(|why| CloudError::not_yet(format!("cannot generate a value: {why}")))
    }
}
