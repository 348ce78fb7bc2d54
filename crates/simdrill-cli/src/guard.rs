//! Keeps output from costing the user a file.
//!
//! Invariant: an output replaces only an empty file or one of its own kind, as told by its contents,
//! and never an input. That is checked before a command starts, and the kind again at each write.

use std::fs::File;
use std::io::Read;
use std::path::{self, Path, PathBuf};

use crate::error::Error;

/// What a command can write.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Page,
    Timeline,
    Mermaid,
    ChromeTrace,
    Junit,
    Replay,
}

/// The output options of all commands, by the name of their field.
pub(crate) const OPTIONS: [(&str, Kind); 5] = [
    ("html", Kind::Page),
    ("timeline", Kind::Timeline),
    ("mermaid", Kind::Mermaid),
    ("chrome_trace", Kind::ChromeTrace),
    ("junit", Kind::Junit),
];

/// Every kind shows itself within this many bytes.
const START_BYTES: u64 = 1024;

/// Refuses outputs that would replace an input, each other, or a file of another kind.
pub(crate) fn allow_all(inputs: &[&Path], outputs: &[(&Path, Kind)]) -> Result<(), Error> {
    let mut taken = Vec::new();
    for &(path, kind) in outputs {
        let Some(file) = identity(path) else { continue };
        if inputs
            .iter()
            .any(|input| identity(input).as_ref() == Some(&file))
        {
            return Err(Error::at(
                path,
                "this is an input, and the output would overwrite it",
            ));
        }
        if taken.contains(&file) {
            return Err(Error::at(path, "two outputs name this file"));
        }
        taken.push(file);
        allow(path, kind)?;
    }
    Ok(())
}

/// Refuses to replace a file of another kind.
pub(crate) fn allow(path: &Path, kind: Kind) -> Result<(), Error> {
    // Reading a pipe or a device would take data from it.
    if !path.is_file() {
        return Ok(());
    }
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(START_BYTES).read_to_end(&mut start))
        .map_err(|error| {
            Error::at(
                path,
                format!("cannot be read, so it is not replaced: {error}"),
            )
        })?;
    let text = String::from_utf8_lossy(&start);
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let (name, is_alike) = match kind {
        Kind::Page => (
            "a page of simdrill's",
            text.starts_with("<!doctype html>") && text.contains("<title>simdrill</title>"),
        ),
        Kind::Timeline => (
            "a timeline",
            text.lines().next().is_some_and(begins_timeline),
        ),
        Kind::Mermaid => ("a Mermaid diagram", text.starts_with("sequenceDiagram")),
        Kind::ChromeTrace => ("a Chrome trace", text.starts_with(r#"{"displayTimeUnit""#)),
        Kind::Junit => (
            "JUnit XML",
            text.starts_with('<') && text.contains("<testsuite"),
        ),
        Kind::Replay => ("a replay file", text.starts_with("simdrill replay\n")),
    };
    if is_alike || start.is_empty() {
        return Ok(());
    }
    Err(Error::at(
        path,
        format!(
            "this is not {name}, and the output would overwrite it; name another file, or delete this one"
        ),
    ))
}

/// One name for a file however it is reached, or `None` for a pipe or a device, which hold nothing.
fn identity(path: &Path) -> Option<PathBuf> {
    match path.canonicalize() {
        Ok(found) => found.is_file().then_some(found),
        Err(_) if path.exists() => None,
        Err(_) => path::absolute(path).ok(),
    }
}

/// A run's timeline starts with a time such as `0.0ms`, and a drill's with one such as `-10.0s`.
fn begins_timeline(line: &str) -> bool {
    let time = line
        .split_once("s  ")
        .map(|(time, _)| time.trim_end_matches('m'));
    time.is_some_and(|time| time.contains('.') && time.parse::<f64>().is_ok())
        || line.ends_with("earlier events were not kept)")
}
