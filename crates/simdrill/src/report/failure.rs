//! A run that did not pass.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use simdrill_support::write_atomically;

use super::story::{self, Story};
use super::summary::Report;
use crate::network::Counters;
use crate::trace::FailureKind;
use crate::trace::problem::Problem;
use crate::trace::{Digest, Timeline};

/// A run that failed or was inconclusive. `Display` and `Debug` both print the full report.
///
/// One from a [`Sim`](crate::Sim) must be read: if the test asks it nothing, not even its
/// [`kind`](Self::kind), it panics once it and the simulation have been dropped.
#[derive(Clone)]
pub struct Failure(pub(crate) Box<Details>);

#[derive(Clone)]
pub(crate) struct Details {
    pub(crate) report: Report,
    pub(crate) problem: Problem,
    /// The test or scenario.
    pub(crate) title: Option<String>,
    /// Where this seed stands among the others of its sweep.
    pub(crate) standing: Option<String>,
    /// Whether a search gave the seed other faults, so that the seed alone may well pass.
    pub(crate) needs_replay: bool,
    pub(crate) shrunk: Option<Shrunk>,
    pub(crate) story: Option<Story>,
    /// The closing lines, each a label and a path or command.
    pub(crate) links: Vec<(String, String)>,
    unread: Option<Arc<Unread>>,
}

/// Shared by a simulation and the failures that it gave, so that ignoring them is not a pass.
pub(crate) struct Unread {
    is_read: AtomicBool,
    failure: Failure,
}

impl Unread {
    pub(crate) fn new(failure: Failure) -> Arc<Self> {
        let is_read = AtomicBool::new(false);
        Arc::new(Self { is_read, failure })
    }

    pub(crate) fn mark_read(&self) {
        self.is_read.store(true, Relaxed);
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        assert!(
            self.is_read.load(Relaxed) || std::thread::panicking(),
            "the test ignored this result; unwrap it, or assert on its `kind()`\n\n{}",
            self.failure
        );
    }
}

#[derive(Clone, Default)]
pub(crate) struct Shrunk {
    pub(crate) faults_before: usize,
    pub(crate) faults: Vec<ListedFault>,
    /// Faults that shrinking may not remove.
    pub(crate) kept: Vec<ListedFault>,
    /// How else the run differs from the seed's own.
    pub(crate) reductions: Vec<String>,
    /// False if the budget ran out first.
    pub(crate) is_minimal: bool,
    /// Whether real time, or an interruption, ended the shrinking.
    pub(crate) was_cut_short: bool,
}

#[derive(Clone)]
pub(crate) struct ListedFault {
    pub(crate) text: String,
    /// The id of the event that shows it.
    pub(crate) event: Option<u64>,
}

impl Failure {
    /// The way in which the run did not pass.
    pub fn kind(&self) -> FailureKind {
        self.problem().signature.kind()
    }

    /// What went wrong, where and when.
    pub fn message(&self) -> &str {
        &self.problem().message
    }

    /// The run up to the failure.
    pub fn report(&self) -> &Report {
        &self.read().report
    }

    /// See [`Report::seed`].
    pub fn seed(&self) -> u64 {
        self.report().seed()
    }

    /// See [`Report::digest`].
    pub fn digest(&self) -> Digest {
        self.report().digest()
    }

    /// See [`Report::counters`].
    pub fn counters(&self) -> Counters {
        self.report().counters()
    }

    /// See [`Report::timeline`].
    #[track_caller]
    pub fn timeline(&self) -> &Timeline {
        self.report().timeline()
    }

    /// Names the test or scenario in the first line.
    #[must_use]
    pub fn titled(mut self, title: &str) -> Self {
        self.0.title = Some(title.to_owned());
        self
    }

    /// Adds a closing line, such as `reproduce:` and a command. These replace the default one.
    #[must_use]
    pub fn with_link(mut self, label: &str, target: &str) -> Self {
        self.0.links.push((label.to_owned(), target.to_owned()));
        self
    }

    /// Writes all that each program printed into `folder`, and adds the closing line that points
    /// there. It does nothing for a run that had no programs or was not recorded.
    #[must_use]
    pub fn with_output_saved(self, folder: &Path) -> Self {
        let files = &self.0.report.summary.files;
        if files.is_empty() {
            return self;
        }
        let written = files.iter().try_for_each(|(name, contents)| {
            write_atomically(&folder.join(name.replace(['/', '\\'], "_")), contents)
        });
        let line = match written {
            Ok(()) => folder.display().to_string(),
            Err(error) => format!("could not write in {}: {error}", folder.display()),
        };
        self.with_link("output", &line)
    }

    pub(crate) fn new(report: Report, problem: Problem) -> Self {
        Self(Box::new(Details {
            report,
            problem,
            title: None,
            standing: None,
            needs_replay: false,
            shrunk: None,
            story: None,
            links: Vec::new(),
            unread: None,
        }))
    }

    pub(crate) fn watched_by(mut self, unread: Arc<Unread>) -> Self {
        self.0.unread = Some(unread);
        self
    }

    pub(crate) fn problem(&self) -> &Problem {
        &self.read().problem
    }

    fn read(&self) -> &Details {
        self.0.unread.iter().for_each(|unread| unread.mark_read());
        &self.0
    }
}

/// A failure's story as `--json` has it, or null.
pub fn story_json(failure: &Failure) -> serde_json::Value {
    (failure.0.story.as_ref().map(story::json)).unwrap_or_default()
}

impl std::error::Error for Failure {}
