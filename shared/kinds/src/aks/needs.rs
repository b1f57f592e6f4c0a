//! Turns everything that differs into the one request that Azure will take next.

use std::sync::Arc;

use trueup_contract::tags::TagEdit;
use trueup_contract::{Cause, Change, Difference, Impact, Occasion};

use super::amendment::{Edit, Target};
use super::id::same;
use super::{Action, Amendment, Live, Memory, Spec};

/// A difference in one value, which a request can settle.
pub struct Need {
    pub difference: Difference,
    /// Whether it was there before the deploy under way, if there is one.
    pub is_drift: bool,
    /// See [`Change::is_edit`].
    pub is_edit: bool,
    impact: Impact,
    cause: Cause,
    target: Target,
    edits: Vec<Edit>,
}

impl Need {
    pub fn harmless(difference: Difference, target: Target, edits: impl Into<Vec<Edit>>) -> Self {
        Self {
            difference,
            is_drift: false,
            is_edit: false,
            impact: Impact::Harmless,
            cause: Cause::Declaration,
            target,
            edits: edits.into(),
        }
    }

    pub fn disruptive(difference: Difference, target: Target, edits: impl Into<Vec<Edit>>) -> Self {
        Self::harmless(difference, target, edits).disruptive_if(true)
    }

    pub fn edits_a_tag_of(&self, keys: &[String]) -> bool {
        self.edits.iter().any(|edit| match edit {
            Edit::Tags(TagEdit::Set(set)) => set.keys().any(|key| keys.contains(key)),
            Edit::Tags(TagEdit::Remove(removed)) => removed.iter().any(|key| keys.contains(key)),
            _ => false,
        })
    }

    pub fn because(self, cause: Cause) -> Self {
        Self { cause, ..self }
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
    /// Acts on the first need, with the others of its target, and leaves the rest for later. Each
    /// action has only its own value, and those that the engine permits make one request.
    pub fn schedule(&self, needs: Vec<Need>) -> Vec<Change<Action>> {
        if self.live.is_stopped() && !self.is_busy {
            let why = "the cluster is stopped; start it with `az aks start` first";
            return needs.into_iter().map(|need| need.difference.refused(why)).collect();
        }
        let first = needs.iter().filter(|_| !self.is_busy).min_by_key(|need| self.rank(need));
        let next = first.map(|need| self.unedited(&need.target));
        let change = |Need { difference, is_edit, impact, cause, target, edits, .. }| {
            let change = match next.as_ref().filter(|next| next.target == target) {
                Some(next) => difference.harmless(Action::Amend(Amendment { edits, ..next.clone() })),
                None => difference.later(impact),
            };
            Change { is_edit, impact, cause, ..change }
        };
        needs.into_iter().map(change).collect()
    }

    /// Needs that the engine may refuse go last, or they would hold up those after them.
    fn rank(&self, need: &Need) -> u8 {
        let is_disruptive = need.impact != Impact::Harmless && need.cause != Cause::Housekeeping;
        match (need.is_drift || self.occasion == Occasion::Routine, &need.target) {
            // A rollback does not take a pool below the size that a person had given it.
            (false, Target::Pool(_)) if is_disruptive && self.occasion == Occasion::Rollback => 1,
            (false, _) => 0,
            (true, _) if is_disruptive => 4,
            // Policies often rewrite tags, so that their repair is contended.
            (true, Target::Tags) => 3,
            (true, _) => 2,
        }
    }

    fn unedited(&self, target: &Target) -> Amendment {
        let current = match target.pool() {
            Some(name) => self.live.pool(name).map(|pool| pool.properties.clone()).unwrap_or_default(),
            None => self.live.document.clone(),
        };
        Amendment {
            cluster_id: self.cluster_id.to_owned(),
            target: target.clone(),
            current: Arc::new(current),
            edits: Vec::new(),
            goal: self.goal.to_owned(),
        }
    }
}

pub struct Comparison<'a> {
    pub incarnation: &'a str,
    pub spec: &'a Spec,
    pub previous: Option<&'a Spec>,
    pub memory: &'a Memory,
    pub live: &'a Live,
}

/// The difference, if there is one, between two of Azure's names.
pub fn differing(field: &str, live: Option<&str>, declared: Option<&str>) -> Option<Difference> {
    let [live, declared] = [live, declared].map(|text| text.unwrap_or("absent"));
    (!same(live, declared)).then(|| Difference::new(field, live, declared))
}
