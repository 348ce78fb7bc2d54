//! What drivers say of a run, beside its events. None of it is in the digest.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Remarks {
    /// How many steps drivers took, such as system calls.
    pub(crate) steps: u64,
    pub(crate) warnings: BTreeSet<String>,
    /// The frames of the panic that failed a recorded run in another process.
    pub(crate) backtrace: Option<String>,
    /// The hash of each executable, by its path.
    pub(crate) executables: BTreeMap<String, u64>,
}

/// Gives the contents of a file that is saved with a failure.
pub(crate) type Attachment = Box<dyn Fn() -> Vec<u8>>;
