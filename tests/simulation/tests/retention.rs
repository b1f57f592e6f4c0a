//! What a stack retains is left running, and what trueup fails to remove needs attention.

use jiff::SignedDuration;
use serde_json::json;
use trueup_core::input::Command;
use trueup_core::model::Health;
use trueup_simulation::cloudformation::{Declared, Sibling};
use trueup_simulation::faults::Fault;
use trueup_simulation::samples::emr::{call, pool};
use trueup_simulation::scenarios::{STACK, alone, main_key};

use crate::fixture::Story;

#[test]
fn a_rename_that_must_delete_first_is_refused_under_update_replace_policy_retain() {
    let mut story = Story::virtual_cluster();
    let (id, writes) = (story.create(json!({})), story.writes());
    let renamed = Declared { retains_replaced: true, ..story.declaring(&json!({"Name": "new"})) };
    assert_eq!(story.deploy_to(STACK, renamed), "UPDATE_ROLLBACK_COMPLETE");
    assert!(story.reason().contains("UpdateReplacePolicy"), "{}", story.reason());
    assert_eq!((story.ours(), story.writes()), (vec![id], writes));
}

#[test]
fn a_forged_delete_during_a_teardown_only_releases_what_the_template_retains() {
    let mut story = Story::virtual_cluster();
    story.deploy_to(STACK, Declared { is_retained: true, ..story.declaring(&json!({})) });
    let id = story.id();
    story.world().cloudformation.stacks.get_mut(STACK).unwrap().status = "DELETE_IN_PROGRESS";
    assert_eq!(story.forge(STACK, "Delete", Some(&id))["Status"], "SUCCESS");
    assert_eq!((story.exists(&id), story.health()), (true, Health::Released));
}

#[test]
fn a_scale_request_is_not_applied_to_a_cluster_that_its_stack_has_let_go_of() {
    let mut story = Story::about("emr-groups", |_| {});
    story.deploy_to(STACK, Declared { is_retained: true, ..story.declaring(&json!({})) });
    let id = story.id();
    story.delete_stack(STACK);
    story.scale(json!({"cluster": id, "target": "workers", "capacity": 12, "for": "15s"}));
    story.await_check();
    let workers = pool(&mut story.world().models, &id, "workers").unwrap().target.total();
    assert_eq!((workers, story.calls("ModifyInstanceGroups"), story.health()), (4, 0, Health::Released));
    assert!(story.announced().contains(&"Scale Request Rejected"));
}

fn protect(story: &Story, id: &str, is_protected: bool) {
    let body = json!({"JobFlowIds": [id], "TerminationProtected": is_protected});
    story.meddle("protection", |models, now| call(models, "SetTerminationProtection", body, now));
}

#[test]
fn the_replacement_of_a_protected_cluster_is_refused_before_anything_is_built_unless_it_is_retained() {
    for (retains_replaced, status, launches) in
        [(false, "UPDATE_ROLLBACK_COMPLETE", 1), (true, "UPDATE_COMPLETE", 2)]
    {
        let mut story = Story::about("emr-groups", |_| {});
        let id = story.create(json!({}));
        protect(&story, &id, true);
        story.await_check();
        let upgrade = story.declaring(&json!({"ReleaseLabel": "emr-7.10.0", "Replacement": "Allow"}));
        assert_eq!(story.deploy_to(STACK, Declared { retains_replaced, ..upgrade }), status);
        assert_eq!((story.calls("RunJobFlow"), story.exists(&id)), (launches, true));
        assert!(retains_replaced || story.reason().contains("termination protection"));
    }
}

/// A replaced cluster that somebody protected while its successor was starting.
fn predecessor_left_over() -> (Story, String) {
    let mut story = Story::about("emr-groups", |_| {});
    let id = story.create(json!({}));
    let upgrade = alone(story.declaring(&json!({"ReleaseLabel": "emr-7.10.0", "Replacement": "Allow"})));
    story.deploy(STACK, upgrade, Sibling::Succeeds);
    story.await_call("RunJobFlow");
    protect(&story, &id, true);
    assert_eq!(story.await_stack(STACK), "UPDATE_COMPLETE");
    story.wait(SignedDuration::from_hours(3));
    (story, id)
}

#[test]
fn what_a_cleanup_could_not_delete_stays_ours_and_needs_attention() {
    let (story, id) = predecessor_left_over();
    assert!(
        story.ours().contains(&id)
            && story.needs_attention()
            && story.announced().contains(&"Resource Failed")
    );
    assert_eq!(story.health(), Health::Degraded);
    assert!(story.status().detail.starts_with(&format!("{id} could not be removed")), "{:?}", story.status());
}

#[test]
fn a_leftover_needs_attention_until_a_person_deletes_it_retries_or_releases_it() {
    for way_out in [None, Some(Command::RepairDisruptively), Some(Command::ReleaseLeftovers)] {
        let (mut story, id) = predecessor_left_over();
        protect(&story, &id, false);
        story.await_check();
        assert!(story.exists(&id) && story.needs_attention(), "a Delete that failed was tried again unasked");
        match way_out {
            Some(command) => story.ask(command),
            None => story.edit("terminate", &id),
        }
        story.await_check();
        assert_eq!((story.needs_attention(), story.health(), story.ours().len()), (false, Health::Ready, 1));
        assert_eq!(story.exists(&id), way_out == Some(Command::ReleaseLeftovers));
    }
}

#[test]
fn a_successor_that_was_abandoned_and_cannot_be_removed_needs_attention() {
    let mut story = Story::virtual_cluster();
    let first = story.create(json!({}));
    let mut moved = story.declaring(&story.declarations.replacements[0].1.clone());
    moved.properties["ServiceTimeout"] = json!(20);
    story.deploy(STACK, alone(moved), Sibling::Succeeds);
    story.await_fault("CreateVirtualCluster", Fault::CrashAfter);
    story.wait(SignedDuration::from_secs(5));
    let successor = story.ours().into_iter().find(|id| *id != first).unwrap();
    story.edit("start a job", &successor);
    assert_eq!(story.await_stack(STACK), "UPDATE_ROLLBACK_COMPLETE");
    story.await_check();
    assert!(
        story.needs_attention() && story.status().detail.contains("could not be removed"),
        "{:?}",
        story.status()
    );

    story.meddle("the job ends", |models, now| story.sample.calm(models, now));
    story.await_check();
    assert_eq!((story.needs_attention(), story.ours()), (false, vec![first]));
    assert!(story.record(&main_key()).describe_leftover().is_none());
}

#[test]
fn what_was_rebuilt_for_an_adopted_resource_is_not_deleted_first_unless_on_delete_says_so() {
    let mut story = Story::virtual_cluster();
    let adopted = story.create(json!({"OnDelete": "Retain"}));
    story.delete_stack(STACK);
    story.await_check();
    story.deploy_with(json!({"Adopt": adopted}));
    story.edit("delete", &adopted);
    story.await_check();
    let rebuilt = story.ours();
    assert_eq!(story.deploy_with(json!({"Adopt": adopted, "Name": "new"})), "UPDATE_ROLLBACK_COMPLETE");
    assert!(story.reason().contains("deploy `OnDelete: Delete`"), "{}", story.reason());
    assert_eq!((rebuilt.len(), story.ours()), (1, rebuilt));
}
