//! Edits that are made behind trueup's back, each with the read that shows it.

use anyhow::{Context, Result, ensure};
use aws_sdk_ec2::types::{Filter, RouteTable};
use jiff::Timestamp;
use serde_json::{Value, json};
use trueup_models::azure::Azure;
use trueup_models::emr::{Emr, Pool};
use trueup_sandbox::Sandbox;

use crate::measured::kind::{Kind, NODE_POOL, SECRET_PATH, WORKERS};

/// The setting of one resource that the soak spoils.
pub struct Setting<'a> {
    pub sandbox: &'a Sandbox,
    pub kind: Kind,
    pub cloud_id: &'a str,
}

impl Setting<'_> {
    pub async fn read(&self) -> Result<Value> {
        Ok(match self.kind {
            Kind::EmrGroups | Kind::EmrFleets => json!(self.workers()?.target.on_demand),
            Kind::VirtualCluster => json!(self.virtual_cluster().await?.tags),
            Kind::Network => json!(self.table_with_nat_route().await?.map(|table| table.route_table_id)),
            Kind::SecretStore => self.secret().await?,
            Kind::AksCluster => {
                let pool = self.sandbox.model(|azure: &mut Azure| azure.pool(self.cloud_id, NODE_POOL))?;
                pool.context("the node pool has gone")?["maxCount"].take()
            }
        })
    }

    pub async fn spoil(&self) -> Result<()> {
        let (id, config) = (self.cloud_id, self.sandbox.sdk_config());
        match self.kind {
            Kind::EmrGroups => {
                let groups = json!([{"InstanceGroupId": self.workers()?.id, "InstanceCount": 1}]);
                self.call_emr("ModifyInstanceGroups", &json!({"ClusterId": id, "InstanceGroups": groups}))?;
            }
            Kind::EmrFleets => {
                let fleet = json!({"InstanceFleetId": self.workers()?.id, "TargetOnDemandCapacity": 1, "TargetSpotCapacity": 0});
                self.call_emr("ModifyInstanceFleet", &json!({"ClusterId": id, "InstanceFleet": fleet}))?;
            }
            Kind::VirtualCluster => {
                let tag = aws_sdk_emrcontainers::Client::new(&config).tag_resource();
                tag.set_resource_arn(self.virtual_cluster().await?.arn).tags("team", "edited").send().await?;
            }
            Kind::Network => {
                let table = self.table_with_nat_route().await?.context("no route leads to a NAT gateway")?;
                let delete = aws_sdk_ec2::Client::new(&config).delete_route();
                delete
                    .set_route_table_id(table.route_table_id)
                    .destination_cidr_block("0.0.0.0/0")
                    .send()
                    .await?;
            }
            Kind::SecretStore => {
                let mut secret = self.secret().await?;
                secret["host"] = json!("edited.example.com");
                let put = aws_sdk_secretsmanager::Client::new(&config).put_secret_value();
                put.secret_id(self.secret_name()).secret_string(secret.to_string()).send().await?;
            }
            Kind::AksCluster => {
                let edit =
                    |azure: &mut Azure| azure.edit_pool(id, NODE_POOL, |pool| pool["maxCount"] = json!(9));
                ensure!(self.sandbox.model(edit)?, "the node pool has gone");
            }
        }
        Ok(())
    }

    fn workers(&self) -> Result<Pool> {
        let pool = self.sandbox.model(|emr: &mut Emr| emr.cluster(self.cloud_id)?.pool(WORKERS).cloned())?;
        pool.context("the workers have gone")
    }

    fn call_emr(&self, action: &str, body: &Value) -> Result<()> {
        let reply = self.sandbox.model(|emr: &mut Emr| emr.call(action, body, Timestamp::now()))?;
        ensure!(reply.is_ok(), "{action} was refused: {reply:?}");
        Ok(())
    }

    async fn virtual_cluster(&self) -> Result<aws_sdk_emrcontainers::types::VirtualCluster> {
        let describe =
            aws_sdk_emrcontainers::Client::new(&self.sandbox.sdk_config()).describe_virtual_cluster();
        describe.id(self.cloud_id).send().await?.virtual_cluster.context("the virtual cluster has gone")
    }

    async fn table_with_nat_route(&self) -> Result<Option<RouteTable>> {
        let describe = aws_sdk_ec2::Client::new(&self.sandbox.sdk_config()).describe_route_tables();
        let reply =
            describe.filters(Filter::builder().name("vpc-id").values(self.cloud_id).build()).send().await?;
        let mut tables = reply.route_tables.into_iter().flatten();
        Ok(tables.find(|table| table.routes().iter().any(|route| route.nat_gateway_id.is_some())))
    }

    async fn secret(&self) -> Result<Value> {
        let get = aws_sdk_secretsmanager::Client::new(&self.sandbox.sdk_config()).get_secret_value();
        let text = get.secret_id(self.secret_name()).send().await?.secret_string;
        Ok(serde_json::from_str(&text.context("the secret has no text")?)?)
    }

    fn secret_name(&self) -> String {
        format!("{}/{SECRET_PATH}", self.cloud_id)
    }
}
