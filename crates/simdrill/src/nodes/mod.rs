//! Who the nodes are, which are up, the roles that they hold, and whom a fault's target means.

mod roles;
mod roster;
mod targets;

pub(crate) use roster::{LastWords, Nodes, Program, client_crash};
