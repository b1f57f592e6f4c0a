//! Creates, updates, rolls back and deletes a stack, with its resources in parallel.

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};

use super::{Declared, Held, Sibling, Template, key};
use crate::world::Outside;

const CLEANUP_ATTEMPTS: usize = 3;
/// Somebody continues a failed rollback this often before giving up on the stack.
const ROLLBACK_ATTEMPTS: usize = 3;

pub(crate) struct Operator {
    pub outside: Outside,
    pub stack: String,
}

/// One resource's part in an operation.
struct Attempt {
    logical_id: String,
    before: Option<Held>,
    after: Held,
    succeeded: bool,
}

impl Operator {
    pub fn set_status(&self, status: &'static str) {
        let world = &mut *self.outside.world();
        world.note(|| format!("CloudFormation: {} is {status}", self.stack));
        let stack = world.cloudformation.stacks.entry(self.stack.clone()).or_default();
        stack.status = status;
        let named: Option<Vec<String>> = match status {
            "CREATE_COMPLETE" | "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS" => {
                Some(stack.template.keys().cloned().collect())
            }
            "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS" => Some(stack.outputs.keys().cloned().collect()),
            "DELETE_IN_PROGRESS" => Some(Vec::new()),
            _ => None,
        };
        if let Some(named) = named {
            stack.outputs = stack.resources.clone();
            stack.outputs.retain(|logical_id, _| named.contains(logical_id));
        }
        if status != "UPDATE_ROLLBACK_IN_PROGRESS" {
            stack.predecessors.clear();
        }
    }

    pub async fn deploy(self, template: Template, sibling: Sibling, is_new: bool) {
        self.outside.world().cloudformation.stacks.get_mut(&self.stack).unwrap().template = template.clone();
        let cancelled = match sibling {
            Sibling::FailsAfter(delay) => Some(self.outside.time.now() + delay),
            _ => None,
        };
        let is_changed = |(logical_id, declared): &(&String, &Declared)| {
            self.held(logical_id).is_none_or(|held| held.declared.properties != declared.properties)
        };
        let attempts = template.iter().filter(is_changed);
        let attempts =
            join_all(attempts.map(|(logical_id, declared)| self.attempt(logical_id, declared, cancelled)))
                .await;
        if sibling != Sibling::Succeeds || attempts.iter().any(|attempt| !attempt.succeeded) {
            return self.roll_back(attempts, sibling, is_new).await;
        }

        if !is_new {
            self.set_status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS");
        }
        let replaced = attempts.into_iter().filter_map(|attempt| {
            let before = attempt.before.filter(|before| before.id != attempt.after.id)?;
            let is_retained = attempt.after.declared.retains_replaced;
            Some((
                attempt.logical_id,
                Held { declared: Declared { is_retained, ..before.declared }, ..before },
            ))
        });
        let removed =
            self.all_held().into_iter().filter(|(logical_id, _)| !template.contains_key(logical_id));
        self.clean_up(replaced.chain(removed).collect()).await;
        self.set_status(if is_new { "CREATE_COMPLETE" } else { "UPDATE_COMPLETE" });
    }

    pub async fn delete(self) {
        let held = self.all_held();
        let deleted =
            join_all(held.iter().map(|(logical_id, held)| self.delete_resource(logical_id, held))).await;
        self.set_status(if deleted.contains(&false) { "DELETE_FAILED" } else { "DELETE_COMPLETE" });
    }

    async fn attempt(&self, logical_id: &str, declared: &Declared, cancelled: Option<Timestamp>) -> Attempt {
        let before = self.held(logical_id);
        if let Some(before) = &before {
            let may_destroy = !declared.retains_replaced && !before.is_released_on_delete();
            let replaces =
                may_destroy && [before.declared.lineage, before.built_for] != [declared.lineage; 2];
            let replaced_with =
                before.replaced_with.clone().or(replaces.then(|| declared.properties.clone()));
            self.hold(logical_id, Some(Held { replaced_with, ..before.clone() }));
        }
        let (operation, id) =
            before.as_ref().map_or(("Create", None), |held| ("Update", Some(held.id.as_str())));
        let reply =
            self.outside.request(operation, &key(&self.stack, logical_id), declared, id, cancelled).await;
        let kept = before.as_ref().filter(|before| before.id == reply.id);
        let built_for = kept.map_or(declared.lineage, |kept| kept.built_for);
        let after = Held {
            declared: declared.clone(),
            id: reply.id,
            built_for,
            is_exposed: !reply.succeeded,
            replaced_with: None,
        };
        if let Some(replaced) = self.held(logical_id).filter(|held| held.id != after.id) {
            self.outside
                .world()
                .cloudformation
                .stacks
                .get_mut(&self.stack)
                .unwrap()
                .predecessors
                .push(replaced);
        }
        if reply.succeeded || before.is_none() {
            self.hold(logical_id, Some(after.clone()));
        }
        Attempt { logical_id: logical_id.to_owned(), before, after, succeeded: reply.succeeded }
    }

    async fn roll_back(&self, attempts: Vec<Attempt>, sibling: Sibling, is_new: bool) {
        if is_new {
            self.set_status("ROLLBACK_IN_PROGRESS");
            let held = self.all_held();
            let deleted =
                join_all(held.iter().map(|(logical_id, held)| self.delete_resource(logical_id, held))).await;
            return self.set_status(if deleted.contains(&false) {
                "ROLLBACK_FAILED"
            } else {
                "ROLLBACK_COMPLETE"
            });
        }
        self.set_status("UPDATE_ROLLBACK_IN_PROGRESS");
        let undone = join_all(attempts.into_iter().map(|attempt| self.undo(attempt, sibling))).await;
        let has_failed = undone.contains(&None);
        let surplus = undone.into_iter().flatten().flatten().collect();
        if has_failed {
            self.forgo_cleanup(surplus);
            return self.set_status("UPDATE_ROLLBACK_FAILED");
        }
        self.set_status("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS");
        self.clean_up(surplus).await;
        self.set_status("UPDATE_ROLLBACK_COMPLETE");
    }

    /// Under `Retain`, no later request tells trueup that the stack turned back from a successor.
    fn forgo_cleanup(&self, surplus: Vec<(String, Held)>) {
        for (logical_id, successor) in surplus {
            if self.held(&logical_id).is_some_and(|held| held.is_retained() && held.id != successor.id) {
                self.let_go(&logical_id, &successor);
            }
        }
    }

    /// Gives the ids that the cleanup must delete, or `None` if the resource would not go back.
    async fn undo(&self, attempt: Attempt, sibling: Sibling) -> Option<Vec<(String, Held)>> {
        let Attempt { logical_id, before, after, .. } = attempt;
        let Some(before) = before else { return Some(vec![(logical_id, after)]) };
        let unretained =
            |held: Held| Held { declared: Declared { is_retained: false, ..held.declared }, ..held };
        if before.id != after.id && sibling != Sibling::FailsLastAndSwaps {
            self.hold(&logical_id, Some(before));
            return Some(vec![(logical_id, unretained(after))]);
        }
        for _ in 0..ROLLBACK_ATTEMPTS {
            let returned = self.attempt(&logical_id, &before.declared, None).await;
            if returned.succeeded {
                let mut surplus = vec![before, after];
                surplus.dedup_by(|one, other| one.id == other.id);
                surplus.retain(|held| held.id != returned.after.id);
                return Some(
                    surplus.into_iter().map(|held| (logical_id.clone(), unretained(held))).collect(),
                );
            }
            self.outside.time.sleep(SignedDuration::from_mins(1)).await;
        }
        if before.id != after.id {
            self.let_go(&logical_id, &before);
        }
        None
    }

    /// A resource that will not be deleted is dropped from the stack, and the operation succeeds.
    async fn clean_up(&self, surplus: Vec<(String, Held)>) {
        let mut logical_ids: Vec<_> = surplus.iter().map(|(logical_id, _)| logical_id).collect();
        logical_ids.dedup();
        let clean_up_all_of = async |wanted: &String| {
            for (logical_id, held) in surplus.iter().filter(|(logical_id, _)| logical_id == wanted) {
                let mut attempts = 0;
                while !self.delete_resource(logical_id, held).await {
                    attempts += 1;
                    if attempts == CLEANUP_ATTEMPTS {
                        self.let_go(logical_id, held);
                        break;
                    }
                }
            }
        };
        join_all(logical_ids.into_iter().map(clean_up_all_of)).await;
    }

    async fn delete_resource(&self, logical_id: &str, doomed: &Held) -> bool {
        if doomed.is_retained() {
            self.let_go(logical_id, doomed);
            return true;
        }
        let is_held = self.held(logical_id).is_some_and(|held| held.id == doomed.id);
        if is_held {
            self.hold(logical_id, Some(Held { is_exposed: true, ..doomed.clone() }));
        }
        let key = key(&self.stack, logical_id);
        if doomed.is_released_on_delete() {
            let world = &mut *self.outside.world();
            let is_asked_for = doomed.declared.properties["OnDelete"] == "Retain";
            // An adopted resource has another maker. What trueup has built in its place is its own, and must go.
            *world.cloudformation.let_go.entry(key.to_string()).or_default() += usize::from(is_asked_for);
            let is_kept = is_asked_for || !world.oracle.has_built(&key, &doomed.id);
            world
                .oracle
                .retained
                .extend((is_held && is_kept && !doomed.is_exposed).then(|| doomed.id.clone()));
        }
        let succeeded =
            self.outside.request("Delete", &key, &doomed.declared, Some(&doomed.id), None).await.succeeded;
        if succeeded && is_held {
            self.hold(logical_id, None);
        }
        succeeded
    }

    fn let_go(&self, logical_id: &str, dropped: &Held) {
        if self.held(logical_id).is_some_and(|held| held.id == dropped.id) {
            self.hold(logical_id, None);
        }
        let world = &mut *self.outside.world();
        let name = format!("{}/{logical_id}", self.stack);
        *world.cloudformation.let_go.entry(name.clone()).or_default() += 1;
        world.note(|| format!("CloudFormation: let go of {}", dropped.id));
        if dropped.is_retained() {
            let is_replaced = world.cloudformation.held(&self.stack, logical_id).is_some();
            let kept = if is_replaced { dropped.id.clone() } else { world.serving_for(&dropped.id) };
            world.oracle.retained.insert(kept);
        } else {
            *world.cloudformation.given_up.entry(name).or_default() += 1;
        }
    }

    fn held(&self, logical_id: &str) -> Option<Held> {
        self.outside.world().cloudformation.held(&self.stack, logical_id).cloned()
    }

    fn all_held(&self) -> Vec<(String, Held)> {
        self.outside.world().cloudformation.stacks[&self.stack].resources.clone().into_iter().collect()
    }

    fn hold(&self, logical_id: &str, held: Option<Held>) {
        let world = &mut *self.outside.world();
        let resources = &mut world.cloudformation.stacks.get_mut(&self.stack).unwrap().resources;
        match held {
            Some(held) => resources.insert(logical_id.to_owned(), held),
            None => resources.remove(logical_id),
        };
    }
}
