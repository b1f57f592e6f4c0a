//! The rules under "Identity" in the architecture, in its order.

use super::stage::*;
use crate::rules::{StackCheck, requests, responses, stack};

/// `j-1` went missing and was rebuilt as `j-2`, and an update has since given the stack that id.
fn with_two_physical_ids() -> Stage {
    let mut stage = Stage::deployed("OnMissing=Recreate");
    stage.turn(FIRST, missing());
    stage.turn(SECOND, absent());
    stage.build(FIRST, "j-2");
    stage.update(Forward, "j-1", "v2", "");
    stage.turn(FIRST, ready("j-2"));
    assert_eq!(stage.response, "SUCCESS j-2");
    stage
}

#[test]
fn only_the_delete_of_the_last_physical_id_takes_the_resource() {
    let mut stage = with_two_physical_ids();
    stage.delete(Forward, "j-1");
    assert_eq!((stage.response.as_str(), stage.record[FIRST].phase()), ("SUCCESS j-1", ACTIVE));
    assert!(stage.record.known_as("j-1").is_none());
    stage.delete(Deleting, "j-2");
    assert_eq!((stage.response.as_str(), stage.record[FIRST].phase()), ("", DESTROYING));
}

#[test]
fn each_physical_id_keeps_its_own_declaration() {
    let mut stage = with_two_physical_ids();
    stage.delete(RollingBack, "j-2");
    let held = &stage.record[FIRST];
    assert_eq!((held.phase(), held.stack_ids.physical_id.as_deref()), (ROLLING_BACK, Some("j-1")));
    assert_eq!(
        (held.declaration.spec.as_str(), held.edits.superseded[0].spec.as_str()),
        (Some("v1"), Some("v2"))
    );
}

#[test]
fn a_rollback_is_never_refused_and_never_replaces() {
    for change in [differs("Size").replacing(), differs("Size").refused("it cannot shrink")] {
        let mut stage = Stage::deployed("");
        stage.update(Forward, "j-1", "v2", "");
        stage.turn(FIRST, ready("j-1"));
        stage.update(RollingBack, "j-1", "v1", "");
        stage.turn(FIRST, ready("j-1").with_changes([edit(change)]));
        assert_eq!((stage.response.as_str(), stage.phases()), ("SUCCESS j-1", vec![ACTIVE]));
        assert_eq!(stage.health(), Health::Drifted);
    }
}

#[test]
fn a_predecessor_stays_as_it_is_until_its_own_delete() {
    let mut stage = Stage::replaced();
    assert_eq!((stage.response.as_str(), stage.phases()), ("SUCCESS j-2", vec![ACTIVE, ACTIVE]));
    assert_eq!(stage.record.active().unwrap().id, SECOND);
    stage.delete(Forward, "j-1");
    assert_eq!(stage.phases(), [DESTROYING, ACTIVE]);
    stage.tear_down(FIRST);
    assert_eq!((stage.response.as_str(), stage.health()), ("SUCCESS j-1", Health::Ready));
    assert_eq!(stage.announced(), [EventKind::ResourceDeleted]);
}

#[test]
fn a_predecessor_is_active_again_when_its_successor_fails() {
    let mut stage = Stage::deployed("");
    stage.update(Forward, "j-1", "v2", "");
    stage.turn(FIRST, needing_replacement("j-1"));
    stage.turn(SECOND, launch());
    stage.turn(SECOND, in_state("j-2", Condition::Failed("a bootstrap action failed".to_owned())));
    assert_eq!(stage.response, "FAILED a bootstrap action failed");
    assert_eq!(stage.phases(), [ROLLING_BACK, DESTROYING]);
}

#[test]
fn the_rollback_of_a_replacement_ends_once_the_predecessor_is_back() {
    let mut stage = Stage::replaced();
    stage.delete(RollingBack, "j-2");
    assert_eq!(stage.phases(), [ROLLING_BACK, DESTROYING]);
    assert!(stage.record[SECOND].resource.is_abandoned);
    stage.tear_down(SECOND);
    assert_eq!(stage.response, "");
    stage.turn(FIRST, ready("j-1"));
    assert_eq!((stage.response.as_str(), stage.record.current), ("SUCCESS j-2", Some(FIRST)));
}

#[test]
fn a_rollbacks_update_finds_the_predecessor_by_its_declaration() {
    let mut stage = Stage::replaced();
    stage.update(RollingBack, "j-2", "v1", "");
    assert_eq!(stage.record.active().unwrap().id, FIRST);
    stage.turn(FIRST, ready("j-1"));
    assert_eq!(stage.response, "SUCCESS j-1");
}

#[test]
fn a_predecessor_that_had_to_go_first_is_recreated() {
    let mut stage = Stage { kind: Kind { collides: true }, ..Stage::deployed("") };
    stage.update(Forward, "j-1", "v2", "");
    stage.turn(FIRST, needing_replacement("j-1"));
    assert_eq!((stage.turn(SECOND, launch()), stage.written.len()), (Wake::Behind, 0));
    stage.tear_down(FIRST);
    let old_token = stage.record[FIRST].resource.token.clone();
    stage.failure = Some((CloudError::Refused("no such release".to_owned()), seconds(0)));
    stage.turn(SECOND, launch());
    assert_eq!(stage.phases(), [ROLLING_BACK, DESTROYING, Phase::Removed(Removal::Destroy)]);
    let rebuilt = &stage.record[FIRST];
    assert!(
        rebuilt.is_known_as("j-1") && rebuilt.resource.token != old_token && !rebuilt.resource.is_rebuild
    );
}

#[test]
fn a_successor_that_the_stack_turned_back_from_goes_at_the_next_look_at_the_stack() {
    let mut stage = Stage::replaced();
    stage.update(RollingBack, "j-1", "v1", "");
    stage.turn(FIRST, ready("j-1"));
    assert_eq!(stack::check_due_at(&stage.record), Some(stage.now + seconds(300)));
    assert_eq!(stage.check_stack(&StackResource::Id("j-1".to_owned())), StackCheck::Changed);
    assert_eq!(stage.phases(), [ACTIVE, DESTROYING]);
}

#[test]
fn such_a_successor_goes_sooner_if_a_deploy_needs_its_place() {
    let mut stage = Stage::replaced();
    stage.update(Forward, "j-1", "v3", "");
    stage.turn(FIRST, needing_replacement("j-1"));
    stage.kind.collides = true;
    assert_eq!(stage.turn(THIRD, launch()), Wake::Again);
    assert_eq!(stage.phases(), [ACTIVE, DESTROYING, ACTIVE]);
}

#[test]
fn a_create_that_fails_is_undone_at_once() {
    for (policies, expected) in [("", DESTROYING), ("OnDelete=Retain", DESTROYING), ("Adopt=j-1", RELEASING)]
    {
        let mut stage = Stage::default();
        stage.create(policies);
        stage.turn(FIRST, in_state("j-1", Condition::Failed("out of capacity".to_owned())));
        assert_eq!((stage.response.as_str(), stage.phases()), ("FAILED out of capacity", vec![expected]));
        assert_eq!((stage.health(), stage.announced()), (Health::Failed, vec![EventKind::ResourceFailed]));
    }
}

#[test]
fn a_delete_for_an_id_that_was_never_issued_removes_only_what_was_never_handed_over() {
    for (was_create_missed, expected) in [(false, ACTIVE), (true, DESTROYING)] {
        let mut stage = Stage::deployed("");
        let delete = stage.request(RollingBack, Some("made-up"), RequestBody::Delete);
        assert!(requests::contradicts(&stage.record, &delete));
        let in_doubt = |held| requests::create_in_doubt(&stage.record, &delete, &held).is_some();
        assert!(in_doubt(StackResource::Nothing) && in_doubt(StackResource::Id("made-up".to_owned())));
        assert!(!in_doubt(StackResource::Unknown) && !in_doubt(StackResource::Id("j-1".to_owned())));
        stage.evidence.was_create_missed = was_create_missed;
        stage.deliver(delete);
        assert_eq!(stage.phases(), [expected]);
    }
}

#[test]
fn a_failed_delete_halts_the_removal_and_the_next_tries_afresh() {
    let protected = || ready("j-1").with_changes([differs("Protection").refused("it is protected")]);
    let mut stage = Stage::deployed("");
    stage.delete(Deleting, "j-1");
    stage.turn(FIRST, protected());
    assert_eq!(
        (stage.response.as_str(), stage.phases()),
        ("FAILED it is protected (Protection)", vec![Phase::DeleteFailed])
    );
    stage.turn(FIRST, absent().with_changes([differs("Cluster").disruptive("terminate")]));
    assert_eq!(stage.written, [""; 0]);

    stage.delete(Deleting, "j-1");
    assert_eq!((stage.turn(FIRST, protected()), stage.response.as_str()), (Wake::Again, ""));
    stage.tear_down(FIRST);
    assert_eq!((stage.response.as_str(), stage.health()), ("SUCCESS j-1", Health::Deleted));
}

#[test]
fn a_release_is_final() {
    let mut stage = Stage::deployed("");
    stage.command(Command::Release);
    stage.delete(Deleting, "j-1");
    assert_eq!(stage.phases(), [RELEASING]);
    stage.wait(3599);
    stage.respond(responses::if_out_of_time(&stage.record, stage.now));
    assert_has(&stage.response, "FAILED");
    assert_eq!(stage.phases(), [RELEASING]);
}

#[test]
fn a_late_request_changes_nothing() {
    type Delay = fn(&mut Stage);
    let delays: [Delay; 3] = [
        |stage| stage.wait(3600),
        |stage| stage.update(Forward, "j-1", "v3", ""),
        |stage| stage.record.tombstones.push("j-1".to_owned()),
    ];
    for delay in delays {
        let mut stage = Stage::deployed("");
        let late = stage.request(Forward, Some("j-1"), RequestBody::Update(declared("v2", "")));
        delay(&mut stage);
        let before = stage.record.clone();
        stage.deliver(late);
        assert_has(&stage.response, "after CloudFormation had moved on");
        assert_eq!(stage.record, before);
    }
}

#[test]
fn a_create_that_follows_its_own_delete_is_refused_until_that_refusal_is_stored() {
    let mut stage = Stage::default();
    stage.delete(RollingBack, "made-up");
    let late = stage.request(Unknown, None, RequestBody::Create(declared("v1", "")));
    for _step_that_fails_to_store_it in 0..2 {
        assert!(requests::screen(&stage.record, &late, stage.now).is_some());
    }
    stage.deliver(late);
    assert_eq!(stage.phases(), []);
    stage.send(Unknown, None, RequestBody::Create(declared("v1", "")));
    assert_eq!(stage.phases(), [ACTIVE]);
}

#[test]
fn what_a_settled_stack_no_longer_holds_is_released_rather_than_repaired() {
    for (held, expected, written) in [
        (StackResource::Id("j-1".to_owned()), ACTIVE, 1),
        (StackResource::Unknown, ACTIVE, 1),
        (StackResource::Unlisted, ACTIVE, 0),
        (StackResource::Nothing, RELEASING, 0),
    ] {
        let mut stage = Stage::deployed("");
        assert_eq!(stack::check_due_at(&stage.record), Some(Timestamp::UNIX_EPOCH + seconds(3601)));
        stage.evidence.stack_resource = held;
        stage.turn(FIRST, ready("j-1").with_changes([differs("Tags.team").harmless("tag")]));
        assert_eq!((stage.phases(), stage.written.len()), (vec![expected], written));
    }
}

#[test]
fn a_new_create_lets_go_of_what_was_retained_unless_the_stack_still_holds_that() {
    for (held, expected) in [
        (StackResource::Nothing, vec![RELEASING, ACTIVE]),
        (StackResource::Id("j-1".to_owned()), vec![ACTIVE]),
    ] {
        let mut stage = Stage::deployed("");
        stage.evidence.stack_resource = held;
        stage.create("");
        assert_eq!(stage.phases(), expected);
    }
}
