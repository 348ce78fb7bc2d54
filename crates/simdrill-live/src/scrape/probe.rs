//! One probe over time: what its slices cannot show by themselves, because they count only
//! requests and health checks that have finished.

use super::Page;
use super::mapping::Mapping;
use simdrill_drills::internal::{Probe, Slice};
use std::time::Duration;

/// A health check may always take this long before its silence is a gap.
const HEALTH_PATIENCE_MIN: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct ProbeState {
    pub(super) probe: Probe,
    pub(super) mapping: Mapping,
    /// Failed health checks that no slice has reported yet.
    unhealthy: u64,
    checked_at: Duration,
    finished_at: Duration,
    /// The longest that the baseline went without a finished request.
    pause_max: Duration,
}

impl ProbeState {
    pub(super) fn new(probe: Probe, mapping: Mapping) -> Self {
        Self {
            probe,
            mapping,
            unhealthy: 0,
            checked_at: Duration::ZERO,
            finished_at: Duration::ZERO,
            pause_max: Duration::ZERO,
        }
    }

    pub(super) fn checked(&mut self, at: Duration, passed: bool) {
        self.checked_at = at;
        self.unhealthy += u64::from(!passed);
    }

    /// The failures since the last slice. A check that hangs has not passed.
    pub(super) fn take_unhealthy(
        &mut self,
        at: Duration,
        period: Duration,
        page: &Page,
    ) -> Option<u64> {
        let is_recent = at.saturating_sub(self.checked_at) <= period.max(HEALTH_PATIENCE_MIN);
        (self.mapping.has_health(page) && (is_recent || self.unhealthy > 0))
            .then(|| std::mem::take(&mut self.unhealthy))
    }

    /// Whether no request has finished for a period, and for twice as long as in the baseline.
    pub(super) fn is_silent(&mut self, slice: &Slice, period: Duration, in_baseline: bool) -> bool {
        let pause = slice.to.saturating_sub(self.finished_at);
        if in_baseline {
            self.pause_max = self.pause_max.max(pause);
        }
        if slice.finished != Some(0) {
            self.finished_at = slice.to;
            return false;
        }
        pause > period.max(self.pause_max * 2)
    }
}
