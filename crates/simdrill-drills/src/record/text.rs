//! The record as a report for a terminal.

use std::fmt;

use super::data::{Finding, GuardState, Record, Status, StoppedBy, Verdict};
use super::example::Example;
use super::plain::plain_injection;
use crate::condition::Unit;
use crate::format;
use crate::plan::Mode;

impl Record {
    /// The outcome in one line, such as `completed: 3 held, 1 refuted`.
    pub fn summary(&self) -> String {
        let tally = [
            (Verdict::Holds, "held"),
            (Verdict::Refuted, "refuted"),
            (Verdict::Insufficient, "insufficient"),
        ];
        let tally = tally.iter().filter_map(|&(verdict, word)| {
            let count = self
                .hypotheses
                .iter()
                .filter(|finding| finding.verdict == verdict)
                .count();
            (count > 0).then(|| format!("{count} {word}"))
        });
        match self.status {
            Status::Refused => "refused: nothing was injected".to_owned(),
            Status::Ready => "ready: preflight passed, and nothing was injected".to_owned(),
            Status::Interrupted => {
                "interrupted: the record has no end, so check that the fault is off".to_owned()
            }
            Status::Unproven => format!(
                "recovery unproven: {}",
                tally.collect::<Vec<_>>().join(", ")
            ),
            status => format!("{status}: {}", tally.collect::<Vec<_>>().join(", ")),
        }
    }

    /// The plan and the outcome as labelled lines.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let header = &self.header;
        let mut facts = vec![
            ("injection", plain_injection(&header.injection)),
            ("blast radius", header.blast_radius.to_string()),
        ];
        if !header.policy.is_empty() {
            facts.push(("policy", format!("loosened: {}", header.policy.join(", "))));
        }
        if let Some(reason) = &self.stop_reason {
            let at = self
                .rollback
                .started_s
                .map(|at| format!("at {}s, ", format::number(at)));
            facts.push(("stop", format!("{}{reason}", at.unwrap_or_default())));
        }
        if self.rollback.count > 0 {
            let late = match self.affected - self.injected.min(self.affected) {
                0 => String::new(),
                late => format!(
                    ", and {} more after the decision to stop",
                    simdrill_support::grouped(late)
                ),
            };
            facts.push((
                "traffic",
                format!(
                    "{} requests, {} injected{late}",
                    simdrill_support::grouped(self.requests),
                    simdrill_support::grouped(self.injected)
                ),
            ));
            let after = |what: &str, seconds: Option<f64>| {
                seconds.map(|seconds| match seconds > 0.0 && seconds < 1.0 {
                    true => format!("{what} after {}", format::millis(seconds * 1000.0)),
                    false => format!("{what} after {}s", format::number(seconds)),
                })
            };
            let steps = [
                after("injection off", self.rollback.injection_off_s),
                after("recovered", self.rollback.recovered_s),
                self.rollback
                    .failure
                    .as_ref()
                    .map(|failure| format!("FAILED: {failure}")),
                (self.rollback.unproven.as_ref()).map(|why| format!("UNPROVEN: {why}")),
            ];
            facts.push((
                "rollback",
                steps.into_iter().flatten().collect::<Vec<_>>().join("; "),
            ));
        }
        facts
    }
}

impl Finding {
    /// The value, its interval and the number of samples, in words.
    pub fn evidence(&self) -> String {
        let Some((low, high)) = self.interval else {
            return "not measured".to_owned();
        };
        let show = |value: Option<f64>| self.unit.show(value.unwrap_or(f64::INFINITY));
        if self.unit == Unit::Count {
            return format!("counted {}", show(self.value));
        }
        let samples = simdrill_support::grouped(self.samples);
        format!(
            "{} (95%: {} to {}, {samples} samples)",
            (self.unit).show_from(self.value_low, self.value.unwrap_or(f64::INFINITY)),
            show(Some(low)),
            show(high)
        )
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = &self.header;
        let mut lines = vec![
            format!(
                "{} ({}, seed {}) {}",
                header.id,
                header.mode,
                header.seed,
                self.summary()
            ),
            String::new(),
        ];
        let conclusion = self.conclusion();
        let result = [&conclusion.headline]
            .into_iter()
            .chain(&conclusion.grounds);
        lines.extend(result.map(|sentence| format!("  {sentence}")));
        if !conclusion.weaknesses.is_empty() {
            lines.extend([String::new(), "  What weakens this:".to_owned()]);
            lines.extend(conclusion.weaknesses.iter().map(|it| format!("    - {it}")));
        }
        if !conclusion.steps.is_empty() {
            lines.extend([String::new(), "  Next steps:".to_owned()]);
            let steps = (1..).zip(&conclusion.steps);
            lines.extend(steps.map(|(number, step)| format!("    {number}. {step}")));
        }
        lines.push(String::new());
        lines.extend(
            self.facts()
                .iter()
                .map(|(label, fact)| format!("  {label:<13} {fact}")),
        );
        lines.extend(
            self.guards
                .iter()
                .map(|guard| format!("  {:<13} {guard}", "guard")),
        );
        if self.rollback.count > 0 {
            lines.push(String::new());
            for finding in &self.hypotheses {
                lines.push(format!(
                    "  {:<13} {}: {}: {}",
                    finding.verdict,
                    finding.id,
                    finding.claim,
                    finding.evidence()
                ));
                let example = finding.example.iter().flat_map(Example::lines);
                lines.extend(example.map(|line| format!("  {:<13}   {line}", "")));
            }
        }
        lines
            .iter()
            .try_for_each(|line| writeln!(f, "{}", format::one_line(line)))
    }
}

impl Example {
    pub(super) fn lines(&self) -> Vec<String> {
        self.to_string().lines().map(format::one_line).collect()
    }
}

impl GuardState {
    /// What it saw at the latest snapshot, in words. A histogram's bucket is given whole.
    pub fn reading(&self) -> Option<String> {
        Some(self.unit.show_from(self.value_low, self.value?))
    }
}

impl fmt::Display for GuardState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let baseline = (self.baseline).map(|value| self.unit.show_from(self.baseline_low, value));
        let figures = [
            ("limit", self.limit.map(|limit| self.unit.show(limit))),
            ("baseline", baseline),
            ("FIRED at", self.reading().filter(|_| self.fired)),
        ];
        let figures = figures
            .into_iter()
            .filter_map(|(label, figure)| Some(format!("{label} {}", figure?)));
        match figures.collect::<Vec<_>>().join(", ") {
            figures if figures.is_empty() => f.write_str(&self.guard),
            figures => write!(f, "{} ({figures})", self.guard),
        }
    }
}

/// These display as the word that stands for them in JSON.
macro_rules! display_as_json {
    ($($kind:ty),*) => {$(
        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(serde_json::json!(self).as_str().ok_or(fmt::Error)?)
            }
        }
    )*};
}

display_as_json!(Mode, Status, StoppedBy, Verdict);
