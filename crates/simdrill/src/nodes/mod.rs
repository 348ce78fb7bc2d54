//! Who the nodes are, which are up, the roles that they hold, and whom a fault's target means.

mod machine;
mod outages;
mod roles;
mod roster;
mod targets;

pub use machine::Machine;
pub(crate) use machine::{Attached, Errand};
pub(crate) use roster::{LastWords, Nodes, Program, Stopping, client_crash};
