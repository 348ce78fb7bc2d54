//! The gaps of a Poisson process, as in a rehearsal.
//!
//! Von Neumann's method draws them by comparisons alone, so a seed gives the same on any platform.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use std::time::Duration;

/// Longer than any drill, and short enough to add to an instant.
const GAP_SECONDS_MAX: f64 = 1e6;

pub(super) struct Arrivals {
    rate: f64,
    draws: ChaCha8Rng,
}

impl Arrivals {
    pub(super) fn new(rate: f64, seed: u64) -> Self {
        let mut draws = ChaCha8Rng::seed_from_u64(seed);
        // The injector has the same seed, and must not pick requests by their gaps.
        draws.set_stream(1);
        Self { rate, draws }
    }
}

impl Iterator for Arrivals {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        // A falling run that starts at x has an odd length with the chance e^-x.
        (0_u32..).find_map(|whole| {
            let first = self.draws.next_u32();
            let (mut last, mut is_odd) = (first, true);
            while let Some(lower) = Some(self.draws.next_u32()).filter(|next| *next < last) {
                (last, is_odd) = (lower, !is_odd);
            }
            let means = f64::from(whole) + f64::from(first) / f64::from(u32::MAX);
            is_odd.then(|| Duration::from_secs_f64((means / self.rate).min(GAP_SECONDS_MAX)))
        })
    }
}
