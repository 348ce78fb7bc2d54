//! Measures the rows in `rows/`, prints a table and writes `target/bench.json`.
//!
//! Everything is built before anything is timed, and only one program runs at a time.

mod build;
mod measure;
mod report;
mod row;

use anyhow::{Context, Result};
use clap::Parser;
use std::{fs, num::NonZeroUsize, path::Path};

/// Runs simdrill and its peers side by side.
#[derive(Parser)]
struct Arguments {
    /// The rows to measure, named after their files in crates/simdrill-bench/rows [default: all]
    rows: Vec<String>,
    /// Measure only these sides, such as `simdrill,madsim` [default: all]
    #[arg(long, value_delimiter = ',')]
    sides: Vec<String>,
    /// How many times to run each side
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let rows = row::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("rows"))?;
    let rows = row::select(rows, &arguments.rows, &arguments.sides)?;

    let mut builder = build::Builder::default();
    let programs = rows
        .iter()
        .map(|row| row.sides.iter().map(|side| builder.build(side)).collect())
        .collect::<Result<Vec<Vec<_>>>>()?;

    let mut results = Vec::new();
    for (row, programs) in rows.iter().zip(&programs) {
        eprintln!("measuring {}", row.name);
        results.push((row, measure::row(row, programs, arguments.rounds)?));
    }
    println!("Median of {} runs.\n", arguments.rounds);
    print!("{}", report::table(&results));

    let target = row::repository().join("target");
    fs::create_dir_all(&target)
        .and_then(|()| fs::write(target.join("bench.json"), report::json(&results)))
        .context("cannot write target/bench.json")
}
