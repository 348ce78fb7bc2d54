//! The rollback check. It passes only on evidence: a period without data is not a recovery.

use std::time::Duration;

use super::{Machine, State};
use crate::condition::Metric;
use crate::format;
use crate::measure::Side;
use crate::plan::{Mode, Rollback};
use crate::record::{Status, StoppedBy};
use crate::timeline::Phase;

impl Machine {
    pub(super) fn confirm_off(&mut self) {
        if self.state != (State::RollingBack { off_at: None }) {
            return;
        }
        self.state = State::RollingBack {
            off_at: Some(self.now),
        };
        self.record.rollback.injection_off_s = Some(self.since_stop().as_secs_f64());
        self.snapshot_next = self.now + self.drill.snapshot_every;
        self.log(Phase::Rollback, "injection is off");
    }

    pub(super) fn advance_rollback(&mut self, off_at: Option<Duration>) {
        let out_of_time = self.now >= self.rollback_deadline();
        if self.now < self.snapshot_next && !out_of_time {
            return;
        }
        self.sample_series();
        // A live tick is always a little late, but one that is long overdue proves nothing in time.
        let overdue = self.now > self.rollback_deadline() + self.drill.snapshot_every;
        match self.check_recovery(off_at) {
            Ok(_) if overdue => self.fail_rollback("recovery was not seen in time".to_owned()),
            Ok(evidence) => {
                self.record.rollback.recovered_s = Some(self.since_stop().as_secs_f64());
                self.log(Phase::Rollback, format!("recovered: {evidence}"));
                self.finish(match self.record.stopped_by {
                    Some(StoppedBy::Watchdog) => Status::Completed,
                    _ => Status::Stopped,
                });
            }
            Err(reason) if out_of_time => {
                self.fail_rollback(format!(
                    "after {}, {reason}",
                    format::duration(self.rollback().within)
                ));
            }
            Err(reason) => self.log(Phase::Rollback, format!("not yet: {reason}")),
        }
    }

    pub(super) fn fail_rollback(&mut self, reason: String) {
        self.log(Phase::Rollback, format!("failed: {reason}"));
        self.record.rollback.failure = Some(reason);
        let affected = self.measurements.affected() as f64;
        let over_limit = self
            .drill
            .guards
            .iter()
            .zip(&self.record.guards)
            .any(|(guard, state)| {
                guard.when.metric == Metric::Affected
                    && (state.fired
                        || state
                            .limit
                            .is_some_and(|limit| guard.when.operator.test(affected, limit)))
            });
        self.finish(if over_limit {
            Status::Incident
        } else {
            Status::RollbackFailed
        });
    }

    pub(super) fn rollback_deadline(&self) -> Duration {
        self.stopped_at.unwrap_or(self.now) + self.rollback().within
    }

    /// The evidence of recovery, or the first of the three parts that is missing.
    fn check_recovery(&self, off_at: Option<Duration>) -> Result<String, String> {
        let off_at = off_at.ok_or("the injection is not confirmed off")?;
        let period = self.drill.snapshot_every;
        let stretch = self.recovery_stretch();
        if self.now < off_at + stretch {
            return Err(format!(
                "the injection has been off for less than the {} that recovery takes to show",
                format::duration(stretch)
            ));
        }
        let start = self.now - period;
        let entry = self.drill.entry();
        let mut evidence = Vec::new();

        let injected = self.measurements.injected.unwrap_or_default();
        if self.measurements.injected.is_some()
            && !self
                .measurements
                .has_data(&entry, Metric::Affected, start + period / 2)
        {
            return Err("the injected count cannot be read".to_owned());
        }
        if injected.latest_from.is_some_and(|latest| latest > start) {
            return Err("the injected count still rises".to_owned());
        }
        match injected.in_flight {
            Some(0) => evidence.push("drained".to_owned()),
            Some(left) => {
                return Err(format!(
                    "injected requests have not drained: {} left",
                    simdrill_support::grouped(left)
                ));
            }
            None => evidence.push("no series shows the drain".to_owned()),
        }

        // Scrapes lag, so a live period may lack its newest part.
        let lag = if self.setup.mode == Mode::Live {
            period / 2
        } else {
            Duration::ZERO
        };
        let Rollback {
            p99_within,
            errors_within,
            ..
        } = *self.rollback();
        let limits = [
            (Metric::P99, self.baseline.p99.map(|p99| p99 * p99_within)),
            (
                Metric::Errors,
                self.baseline.errors.map(|errors| errors + errors_within),
            ),
        ];
        let mut excesses = Vec::new();
        for (metric, limit) in limits {
            let Some(limit) = limit else { continue };
            if !self
                .measurements
                .covers(&entry, metric, start..self.now - lag)
            {
                return Err(format!("the data for {entry} has a gap"));
            }
            let value = self
                .measurements
                .window(&entry, metric, self.now - stretch..self.now, self.now)
                .value(metric, Side::High);
            let value = value.ok_or_else(|| format!("{entry} answered no request"))?;
            let figure = format!("{metric} {}", metric.unit().show(value));
            match value <= limit {
                true => evidence.push(figure),
                false => excesses.push(format!("{figure} (limit {})", metric.unit().show(limit))),
            }
        }
        match excesses.is_empty() {
            true => Ok(evidence.join(", ")),
            false => Err(format!("{entry} has {}", excesses.join(" and "))),
        }
    }

    /// How far back the entry's figures are taken. No request in a stretch is older than it, so in
    /// one that is short beside the limit on p99, even requests that hang would pass.
    fn recovery_stretch(&self) -> Duration {
        let limit_ms = match (self.setup.mode, self.baseline.p99) {
            // A factor beyond 10 is a way to turn the check off, and should not delay the rest.
            (Mode::Simulated, Some(p99)) => p99 * self.rollback().p99_within.min(10.0),
            _ => 0.0,
        };
        Duration::from_millis((2.0 * limit_ms) as u64).max(self.drill.snapshot_every)
    }

    fn rollback(&self) -> &Rollback {
        self.drill
            .rollback
            .as_ref()
            .expect("preflight refuses a drill without a rollback")
    }

    fn since_stop(&self) -> Duration {
        self.now - self.stopped_at.unwrap_or(self.now)
    }
}
