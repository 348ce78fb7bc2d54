//! How much work a caller issues.

use std::time::Duration;

use simdrill::{Sim, ms};

/// How much work each caller issues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Amount {
    /// This many operations, however long they take.
    Count(u64),
    /// As many as start before this time on the caller's clock.
    Until(Duration),
}

impl Amount {
    /// This much, or less in a shrunk run.
    pub(crate) fn shrinkable(self, sim: &Sim) -> Self {
        match self {
            Self::Count(count) => Self::Count(sim.size("operations", count.min(1)..=count)),
            Self::Until(end) => Self::Until(sim.duration("work", end.min(ms(1))..=end)),
        }
    }

    /// Whether one more operation may start at `now`.
    pub(crate) fn allows(self, started: u64, now: Duration) -> bool {
        match self {
            Self::Count(count) => started < count,
            Self::Until(end) => now < end,
        }
    }
}
