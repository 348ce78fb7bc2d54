//! The replay file: a fixed header, then the postcard body.
//!
//! The header is the magic line, then little-endian words: the format (32 bits), the model
//! version (32), the body's length (64) and its XXH3 (64). Format 2 adds to the end of the body, and is
//! written only for a run that needs it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use simdrill_support::write_atomically;

use super::plan::Item;
use super::replay::{Later, Replay, Stored};
use crate::fault::script::Variation;
use crate::fault::spec::{DRIFT_PPM, Harm, Kind, Spec};
use crate::kernel::MODEL_VERSION;
use crate::kernel::hash::of_bytes;

const MAGIC: &[u8; 16] = b"simdrill replay\n";
const FORMAT_VERSION: u32 = 2;
const FILE_BYTES_MAX: u64 = 64 << 20;

/// Why a replay file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The file system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file does not begin as a replay file does.
    #[error("not a simdrill replay file")]
    NotAReplay,
    /// The file is larger than any replay may be.
    #[error("a replay file is at most 64 MiB")]
    TooLarge,
    /// The file ends early.
    #[error("the replay file is truncated")]
    Truncated,
    /// The contents do not match their checksum, or make no sense.
    #[error("the replay file has been altered: its contents do not match its header")]
    Altered,
    /// A later release wrote the file.
    #[error(
        "the replay file is from a newer simdrill (format {format}, model {model}), and this one reads up to format {FORMAT_VERSION}, model {MODEL_VERSION}; upgrade to read it"
    )]
    #[non_exhaustive]
    Newer {
        /// The file's format version.
        format: u32,
        /// The file's model version.
        model: u32,
    },
}

impl Replay {
    /// Reads a replay file.
    pub fn load(path: impl AsRef<Path>) -> Result<Replay, ReplayError> {
        let mut bytes = Vec::new();
        File::open(path)?
            .take(FILE_BYTES_MAX + 1)
            .read_to_end(&mut bytes)?;
        decode(&bytes)
    }

    /// Writes a replay file, and its folder if need be. A reader sees the old file or the whole new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), ReplayError> {
        let (format, body) = match addition(&self.stored) {
            None => (1, postcard::to_allocvec(&self.stored)),
            Some(more) => (FORMAT_VERSION, postcard::to_allocvec(&(&self.stored, more))),
        };
        let body = body.expect("plain data encodes");
        let versions = [format, self.model].map(u32::to_le_bytes).concat();
        let check = [body.len() as u64, of_bytes(&body)]
            .map(u64::to_le_bytes)
            .concat();
        let bytes = [MAGIC, &versions[..], &check, &body].concat();
        if bytes.len() as u64 > FILE_BYTES_MAX {
            return Err(ReplayError::TooLarge);
        }
        Ok(write_atomically(path.as_ref(), &bytes)?)
    }
}

fn decode(bytes: &[u8]) -> Result<Replay, ReplayError> {
    let Some(mut rest) = bytes.strip_prefix(MAGIC) else {
        return Err(if MAGIC.starts_with(bytes) {
            ReplayError::Truncated
        } else {
            ReplayError::NotAReplay
        });
    };
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(ReplayError::TooLarge);
    }
    let (format, model) = (
        u32::from_le_bytes(take(&mut rest)?),
        u32::from_le_bytes(take(&mut rest)?),
    );
    if format > FORMAT_VERSION || model > MODEL_VERSION {
        return Err(ReplayError::Newer { format, model });
    }
    let (length, checksum) = (
        u64::from_le_bytes(take(&mut rest)?),
        u64::from_le_bytes(take(&mut rest)?),
    );
    let is_whole = of_bytes(rest) == checksum;
    if !is_whole && (rest.len() as u64) < length {
        return Err(ReplayError::Truncated);
    }
    let is_intact = is_whole && rest.len() as u64 == length && format > 0 && model > 0;
    let stored = is_intact.then(|| decode_body(format, rest)).flatten();
    let mut replay = Replay::new(stored.filter(is_sound).ok_or(ReplayError::Altered)?);
    replay.model = model;
    Ok(replay)
}

fn decode_body(format: u32, bytes: &[u8]) -> Option<Stored> {
    let (mut stored, rest) = postcard::take_from_bytes::<Stored>(bytes).ok()?;
    if format > 1 {
        let variation;
        (stored.later, variation) = postcard::from_bytes(rest).ok()?;
        if let Some(plan) = &mut stored.plan {
            plan.variation = variation;
        }
    }
    // The header has no checksum, so a wrong format must show in the body.
    (addition(&stored).is_none() == rest.is_empty()).then_some(stored)
}

/// What format 2 adds, unless all of it is as format 1 implies.
fn addition(stored: &Stored) -> Option<(Later, Variation)> {
    let variation = stored.plan.as_ref().map(|plan| plan.variation.clone());
    Some((stored.later.clone(), variation.unwrap_or_default()))
        .filter(|more| *more != Default::default())
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], ReplayError> {
    let (word, rest) = bytes.split_first_chunk().ok_or(ReplayError::Truncated)?;
    *bytes = rest;
    Ok(*word)
}

/// What the simulator relies on and the types do not promise.
fn is_sound(stored: &Stored) -> bool {
    let items = stored.plan.as_ref().map_or(&[][..], |plan| &plan.items);
    let is_wild = |item: &Item| matches!(item, Item::Chaos(Spec { kind: Kind::Node(_, Harm::Drift(ppm)), .. }) if !DRIFT_PPM.contains(ppm));
    items.len() == stored.faults.len() && !items.iter().any(is_wild)
}
