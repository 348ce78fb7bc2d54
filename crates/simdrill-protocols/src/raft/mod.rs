//! Raft, from the paper by Ongaro and Ousterhout, under a linearizable key-value store.
//!
//! The source is meant to be read as an example of how to use simdrill. `protocol/` is a state
//! machine with no I/O, `server.rs` connects it to the simulated network, clock and disk, and
//! `invariants/` watches it. The planted [`Bug`]s are all in `bugs.rs`.
//!
//! ```
//! use simdrill::{Chaos, Profile, secs};
//! use simdrill_protocols::raft::Workload;
//!
//! simdrill::sweep(0..3, |sim| {
//!     sim.chaos(Chaos::new(Profile::Hostile, secs(4)));
//!     Workload::new(3, 2, secs(5)).install(sim);
//!     sim.run()
//! });
//! ```

pub(crate) mod bugs;
mod client;
mod cluster;
mod ids;
mod invariants;
mod mailbox;
mod protocol;
mod server;
mod settings;
pub(crate) mod slips;
mod storage;
mod store;
mod workload;

pub use bugs::Bug;
pub use client::Client;
pub use cluster::{Cluster, Status};
pub use settings::Settings;
pub use workload::{LABELS, Workload};
