//! A local cloud with trueup installed.
