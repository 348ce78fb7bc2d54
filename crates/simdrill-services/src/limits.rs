//! Bounds on a run's time and memory. What the plan foretells is refused before anything runs;
//! what only retries or overload bring about halts the run.

use std::time::Duration;

use crate::system::System;

const PLANNED_MAX: u64 = 20_000_000;
pub(crate) const BEGUN_MAX: u64 = 2 * PLANNED_MAX;
pub(crate) const UNFINISHED_MAX: u64 = 500_000;

/// A run is past one of the limits that keep it to seconds and to a laptop's memory.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum TooLarge {
    /// It would make about this many requests, calls and health checks, even if nothing failed.
    #[error(
        "this run would simulate about {:.3} million requests, calls and checks, and the limit is {} million; lower `rate` or `duration`",
        .0 / 1e6, PLANNED_MAX / 1_000_000
    )]
    Planned(f64),
    /// Retries, or a long recovery, took it to twice that limit.
    #[error(
        "the run was halted after {} million requests and attempts; lower `rate` or `attempts`",
        BEGUN_MAX / 1_000_000
    )]
    Begun,
    /// Its queues grew too long.
    #[error(
        "the run was halted with {},000 requests and attempts unfinished at once; lower `rate`, or bound a `queue`",
        UNFINISHED_MAX / 1_000
    )]
    Unfinished,
}

impl System {
    /// Whether [`measure`](Self::measure) would accept this `duration`.
    pub fn check_size(&self, duration: Duration) -> Result<(), TooLarge> {
        self.check_planned(duration, 0.0)
    }

    pub(crate) fn check_planned(&self, duration: Duration, checks: f64) -> Result<(), TooLarge> {
        let mut known = vec![None; self.services.len()];
        let each = self.work_of_request(self.position(&self.entry), &mut known);
        match self.rate * each * duration.as_secs_f64() + checks {
            planned if planned <= PLANNED_MAX as f64 => Ok(()),
            planned => Err(TooLarge::Planned(planned)),
        }
    }

    /// One request at `service`, with all the attempts and requests that it leads to.
    fn work_of_request(&self, service: usize, known: &mut [Option<f64>]) -> f64 {
        if let Some(work) = known[service] {
            return work;
        }
        // Only a cycle reads this placeholder.
        known[service] = Some(f64::INFINITY);
        let calls = self.services[service].calls.iter();
        let work = calls.fold(1.0, |work, call| {
            work + 1.0 + self.work_of_request(self.position(&call.to), known)
        });
        known[service] = Some(work);
        work
    }
}
