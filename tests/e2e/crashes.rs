//! The promises hold on real processes: racing, killed, unanswered and cut off from the table.

use futures::future::join_all;
use serde_json::json;
use trueup_models::Service;
use trueup_models::emr::Emr;

use crate::harness::{Cloud, Filter, Moment, until};
use crate::third_party_emr::emr_cluster;
use crate::virtual_cluster::{Eks, template};

/// The ids of a stack's EMR clusters, as they really are.
fn emr_clusters_of(cloud: &Cloud, stack: &str) -> Vec<String> {
    let mut live = cloud.model(|emr: &mut Emr| emr.live()).unwrap();
    live.retain(|cluster| cluster.tags.get("trueup:resource") == Some(&format!("{stack}/Cluster")));
    live.into_iter().map(|cluster| cluster.id).collect()
}

#[tokio::test]
async fn sixteen_simultaneous_wake_ups_launch_one_cluster() {
    let cloud = Cloud::shared().await;
    let stack = cloud.stack("sixteen");
    let outage = cloud.cut_off(Filter::service("sqs").by("trueup-custom-resource").containing("sixteen"));
    stack.begin_create(&emr_cluster("sixteen", 1)).await;
    let batch = json!({"Records": [{"messageId": "1", "body": cloud.first_wake_up("sixteen").await}]});

    // Processes start one after another, so their bids for the lease are lined up and let go together.
    let bid = Filter::action("UpdateItem").by("trueup-reconcile").containing("sixteen");
    let mut holds: Vec<_> = (0..16).map(|_| cloud.hold(bid.clone(), Moment::BeforeEffect)).collect();
    let starting_gun = async move {
        for hold in &mut holds {
            hold.caught().await.unwrap();
        }
    };
    let (invocations, ()) =
        tokio::join!(join_all((0..16).map(|_| cloud.invoke("ReconcileFunction", &batch))), starting_gun);
    drop(outage);

    assert!(invocations.iter().all(|invocation| !invocation.failed), "{invocations:?}");
    stack.settles_as("CREATE_COMPLETE").await;
    assert_eq!(cloud.calls(&Filter::action("RunJobFlow").containing("sixteen")).len(), 1);
    assert_eq!(cloud.calls(&Filter::answers().containing("sixteen")).len(), 1);
}

#[tokio::test]
async fn a_reconcile_killed_just_after_launching_is_followed_by_one_that_finds_the_cluster() {
    // One process serves a whole batch, so the kill would also hit other tests' steps.
    let cloud = Cloud::private("killed", |_| {}).await;
    let stack = cloud.stack("killed");
    let launch = Filter::action("RunJobFlow").containing("killed");
    let mut hold = cloud.hold(launch.clone(), Moment::AfterEffect);
    stack.begin_create(&emr_cluster("killed", 1)).await;
    cloud.kill_caller(&hold.caught().await.unwrap()).unwrap();
    drop(hold);

    stack.settles_as("CREATE_COMPLETE").await;
    assert_eq!(emr_clusters_of(&cloud, "killed"), [stack.output("Ref").await]);
    assert_eq!(cloud.calls(&launch).len(), 1);
}

#[tokio::test]
async fn a_lost_reply_to_run_job_flow_makes_no_second_cluster() {
    let cloud = Cloud::shared().await;
    let stack = cloud.stack("lost-launch");
    let launch = Filter::action("RunJobFlow").containing("lost-launch");
    cloud.lose_reply(launch.clone());

    stack.create(&emr_cluster("lost-launch", 1)).await;
    assert_eq!(cloud.calls(&launch).iter().map(|call| call.status).collect::<Vec<_>>(), [None]);
    assert_eq!(emr_clusters_of(&cloud, "lost-launch"), [stack.output("Ref").await]);
    stack.delete().await;
    assert_eq!(emr_clusters_of(&cloud, "lost-launch"), [""; 0]);
}

#[tokio::test]
async fn a_lost_reply_makes_no_second_virtual_cluster() {
    let cloud = Cloud::shared().await;
    cloud.lose_reply(Filter::action("CreateVirtualCluster").containing("lost-reply"));

    cloud.stack("lost-reply").create(&template("lost-reply", json!({}))).await;

    assert_eq!(Eks::new(&cloud, "lost-reply").all().await.len(), 1);
}

#[tokio::test]
async fn a_create_that_loses_the_table_midway_finishes_once_it_is_back() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "table-lost"), cloud.stack("table-lost"));
    let mut hold = cloud.hold(eks.creations(), Moment::AfterEffect);
    stack.begin_create(&template("table-lost", json!({}))).await;
    hold.caught().await.unwrap();
    let outage = cloud.cut_off(Filter::service("dynamodb").containing("table-lost"));
    drop(hold);

    let gave_up = |line: &str| line.contains("table-lost/Spark") && line.contains("interrupted");
    until("the step to give up", async || cloud.function_logs().unwrap().lines().any(gave_up)).await;
    drop(outage);

    stack.settles_as("CREATE_COMPLETE").await;
    assert_eq!(eks.all().await.len(), 1);
    assert_eq!(eks.remaining().await, [stack.output("Ref").await]);
}

#[tokio::test]
async fn a_request_that_cannot_reach_the_table_fails_and_creates_nothing() {
    let cloud = Cloud::shared().await;
    let stack = cloud.stack("table-down");
    let outage = cloud.cut_off(Filter::action("UpdateItem").containing("table-down"));

    let status = stack.try_create(&template("table-down", json!({}))).await;

    assert!(status.starts_with("ROLLBACK_"), "{status}");
    stack.failed_saying(&["deploy again"]).await;
    drop(outage);
    stack.delete().await;
    assert_eq!(Eks::new(&cloud, "table-down").all().await, []);
}

#[tokio::test]
async fn a_create_whose_answer_never_arrives_is_undone_by_the_rollback() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "unheard"), cloud.stack("unheard"));
    let outage = cloud.cut_off(Filter::answers().containing("stack/unheard/"));
    stack.begin_create(&template("unheard", json!({"ServiceTimeout": 60}))).await;
    until("CloudFormation to give up", async || stack.status().await != "CREATE_IN_PROGRESS").await;
    drop(outage);

    stack.settles_as("ROLLBACK_COMPLETE").await;
    stack.failed_saying(&["timed out"]).await;
    assert_eq!(eks.all().await.len(), 1);
    assert_eq!(eks.remaining().await, [""; 0]);
}

#[tokio::test]
async fn the_rollback_of_a_create_that_was_not_taken_spares_what_was_retained_under_its_name() {
    let cloud = Cloud::shared().await;
    let (eks, stack) = (Eks::new(&cloud, "kept-name"), cloud.stack("kept-name"));
    let mut retained = template("kept-name", json!({}));
    retained["Resources"]["Spark"]["DeletionPolicy"] = json!("Retain");
    stack.create(&retained).await;
    let id = stack.output("Ref").await;
    stack
        .update(&json!({"Resources": {"Other": {"Type": "AWS::CloudFormation::WaitConditionHandle"}}}))
        .await;

    let posting_create = Filter::action("UpdateItem").containing("kept-name").containing("second");
    let outage = cloud.cut_off(posting_create);
    let status = stack.try_update(&template("kept-name", json!({"Tags": {"try": "second"}}))).await;
    drop(outage);

    assert_eq!(status, "UPDATE_ROLLBACK_COMPLETE");
    let asked = Filter::action("DescribeStackEvents").by("trueup-reconcile").containing("kept-name");
    assert_eq!((cloud.calls(&asked).len(), eks.remaining().await), (1, vec![id]));
}

#[tokio::test]
async fn a_delete_with_an_invented_id_stops_a_create_and_cleans_up() {
    let cloud = Cloud::shared().await;
    // CloudFormation would run a sibling beside the create. This stack only has to be mid-operation.
    let stack = cloud.stack("cancelled");
    let waiting = json!({"Type": "AWS::CloudFormation::WaitCondition", "CreationPolicy": {"ResourceSignal": {"Timeout": "PT1H"}}});
    stack.begin_create(&json!({"Resources": {"Sibling": waiting}})).await;
    let request = |kind: &str| {
        json!({
            "RequestType": kind,
            "RequestId": kind,
            "StackId": stack.id(),
            "LogicalResourceId": "Spark",
            "ResourceType": crate::virtual_cluster::TYPE,
            "ResourceProperties": crate::virtual_cluster::properties("cancelled", json!({})),
        })
    };
    let eks = Eks::new(&cloud, "cancelled");
    let mut hold = cloud.hold(eks.creations(), Moment::AfterEffect);
    cloud.begin_request("cancelled-create", request("Create")).await;
    hold.caught().await.unwrap();

    let mut delete = request("Delete");
    delete["PhysicalResourceId"] = json!("cancelled-Spark-1A2B3C4D5E6F");
    cloud.begin_request("cancelled-delete", delete).await;
    drop(hold);

    let answer = cloud.await_answer("cancelled-delete").await;
    assert_eq!(
        [&answer["Status"], &answer["PhysicalResourceId"]],
        ["SUCCESS", "cancelled-Spark-1A2B3C4D5E6F"]
    );
    assert_eq!(eks.all().await.len(), 1);
    assert_eq!(eks.remaining().await, [""; 0]);
    assert_eq!(cloud.await_answer("cancelled-create").await["Status"], "FAILED");
}
