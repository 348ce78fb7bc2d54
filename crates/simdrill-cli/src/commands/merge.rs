//! `simdrill merge`: the verdict on a sweep that ran as shards.

use std::path::PathBuf;

use crate::error::Error;
use crate::exit::Exit;
use crate::output::Output;
use crate::results;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What `simdrill sweep --shard K/N --json` printed, for every K
    #[arg(required = true, value_name = "RESULT.json")]
    results: Vec<PathBuf>,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub(crate) fn run(args: Args, output: &Output) -> Result<Exit, Error> {
    let result = results::merge(&args.results)?;
    super::sweep::show(
        &result,
        result.first_failure_text(),
        args.junit.as_deref(),
        output,
    )
}
