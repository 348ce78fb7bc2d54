//! Changing names, syncing them, and what a power cut leaves of the disk.
//!
//! The changes reach the disk in order, so a crash keeps a prefix of them. Only a sync of a
//! directory makes its changes sure. A sync of a file does not, as POSIX warns.

use std::collections::BTreeSet;
use std::rc::Rc;

use simdrill::driver;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::inode::{Inode, Volume};
use super::journal::{Entry, NameChange};
use super::tree::{Tree, shown};

/// Past this the oldest changes become durable, as a real journal commits in time.
const UNSYNCED_CHANGES_MAX: usize = 4_096;
/// With more unsynced changes than this, the timeline gives their fates in one line.
const FATES_LISTED_MAX: usize = 16;

impl Tree {
    /// Removes a name, gives one to an inode in place of whatever had it, or does both in one step.
    pub(super) fn change_names(
        &self,
        removed: Option<Entry>,
        added: Option<(Entry, Rc<Inode>)>,
        now: u64,
    ) {
        let text = match (&removed, &added) {
            (Some(from), Some((to, _))) => {
                format!("rename of {} to {}", shown(&from.path()), shown(&to.path()))
            }
            (None, Some((to, _))) => format!("creation of {}", shown(&to.path())),
            (Some(from), None) => format!("removal of {}", shown(&from.path())),
            (None, None) => return,
        };
        let change = NameChange {
            removed,
            added,
            text,
        };
        for entry in change.entries() {
            entry.take();
            entry.directory.modified.set(now);
        }
        if let Some((entry, inode)) = &change.added {
            entry.directory.attach(&entry.name, inode);
            inode.links.set(inode.links.get() + 1);
        }
        if change
            .entries()
            .any(|entry| entry.directory.volume == Volume::Disk)
        {
            let journal = &mut *self.journal.borrow_mut();
            journal.unsynced.push_back(change);
            journal.settle(journal.unsynced.len().saturating_sub(UNSYNCED_CHANGES_MAX));
        }
    }

    /// What a sync of `directory`, or of all directories, covers if it begins now.
    pub(super) fn sync_point(&self, directory: Option<&Rc<Inode>>) -> u64 {
        let journal = self.journal.borrow();
        let is_covered =
            |entry: &Entry| directory.is_none_or(|synced| Rc::ptr_eq(synced, &entry.directory));
        let last = journal
            .unsynced
            .iter()
            .rposition(|change| change.entries().any(is_covered));
        journal.settled + last.map_or(0, |position| position as u64 + 1)
    }

    pub(super) fn finish_sync(&self, point: u64) {
        let journal = &mut *self.journal.borrow_mut();
        journal.settle(point.saturating_sub(journal.settled) as usize);
    }

    /// Each inode on the disk with a path to it, parents first.
    pub(super) fn on_disk(&self) -> Vec<(Vec<u8>, Rc<Inode>)> {
        self.walk_disk(|_| {})
    }

    fn walk_disk(&self, before_listing: impl Fn(&Rc<Inode>)) -> Vec<(Vec<u8>, Rc<Inode>)> {
        let mut found: Vec<_> = self
            .disks
            .iter()
            .map(|top| (top.path_of(b""), top.clone()))
            .collect();
        let mut next = 0;
        while let Some((_, inode)) = found.get(next).cloned() {
            next += 1;
            let Ok(directory) = inode.directory() else {
                continue;
            };
            before_listing(&inode);
            let entries = directory.entries.borrow();
            let own = entries
                .iter()
                .filter(|(_, child)| child.volume == Volume::Disk);
            found.extend(own.map(|(name, child)| (inode.path_of(name), child.clone())));
        }
        found
    }

    fn crash_names(&self, key: u64) -> Vec<String> {
        let journal = &mut *self.journal.borrow_mut();
        let count = journal.unsynced.len();
        let kept = driver::names_kept(key, count);
        let line = |(position, change): (usize, &NameChange)| {
            format!(
                "unsynced {} {}",
                change.text,
                if position < kept { "kept" } else { "lost" }
            )
        };
        let lines = if count <= FATES_LISTED_MAX {
            journal.unsynced.iter().enumerate().map(line).collect()
        } else {
            let first_lost = journal
                .unsynced
                .get(kept)
                .map(|change| line((kept, change)));
            let summary = format!("{count} unsynced changes to names: the first {kept} kept");
            [summary].into_iter().chain(first_lost).collect()
        };
        journal.settle(kept);
        journal.unsynced.clear();
        lines
    }
}

impl driver::Volume for Tree {
    fn crash(&self, key: u64) -> Vec<String> {
        let mut lines = self.crash_names(key);
        let survivors = self.walk_disk(|inode| {
            let directory = inode.directory().expect("only directories are listed");
            directory.entries.take();
            for (name, child) in directory.durable.borrow().iter() {
                inode.attach(name, child);
            }
        });
        let mut seen = BTreeSet::new();
        for (path, inode) in survivors {
            let is_first = seen.insert(inode.number);
            inode
                .links
                .set(if is_first { 1 } else { inode.links.get() + 1 });
            if let Some(content) = inode.content().filter(|_| is_first) {
                lines.extend(
                    content
                        .borrow_mut()
                        .crash(&shown(&path), xxh3_64_with_seed(&path, key)),
                );
            }
        }
        for directory in self.memories.iter().flat_map(|top| top.directory()) {
            directory.entries.take();
        }
        lines
    }

    fn corrupt(&self, key: u64) -> Option<String> {
        let files = self.on_disk().into_iter();
        let (path, inode) = files
            .filter(|(_, inode)| {
                inode
                    .content()
                    .is_some_and(|content| content.borrow().bytes.has_durable_bytes())
            })
            .max_by_key(|(path, _)| xxh3_64_with_seed(path, key))?;
        inode.content()?.borrow_mut().corrupt(&shown(&path), key)
    }
}
