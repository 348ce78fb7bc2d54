//! Seeded rare branches in users' code.

use std::collections::{BTreeMap, BTreeSet};

use crate::fault::script::Hit;
use crate::kernel::hash::{below, mix, of_name};
use crate::kernel::random::Rate;

/// Each seed gives each label one of these rates, so some seeds leave it off.
const RATES: [Rate; 4] = [
    Rate::percent(0),
    Rate::percent(0),
    Rate::percent(5),
    Rate::percent(25),
];

pub(super) struct Buggify {
    key: u64,
    /// By the hashes of node and label.
    visits: BTreeMap<(u64, u64), u64>,
    listed: Option<BTreeSet<(u64, u64, u64)>>,
}

impl Buggify {
    pub(super) fn new(key: u64, hits: Option<&[Hit]>) -> Self {
        let visit = |hit: &Hit| match hit {
            Hit::Buggify {
                node,
                label,
                number,
            } => Some((of_name(node), of_name(label), *number)),
            Hit::Message { .. } => None,
        };
        Self {
            key,
            visits: BTreeMap::new(),
            listed: hits.map(|hits| hits.iter().filter_map(visit).collect()),
        }
    }

    /// Counts a visit, and gives its number if it takes the branch.
    pub(super) fn visit(&mut self, node: u64, label: u64) -> Option<u64> {
        let visits = self.visits.entry((node, label)).or_default();
        *visits += 1;
        let (number, key) = (*visits, mix(self.key, label));
        let is_taken = match &self.listed {
            Some(listed) => listed.contains(&(node, label, number)),
            None => {
                RATES[below(key, RATES.len() as u64) as usize].hits(mix(mix(key, node), number))
            }
        };
        is_taken.then_some(number)
    }
}
