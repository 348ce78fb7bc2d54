//! Scenario and drill files, and the registry of workloads that scenarios can name.

mod cast;
pub mod drill;
pub mod file;
mod limits;
mod registry;
mod scenario;
mod schema;
mod system;
mod tables;
mod workload;
mod workloads;

pub use cast::Cast;
pub use registry::Registry;
pub use scenario::{STARTER, Scenario};
pub use workload::{Setup, Workload};
