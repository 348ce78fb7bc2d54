//! What only `simdrill-scenario` needs. It may change in any release.

pub mod echo;

use crate::raft::Workload;
pub use crate::raft::bugs::Flaw;

/// The Raft workload, with a flaw in every server.
pub fn with_flaw(mut workload: Workload, flaw: Option<Flaw>) -> Workload {
    workload.flaw = flaw;
    workload
}
