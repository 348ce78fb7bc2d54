//! The contents of one disk: what is durable, and the changes on top that a crash may undo.
//!
//! Changes to a file's bytes are independent of each other. Changes to names are journalled, so
//! a crash keeps a prefix of them. Neither kind waits for the other.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use super::operation::Place;
use crate::kernel::hash::{below, mix, of_name};
use crate::trace::text::counted;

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
    pub(super) fn crash(&mut self, key: u64) -> Vec<String> {
        let mut outcomes = Vec::new();
        let kept = below(key, self.journal.len() as u64 + 1) as usize;
        for (position, (_, change)) in self.journal.drain(..).enumerate() {
            outcomes.push(format!(
                "unsynced {} {}",
                change.describe(),
                if position < kept { "kept" } else { "lost" }
            ));
            if position < kept {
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
    pub(super) fn corrupt(&mut self, key: u64) -> Option<String> {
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
        Some(format!("bit {bit} of byte {offset} of {name} flips"))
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
    fn crash(&mut self, name: &str, key: u64, outcomes: &mut Vec<String>) {
        // Whole-file outcomes are drawn often, since with many changes chance alone would never give them.
        let (style, last) = (
            below(key, 4),
            below(mix(key, 1), self.unsynced.len() as u64),
        );
        for (position, (_, change)) in (0..).zip(self.unsynced.drain(..)) {
            let word = mix(key, 2 + position);
            let outcome = match style {
                0 => Outcome::Lost,
                1 => Outcome::Kept,
                2 if position < last => Outcome::Kept,
                2 if position > last => Outcome::Lost,
                2 => Outcome::Torn,
                _ => [Outcome::Kept, Outcome::Lost, Outcome::Torn][below(word, 3) as usize],
            };
            let result = match (outcome, &change) {
                (Outcome::Torn, Change::Write { offset, bytes }) if !bytes.is_empty() => {
                    let written = below(mix(word, 1), bytes.len() as u64) as usize;
                    write(&mut self.durable, *offset, &bytes[..written]);
                    // The length can reach the disk before the bytes do.
                    let is_padded = word & 1 == 1 && self.durable.len() < offset + bytes.len();
                    if is_padded {
                        self.durable.resize(offset + bytes.len(), 0);
                    }
                    format!(
                        "torn after {written}{}",
                        if is_padded { ", then zeros" } else { "" }
                    )
                }
                (Outcome::Kept, _) => {
                    change.apply(&mut self.durable);
                    "kept".to_owned()
                }
                _ => "lost".to_owned(),
            };
            outcomes.push(format!("unsynced {} {result}", change.describe(name)));
        }
        self.bytes.clone_from(&self.durable);
    }
}

#[derive(Clone, Copy)]
enum Outcome {
    Kept,
    Lost,
    Torn,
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
