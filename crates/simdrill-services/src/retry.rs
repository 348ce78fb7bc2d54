//! When a failed call is tried again, and after how long.
//!
//! A budget starts empty, so retries never exceed its share of the first attempts made so far.

use std::cell::Cell;
use std::time::Duration;

use simdrill::Rng;

use crate::fixed::{WHOLE, parts};

/// A budget saves up at most this many retries, so that a calm hour cannot pay for a storm.
const SAVINGS_MAX: u64 = 10 * WHOLE;

/// How a caller retries. Any failed attempt is retried. The default is a single attempt.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Retry {
    /// The most attempts, the first included.
    pub attempts: u32,
    /// The wait before the first retry. It doubles each time.
    pub backoff: Duration,
    /// The longest wait. The default is a year.
    pub backoff_max: Duration,
    /// How the wait is randomised.
    pub jitter: Jitter,
    /// The fraction of a retry that each first attempt earns. At most ten retries are saved up.
    pub budget: Option<f64>,
}

/// How the wait before a retry is randomised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Jitter {
    /// Exactly the backoff.
    None,
    /// From zero to the backoff.
    Full,
    /// From half the backoff to all of it.
    Equal,
    /// From the first backoff to three times the previous wait. It does not double.
    Decorrelated,
}

/// The retries that one caller has earned, shared by all its requests.
pub(crate) struct Budget {
    earns: Option<u64>,
    savings: Cell<u64>,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            attempts: 1,
            backoff: Duration::ZERO,
            backoff_max: simdrill::secs(365 * 24 * 60 * 60),
            jitter: Jitter::None,
            budget: None,
        }
    }
}

impl Retry {
    /// The wait after `failures` failed attempts. `previous` is the last wait, or at first `backoff`.
    pub(crate) fn wait(&self, failures: u32, previous: Duration, rng: &Rng) -> Duration {
        let factor = 1_u128 << (failures - 1).min(127);
        let doubled = self
            .backoff
            .as_nanos()
            .saturating_mul(factor)
            .try_into()
            .unwrap_or(u64::MAX);
        let backoff = Duration::from_nanos(doubled).min(self.backoff_max);
        match self.jitter {
            Jitter::None => backoff,
            Jitter::Full => rng.between(Duration::ZERO, backoff),
            Jitter::Equal => rng.between(backoff / 2, backoff),
            Jitter::Decorrelated => {
                let longest = previous.saturating_mul(3).max(self.backoff);
                rng.between(self.backoff, longest).min(self.backoff_max)
            }
        }
    }
}

impl Budget {
    pub(crate) fn new(share: Option<f64>) -> Self {
        Self {
            earns: share.map(parts),
            savings: Cell::new(0),
        }
    }

    #[inline]
    pub(crate) fn earn(&self) {
        if let Some(earns) = self.earns {
            self.savings
                .set(self.savings.get().saturating_add(earns).min(SAVINGS_MAX));
        }
    }

    /// Pays for one retry, if it can.
    pub(crate) fn spend(&self) -> bool {
        let left = self.savings.get().checked_sub(WHOLE);
        left.inspect(|&left| self.savings.set(left)).is_some() || self.earns.is_none()
    }
}

#[cfg(test)]
mod tests {
    use simdrill::{Sim, ms};

    use super::*;

    fn retry(jitter: Jitter) -> Retry {
        Retry {
            backoff: ms(100),
            backoff_max: ms(1_000),
            jitter,
            ..Retry::default()
        }
    }

    /// The least, mean and greatest of many waits, to the nearest 10 ms.
    fn spread(jitter: Jitter, failures: u32, previous: Duration) -> [u128; 3] {
        let rng = Sim::new(1).rng("jitter");
        let mut waits: Vec<_> = (0..20_000)
            .map(|_| retry(jitter).wait(failures, previous, &rng))
            .collect();
        waits.sort_unstable();
        let mean = waits.iter().sum::<Duration>() / 20_000;
        [waits[0], mean, waits[19_999]].map(|wait| (wait.as_millis() + 5) / 10 * 10)
    }

    #[test]
    fn the_backoff_doubles_up_to_its_limit_and_never_overflows() {
        let rng = Sim::new(1).rng("jitter");
        let waits = [1, 2, 3, 4, 5, 99, 1_000]
            .map(|failures| retry(Jitter::None).wait(failures, ms(0), &rng));
        assert_eq!(waits, [100, 200, 400, 800, 1_000, 1_000, 1_000].map(ms));
    }

    #[test]
    fn each_jitter_covers_its_own_range() {
        assert_eq!(spread(Jitter::Full, 3, ms(0)), [0, 200, 400]);
        assert_eq!(spread(Jitter::Equal, 3, ms(0)), [200, 300, 400]);
        assert_eq!(spread(Jitter::Decorrelated, 1, ms(100)), [100, 200, 300]);
        assert_eq!(spread(Jitter::Decorrelated, 9, ms(300)), [100, 500, 900]);
        assert_eq!(spread(Jitter::Decorrelated, 9, ms(900))[2], 1_000);
    }

    #[test]
    fn a_budget_starts_empty_and_saves_only_ten_retries() {
        let budget = Budget::new(Some(0.1));
        let retries_after = |first_attempts| {
            (0..first_attempts).for_each(|_| budget.earn());
            (0..1_000).filter(|_| budget.spend()).count()
        };
        assert_eq!([9, 1, 30, 5_000].map(retries_after), [0, 1, 3, 10]);
    }
}
