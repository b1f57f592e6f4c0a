//! EMR on EC2.
