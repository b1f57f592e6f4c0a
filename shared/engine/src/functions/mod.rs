//! What each of the four Lambda functions does. Three write down what is wanted or due;
//! only [`Reconciler`] changes cloud resources.

mod dispatcher;
mod intake;
mod reconciler;
mod ticker;

pub use dispatcher::{Dispatched, Dispatcher, Event, Router, SCALE_REQUEST};
pub use intake::{Intake, declare};
pub use reconciler::{Invocation, Reconciler, Stepped};
pub use ticker::{Tick, Ticker};
