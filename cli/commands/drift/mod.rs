//! `trueup drift`

mod estate;

use std::fmt::{self, Display};
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use serde::Serialize;
use trueup_contract::{Condition, Difference, DriftPolicy};
use trueup_core::ResourceKey;
use trueup_core::history::{EventKind, HistoryEntry, SCALING};
use trueup_core::input::Command;
use trueup_core::model::{Drift, Health, Incarnation};
use trueup_core::rules::preview::Inspection;
use trueup_engine::operator::Resource;

use super::status::drift_table;
use crate::estate::{CLOUD_READ_WITHIN, EstateOptions};
use crate::installation::Installation;
use crate::output::{self, Table, Tone, counted};
use crate::{Exit, Global};

const AT_ONCE: usize = 4;
const THROTTLED_PAUSES_SECONDS: [u64; 6] = [2, 4, 8, 16, 30, 30];
/// More than the rebuilding of a network writes.
const ENTRIES_OF_A_REPAIR: usize = 200;
const REPAIRED_WITHIN: Duration = Duration::from_secs(3600);

#[derive(Args)]
#[command(after_help = "\
The exit code is 2 if differences remain. Without RESOURCE, those with DriftPolicy Ignore are left out.

Examples:
  trueup drift
  trueup drift data/Etl --repair
  trueup drift data/Etl --repair --disruptive    Shrink a core that was grown by hand
  trueup drift --estate estate.yaml")]
pub struct Arguments {
    /// stack/LogicalId or a cloud id; without it, every resource
    resource: Option<String>,
    /// Repair what differs, whatever DriftPolicy says, and wait for it. It destroys nothing
    #[arg(long)]
    repair: bool,
    /// Also make the changes that shrink, restart or delete something, and retry a failed removal
    #[arg(long, requires_all = ["repair", "resource"], conflicts_with = "estate")]
    disruptive: bool,
    #[command(flatten)]
    many: EstateOptions,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Look,
    /// Spares the quota when there are hundreds.
    RepairIfDrifted,
    /// Takes a real step even if nothing differs, which brings status up to date.
    Repair(Command),
}

#[derive(Serialize)]
pub struct Report {
    pub resources: Vec<Checked>,
}

#[derive(Serialize)]
pub struct Checked {
    resource: String,
    /// What still differs.
    pub drift: Vec<Drift>,
    pub repaired: Vec<Difference>,
    /// What is wrong with it, other than a field.
    trouble: Option<String>,
    /// Why it could not be checked or repaired.
    error: Option<String>,
}

pub async fn run(arguments: Arguments, global: &Global) -> anyhow::Result<Exit> {
    if let Some(estate) = arguments.many.read(global, CLOUD_READ_WITHIN)? {
        return estate::run(estate, &arguments, global).await;
    }
    let installation = Installation::connect(global).await?;
    let repair = if arguments.disruptive { Command::RepairDisruptively } else { Command::Repair };
    let report =
        check(&installation, arguments.resource.as_deref(), arguments.repair.then_some(repair)).await?;
    output::report(&report, global.json)?;
    Ok(report.exit())
}

pub async fn check(
    installation: &Installation,
    resource: Option<&str>,
    repair: Option<Command>,
) -> anyhow::Result<Report> {
    check_showing(&output::spinner("Checking"), installation, resource, repair).await
}

async fn check_showing(
    spinner: &ProgressBar,
    installation: &Installation,
    resource: Option<&str>,
    repair: Option<Command>,
) -> anyhow::Result<Report> {
    let mut keys: Vec<ResourceKey> = match resource {
        Some(name) => vec![installation.managed(name).await?.key],
        None => {
            installation.operator.resources().await?.into_iter().filter(is_watched).map(|it| it.key).collect()
        }
    };
    keys.sort_by_cached_key(ResourceKey::to_string);
    let mode = match (repair, resource) {
        (None, _) => Mode::Look,
        (Some(_), None) => Mode::RepairIfDrifted,
        (Some(command), Some(_)) => Mode::Repair(command),
    };
    let mut checks = stream::iter(&keys).map(|key| check_one(installation, key, mode)).buffered(AT_ONCE);
    let mut resources = Vec::new();
    for key in &keys {
        let verb = if repair.is_some() { "Checking and repairing" } else { "Checking" };
        spinner.set_message(output::clean(format_args!(
            "{verb} {key} ({} of {})",
            resources.len() + 1,
            keys.len()
        )));
        resources.extend(checks.next().await);
    }
    Ok(Report { resources })
}

/// What differs during a deploy is not drift.
fn is_watched(resource: &Resource) -> bool {
    let policy = resource.record.active().map(|it| it.declaration.policies.drift_policy);
    resource.record.pending.is_none() && policy.is_some_and(|policy| policy != DriftPolicy::Ignore)
}

async fn check_one(installation: &Installation, key: &ResourceKey, mode: Mode) -> Checked {
    let mut checked = Checked {
        resource: key.to_string(),
        drift: Vec::new(),
        repaired: Vec::new(),
        trouble: None,
        error: None,
    };
    let work = async {
        if let Mode::Repair(command) = mode {
            return repair(installation, key, command, &mut checked).await;
        }
        checked.take(inspect(installation, key).await?);
        if mode == Mode::RepairIfDrifted && checked.exit() != Exit::Fine {
            repair(installation, key, Command::Repair, &mut checked).await?;
        }
        Ok(())
    };
    if let Err(error) = work.await {
        checked.error = Some(format!("{error:#}"));
    }
    checked
}

/// The step's own look is the check. The resource is read again only to say what is left.
async fn repair(
    installation: &Installation,
    key: &ResourceKey,
    command: Command,
    checked: &mut Checked,
) -> anyhow::Result<()> {
    let began = installation.command(key, command).await?;
    let settled = installation.watch(key, REPAIRED_WITHIN, has_settled).await?;
    let record = settled.context("the repair goes on; follow it with `trueup status --watch`")?.record;
    let status = &record.status;
    (checked.drift, checked.trouble) = (Vec::new(), None);
    let is_short = status.capacity.iter().any(|it| it.shortfall.is_some());
    if record.is_managed() && (status.health != Health::Ready || status.has_work_left() || is_short) {
        checked.take(inspect(installation, key).await?);
    }
    checked.error = (status.health == Health::Failed).then(|| status.detail.clone());

    let history = installation.operator.history(&key.to_string(), ENTRIES_OF_A_REPAIR).await?;
    let since =
        history.iter().chain(&record.outbox).filter(|it| it.at >= began.at && it.number > began.number);
    let is_repair = |it: &&HistoryEntry| {
        it.what == EventKind::DriftCorrected || (it.what == EventKind::Changed && it.message == SCALING)
    };
    for difference in since.filter(is_repair).flat_map(|entry| &entry.differences) {
        let mut listed = checked.drift.iter().map(|left| &left.difference).chain(&checked.repaired);
        if listed.all(|it| it.field != difference.field) {
            checked.repaired.push(difference.clone());
        }
    }
    Ok(())
}

fn has_settled(resource: &Resource) -> bool {
    let record = &resource.record;
    let is_busy = record.active().is_some_and(|it| it.task().is_some() || it.timing.waiting_since.is_some());
    let is_removing = |it: &Incarnation| it.is_removing() && it.leftover.why.is_none() && !it.is_draining();
    if record.incarnations.iter().any(is_removing) {
        return false;
    }
    // A resize that is short of capacity may never finish.
    let is_stuck =
        record.status.capacity.iter().any(|it| it.shortfall.is_some() && it.requested == it.target);
    !is_busy || is_stuck || record.status.health == Health::Failed
}

/// Checking a whole installation at once runs into the account's quota, and waits for it.
async fn inspect(installation: &Installation, key: &ResourceKey) -> anyhow::Result<Inspection> {
    let is_throttled = |error: &anyhow::Error| {
        ["Throttl", "TooManyRequests", "RequestLimitExceeded"]
            .iter()
            .any(|code| error.to_string().contains(code))
    };
    for seconds in THROTTLED_PAUSES_SECONDS {
        match installation.inspect(key).await {
            Err(error) if is_throttled(&error) => tokio::time::sleep(Duration::from_secs(seconds)).await,
            settled => return settled,
        }
    }
    installation.inspect(key).await
}

impl Checked {
    fn take(&mut self, inspection: Inspection) {
        self.drift = inspection.drift;
        self.trouble = match inspection.condition {
            Condition::Degraded(why) | Condition::Failed(why) | Condition::Missing(why) => Some(why),
            _ => {
                inspection.capacity.into_iter().find_map(|it| Some(format!("{}: {}", it.name, it.shortfall?)))
            }
        };
    }

    fn exit(&self) -> Exit {
        match (&self.error, &self.trouble) {
            (Some(_), _) => Exit::Failed,
            (None, None) if self.drift.is_empty() => Exit::Fine,
            _ => Exit::Differences,
        }
    }
}

impl Report {
    pub fn exit(&self) -> Exit {
        self.resources.iter().map(Checked::exit).max().unwrap_or(Exit::Fine)
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for checked in self.resources.iter().filter(|it| it.exit() != Exit::Fine || !it.repaired.is_empty()) {
            writeln!(f, "{}", Tone::Strong.paint(&checked.resource))?;
            for difference in &checked.repaired {
                writeln!(f, "  {} {}", Tone::Good.paint("repaired"), output::clean(difference))?;
            }
            for (tone, remark) in [(Tone::Bad, &checked.error), (Tone::Notice, &checked.trouble)] {
                remark.iter().try_for_each(|remark| writeln!(f, "{}", Table::paragraph(tone, remark, 2)))?;
            }
            if !checked.drift.is_empty() {
                writeln!(f, "{}", drift_table(&checked.drift))?;
            }
        }
        write_summary(f, &Vec::from_iter(&self.resources), "")
    }
}

fn write_summary(f: &mut fmt::Formatter<'_>, resources: &[&Checked], scope: &str) -> fmt::Result {
    let count = |exit| resources.iter().filter(|it| it.exit() == exit).count();
    write!(f, "Checked {}{scope}: ", counted(resources.len(), "resource"))?;
    match (count(Exit::Differences), count(Exit::Failed)) {
        (0, 0) => write!(f, "no drift."),
        (drifted, 0) => write!(f, "{drifted} not as declared."),
        (drifted, failed) => write!(f, "{drifted} not as declared, {failed} with errors."),
    }
}
