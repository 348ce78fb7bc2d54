//! Whether the system has recovered. That needs evidence, and so does saying that it has not.
//!
//! Invariant: a period is not judged alone, or enough tries would find a clean one. Evidence adds up
//! from when the fault went off, and starts afresh only after a gap, a backlog or figures that are
//! far off. Its earlier half may be set aside, as the time that the system took to settle.

use std::ops::Range;
use std::time::Duration;

use simdrill_support::grouped;

use super::evidence::{Evidence, Remarks};
use super::signs::{Level, Seen, Sign, share_slow_max};
use crate::condition::Metric;
use crate::format;
use crate::measure::samples_needed;
use crate::plan::Mode;
use crate::topology::Probe;

/// A `p99_within` beyond this is a way to turn that check off, and must not do so for the others.
const SLOWDOWN_MAX: f64 = 10.0;

#[derive(Debug, Default)]
pub(super) struct Recovery {
    signs: Vec<Sign>,
    backlogs: Vec<Backlog>,
    /// The shortest stretch that is judged.
    stretch_min: Duration,
    off_at: Option<Duration>,
    /// Where the evidence begins.
    since: Duration,
    look_next: Duration,
}

pub(super) enum Progress {
    /// Too little is new since the last look to be worth another.
    Waiting,
    NotYet(String),
    Recovered(String),
    Unproven(String),
    Failed(String),
}

/// The unfinished requests of a service or a tenant, which its counters do not show.
#[derive(Debug)]
struct Backlog {
    probe: Probe,
    limit: u64,
    was_within: bool,
}

impl Recovery {
    /// Fixes what "recovered" will mean, when the baseline ends.
    pub(super) fn new(evidence: &Evidence, remarks: &mut Remarks) -> Self {
        let (entry, rollback) = (evidence.drill.entry(), evidence.rollback());
        let slowdown = rollback.p99_within.min(SLOWDOWN_MAX);
        let mut recovery = Self {
            stretch_min: evidence.drill.snapshot_every,
            ..Self::default()
        };
        for probe in evidence.drilled_probes() {
            let sign = |metric| Sign::new(evidence, probe, metric);
            recovery
                .signs
                .extend([Metric::P99, Metric::Errors].into_iter().filter_map(sign));
            if probe.of == entry.of {
                recovery
                    .signs
                    .extend(sign(Metric::Goodput).or_else(|| sign(Metric::Answers)));
            }
            if probe.tenant.is_none() {
                recovery.signs.extend(sign(Metric::UnhealthyChecks));
            }
            let peak = (evidence.measurements.in_flight_peak(probe)).map(|peak| peak.max(1) as f64);
            recovery.backlogs.extend(peak.map(|peak| Backlog {
                probe: probe.clone(),
                limit: (peak * slowdown + 2.0 * peak.sqrt()) as u64,
                was_within: false,
            }));
        }
        // No request in a simulated stretch is older than it, so a short one would hide slow ones.
        if let (Mode::Simulated, Some(p99)) = (evidence.mode, recovery.at_entry(Metric::P99)) {
            let ceiling = (p99.ceiling - p99.limit) * (slowdown + 1.0);
            recovery.stretch_min =
                Duration::from_millis((2.0 * ceiling) as u64).max(recovery.stretch_min);
        }
        recovery.remark(evidence, remarks);
        recovery
    }

    /// The injection is confirmed to be off.
    pub(super) fn begin(&mut self, now: Duration) {
        (self.off_at, self.since) = (Some(now), now);
    }

    /// From `deadline` on, the answer is final.
    pub(super) fn check(&mut self, evidence: &Evidence, deadline: Duration) -> Progress {
        let (now, is_final) = (evidence.now, evidence.now >= deadline);
        if now < self.look_next && !is_final {
            return Progress::Waiting;
        }
        let (reason, has_failed) = match self.look(evidence) {
            // A live tick is always a little late, but one that is long overdue proves nothing in time.
            Ok(_) if now > deadline + evidence.drill.snapshot_every => {
                return Progress::Failed("recovery was not seen in time".to_owned());
            }
            Ok(figures) => return Progress::Recovered(figures),
            Err(Obstacle::Sure(reason)) => (reason, true),
            Err(Obstacle::Doubt(reason)) if is_final => match self.refutation(evidence) {
                Some(reason) => (reason, true),
                None => (reason, false),
            },
            Err(Obstacle::Doubt(reason)) => (reason, false),
        };
        // Each look reads the whole stretch, so looks grow rarer as it grows.
        self.look_next = now + (now - self.off_at.map_or(now, |_| self.since)) / 16;
        let after = format!(
            "after {}, {reason}",
            format::duration(evidence.rollback().within)
        );
        match (is_final, has_failed) {
            (false, _) => Progress::NotYet(reason),
            (true, true) => Progress::Failed(after),
            (true, false) => Progress::Unproven(after),
        }
    }

    fn look(&mut self, evidence: &Evidence) -> Result<String, Obstacle> {
        let off_at = (self.off_at)
            .ok_or_else(|| Obstacle::Sure("the injection is not confirmed off".to_owned()))?;
        let mut backlog = self.check_backlogs(evidence);
        if let Err(Obstacle::Sure(reason) | Obstacle::Doubt(reason)) = &mut backlog {
            let last = self.judge(evidence, evidence.last_period());
            let others = self.describe(
                last.iter()
                    .map(|seen| (seen.level >= Level::Refuted).then_some(seen)),
            );
            if !others.is_empty() {
                *reason = format!("{others}; {reason}");
            }
        }
        let settled = (check_drained(evidence, off_at).map_err(Obstacle::Sure))
            .and_then(|drained| self.pass_gaps(evidence).and(backlog).map(|()| drained));
        let drained = settled.inspect_err(|_| self.since = evidence.now)?;

        let now = evidence.now;
        // The last look comes at the deadline, which is a moment short of a whole period.
        if self.since + self.stretch_min > now + evidence.drill.snapshot_every / 10 {
            return Err(Obstacle::Doubt(format!(
                "there is less than the {} of data that recovery takes to show",
                format::duration(self.stretch_min)
            )));
        }
        let whole = self.judge(evidence, self.since..now);
        let mut best = &whole;
        let later;
        let start = (self.since + (now - self.since) / 2).min(now.saturating_sub(self.stretch_min));
        if worst(&whole) > Level::Shown && start > self.since + self.stretch_min / 2 {
            later = self.judge(evidence, start..now);
            best = if worst(&later) < worst(&whole) {
                &later
            } else {
                &whole
            };
        }
        match worst(best) {
            Level::Shown => {
                let entry = self
                    .signs
                    .iter()
                    .zip(best)
                    .filter(|(sign, _)| sign.needs_proof);
                let figures = entry.map(|(_, seen)| seen.text.as_str());
                return Ok(Vec::from_iter([drained].into_iter().chain(figures)).join(", "));
            }
            Level::FarOff => self.since = now,
            _ => {}
        }
        // The signs that lack evidence lack the same requests, so one speaks for them all.
        let first = best.iter().position(|seen| seen.level == worst(best));
        let told = (0..).zip(best).map(|(index, seen)| {
            (seen.level >= Level::Over || Some(index) == first).then_some(seen)
        });
        Err(Obstacle::Doubt(self.describe(told)))
    }

    /// What shows that the system has not recovered, once time is up: a sign that is over its limit
    /// in the later half of the time, and surely so there or in all of it; or one that ends far off.
    fn refutation(&self, evidence: &Evidence) -> Option<String> {
        let (off_at, now) = (self.off_at?, evidence.now);
        let starts = [
            off_at,
            off_at + (now - off_at) / 2,
            evidence.last_period().start.max(off_at),
        ];
        let [whole, later, last] = starts.map(|start| self.judge(evidence, start..now));
        let refuted = (0..self.signs.len()).map(|index| {
            let (whole, later, last) = (&whole[index], &later[index], &last[index]);
            match later.level >= Level::Over && whole.level.max(later.level) >= Level::Refuted {
                true => Some(later),
                false => (last.level == Level::FarOff).then_some(last),
            }
        });
        Some(self.describe(refuted)).filter(|text| !text.is_empty())
    }

    /// Moves the start of the evidence past any gap at the entry.
    fn pass_gaps(&mut self, evidence: &Evidence) -> Result<(), Obstacle> {
        let (measurements, period) = (&evidence.measurements, evidence.last_period());
        let gap = || format!("the data for {} has a gap", evidence.drill.entry());
        for Sign { probe, metric, .. } in self.signs.iter().filter(|sign| sign.needs_proof) {
            let is_health = *metric == Metric::UnhealthyChecks;
            if !is_health && !measurements.has_data(probe, *metric, period.start) {
                return Err(Obstacle::Sure(gap()));
            }
            if !measurements.has_data(probe, *metric, period.start + evidence.lag()) {
                return Err(Obstacle::Doubt(gap()));
            }
            if !is_health {
                self.since = measurements.unbroken_from(probe, *metric, self.since);
            }
        }
        Ok(())
    }

    /// One reading above the limit may be a burst; two in a row are not.
    fn check_backlogs(&mut self, evidence: &Evidence) -> Result<(), Obstacle> {
        let mut result = Ok(());
        for Backlog {
            probe,
            limit,
            was_within,
        } in &mut self.backlogs
        {
            let (in_flight, _) = evidence
                .measurements
                .gauges(probe, evidence.last_period().start);
            let obstacle = match in_flight {
                None => Some(Obstacle::Doubt(format!(
                    "the unfinished requests of {probe} cannot be read"
                ))),
                Some(count) if count <= *limit => None,
                Some(count) => {
                    let text = format!(
                        "{probe} has {} requests unfinished (limit {})",
                        grouped(count),
                        grouped(*limit)
                    );
                    Some(if *was_within {
                        Obstacle::Doubt(text)
                    } else {
                        Obstacle::Sure(text)
                    })
                }
            };
            *was_within = obstacle.is_none();
            result = result.and(obstacle.map_or(Ok(()), Err));
        }
        result
    }

    fn judge(&self, evidence: &Evidence, stretch: Range<Duration>) -> Vec<Seen> {
        let signs = self.signs.iter();
        signs
            .map(|sign| sign.judge(evidence, stretch.clone()))
            .collect()
    }

    /// The chosen signs of the first probe that has any, as the others tend to repeat them.
    fn describe<'a>(&self, chosen: impl Iterator<Item = Option<&'a Seen>>) -> String {
        let chosen = self.signs.iter().zip(chosen);
        let mut chosen = chosen
            .filter_map(|(sign, seen)| Some((&sign.probe, seen?.text.as_str())))
            .peekable();
        let Some(&(first, _)) = chosen.peek() else {
            return String::new();
        };
        let mut texts = Vec::from_iter(
            chosen
                .filter(|(probe, _)| *probe == first)
                .map(|(_, text)| text),
        );
        texts.dedup();
        format!("{first} has {}", texts.join(" and "))
    }

    fn at_entry(&self, metric: Metric) -> Option<&Sign> {
        (self.signs.iter()).find(|sign| sign.needs_proof && sign.metric == metric)
    }

    /// Says what recovery will be checked without, and whether it can be proved in time.
    fn remark(&self, evidence: &Evidence, remarks: &mut Remarks) {
        let (entry, within) = (evidence.drill.entry(), evidence.rollback().within);
        let usual = evidence.window(&entry, Metric::P99, evidence.baseline());
        let no_p99 = match usual.samples() {
            0 => format!("{entry} has no series for p99"),
            _ => format!("the p99 of {entry} is beyond its histogram's last bound"),
        };
        let (p99, errors) = (self.at_entry(Metric::P99), self.at_entry(Metric::Errors));
        match (p99, errors) {
            (None, None) if usual.samples() > 0 => {
                return remarks
                    .refusals
                    .push(format!("{no_p99}, so recovery could not be checked"));
            }
            // The baseline's own check refuses this.
            (None, None) => return,
            (None, _) => remarks
                .warnings
                .push(format!("{no_p99}, so recovery is checked without it")),
            (_, None) => remarks.warnings.push(format!(
                "{entry} has no series for errors, so recovery is checked without it"
            )),
            _ => {}
        }
        let shares = [
            p99.map(|_| share_slow_max(evidence)),
            errors.map(|errors| errors.ceiling),
        ];
        let needed = samples_needed(shares.into_iter().flatten().fold(1.0, f64::min));
        let rate = evidence.measurements.rate(&entry, evidence.baseline());
        let reach = rate.unwrap_or(0.0) * within.as_secs_f64();
        if reach < needed {
            remarks.warnings.push(format!(
                "recovery will be unproven: it takes at least {} requests, and about {} reach {entry} in {}; raise [rollback] `within` or `errors_within`",
                format::number(needed),
                format::number(reach),
                format::duration(within)
            ));
        }
    }
}

/// Why recovery is not shown.
enum Obstacle {
    /// If time is up, the rollback has failed.
    Sure(String),
    Doubt(String),
}

fn worst(seen: &[Seen]) -> Level {
    seen.iter()
        .map(|seen| seen.level)
        .max()
        .unwrap_or(Level::Unsure)
}

/// The injected count has stopped rising, and those requests have ended.
fn check_drained(evidence: &Evidence, off_at: Duration) -> Result<&'static str, String> {
    let (measurements, period) = (&evidence.measurements, evidence.last_period());
    let Some(injected) = measurements.injected else {
        return Ok("no series shows the drain");
    };
    if !measurements.has_data(
        &evidence.drill.entry(),
        Metric::Affected,
        period.start + evidence.lag(),
    ) {
        return Err("the injected count cannot be read".to_owned());
    }
    if injected.latest_from > Some(period.start.max(off_at)) {
        return Err("the injected count still rises".to_owned());
    }
    match injected.in_flight {
        Some(0) => Ok("drained"),
        Some(left) => Err(format!(
            "injected requests have not drained: {} left",
            grouped(left)
        )),
        None => Ok("no series shows the drain"),
    }
}
