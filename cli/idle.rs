//! How long clusters have had no work, by EMR's metrics.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use trueup_contract::{CloudError, Reading};
use trueup_drivers::Metrics;
use trueup_engine::operator::Resource;
use trueup_kinds::emr::{MetricQuery, SAMPLE_INTERVAL, Sample};

use crate::installation::Installation;
use crate::output::{self, age};

/// The second is read only for clusters that were idle all through the first.
const LOOKS_BACK: [SignedDuration; 2] = [SignedDuration::from_hours(6), SignedDuration::from_hours(14 * 24)];
/// Samples come late. A longer gap may hide work.
const LONGEST_GAP: SignedDuration = SignedDuration::from_mins(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Activity {
    Busy,
    Idle { since: Timestamp },
    Unknown,
}

impl Activity {
    /// How long it has been idle, for a table.
    pub fn in_words(self, now: Timestamp) -> String {
        match self {
            Self::Busy => "busy".into(),
            Self::Idle { since } => age(now.duration_since(since)),
            Self::Unknown => "unknown".into(),
        }
    }

    /// `samples` are of `IsIdle`, oldest first.
    fn of(samples: &[Sample], now: Timestamp) -> Self {
        let (mut activity, mut next) = (Self::Unknown, now);
        for sample in samples.iter().rev() {
            match (next.duration_since(sample.at) <= LONGEST_GAP, sample.value >= 1.0) {
                (true, true) => (activity, next) = (Self::Idle { since: sample.at }, sample.at),
                (true, false) if activity == Self::Unknown => return Self::Busy,
                _ => break,
            }
        }
        activity
    }
}

/// The living cluster that a resource stands for, as its last check saw it.
#[derive(Clone)]
pub struct Cluster {
    pub reading: Reading,
    /// A step need not be a YARN application, and so may show in no metric.
    runs_steps: bool,
}

impl Cluster {
    pub fn of(resource: &Resource) -> Option<Self> {
        let latest = &resource.record.latest()?.resource;
        let reading = resource.record.meter.reading(latest.cloud_id.as_ref()?)?.clone();
        Some(Self {
            reading,
            runs_steps: latest.attributes.get("State").is_some_and(|state| state == "RUNNING"),
        })
    }
}

/// What the metrics last said, by cluster id.
#[derive(Default)]
pub struct Activities {
    read_at: Option<Timestamp>,
    by_metrics: BTreeMap<String, Activity>,
}

impl Activities {
    /// Reads are billed, so a watch makes them no more often than samples come. Trouble in CloudWatch
    /// gives only a warning, since the rest of a report stands.
    pub async fn refresh(&mut self, installation: &Installation, clusters: &[Cluster]) {
        let now = Timestamp::now();
        if clusters.is_empty() || self.read_at.is_some_and(|at| now < at + SAMPLE_INTERVAL) {
            return;
        }
        *self = Self { read_at: Some(now), by_metrics: BTreeMap::new() };
        let metrics = Metrics::new(&installation.account.cloud(installation.bounds.clone()));
        if let Err(error) = self.read(&metrics, clusters, now).await {
            let (account, region) = (installation.account_id(), installation.account.region());
            output::note(format_args!("warning: idle times in {account}, {region} are unknown: {error}"));
        }
    }

    async fn read(
        &mut self,
        metrics: &Metrics,
        clusters: &[Cluster],
        now: Timestamp,
    ) -> Result<(), CloudError> {
        let mut ids: Vec<&str> = clusters.iter().map(|cluster| &*cluster.reading.cloud_id).collect();
        for since in LOOKS_BACK.map(|look_back| now - look_back) {
            let queries: Vec<_> = ids.iter().map(|id| MetricQuery::of_cluster(id, "IsIdle")).collect();
            for (id, samples) in ids.iter().zip(metrics.read(&queries, since).await?) {
                self.by_metrics.insert((*id).to_owned(), Activity::of(&samples, now));
            }
            let was_idle_throughout = |activity: Option<&Activity>| matches!(activity, Some(&Activity::Idle { since: idle }) if idle <= since + LONGEST_GAP);
            ids.retain(|id| was_idle_throughout(self.by_metrics.get(*id)));
        }
        Ok(())
    }

    pub fn of(&self, cluster: &Cluster) -> Activity {
        match self.by_metrics.get(&cluster.reading.cloud_id) {
            _ if cluster.runs_steps => Activity::Busy,
            Some(Activity::Idle { .. }) if cluster.reading.hides_work => Activity::Unknown,
            activity => activity.copied().unwrap_or(Activity::Unknown),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    #[test]
    fn idleness_reaches_back_to_the_last_work_or_gap_and_stale_samples_prove_nothing() {
        for (samples, expected) in [
            (&[(80, 1.0), (85, 0.0), (90, 1.0), (95, 1.0)][..], Activity::Idle { since: at(90) }),
            (&[(10, 1.0), (90, 1.0), (95, 1.0)], Activity::Idle { since: at(90) }),
            (&[(90, 1.0), (95, 0.0)], Activity::Busy),
            (&[(60, 1.0), (65, 1.0)], Activity::Unknown),
            (&[], Activity::Unknown),
        ] {
            let samples: Vec<_> =
                samples.iter().map(|&(minute, value)| Sample { at: at(minute), value }).collect();
            assert_eq!(Activity::of(&samples, at(100)), expected);
        }
    }
}
