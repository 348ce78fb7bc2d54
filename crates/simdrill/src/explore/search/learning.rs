//! How far a search has come.

use std::fmt;

use crate::trace::text::{counted, grouped};

/// Fewer runs than this with nothing new may be bad luck.
const IDLE_RUNS_MIN: u64 = 200;

/// What a [`Search`](crate::Search) has learned so far. It prints as a line of progress.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Learning {
    /// The new cases that it has run.
    pub runs: u64,
    /// The cases from its folder that it has run again.
    pub saved: u64,
    /// The cases from its folder that were made for other nodes or other chaos, and do not count.
    pub stale: u64,
    /// The cases that it keeps, since each was the first to show some behaviour.
    pub kept: u64,
    /// The different behaviours that its runs have shown.
    pub behaviours: u64,
    /// The runs since the last that showed a new behaviour, those of earlier searches included.
    pub idle_runs: u64,
}

impl Learning {
    /// Whether 200 runs in a row, and a quarter of this search's, have shown nothing new.
    pub fn has_stopped(&self) -> bool {
        self.idle_runs >= IDLE_RUNS_MIN.max(self.runs / 4)
    }
}

impl fmt::Display for Learning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (behaviours, kept) = (
            counted(self.behaviours, "behaviour"),
            counted(self.kept, "case"),
        );
        match self.idle_runs {
            _ if self.runs == 0 => write!(f, "{} run again", counted(self.saved, "saved case")),
            idle if self.has_stopped() => {
                write!(f, "stopped learning: nothing new in {} runs", grouped(idle))
            }
            0 => f.write_str("still learning: the last run was new"),
            idle => write!(
                f,
                "still learning: the last was new {} ago",
                counted(idle, "run")
            ),
        }?;
        write!(f, "; {behaviours} in {kept}")
    }
}
