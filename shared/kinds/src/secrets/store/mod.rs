//! Custom::SecretStore: secrets by path, and the SSM parameter that marks their store.

mod action;
mod context;
mod draft;
mod import;
mod live;
mod memory;
mod password;
mod plan;
mod recovery;
mod removal;
mod secret;
mod spec;
#[cfg(test)]
mod tests;
mod update;
mod values;

use jiff::Timestamp;
use trueup_contract::properties::{Field, Problems};
use trueup_contract::{Bounds, Creation, Kind, Plan, Profile, Removal, Situation, Tags};

pub use action::{Action, Receipt};
pub use draft::Draft;
pub use import::declaration_of;
pub use live::{Live, Observed};
pub use memory::Memory;
pub use spec::{MARKER_ENDING, SecretStore, Spec, marker_name, store_marked_by};
pub use update::{NewVersion, Update};

impl Kind for SecretStore {
    const PROFILE: Profile = Profile::owner("Custom::SecretStore");

    type Spec = Spec;
    type Memory = Memory;
    type Observed = Observed;
    type Action = Action;
    type Receipt = Receipt;

    fn fields() -> Vec<Field> {
        spec::fields()
    }

    fn check(spec: &Spec, tags: &Tags, bounds: &Bounds, problems: &mut Problems) {
        spec.check(tags, bounds, problems);
    }

    fn plan(situation: Situation<'_, Self>) -> Plan<Memory, Action> {
        plan::presence(situation)
    }

    fn plan_removal(situation: Situation<'_, Self>, removal: Removal) -> Plan<Memory, Action> {
        removal::of_store(situation, removal)
    }

    fn remember(memory: &mut Memory, receipt: Receipt, now: Timestamp) {
        match receipt {
            Receipt::MarkerCreated => memory.marker_created_at = Some(now),
            Receipt::Written { path, version_id } => {
                if let Some(slot) = memory.slots.get_mut(&path) {
                    slot.confirm(&version_id, now);
                }
            }
            Receipt::Other => {}
        }
    }

    fn creation(action: &Action) -> Option<Creation> {
        let part = match action {
            Action::CreateMarker { .. } => "marker".to_owned(),
            Action::Create { version, .. } => format!("secret {}", version.path),
            _ => return None,
        };
        Some(Creation { part, repeatable: true })
    }

    fn merge(action: &mut Action, other: Action) -> Option<Action> {
        match (action, other) {
            (Action::Put(update), Action::Put(other)) if update.arn == other.arn => update.join(other),
            (_, other) => return Some(other),
        }
        None
    }

    fn collides(spec: &Spec, memory: &Memory, other: &Spec) -> bool {
        *memory.name.as_ref().unwrap_or(&spec.name) == other.name
    }

    fn take_back(released: Memory) -> Memory {
        released.of_created_secrets()
    }

    fn recognises(cloud_id: &str) -> bool {
        spec::NAME.apply(cloud_id).is_ok()
    }
}
