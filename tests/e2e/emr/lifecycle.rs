//! A cluster from launch to termination.

use super::*;
use crate::harness::eventually;

const NONE: [&str; 0] = [];

#[tokio::test]
async fn groups_are_resized_in_one_call_added_emptied_and_terminated() {
    let (cloud, name) = (Cloud::shared().await, "emr-groups");
    let (stack, emr) = Console::deploy(&cloud, &with_groups(name, json!({"Tags": {"team": "data"}}))).await;
    assert!(emr.cluster().state.is_up() && stack.output("Arn").await.ends_with(&emr.id));
    assert_ne!(stack.output("MasterPublicDNS").await, "");

    let tasks = json!([spot_group("workers", 6), group("empty", 0)]);
    let grown =
        json!({"Instances": {"CoreInstanceGroup": {"InstanceCount": 3}, "TaskInstanceGroups": tasks}});
    let attribute = ["InstanceGroupId.empty"];
    stack
        .update(&template_of(
            "Etl",
            custom_resource("Custom::EmrCluster", with_groups(name, grown)),
            &attribute,
        ))
        .await;
    assert_eq!(emr.write_actions(), ["AddInstanceGroups", "ModifyInstanceGroups", "RemoveTags"]);
    assert_eq!(["storage", "workers", "empty"].map(|name| emr.size(name)), [(3, 0), (0, 6), (0, 0)]);
    assert_eq!(stack.output("InstanceGroupIdempty").await, emr.pool("empty").id);

    stack.update(&template(&with_groups(name, json!({"Instances": {"TaskInstanceGroups": []}})))).await;
    assert_eq!((emr.size("storage"), emr.size("workers")), ((2, 0), (0, 0)));
    assert_eq!(emr.drift().await, NONE);

    stack.update(&template(&with_groups(name, json!({})))).await;
    assert_eq!((emr.size("workers"), emr.cluster().pools.len()), ((0, 4), 4));
    stack.delete().await;
    assert_eq!(emr.cluster().state.name(), "TERMINATED");
}

#[tokio::test]
async fn a_fleet_is_resized_in_place_and_always_with_both_targets() {
    let (cloud, name) = (Cloud::shared().await, "emr-fleets");
    let (stack, emr) = Console::deploy(&cloud, &with_fleets(name, json!({}))).await;

    let mut instances = json!({"TaskInstanceFleets": [fleet("workers", 4, 12)]});
    stack.update(&template(&with_fleets(name, json!({"Instances": instances})))).await;
    let sent = json!({"InstanceFleetId": emr.pool("workers").id, "TargetOnDemandCapacity": 4, "TargetSpotCapacity": 12});
    assert_eq!(
        emr.writes().iter().map(|call| call.json()["InstanceFleet"].take()).collect::<Vec<_>>(),
        [sent]
    );

    let types = json!([{"InstanceType": "m5.xlarge"}, {"InstanceType": "m6i.xlarge"}]);
    instances["CoreInstanceFleet"] = json!({"TargetOnDemandCapacity": 5, "InstanceTypeConfigs": types});
    stack.update(&template(&with_fleets(name, json!({"Instances": instances})))).await;
    let edit = emr.writes().pop().unwrap().json();
    assert_eq!((emr.writes().len(), &edit["InstanceFleet"]["InstanceTypeConfigs"]), (2, &types));
    assert_eq!((stack.output("Ref").await, emr.size("storage")), (emr.id.clone(), (5, 0)));
}

#[tokio::test]
async fn what_cannot_change_is_refused_with_the_reason_and_nothing_is_written() {
    let (cloud, name) = (Cloud::shared().await, "emr-refusals");
    let large = with_groups(name, json!({"Instances": {"CoreInstanceGroup": {"InstanceCount": 4}}}));
    let (stack, emr) = Console::deploy(&cloud, &large).await;
    for (more, reason) in [
        (
            json!({"Instances": {"MasterInstanceGroup": {"InstanceCount": 3}}}),
            "primary nodes is fixed at launch",
        ),
        (json!({"Instances": {"CoreInstanceGroup": {"InstanceCount": 1}}}), "HDFS keeps 2 copies"),
        (json!({"Instances": {"CoreInstanceGroup": {"InstanceCount": 0}}}), "cannot go to 0"),
        (json!({"Scaling": [{"Target": "Core", "Min": 1, "Max": 9}]}), "keep at least 2 (Scaling[0].Min)"),
        (json!({"ReleaseLabel": "emr-7.10.0"}), "because of ReleaseLabel: emr-7.9.0 -> emr-7.10.0"),
    ] {
        let edited = over(over(large.clone(), more), json!({"Tags": {"edited": "yes"}}));
        assert_eq!(stack.try_update(&template(&edited)).await, "UPDATE_ROLLBACK_COMPLETE");
        stack.failed_saying(&[reason]).await;
    }
    assert_eq!(emr.write_actions(), NONE);

    stack
        .update(&template(&over(large, json!({"ReleaseLabel": "emr-7.10.0", "Replacement": "Allow"}))))
        .await;
    assert_ne!(stack.output("Ref").await, emr.id);
    until("the predecessor to end", async || emr.cluster().state.is_ending()).await;
}

#[tokio::test]
async fn settings_change_in_place_and_are_undone_when_no_longer_declared() {
    let (cloud, name) = (Cloud::shared().await, "emr-settings");
    let plain = with_groups(name, json!({"AutoScalingRole": "EMR_AutoScaling_DefaultRole"}));
    let (stack, emr) = Console::deploy(&cloud, &plain).await;
    let limits = json!({"UnitType": "Instances", "MinimumCapacityUnits": 2, "MaximumCapacityUnits": 30});
    let mut managed = over(
        plain.clone(),
        json!({
            "StepConcurrencyLevel": 5,
            "AutoTerminationPolicy": {"IdleTimeout": 600},
            "ManagedScalingPolicy": {"ComputeLimits": limits},
            "Instances": {"TerminationProtected": true},
        }),
    );
    stack.update(&template(&managed)).await;
    let live = emr.cluster();
    assert!(live.protected && live.managed_scaling.is_some() && live.auto_termination.is_some());
    assert_eq!(live.step_concurrency, 5);

    emr.model(|emr, id| emr.autoscale(id, "workers", 20)).unwrap();
    managed["Tags"] = json!({"unrelated": "yes"});
    stack.update(&template(&managed)).await;
    assert_eq!((emr.size("workers"), emr.drift().await), ((0, 20), vec![]));

    let policy =
        properties::samples()["groups"]["Instances"]["TaskInstanceGroups"][0]["AutoScalingPolicy"].take();
    let tasks = json!([over(spot_group("workers", 4), json!({"AutoScalingPolicy": policy}))]);
    stack.update(&template(&over(plain.clone(), json!({"Instances": {"TaskInstanceGroups": tasks}})))).await;
    assert!(emr.pool("workers").autoscaling.is_some() && emr.cluster().managed_scaling.is_none());

    stack.update(&template(&plain)).await;
    let live = emr.cluster();
    assert!(!live.protected && live.auto_termination.is_none() && emr.pool("workers").autoscaling.is_none());
    assert_eq!((live.step_concurrency, emr.size("workers")), (1, (0, 4)));
}

#[tokio::test]
async fn repair_restores_a_task_group_and_only_reports_what_it_would_have_to_destroy() {
    let cloud = Cloud::shared().await;
    let (_stack, emr) = Console::deploy(&cloud, &with_groups("emr-repair", json!({}))).await;
    assert_eq!(emr.drift().await, NONE);
    emr.resize_group("workers", 1);
    emr.reaches("workers", (0, 4)).await;

    emr.resize_group("storage", 6);
    let stranger = over(group("stranger", 20), json!({"InstanceRole": "TASK"}));
    emr.call("AddInstanceGroups", json!({"JobFlowId": emr.id, "InstanceGroups": [stranger]}));
    assert_eq!(cloud.trueup(&["drift", &emr.id, "--repair"]).await.code, Some(2));
    assert_eq!(
        emr.drift().await,
        ["Instances.CoreInstanceGroup.InstanceCount", "Instances.TaskInstanceGroups[stranger]"]
    );
    assert_eq!((emr.size("storage"), emr.size("stranger")), ((6, 0), (20, 0)));
}

#[tokio::test]
async fn counts_are_left_to_a_managed_scaling_policy_that_someone_attached() {
    let cloud = Cloud::shared().await;
    let (_stack, emr) = Console::deploy(&cloud, &with_groups("emr-foreign-policy", json!({}))).await;
    let limits = json!({"UnitType": "Instances", "MinimumCapacityUnits": 2, "MaximumCapacityUnits": 30});
    emr.call("PutManagedScalingPolicy", json!({"ManagedScalingPolicy": {"ComputeLimits": limits}}));
    emr.model(|emr, id| emr.autoscale(id, "workers", 20)).unwrap();
    assert_eq!(cloud.await_published("Drift Detected", &emr.id).await["reason"], "ManagedScalingPolicy");
    assert_eq!(emr.write_actions(), NONE);
}

#[tokio::test]
async fn a_suspended_group_with_the_right_target_is_short_of_capacity() {
    let cloud = Cloud::shared().await;
    let (_stack, emr) = Console::deploy(&cloud, &with_groups("emr-suspended", json!({}))).await;
    emr.reaches("workers", (0, 4)).await;
    emr.model(|emr, id| emr.suspend(id, "workers")).unwrap();
    assert_eq!(emr.drift().await, ["Instances.TaskInstanceGroups[workers].Running"]);
    let shortfall = async || {
        let status = cloud.trueup(&["status", &emr.id, "--json"]).await.json();
        status["capacity"].as_array()?.iter().find_map(|it| it["shortfall"].as_str().map(str::to_owned))
    };
    assert!(eventually("a shortfall in the status", shortfall).await.contains("SUSPENDED"));
}

#[tokio::test]
async fn a_protected_cluster_is_not_deleted_and_one_that_is_gone_is() {
    let cloud = Cloud::shared().await;
    let protected = with_groups("emr-protected", json!({"Instances": {"TerminationProtected": true}}));
    let (stack, emr) = Console::deploy(&cloud, &protected).await;
    assert_eq!(stack.try_delete().await, "DELETE_FAILED");
    stack.failed_saying(&["termination protection", "--no-termination-protected"]).await;
    assert!(emr.cluster().protected && emr.cluster().state.is_up());

    emr.model(|emr, id| emr.crash(id)).unwrap();
    stack.delete().await;
    assert_eq!(emr.write_actions(), ["SetTerminationProtection"]);
}

#[tokio::test]
async fn a_cluster_that_idled_out_is_finished_and_never_relaunched() {
    let (cloud, name) = (Cloud::shared().await, "emr-idle");
    let mut properties =
        with_groups(name, json!({"OnMissing": "Recreate", "AutoTerminationPolicy": {"IdleTimeout": 60}}));
    let (stack, emr) = Console::deploy(&cloud, &properties).await;
    emr.model(|emr, id| emr.idle_out(id)).unwrap();
    let is_finished = async || {
        let status = cloud.trueup(&["status", &emr.id, "--json"]).await.json();
        status["state"].as_str().is_some_and(|state| state.eq_ignore_ascii_case("finished"))
    };
    until("the status to say so", is_finished).await;
    properties["StepConcurrencyLevel"] = json!(2);
    stack.update(&template(&properties)).await;
    assert_eq!(cloud.calls(&Filter::action("RunJobFlow").containing(name)).len(), 1);
    assert_eq!(emr.drift().await, NONE);
}

#[tokio::test]
async fn a_failed_launch_gives_emrs_own_reason_without_the_password_in_it() {
    let cloud = Cloud::private("emr-failed-launch", |_| {}).await;
    let message = "On the primary node, bootstrap action 1 could not use hunter2";
    cloud.model(|emr: &mut Emr| emr.fail_next_launch("BOOTSTRAP_FAILURE", message)).unwrap();
    let kerberos = json!({"KerberosAttributes": {"Realm": "EC2.INTERNAL", "KdcAdminPassword": "hunter2"}});
    let stack = cloud.stack("doomed");
    assert_eq!(stack.try_create(&template(&with_groups("doomed", kerberos))).await, "ROLLBACK_COMPLETE");
    stack.failed_saying(&["bootstrap action 1 could not use **** (BOOTSTRAP_FAILURE)"]).await;
    assert!(!cloud.function_logs().unwrap().contains("hunter2"));
}

#[tokio::test]
async fn after_a_lost_reply_the_cluster_is_found_by_tag_among_pages_of_namesakes() {
    let cloud = Cloud::private("emr-lost-reply", |_| {}).await;
    let primary = json!({"InstanceGroups": [over(group("primary", 1), json!({"InstanceRole": "MASTER"}))]});
    for _ in 0..55 {
        Console { cloud: &cloud, id: String::new() }.call("RunJobFlow", cluster("crowded", primary.clone()));
    }
    cloud.lose_reply(Filter::action("RunJobFlow"));
    let (_stack, emr) = Console::deploy(&cloud, &with_groups("crowded", json!({}))).await;
    assert_eq!(emr.cluster().tags["trueup:resource"], "crowded/Etl");
    assert_eq!(cloud.calls(&Filter::action("RunJobFlow")).len(), 1);
}
