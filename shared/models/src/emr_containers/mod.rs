//! EMR on EKS.
