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

/// Where a seed's files go in `directory`, but for their extension. Another scenario of the same
/// name gets another path.
pub(crate) fn stem(scenario: &Scenario, seed: u64, directory: &Path) -> PathBuf {
    let letters = scenario.name().chars().take(NAME_CHARACTERS_MAX);
    let name: String = letters
        .map(|letter| {
            if letter.is_alphanumeric() {
                letter
            } else {
                '-'
            }
        })
        .collect();
    directory.join(format!("{name}-{seed}-{:.8}", fingerprint(scenario)))
}

/// Saves a failure in `directory`.
pub(crate) fn save(
    replay: &Replay,
    scenario: &Scenario,
    directory: &Path,
) -> Result<PathBuf, Error> {
    let path = stem(scenario, replay.seed(), directory).with_extension("replay");
    // Without its directory, which would only tell others about this machine.
    let file = Path::new(scenario.source().name())
        .file_name()
        .unwrap_or_default();
    let attachment = Attachment {
        file: file.display().to_string(),
        folder: scenario
            .has_programs()
            .then(|| way_to(scenario.source().folder(), directory))
            .flatten(),
        workload_version: scenario.workload_version(),
        scenario: scenario.source().text().to_owned(),
    };
    let attachment = serde_json::to_string(&attachment).map_err(Error::new)?;
    guard::allow(&path, Kind::Replay)?;
    let saved = replay.clone().with_attachment(&attachment).save(&path);
    saved.map_err(|error| Error::at(&path, format!("cannot be written: {error}")))?;
    Ok(path)
}

/// The relative path from `directory` to `folder`, which holds when both are moved together.
fn way_to(folder: &Path, directory: &Path) -> Option<PathBuf> {
    std::fs::create_dir_all(directory).ok()?;
    let [folder, directory] =
        [folder, directory].map(|path| Path::new(".").join(path).canonicalize().ok());
    pathdiff::diff_paths(folder?, directory?).filter(|way| way.to_str().is_some())
}

/// Reads a saved failure and the scenario in it, or else the one at `instead`.
pub(crate) fn load(
    path: &Path,
    instead: Option<&Path>,
    registry: &Registry,
) -> Result<(Replay, Scenario), Error> {
    let replay = Replay::load(path).map_err(|error| Error::at(path, error))?;
    let Ok(attachment) = serde_json::from_str::<Attachment>(replay.attachment()) else {
        let cause = "it holds no scenario; a failure saved by a Rust test is replayed by that test";
        return Err(Error::at(path, cause));
    };
    if let Some(other) = instead {
        return Ok((replay, crate::input::read_scenario(other, registry)?));
    }
    let file = match &attachment.folder {
        Some(folder) => find_file(path, folder, &attachment.file)?,
        None => attachment.file,
    };
    let scenario = Source::new(file, attachment.scenario)
        .and_then(|source| registry.read_saved(source))
        .map_err(|error| {
            Error::at(
                path,
                format!("this program cannot run its scenario: {error}"),
            )
        })?;
    if attachment.workload_version > scenario.workload_version() {
        let (kind, version) = (scenario.workload_kind(), attachment.workload_version);
        let own = scenario.workload_version();
        let cause =
            format!("it needs version {version} of `{kind}`, and this program has version {own}");
        return Err(Error::at(path, cause));
    }
    Ok((replay, scenario))
}

/// Programs need the files beside their scenario. Without them, they would fail for the wrong reason.
fn find_file(replay: &Path, folder: &Path, name: &str) -> Result<String, Error> {
    let (saved, beside) = (
        replay.with_file_name(folder).join(name),
        replay.with_file_name(name),
    );
    let found = [&saved, &beside].into_iter().find(|file| file.is_file());
    found.map(|file| file.display().to_string()).ok_or_else(|| {
        let cause = format!(
            "its programs need their scenario's folder, and there is no {}; name the scenario with --scenario",
            saved.display()
        );
        Error::at(replay, cause)
    })
}

#[derive(Serialize, Deserialize)]
struct Attachment {
    file: String,
    /// For programs, the scenario's folder, from that of the replay file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    folder: Option<PathBuf>,
    workload_version: u32,
    scenario: String,
}
