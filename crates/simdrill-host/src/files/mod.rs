//! A node's tree of files, which outlives its incarnations, and Linux's calls on it.
//!
//! A front end turns a path into a [`Found`] with [`Tree::find`], makes the call through a
//! [`Caller`], and has its thread wait for as long as the disk took. The bytes of each file, and what
//! a crash does to them, are those of a native node's files.
//!
//! **Invariant: nothing here touches the machine.** Its files are inodes that a front end supplies,
//! on a volume that no call can change.

#![allow(missing_docs, reason = "most items are named after Linux's own")]

mod calls;
mod content;
mod durability;
mod inode;
mod journal;
pub mod layout;
mod locks;
mod resolve;
mod tree;

pub use calls::{Caller, Syncing, Writer, Written};
pub use content::{Content, Mirror};
pub use inode::{BLOCK_BYTES, Device, Directory, Facts, Inode, Kind, Name, Source, Volume};
pub use journal::Entry;
pub use locks::{Lock, Locks, Owner};
pub use nix::errno::Errno;
pub use resolve::Found;
pub use tree::{Listed, Tree, shown};
