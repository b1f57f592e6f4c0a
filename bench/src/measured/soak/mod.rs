//! Many resources at once, through deploy, drift, repair and delete.

mod inventory;
mod outside;

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use trueup_sandbox::{StackView, eventually};

use self::inventory::inventory;
use self::outside::Setting;
use super::cloud::{Cloud, Deployed};
use super::kind::Kind::{self, AksCluster, EmrFleets, EmrGroups, Network, SecretStore, VirtualCluster};
use crate::report::{Table, time};

/// Repeated until there are enough resources.
const MIX: [Kind; 10] = [
    VirtualCluster,
    EmrGroups,
    SecretStore,
    Network,
    EmrFleets,
    AksCluster,
    VirtualCluster,
    EmrGroups,
    SecretStore,
    VirtualCluster,
];
/// The sandbox's CloudFormation takes a stack's resources one at a time.
const RESOURCES_IN_A_STACK: usize = 7;
const EDITS_AT_ONCE: usize = 4;

struct Subject {
    kind: Kind,
    resource: Deployed,
}

struct Soak<'a> {
    cloud: &'a Cloud,
    phases: Table,
    failures: Vec<anyhow::Error>,
}

pub async fn run(resources: usize) -> Result<()> {
    let cloud = Cloud::start().await?;
    let kinds: Vec<_> = MIX.into_iter().cycle().take(resources).collect();
    let header = ["Phase", "Resources done", "Time", "Resources a minute", "Failures"];
    let title = format!("Soak: {resources} resources in {} stacks", resources.div_ceil(RESOURCES_IN_A_STACK));
    let mut soak = Soak { cloud: &cloud, phases: Table::new(title, &header), failures: Vec::new() };

    let before = inventory(&cloud).await?;
    let stacks = soak.deploy(&kinds).await;
    let made = inventory(&cloud).await?.difference(&before).count();
    soak.drift_and_repair(stacks.iter().flat_map(|(_, subjects)| subjects)).await;
    soak.delete(&stacks).await;
    let left: Vec<_> = inventory(&cloud).await?.difference(&before).cloned().collect();

    let Soak { phases, failures, .. } = soak;
    phases.print();
    print_totals(&cloud, made, left.len())?;
    cloud.stop().await;
    let failures: Vec<_> = failures.iter().map(|failure| format!("{failure:#}")).collect();
    ensure!(failures.is_empty(), "the soak had failures:\n{}", failures.join("\n"));
    ensure!(left.is_empty(), "these are left: {}", left.join(", "));
    Ok(())
}

impl Soak<'_> {
    async fn deploy(&mut self, kinds: &[Kind]) -> Vec<(StackView, Vec<Subject>)> {
        let start = Instant::now();
        let stacks = kinds.chunks(RESOURCES_IN_A_STACK).enumerate();
        let outcomes = join_all(stacks.map(|(number, kinds)| deploy_stack(self.cloud, number, kinds))).await;
        self.conclude("Deploy", start, outcomes, |(_, subjects)| subjects.len())
    }

    /// Nothing prompts trueup: it finds each edit by an event or by its own schedule.
    async fn drift_and_repair(&mut self, subjects: impl Iterator<Item = &Subject>) {
        let (cloud, start) = (self.cloud, Instant::now());
        let edits = stream::iter(subjects).map(|subject| subject.spoil(cloud)).buffered(EDITS_AT_ONCE);
        let spoilt = self.conclude("Edit from outside", start, edits.collect().await, |_| 1);

        let corrected = || -> BTreeSet<_> {
            let events = cloud.published("Drift Corrected", "Drift Corrected");
            events.iter().filter_map(|event| Some(event["resource"].as_str()?.to_owned())).collect()
        };
        let all_corrected = async || Ok((corrected().len() >= spoilt.len()).then_some(()));
        // Whatever has not been repaired by then fails below, by name.
        eventually("the repairs", all_corrected).await.ok();
        let corrected = corrected();
        let mut outcomes = Vec::new();
        for (subject, original) in &spoilt {
            outcomes.push(subject.confirm_repair(cloud, original, &corrected).await);
        }
        self.conclude("Repair, from the first edit", start, outcomes, |()| 1);
    }

    async fn delete(&mut self, stacks: &[(StackView, Vec<Subject>)]) {
        let start = Instant::now();
        let delete = async |(stack, subjects): &(StackView, Vec<Subject>)| {
            stack.client.delete_stack().stack_name(&stack.id).send().await?;
            stack.settles_as("DELETE_COMPLETE").await?;
            Ok(subjects.len())
        };
        self.conclude("Delete", start, join_all(stacks.iter().map(delete)).await, |resources| *resources);
    }

    /// Adds a phase's row, and gives what succeeded.
    fn conclude<T>(
        &mut self,
        phase: &str,
        start: Instant,
        outcomes: Vec<Result<T>>,
        resources_in: impl Fn(&T) -> usize,
    ) -> Vec<T> {
        let (took, attempts) = (start.elapsed(), outcomes.len());
        let keep = |outcome: Result<T>| outcome.map_err(|failure| self.failures.push(failure)).ok();
        let successes: Vec<_> = outcomes.into_iter().filter_map(keep).collect();
        let done: usize = successes.iter().map(resources_in).sum();
        let rate = format!("{:.0}", done as f64 * 60.0 / took.as_secs_f64());
        self.phases.row(&[&phase, &done, &time(Some(took)), &rate, &(attempts - successes.len())]);
        successes
    }
}

async fn deploy_stack(cloud: &Cloud, number: usize, kinds: &[Kind]) -> Result<(StackView, Vec<Subject>)> {
    let name = format!("soak-{number}");
    let logical_id = |index: usize, kind: &Kind| format!("{kind:?}{index}");
    let declare = |(index, kind): (usize, &Kind)| {
        let mut declaration = kind.declaration(&format!("{name}-{index}"));
        declaration["Properties"]["DriftInterval"] = json!("1m");
        (logical_id(index, kind), declaration)
    };
    let stack = cloud.begin_stack(&name, kinds.iter().enumerate().map(declare).collect()).await?;
    stack.settles_as("CREATE_COMPLETE").await?;
    let mut subjects = Vec::new();
    for (index, kind) in kinds.iter().enumerate() {
        subjects
            .push(Subject { kind: *kind, resource: Deployed::of(&stack, logical_id(index, kind)).await? });
    }
    Ok((stack, subjects))
}

impl Subject {
    fn setting<'a>(&'a self, cloud: &'a Cloud) -> Setting<'a> {
        Setting { sandbox: cloud, kind: self.kind, cloud_id: &self.resource.cloud_id }
    }

    /// Gives what the setting was before.
    async fn spoil(&self, cloud: &Cloud) -> Result<(&Self, Value)> {
        let (key, setting) = (&self.resource.key, self.setting(cloud));
        let original = setting.read().await.with_context(|| format!("cannot read {key}"))?;
        setting.spoil().await.with_context(|| format!("cannot edit {key}"))?;
        Ok((self, original))
    }

    /// The announcement shows that the edit took effect, and the service that it has been undone.
    async fn confirm_repair(
        &self,
        cloud: &Cloud,
        original: &Value,
        corrected: &BTreeSet<String>,
    ) -> Result<()> {
        let key = &self.resource.key;
        ensure!(corrected.contains(&key.to_string()), "no repair of {key} was announced");
        ensure!(self.setting(cloud).read().await? == *original, "{key} is not as it was");
        Ok(())
    }
}

fn print_totals(cloud: &Cloud, made: usize, left: usize) -> Result<()> {
    let calls: Vec<_> = cloud.function_calls().filter(|call| call.ended_at.is_some()).collect();
    let failed_calls = calls.iter().filter(|call| call.status.is_none_or(|status| status >= 500)).count();
    let logs = cloud.function_logs()?;
    let lines: Vec<Value> = logs.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let [errors, warnings] =
        ["ERROR", "WARN"].map(|level| lines.iter().filter(|it| it["level"] == level).count());

    let header = ["Calls", "Server errors", "Errors logged", "Warnings logged", "Things made", "Things left"];
    let mut table = Table::new("Soak: errors and leftovers", &header);
    table.row(&[&calls.len(), &failed_calls, &errors, &warnings, &made, &left]);
    table.print();
    Ok(())
}
