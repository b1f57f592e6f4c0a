//! What is particular to networks, against the strict model of EC2 at its real pace.

mod adopted;
mod edits;
mod instances;
mod leftovers;
mod others;
mod switches;
mod unfinished;

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde_json::{Value, json};
use trueup_core::input::Command;
use trueup_core::model::{Health, Status};
use trueup_models::ec2::Ec2;
use trueup_models::{Conditions, LiveResource, Pace};
use trueup_simulation::cloudformation::{Declared, Sibling};
use trueup_simulation::samples::network::{self, Network};
use trueup_simulation::scenarios::{A_CHECK, STACK, alone, main_key};
use trueup_simulation::{Setup, Simulation};

struct Site {
    simulation: Simulation,
    properties: Value,
}

impl Site {
    fn empty() -> Self {
        let setup = Setup::of(&Network::Managed);
        let conditions = Conditions { pace: Pace::Realistic, page_size: None, ..setup.conditions };
        Self { simulation: Simulation::new(Setup { conditions, ..setup }), properties: Value::Null }
    }

    fn with(properties: Value) -> Self {
        let mut site = Self::empty();
        site.deploy(properties).unwrap();
        site
    }

    /// Gives the attributes, or the reason for the first failure.
    fn deploy(&mut self, properties: Value) -> Result<Value, String> {
        let answer = self.send(&properties, Sibling::Succeeds)?;
        self.properties = properties;
        self.is_as_declared();
        Ok(answer)
    }

    /// Like `deploy`, where the network need not end up just as declared.
    fn send(&mut self, properties: &Value, sibling: Sibling) -> Result<Value, String> {
        self.first_answer(|simulation| simulation.deploy(STACK, alone(declared(properties)), sibling))
    }

    #[track_caller]
    fn refuses(&mut self, properties: Value, phrase: &str) {
        self.wait(10);
        assert_eq!(self.writes_in(|site| fails_saying(site.deploy(properties), phrase)), [""; 0]);
    }

    fn edited(&self, changes: Value) -> Value {
        let mut properties = self.properties.clone();
        properties.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        properties
    }

    fn id(&self, part: &str) -> String {
        self.parts()[part].id.clone()
    }

    fn drift(&self) -> Vec<String> {
        self.status().drift.into_iter().map(|drift| drift.difference.field).collect()
    }

    fn delete(&mut self) -> Result<(), String> {
        self.first_answer(|simulation| simulation.delete(STACK))?;
        assert_eq!(self.simulation.world().models.live(), []);
        Ok(())
    }

    fn first_answer(&mut self, start: impl FnOnce(&mut Simulation)) -> Result<Value, String> {
        let earlier = self.simulation.world().cloudformation.requests.len();
        start(&mut self.simulation);
        self.simulation.settle().unwrap();
        let (_, answer) = self.simulation.world().cloudformation.requests[earlier].answer.clone().unwrap();
        match answer["Status"].as_str() {
            Some("SUCCESS") => Ok(answer["Data"].clone()),
            _ => Err(answer["Reason"].as_str().unwrap().to_owned()),
        }
    }

    fn is_as_declared(&mut self) {
        assert_eq!(self.status().health, Health::Ready, "{:?}", self.status());
        self.simulation.judge_ready(&main_key(), &self.properties).unwrap();
    }

    fn status(&self) -> Status {
        self.simulation.record(&main_key()).status
    }

    fn vpc(&self) -> String {
        self.simulation.live_id(&main_key()).unwrap()
    }

    fn parts(&self) -> BTreeMap<String, LiveResource> {
        let vpc = self.vpc();
        network::parts(&self.simulation.world().models, &vpc)
    }

    fn instances(&self) -> Vec<String> {
        let group = self.parts()["NatGroup0"].id.replace("group/", "");
        self.model(|ec2| ec2.instances_of(&group))
    }

    fn model<T>(&self, act: impl FnOnce(&mut Ec2) -> T) -> T {
        self.simulation.meddle("model", |models, _| act(models.get()))
    }

    fn call(&self, call: &str) -> String {
        let vpc = self.vpc();
        self.simulation.meddle(call, |models, now| network::meddle(models, &vpc, now, call)).unwrap()
    }

    fn wait(&mut self, seconds: i64) {
        self.simulation.run_for(SignedDuration::from_secs(seconds)).unwrap();
    }

    /// Lets a routine check come round, and any repair finish.
    fn check(&mut self) {
        self.simulation.run_for(A_CHECK).unwrap();
        self.simulation.settle().unwrap();
    }

    /// The writes that took effect during some work.
    fn writes_in(&mut self, work: impl FnOnce(&mut Self)) -> Vec<String> {
        let earlier = self.simulation.world().calls.len();
        work(self);
        self.simulation.world().calls[earlier..]
            .iter()
            .filter(|call| call.wrote)
            .map(|call| call.name.clone())
            .collect()
    }
}

#[track_caller]
fn fails_saying<T: std::fmt::Debug>(outcome: Result<T, String>, phrase: &str) {
    assert!(
        outcome.as_ref().is_err_and(|reason| reason.contains(phrase)),
        "expected {phrase:?} in {outcome:?}"
    );
}

fn declared(properties: &Value) -> Declared {
    Declared {
        type_name: "Custom::Network",
        properties: properties.clone(),
        lineage: 0,
        is_retained: false,
        retains_replaced: false,
    }
}

fn fck_nat() -> Value {
    json!({"NatStrategy": "fck-nat", "AvailabilityZoneCount": 1})
}

#[test]
fn a_check_of_a_managed_network_makes_nine_calls_however_many_zones_it_has() {
    for zones in [1, 4] {
        let mut site = Site::with(json!({"AvailabilityZoneCount": zones, "NatPerZone": true}));
        let earlier = site.simulation.world().calls.len();
        assert_eq!(site.simulation.inspect(&main_key()).unwrap().drift, []);
        let calls = &site.simulation.world().calls[earlier..];
        assert_eq!(calls.iter().filter(|call| call.name.starts_with("Describe")).count(), 9);
    }
}

#[test]
fn a_local_zone_is_not_chosen_and_a_new_zone_moves_no_subnet() {
    let mut site = Site::empty();
    let before = site.deploy(json!({"NatStrategy": "none"})).unwrap();
    assert_eq!(before["AvailabilityZones"], "us-east-1b,us-east-1c");
    site.model(|ec2| ec2.open_zone("us-east-1a"));
    assert_eq!(site.writes_in(Site::check), [""; 0]);
    let after = site.deploy(json!({"NatStrategy": "none", "AvailabilityZoneCount": 3})).unwrap();
    assert_eq!(after["AvailabilityZones"], "us-east-1b,us-east-1c,us-east-1a");
    assert_eq!(after["PrivateSubnetId1"], before["PrivateSubnetId1"]);
}

#[test]
fn what_the_region_cannot_give_is_refused_before_any_write() {
    for (properties, phrase) in [
        (
            json!({"AvailabilityZoneCount": 5}),
            "there are not 5 zones to use; the zones available in us-east-1 are us-east-1b,",
        ),
        (json!({"AvailabilityZones": ["us-east-1-atl-1a"]}), "us-east-1-atl-1a is not an available zone"),
        (json!({"NatStrategy": "fck-nat", "FckNatInstanceType": "t9.nano"}), "has no instance type t9.nano"),
        (
            json!({"NatStrategy": "fck-nat", "FckNatImageId": "ami-20260701086"}),
            "is for x86_64, but t4g.nano runs arm64",
        ),
        (json!({"NatStrategy": "fck-nat", "FckNatImageId": "ami-0123"}), "has no image ami-0123"),
    ] {
        assert_eq!(Site::empty().writes_in(|site| fails_saying(site.deploy(properties), phrase)), [""; 0]);
    }
}

#[test]
fn moving_a_subnet_is_refused_as_a_replacement() {
    let mut site = Site::with(json!({"NatStrategy": "none"}));
    for (property, value, phrase) in [
        ("Cidr", json!("10.1.0.0/16"), "Cidr"),
        ("AvailabilityZones", json!(["us-east-1c", "us-east-1b"]), "AvailabilityZones"),
        ("PrivateSubnetCidrs", json!(["10.0.10.0/24", "10.0.64.0/18"]), "PrivateSubnet1.Cidr"),
    ] {
        let changed = json!({"NatStrategy": "none", property: value});
        assert_eq!(site.writes_in(|site| fails_saying(site.deploy(changed), phrase)), [""; 0]);
    }
}

#[test]
fn a_full_quota_is_named_and_nothing_is_left() {
    let mut site = Site::empty();
    site.model(|ec2| ec2.set_quota(1));
    fails_saying(site.deploy(json!({"NatPerZone": true})), "the quota \"EC2-VPC Elastic IPs\" is used up");
    assert_eq!(site.simulation.world().models.live(), []);
}

#[test]
fn a_failed_nat_gateway_is_reported_with_its_cause_and_cleaned_up() {
    let mut site = Site::with(json!({"NatStrategy": "none"}));
    site.model(|ec2| ec2.fail_next_nat_gateway("InsufficientFreeAddressesInSubnet"));
    let writes =
        site.writes_in(|site| fails_saying(site.deploy(json!({})), "(InsufficientFreeAddressesInSubnet)"));
    assert_eq!(writes, ["AllocateAddress", "CreateNatGateway", "DeleteNatGateway", "ReleaseAddress"]);
    site.is_as_declared();
    site.deploy(json!({})).unwrap();
}

#[test]
fn a_deleted_nat_gateway_and_its_blackhole_are_repaired_with_the_same_address() {
    let mut site = Site::with(json!({}));
    let address = site.parts()["NatGatewayAddress0"].id.clone();
    site.call("ec2:DeleteNatGateway NatGatewayId={NatGateway0}");
    site.wait(10);
    let drift = site.simulation.inspect(&main_key()).unwrap().drift;
    assert!(drift.iter().any(|drift| drift.difference.live.ends_with("(blackhole)")), "{drift:?}");
    site.model(|ec2| ec2.fail_next_nat_gateway("InternalError"));
    assert_eq!(
        site.writes_in(Site::check),
        ["CreateNatGateway", "DeleteNatGateway", "CreateNatGateway", "ReplaceRoute"]
    );
    site.is_as_declared();
    assert_eq!(site.parts()["NatGatewayAddress0"].id, address);
}

#[test]
fn every_part_but_the_vpc_comes_back() {
    let mut site = Site::with(json!({"AvailabilityZoneCount": 1}));
    site.simulation.command(&main_key(), Command::Pause).unwrap();
    site.call("ec2:DeleteNatGateway NatGatewayId={NatGateway0}");
    site.call("ec2:DeleteVpcEndpoints VpcEndpointId.1={S3Endpoint}");
    site.wait(100);
    site.call("ec2:ReleaseAddress AllocationId={NatGatewayAddress0}");
    site.call("ec2:DetachInternetGateway InternetGatewayId={InternetGateway} VpcId={Vpc}");
    site.call("ec2:DeleteInternetGateway InternetGatewayId={InternetGateway}");
    for tier in ["Public", "Private"] {
        site.call(&format!("ec2:DeleteSubnet SubnetId={{{tier}Subnet0}}"));
        site.call(&format!("ec2:DeleteRouteTable RouteTableId={{{tier}RouteTable}}"));
    }
    site.simulation.command(&main_key(), Command::Resume).unwrap();
    site.check();
    site.is_as_declared();
}

#[test]
fn parts_that_lose_their_tags_or_their_table_get_them_back() {
    let mut site = Site::with(json!({}));
    let before = site.parts();
    let association = site.model(|ec2| ec2.association_of(&before["PrivateSubnet1"].id)).unwrap();
    site.call(&format!(
        "ec2:ReplaceRouteTableAssociation AssociationId={association} RouteTableId={{PublicRouteTable}}"
    ));
    for part in before.values() {
        site.call(&format!(
            "ec2:DeleteTags ResourceId.1={} Tag.1.Key=trueup:incarnation Tag.2.Key=Name",
            part.id
        ));
    }
    site.check();
    assert_eq!(site.parts(), before);
}

#[test]
fn routes_that_others_added_stay_and_so_does_the_table_that_holds_them() {
    let mut site = Site::with(json!({"NatPerZone": true}));
    site.call("ec2:CreateRoute RouteTableId={ZoneRouteTable1} DestinationCidrBlock=10.9.0.0/16 VpcPeeringConnectionId=pcx-1");
    assert_eq!(site.writes_in(Site::check), [""; 0]);
    site.send(&json!({}), Sibling::Succeeds).unwrap();
    let parts = site.parts();
    assert_eq!(
        parts["ZoneRouteTable1"].shape,
        json!({"0.0.0.0/0": parts["NatGateway0"].tags["Name"], "10.9.0.0/16": "pcx"})
    );
    assert!(!parts.contains_key("NatGateway1"));
}

#[test]
fn without_a_nat_only_a_default_route_to_the_internet_gateway_is_taken_out() {
    let mut site = Site::with(json!({"NatStrategy": "none"}));
    let route = "ec2:CreateRoute RouteTableId={PrivateRouteTable} DestinationCidrBlock=0.0.0.0/0";
    site.call(&format!("{route} GatewayId={{InternetGateway}}"));
    assert_eq!(site.writes_in(Site::check), ["DeleteRoute"]);
    site.call(&format!("{route} TransitGatewayId=tgw-1"));
    assert_eq!(site.writes_in(Site::check), [""; 0]);
}

#[test]
fn private_subnets_have_a_way_out_throughout_a_switch() {
    let mut site = Site::with(json!({"NatPerZone": true}));
    for properties in
        [json!({"NatStrategy": "fck-nat"}), json!({"NatStrategy": "fck-nat", "NatPerZone": true}), json!({})]
    {
        site.simulation.deploy(STACK, alone(declared(&properties)), Sibling::Succeeds);
        while site.simulation.world().cloudformation.is_busy(STACK) {
            site.wait(1);
            let parts = site.parts();
            for subnet in [&parts["PrivateSubnet0"], &parts["PrivateSubnet1"]] {
                let table = parts.values().find(|table| subnet.shape["table"] == table.tags["Name"]).unwrap();
                assert!(
                    table.shape["0.0.0.0/0"].as_str().is_some_and(|target| target != "blackhole"),
                    "{table:?}"
                );
            }
        }
        site.properties = properties;
        site.is_as_declared();
    }
    site.delete().unwrap();
}

#[test]
fn a_zone_that_others_use_is_not_taken_away() {
    let mut site = Site::with(json!({"NatStrategy": "none"}));
    let interface = site.call("ec2:CreateNetworkInterface SubnetId={PrivateSubnet1} Description=database");
    site.wait(10);
    let smaller = json!({"NatStrategy": "none", "AvailabilityZoneCount": 1});
    let refuse = |site: &mut Site| {
        fails_saying(site.deploy(smaller.clone()), &format!("still holds {interface} (database)"))
    };
    assert_eq!(site.writes_in(refuse), [""; 0]);
    site.call(&format!("ec2:DeleteNetworkInterface NetworkInterfaceId={interface}"));
    site.wait(10);
    site.deploy(smaller).unwrap();
}

#[test]
fn a_delete_names_a_foreign_blocker_first_and_clears_what_emr_left() {
    let mut site = Site::with(json!({}));
    let vpc = site.vpc();
    site.model(|ec2| ec2.leave_emr_things(&vpc, &[])).unwrap();
    let interface = site.call("ec2:CreateNetworkInterface SubnetId={PrivateSubnet1} Description=database");
    site.wait(10);
    let refuse =
        |site: &mut Site| fails_saying(site.delete(), &format!("still holds {interface} (database), which"));
    assert_eq!(site.writes_in(refuse), [""; 0]);

    site.call(&format!("ec2:DeleteNetworkInterface NetworkInterfaceId={interface}"));
    site.delete().unwrap();
}

#[test]
fn an_address_still_in_use_is_released_once_it_is_free() {
    let mut site = Site::with(json!({"AvailabilityZoneCount": 1}));
    let address = site.parts()["NatGatewayAddress0"].id.clone();
    site.simulation.command(&main_key(), Command::Pause).unwrap();
    site.call("ec2:DeleteNatGateway NatGatewayId={NatGateway0}");
    site.wait(100);
    // A gateway elsewhere, which no read of this network shows, holds the address as it is deleted.
    let vpc = site.call("ec2:CreateVpc CidrBlock=10.1.0.0/16");
    let gateway = site.call("ec2:CreateInternetGateway");
    site.call(&format!("ec2:AttachInternetGateway InternetGatewayId={gateway} VpcId={vpc}"));
    let subnet =
        site.call(&format!("ec2:CreateSubnet VpcId={vpc} CidrBlock=10.1.0.0/24 AvailabilityZone=us-east-1b"));
    let nat = site.call(&format!("ec2:CreateNatGateway SubnetId={subnet} AllocationId={address}"));
    site.call(&format!("ec2:DeleteNatGateway NatGatewayId={nat}"));

    site.first_answer(|simulation| simulation.delete(STACK)).unwrap();
    let world = site.simulation.world();
    let releases: Vec<_> =
        world.calls.iter().filter(|call| call.name == "ReleaseAddress").map(|call| call.wrote).collect();
    assert!(matches!(releases[..], [false, .., true]), "{releases:?}");
}
