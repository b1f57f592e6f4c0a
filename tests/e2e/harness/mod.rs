//! What the end-to-end tests have in common.
//!
//! Most tests take [`Cloud::shared`] and keep apart by naming their stacks and resources after
//! themselves. One that changes the whole installation, or needs other options, takes
//! [`Cloud::private`]. Each sandbox leaves its logs in the target directory, under `tmp/e2e/`.

mod cloud;
mod command;
mod stack;
mod waiting;

use std::path::{Path, PathBuf};

pub use cloud::{Cloud, Invocation, options, unpacked};
pub use command::{Output, run, tool};
pub use stack::{Stack, Template, template_of};
pub use trueup_sandbox::python::Tools;
pub use trueup_sandbox::{Call, Filter, Moment, custom_resource};
pub use waiting::{eventually, until};

/// A path in the repository.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn project_file(relative: &str) -> String {
    std::fs::read_to_string(project_path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
}
