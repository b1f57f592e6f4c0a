//! Ends a cluster, or lets go of it.

use trueup_contract::tags::{self, TagChanges};
use trueup_contract::{Cause, Change, Condition, Difference, Plan, Removal, Situation, Subject};

use super::lifecycle::{Draft, drafted, recognise};
use super::settings::PROTECTION;
use super::{EmrCluster, Memory, Spec};
use crate::emr::route::News;
use crate::emr::scaling::reject_all;
use crate::emr::{Action, Call, LiveCluster, Note, Observed, Reads};

pub fn plan(situation: Situation<'_, EmrCluster>, removal: Removal) -> Plan<Memory, Action> {
    let Situation { subject, spec, mut memory, mut observed, signals, .. } = situation;
    recognise(&subject, &mut memory, &mut observed);
    // Without any incarnation's tag, it is one that we adopted or whose tags were taken off.
    let is_ours = |cluster: &&LiveCluster| {
        subject.identity.owns(&cluster.tags)
            || (!cluster.tags.contains_key(tags::INCARNATION)
                && subject.other_installation::<Action>(&cluster.tags).is_none())
    };
    let mut draft = match (observed.cluster.as_ref().filter(is_ours), removal) {
        (Some(cluster), Removal::Destroy) => destruction(&subject, spec, &memory, cluster),
        (Some(cluster), Removal::Release) if !cluster.is_leaving() => {
            let untag = |edit| Action::new(&cluster.id, Call::Tag(edit));
            drafted(Condition::Ready)
                .with_changes(TagChanges::releasing(&cluster.tags).into_changes("Tags", untag))
        }
        (None, _)
            if observed.cluster.is_none()
                && memory.ending.is_none()
                && subject.is_settling(memory.launched_at) =>
        {
            drafted(Condition::working("the cluster is not visible yet"))
        }
        _ => drafted(Condition::Absent),
    };
    draft.changes.extend(twins(&subject, &memory, &observed));
    draft.outcomes = reject_all(signals, "the resource is being deleted");
    draft.wake_at = memory.watch.follow_up(&observed, signals, subject.now);
    draft.check_cost = Reads { rest_once_up: true, ..memory.reads(&subject, spec) }.cost();
    Plan { memory, ..draft }
}

/// It waits for the very end, since the nodes hold on to subnets and security groups until then.
fn destruction(subject: &Subject<'_>, spec: &Spec, memory: &Memory, cluster: &LiveCluster) -> Draft {
    if cluster.has_ended() {
        return drafted(Condition::Absent);
    }
    let mut draft = drafted(Condition::Ready);
    draft.topics.push(News::Ended.topic(&cluster.id));
    let presence = Difference::new("Cluster", &cluster.id, "absent");
    let was_just_lifted = spec.native["Instances"]["TerminationProtected"] != true
        && memory.settings.was_just_written(PROTECTION, subject.now);
    if cluster.is_leaving() || memory.is_terminating {
        draft.condition =
            Condition::Working { on: format!("cluster {} is TERMINATING", cluster.id), announced: true };
    } else if cluster.is_protected() && !was_just_lifted {
        draft.changes.push(presence.refused(how_to_lift_protection(&cluster.id)));
    } else {
        draft.changes.push(presence.disruptive(termination(cluster)));
    }
    draft
}

pub fn how_to_lift_protection(id: &str) -> String {
    format!(
        "cluster {id} has termination protection, which trueup never lifts in order to delete; set \
         Instances.TerminationProtected to false and deploy, or run `aws emr modify-cluster-attributes \
         --cluster-id {id} --no-termination-protected`, then delete again"
    )
}

/// Ends the clusters that a repeated launch made besides the one that we keep.
pub fn twins(subject: &Subject<'_>, memory: &Memory, observed: &Observed) -> Vec<Change<Action>> {
    let is_twin = |cluster: &&LiveCluster| {
        !cluster.is_leaving()
            && subject.identity.owns(&cluster.tags)
            && memory.id.as_ref() != Some(&cluster.id)
    };
    let remove = |twin: &LiveCluster| {
        let presence = Difference::new("Twin", &twin.id, "absent");
        if twin.is_protected() {
            presence
                .reported(format!("{} is a duplicate with termination protection; end it yourself", twin.id))
        } else {
            presence.disruptive(termination(twin)).because(Cause::Housekeeping)
        }
    };
    observed.namesakes.iter().filter(is_twin).map(remove).collect()
}

fn termination(cluster: &LiveCluster) -> Action {
    Action::new(&cluster.id, Call::Terminate).noting(Note::Terminated { id: cluster.id.clone() })
}
