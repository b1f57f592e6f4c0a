//! Deletes things, each once nothing that needs it is left.

use std::fmt::Display;

use trueup_contract::{Cause, Change, Difference, Impact};

use super::action::change;
use super::inventory::{Inventory, Presence};
use super::live::{Detail, Observed, Thing};
use super::part::Purpose;
use super::{Action, Edit, GROUP_TAG, Memory, Part};

const MOST_NAMED: usize = 6;

#[derive(Clone)]
pub struct Doomed<'a> {
    /// Absent for what others left behind.
    pub part: Option<Part>,
    pub field: String,
    pub presence: Presence<'a>,
    pub cause: Cause,
}

impl<'a> Inventory<'a> {
    pub fn doomed_parts(&self, is_doomed: impl Fn(Part) -> bool) -> Vec<Doomed<'a>> {
        let doom = |(part, presence): (&Part, &Presence<'a>)| Doomed {
            part: Some(*part),
            field: part.to_string(),
            presence: *presence,
            cause: Cause::Declaration,
        };
        self.parts.iter().filter(|(part, _)| is_doomed(**part)).map(doom).collect()
    }

    pub fn doomed_twins(&self) -> Vec<Doomed<'a>> {
        let doom = |(part, twin): &(Part, &'a Thing)| Doomed {
            part: Some(*part),
            field: format!("{part}.Twin[{}]", twin.id),
            presence: Presence::of(twin),
            cause: Cause::Housekeeping,
        };
        self.twins.iter().map(doom).collect()
    }

    /// Whether a thing is neither a part, nor the interface of a NAT gateway or of our instances.
    pub fn is_foreign(&self, thing: &Thing, memory: &Memory, observed: &Observed) -> bool {
        let is_our_instance =
            |thing: &Thing| thing.tags.get(GROUP_TAG).is_some_and(|name| memory.nat_names.contains(name));
        let comes_with = |owner: &Thing| match &owner.detail {
            Detail::Interface(interface) => owner.id == thing.id && interface.is_of_nat_gateway(),
            Detail::NatGateway { interface, .. } => interface.as_ref() == Some(&thing.id),
            Detail::Instance(instance) => instance.primary_interface.as_ref() == Some(&thing.id),
            _ => false,
        };
        !self.holds(thing) && !is_our_instance(thing) && !observed.things.iter().any(comes_with)
    }
}

impl<'a> Doomed<'a> {
    pub fn seen(&self) -> Option<&'a Thing> {
        match self.presence {
            Presence::Seen(thing) => Some(thing),
            _ => None,
        }
    }

    pub fn difference(&self) -> Difference {
        Difference::new(
            &self.field,
            self.presence.thing().map_or("being created", |thing| &thing.id),
            "absent",
        )
    }

    pub fn later(&self) -> Change<Action> {
        self.difference().later(Impact::Disruptive).because(self.cause)
    }

    fn needs(&self, other: &Self) -> bool {
        match (self.part, other.part) {
            (Some(part), Some(other)) => part.needs(other),
            (None, Some(other)) if other.purpose == Purpose::Vpc => true,
            _ => false,
        }
    }
}

pub fn changes(doomed: &[Doomed<'_>], observed: &Observed) -> Vec<Change<Action>> {
    let mut changes = Vec::new();
    for one in doomed {
        let thing = match one.presence {
            Presence::Seen(thing)
                if !doomed.iter().any(|other| other.needs(one)) && !has_endpoint(thing, observed) =>
            {
                thing
            }
            _ => {
                changes.push(one.later());
                continue;
            }
        };
        let ties = ties(thing, observed);
        if ties.is_empty() {
            let delete = Action::Delete { class: thing.class(), id: thing.id.clone() };
            changes.push(one.difference().disruptive(delete).because(one.cause));
        } else {
            changes.push(one.later());
        }
        changes.extend(ties.into_iter().map(|(tie, id, edit)| {
            let difference = Difference::new(format!("{}.{tie}", one.field), "present", "absent");
            change(difference, Impact::Disruptive, id, Some(edit)).because(one.cause)
        }));
    }
    changes
}

/// An endpoint's interfaces hold their subnets and groups for some time after it has left them.
fn has_endpoint(thing: &Thing, observed: &Observed) -> bool {
    observed.interfaces().any(|(_, interface)| {
        interface.endpoint().is_some()
            && (interface.subnet == thing.id || interface.security_groups.contains(&thing.id))
    })
}

/// What must be undone before a thing can be deleted: a name for it, the thing to edit, and the edit.
fn ties<'a>(thing: &'a Thing, observed: &'a Observed) -> Vec<(String, &'a str, Edit)> {
    let tie = |name: String, edit| (name, thing.id.as_str(), edit);
    match &thing.detail {
        Detail::InternetGateway { vpc: Some(vpc) } if observed.vpc_id.as_ref() == Some(vpc) => {
            vec![tie("Attachment".to_owned(), Edit::DetachGateway { vpc: vpc.clone() })]
        }
        Detail::RouteTable(table) => {
            let subnets = table.associations.iter().map(|live| {
                let edit = Edit::DisassociateTable { association: live.id.clone() };
                tie(format!("Association[{}]", live.subnet), edit)
            });
            let endpoints = observed.s3_endpoints().filter(|(_, tables)| tables.contains(&thing.id));
            let endpoints = endpoints.map(|(endpoint, _)| {
                (
                    format!("Endpoint[{}]", endpoint.id),
                    &*endpoint.id,
                    Edit::RemoveEndpointTable(thing.id.clone()),
                )
            });
            subnets.chain(endpoints).collect()
        }
        Detail::InstanceProfile { roles } => {
            roles.iter().map(|role| tie(format!("Role[{role}]"), Edit::RemoveRole(role.clone()))).collect()
        }
        Detail::Role(role) => (role.attached_policies.iter())
            .map(|arn| tie(format!("Policy[{arn}]"), Edit::DetachPolicy { arn: arn.clone() }))
            .chain(
                (role.inline_policies.iter())
                    .map(|name| tie(format!("Policy[{name}]"), Edit::DeletePolicy { name: name.clone() })),
            )
            .collect(),
        Detail::SecurityGroup { .. } => references_to(thing, observed),
        _ => Vec::new(),
    }
}

fn references_to<'a>(group: &Thing, observed: &'a Observed) -> Vec<(String, &'a str, Edit)> {
    let mut references = Vec::new();
    for other in observed.things.iter().filter(|other| other.id != group.id) {
        let Detail::SecurityGroup { rules, .. } = &other.detail else { continue };
        references.extend(rules.iter().filter(|rule| rule.peer == group.id).map(|rule| {
            (format!("Reference[{}: {rule}]", other.id), other.id.as_str(), Edit::Revoke(rule.clone()))
        }));
    }
    references
}

pub fn name_some(things: &[impl Display]) -> String {
    let mut names: Vec<String> = things.iter().take(MOST_NAMED).map(ToString::to_string).collect();
    if things.len() > MOST_NAMED {
        names.push(format!("and {} more", things.len() - MOST_NAMED));
    }
    names.join(", ")
}
