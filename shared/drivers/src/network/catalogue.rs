//! Reads what the region offers: zones, instance types and images.

use aws_sdk_ec2::types::{self, AvailabilityZoneState};
use trueup_contract::CloudError;
use trueup_kinds::network::live::{Detail, Image, Thing, Zone};
use trueup_kinds::network::{IMAGE_NAMES, IMAGE_OWNER, ImageQuery};

use super::Networks;
use super::observe::filter;
use crate::sdk::{Called, Expected};

impl Networks {
    pub(super) async fn zones(&self, is_needed: bool) -> Result<Vec<Zone>, CloudError> {
        if !is_needed {
            return Ok(Vec::new());
        }
        let reply =
            self.ec2.describe_availability_zones().send().await.called("DescribeAvailabilityZones")?;
        let zone = |zone: types::AvailabilityZone| {
            Some(Zone {
                is_ordinary: zone.zone_type() == Some("availability-zone"),
                is_available: zone.state == Some(AvailabilityZoneState::Available),
                name: zone.zone_name?,
            })
        };
        Ok(reply.availability_zones.into_iter().flatten().filter_map(zone).collect())
    }

    /// The instance type's architectures, and the images to choose from, those now running among them.
    pub(super) async fn catalogue(
        &self,
        query: &ImageQuery,
        things: &[Thing],
    ) -> Result<(Vec<String>, Vec<Image>), CloudError> {
        let call = self.ec2.describe_instance_types().instance_types(query.instance_type.as_str().into());
        let reply = call.send().await.called("DescribeInstanceTypes").unless(&["InvalidInstanceType"])?;
        let architectures =
            reply.and_then(|reply| reply.instance_types?.pop()?.processor_info?.supported_architectures);
        let architectures =
            architectures.into_iter().flatten().map(|name| name.as_str().to_owned()).collect();

        let running = things.iter().filter_map(|thing| match &thing.detail {
            Detail::Instance(instance) => Some(&instance.image),
            _ => None,
        });
        let ids: Vec<&str> = query.ids.iter().chain(running).map(String::as_str).collect();
        let available = || self.ec2.describe_images().filters(filter("state", ["available"]));
        let by_id =
            (!ids.is_empty()).then(|| available().filters(filter("image-id", ids)).include_deprecated(true));
        let published =
            query.search.then(|| available().owners(IMAGE_OWNER).filters(filter("name", [IMAGE_NAMES])));
        let mut images = Vec::new();
        for call in [by_id, published].into_iter().flatten() {
            let found = call.into_paginator().items().send().try_collect().await.called("DescribeImages")?;
            images.extend(found.into_iter().filter_map(image));
        }
        Ok((architectures, images))
    }
}

fn image(image: types::Image) -> Option<Image> {
    Some(Image {
        id: image.image_id?,
        architecture: image.architecture?.as_str().to_owned(),
        root_device: image.root_device_name?,
        created: image.creation_date.unwrap_or_default(),
    })
}
