//! The life of a resource, cut into scenarios that every kind goes through.

use std::sync::Mutex;

use jiff::SignedDuration;
use serde_json::{Value, json};
use trueup_engine::ResourceKey;
use trueup_engine::record::Health;
use trueup_models::Conditions;

use crate::cloudformation::{Declared, Sibling, Template, key};
use crate::samples::{Declarations, Edit, Outcome, Sample};
use crate::{Setup, Simulation, Violation, World};

pub const STACK: &str = "data";
pub const LOGICAL_ID: &str = "Main";

/// Long enough for a routine check to come round.
pub const A_CHECK: SignedDuration = SignedDuration::from_secs(6 * 60 + 30);

#[derive(Clone, Copy)]
pub enum Play {
    Create(Sibling),
    Update {
        variant: usize,
        sibling: Sibling,
    },
    Replace {
        variant: usize,
        sibling: Sibling,
    },
    Adopt(Sibling),
    Repair(Edit),
    /// The stack holds the id of a resource that a repair has rebuilt, and is then updated.
    UpdateAfterRebuild(Edit, Sibling),
    Scale,
    Delete,
    Retain,
}

#[derive(Clone)]
pub struct Scenario {
    pub sample: &'static dyn Sample,
    pub name: String,
    pub play: Play,
}

pub fn main_key() -> ResourceKey {
    key(STACK, LOGICAL_ID)
}

pub fn takes(sample: &dyn Sample, property: &str) -> bool {
    let is_sampled = |kind: &trueup_contract::erased::AnyKind| kind.profile.type_name == sample.type_name();
    trueup_kinds::all()
        .into_iter()
        .find(is_sampled)
        .is_some_and(|kind| kind.profile.common.contains(&property))
}

/// A declaration that may be replaced and recreated, with any further common properties that the type takes.
pub fn declared(
    sample: &dyn Sample,
    properties: &Value,
    lineage: usize,
    further: &[(&str, Value)],
) -> Declared {
    let mut properties = properties.clone();
    let permissive = [("Replacement", json!("Allow")), ("OnMissing", json!("Recreate"))];
    for (name, value) in permissive.iter().chain(further) {
        if *name == "ServiceTimeout" || takes(sample, name) {
            properties[*name] = value.clone();
        }
    }
    Declared { type_name: sample.type_name(), properties, lineage, is_retained: false }
}

pub fn alone(declared: Declared) -> Template {
    Template::from([(LOGICAL_ID.to_owned(), declared)])
}

pub fn all_for(sample: &'static dyn Sample) -> Vec<Scenario> {
    use Sibling::{FailsAfter, FailsLast, FailsLastAndSwaps, Succeeds};
    let Declarations { updates, replacements, .. } = Simulation::new(Setup::of(sample)).prepare(0);
    let cancelled = FailsAfter(SignedDuration::from_millis(700));
    let mut plays = vec![
        ("create".to_owned(), Play::Create(Succeeds)),
        ("create, rolled back".to_owned(), Play::Create(FailsLast)),
        ("create, cancelled".to_owned(), Play::Create(cancelled)),
        ("delete".to_owned(), Play::Delete),
    ];
    for (variant, (name, _)) in updates.iter().enumerate() {
        plays.push((format!("update {name}"), Play::Update { variant, sibling: Succeeds }));
        plays.push((format!("update {name}, rolled back"), Play::Update { variant, sibling: FailsLast }));
    }
    for (variant, (name, _)) in replacements.iter().enumerate() {
        let endings = [
            ("", Succeeds),
            (", rolled back", FailsLast),
            (", swapped back", FailsLastAndSwaps),
            (", cancelled", cancelled),
        ];
        plays.extend(endings.map(|(ending, sibling)| {
            (format!("replace {name}{ending}"), Play::Replace { variant, sibling })
        }));
    }
    if takes(sample, "Adopt") {
        plays.push(("adopt".to_owned(), Play::Adopt(Succeeds)));
        plays.push(("adopt, rolled back".to_owned(), Play::Adopt(FailsLast)));
        plays.push(("retain".to_owned(), Play::Retain));
    }
    for edit in sample.edits().into_iter().filter(|edit| edit.outcome != Outcome::Other) {
        plays.push((format!("repair {}", edit.name), Play::Repair(edit)));
        if edit.outcome == Outcome::Destroyed {
            plays.push((format!("update after {}", edit.name), Play::UpdateAfterRebuild(edit, Succeeds)));
            plays.push((
                format!("update after {}, rolled back", edit.name),
                Play::UpdateAfterRebuild(edit, FailsLast),
            ));
        }
    }
    if sample.scale_request("", &mut fastrand::Rng::with_seed(0)).is_some() {
        plays.push(("scale".to_owned(), Play::Scale));
    }
    plays.into_iter().map(|(name, play)| Scenario { sample, name, play }).collect()
}

/// A scenario whose stage is set.
pub struct Staged {
    pub simulation: Simulation,
    play: Play,
    declarations: Declarations,
    /// The resource's id before the play, if it had one.
    id_before: Option<String>,
}

impl Scenario {
    pub fn stage(&self, is_traced: bool) -> Result<Staged, Violation> {
        let setup = Setup::of(self.sample);
        let conditions = Conditions { quotas: false, ..setup.conditions };
        let mut simulation = Simulation::new(Setup { is_traced, conditions, ..setup });
        let declarations = simulation.prepare(0);
        simulation.run_for(SignedDuration::from_secs(10))?;
        let base = |further: &[(&str, Value)]| declared(self.sample, &declarations.base, 0, further);
        let mut id_before = None;
        match self.play {
            Play::Create(_) => {}
            Play::Adopt(_) => {
                simulation.deploy(
                    "earlier",
                    alone(base(&[("OnDelete", json!("Retain"))])),
                    Sibling::Succeeds,
                );
                simulation.settle()?;
                id_before = simulation.live_id(&key("earlier", LOGICAL_ID));
                simulation.delete("earlier");
            }
            _ => {
                let is_retained = matches!(self.play, Play::Retain);
                simulation.deploy(STACK, alone(Declared { is_retained, ..base(&[]) }), Sibling::Succeeds);
                simulation.settle()?;
                id_before = simulation.live_id(&main_key());
            }
        }
        if let (Play::UpdateAfterRebuild(edit, _), Some(id)) = (self.play, &id_before) {
            simulation.meddle(edit.name, |models, now| (edit.apply)(models, id, now));
            simulation.run_for(A_CHECK)?;
            simulation.settle()?;
            id_before = simulation.live_id(&main_key());
        }
        if matches!(self.play, Play::Retain) {
            // No Delete comes, so the play is the hourly look at the stack.
            simulation.delete(STACK);
            simulation.run_for(SignedDuration::from_mins(55))?;
        }
        simulation.settle()?;
        simulation.run_for(SignedDuration::from_secs(100))?;
        Ok(Staged { simulation, play: self.play, declarations, id_before })
    }

    /// Whether what gets written depends on how far the work has come when it is cancelled.
    pub fn is_a_race(&self) -> bool {
        matches!(
            self.play,
            Play::Create(Sibling::FailsAfter(_)) | Play::Replace { sibling: Sibling::FailsAfter(_), .. }
        )
    }
}

/// A stage that is set once, and played on many times.
pub struct Stage {
    sample: &'static dyn Sample,
    world: Mutex<World>,
    play: Play,
    declarations: Declarations,
    id_before: Option<String>,
}

impl Stage {
    pub fn copy(&self) -> Staged {
        let world = self.world.lock().unwrap().fork();
        Staged {
            simulation: Simulation::around(self.sample, world, true),
            play: self.play,
            declarations: self.declarations.clone(),
            id_before: self.id_before.clone(),
        }
    }
}

impl Staged {
    pub fn freeze(self) -> Stage {
        let Self { simulation, play, declarations, id_before } = self;
        let world = Mutex::new(simulation.world().fork());
        Stage { sample: simulation.sample, world, play, declarations, id_before }
    }

    pub fn play(&mut self) -> Result<(), Violation> {
        let (simulation, Declarations { base, updates, replacements }) =
            (&mut self.simulation, &self.declarations);
        let (sample, id) = (simulation.sample, self.id_before.clone().unwrap_or_default());
        let mut deploy = |properties, lineage, further: &[(&str, Value)], sibling| {
            simulation.deploy(STACK, alone(declared(sample, properties, lineage, further)), sibling);
        };
        match self.play {
            Play::Create(sibling) => deploy(base, 0, &[], sibling),
            Play::Update { variant, sibling } => deploy(&updates[variant].1, 0, &[], sibling),
            Play::Replace { variant, sibling } => deploy(&replacements[variant].1, variant + 1, &[], sibling),
            Play::Adopt(sibling) => {
                deploy(base, 0, &[("Adopt", json!(id)), ("OnDelete", json!("Delete"))], sibling)
            }
            Play::UpdateAfterRebuild(_, sibling) => {
                deploy(base, 0, &[("DriftInterval", json!("4m"))], sibling)
            }
            Play::Repair(edit) => {
                simulation.meddle(edit.name, |models, now| (edit.apply)(models, &id, now));
                simulation.run_for(SignedDuration::from_mins(4))?;
            }
            Play::Scale => {
                simulation.scale(sample.scale_request(&id, &mut fastrand::Rng::with_seed(0)).unwrap())
            }
            Play::Delete => simulation.delete(STACK),
            Play::Retain => {
                simulation.run_for(A_CHECK)?;
            }
        }
        simulation.settle()
    }

    /// What must hold after any run, with a fault or without.
    pub fn judge(&mut self) -> Result<(), Violation> {
        let simulation = &mut self.simulation;
        let (status, held) = {
            let stack = &simulation.world().cloudformation.stacks[STACK];
            (stack.status, stack.resources.get(LOGICAL_ID).cloned())
        };
        let expected_status = match self.play {
            Play::Create(Sibling::Succeeds) | Play::Adopt(Sibling::Succeeds) => "CREATE_COMPLETE",
            Play::Repair(_) | Play::Scale => "CREATE_COMPLETE",
            Play::Create(_) | Play::Adopt(_) => "ROLLBACK_COMPLETE",
            Play::Delete | Play::Retain => "DELETE_COMPLETE",
            Play::Update { sibling, .. }
            | Play::Replace { sibling, .. }
            | Play::UpdateAfterRebuild(_, sibling) => {
                if sibling == Sibling::Succeeds {
                    "UPDATE_COMPLETE"
                } else {
                    "UPDATE_ROLLBACK_COMPLETE"
                }
            }
        };
        if status != expected_status {
            return Err(format!("the stack is {status}, not {expected_status}"));
        }
        let must_survive = match self.play {
            Play::Repair(edit) => edit.outcome == Outcome::Repaired,
            Play::Create(_) | Play::Replace { .. } | Play::Delete => false,
            _ => true,
        };
        let roots: Vec<_> = simulation
            .world()
            .models
            .live()
            .iter()
            .filter_map(|live| simulation.sample.reference(live))
            .collect();
        if must_survive
            && takes(simulation.sample, "Adopt")
            && !self.id_before.iter().all(|id| roots.contains(id))
        {
            return Err(format!("wrongly destroyed: {:?} is gone", self.id_before));
        }
        let Some(held) = held else {
            if matches!(self.play, Play::Adopt(_)) {
                simulation.world().cloudformation.let_go.insert(format!("earlier/{LOGICAL_ID}"), 1);
            }
            return simulation.world().judge_leftovers();
        };
        // A rollback cannot undo everything, such as an upgrade, and then shows that as drift.
        let status = simulation.record(&main_key()).status;
        let may_differ = matches!(self.play, Play::Update { sibling: Sibling::FailsLast, .. });
        match status.health {
            Health::Ready => simulation.judge_ready(&main_key(), &held.declared.properties),
            Health::Drifted if may_differ => Ok(()),
            health => Err(format!("the resource is {health:?}: {}", status.detail)),
        }
    }
}

impl Simulation {
    /// A resource that trueup calls Ready exists once, as declared, with the declared tags.
    pub fn judge_ready(&mut self, key: &ResourceKey, properties: &Value) -> Result<(), Violation> {
        let id = self.live_id(key).ok_or("the stack does not hold it")?;
        let world = &mut *self.world();
        if takes(self.sample, "Adopt") {
            let tagged = world.tagged_as(&key.to_string());
            let spare = world.cloudformation.let_go.get(&key.to_string()).copied().unwrap_or(0);
            if !(1..=1 + spare).contains(&tagged.len()) {
                return Err(format!("duplicate or missing: {key} is Ready, and has {tagged:?}"));
            }
            let live = world.models.live();
            let root = live.iter().find(|live| self.sample.reference(live).as_ref() == Some(&id)).unwrap();
            let mut declared = properties["Tags"].as_object().into_iter().flatten();
            if let Some((name, _)) =
                declared.find(|(name, value)| root.tags.get(*name).map(String::as_str) != value.as_str())
            {
                return Err(format!("{key} is Ready, and its tag {name} is {:?}", root.tags.get(name)));
            }
        }
        self.sample
            .verify(&mut world.models, properties, &id)
            .map_err(|why| format!("{key} is Ready, but {why}"))
    }
}
