//! What runs and sweeps found, as text, JSON and JUnit. Users script against the JSON.

mod junit;
mod merge;
mod outcome;
mod run;
mod search;
mod shard;
mod sweep;
mod text;

pub(crate) use junit::{Case, junit, suite};
pub(crate) use merge::merge;
pub(crate) use outcome::Outcome;
pub(crate) use run::RunResult;
pub(crate) use shard::Shard;
pub(crate) use sweep::SweepResult;
pub(crate) use text::{command_line, shell_words};
