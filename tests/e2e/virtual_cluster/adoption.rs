//! Clusters that trueup did not make.

use serde_json::json;

use super::{Eks, template, with_failing_sibling};
use crate::harness::Cloud;

#[tokio::test]
async fn a_taken_namespace_names_its_occupant_and_how_to_adopt_it() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "vc-taken"), cloud.stack("vc-taken"));
    let occupant = eks.create_by_hand("spark").await;

    assert_eq!(stack.try_create(&template("vc-taken", json!({"Name": "spark"}))).await, "ROLLBACK_COMPLETE");

    stack.failed_saying(&[&format!("Adopt: {occupant}")]).await;
    assert_eq!(eks.state(&occupant).await, "RUNNING");
    assert_eq!(eks.changes_to(&occupant), [""; 0]);
}

#[tokio::test]
async fn an_adopted_cluster_is_managed_and_then_left_running() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "vc-adopt"), cloud.stack("vc-adopt"));
    let id = eks.create_by_hand("by-hand").await;

    stack.create(&template("vc-adopt", json!({"Adopt": id, "Tags": {"team": "data"}}))).await;
    assert_eq!(stack.output("Ref").await, id);
    assert_eq!(eks.tags(&id).await["trueup:resource"], "vc-adopt/Spark");

    stack.update(&template("vc-adopt", json!({"Tags": {"team": "data"}}))).await;
    assert_eq!(stack.output("Ref").await, id, "removing Adopt changes nothing");

    stack.delete().await;
    assert_eq!(eks.state(&id).await, "RUNNING");
    assert_eq!(json!(eks.tags(&id).await), json!({"team": "data"}));
}

#[tokio::test]
async fn adoption_fails_and_changes_nothing_if_a_fixed_property_differs() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "vc-mismatch"), cloud.stack("vc-mismatch"));
    let id = eks.create_by_hand("by-hand").await;

    let declared = template("vc-mismatch", json!({"Adopt": id, "Name": "other", "OnDelete": "Delete"}));
    assert_eq!(stack.try_create(&declared).await, "ROLLBACK_COMPLETE");

    stack.failed_saying(&["Name", "by-hand"]).await;
    assert_eq!(eks.changes_to(&id), [""; 0]);
}

#[tokio::test]
async fn rolling_back_an_adoption_only_releases() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "vc-unadopt"), cloud.stack("vc-unadopt"));
    let id = eks.create_by_hand("by-hand").await;

    let declared = with_failing_sibling(template("vc-unadopt", json!({"Adopt": id, "OnDelete": "Delete"})));
    assert_eq!(stack.try_create(&declared).await, "ROLLBACK_COMPLETE");

    assert_eq!(eks.state(&id).await, "RUNNING");
    assert_eq!(json!(eks.tags(&id).await), json!({}));
}

#[tokio::test]
async fn a_cluster_that_another_stack_holds_cannot_be_adopted() {
    let cloud = Cloud::shared().await;
    let (eks, owner, rival) =
        (Eks::new(&cloud, "vc-owner"), cloud.stack("vc-owner"), cloud.stack("vc-rival"));
    owner.create(&template("vc-owner", json!({}))).await;
    let id = owner.output("Ref").await;

    let declared = template("vc-owner", json!({"Adopt": id, "OnDelete": "Delete"}));
    assert_eq!(rival.try_create(&declared).await, "ROLLBACK_COMPLETE");

    rival.failed_saying(&["vc-owner/Spark"]).await;
    assert_eq!(eks.changes_to(&id), [""; 0]);
}
