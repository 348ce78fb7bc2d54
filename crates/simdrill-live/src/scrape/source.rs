//! Where a series of pages comes from, and what a drill wants of it.

use super::selector::Selector;
use crate::client::Url;
use simdrill_drills::internal::Subject;
use std::{collections::BTreeSet, fmt};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    /// One page of Prometheus text, or one of each injector, which are read as one.
    Pages(Vec<Url>),
    /// What a Prometheus server has scraped of this service or call.
    Prometheus(Subject),
    /// The figures of the drill's own traffic.
    Traffic,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Wanted {
    /// The metrics to keep.
    pub(super) names: BTreeSet<String>,
    /// The series that are read, and so must be numbers.
    pub(super) selectors: Vec<Selector>,
    /// Those of them that the file names. A latency is here under its histogram's own name.
    pub(super) mapped: Vec<Selector>,
}

/// Why there is no page.
#[derive(Debug)]
pub(crate) struct Unread {
    pub(crate) why: String,
    /// The server has refused our token, so another try would do no better.
    pub(crate) is_denied: bool,
}

impl Source {
    pub(super) fn of_injectors(admins: &[Url]) -> Self {
        Self::Pages(admins.iter().map(|admin| admin.route("/metrics")).collect())
    }
}

impl From<String> for Unread {
    fn from(why: String) -> Self {
        Self {
            why,
            is_denied: false,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pages(urls) => {
                formatter.write_str(&Vec::from_iter(urls.iter().map(Url::to_string)).join(" and "))
            }
            Self::Prometheus(of) => write!(formatter, "Prometheus (for {of})"),
            Self::Traffic => formatter.write_str("the drill's own traffic"),
        }
    }
}
