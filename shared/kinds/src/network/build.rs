//! Creates the wanted parts that are missing and corrects the others, as far as their needs allow.

use std::collections::BTreeSet;

use ipnet::Ipv4Net;
use jiff::{SignedDuration, Timestamp};
use trueup_contract::{Cause, Change, Difference, Impact, Occasion, Subject, Tags};

use super::action::{change, differ};
use super::dependents::Sight;
use super::inventory::{Inventory, Presence};
use super::layout::Layout;
use super::live::{Detail, Observed, State, Subnet, Thing};
use super::memory::Failure;
use super::part::Purpose;
use super::ranges::{self, Tier};
use super::{Action, Class, Edit, GROUP_TAG, Memory, Part, Recipe, Spec};

/// How long a part that failed is left alone before another is tried.
const FAILURE_PAUSE: SignedDuration = SignedDuration::from_mins(2);

pub struct Builder<'a> {
    pub subject: &'a Subject<'a>,
    pub occasion: Occasion,
    pub spec: &'a Spec,
    pub previous: Option<&'a Spec>,
    pub layout: &'a Layout,
    pub observed: &'a Observed,
    pub inventory: &'a Inventory<'a>,
    pub memory: &'a mut Memory,
    pub findings: Findings,
}

#[derive(Default)]
pub struct Findings {
    pub changes: Vec<Change<Action>>,
    /// Changes that nothing waits for, such as those of tags.
    pub asides: Vec<Change<Action>>,
    /// What is under way.
    pub waits: Vec<String>,
    /// What was asked for and did not come about.
    pub trouble: Option<String>,
    pub retry_at: Option<Timestamp>,
    /// The parts that exist and are fully set up.
    pub whole: BTreeSet<Part>,
}

impl<'a> Builder<'a> {
    pub fn run(mut self) -> Findings {
        let (now, layout) = (self.subject.now, self.layout);
        self.memory.failures.retain(|part, failure| layout.wants(*part) && now < failure.retry_at);
        for &part in &layout.parts {
            let (changes, waits) = (self.findings.changes.len(), self.findings.waits.len());
            match self.inventory.parts.get(&part) {
                Some(Presence::Seen(thing)) => self.tend(part, thing),
                Some(Presence::Unseen) => self.await_creation(part, "is not visible yet"),
                Some(Presence::Leaving(_)) => self.await_creation(part, "is being deleted"),
                None => self.create(part),
            }
            // What is disruptive may have to wait for a deploy, so nothing waits for it in turn.
            let is_complete =
                self.findings.changes.iter().skip(changes).all(|c| c.impact != Impact::Harmless);
            if is_complete && self.findings.waits.len() == waits && self.id(part).is_some() {
                self.findings.whole.insert(part);
            }
        }
        self.memory.built |= self.findings.whole.len() == layout.parts.len();
        self.clear_surplus();
        self.findings.changes.append(&mut self.findings.asides);
        self.findings
    }

    pub fn sight(&self) -> Sight<'_> {
        Sight { subject: self.subject, memory: self.memory, observed: self.observed }
    }

    /// The id of a part that is up, so that others can refer to it.
    pub fn id(&self, part: impl Into<Part>) -> Option<String> {
        self.inventory.seen(part).filter(|thing| thing.state == State::Up).map(|thing| thing.id.clone())
    }

    pub fn whole_id(&self, part: impl Into<Part>) -> Option<String> {
        Some(part.into()).filter(|part| self.findings.whole.contains(part)).and_then(|part| self.id(part))
    }

    pub fn has_what_it_needs(&self, part: Part) -> bool {
        let is_unmet = |other: &Part| {
            (part.needs(*other) && self.id(*other).is_none())
                || (part.needs_whole(*other) && !self.findings.whole.contains(other))
        };
        !self.layout.parts.iter().any(is_unmet)
    }

    /// Notes a harmless correction, which is made later if there is no `edit` for it yet.
    pub fn correct(&mut self, difference: Difference, id: &str, edit: Option<Edit>) {
        self.findings.changes.push(change(difference, Impact::Harmless, id, edit));
    }

    /// Like `correct`, for a setting that no other part needs.
    pub fn correct_aside(&mut self, difference: Difference, id: &str, edit: Edit) {
        self.findings.asides.push(change(difference, Impact::Harmless, id, Some(edit)));
    }

    pub fn retag(&mut self, field: &str, thing: &Thing, wanted: &Tags) {
        let mut removable = self.subject.former_tag_keys.to_vec();
        // No instance may take an address that has gone to a NAT gateway.
        removable.extend((thing.class() == Class::Address).then(|| GROUP_TAG.to_owned()));
        // The property `Name` edits a tag too.
        let edited = [self.subject.edited_tag_keys, &["Name".to_owned()]].concat();
        let subject = Subject { former_tag_keys: &removable, edited_tag_keys: &edited, ..*self.subject };
        let changes = subject.tag_changes_towards(&thing.tags, wanted);
        let action = |edit| Action::Tag { class: thing.class(), id: thing.id.clone(), edit };
        self.findings.asides.extend(changes.into_changes(&format!("{field}.Tags"), action));
    }

    /// It leaves out the part's name, or an edit of `Name` would seem to call for a part that is missing.
    fn absence(&self, part: Part) -> Difference {
        let place = self.layout.zone_of(part).map(|zone| format!("in {zone}"));
        Difference::new(part, "absent", place.as_deref().unwrap_or("present"))
    }

    fn await_creation(&mut self, part: Part, state: &str) {
        self.findings.waits.push(format!("{part} {state}"));
        self.findings.changes.push(self.absence(part).later(Impact::Harmless));
    }

    fn create(&mut self, part: Part) {
        let absence = self.absence(part);
        let change = if let Some(failure) = self.memory.failures.get(&part) {
            self.findings.trouble = Some(failure.cause.clone());
            self.findings.retry_at = Some(failure.retry_at);
            absence.later(Impact::Harmless)
        } else if let Some(why) = self.obstacle(part) {
            absence.refused(why)
        } else if self.has_what_it_needs(part)
            && let Some(recipe) = self.recipe(part)
        {
            let tags = self.layout.tags(part, self.subject, self.memory);
            let generation = self.memory.generations.get(&part).copied().unwrap_or_default();
            absence.harmless(Action::Create { part, recipe, tags, generation })
        } else {
            absence.later(Impact::Harmless)
        };
        self.findings.changes.push(change);
    }

    fn obstacle(&self, part: Part) -> Option<String> {
        if part.purpose == Purpose::NatGateway {
            return self.address_obstacle(part.beside(Purpose::NatGatewayAddress));
        }
        let range = self.range(part)?;
        let (other, _) = self.observed.subnets().find(|(thing, subnet)| {
            !self.subject.identity.owns(&thing.tags)
                && subnet.range.is_some_and(|r| ranges::overlap(r, range))
        })?;
        Some(format!("{other} already has addresses in {range}; delete it, or declare another range"))
    }

    fn range(&self, part: Part) -> Option<Ipv4Net> {
        match part.purpose {
            Purpose::PublicSubnet => self.spec.range(Tier::Public, part.zone?),
            Purpose::PrivateSubnet => self.spec.range(Tier::Private, part.zone?),
            _ => None,
        }
    }

    fn recipe(&self, part: Part) -> Option<Recipe> {
        use Purpose::*;
        Some(match part.purpose {
            Vpc => Recipe::Vpc { range: self.spec.cidr },
            InternetGateway => Recipe::InternetGateway,
            PublicRouteTable | PrivateRouteTable | ZoneRouteTable => {
                Recipe::RouteTable { vpc: self.id(Vpc)? }
            }
            PublicSubnet | PrivateSubnet => Recipe::Subnet {
                vpc: self.id(Vpc)?,
                range: self.range(part)?,
                zone: self.layout.zone_of(part)?.clone(),
            },
            S3Endpoint => Recipe::S3Endpoint { vpc: self.id(Vpc)?, tables: self.tables_without_s3() },
            NatGatewayAddress | NatInstanceAddress | NatStandInAddress => Recipe::Address,
            NatGateway => Recipe::NatGateway {
                subnet: self.id(part.beside(PublicSubnet))?,
                address: self.id(part.beside(NatGatewayAddress))?,
            },
            NatSecurityGroup | NatInterface | NatRole | NatInstanceProfile | NatLaunchTemplate | NatGroup => {
                self.fck_nat_recipe(part)?
            }
        })
    }

    fn tend(&mut self, part: Part, thing: &'a Thing) {
        if let State::Failed(cause) = &thing.state {
            return self.clear_failure(part, thing, cause);
        }
        self.retag(&part.to_string(), thing, &self.layout.tags(part, self.subject, self.memory));
        if thing.state == State::Starting {
            return self.findings.waits.push(format!("{part} {} is pending", thing.id));
        }
        match &thing.detail {
            Detail::Vpc { range } => self.tend_vpc(thing, range),
            Detail::InternetGateway { vpc } => self.tend_gateway(part, thing, vpc.as_deref()),
            Detail::RouteTable(table) => self.tend_table(part, thing, table),
            Detail::Subnet(subnet) => self.tend_subnet(part, thing, subnet),
            Detail::Endpoint { .. } => self.tend_endpoint(part, thing),
            _ if part.purpose == Purpose::NatGatewayAddress => self.tend_gateway_address(part, thing),
            _ if part.purpose == Purpose::NatStandInAddress => self.tend_stand_in(part, thing),
            _ => self.tend_fck_nat(part, thing),
        }
    }

    /// The failure is reported once the thing is gone, since a failed deploy makes no more writes.
    fn clear_failure(&mut self, part: Part, thing: &Thing, cause: &str) {
        let cause = format!("{part} {} failed: {cause}", thing.id);
        self.findings.waits.push(cause.clone());
        self.memory.failures.insert(part, Failure { cause, retry_at: self.subject.now + FAILURE_PAUSE });
        let delete = Action::Delete { class: thing.class(), id: thing.id.clone() };
        let difference = Difference::new(format!("{part}.Failed"), &thing.id, "absent");
        self.findings.changes.push(difference.harmless(delete).because(Cause::Housekeeping));
    }

    fn tend_vpc(&mut self, vpc: &Thing, range: &str) {
        if range != self.spec.cidr.to_string() {
            self.findings.changes.push(Difference::new("Cidr", range, self.spec.cidr).replacing());
        }
        let Some(live) = self.observed.dns else {
            return self.findings.waits.push(format!("the DNS settings of {} are not visible yet", vpc.id));
        };
        // Host names are on only while support is on, so one setting may wait for the other.
        let (support, hostnames) = (self.spec.enable_dns_support, self.spec.enable_dns_hostnames);
        if live.support != support {
            let edit = (support || !live.hostnames).then_some(Edit::DnsSupport(support));
            self.correct(Difference::new("EnableDnsSupport", live.support, support), &vpc.id, edit);
        }
        if live.hostnames != hostnames {
            let edit = (!hostnames || live.support).then_some(Edit::DnsHostnames(hostnames));
            self.correct(Difference::new("EnableDnsHostnames", live.hostnames, hostnames), &vpc.id, edit);
        }
    }

    fn tend_gateway(&mut self, part: Part, gateway: &Thing, attached_to: Option<&str>) {
        let vpc = self.id(Purpose::Vpc);
        if attached_to.is_none() || attached_to != vpc.as_deref() {
            let difference = differ(part, "Vpc", attached_to, vpc.as_deref().unwrap_or("Vpc"));
            self.correct(difference, &gateway.id, vpc.map(|vpc| Edit::AttachGateway { vpc }));
        }
    }

    fn tend_subnet(&mut self, part: Part, thing: &Thing, subnet: &Subnet) {
        if let Some(range) = self.range(part).filter(|range| subnet.range != Some(*range)) {
            self.findings.changes.push(differ(part, "Cidr", subnet.range, range).replacing());
        }
        let is_public = part.purpose == Purpose::PublicSubnet;
        let is_as_created = subnet.maps_public_addresses == is_public;
        // No property declares this, so a subnet that was adopted with the other setting keeps it.
        let is_kept_true = self.memory.parts.get_mut(&part).is_none_or(|known| {
            known.maps_as_created |= known.adopted && is_as_created;
            known.maps_as_created || !known.adopted
        });
        if is_kept_true && !is_as_created {
            let difference = differ(part, "MapPublicIpOnLaunch", Some(!is_public), is_public);
            self.correct_aside(difference, &thing.id, Edit::MapPublicAddresses(is_public));
        }
        self.tend_association(part, thing);
    }
}
