//! A check that changes nothing, not even the record. `reconcile` runs it, with its own role.

use serde::{Deserialize, Serialize};
use trueup_contract::erased::Survey;
use trueup_contract::{Capacity, Cause, Condition, Difference, Occasion, Remedy};

use crate::ResourceKey;
use crate::functions::Reconciler;
use crate::record::{Drift, Record};
use crate::step::Authority;

/// The payload that asks `reconcile` for an inspection. It replies with `Result<Inspection, String>`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inspect {
    pub inspect: ResourceKey,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inspection {
    pub condition: Condition,
    /// Everything that differs, with the reason wherever a routine check would leave it.
    pub drift: Vec<Drift>,
    pub capacity: Vec<Capacity>,
}

impl Reconciler {
    pub async fn inspect(&self, key: &ResourceKey) -> Result<Inspection, String> {
        let ports = &self.ports;
        let (item, all_paused) = futures::try_join!(
            ports.persist(|| ports.store.read(key)),
            ports.persist(|| ports.store.all_paused())
        )
        .map_err(|error| error.to_string())?;
        let item = item.ok_or_else(|| format!("{key} is not in the table"))?;
        let record = Record::of(&item).map_err(|error| error.to_string())?;
        let incarnation = record.enforced().ok_or_else(|| format!("{key} is not being managed"))?;
        let declaration = record.declaration_for(incarnation);
        let driver = self.driver(&declaration.type_name).ok_or("this release has no driver for its type")?;

        let identity = incarnation.identity(&self.installation, key);
        let survey = Survey {
            subject: incarnation.subject(&identity, declaration, ports.clock.now()),
            occasion: Occasion::Routine,
            removal: None,
            spec: &declaration.spec,
            previous: None,
            memory: &incarnation.life.memory,
            signals: &[],
        };
        let plan = driver.survey(survey).await.map_err(|error| error.to_string())?;
        let authority = Authority::over(incarnation, &record, all_paused || record.paused);
        let shown = plan
            .changes
            .iter()
            .filter(|change| change.cause != Cause::Scaling || !matches!(change.remedy, Remedy::Later));
        let mut drift: Vec<_> = shown
            .map(|change| Drift {
                difference: change.difference.clone(),
                left_because: authority.objection(change),
            })
            .collect();
        if matches!(plan.condition, Condition::Missing(_)) {
            let left_because = authority.objection_to_recreation();
            drift.push(Drift { difference: Difference::loss(), left_because });
        }
        Ok(Inspection { condition: plan.condition, drift, capacity: plan.capacity })
    }
}
