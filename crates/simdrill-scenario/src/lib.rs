//! Scenario and drill files, and the registry of workloads that scenarios can name.
//!
//! This crate is internal, and any release may change it. To add a workload, use the names that
//! `simdrill-cli` exports from here, which are kept.

mod cast;
pub mod drill;
pub mod file;
mod limits;
mod programs;
mod registry;
mod scenario;
mod schema;
mod system;
mod tables;
mod workload;
mod workloads;

pub use cast::Cast;
pub use programs::PROGRAMS_STARTER;
pub use registry::Registry;
pub use scenario::{STARTER, Scenario};
pub use workload::{Setup, Workload};
