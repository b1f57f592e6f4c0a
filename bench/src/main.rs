//! The benchmarks behind docs/performance.md. Each prints a table in Markdown.

mod measured;
mod report;
mod simulated;

use anyhow::Result;
use clap::Parser;

const TEMPLATE: &str = include_str!("../../template.yaml");

#[derive(Parser)]
enum Command {
    /// Runs every benchmark.
    All,
    #[command(flatten)]
    Simulated(simulated::Benchmark),
    #[command(flatten)]
    Measured(measured::Benchmark),
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::All => {
            simulated::Benchmark::ALL.iter().try_for_each(simulated::Benchmark::run)?;
            measured::Benchmark::ALL.iter().try_for_each(measured::Benchmark::run)
        }
        Command::Simulated(benchmark) => benchmark.run(),
        Command::Measured(benchmark) => benchmark.run(),
    }
}
