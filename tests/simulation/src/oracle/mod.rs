//! Judges trueup by what happens in the cloud and in CloudFormation, not by its own records.

mod convergence;
mod excuses;
mod holdings;
mod losses;
mod renewals;
mod scaling;
mod shown;
mod work;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use trueup_contract::tags;
use trueup_core::ResourceKey;
use trueup_models::LiveResource;

use self::convergence::Trouble;
pub use self::excuses::{Excuse, Excuses};
use self::losses::{Asked, Snapshot};
use self::renewals::Renewals;
use self::scaling::ScaleRequest;
use crate::cloudformation::{Held, Stack};
use crate::samples::Sample;
use crate::{Violation, World};

/// Promise 3: a create that comes into sight this soon after its call failed gets no twin.
const TWIN_GUARD: SignedDuration = SignedDuration::from_secs(90);

#[derive(Clone, Default)]
pub(crate) struct Oracle {
    pub sample: Option<&'static dyn Sample>,
    /// What creates made after they had timed out, with how long after.
    pub late: BTreeMap<String, SignedDuration>,
    /// How far the models' reads lag in this run.
    pub read_lag: SignedDuration,
    /// When each resource came into being.
    made_at: BTreeMap<String, Timestamp>,
    /// By event id.
    scale_requests: BTreeMap<String, ScaleRequest>,
    troubles: Vec<Trouble>,
    has_lacked_spot: bool,
    /// When resizes were last seen to have kept Spot away for `After`.
    spot_kept_away_at: Option<Timestamp>,
    /// By pool: since when it has been below its Spot target, and how many it has had all that time.
    waiting_for_spot: BTreeMap<String, (Timestamp, u32)>,
    /// When the storm ended, and what was paused had been resumed.
    pub calmed_at: Option<Timestamp>,
    pub ignores_writes: bool,
    pub work: work::Work,
    /// By `stack/LogicalId`.
    asked: BTreeMap<String, Asked>,
    renewals: BTreeMap<String, Renewals>,
    /// The resources that trueup made, each after the `stack/LogicalId` that it was made for.
    wholes: BTreeSet<(String, String)>,
    /// What trueup has taken its tags off.
    released: BTreeSet<String>,
    /// What others made. trueup may never destroy it.
    pub bystanders: BTreeSet<String>,
    /// What CloudFormation let go of under `Retain`.
    pub retained: BTreeSet<String>,
    /// Every resource and part that trueup made, with the `stack/LogicalId` that it was made for.
    built: BTreeMap<String, String>,
    /// The resources that a repair made, with the id that each stands in for.
    rebuilt: BTreeMap<String, String>,
    /// The others, with the request that each was made for. An id that is a name can come back as
    /// something that the stack never accepted.
    offered: BTreeMap<String, usize>,
    /// The incarnations that have had a resource, with its id.
    embodied: BTreeSet<(Option<String>, String)>,
    /// Ids that a late create took again for the same incarnation, after the resource had been deleted.
    revived: BTreeSet<String>,
}

impl Oracle {
    /// Whether trueup has made a resource with this id for a declaration, rather than only adopted one.
    pub fn has_built(&self, key: &ResourceKey, id: &str) -> bool {
        self.wholes.contains(&(key.to_string(), id.to_owned()))
    }

    /// Whether it came into sight after trueup had given up on it. A twin is then unavoidable.
    fn was_overdue(&self, made: &LiveResource) -> bool {
        self.late.get(&made.id).is_some_and(|delay| *delay + self.read_lag >= TWIN_GUARD)
    }

    fn roots<'a>(&self, live: &'a [LiveResource]) -> BTreeMap<String, &'a LiveResource> {
        live.iter().filter_map(|resource| Some((self.sample?.reference(resource)?, resource))).collect()
    }
}

fn owner(resource: &LiveResource) -> Option<&str> {
    resource.tags.get(tags::RESOURCE).map(String::as_str)
}

fn incarnation(resource: &LiveResource) -> Option<&String> {
    resource.tags.get(tags::INCARNATION)
}

fn not_among<'a>(these: &'a [LiveResource], others: &[LiveResource]) -> Vec<&'a LiveResource> {
    these.iter().filter(|one| others.iter().all(|other| other.id != one.id)).collect()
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

    /// `delay` is for a call that takes effect after it has timed out.
    pub(crate) fn judge_write(
        &mut self,
        action: &str,
        before: &[LiveResource],
        snapshots: Vec<Snapshot>,
        delay: Option<SignedDuration>,
    ) {
        let after = self.models.live();
        self.note_slow_spot(action);
        self.note_addresses();
        let gone = not_among(before, &after);
        self.judge_losses(action, snapshots, &gone, &after, delay.is_some());
        let owners = self.oracle.roots(before);
        for (id, root) in self.oracle.roots(&after) {
            match (owners.get(&id).and_then(|earlier| owner(earlier)), owner(root)) {
                (Some(_), None) => drop(self.oracle.released.insert(id)),
                (_, Some(_)) => drop(self.oracle.released.remove(&id)),
                (None, None) => {}
            }
        }
        for made in not_among(&after, before) {
            self.judge_making(action, made, before, delay);
        }
        for gone in gone {
            if self.is_wanted(gone, before)
                && !self.is_ended_by_edit(action, gone)
                && !self.is_renewed(gone, &after)
            {
                self.violate(format!("wrongly destroyed: {action} took {} {}", gone.what, gone.id));
            }
        }
    }

    fn judge_making(
        &mut self,
        action: &str,
        made: &LiveResource,
        before: &[LiveResource],
        delay: Option<SignedDuration>,
    ) {
        self.oracle.late.remove(&made.id);
        self.oracle.late.extend(delay.map(|delay| (made.id.clone(), delay)));
        let Some(name) = owner(made) else { return };
        self.oracle.built.insert(made.id.clone(), name.to_owned());
        let Some(id) = self.oracle.sample.and_then(|sample| sample.reference(made)) else { return };
        self.note_building(name, &id);
        self.oracle.made_at.insert(id.clone(), self.time.now());
        self.oracle.wholes.insert((name.to_owned(), id.clone()));
        self.oracle.retained.remove(&id);
        self.oracle.offered.remove(&id);
        self.oracle.revived.remove(&id);
        if !self.oracle.embodied.insert((incarnation(made).cloned(), id.clone())) && delay.is_some() {
            self.oracle.revived.insert(id.clone());
        }
        if let Some(request) = self.cloudformation.request_served_as(name) {
            self.oracle.offered.insert(id.clone(), request);
        } else if let Some(held) =
            self.held_as(name).filter(|_| delay.is_none() && !self.is_rolling_back(name))
        {
            self.oracle.rebuilt.insert(id.clone(), held.id.clone());
        }
        if self.held_as(name).is_some_and(|held| held.declared.retains_replaced) {
            // `UpdateReplacePolicy` keeps the parts of one that went missing.
            self.cloudformation.let_go.entry(name.to_owned()).or_default();
        }
        let mut twins = self.oracle.roots(before);
        twins.retain(|_, root| incarnation(root) == incarnation(made));
        let needless = twins.iter().find(|(_, root)| !self.oracle.was_overdue(root));
        match needless.filter(|_| !self.oracle.was_overdue(made)) {
            Some((twin, _)) => {
                self.violate(format!("duplicate: {action} made {id} for {name}, which has {twin}"))
            }
            None if twins.is_empty() => {}
            None => self.excuse(Excuse::LateTwin),
        }
    }

    /// Whether status shows a check that was made once the resource was in sight.
    pub(crate) fn has_been_read(&self, key: &ResourceKey, id: &str) -> bool {
        let in_sight_at =
            self.oracle.made_at.get(id).map(|at| *at + self.oracle.read_lag + SignedDuration::from_secs(1));
        self.status(key).checked_at > in_sight_at
    }

    /// Whether it is a stranger's, or else a whole that must stay or an essential part of one.
    fn is_wanted(&self, resource: &LiveResource, live: &[LiveResource]) -> bool {
        let roots = self.oracle.roots(live);
        let is_essential = incarnation(resource).is_some()
            && self.oracle.sample.is_some_and(|sample| sample.is_essential(resource));
        let is_its_whole = |root: &LiveResource| {
            root.id == resource.id || (is_essential && incarnation(root) == incarnation(resource))
        };
        let must_stay = |(id, root): (&String, &&LiveResource)| {
            is_its_whole(root)
                && (self.oracle.retained.contains(id)
                    || self.oracle.released.contains(id)
                    || self.is_held(id, root, &roots))
        };
        self.oracle.bystanders.contains(&resource.id) || roots.iter().any(must_stay)
    }

    /// Whether a stack counts on a resource: by its id, as what a repair built in that id's place, or
    /// as what a rollback would return to.
    fn is_held(&self, id: &String, root: &LiveResource, roots: &BTreeMap<String, &LiveResource>) -> bool {
        let Some((name, stack)) = owner(root).and_then(|name| Some((name, self.stack_of(name)?))) else {
            return false;
        };
        let is_unpublished = self.was_turned_down(id) || self.oracle.revived.contains(id);
        let is_alone = |held: &Held| {
            let is_rival = |(other, it): (&String, &&LiveResource)| {
                owner(it) == Some(name)
                    || *other == held.id
                    || self.oracle.rebuilt.get(other) == Some(&held.id)
            };
            !roots.iter().filter(|(other, _)| *other != id).any(is_rival)
        };
        let is_in_the_way = |properties: &Value| {
            self.oracle.sample.is_some_and(|sample| sample.is_in_the_way(root, properties))
        };
        let is_being_rotated_in = self.oracle.renewals.get(name).is_some_and(|it| it.is_rotation_asked)
            && !self.oracle.work.was_addressed(id);
        let counts_on_it = |held: &Held| {
            let stands_in =
                !is_being_rotated_in && is_alone(held) && self.oracle.rebuilt.get(id) == Some(&held.id);
            (held.id == *id || stands_in) && !held.is_exposed && !held.replaced_with.iter().any(is_in_the_way)
        };
        !is_unpublished && self.held_as(name).into_iter().chain(&stack.predecessors).any(counts_on_it)
    }

    fn was_turned_down(&self, id: &String) -> bool {
        let request = self.oracle.offered.get(id);
        request.is_some_and(|request| !self.cloudformation.requests[*request].was_accepted)
    }

    /// Whether there is something that no stack holds, and for which no Delete will come.
    pub(crate) fn awaits_audit(&self) -> bool {
        !self.cloudformation.let_go.is_empty()
            || self.oracle.roots(&self.models.live()).keys().any(|id| self.was_turned_down(id))
    }

    /// The id of something that the stack let go of, and that holds the place of what it declares now.
    pub(crate) fn leftover_in_the_way(&self, name: &str, properties: &Value) -> Option<String> {
        let sample = self.oracle.sample.filter(|_| self.cloudformation.let_go.contains_key(name))?;
        let was_released = |root: &LiveResource| {
            owner(root).is_none() && self.oracle.built.get(&root.id).is_some_and(|maker| maker == name)
        };
        let live = self.models.live();
        let mut roots = self.oracle.roots(&live).into_iter();
        roots.find(|(_, root)| was_released(root) && sample.is_in_the_way(root, properties)).map(|(id, _)| id)
    }

    /// In a rollback, the stack may hold another id than trueup is repairing.
    fn is_rolling_back(&self, name: &str) -> bool {
        self.stack_of(name)
            .is_some_and(|stack| stack.status.contains("ROLLBACK") && stack.status.ends_with("_IN_PROGRESS"))
    }

    fn stack_of(&self, name: &str) -> Option<&Stack> {
        self.cloudformation.stacks.get(name.split_once('/')?.0)
    }

    fn held_as(&self, name: &str) -> Option<&Held> {
        let (stack, logical_id) = name.split_once('/')?;
        self.cloudformation.held(stack, logical_id)
    }

    /// Only a fault that the step itself met, at a port or in reading a response's secret, may interrupt it.
    pub fn judge_interruption(&mut self, why: &str, has_met_a_fault: bool) {
        self.note(|| format!("step interrupted: {why}"));
        match has_met_a_fault {
            true => self.excuse(Excuse::InterruptedStep),
            false => self.violate(format!("a step was interrupted, and had met no fault: {why}")),
        }
    }

    /// With every stack deleted, only what was retained or dropped may remain, and not as trueup's.
    /// Gives how many remain only because CloudFormation gave up on them.
    pub fn judge_leftovers(&self) -> Result<usize, Violation> {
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
        for (id, root) in self.oracle.roots(&live) {
            let Some(name) = self.oracle.built.get(&root.id) else { continue };
            let left = allowance.entry(name.clone()).or_default();
            *left = left
                .checked_sub(1)
                .ok_or_else(|| format!("leak: {id}, made for {name}, was left running"))?;
        }
        let given_up = self.cloudformation.given_up.iter();
        let excused = given_up.map(|(name, count)| count.saturating_sub(allowance[name])).sum();
        // What the cloud itself made for a resource, such as a group's instance, has no known maker.
        let let_go = &self.cloudformation.let_go;
        let was_let_go = |left: &LiveResource| {
            self.oracle.built.get(&left.id).map_or(!let_go.is_empty(), |name| let_go.contains_key(name))
        };
        if let Some(stray) =
            live.iter().find(|left| !self.oracle.bystanders.contains(&left.id) && !was_let_go(left))
        {
            return Err(format!("leak: {} {} has no owner", stray.what, stray.id));
        }
        match (self.table.claims.first_key_value(), self.table.subscriptions.first()) {
            (None, None) => Ok(excused),
            left => Err(format!("leak in the table: {left:?}")),
        }
    }
}
