//! A file of the node's own: its bytes, what is durable, and the changes that a crash may undo.
//!
//! To be mapped or run, a file needs a real copy, its mirror. What a program stores into a mapping
//! is seen only there, and becomes a change like any other when the file is synced or crashes.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::{Whence, lseek};
use simdrill::driver::{self, WriteFate};
use simdrill_support::counted;

use super::image::{Image, PAGE};

/// Past either limit the oldest changes become durable, as a real kernel writes them back in time.
const UNSYNCED_CHANGES_MAX: usize = 1 << 16;
const UNSYNCED_BYTES_MAX: usize = 64 << 20;
/// With more unsynced changes than this, the timeline gives their fates in one line.
const FATES_LISTED_MAX: usize = 8;
/// The name of a mirror is this and its file's number.
pub(super) const MIRROR_PREFIX: &str = "simdrill-file-";

#[derive(Default)]
pub(crate) struct Content {
    bytes: Image,
    /// None for a file that is only in memory.
    history: Option<History>,
    mirror: Option<File>,
    is_mapped_writable: bool,
}

#[derive(Default)]
struct History {
    durable: Image,
    unsynced: VecDeque<Unsynced>,
    unsynced_bytes: usize,
    /// How many changes have been made durable.
    settled: u64,
}

struct Unsynced {
    change: Change,
    /// It was synced by itself, while older changes were not.
    is_safe: bool,
    /// The parts of a write that a sync of a range has covered.
    safe_parts: Vec<Range<usize>>,
}

enum Change {
    Write { offset: u64, bytes: Vec<u8> },
    Resize(u64),
}

impl Content {
    pub(crate) fn new(is_on_disk: bool, bytes: &[u8]) -> Self {
        let mut image = Image::default();
        image.write(0, bytes);
        let history = is_on_disk.then(|| History {
            durable: image.clone(),
            ..History::default()
        });
        Self {
            bytes: image,
            history,
            ..Self::default()
        }
    }

    pub(crate) fn len(&self) -> u64 {
        self.bytes.len()
    }

    pub(crate) fn stored_bytes(&self) -> u64 {
        self.bytes.stored_bytes()
    }

    pub(crate) fn read(&self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = self.bytes.read(offset, count);
        if let Some(mirror) = self.mirror.as_ref().filter(|_| self.is_mapped_writable) {
            mirror.read_exact_at(&mut bytes, offset)?;
        }
        Ok(bytes)
    }

    pub(crate) fn write(&mut self, offset: u64, bytes: Vec<u8>) -> io::Result<()> {
        if let Some(mirror) = &self.mirror {
            mirror.write_all_at(&bytes, offset)?;
        }
        self.change(Change::Write { offset, bytes });
        Ok(())
    }

    pub(crate) fn resize(&mut self, length: u64) -> io::Result<()> {
        if length != self.len() {
            if let Some(mirror) = &self.mirror {
                mirror.set_len(length)?;
            }
            self.change(Change::Resize(length));
        }
        Ok(())
    }

    pub(crate) fn mirror(&mut self, number: u64, for_writing: bool) -> io::Result<&File> {
        self.is_mapped_writable |= for_writing;
        let mirror = match self.mirror.take() {
            Some(mirror) => mirror,
            None => {
                let name = format!("{MIRROR_PREFIX}{number}");
                let mirror = File::from(memfd_create(name.as_str(), MFdFlags::MFD_CLOEXEC)?);
                mirror.set_len(self.len())?;
                for (offset, page) in self.bytes.pages() {
                    mirror.write_all_at(page, offset)?;
                }
                mirror
            }
        };
        Ok(self.mirror.insert(mirror))
    }

    /// What a sync that begins now covers.
    pub(crate) fn sync_point(&mut self) -> u64 {
        self.absorb();
        let history = self.history.as_ref();
        history.map_or(0, |history| history.settled + history.unsynced.len() as u64)
    }

    /// Makes the changes before `point` durable, or only what they wrote within `range`.
    pub(crate) fn finish_sync(&mut self, point: u64, range: Option<Range<u64>>) {
        let Some(history) = &mut self.history else {
            return;
        };
        let covered = point.saturating_sub(history.settled) as usize;
        for unsynced in history.unsynced.iter_mut().take(covered) {
            match (&unsynced.change, &range) {
                (Change::Write { offset, bytes }, Some(range)) => {
                    let inside =
                        |at: u64| at.saturating_sub(*offset).min(bytes.len() as u64) as usize;
                    let part = inside(range.start)..inside(range.end);
                    unsynced.is_safe |= part.len() == bytes.len();
                    if !part.is_empty() && !unsynced.safe_parts.contains(&part) {
                        unsynced.safe_parts.push(part);
                    }
                }
                // The bytes could not be read back without the length.
                _ => unsynced.is_safe = true,
            }
        }
        history.settle();
    }

    /// Keeps, loses or tears each unsynced change, and says which.
    pub(super) fn crash(&mut self, name: &str, key: u64) -> Vec<String> {
        self.absorb();
        (self.mirror, self.is_mapped_writable) = (None, false);
        let Some(history) = &mut self.history else {
            return Vec::new();
        };
        let unsynced = std::mem::take(&mut history.unsynced);
        let lengths: Vec<usize> = unsynced.iter().map(|each| each.change.written()).collect();
        let mut outcomes = Vec::new();
        for (
            Unsynced {
                change,
                is_safe,
                safe_parts,
            },
            fate,
        ) in unsynced.iter().zip(driver::write_fates(key, &lengths))
        {
            let outcome = change.meet(
                if *is_safe { WriteFate::Kept } else { fate },
                &mut history.durable,
            );
            if let Change::Write { offset, bytes } = change {
                for part in safe_parts {
                    history
                        .durable
                        .write(offset + part.start as u64, &bytes[part.clone()]);
                }
            }
            outcomes.extend((!is_safe).then_some((change, outcome)));
        }
        history.unsynced_bytes = 0;
        self.bytes = history.durable.clone();
        if outcomes.len() <= FATES_LISTED_MAX {
            let line = |(change, outcome): &(&Change, String)| {
                format!("unsynced {} {outcome}", change.describe(name))
            };
            return outcomes.iter().map(line).collect();
        }
        let [kept, lost, torn] = ["kept", "lost", "torn"].map(|word| {
            outcomes
                .iter()
                .filter(|(_, outcome)| outcome.starts_with(word))
                .count()
        });
        vec![format!(
            "{} unsynced changes to {name}: {kept} kept, {lost} lost, {torn} torn",
            outcomes.len()
        )]
    }

    pub(super) fn has_durable_bytes(&self) -> bool {
        self.history
            .as_ref()
            .is_some_and(|history| history.durable.stored_bytes() > 0)
    }

    /// Flips one durable bit that is not in a hole, and gives its byte and its place there.
    pub(super) fn corrupt(&mut self, key: u64) -> Option<(u64, u64)> {
        self.absorb();
        let history = self.history.as_mut()?;
        let pages: Vec<_> = history.durable.pages().collect();
        let (start, page) = pages[(key >> 32) as usize % pages.len()];
        let (inside, bit) = ((key >> 3) as usize % page.len(), key % 8);
        let (offset, flipped) = (start + inside as u64, page[inside] ^ 1 << bit);
        history.durable.write(offset, &[flipped]);
        self.bytes = history.durable.clone();
        history
            .unsynced
            .iter()
            .for_each(|unsynced| unsynced.change.apply(&mut self.bytes));
        if let Some(mirror) = &self.mirror {
            mirror
                .write_all_at(&self.bytes.read(offset, 1), offset)
                .ok()?;
        }
        Some((offset, bit))
    }

    fn change(&mut self, change: Change) {
        change.apply(&mut self.bytes);
        if let Some(history) = &mut self.history {
            history.unsynced_bytes += change.written();
            history.unsynced.push_back(Unsynced {
                change,
                is_safe: false,
                safe_parts: Vec::new(),
            });
            history.settle();
        }
    }

    /// Turns each page that a program has changed through a mapping into a write.
    fn absorb(&mut self) {
        if !self.is_mapped_writable || self.history.is_none() {
            return;
        }
        let Some(mirror) = self.mirror.take() else {
            return;
        };
        let mut next = 0;
        while let Ok(offset) = lseek(&mirror, next, Whence::SeekData) {
            let known = self.bytes.read(offset as u64, PAGE);
            let mut bytes = vec![0; known.len()];
            mirror
                .read_exact_at(&mut bytes, offset as u64)
                .expect("a mirror is as long as its file");
            if bytes != known {
                self.change(Change::Write {
                    offset: offset as u64,
                    bytes,
                });
            }
            next = offset + PAGE as i64;
        }
        self.mirror = Some(mirror);
    }
}

impl History {
    fn settle(&mut self) {
        while let Some(oldest) = self.unsynced.front()
            && (oldest.is_safe
                || self.unsynced.len() > UNSYNCED_CHANGES_MAX
                || self.unsynced_bytes > UNSYNCED_BYTES_MAX)
        {
            oldest.change.apply(&mut self.durable);
            self.unsynced_bytes -= oldest.change.written();
            self.settled += 1;
            self.unsynced.pop_front();
        }
    }
}

impl Change {
    fn written(&self) -> usize {
        match self {
            Change::Write { bytes, .. } => bytes.len(),
            Change::Resize(_) => 0,
        }
    }

    fn apply(&self, image: &mut Image) {
        match self {
            Change::Write { offset, bytes } => image.write(*offset, bytes),
            Change::Resize(length) => image.resize(*length),
        }
    }

    fn meet(&self, fate: WriteFate, durable: &mut Image) -> String {
        match (fate, self) {
            (WriteFate::Kept, _) => {
                self.apply(durable);
                "kept".to_owned()
            }
            (WriteFate::Torn { written, is_padded }, Change::Write { offset, bytes }) => {
                durable.write(*offset, &bytes[..written]);
                let end = offset + bytes.len() as u64;
                if is_padded && durable.len() < end {
                    durable.resize(end);
                    return format!("torn after {written}, then zeros");
                }
                format!("torn after {written}")
            }
            _ => "lost".to_owned(),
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
