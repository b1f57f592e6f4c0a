//! `MaxAge` and `trueup rotate` replace a cluster with no deploy.

use trueup_simulation::cloudformation::{Declared, key};

use super::jobs::{address, check};
use super::*;

#[test]
fn an_old_cluster_is_rotated_in_its_window_and_its_stack_goes_on_working() {
    // The simulation begins at half past midnight, in UTC.
    let rollout = json!({"MaxAge": "1h", "Window": {"Start": "0 4 * * *", "Duration": "30m"}, "Checks": [check("smoke", json!([]))]});
    let (mut story, old) = Story::in_service(json!({"Address": address(), "Rollout": rollout}));
    ask(&mut story, &old, "capacity", 12);
    story.queue_steps(&old, 5, 3600);
    story.until(240, |story| story.ours().len() == 2);
    assert!(story.now().to_string().starts_with("2027-01-04T04:0"), "{}", story.now());
    story.until(30, |story| story.health() == Health::Draining);
    let new = story.addressed().unwrap();
    assert_eq!((new != old, workers(&story, &new)), (true, (0, 12)));
    story.settle().unwrap();
    assert_eq!((story.ours(), story.lost_work(), story.health()), (vec![new.clone()], 0, Health::Ready));
    assert_eq!((story.count_announced("Outputs Changed"), story.count_announced("Drift Detected")), (1, 0));

    assert_eq!(story.deploy_with(json!({"Tags": {"team": "other"}})), "UPDATE_COMPLETE");
    assert_eq!((story.ours(), story.tag(&new, "team")), (vec![new], "other".to_owned()));
    assert_eq!(story.delete_stack(STACK), "DELETE_COMPLETE");
    story.settle().unwrap();
    story.world().judge_leftovers().unwrap();
}

#[test]
fn a_stack_that_is_deleted_while_the_predecessor_drains_loses_no_work_and_leaves_nothing() {
    let (mut story, old) = Story::in_service(json!({"Address": address()}));
    story.queue_steps(&old, 1, 2400);
    story.command(&main_key(), Command::Rotate).unwrap();
    story.until(30, |story| story.health() == Health::Draining);
    assert_eq!(story.delete_stack(STACK), "DELETE_COMPLETE");
    assert_eq!((story.ours().len(), story.lost_work()), (0, 0), "the stack removes the roles next");
}

#[test]
fn a_job_can_use_its_clusters_id_for_as_long_as_that_drains_in_a_later_rotation_too() {
    let (mut story, _) = Story::in_service(json!({"Address": address()}));
    for capacity in [7, 9] {
        let old = story.addressed().unwrap();
        story.queue_steps(&old, 1, 2400);
        story.command(&main_key(), Command::Rotate).unwrap();
        story.until(30, |story| story.health() == Health::Draining);
        ask(&mut story, &old, "capacity", capacity);
        story.settle().unwrap();
        assert_eq!(workers(&story, &story.addressed().unwrap()), (0, capacity.cast_unsigned()));
    }
}

#[test]
fn a_deploy_or_a_pause_calls_off_a_rotation() {
    for is_deploy in [true, false] {
        let (mut story, old) = Story::in_service(json!({"Address": address()}));
        story.command(&main_key(), Command::Rotate).unwrap();
        story.until(2, |story| story.ours().len() == 2);
        match is_deploy {
            true => assert_eq!(story.deploy_with(json!({"Tags": {"team": "other"}})), "UPDATE_COMPLETE"),
            false => story.ask(Command::Pause),
        }
        story.settle().unwrap();
        assert_eq!(
            (story.ours(), story.addressed(), story.needs_attention()),
            (vec![old.clone()], Some(old), false)
        );
    }
}

#[test]
fn a_cluster_that_would_be_kept_or_lost_to_its_jobs_is_not_rotated() {
    for (further, why) in [
        (json!({}), "no Address"),
        (json!({"Address": address(), "OnDelete": "Retain"}), "OnDelete is Retain"),
    ] {
        let (mut story, _) = Story::in_service(further);
        story.ask(Command::Rotate);
        let last = story.history().pop().unwrap();
        assert!(last.contains("the rotation was refused") && last.contains(why), "{last}");
        assert_eq!((story.calls("RunJobFlow"), story.needs_attention()), (1, false));
    }
}

#[test]
fn a_failure_stands_through_a_deploy_that_fails_and_is_cleared_by_one_that_succeeds() {
    let rollout = json!({"Checks": [check("smoke", json!(["false"]))]});
    let (mut story, _) = Story::in_service(json!({"Address": address(), "Rollout": rollout}));
    story.ask(Command::Rotate);
    story.until(20, Story::needs_attention);
    story.start_upgrade(Sibling::Succeeds);
    story.settle().unwrap();
    assert!(
        story.needs_attention() && story.status().detail.starts_with("the rotation failed: the check smoke")
    );
    assert_eq!(story.deploy_with(json!({"Rollout": {}})), "UPDATE_COMPLETE");
    story.settle().unwrap();
    assert_eq!((story.needs_attention(), story.health()), (false, Health::Ready));
}

#[test]
fn at_most_two_rotate_at_once_and_a_failure_holds_back_the_rest_until_a_person_looks() {
    let mut story = realistic("emr-groups");
    let stacks = ["a", "b", "c", "d", "e"];
    let rollout = json!({"MaxAge": "2h", "Window": {"Start": "0 3 * * *", "Duration": "100m"}});
    for stack in stacks {
        let further = json!({"Name": stack, "Address": {"Parameter": format!("/{stack}")}, "Rollout": rollout, "Scaling": []});
        let declared = story.declaring(&further);
        story.deploy(stack, alone(declared), Sibling::Succeeds);
    }
    story.settle().unwrap();
    story.meddle("break", |models, _| {
        models.get::<Emr>().fail_next_launch("BOOTSTRAP_FAILURE", "no such script")
    });
    let failed = |story: &Story| {
        stacks.map(|it| key(it, "Main")).into_iter().find(|key| story.world().needs_attention(key))
    };
    story.until(200, |story| failed(story).is_some());
    story.wait(minutes(30));
    let failed = failed(&story).unwrap();
    assert!(story.record(&failed).status.detail.contains("no such script"));
    assert_eq!(story.calls("RunJobFlow"), 5 + 2);

    story.command(&failed, Command::Resume).unwrap();
    story.until(90, |story| {
        let alive: usize = stacks.iter().map(|it| story.world().tagged_as(&format!("{it}/Main")).len()).sum();
        assert!(alive <= 5 + 2, "{alive}");
        story.calls("RunJobFlow") == 5 + 6
    });
}

#[test]
fn a_request_by_the_id_that_the_stack_holds_reaches_the_successor() {
    let (mut story, old) = Story::in_service(json!({"Address": address()}));
    story.ask(Command::Rotate);
    story.until(30, |story| story.health() == Health::Draining);
    let new = story.addressed().unwrap();
    ask(&mut story, &old, "capacity", 12);
    story.wait(minutes(1));
    assert_eq!((new != old, workers(&story, &new)), (true, (0, 12)));
}

#[test]
fn a_cluster_that_its_stack_retains_during_a_rotation_keeps_running_with_its_address() {
    let mut story = realistic("emr-groups");
    let retained = Declared { is_retained: true, ..story.declaring(&json!({"Address": address()})) };
    story.deploy_to(STACK, retained);
    let old = story.id();
    story.command(&main_key(), Command::Rotate).unwrap();
    story.until(2, |story| story.ours().len() == 2);
    story.delete_stack(STACK);
    story.wait(minutes(40));
    assert_eq!((story.is_up(&old), story.addressed(), story.health()), (true, Some(old), Health::Released));
    story.world().judge_leftovers().unwrap();
}

#[test]
fn a_release_during_a_rotation_shows_once_the_successor_has_gone() {
    let (mut story, old) = Story::in_service(json!({"Address": address()}));
    story.command(&main_key(), Command::Rotate).unwrap();
    story.until(2, |story| story.ours().len() == 2);
    story.ask(Command::Release);
    assert_eq!((story.is_up(&old), story.ours(), story.health()), (true, vec![], Health::Released));
}
