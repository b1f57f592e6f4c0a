//! A deployed trueup, found by its stack.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use aws_sdk_cloudformation::types::Stack;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use trueup_aws::Wiring;
use trueup_contract::text::nearest;
use trueup_contract::{Bounds, cluster_topic};
use trueup_core::history::HistoryEntry;
use trueup_core::input::Command;
use trueup_core::rules::preview::Inspection;
use trueup_core::{ResourceKey, installation_name};
use trueup_engine::handlers::{Compare, Inspect};
use trueup_engine::operator::{Operator, Resource};

use crate::account::{Account, explain};
use crate::{Global, cluster_name};

/// Long enough for a lost wake-up to be made good by the minute schedule, twice.
const ACKNOWLEDGED_WITHIN: Duration = Duration::from_secs(180);
/// More entries than a resource can gain between two looks at its history.
const RECENT_ENTRIES: usize = 200;

pub struct Installation {
    pub name: String,
    pub stack_id: String,
    pub account: Account,
    pub operator: Operator,
    /// What its parameters allow.
    pub bounds: Bounds,
    format: u32,
    reconcile_function: String,
}

impl Installation {
    pub async fn connect(global: &Global) -> anyhow::Result<Self> {
        Self::require(Account::load(global).await?, &global.installation).await
    }

    pub async fn require(account: Account, name: &str) -> anyhow::Result<Self> {
        Self::find(account.clone(), name).await?.with_context(|| {
            format!(
                "there is no installation {name} in {}; name yours with --installation or --region, \
                 or install trueup with a release's `./install`",
                account.region()
            )
        })
    }

    pub async fn find(account: Account, name: &str) -> anyhow::Result<Option<Self>> {
        let Some(stack) = account.installation_stack(name).await? else { return Ok(None) };
        let outputs = outputs(&stack);
        let output = |key: &str| {
            outputs.get(key).cloned().with_context(|| {
                format!(
                    "the stack {name} has no output {key}, so it is not a trueup installation, or not yet"
                )
            })
        };
        let name = installation_name(stack.stack_name().unwrap_or(name));
        let wiring = Wiring {
            installation: name.to_owned(),
            table: output("Table")?,
            urgent_queue_url: output("UrgentQueue")?,
            routine_queue_url: output("RoutineQueue")?,
        };
        let allowed = |key: &str| {
            let parameter =
                stack.parameters().iter().find(|parameter| parameter.parameter_key() == Some(key));
            let patterns = parameter.and_then(|parameter| parameter.parameter_value()).unwrap_or("*");
            patterns.split(',').map(|pattern| pattern.trim().to_owned()).collect()
        };
        Ok(Some(Self {
            name: name.to_owned(),
            format: outputs.get("Format").and_then(|format| format.parse().ok()).unwrap_or(1),
            stack_id: stack.stack_id().unwrap_or_default().to_owned(),
            operator: Operator { ports: trueup_aws::ports(&account.config, &wiring) },
            bounds: Bounds {
                enabled_kinds: allowed("EnabledKinds"),
                passable_roles: allowed("PassableRoles"),
                readable_secret_prefixes: allowed("ReadableSecretPrefixes"),
                scale_request_sources: allowed("ScaleRequestSources"),
                address_parameter_prefixes: allowed("AddressParameterPrefixes"),
                address_hosted_zones: allowed("AddressHostedZones"),
            },
            reconcile_function: output("ReconcileFunction")?,
            account,
        }))
    }

    pub fn account_id(&self) -> &str {
        self.stack_id.split(':').nth(4).unwrap_or_default()
    }

    /// Finds `stack/LogicalId`, a cloud id or a cluster's name.
    pub async fn resource(&self, name: &str) -> anyhow::Result<Resource> {
        ensure!(!name.is_empty(), "RESOURCE is empty; give stack/LogicalId or a cloud id");
        match self.lookup(name).await? {
            Some(resource) => Ok(resource),
            None => Err(self.no_such_resource(name).await),
        }
    }

    pub async fn lookup(&self, name: &str) -> anyhow::Result<Option<Resource>> {
        // A running cluster listens under its name, which spares a job the read of the whole table.
        let is_plain = !name.contains('/');
        let running =
            if is_plain { self.operator.subscribers(&cluster_topic(name)).await? } else { Vec::new() };
        if let Some(cluster) = cluster_name::pick(name, running)? {
            return Ok(Some(cluster));
        }
        match self.operator.find(name).await? {
            None => cluster_name::pick(name, self.operator.resources().await?),
            found => Ok(found),
        }
    }

    pub async fn no_such_resource(&self, name: &str) -> anyhow::Error {
        let resources = self.operator.resources().await.unwrap_or_default();
        let names: Vec<String> = resources.iter().map(|resource| resource.key.to_string()).collect();
        let by_logical_id = names.iter().map(String::as_str).find(|it| it.rsplit('/').next() == Some(name));
        let advice = by_logical_id.or_else(|| nearest(name, names.iter().map(String::as_str))).map_or_else(
            || {
                "give stack/LogicalId, a cloud id or a cluster's name, as `trueup status` lists them"
                    .to_owned()
            },
            |near| format!("did you mean {near}?"),
        );
        anyhow!("the installation {} has no resource {name}; {advice}", self.name)
    }

    /// Like [`Self::resource`], but not one that has been deleted or released.
    pub async fn managed(&self, name: &str) -> anyhow::Result<Resource> {
        let resource = self.resource(name).await?;
        let (key, health) = (&resource.key, resource.record.status.health);
        ensure!(
            resource.record.is_managed(),
            "{key} is {health:?} and not managed; see `trueup history {key}`"
        );
        Ok(resource)
    }

    /// Has `reconcile` observe and plan once, changing nothing.
    pub async fn inspect(&self, key: &ResourceKey) -> anyhow::Result<Inspection> {
        self.ask(&Inspect { inspect: key.clone() }).await
    }

    /// The deployed spec, with only those passwords unmasked that `spec` has too.
    pub async fn compare(&self, key: &ResourceKey, spec: &Value) -> anyhow::Result<Value> {
        self.ask(&Compare { compare: key.clone(), spec: spec.clone() }).await
    }

    async fn ask<Reply: DeserializeOwned>(&self, question: &impl Serialize) -> anyhow::Result<Reply> {
        let payload = serde_json::to_vec(question)?;
        let invoke = aws_sdk_lambda::Client::new(&self.account.config).invoke();
        let reply = invoke.function_name(&self.reconcile_function).payload(payload.into()).send().await;
        let reply = reply.map_err(explain)?;
        let body = reply.payload().map(AsRef::as_ref).unwrap_or_default();
        match serde_json::from_slice::<Result<Reply, String>>(body) {
            Ok(answer) => answer.map_err(anyhow::Error::msg),
            Err(_) if reply.function_error().is_some() => {
                bail!("{} failed; see its log: {}", self.reconcile_function, String::from_utf8_lossy(body))
            }
            Err(_) => bail!("the installation's reply is unreadable; use the command of the same release"),
        }
    }

    pub fn require_format(&self, format: u32) -> anyhow::Result<()> {
        ensure!(format <= self.format, "the installation {} is too old for this; upgrade it", self.name);
        Ok(())
    }

    /// Sends a command, and waits for a step to take it.
    pub async fn command(&self, key: &ResourceKey, command: Command) -> anyhow::Result<HistoryEntry> {
        self.require_format(command.format())?;
        let id = uuid::Uuid::new_v4().to_string();
        self.operator.command(key, &id, command).await?;
        self.outcome(key, &id).await
    }

    /// Waits for the history entry that a command or an event causes.
    pub async fn outcome(&self, key: &ResourceKey, cause_id: &str) -> anyhow::Result<HistoryEntry> {
        let name = key.to_string();
        let caused = async || {
            let entries = self.operator.history(&name, RECENT_ENTRIES).await?;
            Ok(entries.into_iter().find(|entry| entry.cause_id.as_deref() == Some(cause_id)))
        };
        poll(ACKNOWLEDGED_WITHIN, caused).await?.with_context(|| {
            format!(
                "it was sent, but reconcile has not taken it yet; see `trueup history {key}` and the logs"
            )
        })
    }

    /// Waits for a resource's record to pass a test. `None` if it has not within `patience`.
    pub async fn watch(
        &self,
        key: &ResourceKey,
        patience: Duration,
        mut is_done: impl FnMut(&Resource) -> bool,
    ) -> anyhow::Result<Option<Resource>> {
        poll(patience, async || Ok(self.operator.read(key).await?.filter(&mut is_done))).await
    }
}

pub fn outputs(stack: &Stack) -> BTreeMap<String, String> {
    stack.outputs().iter().filter_map(|it| it.output_key.clone().zip(it.output_value.clone())).collect()
}

/// Asks, often at first, until there is an answer or `patience` has run out.
pub async fn poll<T>(
    patience: Duration,
    mut ask: impl AsyncFnMut() -> anyhow::Result<Option<T>>,
) -> anyhow::Result<Option<T>> {
    let start = Instant::now();
    loop {
        let answer = ask().await?;
        if answer.is_some() || start.elapsed() >= patience {
            return Ok(answer);
        }
        tokio::time::sleep((start.elapsed() / 10).clamp(Duration::from_millis(200), Duration::from_secs(5)))
            .await;
    }
}
