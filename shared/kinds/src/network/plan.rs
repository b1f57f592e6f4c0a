//! Decides what a network needs.

use trueup_contract::{Attributes, Change, Condition, Occasion, Plan, Remedy, Situation};

use super::build::{Builder, Findings};
use super::dismantle::{self, Doomed};
use super::inventory::{Inventory, Presence};
use super::layout::{self, Layout};
use super::live::{Detail, Observed, Thing};
use super::part::Purpose;
use super::{Action, Memory, Network, Part, Spec, adoption, nat_instance, scope};

pub fn presence(situation: Situation<'_, Network>) -> Plan<Memory, Action> {
    let Situation { subject, occasion, spec, mut memory, observed, .. } = situation;
    if let Some(id) = subject.adopted.filter(|_| memory.id(Purpose::Vpc).is_none()) {
        let Some(vpc) = observed.find(super::Class::Vpc, id) else { return missing(memory, id) };
        match adoption::recognise(spec, vpc, &observed) {
            Ok(recognised) => memory = recognised,
            Err(mismatches) => return Plan::new(memory, Condition::Ready).with_changes(mismatches),
        }
    }
    memory.blocked_since = None;
    let mut objections = layout::pin_zones(spec, &mut memory, &observed);
    objections.extend(nat_instance::pin(&subject, spec, &mut memory, &observed));
    let layout = Layout::of(&subject, spec, &mut memory, &observed);
    let inventory = Inventory::take(&subject, &mut memory, &observed, |part| layout.wants(part));

    let cloud_id = memory.id(Purpose::Vpc).map(str::to_owned);
    match (inventory.parts.get(&Purpose::Vpc.into()), &cloud_id) {
        (None, Some(id)) => return missing(memory, id),
        (Some(Presence::Seen(vpc)), _) => {
            if let Some(refusal) = subject.other_installation(&vpc.tags) {
                return Plan { cloud_id, ..Plan::new(memory, Condition::Ready).with_changes([refusal]) };
            }
        }
        _ => {}
    }

    let (subject, observed, layout, inventory) = (&subject, &observed, &layout, &inventory);
    let findings = Findings { changes: objections, ..Findings::default() };
    let mut findings =
        Builder { subject, occasion, spec, layout, observed, inventory, memory: &mut memory, findings }.run();
    let is_whole = findings.whole.len() == layout.parts.len();
    memory.built |= is_whole;

    // What is no longer wanted goes last, once no traffic depends on it.
    let routes_settle_at = memory.routes_settle_at(subject.now);
    let may_dismantle = is_whole && routes_settle_at.is_none() && !findings.changes.iter().any(is_pending);
    findings.changes.extend(surplus(layout, inventory, &memory, observed, may_dismantle));
    findings.changes.append(&mut findings.tag_changes);
    let wake_at = findings.retry_at.or(routes_settle_at.filter(|_| is_whole));
    findings.waits.extend(routes_settle_at.map(|_| "a changed route is taking effect".to_owned()));

    let condition = match cloud_id {
        Some(_) => condition(&mut findings, occasion, memory.built),
        None => Condition::Absent,
    };
    Plan {
        cloud_id,
        attributes: attributes(spec, layout, inventory),
        wake_at,
        check_cost: scope::check_cost(spec),
        ..Plan::new(memory, condition).with_changes(findings.changes)
    }
}

fn missing(memory: Memory, id: &str) -> Plan<Memory, Action> {
    Plan::new(memory, Condition::Missing(format!("VPC {id} does not exist")))
}

fn is_pending(change: &Change<Action>) -> bool {
    matches!(change.remedy, Remedy::Act(_) | Remedy::Later)
}

/// Drift alone is not `Working`: it may be there to stay, and the engine polls what is working.
fn condition(findings: &mut Findings, occasion: Occasion, is_built: bool) -> Condition {
    if let Some(trouble) = findings.trouble.take() {
        if occasion == Occasion::Deploy {
            return Condition::Failed(trouble);
        }
        if occasion == Occasion::Rollback {
            let stuck = findings.changes.iter_mut().filter(|change| change.remedy == Remedy::Later);
            stuck.for_each(|change| change.remedy = Remedy::Report(trouble.clone()));
        }
        return Condition::Degraded(trouble);
    }
    let next = findings.changes.iter().find(|change| is_pending(change));
    let next = next
        .filter(|_| occasion != Occasion::Routine || !is_built)
        .map(|change| change.difference.to_string());
    findings.waits.first().cloned().or(next).map_or(Condition::Ready, Condition::working)
}

/// Removes twins and the parts that are no longer wanted, but nothing in a zone that others still use.
fn surplus(
    layout: &Layout,
    inventory: &Inventory<'_>,
    memory: &Memory,
    observed: &Observed,
    may_dismantle: bool,
) -> Vec<Change<Action>> {
    let mut changes = dismantle::changes(&inventory.doomed_twins(), observed);
    let mut doomed = inventory.doomed_parts(|part| !layout.wants(part));
    for one in doomed.clone() {
        let (Some(part), Presence::Seen(subnet)) = (one.part, one.presence) else { continue };
        let is_inside = |thing: &&Thing| match &thing.detail {
            Detail::Interface(interface) => interface.subnet == subnet.id,
            Detail::NatGateway { subnet: id, .. } => *id == subnet.id,
            _ => false,
        };
        let inside = observed.standing().filter(is_inside);
        let occupants: Vec<_> =
            inside.filter(|thing| inventory.is_foreign(thing, memory, observed)).collect();
        if !occupants.is_empty() {
            let names = dismantle::name_some(&occupants);
            changes
                .push(one.difference().refused(format!("{subnet} still holds {names}; remove that first")));
            doomed.retain(|other| other.part.is_some_and(|other| other.zone != part.zone));
        }
    }
    if may_dismantle {
        changes.extend(dismantle::changes(&doomed, observed));
    } else {
        changes.extend(doomed.iter().map(Doomed::later));
    }
    changes
}

fn attributes(spec: &Spec, layout: &Layout, inventory: &Inventory<'_>) -> Option<Attributes> {
    let things = |purposes: &[Purpose]| -> Option<Vec<&Thing>> {
        let parts = layout.parts.iter().filter(|part: &&Part| purposes.contains(&part.purpose));
        parts.map(|part| inventory.seen(*part).filter(|thing| thing.is_staying())).collect()
    };
    let ids =
        |purpose| Some(things(&[purpose])?.into_iter().map(|thing| thing.id.as_str()).collect::<Vec<_>>());
    let first_id = |purpose| Some(ids(purpose)?.first().copied().unwrap_or_default().to_owned());
    let addresses = things(&[Purpose::NatGatewayAddress, Purpose::NatInstanceAddress])?;
    let ips = addresses.iter().filter_map(|address| match &address.detail {
        Detail::Address { ip, .. } => Some(ip.as_str()),
        _ => None,
    });
    let mut attributes = Attributes::from(
        [
            ("Name", layout.name.clone()),
            ("VpcId", first_id(Purpose::Vpc)?),
            ("Cidr", spec.cidr.to_string()),
            ("AvailabilityZones", layout.zones.join(",")),
            ("NatGatewayId", first_id(Purpose::NatGateway)?),
            ("NatInterfaceId", first_id(Purpose::NatInterface)?),
            ("NatPublicIps", ips.collect::<Vec<_>>().join(",")),
        ]
        .map(|(name, value)| (name.to_owned(), value)),
    );
    for (name, purpose) in
        [("PublicSubnetId", Purpose::PublicSubnet), ("PrivateSubnetId", Purpose::PrivateSubnet)]
    {
        let ids = ids(purpose)?;
        attributes.insert(format!("{name}s"), ids.join(","));
        attributes
            .extend(ids.iter().enumerate().map(|(zone, id)| (format!("{name}{zone}"), (*id).to_owned())));
    }
    Some(attributes)
}
