//! Custom::EmrCapacity, on clusters launched through the API.

use super::*;

async fn launch<'a>(cloud: &'a Cloud, name: &str, more: Value) -> Console<'a> {
    let groups =
        [(group("primary", 1), "MASTER"), (group("storage", 2), "CORE"), (spot_group("workers", 4), "TASK")];
    let groups = groups.map(|(group, role)| over(group, json!({"InstanceRole": role})));
    let instances = json!({"InstanceGroups": groups, "KeepJobFlowAliveWhenNoSteps": true});
    Console::launch(cloud, &over(cluster(name, instances), more)).await
}

fn capacity(emr: &Console<'_>, target: &str) -> Value {
    let scaling = json!([{"Target": target, "Capacity": 3, "Min": 1, "Max": 10}]);
    template_of(
        "Size",
        custom_resource("Custom::EmrCapacity", json!({"ClusterId": emr.id, "Scaling": scaling})),
        &[],
    )
}

#[tokio::test]
async fn two_resources_share_a_cluster_but_never_a_target_and_touch_only_capacity() {
    let cloud = Cloud::shared().await;
    let emr = launch(&cloud, "emr-guest", json!({})).await;
    let (workers, core) = (cloud.stack("emr-guest-workers"), cloud.stack("emr-guest-core"));
    workers.create(&capacity(&emr, "workers")).await;
    assert_eq!((workers.output("Ref").await, emr.size("workers")), (emr.id.clone(), (0, 3)));
    emr.resize_group("storage", 3);
    assert_eq!(emr.drift_of("emr-guest-workers/Size").await, [""; 0]);
    core.create(&capacity(&emr, "Core")).await;

    let rival = cloud.stack("emr-guest-rival");
    assert_eq!(rival.try_create(&capacity(&emr, "storage")).await, "ROLLBACK_COMPLETE");
    rival.failed_saying(&["is already managed as emr-guest-core/Size"]).await;

    emr.request(json!({"capacity": 99})).await;
    emr.request(json!({"target": "storage", "adjust": 1})).await;
    emr.reaches("workers", (0, 10)).await;
    emr.reaches("storage", (4, 0)).await;
    workers.delete().await;
    assert_eq!((emr.size("workers"), emr.cluster().tags.len()), ((0, 10), 0));
    assert!(emr.write_actions().iter().all(|action| action == "ModifyInstanceGroups"));
}

#[tokio::test]
async fn a_target_that_something_else_owns_fails_before_any_write() {
    let cloud = Cloud::shared().await;
    let limits = json!({"UnitType": "Instances", "MinimumCapacityUnits": 2, "MaximumCapacityUnits": 30});
    let managed =
        launch(&cloud, "emr-guest-managed", json!({"ManagedScalingPolicy": {"ComputeLimits": limits}})).await;
    let (_stack, declared) = Console::deploy(&cloud, &with_groups("emr-guest-declared", json!({}))).await;
    let unknown = Console { cloud: &cloud, id: "j-0NOSUCHCLUSTER".to_owned() };
    for (number, (emr, target, reason)) in [
        (&managed, "workers", "workers is sized by EMR's managed scaling"),
        (&managed, "wrokers", "did you mean workers?"),
        (&managed, "primary", "primary is the primary"),
        (&declared, "workers", "is already managed as emr-guest-declared/Etl"),
        (&unknown, "workers", "j-0NOSUCHCLUSTER does not exist"),
    ]
    .into_iter()
    .enumerate()
    {
        let stack = cloud.stack(&format!("emr-guest-refused-{number}"));
        assert_eq!(stack.try_create(&capacity(emr, target)).await, "ROLLBACK_COMPLETE");
        stack.failed_saying(&[reason]).await;
        assert_eq!(emr.write_actions(), [""; 0]);
    }
    cloud.stack("emr-guest-minimum").create(&capacity(&managed, "ManagedScaling")).await;
    assert_eq!(managed.cluster().managed_scaling.unwrap()["ComputeLimits"]["MinimumCapacityUnits"], 3);
}
