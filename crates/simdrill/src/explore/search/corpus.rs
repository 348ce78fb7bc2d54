//! The cases that a search keeps, and the behaviours for which it keeps them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::fault::chaos::Arena;
use crate::fault::spec::Spec;
use crate::kernel::hash::{Lookup, below, mix};
use crate::kernel::random::Rng;
use crate::trace::novelty::{Behaviour, Seen, Shown};

/// Values of the user's own can make every run new. Past either limit, none counts as new.
const CASES_MAX: usize = 10_000;
const BEHAVIOURS_MAX: usize = 100_000;

/// A seed, and the faults that take the place of its chaos. A search's folder stores it.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::explore) struct Case {
    pub(in crate::explore) seed: u64,
    pub(in crate::explore) arena: Arena,
    pub(in crate::explore) plan: Vec<Spec>,
}

/// A case, with the signs that its run showed.
pub(super) struct Parent {
    pub(super) case: Arc<Case>,
    pub(super) signs: Vec<Arc<Seen>>,
}

/// Where some run showed a behaviour.
#[derive(Clone)]
pub(super) struct Spot {
    pub(super) parent: Arc<Parent>,
    pub(super) behaviour: Behaviour,
}

struct Known {
    /// Any of the runs that showed it is as likely as another, so that no seed comes to rule.
    spot: Spot,
    runs: u64,
    /// The cases that were made from it.
    picks: u64,
}

#[derive(Default)]
pub(super) struct Corpus {
    /// The first case to show each behaviour.
    pub(super) cases: Vec<Arc<Case>>,
    known: Vec<Known>,
    places: Lookup<u64, usize>,
    signs: Lookup<u64, Arc<Seen>>,
}

impl Corpus {
    pub(super) fn behaviours(&self) -> usize {
        self.known.len()
    }

    pub(super) fn is_full(&self) -> bool {
        self.cases.len() >= CASES_MAX || self.known.len() >= BEHAVIOURS_MAX
    }

    /// Keeps the case, and says so, if it showed something new.
    pub(super) fn add(&mut self, case: &Arc<Case>, shown: &Shown) -> bool {
        let (before, is_full) = (self.known.len(), self.is_full());
        let shared = |seen: &Seen| match is_full {
            true => Arc::new(seen.clone()),
            false => (self
                .signs
                .entry(seen.hash)
                .or_insert_with(|| Arc::new(seen.clone())))
            .clone(),
        };
        let parent = Arc::new(Parent {
            case: case.clone(),
            signs: shown.signs.iter().map(shared).collect(),
        });
        for &behaviour in &shown.behaviours {
            let spot = || Spot {
                parent: parent.clone(),
                behaviour,
            };
            if let Some(&place) = self.places.get(&behaviour.key) {
                let known = &mut self.known[place];
                known.runs += 1;
                if below(mix(behaviour.key, known.runs), known.runs) == 0 {
                    known.spot = spot();
                }
            } else if !is_full {
                self.places.entry(behaviour.key).or_insert(self.known.len());
                self.known.push(Known {
                    spot: spot(),
                    runs: 1,
                    picks: 0,
                });
            }
        }
        let is_new = self.known.len() > before;
        self.cases.extend(is_new.then(|| case.clone()));
        is_new
    }

    /// Of so many behaviours, the one that has been shown and picked least. There must be some.
    pub(super) fn pick(&mut self, rng: &Rng, rivals: u64) -> Spot {
        let rivals = (0..rivals).map(|_| rng.below(self.known.len() as u64) as usize);
        let place = rivals.min_by_key(|&place| self.known[place].runs + self.known[place].picks);
        let known = &mut self.known[place.expect("there is a rival")];
        known.picks += 1;
        known.spot.clone()
    }
}
