//! Lambda, as far as it matters: invocations that crash or time out, and what is then delivered again.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use jiff::SignedDuration;
use trueup_contract::Bounds;
use trueup_drivers::{AzureEndpoints, Cloud};
use trueup_engine::cloudformation::AnswerPolicy;
use trueup_engine::functions::{Dispatcher, Intake, Invocation, Reconciler, Stepped, Ticker};
use trueup_engine::ports::WakeUp;
use trueup_engine::schedule::TICK;
use trueup_models::REGION;

use crate::INSTALLATION;
use crate::executor::Task;
use crate::http::sdk_config;
use crate::world::{Delivery, Outside};

// These follow template.yaml.
const FUNCTION_TIMEOUT: SignedDuration = SignedDuration::from_secs(60);
const DRIFT_TIMEOUT: SignedDuration = SignedDuration::from_secs(120);
const VISIBILITY_TIMEOUT: SignedDuration = SignedDuration::from_secs(360);
const MAX_RECEIVES: usize = 5;
const ASYNC_RETRY_MINUTES: [i64; 3] = [1, 2, 0];

pub(crate) struct Functions {
    outside: Outside,
    intake: Intake,
    pub reconciler: Reconciler,
    dispatcher: Dispatcher,
    ticker: Ticker,
    invocations: Cell<u64>,
    /// Requests and events that Lambda has yet to get through.
    pub unfinished: Cell<usize>,
}

impl Functions {
    pub fn new(outside: &Outside, seed: u64, verifies_requests: bool) -> Self {
        let (ports, bounds) = (outside.ports(), Bounds::unlimited());
        let rng = Mutex::new(fastrand::Rng::with_seed(seed));
        let entropy = Arc::new(move |buffer: &mut [u8]| {
            rng.lock().unwrap().fill(buffer);
            Ok(())
        });
        let cloud = Cloud::new(&sdk_config(outside), AzureEndpoints::default(), bounds.clone(), entropy);
        let (installation, answer_policy) = (INSTALLATION.to_owned(), AnswerPolicy::new(REGION, None));
        Self {
            outside: outside.clone(),
            intake: Intake {
                ports: ports.clone(),
                kinds: trueup_kinds::all(),
                bounds: bounds.clone(),
                answer_policy,
                verifies_requests,
            },
            reconciler: Reconciler {
                ports: ports.clone(),
                installation: installation.clone(),
                drivers: trueup_drivers::all(&cloud),
            },
            dispatcher: Dispatcher {
                ports: ports.clone(),
                installation,
                bounds,
                router: trueup_kinds::emr::route,
            },
            ticker: Ticker { ports },
            invocations: Cell::new(0),
            unfinished: Cell::new(0),
        }
    }

    pub fn deliver(self: Rc<Self>, delay: SignedDuration, delivery: Delivery) -> Task {
        Box::pin(async move {
            self.outside.time.sleep(delay).await;
            match &delivery {
                Delivery::WakeUp(wake_up) => self.wake(wake_up).await,
                Delivery::Request(request) => {
                    if !self.invoke_with_retries(async || self.intake.handle(request).await.is_ok()).await {
                        self.outside.world().cloudformation.excuse(request);
                    }
                }
                Delivery::Event(event) => {
                    self.invoke_with_retries(async || self.dispatcher.dispatch(event).await.is_ok()).await;
                }
            }
        })
    }

    /// Two of these share the schedule, since a tick that stays with a request overlaps the next.
    pub fn every_other_minute(self: Rc<Self>, first: SignedDuration) -> Task {
        Box::pin(async move {
            self.outside.time.sleep(first).await;
            loop {
                let next = self.outside.time.sleep(TICK * 2);
                self.invoke(DRIFT_TIMEOUT, self.ticker.tick()).await;
                next.await;
            }
        })
    }

    async fn wake(&self, wake_up: &WakeUp) {
        for _ in 0..MAX_RECEIVES {
            self.invocations.set(self.invocations.get() + 1);
            let id = format!("invocation-{}", self.invocations.get());
            let invocation = Invocation { id, deadline: self.outside.time.now() + FUNCTION_TIMEOUT };
            let (is_stale, is_broken) = {
                let world = self.outside.world();
                let is_stale =
                    world.table.items.get(&wake_up.key).is_some_and(|item| item.wake > wake_up.wake);
                (is_stale, world.faults.reconcile_is_broken)
            };
            let stepped = match is_broken {
                true => None,
                false => self.invoke(FUNCTION_TIMEOUT, self.reconciler.step(wake_up, &invocation)).await,
            };
            match stepped {
                Some(Stepped::Done) if is_stale => {
                    return self
                        .outside
                        .world()
                        .violate(format!("stale wake-up: it ran a step for {}", wake_up.key));
                }
                Some(Stepped::Done | Stepped::Skipped) => return,
                Some(Stepped::Interrupted(why)) => self.outside.world().judge_interruption(&why),
                None => {}
            }
            self.outside.time.sleep(VISIBILITY_TIMEOUT).await;
        }
    }

    async fn invoke_with_retries(&self, handle: impl AsyncFn() -> bool) -> bool {
        self.unfinished.set(self.unfinished.get() + 1);
        let mut is_handled = false;
        for minutes in ASYNC_RETRY_MINUTES {
            is_handled = self.invoke(FUNCTION_TIMEOUT, handle()).await == Some(true);
            if is_handled {
                break;
            }
            self.outside.time.sleep(SignedDuration::from_mins(minutes)).await;
        }
        self.unfinished.set(self.unfinished.get() - 1);
        is_handled
    }

    /// A crash drops the invocation where it stands, with all that it had in flight.
    async fn invoke<T>(&self, timeout: SignedDuration, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut timeout) = (pin!(work), pin!(self.outside.time.sleep(timeout)));
        poll_fn(|context| {
            if timeout.as_mut().poll(context).is_ready() {
                return Poll::Ready(None);
            }
            let polled = work.as_mut().poll(context);
            match std::mem::take(&mut self.outside.world().is_crashing) {
                true => Poll::Ready(None),
                false => polled.map(Some),
            }
        })
        .await
    }
}
