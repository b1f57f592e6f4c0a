//! What exists in the services, whoever made it and whatever its tags.

use std::collections::BTreeSet;

use anyhow::Result;
use aws_sdk_ec2::types::NatGatewayState;
use trueup_models::Service;
use trueup_models::azure::Azure;
use trueup_models::emr::Emr;
use trueup_models::emr_containers::EmrContainers;
use trueup_sandbox::Sandbox;

/// The id or name of each thing.
pub async fn inventory(sandbox: &Sandbox) -> Result<BTreeSet<String>> {
    let config = sandbox.sdk_config();
    let modelled = [live::<Emr>(sandbox)?, live::<EmrContainers>(sandbox)?, live::<Azure>(sandbox)?];
    let mut things: BTreeSet<_> = modelled.into_iter().flatten().collect();
    things.extend(network_parts(&aws_sdk_ec2::Client::new(&config)).await?);

    let list = aws_sdk_secretsmanager::Client::new(&config).list_secrets().include_planned_deletion(true);
    let pages = list.into_paginator().send().try_collect().await?;
    things.extend(pages.into_iter().flat_map(|page| page.secret_list).flatten().filter_map(|it| it.name));

    let list = aws_sdk_ssm::Client::new(&config).describe_parameters();
    let pages = list.into_paginator().send().try_collect().await?;
    things.extend(pages.into_iter().flat_map(|page| page.parameters).flatten().filter_map(|it| it.name));
    Ok(things)
}

fn live<Model: Service>(sandbox: &Sandbox) -> Result<Vec<String>> {
    sandbox.model(|model: &mut Model| model.live().into_iter().map(|it| it.id).collect())
}

async fn network_parts(ec2: &aws_sdk_ec2::Client) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    // Each of these calls has types of its own, so a function cannot make them all.
    macro_rules! list {
        ($call:ident, $items:ident, $id:expr) => {
            ids.extend(ec2.$call().send().await?.$items.into_iter().flatten().filter_map($id))
        };
    }
    list!(describe_vpcs, vpcs, |it| it.vpc_id);
    list!(describe_subnets, subnets, |it| it.subnet_id);
    list!(describe_route_tables, route_tables, |it| it.route_table_id);
    list!(describe_internet_gateways, internet_gateways, |it| it.internet_gateway_id);
    list!(describe_addresses, addresses, |it| it.allocation_id);
    list!(describe_network_interfaces, network_interfaces, |it| it.network_interface_id);
    // EC2 goes on listing these two for a while after their deletion.
    list!(describe_nat_gateways, nat_gateways, |it| {
        it.nat_gateway_id.filter(|_| it.state != Some(NatGatewayState::Deleted))
    });
    list!(describe_vpc_endpoints, vpc_endpoints, |it| {
        it.vpc_endpoint_id.filter(|_| !it.state.is_some_and(|it| it.as_str().eq_ignore_ascii_case("deleted")))
    });
    Ok(ids)
}
