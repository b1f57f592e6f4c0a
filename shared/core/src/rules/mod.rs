//! The decisions. Each takes a record and what has been learnt, changes the record, and says what to do.
//!
//! | Question | Module |
//! |---|---|
//! | Which incarnation does a request mean? | [`requests`] |
//! | What does a response leave behind? | [`responses`] |
//! | What has the stack let go of? | [`stack`] |
//! | What do a command and a signal do? | [`commands`], [`signals`] |
//! | What does a call from outside prompt? | [`suspicions`] |
//! | Has a check found nothing? | [`checks`] |
//! | Whose turn is it, and when is the next step? | [`wake`] |
//! | What follows from a plan? | [`turn`], which asks `converge` or `remove` |
//! | In place, by replacement, or not at all? | `update` |
//! | What do two incarnations do while they run side by side? | `overlap` |
//! | When does a rotation begin, and how does it end? | [`rotation`] |
//! | What does a drain tell, and hold up? | `drain` |
//! | What happens when its hours end and begin? | `hours` |
//! | What becomes of a deploy that trouble has stopped? | `unfinished` |
//! | Which changes are permitted? | `policy` |
//! | What is saved before a write, and noted after it? | [`writes`] |
//! | What follows a failed call? | `retry` |
//! | What do status, history and events say? | `status` |
//! | What would a deploy or a check do? | [`preview`] |

mod capacity;
pub mod checks;
pub mod commands;
mod context;
mod converge;
mod drain;
mod hours;
mod keep;
mod lineage;
pub mod links;
pub mod metering;
mod overlap;
mod plan_input;
mod policy;
pub mod preview;
mod remove;
pub mod requests;
pub mod responses;
mod retry;
pub mod rotation;
pub mod signals;
pub mod stack;
mod status;
pub mod suspicions;
pub mod turn;
mod unfinished;
mod update;
pub mod wake;
pub mod writes;

#[cfg(test)]
mod tests;

pub use context::{Context, Decision, Facts, Need, Reply, StackCheck, Turn, Wake, Work};
pub use plan_input::PlanSource;
