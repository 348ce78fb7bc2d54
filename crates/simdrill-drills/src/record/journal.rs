//! A record on disk: `NAME.jsonl` while the drill runs, then `NAME.json` and `NAME.md` beside it.
//!
//! The journal's first line is the record as it stood before injection, and each later line is one
//! timeline entry, so a killed runner leaves it readable up to its last event. A new drill never
//! takes a name that is in use. The journal's lock keeps out a review while the drill runs, and
//! makes reviews take turns.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use simdrill_support::AtomicWrite;

use super::data::Record;
use super::header::Header;
use super::review::ReviewError;
use crate::plan::Mode;
use crate::timeline::{Entry, Timeline};

/// The largest record that is read. One with the most snapshots that preflight allows is smaller.
const BYTES_MAX: u64 = 64 << 20;

/// The record of a running drill.
#[derive(Debug)]
pub struct Journal {
    file: File,
    path: PathBuf,
    /// Only a live drill is worth a wait for the disk; a rehearsal can be run again.
    durable: bool,
}

/// Why a record could not be read, written or reviewed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    /// The file system refused.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// What it said.
        cause: io::Error,
    },
    /// A later release wrote the file.
    #[error(
        "{}: version {version} is newer than this program, which reads up to version {}; upgrade simdrill",
        path.display(),
        Header::VERSION
    )]
    Newer {
        /// The file.
        path: PathBuf,
        /// Its format's version.
        version: u64,
    },
    /// The file is not a record.
    #[error("{} is not a drill record: {reason}", path.display())]
    Format {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// Its drill is still running.
    #[error("{} is in use: its drill is still running", .0.display())]
    Busy(PathBuf),
    /// The name that the record's Markdown would take belongs to another file.
    #[error("{} is not this record's page, and a review would overwrite it; rename either file", .0.display())]
    PageTaken(PathBuf),
    /// The addition to the review is not valid.
    #[error(transparent)]
    Review(#[from] ReviewError),
}

impl Journal {
    /// Writes the first half of `record` to a new file in `directory`, named after the drill.
    /// Its timeline is left out: [`append`](Self::append) that.
    pub fn create(directory: &Path, record: &Record) -> Result<Self, RecordError> {
        fs::create_dir_all(directory).map_err(at(directory))?;
        let stem = file_stem(&record.header.id);
        let mut run = 0u64;
        let (file, path) = loop {
            run += 1;
            let path = directory.join(if run == 1 {
                format!("{stem}.jsonl")
            } else {
                format!("{stem}-{run}.jsonl")
            });
            // The command draws its report beside the record.
            if ["json", "md", "html"]
                .iter()
                .any(|kind| path.with_extension(kind).symlink_metadata().is_ok())
            {
                continue;
            }
            match File::options().append(true).create_new(true).open(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                opened => break (opened.map_err(at(&path))?, path),
            }
        };
        file.lock().map_err(at(&path))?;
        let mut journal = Self {
            file,
            path,
            durable: record.header.mode == Mode::Live,
        };
        journal.write_lines(&[Record {
            timeline: Timeline::default(),
            ..record.clone()
        }])?;
        Ok(journal)
    }

    /// Adds events. For a live drill they are on the disk when it returns.
    pub fn append(&mut self, entries: &[Entry]) -> Result<(), RecordError> {
        if entries.is_empty() {
            Ok(())
        } else {
            self.write_lines(entries)
        }
    }

    /// The journal's own path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes the whole record as JSON and as Markdown, and returns the path of the JSON.
    pub fn finish(self, record: &Record) -> Result<PathBuf, RecordError> {
        let path = self.path.with_extension("json");
        save(record, &path, Existing::Keep, self.durable)?;
        Ok(path)
    }

    fn write_lines(&mut self, values: &[impl Serialize]) -> Result<(), RecordError> {
        let line = |value| serde_json::to_string(value).expect("a record is plain data") + "\n";
        let lines: String = values.iter().map(line).collect();
        self.file
            .write_all(lines.as_bytes())
            .map_err(at(&self.path))?;
        if self.durable {
            self.file.sync_data().map_err(at(&self.path))?;
        }
        Ok(())
    }
}

impl Record {
    /// Reads a record, given any of its three files. If only the journal exists, the result is
    /// [`Interrupted`](super::data::Status::Interrupted) and holds every event that was written whole.
    pub fn load(path: &Path) -> Result<Self, RecordError> {
        let json = json_path(path);
        let lines = json.with_extension("jsonl");
        let journal = !json.exists() && lines.exists();
        let path = if journal { &lines } else { &json };
        let malformed = |reason: String| RecordError::Format {
            path: path.to_owned(),
            reason,
        };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(BYTES_MAX + 1).read_to_end(&mut bytes))
            .map_err(at(path))?;
        if bytes.len() as u64 > BYTES_MAX {
            return Err(malformed("it is larger than 64 MiB".to_owned()));
        }
        if bytes.iter().take(4).any(|&byte| byte == 0) {
            return Err(malformed(
                "it is not UTF-8 text; save it as UTF-8".to_owned(),
            ));
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let version = version_of(bytes).map_err(malformed)?;
        if version > Header::VERSION.into() {
            let path = path.to_owned();
            return Err(RecordError::Newer { path, version });
        }
        let mut record = parse(bytes, journal).map_err(malformed)?;
        record.settle_review();
        Ok(record)
    }

    /// Adds to the review of the record at `path`, and returns the result.
    /// Nothing changes but the review and the format's version, and if `add` fails, nothing at all.
    pub fn amend(
        path: &Path,
        add: impl FnOnce(&mut Self) -> Result<(), ReviewError>,
    ) -> Result<Self, RecordError> {
        let json = json_path(path);
        let journal = json.with_extension("jsonl");
        // A record that was copied without its journal is its own lock.
        let _lock = lock(if journal.exists() { &journal } else { &json })?;
        let before = Self::load(path)?;
        check_page_is_own(&before, &json.with_extension("md"))?;
        let mut changed = before.clone();
        add(&mut changed)?;
        let mut record = Self {
            review: changed.review,
            ..before
        };
        record.header.version = Header::VERSION;
        save(&record, &json, Existing::Replace, true)?;
        Ok(record)
    }
}

fn version_of(bytes: &[u8]) -> Result<u64, String> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object")]
    struct Versioned {
        version: u64,
    }
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<Versioned>();
    let first = values.next().ok_or("it is empty")?;
    Ok(first.map_err(|error| error.to_string())?.version)
}

/// Reads straight into the record's own types, which keeps each error's line and column.
fn parse(bytes: &[u8], is_journal: bool) -> Result<Record, String> {
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    let mut record = Record::deserialize(&mut reader).map_err(|error| error.to_string())?;
    let mut entries = record.timeline.entries().to_vec();
    for entry in reader.into_iter::<Entry>() {
        match entry {
            _ if !is_journal => {
                return Err(
                    "more follows the record; a journal's name must end in `.jsonl`".to_owned(),
                );
            }
            Ok(entry) => entries.push(entry),
            // The runner died in the middle of this line.
            Err(error) if error.is_eof() => break,
            Err(error) => return Err(error.to_string()),
        }
    }
    record.timeline = Timeline::sorted(entries);
    Ok(record)
}

#[derive(Clone, Copy)]
enum Existing {
    Keep,
    Replace,
}

/// Each file appears whole or not at all.
fn save(
    record: &Record,
    json_path: &Path,
    existing: Existing,
    durable: bool,
) -> Result<(), RecordError> {
    let writing = AtomicWrite {
        may_replace: matches!(existing, Existing::Replace),
        is_synced: durable,
    };
    let json = serde_json::to_string_pretty(record).expect("a record is plain data") + "\n";
    for (path, text) in [
        (json_path.to_owned(), json),
        (json_path.with_extension("md"), record.to_markdown()),
    ] {
        writing.write(&path, text.as_bytes()).map_err(at(&path))?;
    }
    Ok(())
}

/// A record that was copied to `notes.json` must not cost its owner their `notes.md`.
fn check_page_is_own(record: &Record, path: &Path) -> Result<(), RecordError> {
    let page = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        page => page.map_err(at(path))?,
    };
    let page = String::from_utf8_lossy(&page);
    let heading = page.trim_start_matches('\u{feff}').lines().next();
    match heading == record.to_markdown().lines().next() {
        true => Ok(()),
        false => Err(RecordError::PageTaken(path.to_owned())),
    }
}

/// Waits about two seconds, which outlasts other reviews but not a drill.
fn lock(path: &Path) -> Result<File, RecordError> {
    let file = File::open(path).map_err(at(path))?;
    for _ in 0..100 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            Err(TryLockError::Error(error)) => return Err(at(path)(error)),
        }
    }
    Err(RecordError::Busy(path.to_owned()))
}

fn json_path(path: &Path) -> PathBuf {
    match has_extension(path, "jsonl") || has_extension(path, "md") {
        true => path.with_extension("json"),
        false => path.to_owned(),
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

/// An id is the user's text, and must not be able to name another directory.
fn file_stem(id: &str) -> String {
    let safe = |letter: char| {
        if letter.is_alphanumeric() || letter == '_' {
            letter
        } else {
            '-'
        }
    };
    match id
        .chars()
        .take(50)
        .map(safe)
        .collect::<String>()
        .trim_matches('-')
    {
        "" => "drill".to_owned(),
        stem => stem.to_owned(),
    }
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> RecordError {
    move |cause| RecordError::Io {
        path: path.to_owned(),
        cause,
    }
}
