use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Benchmark {}

impl Benchmark {
    pub const ALL: [Self; 0] = [];

    pub fn run(&self) -> Result<()> {
        match *self {}
    }
}
