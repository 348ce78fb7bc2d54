//! Rehearses `libraryd-slow.toml` once, for the benchmark: it reads the file, runs the drill and
//! renders the record. The argument is the traffic in requests a second; the file's own is 100.
//!
//! It prints 1, the number of drills, only if the drill completed and saw all that traffic.

use std::error::Error;

use simdrill_drills::internal::{Machine, Setup, Status};
use simdrill_scenario::drill::DrillFile;
use simdrill_scenario::file::Source;

const PATH: &str = "sim-scenarios/drills/libraryd-slow.toml";

fn main() -> Result<(), Box<dyn Error>> {
    let rate: u64 = std::env::args()
        .nth(1)
        .ok_or("give the requests a second")?
        .parse()?;
    let text = Source::open(PATH)?
        .text()
        .replace("rate = 100", &format!("rate = {rate}"));
    let file = DrillFile::read(Source::new(PATH, text)?)?;
    let record = file.rehearse(Machine::new(file.drill.clone(), Setup::simulated()), |_| {})?;
    std::hint::black_box((serde_json::to_string_pretty(&record)?, record.to_markdown()));
    if record.status != Status::Completed || record.requests < rate * 290 {
        return Err(format!("the drill did not run in full:\n{record}").into());
    }
    println!("1");
    Ok(())
}
