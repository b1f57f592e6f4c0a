//! The suite that every kind must pass.

use trueup_simulation::faults::Fault;

use trueup_simulation::{
    crash_points, first_failure, samples, scenarios, simulated_table, store_contract, storm,
};

/// A count rather than a time, so that every machine runs the same storms.
const STORMS_PER_SAMPLE: u64 = 220;

#[test]
fn every_kind_has_a_sample() {
    for kind in trueup_kinds::all() {
        let type_name = kind.profile.type_name;
        assert!(samples::ALL.iter().any(|sample| sample.type_name() == type_name), "{type_name}");
    }
}

#[test]
fn a_fault_at_any_call_ends_as_the_clean_run_does() {
    for sample in samples::ALL {
        let check = |scenario| {
            crash_points::check(&scenario, &Fault::AT_EVERY_CALL).unwrap_or_else(|trace| panic!("{trace}"))
        };
        let counts: Vec<_> = scenarios::all_for(*sample).into_iter().map(check).collect();
        assert!(counts.iter().all(|counts| counts.distinct > 1), "no fault made any difference");
        let runs: usize = counts.iter().map(|counts| counts.runs).sum();
        let distinct: usize = counts.iter().map(|counts| counts.distinct).sum();
        println!("{}: {} scenarios, {runs} runs, {distinct} to the end", sample.name(), counts.len());
    }
}

#[test]
fn storms_break_no_promise() {
    let cases =
        (0..STORMS_PER_SAMPLE).flat_map(|seed| samples::ALL.iter().map(move |sample| (*sample, seed)));
    if let Some(((sample, seed), trace)) =
        first_failure(cases, |(sample, seed)| storm::check(sample, seed).map(drop))
    {
        panic!("{trace}\n({}, seed {seed})", sample.name());
    }
}

#[test]
fn a_seed_decides_everything() {
    // The SDK writes maps in an order of its own, so request bodies are left out.
    let course = |sample, seed| {
        let (trace, outcome) = storm::traced(sample, seed);
        let lines = trace.lines().map(|line| line.split_whitespace().take(2).collect::<String>());
        (lines.collect::<Vec<_>>(), outcome.unwrap().calls)
    };
    for sample in samples::ALL {
        assert_eq!(course(*sample, 1), course(*sample, 1), "{}", sample.name());
        assert_ne!(course(*sample, 1), course(*sample, 2));
    }
}

#[test]
fn the_simulated_table_keeps_the_contract_that_it_shares_with_dynamodb() {
    futures::executor::block_on(store_contract::check(&simulated_table()));
}
