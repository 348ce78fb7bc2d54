//! The raft crate under hostile chaos: a register whose reads use ReadIndex must be linearizable.
//!
//! Raft assumes a network that can lose, copy, delay and reorder, and servers that crash but keep
//! what they stored. Any server takes reads and writes, and the crate forwards them to its leader.

mod client;
mod cluster;
mod install;
mod script;
mod server;
mod wire;
mod workload;

pub use cluster::Repeats;
pub use script::{Route, scripted};
pub use workload::search;

/// The `sometimes` labels that a sweep must reach for its pass to mean something.
pub const LABELS: &[&str] = &[server::FOLLOWER_READ, server::DEPOSED_WITH_READS];
