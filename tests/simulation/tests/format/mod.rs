//! What format version 1 wrote, every later release must read, and leave as it is.
//!
//! The real code wrote the files in `formats/1`, through `make fixtures`. Once a format is released
//! they are evidence: if these tests fail, change the code or add a format, and keep the files.
//! A check that needs a new read is the one exception, and needs its reply added.

mod capture;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trueup_engine::cloudformation::Verdict;
use trueup_engine::input::Input;
use trueup_engine::journal::Entry;
use trueup_engine::record::{Health, Record, Standing};
use trueup_engine::schedule::{Check, Schedule};
use trueup_engine::store::{Item, decode};
use trueup_simulation::cassette::{Cassette, Reply};
use trueup_simulation::scenarios::main_key;
use trueup_simulation::{Setup, Simulation, samples};

/// One sample's stored texts, by what they are and in which phase they were written.
#[derive(Default, Serialize, Deserialize)]
struct Fixture {
    texts: BTreeMap<String, Value>,
    /// When the record `settled` was taken, and what the cloud then replied to a check.
    settled_at: Timestamp,
    replies: BTreeMap<String, Reply>,
}

static FIXTURES: LazyLock<BTreeMap<PathBuf, Fixture>> = LazyLock::new(|| {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("formats/1");
    if std::env::var_os("TRUEUP_WRITE_FIXTURES").is_some() {
        capture::write_all(&directory);
    }
    let paths = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())).collect()
});

/// A fresh installation, which finds a record in its table.
fn holding(record: &Value, at: Timestamp, cassette: Cassette) -> Simulation {
    let mut simulation = Simulation::new(Setup::of(samples::ALL[0]));
    simulation.world().models = cassette.into();
    simulation.run_for(at.duration_since(simulation.now())).unwrap();
    put(&simulation, record);
    simulation
}

fn put(simulation: &Simulation, record: &Value) {
    let (key, record) = (main_key(), Some(record.to_string()));
    let item =
        Item { key, record, inbox: BTreeMap::new(), inputs: 0, wake: 0, schedule: Schedule::default() };
    simulation.world().table.items.insert(main_key(), item);
}

fn take_a_step(simulation: &mut Simulation) {
    simulation.wake(&main_key(), 1);
    simulation.run_for(SignedDuration::from_secs(20)).unwrap();
}

fn reread<T: Serialize + DeserializeOwned>(stored: &Value) -> Value {
    json!(decode::<T>(&stored.to_string()).unwrap())
}

/// Later code may add members, and may lose none.
fn keeps(later: &Value, stored: &Value) -> bool {
    match (later, stored) {
        (Value::Object(_), Value::Object(members)) => {
            members.iter().all(|(name, it)| keeps(&later[name], it))
        }
        (Value::Array(later), Value::Array(stored)) => {
            later.len() == stored.len() && later.iter().zip(stored).all(|(later, it)| keeps(later, it))
        }
        _ => later == stored,
    }
}

fn records() -> impl Iterator<Item = (String, Record)> {
    FIXTURES.iter().flat_map(|(path, fixture)| {
        let records = fixture.texts.iter().filter(|(name, _)| name.starts_with("record"));
        records
            .map(move |(name, it)| (format!("{} {name}", path.display()), decode(&it.to_string()).unwrap()))
    })
}

#[test]
fn everything_stored_is_read_without_loss() {
    for (path, fixture) in FIXTURES.iter() {
        for (name, stored) in &fixture.texts {
            let later = match name.split(' ').next().unwrap() {
                "record" => reread::<Record>(stored),
                "input" => reread::<Input>(stored),
                "entry" => reread::<Entry>(stored),
                "check" => reread::<Check>(stored),
                _ => reread::<Verdict>(stored),
            };
            assert!(keeps(&later, stored), "{} {name} has become {later}", path.display());
        }
    }
}

#[test]
fn every_kind_reads_its_spec_and_memory_from_every_phase() {
    let mut simulation =
        holding(&json!({}), Simulation::new(Setup::of(samples::ALL[0])).now(), Cassette::default());
    for (name, record) in records() {
        for incarnation in &record.incarnations {
            let mut alone = json!({"incarnations": [incarnation], "current": incarnation.number});
            alone["incarnations"][0]["standing"] = json!(Standing::Managed);
            alone["incarnations"][0]["declaration"] = json!(record.declaration_for(incarnation));
            put(&simulation, &alone);
            // With no cloud to ask, an inspection fails too, but only after reading both.
            let failure = simulation.inspect(&main_key()).err().unwrap_or_default();
            assert!(!failure.contains("this release"), "{name}: {failure}");
        }
    }
}

#[test]
fn a_settled_resource_of_every_kind_stays_as_it_is() {
    for (path, fixture) in FIXTURES.iter() {
        let stored = &fixture.texts["record settled"];
        let cassette = Cassette { replies: fixture.replies.clone(), ..Cassette::default() };
        let mut simulation = holding(stored, fixture.settled_at, cassette);
        take_a_step(&mut simulation);

        let (path, status) = (path.display(), simulation.record(&main_key()).status);
        assert_eq!(simulation.world().models.get::<Cassette>().unexpected, [""; 0], "{path}");
        assert!(status.checked_at >= Some(fixture.settled_at), "{path}: {status:?}");
        assert_eq!((status.health, status.drift), (Health::Ready, Vec::new()), "{path}");
        assert_eq!(simulation.world().table.history, BTreeMap::new(), "{path}");
    }
}

#[test]
fn the_fixtures_cover_every_kind_and_phase() {
    let (mut types, mut phases) = (BTreeSet::new(), BTreeSet::new());
    for (_, record) in records() {
        phases.insert(format!("{:?}", record.status.health));
        phases.extend(record.pending.iter().map(|pending| format!("{:?}", pending.operation)));
        phases.extend(record.incarnations.iter().map(|held| format!("{:?}", held.standing)));
        phases.extend(record.incarnations.iter().filter_map(|held| Some(format!("{:?}", held.mandate?))));
        types.insert(record.type_name);
    }
    assert!(trueup_kinds::all().iter().all(|kind| types.contains(kind.profile.type_name)), "{types:?}");
    let expected = "Create Update Delete Deploying Ready Repairing Drifted Contended Failed Missing Deleting Deleted \
                    Released Halted Retiring(Destroy) Retiring(Release) Ended(Destroy) FinishDeploy Restore Repair";
    let missing: Vec<_> = expected.split(' ').filter(|phase| !phases.contains(*phase)).collect();
    assert_eq!(missing, [""; 0]);
}
