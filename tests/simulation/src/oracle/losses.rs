//! Judges changes in place: a shrink, an overwrite or a deletion needs an edit, a request or a permitted repair.

use std::collections::BTreeSet;

use serde_json::Value;
use trueup_core::ResourceKey;
use trueup_core::input::Command;
use trueup_core::model::Record;
use trueup_models::LiveResource;

use super::holdings::{self, Holding, Holdings, Right};
use super::{Excuse, owner};
use crate::World;
use crate::cloudformation::{Held, key};

/// What people have asked for one resource. All but the pause lapses once trueup has nothing under way.
#[derive(Clone, Default)]
pub(crate) struct Asked {
    /// Every declaration that a request has brought.
    declarations: Vec<Value>,
    /// What is being built, which is wholly its deploy's.
    building: BTreeSet<String>,
    /// What is being adopted. Its deploy may repair it, whatever the policy.
    adopting: BTreeSet<String>,
    repair: Option<Right>,
    /// The last `pause` or `resume`.
    switch: Option<Switch>,
    /// Capacity that was only temporary is taken back.
    pub is_released: bool,
}

#[derive(Clone)]
struct Switch {
    id: String,
    pauses: bool,
    /// Whether the history shows it.
    is_taken: bool,
}

impl Asked {
    pub fn may_be_paused(&self) -> bool {
        self.switch.as_ref().is_some_and(|switch| switch.pauses || !switch.is_taken)
    }
}

enum Verdict {
    CalledFor,
    Excused(Excuse),
    Wrong,
}

/// A resource that a stack holds, before a write.
pub(crate) struct Snapshot {
    key: ResourceKey,
    id: String,
    holdings: Holdings,
}

impl World {
    pub(crate) fn note_request(&mut self, key: &ResourceKey, properties: &Value) {
        let held = self.held_as(&key.to_string()).map(|held| held.declared.properties.clone());
        let asked = self.oracle.asked.entry(key.to_string()).or_default();
        asked.adopting.extend(properties["Adopt"].as_str().filter(|_| held.is_none()).map(str::to_owned));
        asked.declarations.extend(held.into_iter().chain([properties.clone()]));
        self.note_obstacles();
    }

    pub(crate) fn note_command(&mut self, key: &ResourceKey, id: &str, command: Command) {
        let asked = self.oracle.asked.entry(key.to_string()).or_default();
        match command {
            Command::Repair | Command::Recreate => drop(asked.repair.get_or_insert(Right::Repair)),
            Command::RepairDisruptively => asked.repair = Some(Right::Disruption),
            Command::Pause | Command::Resume => {
                asked.switch =
                    Some(Switch { id: id.to_owned(), pauses: command == Command::Pause, is_taken: false });
            }
            Command::Release => asked.is_released = true,
            Command::EndDrain(id) => self.note_end_of_drain(key, id),
            Command::Rotate => {
                self.oracle.renewals.entry(key.to_string()).or_default().is_rotation_asked = true
            }
            Command::Wake { until } => {
                self.oracle.renewals.entry(key.to_string()).or_default().awake_until = Some(until)
            }
            Command::ReleaseLeftovers | Command::CheckStack | Command::ReleaseDraining(_) => {}
        }
        self.note_obstacles();
    }

    pub(crate) fn was_released(&self, key: &ResourceKey) -> bool {
        self.oracle.asked.get(&key.to_string()).is_some_and(|asked| asked.is_released)
    }

    pub(super) fn note_command_taken(&mut self, key: &ResourceKey, id: &str) {
        let asked = self.oracle.asked.get_mut(&key.to_string());
        asked.and_then(|asked| asked.switch.as_mut()).into_iter().for_each(|it| it.is_taken |= it.id == id);
    }

    pub(super) fn note_building(&mut self, name: &str, id: &str) {
        self.oracle.asked.entry(name.to_owned()).or_default().building.insert(id.to_owned());
    }

    pub(crate) fn note_quiet(&mut self) {
        // An edit that trouble has stopped goes on once that has passed, so it is still under way.
        let owes_edit = |record: Record| record.active().is_some_and(|held| held.edits.is_unfinished);
        let owing = self.table.items.values().filter(|item| item.decode().is_ok_and(owes_edit));
        let owing: Vec<_> = owing.map(|item| item.key.to_string()).collect();
        for (_, asked) in self.oracle.asked.iter_mut().filter(|(name, _)| !owing.contains(name)) {
            *asked =
                Asked { switch: asked.switch.take(), is_released: asked.is_released, ..Asked::default() };
        }
    }

    pub(crate) fn snapshots(&mut self, live: &[LiveResource]) -> Vec<Snapshot> {
        let roots = self.oracle.roots(live);
        let mut held = Vec::new();
        for (stack, resources) in
            self.cloudformation.stacks.iter().map(|(name, stack)| (name, &stack.resources))
        {
            for (logical_id, resource) in resources.iter().filter(|(_, held)| !held.is_exposed) {
                let key = key(stack, logical_id);
                let name = key.to_string();
                // What a repair has rebuilt has another id than the stack holds.
                let is_rebuilt = |id: &&String| self.oracle.rebuilt.get(*id) == Some(&resource.id);
                let mut ids = roots.iter().filter(|(_, root)| owner(root) == Some(&name)).map(|(id, _)| id);
                let id = ids.rfind(is_rebuilt).unwrap_or(&resource.id);
                held.push((key, id.clone(), resource.declared.type_name));
            }
        }
        let snapshot = |(key, id, type_name): (_, String, _)| {
            let holdings = holdings::of(type_name, &mut self.models, &id, roots.get(&id).copied());
            Snapshot { key, id, holdings }
        };
        held.into_iter().map(snapshot).collect()
    }

    pub(super) fn judge_losses(
        &mut self,
        action: &str,
        snapshots: Vec<Snapshot>,
        gone: &[&LiveResource],
        after: &[LiveResource],
        is_late: bool,
    ) {
        let roots = self.oracle.roots(after);
        let has_removed_late_part = gone.iter().any(|part| self.oracle.late.contains_key(&part.id));
        for Snapshot { key, id, holdings } in snapshots {
            let Some(held) = self.held_as(&key.to_string()).cloned() else { continue };
            let now = holdings::of(held.declared.type_name, &mut self.models, &id, roots.get(&id).copied());
            // The end of the whole is judged apart, and a replacement may have to begin with it.
            let has_ended = !roots.contains_key(&id) && held.declared.type_name != "Custom::EmrCapacity";
            for (holding, was) in holdings.iter().filter(|_| !has_ended) {
                if !holding.is_lost(was, now.get(holding), after) {
                    continue;
                }
                let was_made_late = match holding {
                    Holding::SecretValue(path, _) => {
                        has_removed_late_part && held.declared.properties["Secrets"][path].is_null()
                    }
                    _ => was.as_str().is_some_and(|id| self.oracle.late.contains_key(id)),
                };
                match self.may_take(&key, &id, &held, holding) {
                    Verdict::CalledFor => {}
                    Verdict::Excused(excuse) => self.excuse(excuse),
                    // A call that lands late cannot be called back, and what it has made must go.
                    Verdict::Wrong if is_late || was_made_late => self.excuse(Excuse::LateWrite),
                    Verdict::Wrong => self.violate(format!(
                        "wrongly destroyed: nothing called for {action} to take {holding:?} of {id}"
                    )),
                }
            }
        }
    }

    /// A cluster without keep-alive ends once it is idle, so the edit that turns it off calls for that.
    pub(super) fn is_ended_by_edit(&self, action: &str, gone: &LiveResource) -> bool {
        let asked = owner(gone).and_then(|name| self.oracle.asked.get(name));
        let ends = |declaration: &Value| declaration["Instances"]["KeepJobFlowAliveWhenNoSteps"] == false;
        action == "SetKeepJobFlowAliveWhenNoSteps"
            && asked.is_some_and(|asked| {
                let is_edit = asked.declarations.windows(2).any(|pair| !ends(&pair[0]) && ends(&pair[1]));
                is_edit || asked.repair == Some(Right::Disruption)
            })
    }

    fn may_take(&self, key: &ResourceKey, id: &str, held: &Held, holding: &Holding) -> Verdict {
        let asked = self.oracle.asked.get(&key.to_string()).cloned().unwrap_or_default();
        let declarations = || asked.declarations.iter().chain([&held.declared.properties]);
        let declared = holding.declared_in(&held.declared.properties);
        let is_edited = declarations().any(|other| holding.declared_in(other) != declared);
        let corrects = declarations().any(|it| it["DriftPolicy"].is_null() || it["DriftPolicy"] == "Correct");
        let is_leaving = asked.is_released
            || declarations().any(|it| it["ClusterId"] != held.declared.properties["ClusterId"]);
        let is_asked = asked.repair.is_some() || asked.adopting.contains(id);
        let has_right = |is_paused: bool| match holding.right(&held.declared.properties) {
            Right::Scaling => !is_paused || is_asked || is_leaving,
            Right::Repair => (corrects && !is_paused) || is_asked,
            Right::Disruption => asked.repair == Some(Right::Disruption),
        };
        let pause = asked.switch.as_ref().filter(|switch| switch.pauses);
        if is_edited || has_right(pause.is_some()) {
            Verdict::CalledFor
        } else if has_right(pause.is_some_and(|pause| pause.is_taken)) {
            Verdict::Excused(Excuse::PauseInFlight)
        } else if asked.building.contains(id) {
            Verdict::Excused(Excuse::UnderConstruction)
        } else {
            Verdict::Wrong
        }
    }
}
