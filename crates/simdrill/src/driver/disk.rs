//! Files that a driver keeps itself, under the one model of a disk's timing and faults.

use std::rc::Rc;

use crate::handles::Node;
use crate::storage::{DiskAccess, DiskTrouble, Volume};
use crate::trace::digest::Tag;
use crate::trace::event::What;
use crate::trace::sign::Sign;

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
    let mut state = node.world().state.borrow_mut();
    let verb = match access {
        DiskAccess::Write => "write to",
        DiskAccess::Sync => "sync",
        DiskAccess::Other => "use",
    };
    state.note(node.index(), Sign::Disk(verb, ""));
    state.begin_access(node.index(), access)
}

/// Asks for room on the node's disk, and says whether a fault refuses it.
pub fn finds_no_room(node: &Node) -> bool {
    node.world().state.borrow_mut().finds_no_room(node.index())
}

/// Puts a word that stands for an operation, such as a hash of what it writes, in the digest.
pub fn digest_disk_access(node: &Node, word: u64) {
    let mut state = node.world().state.borrow_mut();
    let (now, hash) = (state.now(), state.nodes.name(node.index()).hash);
    state.trace.digest.event(now, Tag::Disk, [hash, word]);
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
    node.world().state.borrow_mut().reach_sync(node.index())
}
