//! A random history of deploys, outside edits and faults, then calm, silence and a teardown.

mod ending;
mod formula;
mod sizes;

use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::{Value, json};
use trueup_core::ResourceKey;
use trueup_core::input::Command;
use trueup_models::{Conditions, Pace};

use crate::cloudformation::{Declared, Sibling, Template, key};
use crate::faults::Faults;
use crate::samples::{Declarations, Outcome, Sample, rollout};
use crate::scenarios::{LOGICAL_ID, alone, declared, takes};
use crate::{Excuse, Excuses, Setup, Simulation, Violation};

#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub calls: usize,
    pub faults: usize,
    pub requests: usize,
    pub excuses: Excuses,
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.faults += other.faults;
        self.requests += other.requests;
        self.excuses.add(&other.excuses);
    }
}

/// A failure comes with its trace, and the command that replays it.
pub fn check(sample: &'static dyn Sample, seed: u64) -> Result<Counts, String> {
    Storm::new(sample, seed, false).run().map_err(|_| {
        let (trace, outcome) = traced(sample, seed);
        let (name, violation) = (sample.name(), outcome.err().unwrap_or("the failure did not repeat".to_owned()));
        format!("{trace}\n\n{name}, seed {seed}: {violation}\nreplay: cargo run --bin simulate -- replay {name} {seed}")
    })
}

pub fn traced(sample: &'static dyn Sample, seed: u64) -> (String, Result<Counts, Violation>) {
    let mut storm = Storm::new(sample, seed, true);
    let outcome = storm.run();
    (storm.simulation.trace(), outcome)
}

/// Every record that a storm saves.
pub fn saves(sample: &'static dyn Sample, seed: u64) -> Result<Vec<String>, Violation> {
    let mut storm = Storm::new(sample, seed, false);
    storm.simulation.world().table.saves = Some(Vec::new());
    storm.run()?;
    Ok(storm.simulation.world().table.saves.take().unwrap_or_default())
}

struct Slot {
    key: ResourceKey,
    declarations: Declarations,
    is_retained: bool,
    retains_replaced: bool,
    /// The common properties that all of its declarations have.
    lasting: Vec<(&'static str, Value)>,
    has_been_declared: bool,
    is_paused: bool,
    /// Whether anything was done to it behind trueup's back.
    is_edited: bool,
    /// The ids of what was destroyed behind trueup's back.
    destroyed: Vec<String>,
}

struct Storm {
    simulation: Simulation,
    rng: Rng,
    slots: Vec<Slot>,
    /// The stack that is being worked on. When it is beyond use, another takes its place.
    stack: String,
    /// Whether it keeps to one scaled resource, whose size is then known exactly.
    is_about_sizes: bool,
    /// Whether CloudTrail reports the outside edits.
    has_trail: bool,
}

impl Storm {
    fn new(sample: &'static dyn Sample, seed: u64, is_traced: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let conditions = Conditions {
            seed: rng.u64(..),
            pace: if rng.u8(0..3) == 0 { Pace::Realistic } else { Pace::Brisk },
            read_lag: SignedDuration::from_millis(rng.choice([0, 1500, 8000]).unwrap()),
            quotas: true,
            page_size: rng.choice([None, Some(2)]).unwrap(),
        };
        let simulation = Simulation::new(Setup { sample, conditions, verifies_requests: true, is_traced });
        simulation.world().faults = Faults {
            call_chance: rng.choice([0, 5, 30]).unwrap(),
            write_chance: rng.choice([0, 50, 250]).unwrap(),
            message_chance: rng.choice([0, 20, 100]).unwrap(),
            ..Faults::default()
        };
        let is_about_sizes = seed % 4 == 3 && sample.has_storms_about_sizes();
        Self {
            simulation,
            rng,
            slots: Vec::new(),
            stack: String::new(),
            is_about_sizes,
            has_trail: !seed.is_multiple_of(3),
        }
    }

    fn rage(&mut self) -> Result<(), Violation> {
        self.start_jobs();
        self.deploy()?;
        for _ in 0..self.rng.usize(3..10) {
            let longest = self.rng.choice([2, 20, 120, 600]).unwrap();
            self.simulation.run_for(SignedDuration::from_millis(self.rng.i64(0..longest * 1000)))?;
            match self.rng.u8(0..10) {
                0..4 => self.deploy()?,
                4..7 => self.edit(),
                _ => self.harass()?,
            }
        }
        Ok(())
    }

    fn run(&mut self) -> Result<Counts, Violation> {
        if self.is_about_sizes {
            self.play_sizes()?;
        } else {
            self.rage()?;
        }
        self.calm()?;
        self.judge_convergence()?;
        self.judge_silence()?;
        self.tear_down()?;
        let world = self.simulation.world();
        world.judge_scale_requests()?;
        Ok(Counts {
            calls: world.calls.len(),
            faults: world.faults_injected,
            requests: world.cloudformation.requests.len(),
            excuses: world.excuses.clone(),
        })
    }

    /// A quarter of the storms have none, so that idle clusters are met too.
    fn start_jobs(&mut self) {
        let seed = self.rng.get_seed();
        if self.simulation.sample.runs_jobs() && !seed.is_multiple_of(4) {
            self.simulation.world().start_jobs(seed);
        }
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(0..chances) == 0
    }

    fn deploy(&mut self) -> Result<(), Violation> {
        if self.simulation.world().cloudformation.is_busy(&self.stack) && self.one_in(2) {
            self.simulation.await_stack(&self.stack)?;
        }
        let status = self.simulation.world().cloudformation.stacks.get(&self.stack).map(|stack| stack.status);
        match status {
            Some(status) if status.ends_with("_IN_PROGRESS") => return Ok(()),
            Some("CREATE_COMPLETE" | "UPDATE_COMPLETE" | "UPDATE_ROLLBACK_COMPLETE") if self.one_in(8) => {
                self.simulation.delete(&self.stack);
                return Ok(());
            }
            Some("CREATE_COMPLETE" | "UPDATE_COMPLETE" | "UPDATE_ROLLBACK_COMPLETE") => {}
            _ => self.start_stack()?,
        }
        let mut template = Template::new();
        for slot in 0..self.slots.len() {
            let is_left_out = self.one_in(10);
            if self.slots[slot].key.stack_name() == self.stack && !is_left_out {
                template.insert(self.slots[slot].key.logical_id.clone(), self.declare(slot));
            }
        }
        let sibling = match self.rng.u8(0..10) {
            0 => Sibling::FailsLast,
            1 => Sibling::FailsLastAndSwaps,
            2 => Sibling::FailsAfter(SignedDuration::from_millis(
                self.rng.choice([100, 1500, 4000, 60_000]).unwrap(),
            )),
            _ => Sibling::Succeeds,
        };
        self.simulation.deploy(&self.stack, template, sibling);
        Ok(())
    }

    fn start_stack(&mut self) -> Result<(), Violation> {
        self.stack = format!("stack{}", self.slots.len());
        for logical_id in ["First", "Second"].into_iter().take(1 + usize::from(self.one_in(3))) {
            let declarations = self.simulation.prepare(self.slots.len());
            self.simulation.run_for(SignedDuration::from_secs(10))?;
            let mut lasting = Vec::new();
            if self.one_in(6) {
                lasting.push(("OnDelete", json!(self.rng.choice(["Retain", "Delete"]))));
            }
            if takes(self.simulation.sample, "Adopt") && self.one_in(6) {
                let id = self.build_to_adopt(&declarations)?;
                if !lasting.contains(&("OnDelete", json!("Delete"))) {
                    self.simulation.world().oracle.retained.insert(id.clone());
                }
                // An adoption that is undone is released whole, with any part that it has gained.
                self.simulation
                    .world()
                    .cloudformation
                    .let_go
                    .entry(format!("{}/{logical_id}", self.stack))
                    .or_default();
                lasting.push(("Adopt", json!(id)));
            }
            let (is_retained, retains_replaced) = (self.one_in(12), self.one_in(12));
            self.slots.push(Slot {
                key: key(&self.stack, logical_id),
                declarations,
                is_retained,
                retains_replaced,
                lasting,
                has_been_declared: false,
                is_paused: false,
                is_edited: false,
                destroyed: Vec::new(),
            });
        }
        Ok(())
    }

    /// Has another stack build a resource and let go of it, while the weather is fine.
    fn build_to_adopt(&mut self, declarations: &Declarations) -> Result<String, Violation> {
        let simulation = &mut self.simulation;
        let faults = std::mem::take(&mut simulation.world().faults);
        let stack = format!("earlier{}", self.slots.len());
        let kept = declared(simulation.sample, &declarations.base, 0, &[("OnDelete", json!("Retain"))]);
        simulation.deploy(&stack, alone(kept), Sibling::Succeeds);
        simulation.await_stack(&stack)?;
        let id = simulation.live_id(&key(&stack, LOGICAL_ID)).unwrap_or_else(|| "nothing".to_owned());
        simulation.delete(&stack);
        simulation.await_stack(&stack)?;
        simulation.run_for(SignedDuration::from_secs(10))?;
        let world = &mut *simulation.world();
        world.oracle.retained.remove(&id);
        world.faults = faults;
        Ok(id)
    }

    fn declare(&mut self, slot: usize) -> Declared {
        let Slot { key, lasting, has_been_declared, .. } = &mut self.slots[slot];
        let is_first = !std::mem::replace(has_been_declared, true);
        // Only the first Create finds the resource as it was built.
        if !is_first
            && self.simulation.world().cloudformation.held(key.stack_name(), &key.logical_id).is_none()
        {
            lasting.retain(|(name, _)| *name != "Adopt");
        }
        let adopts = is_first && lasting.iter().any(|(name, _)| *name == "Adopt");
        let mut further = lasting.clone();
        for (chances, name, value) in [
            (4, "DriftPolicy", json!(self.rng.choice(["Report", "Report", "Ignore"]))),
            (8, "WaitFor", json!("Accepted")),
            (10, "ServiceTimeout", json!(self.rng.choice([20, 100, 400]).unwrap())),
            (10, "Replacement", json!("Refuse")),
            (20, "Misspelt", json!(true)),
        ] {
            if self.one_in(chances) {
                further.push((name, value));
            }
        }
        let Slot {
            declarations: Declarations { base, updates, replacements },
            is_retained,
            retains_replaced,
            ..
        } = &self.slots[slot];
        let in_place = updates.iter().map(|(_, properties)| (properties, 0));
        let replacing =
            replacements.iter().enumerate().map(|(index, (_, properties))| (properties, index + 1));
        let choices: Vec<_> = [(base, 0)].into_iter().chain(in_place).chain(replacing).collect();
        let (properties, lineage) = if adopts { (base, 0) } else { self.rng.choice(choices).unwrap() };
        let mut declared = declared(self.simulation.sample, properties, lineage, &further);
        if further.iter().any(|(name, _)| *name == "Misspelt") {
            declared.properties["Misspelt"] = json!(true);
        }
        Declared { is_retained: *is_retained, retains_replaced: *retains_replaced, ..declared }
    }

    /// A slot, and the id of what now stands for it.
    fn pick(&mut self) -> Option<(usize, String)> {
        let held = self
            .slots
            .iter()
            .enumerate()
            .filter_map(|(index, slot)| Some((index, self.simulation.live_id(&slot.key)?)));
        let held: Vec<_> = held.collect();
        self.rng.choice(held)
    }

    fn edit(&mut self) {
        let Some((slot, id)) = self.pick() else { return };
        let sample = self.simulation.sample;
        if let Some(request) = sample.scale_request(&id, &mut self.rng).filter(|_| self.rng.bool()) {
            return self.simulation.scale(request);
        }
        let Some(edit) = self.rng.choice(sample.edits()) else { return };
        let key = &self.slots[slot].key;
        // A limit of promise 3: until its first read, tags are all that mark a resource as ours.
        if edit.outcome == Outcome::Retagged && !self.simulation.world().has_been_read(key, &id) {
            return self.simulation.world().excuse(Excuse::UntaggedUnread);
        }
        self.simulation.world().note_edit(key, &edit);
        self.slots[slot].is_edited = true;
        self.slots[slot].destroyed.extend((edit.outcome == Outcome::Destroyed).then(|| id.clone()));
        self.simulation
            .meddle(&format!("{} on {id}", edit.name), |models, now| (edit.apply)(models, &id, now));
        if self.has_trail {
            self.simulation.report_call(if edit.name.contains("tag") { "AddTags" } else { "Modify" }, &id);
        }
    }

    fn harass(&mut self) -> Result<(), Violation> {
        let Some(slot) = self.rng.choice(0..self.slots.len()) else { return Ok(()) };
        let key = self.slots[slot].key.clone();
        match self.rng.u8(0..8) {
            0 | 1 => self.simulation.wake(&key, self.rng.usize(2..8)),
            2 | 3 => {
                let replayed = self
                    .rng
                    .choice(&self.simulation.world().cloudformation.requests)
                    .map(|sent| sent.event.clone());
                replayed.into_iter().for_each(|event| self.simulation.deliver_request(event));
            }
            4 => {
                let until = self.simulation.now() + SignedDuration::from_secs(self.rng.i64(1..200));
                self.simulation.world().faults.table_down_until = Some(until);
            }
            5 if self.one_in(2) => {
                {
                    let world = &mut *self.simulation.world();
                    // With what a deploy under way may yet put in its place.
                    let count = world.tagged_as(&key.to_string()).len() + 1;
                    *world.cloudformation.let_go.entry(key.to_string()).or_default() += count;
                }
                self.simulation.command(&key, Command::Release)?;
            }
            _ => {
                let commands = [Command::Pause, Command::Pause, Command::Repair, Command::RepairDisruptively];
                let rotates = self.simulation.sample.name() == rollout::NAME && self.one_in(2);
                let command = if rotates { Command::Rotate } else { self.rng.choice(commands).unwrap() };
                self.slots[slot].is_paused |= command == Command::Pause;
                self.simulation.command(&key, command)?;
            }
        }
        Ok(())
    }
}
