//! The kill-switch file. It is watched from a thread that does nothing else.

use simdrill_drills::internal::KillSwitch;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::{thread, time::Duration};

const CHECK_EVERY: Duration = Duration::from_millis(100);

/// Watches until it is dropped.
#[derive(Debug)]
pub(super) struct Watch {
    _alive: mpsc::Sender<()>,
}

/// Whoever pulls the switch is in another directory, and may be on another machine.
pub(super) fn locate(switch: &mut KillSwitch) {
    if let Ok(file) = std::path::absolute(&switch.file) {
        switch.file = file;
    }
    let system = rustix::system::uname();
    switch.host = Some(system.nodename().to_string_lossy().into_owned());
}

/// Proves that the switch works, by using it once.
pub(super) fn try_out(path: &Path) -> Result<(), String> {
    let problem = |what| format!("the kill-switch file {} {what}", path.display());
    File::create_new(path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => problem("exists; remove it once it is safe to drill".into()),
        _ => problem(format!("cannot be created: {error}")),
    })?;
    let noticed = is_pulled(path);
    fs::remove_file(path).map_err(|error| problem(format!("cannot be removed: {error}")))?;
    if !noticed || is_pulled(path) {
        return Err(problem(
            "does not appear and disappear when it is told to".into(),
        ));
    }
    Ok(())
}

pub(super) fn watch(path: PathBuf, pulled: impl FnOnce() + Send + 'static) -> Watch {
    let (alive, dropped) = mpsc::channel();
    thread::spawn(move || {
        while dropped.recv_timeout(CHECK_EVERY) == Err(RecvTimeoutError::Timeout) {
            if is_pulled(&path) {
                return pulled();
            }
        }
    });
    Watch { _alive: alive }
}

/// A switch that can no longer be seen counts as pulled.
fn is_pulled(path: &Path) -> bool {
    !path
        .symlink_metadata()
        .is_err_and(|error| error.kind() == ErrorKind::NotFound)
}
