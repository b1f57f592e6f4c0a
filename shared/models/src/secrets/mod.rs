//! Secrets Manager, and the SSM parameters that mark a store.
