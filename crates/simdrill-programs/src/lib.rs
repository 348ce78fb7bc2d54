//! Real Linux programs as nodes of a [`simdrill`] simulation, in any language and as they ship.
//!
//! A program runs under the virtual clock, on the simulated network and disk, and its run replays
//! bit for bit. It needs x86-64 Linux, and no privilege.
//!
//! ```no_run
//! use simdrill::{Fault, secs};
//! use simdrill_programs::{Program, ProgramNodes};
//!
//! simdrill::sweep(0..20, |sim| {
//!     sim.program("redis", Program::new(["redis-server", "--protected-mode", "no"]).ready(6379));
//!     let client = sim.program("client", Program::new(["redis-cli", "-h", "redis", "ping"]).client());
//!     sim.inject(Fault::loss(0.2));
//!     let report = sim.run();
//!     assert_eq!(client.output(), "PONG\n");
//!     report
//! });
//! ```
//!
//! This guards the machine against accidents. It is not a sandbox for hostile code.

// Elsewhere there is no supervisor to read what describes a program.
#![cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")),
    allow(dead_code)
)]

mod cluster;
pub mod internal;
mod nodes;
mod output;
mod paths;
mod program;
mod setup;

#[cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")),
    path = "elsewhere.rs"
)]
mod linux;

pub use cluster::{Cluster, HistoryLine};
pub use nodes::{ProgramNode, ProgramNodes};
pub use paths::{DISK, HISTORY};
pub use program::Program;
