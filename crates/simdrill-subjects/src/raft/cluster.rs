//! What servers and clients share.

use std::rc::Rc;

use simdrill::Control;
use simdrill_check::{Recorder, RegisterInput, Reply};

/// The ways in which one read context can reach a leader twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeats {
    /// The context is the read's id, so a retry uses it again. Servers drop the network's copies.
    Retries,
    /// Each call of `read_index` has a new context, but the network's copies are delivered.
    Copies,
    /// Both of those.
    Both,
    /// The control: each call has a new context, and servers drop the network's copies.
    Never,
}

/// Servers named `raft-1`, `raft-2` and so on, with the check `linearizable`. Cheap to clone.
#[derive(Clone, Debug)]
pub(super) struct Cluster {
    pub(super) names: Rc<[String]>,
    pub(super) repeats: Repeats,
    pub(super) recorder: Recorder<RegisterInput<u64>, Reply<u64>>,
    pub(super) control: Control,
}

impl Repeats {
    pub(super) fn reuses_contexts(self) -> bool {
        matches!(self, Self::Retries | Self::Both)
    }

    pub(super) fn delivers_copies(self) -> bool {
        matches!(self, Self::Copies | Self::Both)
    }
}
