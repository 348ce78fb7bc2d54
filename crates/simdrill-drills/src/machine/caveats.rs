//! What stands against a hypothesis whose figures look good: reasons that it was not put to the
//! test, and reasons that its holding means less than it seems.

use std::ops::Range;
use std::time::Duration;

use super::Machine;
use super::verdict::compare;
use crate::condition::{Metric, Unit};
use crate::format;
use crate::measure::Side;
use crate::plan::{Fault, Hypothesis, Mode};
use crate::record::Verdict;
use crate::topology::Probe;

/// From this share of failures on, a latency is no longer mostly that of useful work.
const FAILURES_NOTED: f64 = 0.1;

impl Machine {
    /// Why `range` did not meet the fault that the plan had for it, so that nothing holds there.
    pub(super) fn untested(
        &self,
        hypothesis: &Hypothesis,
        range: Range<Duration>,
    ) -> Option<String> {
        let (drill, steps) = (&self.drill, self.drill.injection.ratios.len());
        let due = (1..steps).rfind(|&step| drill.baseline + drill.step_start(step) < range.end);
        if let Some(due) = due {
            let reached = self.steps_began.partition_point(|&began| began < range.end);
            if reached <= due {
                return Some(format!("the ramp reached only step {reached} of {steps}"));
            }
            if !self
                .measurements
                .was_injected(self.steps_began[due]..range.end)
            {
                return Some(format!(
                    "step {} of the ramp injected no request in its window",
                    due + 1
                ));
            }
        }
        // A window that outlasts the injection asks about recovery. An outage acts without new
        // requests, and an open breaker is the fault's own doing.
        let is_spared = range.start > drill.baseline
            && range.end <= self.injection_end()
            && drill.injection.fault != Fault::Outage
            && !self.measurements.was_injected(range.clone())
            && !self.has_breaker_opened(range.end);
        if is_spared {
            return Some("no request was injected in its window".to_owned());
        }
        self.may_hang_unseen(&hypothesis.probe, hypothesis.that.metric)
            .then(|| {
                "this fault holds requests with no deadline, and no gauge shows the unfinished ones"
                    .to_owned()
            })
    }

    /// Why a hypothesis that holds means less than it seems.
    pub(super) fn caveat(&self, hypothesis: &Hypothesis, range: Range<Duration>) -> Option<String> {
        self.dilution(hypothesis, range.clone())
            .or_else(|| self.masking(hypothesis, range.clone()))
            .or_else(|| self.failures(hypothesis, range))
    }

    fn has_breaker_opened(&self, until: Duration) -> bool {
        let (topology, target) = (&self.drill.topology, &self.drill.injection.target);
        let calls = topology.calls_between(&topology.entry, target);
        calls.iter().any(|call| {
            self.measurements
                .breaker_opens(&call.subject(), self.drill.baseline..until)
                > 0
        })
    }

    /// Live counters show a request only when it ends, which a held one does after its window.
    fn may_hang_unseen(&self, probe: &Probe, metric: Metric) -> bool {
        let (topology, injection) = (&self.drill.topology, &self.drill.injection);
        self.setup.mode == Mode::Live
            && matches!(injection.fault, Fault::Blackhole | Fault::Outage)
            && matches!(metric.unit(), Unit::Ms | Unit::Share)
            && self.measurements.gauges(probe, Duration::ZERO).0.is_none()
            && (injection.tenant.is_none()
                || self.drill.injected_part(probe).tenant == injection.tenant)
            && topology.visits(probe.of.server(), &injection.target) > 0.0
            && !topology.has_deadline(&probe.of)
    }

    /// Says so if a latency holds while many of its requests failed, which is often quick.
    fn failures(&self, hypothesis: &Hypothesis, range: Range<Duration>) -> Option<String> {
        if hypothesis.that.metric.unit() != Unit::Ms {
            return None;
        }
        let mut window =
            self.measurements
                .window(&hypothesis.probe, Metric::Errors, range, self.now);
        let errors = window.value(Metric::Errors, Side::High)?;
        (errors >= FAILURES_NOTED).then(|| {
            format!(
                "{} of these requests failed, which a latency does not show",
                format::share(errors)
            )
        })
    }

    /// Says so if an all-traffic hypothesis is false for the injected tenant alone.
    fn dilution(&self, hypothesis: &Hypothesis, range: Range<Duration>) -> Option<String> {
        let metric = hypothesis.that.metric;
        let part = self.drill.injected_part(&hypothesis.probe);
        if part == hypothesis.probe || !matches!(metric.unit(), Unit::Ms | Unit::Share) {
            return None;
        }
        let estimate = self.estimate(&part, metric, range)?;
        let verdict = compare(
            hypothesis.that.operator,
            estimate,
            self.threshold(hypothesis, &part)?,
        );
        (verdict == Verdict::Refuted).then(|| {
            format!(
                "holds only by dilution: {}for {} alone, {metric} is {} over {} requests, which refutes it",
                self.missed_deadline().unwrap_or_default(),
                part.tenant.as_deref().unwrap_or_default(),
                metric.unit().show(estimate.value),
                simdrill_support::grouped(estimate.samples),
            )
        })
    }

    fn missed_deadline(&self) -> Option<String> {
        let Fault::Delay(delay) = self.drill.injection.fault else {
            return None;
        };
        let calls = self
            .drill
            .topology
            .calls
            .iter()
            .filter(|call| call.to == self.drill.injection.target);
        let deadline = calls
            .map(|call| call.deadline.unwrap_or(Duration::MAX))
            .max()?;
        (delay >= deadline).then(|| {
            format!(
                "a {} delay always misses the {} deadline, so ",
                format::duration(delay),
                format::duration(deadline)
            )
        })
    }

    /// Says so if an open breaker kept requests away from what the hypothesis measures.
    fn masking(&self, hypothesis: &Hypothesis, range: Range<Duration>) -> Option<String> {
        let (of, metric) = (&hypothesis.probe.of, hypothesis.that.metric);
        let calls = self
            .drill
            .topology
            .calls
            .iter()
            .filter(|call| call.breaker.is_some());
        let mut calls = calls
            .map(|call| call.subject())
            .filter(|call| match call == of {
                // The caller counts a refused attempt as an error, so those are not hidden.
                true => metric == Metric::DeadlineExceeded || metric.unit() == Unit::Ms,
                false => {
                    of.to_string() == call.server()
                        && matches!(metric.unit(), Unit::Ms | Unit::Share)
                }
            });
        let since_injection = self.drill.baseline..range.end;
        let call = calls.find(|call| {
            self.measurements
                .breaker_opens(call, since_injection.clone())
                > 0
        })?;
        Some(format!(
            "the breaker of {call} opened, and this figure does not show the calls that it turned away"
        ))
    }
}
