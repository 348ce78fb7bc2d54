//! What runs and sweeps found, as text, JSON and JUnit. Users script against the JSON.

mod junit;
mod run;
mod shards;
mod sweep;
mod text;

use serde::{Deserialize, Serialize};

pub(crate) use junit::junit;
pub(crate) use run::RunResult;
pub(crate) use shards::{Shard, merge};
pub(crate) use sweep::SweepResult;
pub(crate) use text::command_line;

use crate::Exit;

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

    fn verb(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Inconclusive => "was inconclusive",
        }
    }
}
