//! The contents of one disk: what is durable, and the changes on top that a crash may undo.
//!
//! Changes to a file's bytes are independent of each other. Changes to names are journalled, so
//! a crash keeps a prefix of them. Neither kind waits for the other.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use super::change::Destination;
use super::file::SyncPoint;
use super::growing::GrowingFile;
use super::loss::names_kept;
use super::operation::{Operation, Place};
use crate::kernel::hash::{mix, of_name};

const SPARE_BYTES_MAX: usize = 16 << 10;

type FileRef = Rc<RefCell<GrowingFile>>;
type Names = BTreeMap<Rc<str>, FileRef>;

#[derive(Default)]
pub(super) struct Store {
    names: Names,
    durable_names: Names,
    journal: Vec<(u64, NameChange)>,
    flights: Vec<Flight>,
    /// The buffer of a small write that has landed, for the next.
    spare: Vec<u8>,
    /// Counts operations, and so orders them and keys their draws.
    operations: u64,
}

/// A write that nothing has seen yet. It lands before the next operation, unless it is cancelled.
struct Flight {
    operation: u64,
    file: FileRef,
    name: Rc<str>,
    place: Place,
    bytes: Vec<u8>,
    destination: Destination,
    due: u64,
    is_cancelled: bool,
}

/// Both halves of a rename happen together.
struct NameChange {
    removed: Option<Rc<str>>,
    added: Option<(Rc<str>, FileRef)>,
}

/// What a sync covers, fixed when it begins.
pub(super) struct NameSync {
    file: Option<(FileRef, SyncPoint)>,
    name_change: u64,
}

impl Store {
    pub(super) fn count_operation(&mut self) -> u64 {
        self.operations += 1;
        self.operations
    }

    pub(super) fn operations(&self) -> u64 {
        self.operations
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.names.keys().map(|name| name.to_string()).collect()
    }

    /// 0 if there is no such file.
    pub(super) fn len(&self, name: &str) -> u64 {
        self.names
            .get(name)
            .map_or(0, |file| file.borrow().length())
    }

    pub(super) fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        Ok(self.file(name)?.borrow_mut().whole().read(0, usize::MAX))
    }

    /// How many of `count` bytes a full disk would take.
    pub(super) fn room(&self, name: &str, place: Place, count: u64) -> u64 {
        self.names.get(name).map_or(0, |file| {
            let mut file = file.borrow_mut();
            let offset = place.offset(file.length());
            file.whole().room(offset, count)
        })
    }

    /// Begins a write to a file, which is created if there is none.
    pub(super) fn write(
        &mut self,
        name: &str,
        place: Place,
        bytes: &[u8],
        destination: Destination,
        now: u64,
    ) {
        let (name, file) = match self.names.get_key_value(name) {
            Some((name, file)) => (name.clone(), file.clone()),
            None => self.create(name),
        };
        let mut buffer = std::mem::take(&mut self.spare);
        bytes.clone_into(&mut buffer);
        self.flights.push(Flight {
            operation: self.operations,
            file,
            name,
            place,
            bytes: buffer,
            destination,
            due: now,
            is_cancelled: false,
        });
    }

    pub(super) fn postpone(&mut self, operation: u64, time: u64) {
        if let Some(flight) = (self.flights.last_mut()).filter(|last| last.operation == operation) {
            (flight.due, flight.is_cancelled) = (flight.due.saturating_add(time), true);
        }
    }

    #[inline]
    pub(super) fn has_flights(&self) -> bool {
        !self.flights.is_empty()
    }

    /// Carries out the writes that are due by `until`, and names to `note` those that had been cancelled.
    pub(super) fn land(&mut self, until: u64, mut note: impl FnMut(String)) {
        if self.flights.len() > 1 {
            self.flights.sort_by_key(|flight| flight.due);
        }
        let due = self.flights.iter().take_while(|flight| flight.due <= until);
        let count = due.count();
        for flight in self.flights.drain(..count) {
            if let Some(line) = flight.land() {
                note(line);
            }
            if flight.bytes.capacity() <= SPARE_BYTES_MAX {
                self.spare = flight.bytes;
            }
        }
    }

    pub(super) fn resize(&mut self, name: &str, length: u64) -> io::Result<()> {
        self.file(name)?.borrow_mut().whole().resize(length);
        Ok(())
    }

    /// Renames a file or, with no new name, removes it.
    pub(super) fn rename(&mut self, from: &str, to: Option<&str>) -> io::Result<()> {
        let file = self.file(from)?.clone();
        self.change_name(NameChange {
            removed: Some(from.into()),
            added: to.map(|to| (to.into(), file)),
        });
        Ok(())
    }

    pub(super) fn begin_sync(&self, name: &str) -> NameSync {
        let name_change = self.journal.iter().rfind(|(_, change)| {
            change.removed.as_deref() == Some(name)
                || change
                    .added
                    .as_ref()
                    .is_some_and(|(added, _)| **added == *name)
        });
        let file = self.names.get(name);
        NameSync {
            file: file.map(|file| (file.clone(), file.borrow().begin_sync())),
            name_change: name_change.map_or(0, |(at, _)| *at),
        }
    }

    /// False if a sync that failed meanwhile has given up writes.
    pub(super) fn finish_sync(&mut self, sync: &NameSync) -> bool {
        if let Some((file, point)) = &sync.file
            && !file.borrow_mut().finish_sync(point)
        {
            return false;
        }
        if sync.name_change > 0 {
            let covered = self
                .journal
                .partition_point(|(at, _)| *at <= sync.name_change);
            self.journal
                .drain(..covered)
                .for_each(|(_, change)| change.apply(&mut self.durable_names));
        }
        true
    }

    /// Settles every unsynced change by `key`, and says what became of each.
    pub(super) fn crash(&mut self, key: u64) -> Vec<String> {
        let mut outcomes = Vec::new();
        let kept = names_kept(key, self.journal.len());
        for (position, (_, change)) in self.journal.drain(..).enumerate() {
            let is_kept = position < kept;
            let result = if is_kept { "kept" } else { "lost" };
            outcomes.push(format!("unsynced {} {result}", change.describe()));
            if is_kept {
                change.apply(&mut self.durable_names);
            }
        }
        self.names = self.durable_names.clone();
        for (name, file) in &self.names {
            outcomes.extend(
                file.borrow_mut()
                    .whole()
                    .crash(name, mix(key, of_name(name))),
            );
        }
        outcomes
    }

    /// Flips one durable bit, and says where.
    pub(super) fn corrupt(&mut self, key: u64) -> Option<String> {
        let candidates = self
            .durable_names
            .iter()
            .filter(|(_, file)| file.borrow_mut().whole().has_durable_bytes());
        let (name, file) = candidates.max_by_key(|(name, _)| mix(key, of_name(name)))?;
        Some(file.borrow_mut().whole().corrupt(name, key).1)
    }

    fn file(&self, name: &str) -> io::Result<&FileRef> {
        self.names.get(name).ok_or_else(|| {
            io::Error::new(io::ErrorKind::NotFound, format!("no file named {name:?}"))
        })
    }

    fn create(&mut self, name: &str) -> (Rc<str>, FileRef) {
        let created = (name.into(), FileRef::default());
        self.change_name(NameChange {
            removed: None,
            added: Some(created.clone()),
        });
        created
    }

    fn change_name(&mut self, change: NameChange) {
        change.apply(&mut self.names);
        self.journal.push((self.operations, change));
    }
}

impl Flight {
    fn land(&self) -> Option<String> {
        let mut file = self.file.borrow_mut();
        if matches!(self.place, Place::Whole) && file.length() > 0 {
            file.whole().resize(0);
        }
        let offset = self.place.offset(file.length());
        file.write(offset, &self.bytes, self.destination);
        self.is_cancelled.then(|| {
            let what = Operation::Write(self.place, &self.bytes).describe(&self.name);
            format!("a cancelled write has landed: {what}")
        })
    }
}

impl NameSync {
    pub(super) fn needs_room(&self) -> bool {
        (self.file.as_ref())
            .is_some_and(|(file, point)| file.borrow_mut().whole().sync_needs_room(point))
    }

    /// Says how many writes it gives up. Reads stop seeing them at once, so that a later sync
    /// which succeeds has still made durable all that could be read.
    pub(super) fn fail(&self, word: u64) -> u64 {
        self.file.as_ref().map_or(0, |(file, point)| {
            let mut file = file.borrow_mut();
            let dropped = file.whole().fail_sync(point, word);
            file.whole().evict();
            dropped
        })
    }
}

impl NameChange {
    fn apply(&self, names: &mut Names) {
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
