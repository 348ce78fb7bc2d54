//! What the nodes are told.

use std::time::Duration;

use simdrill::secs;

/// The name of the coordinator.
pub const COORDINATOR: &str = "coordinator";

/// The size of the system and of its work.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Config {
    /// How many participants there are: `participant-1` and so on. Each is in every transaction.
    pub participants: u64,
    /// How many clients there are: `client-1` and so on.
    pub clients: u64,
    /// How long they begin transactions.
    pub duration: Duration,
    /// A mistake to plant.
    pub bug: Option<Bug>,
}

/// A mistake that real implementations have made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bug {
    /// A participant in doubt that reaches nobody gives up, and aborts.
    AbortsInDoubt,
    /// A participant that restarts in doubt never asks for the outcome.
    DoubtNotResumed,
    /// The coordinator presumes an abort while it is still writing the commit.
    AbortPresumedEarly,
    /// The coordinator announces a commit before that is durable.
    CommitBeforeSync,
    /// A participant tells a peer that it will refuse a transaction, and keeps that only in memory.
    RefusalNotDurable,
}

impl Default for Config {
    /// Three participants, two clients, five seconds and no bug.
    fn default() -> Self {
        Self {
            participants: 3,
            clients: 2,
            duration: secs(5),
            bug: None,
        }
    }
}

impl Config {
    pub(super) fn participant_names(&self) -> impl Iterator<Item = String> + use<> {
        (1..=self.participants).map(|number| format!("participant-{number}"))
    }
}
