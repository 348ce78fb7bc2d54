//! How a check is timed.

use anyhow::Result;
use cpu_time::ProcessTime;

pub(crate) const ROUNDS: usize = 5;

/// Milliseconds of CPU time, over all threads.
pub(crate) fn time(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = ProcessTime::now();
    work()?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

pub(crate) fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
