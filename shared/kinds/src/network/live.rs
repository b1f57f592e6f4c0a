//! A network as AWS reports it.

use std::fmt;

use ipnet::Ipv4Net;
use serde_json::Value;
use trueup_contract::Tags;

use super::Class;
use super::part::GROUP_TAG;

pub const ANYWHERE: &str = "0.0.0.0/0";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Observed {
    pub region: String,
    /// The VPC whose contents were read.
    pub vpc_id: Option<String>,
    pub dns: Option<Dns>,
    /// What is in that VPC, whoever made it, and what has this incarnation's tags or ids.
    pub things: Vec<Thing>,
    /// Whether the VPC's interfaces and security groups are among them.
    pub has_occupants: bool,
    /// The region's zones, if [`super::Scope::zones`] asked for them.
    pub zones: Vec<Zone>,
    /// What the instance type can run, if [`super::Scope::image`] asked. Empty if there is no such type.
    pub architectures: Option<Vec<String>>,
    pub images: Vec<Image>,
}

impl Observed {
    pub fn find(&self, class: Class, id: &str) -> Option<&Thing> {
        self.things.iter().find(|thing| thing.id == id && thing.class() == class)
    }

    pub(super) fn standing(&self) -> impl Iterator<Item = &Thing> {
        self.things.iter().filter(|thing| thing.state != State::Gone)
    }

    pub(super) fn subnets(&self) -> impl Iterator<Item = (&Thing, &Subnet)> {
        self.things.iter().filter_map(|thing| match &thing.detail {
            Detail::Subnet(subnet) => Some((thing, subnet)),
            _ => None,
        })
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = (&Thing, &RouteTable)> {
        self.things.iter().filter_map(|thing| match &thing.detail {
            Detail::RouteTable(table) => Some((thing, table)),
            _ => None,
        })
    }

    pub(super) fn interfaces(&self) -> impl Iterator<Item = (&Thing, &Interface)> {
        self.things.iter().filter_map(|thing| match &thing.detail {
            Detail::Interface(interface) => Some((thing, interface)),
            _ => None,
        })
    }

    /// The table that a subnet has been given, and the id of that association.
    pub(super) fn table_of(&self, subnet: &str) -> Option<(&Thing, &RouteTable, &str)> {
        self.tables().find_map(|(thing, table)| {
            let association = table.associations.iter().find(|association| association.subnet == subnet)?;
            Some((thing, table, association.id.as_str()))
        })
    }

    /// The gateway endpoints for S3, each with the route tables that it serves.
    pub(super) fn s3_endpoints(&self) -> impl Iterator<Item = (&Thing, &[String])> {
        self.standing().filter_map(|thing| match &thing.detail {
            Detail::Endpoint { is_s3_gateway: true, tables, .. } => Some((thing, tables.as_slice())),
            _ => None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dns {
    pub support: bool,
    pub hostnames: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    pub name: String,
    /// Neither a Local nor a Wavelength Zone.
    pub is_ordinary: bool,
    pub is_available: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub id: String,
    pub architecture: String,
    pub root_device: String,
    /// ISO 8601, so that it sorts.
    pub created: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thing {
    /// The name, for a role, an instance profile or a group.
    pub id: String,
    pub tags: Tags,
    pub state: State,
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Starting,
    Up,
    Failed(String),
    Leaving,
    /// Deleted, but still listed.
    Gone,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detail {
    Vpc {
        range: String,
    },
    InternetGateway {
        vpc: Option<String>,
    },
    RouteTable(RouteTable),
    Subnet(Subnet),
    Endpoint {
        service: String,
        is_s3_gateway: bool,
        tables: Vec<String>,
        subnets: Vec<String>,
    },
    Address {
        ip: String,
        interface: Option<String>,
    },
    NatGateway {
        subnet: String,
        address: Option<String>,
        /// The public addresses that others have given it.
        further_ips: Vec<String>,
        interface: Option<String>,
    },
    SecurityGroup {
        name: String,
        rules: Vec<Rule>,
    },
    Interface(Interface),
    Role(Role),
    InstanceProfile {
        roles: Vec<String>,
    },
    /// Each version's number and description.
    LaunchTemplate {
        name: String,
        versions: Vec<(i64, String)>,
    },
    Group(Group),
    Instance(Instance),
    Other {
        what: &'static str,
    },
}

impl Thing {
    pub fn class(&self) -> Class {
        match self.detail {
            Detail::Vpc { .. } => Class::Vpc,
            Detail::InternetGateway { .. } => Class::InternetGateway,
            Detail::RouteTable(_) => Class::RouteTable,
            Detail::Subnet(_) => Class::Subnet,
            Detail::Endpoint { .. } => Class::Endpoint,
            Detail::Address { .. } => Class::Address,
            Detail::NatGateway { .. } => Class::NatGateway,
            Detail::SecurityGroup { .. } => Class::SecurityGroup,
            Detail::Interface(_) => Class::Interface,
            Detail::Role(_) => Class::Role,
            Detail::InstanceProfile { .. } => Class::InstanceProfile,
            Detail::LaunchTemplate { .. } => Class::LaunchTemplate,
            Detail::Group(_) => Class::Group,
            Detail::Instance(_) => Class::Instance,
            Detail::Other { .. } => Class::Other,
        }
    }

    pub(super) fn is_staying(&self) -> bool {
        matches!(self.state, State::Starting | State::Up)
    }
}

/// Its id, and whatever helps a person to tell whose it is.
impl fmt::Display for Thing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hint = match &self.detail {
            Detail::Interface(Interface { instance: Some(instance), .. }) => Some(instance.as_str()),
            Detail::Interface(interface) if !interface.description.is_empty() => {
                Some(&*interface.description)
            }
            Detail::SecurityGroup { name, .. } => Some(name.as_str()),
            Detail::Other { what } => Some(*what),
            _ => self.tags.get("Name").map(String::as_str),
        };
        f.write_str(&self.id)?;
        hint.map_or(Ok(()), |hint| write!(f, " ({hint})"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subnet {
    /// Absent if it has only IPv6 addresses.
    pub range: Option<Ipv4Net>,
    pub zone: String,
    pub maps_public_addresses: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RouteTable {
    pub is_main: bool,
    pub routes: Vec<Route>,
    pub associations: Vec<Association>,
}

impl RouteTable {
    /// One that is propagated cannot be changed, and gives way to one that is created.
    pub(super) fn default_route(&self) -> Option<&Route> {
        self.routes.iter().find(|route| route.destination == ANYWHERE && !route.is_propagated)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub destination: String,
    pub target: String,
    pub is_blackhole: bool,
    pub is_propagated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Association {
    pub id: String,
    /// Or a gateway, whose incoming traffic the table routes.
    pub subnet: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub is_egress: bool,
    /// `-1` for all.
    pub protocol: String,
    pub ports: Option<(i32, i32)>,
    /// An IPv4 or IPv6 range, or the id of a security group or a prefix list.
    pub peer: String,
}

impl Rule {
    pub(super) fn all_traffic(is_egress: bool, peer: impl fmt::Display) -> Self {
        Self { is_egress, protocol: "-1".to_owned(), ports: None, peer: peer.to_string() }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.protocol == "-1" { "all traffic" } else { &self.protocol })?;
        if let Some((from, to)) = self.ports {
            write!(f, " {from}-{to}")?;
        }
        write!(f, " {} {}", if self.is_egress { "to" } else { "from" }, self.peer)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub subnet: String,
    pub description: String,
    pub security_groups: Vec<String>,
    pub checks_source: bool,
    pub instance: Option<String>,
    /// Whether an AWS service made it, and will remove it in its own time.
    pub is_service_managed: bool,
}

impl Interface {
    /// Reads can still show such an interface when its gateway has gone.
    pub(super) fn is_of_nat_gateway(&self) -> bool {
        self.is_service_managed && self.description.starts_with("Interface for NAT Gateway ")
    }

    /// The id of the VPC endpoint that it belongs to. EC2 says so only in the description, which
    /// outlasts the endpoint.
    pub(super) fn endpoint(&self) -> Option<&str> {
        self.description.strip_prefix("VPC Endpoint Interface ").filter(|_| self.is_service_managed)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Role {
    pub arn: String,
    /// The inline policy that trueup writes.
    pub policy: Option<Value>,
    /// The names of all inline policies, if [`super::Scope::doomed_roles`] asked for them.
    pub inline_policies: Vec<String>,
    pub attached_policies: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Minimum, desired and maximum.
    pub size: [i32; 3],
    pub subnets: String,
    pub template: String,
    pub version: String,
    /// Why the latest launch failed. Read only while the group has no instance.
    pub launch_failure: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub instance_type: String,
    pub image: String,
    pub primary_interface: Option<String>,
}

/// The instances of a group that are not on their way out.
pub fn instances<'a>(
    observed: &'a Observed,
    group: &'a str,
) -> impl Iterator<Item = (&'a Thing, &'a Instance)> {
    observed.things.iter().filter_map(move |thing| match &thing.detail {
        Detail::Instance(instance) if thing.is_staying() && thing.tags.get(GROUP_TAG)? == group => {
            Some((thing, instance))
        }
        _ => None,
    })
}
