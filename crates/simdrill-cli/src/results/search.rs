//! The part of a result that only a search has.

use serde::Serialize;
use simdrill::Learning;

#[derive(Clone, Debug, Serialize)]
pub(super) struct Learned {
    runs: u64,
    saved: u64,
    stale: u64,
    kept: u64,
    behaviours: u64,
    idle_runs: u64,
    stopped_learning: bool,
    #[serde(skip)]
    pub(super) line: String,
}

impl From<Learning> for Learned {
    fn from(learning: Learning) -> Self {
        Self {
            runs: learning.runs,
            saved: learning.saved,
            stale: learning.stale,
            kept: learning.kept,
            behaviours: learning.behaviours,
            idle_runs: learning.idle_runs,
            stopped_learning: learning.has_stopped(),
            line: learning.to_string(),
        }
    }
}
