//! What a deploy would do, from the same planner and the same rules. It writes nothing.

use jiff::Timestamp;
use serde::Serialize;
use trueup_contract::erased::{AnyDriver, AnyPlan, Survey};
use trueup_contract::{CloudError, Declaration, Difference, Impact, Occasion, Remedy, Removal};

use super::{Operator, Resource};
use crate::ResourceKey;
use crate::record::Incarnation;
use crate::step::{Course, course};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum Intention {
    Create,
    Adopt,
    Update,
    Replace {
        deletes_first: bool,
    },
    Refuse(String),
    Nothing,
    Delete,
    /// Stop managing it, and leave it running.
    Release,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PreviewedChange {
    #[serde(flatten)]
    pub difference: Difference,
    pub impact: Impact,
    /// Why it would be refused, or left as it is.
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Preview {
    pub intention: Intention,
    pub changes: Vec<PreviewedChange>,
}

/// `deployed` is the resource's record, if the stack holds it already.
pub async fn preview(
    operator: &Operator,
    driver: &dyn AnyDriver,
    installation: &str,
    key: &ResourceKey,
    deployed: Option<&Resource>,
    declaration: &Declaration,
) -> Result<Preview, CloudError> {
    let fresh =
        Incarnation::new(0, "0".repeat(20), declaration.clone(), declaration.policies.adopt.is_some());
    let incarnation = deployed.and_then(|resource| resource.record.enforced()).unwrap_or(&fresh);
    let now = operator.ports.clock.now();
    let plan = survey(driver, installation, key, incarnation, declaration, None, now).await?;

    let is_held = incarnation.reference.is_some();
    let has_work = plan.changes.iter().any(|change| matches!(change.remedy, Remedy::Act(_) | Remedy::Later));
    let mut intention = match course(driver, incarnation, declaration, &plan) {
        Course::Refuse(why) => Intention::Refuse(why),
        Course::Replace { is_missing: true, .. } => Intention::Create,
        Course::Replace { deletes_first, .. } => Intention::Replace { deletes_first },
        Course::InPlace if incarnation.is_adopting() => Intention::Adopt,
        Course::InPlace if !is_held => Intention::Create,
        Course::InPlace if has_work => Intention::Update,
        Course::InPlace => Intention::Nothing,
    };
    let owned = plan.cloud_id.iter().filter(|_| driver.profile().owns_resource);
    for name in owned.chain(&plan.claims) {
        let holder = operator
            .ports
            .store
            .claimant(name)
            .await
            .map_err(|error| CloudError::Unknown(error.to_string()))?;
        if let Some(holder) = holder.filter(|holder| holder.to_string() != key.to_string()) {
            intention = Intention::Refuse(format!("{name} is already managed as {holder}"));
        }
    }
    Ok(Preview { intention, changes: changes(plan) })
}

/// What the Delete of a resource that has left the template would do.
pub async fn preview_removal(
    driver: &dyn AnyDriver,
    installation: &str,
    deployed: &Resource,
    now: Timestamp,
) -> Result<Preview, CloudError> {
    let Some(incarnation) = deployed.record.enforced() else {
        return Ok(Preview { intention: Intention::Nothing, changes: Vec::new() });
    };
    let removal = incarnation.removal_on_delete();
    let declaration = &incarnation.declaration;
    let plan =
        survey(driver, installation, &deployed.key, incarnation, declaration, Some(removal), now).await?;
    let intention = match (plan.refusals(), removal) {
        (Some(why), _) => Intention::Refuse(why),
        (None, Removal::Destroy) => Intention::Delete,
        (None, Removal::Release) => Intention::Release,
    };
    Ok(Preview { intention, changes: changes(plan) })
}

async fn survey(
    driver: &dyn AnyDriver,
    installation: &str,
    key: &ResourceKey,
    incarnation: &Incarnation,
    declaration: &Declaration,
    removal: Option<Removal>,
    now: Timestamp,
) -> Result<AnyPlan, CloudError> {
    let identity = incarnation.identity(installation, key);
    let survey = Survey {
        subject: incarnation.subject(&identity, declaration, now),
        occasion: Occasion::Deploy,
        removal,
        spec: &declaration.spec,
        previous: incarnation.reference.as_ref().map(|_| &incarnation.declaration.spec),
        memory: &incarnation.life.memory,
        signals: &[],
    };
    driver.survey(survey).await
}

fn changes(plan: AnyPlan) -> Vec<PreviewedChange> {
    let previewed = plan.changes.into_iter().map(|change| PreviewedChange {
        difference: change.difference,
        impact: change.impact,
        note: match change.remedy {
            Remedy::Refuse(why) | Remedy::Report(why) => Some(why),
            _ => None,
        },
    });
    previewed.collect()
}
