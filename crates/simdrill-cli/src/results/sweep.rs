//! The result of a sweep, or of one shard of it. `merge` reads this JSON back.
//!
//! Invariant: nothing in the JSON of a whole sweep depends on the jobs, the machine or the clock, so
//! merged shards are equal to the sweep that was not sharded.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use simdrill::driver::story_json;
use simdrill::{FailureKind, Finding, MODEL_VERSION, SweepReport};
use simdrill_scenario::Scenario;
use simdrill_scenario::file::values::Seed;
use simdrill_support::{counted, grouped, one_line};

use super::outcome::Outcome;
use super::search::Learned;
use super::shard::Shard;
use super::text::{command_line, table};
use crate::saved;

/// The version of this JSON.
pub(super) const FORMAT: u32 = 1;
const SEEDS_SHOWN_MAX: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SweepResult {
    pub(super) version: u32,
    pub(super) model: u32,
    pub(super) scenario: Subject,
    /// A search has none.
    #[serde(skip_serializing_if = "Range::is_empty")]
    pub(super) range: Range<Seed>,
    pub(super) shard: Shard,
    pub(super) ending: Ending,
    pub(crate) outcome: Outcome,
    /// Why it proves too little to pass.
    pub(super) shortfalls: Vec<String>,
    pub(super) seeds: u64,
    pub(super) passed: u64,
    pub(super) failed: Vec<Seed>,
    pub(super) inconclusive: Vec<Seed>,
    /// In order of their lowest seed.
    pub(super) causes: Vec<Cause>,
    /// In how many seeds each label was reached. Expected labels are here even if none did.
    pub(super) sometimes: BTreeMap<String, u64>,
    pub(super) first_failure: Option<FirstFailure>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub(super) search: Option<Learned>,
    /// What the simulator could not do for a program, in any seed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) warnings: BTreeSet<String>,
    /// The real time that it took; of several shards, the sum.
    #[serde(skip)]
    pub(super) real_ms: u64,
    /// The same, which only a shard stores, for `merge`.
    #[serde(rename = "real_ms", default, skip_serializing_if = "Option::is_none")]
    pub(super) shard_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Subject {
    pub(super) name: String,
    pub(super) fingerprint: String,
    pub(super) workload: String,
    pub(super) workload_version: u32,
    pub(super) expect: Vec<String>,
}

/// Why no more seeds were begun. The ending of several shards is the `max` of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    Complete,
    OutOfTime,
    Interrupted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Cause {
    pub(super) kind: String,
    pub(super) site: String,
    pub(super) seeds: u64,
    pub(super) lowest_seed: Seed,
    pub(super) message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FirstFailure {
    pub(super) seed: Seed,
    kind: String,
    message: String,
    /// Of the shrunk run.
    digest: String,
    faults_before: u64,
    faults_after: u64,
    faults: Vec<String>,
    /// False if shrinking ran out of budget.
    minimal: bool,
    /// How else the shrunk run differs from the seed's own.
    #[serde(default)]
    reductions: Vec<String>,
    /// Whether real time, or an interruption, ended the shrinking.
    #[serde(default)]
    cut_short: bool,
    #[serde(default)]
    story: Value,
    /// None if the file could not be written.
    replay: Option<String>,
}

impl SweepResult {
    pub(crate) fn new(
        scenario: &Scenario,
        seeds: &Range<u64>,
        shard: Shard,
        report: &SweepReport,
        replay: Option<String>,
        took: Duration,
    ) -> Self {
        let real_ms = took.as_micros().div_ceil(1_000) as u64;
        let listed = |seeds: &[u64]| seeds.iter().copied().map(Seed).collect();
        let range = Seed(seeds.start)..Seed(seeds.end);
        let mut sometimes = report.labels().clone();
        for label in scenario.expect() {
            sometimes.entry(label.clone()).or_default();
        }
        let causes = report.causes().into_iter().map(|cause| Cause {
            kind: cause.kind().to_string(),
            site: cause.site().to_owned(),
            seeds: cause.seeds(),
            lowest_seed: Seed(cause.lowest_seed()),
            message: cause.message().to_owned(),
        });
        let result = Self {
            version: FORMAT,
            model: MODEL_VERSION,
            scenario: Subject {
                name: scenario.name().to_owned(),
                fingerprint: saved::fingerprint(scenario),
                workload: scenario.workload_kind().to_owned(),
                workload_version: scenario.workload_version(),
                expect: scenario.expect().to_vec(),
            },
            ending: match report.seeds() == shard.seeds_in(&range) {
                true => Ending::Complete,
                false if report.was_stopped() => Ending::Interrupted,
                false => Ending::OutOfTime,
            },
            range,
            shard,
            outcome: Outcome::Inconclusive,
            shortfalls: Vec::new(),
            seeds: report.seeds(),
            passed: report.passed(),
            failed: listed(report.failed()),
            inconclusive: listed(report.inconclusive()),
            causes: causes.collect(),
            sometimes,
            first_failure: report
                .finding()
                .map(|finding| FirstFailure::new(finding, replay)),
            search: report.learning().map(Learned::from),
            warnings: report.warnings().map(str::to_owned).collect(),
            real_ms,
            shard_ms: (shard != Shard::WHOLE).then_some(real_ms),
        };
        result.judged()
    }

    /// A search that was due so many runs answers for itself, even as a shard.
    pub(crate) fn of_search(mut self, report: &SweepReport, runs: u64) -> Self {
        let is_done = report
            .learning()
            .is_some_and(|learning| learning.runs == runs);
        self.ending = match report.was_stopped() {
            _ if !self.failed.is_empty() => Ending::Complete,
            true => Ending::Interrupted,
            false if is_done => Ending::Complete,
            false => Ending::OutOfTime,
        };
        // A failure ends a search, so what it had not reached by then says nothing.
        self.shortfalls = match self.failed.is_empty() {
            true => report.shortfalls(),
            false => Vec::new(),
        };
        self.shard_ms = None;
        self.with_outcome()
    }

    /// Derives the outcome from the counts. Another shard may reach a label, so only the whole
    /// sweep answers for those.
    pub(super) fn judged(mut self) -> Self {
        self.shortfalls.clear();
        if !self.is_spare() {
            let inconclusive = self.inconclusive.len() as u64;
            (self.shortfalls).extend(SweepReport::shortfall_of(self.seeds, inconclusive));
        }
        if self.ending == Ending::Interrupted {
            self.shortfalls
                .push("it was interrupted before its end".to_owned());
        }
        if self.shard == Shard::WHOLE {
            let missing = self.labels_missing().into_iter();
            let missing =
                missing.map(|label| format!("the expected label {label:?} was never reached"));
            let missing: Vec<_> = missing.collect();
            self.shortfalls.extend(missing);
        }
        self.with_outcome()
    }

    fn with_outcome(mut self) -> Self {
        self.outcome = match (self.failed.is_empty(), self.shortfalls.is_empty()) {
            (false, _) => Outcome::Failed,
            (true, false) => Outcome::Inconclusive,
            (true, true) => Outcome::Passed,
        };
        self
    }

    /// Whether this is a shard for which the others left no seed. A whole sweep never is.
    pub(super) fn is_spare(&self) -> bool {
        self.shard.seeds_in(&self.range) == 0 && !self.range.is_empty()
    }

    /// The lowest failing seed in brief, for when its run is not at hand.
    pub(crate) fn first_failure_text(&self) -> Option<String> {
        let first = self.first_failure.as_ref()?;
        let mut lines = vec![
            format!("{} failed at seed {}", self.scenario.name, first.seed),
            String::new(),
        ];
        lines.extend(first.message.lines().map(|line| format!("  {line}")));
        if first.faults_before > 0 {
            let before = counted(first.faults_before, "fault");
            lines.extend([
                String::new(),
                format!("  shrunk from {before} to {}", first.faults_after),
            ]);
            lines.extend(first.faults.iter().map(|fault| format!("    {fault}")));
        }
        if !first.reductions.is_empty() {
            lines.extend([String::new(), "  in a run with:".to_owned()]);
            lines.extend(first.reductions.iter().map(|line| format!("    {line}")));
        }
        lines.extend(story_lines(&first.story));
        if let Some(replay) = &first.replay {
            lines.extend([
                String::new(),
                format!("  reproduce:  {}", command_line(&["replay", replay])),
            ]);
        }
        Some(
            lines
                .iter()
                .map(|line| one_line(line.trim_end()) + "\n")
                .collect(),
        )
    }

    /// The name, and which shard this is.
    pub(super) fn title(&self) -> String {
        match self.shard {
            Shard::WHOLE => one_line(&self.scenario.name),
            shard => format!("{} (shard {shard})", one_line(&self.scenario.name)),
        }
    }

    /// What is counted.
    pub(super) fn unit(&self) -> &'static str {
        self.search.as_ref().map_or("seed", |_| "run")
    }

    fn labels_missing(&self) -> Vec<&String> {
        let is_missing =
            |label: &&String| self.sometimes.get(*label).is_none_or(|&seeds| seeds == 0);
        self.scenario.expect.iter().filter(is_missing).collect()
    }
}

/// The steps of a story that was stored as JSON.
fn story_lines(story: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for step in story["steps"].as_array().into_iter().flatten() {
        lines.extend(
            step["fault"]
                .as_str()
                .map(|fault| format!("    fault: {fault}")),
        );
        for event in step["events"].as_array().into_iter().flatten() {
            let [who, what] = ["who", "what"].map(|key| event[key].as_str().unwrap_or_default());
            lines.push(format!("    {who}  {what}"));
        }
    }
    if !lines.is_empty() {
        lines.splice(..0, [String::new(), "  the story:".to_owned()]);
    }
    lines
}

impl Cause {
    pub(super) fn is_inconclusive(&self) -> bool {
        self.kind == FailureKind::Inconclusive.to_string()
    }

    pub(super) fn headline(&self, unit: &str) -> String {
        let message = one_line(simdrill_support::headline(&self.message));
        format!(
            "{} like seed {}: {message}",
            counted(self.seeds, unit),
            self.lowest_seed
        )
    }
}

impl FirstFailure {
    fn new(finding: &Finding, replay: Option<String>) -> Self {
        let failure = finding.failure();
        Self {
            seed: Seed(failure.seed()),
            kind: failure.kind().to_string(),
            message: failure.message().to_owned(),
            digest: failure.digest().to_string(),
            faults_before: finding.faults_before() as u64,
            faults_after: finding.faults_after() as u64,
            faults: finding.replay().faults().to_vec(),
            minimal: finding.is_minimal(),
            reductions: finding.reductions().to_vec(),
            cut_short: finding.was_cut_short(),
            story: story_json(failure),
            replay,
        }
    }
}

impl fmt::Display for SweepResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_spare() {
            return writeln!(
                f,
                "{} has no seeds to run; `merge` judges the whole",
                self.title()
            );
        }
        let counts = [
            self.passed,
            self.failed.len() as u64,
            self.inconclusive.len() as u64,
        ];
        let [passed, failed, inconclusive] = counts.map(grouped);
        write!(
            f,
            "{} {} over {}: ",
            self.title(),
            self.outcome.verb(),
            counted(self.seeds, self.unit())
        )?;
        writeln!(
            f,
            "{passed} passed, {failed} failed, {inconclusive} inconclusive"
        )?;
        let mut remarks: Vec<String> = self
            .causes
            .iter()
            .map(|cause| cause.headline(self.unit()))
            .collect();
        if let Some(learned) = &self.search {
            remarks.push(learned.line.clone());
        } else if !self.inconclusive.is_empty() {
            let shown = self
                .inconclusive
                .iter()
                .take(SEEDS_SHOWN_MAX)
                .map(Seed::to_string);
            let more = (self.inconclusive.len() > SEEDS_SHOWN_MAX).then(|| "...".to_owned());
            remarks.push(format!(
                "inconclusive seeds: {}",
                Vec::from_iter(shown.chain(more)).join(", ")
            ));
        }
        if self.ending == Ending::OutOfTime {
            remarks.push("the time budget ended it".to_owned());
        }
        if self.search.is_none() && self.shard != Shard::WHOLE && !self.labels_missing().is_empty()
        {
            remarks.push(
                "an expected label was not reached here; `merge` judges the whole".to_owned(),
            );
        }
        remarks.extend((self.warnings.iter()).map(|text| format!("warning: {}", one_line(text))));
        remarks.extend(self.shortfalls.iter().cloned());
        if !remarks.is_empty() {
            writeln!(f, "\n  {}", remarks.join("\n  "))?;
        }
        if self.sometimes.is_empty() {
            return Ok(());
        }
        let labels = self
            .sometimes
            .iter()
            .map(|(label, &seeds)| vec![label.clone(), grouped(seeds)]);
        let heading = vec!["sometimes".to_owned(), format!("{}s", self.unit())];
        table(f, &Vec::from_iter([heading].into_iter().chain(labels)))
    }
}
