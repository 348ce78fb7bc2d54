//! Reads the files that commands are given.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use simdrill_scenario::file::Source;
use simdrill_scenario::{Registry, Scenario};

use crate::error::Error;
use crate::output;

/// A checked scenario. Its warnings go to standard error.
pub(crate) fn read_scenario(path: &Path, registry: &Registry) -> Result<Scenario, Error> {
    let scenario = registry.read(Source::open(path)?)?;
    for warning in scenario.warnings() {
        output::note(format_args!("warning: {warning}"));
    }
    Ok(scenario)
}

/// A UTF-8 file, or several joined, with LF line ends and no byte-order marks.
/// `-` is standard input.
pub(crate) fn read_text(path: &Path, mib_max: u64) -> Result<String, Error> {
    let bytes =
        read(path, mib_max).map_err(|error| Error::at(path, format!("cannot be read: {error}")))?;
    // UTF-16 without a byte-order mark is valid UTF-8, but for its zeros.
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|text| !text.chars().take(2).any(|letter| letter == '\0'));
    let mut text =
        text.ok_or_else(|| Error::at(path, "this is not UTF-8 text; save it as UTF-8"))?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    for line_end in ["\r\n", "\r", "\n\u{feff}"] {
        if text.contains(line_end) {
            text = text.replace(line_end, "\n");
        }
    }
    Ok(text)
}

fn read(path: &Path, mib_max: u64) -> io::Result<Vec<u8>> {
    let bytes_max = mib_max << 20;
    let within_limit = |length| match length <= bytes_max {
        true => Ok(()),
        false => Err(io::Error::other(format!(
            "it is larger than the limit of {mib_max} MiB"
        ))),
    };
    // A pipe has no length to ask for, so the bytes are counted as well.
    let (reader, length): (Box<dyn Read>, _) = if path == "-" {
        (Box::new(io::stdin()), 0)
    } else {
        (Box::new(File::open(path)?), path.metadata()?.len())
    };
    within_limit(length)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize)?;
    within_limit(reader.take(bytes_max + 1).read_to_end(&mut bytes)? as u64)?;
    Ok(bytes)
}
