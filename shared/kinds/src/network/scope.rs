//! What must be read for a plan. A routine check reads little; the rest is read when it matters.

use trueup_contract::{Quota, Subject};

use super::live::{Detail, Thing};
use super::part::Purpose;
use super::spec::NatStrategy;
use super::{Class, GROUP_TAG, Memory, Part, Spec};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// Absent if the VPC must be searched for by tag.
    pub vpc_id: Option<String>,
    /// The remembered things, which are read by id should they have lost their tags.
    pub known: Vec<(Class, String)>,
    /// Whether the VPC's parts are still to be told by their shape.
    pub adopting: bool,
    pub zones: bool,
    pub image: Option<ImageQuery>,
    /// The names of the fck-nats whose parts may exist.
    pub nat_names: Vec<String>,
    /// Those of them whose roles are to go. Their inline policies are listed, since none may be left by then.
    pub doomed_roles: Vec<String>,
    /// Whether to read the VPC's interfaces and security groups.
    pub occupants: bool,
    /// Whether to read all else that could stop the VPC's deletion.
    pub blockers: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageQuery {
    pub instance_type: String,
    pub ids: Vec<String>,
    /// Whether to search among the published images too.
    pub search: bool,
}

impl Scope {
    pub fn of_plan(subject: &Subject<'_>, spec: &Spec, memory: &Memory) -> Self {
        let mut scope = Self::of_parts(subject, memory);
        let count = spec.zone_count();
        scope.adopting = subject.adopted.is_some() && memory.id(Purpose::Vpc).is_none();
        scope.zones = memory.zones.len() < count || !memory.zones.starts_with(&spec.availability_zones);
        if spec.nat_strategy == NatStrategy::FckNat {
            scope.nat_names.clone_from(&memory.nat_names);
            scope.image = memory.machine.as_ref().is_none_or(|machine| !machine.suits(spec)).then(|| {
                let ids = match &spec.fck_nat_image_id {
                    Some(declared) => vec![declared.clone()],
                    None => memory.pinned_images.values().cloned().collect(),
                };
                let search = spec.fck_nat_image_id.is_none();
                ImageQuery { instance_type: spec.fck_nat_instance_type.clone(), ids, search }
            });
        }
        let has_nat = |part: &Part| part.zone.is_some_and(|zone| zone < spec.nat_count());
        let staying = if spec.nat_strategy == NatStrategy::FckNat { spec.nat_count() } else { 0 };
        scope.doomed_roles = scope.nat_names.iter().skip(staying).cloned().collect();
        let wanted_again = memory.let_go.iter().filter(|(part, _)| has_nat(part));
        scope.known.extend(wanted_again.map(|(part, id)| (part.class(), id.clone())));
        scope.occupants = scope.adopting
            || !scope.nat_names.is_empty()
            || memory.zones.len() > count
            || memory.has_twin_subnet;
        scope
    }

    pub fn of_removal(subject: &Subject<'_>, memory: &Memory) -> Self {
        Self {
            nat_names: memory.nat_names.clone(),
            doomed_roles: memory.nat_names.clone(),
            occupants: true,
            blockers: true,
            ..Self::of_parts(subject, memory)
        }
    }

    pub fn of_import(vpc_id: &str) -> Self {
        Self { vpc_id: Some(vpc_id.to_owned()), adopting: true, occupants: true, ..Self::default() }
    }

    fn of_parts(subject: &Subject<'_>, memory: &Memory) -> Self {
        let had_fck_nat = subject.search_since.is_some() || memory.parts.keys().any(|part| part.is_fck_nat());
        Self {
            vpc_id: memory.id(Purpose::Vpc).or(subject.adopted).map(str::to_owned),
            known: memory.parts.iter().map(|(part, known)| (part.class(), known.id.clone())).collect(),
            nat_names: if had_fck_nat { memory.nat_names.clone() } else { Vec::new() },
            ..Self::default()
        }
    }

    /// Takes in what the VPC's contents say about parts outside it, for an adoption.
    pub fn follow(&mut self, things: &[Thing]) {
        for thing in things {
            match &thing.detail {
                Detail::Interface(_) => self.nat_names.extend(thing.tags.get(GROUP_TAG).cloned()),
                Detail::NatGateway { address: Some(id), .. } => self.known.push((Class::Address, id.clone())),
                _ => {}
            }
        }
        self.nat_names.sort();
        self.nat_names.dedup();
    }
}

/// EC2 rations each of its actions separately.
pub fn check_cost(spec: &Spec) -> Vec<Quota> {
    let ec2 = |name| Quota { name, refill_millis: 50 };
    let mut cost = Vec::from(
        [
            "ec2:DescribeVpcs",
            "ec2:DescribeVpcAttribute",
            "ec2:DescribeVpcAttribute",
            "ec2:DescribeInternetGateways",
            "ec2:DescribeRouteTables",
            "ec2:DescribeSubnets",
            "ec2:DescribeVpcEndpoints",
            "ec2:DescribeAddresses",
            "ec2:DescribeNatGateways",
        ]
        .map(ec2),
    );
    if spec.nat_strategy == NatStrategy::FckNat {
        let once = [
            "ec2:DescribeSecurityGroups",
            "ec2:DescribeNetworkInterfaces",
            "ec2:DescribeInstances",
            "ec2:DescribeLaunchTemplates",
        ];
        cost.extend(once.map(ec2));
        cost.push(Quota { name: "autoscaling:DescribeAutoScalingGroups", refill_millis: 100 });
        for _ in 0..spec.nat_count() {
            cost.push(ec2("ec2:DescribeLaunchTemplateVersions"));
            cost.extend([Quota { name: "iam", refill_millis: 100 }; 4]);
        }
    }
    cost
}
