//! The faults that shrinking may remove from a run, as one list.
//!
//! Replay files store these types: add variants only at the end, and never add or move a field.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::trial::Outcome;
use crate::fault::script::{Applied, Hit, Origin, Script};
use crate::fault::spec::{Action, Harm, Kind, Moment, Spec};
use crate::kernel::hash::{below, mix};
use crate::kernel::random::Rng;
use crate::kernel::time::MILLISECOND;

/// A rate counts for more than other episodes, since it will become a list of messages.
const RATE_WEIGHT: u64 = 3;
/// It counts one more for each doubling of its length, from this fraction of the chaos up.
const RATE_LENGTH_DIVISOR: u64 = 32;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) items: Vec<Item>,
    /// Shrinkable written faults that have been removed.
    skipped: BTreeSet<u64>,
    /// Whether the rates have given way to the hits among `items`.
    lists_hits: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Item {
    Chaos(Spec),
    /// By its id, since the test injects it again, with any filter on content.
    Written(u64),
    Hit(Hit),
}

impl Plan {
    /// The plan that gives this run again: its episodes, with the rates still drawing.
    pub(super) fn of_episodes(run: &Outcome) -> Self {
        Self {
            items: run.applied.iter().filter_map(Item::of).collect(),
            skipped: BTreeSet::new(),
            lists_hits: false,
        }
    }

    /// This plan with each rate turned into the messages that it hit in `run`.
    pub(super) fn with_hits_listed(&self, run: &Outcome) -> Self {
        let episodes = run
            .applied
            .iter()
            .filter(|applied| !applied.spec.is_rate())
            .filter_map(Item::of);
        let items = episodes
            .chain(run.hits.iter().cloned().map(Item::Hit))
            .collect();
        Self {
            items,
            skipped: self.skipped.clone(),
            lists_hits: true,
        }
    }

    pub(super) fn without(&self, range: Range<usize>) -> Self {
        self.keeping(|position, _| !range.contains(&position))
    }

    pub(super) fn keeping(&self, wanted: impl Fn(usize, &Item) -> bool) -> Self {
        let mut plan = Self {
            items: Vec::new(),
            skipped: self.skipped.clone(),
            lists_hits: self.lists_hits,
        };
        for (position, item) in self.items.iter().enumerate() {
            if wanted(position, item) {
                plan.items.push(item.clone());
            } else if let Item::Written(id) = item {
                plan.skipped.insert(*id);
            }
        }
        plan
    }

    /// This plan without the episodes that had no effect in `run`.
    pub(super) fn effective_in(&self, run: &Outcome) -> Self {
        self.keeping(|_, item| {
            item.applied_in(run)
                .is_none_or(|applied| applied.took_effect)
        })
    }

    /// The same items in another order, given as their positions.
    pub(super) fn reordered(&self, order: &[usize]) -> Self {
        let mut plan = self.clone();
        plan.items = order.iter().map(|&at| self.items[at].clone()).collect();
        plan
    }

    /// How much of the plan comes from chaos.
    pub(super) fn weight(&self) -> u64 {
        let weight = |item: &Item| match item {
            Item::Chaos(spec) if spec.is_rate() => RATE_WEIGHT + doublings(spec),
            Item::Chaos(_) => 1,
            Item::Written(_) | Item::Hit(_) => 0,
        };
        self.items.iter().map(weight).sum()
    }

    /// Some of the chaos episodes, moved together to another time. None unless that is lighter.
    ///
    /// Each is still one that the profile could have drawn, and still ends with the chaos.
    pub(super) fn restaged(&self, rng: &Rng) -> Option<Self> {
        let count = self.items.len() as u64;
        // The last episodes are the likeliest cause, so whole runs are dropped only from the front.
        let dropped = match rng.below(3) {
            0 => 0..1 + rng.below(count),
            _ => {
                let start = rng.below(count);
                start..start + 1
            }
        };
        let mut plan = Self {
            items: Vec::new(),
            ..self.clone()
        };
        for (position, item) in (0..).zip(&self.items) {
            let Item::Chaos(spec) = item else {
                plan.items.push(item.clone());
                continue;
            };
            if !dropped.contains(&position) {
                plan.items.push(item.clone());
            } else if spec.is_rate() {
                let lighter = match rng.below(3) {
                    0 => None,
                    1 => without_rate(spec),
                    _ => halved(spec, rng),
                };
                plan.items.extend(lighter.map(Item::Chaos));
            }
        }
        let mut specs: Vec<&mut Spec> = (plan.items.iter_mut())
            .filter_map(|item| match item {
                Item::Chaos(spec) => Some(spec),
                _ => None,
            })
            .collect();
        let first = specs.iter().filter_map(|spec| spec.at).min()?;
        let last = specs.iter().filter_map(|spec| spec.at).max()?;
        let room_ms = specs[0].ends_by?.saturating_sub(last - first) / MILLISECOND;
        let start = rng.below(room_ms.max(1)) * MILLISECOND;
        for spec in &mut specs {
            spec.at = spec.at.map(|at| at - first + start);
        }
        (plan.weight() < self.weight()).then_some(plan)
    }

    /// Only the item at `kept`, at another moment that chaos could have drawn, if it is from chaos.
    pub(super) fn alone_and_moved(&self, kept: usize, turn: u64) -> Option<Self> {
        let Item::Chaos(spec) = &self.items[kept] else {
            return None;
        };
        let mut spec = spec.clone();
        let window_ms = spec.ends_by? / MILLISECOND;
        spec.at = Some(below(mix(turn, kept as u64), window_ms.max(1)) * MILLISECOND);
        if let Kind::Node(_, Harm::Crash | Harm::Pause | Harm::Isolate) = spec.kind {
            spec.after =
                [None, Some(Moment::Send), Some(Moment::Sync)][turn as usize % 3].map(Into::into);
        }
        let mut plan = self.keeping(|_, _| false);
        plan.items.push(Item::Chaos(spec));
        Some(plan)
    }

    pub(super) fn script(&self) -> Script {
        let (mut chaos, mut hits) = (Vec::new(), Vec::new());
        for item in &self.items {
            match item {
                Item::Chaos(spec) => chaos.push(spec.clone()),
                Item::Hit(hit) => hits.push(hit.clone()),
                Item::Written(_) => {}
            }
        }
        Script {
            chaos: Some(chaos),
            skipped: self.skipped.clone(),
            hits: self.lists_hits.then_some(hits),
        }
    }
}

impl Item {
    fn of(applied: &Applied) -> Option<Self> {
        match applied.origin {
            Origin::Chaos => Some(Item::Chaos(applied.spec.clone())),
            Origin::Shrinkable => Some(Item::Written(applied.id)),
            Origin::Written | Origin::Generated | Origin::ByHand => None,
        }
    }

    pub(super) fn applied_in<'a>(&self, run: &'a Outcome) -> Option<&'a Applied> {
        let mut all = run.applied.iter();
        match self {
            Item::Chaos(spec) => {
                all.find(|applied| applied.origin == Origin::Chaos && applied.spec == *spec)
            }
            Item::Written(id) => all.find(|applied| applied.id == *id),
            Item::Hit(_) => None,
        }
    }
}

fn doublings(spec: &Spec) -> u64 {
    let unit = (spec.ends_by.unwrap_or(u64::MAX) / RATE_LENGTH_DIVISOR).max(1);
    (spec.length.unwrap_or(0) / unit).max(1).ilog2().into()
}

/// The first or the second half of an episode.
fn halved(spec: &Spec, rng: &Rng) -> Option<Spec> {
    let half = (spec.length? / MILLISECOND / 2).max(1) * MILLISECOND;
    Some(Spec {
        at: Some(spec.at?.saturating_add(rng.below(2) * half)),
        length: Some(half),
        ..spec.clone()
    })
}

/// One fault on every message that may do what this rate did to some.
fn without_rate(spec: &Spec) -> Option<Spec> {
    let Kind::Messages(action, selector) = &spec.kind else {
        return None;
    };
    let action = match *action {
        Action::Reorder(_, by) | Action::Duplicate(_, by) => Action::Delay(by),
        Action::Lose(_) => Action::Hold,
        Action::Delay(_) | Action::Hold | Action::Throttle(_) => return None,
    };
    Some(Spec {
        kind: Kind::Messages(action, selector.clone()),
        ..spec.clone()
    })
}
