//! A node's tree of files, which outlives its incarnations.
//!
//! **Invariant: the machine's files are only ever opened for reading.** All that a program writes
//! stays in this process's memory.

mod content;
mod durability;
mod inode;
mod journal;
pub(super) mod layout;
mod locks;
mod machine;
mod tree;

pub(super) use content::Content;
pub(super) use inode::{Device, Directory, Inode, Kind, Source, Volume};
pub(super) use journal::Entry;
pub(super) use locks::{Lock, Owner};
pub(super) use tree::{FileSystem, Listed, shown};
