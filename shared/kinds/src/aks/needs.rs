//! Turns everything that differs into the one request that Azure will take next.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use trueup_contract::{Change, Difference, Impact, Occasion};

use super::{Action, Live, Request, Verb};

/// Members to set in the target's document, by their dotted paths. Null removes one.
pub type Edit = BTreeMap<&'static str, Value>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Tags,
    Cluster,
    /// The cluster again: an upgrade is not mixed with other changes.
    ControlPlane,
    NewPool(String),
    Pool(String),
    PoolUpgrade(String),
    OldPool(String),
}

/// A difference that a request can settle.
pub struct Need {
    difference: Difference,
    impact: Impact,
    target: Target,
    edit: Edit,
}

impl Need {
    pub fn harmless(difference: Difference, target: Target, edit: Edit) -> Self {
        Self { difference, impact: Impact::Harmless, target, edit }
    }

    pub fn disruptive(difference: Difference, target: Target, edit: Edit) -> Self {
        Self::harmless(difference, target, edit).disruptive_if(true)
    }

    pub fn disruptive_if(self, is_disruptive: bool) -> Self {
        Self { impact: if is_disruptive { Impact::Disruptive } else { self.impact }, ..self }
    }
}

/// Needs in the order in which they must be met, and differences that no request can settle.
#[derive(Default)]
pub struct Findings {
    pub needs: Vec<Need>,
    pub others: Vec<Change<Action>>,
}

/// Where requests go, and whether one can go now.
pub struct Queue<'a> {
    pub cluster_id: &'a str,
    pub live: &'a Live,
    pub goal: &'a str,
    pub is_busy: bool,
    pub occasion: Occasion,
}

impl Queue<'_> {
    /// Acts on the first need, with the others of its target, and leaves the rest for later.
    ///
    /// Repair may do only what is harmless. Anything else must neither hold it up nor ride along.
    pub fn schedule(&self, needs: Vec<Need>) -> Vec<Change<Action>> {
        if self.live.is_stopped() && !self.is_busy {
            let why = "the cluster is stopped; start it with `az aks start` first";
            return needs.into_iter().map(|need| need.difference.refused(why)).collect();
        }
        let may_go = |need: &Need| {
            !self.is_busy && (self.occasion != Occasion::Routine || need.impact == Impact::Harmless)
        };
        // Policies often rewrite tags, and a contended repair holds up all that come after it.
        let goes_last = |need: &&Need| self.occasion == Occasion::Routine && need.target == Target::Tags;
        let target =
            needs.iter().filter(|need| may_go(need)).min_by_key(goes_last).map(|need| need.target.clone());
        let goes = |need: &Need| may_go(need) && Some(&need.target) == target.as_ref();
        let edit: Edit = needs.iter().filter(|need| goes(need)).flat_map(|need| need.edit.clone()).collect();
        let request = target.as_ref().map(|target| self.request(target, edit));
        let change = |need: Need| match request.as_ref().filter(|_| goes(&need)) {
            Some(request) => {
                Change { impact: need.impact, ..need.difference.harmless(Action::Azure(request.clone())) }
            }
            None => need.difference.later(need.impact),
        };
        needs.into_iter().map(change).collect()
    }

    fn request(&self, target: &Target, edit: Edit) -> Request {
        let (pool, current) = match target {
            Target::Tags | Target::Cluster | Target::ControlPlane => (None, Some(&self.live.document)),
            Target::NewPool(name)
            | Target::Pool(name)
            | Target::PoolUpgrade(name)
            | Target::OldPool(name) => {
                (Some(name.clone()), self.live.pool(name).map(|pool| &pool.properties))
            }
        };
        let current = current.cloned().unwrap_or_default();
        let etag = current["eTag"].as_str().map(str::to_owned);
        let verb = match target {
            Target::Tags => Verb::Tag(edited(Value::Null, edit)),
            Target::Cluster | Target::ControlPlane => Verb::Update(edited(writable(current), edit)),
            Target::NewPool(_) => Verb::Create(edited(Value::Null, edit)),
            Target::Pool(_) | Target::PoolUpgrade(_) => {
                Verb::Update(json!({"properties": edited(current, edit)}))
            }
            Target::OldPool(_) => Verb::Delete,
        };
        Request { cluster_id: self.cluster_id.to_owned(), pool, verb, etag, goal: self.goal.to_owned() }
    }
}

/// Resource Manager ignores read-only members, except that an identity's must be left out.
fn writable(mut cluster: Value) -> Value {
    let identities = cluster.pointer_mut("/identity/userAssignedIdentities").and_then(Value::as_object_mut);
    identities.into_iter().flat_map(Map::values_mut).for_each(|identity| *identity = json!({}));
    cluster
}

fn edited(document: Value, edit: Edit) -> Value {
    edit.into_iter().fold(document, |document, (path, value)| with(document, path, value))
}

fn with(document: Value, path: &str, value: Value) -> Value {
    let mut members = if let Value::Object(members) = document { members } else { Map::new() };
    let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
    let spelling = members.keys().find(|key| key.eq_ignore_ascii_case(name)).cloned();
    let earlier = spelling.and_then(|key| members.remove(&key)).unwrap_or_default();
    let value = match rest {
        Some(rest) => with(earlier, rest, value),
        None => value,
    };
    if !value.is_null() {
        members.insert(name.to_owned(), value);
    }
    Value::Object(members)
}
