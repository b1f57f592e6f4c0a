//! What a driver is given, for a step, an inspection and a preview alike.

use jiff::Timestamp;
use serde_json::Value;
use trueup_contract::erased::PlanInput;
use trueup_contract::{Declaration, Edit, Identity, Occasion, Removal, Service, Signal, Subject};

use super::signals;
use crate::ResourceKey;
use crate::model::{Incarnation, IncarnationId, Phase, Record};

/// The declarations are copies, so that their passwords can be decrypted.
pub struct PlanSource<'a> {
    pub declaration: Declaration,
    /// What the work under way is an edit of, newest first.
    pub former: Vec<Declaration>,
    /// Set to plan a removal. It begins as the incarnation's phase has it.
    pub removal: Option<Removal>,
    pub is_preview: bool,
    incarnation: &'a Incarnation,
    identity: Identity,
    aliases: Vec<String>,
    occasion: Occasion,
    is_being_built: bool,
    is_update_of_lost: bool,
    service: Service,
    released: Option<&'a Value>,
    predecessor: Option<&'a Value>,
    heir: Option<(&'a Value, &'a Value)>,
    signals: Vec<Signal>,
}

impl<'a> PlanSource<'a> {
    pub fn new(record: &'a Record, id: IncarnationId, installation: &str, key: &ResourceKey) -> Self {
        let (incarnation, is_deploying) = (&record[id], record.is_deploying(id));
        let is_update = record.deploy_of(id).is_some() && incarnation.is_published();
        let superseded = incarnation.edits.superseded.iter().filter(|_| is_deploying);
        let signals = record.inbox.signals.iter().filter(|(_, signal)| signals::is_for(record, id, signal));
        let is_kin = |other: &&Incarnation| {
            other.id != id && other.declaration.type_name == incarnation.declaration.type_name
        };
        // What is adopted comes with a size of its own.
        let takes_over = |from: &&Incarnation| {
            incarnation.is_active() && (incarnation.origin.adopted().is_none() || from.id > id)
        };
        let last_served = record.last_served.and_then(|served| record.get(served));
        let held = record.current.and_then(|held| record.get(held));
        let released = held.filter(is_kin).filter(|_| incarnation.edits.is_taking_back);
        let heir = record.active().filter(is_kin).filter(|_| !incarnation.is_active());
        let is_known_by = |it: &&Incarnation| it.id == id || (it.is_active() && takes_over(it));
        let known_by = record.incarnations.iter().filter(is_known_by);
        // After an earlier rotation or a recreation, jobs know the predecessor by an id that no stack holds.
        let is_rotated_out = |it: &&Incarnation| {
            let has_slot =
                it.resource.rotation_slot.is_some() || incarnation.resource.rotation_slot.is_some();
            has_slot && it.id < id && !it.is_removed()
        };
        let rotated_out = record.incarnations.iter().filter(is_rotated_out);
        let is_forward = record.deploy_of(id).is_some_and(|deploy| !deploy.is_rollback);
        Self {
            declaration: record.declaration_for(id).clone(),
            former: is_update
                .then_some(&incarnation.declaration)
                .into_iter()
                .chain(superseded)
                .cloned()
                .collect(),
            removal: match incarnation.phase() {
                Phase::DeleteFailed => Some(Removal::Destroy),
                _ => incarnation.removal(),
            },
            is_preview: false,
            incarnation,
            identity: Identity {
                installation: installation.to_owned(),
                stack_name: key.stack_name().to_owned(),
                logical_id: key.logical_id.clone(),
                incarnation: incarnation.resource.token.clone(),
            },
            aliases: (known_by.filter_map(|it| it.stack_ids.physical_id.clone()))
                .chain(rotated_out.filter_map(|it| it.resource.cloud_id.clone()))
                .collect(),
            is_update_of_lost: is_forward && incarnation.awaits_rebuild(),
            occasion: record.occasion_for(id),
            is_being_built: is_deploying
                && incarnation.is_being_built()
                && !incarnation.is_finishing_adoption(),
            service: Service {
                role: record.role_of(id),
                was_accepted: incarnation.was_accepted(),
                is_missing: incarnation.resource.is_missing || incarnation.replaced.found_missing,
                may_interrupt: incarnation.resource.may_interrupt,
                awake_until: record.awake_until,
            },
            released: released.map(|it| &it.resource.memory),
            predecessor: last_served.filter(is_kin).filter(takes_over).map(|it| &it.resource.memory),
            heir: heir.map(|heir| (&record.declaration_for(heir.id).spec, &heir.resource.memory)),
            signals: signals.map(|(_, signal)| signal.clone()).collect(),
        }
    }

    pub fn subject(&self, now: Timestamp) -> Subject<'_> {
        Subject {
            identity: &self.identity,
            tags: &self.declaration.tags,
            former_tag_keys: &self.incarnation.resource.tag_keys,
            edited_tag_keys: &[],
            adopted: self.incarnation.origin.adopted(),
            aliases: &self.aliases,
            adopting: self.incarnation.is_adopting(),
            search_since: self.incarnation.writes.intents.search_since(now),
            wait_for: self.declaration.policies.wait_for,
            service: self.service,
            is_preview: self.is_preview,
            now,
        }
    }

    pub fn input(&self, now: Timestamp) -> PlanInput<'_> {
        let specs = || self.former.iter().map(|former| &former.spec);
        PlanInput {
            subject: self.subject(now),
            occasion: self.occasion,
            removal: self.removal,
            spec: &self.declaration.spec,
            previous: specs().find(|spec| **spec != self.declaration.spec).or(specs().next()),
            edit: match self.is_being_built {
                true if self.incarnation.edits.is_taking_back => Edit::TakingBack(&self.former),
                true => Edit::Everything,
                false => Edit::Since(&self.former),
            },
            is_lost: self.is_update_of_lost,
            memory: &self.incarnation.resource.memory,
            released: self.released,
            predecessor: self.predecessor,
            heir: self.heir,
            signals: &self.signals,
        }
    }
}
