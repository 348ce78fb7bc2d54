//! One drill for each target on this machine.
//!
//! The lock is the kernel's, on an open file, so it ends with the process however that ends. Its
//! place depends on nothing that differs between two runners: not the user, the output directory,
//! `TMPDIR`, or how the admin address is spelled.

use crate::client::Url;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

#[derive(Debug, Default)]
pub(super) struct Lock(BTreeMap<PathBuf, File>);

impl Lock {
    /// Also locks every address that this admin's host name stands for.
    pub(super) fn take(&mut self, admin: &Url, addresses: &[SocketAddr]) -> Result<(), String> {
        for path in BTreeSet::from_iter(addresses.iter().map(path_of)) {
            // The path would give away what a variable holds.
            let name = match admin.is_shown_whole() {
                true => path.display().to_string(),
                false => format!("of {admin}"),
            };
            if self.0.contains_key(&path) {
                return Err(format!("[live] `admin` lists the address of {admin} twice"));
            }
            let failed = |error| format!("cannot take the lock {name}: {error}");
            let file = open(&path).map_err(failed)?;
            file.try_lock().map_err(|error| match error {
                TryLockError::Error(error) => failed(error),
                TryLockError::WouldBlock => {
                    format!(
                        "another drill is running against this target; it holds the lock {name}"
                    )
                }
            })?;
            self.0.insert(path, file);
        }
        Ok(())
    }
}

fn path_of(address: &SocketAddr) -> PathBuf {
    let host = match address.ip().to_canonical() {
        local if local.is_loopback() || local.is_unspecified() => "localhost".to_owned(),
        remote => remote.to_string(),
    };
    format!("/tmp/simdrill-{host}-{}.lock", address.port()).into()
}

/// Another user's file can be opened only for reading, which is enough to lock it.
fn open(path: &Path) -> io::Result<File> {
    match File::create_new(path) {
        Ok(file) => file
            .set_permissions(Permissions::from_mode(0o644))
            .map(|()| file),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => File::open(path),
        Err(error) => Err(error),
    }
}
