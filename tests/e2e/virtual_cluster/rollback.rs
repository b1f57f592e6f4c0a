//! A failed deploy leaves things as they were.

use serde_json::json;
use trueup_models::emr_containers::EmrContainers;

use super::{Eks, provider, template, with_failing_sibling};
use crate::harness::{Cloud, Moment, eventually};

#[tokio::test]
async fn a_create_is_undone_when_a_sibling_fails() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "vc-undo-create"), cloud.stack("vc-undo-create"));
    let status = stack.try_create(&with_failing_sibling(template("vc-undo-create", json!({})))).await;
    assert_eq!(status, "ROLLBACK_COMPLETE");
    assert_eq!(eks.all().await.len(), 1);
    assert_eq!(eks.remaining().await, [""; 0]);
}

#[tokio::test]
async fn a_cluster_that_was_created_but_never_became_usable_is_removed() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "vc-arrested"), cloud.stack("vc-arrested"));
    let mut hold = cloud.hold(eks.creations(), Moment::AfterEffect);
    stack.begin_create(&template("vc-arrested", json!({"ServiceTimeout": 60}))).await;
    hold.caught().await.unwrap();
    let id = eks.remaining().await.remove(0);
    assert!(cloud.model(|model: &mut EmrContainers| model.arrest(&id)).unwrap());
    drop(hold);

    stack.settles_as("ROLLBACK_COMPLETE").await;
    stack.failed_saying(&["ARRESTED"]).await;
    assert_eq!(eks.remaining().await, [""; 0]);
}

#[tokio::test]
async fn a_change_of_tags_is_undone() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "vc-undo-tags"), cloud.stack("vc-undo-tags"));
    stack.create(&template("vc-undo-tags", json!({"Tags": {"a": "old"}}))).await;
    let id = stack.output("Ref").await;
    let before = eks.tags(&id).await;

    let changed = template("vc-undo-tags", json!({"Tags": {"a": "new", "b": "added"}}));
    assert_eq!(stack.try_update(&with_failing_sibling(changed)).await, "UPDATE_ROLLBACK_COMPLETE");

    assert!(eks.changes_to(&id).contains(&"TagResource".to_owned()), "the update had been applied");
    assert_eq!(eks.tags(&id).await, before);
}

#[tokio::test]
async fn a_replacement_is_undone_and_the_old_cluster_is_still_managed() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "vc-undo-move"), cloud.stack("vc-undo-move"));
    stack.create(&template("vc-undo-move", json!({}))).await;
    let old = stack.output("Ref").await;

    let moved = template("vc-undo-move", json!({"ContainerProvider": provider("vc-undo-move", "elsewhere")}));
    assert_eq!(stack.try_update(&with_failing_sibling(moved)).await, "UPDATE_ROLLBACK_COMPLETE");
    assert_eq!(eks.all().await.len(), 2);
    assert_eq!(eks.remaining().await, [old.as_str()]);

    stack.update(&template("vc-undo-move", json!({"Tags": {"still": "ours"}}))).await;
    assert_eq!(eks.tags(&old).await["still"], "ours");
    stack.delete().await;
    assert_eq!(eks.remaining().await, [""; 0]);
}

#[tokio::test]
async fn a_cluster_that_a_replacement_had_to_delete_is_made_again() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "vc-undo-rename"), cloud.stack("vc-undo-rename"));
    stack.create(&template("vc-undo-rename", json!({"Name": "first"}))).await;
    let old = stack.output("Ref").await;

    let renamed = template("vc-undo-rename", json!({"Name": "second"}));
    assert_eq!(stack.try_update(&with_failing_sibling(renamed)).await, "UPDATE_ROLLBACK_COMPLETE");

    let remade = eventually("the old declaration to be enforced", async || eks.remaining().await.pop()).await;
    assert_ne!(remade, old);
    assert_eq!(eks.describe(&remade).await.name(), Some("first"));
    stack.delete().await;
    assert_eq!(eks.remaining().await, [""; 0]);
}
