//! Changes a task group's nodes: a new group comes up at the current size, and then the old one is emptied.

use trueup_contract::{Change, Condition, Difference, Impact};

use super::context::{ClusterContext, Plan};
use super::pool_fields::MAX_TASK_GROUPS;
use super::pool_index::{Found, overflows};
use super::spec::Pool;
use super::{Memory, immutable, launch};
use crate::emr::route::ClusterEvent;
use crate::emr::scaling::Sizes;
use crate::emr::scaling::slot::{Owner, Slot};
use crate::emr::{Action, LiveCluster, LivePool};

/// The groups that keep their nodes until the one with this field has its own.
fn outgoing<'a>(context: &ClusterContext<'a>, memory: &Memory, field: &str) -> Vec<&'a LivePool> {
    let awaits = |live: &LivePool| memory.pool_index.retired.get(&live.id)?.awaits.as_deref();
    context.live_pools().iter().filter(|live| awaits(live) == Some(field)).collect()
}

/// A new group that one of EMR's policies is to size starts where that policy had the old one.
pub fn start_at_current_size(
    context: &ClusterContext<'_>,
    memory: &Memory,
    pool: &Pool<'_>,
    slot: &mut Slot<'_>,
) {
    let size = outgoing(context, memory, &pool.field).iter().map(|old| old.requested.total()).max();
    let is_unsized = slot.live.is_none_or(|live| live.requested.total() == 0);
    if let Some(size) = size.filter(|_| is_unsized && slot.owner != Owner::Declaration) {
        (slot.owner, slot.base) = (Owner::Declaration, pool.properties().group_size(size));
    }
}

/// Adds the task pools that the cluster lacks. One that takes another's place shows what is new about it.
pub fn additions(
    context: &ClusterContext<'_>,
    memory: &mut Memory,
    cluster: &LiveCluster,
    found: &[Found<'_>],
    sizes: &Sizes,
) -> Vec<Change<Action>> {
    let explain = |memory: &Memory, absence: Difference| {
        let pool = context.pools.iter().find(|pool| pool.field == absence.field);
        let old = outgoing(context, memory, &absence.field).pop();
        let edits = pool.zip(old).map(|(pool, old)| immutable::of_shape(pool, &old.settings));
        edits.filter(|edits| !edits.is_empty()).unwrap_or_else(|| vec![absence])
    };
    if overflows(context.pools, found, context.live_pools()) {
        let absent = context.pools.iter().zip(found).filter(|(_, found)| matches!(found, Found::Absent));
        let edits =
            absent.flat_map(|(pool, _)| explain(memory, Difference::new(&pool.field, "absent", "present")));
        let why = format!("EMR allows a cluster {MAX_TASK_GROUPS} task groups in its life");
        let obstacle = |edit: Difference| {
            Difference::new(edit.field, edit.live, format!("{}, and {why}", edit.declared))
        };
        return edits.map(|edit| obstacle(edit).replacing()).collect();
    }
    let mut changes = Vec::new();
    for addition in launch::additions(context, memory, cluster, found, sizes) {
        let mut edits = explain(memory, addition.difference.clone()).into_iter();
        changes.extend(edits.next().map(|difference| Change { difference, ..addition }));
        changes.extend(edits.map(|edit| edit.later(Impact::Harmless)));
    }
    changes
}

/// Lets each old group be emptied once the new one has as many nodes, or all that it is to have.
pub fn hand_over(
    context: &ClusterContext<'_>,
    memory: &mut Memory,
    cluster: &LiveCluster,
    found: &[Found<'_>],
    sizes: &Sizes,
    plan: &mut Plan,
) {
    for old in context.live_pools() {
        let Some(retired) = memory.pool_index.retired.get_mut(&old.id) else { continue };
        let Some(field) = retired.awaits.clone() else { continue };
        if old.requested.total() > 0 {
            let count = format!("{}.InstanceCount", retired.field);
            let emptying = Difference::new(count, old.requested.total(), 0).later(Impact::Harmless);
            // Only an edit retires a group, though the former declaration's plan may list this too.
            plan.changes.push(Change { is_edit: true, ..emptying });
        }
        let new = context.pools.iter().zip(found).find(|(pool, _)| pool.field == field);
        let awaited = new.and_then(|(pool, found)| {
            let Some(new) = found.live() else { return Some(format!("a new group for {}", pool.label)) };
            let wanted = sizes.get(&field).map_or(new.requested, |size| size.units).total();
            let (has, needs) =
                (new.running.total().min(new.requested.total()), wanted.min(old.running.total()));
            (has < needs).then(|| {
                format!(
                    "the new group of {}, which has {has} of {needs} nodes and is {}",
                    pool.label,
                    new.describe()
                )
            })
        });
        match awaited {
            None => retired.awaits = None,
            Some(awaited) if plan.condition == Condition::Ready => {
                plan.may_wait_long = true;
                plan.condition =
                    Condition::working(format!("{} keeps its nodes, and waits for {awaited}", old.id));
                plan.topics.extend(context.is_managed().then(|| ClusterEvent::Resized.topic(&cluster.id)));
            }
            Some(_) => {}
        }
    }
}
