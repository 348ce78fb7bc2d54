//! The server's state, with no I/O.
//!
//! Invariant: the duplicate table has one entry for each client, however many writes it has made.
//! That is enough because a client starts a write only once its last one is answered.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::messages::{Append, Put, WriteId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Store {
    values: BTreeMap<SmolStr, String>,
    last_sequences: BTreeMap<u32, u64>,
}

/// One record of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Change {
    Put(Put),
    Append(Append),
    Snapshot(Store),
}

impl Store {
    pub(super) fn get(&self, key: &str) -> String {
        self.values.get(key).cloned().unwrap_or_default()
    }

    pub(super) fn has_applied(&self, id: WriteId) -> bool {
        self.last_sequences
            .get(&id.client)
            .is_some_and(|&last| id.sequence <= last)
    }

    pub(super) fn apply(&mut self, change: Change) {
        let id = match change {
            Change::Put(Put(id, key, value)) => {
                value
                    .as_str()
                    .clone_into(self.values.entry(key).or_default());
                id
            }
            Change::Append(Append(id, key, value)) => {
                self.values.entry(key).or_default().push_str(&value);
                id
            }
            Change::Snapshot(store) => return *self = store,
        };
        self.last_sequences.insert(id.client, id.sequence);
    }

    pub(super) fn lines(&self) -> String {
        let values = (self.values.iter()).map(|(key, value)| format!("{key} = {value:?}\n"));
        let last = (self.last_sequences.iter())
            .map(|(client, sequence)| format!("last write of client-{client}: {sequence}\n"));
        values.chain(last).collect()
    }

    pub(super) fn forget_clients(&mut self) {
        self.last_sequences.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_entry_for_a_client_recognises_all_of_its_earlier_writes() {
        let mut store = Store::default();
        let id = |client, sequence| WriteId { client, sequence };
        for sequence in 1..=1_000 {
            store.apply(Change::Put(Put(id(7, sequence), "k".into(), "v".into())));
        }
        assert_eq!(store.last_sequences.len(), 1);
        assert!(store.has_applied(id(7, 1)) && store.has_applied(id(7, 1_000)));
        assert!(!store.has_applied(id(7, 1_001)) && !store.has_applied(id(8, 1)));
    }
}
