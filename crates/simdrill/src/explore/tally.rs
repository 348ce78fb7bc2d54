//! What a sweep found. Adding seeds in any order, on any number of threads, gives the same tally.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::finding::Finding;
use super::search::Learning;
use super::trial::Outcome;
use crate::trace::FailureKind;
use crate::trace::problem::{Problem, Signature};
use crate::trace::text::{counted, grouped, one_line};

const SEEDS_SHOWN_MAX: usize = 10;

/// The outcome of a [`Sweep`](crate::Sweep).
#[derive(Clone, Debug)]
pub struct SweepReport {
    passed: u64,
    failed: Vec<u64>,
    inconclusive: Vec<u64>,
    causes: BTreeMap<Signature, Cause>,
    labels: BTreeMap<String, u64>,
    pub(super) warnings: BTreeSet<String>,
    /// The shortfalls that only a search can have.
    pub(super) lapses: Vec<String>,
    pub(super) learning: Option<Learning>,
    pub(super) expected: Vec<String>,
    pub(super) was_stopped: bool,
    pub(super) finding: Option<Finding>,
}

/// The seeds of a sweep that did not pass for one reason.
#[derive(Clone, Debug)]
pub struct Cause {
    pub(super) problem: Problem,
    seeds: u64,
    lowest_seed: u64,
}

impl SweepReport {
    /// Whether no seed failed and the sweep has no [`shortfalls`](Self::shortfalls).
    pub fn is_pass(&self) -> bool {
        self.failed.is_empty() && self.shortfalls().is_empty()
    }

    /// Why the sweep proves too little to pass, even if nothing failed.
    pub fn shortfalls(&self) -> Vec<String> {
        let inconclusive = self.inconclusive.len() as u64;
        let mut shortfalls = Vec::from_iter(Self::shortfall_of(self.seeds(), inconclusive));
        if self.was_stopped {
            shortfalls.push("the sweep was stopped before its end".to_owned());
        }
        shortfalls.extend(self.lapses.iter().cloned());
        let missing = self
            .expected
            .iter()
            .filter(|label| !self.labels.contains_key(*label));
        shortfalls
            .extend(missing.map(|label| format!("the expected label {label:?} was never reached")));
        shortfalls
    }

    /// Why so many seeds prove too little, if they do: at least half must be conclusive.
    ///
    /// It is for judging the sum of several shards.
    pub fn shortfall_of(seeds: u64, inconclusive: u64) -> Option<String> {
        let conclusive = seeds.saturating_sub(inconclusive);
        let advice = "make the faults meet the work: end chaos (`until`) before the work does, \
                      move or widen a fault that misses, or give the run more to do";
        match conclusive {
            _ if seeds == 0 => Some("no seed was run".to_owned()),
            _ if conclusive >= inconclusive => None,
            0 => Some(format!("no seed passed; {advice}")),
            _ => Some(format!(
                "only {} of {} came to a verdict, and a pass needs half; {advice}",
                grouped(conclusive),
                counted(seeds, "seed")
            )),
        }
    }

    /// How many seeds ran.
    pub fn seeds(&self) -> u64 {
        self.passed + (self.failed.len() + self.inconclusive.len()) as u64
    }

    /// How many seeds passed.
    pub fn passed(&self) -> u64 {
        self.passed
    }

    /// The seeds that failed, in order.
    pub fn failed(&self) -> &[u64] {
        &self.failed
    }

    /// The seeds that were inconclusive, in order.
    pub fn inconclusive(&self) -> &[u64] {
        &self.inconclusive
    }

    /// The failed seeds by cause, and the inconclusive ones as one more, in order of lowest seed.
    pub fn causes(&self) -> Vec<&Cause> {
        let mut causes: Vec<_> = self.causes.values().collect();
        causes.sort_by_key(|cause| cause.lowest_seed);
        causes
    }

    /// Each [`sometimes`](crate::Node::sometimes) label that was reached, and in how many conclusive seeds.
    pub fn labels(&self) -> &BTreeMap<String, u64> {
        &self.labels
    }

    /// The [`warnings`](crate::Report::warnings) of all seeds, each once.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }

    /// Whether the stop flag ended the sweep early.
    pub fn was_stopped(&self) -> bool {
        self.was_stopped
    }

    /// What the [search](crate::Sweep::guided_by) learned, if there was one. Its report counts each
    /// run as a seed, so a seed may be listed more than once.
    pub fn learning(&self) -> Option<Learning> {
        self.learning
    }

    /// The lowest failing seed, shrunk.
    pub fn finding(&self) -> Option<&Finding> {
        self.finding.as_ref()
    }

    pub(super) fn empty() -> Self {
        Self {
            passed: 0,
            failed: Vec::new(),
            inconclusive: Vec::new(),
            causes: BTreeMap::new(),
            labels: BTreeMap::new(),
            warnings: BTreeSet::new(),
            lapses: Vec::new(),
            learning: None,
            expected: Vec::new(),
            was_stopped: false,
            finding: None,
        }
    }

    pub(super) fn add(&mut self, outcome: Outcome) {
        let seed = outcome.summary.seed;
        self.warnings.extend(outcome.summary.remarks.warnings);
        // A seed that proves nothing cannot vouch for a label either.
        if !outcome
            .problem
            .as_ref()
            .is_some_and(Problem::is_inconclusive)
        {
            for label in outcome.summary.labels.into_keys() {
                *self.labels.entry(label).or_default() += 1;
            }
        }
        let Some(problem) = outcome.problem else {
            return self.passed += 1;
        };
        if problem.is_inconclusive() {
            &mut self.inconclusive
        } else {
            &mut self.failed
        }
        .push(seed);
        self.add_cause(Cause {
            problem,
            seeds: 1,
            lowest_seed: seed,
        });
    }

    pub(super) fn merge(mut self, other: SweepReport) -> SweepReport {
        self.passed += other.passed;
        self.warnings.extend(other.warnings);
        for (own, more) in [
            (&mut self.failed, other.failed),
            (&mut self.inconclusive, other.inconclusive),
        ] {
            own.extend(more);
            own.sort_unstable();
        }
        other
            .labels
            .into_iter()
            .for_each(|(label, seeds)| *self.labels.entry(label).or_default() += seeds);
        other
            .causes
            .into_values()
            .for_each(|cause| self.add_cause(cause));
        self
    }

    fn add_cause(&mut self, mut cause: Cause) {
        if let Some(known) = self.causes.remove(&cause.problem.signature) {
            let seeds = known.seeds + cause.seeds;
            cause = Cause {
                seeds,
                ..std::cmp::min_by_key(known, cause, |cause| cause.lowest_seed)
            };
        }
        self.causes.insert(cause.problem.signature.clone(), cause);
    }
}

impl Cause {
    /// The way in which these seeds did not pass.
    pub fn kind(&self) -> FailureKind {
        self.problem.signature.kind()
    }

    /// What they share besides the kind: a panic's place, or the name of an invariant or method.
    pub fn site(&self) -> &str {
        &self.problem.signature.site
    }

    /// The message of the lowest seed.
    pub fn message(&self) -> &str {
        &self.problem.message
    }

    /// How many seeds have this cause.
    pub fn seeds(&self) -> u64 {
        self.seeds
    }

    /// The lowest seed with this cause.
    pub fn lowest_seed(&self) -> u64 {
        self.lowest_seed
    }
}

/// The counts, causes, labels and shortfalls. The finding prints itself.
impl fmt::Display for SweepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = self.learning.map_or("seed", |_| "run");
        let [passed, failed, inconclusive] = [
            self.passed,
            self.failed.len() as u64,
            self.inconclusive.len() as u64,
        ]
        .map(grouped);
        write!(
            f,
            "{}: {passed} passed, {failed} failed, {inconclusive} inconclusive",
            counted(self.seeds(), unit)
        )?;
        for cause in self.causes() {
            let message = one_line(simdrill_support::headline(cause.message()));
            write!(
                f,
                "\n  {} like seed {}: {message}",
                counted(cause.seeds, unit),
                cause.lowest_seed
            )?;
        }
        if let Some(learning) = self.learning {
            write!(f, "\n  {learning}")?;
        } else if !self.inconclusive.is_empty() {
            let shown: Vec<_> = self
                .inconclusive
                .iter()
                .take(SEEDS_SHOWN_MAX)
                .map(u64::to_string)
                .collect();
            write!(
                f,
                "\n  inconclusive seeds: {}{}",
                shown.join(", "),
                if self.inconclusive.len() > shown.len() {
                    ", ..."
                } else {
                    ""
                }
            )?;
        }
        for warning in &self.warnings {
            write!(f, "\n  warning: {}", one_line(warning))?;
        }
        for (label, seeds) in &self.labels {
            write!(f, "\n  {label:?} reached in {}", counted(*seeds, unit))?;
        }
        self.shortfalls()
            .iter()
            .try_for_each(|shortfall| write!(f, "\n  {shortfall}"))
    }
}
