//! Sets each guard's limit from the baseline. A guard is armed, or the drill does not run.

use std::time::Duration;

use super::evidence::{Evidence, Remarks};
use crate::condition::{Condition, Metric, Threshold, Unit};
use crate::format;
use crate::measure::{Reading, Side};
use crate::plan::Guard;
use crate::record::GuardState;

/// Closer to its baseline than this, a latency guard fires on ordinary noise.
const HEADROOM_MIN: f64 = 1.5;

/// Advice leaves this much of the samples that a guard can have, since traffic varies.
const SAMPLES_ADVISED: f64 = 0.7;

pub(super) fn arm(evidence: &Evidence, states: &mut [GuardState], remarks: &mut Remarks) {
    for (guard, state) in evidence.drill.guards.iter().zip(states) {
        let armed = set_limit(evidence, guard, state, remarks);
        if let Err(problem) = armed.and_then(|()| check_samples(evidence, guard)) {
            let position = format::position(guard.position.as_ref());
            remarks
                .refusals
                .push(format!("guard `{guard}`{position} {problem}"));
        }
    }
}

fn set_limit(
    evidence: &Evidence,
    guard: &Guard,
    state: &mut GuardState,
    remarks: &mut Remarks,
) -> Result<(), String> {
    let (
        probe,
        Condition {
            metric,
            operator,
            threshold,
        },
    ) = (&guard.probe, guard.when);
    let (measurements, unit) = (&evidence.measurements, metric.unit());
    if !measurements.has_data(probe, metric, evidence.last_period().start) {
        return Err("has no series".to_owned());
    }
    let baseline = match metric {
        Metric::Affected => None,
        _ if unit == Unit::Count => {
            let count = measurements.count(probe, metric, Duration::ZERO..evidence.now);
            Some(Reading::exact(count as f64))
        }
        _ => evidence
            .window(probe, metric, evidence.baseline())
            .reading(metric),
    };
    let (cautious, observed) = match operator.is_upper_limit() {
        true => (Side::High, Side::Low),
        false => (Side::Low, Side::High),
    };
    let limit = match threshold {
        Threshold::Fixed(limit) => limit,
        Threshold::TimesBaseline(factor) => {
            let limit = factor
                * baseline
                    .ok_or("has no baseline: no request reached it")?
                    .at(cautious);
            remarks
                .notes
                .push(format!("guard `{guard}` is set at {}", unit.show(limit)));
            limit
        }
    };
    state.limit = Some(limit.min(f64::MAX));
    let Some(baseline) = baseline else {
        return Ok(());
    };
    (state.baseline, state.baseline_low) = (Some(baseline.value.min(f64::MAX)), baseline.low);

    let figures = format!(
        "the baseline is {} and the limit {}",
        baseline.show(metric),
        unit.show(limit)
    );
    if operator.test(baseline.at(observed), limit) {
        let hint = match unit == Unit::Ms && limit == 0.0 {
            true => {
                "; the baseline lies in the histogram's first bucket, which starts at 0, so give a fixed limit"
            }
            false => "",
        };
        return Err(format!("is already passed: {figures}{hint}"));
    }
    let effective = Condition {
        threshold: Threshold::Fixed(limit),
        ..guard.when
    };
    if effective.foregone() == Some(false) || (unit == Unit::Share && limit > 1.0) {
        return Err(format!("can never fire: {figures}; give it a fixed limit"));
    }
    if unit == Unit::Ms && operator.is_lower_limit() && limit <= baseline.value * HEADROOM_MIN {
        remarks.warnings.push(format!(
            "guard `{guard}` is within {HEADROOM_MIN} times the baseline, so noise may trip it: {figures}"
        ));
    }
    Ok(())
}

/// A guard must have its samples at its first snapshot. It must also renew them within half its
/// time on duty, or the baseline's good requests would outweigh the harm until the end.
fn check_samples(evidence: &Evidence, guard: &Guard) -> Result<(), String> {
    let (drill, metric) = (&evidence.drill, guard.when.metric);
    let checks = evidence
        .measurements
        .checks(&guard.probe, evidence.baseline());
    let every = drill.topology.checks_every.get(guard.probe.of.server());
    let duty = drill.window_or_all(&guard.window);
    let (period, first) = (drill.snapshot_every, drill.baseline + duty.start);
    let time = (first + period).min(period.max((duty.end - duty.start) / 2));
    if metric == Metric::UnhealthyChecks
        && checks == Some(0)
        && every.is_none_or(|&every| every > time)
    {
        return Err("is not armed: no health check ended in the baseline".to_owned());
    }
    if !matches!(metric.unit(), Unit::Ms | Unit::Share) {
        return Ok(());
    }
    let window = evidence.window(&guard.probe, metric, evidence.baseline());
    let rate = match window.samples() {
        0 => 0.0,
        samples => samples as f64 / window.seconds(),
    };
    let reach = rate * time.as_secs_f64();
    if reach >= guard.min_samples as f64 {
        return Ok(());
    }
    if rate == 0.0 {
        return Err("is not armed: no request reached it in the baseline".to_owned());
    }
    let lower = match (reach * SAMPLES_ADVISED) as u64 {
        0 => String::new(),
        samples => format!("set `min_samples = {samples}`, or "),
    };
    Err(format!(
        "is not armed: at the measured {}, its {} samples take {}s, and it needs them within {}; {lower}send more traffic",
        Unit::PerSecond.show(rate),
        guard.min_samples,
        format::number(guard.min_samples as f64 / rate),
        format::duration(time)
    ))
}
