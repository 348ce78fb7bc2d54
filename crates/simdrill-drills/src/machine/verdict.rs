//! Judging hypotheses. A verdict needs its whole interval on one side of the threshold; every
//! doubt (a gap, no injection, a window cut short) is `insufficient`.

use std::ops::Range;
use std::time::Duration;

use super::Machine;
use crate::condition::{Metric, Operator, Threshold, Unit};
use crate::measure::Estimate;
use crate::plan::{Hypothesis, Mode};
use crate::record::{Finding, Verdict};
use crate::timeline::Phase;
use crate::topology::Probe;

impl Machine {
    pub(super) fn judge(&mut self, stopped_at: Duration) {
        for (index, hypothesis) in self.drill.hypotheses.clone().iter().enumerate() {
            let finding = self.finding(hypothesis, stopped_at);
            self.log(
                Phase::Review,
                format!("{} {}: {}", finding.id, finding.verdict, finding.evidence()),
            );
            self.record.hypotheses[index] = finding;
        }
    }

    fn finding(&self, hypothesis: &Hypothesis, stopped_at: Duration) -> Finding {
        let planned = self.drill.window_or_all(&hypothesis.window);
        let planned = self.drill.baseline + planned.start..self.drill.baseline + planned.end;
        let range = planned.start..planned.end.min(stopped_at);
        let cut_short = range.end < planned.end;
        let (probe, metric) = (&hypothesis.probe, hypothesis.that.metric);
        let mut finding = Finding::undecided(hypothesis);
        if range.is_empty() {
            return finding.because("the drill stopped before its window began");
        }
        if !self.measurements.has_data(probe, metric, Duration::ZERO) {
            return finding.because(format!("{probe} has no series for {metric}"));
        }
        let Some(mut estimate) = self.estimate(probe, metric, range.clone()) else {
            return finding.because("no request was measured in its window");
        };
        if cut_short && metric.unit() == Unit::Count {
            estimate.high = f64::INFINITY;
        }
        let finite = |value: f64| (value < f64::MAX).then_some(value);
        finding.value = finite(estimate.value);
        finding.interval = Some((estimate.low, finite(estimate.high)));
        finding.samples = estimate.samples;
        if let Some(doubt) = self.doubt(probe, metric, range.clone()) {
            return finding.because(doubt);
        }
        let Some(threshold) = self.threshold(hypothesis, probe) else {
            return finding.because("the baseline has no value to compare with");
        };
        finding.threshold = finite(threshold.value);
        match compare(hypothesis.that.operator, estimate, threshold) {
            Verdict::Holds if cut_short => {
                finding.because("the drill stopped before its window ended")
            }
            // A runner notices late that its injection was lost, so even a finished window is in doubt.
            Verdict::Holds if !self.record.errors.is_empty() => {
                finding.because("the drill did not run as planned")
            }
            Verdict::Insufficient if cut_short && metric.unit() == Unit::Count => {
                finding.because("the drill stopped before its window ended")
            }
            Verdict::Insufficient if threshold.low < threshold.high => finding.because(format!(
                "the interval overlaps that of the threshold, which the baseline puts at {} to {}",
                metric.unit().show(threshold.low),
                metric.unit().show(threshold.high),
            )),
            Verdict::Insufficient => finding.because(match (self.setup.mode, metric) {
                (Mode::Live, Metric::Percentile(_)) => {
                    "the interval, in whole histogram buckets, includes the threshold"
                }
                _ => "the interval includes the threshold",
            }),
            Verdict::Holds => match self.untested(hypothesis, range.clone()) {
                Some(reason) => finding.because(reason),
                None => Finding {
                    verdict: Verdict::Holds,
                    note: self.caveat(hypothesis, range),
                    ..finding
                },
            },
            verdict => Finding {
                verdict,
                note: None,
                ..finding
            },
        }
    }

    pub(super) fn estimate(
        &self,
        probe: &Probe,
        metric: Metric,
        range: Range<Duration>,
    ) -> Option<Estimate> {
        let count = match metric {
            // The count is cumulative, and a rollback that dawdles adds to it.
            Metric::Affected => self.measurements.affected(),
            _ if metric.unit() == Unit::Count => {
                self.measurements.count(probe, metric, range.clone())
            }
            _ => {
                return self
                    .measurements
                    .window(probe, metric, range, self.now)
                    .estimate(metric);
            }
        } as f64;
        let checks = self.measurements.checks(probe, range.clone());
        let checks = checks.filter(|_| metric == Metric::UnhealthyChecks);
        Some(Estimate {
            value: count,
            low: count,
            high: count,
            samples: checks.unwrap_or_else(|| self.measurements.requests(probe, range)),
        })
    }

    /// Why the data can say nothing about the fault, whatever its values.
    fn doubt(&self, probe: &Probe, metric: Metric, range: Range<Duration>) -> Option<&'static str> {
        let Some(injected) = self.measurements.injected else {
            return Some("no series shows that any request was injected");
        };
        // A live count is read a little after it rises.
        let lag = if self.setup.mode == Mode::Live {
            self.drill.snapshot_every / 5
        } else {
            Duration::ZERO
        };
        let idle = || {
            self.measurements.is_fresh(probe, Duration::ZERO)
                && self.measurements.requests(probe, range.clone()) == 0
        };
        let unchecked = || self.measurements.checks(probe, range.clone()) == Some(0);
        match injected.first_by {
            _ if metric == Metric::UnhealthyChecks && unchecked() => {
                Some("no health check ended in its window")
            }
            _ if metric == Metric::BreakerOpens && idle() => {
                Some("no request was measured in its window")
            }
            None => Some("no request was injected"),
            Some(first) if first > range.end + lag => {
                Some("no request was injected before its window ended")
            }
            _ if !self.measurements.covers(probe, metric, range) => {
                Some("its window has a gap in the data")
            }
            _ => None,
        }
    }

    /// The threshold, which is itself uncertain when it is a multiple of the baseline.
    pub(super) fn threshold(&self, hypothesis: &Hypothesis, probe: &Probe) -> Option<Estimate> {
        match hypothesis.that.threshold {
            Threshold::Fixed(value) => Some(Estimate {
                value,
                low: value,
                high: value,
                samples: 0,
            }),
            Threshold::TimesBaseline(factor) => {
                let baseline = self.estimate(
                    probe,
                    hypothesis.that.metric,
                    Duration::ZERO..self.drill.baseline,
                )?;
                let [value, low, high] =
                    [baseline.value, baseline.low, baseline.high].map(|figure| figure * factor);
                Some(Estimate {
                    value,
                    low,
                    high,
                    ..baseline
                })
            }
        }
    }
}

pub(super) fn compare(operator: Operator, estimate: Estimate, threshold: Estimate) -> Verdict {
    let corners = [
        (estimate.low, threshold.high),
        (estimate.high, threshold.low),
    ];
    let spans = estimate.low < threshold.high && threshold.low < estimate.high;
    match corners.map(|(value, threshold)| operator.test(value, threshold)) {
        _ if spans => Verdict::Insufficient,
        [true, true] => Verdict::Holds,
        [false, false] => Verdict::Refuted,
        _ => Verdict::Insufficient,
    }
}
