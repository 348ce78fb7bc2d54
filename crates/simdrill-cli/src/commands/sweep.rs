//! `simdrill sweep`: many seeds of a scenario, with the lowest failing one shrunk and saved.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use simdrill::Sweep;
use simdrill_scenario::Registry;
use simdrill_scenario::file::values::{Seed, Seeds, Time};
use simdrill_support::counted;

use crate::error::Error;
use crate::exit::Exit;
use crate::guard::Kind;
use crate::output::{self, Output};
use crate::results::{Shard, SweepResult, command_line, junit};
use crate::{pages, saved};

/// What shells report for a process that Ctrl-C has killed.
const KILLED_BY_INTERRUPT: i32 = 130;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The scenario file
    scenario: PathBuf,
    /// The seeds from A up to, but without, B; with --for, all seeds unless this is given
    #[arg(long, value_name = "A..B", required_unless_present = "budget")]
    seeds: Option<Seeds>,
    /// How many threads to use [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    jobs: Option<u16>,
    /// Run only every Nth seed, starting with the Kth; `simdrill merge` joins the results
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Begin no new seed after this much real time
    #[arg(long = "for", value_name = "DURATION")]
    budget: Option<Time>,
    /// Let shrinking make at most this many runs, and fewer if they are long [default: 5000]
    #[arg(long, value_name = "N")]
    shrink_runs: Option<u64>,
    /// Let shrinking begin no new run after this much real time
    #[arg(long, value_name = "DURATION")]
    shrink_for: Option<Time>,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub(crate) fn run(args: Args, registry: &Registry, output: &Output) -> Result<Exit, Error> {
    let scenario = crate::input::read_scenario(&args.scenario, registry)?;
    let seeds = args.seeds.clone().map_or(0..u64::MAX, |seeds| seeds.0);
    let shard = args.shard.unwrap_or(Shard::WHOLE);
    let mut sweep = Sweep::new(seeds.clone())
        .name(scenario.name())
        .shard(shard.number, shard.of)
        .stop_on(interrupt_flag()?);
    if let Some(jobs) = args.jobs {
        sweep = sweep.jobs(jobs.into());
    }
    if let Some(runs) = args.shrink_runs {
        sweep = sweep.shrink_runs(runs);
    }
    if let Some(Time(budget)) = args.shrink_for {
        sweep = sweep.shrink_time(budget);
    }
    if let Some(Time(budget)) = args.budget {
        sweep = sweep.time_budget(budget);
    }
    let bar = progress_bar(
        args.seeds
            .map(|_| shard.seeds_in(&(Seed(seeds.start)..Seed(seeds.end)))),
    );
    if !bar.is_hidden() {
        let shrinking = bar.clone();
        sweep = sweep.on_shrink(move |runs, faults| {
            let (faults, runs) = (counted(faults as u64, "fault"), counted(runs, "run"));
            shrinking.set_message(format!("shrinking: {faults} after {runs}"));
        });
        let bar = bar.clone();
        sweep = sweep.on_progress(move |_, failed| {
            bar.inc(1);
            if failed > 0 {
                bar.set_message(format!("{failed} failed"));
            }
        });
    }
    #[expect(clippy::disallowed_methods, reason = "it is only reported")]
    let began = Instant::now();
    let report = sweep.run(|sim| scenario.run(sim));
    bar.finish_and_clear();

    // A file that cannot be written must not cost the user the result of a long sweep.
    let replay = report.finding().and_then(|finding| {
        let saved = saved::save(finding.replay(), &scenario, &output.out);
        let saved = saved.inspect_err(|error| output::note(format_args!("warning: {error}")));
        Some(saved.ok()?.to_string_lossy().into_owned())
    });
    let failure = report.finding().map(|finding| {
        let (file, seed) = (
            args.scenario.to_string_lossy(),
            finding.failure().seed().to_string(),
        );
        let failure = match &replay {
            Some(path) => pages::save_finding(finding, &scenario, Path::new(path))
                .with_output_saved(&Path::new(path).with_extension("output"))
                .with_link("reproduce", &command_line(&["replay", path])),
            None => finding.failure().clone(),
        };
        format!(
            "{}\n",
            failure.with_link("unshrunk", &command_line(&["run", &file, "--seed", &seed]))
        )
    });
    let result = SweepResult::new(&scenario, &seeds, shard, &report, replay, began.elapsed());
    show(&result, failure, args.junit.as_deref(), output)
}

/// Prints a result below the text of its first failure, and writes it as JUnit.
pub(super) fn show(
    result: &SweepResult,
    failure: Option<String>,
    junit_path: Option<&Path>,
    output: &Output,
) -> Result<Exit, Error> {
    let failure = failure.map(|text| text + "\n").unwrap_or_default();
    output.result(result, format_args!("{failure}{result}"))?;
    if let Some(Err(error)) =
        junit_path.map(|path| output::write_file(path, Kind::Junit, junit(result)))
    {
        output::note(format_args!("error: {error}"));
        return Ok(Exit::BadInput);
    }
    Ok(result.outcome.exit())
}

/// Set by the first Ctrl-C or SIGTERM. A second one ends the process, in case a seed is stuck.
fn interrupt_flag() -> Result<Arc<AtomicBool>, Error> {
    let flag = Arc::new(AtomicBool::new(false));
    let raised = Arc::clone(&flag);
    ctrlc::set_handler(move || {
        if raised.swap(true, Ordering::Relaxed) {
            std::process::exit(KILLED_BY_INTERRUPT);
        }
        output::note("\nfinishing the seeds under way; interrupt again to quit at once");
    })
    .map_err(|error| Error::new(format!("cannot listen for Ctrl-C: {error}")))?;
    Ok(flag)
}

/// It draws on standard error, and only if that is a terminal.
fn progress_bar(seeds: Option<u64>) -> ProgressBar {
    let (bar, template) = match seeds {
        Some(seeds) => (
            ProgressBar::new(seeds),
            "{bar:30} {human_pos} of {human_len} seeds, {eta} left  {msg}",
        ),
        None => (
            ProgressBar::no_length(),
            "{spinner} {human_pos} seeds in {elapsed}  {msg}",
        ),
    };
    bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}
