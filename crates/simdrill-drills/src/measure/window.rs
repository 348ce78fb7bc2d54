//! One metric over one stretch of time: its point value, and its 95% interval.
//!
//! The stretch is cut into batches, whose spread shows how alike neighbouring requests are.
//! Whatever is not known exactly (a bucket, an unfinished request) counts as its best case for
//! the lower end of an interval and as its worst case for the upper end.

use super::interval::{self, Spread};
use crate::condition::Metric;

#[derive(Debug)]
pub(crate) struct Window {
    pub(super) batches: Vec<Batch>,
    /// Requests that are in no batch, because nothing is known of how they end.
    pub(super) unknown: u64,
    /// There are more of those than the usual comings and goings explain.
    pub(super) backlog: bool,
    latencies: Vec<Latency>,
    bucketed: bool,
    /// The places in `latencies` that have none greater before them and none less after, by this side.
    settled: (Side, Vec<usize>),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Batch {
    pub(super) seconds: f64,
    pub(super) requests: u64,
    /// The metric's total over those requests: failures, successes or milliseconds.
    pub(super) sum: f64,
}

/// Which end of a histogram bucket stands for the requests in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Side {
    Low,
    High,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub(crate) value: f64,
    pub(crate) low: f64,
    pub(crate) high: f64,
    pub(crate) samples: u64,
}

/// A point value. A percentile of a histogram is only known to lie above `low`, up to `value`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub(crate) low: Option<f64>,
    pub(crate) value: f64,
}

impl Reading {
    pub(crate) fn exact(value: f64) -> Self {
        Self { low: None, value }
    }

    pub(crate) fn at(self, side: Side) -> f64 {
        match side {
            Side::Low => self.low.unwrap_or(self.value),
            Side::High => self.value,
        }
    }

    pub(crate) fn show(self, metric: Metric) -> String {
        metric.unit().show_from(self.low, self.value)
    }
}

/// `requests` requests, each of which took from `low` to `high` milliseconds.
#[derive(Clone, Copy, Debug)]
struct Latency {
    low: f64,
    high: f64,
    requests: u32,
    batch: u32,
}

impl Latency {
    fn at(&self, side: Side) -> f64 {
        match side {
            Side::Low => self.low,
            Side::High => self.high,
        }
    }
}

impl Window {
    /// Few and long batches stay nearly independent of each other even behind a busy queue.
    pub(super) const BATCHES: usize = 10;

    pub(super) fn exact(batches: usize, seconds: f64) -> Self {
        let batch = Batch {
            seconds: seconds / batches as f64,
            ..Batch::default()
        };
        Self {
            batches: vec![batch; batches],
            unknown: 0,
            backlog: false,
            latencies: Vec::new(),
            bucketed: false,
            settled: (Side::Low, Vec::new()),
        }
    }

    pub(super) fn bucketed(batches: usize) -> Self {
        Self {
            bucketed: true,
            ..Self::exact(batches, 0.0)
        }
    }

    /// All are added before any is read.
    #[inline]
    pub(super) fn add_latency(&mut self, batch: usize, low: f64, high: f64, requests: u64) {
        if requests > 0 {
            let requests = requests.try_into().unwrap_or(u32::MAX);
            self.latencies.push(Latency {
                low,
                high,
                requests,
                batch: batch as u32,
            });
        }
    }

    pub(crate) fn samples(&self) -> u64 {
        self.batches
            .iter()
            .fold(0, |sum, batch| sum.saturating_add(batch.requests))
    }

    /// The point value, in which an unfinished request counts with its age.
    pub(crate) fn value(&mut self, metric: Metric, side: Side) -> Option<f64> {
        let samples = self.samples();
        match metric {
            Metric::Goodput | Metric::Answers => {
                (self.seconds() > 0.0).then(|| self.sum() / self.seconds())
            }
            _ if samples == 0 => None,
            Metric::Percentile(percent) => {
                let side = if self.bucketed { side } else { Side::Low };
                Some(self.at_rank(interval::rank(percent / 100.0, samples as f64), side))
            }
            _ => Some(self.sum() / samples as f64),
        }
    }

    pub(crate) fn reading(&mut self, metric: Metric) -> Option<Reading> {
        let value = self.value(metric, Side::High)?;
        let is_bucket = self.bucketed && matches!(metric, Metric::Percentile(_));
        let low = is_bucket.then(|| self.value(metric, Side::Low)).flatten();
        Some(Reading { low, value })
    }

    /// Where a percentile would lie if the requests of its bucket were spread evenly over it.
    pub(crate) fn interpolated(&mut self, percent: f64) -> Option<f64> {
        let Reading { low, value } = self.reading(Metric::Percentile(percent))?;
        let Some(low) = low.filter(|_| value.is_finite()) else {
            return Some(value);
        };
        let up_to = |bound: f64| -> f64 {
            let within = self
                .latencies
                .iter()
                .filter(|latency| latency.high <= bound);
            within.map(|latency| f64::from(latency.requests)).sum()
        };
        let rank = interval::rank(percent / 100.0, self.samples() as f64);
        let part = (rank - up_to(low)) / (up_to(value) - up_to(low));
        Some(low + (value - low) * part)
    }

    /// The upper end of the interval for the share that took longer than `millis`, or than the
    /// histogram's bucket that holds it.
    pub(crate) fn share_slower_max(&self, millis: f64) -> f64 {
        let mut slower = vec![0.0; self.batches.len()];
        for latency in &self.latencies {
            let is_past_bucket = latency.low == millis || latency.high.is_infinite();
            if latency.low > millis || (self.bucketed && is_past_bucket) {
                slower[latency.batch as usize] += f64::from(latency.requests);
            }
        }
        let sizes = self.batches.iter().map(|batch| batch.requests as f64);
        let spread = Spread::of(slower.iter().copied().zip(sizes));
        interval::share(slower.iter().sum(), self.samples() as f64, 0.0, spread).1
    }

    /// Leaves out the requests whose end is not known, for a caller that accounts for them itself.
    pub(crate) fn finished_only(self) -> Self {
        Self {
            unknown: 0,
            backlog: false,
            ..self
        }
    }

    pub(crate) fn estimate(&mut self, metric: Metric) -> Option<Estimate> {
        let value = self.value(metric, Side::High)?;
        let (low, high) = match metric {
            Metric::Percentile(percent) => {
                let bounds = [Side::Low, Side::High]
                    .map(|side| self.percentile_bound(percent / 100.0, side));
                // A bucket that ends on a threshold does not straddle it.
                match self.bucketed {
                    true => (bounds[0].next_up(), bounds[1].next_down()),
                    false => bounds.into(),
                }
            }
            Metric::Mean => self.mean_interval(value),
            Metric::Goodput | Metric::Answers => {
                let spread =
                    Spread::of(self.batches.iter().map(|batch| (batch.sum, batch.seconds)));
                let (low, high) = interval::count(self.sum(), self.unknown as f64, spread);
                (low / self.seconds(), high / self.seconds())
            }
            _ => interval::share(
                self.sum(),
                self.samples() as f64,
                self.unknown as f64,
                self.spread(),
            ),
        };
        Some(Estimate {
            value,
            low,
            high,
            samples: self.samples(),
        })
    }

    fn percentile_bound(&mut self, quantile: f64, side: Side) -> f64 {
        let samples = self.samples() as f64;
        let centre = self.at_rank(interval::rank(quantile, samples), side);
        let mut beyond = vec![0.0; self.batches.len()];
        for latency in &self.latencies {
            if latency.at(side) > centre || (side == Side::Low && latency.low == centre) {
                beyond[latency.batch as usize] += f64::from(latency.requests);
            }
        }
        let sizes = self.batches.iter().map(|batch| batch.requests as f64);
        let spread = Spread::of(beyond.iter().copied().zip(sizes));
        let inflation = spread.inflation_of_share(beyond.iter().sum(), samples);
        let unknown = self.unknown as f64;
        let (low, high) = interval::ranks(quantile, samples + unknown, inflation);
        match side {
            Side::Low => self.at_rank(low - unknown, side),
            Side::High => self.at_rank(high, side),
        }
    }

    fn mean_interval(&self, mean: f64) -> (f64, f64) {
        let samples = self.samples() as f64;
        let squares = self.latencies.iter().map(|latency| {
            let far = if latency.high.is_finite() {
                latency.high
            } else {
                latency.low
            };
            let distance = (far - mean).abs().max((latency.low - mean).abs());
            distance * distance * f64::from(latency.requests)
        });
        let (below, above) = interval::mean_margins(squares.sum(), samples, self.spread());
        let unfinished = !self.bucketed
            && self
                .latencies
                .iter()
                .any(|latency| latency.high.is_infinite());
        let open_ended = unfinished || self.backlog;
        (
            (mean - below).max(0.0),
            if open_ended {
                f64::INFINITY
            } else {
                mean + above
            },
        )
    }

    /// The latency of the `rank`th fastest request, counting from 1.
    fn at_rank(&mut self, rank: f64, side: Side) -> f64 {
        if rank < 1.0 {
            return 0.0;
        }
        if !self.bucketed {
            return self.select(rank as usize - 1, side);
        }
        (self.latencies).sort_unstable_by(|a, b| a.at(side).total_cmp(&b.at(side)));
        let mut seen = 0.0;
        let found = self.latencies.iter().find(|latency| {
            seen += f64::from(latency.requests);
            seen >= rank
        });
        found.map_or(f64::INFINITY, |latency| latency.at(side))
    }

    /// The same where each entry is one request. It searches only between the places found before.
    fn select(&mut self, place: usize, side: Side) -> f64 {
        if place >= self.latencies.len() {
            return f64::INFINITY;
        }
        let (settled_side, places) = &mut self.settled;
        let is_exact = || self.latencies.iter().all(|it| it.low == it.high);
        if std::mem::replace(settled_side, side) != side && !is_exact() {
            places.clear();
        }
        if let Err(next) = places.binary_search(&place) {
            let start = places[..next].last().map_or(0, |before| before + 1);
            let end = places
                .get(next)
                .map_or(self.latencies.len(), |&after| after);
            // No latency is negative, so its bits are in its order.
            let part = &mut self.latencies[start..end];
            match side {
                Side::Low => part.select_nth_unstable_by_key(place - start, |it| it.low.to_bits()),
                Side::High => {
                    part.select_nth_unstable_by_key(place - start, |it| it.high.to_bits())
                }
            };
            places.insert(next, place);
        }
        self.latencies[place].at(side)
    }

    fn spread(&self) -> Spread {
        Spread::of(
            self.batches
                .iter()
                .map(|batch| (batch.sum, batch.requests as f64)),
        )
    }

    fn sum(&self) -> f64 {
        self.batches.iter().map(|batch| batch.sum).sum()
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.batches.iter().map(|batch| batch.seconds).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_is_right_whichever_ranks_and_sides_were_read_before() {
        // With 1, every request is unfinished. With 1,000, none is.
        for unfinished_every in [1, 7, 1_000] {
            let mut window = Window::exact(1, 1.0);
            for index in 1..=200 {
                let age = f64::from(index * 37 % 61);
                let is_unfinished = index % unfinished_every == 0;
                window.add_latency(0, age, if is_unfinished { f64::INFINITY } else { age }, 1);
            }
            let sorted = [Side::Low, Side::High].map(|side| {
                let mut all = Vec::from_iter(window.latencies.iter().map(|it| it.at(side)));
                all.push(f64::INFINITY);
                all.sort_by(f64::total_cmp);
                (side, all)
            });
            for step in 0..600 {
                let ((side, all), place) = (&sorted[step / 5 % 2], step * 89 % 201);
                assert_eq!(window.at_rank(place as f64 + 1.0, *side), all[place]);
            }
        }
    }
}
