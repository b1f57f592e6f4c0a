//! Custom::AksCluster: an Azure Kubernetes Service cluster, its node pools and its kubeconfig.

mod action;
mod amendment;
mod fields;
mod id;
mod import;
mod kubeconfig;
mod live;
mod memory;
mod needs;
mod plan;
mod pools;
mod removal;
mod request;
mod settings;
mod spec;
mod tags;
#[cfg(test)]
mod tests;
mod unanswered;
mod version;

use jiff::Timestamp;
use trueup_contract::erased::AnyKind;
use trueup_contract::properties::{Field, Problems};
use trueup_contract::{Bounds, Creation, Kind, Plan, Profile, READ_LAG, Removal, Situation, Tags};

use self::amendment::Target;

pub use action::{Action, Receipt, SecretAction};
pub use amendment::Amendment;
pub use id::{is_cluster_id, subscription_scope};
pub use kubeconfig::secret_name;
pub use live::{Contents, Live, Observed, Pool, Progress, Secret};
pub use memory::{Memory, Operation};
pub use request::{Request, Verb};
pub use spec::{AksCluster, Credentials, Spec};

pub(crate) fn kinds() -> Vec<AnyKind> {
    vec![AnyKind::of::<AksCluster>()]
}

impl Kind for AksCluster {
    const PROFILE: Profile =
        Profile { resumes_edits: true, inherits_parts: true, ..Profile::owner("Custom::AksCluster") };

    type Spec = Spec;
    type Memory = Memory;
    type Observed = Observed;
    type Action = Action;
    type Receipt = Receipt;

    fn fields() -> Vec<Field> {
        fields::all()
    }

    fn check(spec: &Spec, tags: &Tags, bounds: &Bounds, problems: &mut Problems) {
        spec.check(bounds, problems);
        tags::check(tags, problems);
    }

    fn plan(situation: Situation<'_, Self>) -> Plan<Memory, Action> {
        plan::presence(situation)
    }

    fn plan_removal(situation: Situation<'_, Self>, removal: Removal) -> Plan<Memory, Action> {
        removal::plan(situation, removal)
    }

    fn remember(memory: &mut Memory, receipt: Receipt, now: Timestamp) {
        match receipt {
            Receipt::Started { request, poll, retry_after, uid } => {
                if request.creates_cluster() {
                    (memory.id, memory.attempted_id) = (Some(request.cluster_id.clone()), None);
                    memory.created_at = Some(now);
                    memory.uid = uid;
                }
                memory.unanswered = None;
                memory.operation = Some(Operation {
                    what: request.what(),
                    pool: request.pool,
                    goal: request.goal,
                    poll,
                    poll_at: memory::next_poll(now, retry_after.unwrap_or(READ_LAG)),
                });
            }
            Receipt::SecretCreated => memory.secret_created_at = Some(now),
            Receipt::SecretChanged => {}
        }
    }

    /// Names are chosen beforehand and can be taken only once. Any PUT counts, since one that lands
    /// late can add a pool, a label, a taint or an identity that is no longer declared.
    fn creation(action: &Action) -> Option<Creation> {
        let part = match action {
            Action::Azure(request) if request.creates_cluster() => "cluster",
            Action::Amend(Amendment { target: Target::Tags | Target::OldPool(_), .. }) => return None,
            Action::Amend(_) => "settings",
            Action::Kubeconfig(SecretAction::Create { .. }) => "kubeconfig",
            _ => return None,
        };
        Some(Creation { part: part.to_owned(), repeatable: true })
    }

    fn merge(action: &mut Action, other: Action) -> Option<Action> {
        match (action, other) {
            (Action::Amend(first), Action::Amend(other)) if first.target == other.target => {
                first.edits.extend(other.edits)
            }
            (_, other) => return Some(other),
        }
        None
    }

    fn collides(spec: &Spec, memory: &Memory, other: &Spec) -> bool {
        let known = memory.id.as_ref().or(memory.attempted_id.as_ref());
        id::same(&known.cloned().unwrap_or_else(|| spec.id()), &other.id())
    }

    fn inherit(memory: Memory) -> Memory {
        memory.inherited()
    }

    fn recognises(cloud_id: &str) -> bool {
        is_cluster_id(cloud_id)
    }
}
