//! Everything outside trueup's functions, and the one gate through which they reach it.

use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use trueup_engine::functions::Event;
use trueup_engine::journal::Announcement;
use trueup_engine::ports::WakeUp;

use crate::Violation;
use crate::cloudformation::CloudFormation;
use crate::executor::Time;
use crate::faults::{Fault, Faults};
use crate::models::Models;
use crate::oracle::Oracle;
use crate::ports::Table;

/// Something on its way to a function.
#[derive(Clone, Debug)]
pub(crate) enum Delivery {
    Request(Value),
    WakeUp(WakeUp),
    Event(Event),
}

/// A call from one of trueup's functions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallRecord {
    pub at: Timestamp,
    /// Such as `table.save` or `RunJobFlow`.
    pub name: String,
    /// Whether it changed something in the cloud.
    pub wrote: bool,
    /// Whether the service's own quota turned it away.
    pub over_quota: bool,
}

pub struct World {
    pub(crate) rng: fastrand::Rng,
    pub faults: Faults,
    pub models: Models,
    pub table: Table,
    pub cloudformation: CloudFormation,
    pub calls: Vec<CallRecord>,
    pub announcements: Vec<(Timestamp, Announcement)>,
    pub faults_injected: usize,
    /// When a fault was last injected.
    pub(crate) disturbed_at: Timestamp,
    pub(crate) oracle: Oracle,
    pub(crate) violations: Vec<Violation>,
    /// With the delay after which each arrives.
    pub(crate) outgoing: Vec<(SignedDuration, Delivery)>,
    pub(crate) late_calls: Vec<(Timestamp, trueup_models::Request)>,
    /// Set to end the invocation that is being polled.
    pub(crate) is_crashing: bool,
    /// The longest time that a call takes each way.
    pub(crate) latency_millis: i64,
    pub(crate) trace: Option<Vec<String>>,
    pub(crate) time: Time,
}

impl World {
    pub(crate) fn new(seed: u64, time: Time, models: Models, oracle: Oracle) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            faults: Faults::default(),
            models,
            table: Table::default(),
            cloudformation: CloudFormation::default(),
            calls: Vec::new(),
            announcements: Vec::new(),
            faults_injected: 0,
            disturbed_at: Timestamp::UNIX_EPOCH,
            oracle,
            violations: Vec::new(),
            outgoing: Vec::new(),
            late_calls: Vec::new(),
            is_crashing: false,
            latency_millis: 0,
            trace: None,
            time,
        }
    }

    /// A copy on a clock of its own, without the messages and invocations that are under way.
    pub(crate) fn fork(&self) -> Self {
        Self {
            rng: self.rng.clone(),
            table: self.table.clone(),
            cloudformation: self.cloudformation.clone(),
            latency_millis: self.latency_millis,
            trace: self.trace.clone(),
            ..Self::new(0, Time::starting(self.now()), self.models.clone(), self.oracle.clone())
        }
    }

    pub fn now(&self) -> Timestamp {
        self.time.now()
    }

    pub fn note(&mut self, line: impl FnOnce() -> String) {
        let now = self.now();
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{}  {}", now.strftime("%H:%M:%S%.3f"), line()));
        }
    }

    pub(crate) fn violate(&mut self, violation: Violation) {
        self.note(|| format!("VIOLATION: {violation}"));
        self.violations.push(violation);
    }

    pub(crate) fn disturb(&mut self, what: impl FnOnce() -> String) {
        self.faults_injected += 1;
        self.disturbed_at = self.now();
        self.note(|| format!("FAULT {}", what()));
    }

    fn meets_message_fault(&mut self) -> bool {
        self.faults.message_chance > 0 && self.rng.u32(0..1000) < self.faults.message_chance
    }

    /// Sends a message that may be lost, repeated or overtaken. Says whether it is on time.
    pub(crate) fn send(&mut self, delay: SignedDuration, delivery: Delivery) -> bool {
        let hop = SignedDuration::from_millis(self.rng.i64(0..=self.latency_millis * 2));
        let holdup = |world: &mut Self| {
            let longest = world.rng.choice([50, 3000, 90_000, 900_000]).unwrap_or(0);
            SignedDuration::from_millis(world.rng.i64(0..=longest))
        };
        if self.meets_message_fault() {
            let later = holdup(self);
            self.disturb(|| format!("a message is repeated after {later:#}"));
            self.outgoing.push((delay + later, delivery.clone()));
        }
        if self.meets_message_fault() {
            let later = holdup(self);
            self.disturb(|| format!("a message is held up by {later:#}"));
            self.outgoing.push((delay + later, delivery));
            return false;
        }
        if self.meets_message_fault()
            || (self.faults.loses_all_wake_ups && matches!(delivery, Delivery::WakeUp(_)))
        {
            self.disturb(|| "a message is lost".to_owned());
            return false;
        }
        self.outgoing.push((delay + hop, delivery));
        true
    }
}

/// How a call ended for its caller, if not with its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mishap {
    Throttled,
    ReplyLost,
    LateEffect,
}

#[derive(Clone)]
pub(crate) struct Outside {
    world: Arc<Mutex<World>>,
    pub time: Time,
}

impl Outside {
    pub fn new(world: World) -> Self {
        Self { time: world.time.clone(), world: Arc::new(Mutex::new(world)) }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        match self.world.try_lock() {
            Ok(world) => world,
            // A failed assertion may have held the lock, and its trace is still wanted.
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => panic!("the world is already borrowed, on this same thread"),
        }
    }

    pub async fn call<T>(
        &self,
        name: &str,
        is_cloud_write: bool,
        effect: impl FnOnce(&mut World) -> T,
    ) -> Result<T, Mishap> {
        self.travel().await;
        let (result, crashes) = {
            let world = &mut *self.world();
            let (number, now) = (world.calls.len(), world.now());
            world.calls.push(CallRecord { at: now, name: name.to_owned(), wrote: false, over_quota: false });
            let is_down = (name.starts_with("table.")
                && world.faults.table_down_until.is_some_and(|until| now < until))
                || (name.starts_with("stacks.") && world.faults.cloudformation_is_unreadable);
            let fault = world
                .faults
                .draw(number, name, is_cloud_write, &mut world.rng)
                .or(is_down.then_some(Fault::Throttled));
            if let Some(fault) = fault {
                world.disturb(|| format!("{fault:?} at {name} (call {number})"));
            }
            let result = match fault {
                None => Ok(effect(world)),
                Some(Fault::CrashBefore | Fault::Throttled) => Err(Mishap::Throttled),
                Some(Fault::LateEffect) => Err(Mishap::LateEffect),
                Some(Fault::CrashAfter | Fault::ReplyLost) => {
                    effect(world);
                    Err(Mishap::ReplyLost)
                }
            };
            let crashes = matches!(fault, Some(Fault::CrashBefore | Fault::CrashAfter));
            world.is_crashing |= crashes;
            (result, crashes)
        };
        if crashes {
            std::future::pending::<()>().await;
        }
        self.travel().await;
        result
    }

    async fn travel(&self) {
        let millis = {
            let world = &mut *self.world();
            world.rng.i64(world.latency_millis / 2..=world.latency_millis)
        };
        self.time.sleep(SignedDuration::from_millis(millis)).await;
    }
}
