use jiff::Timestamp;
use serde_json::{Value, json};
use trueup_models::azure::Azure;
use trueup_models::secrets::Secrets;
use trueup_models::{Conditions, LiveResource};

use super::{Declarations, Edit, Outcome, Sample};
use crate::models::{Models, Mounted};

pub struct Aks;

fn pool(name: &str, mode: &str) -> Value {
    json!({"Name": name, "Mode": mode, "InstanceType": "Standard_D4ds_v5", "MinNodes": 1, "MaxNodes": 3})
}

fn name_in(id: &str) -> &str {
    id.rsplit('/').next().unwrap_or_default()
}

/// The name of the secret that holds a cluster's kubeconfig.
fn secret_of(models: &Models, id: &str) -> Option<String> {
    let middle = format!("/aks/{}-", name_in(id));
    let arn = models.live().into_iter().find(|live| live.id.contains(&middle))?.id;
    Some(arn.rsplit(':').next()?.rsplit_once('-')?.0.to_owned())
}

impl Sample for Aks {
    fn name(&self) -> &'static str {
        "aks"
    }

    fn type_name(&self) -> &'static str {
        "Custom::AksCluster"
    }

    fn models(&self, conditions: Conditions) -> Vec<Mounted> {
        vec![
            (&["management", "login", "sts"], Box::new(Azure::new(conditions))),
            (&["secretsmanager"], Box::new(Secrets::new(conditions))),
        ]
    }

    fn prepare(&self, models: &mut Models, slot: usize, _: Timestamp) -> Declarations {
        let group = "/subscriptions/sub/resourceGroups/data/providers/Microsoft.ContainerService";
        let stranger = json!({"location": "westeurope", "identity": {"type": "SystemAssigned"},
            "properties": {"dnsPrefix": "theirs", "agentPoolProfiles": [{"name": "main", "mode": "System"}]}});
        models.get::<Azure>().add_cluster(&format!("{group}/managedClusters/theirs{slot}"), &stranger);

        let base = json!({
            "Name": format!("prod{slot}"), "SubscriptionId": "sub", "ResourceGroupName": "data",
            "Location": "westeurope", "Credentials": {"TenantId": "tenant", "ClientId": "client"},
            "NodePools": [pool("system", "System"), pool("work", "User")], "Tags": {"team": "data"},
        });
        let with = |name: &str, value: Value| {
            let mut changed = base.clone();
            changed[name] = value;
            changed
        };
        let (mut system, mut spot) = (pool("system", "System"), pool("spot", "User"));
        (system["MaxNodes"], system["Labels"], spot["Spot"]) = (json!(5), json!({"tier": "a"}), json!(true));
        Declarations {
            updates: vec![
                ("tags", with("Tags", json!({"cost": "42"}))),
                ("pools", with("NodePools", json!([system, spot]))),
                ("version", with("Version", json!("1.37"))),
            ],
            replacements: vec![("name", with("Name", json!(format!("next{slot}"))))],
            base,
        }
    }

    fn reference(&self, live: &LiveResource) -> Option<String> {
        (live.what == "aks-cluster").then(|| live.id.replace("/resourcegroups/", "/resourceGroups/"))
    }

    fn is_essential(&self, part: &LiveResource) -> bool {
        part.what == "secret"
    }

    fn edits(&self) -> Vec<Edit> {
        let edit = |name, outcome, apply| Edit { name, apply, outcome };
        vec![
            edit("wipe the tags", Outcome::Retagged, |models, id, _| {
                models.get::<Azure>().edit_cluster(id, |cluster| cluster["tags"] = json!({}));
            }),
            edit("remove a pool", Outcome::Repaired, |models, id, _| {
                models.get::<Azure>().remove_pool(id, "work");
            }),
            edit("rotate the certificates", Outcome::Repaired, |models, id, _| {
                models.get::<Azure>().rotate_credentials(id);
            }),
            edit("delete", Outcome::Destroyed, |models, id, _| {
                models.get::<Azure>().remove_cluster(id);
            }),
            edit("delete the kubeconfig", Outcome::Passing, |models, id, _| {
                if let Some(name) = secret_of(models, id) {
                    models.get::<Secrets>().schedule_deletion(&name);
                }
            }),
            edit("autoscale", Outcome::Passing, |models, id, _| {
                models
                    .get::<Azure>()
                    .edit_pool(id, "system", |pool| pool["count"] = pool["maxCount"].clone());
            }),
            edit("grow a pool", Outcome::Troubled, |models, id, _| {
                models.get::<Azure>().edit_pool(id, "system", |pool| {
                    (pool["minCount"], pool["count"], pool["maxCount"]) = (json!(6), json!(7), json!(8));
                });
            }),
            edit("fail the next operation", Outcome::Troubled, |models, id, _| {
                models.get::<Azure>().fail_next_operation(id, "QuotaExceeded", "No cores are left.");
            }),
        ]
    }

    fn verify(&self, models: &mut Models, properties: &Value, reference: &str) -> Result<(), String> {
        let cluster = models.get::<Azure>().cluster(reference).ok_or("it does not exist")?;
        let live = cluster["properties"]["agentPoolProfiles"].as_array().ok_or("it has no pools")?;
        let declared = properties["NodePools"].as_array().ok_or("no pools are declared")?;
        let version = properties["Version"].as_str().unwrap_or_default();
        let is_met = |pool: &Value| {
            live.iter().any(|live| {
                [&live["name"], &live["maxCount"], &live["nodeLabels"]["tier"]]
                    == [&pool["Name"], &pool["MaxNodes"], &pool["Labels"]["tier"]]
                    && live["currentOrchestratorVersion"].as_str().is_some_and(|own| own.starts_with(version))
            })
        };
        if cluster["name"] != properties["Name"]
            || live.len() != declared.len()
            || !declared.iter().all(is_met)
        {
            return Err(format!("it is {cluster}"));
        }
        let kubeconfig = models.get::<Azure>().kubeconfig(reference);
        let secret = secret_of(models, reference).ok_or("its kubeconfig has no secret")?;
        match models.get::<Secrets>().value(&secret) == kubeconfig.as_deref() {
            true => Ok(()),
            false => Err("its kubeconfig is not the current one".to_owned()),
        }
    }

    fn symptom(&self, edit: &str) -> Option<&'static str> {
        match edit {
            "grow a pool" => Some("NodePools.system.M"),
            "fail the next operation" => Some("No cores are left"),
            _ => None,
        }
    }

    /// AKS has no downgrade.
    fn cannot_undo(&self, field: &str, earlier: &Value, declared: &Value) -> bool {
        field.ends_with("Version") && earlier["Version"].as_str() > declared["Version"].as_str()
    }

    fn remove_by_hand(&self, models: &mut Models, id: &str, field: &str) {
        if let Some(pool) = field.strip_prefix("NodePools.") {
            models.get::<Azure>().remove_pool(id, pool);
        }
    }

    fn calm(&self, models: &mut Models, _: Timestamp) {
        models.get::<Azure>().cancel_failures();
    }

    fn secrets(&self) -> &'static [&'static str] {
        &["kubeconfig-token", ".unsigned"]
    }
}
