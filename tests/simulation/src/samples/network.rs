use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use trueup_contract::tags;
use trueup_models::ec2::{Ec2, Refusal};
use trueup_models::{Conditions, LiveResource, Service};

use super::{Declarations, Edit, Outcome, Sample};
use crate::models::{Models, Mounted};

/// The two NATs have no part in common, so each is a sample of its own.
#[derive(PartialEq, Eq)]
pub enum Network {
    Managed,
    FckNat,
}

/// A network's live parts, by the names in their tags.
pub fn parts(models: &Models, vpc: &str) -> BTreeMap<String, LiveResource> {
    let live = models.live();
    let incarnation =
        live.iter().find(|one| one.id == vpc).and_then(|vpc| vpc.tags.get(tags::INCARNATION).cloned());
    let ours = live
        .into_iter()
        .filter(|one| incarnation.is_some() && one.tags.get(tags::INCARNATION) == incarnation.as_ref());
    ours.filter_map(|one| Some((one.tags.get("trueup:part")?.clone(), one))).collect()
}

/// Makes a call as somebody else. A part's name in braces stands for its id.
pub fn meddle(models: &mut Models, vpc: &str, now: Timestamp, call: &str) -> Result<String, Refusal> {
    models.get::<Ec2>().advance(now);
    let fill = |call: String, (name, part): (String, LiveResource)| {
        call.replace(&format!("{{{name}}}"), part.id.rsplit('/').next().unwrap_or_default())
    };
    let call = parts(models, vpc).into_iter().fold(call.to_owned(), fill);
    models.get::<Ec2>().call(&call)
}

/// An edit that is a series of calls, any of which a storm may have made impossible.
macro_rules! calls {
    ($name:literal, $outcome:ident, $($call:expr),+) => {
        Edit {
            name: $name,
            apply: |models, vpc, now| { $(meddle(models, vpc, now, &$call).ok();)+ },
            outcome: Outcome::$outcome,
        }
    };
}

fn default_route(action: &str, table: &str, target: &str) -> String {
    format!("ec2:{action} RouteTableId={{{table}}} DestinationCidrBlock=0.0.0.0/0 {target}")
}

fn ingress(action: &str, range: &str) -> String {
    let rule = format!("IpPermissions.1.IpProtocol=-1 IpPermissions.1.IpRanges.1.CidrIp={range}");
    format!("ec2:{action}SecurityGroupIngress GroupId={{NatSecurityGroup}} {rule}")
}

fn managed_edits() -> Vec<Edit> {
    vec![
        calls!("deleted NAT gateway", Repaired, "ec2:DeleteNatGateway NatGatewayId={NatGateway0}"),
        calls!("deleted subnet", Repaired, "ec2:DeleteSubnet SubnetId={PrivateSubnet0}"),
        calls!(
            "routes and settings",
            Repaired,
            default_route("DeleteRoute", "PublicRouteTable", ""),
            default_route("ReplaceRoute", "PrivateRouteTable", "GatewayId={InternetGateway}"),
            "ec2:ModifyVpcAttribute VpcId={Vpc} EnableDnsHostnames.Value=false",
            "ec2:ModifySubnetAttribute SubnetId={PublicSubnet0} MapPublicIpOnLaunch.Value=false",
            "ec2:ModifyVpcEndpoint VpcEndpointId={S3Endpoint} RemoveRouteTableId.1={PrivateRouteTable}",
            "ec2:CreateTags ResourceId.1={Vpc} Tag.1.Key=team Tag.1.Value=other"
        ),
        Edit {
            name: "deleted VPC",
            apply: |models, vpc, now| {
                models.get::<Ec2>().advance(now);
                models.get::<Ec2>().raze(vpc);
            },
            outcome: Outcome::Destroyed,
        },
        calls!("deleted endpoint", Passing, "ec2:DeleteVpcEndpoints VpcEndpointId.1={S3Endpoint}"),
        Edit {
            name: "EMR's leftovers",
            apply: |models, vpc, now| {
                models.get::<Ec2>().advance(now);
                let subnets =
                    parts(models, vpc).into_iter().filter(|(name, _)| name.starts_with("PrivateSubnet"));
                let subnets: Vec<_> = subnets.map(|(_, subnet)| subnet.id).collect();
                let subnets: Vec<_> = subnets.iter().map(String::as_str).collect();
                models.get::<Ec2>().leave_emr_things(vpc, &subnets).ok();
            },
            outcome: Outcome::Passing,
        },
        Edit {
            name: "fail the next NAT gateway",
            apply: |models, _, _| models.get::<Ec2>().fail_next_nat_gateway("InternalError"),
            outcome: Outcome::AnyTroubled,
        },
    ]
}

fn fck_nat_edits() -> Vec<Edit> {
    vec![
        calls!(
            "size, rules and rights",
            Repaired,
            "autoscaling:UpdateAutoScalingGroup AutoScalingGroupName={NatGroup0} MinSize=0 DesiredCapacity=0",
            ingress("Revoke", "10.0.0.0/16"),
            ingress("Authorize", "0.0.0.0/0"),
            "ec2:ModifyNetworkInterfaceAttribute NetworkInterfaceId={NatInterface0} SourceDestCheck.Value=true",
            "iam:DeleteRolePolicy RoleName={NatRole0} PolicyName=fck-nat"
        ),
        calls!(
            "deleted group",
            Repaired,
            "autoscaling:DeleteAutoScalingGroup AutoScalingGroupName={NatGroup0} ForceDelete=true"
        ),
        calls!("deleted template", Passing, "ec2:DeleteLaunchTemplate LaunchTemplateId={NatLaunchTemplate0}"),
        calls!(
            "further policies",
            Passing,
            "iam:PutRolePolicy RoleName={NatRole0} PolicyName=logs PolicyDocument=rights",
            "iam:AttachRolePolicy RoleName={NatRole0} PolicyArn=arn:aws:iam::aws:policy/Ssm"
        ),
        Edit {
            name: "no capacity",
            apply: |models, _, _| models.get::<Ec2>().fail_launches(Some("There is no capacity")),
            outcome: Outcome::Passing,
        },
    ]
}

impl Sample for Network {
    fn name(&self) -> &'static str {
        if *self == Self::Managed { "network" } else { "fck-nat" }
    }

    fn type_name(&self) -> &'static str {
        "Custom::Network"
    }

    fn models(&self, conditions: Conditions) -> Vec<Mounted> {
        let mut ec2 = Ec2::new(conditions);
        ec2.set_quota(100);
        vec![(&["ec2", "iam", "autoscaling"], Box::new(ec2))]
    }

    fn prepare(&self, models: &mut Models, _slot: usize, now: Timestamp) -> Declarations {
        for stranger in
            ["ec2:CreateVpc CidrBlock=10.0.0.0/16", "ec2:CreateInternetGateway", "ec2:AllocateAddress"]
        {
            meddle(models, "", now, stranger).expect("the account has room");
        }
        let strategy = if *self == Self::Managed { "managed" } else { "fck-nat" };
        let base = json!({"Name": "net", "AvailabilityZoneCount": 1, "NatStrategy": strategy, "Tags": {"team": "data"}});
        let with = |changes: Value| {
            let mut changed = base.clone();
            changed
                .as_object_mut()
                .into_iter()
                .zip(changes.as_object())
                .for_each(|(all, some)| all.extend(some.clone()));
            changed
        };
        let (updates, replacements) = match self {
            Self::Managed => (
                vec![
                    ("zones", with(json!({"AvailabilityZoneCount": 2, "NatPerZone": true}))),
                    (
                        "to none",
                        with(
                            json!({"NatStrategy": "none", "EnableDnsHostnames": false, "Tags": {"cost": "42"}}),
                        ),
                    ),
                ],
                vec![("range", with(json!({"Cidr": "10.0.16.0/20"})))],
            ),
            Self::FckNat => (
                vec![
                    ("type", with(json!({"FckNatInstanceType": "t3.nano"}))),
                    ("to managed", with(json!({"NatStrategy": "managed"}))),
                ],
                Vec::new(),
            ),
        };
        Declarations { base, updates, replacements }
    }

    fn reference(&self, live: &LiveResource) -> Option<String> {
        (live.what == "vpc").then(|| live.id.clone())
    }

    fn is_essential(&self, part: &LiveResource) -> bool {
        part.tags.get("trueup:part").is_some_and(|name| name.ends_with("Subnet0"))
    }

    fn edits(&self) -> Vec<Edit> {
        if *self == Self::Managed { managed_edits() } else { fck_nat_edits() }
    }

    fn verify(&self, models: &mut Models, properties: &Value, vpc: &str) -> Result<(), String> {
        let parts = parts(models, vpc);
        let shape = |part: &str| parts.get(part).map(|part| part.shape.clone()).unwrap_or_default();
        let name = |part: &str| json!(parts.get(part).and_then(|part| part.tags.get("Name")));
        let table_of = |subnet: &str| {
            parts.values().find(|table| json!(table.tags.get("Name")) == shape(subnet)["table"])
        };
        let way_out =
            |subnet: &str| table_of(subnet).map(|table| table.shape["0.0.0.0/0"].clone()).unwrap_or_default();

        let zones = properties["AvailabilityZoneCount"].as_u64().unwrap_or(2);
        let nats = if properties["NatPerZone"] == true { zones } else { 1 };
        let (target, nat_parts) = match properties["NatStrategy"].as_str() {
            Some("none") => ("", 0),
            Some("fck-nat") => ("NatInterface", 1 + 6 * nats),
            _ => ("NatGateway", 2 * nats),
        };
        let incarnation = parts.get("Vpc").and_then(|vpc| vpc.tags.get(tags::INCARNATION));
        let tagged =
            models.live().into_iter().filter(|one| one.tags.get(tags::INCARNATION) == incarnation).count();
        // An adoption leaves alone the tables that it does not declare.
        let counts =
            |table: &&Value| properties["Adopt"].is_null() || parts.keys().any(|part| name(part) == **table);
        let served = shape("S3Endpoint").as_array().map(|tables| tables.iter().filter(counts).count());
        let mut claims = vec![
            ("the number of parts", json!(tagged), json!(4 + nats + 2 * zones + nat_parts)),
            (
                "the range",
                shape("Vpc")["range"].clone(),
                json!(properties["Cidr"].as_str().unwrap_or("10.0.0.0/16")),
            ),
            ("DNS", shape("Vpc")["dns"].clone(), json!([true, properties["EnableDnsHostnames"] != false])),
            ("the endpoint's tables", json!(served), json!(1 + nats)),
        ];
        for zone in 0..zones {
            let (public, private, nat) =
                (format!("PublicSubnet{zone}"), format!("PrivateSubnet{zone}"), zone.min(nats - 1));
            claims.extend([
                ("the public route", way_out(&public), name("InternetGateway")),
                ("the private route", way_out(&private), name(&format!("{target}{nat}"))),
                (
                    "public addresses",
                    json!([shape(&public)["public"], shape(&private)["public"]]),
                    json!([true, false]),
                ),
            ]);
            if target == "NatInterface" {
                let instance = &shape(&format!("NatGroup{nat}"))["instances"][0];
                let declared = properties["FckNatInstanceType"].as_str().unwrap_or("t4g.nano");
                claims.extend([
                    (
                        "the instance",
                        json!([instance["type"], instance["imdsv2"], instance["encrypted"]]),
                        json!([declared, true, true]),
                    ),
                    (
                        "its address",
                        shape(&format!("NatInstanceAddress{nat}"))["associated"].clone(),
                        json!(true),
                    ),
                    ("forwarding", shape(&format!("NatInterface{nat}"))["forwards"].clone(), json!(true)),
                    (
                        "the ingress rule",
                        shape("NatSecurityGroup")[0][3].clone(),
                        shape("Vpc")["range"].clone(),
                    ),
                ]);
            }
        }
        match claims.into_iter().find(|(_, live, expected)| live != expected) {
            Some((what, live, expected)) => Err(format!("{what} is {live}, not {expected}")),
            None => Ok(()),
        }
    }

    fn symptom(&self, edit: &str) -> Option<&'static str> {
        (edit == "fail the next NAT gateway").then_some("InternalError")
    }

    fn calm(&self, models: &mut Models, _: Timestamp) {
        models.get::<Ec2>().fail_launches(None);
    }
}
