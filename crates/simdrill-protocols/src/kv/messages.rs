//! What clients ask of the server.

use std::fmt;

use serde::{Deserialize, Serialize};
use simdrill::Request;
use smol_str::SmolStr;

/// Reads a key. It carries no id, since reading twice does no harm.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Get(pub(super) SmolStr);

/// Replaces the value of a key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Put(pub(super) WriteId, pub(super) SmolStr, pub(super) SmolStr);

/// Adds to the end of the value of a key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Append(pub(super) WriteId, pub(super) SmolStr, pub(super) SmolStr);

/// The same for every attempt at one write. A client's sequence numbers only rise.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct WriteId {
    pub(super) client: u32,
    pub(super) sequence: u64,
}

/// The write is durable.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Done;

impl Request for Get {
    const NAME: &str = "Get";
    type Reply = String;
}

impl Request for Put {
    const NAME: &str = "Put";
    type Reply = Done;
}

impl Request for Append {
    const NAME: &str = "Append";
    type Reply = Done;
}

impl fmt::Debug for WriteId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seq {}", self.sequence)
    }
}
