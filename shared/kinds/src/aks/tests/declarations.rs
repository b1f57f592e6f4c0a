use trueup_contract::Declaration;

use super::*;

fn problem(edit: impl FnOnce(&mut Value)) -> String {
    let mut properties = properties();
    edit(&mut properties);
    read::<AksCluster>(properties).unwrap_err()
}

#[test]
fn a_long_pool_name_no_system_pool_and_a_spot_system_pool_are_refused_before_any_call() {
    assert_eq!(
        problem(|given| given["NodePools"][0]["Name"] = json!("thirteenchars")),
        "NodePools[0].Name: has 13 characters; use 1 to 12"
    );
    assert_eq!(
        problem(|given| given["NodePools"][1]["Mode"] = json!("User")),
        "NodePools: has no system pool; give at least one pool `Mode: System`"
    );
    assert_eq!(
        problem(|given| given["NodePools"][1]["Spot"] = json!("true")),
        "NodePools[1].Spot: a system pool cannot be Spot; use `Mode: User`"
    );
}

#[test]
fn a_bad_property_is_refused_with_its_path_and_cause() {
    for (name, value, expected) in [
        ("Name", json!("my_cluster"), "DnsPrefix: is needed"),
        ("Name", json!("a/../b"), "Name: cannot contain '/'"),
        ("ResourceGroupName", json!(".."), "ResourceGroupName: must be"),
        ("SubscriptionId", json!("a?b"), "SubscriptionId: cannot contain '?'"),
        ("Credentials", json!({"TenantId": "..", "ClientId": "c"}), "Credentials.TenantId: must start"),
        ("Version", json!(1.40), "Version: is 1.4; put it in quotes"),
        ("Version", json!("latest"), "Version: must be major.minor"),
        ("ServiceCidr", json!("10.240.0.5/16"), "ServiceCidr: does not start at its first address"),
        ("ServiceCidr", json!("10.240.0.0/29"), "ServiceCidr: must have a prefix length"),
        ("SubnetId", json!("subnet-0abc"), "SubnetId: must be a resource id"),
        ("Tags", json!({"team/name": "x"}), "Tags.team/name: Azure allows no '/'"),
        ("Tags", json!({"Team": "x", "team": "y"}), "Tags.team: is the same tag to Azure as Team"),
    ] {
        let problem = problem(|given| given[name] = value);
        assert!(problem.starts_with(expected), "{problem}");
    }
}

#[test]
fn a_bad_pool_is_refused_with_its_path_and_cause() {
    let taint = json!({"Key": "gpu", "Effect": "NoSchedule"});
    for (name, value, expected) in [
        ("Name", json!("Work"), "[0].Name: must be lowercase"),
        ("Name", json!("system"), "[1].Name: system is given twice"),
        ("MaxNodes", json!(1), "[0].MaxNodes: is 1; use at least MinNodes"),
        ("DesiredNodes", json!(10), "[0].DesiredNodes: is 10; use 2 to 9"),
        ("Labels", json!({"kubernetes.io/role": "x"}), "has a prefix that Azure reserves"),
        (
            "Taints",
            json!([{"Key": "a", "Value": "b:NoExecute", "Effect": "NoSchedule"}]),
            "cannot contain ':'",
        ),
        ("Taints", json!([taint, taint]), "[0].Taints[1]: gpu:NoSchedule is given twice"),
    ] {
        let problem = problem(|given| given["NodePools"][0][name] = value);
        assert!(problem.contains(expected), "{problem}");
    }
}

#[test]
fn virtual_nodes_need_azure_cni() {
    let problem = problem(|given| (given["VirtualNodes"], given["AzureCni"]) = (json!(true), json!(false)));
    assert!(problem.starts_with("VirtualNodes: needs Azure CNI"), "{problem}");
}

#[test]
fn the_client_secret_must_be_one_that_the_installation_may_read() {
    let mut properties = properties();
    properties["Credentials"]["ClientSecretArn"] =
        json!("arn:aws:secretsmanager:us-east-1:1:secret:prod/db-AbCdEf");
    let bounds = Bounds { readable_secret_prefixes: vec!["azure/".into()], ..Bounds::unlimited() };
    let problems = Declaration::read::<AksCluster>(&properties, &Tags::new(), &bounds).unwrap_err();
    assert_eq!(problems.0[0].path, "Credentials.ClientSecretArn");
}

#[test]
fn our_own_tags_keep_azures_rules() {
    let mut problems = Problems::default();
    let mut ours = Scene::default().identity.tags();
    ours.extend([trueup_contract::Attempt::default().tag(), ("Name".into(), "prod".into())]);
    tags::check(&ours, &mut problems);
    assert_eq!(problems, Problems::default());
    assert!(ours.len() + trueup_contract::tags::MAX_DECLARED <= 50);
}

#[test]
fn only_a_clusters_id_is_recognised() {
    assert!(is_cluster_id(ID) && is_cluster_id(&ID.to_uppercase()));
    for other in [SUBNET, IDENTITY, "j-123", &format!("{ID}/agentPools/a"), &format!("{ID}?x=1"), &ID[1..]] {
        assert!(!is_cluster_id(other), "{other}");
    }
}

#[test]
fn an_imported_declaration_differs_by_nothing_but_our_tags() {
    let mut case = Case::new();
    case.live().document["tags"] = json!({"team": "data"});
    case.live().document["identity"] =
        json!({"type": "UserAssigned", "userAssignedIdentities": {IDENTITY: {}}});
    let cluster = case.live_properties();
    cluster["dnsPrefix"] = json!("prod-dns");
    cluster["networkProfile"] = json!({"networkPlugin": "azure", "serviceCidr": "10.0.0.0/16"});
    cluster["aadProfile"] = json!({"managed": true, "tenantID": "tenant"});
    cluster["addonProfiles"] =
        json!({"aciconnectorlinux": {"enabled": true, "config": {"subnetName": "virtual"}}});
    *case.live_workers() = json!({
        "vmSize": "Standard_E4s_v5", "mode": "User", "count": 4, "osDiskSizeGB": 64, "vnetSubnetID": SUBNET,
        "currentOrchestratorVersion": "1.35.2", "scaleSetPriority": "Spot",
        "nodeLabels": {"kubernetes.azure.com/scalesetpriority": "spot", "tier": ""},
        "nodeTaints": ["kubernetes.azure.com/scalesetpriority=spot:NoSchedule", "gpu=:NoExecute"],
    });
    let credentials = read::<AksCluster>(properties()).unwrap().credentials;
    case.declared = case.live().declaration(&credentials).unwrap();
    (case.scene.adopted, case.scene.adopting) = (Some(ID.into()), true);
    (case.memory, case.previous) = (Memory::default(), None);
    let fields: Vec<_> = case.plan().changes.into_iter().map(|change| change.difference.field).collect();
    assert_eq!(fields, ["Tags.Name,trueup:incarnation,trueup:installation,trueup:resource"]);
}
