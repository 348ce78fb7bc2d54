//! Event counters and timers.

use std::cell::Cell;

use libc::{EPOLLIN, EPOLLOUT};
use nix::errno::Errno;

use super::readiness::{Readiness, when};

/// What `eventfd` makes.
pub(crate) struct EventCounter {
    count: Cell<u64>,
    writes: Cell<u64>,
    is_semaphore: bool,
}

/// Behind a timer descriptor, an alarm or a POSIX timer. Times are monotonic nanoseconds.
#[derive(Default)]
pub(crate) struct Timer {
    pub(crate) due: Cell<Option<u64>>,
    pub(crate) interval: Cell<u64>,
    /// Whether its absolute times are wall times.
    pub(crate) is_wall: bool,
    /// Expiries that nobody has read.
    pub(crate) unread: Cell<u64>,
    firings: Cell<u64>,
}

impl EventCounter {
    pub(crate) fn new(count: u64, is_semaphore: bool) -> Self {
        Self {
            count: Cell::new(count),
            writes: Cell::new(0),
            is_semaphore,
        }
    }

    pub(crate) fn read(&self) -> Result<u64, Errno> {
        let taken = match self.count.get() {
            0 => return Err(Errno::EAGAIN),
            _ if self.is_semaphore => 1,
            all => all,
        };
        self.count.update(|count| count - taken);
        Ok(taken)
    }

    pub(crate) fn write(&self, added: u64) -> Result<(), Errno> {
        if added == u64::MAX {
            return Err(Errno::EINVAL);
        }
        let sum = self
            .count
            .get()
            .checked_add(added)
            .filter(|&sum| sum < u64::MAX);
        self.count.set(sum.ok_or(Errno::EAGAIN)?);
        self.writes.update(|writes| writes + 1);
        Ok(())
    }

    pub(crate) fn readiness(&self) -> Readiness {
        let count = self.count.get();
        Readiness {
            events: when(count > 0, EPOLLIN) | when(count < u64::MAX - 1, EPOLLOUT),
            edge: self.writes.get(),
        }
    }
}

impl Timer {
    pub(crate) fn new(is_wall: bool) -> Self {
        Self {
            is_wall,
            ..Self::default()
        }
    }

    /// Further expiries change nothing for a waiter until the last have been read.
    pub(crate) fn next_news(&self) -> Option<u64> {
        self.due.get().filter(|_| self.unread.get() == 0)
    }

    /// Whether it has expired by `now`.
    pub(crate) fn fire(&self, now: u64) -> bool {
        let Some(due) = self.due.get().filter(|&due| due <= now) else {
            return false;
        };
        let interval = self.interval.get();
        let expiries = 1 + (now - due).checked_div(interval).unwrap_or(0);
        self.due
            .set((interval > 0).then(|| due.saturating_add(expiries.saturating_mul(interval))));
        self.unread.update(|unread| unread + expiries);
        self.firings.update(|firings| firings + 1);
        true
    }

    pub(crate) fn readiness(&self) -> Readiness {
        Readiness {
            events: when(self.unread.get() > 0, EPOLLIN),
            edge: self.firings.get(),
        }
    }
}
