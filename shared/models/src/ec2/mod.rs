//! EC2 networking, with the IAM and Auto Scaling calls that fck-nat needs.
