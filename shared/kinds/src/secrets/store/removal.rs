//! Decides how a store, or one of its secrets, comes to an end.

use trueup_contract::tags::{self, TagChanges, TagEdit};
use trueup_contract::{
    Cause, Change, Condition, Difference, Occasion, Plan, Removal, SETTLING, Situation, Tags,
};

use super::context::{Context, Findings, defer};
use super::memory::Slot;
use super::{Action, Live, Memory, SecretStore, marker_name};
use crate::secrets::secret_name;

pub fn of_store(situation: Situation<'_, SecretStore>, removal: Removal) -> Plan<Memory, Action> {
    let (context, mut memory) = (Context::of(&situation), situation.memory.clone());
    let mut findings = Findings::default();
    for path in memory.paths(&context.subject, context.spec) {
        let slot = memory.slots.entry(path.clone()).or_default();
        if removal == Removal::Destroy || is_undone(&context, slot) || is_twin(&context, &path, slot) {
            of_path(&context, &path, slot, &mut findings);
        } else {
            of_released_path(&context, &path, slot, &mut findings);
        }
    }
    of_marker(&context, removal, &mut memory, &mut findings);
    let condition = match findings.waiting_on {
        Some(what) => Condition::working(what),
        None if findings.changes.is_empty() => Condition::Absent,
        None => Condition::Ready,
    };
    Plan::new(memory, condition).with_changes(findings.changes)
}

/// An adoption that is rolled back takes away the secrets that it added.
fn is_undone(context: &Context<'_>, slot: &Slot) -> bool {
    context.occasion == Occasion::Rollback && context.subject.adopting && slot.came_with_adoption
}

/// A new secret at a dropped path, or in a store that had nothing left, comes from a create that landed
/// late. Nobody wants it, and it would keep its name from the store that is built next.
fn is_twin(context: &Context<'_>, path: &str, slot: &Slot) -> bool {
    let Context { subject, observed, .. } = context;
    let is_late = |live: &Live| {
        slot.is_fresh(live) || (slot.arn.as_ref() != Some(&live.arn) && subject.search_since.is_some())
    };
    (subject.service.is_missing || slot.removed) && observed.secrets.get(path).is_some_and(is_late)
}

fn of_released_path(context: &Context<'_>, path: &str, slot: &mut Slot, findings: &mut Findings) {
    slot.created |= context.subject.adopted.is_none();
    let untagging = untag(context, path, slot, findings);
    // From here on, tags like ours are a later store's.
    if untagging.is_empty() && !context.subject.may_not_show(slot.restoring_at) {
        slot.restoring_at = None;
    }
    findings.changes.extend(untagging);
}

/// A secret whose path has left the template is deleted only if trueup made it.
pub fn of_dropped_path(context: &Context<'_>, path: &str, slot: &mut Slot, findings: &mut Findings) {
    let subject = &context.subject;
    // A rollback that comes right after the create is the first to see the secret.
    let live = context.observed.secrets.get(path);
    slot.created |= live.and_then(|live| slot.origin_is_ours(subject, live)) == Some(true);
    let was_found =
        |live: &&Live| subject.adopted.is_some() && !slot.created && slot.arn.as_ref() == Some(&live.arn);
    let Some(live) = live.filter(was_found) else {
        return of_path(context, path, slot, findings);
    };
    let untagging = untag(context, path, slot, findings);
    if !untagging.is_empty() {
        findings.changes.extend(untagging);
    } else if !slot.removed && subject.may_not_show(slot.untagged_at.max(slot.restoring_at)) {
        findings.waiting_on =
            Some(format!("secret {} may just have been tagged", secret_name(&context.store, path)));
    } else {
        (slot.removed, slot.deleted_arn) = (true, Some(live.arn.clone()));
    }
}

/// Plans the deletion of one secret, and marks its slot once it is gone.
fn of_path(context: &Context<'_>, path: &str, slot: &mut Slot, findings: &mut Findings) {
    let subject = &context.subject;
    let name = secret_name(&context.store, path);
    let observed = context.observed.secrets.get(path);
    if slot.stays_removed(observed) {
        return;
    }
    slot.removed = false;
    let ours = observed.filter(|live| slot.may_delete(subject, live));
    if let Some(live) = ours {
        slot.catch_up(live, subject.now);
    }
    // A forced deletion goes on in the background, and the name is taken until it is over.
    let is_being_purged =
        |date| context.spec.recovery_window_in_days == 0 && subject.now.duration_since(date).abs() < SETTLING;
    let awaited = match ours.map(|live| (live, live.deleted_date)) {
        // The function's role may delete only what carries its tags.
        Some((live, None)) if !live.tags.contains_key(tags::INSTALLATION) => {
            let retag = Action::Tag { arn: live.arn.clone(), edit: TagEdit::Set(subject.identity.tags()) };
            let difference =
                Difference::new(format!("Secrets.{path}"), format!("{name}, untagged"), "absent");
            return findings.changes.push(difference.disruptive(retag));
        }
        Some((live, None)) => {
            // Without an ARN it is the late result of a creation that has been called off.
            let is_stray = slot.arn.is_none() && !context.spec.secrets.contains_key(path);
            let deletion = Difference::new(format!("Secrets.{path}"), name, "absent")
                .disruptive(Action::Delete { arn: live.arn.clone() });
            findings.changes.push(deletion.because(if is_stray {
                Cause::Housekeeping
            } else {
                Cause::Declaration
            }));
            return;
        }
        Some(_) if subject.may_not_show(slot.restoring_at) => "may just have been restored",
        Some((_, Some(date))) if is_being_purged(date) => "is being purged",
        None if observed.is_none() && slot.is_ahead_of(subject, None) => "is not visible yet",
        _ => {
            (slot.arn, slot.restoring_at) = (None, None);
            slot.removed = true;
            slot.deleted_arn = ours.map(|live| live.arn.clone()).or(slot.deleted_arn.take());
            return;
        }
    };
    findings.waiting_on = Some(format!("secret {name} {awaited}"));
}

/// A secret that is scheduled for deletion cannot be untagged.
fn untag(context: &Context<'_>, path: &str, slot: &Slot, findings: &mut Findings) -> Vec<Change<Action>> {
    let Some(live) = context.observed.secrets.get(path) else { return Vec::new() };
    let subject = &context.subject;
    if live.deleted_date.is_some() && subject.may_not_show(slot.restoring_at) {
        let name = secret_name(&context.store, path);
        findings.waiting_on = Some(format!("secret {name} may just have been restored"));
    }
    let has_our_tags = subject.identity.owns(&live.tags) || slot.awaits_our_tags(subject, live);
    if live.deleted_date.is_some() || slot.stays_removed(Some(live)) || !has_our_tags {
        return Vec::new();
    }
    let action = |edit| Action::Tag { arn: live.arn.clone(), edit };
    TagChanges::releasing(&live.tags).into_changes(&format!("Secrets.{path}.Tags"), action)
}

fn of_marker(context: &Context<'_>, removal: Removal, memory: &mut Memory, findings: &mut Findings) {
    let Context { subject, store, observed, .. } = context;
    let is_ours = |tags: &&Tags| {
        let lost_its_tags = context.marked && !subject.adopting && !tags.contains_key(tags::INCARNATION);
        subject.identity.owns(tags) || lost_its_tags
    };
    if observed.marker.is_some() {
        memory.marker_created_at = None;
    }
    match (observed.marker.as_ref().filter(is_ours), removal) {
        (Some(_), Removal::Destroy) => {
            let mut deletion = Difference::new("Marker", marker_name(store), "absent")
                .disruptive(Action::DeleteMarker { store: store.clone() });
            // The name stays ours for as long as any secret is.
            if !findings.changes.is_empty() || findings.waiting_on.is_some() {
                defer(&mut deletion);
            }
            findings.changes.push(deletion);
        }
        (Some(tags), Removal::Release) => {
            let untag = |edit| Action::TagMarker { store: store.clone(), edit };
            findings.changes.extend(TagChanges::releasing(tags).into_changes("Tags", untag));
        }
        (None, _) if subject.is_settling(memory.marker_created_at) => {
            findings.waiting_on = Some(format!("parameter {} is not visible yet", marker_name(store)));
        }
        (None, _) => memory.marked = false,
    }
}
