//! What a power cut does to changes that were not synced. It is the same for every kind of disk.
//!
//! **Invariant: a sector is left as it was at some time since its last sync**, less what a truncation
//! cut off. The one exception is a sector that a write added to the end of the file, which may hold
//! what the disk had there before.

use std::collections::BTreeSet;
use std::ops::Range;

use super::change::{Change, SECTOR, Sector, Write};
use super::image::Image;
use crate::kernel::hash::{below, mix};
use crate::trace::text::counted;

/// With more unsynced changes than this, the timeline gives their fates in one line.
const FATES_LISTED_MAX: usize = 8;

/// Files that a driver keeps for a node. Its methods must not call the simulator.
pub trait Volume {
    /// Settles all that was not synced by `key`, and says what became of it, in timeline lines.
    fn crash(&self, key: u64) -> Vec<String>;
    /// Flips one synced bit chosen by `key` and says which, unless there is none.
    fn corrupt(&self, key: u64) -> Option<String>;
}

/// How many of the unsynced changes to names survive. They are journalled, so it is the first so many.
pub fn names_kept(key: u64, unsynced: usize) -> usize {
    below(key, unsynced as u64 + 1) as usize
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Kept,
    Lost,
    /// With a random word that says how.
    Torn(u64),
}

/// A file on the disk while the power fails.
struct Wreck<'a> {
    /// Sectors are written whole, so this may be longer than the file.
    image: &'a mut Image,
    length: u64,
    /// From here on the file has never had a sector.
    frontier: u64,
    /// What writes added past the frontier.
    tail: Vec<Range<u64>>,
    /// The offsets of the sectors that have been written.
    written: BTreeSet<u64>,
}

/// Puts what survives of `changes` on `durable`, and says what that was, in timeline lines.
pub(super) fn strike(durable: &mut Image, changes: &[Change], name: &str, key: u64) -> Vec<String> {
    let mut wreck = Wreck {
        length: durable.len(),
        frontier: durable.len().next_multiple_of(SECTOR),
        image: durable,
        tail: Vec::new(),
        written: BTreeSet::new(),
    };
    let mut outcomes = Vec::new();
    for (change, fate) in changes.iter().zip(fates(key, changes.len() as u64)) {
        let outcome = match &change.write {
            Some(write) => wreck.write(change, write, fate),
            None => wreck.resize(change, fate),
        };
        wreck.frontier = wreck.frontier.max(change.length);
        outcomes.extend((!change.is_safe()).then_some((change, outcome)));
    }
    wreck.image.resize(wreck.length);
    let mut lines = describe(&outcomes, name);
    let stale = wreck.uncover(mix(!key, 0));
    lines.extend(stale.map(|(offset, count)| {
        let count = counted(count, "stale byte");
        format!("{name} is left with {count}, the first at {offset}")
    }));
    lines
}

fn fates(key: u64, count: u64) -> impl Iterator<Item = Fate> {
    use Fate::{Kept, Lost, Torn};
    // Whole-file outcomes are drawn often, since with many changes chance alone would never give them.
    let (style, last) = (below(key, 4), below(mix(key, 1), count));
    (0..count).map(move |position| {
        let word = mix(key, 2 + position);
        match style {
            0 => Lost,
            1 => Kept,
            2 if position < last => Kept,
            2 if position > last => Lost,
            2 => Torn(word),
            _ => [Kept, Lost, Torn(word)][below(word, 3) as usize],
        }
    })
}

impl Fate {
    /// Whether the sector at `position` among `count` is written. A torn write misses one, and with
    /// it all that follow, no other, or any.
    fn spares(self, position: u64, count: u64) -> bool {
        let Fate::Torn(word) = self else {
            return self == Fate::Kept;
        };
        let missed = below(mix(word, 1), count);
        match below(mix(word, 2), 3) {
            0 => position < missed,
            1 => position != missed,
            _ => position != missed && mix(word, 3 + position) & 1 == 1,
        }
    }
}

impl Wreck<'_> {
    fn resize(&mut self, change: &Change, fate: Fate) -> String {
        if fate != Fate::Kept && !change.is_length_safe {
            return "lost".to_owned();
        }
        self.length = change.length;
        self.image.resize(self.length);
        for range in &mut self.tail {
            range.end = range.end.min(self.length);
        }
        "kept".to_owned()
    }

    fn write(&mut self, change: &Change, write: &Write, fate: Fate) -> String {
        let (count, mut landed, mut reach) = (write.sectors.len() as u64, 0, 0);
        for (position, state) in write.sectors.iter().enumerate() {
            let is_spared = *state == Sector::Dirty && fate.spares(position as u64, count);
            if is_spared || *state == Sector::Safe {
                let (offset, bytes) = write.sector(position);
                self.image.write(offset, bytes);
                self.written.insert(offset);
                (landed, reach) = (landed + 1, offset + SECTOR);
            }
        }
        let (before, end) = (self.length, write.range.end);
        // The length is in the journal, which does not wait for the sectors.
        let has_length = match fate {
            Fate::Torn(word) => word & 1 == 1 || landed == 0,
            _ => fate == Fate::Kept,
        };
        if before < end && (has_length || change.is_length_safe || reach >= end) {
            self.length = change.length;
        } else if reach < end {
            self.length = before.max(reach);
        }
        let added = write.range.start.max(self.frontier)..end;
        self.tail.extend((!added.is_empty()).then_some(added));
        match landed {
            0 if self.length == before => "lost".to_owned(),
            0 => "torn: only the new length is kept".to_owned(),
            _ if landed == count => "kept".to_owned(),
            _ => format!("torn: {landed} of {count} sectors kept"),
        }
    }

    /// In half of all crashes, fills the part of the new tail that was never written with other
    /// bytes than zeros. Gives the offset of the first, and their number.
    fn uncover(self, key: u64) -> Option<(u64, u64)> {
        let mut stale = None;
        for range in self.tail.into_iter().filter(|_| key & 1 == 1) {
            let end = range.end.min(self.length);
            for sector in (range.start / SECTOR..end.div_ceil(SECTOR)).map(|index| index * SECTOR) {
                let part = range.start.max(sector)..end.min(sector + SECTOR);
                if !part.is_empty() && !self.written.contains(&sector) {
                    let bytes: Vec<u8> = part.clone().map(|at| mix(key, at) as u8).collect();
                    self.image.write(part.start, &bytes);
                    stale.get_or_insert((part.start, 0)).1 += bytes.len() as u64;
                }
            }
        }
        stale
    }
}

fn describe(outcomes: &[(&Change, String)], name: &str) -> Vec<String> {
    if outcomes.len() <= FATES_LISTED_MAX {
        let line = |(change, outcome): &(&Change, String)| {
            format!("unsynced {} {outcome}", change.describe(name))
        };
        return outcomes.iter().map(line).collect();
    }
    let [kept, lost, torn] = ["kept", "lost", "torn"].map(|word| {
        let alike = outcomes.iter().filter(|(_, fate)| fate.starts_with(word));
        alike.count()
    });
    let all = outcomes.len();
    vec![format!(
        "{all} unsynced changes to {name}: {kept} kept, {lost} lost, {torn} torn"
    )]
}
