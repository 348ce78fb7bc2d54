//! Advisory locks on a file: those of `flock`, and the ranges of `fcntl`.

use std::cell::RefCell;
use std::ops::Range;

use nix::errno::Errno;

#[derive(Default)]
pub struct Locks(RefCell<Vec<Lock>>);

#[derive(Clone)]
pub struct Lock {
    pub owner: Owner,
    pub range: Range<u64>,
    pub is_exclusive: bool,
}

/// An open file is known by its number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Process(i32),
    OpenFile(u64),
    /// Of `flock`, whose locks never meet the other two kinds.
    WholeFile(u64),
}

impl Locks {
    pub fn obstacle(&self, wanted: &Lock) -> Option<Lock> {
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

    /// Begins a `flock` by the open file of this number, and gives the lock that it must then take.
    pub fn begin_whole(&self, number: u64, operation: i32) -> Result<Option<Lock>, Errno> {
        let (owner, range) = (Owner::WholeFile(number), 0..u64::MAX);
        let kind = operation & !libc::LOCK_NB;
        if ![libc::LOCK_SH, libc::LOCK_EX, libc::LOCK_UN].contains(&kind) {
            return Err(Errno::EINVAL);
        }
        // As on Linux, a change of kind gives up the old lock first.
        self.release(owner, range.clone());
        Ok((kind != libc::LOCK_UN).then_some(Lock {
            owner,
            range,
            is_exclusive: kind == libc::LOCK_EX,
        }))
    }

    /// Replaces what its owner held of the range.
    pub fn take(&self, lock: Lock) {
        self.release(lock.owner, lock.range.clone());
        self.0.borrow_mut().push(lock);
    }

    pub fn release(&self, owner: Owner, range: Range<u64>) {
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
