//! The suite that every kind must pass.

mod oracle;

use std::sync::Mutex;

use trueup_simulation::samples::Sample;
use trueup_simulation::{
    crash_points, first_failure, samples, scenarios, simulated_table, store_contract, storm,
};

/// `make storms` tries them all.
const POINTS_PER_SCENARIO: usize = 12;

/// A count rather than a time, so that every machine runs the same storms. A network's cost the most.
fn storms_of(sample: &dyn Sample) -> u64 {
    if sample.type_name() == "Custom::Network" { 12 } else { 80 }
}

#[test]
fn every_kind_has_a_sample() {
    for kind in trueup_kinds::all() {
        let type_name = kind.profile.type_name;
        assert!(samples::ALL.iter().any(|sample| sample.type_name() == type_name), "{type_name}");
    }
}

#[test]
fn a_fault_at_any_call_ends_as_the_clean_run_does() {
    for sample in samples::stressed() {
        let mut total = crash_points::Counts::default();
        for scenario in scenarios::all_for(sample) {
            let counts =
                crash_points::check(&scenario, POINTS_PER_SCENARIO).unwrap_or_else(|trace| panic!("{trace}"));
            assert!(counts.distinct > 1, "no fault made any difference to {}", scenario.name);
            total.add(&counts);
        }
        println!("{}: {} runs, {} to the end, {}", sample.name(), total.runs, total.distinct, total.excuses);
    }
}

#[test]
fn storms_break_no_promise() {
    let cases =
        || samples::stressed().flat_map(|sample| (0..storms_of(sample)).map(move |seed| (sample, seed)));
    let total = Mutex::new(storm::Counts::default());
    let run = |(sample, seed)| storm::check(sample, seed).map(|counts| total.lock().unwrap().add(&counts));
    if let Some(((sample, seed), trace)) = first_failure(cases(), run) {
        panic!("{trace}\n({}, seed {seed})", sample.name());
    }
    println!("{} storms, {}", cases().count(), total.into_inner().unwrap().excuses);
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

/// Histories too long to write out as stories, each with what it holds trueup to.
const TELLING_STORMS: &[(&str, u64, &str)] = &[
    ("aks", 70_009, "an adoption that is rolled back leaves the kubeconfig that it found"),
    ("aks", 2_000_566, "the next deploy finishes an upgrade that failed after its answer"),
    ("aks", 2_001_427, "a rollback that an operation's failure has stopped goes on"),
    ("aks", 3_001_270, "a rollback does not trust reads from before the write that failed"),
    ("aks", 3_001_877, "an update that adopts again removes the pool that it leaves out"),
    ("aks", 105_336_374_727, "an update that takes a released cluster back does not shrink it"),
    ("aks", 105_336_374_866, "a rollback that learns of a failed upgrade takes no drift for its edit"),
    ("aks", 179_142_502_109, "a pool that lands late on a recreated cluster is removed"),
    ("aks", 192_334_723_911, "a rollback voids the request that its deploy left unanswered"),
    ("aks", 192_334_730_372, "a cluster that is taken back has its kubeconfig tagged under any policy"),
    ("aks", 216_866_406_328, "a rollback from another name takes no drift for its edit"),
    ("aks", 216_866_406_791, "an adoption after a release leaves a pool that it does not declare"),
    ("aks", 802_176_483_360, "a recreation that is deleted before it has begun removes the kubeconfig"),
    ("emr-capacity", 105_336_375_236, "a scale request waits for as long as its stack rolls back"),
    ("emr-capacity", 109_625_355_165, "growth behind a resize from before trueup is not a shortage"),
    ("emr-capacity", 325_740_236_602, "a scale request does not wait for ever on a failed rollback"),
    ("emr-fleets", 2_002_376, "a reconfiguration stays owed through later updates"),
    ("emr-fleets", 4_000_193, "growth that is queued behind somebody's shrink is not a shortage"),
    ("emr-fleets", 4_001_085, "a new try for Spot is timed from when EMR is asked"),
    ("emr-fleets", 105_336_375_461, "a pause does not end the wait of a reconfiguration that is owed"),
    ("emr-fleets", 827_325_528_998, "a fleet that is sent back to its size still has resizes to finish"),
    ("emr-groups", 2_002_385, "a reconfiguration that is owed is not taken for drift"),
    ("emr-groups", 179_142_500_520, "a swap leaves no resize for a later check to make"),
    ("emr-groups", 179_142_502_672, "a swapped group's wait for Spot starts over"),
    ("emr-groups", 179_142_502_749, "a rollback removes what a call with a lost reply has configured"),
    ("emr-groups", 179_142_504_500, "a scale request reaches a cluster that reads do not show yet"),
    ("emr-groups", 216_866_407_538, "a rollback during a pause takes back the stand-ins of its deploy"),
    (
        "emr-groups",
        216_866_407_653,
        "under `DriftPolicy: Ignore`, what a stack has retained is released within the hour",
    ),
    ("emr-rollout", 179_142_502_339, "what a half-deleted stack has retained is not rotated"),
    (
        "emr-rollout",
        179_142_505_063,
        "`resume` ends the failure of a rotation whose successor was terminated",
    ),
    ("emr-rollout", 216_866_409_386, "a cluster takes scale requests as soon as its Address names it"),
    ("emr-rollout", 523_356_896_002, "a deploy does not end the successor of a cluster that has died"),
    ("emr-rollout", 794_083_458_506, "what a stack has retained in a cleanup that still runs is not rotated"),
    ("emr-rollout", 797_687_591_858, "two rollbacks that throttle each other draw apart"),
    ("emr-rollout", 3_000_985, "a check without the lease takes no claim"),
    ("emr-rollout", 4_000_829, "a cluster that never came up comes to rest after a rollback"),
    ("fck-nat", 2_000_765, "a deploy does not wait for ever on drift that is only reported"),
    ("fck-nat", 2_000_819, "a switch stays owed through failed updates"),
    ("fck-nat", 216_866_405_991, "a rollback that lacked capacity is finished once there is some"),
    ("fck-nat", 802_176_481_621, "a group that lands late is given the machine of the latest deploy"),
    ("fck-nat", 802_176_482_209, "a twin role is deleted with the policies that were added to it"),
    ("network", 2_000_123, "the interface of a deleted NAT gateway holds up no rollback"),
    ("network", 127_828_057_136, "what EMR left in a twin VPC is removed with it"),
    ("network", 179_142_502_042, "EMR's endpoint is taken out of a subnet whose reply was lost"),
    ("network", 364_646_422_921, "a rollback is finished even if the adoption before it is not"),
    ("network", 554_743_965_880, "an address that is let go again loses tags that a lagging read hid"),
    ("secret-store", 2_000_964, "a store that is purged just after a write counts as missing"),
    ("secret-store", 3_001_176, "a rollback undoes what an abandoned successor wrote"),
    ("secret-store", 104_402_006_097, "an adoption that fails deletes the secrets that it has created"),
    ("secret-store", 105_336_374_527, "a secret that lands late in a missing store is not released"),
    ("secret-store", 105_336_374_983, "an `Adopt` that was left in does not bring back a replaced store"),
    ("secret-store", 105_336_376_842, "a store that an update found missing releases no late secret"),
    ("secret-store", 179_142_504_224, "a secret that a rollback was the first to see stays trueup's own"),
    ("secret-store", 154_758_130_853, "a rename during a recreation is a replacement"),
    ("secret-store", 193_110_483_745, "a store that is purged during a repair counts as missing"),
    ("secret-store", 215_377_990_008, "a store that is taken back knows which secrets trueup created"),
    ("secret-store", 216_866_405_018, "a purged store does not take its abandoned successor for itself"),
    ("secret-store", 216_866_406_663, "a rollback to a released store gives the stack that store's id"),
    ("secret-store", 461_231_235_326, "a secret that lands late at a dropped path is deleted"),
    ("secret-store", 461_231_236_130, "a secret that has just been restored is released with its store"),
    ("secret-store", 461_231_236_415, "an outdated secret that lands late is repaired"),
    ("secret-store", 476_049_403_950, "taking a store back finishes no rollback from before"),
    ("secret-store", 504_857_500_015, "a rollback deletes the secret that its update restored"),
    ("virtual-cluster", 663, "a rollback returns to a predecessor that was missing"),
    ("virtual-cluster", 2_000_450, "a rollback builds again what fails to start"),
    ("virtual-cluster", 3_000_334, "a rename during a recreation is a replacement"),
    ("virtual-cluster", 3_001_630, "so is one while the recreation's outcome is unknown"),
    ("virtual-cluster", 105_336_374_727, "taking a resource back repairs nothing during a pause"),
    ("virtual-cluster", 179_142_501_028, "status names the leftover that keeps a resource missing"),
    ("virtual-cluster", 572_247_315_129, "a rollback leaves a retained successor to the cleanup"),
    ("virtual-cluster", 811_408_696_006, "a move is a replacement while a rollback has yet to rebuild"),
];

#[test]
fn the_telling_storms_break_no_promise() {
    let run =
        |(name, seed, _): (&str, u64, &str)| storm::check(samples::named(name).unwrap(), seed).map(drop);
    if let Some(((.., promise), trace)) = first_failure(TELLING_STORMS.iter().copied(), run) {
        panic!("{trace}\n({promise})");
    }
}
