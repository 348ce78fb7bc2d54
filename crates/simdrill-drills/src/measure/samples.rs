//! Exact observations: one sample for each request, in order of arrival.

use std::ops::Range;
use std::time::Duration;

use super::moments::Moments;
use super::window::Window;
use crate::condition::{Metric, Unit};

/// How a request or an attempt ended. Every outcome but `Ok` counts towards `errors`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It succeeded.
    Ok,
    /// It failed.
    Error,
    /// It, or a call that it waited for, missed a deadline.
    DeadlineExceeded,
    /// A full queue or an open breaker turned it away. It has no latency, since a fast refusal
    /// would flatter the percentiles.
    Rejected,
}

#[derive(Debug, Default)]
pub(super) struct Samples {
    samples: Vec<Sample>,
    /// One for each [`BLOCK`] samples, so that a request that hangs does not make every later
    /// look-back read all that came after it.
    blocks: Vec<Block>,
    pub(super) in_flight: u64,
    pub(super) in_flight_peak: u64,
    pub(super) queue: Option<u64>,
    pub(super) checks_passed: Moments,
    pub(super) checks_failed: Moments,
}

const BLOCK: usize = 256;

#[derive(Debug, Default)]
struct Block {
    unfinished: usize,
    finished_last: u64,
}

/// Times are nanoseconds, which keeps a sample to 24 bytes.
#[derive(Debug)]
struct Sample {
    arrived: u64,
    finished: u64,
    tenant: u32,
    outcome: Option<Outcome>,
}

fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Samples {
    pub(super) fn arrive(&mut self, now: Duration, tenant: usize) -> usize {
        let arrived = nanos(now);
        let in_order = self
            .samples
            .last()
            .is_none_or(|last| last.arrived <= arrived);
        assert!(in_order, "arrivals must be reported in time order");
        let index = self.samples.len();
        if index.is_multiple_of(BLOCK) {
            self.blocks.push(Block::default());
        }
        self.blocks[index / BLOCK].unfinished += 1;
        self.samples.push(Sample {
            arrived,
            finished: u64::MAX,
            tenant: tenant as u32,
            outcome: None,
        });
        self.in_flight += 1;
        self.in_flight_peak = self.in_flight_peak.max(self.in_flight);
        index
    }

    pub(super) fn finish(&mut self, now: Duration, index: usize, outcome: Outcome) {
        let sample = &mut self.samples[index];
        assert!(
            sample.arrived <= nanos(now),
            "a request cannot finish before it arrives"
        );
        sample.finished = nanos(now);
        sample.outcome = Some(outcome);
        let block = &mut self.blocks[index / BLOCK];
        block.unfinished -= 1;
        block.finished_last = block.finished_last.max(sample.finished);
        self.in_flight -= 1;
    }

    pub(super) fn count(&self, tenant: Option<usize>, range: Range<Duration>) -> usize {
        match tenant {
            None => self.arrived_in(range).len(),
            Some(_) => self.arrivals(tenant, range).count(),
        }
    }

    fn arrivals(
        &self,
        tenant: Option<usize>,
        range: Range<Duration>,
    ) -> impl DoubleEndedIterator<Item = &Sample> {
        let all = self.arrived_in(range).iter();
        all.filter(move |sample| sample.belongs_to(tenant))
    }

    fn arrived_in(&self, range: Range<Duration>) -> &[Sample] {
        let end = self.position(nanos(range.end));
        &self.samples[self.position(nanos(range.start)).min(end)..end]
    }

    pub(super) fn window(
        &self,
        tenant: Option<usize>,
        metric: Metric,
        range: Range<Duration>,
        now: Duration,
    ) -> Window {
        let (start, length) = (
            nanos(range.start),
            nanos(range.end.saturating_sub(range.start)),
        );
        let batch_length = length.div_ceil(Window::BATCHES as u64).max(1);
        let mut window = Window::exact(Window::BATCHES, length as f64 / 1e9);
        let mut rest = self.arrived_in(range);
        for batch in 0..Window::BATCHES {
            let is_within = |it: &Sample| (it.arrived - start) / batch_length == batch as u64;
            let own;
            (own, rest) = rest.split_at(rest.partition_point(is_within));
            let own = own.iter().filter(|sample| sample.belongs_to(tenant));
            add_batch(&mut window, batch, own, metric, nanos(now));
        }
        window
    }

    /// Besides the arrivals, this takes in earlier requests that were still unfinished when the
    /// look-back begins. Without them a guard would never see a failure, or a latency, that takes
    /// longer than a snapshot period to show.
    pub(super) fn look_back(
        &self,
        tenant: Option<usize>,
        metric: Metric,
        recent: Range<Duration>,
        samples_min: u64,
    ) -> Window {
        let usable = |sample: &&Sample| match metric.unit() {
            Unit::Ms => sample.outcome != Some(Outcome::Rejected),
            _ => sample.outcome.is_some(),
        };
        let start = match samples_min.checked_sub(1) {
            None => nanos(recent.start),
            Some(skipped) => {
                let mut latest = self
                    .arrivals(tenant, Duration::ZERO..recent.end)
                    .rev()
                    .filter(usable);
                let oldest = latest
                    .nth(skipped as usize)
                    .map_or(0, |sample| sample.arrived);
                oldest.min(nanos(recent.start))
            }
        };
        let now = nanos(recent.end);
        let mut window = Window::exact(1, (now - start) as f64 / 1e9);
        add_batch(&mut window, 0, self.open_from(tenant, start), metric, now);
        window
    }

    /// Someone must have waited half the period, or a quiet service would look stalled whenever
    /// its only request arrived just before a snapshot.
    pub(super) fn is_stalled(&self, tenant: Option<usize>, recent: Range<Duration>) -> bool {
        let middle = nanos(recent.start + (recent.end - recent.start) / 2);
        let mut open = self.open_from(tenant, nanos(recent.start) + 1).peekable();
        open.peek().is_some_and(|oldest| oldest.arrived <= middle)
            && open.all(|sample| sample.outcome.is_none())
            && self.arrivals(tenant, recent).next().is_some()
    }

    /// The requests that had not finished before `time`, in order of arrival.
    fn open_from(&self, tenant: Option<usize>, time: u64) -> impl Iterator<Item = &Sample> {
        let blocks = self.blocks.iter().zip(self.samples.chunks(BLOCK));
        blocks
            .filter(move |(block, _)| block.unfinished > 0 || block.finished_last >= time)
            .flat_map(|(_, samples)| samples)
            .filter(move |sample| sample.belongs_to(tenant) && sample.finished >= time)
    }

    fn position(&self, time: u64) -> usize {
        self.samples.partition_point(|sample| sample.arrived < time)
    }
}

impl Sample {
    fn belongs_to(&self, tenant: Option<usize>) -> bool {
        tenant.is_none_or(|tenant| tenant == self.tenant as usize)
    }
}

fn add_batch<'a>(
    window: &mut Window,
    batch: usize,
    samples: impl Iterator<Item = &'a Sample>,
    metric: Metric,
    now: u64,
) {
    if metric.unit() == Unit::Ms {
        let (mut requests, mut sum) = (0, 0.0);
        let timed = samples.filter(|sample| sample.outcome != Some(Outcome::Rejected));
        timed.for_each(|sample| {
            let age = sample.finished.min(now).saturating_sub(sample.arrived) as f64 / 1e6;
            window.add_latency(batch, age, sample.outcome.map_or(f64::INFINITY, |_| age), 1);
            (requests, sum) = (requests + 1, sum + age);
        });
        (window.batches[batch].requests, window.batches[batch].sum) = (requests, sum);
        return;
    }
    let (mut ok, mut late, mut failed) = (0, 0, 0);
    samples.for_each(|sample| match sample.outcome {
        Some(Outcome::Ok) => ok += 1,
        Some(Outcome::DeadlineExceeded) => late += 1,
        Some(Outcome::Error | Outcome::Rejected) => failed += 1,
        None => window.unknown += 1,
    });
    let requests = ok + late + failed;
    let counted = match metric {
        Metric::Goodput => ok,
        Metric::Answers => requests,
        Metric::DeadlineExceeded => late,
        _ => late + failed,
    };
    (window.batches[batch].requests, window.batches[batch].sum) = (requests, counted as f64);
}
