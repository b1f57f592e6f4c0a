//! The simulation's tests, in one binary because each links the SDK.

mod answers;
mod emr;
mod fixture;
mod format;
mod identity;
mod limits;
mod network;
mod parsers;
mod quota;
mod repair;
mod suite;
mod twins;
