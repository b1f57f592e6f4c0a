//! Alarms that still watch a cluster which this one has replaced. Their stack changes them only at its
//! next update, so until then trueup judges the same metric of this cluster itself.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use trueup_contract::{Cause, Difference, Plan};

use super::metrics::{MetricQuery, SAMPLE_INTERVAL, Sample};

/// Samples are late, and may be fewer than the periods.
const SLACK: SignedDuration = SignedDuration::from_mins(15);

/// An alarm on one metric and a fixed threshold.
#[derive(Clone, Debug)]
pub struct Threshold {
    pub query: MetricQuery,
    pub period_seconds: i32,
    pub periods: i32,
    /// How many of them must breach.
    pub breaches: i32,
    pub comparison: String,
    pub value: f64,
}

impl Threshold {
    /// A whole number of periods, so that the last one ends now.
    pub fn look_back(&self) -> SignedDuration {
        let period = i64::from(self.period_seconds.max(1));
        SignedDuration::from_secs(
            period * (i64::from(self.periods) + (SLACK.as_secs() + period - 1) / period),
        )
    }

    /// Like CloudWatch, it takes the newest datapoints that there are. Missing data never breaches,
    /// whatever the alarm says, or a new cluster would be scaled before its first sample.
    pub fn is_breached(&self, samples: &[Sample]) -> bool {
        let breaches = |sample: &&Sample| match self.comparison.as_str() {
            "GreaterThanThreshold" => sample.value > self.value,
            "GreaterThanOrEqualToThreshold" => sample.value >= self.value,
            "LessThanThreshold" => sample.value < self.value,
            "LessThanOrEqualToThreshold" => sample.value <= self.value,
            _ => false,
        };
        let [periods, needed] =
            [self.periods, self.breaches].map(|count| count.max(1).unsigned_abs() as usize);
        samples.iter().rev().take(periods).filter(breaches).count() >= needed
    }
}

#[derive(Clone, Debug, Default)]
pub struct StaleAlarms {
    /// Whether trueup evaluates any of them itself, in which case no event announces a change.
    pub are_judged: bool,
    /// Those that trueup cannot judge, with the cluster that each watches. They count as off.
    pub stranded: BTreeMap<String, String>,
}

impl StaleAlarms {
    /// `has_had_time` is false while a stack may still be on its way to updating them.
    pub fn plan<M, A>(&self, has_had_time: bool, plan: &mut Plan<M, A>) {
        plan.check_interval = self.are_judged.then_some(SAMPLE_INTERVAL);
        for (name, former) in self.stranded.iter().filter(|_| has_had_time) {
            let difference = Difference::new(format!("Scaling.Alarms[{name}]"), former, "this cluster");
            let why = format!(
                "the alarm {name} watches the former cluster {former}, so it scales nothing. trueup follows a \
                 cluster only for an alarm on one metric; point this one at the new id, or use Track"
            );
            plan.changes.push(difference.reported(why).because(Cause::Housekeeping));
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn enough_of_the_newest_datapoints_must_breach() {
        let query = MetricQuery::of_cluster("j-1", "AppsPending");
        let comparison = "GreaterThanThreshold".into();
        let alarm = Threshold { query, period_seconds: 600, periods: 3, breaches: 2, comparison, value: 1.0 };
        assert_eq!(alarm.look_back(), SignedDuration::from_mins(50));
        for (values, is_breached) in [
            (&[2.0, 0.0, 2.0][..], true),
            (&[2.0, 0.0, 1.0, 2.0], false),
            (&[2.0, 2.0], true),
            (&[2.0], false),
            (&[], false),
        ] {
            let samples: Vec<_> =
                values.iter().map(|&value| Sample { at: Timestamp::UNIX_EPOCH, value }).collect();
            assert_eq!(alarm.is_breached(&samples), is_breached, "{values:?}");
        }
    }
}
