//! Hashes the executables that a run rests on, so that a replay can say when one has changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use xxhash_rust::xxh3::Xxh3;

/// A file's device, inode, length and time of last change.
type Version = (u64, u64, u64, i64, i64);

/// An executable may be 100 MB, and a sweep runs it thousands of times.
static HASHES: Mutex<BTreeMap<Version, u64>> = Mutex::new(BTreeMap::new());

pub(super) fn hash_of(real: &Path) -> io::Result<u64> {
    let file = File::open(real)?;
    let facts = file.metadata()?;
    let version = (
        facts.dev(),
        facts.ino(),
        facts.len(),
        facts.ctime(),
        facts.ctime_nsec(),
    );
    let mut hashes = HASHES.lock().unwrap_or_else(PoisonError::into_inner);
    let hash = hashes
        .get(&version)
        .copied()
        .map_or_else(|| hash(file), Ok)?;
    hashes.insert(version, hash);
    Ok(hash)
}

fn hash(file: File) -> io::Result<u64> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 20, file), Xxh3::new());
    while let piece @ [_, ..] = reader.fill_buf()? {
        hasher.update(piece);
        let count = piece.len();
        reader.consume(count);
    }
    Ok(hasher.digest())
}
