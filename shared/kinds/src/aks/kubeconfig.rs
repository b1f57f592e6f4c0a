//! The Secrets Manager secret that holds a cluster's user kubeconfig.
//!
//! It is created empty, so that its ARN is known long before the cluster is ready. The kubeconfig
//! itself stays in the driver: the planner only learns whether the copy is current.

use trueup_contract::tags::{self, TagChanges};
use trueup_contract::text::digest;
use trueup_contract::{Change, Difference, Identity, Removal, Subject};

use super::action::SecretAction;
use super::live::{Contents, Secret};
use super::{Action, Memory};
use crate::secrets::OUR_VERSIONS;

const FIELD: &str = "Kubeconfig";

/// It follows from the cluster's id, so that a cluster adopted again finds its secret again.
pub fn secret_name(identity: &Identity, cluster_id: &str) -> String {
    let id = cluster_id.to_lowercase();
    let cluster = id.rsplit('/').next().unwrap_or_default();
    format!("trueup/{}/aks/{cluster}-{}/kubeconfig", identity.installation, digest(&[&id], 8))
}

pub fn changes(
    subject: &Subject<'_>,
    memory: &mut Memory,
    cluster_id: &str,
    secret: Option<&Secret>,
) -> Vec<Change<Action>> {
    let name = secret_name(subject.identity, cluster_id);
    let Some(secret) = secret else {
        let creation = Difference::new(FIELD, "absent", &name)
            .harmless(Action::Kubeconfig(SecretAction::Create { name }));
        return Vec::from_iter((!is_awaited(subject, memory, None)).then_some(creation));
    };
    let is_known = memory.secret_arn.as_ref() == Some(&secret.arn);
    if !is_known && secret.tags.contains_key(tags::RESOURCE) && !subject.identity.is_kin(&secret.tags) {
        let why = format!("secret {name} is {}; delete it first", tags::describe_owner(&secret.tags));
        return vec![Difference::new(FIELD, "taken", name).refused(why)];
    }
    (memory.secret_arn, memory.secret_created_at) = (Some(secret.arn.clone()), None);
    let arn = secret.arn.clone();
    if secret.is_deleted {
        memory.secret_restored_at = Some(subject.now);
        return vec![
            Difference::new(FIELD, "deleted", name)
                .harmless(Action::Kubeconfig(SecretAction::Restore { arn })),
        ];
    }
    if subject.identity.owns(&secret.tags) {
        memory.secret_restored_at = None;
    }
    let tagging = TagChanges::between(&secret.tags, &subject.identity.tags(), &[]);
    let mut changes = retag(secret, tagging.apart_from(subject.edited_tag_keys));
    match &secret.contents {
        Contents::Current(id) => memory.secret_version_id = Some(id.clone()),
        Contents::Different(base) => {
            let is_a_copy =
                |id: &String| id.starts_with(OUR_VERSIONS) || memory.secret_version_id.as_ref() == Some(id);
            let fill = SecretAction::Fill { arn, base: base.clone(), cluster_id: cluster_id.to_owned() };
            // What somebody else wrote there may be its only copy.
            changes.push(match base.as_ref().is_none_or(is_a_copy) {
                true => Difference::new(FIELD, "outdated", "Azure's").harmless(Action::Kubeconfig(fill)),
                false => Difference::new(FIELD, "edited", "Azure's").disruptive(Action::Kubeconfig(fill)),
            });
        }
        Contents::Unchecked | Contents::Unavailable(_) => {}
    }
    changes
}

/// Whether the secret has been created and cannot be seen yet.
pub fn is_awaited(subject: &Subject<'_>, memory: &Memory, secret: Option<&Secret>) -> bool {
    secret.is_none() && subject.is_settling(memory.secret_created_at)
}

/// Whether a read that shows the secret deleted may be older than its restoration.
pub fn may_be_restored(subject: &Subject<'_>, memory: &Memory, secret: &Secret) -> bool {
    secret.is_deleted && subject.may_not_show(memory.secret_restored_at)
}

/// A cluster that we made keeps its secret when released. An adopted one is left as it was found.
pub fn removal(
    subject: &Subject<'_>,
    memory: &Memory,
    secret: &Secret,
    removal: Removal,
) -> Vec<Change<Action>> {
    // A secret that we restored or inherited has an earlier incarnation's tags until we replace them.
    let lacks_our_tags = secret.tags.get(tags::INCARNATION).is_none_or(|token| memory.is_former(token))
        || (memory.secret_restored_at.is_some() && subject.identity.is_kin(&secret.tags));
    let is_ours = subject.identity.owns(&secret.tags)
        || (memory.secret_arn.as_ref() == Some(&secret.arn) && lacks_our_tags);
    if secret.is_deleted || !is_ours {
        return Vec::new();
    }
    // Only a secret that was made for the adoption has the tag of an attempt.
    let was_found = !secret.tags.contains_key(tags::ATTEMPT);
    if removal == Removal::Release && (subject.adopted.is_none() || was_found) {
        return retag(secret, TagChanges::releasing(&secret.tags));
    }
    let deletion = Action::Kubeconfig(SecretAction::Delete { arn: secret.arn.clone() });
    vec![Difference::new(FIELD, &secret.arn, "absent").disruptive(deletion)]
}

fn retag(secret: &Secret, changes: TagChanges) -> Vec<Change<Action>> {
    changes.into_changes("Kubeconfig.Tags", |edit| {
        Action::Kubeconfig(SecretAction::Tag { arn: secret.arn.clone(), edit })
    })
}
