//! The model's states, each stored once and named by a number.

use std::hash::{Hash, Hasher};

use hashbrown::HashTable;
use rustc_hash::FxHasher;

/// What an entry costs beyond the bytes that its state hashes.
const ENTRY_BYTES: u64 = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct StateId(u32);

impl StateId {
    /// Stands for every state that will be overwritten before anything observes it.
    pub(super) const UNSEEN: Self = Self(u32::MAX);
}

pub(super) struct States<S> {
    /// Each with its hash and its size in bytes.
    states: Vec<(S, u64, usize)>,
    table: HashTable<u32>,
    pub(super) bytes: u64,
}

impl<S: Eq + Hash> States<S> {
    pub(super) fn new() -> Self {
        Self {
            states: Vec::new(),
            table: HashTable::new(),
            bytes: 0,
        }
    }

    /// The state, unless it is [`StateId::UNSEEN`].
    pub(super) fn get(&self, id: StateId) -> Option<&S> {
        self.states.get(id.0 as usize).map(|(state, ..)| state)
    }

    pub(super) fn bytes_of(&self, id: StateId) -> usize {
        self.states.get(id.0 as usize).map_or(0, |entry| entry.2)
    }

    pub(super) fn into_values(self) -> impl Iterator<Item = (StateId, S)> {
        (0..)
            .map(StateId)
            .zip(self.states.into_iter().map(|(state, ..)| state))
    }

    /// The state's number, and its size in bytes.
    pub(super) fn intern(&mut self, state: S) -> (StateId, usize) {
        let mut hasher = Weighing::default();
        state.hash(&mut hasher);
        let hash = hasher.finish();
        if let Some(&id) = self
            .table
            .find(hash, |&id| self.states[id as usize].0 == state)
        {
            return (StateId(id), hasher.bytes);
        }
        let id = self.states.len() as u32;
        self.states.push((state, hash, hasher.bytes));
        self.table
            .insert_unique(hash, id, |&id| self.states[id as usize].1);
        self.bytes += ENTRY_BYTES + hasher.bytes as u64;
        (StateId(id), hasher.bytes)
    }
}

/// Measures a state while hashing it, so that a model need not say how large its states are.
#[derive(Default)]
struct Weighing {
    hasher: FxHasher,
    bytes: usize,
}

impl Hasher for Weighing {
    fn write(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len();
        self.hasher.write(bytes);
    }

    // Lengths and enum tags weigh the same on every platform.
    fn write_usize(&mut self, value: usize) {
        self.write_u64(value as u64);
    }

    fn finish(&self) -> u64 {
        self.hasher.finish()
    }
}
