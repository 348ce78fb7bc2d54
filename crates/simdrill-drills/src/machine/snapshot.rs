//! Snapshots: the figures that a report plots, and the guards, which use point values.

use std::ops::Range;
use std::time::Duration;

use super::Machine;
use crate::condition::{Metric, Unit};
use crate::measure::Side;
use crate::plan::Guard;
use crate::record::Snapshot;
use crate::timeline::Phase;
use crate::topology::Probe;

impl Machine {
    /// Takes a snapshot during the drill. Returns the reason to stop, if there is one.
    pub(super) fn snapshot(&mut self) -> Option<String> {
        let recent = self.recent();
        self.sample_series();
        let entry = self.drill.entry();
        let blind = |guard: &&Guard| {
            !self
                .measurements
                .has_data(&guard.probe, guard.when.metric, recent.start)
        };
        let missing = match self.measurements.is_fresh(&entry, recent.start) {
            true => self
                .drill
                .guards
                .iter()
                .find(blind)
                .map(|guard| format!("guard `{guard}`")),
            false => Some(entry.to_string()),
        };
        match &missing {
            Some(what) => self.log(
                Phase::Observe,
                format!("snapshot missed: no data for {what}"),
            ),
            None => self.log(Phase::Observe, self.summary()),
        }
        self.snapshots_missed = missing.map_or(0, |_| self.snapshots_missed + 1);

        let guards = 0..self.drill.guards.len();
        let fired: Vec<String> = guards
            .filter_map(|index| self.check_guard(index, recent.clone()))
            .collect();
        if !fired.is_empty() {
            Some(fired.join("; "))
        } else if self.snapshots_missed >= 2 {
            Some("two snapshots in a row were missed".to_owned())
        } else if self.measurements.is_stalled(&entry, recent) {
            Some(format!(
                "{entry} had arrivals but no completions for a whole period"
            ))
        } else {
            None
        }
    }

    /// Adds a point to each series, and schedules the next snapshot.
    pub(super) fn sample_series(&mut self) {
        for (index, probe) in self.probes.iter().enumerate() {
            let snapshot = self.measure(probe);
            self.record.series[index].snapshots.push(snapshot);
        }
        self.snapshot_last = self.now;
        if let Some(late) = self.now.checked_sub(self.snapshot_next) {
            let period = self.drill.snapshot_every;
            let into_period = Duration::from_nanos((late.as_nanos() % period.as_nanos()) as u64);
            self.snapshot_next = self.now + period - into_period;
        }
    }

    /// The last period, or all the time since the last snapshot if this one is late.
    fn recent(&self) -> Range<Duration> {
        self.now
            .saturating_sub(self.drill.snapshot_every)
            .min(self.snapshot_last)..self.now
    }

    fn measure(&self, probe: &Probe) -> Snapshot {
        let window = |metric| self.measurements.look_back(probe, metric, self.recent(), 0);
        let (mut latencies, mut errors) = (window(Metric::P99), window(Metric::Errors));
        let mut percentile = |percent| {
            let value = latencies.value(Metric::Percentile(percent), Side::High);
            // The last bucket has no upper bound, so a plot gets its lower one.
            value
                .filter(|value| value.is_finite())
                .or_else(|| latencies.value(Metric::Percentile(percent), Side::Low))
        };
        let (in_flight, queue) = self.measurements.gauges(probe, self.recent().start);
        Snapshot {
            at: self.seconds(),
            requests: self.measurements.requests(probe, self.recent()),
            p50_ms: percentile(50.0),
            p99_ms: percentile(99.0),
            errors: errors.value(Metric::Errors, Side::High),
            goodput: window(Metric::Goodput).value(Metric::Goodput, Side::High),
            in_flight,
            queue,
            affected: self.measurements.affected(),
        }
    }

    /// The entry service's latest figures, and the target's queue if it has one.
    fn summary(&self) -> String {
        let latest = |of: &str| {
            let series = self
                .record
                .series
                .iter()
                .find(|series| series.of == of && series.tenant.is_none());
            series.and_then(|series| series.snapshots.last())
        };
        let (entry, target) = (&self.drill.topology.entry, &self.drill.injection.target);
        let mut parts = Vec::new();
        if let Some(snapshot) = latest(entry) {
            parts.extend(
                snapshot
                    .p99_ms
                    .map(|p99| format!("p99 {}", Unit::Ms.show(p99))),
            );
            parts.extend(
                snapshot
                    .errors
                    .map(|errors| format!("errors {}", Unit::Share.show(errors))),
            );
            parts.extend(
                snapshot
                    .goodput
                    .map(|goodput| format!("goodput {}", Unit::PerSecond.show(goodput))),
            );
        }
        if let Some(queue @ 1..) = latest(target).and_then(|snapshot| snapshot.queue) {
            parts.push(format!(
                "{} queued at {target}",
                simdrill_support::grouped(queue)
            ));
        }
        parts.push(format!(
            "affected {}",
            simdrill_support::grouped(self.measurements.affected())
        ));
        format!("{entry}: {}", parts.join(", "))
    }

    fn check_guard(&mut self, index: usize, recent: Range<Duration>) -> Option<String> {
        let guard = &self.drill.guards[index];
        let (metric, operator) = (guard.when.metric, guard.when.operator);
        let origin = self.drill.baseline;
        if guard.window.as_ref().is_some_and(|armed| {
            recent.end <= origin + armed.start || recent.start >= origin + armed.end
        }) {
            return None;
        }
        let value = match metric {
            _ if !self
                .measurements
                .has_data(&guard.probe, metric, recent.start) =>
            {
                None
            }
            Metric::Affected => Some(self.measurements.affected() as f64),
            _ if metric.unit() == Unit::Count => {
                Some(self.measurements.count(&guard.probe, metric, recent) as f64)
            }
            _ => {
                // Goodput is a rate: few requests are its alarm, not a reason to look further back.
                let samples_min = if metric == Metric::Goodput {
                    0
                } else {
                    guard.min_samples
                };
                let mut window =
                    self.measurements
                        .look_back(&guard.probe, metric, recent, samples_min);
                let side = if operator.is_upper_limit() {
                    Side::Low
                } else {
                    Side::High
                };
                window
                    .value(metric, side)
                    .filter(|_| window.samples() >= samples_min)
            }
        };
        let state = &mut self.record.guards[index];
        state.value = value.map(|value| value.min(f64::MAX));
        let (value, limit) = (value?, state.limit?);
        state.fired = operator.test(value, limit);
        state
            .fired
            .then(|| format!("guard `{guard}` fired at {}", metric.unit().show(value)))
    }
}
