//! Runs the simulation for longer than the tests do, and replays what failed.

use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clap::Parser;
use trueup_simulation::faults::Fault;
use trueup_simulation::samples::{self, Sample};
use trueup_simulation::storm::{self, Counts};
use trueup_simulation::{crash_points, first_failure, scenarios};

#[derive(Parser)]
enum Command {
    /// Runs storms until one fails or a limit is reached.
    Storms {
        /// Only this sample, rather than each in turn.
        #[arg(value_parser = sample)]
        sample: Option<&'static dyn Sample>,
        #[arg(long, default_value_t = 0)]
        first_seed: u64,
        #[arg(long, default_value_t = u64::MAX)]
        count: u64,
        #[arg(long, default_value_t = 1800)]
        seconds: u64,
    },
    /// Prints the trace of one storm.
    Replay {
        #[arg(value_parser = sample)]
        sample: &'static dyn Sample,
        seed: u64,
    },
    /// Fails every call of every scenario in every way.
    CrashPoints {
        #[arg(value_parser = sample)]
        sample: Option<&'static dyn Sample>,
        /// Only the scenario of this name.
        scenario: Option<String>,
        /// Only each scenario's clean run.
        #[arg(long)]
        clean: bool,
    },
}

fn sample(name: &str) -> Result<&'static dyn Sample, String> {
    let names = || samples::ALL.iter().map(|sample| sample.name()).collect::<Vec<_>>().join(", ");
    samples::named(name).ok_or_else(|| format!("the samples are {}", names()))
}

fn chosen(sample: Option<&'static dyn Sample>) -> Vec<&'static dyn Sample> {
    sample.map_or_else(|| samples::ALL.to_vec(), |sample| vec![sample])
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Storms { sample, first_seed, count, seconds } => storms(
            &chosen(sample),
            first_seed..first_seed.saturating_add(count),
            Duration::from_secs(seconds),
        ),
        Command::Replay { sample, seed } => {
            let (trace, outcome) = storm::traced(sample, seed);
            println!("{trace}");
            outcome.map(drop)
        }
        Command::CrashPoints { sample, scenario, clean } => {
            let faults: &[Fault] = if clean { &[] } else { &Fault::AT_EVERY_CALL };
            every_crash_point(&chosen(sample), scenario.as_deref(), faults)
        }
    };
    outcome.map_or_else(
        |failure| {
            println!("{failure}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn storms(
    samples: &[&'static dyn Sample],
    seeds: std::ops::Range<u64>,
    limit: Duration,
) -> Result<(), String> {
    let started = Instant::now();
    let totals = Mutex::new(vec![(0, Duration::ZERO, Counts::default()); samples.len()]);
    // Each sample gets an equal share of the time, so that a slow one does not crowd out the rest.
    let least_run = || (0..samples.len()).min_by_key(|index| totals.lock().unwrap()[*index].1).unwrap_or(0);
    let cases = seeds.take_while(|_| started.elapsed() < limit).map(|seed| (least_run(), seed));
    let failure = first_failure(cases, |(index, seed)| {
        let began = Instant::now();
        let counts = storm::check(samples[index], seed)?;
        let (storms, time, total) = &mut totals.lock().unwrap()[index];
        *storms += 1;
        *time += began.elapsed();
        total.calls += counts.calls;
        total.faults += counts.faults;
        total.requests += counts.requests;
        Ok(())
    });
    for (sample, (storms, _, Counts { calls, faults, requests })) in
        samples.iter().zip(totals.into_inner().unwrap())
    {
        println!(
            "{:20} {storms:7} storms {requests:8} requests {calls:10} calls {faults:8} faults",
            sample.name()
        );
    }
    println!("in {} s", started.elapsed().as_secs());
    failure.map_or(Ok(()), |((index, seed), failure)| {
        Err(format!("{failure}\n({}, seed {seed})", samples[index].name()))
    })
}

fn every_crash_point(
    samples: &[&'static dyn Sample],
    only: Option<&str>,
    faults: &[Fault],
) -> Result<(), String> {
    let all = samples.iter().flat_map(|sample| scenarios::all_for(*sample));
    let mut total = 0;
    for scenario in all.filter(|scenario| only.is_none_or(|name| scenario.name == name)) {
        let started = Instant::now();
        let crash_points::Counts { runs, distinct } = crash_points::check(&scenario, faults)?;
        println!(
            "{:20} {:44} {runs:6} runs {distinct:5} to the end {:6.1?}",
            scenario.sample.name(),
            scenario.name,
            started.elapsed()
        );
        total += runs;
    }
    println!("{total} runs");
    if total == 0 { Err("no scenario has that name".to_owned()) } else { Ok(()) }
}
