//! trueup's reconciler: records, leases, steps and verdicts.
