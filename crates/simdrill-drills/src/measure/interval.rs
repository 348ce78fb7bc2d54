//! 95% intervals that allow for correlation in time, by batch means.
//!
//! The spread between batches gives an inflation: how many times larger the variance is than it
//! would be for independent samples. It is never below 1, so no interval is narrower than the
//! independent one. Only `sqrt` and `libm` are used, so every platform computes the same bits.

const Z: f64 = 1.959_964;

/// Student's t at 97.5%, for 1 to 9 degrees of freedom.
const T: [f64; 9] = [
    12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262,
];

/// A queue's slow tail comes in a few long bursts, and a run that happened to miss them
/// understates both the tail and its variance. So towards the slow side, the variance that is due
/// to correlation counts this many times. It is tuned with the `calibration` example: without it,
/// a threshold exactly at the true p99 holds in 15% of drills.
const RARE_BURSTS: f64 = 6.0;

/// The same for failures. It is smaller because Wilson's interval is skewed already.
const RARE_FAILURES: f64 = 2.5;

/// The same for a mean, which the bursts move less than they move a percentile.
const RARE_WAITS: f64 = 2.0;

/// Fewer requests than this say too little about a skewed latency to bound its mean.
pub(crate) const MEAN_SAMPLES_MIN: f64 = 30.0;

/// The variance of a total, as its batches show it, widened for how few they are.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    variance: f64,
}

impl Spread {
    /// From each batch's total and size.
    pub(super) fn of(batches: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let batches = batches.filter(|&(_, size)| size > 0.0);
        let count = batches.clone().count();
        if count < 2 {
            return Self {
                variance: f64::INFINITY,
            };
        }
        let (total, size) = batches
            .clone()
            .fold((0.0, 0.0), |sum, batch| (sum.0 + batch.0, sum.1 + batch.1));
        let squares: f64 = batches
            .map(|batch| square(batch.0 - batch.1 * total / size))
            .sum();
        let widening = square(T[(count - 2).min(T.len() - 1)] / Z);
        Self {
            variance: squares * count as f64 / (count - 1) as f64 * widening,
        }
    }

    pub(super) fn inflation_of_share(self, hits: f64, samples: f64) -> f64 {
        self.inflation(hits * (1.0 - hits / samples))
    }

    fn inflation(self, variance_independent: f64) -> f64 {
        match variance_independent > 0.0 {
            true => (self.variance / variance_independent).clamp(1.0, 1e18),
            false => 1.0,
        }
    }
}

/// The rank, from 1, of a quantile among `samples` values.
pub(super) fn rank(quantile: f64, samples: f64) -> f64 {
    // The allowance keeps 0.07 × 100 from rounding up to 8.
    (quantile * samples - 1e-9).ceil().max(1.0)
}

/// The ranks between which a quantile lies. They may be below 1 or above `samples`.
///
/// The correlated interval is taken in log-odds, since time spent in a tail is skewed.
pub(super) fn ranks(quantile: f64, samples: f64, inflation: f64) -> (f64, f64) {
    let deviation = (samples * quantile * (1.0 - quantile)).sqrt();
    let (centre, margin) = (samples * quantile, Z * deviation + 0.5);
    let shifted = |sign: f64, inflation: f64| {
        let factor = libm::exp(-sign * (Z * inflation.sqrt() / deviation).min(100.0));
        samples / (1.0 + factor * (1.0 - quantile) / quantile)
    };
    let low = (centre - margin + 1.0).min(shifted(-1.0, inflation));
    let high = (centre + margin).max(shifted(1.0, 1.0 + (inflation - 1.0) * RARE_BURSTS));
    (low.floor(), high.ceil())
}

/// Wilson's interval with continuity correction, on the effective number of samples.
pub(super) fn share(hits: f64, samples: f64, unknown: f64, spread: Spread) -> (f64, f64) {
    let inflation = spread.inflation_of_share(hits, samples);
    let upper = |hits: f64, inflation: f64| {
        let (hits, all) = (hits / inflation + 0.5, (samples + unknown) / inflation);
        if hits >= all {
            return 1.0;
        }
        let margin = Z * (hits * (1.0 - hits / all) + Z * Z / 4.0).sqrt();
        (hits + Z * Z / 2.0 + margin) / (all + Z * Z)
    };
    let low = 1.0 - upper(samples + unknown - hits, inflation);
    let inflation = if hits < samples / 2.0 {
        1.0 + (inflation - 1.0) * RARE_FAILURES
    } else {
        inflation
    };
    (low, upper(hits + unknown, inflation))
}

/// The score interval of a Poisson count with continuity correction, on the effective count.
pub(super) fn count(events: f64, unknown: f64, spread: Spread) -> (f64, f64) {
    let inflation = spread.inflation(events);
    let bound = |events: f64, sign: f64| {
        let events = (events / inflation + sign * 0.5).max(0.0);
        (events + Z * Z / 2.0 + sign * Z * (events + Z * Z / 4.0).sqrt()) * inflation
    };
    let low = if events > inflation / 2.0 {
        bound(events, -1.0)
    } else {
        0.0
    };
    (low, bound(events + unknown, 1.0))
}

/// The same for independent events.
pub(crate) fn count_bounds(events: u64) -> (f64, f64) {
    count(events as f64, 0.0, Spread { variance: 0.0 })
}

/// How far a mean's interval reaches below and above it, from the samples' squared distances to it.
pub(super) fn mean_margins(squares: f64, samples: f64, spread: Spread) -> (f64, f64) {
    if samples < MEAN_SAMPLES_MIN {
        return (f64::INFINITY, f64::INFINITY);
    }
    let independent = squares * samples / (samples - 1.0);
    let correlated = (spread.variance - independent).max(0.0);
    let margin = |weight: f64| Z * (independent + correlated * weight).sqrt() / samples;
    (margin(1.0), margin(RARE_WAITS))
}

/// The fewest independent samples, all of them clean, that show a share to be below `limit`.
pub(crate) fn samples_needed(limit: f64) -> f64 {
    let clean = 0.5 + Z * Z / 2.0 + Z * (0.5 + Z * Z / 4.0).sqrt();
    (clean / limit - Z * Z).ceil().max(1.0)
}

fn square(value: f64) -> f64 {
    value * value
}
