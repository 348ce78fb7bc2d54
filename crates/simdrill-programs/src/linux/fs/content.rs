//! A file of the node's own: its bytes, and the real copy that it needs to be mapped or run.
//!
//! What a program stores into a mapping is seen only in that mirror, and becomes a change like any
//! other when the file is synced or crashes.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::{Whence, lseek};
use simdrill::driver::{Destination, FileBytes, PAGE, SyncPoint};

/// The name of a mirror is this and its file's number.
pub(super) const MIRROR_PREFIX: &str = "simdrill-file-";

pub(crate) struct Content {
    pub(crate) bytes: FileBytes,
    mirror: Option<File>,
    is_mapped_writable: bool,
}

impl Content {
    pub(crate) fn new(is_on_disk: bool, bytes: &[u8]) -> Self {
        Self {
            bytes: FileBytes::new(is_on_disk, bytes),
            mirror: None,
            is_mapped_writable: false,
        }
    }

    pub(crate) fn len(&self) -> u64 {
        self.bytes.length()
    }

    pub(crate) fn read(&self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = self.bytes.read(offset, count);
        if let Some(mirror) = self.mirror.as_ref().filter(|_| self.is_mapped_writable) {
            mirror.read_exact_at(&mut bytes, offset)?;
        }
        Ok(bytes)
    }

    pub(crate) fn write(&mut self, offset: u64, bytes: &[u8], to: Destination) -> io::Result<()> {
        if let Some(mirror) = &self.mirror {
            mirror.write_all_at(bytes, offset)?;
        }
        self.bytes.write(offset, bytes, to);
        Ok(())
    }

    pub(crate) fn resize(&mut self, length: u64) -> io::Result<()> {
        if length != self.len() {
            if let Some(mirror) = &self.mirror {
                mirror.set_len(length)?;
            }
            self.bytes.resize(length);
        }
        Ok(())
    }

    pub(crate) fn mirror(&mut self, number: u64, for_writing: bool) -> io::Result<&File> {
        self.is_mapped_writable |= for_writing;
        self.bytes.pin();
        let mirror = match self.mirror.take() {
            Some(mirror) => mirror,
            None => {
                let name = format!("{MIRROR_PREFIX}{number}");
                let mirror = File::from(memfd_create(name.as_str(), MFdFlags::MFD_CLOEXEC)?);
                mirror.set_len(self.len())?;
                for (offset, page) in self.bytes.pages() {
                    mirror.write_all_at(page, offset)?;
                }
                mirror
            }
        };
        Ok(self.mirror.insert(mirror))
    }

    pub(crate) fn begin_sync(&mut self, range: Option<Range<u64>>) -> SyncPoint {
        self.absorb();
        self.bytes.begin_sync(range)
    }

    pub(super) fn crash(&mut self, name: &str, key: u64) -> Vec<String> {
        self.absorb();
        (self.mirror, self.is_mapped_writable) = (None, false);
        self.bytes.crash(name, key)
    }

    pub(super) fn corrupt(&mut self, name: &str, key: u64) -> Option<String> {
        self.absorb();
        let (offset, line) = self.bytes.corrupt(name, key);
        if let Some(mirror) = &self.mirror {
            mirror
                .write_all_at(&self.bytes.read(offset, 1), offset)
                .ok()?;
        }
        Some(line)
    }

    /// Turns each page that a program has changed through a mapping into a write.
    fn absorb(&mut self) {
        let Some(mirror) = self.mirror.as_ref().filter(|_| self.is_mapped_writable) else {
            return;
        };
        let mut next = 0;
        while let Ok(offset) = lseek(mirror, next, Whence::SeekData) {
            let known = self.bytes.read(offset as u64, PAGE);
            let mut bytes = vec![0; known.len()];
            mirror
                .read_exact_at(&mut bytes, offset as u64)
                .expect("a mirror is as long as its file");
            if bytes != known {
                self.bytes.write(offset as u64, &bytes, Destination::Home);
            }
            next = offset + PAGE as i64;
        }
    }
}
