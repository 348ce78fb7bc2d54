//! Shrinks a failure to the few faults that cause it: first the episodes, then single messages.
//!
//! A candidate counts only if it fails in the same way. The budget is in runs and events, never in
//! real time, so the result is the same on every machine.

use super::plan::{Item, Plan};
use super::trial::{Detail, Outcome, Subject};
use crate::kernel::random::Rng;
use crate::trace::FailureKind;
use crate::trace::problem::Signature;

pub(super) const RUNS_DEFAULT: u64 = 5_000;
/// The budget also ends after this many events for each run allowed, so long runs get fewer tries.
const EVENTS_PER_RUN: u64 = 10_000;
/// Each try of a storm runs until the network overflows, and most tries are storms again.
const EVENTS_PER_STORM_RUN: u64 = 1_000;
/// With more hits than this, or in a storm, a list of them would cost too much, and rates stay rates.
const HITS_MAX: usize = 100_000;
/// How many single faults are tried alone, when removing them one by one is stuck.
const SINGLES_MAX: usize = 64;
/// Restaging gives up after this many misses times the square of the plan's weight: a heavy plan is
/// both harder to lighten and more in need of it.
const PATIENCE: u64 = 12;
const MISSES_MAX: u64 = 1_500;
/// With more faults left than this, each chaos episode is also tried alone at other moments.
const FAULTS_READABLE_MAX: usize = 3;
/// Those tries end after this many runs or events, since most such failures need all their faults.
const MOVES_MAX: u64 = 512;
const MOVE_EVENTS_MAX: u64 = 500_000;

/// What shrinking came to.
pub(super) struct Smallest {
    pub(super) plan: Plan,
    /// The seed's own faults, counted as the plan's are. It is never fewer.
    pub(super) faults_before: usize,
    /// Whether no single fault can be taken from the plan.
    pub(super) is_minimal: bool,
}

pub(super) fn shrink(
    subject: Subject<'_>,
    original: &Outcome,
    signature: &Signature,
    runs: u64,
) -> Smallest {
    let seed = original.summary.seed;
    let is_storm = signature.kind() == FailureKind::Storm;
    let events_per_run = if is_storm {
        EVENTS_PER_STORM_RUN
    } else {
        EVENTS_PER_RUN
    };
    let mut shrinker = Shrinker {
        subject,
        seed,
        signature,
        runs,
        events: runs.saturating_mul(events_per_run),
        is_spent: false,
    };
    let all = Plan::of_episodes(original);
    let episodes = shrinker.without_idle(all.clone(), original);
    let episodes_before = episodes.items.len();
    let episodes = shrinker.minimise(episodes);
    let episodes = if is_storm {
        episodes
    } else {
        shrinker.restage(episodes)
    };

    let run = (!is_storm && original.hits.len() <= HITS_MAX)
        .then(|| subject.run(seed, episodes.script(), Detail::Faults))
        .filter(|run| run.hits.len() <= HITS_MAX);
    let is_listable = run.is_some();
    let listed = run.map(|run| episodes.with_hits_listed(&run));
    let Some(listed) = listed.filter(|listed| shrinker.confirms(listed)) else {
        return Smallest {
            plan: episodes,
            faults_before: episodes_before,
            is_minimal: !is_listable && !shrinker.is_spent,
        };
    };
    let mut plan = shrinker.minimise(listed.clone());
    let mut is_minimal = !shrinker.is_spent;
    let single = shrinker.single_cause(&listed, &plan);
    if let Some(single) = single.or_else(|| shrinker.moved_cause(&plan)) {
        (plan, is_minimal) = (single, true);
    }

    // With episodes gone, a rate can hit more messages than it did in the seed's own run.
    let own = all.with_hits_listed(original);
    let mut faults_before = own.effective_in(original).items.len();
    if plan.items.len() > faults_before {
        let own = shrinker.without_idle(own, original);
        faults_before = own.items.len();
        if plan.items.len() > faults_before && shrinker.confirms(&own) {
            (plan, is_minimal) = (shrinker.minimise(own), !shrinker.is_spent);
        }
    }
    Smallest {
        plan,
        faults_before,
        is_minimal,
    }
}

struct Shrinker<'a> {
    subject: Subject<'a>,
    seed: u64,
    signature: &'a Signature,
    runs: u64,
    events: u64,
    is_spent: bool,
}

impl Shrinker<'_> {
    /// The plan without the episodes that had no effect in `run`, if it still fails.
    fn without_idle(&self, plan: Plan, run: &Outcome) -> Plan {
        let effective = plan.effective_in(run);
        if effective != plan && self.confirms(&effective) {
            effective
        } else {
            plan
        }
    }

    /// Removes ever smaller stretches, until a whole pass removes no single item.
    fn minimise(&mut self, mut plan: Plan) -> Plan {
        let mut stretch = plan.items.len();
        while !plan.items.is_empty() && !self.is_spent {
            let length_before = plan.items.len();
            // From the end: taking out a late fault leaves the run before it as it was.
            let mut end = length_before;
            while end > 0 && !self.is_spent {
                let start = end.saturating_sub(stretch);
                let candidate = plan.without(start..end);
                if self.fails(&candidate) {
                    plan = candidate;
                }
                end = start;
            }
            if stretch == 1 && plan.items.len() == length_before {
                break;
            }
            stretch = stretch.min(plan.items.len()).div_ceil(2).max(1);
        }
        plan
    }

    /// Removing an episode shifts all that follows, so a plan gets stuck with episodes that only
    /// set the timing. This tries random lighter plans at other times until none has failed for a while.
    fn restage(&mut self, mut plan: Plan) -> Plan {
        let rng = Rng::keyed(self.seed, "restage", 0, 0);
        // Half of the budget is kept for single messages.
        let (runs_floor, events_floor) = (self.runs / 2, self.events / 2);
        let mut misses = 0;
        while misses < (PATIENCE * plan.weight().pow(2)).min(MISSES_MAX)
            && self.runs > runs_floor
            && self.events > events_floor
        {
            misses += 1;
            if let Some(candidate) = plan.restaged(&rng)
                && self.fails(&candidate)
            {
                (plan, misses) = (self.minimise(candidate), 0);
            }
        }
        plan
    }

    /// Faults can be needed only because they keep a later one in its place, though one would do.
    fn single_cause(&mut self, listed: &Plan, stuck: &Plan) -> Option<Plan> {
        if stuck.items.len() <= 1 {
            return None;
        }
        let hits = (0..listed.items.len())
            .filter(|&position| matches!(listed.items[position], Item::Hit(_)));
        let alone = |plan: &Plan, kept: usize| plan.keeping(|position, _| position == kept);
        let candidates = (0..stuck.items.len())
            .map(|kept| alone(stuck, kept))
            .chain(hits.map(|kept| alone(listed, kept)));
        candidates
            .take(SINGLES_MAX)
            .find(|candidate| self.fails(candidate))
    }

    /// The others may only steer one episode onto a narrow moment, which it can also meet unaided.
    fn moved_cause(&mut self, stuck: &Plan) -> Option<Plan> {
        if stuck.items.len() <= FAULTS_READABLE_MAX {
            return None;
        }
        let events_floor = self.events.saturating_sub(MOVE_EVENTS_MAX);
        let positions = 0..stuck.items.len();
        let moves = (0..MOVES_MAX).flat_map(|turn| positions.clone().map(move |kept| (kept, turn)));
        let candidates = moves.filter_map(|(kept, turn)| stuck.alone_and_moved(kept, turn));
        for candidate in candidates.take(MOVES_MAX as usize) {
            if self.events <= events_floor {
                break;
            }
            if self.fails(&candidate) {
                return Some(candidate);
            }
        }
        None
    }

    fn fails(&mut self, plan: &Plan) -> bool {
        self.is_spent = self.runs == 0 || self.events == 0;
        if self.is_spent {
            return false;
        }
        let outcome = self.subject.run(self.seed, plan.script(), Detail::Digest);
        self.runs -= 1;
        self.events = self.events.saturating_sub(outcome.summary.cost());
        self.is_same_failure(&outcome)
    }

    /// A run outside the budget, so that even an unfinished shrink names single messages.
    fn confirms(&self, plan: &Plan) -> bool {
        self.is_same_failure(&self.subject.run(self.seed, plan.script(), Detail::Digest))
    }

    fn is_same_failure(&self, outcome: &Outcome) -> bool {
        outcome
            .failure()
            .is_some_and(|problem| problem.signature == *self.signature)
    }
}
