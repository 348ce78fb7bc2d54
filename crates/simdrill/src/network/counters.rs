//! Counts of messages and bytes.

use serde::{Deserialize, Serialize};

use crate::trace::event::DropReason;

/// What the network has done so far. Requests, replies and one-way messages all count.
///
/// At every moment, `sent + duplicated == delivered + dropped + in_flight`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counters(pub(crate) Tally);

/// What one direction of one link has carried so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkCounters {
    pub(super) sent: u64,
    pub(super) delivered: u64,
    pub(super) bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(super) sent: u64,
    pub(super) delivered: u64,
    pub(super) duplicated: u64,
    pub(super) reordered: u64,
    pub(super) bytes: u64,
    pub(super) in_flight: u64,
    /// By [`DropReason`].
    pub(super) dropped: [u64; 4],
}

impl Counters {
    /// Messages that nodes sent.
    pub fn sent(&self) -> u64 {
        self.0.sent
    }

    /// Messages that reached their node, including copies and replies that came too late.
    pub fn delivered(&self) -> u64 {
        self.0.delivered
    }

    /// Extra copies that the network made.
    pub fn duplicated(&self) -> u64 {
        self.0.duplicated
    }

    /// Messages that were held back so that others could overtake them.
    pub fn reordered(&self) -> u64 {
        self.0.reordered
    }

    /// Payload bytes that nodes sent.
    pub fn bytes(&self) -> u64 {
        self.0.bytes
    }

    /// Messages that are travelling, held, or waiting for a paused node.
    pub fn in_flight(&self) -> u64 {
        self.0.in_flight
    }

    /// Messages dropped for any reason.
    pub fn dropped(&self) -> u64 {
        self.0.dropped.iter().sum()
    }

    /// Messages dropped by loss.
    pub fn dropped_loss(&self) -> u64 {
        self.0.dropped[DropReason::Loss as usize]
    }

    /// Messages dropped because their link was cut.
    pub fn dropped_partition(&self) -> u64 {
        self.0.dropped[DropReason::Partition as usize]
    }

    /// Messages dropped because their receiver was crashed.
    pub fn dropped_down(&self) -> u64 {
        self.0.dropped[DropReason::Down as usize]
    }

    /// Messages dropped because their receiver was booting and did not yet serve the method.
    pub fn dropped_no_handler(&self) -> u64 {
        self.0.dropped[DropReason::NoHandler as usize]
    }
}

impl LinkCounters {
    /// Messages sent on this link.
    pub fn sent(&self) -> u64 {
        self.sent
    }

    /// Messages delivered on this link, including copies.
    pub fn delivered(&self) -> u64 {
        self.delivered
    }

    /// Payload bytes sent on this link.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}
