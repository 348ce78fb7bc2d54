//! Making changes durable, and what becomes of them if that fails.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use nix::errno::Errno;
use simdrill::driver::{self, DiskAccess, DiskTrouble, SyncPoint};
use simdrill_support::counted;

use super::caller::Caller;
use crate::files::content::Content;
use crate::files::inode::{Device, Inode, Kind, Volume};
use crate::files::tree::shown;

/// After one failed sync in this many, reads go back to the disk, as on Btrfs or when memory is short.
const EVICTION_ODDS: u64 = 4;

/// A sync that has begun. Its thread waits for [`time`](Self::time), and then finishes it.
pub struct Syncing {
    files: Vec<(Rc<Inode>, SyncPoint)>,
    names: Option<u64>,
    what: String,
    trouble: DiskTrouble,
}

impl Syncing {
    /// In nanoseconds.
    pub fn time(&self) -> u64 {
        self.trouble.time
    }

    fn contents(&self) -> impl Iterator<Item = (&RefCell<Content>, &SyncPoint)> {
        (self.files.iter()).filter_map(|(inode, point)| Some((inode.content()?, point)))
    }
}

/// Each gives nothing if the disk has no part in the sync.
impl Caller<'_> {
    /// As `fsync`.
    pub fn begin_sync(&self, inode: &Rc<Inode>, name: &[u8]) -> Result<Option<Syncing>, Errno> {
        match inode.kind {
            Kind::Directory(_) if inode.volume == Volume::Disk => {
                let what = format!("the directory {}", shown(&inode.path_of(b"")));
                Ok(self.sync([], Some(self.tree.sync_point(Some(inode))), what))
            }
            Kind::File(_) => Ok(self.sync([(inode.clone(), None)], None, shown(name))),
            Kind::Directory(_) | Kind::MachineFile { .. } | Kind::Device(Device::History) => {
                Ok(None)
            }
            _ => Err(Errno::EINVAL),
        }
    }

    pub fn begin_range_sync(
        &self,
        parts: impl IntoIterator<Item = (Rc<Inode>, Range<u64>)>,
        what: String,
    ) -> Option<Syncing> {
        let parts = (parts.into_iter()).map(|(inode, range)| (inode, Some(range)));
        self.sync(parts, None, what)
    }

    pub fn begin_whole_sync(&self) -> Option<Syncing> {
        let files = (self.tree.on_disk().into_iter()).map(|(_, inode)| (inode, None));
        let names = Some(self.tree.sync_point(None));
        self.sync(files, names, "the whole disk".to_owned())
    }

    /// True if a fault awaits this sync. It must then get to strike before the thread goes on.
    pub fn finish_sync(&self, sync: &Syncing) -> Result<bool, Errno> {
        let needs_room =
            (sync.contents()).any(|(content, point)| content.borrow().bytes.sync_needs_room(point));
        let (word, mut dropped) = (sync.trouble.word, 0);
        let failure = self.error(sync.trouble, needs_room);
        let mut error = failure;
        for (content, point) in sync.contents() {
            let bytes = &mut content.borrow_mut().bytes;
            if failure.is_some() {
                dropped += bytes.fail_sync(point, word);
                if word % EVICTION_ODDS == 0 {
                    bytes.evict();
                }
            } else if !bytes.finish_sync(point) {
                error = Some(Errno::EIO);
            }
        }
        self.note(error, || match dropped {
            0 => format!("sync {}", sync.what),
            _ => format!(
                "sync {}, giving up {}",
                sync.what,
                counted(dropped, "write")
            ),
        })?;
        sync.names.inspect(|&point| self.tree.finish_sync(point));
        Ok(driver::reach_sync(self.node))
    }

    fn sync(
        &self,
        files: impl IntoIterator<Item = (Rc<Inode>, Option<Range<u64>>)>,
        names: Option<u64>,
        what: String,
    ) -> Option<Syncing> {
        let on_disk = (files.into_iter()).filter(|(inode, _)| inode.volume == Volume::Disk);
        let begun = on_disk.filter_map(|(inode, range)| {
            let point = inode.content()?.borrow_mut().begin_sync(range);
            Some((inode, point))
        });
        let files: Vec<_> = begun.collect();
        (!files.is_empty() || names.is_some()).then(|| Syncing {
            files,
            names,
            what,
            trouble: driver::begin_disk_access(self.node, DiskAccess::Sync),
        })
    }
}
