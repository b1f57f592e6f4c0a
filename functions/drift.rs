//! Invoked every minute.

use trueup::{Environment, Error, serve};
use trueup_engine::functions::Ticker;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let ticker = Ticker { ports: Environment::load().await?.ports };
    serve(async |_, _| Ok(serde_json::to_value(ticker.tick().await?)?)).await
}
