//! The calls that change files or take the disk's time.
//!
//! A change shows at once, and the thread then waits out the disk's time. A write of bytes and a sync
//! wait first, so that a later write can overtake the one, and a crash finds the other undone.

mod bytes;
mod caller;
mod names;
mod syncs;

pub use bytes::{Writer, Written};
pub use caller::Caller;
pub use syncs::Syncing;
