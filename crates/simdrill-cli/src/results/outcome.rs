//! The three verdicts, as results store them.

use serde::{Deserialize, Serialize};

use crate::exit::Exit;

/// The verdict on a run or a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Passed,
    Failed,
    Inconclusive,
}

impl Outcome {
    pub(crate) fn exit(self) -> Exit {
        match self {
            Self::Passed => Exit::Passed,
            Self::Failed => Exit::Failed,
            Self::Inconclusive => Exit::Inconclusive,
        }
    }

    pub(super) fn verb(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Inconclusive => "was inconclusive",
        }
    }
}
