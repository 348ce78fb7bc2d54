//! A run that did not pass.

use super::summary::Report;
use crate::network::Counters;
use crate::trace::FailureKind;
use crate::trace::problem::Problem;
use crate::trace::{Digest, Timeline};

/// A run that failed or was inconclusive. `Display` and `Debug` both print the full report.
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
    pub(crate) shrunk: Option<Shrunk>,
    /// The closing lines, each a label and a path or command.
    pub(crate) links: Vec<(String, String)>,
}

#[derive(Clone, Default)]
pub(crate) struct Shrunk {
    pub(crate) faults_before: usize,
    pub(crate) faults: Vec<ListedFault>,
    /// Faults that shrinking may not remove.
    pub(crate) kept: Vec<ListedFault>,
    /// False if the budget ran out first.
    pub(crate) is_minimal: bool,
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
        self.0.problem.signature.kind()
    }

    /// What went wrong, where and when.
    pub fn message(&self) -> &str {
        &self.0.problem.message
    }

    /// The run up to the failure.
    pub fn report(&self) -> &Report {
        &self.0.report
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

    pub(crate) fn new(report: Report, problem: Problem) -> Self {
        Self(Box::new(Details {
            report,
            problem,
            title: None,
            standing: None,
            shrunk: None,
            links: Vec::new(),
        }))
    }
}

impl std::error::Error for Failure {}
