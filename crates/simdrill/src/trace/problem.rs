//! Why a run did not pass.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! failure_kinds {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// The way in which a run did not pass. It displays as one word, such as `time_limit`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum FailureKind {
            $($(#[$doc])* $variant,)*
        }

        const KINDS: &[(FailureKind, &str)] = &[$((FailureKind::$variant, $name),)*];
    };
}

failure_kinds! {
    /// A task, a destructor or the test itself panicked.
    Panic = "panic",
    /// An invariant was broken.
    Invariant = "invariant",
    /// A check at the end of the run found a violation.
    Check = "check",
    /// A client waits, and nothing is left to happen.
    Deadlock = "deadlock",
    /// The virtual time limit came first.
    TimeLimit = "time_limit",
    /// A loop never let time advance.
    Livelock = "livelock",
    /// A method was called on a node that does not serve it.
    UnregisteredMethod = "unregistered_method",
    /// A value could not cross the network.
    Codec = "codec",
    /// The simulation was set up wrongly: an unknown node, an undeclared pair, no client.
    Misuse = "misuse",
    /// One seed gave two different runs.
    Nondeterministic = "nondeterministic",
    /// The process that ran the seed aborted or hung.
    Aborted = "aborted",
    /// Messages bred until too many were in flight.
    Storm = "storm",
    /// A program exited by itself, gave a bad exit code, or printed a line that fails the run.
    Program = "program",
    /// Traffic grew or fed itself after the faults, or a condition did not come to hold in time.
    Liveness = "liveness",
    /// Nothing was violated, but the run proves nothing: a fault never took effect, or a check gave up.
    Inconclusive = "inconclusive",
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(KINDS[*self as usize].1)
    }
}

/// What two failures share if they fail in the same way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Signature {
    /// The name of a [`FailureKind`].
    kind: String,
    /// A panic's place, or the name of an invariant, check or method.
    pub(crate) site: String,
}

impl Signature {
    pub(crate) fn kind(&self) -> FailureKind {
        KINDS
            .iter()
            .find(|(_, name)| *name == self.kind)
            .map_or(FailureKind::Panic, |(kind, _)| *kind)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Problem {
    pub(crate) signature: Signature,
    pub(crate) message: String,
    /// The node that was running, as an index into the timeline's names.
    pub(crate) node: Option<u32>,
}

impl Problem {
    pub(crate) fn new(kind: FailureKind, site: &str, message: String) -> Self {
        Self {
            signature: Signature {
                kind: kind.to_string(),
                site: site.to_owned(),
            },
            message,
            node: None,
        }
    }

    pub(crate) fn is_inconclusive(&self) -> bool {
        self.signature.kind() == FailureKind::Inconclusive
    }
}
