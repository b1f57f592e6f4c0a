//! What a network carries from step to step.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use trueup_contract::{READ_LAG, SETTLING};

use super::{Class, Part, Receipt};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The name that applies when none is declared: generated, or read from the adopted VPC.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) zones: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) parts: BTreeMap<Part, Known>,
    /// The adopted parts that have left the declaration. A declaration that calls for one takes it back.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) let_go: BTreeMap<Part, String>,
    /// NATs of ours that are gone, for as long as a route leads to them.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) former_nats: Vec<String>,
    /// How often each part has gone.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) generations: BTreeMap<Part, u32>,
    /// Whether the network has ever been complete.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) built: bool,
    /// By zone, the name of each fck-nat that there has been.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) nat_names: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) machine: Option<Machine>,
    /// By architecture, the image chosen when none was declared. A rollback returns to it.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) pinned_images: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) failures: BTreeMap<Part, Failure>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) rerouted_at: Option<Timestamp>,
    /// Whether a subnet that is no part is waiting to be deleted, so that its occupants must be read.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) has_twin_subnet: bool,
    /// When a Delete first found things of others in the VPC.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) blocked_since: Option<Timestamp>,
}

/// The thing that is a part.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Known {
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub adopted: bool,
    /// Until then, a read that lacks it proves nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub unsure_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub deleted_at: Option<Timestamp>,
    /// Of an adopted subnet: whether it was seen to map public addresses as a created one does.
    #[serde(skip_serializing_if = "is_default")]
    pub maps_as_created: bool,
    /// Of a group: the instance last seen holding the fixed interface, and since when.
    #[serde(skip_serializing_if = "is_default")]
    pub serving: Option<(String, Timestamp)>,
    /// Of a group: since when it has had all that it needs, but no instance that serves.
    #[serde(skip_serializing_if = "is_default")]
    pub idle_since: Option<Timestamp>,
}

/// What fck-nat runs on, and the declared values that it was resolved from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    pub instance_type: String,
    pub image: String,
    pub is_image_declared: bool,
    pub root_device: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: String,
    pub retry_at: Timestamp,
}

impl Memory {
    pub(super) fn id(&self, part: impl Into<Part>) -> Option<&str> {
        self.parts.get(&part.into()).map(|known| known.id.as_str())
    }

    pub(super) fn is_adopted(&self, part: Part) -> bool {
        self.parts.get(&part).is_some_and(|known| known.adopted)
    }

    /// Whether an EC2 id is that of a part, or of a NAT that was one.
    pub(super) fn knows(&self, id: &str) -> bool {
        self.parts.values().map(|known| &known.id).chain(&self.former_nats).any(|known| known == id)
    }

    pub(super) fn forget(&mut self, part: Part) {
        if let Some(known) = self.parts.remove(&part) {
            if matches!(part.class(), Class::NatGateway | Class::Interface) {
                self.former_nats.push(known.id);
            }
            let generation = self.generations.entry(part).or_default();
            *generation = generation.wrapping_add(1);
        }
    }

    /// When reads will show the latest change of route, if that is still to come.
    pub(super) fn routes_settle_at(&mut self, now: Timestamp) -> Option<Timestamp> {
        self.rerouted_at.take_if(|at| now.duration_since(*at) >= READ_LAG);
        self.rerouted_at.map(|at| at + READ_LAG)
    }

    pub(super) fn note(&mut self, receipt: Receipt, now: Timestamp) {
        match receipt {
            Receipt::Created { part, id } => {
                self.parts.insert(part, Known { id, unsure_until: Some(now + SETTLING), ..Known::default() });
            }
            Receipt::Deleted { class, id } => {
                let deleted =
                    self.parts.iter_mut().find(|(part, known)| part.class() == class && known.id == id);
                if let Some((_, known)) = deleted {
                    (known.deleted_at, known.unsure_until) = (Some(now), None);
                }
            }
            Receipt::Rerouted => self.rerouted_at = Some(now),
            Receipt::Edited => {}
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
