//! Files that a driver keeps itself, under the one model of a disk's timing and faults.

use std::rc::Rc;
use std::time::Duration;

use crate::fault::spec::Moment;
use crate::handles::Node;
use crate::storage::{Operation, Volume};
use crate::trace::event::What;

/// An operation on a [`Volume`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskAccess {
    /// It changes nothing.
    Read,
    /// It changes bytes or names.
    Write {
        /// Whether it needs more room.
        grows: bool,
    },
    /// It makes changes durable.
    Sync,
}

/// What the disk and its faults do to one operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DiskTrouble {
    /// How long it takes.
    pub time: Duration,
    /// A random word, if it fails.
    pub failure: Option<u64>,
    /// Whether it finds no room.
    pub is_full: bool,
}

/// Lets crashes and corruption of this node reach `volume`, for the rest of the run.
pub fn attach_volume(node: &Node, volume: Rc<dyn Volume>) {
    node.world()
        .state
        .borrow_mut()
        .storage
        .attach(node.index(), volume);
}

/// Begins an operation, which the faults on the node's disk have then met.
pub fn begin_disk_access(node: &Node, access: DiskAccess) -> DiskTrouble {
    // Each stands for its like, on a file that is empty.
    let operation = match access {
        DiskAccess::Read => Operation::Read,
        DiskAccess::Write { grows } => Operation::Truncate(grows.into()),
        DiskAccess::Sync => Operation::Sync,
    };
    let attempt = node
        .world()
        .state
        .borrow_mut()
        .begin_operation(node.index(), operation, "");
    DiskTrouble {
        time: Duration::from_nanos(attempt.time()),
        failure: attempt.failure(),
        is_full: attempt.is_full(),
    }
}

/// Adds a line about the disk to the timeline.
pub fn note_disk_access(node: &Node, text: impl FnOnce() -> String) {
    node.world()
        .state
        .borrow_mut()
        .record(node.index(), || What::Disk(text()));
}

/// Says that a sync has taken effect. If this is true, a fault may strike once the driver yields,
/// which it should do before its node is told.
pub fn reach_sync(node: &Node) -> bool {
    node.world()
        .state
        .borrow_mut()
        .reach(Moment::Sync, node.index())
}
