//! EMR clusters at the real service's pace: what takes too long to watch in the sandbox.

mod bundles;
mod by_hand;
mod configurations;
mod draining;
mod fallback;
mod holds;
mod hours;
mod jobs;
mod launches;
mod moving;
mod reconfiguring;
mod rollouts;
mod rotations;
mod stale_alarms;
mod swaps;
mod taking_back;
mod tracking;
mod usage;

use jiff::SignedDuration;
use serde_json::{Value, json};
use trueup_core::input::Command;
use trueup_core::model::Health;
use trueup_models::Pace;
use trueup_models::cloudwatch::CloudWatch;
use trueup_models::emr::Emr;
use trueup_simulation::cloudformation::Sibling;
use trueup_simulation::faults::Fault;
use trueup_simulation::samples::emr::pool;
use trueup_simulation::scenarios::{STACK, alone, main_key};
use trueup_simulation::{crash_points, samples, scenarios};

use crate::fixture::Story;

fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

fn realistic(sample: &str) -> Story {
    Story::about(sample, |setup| {
        (setup.conditions.pace, setup.conditions.page_size) = (Pace::Realistic, None)
    })
}

/// A cluster that is up, whose `workers` are scaled by `entry`.
fn scaled(sample: &str, mut entry: Value, mut further: Value) -> (Story, String) {
    let mut story = realistic(sample);
    (entry["Target"], entry["Max"]) = (json!("workers"), json!(40));
    further["Scaling"] = json!([entry]);
    let id = story.create(further);
    story.wait(minutes(5));
    (story, id)
}

fn size(story: &Story, id: &str, name: &str) -> (u32, u32) {
    let target = pool(&mut story.world().models, id, name).unwrap().target;
    (target.on_demand, target.spot)
}

fn workers(story: &Story, id: &str) -> (u32, u32) {
    size(story, id, "workers")
}

/// The declaration of `workers`, which later deploys take up.
fn declared_workers(story: &mut Story) -> &mut Value {
    let instances = &mut story.declarations.base["Instances"];
    let list = if instances["InstanceFleets"].is_null() { "InstanceGroups" } else { "InstanceFleets" };
    &mut instances[list][2]
}

fn deploy(story: &mut Story) -> &'static str {
    story.deploy_with(json!({}))
}

/// Makes a call as somebody with the console.
fn by_hand(story: &Story, id: &str, action: &str, mut body: Value) -> Value {
    body["ClusterId"] = json!(id);
    story.meddle(action, |models, now| models.get::<Emr>().call(action, &body, now).unwrap())
}

fn edit_fleet_by_hand(story: &Story, id: &str, mut change: Value) {
    change["InstanceFleetId"] = json!(pool(&mut story.world().models, id, "workers").unwrap().id);
    by_hand(story, id, "ModifyInstanceFleet", json!({"InstanceFleet": change}));
}

fn listed_fleet(story: &Story, id: &str) -> Value {
    by_hand(story, id, "ListInstanceFleets", json!({}))["InstanceFleets"][0].take()
}

/// Runs these scenarios of a sample with each fault at each call.
fn survives_every_fault(sample: &str, prefix: &str) {
    let mut scenarios = scenarios::all_for(samples::named(sample).unwrap());
    scenarios.retain(|scenario| scenario.name.starts_with(prefix));
    assert_eq!(scenarios.len(), 2, "one that goes through, and one that is rolled back");
    for scenario in scenarios {
        let counts = crash_points::check(&scenario, usize::MAX).unwrap_or_else(|trace| panic!("{trace}"));
        println!("{sample}, {}: {} runs", scenario.name, counts.runs);
    }
}

fn drifted(story: &Story) -> Vec<String> {
    story.status().drift.into_iter().map(|drift| drift.difference.field).collect()
}

fn ask(story: &mut Story, id: &str, member: &str, amount: i32) {
    story.scale(json!({"cluster": id, "target": "workers", member: amount}));
}

fn reasons(story: &Story, phase: &str) -> Vec<String> {
    let world = story.world();
    let details = world.announcements.iter().map(|(_, announcement)| &announcement.detail);
    details.filter(|it| it["phase"] == phase).map(|it| it["reason"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_clean_check_costs_two_calls_and_one_for_each_policy() {
    let idle = json!({"AutoTerminationPolicy": {"IdleTimeout": 604_800}});
    for (sample, further, expected) in [
        ("emr-groups", json!({}), &["DescribeCluster", "ListInstanceGroups"][..]),
        ("emr-fleets", idle, &["DescribeCluster", "GetAutoTerminationPolicy", "ListInstanceFleets"]),
    ] {
        let (mut story, _) = scaled(sample, json!({}), further);
        let before = story.world().calls.len();
        story.inspect(&main_key()).unwrap();
        let is_emr = |name: &String| ["Describe", "List", "Get"].iter().any(|verb| name.starts_with(verb));
        let mut made: Vec<_> =
            story.world().calls[before..].iter().map(|call| call.name.clone()).filter(is_emr).collect();
        made.sort();
        assert_eq!(made, expected);
    }
}

#[test]
fn a_launch_gives_a_new_instance_profile_a_minute_to_appear() {
    for (lag, expected) in [(40, "CREATE_COMPLETE"), (100, "ROLLBACK_COMPLETE")] {
        let mut story = Story::about("emr-groups", |_| {});
        story.world().models.get::<Emr>().set_knows_instance_profiles(false);
        story.start_deploy(Sibling::Succeeds);
        story.wait(SignedDuration::from_secs(lag));
        story.world().models.get::<Emr>().set_knows_instance_profiles(true);
        assert_eq!(story.await_stack(STACK), expected);
        assert!(lag < 60 || story.reason().starts_with("Invalid InstanceProfile: nodes"));
    }
}

#[test]
fn an_empty_configuration_value_is_read_back_as_declared() {
    let mut story = Story::about("emr-groups", |_| {});
    let site = json!([{"Classification": "yarn-site", "ConfigurationProperties": {"a": "", "b": "1"}}]);
    story.declarations.base["Instances"]["InstanceGroups"][1]["Configurations"] = site;
    story.create(json!({}));
    story.await_check();
    assert_eq!((story.health(), story.status().drift), (Health::Ready, Vec::new()));
}

#[test]
fn a_schedule_is_on_time_whatever_the_drift_interval() {
    let schedule = json!({"Name": "nightly", "Start": "0 3 * * *", "Duration": "45m", "TimeZone": "Europe/Berlin", "Capacity": 20});
    let further = json!({"DriftInterval": "7d", "DriftPolicy": "Ignore"});
    let (mut story, id) = scaled("emr-groups", json!({"Schedules": [schedule]}), further);
    let sizes = ["01:59:58", "02:00:03", "02:44:58", "02:45:03"].map(|time| {
        let time: jiff::Timestamp = format!("2027-01-04T{time}Z").parse().unwrap();
        let wait = time.duration_since(story.now());
        story.wait(wait);
        workers(&story, &id).1
    });
    assert_eq!(sizes, [4, 20, 20, 4]);
    assert_eq!(reasons(&story, "TargetSet"), ["schedule nightly", "the declared count"]);
    assert_eq!(reasons(&story, "CapacityReached"), ["schedule nightly"]);
}

#[test]
fn a_lone_request_goes_out_at_once_and_a_flood_collapses() {
    let (mut story, id) = scaled("emr-groups", json!({}), json!({}));
    ask(&mut story, &id, "capacity", 5);
    story.wait(SignedDuration::from_secs(1));
    assert_eq!(workers(&story, &id), (0, 5));
    for _ in 0..30 {
        ask(&mut story, &id, "adjust", 1);
        story.wait(SignedDuration::from_millis(200));
    }
    story.wait(minutes(1));
    assert_eq!(workers(&story, &id), (0, 35));
    assert!(story.calls("ModifyInstanceGroups") <= 4, "{}", story.calls("ModifyInstanceGroups"));
}

#[test]
fn resizes_do_not_pile_up_on_a_fleet_that_is_still_resizing() {
    let (mut story, id) = scaled("emr-fleets", json!({}), json!({}));
    for capacity in 10..20 {
        ask(&mut story, &id, "capacity", capacity);
        story.wait(SignedDuration::from_secs(20));
    }
    assert_eq!((workers(&story, &id), story.calls("ModifyInstanceFleet")), ((0, 10), 1));
    story.wait(minutes(2));
    assert_eq!((workers(&story, &id), story.calls("ModifyInstanceFleet")), ((0, 19), 2));
}

#[test]
fn an_alarm_does_not_build_up_steps_while_paused() {
    let alarms = json!({"Alarms": [{"Alarm": "busy", "Adjust": 2}]});
    let (mut story, id) = scaled("emr-groups", alarms, json!({}));
    story.command(&main_key(), Command::Pause).unwrap();
    story.edit("raise the busy alarm", &id);
    story.wait(minutes(40));
    assert_eq!(workers(&story, &id), (0, 4));
    story.meddle("calm", |models, now| models.get::<CloudWatch>().set_alarm("busy", "OK", now));
    story.command(&main_key(), Command::Resume).unwrap();
    story.wait(minutes(10));
    assert_eq!(workers(&story, &id), (0, 6));
}

#[test]
fn a_drift_policy_of_report_holds_back_repair_and_not_scaling() {
    let (mut story, id) = scaled("emr-groups", json!({}), json!({"DriftPolicy": "Report"}));
    story.edit("shrink", &id);
    story.await_check();
    assert_eq!((workers(&story, &id), story.health()), ((0, 1), Health::Drifted));
    ask(&mut story, &id, "capacity", 7);
    story.wait(minutes(1));
    assert_eq!((workers(&story, &id), story.health()), ((0, 7), Health::Ready));
}

#[test]
fn a_rolled_back_count_restores_the_level_and_a_recreated_cluster_keeps_it() {
    let further = json!({"OnMissing": "Recreate", "Scaling": [{"Target": "workers", "Max": 40}]});
    let (mut story, id) = scaled("emr-groups", json!({}), further.clone());
    ask(&mut story, &id, "capacity", 11);
    story.wait(minutes(1));
    let mut recounted = story.declaring(&further);
    recounted.properties["Instances"]["InstanceGroups"][2]["InstanceCount"] = json!(6);
    story.deploy(STACK, alone(recounted), Sibling::FailsLast);
    assert_eq!(story.await_stack(STACK), "UPDATE_ROLLBACK_COMPLETE");
    story.settle().unwrap();
    assert_eq!(workers(&story, &id), (0, 11));

    story.edit("terminate", &id);
    story.wait(minutes(20));
    let successor = story.id();
    assert_eq!((successor != id, workers(&story, &successor)), (true, (0, 11)));
}

#[test]
fn a_cluster_that_ran_its_last_step_is_finished_and_costs_no_more_calls() {
    let mut story = Story::about("emr-groups", |setup| setup.conditions.pace = Pace::Realistic);
    let steps = json!([{"Name": "load", "HadoopJarStep": {"Jar": "load.jar"}}]);
    let mut transient = story.declaring(&json!({"OnMissing": "Recreate", "Steps": steps}));
    transient.properties["Instances"]["KeepJobFlowAliveWhenNoSteps"] = json!(false);
    assert_eq!(story.deploy_to(STACK, transient), "CREATE_COMPLETE");
    story.wait(minutes(60));
    let described = story.calls("DescribeCluster");
    story.wait(minutes(60));
    assert_eq!((story.health(), story.calls("RunJobFlow")), (Health::Finished, 1));
    assert_eq!(story.calls("DescribeCluster"), described);
    assert_eq!(story.delete_stack(STACK), "DELETE_COMPLETE");
}

#[test]
fn a_task_group_that_is_added_twice_ends_up_with_nodes_in_one() {
    let mut twins = 0;
    for seed in 0..6 {
        let mut story = Story::about("emr-groups", |setup| setup.conditions.seed = seed);
        let id = story.create(json!({}));
        story.world().faults.at_next = Some(("AddInstanceGroups", Fault::LateEffect));
        let grown = story.declarations.updates[0].1["Instances"].clone();
        assert_eq!(story.deploy_with(json!({"Instances": grown})), "UPDATE_COMPLETE");
        story.wait(minutes(20));
        let pools = story.world().models.get::<Emr>().cluster(&id).unwrap().pools.clone();
        let extras: Vec<_> = pools.iter().filter(|pool| pool.name.as_deref() == Some("extra")).collect();
        assert_eq!(extras.iter().map(|pool| pool.target.total()).sum::<u32>(), 2);
        twins += extras.len() - 1;
    }
    assert!(twins > 0);
}
