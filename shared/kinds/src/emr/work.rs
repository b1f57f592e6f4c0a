//! Whether anything runs on a cluster. `WAITING` says only that no step does.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use trueup_contract::READ_LAG;
use trueup_contract::text::shorten;

use super::metrics::{SAMPLE_INTERVAL, Sample};

/// How far back metrics are read. Without a sample in that time, nothing is known.
pub const METRICS_KEPT_FOR: SignedDuration = SignedDuration::from_mins(20);
const STEPS_NAMED: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub id: String,
    pub name: String,
    pub state: String,
    /// Why it failed or was cancelled, in EMR's words.
    pub reason: String,
    /// Whether trueup added it as one of `Rollout.Checks`.
    pub is_check: bool,
}

impl Step {
    pub const UNFINISHED_STATES: [&str; 3] = ["PENDING", "RUNNING", "CANCEL_PENDING"];

    pub fn is_unfinished(&self) -> bool {
        Self::UNFINISHED_STATES.contains(&self.state.as_str())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Work {
    /// The unfinished ones, oldest first.
    pub steps: Vec<Step>,
    /// How many YARN applications ran or waited, oldest first, or why that could not be read.
    pub applications: Result<Vec<Sample>, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Activity {
    Idle,
    Busy(String),
    Unknown { why: String, look_again_at: Option<Timestamp> },
}

/// Since when no step has been seen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quiet(Option<Timestamp>);

impl Quiet {
    /// A cluster is idle once a sample that was taken after its last step shows no application.
    /// `grace` is how long jobs may still be arriving. Without `expects_metrics`, no sample means no YARN.
    pub fn judge(
        &mut self,
        work: &Work,
        expects_metrics: bool,
        grace: SignedDuration,
        now: Timestamp,
    ) -> Activity {
        if !work.steps.is_empty() {
            self.0 = None;
            return Activity::Busy(describe_steps(&work.steps));
        }
        let since = *self.0.get_or_insert(now);
        let unknown = |why: String, samples: &[Sample]| Activity::Unknown {
            why,
            look_again_at: (now < since + METRICS_KEPT_FOR).then(|| next_sample_at(samples, since, now)),
        };
        let samples = match &work.applications {
            Ok(samples) => samples.as_slice(),
            Err(_) if !expects_metrics => &[],
            Err(why) => return unknown(format!("its metrics, which cannot be read ({why})"), &[]),
        };
        let wanted = "a new sample of its metrics, to see that no YARN application runs";
        match samples {
            [.., last] if last.value > 0.0 && last.at >= since => {
                return Activity::Busy(counted(last.value.ceil(), "YARN application"));
            }
            // One job can be a chain of applications, and a single sample can fall between two.
            [.., before, _] if before.value > 0.0 && before.at >= since => {
                return unknown(wanted.to_owned(), samples);
            }
            [.., last] if last.at >= since + grace => {}
            [] if !expects_metrics => {}
            _ => return unknown(wanted.to_owned(), samples),
        }
        let settled_at = since + grace + READ_LAG;
        match now < settled_at {
            true => Activity::Unknown {
                why: "EMR to list any step that was just submitted".to_owned(),
                look_again_at: Some(settled_at),
            },
            false => Activity::Idle,
        }
    }
}

/// Samples come at a steady rate and are published late, so this waits for the next and then polls.
fn next_sample_at(samples: &[Sample], since: Timestamp, now: Timestamp) -> Timestamp {
    let interval = match samples {
        [.., before, last] => last.at.duration_since(before.at).min(SAMPLE_INTERVAL),
        _ => (now.duration_since(since) * 5).min(SAMPLE_INTERVAL),
    };
    let poll_at = now + (interval / 5).max(SignedDuration::from_secs(1));
    samples.last().map_or(poll_at, |last| poll_at.max(last.at + interval))
}

pub fn describe_steps(steps: &[Step]) -> String {
    let name = |step: &Step| format!("{} {}", step.id, shorten(&step.name, 60));
    let names: Vec<_> = steps.iter().take(STEPS_NAMED).map(name).collect();
    let more = if steps.len() > STEPS_NAMED { ", and more" } else { "" };
    format!("{} ({}{more})", counted(steps.len(), "unfinished step"), names.join(", "))
}

fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minute: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute)
    }

    /// For a cluster that has had no step since minute 100.
    fn judge(samples: &[(i64, f64)], expects_metrics: bool, minute: i64) -> Activity {
        let samples =
            samples.iter().map(|(minute, value)| Sample { at: at(*minute), value: *value }).collect();
        let work = Work { steps: Vec::new(), applications: Ok(samples) };
        Quiet(Some(at(100))).judge(&work, expects_metrics, SignedDuration::ZERO, at(minute))
    }

    #[test]
    fn only_a_sample_taken_after_the_last_step_shows_that_a_cluster_is_idle() {
        for (samples, expects_metrics, minute, is_idle) in [
            (&[(93, 0.0), (98, 0.0)][..], true, 102, false),
            (&[(98, 3.0), (103, 0.0)], true, 105, true),
            (&[(103, 1.0), (108, 0.0)], true, 110, false),
            (&[(103, 1.0), (108, 0.0), (113, 0.0)], true, 115, true),
            (&[], true, 5000, false),
            (&[], false, 100, false),
            (&[], false, 101, true),
            (&[(103, 1.0)], false, 105, false),
        ] {
            assert_eq!(
                judge(samples, expects_metrics, minute) == Activity::Idle,
                is_idle,
                "{samples:?} at {minute}"
            );
        }
        assert_eq!(judge(&[(103, 2.0)], true, 105), Activity::Busy("2 YARN applications".to_owned()));
    }

    #[test]
    fn the_next_look_is_when_a_sample_is_due_and_then_every_minute() {
        for (minute, expected) in [(100, Some(103)), (103, Some(104)), (121, None)] {
            let Activity::Unknown { look_again_at, .. } = judge(&[(93, 0.0), (98, 0.0)], true, minute) else {
                panic!()
            };
            assert_eq!(look_again_at, expected.map(at));
        }
    }

    #[test]
    fn a_step_starts_the_quiet_time_again() {
        let step = Step { id: "s-1".into(), name: "load".into(), ..Step::default() };
        let (mut quiet, work) =
            (Quiet(Some(at(0))), Work { steps: vec![step], applications: Ok(Vec::new()) });
        let activity = quiet.judge(&work, true, SignedDuration::ZERO, at(1));
        assert_eq!(
            (activity, quiet),
            (Activity::Busy("1 unfinished step (s-1 load)".to_owned()), Quiet(None))
        );
    }
}
