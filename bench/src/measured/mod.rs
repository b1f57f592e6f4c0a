//! The benchmarks that run real processes, on the real clock.

mod calls;
mod cloud;
mod kind;
mod scale;
mod soak;
mod start_up;
pub mod stored;

use std::num::NonZeroUsize;

use anyhow::Result;

const STARTS: NonZeroUsize = NonZeroUsize::new(15).unwrap();
const REQUESTS: NonZeroUsize = NonZeroUsize::new(200).unwrap();
const RESOURCES: NonZeroUsize = NonZeroUsize::new(200).unwrap();

/// They run the functions beside this program, or those in the directory `TRUEUP_BINARIES`.
#[derive(clap::Subcommand)]
pub enum Benchmark {
    /// Times each function from process start to first answer, beside crhelper.
    StartUp {
        /// How many times to start each
        #[arg(long, default_value_t = STARTS)]
        starts: NonZeroUsize,
    },
    /// Counts the calls of a check that finds nothing, beside OpenTofu's plan.
    ///
    /// OpenTofu runs if `tofu` is on PATH and TRUEUP_TOFU_PROVIDER names the directory that holds
    /// terraform-provider-aws.
    Calls,
    /// Times scale requests as far as the resize call.
    Scale {
        /// How many requests to time
        #[arg(long, default_value_t = REQUESTS)]
        requests: NonZeroUsize,
    },
    /// Deploys, edits, repairs and deletes many resources at once.
    Soak {
        /// How many resources to deploy
        #[arg(long, default_value_t = RESOURCES)]
        resources: NonZeroUsize,
    },
}

impl Benchmark {
    pub const ALL: [Self; 4] = [
        Self::StartUp { starts: STARTS },
        Self::Calls,
        Self::Scale { requests: REQUESTS },
        Self::Soak { resources: RESOURCES },
    ];

    pub fn run(&self) -> Result<()> {
        tokio::runtime::Runtime::new()?.block_on(async {
            match *self {
                Self::StartUp { starts } => start_up::run(starts.get()).await,
                Self::Calls => calls::run().await,
                Self::Scale { requests } => scale::run(requests.get()).await,
                Self::Soak { resources } => soak::run(resources.get()).await,
            }
        })
    }
}
