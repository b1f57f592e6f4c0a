//! Follows a group's or a fleet's reconfiguration to its outcome.
//!
//! EMR accepts one at once, starts it after any resize, and takes it back if one node fails. A group
//! tells which list it last applied. A fleet does not, so its state, reason, events and read-back all count.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trueup_contract::text::{digest, shorten};
use trueup_contract::{READ_LAG, Signal, SignalBody};

use super::diff::FlatProperties;
use super::values::{is_default, items};
use super::{Form, LivePool};

/// EMR does nothing if the nodes already have the values. That is assumed once a fleet has been
/// idle for this long.
const START_LAG: SignedDuration = SignedDuration::from_mins(5);
/// How long an idle group may hold a version that it does not apply.
const GROUP_PATIENCE: SignedDuration = SignedDuration::from_mins(30);
const MAX_MESSAGE_BYTES: usize = 600;

const FAILED: &str = "a reconfiguration has failed";
const FINISHED: &str = "a reconfiguration has finished";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reconfiguration {
    /// Digests: of the declared configurations, and of those that EMR had been given before.
    pub(super) wanted: String,
    pub(super) former: String,
    /// The paths of those earlier ones, which a revert brings back.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) former_paths: Option<String>,
    /// The paths of the declared ones, which no receipt tells of if the reply is lost.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) wanted_paths: Option<String>,
    /// Digests of what the pool showed beforehand.
    shown: String,
    reason: String,
    /// A group's latest version beforehand.
    #[serde(skip_serializing_if = "is_default")]
    version: i64,
    /// Whether reads can tell the new values from the old. Passwords are masked.
    pub(super) is_visible: bool,
    planned_at: Timestamp,
    /// Until then it is only kept in case the reply is lost.
    pub(super) is_sent: bool,
    has_started: bool,
    #[serde(skip_serializing_if = "is_default")]
    idle_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    failure: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It was applied, or never sent.
    Over,
    Underway,
    Failed(String),
}

impl Reconfiguration {
    pub(super) fn planned(pool: &LivePool, now: Timestamp) -> Self {
        Self {
            shown: shown_by(pool),
            reason: digest(&[&pool.reason], 8),
            version: pool.versions.requested,
            planned_at: now,
            ..Self::default()
        }
    }

    /// `blank` takes the passwords out of EMR's words.
    pub(super) fn follow(
        &mut self,
        pool: &LivePool,
        signals: &[Signal],
        blank: impl Fn(&str) -> String,
        now: Timestamp,
    ) -> Progress {
        self.is_sent |= match pool.form {
            Form::Group => pool.versions.requested > self.version,
            Form::Fleet => pool.is_reconfiguring() || shown_by(pool) != self.shown,
        };
        if !self.is_sent {
            return Progress::Over;
        }
        for signal in signals.iter().filter(|signal| signal.at > self.planned_at) {
            let SignalBody::Hint(hint) = &signal.body else { continue };
            let about_it = |outcome: &str| hint.strip_prefix(&format!("{outcome} in {}", pool.id));
            self.has_started |= about_it(FINISHED).is_some();
            if let Some(why) = about_it(FAILED) {
                self.failure.get_or_insert_with(|| blank(why.trim_start_matches(": ")));
            }
        }
        if digest(&[&pool.reason], 8) != self.reason && outcome(&pool.reason) == Some(FAILED) {
            self.failure.get_or_insert_with(|| blank(&pool.reason));
        }
        self.has_started |= pool.is_reconfiguring() || self.failure.is_some();
        match pool.form {
            Form::Group => self.judge_group(pool, blank, now),
            Form::Fleet => self.judge_fleet(pool, blank, now),
        }
    }

    /// Neither RUNNING nor equal versions prove success, since a revert ends in both.
    fn judge_group(&mut self, group: &LivePool, blank: impl Fn(&str) -> String, now: Timestamp) -> Progress {
        let (requested, applied) = (group.versions.requested, group.versions.applied);
        let failed = |why: &str| {
            Progress::Failed(
                self.failure.clone().unwrap_or_else(|| blank(&format!("{why} {}", group.describe()))),
            )
        };
        if applied > self.version && applied >= requested {
            let is_reverted = match self.is_visible {
                true => shown_by(group) == self.shown,
                false => applied > self.version + 1,
            };
            return if is_reverted { failed("it was reverted, and is") } else { Progress::Over };
        }
        if !group.is_running() && !group.is_suspended() {
            self.idle_since = None;
            return Progress::Underway;
        }
        let idle_for = now.duration_since(*self.idle_since.get_or_insert(now));
        let has_nothing_to_do = requested == self.version || group.running.total() == 0;
        match group.is_suspended() {
            true if self.failure.is_some() || idle_for >= START_LAG => failed("it is"),
            false if has_nothing_to_do && idle_for >= START_LAG => Progress::Over,
            false if idle_for >= GROUP_PATIENCE => failed("it has not applied the request, and is"),
            _ => Progress::Underway,
        }
    }

    fn judge_fleet(&mut self, fleet: &LivePool, blank: impl Fn(&str) -> String, now: Timestamp) -> Progress {
        let is_as_before = shown_by(fleet) == self.shown;
        let is_idle = fleet.is_running() || fleet.is_suspended();
        if fleet.is_reconfiguring() || !(is_idle || self.has_started) {
            self.idle_since = None;
            return Progress::Underway;
        }
        let idle_for = now.duration_since(*self.idle_since.get_or_insert(now));
        let start_lag = if fleet.running.total() > 0 { START_LAG } else { READ_LAG };
        let is_in_doubt = fleet.is_suspended() || (self.is_visible && is_as_before);
        match self.failure.clone() {
            Some(why) => Progress::Failed(why),
            None if !self.has_started && idle_for < start_lag => Progress::Underway,
            None if !is_in_doubt => Progress::Over,
            None if idle_for < READ_LAG => Progress::Underway,
            None => Progress::Failed(blank(&format!("it is {} and shows no change", fleet.describe()))),
        }
    }
}

fn shown_by(pool: &LivePool) -> String {
    configurations_digest(match pool.form {
        Form::Group => pool.configurations(),
        Form::Fleet => pool.properties().instance_type_configs(),
    })
}

/// Of a group's `Configurations`, or of those in a fleet's `InstanceTypeConfigs`. It is empty if there are none.
pub fn configurations_digest(types: &Value) -> String {
    if items(types).iter().any(|item| item["InstanceType"].is_null()) {
        return FlatProperties::of("Configurations", types).digest();
    }
    let configured: Value = (items(types).iter().filter(|it| !it["Configurations"].is_null()))
        .map(|it| json!({"InstanceType": it["InstanceType"], "Configurations": it["Configurations"]}))
        .collect();
    if items(&configured).is_empty() {
        String::new()
    } else {
        FlatProperties::of("InstanceTypeConfigs", &configured).digest()
    }
}

/// The hint for a pool's event that tells how a reconfiguration went. Only its message says so.
pub fn hint(detail: &Value) -> Option<String> {
    let message = detail["message"].as_str()?;
    let mut words = message.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    let named = detail["instanceFleetId"].as_str().or(detail["instanceGroupId"].as_str());
    let id = named.or_else(|| words.find(|word| word.starts_with("if-") || word.starts_with("ig-")))?;
    let outcome = outcome(message)?;
    let why = if outcome == FAILED { format!(": {message}") } else { String::new() };
    Some(shorten(&format!("{outcome} in {id}{why}"), MAX_MESSAGE_BYTES))
}

fn outcome(message: &str) -> Option<&'static str> {
    // The cluster's name comes in brackets, and may hold any word.
    let outside = message.split_once('(').and_then(|(head, rest)| Some((head, rest.split_once(')')?.1)));
    let text =
        outside.map_or_else(|| message.to_owned(), |(head, tail)| format!("{head}{tail}")).to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
    match says(&["reconfigur"]) {
        _ if says(&["revert", "reversion"]) => Some(FAILED),
        true if says(&["fail"]) => Some(FAILED),
        true if says(&["finished", "completed"]) => Some(FINISHED),
        _ => None,
    }
}
