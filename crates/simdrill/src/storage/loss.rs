//! What a power cut does to changes that were not synced. It is the same for every kind of disk.

use crate::kernel::hash::{below, mix};

/// What becomes of one unsynced change to a file's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteFate {
    /// All of it reached the disk.
    Kept,
    /// None of it did.
    Lost,
    /// Its beginning did.
    Torn {
        /// How many bytes.
        written: usize,
        /// Whether the file's new length did too, so that the rest reads as zeros.
        is_padded: bool,
    },
}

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

/// The fates of one file's unsynced changes, oldest first, given how many bytes each writes.
pub fn write_fates(key: u64, lengths: &[usize]) -> Vec<WriteFate> {
    use WriteFate::{Kept, Lost, Torn};
    // Whole-file outcomes are drawn often, since with many changes chance alone would never give them.
    let (style, last) = (below(key, 4), below(mix(key, 1), lengths.len() as u64));
    let fates = (0..).zip(lengths).map(|(position, &length)| {
        let word = mix(key, 2 + position);
        let (written, is_padded) = (below(mix(word, 1), length as u64) as usize, word & 1 == 1);
        let torn = if length == 0 {
            Lost
        } else {
            Torn { written, is_padded }
        };
        match style {
            0 => Lost,
            1 => Kept,
            2 if position < last => Kept,
            2 if position > last => Lost,
            2 => torn,
            _ => [Kept, Lost, torn][below(word, 3) as usize],
        }
    });
    fates.collect()
}
