//! Kinds and drivers with their types erased, so that the engine can hold any of them.

use std::any::Any;
use std::marker::PhantomData;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::edit::FormerPlan;
use crate::properties::{Field, Problems};
use crate::{
    Attempt, Attributes, Bounds, CloudError, Creation, Declaration, Difference, Driver, Edit, Kind, Listed,
    Occasion, Plan, Profile, Removal, Signal, Situation, Subject, Tags, declaration,
};

pub type AnyPlan = Plan<Value, AnyAction>;

pub struct AnyAction(Box<dyn Any + Send>);
pub struct AnyReceipt(Box<dyn Any + Send>);

/// A kind, as far as reading declarations goes.
#[derive(Clone, Copy)]
pub struct AnyKind {
    pub profile: Profile,
    /// Its own properties, then the common ones.
    pub fields: fn() -> Vec<Field>,
    pub read: fn(&Value, &Tags, &Bounds) -> Result<Declaration, Problems>,
    pub recognises: fn(&str) -> bool,
}

impl AnyKind {
    pub fn of<K: Kind>() -> Self {
        Self {
            profile: K::PROFILE,
            fields: declaration::fields::<K>,
            read: Declaration::read::<K>,
            recognises: K::recognises,
        }
    }
}

/// What to observe and plan.
#[derive(Clone, Copy)]
pub struct PlanInput<'a> {
    pub subject: Subject<'a>,
    pub occasion: Occasion,
    pub removal: Option<Removal>,
    pub spec: &'a Value,
    pub previous: Option<&'a Value>,
    pub edit: Edit<'a>,
    /// Whether an update finds it being recreated, with nothing seen of that yet.
    pub is_lost: bool,
    /// Null for an incarnation that has no memory yet.
    pub memory: &'a Value,
    /// The memory for [`Kind::take_back`].
    pub released: Option<&'a Value>,
    /// The memory for [`Kind::take_over`].
    pub predecessor: Option<&'a Value>,
    /// The spec and the memory for [`Kind::give_way`].
    pub heir: Option<(&'a Value, &'a Value)>,
    pub signals: &'a [Signal],
}

/// What the engine's own rules ask of a kind. None of it makes a call.
pub trait KindRules: Send + Sync {
    fn profile(&self) -> Profile;
    fn collides(&self, spec: &Value, memory: &Value, other: &Value) -> bool;
    fn inherit(&self, memory: &Value) -> Result<Value, CloudError>;
}

/// A kind together with its driver.
#[async_trait]
pub trait AnyDriver: KindRules {
    fn kind(&self) -> AnyKind;
    async fn plan(&self, input: PlanInput<'_>) -> Result<AnyPlan, CloudError>;
    fn merge(&self, action: &mut AnyAction, other: AnyAction) -> Option<AnyAction>;
    fn creation(&self, action: &AnyAction) -> Option<Creation>;
    async fn apply(
        &self,
        subject: Subject<'_>,
        spec: &Value,
        action: AnyAction,
        attempt: &Attempt,
    ) -> Result<AnyReceipt, CloudError>;
    fn remember(&self, memory: &Value, receipt: AnyReceipt, now: Timestamp) -> Result<Value, CloudError>;
    async fn secret_attributes(&self, spec: &Value, memory: &Value) -> Result<Attributes, CloudError>;
    async fn list(&self) -> Result<Vec<Listed>, CloudError>;
    async fn import(&self, cloud_id: &str) -> Result<Option<Value>, CloudError>;
}

pub fn driver<K: Kind>(driver: impl Driver<K>) -> Box<dyn AnyDriver> {
    Box::new(Erased { driver, kind: PhantomData })
}

struct Erased<K, D> {
    driver: D,
    kind: PhantomData<K>,
}

impl<K: Kind, D: Driver<K>> KindRules for Erased<K, D> {
    fn profile(&self) -> Profile {
        K::PROFILE
    }

    fn collides(&self, spec: &Value, memory: &Value, other: &Value) -> bool {
        match (open(spec), open_memory::<K>(memory), open(other)) {
            (Ok(spec), Ok(memory), Ok(other)) => K::collides(&spec, &memory, &other),
            _ => false,
        }
    }

    fn inherit(&self, memory: &Value) -> Result<Value, CloudError> {
        store(&K::inherit(open_memory::<K>(memory)?))
    }
}

#[async_trait]
impl<K: Kind, D: Driver<K>> AnyDriver for Erased<K, D> {
    fn kind(&self) -> AnyKind {
        AnyKind::of::<K>()
    }

    async fn plan(&self, input: PlanInput<'_>) -> Result<AnyPlan, CloudError> {
        let mut spec: K::Spec = open(input.spec)?;
        let previous: Option<K::Spec> = input.previous.map(open).transpose()?;
        let mut memory = memory_of::<K>(&input)?;
        if let Some((its_spec, its_memory)) = input.heir {
            K::give_way(&mut spec, &mut memory, (&open(its_spec)?, &open_memory::<K>(its_memory)?));
        }
        let observation = match input.removal {
            Some(_) => self.driver.observe_for_removal(input.subject, &spec, &memory),
            None => self.driver.observe(input.subject, &spec, &memory),
        };
        let observed = observation.await.map_err(blank::<K>(&spec))?;
        let observed = match previous.as_ref().filter(|_| input.removal.is_none()) {
            Some(previous) => (self.driver.observe_edit(input.subject, &spec, previous, observed).await)
                .map_err(blank::<K>(&spec))?,
            None => observed,
        };
        let edited_tag_keys = input.edit.tag_keys(input.subject.tags);
        let situation = Situation {
            subject: Subject { edited_tag_keys: &edited_tag_keys, ..input.subject },
            occasion: input.occasion,
            spec: &spec,
            previous: previous.as_ref(),
            memory,
            observed,
            signals: input.signals,
        };
        let plan = match input.removal {
            Some(removal) => K::plan_removal(situation, removal),
            None => plan_edit(situation, &input)?,
        };
        Ok(Plan {
            memory: store(&plan.memory)?,
            changes: plan
                .changes
                .into_iter()
                .map(|change| change.map(|action| AnyAction(Box::new(action))))
                .collect(),
            is_partial: plan.is_partial,
            condition: plan.condition,
            cloud_id: plan.cloud_id,
            attributes: plan.attributes,
            claims: plan.claims,
            topics: plan.topics,
            gauges: plan.gauges,
            capacity: plan.capacity,
            reading: plan.reading,
            outcomes: plan.outcomes,
            wake_at: plan.wake_at,
            check_interval: plan.check_interval,
            check_cost: plan.check_cost,
            protection: plan.protection,
            notes: plan.notes,
            may_wait_long: plan.may_wait_long,
            former_fields: plan.former_fields,
            rollout: plan.rollout,
        })
    }

    fn merge(&self, action: &mut AnyAction, other: AnyAction) -> Option<AnyAction> {
        match (action.0.downcast_mut(), other.0.downcast()) {
            (Some(action), Ok(other)) => K::merge(action, *other).map(|kept| AnyAction(Box::new(kept))),
            (None, Ok(other)) => Some(AnyAction(other)),
            (_, Err(other)) => Some(AnyAction(other)),
        }
    }

    fn creation(&self, action: &AnyAction) -> Option<Creation> {
        K::creation(action.0.downcast_ref()?)
    }

    async fn apply(
        &self,
        subject: Subject<'_>,
        spec: &Value,
        action: AnyAction,
        attempt: &Attempt,
    ) -> Result<AnyReceipt, CloudError> {
        let spec: K::Spec = open(spec)?;
        let receipt =
            self.driver.apply(subject, &spec, own(action.0)?, attempt).await.map_err(blank::<K>(&spec))?;
        Ok(AnyReceipt(Box::new(receipt)))
    }

    fn remember(&self, memory: &Value, receipt: AnyReceipt, now: Timestamp) -> Result<Value, CloudError> {
        let mut memory = open_memory::<K>(memory)?;
        K::remember(&mut memory, own(receipt.0)?, now);
        store(&memory)
    }

    async fn secret_attributes(&self, spec: &Value, memory: &Value) -> Result<Attributes, CloudError> {
        self.driver.secret_attributes(&open(spec)?, &open_memory::<K>(memory)?).await
    }

    async fn list(&self) -> Result<Vec<Listed>, CloudError> {
        self.driver.list().await
    }

    async fn import(&self, cloud_id: &str) -> Result<Option<Value>, CloudError> {
        self.driver.import(cloud_id).await
    }
}

/// Plans the declaration, and marks the changes that a former declaration's plan does not have too.
fn plan_edit<K: Kind>(
    situation: Situation<'_, K>,
    input: &PlanInput<'_>,
) -> Result<Plan<K::Memory, K::Action>, CloudError> {
    let former_plan = |former: &Declaration| {
        let plan = K::plan(Situation {
            subject: Subject { tags: &former.tags, ..situation.subject },
            occasion: Occasion::Rollback,
            spec: &open(&former.spec)?,
            previous: None,
            memory: memory_of::<K>(input)?,
            observed: situation.observed.clone(),
            signals: situation.signals,
        });
        let differences = plan.changes.into_iter().map(|change| change.difference).collect();
        Ok(FormerPlan { differences, is_partial: plan.is_partial })
    };
    let former: Vec<FormerPlan> = match input.edit {
        Edit::Everything => vec![FormerPlan::default()],
        Edit::Since(former) | Edit::TakingBack(former) => {
            former.iter().map(former_plan).collect::<Result<_, CloudError>>()?
        }
    };
    let (spec, previous) = (situation.spec, situation.previous);
    let mut plan = K::plan(situation);
    if let Some(previous) = previous.filter(|_| plan.is_missing(input.is_lost)) {
        plan.changes.extend(K::replacing_edits(previous, spec).into_iter().map(Difference::replacing));
    }
    for change in &mut plan.changes {
        change.is_edit |= former.iter().any(|former| former.shows_edit(change));
    }
    let is_in_all =
        |field: &&String| former.iter().all(|former| former.differences.iter().any(|it| it.field == **field));
    let fields = former.iter().take(1).flat_map(|former| &former.differences).map(|it| &it.field);
    plan.former_fields = fields.filter(is_in_all).cloned().collect();
    Ok(plan)
}

/// The parser's own message is left out, since it may quote a password.
fn open<T: DeserializeOwned>(stored: &Value) -> Result<T, CloudError> {
    T::deserialize(stored).map_err(|_| {
        CloudError::Refused(format!("this release cannot read the stored {}", std::any::type_name::<T>()))
    })
}

fn open_memory<K: Kind>(stored: &Value) -> Result<K::Memory, CloudError> {
    if stored.is_null() { Ok(K::Memory::default()) } else { open(stored) }
}

fn memory_of<K: Kind>(input: &PlanInput<'_>) -> Result<K::Memory, CloudError> {
    let mut memory = match input.released.filter(|_| input.memory.is_null()) {
        Some(released) => K::take_back(open_memory::<K>(released)?),
        None => open_memory::<K>(input.memory)?,
    };
    if let Some(predecessor) = input.predecessor {
        K::take_over(&mut memory, &open_memory::<K>(predecessor)?);
    }
    Ok(memory)
}

fn store(memory: &impl Serialize) -> Result<Value, CloudError> {
    serde_json::to_value(memory)
        .map_err(|error| CloudError::Refused(format!("cannot store the memory: {error}")))
}

fn own<T: 'static>(value: Box<dyn Any + Send>) -> Result<T, CloudError> {
    value
        .downcast()
        .map(|typed| *typed)
        .map_err(|_| CloudError::Refused("the action is another kind's".to_owned()))
}

fn blank<K: Kind>(spec: &K::Spec) -> impl Fn(CloudError) -> CloudError {
    move |error| {
        let secrets = K::sensitive(spec).into_iter().filter(|secret| !secret.is_empty());
        error.map_message(|message| secrets.fold(message, |message, secret| message.replace(&secret, "****")))
    }
}
