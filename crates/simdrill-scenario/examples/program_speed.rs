//! Runs a scenario of programs once, for the benchmark: `program_speed SCENARIO SECONDS`.
//!
//! It prints the seconds only if the run passed, lasted that long and kept up its work.

use std::error::Error;

use simdrill::{Recording, Sim};
use simdrill_scenario::Registry;
use simdrill_scenario::file::Source;

/// The clients aim at 20, and wait while a cluster forms.
const OPERATIONS_A_SECOND_MIN: u64 = 18;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, seconds] = &arguments[..] else {
        return Err("give a scenario and its virtual seconds".into());
    };
    let (scenario, seconds) = (
        Registry::default().read(Source::open(path)?)?,
        seconds.parse::<u64>()?,
    );
    let mut sim = Sim::new(scenario.seed());
    sim.set_recording(Recording::Off);
    let (result, summary) = scenario.run_with_summary(&mut sim);
    let report = result?;
    if report.now().as_secs() < seconds
        || summary["operations"].as_u64() < Some(seconds * OPERATIONS_A_SECOND_MIN)
    {
        return Err(format!("the run did too little: {report}, {summary}").into());
    }
    println!("{seconds}");
    Ok(())
}
