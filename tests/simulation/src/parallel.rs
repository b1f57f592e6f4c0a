//! Spreads independent runs over the machine's cores.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use crate::Violation;

/// Stops handing out cases once one has failed. A panic is a failure.
pub fn first_failure<Case: Copy + Send>(
    cases: impl Iterator<Item = Case> + Send,
    run: impl Fn(Case) -> Result<(), Violation> + Sync,
) -> Option<(Case, Violation)> {
    let (cases, failure) = (Mutex::new(cases), Mutex::new(None));
    let next = || if failure.lock().unwrap().is_some() { None } else { cases.lock().unwrap().next() };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(case) = next() {
                    let outcome = catch_unwind(AssertUnwindSafe(|| run(case)));
                    if let Err(violation) = outcome.unwrap_or_else(|_| Err("the run panicked".to_owned())) {
                        failure.lock().unwrap().get_or_insert((case, violation));
                    }
                }
            });
        }
    });
    failure.into_inner().unwrap()
}
