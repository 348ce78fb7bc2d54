//! Two-phase commit with presumed abort, in which participants that are in doubt also ask each other.
//!
//! It is meant to be read as an example of [`call_all`](simdrill::Node::call_all) and
//! [`eventually`](simdrill::Sim::eventually). An invariant holds that no transaction has two outcomes, and
//! once the faults are over no participant may stay in doubt.
//!
//! ```
//! use simdrill::{Chaos, Profile, secs};
//! use simdrill_protocols::commit::Config;
//!
//! simdrill::sweep(0..3, |sim| {
//!     sim.chaos(Chaos::new(Profile::Hostile, secs(4)));
//!     Config::default().install(sim);
//!     sim.run()
//! });
//! ```

mod config;
mod coordinator;
mod facts;
mod messages;
mod participant;
mod workload;

pub use config::{Bug, COORDINATOR, Config};
