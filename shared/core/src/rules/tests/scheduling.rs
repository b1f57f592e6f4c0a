//! Whose turn it is, and when the next step is due.

use trueup_contract::{Signal, SignalBody};

use super::stage::*;
use crate::REMEMBERED_FOR;
use crate::rules::wake::{self, Turns};
use crate::rules::{commands, links, signals, stack};
use crate::schedule::Schedule;

/// The schedule after a step in which the next incarnation gets this plan.
fn step(stage: &mut Stage, plan: Plan) -> Schedule {
    let mut turns = Turns::default();
    let next = turns.next(&stage.record, stage.now).unwrap();
    let wake = stage.turn(next.0, plan);
    turns.end(&stage.record, next, wake, stage.now);
    assert_eq!(turns.next(&stage.record, stage.now), None);
    stage.events();
    stage.record.links.all = links::wanted(&stage.record);
    turns.schedule(&stage.record, stage.now, stage.now)
}

#[test]
fn work_is_urgent_and_checks_wait_for_the_quota() {
    let announced = Condition::Working { on: "resizing".to_owned(), announced: true };
    let with_edge = Plan { wake_at: Some(Timestamp::UNIX_EPOCH + seconds(101)), ..ready("j-1") };
    for (policies, plan, urgent, check) in [
        ("", ready("j-1"), None, Some((300, false))),
        // An hour after its stack was last seen.
        ("DriftPolicy=Ignore", ready("j-1"), None, Some((3540, false))),
        (
            "DriftPolicy=Ignore",
            Plan { check_interval: Some(seconds(120)), ..ready("j-1") },
            None,
            Some((120, false)),
        ),
        ("", with_edge, Some(40), Some((300, false))),
        ("", ready("j-1").with_changes([differs("Size").harmless("grow")]), Some(1), None),
        ("", in_state("j-1", announced), None, Some((30, true))),
    ] {
        let mut stage = Stage::deployed(policies);
        let schedule = step(&mut stage, plan);
        let after = |at: Timestamp| at.duration_since(stage.now).as_secs();
        assert_eq!(
            (schedule.urgent_at.map(after), schedule.check.map(|it| (after(it.at), it.is_poll))),
            (urgent, check)
        );
    }
}

#[test]
fn an_open_request_is_answered_in_time_by_one_function_or_the_other() {
    let mut stage = Stage::default();
    stage.create("");
    let schedule =
        step(&mut stage, in_state("j-1", Condition::Working { on: "starting".to_owned(), announced: true }));
    assert_eq!(
        (schedule.urgent_at, schedule.rescue_at),
        (Some(stage.now + seconds(3480)), Some(stage.now + seconds(3540)))
    );
}

#[test]
fn what_is_leaving_has_its_turn_first_and_frees_what_was_behind_it() {
    let mut stage = Stage::replaced();
    stage.delete(Forward, "j-1");
    let (record, now, mut turns) = (&stage.record, stage.now, Turns::default());
    assert_eq!(turns.next(record, now), Some((FIRST, DESTROYING)));
    turns.end(record, (SECOND, ACTIVE), Wake::Behind, now);
    turns.end(record, (FIRST, DESTROYING), Wake::Removed, now);
    assert_eq!(turns.next(record, now), Some((SECOND, ACTIVE)));
}

#[test]
fn a_step_that_is_cut_short_before_any_turn_comes_back_soon_and_keeps_its_rescue() {
    let (stage, rescue_at) = (Stage::deployed(""), Some(Timestamp::MAX));
    let before = Schedule { rescue_at, ..Schedule::default() };
    for (may_pass, delay) in [(true, 5), (false, 60)] {
        let unworked = Turns::default().schedule(&stage.record, stage.now, stage.now);
        let schedule = wake::after_interruption(unworked, &before, may_pass, stage.now);
        assert_eq!((schedule.urgent_at, schedule.rescue_at), (Some(stage.now + seconds(delay)), rescue_at));
    }
}

#[test]
fn a_record_expires_only_once_it_holds_nothing() {
    let mut stage = Stage::deployed("");
    assert_eq!(wake::forget_old(&mut stage.record, &Schedule::default(), stage.now), None);
    stage.delete(Deleting, "j-1");
    let schedule = step(&mut stage, absent());
    assert_eq!(wake::forget_old(&mut stage.record, &schedule, stage.now), Some(stage.now + REMEMBERED_FOR));
}

#[test]
fn links_that_could_not_be_written_and_an_overdue_answer_bring_the_next_step_soon() {
    let mut stage = Stage::deployed("");
    let mut turns = Turns::default();
    turns.end(&stage.record, (FIRST, ACTIVE), Wake::Routine, stage.now);
    assert_eq!(turns.schedule(&stage.record, stage.now, stage.now).urgent_at, Some(stage.now + seconds(60)));
    stage.update(Forward, "j-1", "v2", "");
    stage.wait(3550);
    assert_eq!(turns.schedule(&stage.record, stage.now, stage.now).urgent_at, Some(stage.now + seconds(1)));
}

#[test]
fn a_stack_is_asked_what_it_holds_only_if_it_was_seen_and_has_no_request_open() {
    let mut stage = Stage::deployed("");
    assert!(stack::may_check(&stage.record));
    stage.update(Forward, "j-1", "v2", "");
    assert!(!stack::may_check(&stage.record) && !stack::may_check(&Record::default()));
}

#[test]
fn a_timed_pause_and_a_wake_end_at_their_time_and_no_sooner() {
    let mut stage = Stage::deployed("");
    let until = stage.now + seconds(10);
    commands::pause_until(&mut stage.record, "command", until, stage.now);
    stage.command(Command::Wake { until });
    for (wait, stands) in [(9, true), (1, false)] {
        stage.wait(wait);
        commands::end_pause(&mut stage.record, stage.now);
        wake::after_turns(&mut stage.record, stage.now);
        assert_eq!((stage.record.paused, stage.record.awake_until.is_some()), (stands, stands));
    }
}

#[test]
fn in_a_replacement_requests_are_for_the_predecessor_and_hints_for_both() {
    let mut stage = Stage::deployed("");
    stage.update(Forward, "j-1", "v2", "");
    stage.turn(FIRST, needing_replacement("j-1"));
    stage.record.last_served = Some(FIRST);
    let alarm = SignalBody::Alarm { name: "busy".to_owned(), firing: true };
    for (body, expected) in [(alarm, [true, false]), (SignalBody::Hint("up".to_owned()), [true, true])] {
        let signal = Signal { id: "event".to_owned(), at: stage.now, body };
        assert_eq!([FIRST, SECOND].map(|id| signals::is_for(&stage.record, id, &signal)), expected);
    }
}
