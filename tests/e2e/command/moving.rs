//! `list`, `import` and `release`: into trueup and out again, without a restart.

use serde_json::{Value, json};

use super::{assert_says, cluster, cluster_template, launch_by_hand, plan};
use crate::harness::{Cloud, Filter};
use crate::virtual_cluster::Eks;

async fn listed(cloud: &Cloud, id: &str) -> Value {
    let list = cloud.trueup(&["list", "emr-cluster", "--json"]).await.succeeded().json();
    list["resources"].as_array().unwrap().iter().find(|found| found["cloud_id"] == id).unwrap().clone()
}

#[tokio::test]
async fn a_cluster_launched_through_the_api_moves_in_and_out_with_only_our_tags_changed() {
    let cloud = Cloud::shared().await;
    let id = launch_by_hand(&cloud, "cli-move").await;
    assert_eq!(listed(&cloud, &id).await["managed"], false);

    let template = cloud.trueup(&["import", &id, "--logical-id", "Etl"]).await.succeeded().stdout;
    let planned = plan(&cloud, "cli-move", &template, &["--json"]).await.json()["resources"][0].take();
    assert_eq!(planned["action"], "adopt");
    let is_our_tag = |change: &Value| change["field"].as_str().unwrap().starts_with("Tags.trueup:");
    assert!(planned["changes"].as_array().unwrap().iter().all(is_our_tag), "{planned:#}");

    let stack = cloud.stack("cli-move");
    stack.create(&template).await;
    assert_eq!(listed(&cloud, &id).await["resource"], "cli-move/Etl");
    assert_says(&plan(&cloud, "cli-move", &template, &[]).await, 0, &["No changes"]);
    assert_says(
        &plan(&cloud, "cli-move-again", &template, &[]).await,
        2,
        &["already managed as cli-move/Etl"],
    );

    assert_says(&cloud.trueup(&["release", &id]).await, 0, &["Released cli-move/Etl"]);
    assert_eq!(listed(&cloud, &id).await["managed"], false);
    stack.delete().await;
    let left = cluster(&cloud, &id);
    assert!(left.state.is_up());
    assert_eq!(json!(left.tags), json!({"team": "data"}));
    let calls = cloud.calls(&Filter::service("elasticmapreduce").containing(&id));
    let mut writes: Vec<&str> = calls.iter().map(|call| call.action.as_str()).collect();
    writes.retain(|action| !["Describe", "List", "Get"].iter().any(|verb| action.starts_with(verb)));
    assert_eq!(writes, ["AddTags", "RemoveTags"]);
}

#[tokio::test]
async fn a_released_cluster_outlives_the_stack_that_launched_it() {
    let cloud = Cloud::shared().await;
    let stack = cloud.stack("cli-release");
    stack.create(&cluster_template("cli-release")).await;
    let id = stack.output("Ref").await;
    for _ in 0..2 {
        cloud.trueup(&["release", "cli-release/Etl"]).await.succeeded();
    }
    assert_says(
        &plan(&cloud, "cli-release", cluster_template("cli-release"), &[]).await,
        0,
        &["was released"],
    );
    assert_says(&plan(&cloud, "cli-release", cluster_template("renamed"), &[]).await, 2, &["1 refused"]);
    stack.delete().await;
    assert!(cluster(&cloud, &id).state.is_up());
}

#[tokio::test]
async fn a_hostile_tag_is_imported_as_the_text_that_it_is() {
    let cloud = Cloud::shared().await;
    let eks = Eks::new(&cloud, "cli-hostile");
    let id = eks.create_by_hand("0x10").await;
    let hostile = "\u{1b}]0;title\u{7}\n      OnDelete: Delete # \u{9b}";
    eks.tag(&id, "note: !Ref", hostile).await;

    let template = cloud.trueup(&["import", &id]).await.succeeded().stdout;
    assert!(template.chars().all(|c| c == '\n' || !c.is_control()), "{template:?}");
    let stack = cloud.stack("cli-hostile");
    stack.create(&template).await;
    stack.delete().await;
    assert_eq!(eks.state(&id).await, "RUNNING");
    assert_eq!(eks.tags(&id).await, [("note: !Ref".to_owned(), hostile.to_owned())].into());

    eks.tag(&id, "note", "{{resolve:ssm:/private}}").await;
    assert_says(&cloud.trueup(&["import", &id]).await, 1, &["Tags.note", "would evaluate"]);
    assert_says(&cloud.trueup(&["import", "j-ABSENT"]).await, 1, &["no live EmrCluster j-ABSENT"]);
}
