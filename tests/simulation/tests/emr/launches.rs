//! What EMR takes in a launch, and how a launch is given up.

use trueup_models::emr::ClusterState;
use trueup_simulation::samples::emr::Cluster;

use super::*;

fn empty(sample: &str) -> Story {
    let mut story = realistic(sample);
    let workers = declared_workers(&mut story);
    let count = if sample == "emr-groups" { "InstanceCount" } else { "TargetSpotCapacity" };
    workers[count] = json!(0);
    story.declarations.base["Scaling"][0]["Min"] = json!(0);
    story.declarations.base["Scaling"][0]["Schedules"].take();
    story.declarations.base["DriftPolicy"] = json!("Report");
    story
}

fn state(story: &Story, id: &str) -> ClusterState {
    story.world().models.get::<Emr>().cluster(id).unwrap().state
}

#[test]
fn an_empty_pool_has_its_id_and_its_status_and_can_be_scaled() {
    for (sample, attribute) in
        [("emr-groups", "InstanceGroupId.workers"), ("emr-fleets", "InstanceFleetId.workers")]
    {
        for wait_for in ["Ready", "Accepted"] {
            let mut story = empty(sample);
            assert_eq!(story.deploy_with(json!({"WaitFor": wait_for})), "CREATE_COMPLETE");
            let id = story.id();
            assert_eq!(state(&story, &id).is_up(), wait_for == "Ready");
            let answer = story.world().cloudformation.requests[0].answer.clone().unwrap().1;
            assert_eq!(
                answer["Data"][attribute],
                pool(&mut story.world().models, &id, "workers").unwrap().id
            );

            story.wait(minutes(20));
            let status = story.status().capacity.into_iter().find(|it| it.name == "workers").unwrap();
            assert_eq!((workers(&story, &id), status.running, story.health()), ((0, 0), 0, Health::Ready));
            story.edit("take Spot away", &id);
            ask(&mut story, &id, "capacity", 3);
            story.wait(minutes(8));
            let stand_in = if sample == "emr-groups" { "backup" } else { "workers" };
            assert_eq!(size(&story, &id, stand_in), (3, 0));
        }
    }
}

#[test]
fn a_cluster_that_was_scaled_to_nothing_is_relaunched_so() {
    for sample in ["emr-groups", "emr-fleets"] {
        let (mut story, id) = scaled(sample, json!({}), json!({"OnMissing": "Recreate"}));
        ask(&mut story, &id, "capacity", 0);
        story.wait(minutes(1));
        story.edit("terminate", &id);
        story.wait(minutes(30));
        let successor = story.id();
        assert_eq!(
            (successor != id, workers(&story, &successor), story.health()),
            (true, (0, 0), Health::Ready)
        );
    }
}

#[test]
fn an_empty_fleet_can_be_added() {
    let mut story = empty("emr-fleets");
    story.declarations.base["Scaling"].take();
    let mut without = story.declarations.base["Instances"].clone();
    without["InstanceFleets"].as_array_mut().unwrap().pop();
    let id = story.create(json!({"Instances": without}));
    assert_eq!(deploy(&mut story), "UPDATE_COMPLETE");
    assert_eq!(workers(&story, &id), (0, 0));
}

#[test]
fn many_empty_groups_are_added_five_at_a_time_and_launch_nothing() {
    let mut story = Story::about("emr-groups", |_| {});
    let group = |number| json!({"Name": format!("g{number}"), "InstanceRole": "TASK", "InstanceType": "m5.xlarge", "InstanceCount": 0});
    story.declarations.base["Instances"]["InstanceGroups"].as_array_mut().unwrap().extend((0..11).map(group));
    let id = story.create(json!({}));
    assert_eq!(story.world().models.get::<Emr>().cluster(&id).unwrap().pools.len(), 15);
    assert_eq!((story.calls("AddInstanceGroups"), story.calls("ModifyInstanceGroups")), (3, 0));
}

#[test]
fn a_launch_that_ends_for_a_profile_too_new_is_made_once_more() {
    let why = "Failed to provision ec2 instances because 'The requested instance profile nodes is invalid'";
    for (failures, expected) in [(1, "CREATE_COMPLETE"), (2, "ROLLBACK_COMPLETE")] {
        let mut story = realistic("emr-groups");
        story.start_deploy(Sibling::Succeeds);
        for launches in 0..failures {
            story.world().models.get::<Emr>().fail_next_launch("VALIDATION_ERROR", why);
            while story.calls("RunJobFlow") == launches && story.world().cloudformation.is_busy(STACK) {
                story.wait(SignedDuration::from_secs(1));
            }
        }
        assert_eq!((story.await_stack(STACK), story.calls("RunJobFlow")), (expected, 2));
        assert!(failures == 1 || story.reason().contains(why));
    }
}

#[test]
fn only_a_release_that_lacks_managed_scaling_reads_as_having_no_policy() {
    for (code, expected) in [
        ("ValidationException", "CREATE_COMPLETE"),
        ("AccessDeniedException", "ROLLBACK_COMPLETE"),
        ("UnrecognizedClientException", "ROLLBACK_COMPLETE"),
    ] {
        let mut story = Story::about("emr-capacity", |_| {});
        story.world().models.get::<Emr>().refuse("GetManagedScalingPolicy", code, "No.");
        assert_eq!(deploy(&mut story), expected, "{code}");
    }
}

fn three_primaries(is_protected: Option<bool>, wait_for: &str) -> Story {
    let mut story = realistic("emr-groups");
    let mut properties = Cluster::Groups.plain("resilient");
    properties["Instances"]["InstanceGroups"].as_array_mut().unwrap().pop();
    properties["Instances"]["InstanceGroups"][0]["InstanceCount"] = json!(3);
    (properties["Instances"]["TerminationProtected"], properties["WaitFor"]) =
        (json!(is_protected), json!(wait_for));
    story.declarations.base = properties;
    story
}

#[test]
fn a_rollback_lifts_the_protection_that_emr_gave_three_primaries() {
    for (declared, wait_for, expected) in [
        (Some(false), "Accepted", "ROLLBACK_COMPLETE"),
        (None, "Accepted", "ROLLBACK_COMPLETE"),
        (None, "Ready", "ROLLBACK_COMPLETE"),
        (Some(true), "Ready", "ROLLBACK_FAILED"),
    ] {
        let mut story = three_primaries(declared, wait_for);
        story.start_deploy(Sibling::FailsLast);
        assert_eq!(story.await_stack(STACK), expected, "{declared:?} {wait_for}");
        assert_eq!(story.ours().is_empty(), expected == "ROLLBACK_COMPLETE");
    }
}

#[test]
fn a_delete_lifts_no_protection_that_a_stack_accepted_or_a_person_set() {
    for declared in [None, Some(false)] {
        let mut story = three_primaries(declared, "Ready");
        let id = story.create(json!({}));
        by_hand(
            &story,
            &id,
            "SetTerminationProtection",
            json!({"JobFlowIds": [id], "TerminationProtected": true}),
        );
        story.wait(minutes(1));
        assert_eq!(story.delete_stack(STACK), "DELETE_FAILED");
        assert!(state(&story, &id).is_up());
    }
}

#[test]
fn a_twin_with_three_primaries_is_ended() {
    let mut twins = 0;
    for seed in 0..4 {
        let mut story = Story::about("emr-groups", |setup| setup.conditions.seed = seed);
        story.declarations.base["Instances"]["InstanceGroups"][0]["InstanceCount"] = json!(3);
        story.world().faults.at_next = Some(("RunJobFlow", Fault::LateEffect));
        let id = story.create(json!({}));
        story.wait(minutes(25));
        assert_eq!(story.ours(), [id]);
        twins += story.calls("TerminateJobFlows");
    }
    assert!(twins > 0);
}

#[test]
fn an_adoption_does_not_shrink_the_core() {
    let mut story = Story::about("emr-groups", |_| {});
    let id = story.meddle("launch", |models, now| Cluster::Groups.launch(models, "theirs", now));
    story.wait(minutes(1));
    story.edit("grow the core", &id);
    story.wait(minutes(1));
    story.declarations.base = Cluster::Groups.plain("theirs");
    assert_eq!(story.deploy_with(json!({"Adopt": id})), "ROLLBACK_COMPLETE");
    assert!(story.reason().starts_with("the core is at 6, and an adoption"), "{}", story.reason());
    assert_eq!(size(&story, &id, "storage"), (6, 0));
}

#[test]
fn an_update_that_meets_a_recreation_finishes_it_whatever_the_drift_policy() {
    let mut story = realistic("emr-groups");
    let first = story.create(json!({"OnMissing": "Recreate"}));
    story.edit("terminate", &first);
    story.await_call("RunJobFlow");
    assert_eq!(story.deploy_with(json!({"DriftPolicy": "Report"})), "UPDATE_COMPLETE");
    assert_eq!((story.health(), size(&story, &story.id(), "backup")), (Health::Ready, (0, 0)));
}
