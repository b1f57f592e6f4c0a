//! Creates a part, tagged in the same call, and gives its id.

use aws_sdk_autoscaling::types::LaunchTemplateSpecification;
use aws_sdk_ec2::types::{
    DomainType, LaunchTemplateBlockDeviceMappingRequest, LaunchTemplateEbsBlockDeviceRequest,
    LaunchTemplateHttpTokensState, LaunchTemplateIamInstanceProfileSpecificationRequest,
    LaunchTemplateInstanceMetadataOptionsRequest, LaunchTemplateInstanceNetworkInterfaceSpecificationRequest,
    LaunchTemplateTagSpecificationRequest, RequestLaunchTemplateData, ResourceType, VolumeType,
    VpcEndpointType,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;
use trueup_contract::Tags;
use trueup_kinds::network::{GROUP_TAG, LAUNCH_TAG, Launch, Recipe};

use super::{Networks, tagging};
use crate::sdk::{Called, Failure, required};

/// The installation's rights over IAM end at this path.
const IAM_PATH: &str = "/trueup/";

impl Networks {
    pub(super) async fn create(&self, recipe: Recipe, tags: &Tags, token: String) -> Result<String, Failure> {
        let tagged = |resource_type| tagging::at_creation(resource_type, tags);
        let id = match recipe {
            Recipe::Vpc { range } => {
                let call = self.ec2.create_vpc().cidr_block(range.to_string());
                let reply = call.tag_specifications(tagged(ResourceType::Vpc)).send().await;
                reply.called("CreateVpc")?.vpc.and_then(|vpc| vpc.vpc_id)
            }
            Recipe::InternetGateway => {
                let call = self.ec2.create_internet_gateway();
                let reply = call.tag_specifications(tagged(ResourceType::InternetGateway)).send().await;
                reply
                    .called("CreateInternetGateway")?
                    .internet_gateway
                    .and_then(|live| live.internet_gateway_id)
            }
            Recipe::RouteTable { vpc } => {
                let call = self.ec2.create_route_table().vpc_id(vpc).client_token(token);
                let reply = call.tag_specifications(tagged(ResourceType::RouteTable)).send().await;
                reply.called("CreateRouteTable")?.route_table.and_then(|table| table.route_table_id)
            }
            Recipe::Subnet { vpc, range, zone } => {
                let call = self
                    .ec2
                    .create_subnet()
                    .vpc_id(vpc)
                    .cidr_block(range.to_string())
                    .availability_zone(zone);
                let reply = call.tag_specifications(tagged(ResourceType::Subnet)).send().await;
                reply.called("CreateSubnet")?.subnet.and_then(|subnet| subnet.subnet_id)
            }
            Recipe::S3Endpoint { vpc, tables } => {
                // Gateway endpoints are named like this in every partition.
                let call = (self
                    .ec2
                    .create_vpc_endpoint()
                    .service_name(format!("com.amazonaws.{}.s3", self.region)))
                .vpc_endpoint_type(VpcEndpointType::Gateway)
                .vpc_id(vpc)
                .set_route_table_ids((!tables.is_empty()).then_some(tables))
                .client_token(token);
                let reply = call.tag_specifications(tagged(ResourceType::VpcEndpoint)).send().await;
                reply.called("CreateVpcEndpoint")?.vpc_endpoint.and_then(|endpoint| endpoint.vpc_endpoint_id)
            }
            Recipe::Address => {
                let call = self.ec2.allocate_address().domain(DomainType::Vpc);
                let reply = call.tag_specifications(tagged(ResourceType::ElasticIp)).send().await;
                reply.called("AllocateAddress")?.allocation_id
            }
            Recipe::NatGateway { subnet, address } => {
                let call = self
                    .ec2
                    .create_nat_gateway()
                    .subnet_id(subnet)
                    .allocation_id(address)
                    .client_token(token);
                let reply = call.tag_specifications(tagged(ResourceType::Natgateway)).send().await;
                reply.called("CreateNatGateway")?.nat_gateway.and_then(|gateway| gateway.nat_gateway_id)
            }
            Recipe::SecurityGroup { vpc, name } => {
                // A group's name cannot start with `sg-`, as a stack's can.
                let call = self.ec2.create_security_group().vpc_id(vpc).group_name(format!("fck-nat-{name}"));
                let call = call.description("Lets the VPC reach the internet through fck-nat");
                let reply = call.tag_specifications(tagged(ResourceType::SecurityGroup)).send().await;
                reply.called("CreateSecurityGroup")?.group_id
            }
            Recipe::Interface { subnet, security_group } => {
                let call = self.ec2.create_network_interface().subnet_id(subnet).groups(security_group);
                let call = call.description("The fixed interface of fck-nat").client_token(token);
                let reply = call.tag_specifications(tagged(ResourceType::NetworkInterface)).send().await;
                reply
                    .called("CreateNetworkInterface")?
                    .network_interface
                    .and_then(|live| live.network_interface_id)
            }
            Recipe::Role { name } => {
                let statement = json!({"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"});
                let call = (self.iam.create_role().role_name(&name).path(IAM_PATH))
                    .assume_role_policy_document(
                        json!({"Version": "2012-10-17", "Statement": [statement]}).to_string(),
                    )
                    .set_permissions_boundary(self.nat_boundary.clone());
                call.set_tags(tagging::for_iam(tags)?).send().await.called("CreateRole")?;
                Some(name)
            }
            Recipe::InstanceProfile { name } => {
                let call = self.iam.create_instance_profile().instance_profile_name(&name).path(IAM_PATH);
                call.set_tags(tagging::for_iam(tags)?).send().await.called("CreateInstanceProfile")?;
                Some(name)
            }
            Recipe::LaunchTemplate(launch) => {
                let call = (self.ec2.create_launch_template().launch_template_name(&launch.name))
                    .version_description(launch.digest())
                    .launch_template_data(template_data(&launch))
                    .client_token(token);
                let reply = call.tag_specifications(tagged(ResourceType::LaunchTemplate)).send().await;
                reply.called("CreateLaunchTemplate")?.launch_template.and_then(|live| live.launch_template_id)
            }
            Recipe::Group { name, subnet, template, version } => {
                let call = (self.scaling.create_auto_scaling_group().auto_scaling_group_name(&name))
                    .launch_template(template_reference(template, version))
                    .vpc_zone_identifier(subnet)
                    .set_tags(tagging::for_group(&name, tags));
                call.min_size(1)
                    .max_size(1)
                    .desired_capacity(1)
                    .send()
                    .await
                    .called("CreateAutoScalingGroup")?;
                Some(name)
            }
        };
        Ok(required(id, "the creation", "id")?)
    }
}

pub fn template_reference(id: String, version: i64) -> LaunchTemplateSpecification {
    LaunchTemplateSpecification::builder().launch_template_id(id).version(version.to_string()).build()
}

pub fn template_data(launch: &Launch) -> RequestLaunchTemplateData {
    let tags =
        Tags::from([(GROUP_TAG.to_owned(), launch.name.clone()), (LAUNCH_TAG.to_owned(), launch.digest())]);
    let tagged = |resource_type| {
        let request = LaunchTemplateTagSpecificationRequest::builder().resource_type(resource_type);
        request.set_tags(tagging::for_ec2(&tags)).build()
    };
    // The instance needs a public address from the start, to ask EC2 for its lasting one.
    let primary_interface = LaunchTemplateInstanceNetworkInterfaceSpecificationRequest::builder()
        .device_index(0)
        .associate_public_ip_address(true)
        .delete_on_termination(true)
        .groups(&launch.security_group);
    let disk = LaunchTemplateEbsBlockDeviceRequest::builder().encrypted(true).volume_type(VolumeType::Gp3);
    let root = LaunchTemplateBlockDeviceMappingRequest::builder().device_name(&launch.root_device);
    let metadata = LaunchTemplateInstanceMetadataOptionsRequest::builder();
    RequestLaunchTemplateData::builder()
        .image_id(&launch.image)
        .instance_type(launch.instance_type.as_str().into())
        .iam_instance_profile(
            LaunchTemplateIamInstanceProfileSpecificationRequest::builder().name(&launch.name).build(),
        )
        .network_interfaces(primary_interface.build())
        .block_device_mappings(root.ebs(disk.delete_on_termination(true).build()).build())
        .metadata_options(metadata.http_tokens(LaunchTemplateHttpTokensState::Required).build())
        .user_data(BASE64_STANDARD.encode(launch.user_data()))
        .tag_specifications(tagged(ResourceType::Instance))
        .tag_specifications(tagged(ResourceType::NetworkInterface))
        .tag_specifications(tagged(ResourceType::Volume))
        .build()
}
