//! The scenario's folder, which programs know as `{here}`.
//!
//! Invariant: its path inside a node does not depend on where it really is, so neither does a run.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use simdrill_programs::Program;
use xxhash_rust::xxh3::Xxh3;

use crate::file::Problem;

pub(super) const HERE: &str = "{here}";
const MOUNT: &str = "/scenario";

pub(super) struct Folder {
    real: PathBuf,
    /// The folder, or the one above it up to which the file's paths climb.
    shared: PathBuf,
    /// What `{here}` stands for.
    seen: String,
}

impl Folder {
    /// `texts` are all those in which `{here}` will be filled in.
    pub(super) fn new<'a>(
        path: &Path,
        texts: impl Iterator<Item = &'a str>,
    ) -> Result<Self, Problem> {
        let real = Path::new(".").join(path).canonicalize().map_err(|error| {
            Problem::new(format!(
                "cannot find the scenario's folder, {}: {error}",
                path.display()
            ))
        })?;
        let paths = texts.flat_map(|text| text.split(HERE).skip(1));
        let shared = real
            .ancestors()
            .take(1 + paths.map(climb).max().unwrap_or(0))
            .last();
        let shared = shared.expect("a path is its own first ancestor").to_owned();
        let below = real.iter().skip(shared.iter().count());
        let seen = below.fold(MOUNT.to_owned(), |seen, name| {
            format!("{seen}/{}", name.display())
        });
        Ok(Self { real, shared, seen })
    }

    pub(super) fn fill_in(&self, text: &str) -> String {
        text.replace(HERE, &self.seen)
    }

    pub(super) fn show_to(&self, program: Program) -> Program {
        program.share(&self.shared, MOUNT)
    }

    /// A path that the scenario writes, with or without `{here}`, on this machine.
    pub(super) fn locate(&self, written: &str) -> PathBuf {
        let relative = written.strip_prefix(HERE);
        self.real
            .join(relative.map_or(written, |rest| rest.trim_start_matches('/')))
    }
}

/// The hash of a regular file.
pub(super) fn hash(path: &Path) -> Option<u64> {
    let (mut file, mut hasher) = (path.is_file().then(|| File::open(path))?.ok()?, Xxh3::new());
    io::copy(&mut file, &mut hasher).ok()?;
    Some(hasher.digest())
}

/// How far above its start a path such as `/../target/server` leads.
fn climb(path: &str) -> usize {
    let names = path.split('/').filter(|name| !["", "."].contains(name));
    let is_parent = |name: &&str| name.split([' ', ':', '\n', '"', '\'']).next() == Some("..");
    names.take_while(is_parent).count()
}
