//! The C library's functions that a node's process answers, a file for each family.

mod descriptors;
pub(crate) mod files;
mod hosts;
mod locks;
mod messages;
mod polling;
mod signals;
mod sleeping;
mod socket;
mod sockets;
mod threads;

pub(crate) use signals::note_main_returned;
pub(crate) use sleeping::futex;
