//! When a rotation begins, and what it leaves the stack holding.

use trueup_contract::{Rollout, Rotatable};

use super::stage::*;
use crate::model::{Link, Rotation};
use crate::rules::links;

fn old() -> Plan {
    Plan { rollout: Rollout { rotation: Rotatable::Due, ..Rollout::default() }, ..ready("j-1") }
}

/// With `j-2` being built beside `j-1`.
fn rotating() -> Stage {
    let mut stage = Stage::deployed("");
    stage.turn(FIRST, old());
    stage.turn(SECOND, launch());
    stage.wait(60);
    stage
}

fn has_link(stage: &Stage, link: Link) -> bool {
    links::wanted(&stage.record).contains(&link)
}

#[test]
fn the_successor_takes_the_stacks_id_and_the_slot_is_held_until_its_predecessor_has_gone() {
    let mut stage = rotating();
    stage.turn(SECOND, ready("j-2"));
    assert_eq!(
        (stage.phases(), stage.record.known_as("j-1").unwrap().id),
        (vec![DESTROYING, ACTIVE], SECOND)
    );
    assert!(stage.record[FIRST].was_accepted() && has_link(&stage, Link::Claim("slot".to_owned())));
    stage.tear_down(FIRST);
    assert!(!has_link(&stage, Link::Claim("slot".to_owned())));
}

#[test]
fn none_begins_unless_the_cluster_is_ready_unprotected_and_would_be_deleted() {
    let protected = Plan { protection: Some("it is protected".to_owned()), ..old() };
    let working = Plan { condition: Condition::working("a resize"), ..old() };
    for (policies, plan, on_replace, is_paused, is_refused) in [
        ("", protected, false, false, true),
        ("OnDelete=Retain", old(), false, false, true),
        ("", old(), true, false, true),
        ("", old(), false, true, false),
        ("", working, false, false, false),
        ("", ready("j-1"), false, false, false),
    ] {
        let mut stage = Stage { all_paused: is_paused, ..Stage::deployed(policies) };
        stage.evidence.retention.on_replace = on_replace;
        stage.turn(FIRST, plan);
        assert_eq!((stage.phases().len(), stage.record.describe_trouble().is_some()), (1, is_refused));
        assert!(!has_link(&stage, Link::Topic(links::FAILED_ROTATIONS.to_owned())));
    }
}

#[test]
fn none_begins_for_a_resource_that_its_stack_has_let_go_of() {
    for (held, expected) in [(StackResource::Nothing, RELEASING), (StackResource::Unlisted, ACTIVE)] {
        let mut stage = Stage::deployed("");
        stage.evidence.stack_resource = held;
        stage.turn(FIRST, old());
        assert_eq!(stage.phases(), [expected]);
    }
}

#[test]
fn a_successor_that_fails_or_takes_two_hours_is_removed_and_holds_back_the_others() {
    for (condition, wait) in
        [(Condition::Failed("a check".to_owned()), 0), (Condition::working("a check"), 7200)]
    {
        let mut stage = rotating();
        stage.wait(wait);
        stage.turn(SECOND, in_state("j-2", condition));
        assert_eq!(stage.phases(), [ROLLING_BACK, DESTROYING]);
        assert!(has_link(&stage, Link::Topic(links::FAILED_ROTATIONS.to_owned())));
        stage.command(Command::Rotate);
        assert_eq!(stage.record.rotation, Some(Rotation::Asked));
    }
}

#[test]
fn a_cluster_that_dies_meanwhile_is_not_built_a_second_time() {
    let mut stage = Stage::deployed("OnMissing=Recreate");
    stage.turn(FIRST, old());
    stage.turn(FIRST, missing());
    assert_eq!((stage.phases().len(), stage.health()), (2, Health::Missing));
}

#[test]
fn a_successor_that_may_serve_is_kept_once_its_predecessor_has_died() {
    for (may_serve, phases) in [(true, [DESTROYING, RELEASING]), (false, [RELEASING, DESTROYING])] {
        let mut stage = rotating();
        stage.turn(FIRST, missing());
        let mut plan = ready("j-2").with_changes([differs("Address").harmless("move")]);
        plan.rollout.may_serve = may_serve;
        stage.turn(SECOND, plan);
        stage.command(Command::Release);
        assert_eq!(stage.phases(), phases);
    }
}

#[test]
fn a_release_or_a_retaining_stack_keeps_the_cluster_that_serves_and_not_its_successor() {
    for is_asked in [true, false] {
        let mut stage = rotating();
        match is_asked {
            true => stage.command(Command::Release),
            false => drop(stage.check_stack(&StackResource::Nothing)),
        }
        stage.turn(SECOND, in_state("j-2", Condition::working("starting")));
        assert_eq!(stage.phases(), [RELEASING, DESTROYING]);
    }
}

#[test]
fn the_next_does_not_begin_while_the_last_predecessor_drains() {
    let mut stage = rotating();
    stage.turn(SECOND, ready("j-2"));
    stage.turn(SECOND, Plan { cloud_id: Some("j-2".to_owned()), ..old() });
    assert_eq!(stage.phases(), [DESTROYING, ACTIVE]);
}
