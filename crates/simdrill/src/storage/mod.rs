//! Each node's disk: its files, what an operation does to them, and what a crash leaves.
//!
//! It is told which faults are on, and says how long an operation takes, but does not keep time.

mod disks;
mod loss;
mod operation;
mod store;

pub(crate) use disks::{Answer, Attempt, Disks};
pub use loss::{Volume, WriteFate, names_kept, write_fates};
pub(crate) use operation::{Operation, Place};
