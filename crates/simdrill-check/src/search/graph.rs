//! The positions that a search has reached.
//!
//! A position is what matters about a partial order: the first known operation that it lacks
//! (`now`), which open operations it has placed early, the state that it leaves and the unknown
//! operations that it has spent. Its size depends on how many operations overlap, not on how many
//! there are.
//!
//! Invariant: no live node is covered by another. A node covers one that differs only in having
//! spent more unknown operations or being able to bury fewer known ones. Neither spending nor
//! burying is ever required, so whatever continues the second also continues the first. An
//! unread node leaves overwrites to the node before it, so it covers only other unread nodes.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::layout::Layout;
use super::meter::Meter;
use super::states::StateId;
use crate::model::Model;

const NONE: u32 = u32::MAX;
/// A node with its share of the table and the queue, apart from its slots.
const NODE_BYTES: u64 = 72;

/// The known operations that an order holds: all before `now`, and the open ones in `early`.
#[derive(Default)]
pub(super) struct Placed {
    pub(super) now: u32,
    early: Vec<u64>,
}

/// An operation that extends an order.
#[derive(Clone, Copy)]
pub(super) enum Move {
    Known(u32),
    Unknown(u32),
    /// A known operation, placed just before the latest overwrite.
    Bury(u32),
}

/// A set of unknown operations. Nodes share one until they spend another operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Spent(u32);

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub(super) now: u32,
    pub(super) state: StateId,
    pub(super) spent: Spent,
    /// Open operations that start before this were open at the latest overwrite.
    pub(super) buried_before: u32,
    /// When probing, the reply that the probe was placed with.
    pub(super) reply: Option<StateId>,
    /// The node before it, and the move from there. Reads are left out, as they can be found again.
    pub(super) origin: Option<(u32, Move)>,
    /// It was reached by a move that is wasted unless something reads its result, and nothing has.
    pub(super) unread: bool,
    pub(super) covered: bool,
    /// The next live node that differs only in `spent` and `buried_before`.
    pub(super) rival: u32,
}

pub(super) struct Graph {
    nodes: Vec<Node>,
    early: Vec<u64>,
    early_words: usize,
    spent: Vec<u64>,
    spent_words: usize,
    /// The first of each chain of rivals.
    table: HashTable<u32>,
}

impl Placed {
    pub(super) fn nothing<M: Model>(layout: &Layout<'_, M>) -> Self {
        Self {
            now: 0,
            early: vec![0; layout.slots.div_ceil(64)],
        }
    }

    pub(super) fn copy_from(&mut self, other: &Self) {
        self.now = other.now;
        self.early.clone_from(&other.early);
    }

    pub(super) fn contains<M: Model>(&self, layout: &Layout<'_, M>, number: u32) -> bool {
        let operation = &layout.known[number as usize];
        number < self.now || (operation.start <= self.now && bit(&self.early, operation.slot))
    }

    /// Adds an open operation, and moves `now` on to the first that is still missing.
    pub(super) fn insert<M: Model>(&mut self, layout: &Layout<'_, M>, number: u32) {
        flip(&mut self.early, layout.known[number as usize].slot);
        while let Some(first) = layout.known.get(self.now as usize)
            && bit(&self.early, first.slot)
        {
            flip(&mut self.early, first.slot);
            self.now += 1;
        }
    }
}

impl Node {
    /// The empty order, before its state is known.
    pub(super) const ROOT: Self = Self {
        now: 0,
        state: StateId::UNSEEN,
        spent: Spent(0),
        buried_before: 0,
        reply: None,
        origin: None,
        unread: false,
        covered: false,
        rival: NONE,
    };
}

impl Graph {
    pub(super) fn new<M: Model>(layout: &Layout<'_, M>) -> Self {
        let spent_words = layout.unknown.len().div_ceil(64).max(1);
        Self {
            nodes: Vec::new(),
            early: Vec::new(),
            early_words: layout.slots.div_ceil(64),
            spent: vec![0; spent_words],
            spent_words,
            table: HashTable::new(),
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        NODE_BYTES * self.nodes.len() as u64 + 8 * (self.early.len() + self.spent.len()) as u64
    }

    pub(super) fn node(&self, id: u32) -> Node {
        self.nodes[id as usize]
    }

    pub(super) fn load(&self, id: u32, placed: &mut Placed) {
        placed.now = self.nodes[id as usize].now;
        placed.early.clear();
        placed.early.extend(row(&self.early, self.early_words, id));
    }

    pub(super) fn has_spent(&self, spent: Spent, unknown: usize) -> bool {
        bit(row(&self.spent, self.spent_words, spent.0), unknown as u32)
    }

    /// Adds `node`, having also spent `spending`, unless another node covers it.
    pub(super) fn insert(
        &mut self,
        mut node: Node,
        placed: &Placed,
        spending: Option<u32>,
        meter: &mut Meter,
    ) -> Option<u32> {
        let Self {
            nodes,
            early,
            early_words,
            spent,
            spent_words,
            table,
        } = self;
        let spent_before = spent.len();
        if let Some(unknown) = spending {
            let from = node.spent.0 as usize * *spent_words;
            spent.extend_from_within(from..from + *spent_words);
            flip(&mut spent[spent_before..], unknown);
            node.spent = Spent((spent_before / *spent_words) as u32);
        }
        let is_subset = |small: Spent, large: Spent| {
            let [small, large] = [small, large].map(|set| row(spent, *spent_words, set.0));
            std::ptr::eq(small, large) || small.iter().zip(large).all(|(a, b)| a & !b == 0)
        };

        let covers = |first: Node, second: Node| {
            (!first.unread || second.unread)
                && first.buried_before >= second.buried_before
                && is_subset(first.spent, second.spent)
        };

        node.rival = NONE;
        let id = nodes.len() as u32;
        let place = |id: u32, nodes: &[Node]| {
            let node = &nodes[id as usize];
            (
                node.now,
                node.state,
                node.reply,
                row(early, *early_words, id),
            )
        };
        let wanted = (node.now, node.state, node.reply, placed.early.as_slice());
        let hash = FxBuildHasher.hash_one(wanted);
        if let Some(first) = table.find_mut(hash, |&other| place(other, nodes) == wanted) {
            // Rivals do not cover each other, so if one covers the new node, the new node covers
            // none, and the chain is still whole at the early return.
            let (mut previous, mut current) = (NONE, *first);
            while current != NONE {
                meter.spend(1 + *spent_words / 4);
                let other = nodes[current as usize];
                if covers(other, node) {
                    spent.truncate(spent_before);
                    return None;
                }
                if !covers(node, other) {
                    previous = current;
                } else if previous == NONE {
                    nodes[current as usize].covered = true;
                    *first = other.rival;
                } else {
                    nodes[current as usize].covered = true;
                    nodes[previous as usize].rival = other.rival;
                }
                current = other.rival;
            }
            node.rival = std::mem::replace(first, id);
        } else {
            table.insert_unique(hash, id, |&other| {
                FxBuildHasher.hash_one(place(other, nodes))
            });
        }
        nodes.push(node);
        early.extend(&placed.early);
        Some(id)
    }
}

fn row(words: &[u64], width: usize, index: u32) -> &[u64] {
    &words[index as usize * width..][..width]
}

fn bit(words: &[u64], index: u32) -> bool {
    words[index as usize / 64] >> (index % 64) & 1 == 1
}

fn flip(words: &mut [u64], index: u32) {
    words[index as usize / 64] ^= 1 << (index % 64);
}
