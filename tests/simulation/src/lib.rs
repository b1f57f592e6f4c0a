//! A deterministic simulation of trueup and the cloud around it.
