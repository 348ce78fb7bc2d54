//! A program's tree of files: the host's, with the machine's files and those that describe the node.
//!
//! **Invariant: the machine's files are only ever opened for reading.** All that a program writes
//! stays in this process's memory.

mod layout;
mod machine;
mod mirror;
mod system;

pub(super) use simdrill_host::files::{
    Content, Device, Inode, Kind, Listed, Lock, Owner, Source, Volume,
};
pub(super) use system::FileSystem;
