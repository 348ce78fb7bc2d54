//! `simdrill map`: proposes a drill's `[live.service]` table for a page of metrics.

use serde_json::json;
use simdrill_live::internal::propose_mapping;

use crate::error::Error;
use crate::exit::Exit;
use crate::output::Output;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The service's page of Prometheus text, such as http://127.0.0.1:8080/metrics
    #[arg(value_name = "URL")]
    page: String,
    /// The service, as the drill file names it
    #[arg(long, value_name = "NAME")]
    service: String,
}

pub(crate) fn run(args: &Args, output: &Output) -> Result<Exit, Error> {
    let runtime = tokio::runtime::Runtime::new().map_err(Error::new)?;
    let table = runtime.block_on(propose_mapping(&args.page, &args.service));
    // A name lookup that hangs must not keep the process.
    runtime.shutdown_background();
    let table = table.map_err(Error::new)?;
    output.result(&json!({ "text": table }), &table)?;
    Ok(Exit::Passed)
}
