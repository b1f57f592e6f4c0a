//! Deletes one thing.

use trueup_contract::CloudError;
use trueup_kinds::network::Class;

use super::Networks;
use super::edit::send;
use crate::sdk::{Called, Failure};

impl Networks {
    pub(super) async fn delete(&self, class: Class, id: &str) -> Result<(), Failure> {
        let ec2 = &self.ec2;
        match class {
            Class::Vpc => send!(ec2.delete_vpc().vpc_id(id), "DeleteVpc"),
            Class::InternetGateway => {
                send!(ec2.delete_internet_gateway().internet_gateway_id(id), "DeleteInternetGateway")
            }
            Class::RouteTable => send!(ec2.delete_route_table().route_table_id(id), "DeleteRouteTable"),
            Class::Subnet => send!(ec2.delete_subnet().subnet_id(id), "DeleteSubnet"),
            Class::Endpoint => self.delete_endpoint(id).await,
            Class::Address => send!(ec2.release_address().allocation_id(id), "ReleaseAddress"),
            Class::NatGateway => send!(ec2.delete_nat_gateway().nat_gateway_id(id), "DeleteNatGateway"),
            Class::SecurityGroup => send!(ec2.delete_security_group().group_id(id), "DeleteSecurityGroup"),
            Class::Interface => {
                send!(ec2.delete_network_interface().network_interface_id(id), "DeleteNetworkInterface")
            }
            Class::Role => send!(self.iam.delete_role().role_name(id), "DeleteRole"),
            Class::InstanceProfile => {
                send!(self.iam.delete_instance_profile().instance_profile_name(id), "DeleteInstanceProfile")
            }
            Class::LaunchTemplate => {
                send!(ec2.delete_launch_template().launch_template_id(id), "DeleteLaunchTemplate")
            }
            Class::Group => {
                let call = self.scaling.delete_auto_scaling_group().auto_scaling_group_name(id);
                send!(call.force_delete(true), "DeleteAutoScalingGroup")
            }
            Class::Instance | Class::Other => Err(CloudError::Refused(format!("{id} is not a part")).into()),
        }
    }

    /// This call reports its failure inside a successful reply.
    async fn delete_endpoint(&self, id: &str) -> Result<(), Failure> {
        let reply =
            self.ec2.delete_vpc_endpoints().vpc_endpoint_ids(id).send().await.called("DeleteVpcEndpoints")?;
        let Some(error) = reply.unsuccessful().iter().find_map(|item| item.error()) else { return Ok(()) };
        let (code, message) = (error.code().unwrap_or_default(), error.message().unwrap_or_default());
        Err(Failure {
            code: code.to_owned(),
            error: CloudError::Refused(format!("{message} (DeleteVpcEndpoints {code})")),
        })
    }
}
