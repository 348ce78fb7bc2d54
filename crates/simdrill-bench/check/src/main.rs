//! Times the linearizability checker beside porcupine-rs, and on long histories.
//!
//! Times are the CPU time of checking alone, on one thread. A wrong verdict from either side stops
//! the benchmark.

mod peer;
mod recorded;
mod scaling;
#[path = "../../../simdrill-check/tests/check/synthetic.rs"]
mod synthetic;
mod timing;

use std::path::Path;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    // Memory is measured in a child, so that each history has a peak of its own.
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [] => {}
        [flag, row] if flag == scaling::ROW_FLAG => return scaling::run_row(row.parse()?),
        _ => bail!("this benchmark takes no arguments"),
    }
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../../shared/histories");
    if directory.is_dir() {
        recorded::compare(&directory)?;
    } else {
        println!("Skipped the comparison with porcupine-rs: ../shared/histories is absent.");
    }
    println!();
    scaling::print_table()
}
