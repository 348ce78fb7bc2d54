//! How long one operation takes, and what the faults on its disk do to it.

use super::change::Destination;
use crate::fault::spec::Harm;
use crate::kernel::hash::{below, mix};
use crate::kernel::time::Span;

const OPERATION_TIME: Span = Span {
    min: 10_000,
    max: 100_000,
};
const SYNC_TIME: Span = Span {
    min: 500_000,
    max: 5_000_000,
};

/// A kind of operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskAccess {
    /// It writes bytes.
    Write,
    /// It makes changes durable.
    Sync,
    /// It reads, or changes a name or a length.
    Other,
}

/// What the disk and its faults do to one operation. Whether there is room is asked separately.
#[derive(Clone, Copy, Debug)]
pub struct DiskTrouble {
    /// How many nanoseconds it takes.
    pub time: u64,
    /// A random word, if it fails.
    pub failure: Option<u64>,
    /// Where its bytes go.
    pub destination: Destination,
    /// A random word of its own.
    pub word: u64,
    access: DiskAccess,
}

impl DiskTrouble {
    pub(super) fn new(access: DiskAccess, word: u64) -> Self {
        let is_sync = access == DiskAccess::Sync;
        Self {
            time: if is_sync { SYNC_TIME } else { OPERATION_TIME }.draw(word),
            failure: None,
            destination: Destination::Home,
            word,
            access,
        }
    }

    /// How many of `count` bytes a write gets through before it fails, or all.
    pub fn bytes_written(&self, count: u64) -> u64 {
        self.failure.map_or(count, |word| below(word, count + 1))
    }

    /// Meets a fault whose draws come from `key`, and says whether it applies.
    pub(crate) fn suffer(&mut self, harm: Harm, key: u64) -> bool {
        let word = mix(key, self.word);
        let is_write = self.access == DiskAccess::Write;
        match harm {
            Harm::SlowDisk(by) => self.time = self.time.saturating_add(by.draw(word)),
            Harm::DiskErrors(rate) => {
                self.failure = self.failure.or(rate.hits(word).then(|| mix(word, 1)));
            }
            Harm::LostWrites(rate) if is_write => {
                if rate.hits(word) {
                    self.destination = Destination::Nowhere;
                }
            }
            Harm::MisdirectedWrites(rate) if is_write => {
                if rate.hits(word) {
                    self.destination = Destination::Elsewhere(mix(word, 1));
                }
            }
            _ => return false,
        }
        true
    }
}
