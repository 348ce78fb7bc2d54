//! Real processes under ptrace. All of the crate's unsafe code is in this folder.
//!
//! A real process holds only memory and registers. Its descriptors, signals, ids and clocks are the
//! simulated kernel's, and it is stopped except while the supervisor waits for it.

mod core_file;
mod filter;
mod launch;
mod layout;
mod maps;
mod memory;
mod page;
mod pin;
mod spin;
mod tracee;
mod vdso;

pub(super) use core_file::Snapshot;
#[cfg(test)]
pub(super) use filter::PASSED;
pub(super) use launch::{LaunchError, RealProcess};
pub(super) use layout::{PAGE_BYTES, SCRATCH_ADDRESS, STACK_BYTES, VDSO_ADDRESS};
pub(super) use maps::{Mapping, mappings};
pub(super) use memory::Memory;
pub(super) use page::SharedPage;
pub(super) use pin::Pinned;
pub(super) use tracee::{Lost, Registers, Stop, Tracee, VECTOR_STATE_BYTES};
