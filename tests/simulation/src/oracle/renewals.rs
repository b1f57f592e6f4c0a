//! Judges the two ends that no deploy is behind: a rotation, and the close of `Hours`.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use trueup_contract::properties::parse_duration;
use trueup_models::LiveResource;
use trueup_models::secrets::Secrets;

use super::owner;
use crate::World;

/// What people have asked for one resource. Unlike a repair, these stand until they are carried out.
#[derive(Clone, Default)]
pub(crate) struct Renewals {
    pub is_rotation_asked: bool,
    pub awake_until: Option<Timestamp>,
}

impl World {
    /// The cluster that has taken over from the one with this id, or else that one.
    pub(crate) fn serving_for(&mut self, id: &String) -> String {
        let mut addressed = self.addressed_clusters().into_iter();
        addressed.find(|other| self.oracle.rebuilt.get(other) == Some(id)).unwrap_or_else(|| id.clone())
    }

    /// Whether a cluster that a stack holds was to be ended all the same. `live` is what remains.
    pub(super) fn is_renewed(&mut self, gone: &LiveResource, live: &[LiveResource]) -> bool {
        let Some((name, held)) = owner(gone).and_then(|name| Some((name, self.held_as(name)?))) else {
            return false;
        };
        let (properties, now) = (held.declared.properties.clone(), self.now());
        let asked = self.oracle.renewals.get(name).cloned().unwrap_or_default();
        let made_at = self.oracle.made_at.get(&gone.id).copied().unwrap_or(now);

        let minutes =
            (0..=now.duration_since(made_at).as_mins()).map(|ago| now - SignedDuration::from_mins(ago));
        let mut unwoken = minutes.filter(|at| asked.awake_until.is_none_or(|until| until <= *at));
        let has_closed = properties["Hours"]
            .as_array()
            .is_some_and(|hours| unwoken.any(|at| !hours.iter().any(|window| is_open(window, at))));

        let is_old = duration(&properties["Rollout"]["MaxAge"]).is_some_and(|age| made_at + age <= now);
        let Some(parameter) = properties["Address"]["Parameter"].as_str() else { return has_closed };
        let named = self.models.get::<Secrets>().parameter(parameter).map(|id| id.to_owned());
        let is_its =
            |other: &&LiveResource| self.oracle.built.get(&other.id).is_some_and(|maker| maker == name);
        let has_successor = live.iter().filter(is_its).any(|other| Some(&other.id) == named.as_ref());
        has_closed || ((is_old || asked.is_rotation_asked) && has_successor)
    }
}

fn duration(text: &Value) -> Option<SignedDuration> {
    parse_duration(text.as_str()?).ok()
}

/// The simulation's windows open once a day, in UTC.
fn is_open(window: &Value, at: Timestamp) -> bool {
    let start: Vec<_> = window["Start"].as_str().unwrap().split(' ').collect();
    assert!(start[2..] == ["*"; 3] && window["TimeZone"].is_null(), "the oracle cannot read {window}");
    let opens = start[1].parse::<i64>().unwrap() * 3600 + start[0].parse::<i64>().unwrap() * 60;
    (at.as_second() - opens).rem_euclid(86_400) < duration(&window["Duration"]).unwrap().as_secs()
}
