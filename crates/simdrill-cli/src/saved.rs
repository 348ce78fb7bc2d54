//! Replay files that carry their scenario, so that one file is all that `replay` needs.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use simdrill::Replay;
use simdrill_scenario::file::Source;
use simdrill_scenario::{Registry, Scenario};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::Error;
use crate::guard::{self, Kind};

const NAME_CHARACTERS_MAX: usize = 48;

/// A hash of the scenario's text, the same for any line ends.
pub(crate) fn fingerprint(scenario: &Scenario) -> String {
    format!("{:016x}", xxh3_64(scenario.source().text().as_bytes()))
}

/// Saves a failure in `directory`. Another scenario of the same name gets another file.
pub(crate) fn save(
    replay: &Replay,
    scenario: &Scenario,
    directory: &Path,
) -> Result<PathBuf, Error> {
    let in_file_name = |letter: char| {
        if letter.is_alphanumeric() {
            letter
        } else {
            '-'
        }
    };
    let name: String = scenario
        .name()
        .chars()
        .take(NAME_CHARACTERS_MAX)
        .map(in_file_name)
        .collect();
    let path = directory.join(format!(
        "{name}-{}-{:.8}.replay",
        replay.seed(),
        fingerprint(scenario)
    ));
    // Without its directory, which would only tell others about this machine.
    let file = Path::new(scenario.source().name())
        .file_name()
        .unwrap_or_default();
    let attachment = Attachment {
        file: file.display().to_string(),
        workload_version: scenario.workload_version(),
        scenario: scenario.source().text().to_owned(),
    };
    let attachment = serde_json::to_string(&attachment).map_err(Error::new)?;
    guard::allow(&path, Kind::Replay)?;
    let saved = replay.clone().with_attachment(&attachment).save(&path);
    saved.map_err(|error| Error::at(&path, format!("cannot be written: {error}")))?;
    Ok(path)
}

/// Reads a saved failure and the scenario in it.
pub(crate) fn load(path: &Path, registry: &Registry) -> Result<(Replay, Scenario), Error> {
    let replay = Replay::load(path).map_err(|error| Error::at(path, error))?;
    let Ok(attachment) = serde_json::from_str::<Attachment>(replay.attachment()) else {
        let cause = "it holds no scenario; a failure saved by a Rust test is replayed by that test";
        return Err(Error::at(path, cause));
    };
    let scenario = Source::new(attachment.file, attachment.scenario)
        .and_then(|source| registry.read_saved(source))
        .map_err(|error| {
            Error::at(
                path,
                format!("this program cannot run its scenario: {error}"),
            )
        })?;
    if attachment.workload_version > scenario.workload_version() {
        let (kind, version) = (scenario.workload_kind(), attachment.workload_version);
        let cause =
            format!("it needs version {version} of `{kind}`, which is newer than this program's");
        return Err(Error::at(path, cause));
    }
    Ok((replay, scenario))
}

#[derive(Serialize, Deserialize)]
struct Attachment {
    file: String,
    workload_version: u32,
    scenario: String,
}
