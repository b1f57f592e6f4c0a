//! The specs and planners of trueup's resource types.
