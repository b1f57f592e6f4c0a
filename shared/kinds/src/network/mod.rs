//! Custom::Network: a VPC with public and private subnets, and a way out for the private ones.
//!
//! A network is a set of [`Part`]s that need each other. `layout` says which parts a declaration
//! calls for, and `inventory` which live thing is which part. `build` then creates and repairs
//! along the needs, and `dismantle` deletes against them. `surplus` decides what becomes of the
//! parts that an edit leaves out, and `dependents` finds what others would lose by that.

mod action;
mod addresses;
mod adoption;
mod build;
mod dependents;
mod dismantle;
mod emr_leftovers;
mod inventory;
mod layout;
mod letting_go;
pub mod live;
mod memory;
mod nat_instance;
mod part;
mod plan;
mod ranges;
mod removal;
mod routing;
mod scope;
mod spec;
mod surplus;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use trueup_contract::erased::AnyKind;
use trueup_contract::properties::{Field, Problems};
use trueup_contract::{Bounds, Creation, Kind, Plan, Profile, Removal, Situation, Tags};

pub use action::{Action, Edit, Launch, Receipt, Recipe};
pub use adoption::import;
pub use memory::Memory;
pub use nat_instance::{IMAGE_NAMES, IMAGE_OWNER};
pub use part::{Class, GROUP_TAG, LAUNCH_TAG, Part};
pub use scope::{ImageQuery, Scope};
pub use spec::{Network, Spec};

pub(crate) fn kinds() -> Vec<AnyKind> {
    vec![AnyKind::of::<Network>()]
}

impl Kind for Network {
    const PROFILE: Profile = Profile { resumes_edits: true, ..Profile::owner("Custom::Network") };

    type Spec = Spec;
    type Memory = Memory;
    type Observed = live::Observed;
    type Action = Action;
    type Receipt = Receipt;

    fn fields() -> Vec<Field> {
        spec::fields()
    }

    fn check(spec: &Spec, tags: &Tags, _bounds: &Bounds, problems: &mut Problems) {
        spec.check(problems);
        spec.check_tags(tags, problems);
    }

    fn plan(situation: Situation<'_, Self>) -> Plan<Memory, Action> {
        plan::presence(situation)
    }

    fn plan_removal(situation: Situation<'_, Self>, removal: Removal) -> Plan<Memory, Action> {
        removal::plan(situation, removal)
    }

    fn remember(memory: &mut Memory, receipt: Receipt, now: Timestamp) {
        memory.note(receipt, now);
    }

    fn creation(action: &Action) -> Option<Creation> {
        let Action::Create { part, .. } = action else { return None };
        // The others take a client token, or collide with their first try on a name or a range.
        let repeatable = !matches!(part.class(), Class::Vpc | Class::InternetGateway | Class::Address);
        Some(Creation { part: part.to_string(), repeatable })
    }

    fn merge(action: &mut Action, other: Action) -> Option<Action> {
        action.absorb(other)
    }

    fn inherit(memory: Memory) -> Memory {
        Memory { zones: memory.zones, ..Memory::default() }
    }

    fn recognises(cloud_id: &str) -> bool {
        spec::is_ec2_id("vpc-", cloud_id)
    }
}
