//! Changes to names that are not durable yet, in the order in which they reach the disk.

use std::collections::VecDeque;
use std::rc::Rc;

use super::inode::{Entries, Inode, Name};

#[derive(Default)]
pub(super) struct Journal {
    pub(super) unsynced: VecDeque<NameChange>,
    /// How many changes have been made durable.
    pub(super) settled: u64,
}

/// A name in a directory, which need not exist.
#[derive(Clone)]
pub struct Entry {
    pub directory: Rc<Inode>,
    pub name: Name,
}

/// Both halves of a rename happen together.
pub(super) struct NameChange {
    pub(super) removed: Option<Entry>,
    pub(super) added: Option<(Entry, Rc<Inode>)>,
    pub(super) text: String,
}

impl Entry {
    pub fn path(&self) -> Vec<u8> {
        self.directory.path_of(&self.name)
    }

    fn durable(&self) -> &Entries {
        &self
            .directory
            .directory()
            .expect("an entry is in a directory")
            .durable
    }

    pub(super) fn take(&self) {
        let directory = self
            .directory
            .directory()
            .expect("an entry is in a directory");
        if let Some(inode) = directory.entries.borrow_mut().remove(&self.name) {
            inode.links.set(inode.links.get().saturating_sub(1));
            inode
                .directory()
                .map(|directory| directory.place.take())
                .ok();
        }
    }
}

impl Journal {
    pub(super) fn settle(&mut self, count: usize) {
        for NameChange { removed, added, .. } in self.unsynced.drain(..count) {
            if let Some(entry) = removed {
                entry.durable().borrow_mut().remove(&entry.name);
            }
            if let Some((entry, inode)) = added {
                entry
                    .durable()
                    .borrow_mut()
                    .insert(entry.name.clone(), inode);
            }
        }
        self.settled += count as u64;
    }
}

impl NameChange {
    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.removed
            .iter()
            .chain(self.added.iter().map(|(entry, _)| entry))
    }
}
