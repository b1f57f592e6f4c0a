//! What trueup's engine and its kinds agree on.
