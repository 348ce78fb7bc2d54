//! Runs the sides of a row in turn and takes their medians.
//!
//! A run counts only if it exits cleanly and reports exactly the work asked for. A peer is left out
//! only for passing a limit; any other failure stops the benchmark, so that a broken peer never
//! flatters the subject.

use crate::row::{Clock, Row, Side, repository};
use anyhow::{Context, Result, bail, ensure};
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fmt, num::NonZeroUsize, process::Command};
use wait4::Wait4;

/// What became of one side of a row.
pub(crate) type Outcome = Result<Summary, Limit>;

/// The runs of one side. Times are nanoseconds for each unit.
#[derive(Debug, PartialEq)]
pub(crate) struct Summary {
    pub(crate) ns_median: f64,
    pub(crate) ns_min: f64,
    pub(crate) ns_max: f64,
    pub(crate) rss_mb: f64,
}

/// The limit that a run passed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Limit {
    Time,
    Memory,
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Time => write!(formatter, "over {CPU_SECONDS_MAX} s of CPU"),
            Self::Memory => write!(formatter, "over {MEMORY_GIB_MAX} GiB of memory"),
        }
    }
}

/// Runs each side once in every round, so that a slow spell on the machine falls on all of them.
pub(crate) fn row(row: &Row, programs: &[PathBuf], rounds: NonZeroUsize) -> Result<Vec<Outcome>> {
    let mut samples: Vec<Result<Vec<Sample>, Limit>> = vec![Ok(Vec::new()); row.sides.len()];
    for _ in 0..rounds.get() {
        for ((side, program), samples) in row.sides.iter().zip(programs).zip(&mut samples) {
            let Ok(earlier) = samples else { continue };
            let context = || format!("{} failed on {}", side.name, row.name);
            match run(row, side, program).with_context(context)? {
                Ok(sample) => earlier.push(sample),
                Err(limit) if side.is_peer => *samples = Err(limit),
                Err(limit) => bail!("{}: {limit}", context()),
            }
        }
    }
    let outcomes = samples.into_iter().map(|samples| samples.map(summarise));
    Ok(outcomes.collect())
}

const CPU_SECONDS_MAX: u64 = 60;
/// Without this, turmoil's link for every pair of nodes exhausts the machine on `wide`.
const MEMORY_GIB_MAX: u64 = 2;
const SIGXCPU: i32 = 24;

#[derive(Clone)]
struct Sample {
    ns: f64,
    rss_mb: f64,
}

#[expect(
    clippy::disallowed_methods,
    reason = "this clock times a run from outside"
)]
fn run(row: &Row, side: &Side, program: &Path) -> Result<Result<Sample, Limit>> {
    let memory_kib = MEMORY_GIB_MAX << 20;
    let script = format!(
        r#"ulimit -c 0; ulimit -S -t {CPU_SECONDS_MAX}; ulimit -d {memory_kib}; exec "$@""#
    );
    let (mut reader, writer) = io::pipe()?;
    let start = Instant::now();
    let child = Command::new("sh")
        .args(["-c", &script, "sh"])
        .arg(program)
        .args(row.args(side))
        .current_dir(repository())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let mut output = String::new();
    reader.read_to_string(&mut output)?;
    let ended = child.wait4()?;
    let wall = start.elapsed();

    if ended.status.signal() == Some(SIGXCPU) {
        return Ok(Err(Limit::Time));
    }
    if ended.status.signal().is_some() && output.contains("memory allocation of") {
        return Ok(Err(Limit::Memory));
    }
    ensure!(ended.status.success(), "{}\n{output}", ended.status);

    let units = row.units(side);
    let last_line = output.lines().last().unwrap_or_default();
    let mut numbers = last_line.split_whitespace().map(|word| word.parse().ok());
    ensure!(
        numbers.next() == Some(Some(units)),
        "expected {units} completed units, but its last line is `{last_line}`"
    );
    let time = match row.clock {
        Clock::Cpu => ended.rusage.utime + ended.rusage.stime,
        Clock::Wall => wall,
        Clock::Own => {
            let nanos = numbers.next().flatten();
            Duration::from_nanos(nanos.context("it printed no nanoseconds after its count")?)
        }
    };
    Ok(Ok(Sample {
        ns: time.as_nanos() as f64 / units as f64,
        rss_mb: ended.rusage.maxrss as f64 / 1e6,
    }))
}

fn summarise(mut samples: Vec<Sample>) -> Summary {
    samples.sort_by(|a, b| a.ns.total_cmp(&b.ns));
    let last = samples.len() - 1;
    let peaks = samples.iter().map(|sample| sample.rss_mb);
    Summary {
        ns_median: samples[last / 2].ns.midpoint(samples[last.div_ceil(2)].ns),
        ns_min: samples[0].ns,
        ns_max: samples[last].ns,
        rss_mb: peaks.fold(0.0, f64::max),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUNDS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

    /// Measures a row of 10 units whose two sides are shell scripts.
    fn measure(subject: &str, peer: &str) -> Result<Vec<Outcome>> {
        let text = format!(
            "unit = 'call'\nunits = 10\nclock = 'own'\nsides = [
                {{ name = 'subject', build = [], args = ['-c', '{subject}'] }},
                {{ name = 'peer', build = [], args = ['-c', '{peer}'] }},
            ]"
        );
        let parsed = crate::row::parse("test", &text)?;
        row(&parsed, &["sh".into(), "sh".into()], ROUNDS)
    }

    fn error(subject: &str, peer: &str) -> String {
        format!("{:#}", measure(subject, peer).unwrap_err())
    }

    #[test]
    fn a_side_that_skips_work_stops_the_benchmark() {
        assert!(error("echo 9 50", "echo 10 50").contains("expected 10 completed units"));
        assert!(error("echo 10 50", "true").contains("expected 10 completed units"));
    }

    #[test]
    fn a_peer_that_fails_is_an_error_and_is_not_left_out() {
        assert!(error("echo 10 50", "echo 10 50; exit 1").starts_with("peer failed on test"));
    }

    #[test]
    fn only_a_peer_is_left_out_for_passing_a_limit() {
        let outcomes = measure("echo 10 50", "kill -XCPU $$").unwrap();
        assert_eq!(outcomes[0].as_ref().unwrap().ns_median, 5.0);
        assert_eq!(outcomes[1], Err(Limit::Time));
        assert!(error("kill -XCPU $$", "echo 10 50").contains("over 60 s"));
    }

    #[test]
    fn the_median_is_the_middle_run_or_between_the_middle_two() {
        let median = |times: &[f64]| {
            let samples = times.iter().map(|&ns| Sample { ns, rss_mb: 1.0 });
            summarise(samples.collect()).ns_median
        };
        assert_eq!(median(&[90.0, 1.0, 3.0]), 3.0);
        assert_eq!(median(&[90.0, 1.0, 3.0, 5.0]), 4.0);
    }
}
