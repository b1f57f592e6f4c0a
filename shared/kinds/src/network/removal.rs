//! Decides how a network ends.

use jiff::SignedDuration;
use trueup_contract::{
    Cause, Change, Condition, Difference, Plan, READ_LAG, Removal, Situation, Subject, tags,
};

use super::dismantle::{self, Doomed};
use super::inventory::{Inventory, Presence};
use super::live::{Detail, Observed, State, Thing};
use super::part::Purpose;
use super::{Action, Class, Memory, Network, emr_leftovers, letting_go};

/// Lambda takes up to this long to remove the interfaces of a deleted function.
const SERVICE_PATIENCE: SignedDuration = SignedDuration::from_mins(20);

pub fn plan(situation: Situation<'_, Network>, removal: Removal) -> Plan<Memory, Action> {
    let Situation { subject, mut memory, observed, .. } = situation;
    let mut inventory = Inventory::take(&subject, &mut memory, &observed, |_| true);
    let is_taken =
        |thing: &Thing| thing.tags.contains_key(tags::INCARNATION) && !subject.identity.owns(&thing.tags);
    let vpc = inventory.seen(Purpose::Vpc);
    let is_given_away =
        vpc.is_some_and(|vpc| is_taken(vpc) || subject.other_installation::<Action>(&vpc.tags).is_some());
    inventory.parts.retain(|_, presence| !presence.thing().is_some_and(is_taken));
    let mut doomed = inventory.doomed_twins();
    if removal == Removal::Release || is_given_away {
        let changes =
            [dismantle::changes(&doomed, &observed), untagging(&subject, &inventory, &observed)].concat();
        let is_unseen = inventory.parts.values().any(|presence| matches!(presence, Presence::Unseen));
        let condition =
            if is_unseen { Condition::working("a part is not visible yet") } else { Condition::Absent };
        return Plan::new(memory, condition).with_changes(changes);
    }

    // Only one VPC's contents are read, so a twin gets its turn once that one has gone.
    let has_twin_vpc = inventory.twins.iter().any(|(part, _)| part.purpose == Purpose::Vpc);
    if has_twin_vpc && !inventory.parts.contains_key(&Purpose::Vpc.into()) {
        memory.forget(Purpose::Vpc.into());
    }
    doomed.extend(inventory.doomed_parts(|_| true));
    // Even a table of ours cannot be deleted while it is the main one. It goes with the VPC.
    doomed
        .retain(|one| !matches!(one.seen().map(|it| &it.detail), Some(Detail::RouteTable(it)) if it.is_main));
    if let Some(vpc) = vpc {
        let foreign = observed.standing().filter(|thing| inventory.is_foreign(thing, &memory, &observed));
        let (leftovers, blockers): (Vec<_>, Vec<_>) = foreign
            .filter(|thing| is_in_the_way(thing, vpc, &observed))
            .partition(|thing| emr_leftovers::is_group(thing) || emr_leftovers::is_endpoint(thing));
        doomed.extend(leftovers.into_iter().map(|thing| Doomed {
            part: None,
            field: format!("Emr{:?}[{}]", thing.class(), thing.id),
            presence: Presence::of(thing),
            cause: Cause::Declaration,
        }));
        if !blockers.is_empty() {
            return blocked(&subject, memory, vpc, &blockers).with_changes(doomed.iter().map(Doomed::later));
        }
    }
    memory.blocked_since = None;
    let is_leaving = |one: &&Doomed<'_>| matches!(one.presence, Presence::Leaving(_));
    let condition = match doomed.iter().find(is_leaving).or(doomed.last()) {
        Some(one) => Condition::working(format!("{} is being deleted", one.field)),
        None => Condition::Absent,
    };
    Plan::new(memory, condition).with_changes(dismantle::changes(&doomed, &observed))
}

fn untagging(subject: &Subject<'_>, inventory: &Inventory<'_>, observed: &Observed) -> Vec<Change<Action>> {
    let parts = inventory.parts.keys().filter_map(|part| Some((part.to_string(), inventory.seen(*part)?)));
    let instances =
        observed.things.iter().filter(|thing| thing.class() == Class::Instance && thing.is_staying());
    let tagged = parts.chain(instances.map(|instance| (format!("Instance[{}]", instance.id), instance)));
    tagged.flat_map(|(field, thing)| letting_go::untag(&field, thing, subject)).collect()
}

/// The main route table and the default security group go with the VPC.
fn is_in_the_way(thing: &Thing, vpc: &Thing, observed: &Observed) -> bool {
    match &thing.detail {
        Detail::RouteTable(table) => !table.is_main,
        Detail::SecurityGroup { name, .. } => name != "default",
        Detail::InternetGateway { vpc: attached_to } => attached_to.as_ref() == Some(&vpc.id),
        Detail::NatGateway { .. } => !matches!(thing.state, State::Failed(_)),
        Detail::Interface(interface) => !emr_leftovers::will_go(interface, observed),
        Detail::Subnet(_) | Detail::Endpoint { .. } | Detail::Other { .. } => true,
        _ => false,
    }
}

/// Nothing is deleted while others have things in the VPC. Their stack may have only just deleted them.
fn blocked(
    subject: &Subject<'_>,
    mut memory: Memory,
    vpc: &Thing,
    blockers: &[&Thing],
) -> Plan<Memory, Action> {
    let may_go = |thing: &&Thing| {
        thing.state == State::Leaving
            || matches!(&thing.detail, Detail::Interface(live) if live.is_service_managed)
    };
    let patience = if blockers.iter().all(may_go) { SERVICE_PATIENCE } else { READ_LAG * 2 };
    let since = *memory.blocked_since.get_or_insert(subject.now);
    let names = dismantle::name_some(blockers);
    let state = format!("{} still holds {names}, which trueup did not create", vpc.id);
    if subject.now.duration_since(since) < patience {
        return Plan::new(memory, Condition::working(state));
    }
    memory.blocked_since = None;
    let refusal = Difference::new("Occupants", names, "absent")
        .refused(format!("{state}; remove that and delete again"));
    Plan::new(memory, Condition::Ready).with_changes([refusal])
}
