//! Installs one of the pinned sets of Python tools, and prints the directory of its programs.

use anyhow::{Context, Result};
use trueup_sandbox::python::Tools;

#[tokio::main]
async fn main() -> Result<()> {
    let name = std::env::args().nth(1).unwrap_or_default();
    let tools = Tools::ALL.into_iter().find(|tools| tools.name == name);
    let tools =
        tools.with_context(|| format!("name one of: {}", Tools::ALL.map(|tools| tools.name).join(", ")))?;
    println!("{}", tools.install(&|stage| eprintln!("{stage}")).await?.display());
    Ok(())
}
