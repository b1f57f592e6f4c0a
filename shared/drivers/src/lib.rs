//! The calls that observe and change each of trueup's resource types.
