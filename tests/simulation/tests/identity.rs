//! A request touches only what it names, and only while CloudFormation means it.

use jiff::SignedDuration;
use serde_json::json;
use trueup_core::input::Command;
use trueup_core::model::Health;
use trueup_models::Pace;
use trueup_models::azure::Azure;
use trueup_simulation::cloudformation::{Declared, Sibling};
use trueup_simulation::scenarios::{STACK, alone, declared, main_key};

use crate::fixture::Story;

fn unverified() -> Story {
    Story::about("virtual-cluster", |setup| setup.verifies_requests = false)
}

#[test]
fn a_delete_of_an_id_that_was_never_issued_leaves_what_was_handed_over() {
    let mut story = unverified();
    let id = story.create(json!({}));
    assert_eq!(story.forge(STACK, "Delete", Some("invented"))["Status"], "SUCCESS");
    assert_eq!((story.ours(), story.health()), (vec![id], Health::Ready));
}

#[test]
fn another_stack_cannot_delete_or_update_by_naming_the_id() {
    let mut story = unverified();
    let (id, writes) = (story.create(json!({})), story.writes());
    assert_eq!(story.forge("other", "Update", Some(&id))["Status"], "FAILED");
    assert_eq!(story.forge("other", "Delete", Some(&id))["Status"], "SUCCESS");
    assert_eq!((story.ours(), story.writes()), (vec![id], writes));
}

#[test]
fn a_create_that_arrives_after_its_delete_builds_nothing() {
    let mut story = unverified();
    story.forge(STACK, "Delete", Some("invented"));
    let answer = story.forge(STACK, "Create", None);
    assert_eq!(story.writes(), 0, "late request: it built something");
    assert_eq!(answer["Status"], "FAILED");
}

#[test]
fn an_update_that_arrives_after_the_delete_builds_nothing() {
    let mut story = unverified();
    let id = story.create(json!({}));
    story.delete_stack(STACK);
    assert_eq!(story.forge(STACK, "Update", Some(&id))["Status"], "FAILED");
    assert_eq!(story.ours(), [""; 0]);
}

#[test]
fn an_update_that_was_overtaken_changes_nothing() {
    let mut story = unverified();
    let id = story.create(json!({}));
    let overtaken = story.declaring(&json!({"Tags": {"team": "stale"}}));
    let (_, event) = story.world().compose_request("Update", &main_key(), &overtaken, Some(&id));
    story.wait(SignedDuration::from_secs(5));
    story.deploy_with(json!({"Tags": {"team": "fresh"}}));
    let writes = story.writes();
    story.deliver_request(event);
    story.await_check();
    assert_eq!(story.writes(), writes, "late request: it changed something");
}

#[test]
fn a_repeated_request_gets_the_same_verdict_and_changes_nothing() {
    let mut story = unverified();
    story.create(json!({}));
    story.delete_stack(STACK);
    let create = story.world().cloudformation.requests[0].event.clone();
    let answers = story.calls("answer.put");
    story.deliver_request(create);
    story.await_check();
    assert_eq!((story.calls("answer.put"), story.ours()), (answers + 1, vec![]));
}

#[test]
fn the_cleanup_of_an_id_from_before_a_repair_leaves_the_rebuilt_resource() {
    let mut story = Story::virtual_cluster();
    let first = story.create(json!({}));
    story.edit("delete", &first);
    story.await_check();
    let rebuilt = story.id();
    assert_eq!(story.deploy_with(json!({"DriftInterval": "4m"})), "UPDATE_COMPLETE");
    let cleanup = story.world().cloudformation.requests[2].event.clone();
    assert_eq!((&cleanup["RequestType"], &cleanup["PhysicalResourceId"]), (&json!("Delete"), &json!(first)));
    assert_eq!(story.ours(), [rebuilt]);
}

#[test]
fn a_delete_that_failed_is_not_tried_again_until_another_arrives() {
    let mut story = Story::virtual_cluster();
    let id = story.create(json!({}));
    story.edit("start a job", &id);
    assert_eq!(story.delete_stack(STACK), "DELETE_FAILED");
    assert!(story.reason().contains("job runs"), "{}", story.reason());

    story.meddle("the job ends", |models, now| story.sample.calm(models, now));
    story.wait(SignedDuration::from_hours(3));
    assert_eq!((story.exists(&id), story.calls("DeleteVirtualCluster")), (true, 1));
    assert_eq!(story.delete_stack(STACK), "DELETE_COMPLETE");
    assert!(!story.exists(&id));
}

#[test]
fn a_refused_replacement_names_what_forces_it_and_writes_nothing() {
    let mut story = Story::virtual_cluster();
    let (id, writes) = (story.create(json!({"Replacement": "Refuse"})), story.writes());
    assert_eq!(
        story.deploy_with(json!({"Replacement": "Refuse", "Name": "new"})),
        "UPDATE_ROLLBACK_COMPLETE"
    );
    assert!(story.reason().contains("Name: spark -> new"), "{}", story.reason());
    assert_eq!((story.ours(), story.writes(), story.health()), (vec![id], writes, Health::Ready));
}

#[test]
fn a_predecessor_that_had_to_go_first_comes_back_when_its_successor_fails() {
    let mut story = Story::virtual_cluster();
    let first = story.create(json!({"OnMissing": "Report"}));
    story.edit("fail the next creation", &first);
    assert_eq!(story.deploy_with(json!({"OnMissing": "Report", "Name": "new"})), "UPDATE_ROLLBACK_COMPLETE");
    assert_ne!(story.id(), first);
    let declared = story.declarations.base.clone();
    story.judge_ready(&main_key(), &declared).unwrap();
}

#[test]
fn what_another_declaration_claims_cannot_be_adopted() {
    let mut story = Story::virtual_cluster();
    let (id, writes) = (story.create(json!({})), story.writes());
    assert_eq!(story.deploy_to("other", story.declaring(&json!({"Adopt": id}))), "ROLLBACK_COMPLETE");
    assert!(story.reason().contains("already managed as data/Main"), "{}", story.reason());
    assert_eq!((story.ours(), story.writes()), (vec![id], writes));
}

#[test]
fn a_retained_resource_moves_to_another_stack_and_stays_adopted_without_adopt() {
    let mut story = Story::virtual_cluster();
    story.deploy_to("old", Declared { is_retained: true, ..story.declaring(&json!({})) });
    let id = story.world().tagged_as("old/Main").remove(0);
    story.delete_stack("old");

    assert_eq!(story.create(json!({"Adopt": id})), id);
    let writes = story.writes();
    assert_eq!((story.deploy_with(json!({})), story.writes()), ("UPDATE_COMPLETE", writes));
    story.delete_stack(STACK);
    assert!(story.exists(&id) && story.ours().is_empty());
}

/// Creates the resource, takes it out of the template under `Retain`, and gives its id.
fn create_and_retain(story: &mut Story) -> String {
    story.deploy_to(STACK, Declared { is_retained: true, ..story.declaring(&json!({})) });
    let id = story.id();
    story.deploy(STACK, Default::default(), Sibling::Succeeds);
    story.await_stack(STACK);
    id
}

#[test]
fn a_resource_that_the_stack_let_go_of_is_released_rather_than_repaired() {
    let mut story = Story::virtual_cluster();
    let id = create_and_retain(&mut story);
    story.edit("delete", &id);

    story.world().faults.cloudformation_is_unreadable = true;
    story.await_check();
    assert!(story.record(&main_key()).is_managed(), "an error means unknown, not gone");
    story.world().faults.cloudformation_is_unreadable = false;
    story.await_check();
    assert_eq!((story.health(), story.calls("CreateVirtualCluster")), (Health::Released, 1));
}

#[test]
fn the_rollback_of_a_create_that_never_arrived_spares_what_was_retained_under_its_name() {
    let mut story = Story::virtual_cluster();
    let id = create_and_retain(&mut story);

    story.world().faults.message_chance = 1000;
    story.start_deploy(Sibling::FailsAfter(SignedDuration::from_millis(1)));
    story.wait(SignedDuration::from_millis(1));
    story.world().faults.message_chance = 0;
    assert_eq!(story.await_stack(STACK), "UPDATE_ROLLBACK_COMPLETE");
    assert!(story.exists(&id));
}

#[test]
fn the_rollback_of_a_create_that_was_not_taken_spares_what_was_just_retained() {
    let mut story = Story::virtual_cluster();
    let id = create_and_retain(&mut story);

    let until = story.now() + SignedDuration::from_secs(10);
    story.world().faults.table_down_until = Some(until);
    assert_eq!(story.deploy_with(json!({})), "UPDATE_ROLLBACK_COMPLETE");
    assert!(story.reason().contains("could not take the request") && story.exists(&id));
}

#[test]
fn a_create_whose_success_was_missed_is_removed_however_long_the_rollback_takes_to_reach_it() {
    let mut story = Story::virtual_cluster();
    let declared = story.declaring(&json!({}));
    let show = |story: &Story, status| {
        story.world().cloudformation.stacks.entry(STACK.to_owned()).or_default().status = status;
    };
    show(&story, "CREATE_IN_PROGRESS");
    let (_, create) = story.world().compose_request("Create", &main_key(), &declared, None);
    story.deliver_request(create);
    story.await_check();
    show(&story, "ROLLBACK_IN_PROGRESS");
    story.wait(SignedDuration::from_hours(30));
    let id = story.ours().pop().unwrap();

    let (_, delete) = story.world().compose_request("Delete", &main_key(), &declared, Some("invented"));
    story.deliver_request(delete);
    story.await_check();
    assert!(!story.exists(&id));
}

fn replacement(story: &Story, variant: usize) -> Declared {
    declared(story.sample, &story.declarations.replacements[variant].1, variant + 1, &[])
}

/// Has trueup replace the resource, by an update whose answer the stack does not hear.
fn replace_unheard(story: &mut Story, id: &str) {
    story.world().cloudformation.stacks.get_mut(STACK).unwrap().status = "UPDATE_IN_PROGRESS";
    let declared = replacement(story, 0);
    let (_, update) = story.world().compose_request("Update", &main_key(), &declared, Some(id));
    story.deliver_request(update);
    story.wait(SignedDuration::from_mins(1));
    assert_eq!(story.ours().len(), 2);
}

#[test]
fn a_rollback_returns_to_what_the_stack_held_and_not_to_a_successor_that_it_never_heard_of() {
    let mut story = Story::virtual_cluster();
    let first = story.create(json!({}));
    replace_unheard(&mut story, &first);
    let update = alone(replacement(&story, 1));
    story.deploy(STACK, update, Sibling::FailsLast);
    assert_eq!(story.await_stack(STACK), "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(story.record(&main_key()).active().unwrap().stack_ids.physical_id, Some(first));
}

#[test]
fn a_successor_that_the_stack_never_heard_of_goes_with_the_stack() {
    let mut story = Story::virtual_cluster();
    let first = story.create(json!({}));
    replace_unheard(&mut story, &first);
    let both = story.ours();

    assert_eq!(story.delete_stack(STACK), "DELETE_COMPLETE");
    story.await_check();
    assert!(!both.iter().any(|id| story.exists(id)));
}

#[test]
fn a_successor_that_the_stack_never_heard_of_makes_room_when_the_deploy_is_repeated() {
    let mut story = Story::virtual_cluster();
    let first = story.create(json!({}));
    replace_unheard(&mut story, &first);
    let both = story.ours();

    assert_eq!(story.deploy_to(STACK, replacement(&story, 0)), "UPDATE_COMPLETE");
    assert_eq!(story.ours(), [story.id()]);
    assert!(!both.iter().any(|id| story.exists(id)));
}

/// Azure takes minutes to delete a cluster, and even to change its tags, as a release does.
fn slow_azure() -> Story {
    Story::about("aks", |setup| setup.conditions.pace = Pace::Realistic)
}

#[test]
fn deletes_that_time_out_never_destroy_what_was_retained() {
    let mut story = slow_azure();
    let id = create_and_retain(&mut story);
    assert_eq!(story.deploy_with(json!({"ServiceTimeout": 20})), "UPDATE_ROLLBACK_COMPLETE");
    story.settle().unwrap();
    assert!(story.world().models.get::<Azure>().cluster(&id).is_some() && story.ours().is_empty());
}

#[test]
fn a_delete_is_not_failed_by_the_outcome_of_one_that_timed_out() {
    let mut story = slow_azure();
    let id = story.create(json!({}));
    story.edit("fail the next operation", &id);
    for (timeout, status) in [(20, "DELETE_FAILED"), (3600, "DELETE_COMPLETE")] {
        story.world().cloudformation.set_timeouts(STACK, timeout);
        assert_eq!(story.delete_stack(STACK), status);
        story.wait(SignedDuration::from_hours(1));
    }
}

#[test]
fn a_delete_does_not_overtake_a_release() {
    let mut story = slow_azure();
    let id = story.create(json!({}));
    story.command(&main_key(), Command::Release).unwrap();
    assert_eq!(story.delete_stack(STACK), "DELETE_COMPLETE");
    assert!(story.world().models.get::<Azure>().cluster(&id).is_some() && story.ours().is_empty());
}

#[test]
fn a_swapped_update_keeps_the_successor_of_a_resource_that_was_already_gone() {
    let mut story = Story::virtual_cluster();
    let first = story.create(json!({"OnMissing": "Report"}));
    story.edit("delete", &first);
    story.await_check();
    let update = alone(story.declaring(&json!({"DriftInterval": "4m"})));
    story.deploy(STACK, update, Sibling::FailsLastAndSwaps);
    assert_eq!(story.await_stack(STACK), "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!((story.calls("CreateVirtualCluster"), story.ours().len()), (2, 1));
}

#[test]
fn a_rollback_does_not_keep_a_successor_in_another_place_than_the_stack_declares() {
    for (on_missing, health, count) in [("Report", Health::Missing, 0), ("Recreate", Health::Ready, 1)] {
        let mut story = Story::virtual_cluster();
        let first = story.create(json!({"OnMissing": on_missing}));
        story.edit("delete", &first);
        story.wait(SignedDuration::from_secs(10));
        let update = alone(replacement(&story, 0));
        story.deploy(STACK, update, Sibling::FailsLastAndSwaps);
        assert_eq!(story.await_stack(STACK), "UPDATE_ROLLBACK_COMPLETE");
        story.await_check();
        assert_eq!((story.health(), story.ours().len()), (health, count));
    }
}

#[test]
fn a_successor_that_a_rollback_could_not_delete_is_named_as_the_obstacle_until_it_is_removed() {
    let mut story = Story::virtual_cluster();
    story.create(json!({}));
    let renamed = alone(replacement(&story, 1));
    story.deploy(STACK, renamed, Sibling::FailsLast);
    while story.world().cloudformation.requests.get(1).is_none_or(|update| update.answer.is_none()) {
        story.wait(SignedDuration::from_millis(100));
    }

    let successor = story.ours().remove(0);
    story.edit("start a job", &successor);
    assert_eq!(story.await_stack(STACK), "UPDATE_ROLLBACK_COMPLETE");
    story.wait(SignedDuration::from_mins(20));
    assert_eq!((story.ours(), story.needs_attention()), (vec![successor.clone()], true));
    assert!(story.status().detail.contains(&successor), "{:?}", story.status());

    story.meddle("the job ends", |models, now| story.sample.calm(models, now));
    story.ask(Command::RepairDisruptively);
    assert_eq!((story.exists(&successor), story.health()), (false, Health::Ready));
}

#[test]
fn a_released_resource_outlives_its_stack() {
    let mut story = Story::virtual_cluster();
    let id = story.create(json!({}));
    story.command(&main_key(), Command::Release).unwrap();
    story.settle().unwrap();
    assert_eq!((story.health(), story.ours()), (Health::Released, vec![]));
    assert_eq!(story.deploy_with(json!({"Tags": {"team": "other"}})), "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(story.delete_stack(STACK), "DELETE_COMPLETE");
    assert!(story.exists(&id));
}

#[test]
fn a_create_that_is_cancelled_at_any_moment_leaves_nothing() {
    for millis in (0..4000).step_by(40) {
        let mut story = Story::virtual_cluster();
        let cancelled = Sibling::FailsAfter(SignedDuration::from_millis(millis));
        story.start_deploy(cancelled);
        assert_eq!(story.await_stack(STACK), "ROLLBACK_COMPLETE");
        story.world().judge_leftovers().unwrap();
    }
}
