//! The log: a snapshot, and the entries after it. Indices count from 1.
//!
//! The log remembers which part of it has changed since it was last saved.

use std::borrow::Cow;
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
    /// Shared with the messages that carry it.
    snapshot: Rc<Snapshot>,
    entries: Vec<Entry>,
    unsaved_from: Option<Index>,
    is_snapshot_unsaved: bool,
}

/// Replaces the log from index `first` on. With a snapshot, it replaces the whole log.
#[derive(Serialize, Deserialize)]
pub(crate) struct LogChange<'a> {
    pub(crate) snapshot: Option<Cow<'a, Snapshot>>,
    first: Index,
    entries: Cow<'a, [Entry]>,
}

impl Log {
    pub(crate) fn snapshot(&self) -> &Rc<Snapshot> {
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
    pub(crate) fn install(&mut self, snapshot: Rc<Snapshot>) {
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

    pub(crate) fn has_change(&self) -> bool {
        self.is_snapshot_unsaved || self.unsaved_from.is_some()
    }

    /// What has changed since the last call.
    #[inline]
    pub(crate) fn take_change(&mut self) -> Option<LogChange<'_>> {
        let unsaved_from = self.unsaved_from.take();
        let (snapshot, first) = if std::mem::take(&mut self.is_snapshot_unsaved) {
            (Some(Cow::Borrowed(&*self.snapshot)), self.base() + 1)
        } else {
            (None, unsaved_from?)
        };
        Some(LogChange {
            snapshot,
            first,
            entries: self.after(first - 1).into(),
        })
    }

    /// Makes a saved change again, in recovery.
    pub(crate) fn redo(&mut self, change: LogChange<'_>) {
        if let Some(snapshot) = change.snapshot {
            self.snapshot = snapshot.into_owned().into();
        }
        let kept = change.first - self.base() - 1;
        self.entries.truncate(kept as usize);
        self.entries.extend(change.entries.into_owned());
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

/// Encodes a shared value as the value itself.
pub(super) mod shared {
    use std::rc::Rc;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(crate) fn serialize<T: Serialize, S: Serializer>(
        value: &Rc<T>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        T::serialize(value, to)
    }

    pub(crate) fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Rc<T>, D::Error> {
        T::deserialize(from).map(Rc::new)
    }
}
