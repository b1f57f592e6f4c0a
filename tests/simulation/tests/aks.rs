//! Stories about AKS clusters.

use jiff::SignedDuration;
use serde_json::{Value, json};
use trueup_core::model::Health;
use trueup_models::Pace;
use trueup_models::azure::Azure;
use trueup_models::secrets::Secrets;
use trueup_simulation::cloudformation::Sibling;
use trueup_simulation::faults::Fault;
use trueup_simulation::scenarios::{STACK, alone};

use crate::fixture::Story;

fn workers(story: &Story, id: &str) -> Value {
    let pool = story.world().models.get::<Azure>().pool(id, "work").unwrap();
    json!([pool["minCount"], pool["count"], pool["maxCount"], pool["nodeLabels"]])
}

#[test]
fn a_pool_that_was_grown_by_hand_outlasts_other_edits_and_their_rollback() {
    for policy in ["Correct", "Report"] {
        let mut story = Story::about("aks", |_| {});
        let id = story.create(json!({"DriftPolicy": policy}));
        story.meddle("grow", |models, _| {
            models.get::<Azure>().edit_pool(&id, "work", |pool| {
                (pool["minCount"], pool["count"], pool["maxCount"]) = (json!(8), json!(9), json!(12));
            })
        });
        let mut pools = story.declarations.base["NodePools"].clone();
        (pools[0]["MaxNodes"], pools[1]["Labels"]) = (json!(5), json!({"tier": "a"}));
        let edit =
            json!({"DriftPolicy": policy, "NodePools": pools, "Tags": {"team": "ml"}, "VirtualNodes": true});

        let template = alone(story.declaring(&edit));
        story.deploy(STACK, template, Sibling::FailsLast);
        assert_eq!(story.await_stack(STACK), "UPDATE_ROLLBACK_COMPLETE");
        story.await_check();
        story.await_check();
        assert_eq!(workers(&story, &id), json!([8, 9, 12, null]));

        assert_eq!(story.deploy_with(edit), "UPDATE_COMPLETE");
        story.await_check();
        assert_eq!(
            (workers(&story, &id), story.health()),
            (json!([8, 9, 12, {"tier": "a"}]), Health::Drifted)
        );
    }
}

#[test]
fn a_kubeconfig_that_a_person_wrote_is_reported_and_kept_even_if_it_races_a_refresh() {
    let mut story = Story::about("aks", |_| {});
    let id = story.create(json!({}));
    let secret = story.world().models.live().into_iter().find(|live| live.what == "secret").unwrap();
    let name = secret.shape["Name"].as_str().unwrap();
    story.meddle("race", |models, _| models.get::<Secrets>().race_next_write(name, "by hand"));
    story.edit("rotate the certificates", &id);
    story.await_check();
    story.await_check();
    assert_eq!(story.world().models.get::<Secrets>().value(name), Some("by hand"));
    assert_eq!(story.status().drift[0].difference.to_string(), "Kubeconfig: edited -> Azure's");
}

#[test]
fn a_pool_that_is_grown_after_its_adoption_was_answered_is_not_shrunk() {
    let mut story = Story::about("aks", |setup| setup.conditions.pace = Pace::Realistic);
    let id = story.create(json!({"OnDelete": "Retain"}));
    story.delete_stack(STACK);
    story.await_check();
    story.deploy_with(json!({"Adopt": id, "WaitFor": "Accepted"}));
    story.edit("grow a pool", &id);
    story.settle().unwrap();
    story.await_check();
    let count = story.world().models.get::<Azure>().pool(&id, "system").unwrap()["count"].clone();
    assert_eq!((count, story.health()), (json!(7), Health::Drifted));
}

#[test]
fn a_pool_whose_creation_lands_after_its_rollback_is_removed() {
    let mut story = Story::about("aks", |_| {});
    let id = story.create(json!({}));
    let mut pools = story.declarations.base["NodePools"].clone();
    pools[1]["Name"] = json!("more");
    story.world().faults.late_by = Some(SignedDuration::from_mins(5));
    let template = alone(story.declaring(&json!({"NodePools": pools})));
    story.deploy(STACK, template, Sibling::FailsLast);
    story.await_fault("AgentPools_CreateOrUpdate", Fault::LateEffect);
    story.settle().unwrap();
    story.await_check();
    assert_eq!(story.calls("AgentPools_Delete"), 3, "one for the deploy, one for the rollback, and this");
    let pool = story.world().models.get::<Azure>().pool(&id, "more");
    assert_eq!((pool, story.health()), (None, Health::Ready));
}
