//! The real copy that a file of the node's needs to be mapped or run.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::{Whence, lseek};
use simdrill_host::files::Mirror;

/// The name of a mirror is this and its file's number.
pub(super) const PREFIX: &str = "simdrill-file-";

pub(super) struct MemoryFile(pub(super) File);

impl MemoryFile {
    pub(super) fn new(number: u64) -> io::Result<Self> {
        let name = format!("{PREFIX}{number}");
        let file = memfd_create(name.as_str(), MFdFlags::MFD_CLOEXEC)?;
        Ok(Self(file.into()))
    }
}

impl Mirror for MemoryFile {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), Errno> {
        self.0.read_exact_at(buffer, offset).map_err(errno)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), Errno> {
        self.0.write_all_at(bytes, offset).map_err(errno)
    }

    fn resize(&self, length: u64) -> Result<(), Errno> {
        self.0.set_len(length).map_err(errno)
    }

    fn next_data(&self, offset: u64) -> Option<u64> {
        let found = lseek(&self.0, offset as i64, Whence::SeekData);
        found.ok().map(|offset| offset as u64)
    }
}

fn errno(error: io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EIO, Errno::from_raw)
}
