//! Decides what one declared secret needs.

use jiff::{SignedDuration, Timestamp};
use trueup_contract::tags::{self, TagEdit};
use trueup_contract::{Change, Difference, Tags};

use super::context::{Context, Findings, defer};
use super::memory::{Effect, Slot};
use super::spec::Keys;
use super::values::Comparison;
use super::{Action, Live};
use crate::secrets::secret_name;

const DEFAULT_KMS_KEY: &str = "alias/aws/secretsmanager";
const LONGEST_RECOVERY_WINDOW: SignedDuration = SignedDuration::from_hours(30 * 24);

pub fn plan(context: &Context<'_>, path: &str, keys: &Keys, slot: &mut Slot, findings: &mut Findings) {
    let subject = &context.subject;
    let (name, field) = (secret_name(&context.store, path), format!("Secrets.{path}"));
    // What an edit of the value needs done first is part of that edit, and so must not read like drift.
    let is_edited = context.previous.is_some_and(|previous| previous.secrets.contains_key(path))
        && !context.edited_keys(path).is_empty();
    let declared = if is_edited { format!("{name}, edited") } else { name.clone() };
    let live = context.observed.secrets.get(path);
    let is_added = context.previous.is_some_and(|previous| !previous.secrets.contains_key(path));
    // A secret that is restored for a new path would not be there otherwise, so it counts as created.
    let is_brought_in = is_added && live.is_none_or(|live| live.deleted_date.is_some());
    if let Some(live) = live {
        if let Some(why) = obstacle(context, &name, slot, live) {
            return findings.changes.push(Difference::new(field, "taken", declared).refused(why));
        }
        slot.created =
            slot.origin_is_ours(subject, live).map_or(slot.created, |is_ours| is_ours || is_brought_in);
        slot.arn = Some(live.arn.clone());
        slot.catch_up(live, subject.now);
    }
    slot.deleted_arn = None;
    let is_tagged = live.is_some_and(|live| subject.identity.owns(&live.tags));
    slot.untagged_at = if is_tagged {
        slot.untagged_at.filter(|at| subject.is_settling(Some(*at)))
    } else {
        Some(subject.now)
    };
    if std::mem::take(&mut slot.removed) && live.is_none() {
        for key in slot.keys.clone().keys() {
            slot.record(key, Effect::Removed, "");
        }
    }
    if slot.is_ahead_of(subject, live) {
        findings.waiting_on = Some(format!("the new version of secret {name} is not visible yet"));
        return;
    }
    slot.came_with_adoption |= subject.adopting && is_brought_in;
    match live {
        None => {
            if let Some(version) =
                Comparison::of(context, path, keys, None, slot).into_version(slot, findings)
            {
                let (absence, tags) =
                    (Difference::new(field, "absent", declared), context.wanted_tags(&name, &Tags::new()));
                findings.changes.push(absence.harmless(Action::Create { name, tags, version }));
            }
        }
        Some(live) if live.deleted_date.is_some() => {
            slot.restoring_at = Some(subject.now);
            let restore = Action::Restore { arn: live.arn.clone() };
            findings
                .changes
                .push(Difference::new(field, "scheduled for deletion", declared).harmless(restore));
        }
        Some(live) => {
            let first = findings.changes.len();
            Comparison::of(context, path, keys, Some(live), slot).into_update(slot, findings);
            findings.changes.extend(kms_change(context, &field, live));
            if is_tagged {
                slot.restoring_at = None;
            } else {
                // The function's role may let it write only to what carries its tags.
                findings.changes.iter_mut().skip(first).for_each(defer);
            }
            let retag = |edit| Action::Tag { arn: live.arn.clone(), edit };
            let tag_changes = context.tag_changes(&name, &live.tags);
            findings.changes.extend(tag_changes.into_changes(&format!("{field}.Tags"), retag));
            if is_edited && !is_tagged {
                let ours = retag(TagEdit::Set(subject.identity.tags()));
                findings.changes.push(Difference::new(field, "untagged", declared).harmless(ours));
            }
        }
    }
}

/// Why a secret that exists is not ours to change.
fn obstacle(context: &Context<'_>, name: &str, slot: &Slot, live: &Live) -> Option<String> {
    let Context { subject, store, .. } = context;
    let owner = tags::describe_owner(&live.tags);
    if subject.other_installation::<Action>(&live.tags).is_some() {
        return Some(format!("secret {name} is {owner}; release its store there first"));
    }
    if subject.identity.owns(&live.tags) || slot.knows(live) {
        return None;
    }
    if let Some(date) = live.deleted_date {
        return (!subject.identity.is_kin(&live.tags)).then(|| {
            format!(
                "secret {name} ({owner}) is scheduled for deletion, and keeps its name until it is purged {}; \
                 choose another name, or restore it and take it over with `Adopt: {store}`",
                purge_date(date, subject.now)
            )
        });
    }
    if !subject.adopting {
        let release = if context.marked { "release the store and " } else { "" };
        return Some(format!(
            "secret {name} already exists ({owner}); choose another path, or {release}take it over with `Adopt: {store}`"
        ));
    }
    let store_holder = context.observed.marker.as_ref().and_then(|marker| marker.get(tags::RESOURCE));
    let is_elsewhere = live.tags.get(tags::RESOURCE).is_some_and(|holder| Some(holder) != store_holder);
    if is_elsewhere && !subject.identity.is_kin(&live.tags) {
        return Some(format!("secret {name} is {owner}; release that first"));
    }
    live.entries(name).err()
}

/// AWS documents `DeletedDate` both as the day of the purge and as the day of the request.
fn purge_date(deleted_date: Timestamp, now: Timestamp) -> String {
    if deleted_date.duration_since(now) > SignedDuration::from_hours(1) {
        return format!("on {}", deleted_date.strftime("%F"));
    }
    let latest = deleted_date.checked_add(LONGEST_RECOVERY_WINDOW).unwrap_or(Timestamp::MAX);
    format!("by {}", latest.strftime("%F"))
}

fn kms_change(context: &Context<'_>, field: &str, live: &Live) -> Option<Change<Action>> {
    let in_use = live.kms_key_id.as_deref().unwrap_or(DEFAULT_KMS_KEY);
    let is_left_over = context.former_kms_key_id.as_deref().is_some_and(|former| same_key(former, in_use));
    let declared = context.spec.kms_key_id.as_deref().or(is_left_over.then_some(DEFAULT_KMS_KEY))?;
    (!same_key(declared, in_use)).then(|| {
        let set = Action::SetKmsKey { arn: live.arn.clone(), key_id: declared.to_owned() };
        Difference::new(format!("{field}.KmsKeyId"), in_use, declared).harmless(set)
    })
}

/// An id or an alias is the same key as an ARN that ends in it.
fn same_key(one: &str, other: &str) -> bool {
    let is_arn_of = |arn: &str, id: &str| {
        arn.strip_suffix(id).is_some_and(|start| start.ends_with(":key/") || start.ends_with(':'))
    };
    one == other || is_arn_of(one, other) || is_arn_of(other, one)
}
