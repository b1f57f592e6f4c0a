//! Repeats a scenario once for every call that it makes and every fault that a call can meet.

use std::collections::BTreeMap;

use trueup_contract::tags;
use trueup_engine::record::Health;

use crate::faults::Fault;
use crate::scenarios::{A_CHECK, Scenario, Staged, main_key, takes};
use crate::{Violation, first_failure};

/// What a run leaves in the table.
#[derive(Debug, PartialEq)]
struct EndState {
    health: Health,
    claims: usize,
    subscriptions: usize,
}

struct Run {
    /// How many calls the play itself made.
    calls: usize,
    /// What it leaves in the cloud, without the ids and times in which two runs may differ.
    resources: Vec<String>,
    end: EndState,
    writes: BTreeMap<String, usize>,
}

/// Tries every `stride`th pair of call and fault. Gives the number of runs, or the first violation
/// with its trace.
pub fn check(scenario: &Scenario, faults: &[Fault], stride: usize) -> Result<usize, String> {
    let stage = scenario.stage(false)?.freeze();
    let clean = run(&mut stage.copy(), None).map_err(|_| replay(scenario, None, None))?;
    let points: Vec<_> = (0..clean.calls)
        .flat_map(|call| faults.iter().map(move |fault| (call, *fault)))
        .step_by(stride)
        .collect();
    let failure = first_failure(points.iter().copied(), |point| {
        compare(scenario, &clean, &run(&mut stage.copy(), Some(point))?)
    });
    match failure {
        Some((point, _)) => Err(replay(scenario, Some(point), Some(&clean))),
        None => Ok(1 + points.len()),
    }
}

fn replay(scenario: &Scenario, point: Option<(usize, Fault)>, clean: Option<&Run>) -> String {
    let mut staged = match scenario.stage(true) {
        Ok(staged) => staged.freeze().copy(),
        Err(violation) => return violation,
    };
    let outcome =
        run(&mut staged, point).and_then(|run| clean.map_or(Ok(()), |clean| compare(scenario, clean, &run)));
    let violation = outcome.err().unwrap_or_else(|| "the failure did not repeat".to_owned());
    let (sample, name) = (scenario.sample.name(), &scenario.name);
    format!(
        "{}\n\n{sample} / {name}, fault {point:?}: {violation}\nreplay: cargo run --bin simulate -- crash-points {sample} '{name}'",
        staged.simulation.trace()
    )
}

fn run(staged: &mut Staged, point: Option<(usize, Fault)>) -> Result<Run, Violation> {
    let first_call = staged.simulation.world().calls.len();
    staged.simulation.world().faults.at_call = point.map(|(call, fault)| (first_call + call, fault));
    staged.play()?;
    let calls = staged.simulation.world().calls.len() - first_call;
    staged.simulation.run_for(A_CHECK)?;
    staged.simulation.settle()?;
    staged.judge()?;

    let health = staged.simulation.record(&main_key()).status.health;
    let world = staged.simulation.world();
    if point.is_some() && world.faults_injected != 1 {
        return Err("the run did not reach its crash point".to_owned());
    }
    let describe = |live: trueup_models::LiveResource| {
        let owner = live.tags.get(tags::RESOURCE);
        format!("{} {owner:?} {:?} {}", live.what, tags::declarable(&live.tags), live.shape)
    };
    let mut resources: Vec<_> = world.models.live().into_iter().map(describe).collect();
    resources.sort();
    let mut writes = BTreeMap::new();
    for call in world.calls[first_call..].iter().filter(|call| call.wrote) {
        *writes.entry(call.name.clone()).or_default() += 1;
    }
    let end =
        EndState { health, claims: world.table.claims.len(), subscriptions: world.table.subscriptions.len() };
    Ok(Run { calls, resources, end, writes })
}

fn compare(scenario: &Scenario, clean: &Run, faulty: &Run) -> Result<(), Violation> {
    // A type that owns nothing undoes nothing, so how far a cancelled deploy got stays visible.
    let may_differ = scenario.is_a_race() && !takes(scenario.sample, "OnDelete");
    let is_alike = (may_differ || faulty.resources == clean.resources) && faulty.end == clean.end;
    if !is_alike {
        return Err(format!(
            "the end state differs\n  clean: {:?}\n  here:  {:?}",
            (&clean.end, &clean.resources),
            (&faulty.end, &faulty.resources)
        ));
    }
    let needed = |action| clean.writes.get(action).copied().unwrap_or(0);
    match faulty.writes.iter().find(|(action, count)| **count > needed(*action)) {
        Some((action, count)) if !scenario.is_a_race() => Err(format!(
            "needless write: {action} {count} times, against {} in the clean run",
            needed(action)
        )),
        _ => Ok(()),
    }
}
