//! Decides what an AKS cluster needs.

use serde_json::json;
use trueup_contract::tags::describe_owner;
use trueup_contract::text::digest;
use trueup_contract::{
    Attributes, Change, Condition, Difference, Impact, Occasion, Plan, Situation, Subject,
};

use super::amendment::Target;
use super::id::ClusterId;
use super::memory::Ending;
use super::needs::{Comparison, Need, Queue, differing};
use super::unanswered::Unanswered;
use super::{
    Action, AksCluster, Contents, Live, Memory, Observed, Request, Secret, Spec, Verb, is_cluster_id,
    kubeconfig, pools, settings, tags,
};

pub fn presence(situation: Situation<'_, AksCluster>) -> Plan<Memory, Action> {
    let Situation { subject, occasion, spec, previous, mut memory, observed, .. } = situation;
    let goal = digest(&[&json!([spec, subject.tags]).to_string()], 12);
    let ending = memory.follow(&observed, subject.now).filter(|ending| ending.operation.goal == goal);
    let Some(live) = memory.recognise(&subject, spec, &observed) else {
        return match ending.and_then(|ending| ending.error) {
            Some(error) => Plan::new(memory, Condition::Failed(error)),
            None => absence(&subject, spec, memory, &observed, goal),
        };
    };
    let id = memory.cluster_id(&subject, spec);
    let activity = memory.activity(live);
    // A write of ours may still be on its way during a deploy, or while a call's outcome is unknown.
    if occasion == Occasion::Routine && activity.is_none() && subject.search_since.is_none() {
        memory.forget_removed(live);
    }
    if let Some(previous) = previous.filter(|_| subject.adopting) {
        memory.note_declared(previous);
    }
    memory.note_found(occasion, spec, previous, live);
    memory.note_gone(live);
    memory.token = Some(subject.identity.incarnation.clone());
    memory.note_declared(spec);
    memory.unanswered.take_if(|sent| subject.search_since.is_none() || !sent.can_land(live));

    let failure = ending.and_then(|ending| failure(ending, live, occasion));
    let moves = moves(&id, spec);
    let is_partial = !moves.is_empty();
    let changes = match subject.other_installation(&live.tags()) {
        Some(refusal) => vec![refusal],
        None if is_partial => moves,
        None if live.state() == "Deleting" => Vec::new(),
        // A deploy stops at a failure by itself. Its rollback needs the list, to tell edits from drift.
        None if failure.is_some() && occasion == Occasion::Routine => Vec::new(),
        None => {
            let incarnation = &subject.identity.incarnation;
            let mut findings = Comparison { incarnation, spec, previous, memory: &memory, live }.findings();
            findings.needs.splice(..0, tags::needs(&subject, spec, &live.tags(), previous.is_some()));
            if occasion == Occasion::Deploy {
                findings.needs.extend(retries(spec, live));
            }
            let voiding = memory.unanswered.as_ref().and_then(|sent| sent.void(&goal));
            findings.needs.splice(..0, voiding.filter(|_| !live.is_stopped()));
            let queue = Queue { cluster_id: &id, live, goal: &goal, is_busy: activity.is_some(), occasion };
            let secret = kubeconfig::changes(&subject, &mut memory, &id, observed.secret.as_ref());
            [findings.others, queue.schedule(findings.needs), secret].concat()
        }
    };
    if occasion != Occasion::Routine && memory.unanswered.is_none() {
        memory.unanswered = Unanswered::among(&changes);
    }
    let is_deploying =
        occasion != Occasion::Routine && changes.iter().any(|change| change.action().is_some());
    let condition = match (failure, activity, trouble(spec, live, &observed)) {
        (Some(error), ..) => Condition::Failed(error),
        (_, Some(activity), _) => Condition::working(activity),
        _ if kubeconfig::is_awaited(&subject, &memory, observed.secret.as_ref()) => {
            Condition::working("the kubeconfig's secret is not visible yet")
        }
        (.., Some(trouble)) if !is_deploying => Condition::Degraded(trouble),
        _ => Condition::Ready,
    };
    let secret = observed.secret.as_ref().filter(|secret| !secret.is_deleted);
    Plan {
        attributes: secret.and_then(|secret| attributes(&id, spec, live, secret)),
        // The engine's own claim on the id would not stop one that is spelt in another case.
        claims: vec![format!("aks:{}", id.to_lowercase())],
        cloud_id: Some(id),
        wake_at: memory.wake_at(),
        changes,
        is_partial,
        ..Plan::new(memory, condition)
    }
}

/// Plans for an id that holds nothing, or a cluster that is not ours.
fn absence(
    subject: &Subject<'_>,
    spec: &Spec,
    mut memory: Memory,
    observed: &Observed,
    goal: String,
) -> Plan<Memory, Action> {
    let id = memory.cluster_id(subject, spec);
    if subject.is_settling(memory.created_at) {
        return Plan::new(memory, Condition::working(format!("cluster {} is not visible yet", spec.name)));
    }
    // A create may still land at the old id. This incarnation watches for it, and a new one takes the new id.
    if memory.id.is_some() || subject.adopted.is_some() || !moves(&id, spec).is_empty() {
        let why = match observed.cluster {
            _ if !is_cluster_id(&id) => format!("{id} is not the resource id of an AKS cluster"),
            Some(_) => format!("cluster {id} was deleted, and another has taken its name"),
            None => format!("cluster {id} does not exist"),
        };
        memory.operation = None;
        return Plan::new(memory, Condition::Missing(why));
    }
    memory.note_declared(spec);
    let absence = Difference::new("AksCluster", "absent", &spec.name);
    let (condition, change) = match &observed.cluster {
        None => {
            memory.attempted_id = Some(id.clone());
            let verb = Verb::Create(settings::new_cluster(spec, &tags::wanted(subject, spec)));
            let request = Request { cluster_id: id, pool: None, verb, etag: None, goal };
            (Condition::Absent, absence.harmless(Action::Azure(request)))
        }
        Some(occupant) if occupant.state() == "Deleting" => {
            let waiting = Condition::working(format!("an earlier cluster {} is Deleting", spec.name));
            (waiting, absence.later(Impact::Harmless))
        }
        Some(occupant) => {
            let why = format!(
                "resource group {} already holds a cluster {} ({}); choose another name, or take it over with `Adopt: {id}`",
                spec.resource_group_name,
                spec.name,
                describe_owner(&occupant.tags()),
            );
            (Condition::Absent, Difference::new("Name", "taken", &spec.name).refused(why))
        }
    };
    Plan::new(memory, condition).with_changes([change])
}

/// The changes that give the cluster another id.
fn moves(id: &str, spec: &Spec) -> Vec<Change<Action>> {
    let Some(live) = ClusterId::parse(id) else { return Vec::new() };
    [
        ("Name", live.name, &spec.name),
        ("SubscriptionId", live.subscription, &spec.subscription_id),
        ("ResourceGroupName", live.resource_group, &spec.resource_group_name),
    ]
    .into_iter()
    .filter_map(|(field, live, declared)| differing(field, Some(live), Some(declared)))
    .map(Difference::replacing)
    .collect()
}

/// If Azure cannot say how the operation ended, a deploy goes by the cluster's state.
fn failure(ending: Ending, live: &Live, occasion: Occasion) -> Option<String> {
    ending
        .error
        .or_else(|| live.failure(ending.operation.pool.as_deref()).filter(|_| occasion == Occasion::Deploy))
}

/// Azure's way out of a failed operation is to be sent the same document again.
fn retries(spec: &Spec, live: &Live) -> Vec<Need> {
    let retry =
        |field: &str, target| Need::disruptive(Difference::new(field, "Failed", "Succeeded"), target, []);
    let failed_pools =
        spec.node_pools.iter().map(|pool| &pool.name).filter(|name| live.failure(Some(name)).is_some());
    let cluster = live.failure(None).map(|_| retry("State", Target::Cluster));
    let pools =
        failed_pools.map(|name| retry(&format!("{}.State", pools::path(name)), Target::Pool(name.clone())));
    cluster.into_iter().chain(pools).collect()
}

/// What is wrong that only a person can fix.
fn trouble(spec: &Spec, live: &Live, observed: &Observed) -> Option<String> {
    let kubeconfig = || match &observed.secret.as_ref()?.contents {
        Contents::Unavailable(why) => Some(format!("the kubeconfig cannot be copied: {why}")),
        _ => None,
    };
    live.failure(None)
        .or_else(|| spec.node_pools.iter().find_map(|pool| live.failure(Some(&pool.name))))
        .or_else(|| live.is_stopped().then(|| format!("cluster {} is stopped", live.name())))
        .or_else(kubeconfig)
}

fn attributes(id: &str, spec: &Spec, live: &Live, secret: &Secret) -> Option<Attributes> {
    let mut pools: Vec<&str> = live.pools.iter().map(|pool| pool.name.as_str()).collect();
    pools.sort_by_key(|name| (spec.node_pools.iter().take_while(|pool| pool.name != *name).count(), *name));
    let attributes = [
        ("Id", id),
        ("Name", live.name()),
        ("Endpoint", &live.endpoint()?),
        ("Version", live.version()?),
        ("NodePools", &pools.join(",")),
        ("KubeconfigSecretArn", &secret.arn),
    ];
    Some(attributes.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}
