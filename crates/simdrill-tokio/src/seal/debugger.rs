//! Replays one run under gdb. The helper takes its job from a folder and does not fork, so gdb's
//! `run` repeats the same run as often as it is asked.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use super::wire::{self, Briefing, Ending};

/// Set in the helper to its folder.
const FOLDER_VARIABLE: &str = "SIMDRILL_TOKIO_DEBUGGED";
const ORDER: &str = "order";
const RESULT: &str = "result";
/// A direct system call reaches the seal as a signal.
const COMMANDS: [&str; 4] = [
    "handle SIGSYS nostop noprint pass",
    "break simdrill_failure",
    "run",
    "backtrace 20",
];

/// Runs the helper with these arguments under `debugger`, and gives the result of its first whole run.
pub(super) fn run(
    debugger: &OsStr,
    arguments: &[OsString],
    briefing: &Briefing,
    job: &[u8],
) -> io::Result<Option<Vec<u8>>> {
    let folder = tempfile::tempdir()?;
    wire::write(File::create(folder.path().join(ORDER))?, &(briefing, job))?;
    Command::new(debugger)
        .arg("-quiet")
        .args(COMMANDS.iter().flat_map(|command| ["-ex", command]))
        .arg("--args")
        .arg(env::current_exe()?)
        .args(arguments)
        .env(FOLDER_VARIABLE, folder.path())
        .status()?;
    let result = File::open(folder.path().join(RESULT)).and_then(wire::read);
    Ok(result.ok().map(|Ending { result, .. }| result))
}

/// In a helper under a debugger, its briefing and its job.
pub(super) fn order() -> Option<(Briefing, Vec<u8>)> {
    let order = File::open(folder()?.join(ORDER)).and_then(wire::read);
    Some(order.expect("the test's process keeps the order while the debugger runs"))
}

/// Where such a helper adds its result.
pub(super) fn result_file() -> io::Result<File> {
    let path = Path::join(&folder().unwrap_or_default(), RESULT);
    fs::OpenOptions::new().append(true).create(true).open(path)
}

fn folder() -> Option<PathBuf> {
    env::var_os(FOLDER_VARIABLE).map(PathBuf::from)
}
