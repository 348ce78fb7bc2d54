//! A sealed node's files: the host's tree, reached from the threads of one incarnation.
//!
//! **Invariant: the machine's files are only ever opened for reading.** A path that leads out of the
//! node's own directories is passed to the real kernel if the call changes nothing, and refused if it would.

mod stored;
mod view;

pub(crate) use stored::Stored;
pub(crate) use view::{Place, View};
