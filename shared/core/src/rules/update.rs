//! Whether a deploy goes ahead in place, by replacement, or not at all.

use serde_json::Value;
use trueup_contract::{
    Cause, Change, Condition, Declaration, Difference, Impact, Plan, Remedy, Removal, Replacement,
};

use super::context::{Context, Wake};
use super::lineage;
use super::policy::Policy;
use crate::cloudformation::Retention;
use crate::model::{Incarnation, IncarnationId, Phase, Record};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UpdateStrategy {
    InPlace,
    Replace(Succession),
    Refuse(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Succession {
    pub adopts: bool,
    pub deletes_first: bool,
    pub is_missing: bool,
    pub is_forced: bool,
}

/// Whether the choice would differ if the template retained the resource. Only then is that read.
pub fn needs_retention<A>(
    record: &Record,
    id: IncarnationId,
    plan: &Plan<Value, A>,
    cx: &Context<'_>,
) -> bool {
    let retained = Retention { on_delete: true, on_replace: true };
    choose(record, id, plan, Retention::default(), cx) != choose(record, id, plan, retained, cx)
}

/// A rollback is never refused and never replaces, and neither does anything outside a deploy.
pub fn choose<A>(
    record: &Record,
    id: IncarnationId,
    plan: &Plan<Value, A>,
    retention: Retention,
    cx: &Context<'_>,
) -> UpdateStrategy {
    let Some(deploy) = record.deploy_of(id).filter(|deploy| !deploy.is_rollback) else {
        return UpdateStrategy::InPlace;
    };
    let (incarnation, declaration) = (&record[id], &deploy.declaration);
    let adoption = other_adoption(incarnation, declaration);
    // An adoption stops at whatever cannot be changed, whether or not the update has edited it.
    let counts = |change: &Change<A>| change.is_edit || incarnation.is_adopting();
    let replacing =
        plan.changes.iter().filter(|change| counts(change) && matches!(change.remedy, Remedy::Replace));
    let forcing = adoption.as_ref().map(Difference::to_string).unwrap_or_else(|| {
        replacing.map(|change| change.difference.to_string()).collect::<Vec<_>>().join(", ")
    });
    let loss = if let Condition::Missing(why) = &plan.condition { Some(why) } else { None };
    if forcing.is_empty() && loss.is_none() {
        return plan
            .refusals_where(counts)
            .or_else(|| unasked_disruption(incarnation, plan))
            .map_or(UpdateStrategy::InPlace, UpdateStrategy::Refuse);
    }
    if !incarnation.is_published() {
        return UpdateStrategy::Refuse(match (loss, incarnation.is_adopting()) {
            (Some(why), true) => format!("{why}, so it cannot be adopted"),
            (Some(why), false) => why.clone(),
            (None, true) => {
                format!("cannot adopt a resource whose fixed properties differ (live -> declared): {forcing}")
            }
            (None, false) => {
                format!("what was built differs in fixed properties (live -> declared): {forcing}")
            }
        });
    }
    let stays_missing = || Policy::of(record, id, cx.all_paused).denial_of_recreation().is_some();
    if forcing.is_empty() && cx.kind.profile().owns_resource && stays_missing() {
        return UpdateStrategy::InPlace;
    }

    let adopts = adoption.is_some();
    let is_missing = plan.is_missing(incarnation.awaits_rebuild());
    let collides = !adopts
        && !plan.rollout.may_overlap
        && cx.kind.collides(&incarnation.declaration.spec, &incarnation.resource.memory, &declaration.spec);
    let is_released = incarnation.removal_on_delete() == Removal::Release;
    let is_kept = is_released || retention.on_replace;
    let seems_retained =
        incarnation.stands_in_for_adopted() && incarnation.declaration.policies.on_delete.is_none();
    let forced = format!("the replacement forced by {forcing}");
    UpdateStrategy::Refuse(match &plan.protection {
        _ if !is_missing && declaration.policies.replacement == Replacement::Refuse => format!(
            "this update would replace the resource, because of {forcing}; undo that, or set `Replacement: Allow`"
        ),
        _ if !is_missing && collides && is_released => format!(
            "{forced} must delete this resource first, but its OnDelete is Retain; deploy `OnDelete: Delete` on its \
             own, then this change"
        ),
        _ if loss.is_none() && incarnation.writes.touched && collides && seems_retained => format!(
            "{forced} must delete this resource first, but it stands in for an adopted one; deploy \
             `OnDelete: Delete` on its own, then this change"
        ),
        _ if !is_missing && collides && is_kept => format!(
            "{forced} must delete this resource first, but its UpdateReplacePolicy is Retain; remove that policy, or \
             undo the change"
        ),
        Some(protection) if !is_kept => format!(
            "{forced} would leave two running: {protection}, then this change, or keep the old one with \
             `UpdateReplacePolicy: Retain`"
        ),
        _ => {
            let deletes_first = collides && !is_kept;
            return UpdateStrategy::Replace(Succession {
                adopts,
                deletes_first,
                is_missing,
                is_forced: !forcing.is_empty(),
            });
        }
    })
}

/// People release a resource in order to change it by hand, and an unrelated deploy must not undo that.
fn unasked_disruption<A>(incarnation: &Incarnation, plan: &Plan<Value, A>) -> Option<String> {
    let is_unasked = |change: &&Change<A>| {
        change.is_actionable()
            && !change.is_edit
            && change.cause == Cause::Declaration
            && change.impact != Impact::Harmless
    };
    let unasked: Vec<_> =
        plan.changes.iter().filter(is_unasked).map(|it| it.difference.to_string()).collect();
    (incarnation.is_adopting() && !unasked.is_empty()).then(|| {
        format!(
            "it was released, and taking it back would destroy something (live -> declared): {}; put the \
             live values in the template",
            unasked.join(", ")
        )
    })
}

/// Set if a declaration's `Adopt` names some other resource than this one.
fn other_adoption(incarnation: &Incarnation, declaration: &Declaration) -> Option<Difference> {
    let (adopt, live) = (declaration.policies.adopt.as_ref()?, incarnation.resource.cloud_id.as_ref());
    let is_other = Some(adopt) != incarnation.origin.adopt() && Some(adopt) != live;
    is_other.then(|| Difference::new("Adopt", live.map_or("", String::as_str), adopt))
}

/// Turns the pending update into the deploy of a new incarnation.
pub fn begin_successor(record: &mut Record, id: IncarnationId, succession: Succession, cx: &Context<'_>) {
    let Some(header) = record.pending.as_ref().map(|pending| pending.header.clone()) else { return };
    let declaration = record.declaration_for(id).clone();
    let predecessor = &mut record[id];
    let memory = cx.kind.inherit(&predecessor.resource.memory).ok().filter(|_| succession.is_missing);
    predecessor.replaced.found_missing = succession.is_missing;
    predecessor.replaced.was_forced = succession.is_forced;
    if succession.deletes_first {
        predecessor.replaced.deleted_first = true;
        predecessor.remove(Removal::Destroy, cx.now);
    }
    if cx.kind.profile().hands_over {
        // It gets a turn at once, so that its successor starts from how it is now.
        predecessor.timing.wake_at = Some(cx.now);
        predecessor.resource.is_missing |= succession.is_missing;
        record.last_served = Some(id);
    }
    let successor = lineage::add(record, &header, declaration, succession.adopts);
    record[successor].resource.memory = memory.unwrap_or_default();
    if let Some(deploy) = record.deploy_mut() {
        deploy.incarnation = successor;
    }
}

/// Holds back an incarnation that has not begun while another occupies its place.
pub fn make_room(record: &mut Record, id: IncarnationId, cx: &Context<'_>) -> Option<Wake> {
    let (mut wake, adopts) = (None, record[id].origin.adopted().is_some());
    for other in in_the_way_of(record, id, cx) {
        let other = &mut record[other];
        match other.phase() {
            Phase::Removing { .. } => wake = wake.or(Some(Wake::Behind)),
            // A successor that the stack turned back from gives up the place, Delete or no Delete.
            Phase::Active { .. } if other.id > id || other.stack_ids.rolled_back => {
                other.abandon(cx.now);
                wake = Some(Wake::Again);
            }
            Phase::DeleteFailed if adopts => {
                other.remove(Removal::Release, cx.now);
                wake = Some(Wake::Again);
            }
            _ => {}
        }
    }
    wake
}

/// A missing resource is replaced without being deleted first only if it is retained. Its successor is then
/// retained too, so a rollback leaves it to the stack to say whether that one goes.
pub fn wait_for_cleanup(record: &Record, id: IncarnationId, cx: &Context<'_>) -> Option<String> {
    let is_successor = |other: &&Incarnation| other.id > id && other.is_active() && other.is_published();
    let is_occupied = record.incarnations.iter().filter(is_successor).any(|it| collides(record, id, it, cx));
    (is_occupied && record.deploy_of(id).is_some() && !record[id].replaced.deleted_first)
        .then(|| "its successor has its place until the stack has deleted that".to_owned())
}

fn collides(record: &Record, id: IncarnationId, other: &Incarnation, cx: &Context<'_>) -> bool {
    let declaration = record.declaration_for(id);
    other.declaration.type_name == declaration.type_name
        && cx.kind.collides(&other.declaration.spec, &other.resource.memory, &declaration.spec)
}

pub fn in_the_way_of(record: &Record, id: IncarnationId, cx: &Context<'_>) -> Vec<IncarnationId> {
    let incarnation = &record[id];
    let is_in_the_way = |other: &&Incarnation| match incarnation.origin.adopted() {
        Some(adopted) => other.resource.cloud_id.as_deref() == Some(adopted),
        None => collides(record, id, other, cx),
    };
    let others = record.incarnations.iter().filter(|other| other.id != id && !other.is_removed());
    others.filter(|_| !incarnation.writes.touched).filter(is_in_the_way).map(|other| other.id).collect()
}
