//! `simdrill diff`: where two timelines part.

use std::path::PathBuf;

use serde_json::json;
use simdrill::Difference;
use simdrill_support::one_line;

use crate::error::Error;
use crate::exit::Exit;
use crate::input::read_text;
use crate::output::Output;

const TIMELINE_MIB_MAX: u64 = 1_024;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A timeline, as --timeline writes it, or - for standard input
    #[arg(value_name = "TIMELINE")]
    left: PathBuf,
    /// The timeline to compare it with
    #[arg(value_name = "TIMELINE")]
    right: PathBuf,
}

pub(crate) fn run(args: Args, output: &Output) -> Result<Exit, Error> {
    if args.left.as_os_str() == "-" && args.right.as_os_str() == "-" {
        return Err(Error::new("only one timeline can come from standard input"));
    }
    let left = read_text(&args.left, TIMELINE_MIB_MAX)?;
    let right = read_text(&args.right, TIMELINE_MIB_MAX)?;
    // Two commands that both failed leave two empty files, which must not count as agreement.
    if left.trim().is_empty() && right.trim().is_empty() {
        return Err(Error::new(
            "both timelines are empty, so there is nothing to compare",
        ));
    }
    let Some(difference) = Difference::between(&left, &right) else {
        output.result(
            &json!({ "same": true, "difference": null }),
            "the timelines are the same",
        )?;
        return Ok(Exit::Passed);
    };
    let place = json!({ "line": difference.line(), "left": difference.left(), "right": difference.right() });
    let [left, right] = [args.left, args.right].map(|path| one_line(&path.to_string_lossy()));
    let text = format_args!("--- {left}\n+++ {right}\n{difference}");
    output.result(&json!({ "same": false, "difference": place }), text)?;
    Ok(Exit::Failed)
}
