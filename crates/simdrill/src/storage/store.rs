//! The contents of one disk: what is durable, and the changes on top that a crash may undo.
//!
//! Changes to a file's bytes are independent of each other. Changes to names are journalled, so
//! a crash keeps a prefix of them. Neither kind waits for the other.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use super::loss::{WriteFate, names_kept, write_fates};
use super::operation::Place;
use crate::kernel::hash::{below, mix, of_name};
use crate::trace::text::counted;

/// What was harmed and how, as numbers for the digest, and as a line for the timeline.
pub(super) type Damage = ([u64; 2], String);

type FileRef = Rc<RefCell<File>>;

#[derive(Default)]
pub(super) struct Store {
    names: BTreeMap<String, FileRef>,
    durable_names: BTreeMap<String, FileRef>,
    journal: Vec<(u64, NameChange)>,
    /// Counts operations, and so orders them and keys their draws.
    operations: u64,
}

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<(u64, Change)>,
}

enum Change {
    Write { offset: usize, bytes: Vec<u8> },
    Resize(usize),
}

/// Both halves of a rename happen together.
struct NameChange {
    removed: Option<String>,
    added: Option<(String, FileRef)>,
}

/// What a sync covers, fixed when it begins.
pub(super) struct SyncPoint {
    file: Option<FileRef>,
    operation: u64,
    name_change: u64,
}

impl Store {
    pub(super) fn count_operation(&mut self) -> u64 {
        self.operations += 1;
        self.operations
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.names.keys().cloned().collect()
    }

    /// 0 if there is no such file.
    pub(super) fn len(&self, name: &str) -> u64 {
        self.names
            .get(name)
            .map_or(0, |file| file.borrow().bytes.len() as u64)
    }

    pub(super) fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        Ok(self.file(name)?.borrow().bytes.clone())
    }

    pub(super) fn write(&mut self, name: &str, place: Place, bytes: &[u8]) {
        if matches!(place, Place::Whole) && self.len(name) > 0 {
            self.change(name, Change::Resize(0));
        }
        self.change(
            name,
            Change::Write {
                offset: place.offset(self.len(name)) as usize,
                bytes: bytes.to_vec(),
            },
        );
    }

    pub(super) fn resize(&mut self, name: &str, length: usize) -> io::Result<()> {
        self.file(name)?;
        self.change(name, Change::Resize(length));
        Ok(())
    }

    /// Changes a file, which is created if there is none.
    fn change(&mut self, name: &str, change: Change) {
        if !self.names.contains_key(name) {
            self.change_name(NameChange {
                removed: None,
                added: Some((name.to_owned(), FileRef::default())),
            });
        }
        let mut file = self.names[name].borrow_mut();
        change.apply(&mut file.bytes);
        file.unsynced.push((self.operations, change));
    }

    /// Renames a file or, with no new name, removes it.
    pub(super) fn rename(&mut self, from: &str, to: Option<&str>) -> io::Result<()> {
        let file = self.file(from)?.clone();
        self.change_name(NameChange {
            removed: Some(from.to_owned()),
            added: to.map(|to| (to.to_owned(), file)),
        });
        Ok(())
    }

    pub(super) fn begin_sync(&self, name: &str) -> SyncPoint {
        let name_change = self.journal.iter().rfind(|(_, change)| {
            change.removed.as_deref() == Some(name)
                || change
                    .added
                    .as_ref()
                    .is_some_and(|(added, _)| added == name)
        });
        SyncPoint {
            file: self.names.get(name).cloned(),
            operation: self.operations,
            name_change: name_change.map_or(0, |(at, _)| *at),
        }
    }

    pub(super) fn finish_sync(&mut self, point: &SyncPoint) {
        if let Some(file) = &point.file {
            let File {
                durable, unsynced, ..
            } = &mut *file.borrow_mut();
            let covered = unsynced.partition_point(|(at, _)| *at <= point.operation);
            unsynced
                .drain(..covered)
                .for_each(|(_, change)| change.apply(durable));
        }
        let covered = self
            .journal
            .partition_point(|(at, _)| *at <= point.name_change);
        self.journal
            .drain(..covered)
            .for_each(|(_, change)| change.apply(&mut self.durable_names));
    }

    /// Settles every unsynced change by `key`, and says what became of each.
    pub(super) fn crash(&mut self, key: u64) -> Vec<Damage> {
        let mut outcomes = Vec::new();
        let kept = names_kept(key, self.journal.len());
        for (position, (operation, change)) in self.journal.drain(..).enumerate() {
            let is_kept = position < kept;
            let result = if is_kept { "kept" } else { "lost" };
            outcomes.push((
                [operation, is_kept.into()],
                format!("unsynced {} {result}", change.describe()),
            ));
            if is_kept {
                change.apply(&mut self.durable_names);
            }
        }
        self.names = self.durable_names.clone();
        for (name, file) in &self.names {
            file.borrow_mut()
                .crash(name, mix(key, of_name(name)), &mut outcomes);
        }
        outcomes
    }

    /// Flips one durable bit, and says where.
    pub(super) fn corrupt(&mut self, key: u64) -> Option<Damage> {
        let candidates = self
            .durable_names
            .iter()
            .filter(|(_, file)| !file.borrow().durable.is_empty());
        let (name, file) = candidates.max_by_key(|(name, _)| mix(key, of_name(name)))?;
        let file = &mut *file.borrow_mut();
        let (offset, bit) = (below(key, file.durable.len() as u64) as usize, key % 8);
        file.durable[offset] ^= 1 << bit;
        file.bytes.clone_from(&file.durable);
        file.unsynced
            .iter()
            .for_each(|(_, change)| change.apply(&mut file.bytes));
        Some((
            [of_name(name), offset as u64 * 8 + bit],
            format!("bit {bit} of byte {offset} of {name} flips"),
        ))
    }

    fn file(&self, name: &str) -> io::Result<&FileRef> {
        self.names.get(name).ok_or_else(|| {
            io::Error::new(io::ErrorKind::NotFound, format!("no file named {name:?}"))
        })
    }

    fn change_name(&mut self, change: NameChange) {
        change.apply(&mut self.names);
        self.journal.push((self.operations, change));
    }
}

impl File {
    fn crash(&mut self, name: &str, key: u64, damage: &mut Vec<Damage>) {
        let length = |(_, change): &(u64, Change)| match change {
            Change::Write { bytes, .. } => bytes.len(),
            Change::Resize(_) => 0,
        };
        let lengths: Vec<_> = self.unsynced.iter().map(length).collect();
        for (fate, (operation, change)) in write_fates(key, &lengths)
            .into_iter()
            .zip(self.unsynced.drain(..))
        {
            let (code, result) = match (fate, &change) {
                (WriteFate::Torn { written, is_padded }, Change::Write { offset, bytes }) => {
                    write(&mut self.durable, *offset, &bytes[..written]);
                    let is_padded = is_padded && self.durable.len() < offset + bytes.len();
                    if is_padded {
                        self.durable.resize(offset + bytes.len(), 0);
                    }
                    let zeros = if is_padded { ", then zeros" } else { "" };
                    (
                        2 + 2 * written as u64 + u64::from(is_padded),
                        format!("torn after {written}{zeros}"),
                    )
                }
                (WriteFate::Kept, _) => {
                    change.apply(&mut self.durable);
                    (1, "kept".to_owned())
                }
                _ => (0, "lost".to_owned()),
            };
            damage.push((
                [operation, code],
                format!("unsynced {} {result}", change.describe(name)),
            ));
        }
        self.bytes.clone_from(&self.durable);
    }
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Change::Write { offset, bytes } => write(file, *offset, bytes),
            Change::Resize(length) => file.resize(*length, 0),
        }
    }

    fn describe(&self, name: &str) -> String {
        match self {
            Change::Write { offset, bytes } => {
                format!(
                    "write of {} at {offset} of {name}",
                    counted(bytes.len() as u64, "byte")
                )
            }
            Change::Resize(length) => format!("truncation of {name} to {length}"),
        }
    }
}

fn write(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    if !bytes.is_empty() {
        file.resize(file.len().max(offset + bytes.len()), 0);
        file[offset..offset + bytes.len()].copy_from_slice(bytes);
    }
}

impl NameChange {
    fn apply(&self, names: &mut BTreeMap<String, FileRef>) {
        if let Some(name) = &self.removed {
            names.remove(name);
        }
        names.extend(self.added.clone());
    }

    fn describe(&self) -> String {
        match (&self.removed, &self.added) {
            (Some(from), Some((to, _))) => format!("rename of {from} to {to}"),
            (None, Some((name, _))) => format!("creation of {name}"),
            (name, None) => format!("removal of {}", name.as_deref().unwrap_or_default()),
        }
    }
}
