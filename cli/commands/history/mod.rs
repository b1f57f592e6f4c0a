//! `trueup history`

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use clap::Args;
use jiff::Timestamp;
use serde::Serialize;
use trueup_contract::Difference;
use trueup_core::history::{EventKind, HistoryEntry, REPLACING};

use crate::installation::Installation;
use crate::output::{self, Table, Tone, chart};
use crate::{Exit, Global};

#[derive(Args)]
#[command(after_help = "\
Entries are kept for 90 days. Times are UTC.

Examples:
  trueup history data/Etl
  trueup history j-2AXXXXXXGAPLF --limit 500 --json")]
pub struct Arguments {
    /// stack/LogicalId or a cloud id
    resource: String,
    /// How many of the newest entries to show
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..))]
    limit: u16,
}

#[derive(Serialize)]
struct History {
    resource: String,
    /// Oldest first.
    entries: Vec<HistoryEntry>,
    /// Where the charts end: now, unless the resource has gone.
    #[serde(skip)]
    until: Timestamp,
}

pub async fn run(arguments: Arguments, global: &Global) -> anyhow::Result<Exit> {
    let installation = Installation::connect(global).await?;
    let history = output::during("Reading the history", read(&installation, &arguments)).await?;
    output::report(&history, global.json)?;
    Ok(Exit::Fine)
}

async fn read(installation: &Installation, arguments: &Arguments) -> anyhow::Result<History> {
    // History outlasts the record of a deleted resource.
    let found = installation.lookup(&arguments.resource).await?;
    let resource = found.as_ref().map_or_else(|| arguments.resource.clone(), |found| found.key.to_string());
    let entries = installation.operator.history(&resource, arguments.limit.into()).await?;
    if found.is_none() && entries.is_empty() {
        return Err(installation.no_such_resource(&resource).await);
    }
    let is_gone = found.is_none_or(|found| !found.record.is_managed());
    let until = entries.last().filter(|_| is_gone).map_or_else(Timestamp::now, |last| last.at);
    Ok(History { resource, entries, until })
}

fn label(what: EventKind) -> (Tone, &'static str) {
    match what {
        EventKind::Requested => (Tone::Strong, "Deploy"),
        EventKind::Commanded => (Tone::Strong, "Command"),
        EventKind::Changed => (Tone::Plain, "Changed"),
        EventKind::ScaleRequestAccepted => (Tone::Strong, "Scale request"),
        EventKind::ScaleRequestRejected => (Tone::Bad, "Request rejected"),
        EventKind::ResourceReady => (Tone::Good, "Ready"),
        EventKind::ResourceFailed => (Tone::Bad, "Failed"),
        EventKind::ResourceDeleted => (Tone::Plain, "Ended"),
        EventKind::DriftDetected => (Tone::Notice, "Drift detected"),
        EventKind::OutsideCall => (Tone::Notice, "Outside call"),
        EventKind::DriftExplained => (Tone::Notice, "Drift explained"),
        EventKind::DriftCorrected => (Tone::Good, "Drift corrected"),
        EventKind::OutputsChanged => (Tone::Notice, "Outputs changed"),
        EventKind::TargetSet => (Tone::Plain, "Target set"),
        EventKind::DrainStarted => (Tone::Plain, "Drain started"),
        EventKind::DrainFinished => (Tone::Good, "Drain finished"),
        EventKind::AddressChanged => (Tone::Plain, "Address changed"),
        EventKind::CapacityReached => (Tone::Good, "Capacity reached"),
        EventKind::HoldGranted => (Tone::Plain, "Hold granted"),
        EventKind::HoldClamped => (Tone::Notice, "Hold clamped"),
        EventKind::HoldOverruled => (Tone::Notice, "Hold overruled"),
        EventKind::HoldReached => (Tone::Good, "Hold reached"),
        EventKind::HoldEnded => (Tone::Plain, "Hold ended"),
    }
}

fn detail(entry: &HistoryEntry) -> String {
    let calls: Vec<String> = entry.calls.iter().map(ToString::to_string).collect();
    match entry.what {
        EventKind::DriftDetected | EventKind::DriftExplained if !calls.is_empty() => {
            format!("{}, after {}", substance(entry), calls.join(" and "))
        }
        _ => substance(entry),
    }
}

fn substance(entry: &HistoryEntry) -> String {
    let differences: Vec<String> = entry.differences.iter().map(Difference::to_string).collect();
    match entry.what {
        EventKind::ResourceDeleted if let Some(id) = &entry.cloud_id => format!("{id} {}", entry.message),
        EventKind::Changed
            if let Some(id) = entry.cloud_id.as_ref().filter(|_| entry.message == REPLACING) =>
        {
            format!("replacing {id}: {}", differences.join("; "))
        }
        _ if differences.is_empty() => entry.message.clone(),
        EventKind::DriftDetected => {
            let found = |it: &Difference| format!("{} is {}, declared {}", it.field, it.live, it.declared);
            entry.differences.iter().map(found).collect::<Vec<_>>().join("; ")
        }
        EventKind::DriftCorrected => differences.join("; "),
        _ => format!("{}: {}", entry.message, differences.join("; ")),
    }
}

impl Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(&["TIME (UTC)", "WHAT", "DETAIL"]);
        let mut targets: BTreeMap<&str, Vec<(Timestamp, u32)>> = BTreeMap::new();
        for entry in &self.entries {
            let (tone, what) = label(entry.what);
            table.row([
                (Tone::Faint, &entry.at.strftime("%F %T")),
                (tone, &what),
                (Tone::Plain, &detail(entry)),
            ]);
            if let Some(capacity) = &entry.capacity {
                targets.entry(&capacity.name).or_default().push((entry.at, capacity.target));
            }
        }
        write!(f, "{table}")?;
        let width = output::width().unwrap_or(80).min(100);
        targets.retain(|_, points| points.windows(2).any(|pair| pair[0].1 != pair[1].1));
        for (name, points) in targets {
            let title = Tone::Strong.paint(format_args!("Target of {name}"));
            write!(f, "\n\n{title}\n{}", chart::draw(&points, self.until, width.into()))?;
        }
        Ok(())
    }
}
