//! Custom::EmrCapacity: scaling for a cluster that something else created.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use trueup_contract::properties::{Field, Problems, Shape, TextRule};
use trueup_contract::{
    Attributes, Bounds, Condition, Difference, Kind, Occasion, Plan, Profile, Removal, Signal, SignalBody,
    Situation, Tags,
};

use super::listening::listen;
use super::live::is_cluster_id;
use super::route::ClusterEvent;
use super::scaling::slot::{self, Owner, Slot};
use super::scaling::{Rule, ScalingInput, ScalingState, let_go, plan_sizes, reject_all, rule};
use super::values::{earliest, is_default};
use super::watch::Watch;
use super::{Action, Form, LiveCluster, LivePool, Need, Observed, Reads, Receipt, Role, pool, reading};

pub struct EmrCapacity;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Spec {
    cluster_id: String,
    scaling: Vec<Rule>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Both are set once the cluster has been seen.
    cluster_id: Option<String>,
    form: Option<Form>,
    #[serde(rename = "steering", skip_serializing_if = "is_default")]
    scaling: ScalingState,
    #[serde(skip_serializing_if = "is_default")]
    watch: Watch,
    /// Why the cluster ended, and whether it finished as declared. That costs no further calls.
    #[serde(skip_serializing_if = "is_default")]
    ending: Option<(String, bool)>,
    /// The pools that a target has named by id. Their names may be shared, so their ids key their levels.
    #[serde(skip_serializing_if = "is_default")]
    named_by_id: BTreeSet<String>,
}

impl Memory {
    /// The calls that the next look makes.
    pub fn reads(&self, spec: &Spec) -> Reads {
        let scales_policy =
            spec.scaling.iter().any(|rule| rule.target.eq_ignore_ascii_case(slot::MANAGED_SCALING));
        let may_be_managed = self.scaling.may_be_managed(&spec.scaling);
        Reads {
            cluster_id: self
                .ending
                .is_none()
                .then(|| self.cluster_id.as_ref().unwrap_or(&spec.cluster_id).clone()),
            form: self.form,
            managed_scaling: match (scales_policy, may_be_managed) {
                (true, _) => Need::Yes,
                (false, true) => Need::IfOffered,
                (false, false) => Need::No,
            },
            alarms: rule::alarm_names(&spec.scaling),
            ..Reads::default()
        }
    }

    /// The calls of a look before letting go. There are none unless we have had a say in a size.
    pub fn reads_for_removal(&self, spec: &Spec) -> Reads {
        if !self.scaling.may_owe() {
            return Reads::default();
        }
        Reads { alarms: Vec::new(), ..self.reads(spec) }
    }

    /// Whether a look that did not ask for a managed scaling policy now has cause to.
    pub fn suspects_managed_scaling(&self, observed: &Observed) -> bool {
        self.scaling.is_surprised_by(observed)
    }
}

impl Kind for EmrCapacity {
    const PROFILE: Profile = Profile::guest("Custom::EmrCapacity", &["DriftPolicy", "DriftInterval"]);

    type Spec = Spec;
    type Memory = Memory;
    type Observed = Observed;
    type Action = Action;
    type Receipt = Vec<Receipt>;

    fn fields() -> Vec<Field> {
        let id = TextRule::checked(1, 256, |id| {
            is_cluster_id(id)
                .then_some(())
                .ok_or_else(|| "is not a cluster's id; give one such as j-2AXXXXXXGAPLF".to_owned())
        });
        let capacity = Field::new("Capacity", pool::units()).required().about("The declared count.");
        vec![
            Field::new("ClusterId", Shape::Text(id))
                .required()
                .replaces()
                .about("The cluster to scale. Changing it lets go of the former cluster, as a Delete does."),
            rule::field(vec![capacity]).required(),
        ]
    }

    fn check(spec: &Spec, _tags: &Tags, _bounds: &Bounds, problems: &mut Problems) {
        rule::check(&spec.scaling, problems);
        for (index, rule) in spec.scaling.iter().enumerate() {
            if spec.scaling[..index].iter().any(|earlier| earlier.target == rule.target) {
                problems.add(
                    format!("Scaling[{index}].Target"),
                    format!("{} is given twice; remove one", rule.target),
                );
            }
        }
    }

    fn plan(situation: Situation<'_, Self>) -> Plan<Memory, Action> {
        let mut plan = Plan::new(situation.memory.clone(), Condition::Ready);
        let Situation { spec, observed, signals, subject, .. } = &situation;
        plan.condition = condition(&situation, &mut plan);
        if plan.outcomes.is_empty()
            && let Condition::Working { on: why, .. } | Condition::Finished(why) | Condition::Missing(why) =
                &plan.condition
        {
            plan.outcomes = reject_all(signals, why);
        }
        if !matches!(plan.condition, Condition::Missing(_)) {
            let id = plan.memory.cluster_id.clone().unwrap_or_else(|| spec.cluster_id.clone());
            plan.attributes = Some(Attributes::from([("ClusterId".to_owned(), id.clone())]));
            plan.cloud_id = Some(id);
        }
        plan.wake_at = earliest([plan.wake_at, plan.memory.watch.follow_up(observed, signals, subject.now)]);
        let mut reads = plan.memory.reads(spec);
        if plan.memory.suspects_managed_scaling(observed) {
            reads.managed_scaling = Need::IfOffered;
        }
        plan.check_cost = reads.cost();
        listen(&mut plan, Some(&spec.cluster_id), observed);
        plan.reading = reading::complete(plan.reading, observed, true);
        plan
    }

    /// The cluster keeps running, without what we added for a while.
    fn plan_removal(situation: Situation<'_, Self>, _removal: Removal) -> Plan<Memory, Action> {
        let mut plan = Plan::new(situation.memory.clone(), Condition::Absent);
        plan.outcomes = reject_all(situation.signals, "the resource is being deleted");
        let observed = &situation.observed;
        let Some(cluster) = observed.cluster.as_ref().filter(|cluster| !cluster.is_leaving()) else {
            return plan;
        };
        let Some(pools) = &observed.pools else {
            return Plan { condition: unlisted(cluster), ..plan };
        };
        let minimum = slot::minimum_as_pool(&observed.managed_scaling, pools);
        let slots = slots(&situation, &mut plan.memory, minimum.as_ref());
        let mut scaling = std::mem::take(&mut plan.memory.scaling);
        // Like a deploy, it does not wait for a resize that may never end.
        let input =
            ScalingInput { occasion: Occasion::Deploy, ..scaling_input(&situation, &slots, &scaling) };
        let_go(&input, &mut scaling, &mut plan);
        plan.memory.scaling = scaling;
        plan
    }

    fn remember(memory: &mut Memory, receipts: Vec<Receipt>, now: Timestamp) {
        receipts.iter().for_each(|receipt| memory.scaling.remember(receipt, now));
    }

    fn merge(action: &mut Action, other: Action) -> Option<Action> {
        action.absorb(other)
    }
}

/// Says how the cluster stands, and plans its capacity if it is alive.
fn condition(situation: &Situation<'_, EmrCapacity>, plan: &mut Plan<Memory, Action>) -> Condition {
    let Situation { spec, observed, .. } = situation;
    if let Some(former) = plan.memory.cluster_id.clone().filter(|id| *id != spec.cluster_id) {
        plan.changes.push(Difference::new("ClusterId", former, &spec.cluster_id).replacing());
        plan.outcomes = reject_all(situation.signals, "the resource is moving to another cluster");
        return Condition::Ready;
    }
    let ending = observed.cluster.as_ref().filter(|cluster| cluster.is_leaving()).map(|cluster| {
        let ending = (cluster.describe(), cluster.has_finished() && plan.memory.cluster_id.is_some());
        plan.memory.ending =
            (cluster.has_ended() && plan.memory.cluster_id.is_some()).then(|| ending.clone());
        ending
    });
    let cluster = match (ending.or(plan.memory.ending.clone()), &observed.cluster) {
        (Some((why, true)), _) => return Condition::Finished(why),
        (Some((why, false)), _) => return Condition::Missing(why),
        (None, None) => return Condition::Missing(format!("cluster {} does not exist", spec.cluster_id)),
        (None, Some(cluster)) => cluster,
    };
    (plan.memory.cluster_id, plan.memory.form) = (Some(cluster.id.clone()), Some(cluster.form));
    let Some(pools) = &observed.pools else {
        return unlisted(cluster);
    };

    let mut scaling = std::mem::take(&mut plan.memory.scaling);
    scaling.is_managed = observed.is_managed();
    if let Some(core) = pools.iter().find(|pool| pool.role == Role::Core) {
        scaling
            .replication
            .get_or_insert_with(|| slot::replication(&cluster.settings, core.properties(), core.requested));
    }
    let minimum = slot::minimum_as_pool(&observed.managed_scaling, pools);
    let slots = slots(situation, &mut plan.memory, minimum.as_ref());
    let is_ours = |signal: &Signal| match &signal.body {
        SignalBody::Scale(request) => {
            [cluster.id.as_str(), cluster.name()].contains(&request.cluster.as_str())
        }
        _ => true,
    };
    let (signals, strays): (Vec<_>, Vec<_>) = situation.signals.iter().cloned().partition(is_ours);
    plan.outcomes = reject_all(&strays, "the resource has moved to another cluster");
    let input = ScalingInput { signals: &signals, ..scaling_input(situation, &slots, &scaling) };
    plan_sizes(&input, &mut scaling, plan);
    plan.topics.extend(ClusterEvent::of_interest(cluster, scaling.is_managed));
    plan.memory.scaling = scaling;
    if cluster.is_up() {
        Condition::Ready
    } else {
        Condition::Working { on: cluster.describe(), announced: true }
    }
}

fn unlisted(cluster: &LiveCluster) -> Condition {
    Condition::working(format!("the nodes of cluster {} are not listed yet", cluster.id))
}

fn slots<'a>(
    situation: &'a Situation<'_, EmrCapacity>,
    memory: &mut Memory,
    minimum: Option<&'a LivePool>,
) -> Vec<Slot<'a>> {
    let Situation { spec, observed, .. } = situation;
    let owner = |pool: &LivePool| match (observed.is_managed(), pool.has_scaling_policy()) {
        (true, _) => Owner::ManagedScaling,
        (_, true) => Owner::AutoScaling,
        _ => Owner::Others,
    };
    let slot = |pool: &'a LivePool| {
        let mut slot = Slot::of_live(pool, owner(pool));
        if spec.scaling.iter().any(|rule| rule.target == pool.id) {
            memory.named_by_id.insert(pool.id.clone());
            slot.label.clone_from(&pool.id);
        }
        if memory.named_by_id.contains(&pool.id) {
            slot.field = pool.form.field(pool.role, &pool.id);
        }
        slot
    };
    (observed.pools.iter().flatten().filter(|pool| !pool.has_ended()))
        .map(slot)
        .chain(minimum.map(|minimum| Slot::of_policy(&minimum.settings, Some(minimum))))
        .collect()
}

fn scaling_input<'a>(
    situation: &'a Situation<'_, EmrCapacity>,
    slots: &'a [Slot<'a>],
    scaling: &ScalingState,
) -> ScalingInput<'a> {
    ScalingInput {
        rules: &situation.spec.scaling,
        former: &situation.previous.unwrap_or(situation.spec).scaling,
        slots,
        observed: &situation.observed,
        aliases: &[],
        replication: scaling.replication.unwrap_or(1),
        manual_hold: None,
        signals: situation.signals,
        occasion: situation.occasion,
        now: situation.subject.now,
    }
}
