//! Advisory locks on a file: those of `flock`, and the ranges of `fcntl`.

use std::cell::RefCell;
use std::ops::Range;

#[derive(Default)]
pub(crate) struct Locks(RefCell<Vec<Lock>>);

#[derive(Clone)]
pub(crate) struct Lock {
    pub(crate) owner: Owner,
    pub(crate) range: Range<u64>,
    pub(crate) is_exclusive: bool,
}

/// An open file is known by its number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Process(i32),
    OpenFile(u64),
    /// Of `flock`, whose locks never meet the other two kinds.
    WholeFile(u64),
}

impl Locks {
    pub(crate) fn obstacle(&self, wanted: &Lock) -> Option<Lock> {
        let is_whole = |lock: &Lock| matches!(lock.owner, Owner::WholeFile(_));
        let conflicts = |held: &&Lock| {
            held.owner != wanted.owner
                && is_whole(held) == is_whole(wanted)
                && (held.is_exclusive || wanted.is_exclusive)
                && held.range.start < wanted.range.end
                && wanted.range.start < held.range.end
        };
        self.0.borrow().iter().find(conflicts).cloned()
    }

    /// Replaces what its owner held of the range.
    pub(crate) fn take(&self, lock: Lock) {
        self.release(lock.owner, lock.range.clone());
        self.0.borrow_mut().push(lock);
    }

    pub(crate) fn release(&self, owner: Owner, range: Range<u64>) {
        for held in self.0.take() {
            let Range { start, end } = held.range;
            let left = if held.owner == owner {
                [start..end.min(range.start), start.max(range.end)..end]
            } else {
                [start..end, 0..0]
            };
            let left = left.into_iter().filter(|range| !range.is_empty());
            self.0
                .borrow_mut()
                .extend(left.map(|range| Lock { range, ..held }));
        }
    }
}
