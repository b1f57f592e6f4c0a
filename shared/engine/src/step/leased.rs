//! A record while its lease is held. Nothing else saves one.
//!
//! A check takes the lease only once it has something to save, which most never have.

use jiff::Timestamp;
use trueup_contract::erased::{AnyAction, AnyDriver};
use trueup_core::ResourceKey;
use trueup_core::format::{encode_to_fit, trim_outbox};
use trueup_core::model::{IncarnationId, Record};
use trueup_core::rules::wake::{self, Turns};
use trueup_core::rules::writes::{self, Batch, Write};
use trueup_core::rules::{Context, checks};
use trueup_core::schedule::{CleanCheck, Schedule, TICK};

use crate::ports::{Item, Lane, Lease, PortError, PortResult, Ports, Save, Saved, Then, WakeUp};

pub struct LeasedRecord<'a> {
    pub ports: &'a Ports,
    pub key: ResourceKey,
    pub record: Record,
    pub turns: Turns,
    pub all_paused: bool,
    pub is_stack_checked: bool,
    lease: Lease,
    /// What a check read, until it takes the lease.
    unleased: Option<Box<(Item, Record)>>,
    /// Whether a clean check may have taken over the item's place in the index.
    may_have_clean_check: bool,
    wake: u64,
    inputs: u64,
    /// The record as the table has it.
    saved: String,
    /// The number of the last history entry that is in the log.
    logged: u64,
}

/// Writes whose intents are in the table. Only [`LeasedRecord::save_intents`] makes one, and the
/// cloud is given nothing else, so no write can come before its save.
pub struct SavedWrites(Batch<AnyAction>);

impl SavedWrites {
    pub fn into_batch(self) -> Batch<AnyAction> {
        self.0
    }
}

impl<'a> LeasedRecord<'a> {
    pub fn new(ports: &'a Ports, item: &Item, lease: Lease) -> PortResult<Self> {
        Ok(Self::of(ports, item, item.decode()?, lease))
    }

    /// For an item that was read with no lease on it, and its record as clean checks have left that.
    pub fn unleased(ports: &'a Ports, item: &Item, record: Record, lease: Lease) -> Self {
        let unleased = Some(Box::new((item.clone(), record.clone())));
        Self { unleased, may_have_clean_check: true, ..Self::of(ports, item, record, lease) }
    }

    fn of(ports: &'a Ports, item: &Item, record: Record, lease: Lease) -> Self {
        Self {
            ports,
            key: item.key.clone(),
            logged: record.outbox.last().map_or(0, |entry| entry.number),
            may_have_clean_check: item.schedule.check.is_none() && checks::is_at_rest(&record),
            record,
            turns: Turns::default(),
            // Until the step has read that it is not.
            all_paused: true,
            is_stack_checked: false,
            lease,
            unleased: None,
            wake: item.wake,
            inputs: item.inputs,
            saved: item.record.clone().unwrap_or_default(),
        }
    }

    pub fn has_taken_lease(&self) -> bool {
        self.unleased.is_none()
    }

    /// Fails if another step has come between, since all that a check has seen may then be out of date.
    pub(super) async fn take_lease(&mut self) -> PortResult<()> {
        if self.has_taken_lease() {
            return Ok(());
        }
        let (ports, this) = (self.ports, &*self);
        let item = ports.retry(|| ports.store.lease(&this.key, this.wake, &this.lease, this.now())).await?;
        item.filter(|item| item.record.as_ref() == Some(&self.saved)).ok_or(PortError::LeaseLost)?;
        self.unleased = None;
        Ok(())
    }

    pub fn now(&self) -> Timestamp {
        self.ports.clock.now()
    }

    /// Runs a rule on the record, as of now.
    pub fn with<T>(&mut self, kind: &dyn AnyDriver, rule: impl FnOnce(&mut Record, &Context<'_>) -> T) -> T {
        let (seed, now) = (format!("{} {}", self.key, self.wake), self.now());
        let Self { all_paused, is_stack_checked, .. } = *self;
        rule(&mut self.record, &Context { now, all_paused, is_stack_checked, seed: &seed, kind })
    }

    pub async fn save_intents(
        &mut self,
        id: IncarnationId,
        wanted: Vec<Write<AnyAction>>,
        observed_at: Timestamp,
    ) -> PortResult<SavedWrites> {
        let now = self.now();
        let batch = writes::begin(&mut self.record, id, wanted, observed_at, self.lease.until, now);
        if !batch.writes.is_empty() {
            self.save().await?;
        }
        Ok(SavedWrites(batch))
    }

    /// Saves the record, unless the table already has it.
    pub async fn save(&mut self) -> PortResult<()> {
        self.take_lease().await?;
        let text = self.encode()?;
        if text == self.saved && self.record.inbox.consumed.is_empty() {
            return Ok(());
        }
        if self.write(&text, Then::KeepLease).await? != Saved::Done {
            return Err(PortError::LeaseLost);
        }
        self.saved = text;
        self.record.inbox.consumed.clear();
        Ok(())
    }

    pub async fn release(&mut self, schedule: Schedule) -> PortResult<()> {
        let now = self.now();
        let expires_at = wake::forget_old(&mut self.record, &schedule, now);
        if let Some((item, before)) = self.unleased.as_deref()
            && let Some(clean) =
                checks::if_clean((before, item.schedule.urgent_at), (&self.record, &schedule), self.wake)
        {
            return self.note_clean_check(item, &clean).await;
        }
        self.take_lease().await?;
        let text = self.encode()?;
        // A lost lease may be this very write, repeated after a lost reply, so the wake-up goes out
        // regardless. If it was somebody else's, the wake-up is stale or merely early.
        let released = Then::Release { inputs: self.inputs, schedule: &schedule, expires_at };
        let (saved, next_at) = match self.write(&text, released).await? {
            Saved::InputsMoved => (self.write(&text, Then::Yield).await?, Some(now)),
            saved => (saved, schedule.urgent_at),
        };
        // Anything further off is sent by `drift` when its time nears.
        if let Some(at) = next_at.filter(|at| *at < now + TICK * 2) {
            self.ports.wake(Lane::Urgent, &[WakeUp::at(&self.key, self.wake + 1, at, self.now())]).await;
        }
        // One that is left behind goes when it is next due, at the price of its turn in the quota.
        if saved == Saved::Done
            && self.may_have_clean_check
            && let Err(error) = self.ports.store.forget_clean_check(&self.key, self.wake).await
        {
            tracing::warn!(%error, "could not remove the last clean check");
        }
        Ok(())
    }

    /// In this order, so that one of the two items is in the index at every moment.
    async fn note_clean_check(&self, item: &Item, clean: &CleanCheck) -> PortResult<()> {
        let ports = self.ports;
        ports.retry(|| ports.store.note_clean_check(&self.key, clean)).await?;
        if item.schedule.check.is_some() {
            ports.retry(|| ports.store.unschedule_check(item)).await?;
        }
        Ok(())
    }

    fn encode(&mut self) -> PortResult<String> {
        for entry in self.record.outbox.iter().filter(|entry| entry.number > self.logged) {
            tracing::info!(what = ?entry.what, cloud_id = entry.cloud_id, cause_id = entry.cause_id, "{}", entry.message);
        }
        self.logged = self.record.outbox.last().map_or(self.logged, |entry| entry.number);
        let entries = self.record.outbox.len();
        trim_outbox(&mut self.record);
        let text = encode_to_fit(&mut self.record)?;
        if let dropped @ 1.. = entries - self.record.outbox.len() {
            tracing::error!(dropped, "dropping history entries that could not be written");
        }
        Ok(text)
    }

    async fn write(&self, record: &str, then: Then<'_>) -> PortResult<Saved> {
        let save = Save { owner: &self.lease.owner, record, consumed: &self.record.inbox.consumed, then };
        self.ports.retry(|| self.ports.store.save(&self.key, save)).await
    }
}
