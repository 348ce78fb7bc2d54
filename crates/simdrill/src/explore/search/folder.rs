//! The files in which searches leave their cases.
//!
//! A search writes one file, named for its contents, and only then deletes those that it went on
//! from. So a folder is whole at every moment, and folders merge by copying their files together.
//! A file is the magic line, the format (32 bits, little-endian), the body's XXH3 (64) and the
//! postcard body.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, mem};

use serde::{Deserialize, Serialize};
use simdrill_support::write_atomically;

use super::corpus::Case;
use crate::explore::regressions::stem;
use crate::kernel::hash::of_bytes;

const MAGIC: &[u8] = b"simdrill search\n";
const FORMAT_VERSION: u32 = 1;
const EXTENSION: &str = "search";
/// Several times what the most cases that a search keeps can take.
const FILE_BYTES_MAX: u64 = 1 << 30;

/// Why a search's folder could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FolderError {
    path: PathBuf,
    cause: String,
}

/// The body of a file. A new field needs a new format.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::explore) struct Memory {
    pub(super) name: String,
    /// No seed from this one on has been run.
    pub(super) next_seed: u64,
    pub(super) idle_runs: u64,
    pub(super) cases: Vec<Case>,
}

pub(super) struct Saved {
    pub(super) memory: Memory,
    pub(super) checksum: u64,
    /// None if it is in a folder that is only read.
    pub(super) path: Option<PathBuf>,
}

/// Writes a search's file, in place of its earlier ones.
pub(in crate::explore) struct Keeper {
    pub(super) folder: PathBuf,
    pub(super) earlier: Vec<PathBuf>,
}

impl Keeper {
    pub(in crate::explore) fn save(&mut self, memory: &Memory) -> Result<(), FolderError> {
        let body = postcard::to_allocvec(memory).expect("plain data encodes");
        let checksum = of_bytes(&body);
        let name = format!("{}-{checksum:016x}.{EXTENSION}", stem(&memory.name));
        let path = self.folder.join(name);
        let bytes = [
            MAGIC,
            &FORMAT_VERSION.to_le_bytes(),
            &checksum.to_le_bytes(),
            &body,
        ];
        write_atomically(&path, &bytes.concat()).map_err(at(&path))?;
        let earlier = mem::replace(&mut self.earlier, vec![path.clone()]);
        for earlier in earlier.iter().filter(|earlier| **earlier != path) {
            unless_gone(fs::remove_file(earlier)).map_err(at(earlier))?;
        }
        Ok(())
    }
}

/// The files of a search's own folder.
pub(super) fn open(folder: &Path) -> Result<Vec<Arc<Saved>>, FolderError> {
    fs::create_dir_all(folder).map_err(at(folder))?;
    read_all(folder, true)
}

/// The files of another's.
pub(super) fn borrow(folder: &Path) -> Result<Vec<Arc<Saved>>, FolderError> {
    let saved = read_all(folder, false)?;
    if saved.is_empty() {
        return Err(at(folder)(io::Error::other(
            "no search has been saved here",
        )));
    }
    Ok(saved)
}

fn read_all(folder: &Path, is_own: bool) -> Result<Vec<Arc<Saved>>, FolderError> {
    let mut all = Vec::new();
    for entry in fs::read_dir(folder).map_err(at(folder))? {
        let path = entry.map_err(at(folder))?.path();
        let is_ours = (path.extension()).is_some_and(|end| end.eq_ignore_ascii_case(EXTENSION));
        if is_ours && let Some((memory, checksum)) = unless_gone(read(&path)).map_err(at(&path))? {
            let path = is_own.then_some(path);
            all.push(Arc::new(Saved {
                memory,
                checksum,
                path,
            }));
        }
    }
    Ok(all)
}

fn read(path: &Path) -> io::Result<(Memory, u64)> {
    let refuse = |why: &str| io::Error::other(why.to_owned());
    let foreign = || refuse("this is not the file of a simdrill search; move it away");
    let damaged = || refuse("this file is damaged; delete it, and the search goes on without it");
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > FILE_BYTES_MAX {
        return Err(foreign());
    }
    let bytes = fs::read(path)?;
    let rest = bytes.strip_prefix(MAGIC).ok_or_else(foreign)?;
    let (format, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
    let format = u32::from_le_bytes(*format);
    if format > FORMAT_VERSION {
        return Err(refuse(&format!(
            "this file has format {format}, and this simdrill reads up to {FORMAT_VERSION}; upgrade to read it"
        )));
    }
    let (checksum, body) = rest.split_first_chunk().ok_or_else(damaged)?;
    let checksum = u64::from_le_bytes(*checksum);
    let memory = (checksum == of_bytes(body)).then(|| postcard::from_bytes(body).ok());
    Ok((memory.flatten().ok_or_else(damaged)?, checksum))
}

/// Another shard in the same folder may have replaced the file.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn at(path: &Path) -> impl Fn(io::Error) -> FolderError {
    move |error| FolderError {
        path: path.to_owned(),
        cause: error.to_string(),
    }
}
