//! Azure Resource Manager's AKS API, and signing in to it.
