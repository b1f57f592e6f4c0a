//! Custom::AksCluster on the project's Azure model, and that model under Microsoft's own client.

use serde_json::{Value, json};
use trueup_models::azure::Azure;

use crate::harness::{
    Cloud, Filter, Output, Tools, custom_resource, project_file, project_path, run, template_of, tool, until,
};

const GROUP: &str = "/subscriptions/sub/resourceGroups/data/providers";

fn id(name: &str) -> String {
    format!("{GROUP}/Microsoft.ContainerService/managedClusters/{name}")
}

fn pool(name: &str, mode: &str) -> Value {
    json!({"Name": name, "Mode": mode, "InstanceType": "Standard_D4ds_v5", "MinNodes": 1, "MaxNodes": 3})
}

fn properties(name: &str) -> Value {
    json!({
        "Name": name, "SubscriptionId": "sub", "ResourceGroupName": "data", "Location": "westeurope",
        "Credentials": {"TenantId": "tenant", "ClientId": name},
        "NodePools": [pool("system", "System"), pool("work", "User")],
    })
}

fn template(properties: &Value) -> Value {
    let resource = custom_resource("Custom::AksCluster", properties.clone());
    template_of("Cluster", resource, &["Endpoint", "Version", "NodePools", "KubeconfigSecretArn"])
}

fn azure<R>(cloud: &Cloud, work: impl FnOnce(&mut Azure) -> R) -> R {
    cloud.model(work).unwrap()
}

fn secrets(cloud: &Cloud) -> aws_sdk_secretsmanager::Client {
    aws_sdk_secretsmanager::Client::new(&cloud.config)
}

async fn secret(cloud: &Cloud, arn: &str) -> Option<String> {
    secrets(cloud).get_secret_value().secret_id(arn).send().await.ok()?.secret_string
}

async fn microsoft(cloud: &Cloud, arguments: [&str; 2]) -> Value {
    let mut python = cloud.command(tool(Tools::AZURE, "python").await);
    run(python.arg(project_path("tests/e2e/azure_client.py")).args(arguments)).await.succeeded().json()
}

/// What Microsoft's models do not know in these bodies, each given with its model's name.
async fn unknown_to_microsoft(cloud: &Cloud, bodies: &Value) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bodies.to_string()).unwrap();
    microsoft(cloud, ["bodies", file.path().to_str().unwrap()]).await
}

async fn as_operator(cloud: &Cloud, arguments: &[&str]) -> Output {
    let sign_in = [
        ("AZURE_TENANT_ID", "tenant"),
        ("AZURE_CLIENT_ID", "operator"),
        ("AZURE_CLIENT_SECRET", "dummy"),
        ("AZURE_SUBSCRIPTION_ID", "sub"),
    ];
    run(cloud.command(env!("CARGO_BIN_EXE_trueup")).envs(sign_in).args(arguments)).await.succeeded()
}

#[tokio::test]
async fn microsofts_client_creates_polls_reads_and_deletes_against_the_model() {
    let cloud = Cloud::shared().await;
    assert_eq!(
        microsoft(&cloud, ["lifecycle", cloud.endpoint()]).await,
        json!({
            "states": ["Succeeded", "Succeeded"], "tags": {"team": "data"}, "clusters": ["client"],
            "pools": ["spot", "system"], "kubeconfig": "apiVersion: v1", "unknown": [],
            "pools_left": ["system"], "after_delete": "ResourceNotFound",
        })
    );
}

#[tokio::test]
async fn the_check_of_bodies_finds_a_misspelt_field_and_an_unknown_value() {
    let body = json!({"properties": {"agentPoolProfiles": [{"mode": "Main", "vnetSubnetId": "x"}]}});
    let profile = "ManagedCluster.properties.agentPoolProfiles";
    assert_eq!(
        unknown_to_microsoft(&Cloud::shared().await, &json!([["ManagedCluster", body]])).await,
        json!([format!("{profile}.mode=Main"), format!("{profile}.vnetSubnetId")])
    );
}

#[tokio::test]
async fn the_example_deploys_with_no_set_up_and_its_kubeconfig_lives_only_in_the_secret() {
    let cloud = Cloud::shared().await;
    let stack = cloud.stack("aks-example");
    stack.create(&project_file("examples/aks.yaml")).await;
    let outputs = stack.outputs().await;
    let (id, arn) = (&outputs["ClusterId"], &outputs["KubeconfigSecretArn"]);
    assert_eq!(outputs["NodePools"], "system,workers,batch");
    let kubeconfig = secret(&cloud, arn).await.unwrap();
    assert_eq!(Some(&kubeconfig), azure(&cloud, |azure| azure.kubeconfig(id)).as_ref());
    assert!(kubeconfig.contains(&outputs["Endpoint"]) && kubeconfig.contains("kubeconfig-token"));
    let kept = format!("{:?}{}", cloud.table_items().await, cloud.function_logs().unwrap());
    assert!(!kept.contains("kubeconfig-token") && !kept.contains(".unsigned"), "a secret has leaked");

    stack.delete().await;
    assert_eq!((azure(&cloud, |azure| azure.cluster(id)), secret(&cloud, arn).await), (None, None));
}

#[tokio::test]
async fn every_change_in_place_is_made_with_bodies_that_microsofts_models_know() {
    let (cloud, id) = (Cloud::shared().await, id("full"));
    let mut declared = properties("full");
    declared["Version"] = json!("1.35");
    declared["SubnetId"] = json!(format!("{GROUP}/Microsoft.Network/virtualNetworks/v/subnets/nodes"));
    declared["AadTenantId"] = json!("tenant");
    declared["VirtualNodes"] = json!(true);
    declared["UserAssignedIdentityId"] =
        json!(format!("{GROUP}/Microsoft.ManagedIdentity/userAssignedIdentities/i"));
    let stack = cloud.stack("aks-full");
    stack.create(&template(&declared)).await;
    azure(&cloud, |azure| {
        assert!(azure.edit_cluster(&id, |cluster| cluster["sku"]["tier"] = json!("Standard")));
        assert!(azure.edit_pool(&id, "system", |pool| pool["count"] = json!(3)));
    });

    declared["Version"] = json!("1.36");
    declared["VirtualNodes"] = json!(false);
    declared["Tags"] = json!({"team": "data"});
    declared["NodePools"][0]["MaxNodes"] = json!(5);
    declared["NodePools"][0]["Labels"] = json!({"tier": "system"});
    declared["NodePools"][1] = pool("batch", "User");
    declared["NodePools"][1]["Spot"] = json!(true);
    declared["NodePools"][1]["Taints"] = json!([{"Key": "batch", "Effect": "NoSchedule"}]);
    stack.update(&template(&declared)).await;
    assert_eq!([stack.output("Version").await, stack.output("NodePools").await], ["1.36.4", "system,batch"]);
    let live = azure(&cloud, |azure| azure.cluster(&id)).unwrap();
    assert_eq!([&live["sku"]["tier"], &live["tags"]["team"]], ["Standard", "data"]);
    let system = azure(&cloud, |azure| azure.pool(&id, "system")).unwrap();
    assert_eq!([&system["count"], &system["maxCount"]], [3, 5]);
    assert_eq!(system["currentOrchestratorVersion"], "1.36.4");
    stack.delete().await;

    let sent = cloud.calls(&Filter::service("azure").containing(&id));
    let bodies: Vec<_> = sent
        .iter()
        .filter(|call| !call.body.is_empty())
        .map(|call| match call.action.as_str() {
            "ManagedClusters_CreateOrUpdate" => ("ManagedCluster", call.json()),
            "ManagedClusters_UpdateTags" => ("TagsObject", call.json()),
            "AgentPools_CreateOrUpdate" => ("AgentPool", call.json()),
            other => panic!("{other} has a body"),
        })
        .collect();
    let count = |model| bodies.iter().filter(|(name, _)| *name == model).count();
    assert_eq!(["ManagedCluster", "TagsObject", "AgentPool"].map(count), [3, 1, 3]);
    assert_eq!(unknown_to_microsoft(&cloud, &json!(bodies)).await, json!([]));
}

#[tokio::test]
async fn drift_is_repaired_when_signed_in_with_a_client_secret() {
    let (cloud, id) = (Cloud::shared().await, id("drifting"));
    let client_secret =
        secrets(&cloud).create_secret().name("azure/drifting").secret_string("drifting~secret");
    let mut declared = properties("drifting");
    declared["Credentials"]["ClientSecretArn"] = json!(client_secret.send().await.unwrap().arn);
    let stack = cloud.stack("aks-drifting");
    stack.create(&template(&declared)).await;
    assert!(
        !cloud
            .calls(&Filter::action("Token").containing("client_id=drifting").containing("client_secret="))
            .is_empty()
    );

    azure(&cloud, |azure| assert!(azure.remove_pool(&id, "work") && azure.rotate_credentials(&id)));
    let report = cloud.trueup(&["drift", "aks-drifting/Cluster"]).await;
    assert!(report.code == Some(2) && report.stdout.contains("NodePools.work"), "{report:?}");
    cloud.trueup(&["drift", "aks-drifting/Cluster", "--repair"]).await.succeeded();
    assert!(azure(&cloud, |azure| azure.pool(&id, "work")).is_some());
    let arn = stack.output("KubeconfigSecretArn").await;
    assert_eq!(secret(&cloud, &arn).await, azure(&cloud, |azure| azure.kubeconfig(&id)));
    stack.delete().await;
}

#[tokio::test]
async fn a_failed_operation_gives_azures_error_and_is_rolled_back() {
    let (cloud, id) = (Cloud::shared().await, id("short"));
    let (stack, mut declared) = (cloud.stack("aks-short"), properties("short"));
    stack.create(&template(&declared)).await;
    azure(&cloud, |azure| azure.fail_next_operation(&id, "QuotaExceeded", "No regional cores are left."));
    declared["NodePools"].as_array_mut().unwrap().push(pool("large", "User"));
    assert_eq!(stack.try_update(&template(&declared)).await, "UPDATE_ROLLBACK_COMPLETE");
    stack.failed_saying(&["No regional cores are left. (QuotaExceeded)"]).await;
    until("the failed pool to go", async || azure(&cloud, |azure| azure.pool(&id, "large")).is_none()).await;
    stack.delete().await;
}

#[tokio::test]
async fn an_unknown_client_fails_the_create_with_entras_error_and_the_stack_can_be_deleted() {
    let cloud = Cloud::shared().await;
    azure(&cloud, |azure| azure.remove_client("stranger"));
    let stack = cloud.stack("aks-stranger");
    assert_eq!(stack.try_create(&template(&properties("stranger"))).await, "ROLLBACK_COMPLETE");
    stack.failed_saying(&["AADSTS700016"]).await;
    stack.delete().await;
}

#[tokio::test]
async fn a_listed_cluster_is_imported_adopted_and_given_back_as_it_was() {
    let (cloud, id) = (Cloud::shared().await, id("legacy"));
    let pools = json!([{"name": "main", "mode": "System", "count": 3, "nodeLabels": {"tier": "main"}}]);
    let body = json!({"location": "westeurope", "identity": {"type": "SystemAssigned"}, "tags": {"Name": "old"},
        "properties": {"dnsPrefix": "legacy-dns", "agentPoolProfiles": pools}});
    assert!(azure(&cloud, |azure| azure.add_cluster(&id, &body)));
    assert!(as_operator(&cloud, &["list", "Custom::AksCluster", "--json"]).await.stdout.contains(&id));

    let stack = cloud.stack("aks-legacy");
    stack.create(&as_operator(&cloud, &["import", &id]).await.stdout).await;
    stack.delete().await;
    let changes = cloud.calls(&Filter::service("azure").containing(&id));
    let changes: Vec<_> =
        changes.iter().filter(|call| !call.body.is_empty()).map(|call| &call.action).collect();
    assert_eq!(changes, ["ManagedClusters_UpdateTags"; 2]);
    assert_eq!(azure(&cloud, |azure| azure.cluster(&id)).unwrap()["tags"], body["tags"]);
}
