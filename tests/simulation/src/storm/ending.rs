//! What must hold once the faults have stopped: convergence, silence and a teardown that leaves nothing.

use jiff::SignedDuration;
use trueup_core::ResourceKey;
use trueup_core::input::Command;

use super::{Slot, Storm};
use crate::faults::Faults;
use crate::scenarios::A_CHECK;
use crate::{Excuse, Simulation, Violation};

/// Once the faults stop and the stacks have settled, everything must converge within this time.
const CONVERGENCE: SignedDuration = SignedDuration::from_mins(90);
/// Time for the slowest sweep to find a twin, and for the slowest audit to find a retained resource.
const A_SWEEP: SignedDuration = SignedDuration::from_mins(17);
const AN_AUDIT: SignedDuration = SignedDuration::from_mins(67);

impl Storm {
    pub(super) fn calm(&mut self) -> Result<(), Violation> {
        self.simulation.world().faults = Faults::default();
        self.simulation.world().stop_jobs();
        let sample = self.simulation.sample;
        self.simulation.meddle("calm", |models, now| sample.calm(models, now));
        while !self.simulation.world().cloudformation.is_idle() {
            self.simulation.run_for(SignedDuration::from_secs(20))?;
        }
        for slot in self.slots.iter().filter(|slot| slot.is_paused) {
            self.simulation.command(&slot.key, Command::Resume)?;
        }
        self.simulation.world().oracle.calmed_at = Some(self.simulation.now());
        Ok(())
    }

    pub(super) fn judge_convergence(&mut self) -> Result<(), Violation> {
        let started = self.simulation.now();
        self.simulation.settle()?;
        let may_have_twins = !self.simulation.world().oracle.late.is_empty();
        self.simulation.run_for(if may_have_twins { A_SWEEP } else { A_CHECK })?;
        loop {
            self.attend()?;
            self.simulation.settle()?;
            let is_late = self.simulation.now() > started + CONVERGENCE;
            let verdicts = self.slots.iter().map(|slot| self.simulation.judge_health(&slot.key));
            match verdicts.collect::<Result<Vec<_>, _>>() {
                Ok(_) if is_late => return Err("no convergence within the bound".to_owned()),
                Ok(excuses) => {
                    excuses.into_iter().flatten().for_each(|excuse| self.simulation.world().excuse(excuse));
                    return Ok(());
                }
                Err(violation) if is_late => return Err(violation),
                Err(_) => self.simulation.run_for(A_CHECK)?,
            }
        }
    }

    /// Does what a person would: removes what the alarm names, and repairs what a policy leaves.
    fn attend(&mut self) -> Result<(), Violation> {
        for Slot { key, is_edited, destroyed, .. } in &self.slots {
            tidy_up(&mut self.simulation, key, destroyed)?;
            let (has_leftover, policy) = {
                let world = self.simulation.world();
                let held = world.cloudformation.held(key.stack_name(), &key.logical_id);
                (
                    world.reports_leftover(key),
                    held.map(|held| held.declared.properties["DriftPolicy"].clone()),
                )
            };
            if has_leftover {
                self.simulation.command(key, Command::RepairDisruptively)?;
            } else if *is_edited && policy.is_some_and(|policy| !policy.is_null()) {
                self.simulation.command(key, Command::Repair)?;
            }
        }
        Ok(())
    }

    pub(super) fn judge_silence(&mut self) -> Result<(), Violation> {
        // What a stack let go of, or never heard of, is seen to when trueup next looks at the stack.
        if self.simulation.world().awaits_audit() {
            self.simulation.run_for(AN_AUDIT)?;
            self.simulation.settle()?;
        }
        self.simulation.judge_silence()
    }

    pub(super) fn tear_down(&mut self) -> Result<(), Violation> {
        self.start_jobs();
        let stacks = self.simulation.world().cloudformation.stacks.clone();
        for (name, _) in stacks.iter().filter(|(_, stack)| stack.status != "DELETE_COMPLETE") {
            // A short timeout has had its turn in the storm; a person would now wait as long as it takes.
            self.simulation.world().cloudformation.set_timeouts(name, 3600);
            self.simulation.delete(name);
        }
        self.simulation.settle()?;
        self.simulation.world().stop_jobs();
        let stacks = self.simulation.world().cloudformation.stacks.clone();
        if stacks.values().any(|stack| stack.status != "DELETE_COMPLETE") {
            return Err("a stack could not be deleted once the faults had stopped".to_owned());
        }
        let started = self.simulation.now();
        loop {
            let verdict = self.simulation.world().judge_leftovers();
            match verdict {
                Ok(given_up) => {
                    (0..given_up).for_each(|_| self.simulation.world().excuse(Excuse::GivenUp));
                    return Ok(());
                }
                Err(violation) if self.simulation.now() > started + AN_AUDIT => return Err(violation),
                Err(_) => self.attend()?,
            }
            self.simulation.run_for(A_CHECK)?;
            self.simulation.settle()?;
        }
    }
}

/// Sees to what the storm's own actions have left for a person.
fn tidy_up(simulation: &mut Simulation, key: &ResourceKey, destroyed: &[String]) -> Result<(), Violation> {
    let status = simulation.world().status(key);
    let failed_with = |id| status.detail.contains(&format!("the rotation failed: cluster {id} "));
    if destroyed.iter().any(failed_with) {
        simulation.command(key, Command::Resume)?;
    }
    // After a release, a stale `Adopt` can name a resource that has parts of an older template.
    let was_released = simulation.world().was_released(key);
    let Some(id) = simulation.live_id(key).filter(|_| was_released) else { return Ok(()) };
    for drift in &status.drift {
        if drift.left_because.as_ref().is_some_and(|why| why.contains("never declared")) {
            let field = &drift.difference.field;
            simulation.meddle(field, |models, _| simulation.sample.remove_by_hand(models, &id, field));
        }
    }
    Ok(())
}
