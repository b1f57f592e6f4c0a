//! The switches and policies that change in place, and what EMR has been given of each.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trueup_contract::{Change, Difference, READ_LAG, Signal, Subject};

use super::entry::{self, Entry, Fix, RESIZING, WriteMethod};
use crate::emr::diff::flatten;
use crate::emr::reconfiguration::{Progress, Reconfiguration, configurations_digest};
use crate::emr::stamp::Stamp;
use crate::emr::values::is_default;
use crate::emr::{Action, Form, LivePool, Patch, Receipt, Setting};

pub const MANAGED_SCALING: &str = "ManagedScalingPolicy";
pub const AUTO_TERMINATION: &str = "AutoTerminationPolicy";
pub const PROTECTION: &str = "Instances.TerminationProtected";

/// The settings that we have had a say in, by field. Only those are undone when no longer declared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings(BTreeMap<String, Held>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Held {
    /// Of the value that EMR is known to have been given.
    #[serde(flatten)]
    stamp: Stamp,
    /// Of a value that a read showed to be lacking. Once it shows, its write has arrived, reply or not.
    #[serde(skip_serializing_if = "is_default")]
    awaited: String,
    #[serde(skip_serializing_if = "is_default")]
    written_at: Option<Timestamp>,
    /// When it was first seen neither declared nor set. A read can lag, so it takes two to forget it.
    #[serde(skip_serializing_if = "is_default")]
    gone_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    reconfiguration: Option<Reconfiguration>,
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
        Entry::new(field, at(declared), at(live), WriteMethod::Set(setting))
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
            WriteMethod::Set(Setting::ManagedScaling),
        ),
    ]
}

impl Settings {
    pub fn holds(&self, field: &str) -> bool {
        self.0.contains_key(field)
    }

    pub fn was_just_written(&self, field: &str, now: Timestamp) -> bool {
        self.0.get(field).is_some_and(|held| held.was_just_written(now))
    }

    pub fn is_reconfiguring(&self) -> bool {
        self.0.values().any(|held| held.reconfiguration.is_some())
    }

    pub fn wrote(&mut self, field: String, stamp: Stamp, now: Timestamp) {
        let held = self.0.entry(field).or_default();
        let reconfiguration = held.reconfiguration.take().filter(|it| it.is_sent);
        *held = Held { stamp, written_at: Some(now), reconfiguration, ..Held::default() };
    }

    /// One call brings a receipt for each value that it changes.
    pub fn reconfigured(&mut self, field: String, mut sent: Reconfiguration) {
        let known = &mut self.0.entry(field).or_default().reconfiguration;
        sent.is_visible |= known.as_ref().is_some_and(|known| known.is_sent && known.is_visible);
        sent.is_sent = true;
        *known = Some(sent);
    }

    /// Notes a value that goes out with the call that creates its cluster or pool.
    /// An earlier such call whose outcome is unknown may yet win, and with another value.
    pub fn launch_with(&mut self, field: &str, declared: &Value, subject: &Subject<'_>) {
        let earlier = self.0.get(field).map(|held| held.stamp.clone());
        self.hold(field, declared);
        if subject.search_since.is_some()
            && let Some(held) = self.0.get_mut(field)
            && earlier.as_ref().map(|stamp| &stamp.digest) != Some(&held.stamp.digest)
        {
            held.stamp.doubt(earlier.as_ref().map_or(Some(""), |stamp| stamp.paths.as_deref()));
            if earlier.is_none_or(|stamp| stamp.configurations != held.stamp.configurations) {
                held.stamp.configurations.clear();
            }
        }
    }

    /// Notes a value that EMR has from us.
    pub fn hold(&mut self, field: &str, value: &Value) {
        if !value.is_null() {
            self.0.insert(field.to_owned(), Held { stamp: Stamp::of(field, value), ..Held::default() });
        }
    }

    /// Where nothing is noted of a value, takes EMR to have this one. Null counts as a value here.
    pub fn presume(&mut self, field: &str, value: &Value) {
        let presumed = || Held { stamp: Stamp::of(field, value), ..Held::default() };
        self.0.entry(field.to_owned()).or_insert_with(presumed);
    }

    /// Whether the value at `path`, within `field`, may be one that we sent.
    pub fn has_set(&self, field: &str, path: &str) -> bool {
        self.0.get(field).is_some_and(|held| held.stamp.has_set(&Difference::new(path, "", "")))
    }

    /// Has what is noted of a pool follow it to another field.
    pub fn move_pool(&mut self, from: &str, to: &str) {
        let mut take = |field: &str| {
            let prefix = format!("{field}.");
            let taken = self.0.extract_if(.., |key, _| key.starts_with(&prefix));
            taken.map(|(key, held)| (key.replacen(field, to, 1), held)).collect::<Vec<_>>()
        };
        let moved = take(from);
        take(to);
        self.0.extend(moved);
    }

    /// Says how our last reconfiguration of a pool stands.
    pub fn follow(
        &mut self,
        entry: &Entry<'_>,
        pool: &LivePool,
        signals: &[Signal],
        blank: impl Fn(&str) -> String,
        now: Timestamp,
    ) -> Progress {
        let Some(held) = self.0.get_mut(&entry.field) else { return Progress::Over };
        let Some(mut followed) = held.reconfiguration.take() else { return Progress::Over };
        let was_sent = followed.is_sent;
        let progress = followed.follow(pool, signals, blank, now);
        // The reply was lost. A rollback must still take away the values that the call added.
        if followed.is_sent && !was_sent {
            held.stamp.doubt(followed.wanted_paths.as_deref());
        }
        match progress {
            // The call's reply may have been lost, and no read can confirm a password.
            Progress::Over if followed.is_sent && pool.form == Form::Group => {
                held.stamp.configurations = followed.wanted;
            }
            Progress::Over => {}
            Progress::Underway => held.reconfiguration = Some(followed),
            Progress::Failed(_) => {
                held.stamp.doubt(followed.former_paths.as_deref());
                (held.stamp.configurations, held.awaited) = (followed.former, String::new());
                // The failure of an earlier declaration must not fail this one.
                if followed.wanted != configurations_digest(entry.declared) {
                    return Progress::Over;
                }
            }
        }
        progress
    }

    pub fn plan(&mut self, entry: &Entry<'_>, cluster_id: &str, now: Timestamp) -> Vec<Change<Action>> {
        if !entry.declared.is_null() {
            let held = self.0.entry(entry.field.clone()).or_default();
            held.gone_since = None;
            return held.plan(entry, cluster_id, now);
        }
        let Some(held) = self.0.get_mut(&entry.field) else { return Vec::new() };
        let changes = match entry.unset().filter(|unset| entry.live != unset && !entry.live.is_null()) {
            Some(Value::Null) => put_whole(entry, cluster_id, ("present", "absent"), Value::Null),
            Some(unset) => {
                put_whole(entry, cluster_id, (&entry.live.to_string(), &unset.to_string()), unset.clone())
            }
            None if matches!(entry.method, WriteMethod::Fleet(RESIZING, _) | WriteMethod::Group(_)) => {
                held.plan(entry, cluster_id, now)
            }
            None => Vec::new(),
        };
        if changes.is_empty() && now.duration_since(*held.gone_since.get_or_insert(now)) >= READ_LAG {
            self.0.remove(&entry.field);
        }
        changes
    }
}

impl Held {
    fn was_just_written(&self, now: Timestamp) -> bool {
        self.written_at.is_some_and(|at| now.duration_since(at) < READ_LAG)
    }

    fn plan(&mut self, entry: &Entry<'_>, cluster_id: &str, now: Timestamp) -> Vec<Change<Action>> {
        let stamp = Stamp::of(&entry.field, entry.declared);
        if entry.live.is_null() && entry.is_policy() {
            self.awaited = stamp.digest;
            return put_whole(entry, cluster_id, ("absent", "as declared"), entry.declared.clone());
        }
        let is_given = self.stamp.digest == stamp.digest;
        let mut findings = entry.findings(is_given);
        let is_lacking = findings.iter().any(|finding| !finding.differences.is_empty());
        // An edit may also have taken a value away, or changed one that EMR does not show.
        let may_hide_more =
            !is_given && !self.stamp.digest.is_empty() && (is_lacking || self.awaited != stamp.digest);
        for finding in findings.iter_mut().filter(|_| may_hide_more) {
            finding
                .differences
                .extend(finding.extras.iter().filter(|extra| self.stamp.has_set(extra)).cloned());
        }
        let mut fixes = entry::fixes(&entry.field, &findings);
        let is_confirmable =
            || flatten(&entry.field, entry.declared).is_confirmable(&flatten(&entry.field, entry.live));
        if may_hide_more && self.stamp.configurations != stamp.configurations && !is_confirmable() {
            let difference = Difference::new(&entry.field, "as last set", "as declared");
            fixes.push(Fix { difference, edits: Vec::new(), reconfigures: true });
        }
        // A read may not show our last write yet, so finding nothing proves nothing then.
        if is_given || (fixes.is_empty() && !self.was_just_written(now)) {
            (self.stamp, self.awaited) = (stamp.clone(), String::new());
        } else if is_lacking {
            self.awaited.clone_from(&stamp.digest);
        }
        if fixes.is_empty() {
            return Vec::new();
        }
        let unchanged = match entry.unchanged(&findings) {
            Ok(unchanged) => unchanged,
            Err(why) => return fixes.into_iter().map(|fix| fix.difference.refused(&why)).collect(),
        };
        let change = |fix: Fix| {
            let (field, is_edit) = (entry.field.clone(), entry.is_hidden_edit(&fix));
            let reconfigured = self.reconfiguration_for(entry, &fix, &stamp, now).map(|reconfiguration| {
                Receipt::Reconfigured { field: field.clone(), reconfiguration: Box::new(reconfiguration) }
            });
            let receipts = [Receipt::Wrote { field, stamp: stamp.clone() }].into_iter().chain(reconfigured);
            let patch =
                fix.edits.into_iter().fold(unchanged.clone(), |patch, (place, part)| patch.with(place, part));
            Change { is_edit, ..entry.change(cluster_id, fix.difference, patch, receipts.collect()) }
        };
        fixes.into_iter().map(change).collect()
    }

    fn reconfiguration_for(
        &mut self,
        entry: &Entry<'_>,
        fix: &Fix,
        stamp: &Stamp,
        now: Timestamp,
    ) -> Option<Reconfiguration> {
        let (WriteMethod::Fleet(_, pool) | WriteMethod::Group(pool)) = entry.method else { return None };
        if !fix.reconfigures || entry.is_held {
            return None;
        }
        let mut planned = Reconfiguration::planned(pool, now);
        (planned.wanted, planned.former) = (stamp.configurations.clone(), self.stamp.configurations.clone());
        (planned.former_paths, planned.is_visible) = (self.stamp.paths.clone(), !fix.edits.is_empty());
        planned.wanted_paths.clone_from(&stamp.paths);
        // An edit is recorded now, since it will be sent and its reply may be lost. Drift may never be repaired.
        if planned.wanted != planned.former {
            self.reconfiguration.get_or_insert_with(|| planned.clone());
        }
        Some(planned)
    }
}

fn put_whole(
    entry: &Entry<'_>,
    cluster_id: &str,
    (live, declared): (&str, &str),
    value: Value,
) -> Vec<Change<Action>> {
    let receipt = Receipt::Wrote { field: entry.field.clone(), stamp: Stamp::of(&entry.field, &value) };
    vec![entry.change(
        cluster_id,
        Difference::new(&entry.field, live, declared),
        Patch::whole(value),
        vec![receipt],
    )]
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use trueup_contract::{Impact, Remedy};

    use super::*;
    use crate::emr::Call;

    const FIELD: &str = "InstanceTypeConfigs";

    fn instance_types(weight: u32, properties: Value) -> Value {
        let site = json!([{"Classification": "yarn-site", "ConfigurationProperties": properties}]);
        let configurations = (!properties.is_null()).then_some(site);
        json!([{"InstanceType": "m5.xlarge", "WeightedCapacity": weight, "Configurations": configurations}])
    }

    /// The changes to a fleet that was launched with `given`.
    fn plan(given: &Value, declared: &Value, live: &Value) -> Vec<Change<Action>> {
        let (mut settings, fleet) = (Settings::default(), LivePool::default());
        settings.hold(FIELD, given);
        settings.plan(
            &Entry::new(FIELD, declared, live, WriteMethod::Fleet(FIELD, &fleet)),
            "j-1",
            Timestamp::UNIX_EPOCH,
        )
    }

    /// The instance types that go out if these changes are permitted.
    fn sent(changes: &[Change<Action>]) -> Value {
        let mut actions = changes.iter().map(|change| change.action().unwrap().clone());
        let mut call = actions.next().unwrap();
        assert!(actions.all(|more| call.absorb(more).is_none()));
        let Call::ModifyFleet(edit) = call.call else { panic!("{call:?}") };
        edit.settings[FIELD].value()
    }

    #[test]
    fn a_change_carries_its_own_value_the_declared_passwords_and_the_rest_as_it_is_live() {
        let given = instance_types(1, json!({"a": "1", "b": "1", "gone": "1", "password": "x"}));
        let declared = instance_types(1, json!({"a": "2", "b": "1", "password": "x"}));
        let live = instance_types(
            3,
            json!({"a": "1", "b": "9", "gone": "1", "theirs": "1", "password": "********"}),
        );
        let mut changes = plan(&given, &declared, &live);
        assert_eq!(
            sent(&changes),
            instance_types(1, json!({"a": "2", "b": "1", "theirs": "1", "password": "x"}))
        );

        let drift: Vec<_> = plan(&given, &given, &live).into_iter().map(|change| change.difference).collect();
        changes.retain(|change| !drift.contains(&change.difference));
        assert_eq!(
            sent(&changes),
            instance_types(3, json!({"a": "2", "b": "9", "theirs": "1", "password": "x"}))
        );
    }

    #[test]
    fn a_change_that_would_erase_an_undeclared_password_is_refused() {
        let (given, declared) = (instance_types(1, json!({"a": "1"})), instance_types(2, json!({"a": "1"})));
        let changes = plan(&given, &declared, &instance_types(1, json!({"a": "1", "password": "********"})));
        assert!(matches!(&changes[0].remedy, Remedy::Refuse(why) if why.contains("would erase it")));
    }

    #[test]
    fn an_edit_of_a_thousand_values_is_a_few_changes_that_lose_none() {
        let all = |value: &str| instance_types(1, (0..1000).map(|key| (key.to_string(), value)).collect());
        let changes = plan(&all("1"), &all("2"), &all("1"));
        assert_eq!((changes.len(), sent(&changes)), (41, all("2")));
    }

    /// What a check makes of a fleet that was launched as declared.
    fn check(declared: Value, live: Value) -> Option<(String, Impact)> {
        let change = plan(&declared, &declared, &live).into_iter().next()?;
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
