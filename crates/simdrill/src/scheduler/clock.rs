//! A node's monotonic clock. It never goes back, so it keeps what a drift added.

use crate::kernel::time::NEVER;

const MILLION: i64 = 1_000_000;

/// A line through (`true_base`, `local_base`).
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    true_base: u64,
    local_base: u64,
    drift_ppm: i64,
}

impl Clock {
    pub(super) fn read(&self, now: u64) -> u64 {
        let elapsed = now - self.true_base;
        if self.drift_ppm == 0 {
            return self.local_base.saturating_add(elapsed);
        }
        let scaled = u128::from(elapsed) * self.speed() / MILLION as u128;
        self.local_base
            .saturating_add(scaled.try_into().unwrap_or(u64::MAX))
    }

    /// A deadline, made from this clock's reading, and the true time at which it comes.
    pub(super) fn schedule(&self, now: u64, deadline: impl FnOnce(u64) -> u64) -> (u64, u64) {
        if self.true_base == self.local_base && self.drift_ppm == 0 {
            let deadline = deadline(now);
            return (deadline, deadline.max(now));
        }
        std::hint::cold_path();
        let deadline = deadline(self.read(now));
        (deadline, self.reaches(deadline, now))
    }

    /// The first true time, not before `now`, at which this clock has reached `local`.
    pub(super) fn reaches(&self, local: u64, now: u64) -> u64 {
        if local == NEVER {
            return NEVER;
        }
        let mut elapsed = local.saturating_sub(self.local_base);
        if self.drift_ppm != 0 {
            elapsed = (u128::from(elapsed) * MILLION as u128)
                .div_ceil(self.speed())
                .try_into()
                .unwrap_or(u64::MAX);
        }
        self.true_base.saturating_add(elapsed).max(now)
    }

    /// This clock, at another speed from `now` on.
    pub(super) fn drifting(&self, now: u64, drift_ppm: i64) -> Self {
        Self {
            true_base: now,
            local_base: self.read(now),
            drift_ppm,
        }
    }

    fn speed(&self) -> u128 {
        (MILLION + self.drift_ppm) as u128
    }
}
