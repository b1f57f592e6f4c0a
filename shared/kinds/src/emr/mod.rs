//! EMR on EC2: Custom::EmrCluster, and Custom::EmrCapacity for clusters that something else made.
//!
//! A cluster has some two hundred properties, and trueup reasons about a dozen. The rest travel as
//! JSON in the declaration's own vocabulary, into which the driver also translates what EMR
//! reports, so that one comparison and one import serve them all.

mod action;
mod alarms;
pub mod capacity;
mod census;
pub mod cluster;
mod configurations;
mod diff;
mod listening;
mod live;
mod managed_scaling;
mod metrics;
mod passwords;
mod patch;
mod pointer;
mod pool;
mod pool_properties;
mod reading;
mod reads;
mod reconfiguration;
mod recurrence;
mod restarts;
mod route;
mod scaling;
mod stamp;
mod state;
#[cfg(test)]
mod tests;
mod values;
mod watch;
mod work;

use trueup_contract::erased::AnyKind;

pub use action::{Action, Call, FleetEdit, GroupResize, Receipt, Resize, Setting};
pub use alarms::{StaleAlarms, Threshold};
pub use capacity::EmrCapacity;
pub use census::Alive;
pub use cluster::EmrCluster;
pub use live::{Hdfs, LiveCluster, LivePool, Observed, Versions};
pub use metrics::{MetricQuery, SAMPLE_INTERVAL, Sample};
pub use passwords::{Password, passwords};
pub use patch::Patch;
pub use pointer::{Pointer, RECORD_TTL};
pub use pool::{Form, Role, Units};
pub use pool_properties::PoolProperties;
pub use reads::{LIST_CLUSTERS, Need, QUOTAS, Reads};
pub use route::route;
pub use scaling::track::Gauge;
pub use stamp::Stamp;
pub use state::{ClusterState, PoolState};
pub use work::{Activity, METRICS_KEPT_FOR, Quiet, Step, Work};

pub(crate) fn kinds() -> Vec<AnyKind> {
    vec![AnyKind::of::<EmrCluster>(), AnyKind::of::<EmrCapacity>()]
}
