//! Judges trueup by what happens in the cloud and in CloudFormation, not by its own records.

use std::collections::{BTreeMap, BTreeSet};

use trueup_contract::tags;
use trueup_models::LiveResource;

use crate::cloudformation::{Held, SIGNATURE};
use crate::samples::Sample;
use crate::{Violation, World};

#[derive(Clone, Default)]
pub(crate) struct Oracle {
    pub sample: Option<&'static dyn Sample>,
    /// Set once a create may land after its retry. A twin is then unavoidable, for a while.
    pub expects_twins: bool,
    ignores_writes: bool,
    /// What others made. trueup may never destroy it.
    pub bystanders: BTreeSet<String>,
    /// What CloudFormation let go of under `Retain`.
    pub retained: BTreeSet<String>,
    /// Every resource that trueup made, with the `stack/LogicalId` that it was made for.
    built: BTreeMap<String, String>,
    /// Those of them that a repair made, with the id that each stands in for.
    rebuilt: BTreeMap<String, String>,
    /// The others, with the request that each was made for. An id that is a name can come back as
    /// something that the stack never accepted.
    offered: BTreeMap<String, usize>,
}

impl Oracle {
    /// Whether a write may make or destroy a resource.
    pub fn watches(&self, action: &str) -> bool {
        let verbs = ["Create", "Run", "Allocate", "Put", "Restore", "Delete", "Terminate", "Release"];
        !self.ignores_writes && !action.contains("Tag") && verbs.iter().any(|verb| action.contains(verb))
    }

    fn roots<'a>(&self, live: &'a [LiveResource]) -> BTreeMap<String, &'a LiveResource> {
        live.iter().filter_map(|resource| Some((self.sample?.reference(resource)?, resource))).collect()
    }
}

fn owner(resource: &LiveResource) -> Option<&str> {
    resource.tags.get(tags::RESOURCE).map(String::as_str)
}

impl World {
    /// The ids of the live resources that are tagged as `stack/LogicalId`'s.
    pub fn tagged_as(&self, name: &str) -> Vec<String> {
        let live = self.models.live();
        self.oracle
            .roots(&live)
            .into_iter()
            .filter(|(_, root)| owner(root) == Some(name))
            .map(|(id, _)| id)
            .collect()
    }

    /// For runs with hundreds of resources, where comparing them all at each write is too slow.
    pub fn stop_watching_writes(&mut self) {
        self.oracle.ignores_writes = true;
    }

    pub(crate) fn judge_write(&mut self, action: &str, before: &[LiveResource]) {
        let after = self.models.live();
        let (roots_before, roots_after) = (self.oracle.roots(before), self.oracle.roots(&after));
        for (id, made) in roots_after.iter().filter(|(id, _)| !roots_before.contains_key(*id)) {
            let name = owner(made).unwrap_or_default();
            self.oracle.built.insert(id.clone(), name.to_owned());
            self.oracle.offered.remove(id);
            if let Some(request) = self.cloudformation.unanswered_about(name) {
                self.oracle.offered.insert(id.clone(), request);
            } else if let Some(held) = self.held_as(name).filter(|_| self.can_tell_repairs(name)) {
                self.oracle.rebuilt.insert(id.clone(), held.id.clone());
            }
            let incarnation = |root: &LiveResource| root.tags.get(tags::INCARNATION).cloned();
            let twin = roots_before.iter().find(|(_, root)| incarnation(root) == incarnation(made));
            if let Some((twin, _)) = twin.filter(|_| !self.oracle.expects_twins) {
                self.violate(format!("duplicate: {action} made {id} for {name}, which has {twin}"));
            }
        }
        for gone in before.iter().filter(|resource| after.iter().all(|left| left.id != resource.id)) {
            let root = roots_before.iter().find(|(_, root)| root.id == gone.id).map(|(id, _)| id);
            let is_wanted =
                |id: &String| self.oracle.retained.contains(id) || self.is_held(id, gone, &roots_after);
            if self.oracle.bystanders.contains(&gone.id) || root.is_some_and(is_wanted) {
                self.violate(format!("wrongly destroyed: {action} took {} {}", gone.what, gone.id));
            }
        }
    }

    /// Whether a stack counts on a resource: by its id, or as what a repair built in that id's place.
    fn is_held(&self, id: &String, root: &LiveResource, others: &BTreeMap<String, &LiveResource>) -> bool {
        let Some(held) = owner(root).and_then(|name| self.held_as(name)) else { return false };
        let was_turned_down = self
            .oracle
            .offered
            .get(id)
            .is_some_and(|request| !self.cloudformation.requests[*request].was_accepted);
        let stands_in = self.oracle.rebuilt.get(id) == Some(&held.id)
            && others.values().all(|other| owner(other) != owner(root));
        !held.is_exposed && !was_turned_down && (held.id == *id || stands_in)
    }

    /// A twin looks like a repair. And in a rollback, the stack may hold another id than trueup is repairing.
    fn can_tell_repairs(&self, name: &str) -> bool {
        let stack = name.split_once('/').and_then(|(stack, _)| self.cloudformation.stacks.get(stack));
        let is_rolling_back = |status: &str| status.contains("ROLLBACK") && status.ends_with("_IN_PROGRESS");
        !self.oracle.expects_twins && !stack.is_some_and(|stack| is_rolling_back(stack.status))
    }

    fn held_as(&self, name: &str) -> Option<&Held> {
        let (stack, logical_id) = name.split_once('/')?;
        self.cloudformation.held(stack, logical_id)
    }

    /// For everything that people get to see.
    pub(crate) fn judge_published(&mut self, text: &str) {
        let secrets = self.oracle.sample.map_or(&[][..], Sample::secrets);
        let is_answer_with_secret = text.contains("\"NoEcho\":true");
        let leaked = secrets
            .iter()
            .filter(|_| !is_answer_with_secret)
            .chain(&[SIGNATURE])
            .find(|secret| text.contains(**secret));
        if leaked.is_some() || text.contains("internal error") {
            self.violate(format!("a secret or a panic shows in {text}"));
        }
    }

    /// Only an injected fault may interrupt a step.
    pub(crate) fn judge_interruption(&mut self, why: &str) {
        self.note(|| format!("step interrupted: {why}"));
        if self.faults_injected == 0 {
            self.violate(format!("a step was interrupted with no fault injected: {why}"));
        }
    }

    /// With every stack deleted, only what was retained or dropped may remain, and not as trueup's.
    pub fn judge_leftovers(&self) -> Result<(), Violation> {
        let live = self.models.live();
        if let Some(tagged) = live.iter().find(|resource| owner(resource).is_some()) {
            return Err(format!(
                "leak: {} {} is still tagged as {:?}",
                tagged.what,
                tagged.id,
                owner(tagged)
            ));
        }
        let mut allowance = self.cloudformation.let_go.clone();
        for (id, name) in self.oracle.roots(&live).keys().filter_map(|id| self.oracle.built.get_key_value(id))
        {
            let left = allowance.entry(name.clone()).or_default();
            *left = left
                .checked_sub(1)
                .ok_or_else(|| format!("leak: {id}, made for {name}, was left running"))?;
        }
        let is_stray = |resource: &&LiveResource| !self.oracle.bystanders.contains(&resource.id);
        if let Some(stray) = live.iter().filter(|_| self.cloudformation.let_go.is_empty()).find(is_stray) {
            return Err(format!("leak: {} {} has no owner", stray.what, stray.id));
        }
        match (self.table.claims.first_key_value(), self.table.subscriptions.first()) {
            (None, None) => Ok(()),
            left => Err(format!("leak in the table: {left:?}")),
        }
    }
}
