//! The pictures of one run of a scenario.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde_json::Value;
use simdrill::{Failure, FailureKind, Finding, Page};
use simdrill_scenario::Scenario;

use super::history::{HistoryView, histories};
use crate::error::Error;
use crate::guard::Kind;
use crate::output::{note, write_file};
use crate::results::RunResult;

/// The options of `run` and `replay` that draw the run.
#[derive(Debug, clap::Args)]
pub(crate) struct Pictures {
    /// Draw the run as one HTML file that opens offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the last 200 events as a Mermaid sequence diagram
    #[arg(long, value_name = "FILE")]
    mermaid: Option<PathBuf>,
    /// Write every event as Chrome trace JSON, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    chrome_trace: Option<PathBuf>,
}

impl Pictures {
    /// Whether the run must be recorded.
    pub(crate) fn are_wanted(&self) -> bool {
        self.paths().next().is_some()
    }

    /// Whether its latest events are not enough.
    pub(crate) fn need_every_event(&self) -> bool {
        self.chrome_trace.is_some()
    }

    /// Writes the files, and has a failure point to its picture.
    pub(crate) fn write(&self, run: &mut RunResult<'_>) -> Result<(), Error> {
        if let Some(path) = &self.mermaid {
            write_file(path, Kind::Mermaid, run.report().timeline().to_mermaid())?;
        }
        if let Some(path) = &self.chrome_trace {
            write_file(
                path,
                Kind::ChromeTrace,
                run.report().timeline().to_chrome_trace(),
            )?;
        }
        let Some(path) = &self.html else {
            return Ok(());
        };
        match &mut run.result {
            Ok(report) => write_file(
                path,
                Kind::Page,
                Page::of_report(report, run.scenario.name()).to_html(),
            ),
            Err(failed) => {
                write_file(path, Kind::Page, failure(failed, &run.summary).to_html())?;
                *failed = failed.clone().with_link("picture", &path.to_string_lossy());
                Ok(())
            }
        }
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.html, &self.mermaid, &self.chrome_trace]
            .into_iter()
            .flatten()
    }
}

/// Writes a sweep's failure beside its `replay` file, and gives the failure with the line that points there.
pub(crate) fn save_finding(finding: &Finding, scenario: &Scenario, replay: &Path) -> Failure {
    let (found, summary) = (finding.failure().clone(), OnceLock::new());
    // A sweep keeps no summary, so the violation takes one more run.
    if found.kind() == FailureKind::Check {
        finding.replay().run(|sim| {
            let (result, value) = scenario.run_with_summary(sim);
            summary.get_or_init(|| value);
            result
        });
    }
    let path = replay.with_extension("html");
    let page = failure(&found, &summary.into_inner().unwrap_or_default());
    match write_file(&path, Kind::Page, page.to_html()) {
        Ok(()) => found.with_link("picture", &path.to_string_lossy()),
        Err(error) => {
            note(format_args!("warning: {error}"));
            found
        }
    }
}

/// A failure's timeline, with the history view if the workload's `summary` has a `violation`.
fn failure(failure: &Failure, summary: &Value) -> Page {
    let view = HistoryView::of_json(&summary["violation"]);
    let Some(view) = view.filter(|_| failure.kind() == FailureKind::Check) else {
        return Page::of_failure(failure);
    };
    let page = match view.blocked_at() {
        Some(time) => Page::of_failure_at(failure, time),
        None => Page::of_failure(failure),
    };
    histories(page, &[view])
}
