//! Who makes a call, and how the call meets the disk and its faults.

use std::cell::Cell;

use nix::errno::Errno;
use simdrill::Node;
use simdrill::driver::{self, DiskAccess, DiskTrouble};

use crate::files::inode::{Inode, Volume};
use crate::files::tree::Tree;

/// One call of one process.
pub struct Caller<'a> {
    pub tree: &'a Tree,
    pub node: &'a Node,
    /// In nanoseconds of wall time.
    pub now: u64,
    pub umask: u32,
    /// How many nanoseconds the thread must wait afterwards.
    pub time_taken: Cell<u64>,
}

impl Caller<'_> {
    /// Refuses a change to the machine's files. The timeline shows the first attempt on each.
    pub fn read_only(&self, path: &[u8]) -> Errno {
        if self.tree.refused.borrow_mut().insert(path.to_vec()) {
            let path = String::from_utf8_lossy(path);
            self.node.log(format_args!(
                "cannot change {path}: the machine's files are read-only"
            ));
        }
        Errno::EROFS
    }

    pub fn check_changeable(&self, inode: &Inode, name: &[u8]) -> Result<(), Errno> {
        match inode.volume {
            Volume::System => Err(self.read_only(name)),
            _ => Ok(()),
        }
    }

    /// Puts a change that is all or nothing to the disk, if `inode` is there, and says whether it may go ahead.
    pub(super) fn access(
        &self,
        inode: &Inode,
        needs_room: bool,
        text: impl FnOnce() -> String,
    ) -> Result<(), Errno> {
        let Some(trouble) = self.take_time(inode) else {
            return Ok(());
        };
        self.note(self.error(trouble, needs_room), text)
    }

    pub(super) fn take_time(&self, inode: &Inode) -> Option<DiskTrouble> {
        let trouble = self.begin(inode, DiskAccess::Other)?;
        (self.time_taken).update(|time| time.saturating_add(trouble.time));
        Some(trouble)
    }

    pub(super) fn begin(&self, inode: &Inode, access: DiskAccess) -> Option<DiskTrouble> {
        (inode.volume == Volume::Disk).then(|| driver::begin_disk_access(self.node, access))
    }

    pub(super) fn error(&self, trouble: DiskTrouble, needs_room: bool) -> Option<Errno> {
        if needs_room && driver::finds_no_room(self.node) {
            return Some(Errno::ENOSPC);
        }
        trouble.failure.map(|_| Errno::EIO)
    }

    pub(super) fn note(
        &self,
        error: Option<Errno>,
        text: impl FnOnce() -> String,
    ) -> Result<(), Errno> {
        driver::note_disk_access(self.node, || match error {
            Some(errno) => format!("{}: {}", text(), errno.desc()),
            None => text(),
        });
        error.map_or(Ok(()), Err)
    }
}
