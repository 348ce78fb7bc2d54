//! The C library's functions that a node's process answers, a file for each family.

mod descriptors;
mod locks;
mod polling;
mod sleeping;
mod threads;

pub(crate) use sleeping::futex;
