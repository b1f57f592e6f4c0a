//! Repair with no help from the test: the deployed minute schedule finds the drift.

use serde_json::json;

use crate::harness::{Cloud, eventually, until};
use crate::virtual_cluster::{Eks, template};

#[tokio::test]
async fn a_virtual_cluster_deleted_from_outside_is_made_anew_with_a_new_token() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "schedule-gone"), cloud.stack("schedule-gone"));
    stack.create(&template("schedule-gone", json!({"DriftInterval": "1m"}))).await;
    let deleted = stack.output("Ref").await;
    eks.delete_by_hand(&deleted).await;

    let other = async || eks.remaining().await.into_iter().find(|id| *id != deleted);
    let remade = eventually("a new virtual cluster", other).await;
    cloud.await_published("Outputs Changed", &remade).await;
    let tokens: Vec<_> =
        cloud.calls(&eks.creations()).iter().map(|call| call.json()["clientToken"].take()).collect();
    assert!(matches!(&tokens[..], [first, second] if first != second), "{tokens:?}");

    // The stack still holds the first id, and its Delete must reach the cluster that stands in for it.
    stack.delete().await;
    assert_eq!(eks.remaining().await, [""; 0]);
}

#[tokio::test]
async fn a_changed_tag_is_put_back_or_only_reported_as_the_policy_says() {
    let cloud = Cloud::shared().await;
    let drifted = async |name, policy| {
        let (eks, stack) = (Eks::new(&cloud, name), cloud.stack(name));
        let declared = json!({"DriftInterval": "1m", "DriftPolicy": policy, "Tags": {"team": "data"}});
        stack.create(&template(name, declared)).await;
        let id = stack.output("Ref").await;
        eks.tag(&id, "team", "edited").await;
        (eks, id)
    };
    let ((eks, corrected), (_, reported)) =
        tokio::join!(drifted("schedule-correct", "Correct"), drifted("schedule-report", "Report"));

    until("the tag to be put back", async || eks.tags(&corrected).await["team"] == "data").await;
    cloud.await_published("Drift Corrected", "schedule-correct").await;
    cloud.await_published("Drift Detected", "schedule-report").await;
    assert_eq!(eks.changes_to(&reported), [""; 0]);
}

#[tokio::test]
async fn a_cluster_that_its_stack_retains_is_released_and_not_repaired() {
    let cloud = Cloud::shared().await;
    let retained = async |name| {
        let (eks, stack) = (Eks::new(&cloud, name), cloud.stack(name));
        let mut template = template(name, json!({"DriftInterval": "1m", "Tags": {"team": "data"}}));
        template["Resources"]["Spark"]["DeletionPolicy"] = json!("Retain");
        stack.create(&template).await;
        let id = stack.output("Ref").await;
        (eks, stack, id)
    };
    let ((eks, deleted, first), (_, updated, second)) =
        tokio::join!(retained("schedule-stack-deleted"), retained("schedule-resource-removed"));
    deleted.delete().await;
    updated.update(&json!({"Resources": {"Other": {"Type": "AWS::SQS::Queue"}}})).await;
    for id in [&first, &second] {
        eks.tag(id, "team", "new owner").await;
    }

    for id in [&first, &second] {
        until("our tags to be taken off", async || !eks.tags(id).await.contains_key("trueup:resource")).await;
        assert_eq!(json!(eks.tags(id).await), json!({"team": "new owner"}));
        assert_eq!(eks.state(id).await, "RUNNING");
    }
}
