use super::*;
use crate::emr::scaling::fallback::{Fallback, Split, Supply};

/// A Spot pool that is told whatever the fallback decides.
struct Spot {
    rule: Rule,
    fallback: Fallback,
    supply: Supply,
    now: Timestamp,
}

impl Spot {
    fn new(max: u32, asked: u32, running: u32) -> Self {
        let rule = rule(json!({"Max": max, "SpotFallback": {"MaxOnDemand": 8}}));
        Self {
            rule,
            fallback: Fallback::default(),
            supply: Supply { asked, running, is_resizing: true, queued_behind: 0 },
            now: Timestamp::UNIX_EPOCH,
        }
    }

    fn split(&mut self, wait: i64, target: u32) -> Split {
        self.now += minutes(wait);
        let rule = self.rule.spot_fallback.as_ref().unwrap();
        let split = self.fallback.split(rule, target, self.rule.max, self.supply, self.now);
        self.supply =
            Supply { asked: split.spot, running: self.supply.running.min(split.spot), ..self.supply };
        split
    }

    fn after(&mut self, wait: i64, target: u32) -> (u32, u32) {
        let split = self.split(wait, target);
        (split.spot, split.on_demand)
    }
}

#[test]
fn on_demand_stands_in_after_the_wait_and_stays_until_spot_is_back() {
    let mut pool = Spot::new(40, 10, 4);
    assert_eq!([0, 9, 1, 59].map(|wait| pool.after(wait, 10)), [(10, 0), (10, 0), (4, 6), (4, 6)]);
    assert_eq!(pool.after(1, 10), (10, 6));
    pool.supply.running = 10;
    assert_eq!(pool.split(4, 10), Split { spot: 10, ..Split::default() });
}

#[test]
fn a_retry_that_brings_no_spot_is_withdrawn_and_tried_again_later() {
    let mut pool = Spot::new(40, 10, 4);
    let sizes = [0, 10, 60, 1, 9, 59, 1].map(|wait| pool.after(wait, 10));
    assert_eq!(sizes[2..], [(10, 6), (10, 6), (4, 6), (4, 6), (10, 6)]);
}

#[test]
fn fallback_is_capped_and_says_what_is_still_lacking() {
    let mut pool = Spot::new(40, 20, 0);
    pool.split(0, 20);
    let split = pool.split(10, 20);
    assert_eq!((split.spot, split.on_demand), (12, 8));
    assert_eq!(split.shortfall.unwrap(), "Spot is short by 12, beyond MaxOnDemand 8");
    assert!(!pool.split(1, 20).gives_up);
}

#[test]
fn at_max_the_return_to_spot_goes_by_halves() {
    let mut pool = Spot::new(10, 10, 2);
    assert_eq!([0, 10, 60].map(|wait| pool.after(wait, 10)), [(10, 0), (2, 8), (6, 4)]);
    assert_eq!(pool.after(1, 10), (6, 4));
    pool.supply.running = 6;
    assert_eq!(pool.after(4, 10), (8, 2));
}

#[test]
fn a_lower_target_gives_up_on_demand_first() {
    let mut pool = Spot::new(40, 10, 4);
    assert_eq!(
        [(0, 10), (10, 10), (1, 5), (1, 3)].map(|(wait, to)| pool.after(wait, to))[2..],
        [(4, 1), (3, 0)]
    );
}

#[test]
fn spot_that_was_never_asked_for_is_not_short() {
    let mut pool = Spot::new(40, 2, 2);
    pool.split(0, 10);
    pool.supply.asked = 2;
    assert_eq!(pool.after(60, 10), (10, 0));
}

proptest! {
    #[test]
    fn a_split_covers_the_target_within_both_caps(
        max in 1..30_u32,
        steps in prop::collection::vec((0..70_i64, 0..30_u32, 0..30_u32), 1..40),
    ) {
        let mut pool = Spot::new(max, 0, 0);
        for (wait, target, available) in steps {
            let target = target.min(max);
            pool.supply.running = available.min(pool.supply.asked);
            let split = pool.split(wait, target);
            prop_assert!((target..=max).contains(&(split.spot + split.on_demand)), "{split:?}");
            prop_assert!(split.on_demand <= 8 && split.spot <= target);
            prop_assert!(split.wake_at.is_none_or(|at| at > pool.now));
        }
    }
}

#[test]
fn just_below_max_the_return_is_no_slower_than_at_max() {
    let mut pool = Spot::new(11, 10, 2);
    assert_eq!([0, 10, 60].map(|wait| pool.after(wait, 10)), [(10, 0), (2, 8), (6, 5)]);
}
