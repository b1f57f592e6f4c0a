//! What came with an adopted VPC is let go of when it leaves the declaration.

use super::*;

/// A network that its first stack left running, with the ids of its parts by name.
fn adopted(mut properties: Value) -> (Site, BTreeMap<String, String>) {
    properties["OnDelete"] = json!("Retain");
    let mut site = Site::with(properties.clone());
    let ids = site.ids();
    site.first_answer(|simulation| simulation.delete(STACK)).unwrap();
    site.wait(10);
    properties["Adopt"] = json!(ids["Vpc"]);
    site.deploy(properties).unwrap();
    (site, ids)
}

impl Site {
    fn ids(&self) -> BTreeMap<String, String> {
        self.parts().into_iter().map(|(name, part)| (name, part.id)).collect()
    }

    /// The names of those that still exist, but not as trueup's.
    fn let_go(&self, ids: &BTreeMap<String, String>) -> Vec<String> {
        let live = self.simulation.world().models.live();
        let is_free = |one: &LiveResource| !one.tags.keys().any(|key| key.starts_with("trueup:"));
        let is_let_go = |id: &String| live.iter().any(|one| one.id == *id && is_free(one));
        ids.iter().filter(|(_, id)| is_let_go(id)).map(|(name, _)| name.clone()).collect()
    }
}

#[test]
fn a_dropped_zone_and_the_endpoint_are_let_go_and_a_rollback_takes_them_back() {
    let (mut site, ids) = adopted(json!({"NatPerZone": true}));
    let smaller = site.edited(json!({"AvailabilityZoneCount": 1, "S3Endpoint": false}));
    site.send(&smaller, Sibling::FailsLast).unwrap();
    site.is_as_declared();
    assert_eq!(site.ids(), ids);

    let writes = site.writes_in(|site| drop(site.send(&smaller, Sibling::Succeeds).unwrap()));
    assert_eq!(writes, ["DeleteTags"; 6]);
    assert_eq!(
        site.let_go(&ids),
        [
            "NatGateway1",
            "NatGatewayAddress1",
            "PrivateSubnet1",
            "PublicSubnet1",
            "S3Endpoint",
            "ZoneRouteTable1"
        ]
    );
    assert_eq!(site.writes_in(Site::check), [""; 0]);
    assert_eq!(site.drift(), [""; 0]);
}

#[test]
fn without_a_nat_the_gateway_goes_and_its_address_stays() {
    let (mut site, ids) = adopted(json!({"AvailabilityZoneCount": 1}));
    site.deploy(site.edited(json!({"NatStrategy": "none"}))).unwrap();
    assert_eq!(site.let_go(&ids), ["NatGatewayAddress0"]);
    site.deploy(site.edited(json!({"NatStrategy": "fck-nat"}))).unwrap();
    assert_eq!(site.id("NatInstanceAddress0"), ids["NatGatewayAddress0"]);
}

#[test]
fn an_adopted_subnet_that_stops_mapping_public_addresses_is_repaired() {
    let (mut site, _) = adopted(json!({}));
    site.call("ec2:ModifySubnetAttribute SubnetId={PublicSubnet0} MapPublicIpOnLaunch.Value=false");
    assert_eq!(site.writes_in(Site::check), ["ModifySubnetAttribute"]);
    site.is_as_declared();
}
