//! On-Demand stands in while Spot is short, and only then.

use super::*;

fn falling_back(max_on_demand: u32) -> (Story, String) {
    let fallback = json!({"After": "6m", "MaxOnDemand": max_on_demand, "RetrySpotAfter": "20m"});
    let mut story = realistic("emr-fleets");
    story.declare(json!({"Scaling": [{"Target": "workers", "Max": 40, "SpotFallback": fallback}]}));
    let id = story.create(json!({}));
    story.wait(minutes(5));
    (story, id)
}

fn has_fallen_back(story: &Story) -> bool {
    reasons(story, "TargetSet").iter().any(|reason| reason.contains("stand in for Spot"))
}

#[test]
fn a_fleet_whose_spot_is_taken_runs_on_demand_within_minutes_and_returns() {
    let (mut story, id) = scaled("emr-fleets", json!({"SpotFallback": {"MaxOnDemand": 8}}), json!({}));
    let running = |story: &Story| {
        let provisioned = pool(&mut story.world().models, &id, "workers").unwrap().provisioned;
        (provisioned.on_demand, provisioned.spot)
    };
    story.edit("take Spot away", &id);
    story.wait(minutes(20));
    assert_eq!(running(&story), (4, 0));

    story.meddle("Spot is back", |models, _| models.get::<Emr>().set_spot_shortage(false));
    story.wait(minutes(65));
    assert_eq!((workers(&story, &id), running(&story)), ((0, 4), (0, 4)));
    let standing_in = "the declared count; 4 On-Demand stand in for Spot";
    assert_eq!(
        reasons(&story, "TargetSet"),
        [standing_in, &format!("{standing_in}, which is being tried again"), "the declared count"]
    );
}

#[test]
fn a_fleet_that_somebody_shrank_during_a_pause_is_not_short_of_spot() {
    let (mut story, id) = falling_back(8);
    story.ask(Command::Pause);
    story.edit("shrink", &id);
    story.wait(minutes(15));
    story.ask(Command::Resume);
    story.wait(minutes(1));
    assert_eq!(workers(&story, &id), (0, 4));
}

#[test]
fn growth_that_is_queued_behind_a_shrink_is_not_a_shortage() {
    let (mut story, id) = falling_back(8);
    for count in [3, 9] {
        declared_workers(&mut story)["TargetSpotCapacity"] = json!(count);
        assert_eq!(deploy(&mut story), "UPDATE_COMPLETE");
    }
    story.wait(minutes(15));
    assert_eq!((workers(&story, &id), has_fallen_back(&story)), ((0, 9), false));
}

#[test]
fn growth_that_is_queued_behind_growth_from_before_trueup_is_not_a_shortage() {
    let mut story = realistic("emr-capacity");
    story.declarations = story.prepare(1);
    story.wait(minutes(15));
    let id = story.declarations.base["ClusterId"].as_str().unwrap().to_owned();
    edit_fleet_by_hand(&story, &id, json!({"TargetOnDemandCapacity": 0, "TargetSpotCapacity": 6}));
    story.wait(minutes(1));
    let fallback = json!({"After": "6m", "MaxOnDemand": 8});
    let entry = json!({"Target": "workers", "Capacity": 9, "Max": 40, "SpotFallback": fallback});
    story.declare(json!({"Scaling": [entry]}));
    story.create(json!({}));
    story.wait(minutes(15));
    assert_eq!((workers(&story, &id), has_fallen_back(&story)), ((0, 9), false));
}

#[test]
fn a_fleet_at_its_maximum_asks_for_spot_again_after_emr_has_given_up() {
    let (mut story, id) = falling_back(3);
    story.meddle("no Spot", |models, _| models.get::<Emr>().set_spot_shortage(true));
    ask(&mut story, &id, "capacity", 40);
    story.wait(minutes(20));
    assert_eq!(workers(&story, &id), (3, 37));
    story.meddle("Spot is back", |models, _| models.get::<Emr>().set_spot_shortage(false));
    story.wait(minutes(90));
    assert_eq!(workers(&story, &id), (0, 40));
}

#[test]
fn the_stand_ins_stay_while_their_group_is_swapped() {
    let mut story = realistic("emr-groups");
    let id = story.create(json!({}));
    story.edit("take Spot away", &id);
    story.until(20, |story| size(story, &id, "backup") == (3, 0));
    declared_workers(&mut story)["InstanceType"] = json!("r5.xlarge");
    story.start_deploy(Sibling::Succeeds);
    for _ in 0..120 {
        story.wait(SignedDuration::from_millis(500));
        assert_eq!(size(&story, &id, "backup"), (3, 0));
    }
    assert_eq!(story.calls("AddInstanceGroups"), 2, "one for `backup`, and one for the swap");
}

#[test]
fn a_swap_keeps_the_holds() {
    let mut story = realistic("emr-groups");
    let id = story.create(json!({}));
    story.scale(json!({"cluster": id, "target": "workers", "capacity": 6, "for": "1h"}));
    story.wait(minutes(3));
    declared_workers(&mut story)["InstanceType"] = json!("r5.xlarge");
    assert_eq!(deploy(&mut story), "UPDATE_COMPLETE");
    let ended = story.history().into_iter().filter(|entry| entry.starts_with("HoldEnded")).count();
    assert_eq!((ended, size(&story, &id, "backup")), (0, (0, 0)));
}
