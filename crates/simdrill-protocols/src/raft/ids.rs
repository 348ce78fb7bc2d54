//! The numbers that name a server, a term and an entry.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A position among the servers, from 0. `Debug` gives the node's name, which counts from 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ServerId(pub(crate) usize);
pub(crate) type Term = u64;
pub(crate) type Index = u64;

impl fmt::Debug for ServerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "raft-{}", self.0 + 1)
    }
}
