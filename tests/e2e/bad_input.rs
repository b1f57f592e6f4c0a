//! A bad declaration fails its stack at once, says how to fix it, and rolls back cleanly.

use serde_json::{Value, json};

use crate::harness::{Cloud, Filter, custom_resource, template_of};
use crate::virtual_cluster::{self, Eks, provider};

async fn is_refused(name: &str, template: Value, expected: &[&str]) {
    let cloud = Cloud::shared().await;
    let stack = cloud.stack(name);
    assert_eq!(stack.try_create(&template).await, "ROLLBACK_COMPLETE");

    stack.failed_saying(expected).await;
    assert_eq!(stack.statuses_of("Spark").await.last().unwrap(), "DELETE_COMPLETE");
    assert_eq!(cloud.calls(&Filter::service("emr-containers").containing(name)).len(), 0);
}

async fn properties_are_refused(name: &str, properties: Value, expected: &[&str]) {
    is_refused(name, virtual_cluster::template(name, properties), expected).await;
}

#[tokio::test]
async fn a_misspelt_property_gets_its_path_and_the_nearest_name() {
    let misspelt = json!({"Id": "bad-spelling", "Info": {"EksInfo": {"Namespce": "emr"}}});
    let expected = ["ContainerProvider.Info.EksInfo.Namespce", "Namespace"];
    properties_are_refused("bad-spelling", json!({"ContainerProvider": misspelt}), &expected).await;
}

#[tokio::test]
async fn a_mistyped_property_gets_its_path_and_the_type() {
    let expected = ["SessionEnabled", "true or false"];
    properties_are_refused("bad-type", json!({"SessionEnabled": "perhaps"}), &expected).await;
}

#[tokio::test]
async fn a_missing_property_gets_its_path() {
    let partial = json!({"ContainerProvider": {"Id": "bad-missing"}});
    properties_are_refused("bad-missing", partial, &["ContainerProvider.Info", "required"]).await;
}

#[tokio::test]
async fn an_oversized_property_gets_its_path_and_the_limit() {
    properties_are_refused("bad-size", json!({"Name": "n".repeat(65)}), &["Name", "64"]).await;
}

#[tokio::test]
async fn a_tag_of_trueups_own_is_refused() {
    properties_are_refused("bad-tag", json!({"Tags": {"trueup:resource": "x"}}), &["Tags", "trueup:"]).await;
}

#[tokio::test]
async fn an_unknown_type_gets_the_nearest_type() {
    let template = template_of("Spark", custom_resource("Custom::EmrVirtualClustr", json!({})), &[]);
    is_refused("bad-kind", template, &["Custom::EmrVirtualClustr", virtual_cluster::TYPE]).await;
}

#[tokio::test]
async fn a_long_list_of_faults_still_fits_the_answer_with_the_first_in_front() {
    let unknown = (0..100).map(|n| (format!("Unknown{n:03}{}", "é\"".repeat(20)), json!("x")));
    properties_are_refused("bad-many", Value::Object(unknown.collect()), &["Unknown000"]).await;

    let answers = Cloud::shared().await.answers();
    let failure =
        answers.iter().find(|answer| answer.body["Reason"].to_string().contains("Unknown000")).unwrap();
    assert!(failure.size_bytes <= 4096, "{}", failure.size_bytes);
    assert!(failure.body["Reason"].as_str().unwrap().find("Unknown000").unwrap() < 100, "{failure:?}");
}

#[tokio::test]
async fn a_bad_update_rolls_back_and_leaves_the_cluster_alone() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "bad-update"), cloud.stack("bad-update"));
    stack.create(&virtual_cluster::template("bad-update", json!({}))).await;
    let id = stack.output("Ref").await;

    let invalid = json!({"ContainerProvider": provider("bad-update", "Not_A_Namespace")});
    let status = stack.try_update(&virtual_cluster::template("bad-update", invalid)).await;

    assert_eq!(status, "UPDATE_ROLLBACK_COMPLETE");
    stack.failed_saying(&["ContainerProvider.Info.EksInfo.Namespace", "lowercase"]).await;
    assert_eq!(eks.changes_to(&id), [""; 0]);
    stack.delete().await;
    assert_eq!(eks.remaining().await, [""; 0]);
}
