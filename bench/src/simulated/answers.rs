//! How long CloudFormation waits for trueup, once the cloud has done its part.

use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use trueup_models::Conditions;
use trueup_models::emr::{ClusterState, Emr};
use trueup_simulation::cloudformation::Sibling;
use trueup_simulation::models::Models;
use trueup_simulation::scenarios::{alone, declared};
use trueup_simulation::{Simulation, samples};

use super::estate::{AS_ON_AWS, simulation};
use crate::report::{Table, percentile, time};

const DEPLOYS: u64 = 100;
const STEP: SignedDuration = SignedDuration::from_millis(100);

/// Each sample, and whether an event announces that it is ready.
const SAMPLES: [(&str, &str, bool); 6] = [
    ("EMR cluster with groups", "emr-groups", true),
    ("EMR cluster with fleets", "emr-fleets", true),
    ("AKS cluster", "aks", false),
    ("Network with managed NAT", "network", false),
    ("Network with fck-nat", "fck-nat", false),
    ("Virtual cluster", "virtual-cluster", false),
];

struct Timing {
    /// From the request until the resource was ready, or gone.
    wait: Duration,
    /// From then until the answer.
    delay: Duration,
    /// From the last change that the cloud made by itself, so with any writes that had to wait for that.
    since_cloud: Duration,
}

impl Timing {
    fn target(&self, is_announced: bool) -> Duration {
        if is_announced { Duration::from_secs(2) } else { (self.wait / 10).max(Duration::from_secs(5)) }
    }
}

pub fn run() -> Result<()> {
    let mut table = Table::new(
        format!("Ready to answered, in {DEPLOYS} simulated deploys of each"),
        &[
            "Resource",
            "Request",
            "Wait",
            "Delay p50",
            "At most",
            "Target",
            "Over it",
            "Since the cloud's last change, at most",
        ],
    );
    for (label, sample, is_announced) in SAMPLES {
        let lives = (0..DEPLOYS).map(|seed| create_and_delete(sample, seed, is_announced));
        let (creates, deletes): (Vec<_>, Vec<_>) = lives.collect::<Result<_>>()?;
        for (request, timings) in [("Create", creates), ("Delete", deletes)] {
            let of = |figure: &dyn Fn(&Timing) -> Duration, percent| {
                time(percentile(&timings.iter().map(figure).collect::<Vec<_>>(), percent))
            };
            table.row(&[
                &label,
                &request,
                &of(&|timing| timing.wait, 50),
                &of(&|timing| timing.delay, 50),
                &of(&|timing| timing.delay, 100),
                &of(&|timing| timing.target(is_announced), 50),
                &timings.iter().filter(|timing| timing.delay > timing.target(is_announced)).count(),
                &of(&|timing| timing.since_cloud, 100),
            ]);
        }
    }
    table.print();
    Ok(())
}

fn create_and_delete(sample: &str, seed: u64, is_emr: bool) -> Result<(Timing, Timing)> {
    let sample = samples::named(sample).context("there is no such sample")?;
    let mut simulation = simulation(sample, Conditions { seed, ..AS_ON_AWS });
    let (stack, properties) = (format!("stack{seed}"), simulation.prepare(0).base);
    // What the sample has set up comes to rest first, so that every later change is the resource's.
    simulation.run_for(SignedDuration::from_mins(20)).map_err(Error::msg)?;

    // A cluster's pools may change after it is ready, and no stack waits for that.
    let has_reached = |models: &mut Models, state| {
        is_emr && models.get::<Emr>().clusters().any(|it| !it.tags.is_empty() && it.state == state)
    };
    simulation.deploy(&stack, alone(declared(sample, &properties, 0, &[])), Sibling::Succeeds);
    let create = time_answer(&mut simulation, |models| has_reached(models, ClusterState::Waiting))?;
    simulation.settle().map_err(Error::msg)?;
    simulation.delete(&stack);
    let delete = time_answer(&mut simulation, |models| has_reached(models, ClusterState::Terminated))?;
    Ok((create, delete))
}

/// A resource is ready with its last change, be that the cloud's own or a write of trueup's.
fn time_answer(simulation: &mut Simulation, is_done: impl Fn(&mut Models) -> bool) -> Result<Timing> {
    let (request, asked_at) = (simulation.world().cloudformation.requests.len() - 1, simulation.now());
    let mut changes: Vec<Timestamp> = vec![asked_at];
    loop {
        let step_ends_at = simulation.now() + STEP;
        if !is_done(&mut simulation.world().models) {
            changes.extend(simulation.world().models.next_change().filter(|at| *at <= step_ends_at));
        }
        simulation.run_for(STEP).map_err(Error::msg)?;
        let world = simulation.world();
        if let Some((answered_at, answer)) = &world.cloudformation.requests[request].answer {
            ensure!(answer["Status"] == "SUCCESS", "{answer}");
            let changed_at = changes.into_iter().rfind(|at| at <= answered_at).unwrap_or(asked_at);
            let last_write = world.calls.iter().rfind(|call| call.wrote && call.at <= *answered_at);
            let ready_at = last_write.map_or(changed_at, |write| write.at.max(changed_at));
            let until_answer = |at| answered_at.duration_since(at).unsigned_abs();
            let wait = ready_at.duration_since(asked_at).unsigned_abs();
            return Ok(Timing { wait, delay: until_answer(ready_at), since_cloud: until_answer(changed_at) });
        }
    }
}
