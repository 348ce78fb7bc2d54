//! What the nodes say to each other. Any message may be lost, repeated or late.

use std::fmt;

use serde::{Deserialize, Serialize};
use simdrill::Request;

/// The life of the coordinator that began it, and its number in that life. None is used twice.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Transaction(pub(super) u64, pub(super) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Outcome {
    Committed,
    Aborted,
}

/// From a client: runs one transaction.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Begin;

/// The reply is the participant's vote.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Prepare(pub(super) Transaction);

/// It is sent once. A participant that misses it asks.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Decide(pub(super) Transaction, pub(super) Outcome);

/// The reply is the outcome, if the coordinator or the peer knows it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Ask(pub(super) Transaction);

impl Request for Begin {
    const NAME: &str = "Begin";
    type Reply = Outcome;
}

impl Request for Prepare {
    const NAME: &str = "Prepare";
    type Reply = bool;
}

impl Request for Decide {
    const NAME: &str = "Decide";
    type Reply = ();
}

impl Request for Ask {
    const NAME: &str = "Ask";
    type Reply = Option<Outcome>;
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t{}.{}", self.0, self.1)
    }
}
