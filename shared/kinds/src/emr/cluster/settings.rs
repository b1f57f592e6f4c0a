//! The switches and policies that change in place.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trueup_contract::{Change, Difference, Impact, READ_LAG, Subject};

use crate::emr::leaves::Leaves;
use crate::emr::scaling::slot::MINIMUM_FIELD;
use crate::emr::{Action, Call, FleetEdit, Note, Setting, is_default, items};

pub const MANAGED_SCALING: &str = "ManagedScalingPolicy";
pub const AUTO_TERMINATION: &str = "AutoTerminationPolicy";
pub const PROTECTION: &str = "Instances.TerminationProtected";

/// Stands for the digest when EMR was given one of several values. It matches none, so any counts as an edit.
const UNCERTAIN: &str = "?";

/// The settings that we have had a say in, by field. Only those are undone when no longer declared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings(BTreeMap<String, Held>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Held {
    /// Of the value that EMR is known to have been given. It covers what EMR does not read back.
    #[serde(skip_serializing_if = "is_default")]
    digest: String,
    /// Of a value that a read showed to be lacking. Once it shows, its write has arrived, reply or not.
    #[serde(skip_serializing_if = "is_default")]
    awaited: String,
    #[serde(skip_serializing_if = "is_default")]
    written_at: Option<Timestamp>,
    /// When it was first seen neither declared nor set. A read can lag, so it takes two to forget it.
    #[serde(skip_serializing_if = "is_default")]
    gone_since: Option<Timestamp>,
}

/// One setting, as declared and as read. Either may be null.
pub struct Entry<'a> {
    pub field: String,
    pub declared: &'a Value,
    pub live: &'a Value,
    pub means: Means,
    /// Whether it has to wait for a rival policy to be taken off.
    pub is_held: bool,
}

pub enum Means {
    Set(Setting),
    /// A property of a fleet, and the call that would change nothing else.
    Fleet(&'static str, FleetEdit),
}

impl<'a> Entry<'a> {
    pub fn new(field: impl Into<String>, declared: &'a Value, live: &'a Value, means: Means) -> Self {
        Self { field: field.into(), declared, live, means, is_held: false }
    }

    fn is_policy(&self) -> bool {
        matches!(
            self.means,
            Means::Set(Setting::AutoTermination | Setting::ManagedScaling | Setting::AutoScaling { .. })
        )
    }

    /// What it goes back to when it is no longer declared, if it can.
    fn unset(&self) -> Option<Value> {
        match self.means {
            _ if self.is_policy() => Some(Value::Null),
            Means::Set(Setting::StepConcurrency) => Some(json!(1)),
            Means::Set(Setting::TerminationProtection) => Some(json!(false)),
            Means::Set(Setting::VisibleToAllUsers) => Some(json!(true)),
            _ => None,
        }
    }

    /// The differences from a value that EMR is known to have been given.
    fn drift(&self, declared: &Leaves, live: &Leaves) -> Vec<Difference> {
        match self.means {
            // EMR accepts false and reads back true.
            Means::Set(Setting::VisibleToAllUsers) if self.declared == false => Vec::new(),
            Means::Set(Setting::AutoTermination | Setting::ManagedScaling) => declared.unmet_by(live),
            // EMR takes back a reconfiguration that fails, and with it any property that was new.
            Means::Fleet(..) => {
                let mut drift = declared.contradicted_by(live);
                let lost = declared.unmet_by(live).into_iter().filter(is_reconfiguration);
                drift.extend(lost.filter(|lost| !drift.contains(lost)).collect::<Vec<_>>());
                drift
            }
            Means::Set(_) => declared.contradicted_by(live),
        }
    }

    fn impact(&self, value: &Value, differences: &[Difference]) -> Impact {
        let is_disruptive = match self.means {
            Means::Set(Setting::TerminationProtection | Setting::KeepAlive) => *value == false,
            // EMR restarts applications to reconfigure them, and the call resends every type's configurations.
            Means::Fleet(..) => {
                differences.iter().any(is_reconfiguration)
                    || items(value).iter().any(|instance_type| !instance_type["Configurations"].is_null())
            }
            Means::Set(_) => false,
        };
        if is_disruptive { Impact::Disruptive } else { Impact::Harmless }
    }

    fn change(self, cluster_id: &str, value: Value, differences: Vec<Difference>) -> Option<Change<Action>> {
        let impact = self.impact(&value, &differences);
        let difference = differences.into_iter().next()?;
        let note = Note::Wrote { digest: leaves(&self.field, &value).digest(), field: self.field };
        let call = match self.means {
            Means::Set(setting) => Call::Set(setting, value),
            Means::Fleet(property, mut edit) => {
                edit.settings.insert(property.to_owned(), value);
                Call::ModifyFleet(edit)
            }
        };
        let action = Action::new(cluster_id, call).noting(note);
        Some(match impact {
            _ if self.is_held => difference.later(impact),
            Impact::Harmless => difference.harmless(action),
            _ => difference.disruptive(action),
        })
    }
}

fn is_reconfiguration(difference: &Difference) -> bool {
    difference.field.contains(".Configurations")
}

/// The policy's minimum is scaling's to set, whether or not anything steers it.
fn leaves(field: &str, value: &Value) -> Leaves {
    Leaves::of(field, value).without(MINIMUM_FIELD)
}

/// The cluster-wide settings. `managed_scaling` is the declared policy with the wanted minimum.
pub fn of_cluster<'a>(
    declared: &'a Value,
    live: &'a Value,
    (managed_scaling, live_managed_scaling): (&'a Value, &'a Value),
    live_auto_termination: &'a Value,
) -> Vec<Entry<'a>> {
    let switch = |field: &str, setting| {
        let at = |properties: &'a Value| field.split('.').fold(properties, |value, name| &value[name]);
        Entry::new(field, at(declared), at(live), Means::Set(setting))
    };
    vec![
        switch("StepConcurrencyLevel", Setting::StepConcurrency),
        switch("VisibleToAllUsers", Setting::VisibleToAllUsers),
        switch(PROTECTION, Setting::TerminationProtection),
        switch("Instances.KeepJobFlowAliveWhenNoSteps", Setting::KeepAlive),
        switch("Instances.UnhealthyNodeReplacement", Setting::UnhealthyNodeReplacement),
        Entry { live: live_auto_termination, ..switch(AUTO_TERMINATION, Setting::AutoTermination) },
        Entry::new(
            MANAGED_SCALING,
            managed_scaling,
            live_managed_scaling,
            Means::Set(Setting::ManagedScaling),
        ),
    ]
}

impl Settings {
    pub fn holds(&self, field: &str) -> bool {
        self.0.contains_key(field)
    }

    pub fn was_just_written(&self, field: &str, now: Timestamp) -> bool {
        self.0.get(field).and_then(|held| held.written_at).is_some_and(|at| now.duration_since(at) < READ_LAG)
    }

    pub fn wrote(&mut self, field: String, digest: String, now: Timestamp) {
        self.0.insert(field, Held { digest, written_at: Some(now), ..Held::default() });
    }

    /// Notes a value that goes out with the call that creates its cluster or pool.
    /// An earlier such call whose outcome is unknown may yet win, and with another value.
    pub fn launch_with(&mut self, field: &str, declared: &Value, subject: &Subject<'_>) {
        let earlier = self.0.get(field).map(|held| held.digest.clone());
        self.hold(field, declared);
        if subject.search_since.is_some()
            && let Some(held) = self.0.get_mut(field)
            && earlier.as_ref() != Some(&held.digest)
        {
            held.digest = UNCERTAIN.to_owned();
        }
    }

    /// Notes a value that EMR has from us.
    pub fn hold(&mut self, field: &str, value: &Value) {
        if !value.is_null() {
            self.0
                .insert(field.to_owned(), Held { digest: leaves(field, value).digest(), ..Held::default() });
        }
    }

    pub fn plan(&mut self, entry: Entry<'_>, cluster_id: &str, now: Timestamp) -> Option<Change<Action>> {
        let (value, differences) = if entry.declared.is_null() {
            self.plan_unsetting(&entry, now)?
        } else {
            (entry.declared.clone(), self.differences(&entry))
        };
        entry.change(cluster_id, value, differences)
    }

    fn differences(&mut self, entry: &Entry<'_>) -> Vec<Difference> {
        let (declared, live) = (leaves(&entry.field, entry.declared), leaves(&entry.field, entry.live));
        let digest = declared.digest();
        let held = self.0.entry(entry.field.clone()).or_default();
        held.gone_since = None;
        if entry.live.is_null() && entry.is_policy() {
            held.awaited = digest;
            return vec![Difference::new(&entry.field, "absent", "as declared")];
        }
        if held.digest == digest {
            return entry.drift(&declared, &live);
        }
        let mut differences = declared.unmet_by(&live);
        if !differences.is_empty() {
            held.awaited = digest;
            return differences;
        }
        // An edit may only have taken a value away, or changed one that EMR does not show.
        if held.awaited != digest && !held.digest.is_empty() {
            differences = declared.exceeded_by(&live);
            if !declared.is_legible(&live) {
                differences.push(Difference::new(&entry.field, "as last set", "as declared"));
            }
        }
        if differences.is_empty() {
            (held.digest, held.awaited) = (digest, String::new());
        }
        differences
    }

    fn plan_unsetting(&mut self, entry: &Entry<'_>, now: Timestamp) -> Option<(Value, Vec<Difference>)> {
        let held = self.0.get_mut(&entry.field)?;
        if let Some(unset) = entry.unset().filter(|unset| entry.live != unset && !entry.live.is_null()) {
            let difference = match unset {
                Value::Null => Difference::new(&entry.field, "present", "absent"),
                _ => Difference::new(&entry.field, entry.live, &unset),
            };
            return Some((unset, vec![difference]));
        }
        if now.duration_since(*held.gone_since.get_or_insert(now)) >= READ_LAG {
            self.0.remove(&entry.field);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIELD: &str = "InstanceTypeConfigs";

    fn instance_types(weight: u32, properties: Value) -> Value {
        let site = json!([{"Classification": "yarn-site", "ConfigurationProperties": properties}]);
        let configurations = (!properties.is_null()).then_some(site);
        json!([{"InstanceType": "m5.xlarge", "WeightedCapacity": weight, "Configurations": configurations}])
    }

    /// What a check makes of a fleet that was launched as declared.
    fn check(declared: Value, live: Value) -> Option<(String, Impact)> {
        let mut settings = Settings::default();
        settings.hold(FIELD, &declared);
        let entry = Entry::new(FIELD, &declared, &live, Means::Fleet(FIELD, FleetEdit::default()));
        let change = settings.plan(entry, "j-1", Timestamp::UNIX_EPOCH)?;
        Some((change.difference.field.rsplit('.').next()?.to_owned(), change.impact))
    }

    #[test]
    fn a_repair_that_would_resend_configurations_is_disruptive() {
        for (properties, impact) in [(Value::Null, Impact::Harmless), (json!({"a": "1"}), Impact::Disruptive)]
        {
            let found = check(instance_types(1, properties.clone()), instance_types(2, properties));
            assert_eq!(found, Some(("WeightedCapacity".to_owned(), impact)));
        }
    }

    #[test]
    fn a_property_that_emr_took_back_is_drift_unless_it_was_empty() {
        let lacking = |value: &str| {
            check(instance_types(1, json!({"a": "1", "b": value})), instance_types(1, json!({"a": "1"})))
        };
        assert_eq!(lacking("2"), Some(("b".to_owned(), Impact::Disruptive)));
        assert_eq!(lacking(""), None);
    }
}
