//! The log: a snapshot, and the entries after it. Indices count from 1.
//!
//! The log remembers which part of it has changed since it was last saved.

use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::raft::ids::{Index, Term};
use crate::raft::store::{Command, Store};

/// Names an entry. The order is the paper's "more up-to-date": by term, then by index.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) term: Term,
    pub(crate) index: Index,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) term: Term,
    /// Shared, since an entry is copied for each follower and for the disk.
    #[serde(with = "shared")]
    pub(crate) command: Rc<Command>,
}

/// The store as it was after the entry at `last`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub(crate) last: Position,
    pub(crate) store: Store,
}

#[derive(Default)]
pub(crate) struct Log {
    snapshot: Snapshot,
    entries: Vec<Entry>,
    unsaved_from: Option<Index>,
    is_snapshot_unsaved: bool,
}

/// Replaces the log from index `first` on. With a snapshot, it replaces the whole log.
#[derive(Serialize, Deserialize)]
pub(crate) struct LogChange {
    pub(crate) snapshot: Option<Snapshot>,
    first: Index,
    entries: Vec<Entry>,
}

impl Log {
    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// The last index that the snapshot covers.
    pub(crate) fn base(&self) -> Index {
        self.snapshot.last.index
    }

    pub(crate) fn last(&self) -> Position {
        self.entries
            .last()
            .map_or(self.snapshot.last, |entry| Position {
                term: entry.term,
                index: self.base() + self.entries.len() as Index,
            })
    }

    pub(crate) fn get(&self, index: Index) -> Option<&Entry> {
        self.entries
            .get(index.checked_sub(self.base() + 1)? as usize)
    }

    /// None past the end, and inside the snapshot.
    pub(crate) fn term_at(&self, index: Index) -> Option<Term> {
        if index == self.base() {
            return Some(self.snapshot.last.term);
        }
        self.get(index).map(|entry| entry.term)
    }

    /// What is inside the snapshot is committed, so it agrees with any current leader.
    pub(crate) fn holds(&self, position: Position) -> bool {
        position.index < self.base() || self.term_at(position.index) == Some(position.term)
    }

    /// The entries after `index`, which is not inside the snapshot.
    pub(crate) fn after(&self, index: Index) -> &[Entry] {
        &self.entries[(index - self.base()) as usize..]
    }

    pub(crate) fn push(&mut self, entry: Entry) {
        self.entries.push(entry);
        self.unsaved_from.get_or_insert(self.last().index);
    }

    /// Removes the entry at `index` and all after it.
    pub(crate) fn truncate(&mut self, index: Index) {
        if self.get(index).is_some() {
            self.entries.truncate((index - self.base() - 1) as usize);
            self.unsaved_from = Some(self.unsaved_from.map_or(index, |from| from.min(index)));
        }
    }

    /// Takes a newer snapshot. Entries after it stay only if they follow on from it.
    pub(crate) fn install(&mut self, snapshot: Snapshot) {
        assert!(snapshot.last.index > self.base(), "snapshots only advance");
        if self.holds(snapshot.last) {
            let covered = snapshot.last.index - self.base();
            self.entries.drain(..covered as usize);
        } else {
            self.entries.clear();
        }
        self.snapshot = snapshot;
        self.is_snapshot_unsaved = true;
    }

    /// What has changed since the last call.
    pub(crate) fn take_change(&mut self) -> Option<LogChange> {
        let unsaved_from = self.unsaved_from.take();
        let (snapshot, first) = if std::mem::take(&mut self.is_snapshot_unsaved) {
            (Some(self.snapshot.clone()), self.base() + 1)
        } else {
            (None, unsaved_from?)
        };
        Some(LogChange {
            snapshot,
            first,
            entries: self.after(first - 1).to_vec(),
        })
    }

    /// Makes a saved change again, in recovery.
    pub(crate) fn redo(&mut self, change: LogChange) {
        if let Some(snapshot) = change.snapshot {
            self.snapshot = snapshot;
        }
        let kept = change.first - self.base() - 1;
        self.entries.truncate(kept as usize);
        self.entries.extend(change.entries);
    }
}

/// `7@2` is index 7 in term 2. Timelines show many of these, so they are short.
impl fmt::Debug for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.index, self.term)
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} @{}", self.command, self.term)
    }
}

/// Encodes a shared command as the command itself.
mod shared {
    use std::rc::Rc;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::raft::store::Command;

    pub(super) fn serialize<S: Serializer>(command: &Command, to: S) -> Result<S::Ok, S::Error> {
        command.serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Rc<Command>, D::Error> {
        Command::deserialize(from).map(Rc::new)
    }
}
