//! CloudWatch alarm states.
