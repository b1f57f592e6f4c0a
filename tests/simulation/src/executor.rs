//! Runs futures on a virtual clock, in an order that depends on nothing but the futures.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Wake, Waker};

use jiff::{SignedDuration, Timestamp};

pub type Task = Pin<Box<dyn Future<Output = ()>>>;

#[derive(Clone)]
pub struct Time(Arc<Mutex<Timers>>);

struct Timers {
    now: Timestamp,
    waiting: BTreeMap<(Timestamp, u64), Waker>,
    timers_made: u64,
    ready: BTreeSet<u64>,
}

impl Time {
    pub fn starting(now: Timestamp) -> Self {
        Self(Arc::new(Mutex::new(Timers {
            now,
            waiting: BTreeMap::new(),
            timers_made: 0,
            ready: BTreeSet::new(),
        })))
    }

    fn lock(&self) -> MutexGuard<'_, Timers> {
        self.0.lock().unwrap()
    }

    pub fn now(&self) -> Timestamp {
        self.lock().now
    }

    pub fn sleep(&self, duration: SignedDuration) -> Sleep {
        let mut timers = self.lock();
        timers.timers_made += 1;
        Sleep { time: self.clone(), key: (timers.now + duration, timers.timers_made) }
    }
}

pub struct Sleep {
    time: Time,
    key: (Timestamp, u64),
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let mut timers = self.time.lock();
        if timers.now >= self.key.0 {
            return Poll::Ready(());
        }
        timers.waiting.entry(self.key).or_insert_with(|| context.waker().clone());
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        let waker = self.time.lock().waiting.remove(&self.key);
        drop(waker);
    }
}

struct TaskWaker {
    task: u64,
    time: Time,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.time.lock().ready.insert(self.task);
    }
}

pub struct Executor {
    time: Time,
    tasks: BTreeMap<u64, (Task, Waker)>,
    tasks_made: u64,
}

impl Executor {
    pub fn new(time: Time) -> Self {
        Self { time, tasks: BTreeMap::new(), tasks_made: 0 }
    }

    pub fn spawn(&mut self, task: Task) {
        self.tasks_made += 1;
        let waker = Waker::from(Arc::new(TaskWaker { task: self.tasks_made, time: self.time.clone() }));
        waker.wake_by_ref();
        self.tasks.insert(self.tasks_made, (task, waker));
    }

    /// Polls one task that is ready, if there is one.
    pub fn poll_one(&mut self) -> bool {
        let Some(id) = self.time.lock().ready.pop_first() else { return false };
        if let Some((task, waker)) = self.tasks.get_mut(&id)
            && task.as_mut().poll(&mut Context::from_waker(waker)).is_ready()
        {
            self.tasks.remove(&id);
        }
        true
    }

    /// Runs the tasks that there are, and nothing else, up to a time.
    pub fn run_until(&mut self, end: Timestamp) {
        loop {
            while self.poll_one() {}
            if self.time.now() >= end {
                return;
            }
            self.advance(end);
        }
    }

    /// Moves the clock to the next timer, but not past `limit`.
    pub fn advance(&mut self, limit: Timestamp) {
        let mut timers = self.time.lock();
        let next = timers.waiting.first_key_value().map_or(limit, |((at, _), _)| limit.min(*at));
        timers.now = timers.now.max(next);
        let later = (timers.now, u64::MAX);
        let later = timers.waiting.split_off(&later);
        let due = std::mem::replace(&mut timers.waiting, later);
        drop(timers);
        due.into_values().for_each(Waker::wake);
    }
}
