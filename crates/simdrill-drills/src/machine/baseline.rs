//! The end of the baseline: it fixes each guard's limit and what "recovered" will mean, and is
//! the last chance to refuse.

use std::time::Duration;

use super::Machine;
use crate::condition::{Metric, Threshold, Unit};
use crate::measure::Side;
use crate::plan::{Guard, Mode};
use crate::timeline::Phase;
use crate::topology::Probe;

/// The entry service, undisturbed. `None` means that there is no such series.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Baseline {
    pub(super) p99: Option<f64>,
    pub(super) errors: Option<f64>,
}

/// Closer to its baseline than this, a latency guard fires on ordinary noise.
const HEADROOM_MIN: f64 = 1.5;

impl Machine {
    /// Returns the reasons to refuse.
    pub(super) fn close_baseline(&mut self) -> Vec<String> {
        let mut refusals = Vec::new();
        let entry = self.drill.entry();
        self.baseline = Baseline {
            p99: self.baseline_value(&entry, Metric::P99, Side::High),
            errors: self.baseline_value(&entry, Metric::Errors, Side::High),
        };
        let figures = [
            (Metric::P99, self.baseline.p99),
            (Metric::Errors, self.baseline.errors),
        ];
        let known = figures.iter().filter_map(|&(metric, value)| {
            Some(format!("{metric} {}", metric.unit().show(value?)))
        });
        let known: Vec<String> = known.collect();
        if known.is_empty() {
            refusals.push(format!(
                "the baseline measured no request at {entry}, so recovery could not be checked"
            ));
        } else {
            self.log(Phase::Baseline, format!("{entry}: {}", known.join(", ")));
            for (metric, _) in figures.iter().filter(|(_, value)| value.is_none()) {
                self.record.warnings.push(format!(
                    "{entry} has no series for {metric}, so recovery is checked without it"
                ));
            }
        }
        if self.baseline.p99.take_if(|p99| p99.is_infinite()).is_some() {
            let problem = format!("the p99 of {entry} is beyond its histogram's last bound");
            match self.baseline.errors {
                Some(_) => self
                    .record
                    .warnings
                    .push(format!("{problem}, so recovery is checked without it")),
                None => refusals.push(format!("{problem}, so recovery could not be checked")),
            }
        }
        if self.setup.mode == Mode::Live {
            refusals.extend(self.missing_traffic());
            for hypothesis in &self.drill.hypotheses {
                let (probe, metric) = (&hypothesis.probe, hypothesis.that.metric);
                if !self.measurements.has_data(probe, metric, Duration::ZERO) {
                    self.record.warnings.push(format!(
                        "hypothesis `{}` cannot be decided: the baseline has no {metric} for {probe}",
                        hypothesis.id
                    ));
                }
            }
        }
        for (index, guard) in self.drill.guards.clone().iter().enumerate() {
            if let Err(problem) = self.arm(index, guard) {
                refusals.push(format!("guard `{guard}` {problem}"));
            }
        }
        refusals
    }

    fn missing_traffic(&self) -> Option<String> {
        let target = self
            .drill
            .injected_part(&Probe::new(&self.drill.injection.target, None));
        let whole = Duration::ZERO..self.now;
        // A target may have no series of its own. Its callers then show the tenant's traffic.
        let seen = |probe: &Probe| self.measurements.requests(probe, whole.clone()) > 0;
        let found = match self.measurements.is_fresh(&target, Duration::ZERO) {
            true => seen(&target),
            false => self
                .probes
                .iter()
                .any(|probe| probe.tenant == target.tenant && seen(probe)),
        };
        let tenant = target.tenant.as_deref().unwrap_or("any tenant");
        (!found).then(|| {
            format!(
                "the baseline has no traffic from {tenant} at {}, so nothing would be injected",
                target.of
            )
        })
    }

    fn arm(&mut self, index: usize, guard: &Guard) -> Result<(), String> {
        let (metric, operator) = (guard.when.metric, guard.when.operator);
        let unit = metric.unit();
        if !self.measurements.has_data(
            &guard.probe,
            metric,
            self.now.saturating_sub(self.drill.snapshot_every),
        ) {
            return Err("has no series".to_owned());
        }
        let (cautious, observed) = match operator.is_upper_limit() {
            true => (Side::High, Side::Low),
            false => (Side::Low, Side::High),
        };
        let limit = match guard.when.threshold {
            Threshold::Fixed(limit) => limit,
            Threshold::TimesBaseline(factor) => {
                let baseline = self.baseline_value(&guard.probe, metric, cautious);
                let limit = factor * baseline.ok_or("has no baseline: no request reached it")?;
                self.log(
                    Phase::Baseline,
                    format!("guard `{guard}` is set at {}", unit.show(limit)),
                );
                limit
            }
        };
        let baseline = match metric {
            Metric::Affected => None,
            _ if unit == Unit::Count => Some(self.measurements.count(
                &guard.probe,
                metric,
                Duration::ZERO..self.now,
            ) as f64),
            _ => self.baseline_value(&guard.probe, metric, observed),
        };
        self.record.guards[index].limit = Some(limit.min(f64::MAX));
        self.record.guards[index].baseline = baseline.map(|value| value.min(f64::MAX));
        let Some(baseline) = baseline else {
            return Ok(());
        };
        let figures = format!(
            "the baseline is {} and the limit {}",
            unit.show(baseline),
            unit.show(limit)
        );
        if operator.test(baseline, limit) {
            let hint = match unit == Unit::Ms && limit == 0.0 {
                true => {
                    "; the baseline lies in the histogram's first bucket, which starts at 0, so give a fixed limit"
                }
                false => "",
            };
            let problem = format!("is already passed: {figures}{hint}");
            match self.setup.mode {
                Mode::Live => return Err(problem),
                Mode::Simulated => self.record.warnings.push(format!(
                    "guard `{guard}` {problem}; a live drill would be refused"
                )),
            }
        }
        if unit == Unit::Ms && operator.is_lower_limit() && limit <= baseline * HEADROOM_MIN {
            self.record.warnings.push(format!(
                "guard `{guard}` is within {HEADROOM_MIN} times the baseline, so noise may trip it: {figures}"
            ));
        }
        Ok(())
    }

    fn baseline_value(&self, probe: &Probe, metric: Metric, side: Side) -> Option<f64> {
        self.measurements
            .window(probe, metric, Duration::ZERO..self.drill.baseline, self.now)
            .value(metric, side)
    }
}
