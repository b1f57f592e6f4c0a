//! What to ask CloudWatch for, and what it answers.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// How often EMR samples its metrics.
pub const SAMPLE_INTERVAL: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MetricQuery {
    pub namespace: String,
    pub name: String,
    pub dimensions: BTreeMap<String, String>,
    /// Such as `Average` or `p95`, over the values of one minute.
    pub statistic: String,
}

impl MetricQuery {
    /// One of the metrics that EMR publishes every five minutes.
    pub fn of_cluster(cluster_id: &str, name: &str) -> Self {
        Self {
            namespace: "AWS/ElasticMapReduce".into(),
            name: name.into(),
            dimensions: [("JobFlowId".into(), cluster_id.into())].into(),
            statistic: "Average".into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The start of the minute in which it was taken.
    pub at: Timestamp,
    pub value: f64,
}
