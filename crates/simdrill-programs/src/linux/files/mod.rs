//! Open files, and the tables through which processes hold them.

mod descriptors;
mod open_file;

pub(super) use descriptors::Descriptors;
pub(super) use open_file::{Object, OpenFile, SocketOptions, Stored};
