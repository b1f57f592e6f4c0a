//! Things by name, whose reads run behind their writes.

use std::collections::{BTreeMap, VecDeque};

use jiff::{SignedDuration, Timestamp};

#[derive(Clone)]
pub struct Lagging<T> {
    entries: BTreeMap<String, Entry<T>>,
    longest_lag_millis: i64,
    lags: fastrand::Rng,
}

#[derive(Clone)]
struct Entry<T> {
    actual: Option<T>,
    /// Earlier states, oldest first, each with the time until which reads show it.
    stale: VecDeque<(Timestamp, Option<T>)>,
}

impl<T> Entry<T> {
    fn visible(&self, now: Timestamp) -> Option<&T> {
        self.stale.iter().find(|(until, _)| *until > now).map_or(&self.actual, |(_, state)| state).as_ref()
    }
}

impl<T> Lagging<T> {
    pub fn new(longest_lag: SignedDuration, lags: fastrand::Rng) -> Self {
        let longest_lag_millis = i64::try_from(longest_lag.as_millis()).unwrap_or(0).max(0);
        Self { entries: BTreeMap::new(), longest_lag_millis, lags }
    }

    pub fn actual(&self, name: &str) -> Option<&T> {
        self.entries.get(name)?.actual.as_ref()
    }

    pub fn visible(&self, name: &str, now: Timestamp) -> Option<&T> {
        self.entries.get(name)?.visible(now)
    }

    pub fn all_actual(&self) -> impl Iterator<Item = &T> {
        self.entries.values().filter_map(|entry| entry.actual.as_ref())
    }

    pub fn all_visible(&self, now: Timestamp) -> impl Iterator<Item = &T> {
        self.entries.values().filter_map(move |entry| entry.visible(now))
    }

    pub fn set(&mut self, name: &str, state: Option<T>, now: Timestamp) {
        let until = now + SignedDuration::from_millis(self.lags.i64(0..=self.longest_lag_millis));
        let entry =
            self.entries.entry(name.to_owned()).or_insert(Entry { actual: None, stale: VecDeque::new() });
        entry.stale.retain(|(until, _)| *until > now);
        entry.stale.push_back((until, std::mem::replace(&mut entry.actual, state)));
    }

    /// Says whether there was something before.
    pub fn set_at_once(&mut self, name: &str, state: Option<T>) -> bool {
        let before = self.entries.insert(name.to_owned(), Entry { actual: state, stale: VecDeque::new() });
        before.is_some_and(|entry| entry.actual.is_some())
    }
}
